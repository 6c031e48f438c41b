//! Reads CSV in two passes, each on every core: one that settles the columns' types from all their values, and one
//! that parses the columns that a query uses.

mod header;
mod records;
mod rows;
mod survey;
mod top;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use rayon::prelude::*;
use segfuse_ir::{Chunk, Context, Error, Result};

pub(crate) use self::records::Cells;
use self::records::{Records, Syntax};
use self::rows::Rows;
use self::survey::{Count, Survey, Surveyor};
use crate::lines::{Flaw, Stretch, Text, Window, excerpt};
use crate::options::check_names;
use crate::source::{Part, Reader};
use crate::values::{Customs, DateFormats, Doubt, Evidence, Example, Reading, builder};
use crate::{Bounds, CsvOptions, Fallible, ReadOptions, decode, each, file_error};

/// How a file's records become rows.
#[derive(Debug)]
struct Layout {
    syntax: Syntax,
    width: usize,
    /// The cells that a row must have in these types, or be dropped.
    checks: Vec<(usize, Reading)>,
}

impl Layout {
    fn rows<'a>(
        &self,
        window: Window,
        options: &'a CsvOptions,
        formats: &'a DateFormats,
        keeps_empty: bool,
    ) -> Result<Rows<'a>, Flaw> {
        let checks = self.checks.iter().map(|(at, reading)| Ok((*at, builder(reading, formats, false, 0)?)));
        let checks = checks.collect::<Fallible<_>>().map_err(|cause| Flaw::new(0, format!(": {cause}")))?;
        let records = Records::new(window, self.syntax);
        Ok(Rows { records, width: self.width, options, keeps_empty, empty: 0, checks })
    }
}

#[derive(Debug)]
struct CsvFile {
    text: Text,
    layout: Layout,
    stretches: Vec<Stretch<Count>>,
    keeps_empty: bool,
    columns: Vec<Column>,
    warnings: Vec<String>,
    options: Arc<(CsvOptions, DateFormats)>,
}

#[derive(Clone, Debug)]
struct Column {
    name: String,
    position: usize,
    reading: Reading,
    /// These wait until a query uses the column.
    refusal: Option<Error>,
    warning: Option<String>,
}

/// Columns of one name get one type, from their values in all the files.
pub(crate) fn open(files: &[(&Path, Text)], options: &ReadOptions, context: &Context) -> Result<Vec<Box<dyn Reader>>> {
    let csv = &options.csv;
    let formats = decode(files[0].0, || DateFormats::new(csv.date_format.iter().chain(&csv.timestamp_format)))?;
    let surveys = each(files.par_iter().enumerate(), |(file, (path, text))| {
        decode(path, || Surveyor { file, text, options, formats: &formats, context }.survey(path))
    })?;
    let names: Vec<_> = surveys.iter().flat_map(|survey| &survey.columns).map(|column| &column.name).collect();
    decode(files[0].0, || check_names(&options.types, &names))?;
    let settled = settle(files, &surveys, options)?;
    let shared = Arc::new((csv.clone(), formats));
    let open = |(survey, (_, text)): (Survey, &(&Path, Text))| {
        let Survey { layout, stretches, columns, warnings } = survey;
        let column = |it: survey::Column| {
            let settled = settled[&it.name.to_lowercase()].clone();
            Column { name: it.name, position: it.position, ..settled }
        };
        let columns: Vec<_> = columns.into_iter().map(column).collect();
        // Only there is an empty row the one way to write a row of NULLs.
        let is_needed = layout.width == 1 || columns.iter().all(|column| column.reading.data_type == DataType::Utf8);
        let keeps_empty = csv.skip_empty_rows.map_or(is_needed, |skip| !skip);
        let (text, options) = (text.clone(), shared.clone());
        Box::new(CsvFile { text, layout, stretches, keeps_empty, columns, warnings, options }) as _
    };
    Ok(surveys.into_iter().zip(files).map(open).collect())
}

/// By the columns' names in lower case.
fn settle(files: &[(&Path, Text)], surveys: &[Survey], options: &ReadOptions) -> Result<HashMap<String, Column>> {
    let (mut merged, mut positions) = (Vec::<(&survey::Column, Evidence, Option<&Path>)>::new(), HashMap::new());
    for (survey, (path, _)) in surveys.iter().zip(files) {
        for column in &survey.columns {
            let typed_in = column.evidence.is_typed().then_some(*path);
            let position = *positions.entry(column.name.to_lowercase()).or_insert(merged.len());
            match merged.get_mut(position) {
                Some((_, evidence, earlier)) => {
                    evidence.merge(&column.evidence);
                    *earlier = earlier.or(typed_in);
                }
                None => merged.push((column, column.evidence.clone(), typed_in)),
            }
        }
    }
    let delimiter = options.csv.decimal_mark.is_none().then_some(surveys[0].layout.syntax.delimiter);
    let customs = Customs::of(merged.iter().map(|(_, evidence, _)| evidence), delimiter);
    let settled = merged.iter().map(|(column, evidence, typed_in)| {
        let name = &column.name;
        let complain = |example: &Example, complaint: &str, help: String| {
            let (path, text) = &files[example.file];
            let flaw = Flaw::new(0, format!(", column `{name}`: `{}` {complaint}", example.text)).with_help(help);
            file_error("read", path, text.locate(example.at, flaw))
        };
        let as_text = format!("types = {{'{name}': 'VARCHAR'}}");
        let is_inferred = column.declared.is_none();
        if let (Some(misfit), Some(other), true) = (evidence.misfit(), typed_in, is_inferred && !options.union_by_name)
        {
            let complaint = format!("is not of the type that the column has in `{}`", other.display());
            return Err(complain(misfit, &complaint, format!("read_csv(path, {as_text}) reads the column as text")));
        }
        let (reading, doubt) = evidence.settle(column.declared.as_ref(), customs);
        let refusal = doubt.map(|Doubt { example, question, help }| complain(&example, question, help));
        let warning = evidence.stray().filter(|_| is_inferred).map(|stray| {
            let (path, text) = &files[stray.file];
            let (path, line, value) = (path.display(), text.line_of(stray.at).unwrap_or(0), &stray.text);
            format!(
                "column `{name}` of `{path}` is read as text, because line {line} holds `{value}`; \
                read_csv(path, nullstr = ...) makes such values NULL, and {as_text} says that it is text"
            )
        });
        Ok((name.to_lowercase(), Column { name: name.clone(), position: 0, reading, refusal, warning }))
    });
    settled.collect()
}

impl CsvFile {
    fn rows_of(&self, stretch: &Stretch<Count>) -> usize {
        stretch.found.rows + if self.keeps_empty { stretch.found.empty } else { 0 }
    }
}

impl Reader for CsvFile {
    fn fields(&self) -> Vec<Field> {
        let has_empty = self.keeps_empty && self.stretches.iter().any(|stretch| stretch.found.empty > 0);
        let field = |it: &Column| Field::new(&it.name, it.reading.data_type.clone(), it.reading.nullable || has_empty);
        self.columns.iter().map(field).collect()
    }

    fn parts(&self, columns: &[usize], _: &[Bounds]) -> Vec<Part> {
        let part = |(index, stretch): (usize, &Stretch<Count>)| {
            let (rows, text) = (self.rows_of(stretch), (stretch.bytes.end - stretch.bytes.start) as usize);
            Part::new(index, rows, (8 * rows).max(text / self.layout.width) * columns.len())
        };
        self.stretches.iter().enumerate().map(part).collect()
    }

    fn read(&self, part: &Part, columns: &[usize], context: &Context) -> Fallible<Vec<Chunk>> {
        let (stretch, (options, formats)) = (&self.stretches[part.index], &*self.options);
        let (rows, start) = (self.rows_of(stretch), stretch.bytes.start);
        let columns: Vec<_> = columns.iter().map(|column| &self.columns[*column]).collect();
        let builders = columns.iter().map(|column| builder(&column.reading, formats, options.keep_spaces, rows));
        let mut builders = builders.collect::<Fallible<Vec<_>>>()?;
        let window = self.text.window(stretch.bytes.clone(), context)?;
        let parse = || {
            let mut blocks = self.layout.rows(window, options, formats, self.keeps_empty)?;
            while blocks.next_block()? > 0 {
                for (column, builder) in columns.iter().zip(&mut builders) {
                    builder.extend(blocks.column(column.position)).map_err(|(cell, at)| {
                        let (name, value) = (&column.name, excerpt(cell.bytes));
                        let help = "read_csv(path, nullstr = ...) makes such values NULL, and ignore_errors = true drops their rows";
                        Flaw::new(at, format!(", column `{name}`: `{value}` is not {}", builder.expected())).with_help(help)
                    })?;
                }
            }
            Ok(())
        };
        parse().map_err(|flaw| self.text.locate(start, flaw))?;
        Ok(vec![Chunk { rows, columns: builders.iter_mut().map(|builder| builder.finish()).collect::<Fallible<_>>()? }])
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn check(&self, column: usize) -> Result<Option<&str>> {
        let Column { refusal, warning, .. } = &self.columns[column];
        refusal.clone().map_or(Ok(warning.as_deref()), Err)
    }
}
