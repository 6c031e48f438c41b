//! Moves a kept table's codes and handles into a query's.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::datatypes::DataType;
use segfuse_ir::Binary::Add;
use segfuse_ir::{Builder, ColumnType, Context, Elements, Nullable, Op, Output, Part, Result, Sink, Stage, Type};
use segfuse_planner::{Encoding, column_type};

use super::{Codec, encoding, value_type};

impl Codec {
    /// Takes over what columns of these types stand for in a `kept` table. If their values must change for that, gives
    /// the stage that changes them, and its side tables.
    pub fn adopt(
        &mut self,
        kept: &Self,
        types: &[DataType],
        context: &Context,
    ) -> Result<Option<(Stage, Vec<ArrayRef>)>> {
        let shifts: Vec<_> = types.iter().map(|ty| self.handles.include(&kept.handles, value_type(ty))).collect();
        let is_foreign = !self.dictionary.shares(&kept.dictionary);
        let is_recoded: Vec<_> = types.iter().map(|ty| is_foreign && encoding(ty) == Encoding::Text).collect();
        let changes: Vec<_> = shifts.iter().zip(&is_recoded).map(|(shift, recoded)| *shift > 0 || *recoded).collect();
        if !changes.contains(&true) {
            return Ok(None);
        }
        let codes = if is_recoded.contains(&true) {
            self.dictionary.absorb(&kept.dictionary, context)?
        } else {
            vec![0].into()
        };
        let stage = stage(&types.iter().map(column_type).collect::<Vec<_>>(), &changes)?;
        Ok(Some((stage, vec![Arc::new(codes), Arc::new(UInt64Array::from(shifts))])))
    }
}

/// Replaces a code by its entry in the first side table, and adds to a handle its column's entry in the second.
fn stage(types: &[ColumnType], changes: &[bool]) -> Result<Stage> {
    let mut program = Builder::new(types.to_vec());
    let (codes, shifts) = (program.table(Type::U32), program.table(Type::U64));
    let all = program.bool(true);
    let changed = |program: &mut Builder, column: usize, read: &dyn Fn(Part) -> Op| {
        let old = program.add(read(Part::Value));
        let value = if program[old].ty == Type::U32 {
            let index = program.cast(Type::I64, old);
            program.add(Op::Lookup { table: codes, part: Part::Value, index })
        } else {
            let index = program.integer(Type::I64, column as i128);
            let shift = program.add(Op::Lookup { table: shifts, part: Part::Value, index });
            program.binary(Add, old, shift)
        };
        Nullable { value, valid: program.add(read(Part::Valid)) }
    };
    let outputs = types.iter().enumerate().map(|(column, ty)| match ty {
        _ if !changes[column] => Output::Carried(column),
        ColumnType::Flat(_) => Output::Flat(changed(&mut program, column, &|part| Op::Column { column, part })),
        ColumnType::List(_) => {
            let span = program.add(Op::Span { column });
            let domain = program.domain(span, span);
            let index = program.add(Op::Position(domain));
            let item = changed(&mut program, column, &|part| Op::Element { column, part, index });
            let valid = program.add(Op::Column { column, part: Part::Valid });
            Output::List { over: Elements { domain, mask: all }, item, valid }
        }
    });
    let sink = Sink::Rows(outputs.collect());
    program.finish(all, sink)
}
