//! Turns a module's list of arguments into the words that its kernels take.

use segfuse_ir::{Scalar, Type};
use segfuse_kernels::{Argument, Field, Module};

use crate::DeviceTable;
use crate::run::address;
use crate::table::{Column, Values};

/// What a stage reads beside its input.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bindings<'a> {
    pub parameters: &'a [Scalar],
    pub tables: &'a [DeviceTable],
}

impl Bindings<'_> {
    /// Appends the module's arguments to `words`; `output` appends those of the outputs.
    pub(super) fn append(
        &self,
        words: &mut Vec<u64>,
        module: &Module,
        input: &DeviceTable,
        output: impl Fn(&mut Vec<u64>, usize, Field),
    ) {
        for argument in &module.arguments {
            match *argument {
                Argument::Parameter(number) => {
                    let (scalar, bits) = (self.parameters[number], self.parameters[number].to_bits());
                    words.push(bits as u64);
                    words.extend((scalar.ty() == Type::I128).then_some((bits >> 64) as u64));
                }
                Argument::Input(column, field) => words.push(field_address(&input.columns[column], field)),
                Argument::Table(table, Field::Rows) => words.push(self.tables[table].rows as u64),
                Argument::Table(table, field) => words.push(field_address(&self.tables[table].columns[0], field)),
                Argument::Output(column, field) => output(words, column, field),
            }
        }
    }
}

fn field_address(column: &Column, field: Field) -> u64 {
    address(match field {
        Field::Values => Some(&column.values.data),
        Field::Valid => column.valid(),
        Field::ItemValid => column.values.valid.as_ref(),
        Field::Offsets => column.offsets().map(|offsets| &offsets.buffer),
        Field::Rows | Field::Places | Field::Lengths => None,
    })
}

impl Values {
    /// Where a kernel stores the values, or else their validity.
    pub(super) fn address(&self, field: Field) -> u64 {
        if field == Field::Values { self.data.address() } else { address(self.valid.as_ref()) }
    }
}
