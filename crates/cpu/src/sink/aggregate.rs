//! A row for each group, with reductions of its values. No group's values are ever stored together.

use std::sync::atomic::{AtomicBool, Ordering};

use segfuse_ir::{Chunk, Nullable, Reduction, Result, Type, Value};

use super::{append_parts, builders};
use crate::data::{FlatBuilder, Vector, for_each_numbered};
use crate::eval::Job;
use crate::group::{Buckets, Groups, Packing, Shuffled};
use crate::parallel;
use crate::reduce::{States, reduction_items, states_of};
use crate::tuning::LOCAL_GROUPS_MAX;

pub fn run(job: &Job, keep: Value, keys: &[Nullable], reductions: &[Reduction]) -> Result<Vec<Chunk>> {
    let aggregation = Aggregation { job, keep, keys, reductions, packing: Packing::of_nullables(job, keys)? };
    match aggregation.in_local_tables()? {
        Some(chunks) => Ok(chunks),
        None => aggregation.in_buckets(),
    }
}

struct Aggregation<'a> {
    job: &'a Job<'a>,
    keep: Value,
    keys: &'a [Nullable],
    reductions: &'a [Reduction],
    packing: Packing,
}

/// Some groups and their states.
struct Table {
    groups: Groups,
    /// Whether each group has a row.
    present: Vec<u8>,
    states: Vec<Box<dyn States>>,
}

impl Aggregation<'_> {
    /// Each thread fills a table of its own, and these are merged. Gives up if there are too many groups for that.
    fn in_local_tables(&self) -> Result<Option<Vec<Chunk>>> {
        let Self { job, keep, packing, .. } = self;
        let dense_bits = packing.dense_bits(job.rows()).filter(|bits| 1_u64 << bits <= LOCAL_GROUPS_MAX as u64);
        let groups = || dense_bits.map_or_else(|| Groups::hashed(packing.bits.len()), Groups::dense);
        let schedule = job.schedule(packing.keys().chain(self.operands()).chain([*keep]));
        let too_many = AtomicBool::new(false);
        let tables = job.map_lanes(rayon::current_num_threads(), |pieces| {
            let mut table = self.table(groups());
            for run in job.runs(pieces, &schedule).take_while(|_| !too_many.load(Ordering::Relaxed)) {
                let run = run?;
                let (keep, count) = (run.get(*keep), run.get(*keep).count());
                let words: Vec<_> = packing.pack(&run).iter().map(|word| word.filter(keep, count)).collect();
                self.add_rows(&mut table, &words, |value| run.get(value).filter(keep, count))?;
                if table.groups.len() > LOCAL_GROUPS_MAX {
                    too_many.store(true, Ordering::Relaxed);
                }
            }
            Ok(table)
        })?;
        if too_many.into_inner() {
            return Ok(None);
        }
        job.context.note_strategy(if dense_bits.is_some() { "dense tables" } else { "hash tables" });
        self.merged(tables)?
            .map(|table| self.write([Ok(table)].into_iter()))
            .into_iter()
            .collect::<Result<_>>()
            .map(Some)
    }

    /// The rows are dealt into buckets, and each bucket gets a table.
    fn in_buckets(&self) -> Result<Vec<Chunk>> {
        let shuffled = Shuffled::new(self.job, &self.packing, self.keep, None, self.operands())?;
        let is_hashed = matches!(shuffled.buckets, Buckets::Hashed { .. });
        self.job.context.note_strategy(if is_hashed { "hashed buckets" } else { "dense buckets" });
        parallel::map(shuffled.shares(), |(buckets, _)| {
            self.write(buckets.iter().map(|&bucket| {
                self.job.context.proceed()?;
                let mut table = self.table(shuffled.buckets.groups(bucket));
                for batch in shuffled.batches(bucket) {
                    self.add_rows(&mut table, &batch.remainders(), |value| batch.get(value))?;
                }
                Ok(table)
            }))
        })
    }

    fn operands(&self) -> impl Iterator<Item = Value> {
        self.reductions.iter().flat_map(|reduction| reduction.operands())
    }

    fn table(&self, groups: Groups) -> Table {
        let states = self.reductions.iter().map(|r| states_of(r.reducer, self.job.program[r.value].ty));
        Table { groups, present: Vec::new(), states: states.collect() }
    }

    /// The group of each row of `words`, for which `table` then has states.
    fn number<'v>(&self, table: &mut Table, words: &[Vector<'v>]) -> Result<Vector<'v>> {
        let numbers = table.groups.number(words, self.job.context)?;
        table.present.resize(table.groups.len(), 0);
        table.states.iter_mut().try_for_each(|states| states.grow(table.groups.len(), self.job.context))?;
        Ok(numbers)
    }

    fn add_rows<'v>(&self, table: &mut Table, words: &[Vector], read: impl Fn(Value) -> Vector<'v>) -> Result<()> {
        let numbers = self.number(table, words)?;
        let (numbers, present) = (numbers.values::<u32>(), table.present.as_mut_slice());
        for_each_numbered(numbers, numbers, |number, _| present[number] = 1);
        for (states, reduction) in table.states.iter_mut().zip(self.reductions) {
            states.add_scattered(numbers, &reduction_items(self.job.program, *reduction, |value| Ok(read(value)))?);
        }
        Ok(())
    }

    /// Merges neighbours in rounds, so that the order of float additions does not depend on timing.
    fn merged(&self, mut tables: Vec<Table>) -> Result<Option<Table>> {
        while tables.len() > 1 {
            let mut rest = tables.into_iter();
            let pairs = std::iter::from_fn(|| Some((rest.next()?, rest.next())));
            tables = parallel::map(pairs, |(mut table, other)| {
                other.map_or(Ok(()), |other| self.merge(&mut table, &other)).map(|()| table)
            })?;
        }
        Ok(tables.pop())
    }

    fn merge(&self, table: &mut Table, other: &Table) -> Result<()> {
        let numbers = self.number(table, &other.groups.keys())?;
        let targets = || numbers.values::<u32>().iter().map(|number| *number as usize);
        targets().zip(&other.present).for_each(|(target, present)| table.present[target] |= present);
        table.states.iter_mut().zip(&other.states).for_each(|(states, other)| states.merge(&**other, &mut targets()));
        Ok(())
    }

    /// One chunk of the groups of `tables`.
    fn write(&self, tables: impl Iterator<Item = Result<Table>>) -> Result<Chunk> {
        let Self { job, packing, .. } = self;
        let (mut rows, mut columns) = (0, builders(job, self.keys, 0)?);
        for reduction in self.reductions {
            columns.push(FlatBuilder::new(reduction.reducer.result(job.program[reduction.value].ty), 0, job.context)?);
        }
        for table in tables {
            let table = table?;
            let present = Vector::borrowed(Type::Bool, &table.present);
            let count = present.count();
            let words: Vec<_> = table.groups.keys().iter().map(|word| word.filter(&present, count)).collect();
            let mut parts = packing.unpack(&words);
            for states in &table.states {
                parts.extend([states.results().filter(&present, count), Vector::integer(Type::Bool, 1, count)]);
            }
            append_parts(job, &mut columns, &parts)?;
            rows += count;
        }
        Ok(Chunk { rows, columns: columns.into_iter().map(FlatBuilder::finish).collect::<Result<_>>()? })
    }
}
