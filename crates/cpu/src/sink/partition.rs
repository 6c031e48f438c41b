//! A row for each group, with lists of its values.

use arrow::buffer::ScalarBuffer;
use segfuse_ir::{Chunk, Error, ErrorKind, Nullable, Result, Type, Value};

use super::{append_parts, builders, parts};
use crate::data::pointwise::cast;
use crate::data::{Buffer, FlatBuilder, Vector, count_into, list_array, scatter, starts};
use crate::eval::Job;
use crate::group::{Batch, Groups, Packing, Shuffled};

pub fn run(job: &Job, keep: Value, keys: &[Nullable], payloads: &[Nullable]) -> Result<Vec<Chunk>> {
    let packing = Packing::of_nullables(job, keys)?;
    let shuffled = Shuffled::new(job, &packing, keep, &parts(payloads).collect::<Vec<_>>())?;
    job.context.note_strategy(match () {
        () if shuffled.is_grouped() => "direct partition",
        () if shuffled.is_dense() => "dense partition",
        () => "hashed partition",
    });
    shuffled.map_lanes(|buckets, rows| {
        let (keys, items) = (builders(job, keys, 0)?, builders(job, payloads, rows)?);
        let mut writer = Writer { job, packing: &packing, payloads, keys, items, offsets: vec![0] };
        for &bucket in buckets {
            job.context.proceed()?;
            writer.add_bucket(shuffled.groups(bucket), &shuffled.batches(bucket))?;
        }
        writer.finish()
    })
}

/// Builds the chunk of some buckets.
struct Writer<'a> {
    job: &'a Job<'a>,
    packing: &'a Packing,
    payloads: &'a [Nullable],
    keys: Vec<FlatBuilder>,
    items: Vec<FlatBuilder>,
    offsets: Vec<i64>,
}

impl Writer<'_> {
    /// A counting sort of the bucket's rows by group.
    fn add_bucket(&mut self, mut groups: Groups, batches: &[Batch]) -> Result<()> {
        let (job, context) = (self.job, self.job.context);
        let rows = u32::try_from(batches.iter().map(|batch| batch.len).sum::<usize>());
        let rows =
            rows.map_err(|_| Error::new(ErrorKind::Limit, format!("a group is past the limit of {} rows", u32::MAX)))?;
        let numbers = match groups.len() {
            1 => Vec::new(),
            _ => batches.iter().map(|batch| groups.number(&batch.words(), context)).collect::<Result<_>>()?,
        };
        if groups.len() == 1 {
            for batch in batches {
                let values: Vec<_> = parts(self.payloads).map(|part| batch.get(part)).collect();
                append_parts(job, &mut self.items, &values)?;
            }
            return self.add_groups(&groups, &[rows]);
        }

        let mut counts = context.zeroed(groups.len())?;
        numbers.iter().for_each(|numbers| count_into(numbers.values(), &mut counts));
        let grouped = |part: Value| {
            if job.program.is_true(part) {
                return Ok(Vector::integer(Type::Bool, 1, rows as usize));
            }
            let ty = job.program[part].ty;
            let (mut out, mut cursors) = (Buffer::new(rows as usize * ty.bytes(), context)?, starts(&counts));
            for (batch, numbers) in batches.iter().zip(&numbers) {
                scatter(&batch.get(part), numbers.values(), &mut cursors, out.values_mut());
            }
            Ok(Vector::owned(ty, out))
        };
        append_parts(job, &mut self.items, &parts(self.payloads).map(grouped).collect::<Result<Vec<_>>>()?)?;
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

    fn finish(self) -> Result<Chunk> {
        let (rows, offsets) = (self.offsets.len() - 1, ScalarBuffer::from(self.offsets));
        let lists = self.items.into_iter().map(|items| Ok(list_array(offsets.clone(), items.finish()?, None)));
        Ok(Chunk { rows, columns: self.keys.into_iter().map(FlatBuilder::finish).chain(lists).collect::<Result<_>>()? })
    }
}
