//! The side tables that the host makes for a stage.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, Int64Array, UInt32Array, new_empty_array};
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use rayon::prelude::*;
use segfuse_ir::{Chunk, Context, Error, ErrorKind, Result};
use segfuse_planner::{Encoding, Formula, SideTable};

use super::lists::{list_items, with_items};
use super::{Codec, pieces};
use crate::settings::Settings;
use crate::tuning::FORMULA_ROWS;

/// What has been worked out for earlier stages and batches.
#[derive(Default)]
pub(crate) struct Tables {
    derived: Vec<(SideTable, Derived)>,
    /// The code of each rank, as it was for each step that read ranks.
    codes_at: HashMap<usize, ArrayRef>,
}

/// A table that grows with the codes or handles that it is made of.
#[derive(Default)]
struct Derived {
    /// Its entries, in the order in which they were worked out.
    parts: Vec<ArrayRef>,
    /// For each code, which of those is its entry.
    positions: Vec<Option<u32>>,
    /// How often the dictionary had changed when they were last looked over.
    changes: Option<usize>,
    whole: Option<ArrayRef>,
}

impl Tables {
    pub(super) fn forget_handles(&mut self) {
        self.derived.retain(|(table, _)| !table.is_by_handle());
    }
}

/// Hands over the result of an earlier step, some chunks at a time.
pub(crate) type RowsOf<'r> = dyn FnMut(usize, &mut dyn FnMut(&[Chunk]) -> Result<()>) -> Result<()> + 'r;

impl Codec {
    /// The machine values of those of the `tables` of the stage at `step` that are given; none for [`SideTable::Column`].
    pub fn side_tables(
        &mut self,
        step: usize,
        tables: &[Option<&SideTable>],
        rows_of: &mut RowsOf,
        settings: &Settings,
        context: &Context,
    ) -> Result<Vec<Option<ArrayRef>>> {
        // Tables that bring in values come before those of all values there are, and ranks last of all.
        let turn = |(_, table): &(usize, &SideTable)| match table {
            SideTable::Constants(_) | SideTable::Computed { .. } => 0,
            SideTable::TextRanks | SideTable::TextCodes => 2,
            _ => 1,
        };
        let mut in_turn: Vec<_> = tables.iter().enumerate().filter_map(|(index, it)| Some((index, (*it)?))).collect();
        in_turn.sort_by_key(turn);
        let mut arrays = vec![None; tables.len()];
        for (index, table) in in_turn {
            arrays[index] = Some(match table {
                SideTable::Column { .. } => continue,
                SideTable::Constants(values) => self.encode_values(values, context)?,
                SideTable::Computed { step, formula } => {
                    let mut parts = vec![];
                    rows_of(*step, &mut |chunks| {
                        settings.parallel(|| self.computed(formula, chunks, context)).map(|more| parts.extend(more))
                    })?;
                    joined(&parts, &formula.result())?
                }
                SideTable::TextRanks => {
                    let order = self.dictionary.order(settings, context)?;
                    self.tables.codes_at.insert(step, Arc::new(order.codes.clone()));
                    Arc::new(order.ranks.clone())
                }
                SideTable::TextCodes => Arc::new(self.dictionary.order(settings, context)?.codes.clone()),
                SideTable::EarlierTextCodes { step } => {
                    self.tables.codes_at.get(step).cloned().unwrap_or_else(|| new_empty_array(&DataType::UInt32))
                }
                SideTable::ListStarts(data_type) => self.list_starts(data_type, context)?,
                SideTable::Mapped { .. } | SideTable::ListItems(_) => {
                    settings.parallel(|| self.derived(table, context))?
                }
            });
        }
        Ok(arrays)
    }

    fn list_starts(&self, data_type: &DataType, context: &Context) -> Result<ArrayRef> {
        let arrays = self.handles.arrays(data_type);
        let mut starts = context.allocate(arrays.iter().map(|lists| lists.len()).sum::<usize>() + 1)?;
        starts.push(0);
        for lists in arrays {
            let first = starts[starts.len() - 1];
            starts.extend(lists.as_list::<i32>().offsets()[1..].iter().map(|end| first + i64::from(*end)));
        }
        Ok(Arc::new(Int64Array::from(starts)))
    }

    fn derived(&mut self, table: &SideTable, context: &Context) -> Result<ArrayRef> {
        let known = self.tables.derived.iter().position(|(other, _)| other == table);
        let mut derived = known.map(|index| self.tables.derived.swap_remove(index).1).unwrap_or_default();
        let done = derived.parts.len();
        let (ty, parts) = match table {
            SideTable::Mapped { formula, level } if formula.inputs() == [DataType::Utf8] => {
                (formula.result(), self.mapped_words(formula, *level as u32, &mut derived, context)?)
            }
            SideTable::Mapped { formula, .. } => {
                let arrays = self.handles.arrays(&formula.inputs()[0])[done..].par_iter();
                let results: Vec<_> =
                    arrays.map(|it| formula.evaluate(std::slice::from_ref(it), context)).collect::<Result<_>>()?;
                (formula.result(), self.encode_flat(&results, Encoding::of(&formula.result()), context)?)
            }
            SideTable::ListItems(data_type @ DataType::List(item)) => {
                let arrays = self.handles.arrays(data_type)[done..].iter();
                let items: Vec<_> = arrays.map(|lists| lists.as_list::<i32>().values().clone()).collect();
                (item.data_type().clone(), self.encode_flat(&items, Encoding::of(item.data_type()), context)?)
            }
            _ => return Err(Error::internal("a side table is not derived")),
        };
        let unchanged = derived.whole.take().filter(|_| parts.is_empty());
        derived.parts.extend(parts);
        let whole = match unchanged {
            Some(whole) => whole,
            None if derived.positions.is_empty() => joined(&derived.parts, &ty)?,
            None => {
                let positions: UInt32Array = derived.positions.iter().collect();
                take(&joined(&derived.parts, &ty)?, &positions, None).map_err(Error::internal)?
            }
        };
        self.tables.derived.push((table.clone(), Derived { whole: Some(whole.clone()), ..derived }));
        Ok(whole)
    }

    /// The results for the words below `level` that have none yet.
    fn mapped_words(
        &mut self,
        formula: &Formula,
        level: u32,
        derived: &mut Derived,
        context: &Context,
    ) -> Result<Vec<ArrayRef>> {
        if derived.changes.replace(self.dictionary.changes) == Some(self.dictionary.changes) {
            return Ok(vec![]);
        }
        let done: usize = derived.parts.iter().map(|part| part.len()).sum();
        let mut codes = vec![];
        derived.positions.resize(self.dictionary.len(), None);
        for (code, position) in derived.positions.iter_mut().enumerate() {
            if position.is_none() && self.dictionary.level_of(code) < level {
                *position = Some((done + codes.len()) as u32);
                codes.push(code as u32);
            }
        }
        let words = Chunk { rows: codes.len(), columns: vec![Arc::new(UInt32Array::from(codes))] };
        let words: Vec<_> = pieces(&words, FORMULA_ROWS).collect();
        let results: Vec<_> =
            words.par_iter().map(|piece| self.evaluate(formula, &piece.columns, context)).collect::<Result<_>>()?;
        self.dictionary.level = level;
        let encoded = self.encode_flat(&results, Encoding::of(&formula.result()), context);
        self.dictionary.level = 0;
        encoded
    }

    fn computed(&mut self, formula: &Formula, chunks: &[Chunk], context: &Context) -> Result<Vec<ArrayRef>> {
        let (ty, mut parts) = (formula.result(), vec![]);
        let chunks: Vec<_> = chunks.iter().flat_map(|chunk| pieces(chunk, FORMULA_ROWS)).collect();
        for round in chunks.chunks(4 * rayon::current_num_threads()) {
            let results = round.par_iter().map(|Chunk { columns, .. }| {
                if ty != DataType::Utf8 || columns.iter().any(|column| column.data_type().is_nested()) {
                    return self.evaluate(formula, columns, context);
                }
                let (distinct, keys) = distinct_rows(columns).map_err(Error::internal)?;
                Ok(Arc::new(DictionaryArray::new(keys, self.evaluate(formula, &distinct, context)?)) as ArrayRef)
            });
            let results: Vec<_> = results.collect::<Result<_>>()?;
            parts.extend(self.encode_flat(&results, Encoding::of(&ty), context)?);
        }
        Ok(parts)
    }

    /// The formula of columns of machine values.
    fn evaluate(&self, formula: &Formula, columns: &[ArrayRef], context: &Context) -> Result<ArrayRef> {
        context.proceed()?;
        let too_large = || Error::new(ErrorKind::Limit, "one run of rows holds more than 2^31 elements or bytes");
        let inputs = columns.iter().zip(formula.inputs());
        let inputs = inputs.map(|(column, ty)| self.decode_column(column, ty, context)?.ok_or_else(too_large));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        if !formula.is_per_item() {
            return formula.evaluate(&inputs, context);
        }
        // One list may be as long as a table.
        let columns: Vec<_> = inputs.iter().filter_map(list_items).collect();
        let items = Chunk { rows: columns[0].len(), columns };
        let pieces: Vec<_> =
            if items.rows > FORMULA_ROWS { pieces(&items, FORMULA_ROWS).collect() } else { vec![items] };
        let results = pieces.par_iter().map(|piece| formula.evaluate(&piece.columns, context));
        let results: Vec<_> = results.collect::<Result<_>>()?;
        let results = concat(&Vec::from_iter(results.iter().map(AsRef::as_ref))).map_err(|_| too_large())?;
        with_items::<i32>(&inputs[0], results, context)
    }
}

/// Machine values that stand for a `data_type`, as one array.
fn joined(parts: &[ArrayRef], data_type: &DataType) -> Result<ArrayRef> {
    if parts.is_empty() {
        return Ok(new_empty_array(&Encoding::of(data_type).machine_type().to_arrow()));
    }
    concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>()).map_err(Error::internal)
}

/// One of each row, and which of those each row is.
fn distinct_rows(columns: &[ArrayRef]) -> arrow::error::Result<(Vec<ArrayRef>, UInt32Array)> {
    let converter = RowConverter::new(columns.iter().map(|it| SortField::new(it.data_type().clone())).collect())?;
    let rows = converter.convert_columns(columns)?;
    let (mut numbers, mut distinct) = (hashbrown::HashMap::new(), vec![]);
    let keys = UInt32Array::from_iter_values(rows.iter().map(|row| {
        *numbers.entry(row).or_insert_with(|| {
            distinct.push(row);
            distinct.len() as u32 - 1
        })
    }));
    Ok((converter.convert_rows(distinct)?, keys))
}
