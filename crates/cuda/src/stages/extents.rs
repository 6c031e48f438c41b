//! A row's *extent* bounds all its domains. It decides the row's size class, and the room for what the row stores.

use std::sync::Arc;

use segfuse_ir::{Binary, Error, ErrorKind, Op, Program, Result, Stage, Type, Value};
use segfuse_kernels::tuning::SIZE_CLASSES;
use segfuse_kernels::{SizeClass, Utility};

use super::gather::ListPlaces;
use super::{Bindings, never_null, reopen};
use crate::driver::Buffer;
use crate::table::Offsets;
use crate::{DeviceTable, Run};

/// The most elements that one stage's computed lists may have in all: more than any GPU could store or walk in minutes.
const MAX_GENERATED_ELEMENTS: u64 = 1 << 38;

/// Each row's extent is its span in `offsets`, if there are any, and at least `least`.
pub(super) struct Extents {
    pub offsets: Option<Arc<Offsets>>,
    pub least: u64,
    rows: usize,
}

/// The rows of one size class.
pub(super) struct ClassRows {
    pub class: SizeClass,
    pub count: usize,
    /// Their numbers, and a word with their count; none if all rows are of this class.
    pub listed: Option<[Buffer; 2]>,
}

impl Extents {
    /// Room for each row's extent.
    pub fn places(&self) -> ListPlaces {
        ListPlaces { offsets: self.offsets.clone(), stride: self.least }
    }

    /// At least the sum of all extents.
    pub fn total(&self) -> usize {
        let spanned = self.offsets.as_ref().map_or(0, |offsets| offsets.statistics.elements);
        spanned as usize + self.rows * self.least as usize
    }

    /// At least the sum of the extents of the grid class's rows.
    pub fn total_in_grid_class(&self) -> usize {
        match &self.offsets {
            Some(offsets) if SizeClass::of(self.least) != SizeClass::GRID => {
                offsets.statistics.elements_in_last_class as usize
            }
            _ => self.total(),
        }
    }

    /// The class that runs the rows whose spans are of class `own`.
    fn class_for(&self, own: SizeClass) -> SizeClass {
        let least = SizeClass::of(self.least);
        let Some(statistics) = self.offsets.as_ref().map(|offsets| &offsets.statistics) else { return least };
        own.max(least).joined(&statistics.rows_in_class, statistics.elements)
    }

    /// The classes that have rows, and how many; one class if there are no rows.
    pub fn classes(&self) -> Vec<(SizeClass, usize)> {
        let (first, mut counts) = (self.class_for(SizeClass::SMALLEST), [0; SIZE_CLASSES]);
        match &self.offsets {
            Some(offsets) => SizeClass::all().for_each(|own| {
                counts[self.class_for(own).index()] += offsets.statistics.rows_in_class[own.index()] as usize;
            }),
            None => counts[first.index()] = self.rows,
        }
        let is_needed = |&(class, count): &(SizeClass, usize)| count > 0 || (self.rows == 0 && class == first);
        SizeClass::all().zip(counts).filter(is_needed).collect()
    }

    /// Widens the extents to cover `bound`, if that needs no look at the data.
    fn cover(&mut self, bound: Value, program: &Program, bindings: &Bindings, input: &DeviceTable) -> bool {
        let mut at_least = |len: i128| {
            self.least = self.least.max(len.clamp(0, i64::MAX.into()) as u64);
            true
        };
        match program[bound].op {
            Op::Const(len) => at_least(len.to_i128()),
            Op::Parameter(number) => at_least(bindings.parameters[number].to_i128()),
            Op::Span { column } => {
                let offsets = input.columns[column].offsets();
                offsets.is_some_and(|offsets| Arc::ptr_eq(self.offsets.get_or_insert_with(|| offsets.clone()), offsets))
            }
            Op::Binary(Binary::Min, a, b) => {
                let span = [a, b].into_iter().find(|len| matches!(program[*len].op, Op::Span { .. }));
                span.is_some_and(|span| self.cover(span, program, bindings, input))
            }
            _ => false,
        }
    }
}

impl Run<'_> {
    pub(super) fn extents(&mut self, stage: &Stage, bindings: &Bindings, input: &DeviceTable) -> Result<Extents> {
        let (program, rows) = (&stage.program, input.rows);
        let mut extents = Extents { offsets: None, least: 0, rows };
        if program.domains().all(|(_, domain)| extents.cover(domain.bound, program, bindings, input)) {
            return refuse_excess(extents.least.saturating_mul(rows as u64)).map(|()| extents);
        }
        // The last domain's bound does not depend on that domain, so this recursion ends.
        let mut builder = reopen(stage);
        let zero = builder.integer(Type::I64, 0);
        let extent =
            program.domains().fold(zero, |extent, (_, domain)| builder.binary(Binary::Max, extent, domain.bound));
        let excessive = builder.integer(Type::I64, i128::from(MAX_GENERATED_ELEMENTS) + 1);
        let extent = builder.binary(Binary::Min, extent, excessive);
        let extent = never_null(&mut builder, extent);
        let lengths = self.evaluate(builder, &[extent], bindings, input)?;
        let offsets = self.offsets_of_lengths(&lengths.columns[0].values.data, rows)?;
        refuse_excess(offsets.statistics.elements.max(offsets.statistics.longest))?;
        Ok(Extents { offsets: Some(offsets), least: 0, rows })
    }

    /// Sorts the rows into `classes` on the device, if there are several.
    pub(super) fn bin_rows(&mut self, extents: &Extents, classes: &[(SizeClass, usize)]) -> Result<Vec<ClassRows>> {
        if let [(class, count)] = *classes {
            return Ok(vec![ClassRows { class, count, listed: None }]);
        }
        let (rows, counts) = (self.allocate(extents.rows, 8)?, self.zeroed(SIZE_CLASSES, 8)?);
        let (mut lists, mut first) = ([0; SIZE_CLASSES], 0);
        let binned = classes.iter().map(|&(class, count)| {
            let listed = rows.slice(8 * first, 8 * count);
            (lists[class.index()], first) = (listed.address(), first + count);
            ClassRows { class, count, listed: Some([listed, counts.slice(8 * class.index(), 8)]) }
        });
        let binned = binned.collect();
        let head = [extents.places().words()[0], extents.rows as u64, counts.address()];
        let joins = SizeClass::all().map(|own| extents.class_for(own).index() as u64);
        let words: Vec<_> = head.into_iter().chain(joins).chain(lists).collect();
        self.launch_for_each(Utility::BinRows, extents.rows, &words)?;
        Ok(binned)
    }
}

fn refuse_excess(elements: u64) -> Result<()> {
    match elements > MAX_GENERATED_ELEMENTS {
        true => Err(Error::new(
            ErrorKind::Limit,
            format!("the generated lists have more than {MAX_GENERATED_ELEMENTS} elements"),
        )),
        false => Ok(()),
    }
}
