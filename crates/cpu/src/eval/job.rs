//! A stage's program bound to its input, and the cutting of that input into tasks.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::ArrayRef;
use segfuse_ir::{Chunk, ColumnType, Context, Level, Op, Program, Result, Scalar, Value};

use super::tile::offsets_of;
use super::{Run, cut};
use crate::data::Column;
use crate::parallel;
use crate::tuning::{FOLD_RUN, PARALLEL_MIN, PIECES, TILE};

/// What all runs of a stage share.
pub struct Job<'a> {
    pub program: &'a Program,
    pub input: &'a [Chunk],
    pub context: &'a Context,
    /// The whole input, in order. It is cut the same way on any number of threads, and so are sums over it.
    pub pieces: Vec<Piece>,
    pub(super) parameters: &'a [Scalar],
    pub(super) tables: Vec<Column<'a>>,
    /// The columns of each chunk.
    pub(super) columns: Vec<Vec<Column<'a>>>,
    /// The list columns whose elements or spans the program reads.
    pub(super) lists: Vec<usize>,
    /// For each value, its operands, less the array that it reads from.
    pub(super) operands: Vec<Vec<Value>>,
    /// For each select or fold, all that differ from it only in which result they give.
    pub(super) siblings: HashMap<Value, Vec<Value>>,
    /// The arrays that are searched.
    pub(super) searched: Vec<Value>,
    /// The lengths of the domains that no input list bounds, such as ranges, where they are cheap to learn.
    generated: Vec<(Value, Schedule)>,
    run_weight: usize,
}

/// Consecutive rows of one chunk; never none.
#[derive(Clone, Debug)]
pub struct Piece {
    pub chunk: usize,
    pub rows: Range<usize>,
    /// How many rows all earlier chunks hold.
    pub chunk_start: usize,
}

impl Piece {
    /// Its first row's position in the whole input.
    pub fn first_row(&self) -> usize {
        self.chunk_start + self.rows.start
    }

    fn split(self, weight: usize, weight_before: impl Fn(usize) -> usize) -> impl Iterator<Item = Self> {
        cut(self.rows.clone(), weight, weight_before).map(move |rows| Self { rows, ..self })
    }
}

/// The instructions that a run evaluates, in order. Element values are left to tiles.
pub struct Schedule(pub(super) Vec<Value>);

impl<'a> Job<'a> {
    pub fn new(
        program: &'a Program,
        parameters: &'a [Scalar],
        tables: &'a [ArrayRef],
        input: &'a [Chunk],
        context: &'a Context,
    ) -> Result<Self> {
        let tables = tables.iter().zip(&program.tables).map(|(array, ty)| Column::new(array, ColumnType::Flat(*ty)));
        let columns = input.iter().map(|chunk| {
            chunk.columns.iter().zip(&program.columns).map(|(array, ty)| Column::new(array, *ty)).collect()
        });
        let operands = program.nodes().map(|(_, node)| {
            node.op.operands().into_iter().filter(|operand| program[*operand].level != Level::Array).collect()
        });
        let has_fold = program.nodes().any(|(_, node)| matches!(node.op, Op::Fold { .. }));
        let searched = program.nodes().filter_map(|(_, node)| match node.op {
            Op::Search { array, .. } => Some(array),
            _ => None,
        });
        let mut job = Self {
            program,
            input,
            context,
            pieces: Vec::new(),
            parameters,
            tables: tables.collect::<Result<_>>()?,
            columns: columns.collect::<Result<_>>()?,
            lists: lists_read(program),
            operands: operands.collect(),
            siblings: siblings(program),
            searched: searched.collect(),
            generated: Vec::new(),
            run_weight: if has_fold { FOLD_RUN } else { TILE },
        };
        job.pieces = job.cut_pieces();
        let unbounded = program.domains().filter(|(_, domain)| !matches!(program[domain.bound].op, Op::Span { .. }));
        job.generated = unbounded.map(|(_, domain)| (domain.len, job.schedule([domain.len]))).collect();
        job.generated.retain(|(_, schedule)| schedule.0.iter().all(|step| program[*step].op.domain().is_none()));
        Ok(job)
    }

    pub fn rows(&self) -> usize {
        self.input.iter().map(|chunk| chunk.rows).sum()
    }

    /// How many elements the program can read in `piece`.
    pub fn elements(&self, piece: &Piece) -> usize {
        let weight_before = |row| self.weight_before(piece.chunk, row);
        weight_before(piece.rows.end) - weight_before(piece.rows.start) - piece.rows.len()
    }

    /// What a run must evaluate for `roots`. A total is taken as given.
    pub fn schedule(&self, roots: impl IntoIterator<Item = Value>) -> Schedule {
        let mut needed = vec![false; self.operands.len()];
        roots.into_iter().for_each(|root| needed[root.index()] = true);
        let mut steps = Vec::new();
        for (value, node) in self.program.nodes().rev() {
            if needed[value.index()] && !matches!(node.op, Op::Total(_)) {
                self.program.dependencies(value).into_iter().for_each(|operand| needed[operand.index()] = true);
                steps.extend((!matches!(node.level, Level::Element(_))).then_some(value));
            }
        }
        steps.reverse();
        Schedule(steps)
    }

    /// Evaluates `schedule` for each run of `pieces` in turn.
    pub fn runs<'j>(&'j self, pieces: &'j [Piece], schedule: &'j Schedule) -> impl Iterator<Item = Result<Run<'j>>> {
        let by_input = pieces.iter().flat_map(move |piece| self.split_by_input(piece.clone(), self.run_weight));
        let by_output = by_input.flat_map(move |piece| match self.split_by_generated(piece) {
            Ok(parts) => parts.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        });
        by_output.map(|piece| {
            self.context.proceed()?;
            Run::new(self, piece?).evaluated(schedule)
        })
    }

    /// Runs `task` on at most `count` lanes of consecutive pieces, for sinks whose state is too big to keep for
    /// each piece.
    pub fn map_lanes<R: Send>(&self, count: usize, task: impl Fn(&[Piece]) -> Result<R> + Sync) -> Result<Vec<R>> {
        parallel::map(self.lanes(count), task)
    }

    pub fn lanes(&self, count: usize) -> impl Iterator<Item = &[Piece]> {
        let lane_rows = self.rows().div_ceil(count).max(PARALLEL_MIN);
        self.pieces.chunk_by(move |a, b| a.first_row() / lane_rows == b.first_row() / lane_rows)
    }

    fn cut_pieces(&self) -> Vec<Piece> {
        let (mut chunks, mut chunk_start) = (Vec::new(), 0);
        for (chunk, Chunk { rows, .. }) in self.input.iter().enumerate() {
            chunks.push(Piece { chunk, rows: 0..*rows, chunk_start });
            chunk_start += rows;
        }
        let total: usize = chunks.iter().map(|chunk| chunk.rows.len() + self.elements(chunk)).sum();
        let weight = (total / PIECES).max(1).next_multiple_of(PARALLEL_MIN.max(self.run_weight));
        chunks.into_iter().flat_map(|chunk| self.split_by_input(chunk, weight)).collect()
    }

    fn split_by_input(&self, piece: Piece, weight: usize) -> impl Iterator<Item = Piece> {
        let chunk = piece.chunk;
        piece.split(weight, move |row| self.weight_before(chunk, row))
    }

    /// Keeps rows that each make a long list out of one run, which would store all those lists at once.
    fn split_by_generated(&self, piece: Piece) -> Result<Vec<Piece>> {
        let domains = self.generated.iter().map(|(len, schedule)| {
            offsets_of(Run::new(self, piece.clone()).evaluated(schedule)?.get(*len).dense().values())
        });
        let (domains, first) = (domains.collect::<Result<Vec<_>>>()?, piece.rows.start);
        Ok(piece
            .split(self.run_weight * domains.len(), |row| domains.iter().map(|offsets| offsets[row - first]).sum())
            .collect())
    }

    /// Rows and elements weigh one each.
    fn weight_before(&self, chunk: usize, row: usize) -> usize {
        row + self.lists.iter().map(|list| self.columns[chunk][*list].offset(row)).sum::<usize>()
    }
}

fn lists_read(program: &Program) -> Vec<usize> {
    let is_read = |list: &usize| {
        let mut ops = program.nodes().map(|(_, node)| &node.op);
        ops.any(|op| matches!(op, Op::Span { column } | Op::Element { column, .. } if column == list))
    };
    (0..program.columns.len()).filter(is_read).collect()
}

fn siblings(program: &Program) -> HashMap<Value, Vec<Value>> {
    let mut families: HashMap<Op, Vec<Value>> = HashMap::new();
    for (value, node) in program.nodes() {
        let family = match node.op.clone() {
            Op::Select { ranking, rank, .. } => Op::Select { ranking, rank, next: false },
            Op::Fold { over, states, .. } => Op::Fold { over, states, result: 0 },
            _ => continue,
        };
        families.entry(family).or_default().push(value);
    }
    families.values().flat_map(|family| family.iter().map(|value| (*value, family.clone()))).collect()
}
