//! A stage's program bound to its input, and the cutting of that input into tasks.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::ArrayRef;
use rayon::prelude::*;
use segfuse_ir::{Chunk, ColumnType, Context, Level, Op, Program, Result, Scalar, Value};

use super::{Run, cut};
use crate::data::Column;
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
            run_weight: if has_fold { FOLD_RUN } else { TILE },
        };
        job.pieces = job.cut_pieces();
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
        self.runs_of(self.run_weight, pieces, schedule)
    }

    /// As [`Self::runs`], with runs of about `weight` rows and elements.
    pub fn runs_of<'j>(
        &'j self,
        weight: usize,
        pieces: &'j [Piece],
        schedule: &'j Schedule,
    ) -> impl Iterator<Item = Result<Run<'j>>> {
        pieces.iter().flat_map(move |piece| self.split(piece.clone(), weight)).map(|rows| {
            self.context.proceed()?;
            Run::new(self, rows).evaluated(schedule)
        })
    }

    /// Runs `task` on at most `count` lanes of consecutive pieces, for sinks whose state is too big to keep for
    /// each piece.
    pub fn map_lanes<R: Send>(
        &self,
        count: usize,
        task: impl Fn(&[Piece]) -> Result<R> + Send + Sync,
    ) -> Result<Vec<R>> {
        let lane_rows = self.rows().div_ceil(count).max(PARALLEL_MIN);
        let lane_of = |piece: &Piece| (piece.chunk_start + piece.rows.start) / lane_rows;
        let lanes: Vec<_> = self.pieces.chunk_by(|a, b| lane_of(a) == lane_of(b)).collect();
        lanes.into_par_iter().with_max_len(1).map(task).collect()
    }

    fn cut_pieces(&self) -> Vec<Piece> {
        let (mut chunks, mut chunk_start) = (Vec::new(), 0);
        for (chunk, Chunk { rows, .. }) in self.input.iter().enumerate() {
            chunks.push(Piece { chunk, rows: 0..*rows, chunk_start });
            chunk_start += rows;
        }
        let total: usize = chunks.iter().map(|chunk| chunk.rows.len() + self.elements(chunk)).sum();
        let weight = (total / PIECES).max(1).next_multiple_of(PARALLEL_MIN);
        chunks.into_iter().flat_map(|chunk| self.split(chunk, weight)).collect()
    }

    fn split(&self, mut rest: Piece, weight: usize) -> impl Iterator<Item = Piece> {
        std::iter::from_fn(move || {
            let Range { start, end } = rest.rows;
            (start < end).then(|| {
                rest.rows.start = cut(start, end, weight, |row| self.weight_before(rest.chunk, row));
                Piece { rows: start..rest.rows.start, ..rest }
            })
        })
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
