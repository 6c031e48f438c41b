//! Reads keys that are columns, as those of a join are.

use std::slice;

use segfuse_ir::{Binary, Builder, Chunk, ColumnType, Context, Error, Op, Part, Result, Type, Value};

use super::Packing;
use crate::data::Vector;
use crate::data::pointwise::binary;
use crate::eval::{Job, Piece};

/// A program over a table of nothing but keys.
#[derive(Clone)]
pub struct Keys {
    program: Builder,
    /// Zero where a key is NULL, so that what lies under a NULL widens no range.
    pub values: Vec<Value>,
    none_is_null: Value,
}

impl Keys {
    pub fn new(types: Vec<ColumnType>) -> Result<Self> {
        if let Some(ty) = types.iter().find(|ty| matches!(ty, ColumnType::List(_) | ColumnType::Flat(Type::I128))) {
            return Err(Error::internal(format!("a column is a key of type {ty:?}")));
        }
        let mut program = Builder::new(types);
        let (mut values, mut none_is_null) = (Vec::new(), program.bool(true));
        for column in 0..program.columns.len() {
            let [value, valid] = [Part::Value, Part::Valid].map(|part| program.add(Op::Column { column, part }));
            let zero = program.integer(program[value].ty, 0);
            values.push(program.choose(valid, value, zero));
            none_is_null = program.and(none_is_null, valid);
        }
        Ok(Self { program, values, none_is_null })
    }

    pub fn job<'a>(&'a self, input: &'a [Chunk], context: &'a Context) -> Result<Job<'a>> {
        Job::new(&self.program, &[], &[], input, context)
    }

    /// Calls `visit` for each run of `piece`, with the number of its first row, its rows' words, and whether each row
    /// is usable. A row is not if a key is NULL or out of `packing`'s range, and its words are then arbitrary.
    pub fn for_each_run(
        &self,
        job: &Job,
        piece: &Piece,
        packing: &Packing,
        mut visit: impl FnMut(usize, &[Vector], &[u8]),
    ) -> Result<()> {
        let schedule = job.schedule(self.values.iter().copied().chain([self.none_is_null]));
        job.runs(slice::from_ref(piece), &schedule).try_for_each(|run| {
            let run = run?;
            let usable = binary(Binary::And, run.get(self.none_is_null), &packing.covers(&run)).dense();
            visit(run.piece.first_row(), &packing.pack(&run), usable.values());
            Ok(())
        })
    }
}
