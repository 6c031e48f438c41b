//! A row for each group, with lists of its values.

use arrow::buffer::ScalarBuffer;
use segfuse_ir::{Chunk, Error, ErrorKind, GroupTop, Nullable, Result, Type, Value};

use super::{append_parts, builders, nullable_array, parts, stored_parts};
use crate::data::pointwise::cast;
use crate::data::{Buffer, FlatBuilder, Rows, Vector, count_into, list_array, scatter, split_by_lengths, starts};
use crate::eval::Job;
use crate::group::{Batch, Buckets, Groups, Packing, Shuffled};
use crate::parallel;

pub fn run(
    job: &Job,
    keep: Value,
    keys: &[Nullable],
    payloads: &[Nullable],
    top: Option<GroupTop>,
) -> Result<Vec<Chunk>> {
    let packing = Packing::of_nullables(job, keys)?;
    let shuffled = Shuffled::new(job, &packing, keep, top.map(|top| (top, payloads[top.payload])), parts(payloads))?;
    job.context.note_strategy(match shuffled.buckets {
        Buckets::Direct { .. } => "direct partition",
        Buckets::Dense { .. } => "dense partition",
        Buckets::Hashed { .. } => "hashed partition",
    });
    let (shares, stored) = (shuffled.shares(), Vec::from_iter(payloads.iter().flat_map(|it| stored_parts(job, *it))));
    let (rows, widths) =
        (shares.iter().map(|(_, rows)| rows).sum::<usize>(), stored.iter().map(|it| job.program[*it].ty.bytes()));
    let items = widths.clone().map(|width| Buffer::for_all_threads(rows * width, job.context));
    let mut items = items.collect::<Result<Vec<_>>>()?;
    let (mut room, mut end) = (Rows::of(&mut items, widths), 0);
    let shares = shares.into_iter().map(|(buckets, rows)| {
        end += rows;
        (buckets, end - rows, room.take(rows))
    });
    let groups = parallel::map(shares, |(buckets, start, room)| {
        let keys = builders(job, keys, 0)?;
        let mut writer = Writer { job, packing: &packing, keys, stored: &stored, room, offsets: vec![start as i64] };
        for bucket in buckets {
            job.context.proceed()?;
            writer.add_bucket(shuffled.buckets.groups(bucket), &shuffled.batches(bucket))?;
        }
        let keys = writer.keys.into_iter().map(FlatBuilder::finish).collect::<Result<Vec<_>>>()?;
        Ok((keys, ScalarBuffer::from(writer.offsets)))
    })?;

    // The lists of all chunks lie in one array.
    let mut items = items.into_iter();
    let items = payloads.iter().map(|payload| nullable_array(job, *payload, &mut items)).collect::<Result<Vec<_>>>()?;
    parallel::map(groups, |(mut columns, offsets)| {
        columns.extend(items.iter().map(|items| list_array(offsets.clone(), items.clone(), None)));
        Ok(Chunk { rows: offsets.len() - 1, columns })
    })
}

/// Writes the groups of some buckets.
struct Writer<'a> {
    job: &'a Job<'a>,
    packing: &'a Packing,
    keys: Vec<FlatBuilder>,
    /// Each stored part of each payload, and the room that is left for their values.
    stored: &'a [Value],
    room: Rows<'a>,
    offsets: Vec<i64>,
}

impl Writer<'_> {
    /// A counting sort of the bucket's rows by group.
    fn add_bucket(&mut self, mut groups: Groups, batches: &[Batch]) -> Result<()> {
        let context = self.job.context;
        let too_many = |_| Error::new(ErrorKind::Limit, format!("a group is past the limit of {} rows", u32::MAX));
        let rows = u32::try_from(batches.iter().map(|batch| batch.len).sum::<usize>()).map_err(too_many)?;
        let numbers = match groups.len() {
            1 => Vec::new(),
            _ => batches.iter().map(|batch| groups.number(&batch.remainders(), context)).collect::<Result<_>>()?,
        };
        let mut counts = context.zeroed(groups.len())?;
        match &mut counts[..] {
            [only] => *only = rows,
            counts => numbers.iter().for_each(|numbers| count_into(numbers.values(), counts)),
        }
        for (part, out) in self.stored.iter().zip(self.room.take(rows as usize).columns()) {
            let width = self.job.program[*part].ty.bytes();
            if counts.len() == 1 {
                let targets = split_by_lengths(out, batches.iter().map(|batch| batch.len * width));
                parallel::for_each(batches.iter().zip(targets), |(batch, out)| batch.get(*part).write(out));
            } else {
                let mut cursors = starts(&counts);
                for (batch, numbers) in batches.iter().zip(&numbers) {
                    scatter(&batch.get(*part), numbers.values(), &mut cursors, out);
                }
            }
        }
        self.add_groups(&groups, &counts)
    }

    /// Adds a row for each group that is not empty.
    fn add_groups(&mut self, groups: &Groups, counts: &[u32]) -> Result<()> {
        let counts = Vector::borrowed(Type::U32, bytemuck::cast_slice(counts));
        let present = cast(Type::Bool, &counts);
        let len = present.count();
        let words: Vec<_> = groups.keys().iter().map(|word| word.filter(&present, len)).collect();
        append_parts(self.job, &mut self.keys, &self.packing.unpack(&words))?;

        let mut end = self.offsets[self.offsets.len() - 1];
        self.job.context.reserve(&mut self.offsets, len)?;
        self.offsets.extend(counts.filter(&present, len).values::<u32>().iter().map(|count| {
            end += i64::from(*count);
            end
        }));
        Ok(())
    }
}
