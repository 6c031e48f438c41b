//! The stage that moves a kept table's text into another dictionary.

use segfuse_ir::{Builder, ColumnType, Elements, Nullable, Op, Output, Part, Result, Sink, Stage, Type};

/// Replaces each code in the text columns by its entry in the one side table.
pub(super) fn stage(types: &[ColumnType], is_text: &[bool]) -> Result<Stage> {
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
