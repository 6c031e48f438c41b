//! Evaluates the segment values of a run of segments.

use std::ops::Range;
use std::sync::OnceLock;

use segfuse_ir::{DomainId, Op, Part, Result, Type, Value};

use super::arrays::Array;
use super::job::Schedule;
use super::ranking::Ranking;
use super::tile::Tiling;
use super::{Job, Piece, frames};
use crate::data::{Column, MISSING, Source, Vector, pointwise};

/// Some whole segments, and the values of a program for them.
pub struct Run<'a> {
    pub(super) job: &'a Job<'a>,
    pub piece: Piece,
    /// For each list column that is read, where each segment starts among its elements, and where the last one ends.
    spans: Vec<Vec<usize>>,
    slots: Vec<Slot<'a>>,
    tilings: Vec<OnceLock<Result<Tiling<'a>>>>,
}

enum Slot<'a> {
    Empty,
    Vector(Vector<'a>),
    Array(Array<'a>),
    Ranking(Ranking<'a>),
}

impl<'a> Run<'a> {
    pub(super) fn new(job: &'a Job<'a>, piece: Piece) -> Self {
        let mut run = Self::blank(job, piece);
        for &list in &job.lists {
            let (column, rows) = (run.column(list), &run.piece.rows);
            run.spans[list] = (rows.start..rows.end + 1).map(|row| column.offset(row)).collect();
        }
        run
    }

    /// The one row that follows from a stage's totals.
    pub fn of_totals(job: &'a Job<'a>, totals: Vec<(Value, Vector<'a>)>, schedule: &Schedule) -> Result<Self> {
        let mut run = Self::blank(job, Piece { chunk: 0, rows: 0..1, chunk_start: 0 });
        totals.into_iter().for_each(|(value, total)| run.slots[value.index()] = Slot::Vector(total));
        run.evaluated(schedule)
    }

    fn blank(job: &'a Job<'a>, piece: Piece) -> Self {
        let spans = vec![Vec::new(); job.program.columns.len()];
        let slots = job.program.nodes().map(|_| Slot::Empty).collect();
        Self { job, piece, spans, slots, tilings: job.program.domains().map(|_| OnceLock::new()).collect() }
    }

    /// How many segments there are.
    pub fn len(&self) -> usize {
        self.piece.rows.len()
    }

    /// A scheduled value, for each segment.
    pub fn get(&self, value: Value) -> &Vector<'a> {
        let Slot::Vector(vector) = &self.slots[value.index()] else { unreachable!("{value} is not scheduled") };
        vector
    }

    /// What [`Op::Column`] gives.
    pub fn read(&self, column: usize, part: Part) -> Vector<'a> {
        self.column(column).rows(part).slice(self.piece.rows.clone())
    }

    /// Each segment's position in the whole input.
    pub fn row_numbers(&self) -> Vector<'a> {
        let first = self.piece.first_row();
        Vector::collect(Type::I64, (first..first + self.len()).map(|row| row as i64))
    }

    pub(super) fn evaluated(mut self, schedule: &Schedule) -> Result<Self> {
        for &value in &schedule.0 {
            if matches!(self.slots[value.index()], Slot::Empty) {
                self.evaluate(value)?;
            }
        }
        Ok(self)
    }

    fn evaluate(&mut self, value: Value) -> Result<()> {
        let len = self.len();
        let slot = match self.job.program[value].op {
            Op::Const(scalar) => Slot::Vector(Vector::same(scalar, len)),
            Op::Parameter(parameter) => Slot::Vector(Vector::same(self.job.parameters[parameter], len)),
            Op::Row => Slot::Vector(self.row_numbers()),
            Op::Column { column, part } => Slot::Vector(self.read(column, part)),
            Op::Span { column } => Slot::Vector(Vector::lengths(&self.spans[column])),
            Op::Reduce(domain, reduction) => Slot::Vector(self.reduce(domain, reduction)?),
            Op::Scan(domain, reduction) => Slot::Array(self.scan(domain, reduction)?),
            Op::Frame { domain, reduction, start, end } => Slot::Array(self.frame(domain, reduction, [start, end])?),
            Op::FrameSelect { over, value, start, end, rank } => {
                Slot::Array(self.frame_select(over, value, [start, end], rank)?)
            }
            Op::Slide { over, key, start, end, statistic, .. } => {
                Slot::Array(self.slide(over, key, [start, end], statistic, self.job.program[value].ty)?)
            }
            Op::Compact { over, value } => Slot::Array(self.compacted(over, value)?),
            Op::Sorted { over, value } => Slot::Array(self.sorted(over, value)?),
            Op::Order { over, key } => Slot::Array(self.order(over, key)?),
            Op::Ranking { over, value } => Slot::Ranking(self.rank(over, value)?),
            Op::Count(array) => Slot::Vector(Vector::lengths(match &self.slots[array.index()] {
                Slot::Ranking(ranking) => &ranking.offsets,
                _ => &self.array(array).offsets,
            })),
            Op::Select { ranking, rank, .. } => {
                let Slot::Ranking(ranking) = &self.slots[ranking.index()] else { unreachable!("not a ranking") };
                let results = self.select(ranking, self.get(rank))?;
                self.share(value, &results);
                return Ok(());
            }
            Op::Fold { over, ref states, .. } => {
                let results = self.fold(over, states)?;
                self.share(value, &results);
                return Ok(());
            }
            _ => Slot::Vector(self.pointwise(
                value,
                |operand| self.get(operand),
                (0..len).map(|row| (row, row..row + 1)),
            )?),
        };
        self.slots[value.index()] = match slot {
            Slot::Array(array) if self.job.searched.contains(&value) => {
                Slot::Array(self.decoded(array, self.job.program[value].ty)?)
            }
            slot => slot,
        };
        Ok(())
    }

    /// Gives `value` and its siblings their parts of one computation.
    fn share(&mut self, value: Value, results: &[Vector<'a>]) {
        for sibling in &self.job.siblings[&value] {
            let part = match self.job.program[*sibling].op {
                Op::Select { next, .. } => usize::from(next),
                Op::Fold { result, .. } => result,
                _ => unreachable!("only selects and folds have siblings"),
            };
            self.slots[sibling.index()] = Slot::Vector(results[part].clone());
        }
    }

    /// Evaluates an instruction that treats each lane on its own, whether lanes are segments, elements or the steps of
    /// folds. `owners` gives each segment with its lanes.
    pub(super) fn pointwise<'v>(
        &self,
        value: Value,
        operand: impl Fn(Value) -> &'v Vector<'a>,
        mut owners: impl Iterator<Item = (usize, Range<usize>)>,
    ) -> Result<Vector<'a>>
    where
        'a: 'v,
    {
        let op = &self.job.program[value].op;
        Ok(match *op {
            Op::Unary(op, a) => pointwise::unary(op, operand(a)),
            Op::Binary(op, a, b) => pointwise::binary(op, operand(a), operand(b)),
            Op::Cast(ty, a) => pointwise::cast(ty, operand(a)),
            Op::If { condition, then, otherwise } => {
                pointwise::choose(operand(condition), operand(then), operand(otherwise))
            }
            Op::Check { failed, fault, .. } if operand(failed).count() > 0 => {
                return Err(self.job.program.faults[fault].clone());
            }
            Op::Check { value, .. } => operand(value).clone(),
            Op::Lookup { table, part, index } => {
                let (table, index) = (self.job.tables[table].rows(part), operand(index));
                let addresses = index.values::<i64>().iter().map(|index| usize::try_from(*index).unwrap_or(MISSING));
                let found = table.gather(&addresses.collect::<Vec<_>>());
                if index.is_same() { found.repeat(0, index.len) } else { found }
            }
            Op::Search { array, value } => {
                let Array { offsets, values } = self.array(array);
                frames::search(&values.slice(0..offsets[self.len()]), offsets, operand(value), &mut owners)
            }
            _ => {
                let (offsets, source, index) = self.indexed(op).expect("a pointwise instruction");
                source.gather(&addresses(offsets, operand(index).dense().values(), owners))
            }
        })
    }

    /// If `op` reads from a list or an array: its offsets, its values, and the index.
    pub(super) fn indexed(&self, op: &Op) -> Option<(&[usize], &Source<'a>, Value)> {
        match *op {
            Op::Element { column, part, index } => {
                Some((&self.spans[column], self.column(column).elements(part), index))
            }
            Op::At { array, index } => Some((&self.array(array).offsets, &self.array(array).values, index)),
            _ => None,
        }
    }

    pub(super) fn tiling(&self, domain: DomainId) -> Result<&Tiling<'a>> {
        let lengths = self.get(self.job.program[domain].len);
        self.tilings[domain.index()].get_or_init(|| Tiling::new(self.job, lengths)).as_ref().map_err(Clone::clone)
    }

    fn array(&self, value: Value) -> &Array<'a> {
        let Slot::Array(array) = &self.slots[value.index()] else { unreachable!("{value} is not an array") };
        array
    }

    fn column(&self, column: usize) -> &'a Column<'a> {
        &self.job.columns[self.piece.chunk][column]
    }
}

/// Where each lane's index points among the values that `offsets` cut into segments.
fn addresses(offsets: &[usize], indices: &[i64], owners: impl Iterator<Item = (usize, Range<usize>)>) -> Vec<usize> {
    let mut addresses = Vec::with_capacity(indices.len());
    for (segment, lanes) in owners {
        let (start, len) = (offsets[segment], offsets[segment + 1] - offsets[segment]);
        let address = |index: &i64| if (*index as u64) < len as u64 { start + *index as usize } else { MISSING };
        addresses.extend(indices[lanes].iter().map(address));
    }
    addresses
}
