//! Stages that give a row for each kept row, or for each kept element.

use std::borrow::Cow;

use segfuse_ir::{Elements, Nullable, Op, Output, Part, Program, Result, Stage};

use super::gather::Positions;
use super::{Bindings, every_row, never_null, reopen};
use crate::table::Column;
use crate::{DeviceTable, Run};

impl Run<'_> {
    pub(super) fn rows(
        &mut self,
        stage: &Stage,
        columns: &[Output],
        bindings: &Bindings,
        input: &DeviceTable,
    ) -> Result<DeviceTable> {
        let unfiltered = unfiltered(stage, columns)?;
        let mut table = match carried_columns(&unfiltered) {
            Some(columns) => input.project(&columns),
            None => self.segments(&unfiltered, bindings, input)?,
        };
        if let Some(flags) = table.columns.split_off(columns.len()).pop() {
            let kept = self.kept_positions(&flags.values.data, table.rows, table.rows)?;
            table = self.gather(&table, &kept)?;
        }
        // A carried column has its own validity, which the program may know to hold for every kept row.
        for (column, output) in table.columns.iter_mut().zip(columns) {
            if matches!(output, Output::Flat(output) if stage.program.is_true(output.valid)) {
                column.values.valid = None;
            }
        }
        Ok(table)
    }

    pub(super) fn unnest(
        &mut self,
        stage: &Stage,
        over: Elements,
        columns: &[Output],
        bindings: &Bindings,
        input: &DeviceTable,
    ) -> Result<DeviceTable> {
        let lists = self.segments(&as_lists(stage, over, columns)?, bindings, input)?.columns;
        let rows = lists[0].value_count(input.rows);
        let source_rows = Positions { buffer: lists[lists.len() - 1].values.data.clone(), count: rows };
        let mut items = lists.into_iter().map(|list| Column::flat(list.values));
        let mut unnested = Vec::new();
        for column in columns {
            match column {
                Output::Carried(column) => {
                    unnested.extend(self.gather(&input.project(&[*column]), &source_rows)?.columns)
                }
                _ => unnested.extend(items.next()),
            }
        }
        Ok(DeviceTable { rows, columns: unnested })
    }
}

/// The stage that keeps every row, and gives `keep` as one more column if that is not always true.
/// An output that only repeats an input column is carried.
pub(super) fn unfiltered<'a>(stage: &'a Stage, columns: &[Output]) -> Result<Cow<'a, Stage>> {
    let program = &stage.program;
    let mut outputs: Vec<_> = columns
        .iter()
        .map(|output| match output {
            Output::Flat(column) => repeated_column(program, *column).map_or(*output, Output::Carried),
            _ => *output,
        })
        .collect();
    if program.is_true(stage.keep) && outputs == columns {
        return Ok(Cow::Borrowed(stage));
    }
    let mut builder = reopen(stage);
    if !program.is_true(stage.keep) {
        outputs.push(Output::Flat(never_null(&mut builder, stage.keep)));
    }
    every_row(&mut builder, outputs).map(Cow::Owned)
}

/// The input column that `output` equals, unless in taking NULLs for values.
pub(super) fn repeated_column(program: &Program, output: Nullable) -> Option<usize> {
    let Op::Column { column, part: Part::Value } = program[output.value].op else { return None };
    (program.is_true(output.valid) || program[output.valid].op == Op::Column { column, part: Part::Valid })
        .then_some(column)
}

/// The columns of a stage that computes none.
fn carried_columns(stage: &Stage) -> Option<Vec<usize>> {
    let segfuse_ir::Sink::Rows(outputs) = &stage.sink else { return None };
    outputs.iter().map(|output| if let Output::Carried(column) = output { Some(*column) } else { None }).collect()
}

/// An unnest's computed columns as parallel lists; then, if any column is carried or there is none, their rows' numbers.
pub(super) fn as_lists(stage: &Stage, over: Elements, columns: &[Output]) -> Result<Stage> {
    let mut builder = reopen(stage);
    let mut items: Vec<_> =
        columns.iter().filter_map(|output| if let Output::Flat(item) = output { Some(*item) } else { None }).collect();
    if items.is_empty() || items.len() < columns.len() {
        let row = builder.add(Op::Row);
        items.push(never_null(&mut builder, row));
    }
    let valid = builder.bool(true);
    every_row(&mut builder, items.into_iter().map(|item| Output::List { over, item, valid }).collect())
}
