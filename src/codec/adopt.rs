//! Moves a kept table's codes and handles into a query's.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use segfuse_ir::{Builder, ColumnType, Elements, Nullable, Op, Output, Part, Result, Sink, Stage, Type};
use segfuse_planner::{Encoding, column_type};

use super::{Codec, encoding};

impl Codec {
    /// Takes over what columns of these types stand for in a `kept` table. If their values must change for that, gives
    /// the stage that changes them, and its side tables.
    pub fn adopt(&mut self, kept: &Self, types: &[DataType]) -> Result<Option<(Stage, Vec<ArrayRef>)>> {
        self.handles.include(&kept.handles);
        let is_text: Vec<_> = types.iter().map(|ty| encoding(ty) == Encoding::Text).collect();
        if !is_text.contains(&true) || self.dictionary.shares(&kept.dictionary) {
            return Ok(None);
        }
        let stage = stage(&types.iter().map(column_type).collect::<Vec<_>>(), &is_text)?;
        Ok(Some((stage, vec![Arc::new(self.dictionary.absorb(&kept.dictionary)?)])))
    }
}

/// Replaces each code in the text columns by its entry in the one side table.
fn stage(types: &[ColumnType], is_text: &[bool]) -> Result<Stage> {
    let mut program = Builder::new(types.to_vec());
    let table = program.table(Type::U32);
    let all = program.bool(true);
    let recoded = |program: &mut Builder, read: &dyn Fn(Part) -> Op| {
        let code = program.add(read(Part::Value));
        let index = program.cast(Type::I64, code);
        let value = program.add(Op::Lookup { table, part: Part::Value, index });
        Nullable { value, valid: program.add(read(Part::Valid)) }
    };
    let outputs = types.iter().enumerate().map(|(column, ty)| match ty {
        _ if !is_text[column] => Output::Carried(column),
        ColumnType::Flat(_) => Output::Flat(recoded(&mut program, &|part| Op::Column { column, part })),
        ColumnType::List(_) => {
            let span = program.add(Op::Span { column });
            let domain = program.domain(span, span);
            let index = program.add(Op::Position(domain));
            let item = recoded(&mut program, &|part| Op::Element { column, part, index });
            let valid = program.add(Op::Column { column, part: Part::Valid });
            Output::List { over: Elements { domain, mask: all }, item, valid }
        }
    });
    let sink = Sink::Rows(outputs.collect());
    program.finish(all, sink)
}
