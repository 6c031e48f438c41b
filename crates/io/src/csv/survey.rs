//! The first pass over a CSV file: where its rows are, what its columns are called, and what their values show.

use std::collections::HashSet;
use std::path::Path;

use arrow::datatypes::DataType;
use segfuse_ir::Context;

use super::Layout;
use super::header::Heading;
use super::top::{Record, Top};
use crate::lines::{Flaw, Stretch, Text, Window};
use crate::values::{Cell, Customs, DateFormats, Evidence};
use crate::{Fallible, ReadOptions, count};

pub(super) struct Survey {
    pub layout: Layout,
    pub stretches: Vec<Stretch<Count>>,
    pub columns: Vec<Column>,
    pub warnings: Vec<String>,
}

/// A stretch's rows, apart from those of nothing but delimiters.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Count {
    pub rows: usize,
    pub empty: usize,
}

pub(super) struct Column {
    pub name: String,
    /// Among a record's cells.
    pub position: usize,
    pub declared: Option<DataType>,
    pub evidence: Evidence,
}

type Findings = (Vec<Stretch<Count>>, Vec<Evidence>);

/// One file's first pass.
pub(super) struct Surveyor<'a> {
    pub file: usize,
    pub text: &'a Text,
    pub options: &'a ReadOptions,
    pub formats: &'a DateFormats,
    pub context: &'a Context,
}

impl Surveyor<'_> {
    pub fn survey(&self, path: &Path) -> Fallible<Survey> {
        let csv = &self.options.csv;
        let top = Top::find(path, self.text, csv, self.context)?;
        let mut layout = Layout { syntax: top.syntax, width: self.width(&top.first)?, checks: vec![] };
        let (mut stretches, mut evidence) = self.look(&layout, top.first.bytes.end)?;
        let mut first = self.nothing_seen(layout.width);
        for (evidence, cell) in first.iter_mut().zip(top.first.cells()) {
            let is_null = csv.nulls.iter().any(|null| null.as_bytes() == cell.bytes.trim_ascii());
            if !is_null {
                evidence.observe(cell, (self.file, top.first.bytes.start), self.formats);
            }
        }
        let heading = Heading::new(self.text, &top, &first, &evidence);
        let has_header = heading.is_header(csv.header)?;
        let warning = |(at, warning)| Ok(format!("line {} of `{}` {warning}", self.text.line_of(at)?, path.display()));
        let warnings = heading.warnings(self.context)?.into_iter().map(warning).collect::<Fallible<_>>()?;
        let mut columns = self.columns(has_header.then_some(&top.first), layout.width);
        if csv.ignore_errors {
            let customs = Customs::of(&evidence, None);
            let declared = columns.iter().filter_map(|column| Some((column.position, column.declared.as_ref()?)));
            layout.checks =
                declared.map(|(at, declared)| (at, evidence[at].settle(Some(declared), customs).0)).collect();
        }
        if !layout.checks.is_empty() {
            (stretches, evidence) =
                self.look(&layout, if has_header { top.first.bytes.end } else { top.first.bytes.start })?;
        } else if !has_header {
            let window = self.text.window(top.first.bytes.clone(), self.context)?;
            let (_, (found, mut all)) =
                self.look_at(&layout, window).map_err(|flaw| self.text.locate(top.first.bytes.start, flaw))?;
            all.iter_mut().zip(&evidence).for_each(|(first, later)| first.merge(later));
            stretches.insert(0, Stretch { bytes: top.first.bytes.clone(), found });
            evidence = all;
        }
        columns.iter_mut().zip(evidence).for_each(|(column, evidence)| column.evidence = evidence);
        // A spreadsheet saves the empty columns beside a table too.
        let is_margin = |column: &Column| column.name.is_empty() && column.evidence.is_empty();
        if has_header {
            columns.retain(|column| !is_margin(column));
        }
        name_apart(&mut columns);
        Ok(Survey { layout, stretches, columns, warnings })
    }

    fn width(&self, first: &Record) -> Fallible<usize> {
        let ReadOptions { columns, csv, .. } = self.options;
        let (found, given) = (first.cells().len(), columns.len().max(csv.names.len()).max(csv.types.len()));
        if (given > found && !csv.pad_short_rows) || (1..found).contains(&columns.len()) {
            return Err(format!("the options give {}, but its first row has {found}", count(given, "column")).into());
        }
        Ok(found.max(given))
    }

    fn nothing_seen(&self, width: usize) -> Vec<Evidence> {
        vec![Evidence::new(self.options.csv.decimal_mark, self.formats); width]
    }

    fn look(&self, layout: &Layout, start: u64) -> Fallible<Findings> {
        let stretches = self.text.survey(start, self.context, |window| self.look_at(layout, window))?;
        let mut all = self.nothing_seen(layout.width);
        let stretches = stretches.into_iter().map(|Stretch { bytes, found: (count, evidence) }| {
            all.iter_mut().zip(&evidence).for_each(|(all, later)| all.merge(later));
            Stretch { bytes, found: count }
        });
        Ok((stretches.collect(), all))
    }

    fn look_at(&self, layout: &Layout, window: Window) -> Result<(usize, (Count, Vec<Evidence>)), Flaw> {
        let (start, mut columns, mut count) = (window.start, self.nothing_seen(layout.width), 0);
        let mut rows = layout.rows(window, &self.options.csv, self.formats, false)?;
        while let block @ 1.. = rows.next_block()? {
            count += block;
            for (column, evidence) in columns.iter_mut().enumerate() {
                for (cell, at) in rows.column(column) {
                    evidence.observe(cell, (self.file, start + at as u64), self.formats);
                }
            }
        }
        Ok((rows.records.end, (Count { rows: count, empty: rows.empty }, columns)))
    }

    fn columns(&self, header: Option<&Record>, width: usize) -> Vec<Column> {
        let ReadOptions { columns, csv, .. } = self.options;
        let written: Vec<_> = header.iter().flat_map(|header| header.cells()).collect();
        let column = |(position, evidence)| {
            let given = columns.get(position).map(|(name, _): &(String, _)| name).or(csv.names.get(position));
            let name = given.cloned().unwrap_or_else(|| written.get(position).map(name_in).unwrap_or_default());
            let declared = self.options.declared_type(&or_numbered(&name, position)).or(csv.types.get(position));
            let declared = declared.cloned().or(csv.all_text.then_some(DataType::Utf8));
            Column { name, position, declared, evidence }
        };
        self.nothing_seen(width).into_iter().enumerate().map(column).collect()
    }
}

fn name_in(cell: &Cell) -> String {
    let name = String::from_utf8_lossy(cell.bytes);
    if cell.quoted { name.into() } else { name.trim().into() }
}

fn or_numbered(name: &str, position: usize) -> String {
    if name.is_empty() { format!("column{position}") } else { name.into() }
}

/// Gives every column a name of its own: a second `x` becomes `x_1`.
fn name_apart(columns: &mut [Column]) {
    let mut taken = HashSet::new();
    for column in columns {
        let name = or_numbered(&column.name, column.position);
        let candidates = std::iter::once(name.clone()).chain((1..).map(|number| format!("{name}_{number}")));
        column.name = { candidates }.find(|candidate| taken.insert(candidate.to_lowercase())).unwrap_or_default();
    }
}
