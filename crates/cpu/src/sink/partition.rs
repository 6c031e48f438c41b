//! A row for each group, with lists of its values.

use arrow::buffer::ScalarBuffer;
use segfuse_ir::{Chunk, Error, ErrorKind, Nullable, Result, Type, Value};

use super::{append_parts, builders, nullable_array, parts, stored_parts};
use crate::data::pointwise::cast;
use crate::data::{Buffer, FlatBuilder, Vector, count_into, list_array, scatter, split_by_lengths, starts};
use crate::eval::Job;
use crate::group::{Batch, Buckets, Groups, Packing, Shuffled};
use crate::parallel;

pub fn run(job: &Job, keep: Value, keys: &[Nullable], payloads: &[Nullable]) -> Result<Vec<Chunk>> {
    let packing = Packing::of_nullables(job, keys)?;
    let shuffled = Shuffled::new(job, &packing, keep, parts(payloads))?;
    job.context.note_strategy(match shuffled.buckets {
        Buckets::Direct { .. } => "direct partition",
        Buckets::Dense { .. } => "dense partition",
        Buckets::Hashed { .. } => "hashed partition",
    });
    shuffled.map_lanes(|buckets, rows| {
        let stored = payloads.iter().flat_map(|payload| stored_parts(job, *payload));
        let items = stored.map(|part| Ok((part, Buffer::new(rows * job.program[part].ty.bytes(), job.context)?)));
        let (keys, items) = (builders(job, keys, 0)?, items.collect::<Result<_>>()?);
        let mut writer = Writer { job, packing: &packing, keys, items, offsets: vec![0] };
        for &bucket in buckets {
            job.context.proceed()?;
            writer.add_bucket(shuffled.buckets.groups(bucket), &shuffled.batches(bucket))?;
        }
        writer.finish(payloads)
    })
}

/// Builds the chunk of some buckets.
struct Writer<'a> {
    job: &'a Job<'a>,
    packing: &'a Packing,
    keys: Vec<FlatBuilder>,
    /// Each stored part of each payload, at its full size from the start.
    items: Vec<(Value, Buffer)>,
    offsets: Vec<i64>,
}

impl Writer<'_> {
    /// A counting sort of the bucket's rows by group.
    fn add_bucket(&mut self, mut groups: Groups, batches: &[Batch]) -> Result<()> {
        let (context, first) = (self.job.context, self.offsets[self.offsets.len() - 1] as usize);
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
        for (part, buffer) in &mut self.items {
            let width = self.job.program[*part].ty.bytes();
            let out = &mut buffer.values_mut()[first * width..];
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

    fn finish(self, payloads: &[Nullable]) -> Result<Chunk> {
        let (rows, offsets) = (self.offsets.len() - 1, ScalarBuffer::from(self.offsets));
        let mut buffers = self.items.into_iter().map(|(_, buffer)| buffer);
        let lists = payloads
            .iter()
            .map(|payload| Ok(list_array(offsets.clone(), nullable_array(self.job, *payload, &mut buffers)?, None)));
        Ok(Chunk { rows, columns: self.keys.into_iter().map(FlatBuilder::finish).chain(lists).collect::<Result<_>>()? })
    }
}
