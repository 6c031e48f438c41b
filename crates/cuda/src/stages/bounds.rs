//! The least and greatest of integer values, which decide whether keys can be packed into dense ids.

use segfuse_ir::{Builder, ColumnType, Nullable, Op, Part, Reducer, Reduction, Result, Scalar, Sink, Type};

use super::{Bindings, never_null};
use crate::table::Column;
use crate::{DeviceTable, Run};

/// The least and the greatest value; the other way round if there is none.
pub(super) type Bounds = (i128, i128);

impl Run<'_> {
    /// Starts to find the bounds of integer `values` where they are valid: two columns of one row for each.
    pub(super) fn find_bounds(
        &mut self,
        mut builder: Builder,
        values: &[Nullable],
        bindings: &Bindings,
        input: &DeviceTable,
    ) -> Result<Vec<Column>> {
        let mut totals = Vec::new();
        for Nullable { value, valid } in values.iter().copied() {
            for reducer in [Reducer::Min, Reducer::Max] {
                let total = builder.add(Op::Total(Reduction { reducer, value, mask: valid }));
                totals.push(never_null(&mut builder, total));
            }
        }
        let keep = builder.bool(true);
        Ok(self.execute(&builder.finish(keep, Sink::Total(totals))?, bindings, input)?.columns)
    }

    /// Waits for what `find_bounds` found.
    pub(super) fn read_bounds(&mut self, found: &[Column]) -> Result<Vec<Bounds>> {
        let mut bytes = vec![[0; 16]; found.len()];
        let rooms = found
            .iter()
            .zip(&mut bytes)
            .map(|(column, room)| (column.values.data.clone(), &mut room[..column.values.ty.bytes()]));
        self.wait(rooms)?;
        let value = |index: usize| Scalar::integer(found[index].values.ty, i128::from_le_bytes(bytes[index])).to_i128();
        Ok((0..found.len()).step_by(2).map(|index| (value(index), value(index + 1))).collect())
    }

    /// Waits, even if every column has its bounds. Takes a column at a time, so that tables of any shape share kernels.
    pub(crate) fn record_bounds(&mut self, table: &mut DeviceTable) -> Result<()> {
        let is_wanted = |column: &Column| {
            column.bounds.is_none()
                && matches!(column.ty(), ColumnType::Flat(ty) if ty.is_integer() && ty != Type::I128)
        };
        let wanted: Vec<_> = (0..table.columns.len()).filter(|column| is_wanted(&table.columns[*column])).collect();
        let mut found = Vec::new();
        for column in &wanted {
            let input = table.project(&[*column]);
            let mut builder = Builder::new(input.types());
            let [value, valid] = [Part::Value, Part::Valid].map(|part| builder.add(Op::Column { column: 0, part }));
            found.extend(self.find_bounds(builder, &[Nullable { value, valid }], &Bindings::default(), &input)?);
        }
        for (column, bounds) in wanted.into_iter().zip(self.read_bounds(&found)?) {
            table.columns[column].bounds = Some(bounds);
        }
        Ok(())
    }
}
