//! Lets a query forget the nested values of a large file round by round. Else they stay until it ends, since any part
//! may hold their handles.

use std::iter::successors;

use arrow::datatypes::DataType;
use segfuse_ir::{Op, Sink, Stage, Type};
use segfuse_planner::{Encoding, Scan, SideTable, Step};

use super::Execution;
use super::rounds::total_bytes;
use crate::catalog::Contents;
use crate::codec::encoding;

/// A scan, and the steps after it that are done with each round's handles before the next is read.
#[derive(Default)]
pub(super) struct Relay(Vec<usize>);

impl Relay {
    pub fn has(&self, step: usize) -> bool {
        self.0.contains(&step)
    }

    /// Whether the parts of `step` must be used as they come.
    pub fn passes_on(&self, step: usize) -> bool {
        self.0.split_last().is_some_and(|(_, earlier)| earlier.contains(&step))
    }
}

impl Execution<'_> {
    /// The relay of a large file, if all of the query's handles stay within one.
    /// `is_decoded` says whether each part of the result is decoded as it comes.
    pub(super) fn find_relay(&self, is_decoded: bool) -> Option<Relay> {
        let steps = &self.query.plan.steps;
        let (first, bytes) =
            steps.iter().enumerate().find_map(|(index, step)| Some((index, self.nested_bytes(step)?)))?;
        // What is stored outlives its round: the input of several steps, of a helper stage, or of one that ranks text.
        let reader = |input: usize| {
            let reads = |step: &Step| matches!(step, Step::Run(run) if run.input == input);
            steps.iter().position(reads).filter(|_| !self.schedule.is_stored(input))
        };
        let stage = |step: usize| if let Step::Run(run) = &steps[step] { Some(&run.stage) } else { None };
        let goes_on = |step: usize| stage(step).is_none_or(|stage| may_give_handles(stage) && is_piecewise(stage));
        let relay: Vec<_> = successors(Some(first), |step| reader(*step).filter(|_| goes_on(*step))).collect();

        let last = *relay.last()?;
        let ends_well = match goes_on(last) {
            true => is_decoded && last + 1 == steps.len(),
            false => !stage(last).is_some_and(may_give_handles),
        };
        let is_alone = steps.iter().enumerate().all(|(index, step)| relay.contains(&index) || !makes_handles(step));
        // A partition that gets its input in parts must deal it, which pays only if it does not fit.
        let room = match stage(last).map(|stage| &stage.sink) {
            Some(Sink::Partition { .. }) => self.budget.for_stage(bytes, false),
            _ => self.budget.for_reading(bytes),
        };
        (bytes > room && ends_well && is_alone && !steps.iter().any(maps_text_to_handles)).then_some(Relay(relay))
    }

    /// If `scan` starts the relay, forgets the handles of its last round, and the side tables that were made for them.
    pub(super) fn start_round(&mut self, scan: usize) {
        if self.relay.has(scan) {
            self.context.note_strategy("in rounds");
            self.codec.forget_handles();
            self.arguments.retain(|step, _| !self.relay.has(*step));
        }
    }

    /// How much `step` reads, if it scans files for a nested column.
    fn nested_bytes(&self, step: &Step) -> Option<usize> {
        let Step::Scan(scan) = step else { return None };
        let Contents::File { source, .. } = &*self.query.tables[scan.table.id] else { return None };
        reads_nested(scan).then(|| total_bytes(&source.parts(&scan.columns, &[])))
    }
}

/// Whether the result of each part is handed on at once.
fn is_piecewise(stage: &Stage) -> bool {
    match &stage.sink {
        Sink::Sort { keys, .. } => keys.is_empty(),
        sink => matches!(sink, Sink::Rows(_) | Sink::Unnest { .. }),
    }
}

/// In its result or its totals. A stage does not tell a handle from any other `U64`.
fn may_give_handles(stage: &Stage) -> bool {
    let totals = stage.program.nodes().filter(|(_, node)| matches!(node.op, Op::Total(_))).map(|(_, node)| node.ty);
    stage.output_types().iter().map(|ty| ty.element()).chain(totals).any(|ty| ty == Type::U64)
}

fn makes_handles(step: &Step) -> bool {
    match step {
        Step::Scan(scan) => reads_nested(scan),
        Step::Constants { columns, .. } => columns.iter().any(|column| is_nested(column.data_type())),
        Step::Run(run) => run.tables.iter().any(|table| table.holds_handles()),
        Step::Join { .. } | Step::Concat { .. } => false,
    }
}

/// Each round would have to do that again for all the text that has been met.
fn maps_text_to_handles(step: &Step) -> bool {
    let does = |table: &SideTable| table.grows() && table.holds_handles() && !table.is_by_handle();
    matches!(step, Step::Run(run) if run.tables.iter().any(does))
}

fn reads_nested(scan: &Scan) -> bool {
    scan.columns.iter().any(|column| is_nested(scan.table.schema.field(*column).data_type()))
}

fn is_nested(column: &DataType) -> bool {
    encoding(column) == Encoding::Handle
}
