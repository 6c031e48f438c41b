//! The parameters and side tables of a step's stage, which the stages derived from it share.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use segfuse_cuda::DeviceTable;
use segfuse_ir::{Chunk, ColumnType, Error, Result, Scalar, Type};
use segfuse_planner::{Parameter, Run, SideTable, Step};

use super::schedule::ranks_text;
use super::store::Store;
use super::{Encoded, Execution, finished};

#[derive(Default)]
pub(super) struct Arguments {
    pub parameters: Vec<Scalar>,
    tables: Vec<Side>,
}

/// A side table, in the places where it has been wanted.
struct Side {
    array: Option<ArrayRef>,
    parts: Vec<Encoded>,
}

impl Arguments {
    pub fn of_tables(types: &[Type], arrays: Vec<ArrayRef>) -> Self {
        Self { parameters: vec![], tables: types.iter().zip(arrays).map(|(ty, array)| Side::new(*ty, array)).collect() }
    }
}

impl Side {
    fn new(ty: Type, array: ArrayRef) -> Self {
        let chunk = Chunk { rows: array.len(), columns: vec![array.clone()] };
        Self { array: Some(array), parts: vec![Encoded::host(&[ColumnType::Flat(ty)], vec![chunk])] }
    }
}

impl Execution<'_> {
    /// Takes the arguments of `step` out of their place, up to date with the text that has been met.
    pub(super) fn take_arguments(&mut self, step: usize) -> Result<Arguments> {
        let (known, query) = (self.arguments.remove(&step), self.query);
        let Step::Run(run) = &query.plan.steps[step] else { return Ok(known.unwrap_or_default()) };
        match known {
            Some(known) if ranks_text(run) || !run.tables.iter().any(SideTable::grows) => Ok(known),
            known => {
                let parameters = run.parameters.iter().map(|parameter| match parameter {
                    Parameter::Scalar(scalar) => Ok(*scalar),
                    Parameter::Text(text) => Ok(Scalar::integer(Type::U32, self.codec.dictionary.intern(text)?.into())),
                });
                let parameters = parameters.collect::<Result<_>>()?;
                Ok(Arguments { parameters, tables: self.side_tables(step, run, known.unwrap_or_default().tables)? })
            }
        }
    }

    pub(super) fn forget_arguments(&mut self, step: usize, run: &Run) {
        self.arguments.remove(&step);
        run.tables.iter().filter_map(SideTable::step).for_each(|side| self.schedule.release(side));
    }

    pub(super) fn tables_on_device(&mut self, arguments: &mut Arguments) -> Result<Vec<DeviceTable>> {
        arguments.tables.iter_mut().map(|table| self.upload(&mut table.parts)).collect()
    }

    pub(super) fn tables_on_host(&mut self, arguments: &mut Arguments) -> Result<Vec<ArrayRef>> {
        let on_host = |Side { array, parts }: &mut Side| {
            let joined = || {
                let empty = new_empty_array(&parts[0].types[0].element().to_arrow());
                let arrays = self.download_all(parts)?.iter().map(|chunk| chunk.columns[0].as_ref());
                arrow::compute::concat(&Vec::from_iter(arrays.chain([empty.as_ref()]))).map_err(Error::internal)
            };
            super::task::get_or_try_insert(array, joined).cloned()
        };
        arguments.tables.iter_mut().map(on_host).collect()
    }

    /// Those of the `known` tables that have not changed stay where they are.
    fn side_tables(&mut self, step: usize, run: &Run, known: Vec<Side>) -> Result<Vec<Side>> {
        if run.tables.is_empty() {
            return Ok(known);
        }
        let (mut codec, settings, context) = (std::mem::take(&mut self.codec), self.query.settings, self.context);
        let mut rows_of = |step, take: &mut dyn FnMut(&[Chunk]) -> Result<()>| {
            finished(self.replay(self.stored(step)?, &mut |this, part| Ok(take(&this.download(part)?)?)))
        };
        let stale: Vec<_> =
            run.tables.iter().map(|table| (known.is_empty() || table.grows()).then_some(table)).collect();
        let arrays = codec.side_tables(step, &stale, &mut rows_of, settings, context);
        self.codec = codec;

        let mut known = known.into_iter();
        let tables = run.tables.iter().zip(&run.stage.program.tables).zip(arrays?);
        let tables = tables.map(|((table, ty), array)| match (table, array, known.next()) {
            (_, Some(new), Some(known)) if known.array.as_ref().is_some_and(|old| Arc::ptr_eq(old, &new)) => Ok(known),
            (_, Some(new), _) => Ok(Side::new(*ty, new)),
            (_, None, Some(known)) => Ok(known),
            (SideTable::Column { step, column }, ..) => Ok(Side {
                array: None,
                parts: self.load(self.stored(*step)?)?.iter().map(|part| part.project(&[*column])).collect(),
            }),
            _ => Err(Error::internal("a side table is missing")),
        });
        tables.collect()
    }

    fn stored(&self, step: usize) -> Result<Store> {
        self.schedule.peek(step).ok_or_else(|| Error::internal(format!("step {step} has no result")))
    }
}
