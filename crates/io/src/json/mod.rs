//! Reads JSON with an object for each row: one after another, as in JSON Lines, or in an array.

mod shape;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::json::ReaderBuilder;
use rayon::prelude::*;
use segfuse_ir::{Chunk, Context, Error, Result};
use serde::de::{DeserializeSeed, IgnoredAny};

use self::shape::{Observer, Shape};
use crate::lines::{Flaw, Stretch, Text, excerpt};
use crate::options::check_names;
use crate::source::{Part, Reader};
use crate::{Bounds, Fallible, ReadOptions, decode, each, file_error};

#[derive(Debug)]
struct JsonFile {
    text: Text,
    in_array: bool,
    /// Each with its number of rows.
    stretches: Vec<Stretch<usize>>,
    /// Each with the error that waits until a query uses it.
    columns: Arc<[(Field, Option<Error>)]>,
}

/// All files get the keys of all, since any row may leave any key out.
pub(crate) fn open(files: &[(&Path, Text)], options: &ReadOptions, context: &Context) -> Result<Vec<Box<dyn Reader>>> {
    let surveys =
        each(files.par_iter().enumerate(), |(file, (path, text))| decode(path, || survey(file, text, context)))?;
    let (mut all, mut opened) = (Shape::default(), vec![]);
    for (file, shape) in surveys {
        all.merge(shape);
        opened.push(file);
    }
    let keys: Vec<_> = match &options.columns[..] {
        [] => (0..all.keys.len()).collect(),
        given => given.iter().map(|(name, _)| all.key(name)).collect(),
    };
    let column = |(key, shape): &(String, Shape)| {
        let declared = options.declared_type(key);
        let field = Field::new(key, declared.cloned().unwrap_or_else(|| shape.data_type()), true);
        (field, refusal(files, key, shape, declared))
    };
    let columns: Arc<[_]> = keys.into_iter().map(|key| column(&all.keys[key])).collect();
    let names: Vec<_> = columns.iter().map(|(field, _)| field.name()).collect();
    decode(files[0].0, || {
        if names.is_empty() { Err("the file has no keys".into()) } else { check_names(&options.types, &names) }
    })?;
    Ok(opened.into_iter().map(|file| Box::new(JsonFile { columns: columns.clone(), ..file }) as _).collect())
}

/// Why the values of `key` cannot be one column.
fn refusal(files: &[(&Path, Text)], key: &str, shape: &Shape, declared: Option<&DataType>) -> Option<Error> {
    let ((file, at), flaw) = match declared {
        Some(declared) => {
            (shape.lost_fraction(declared)?, Flaw::new(0, format!(", column `{key}`: a number is not whole")))
        }
        None => {
            let [(first, usual), (origin, kind)] = shape.conflict()?;
            let (path, text) = &files[first.0];
            let mut place = format!("line {}", text.line_of(first.1).unwrap_or(0));
            if first.0 != origin.0 {
                place += &format!(" of `{}`", path.display());
            }
            let flaw = Flaw::new(0, format!(", column `{key}`: there is {kind} where {place} has {usual}"));
            (
                origin,
                flaw.with_help(format!(
                    "read_json(path, types = {{'{key}': 'VARCHAR'}}) reads numbers and booleans as text"
                )),
            )
        }
    };
    Some(file_error("read", files[file].0, files[file].1.locate(at, flaw)))
}

fn survey(file: usize, text: &Text, context: &Context) -> Fallible<(JsonFile, Shape)> {
    let len = text.stored.len();
    let edge = |start: u64| text.stored.read(start..len.min(start + 4096), context);
    let in_array = edge(text.start)?.trim_ascii_start().starts_with(b"[");
    if in_array && !edge(len.saturating_sub(4096))?.trim_ascii_end().ends_with(b"]") {
        return Err("the file is cut short: its array is never closed".into());
    }
    let stretches = text.survey(text.start, context, |window| {
        let (mut shape, mut rows, mut objects) = (Shape::default(), 0, Objects::new(&window.bytes, in_array));
        while let Some(object) = objects.next(window.is_last)? {
            let observer = Observer { shape: &mut shape, origin: (file, window.start + object.start as u64) };
            let bytes = &window.bytes[object.clone()];
            let observed = observer.deserialize(&mut serde_json::Deserializer::from_slice(bytes));
            observed.map_err(|error| malformed(&window.bytes, object.start, &error))?;
            rows += 1;
        }
        Ok((objects.at, (rows, shape)))
    })?;
    let mut all = Shape::default();
    let stretches = stretches.into_iter().map(|Stretch { bytes, found: (rows, shape) }| {
        all.merge(shape);
        Stretch { bytes, found: rows }
    });
    Ok((JsonFile { text: text.clone(), in_array, stretches: stretches.collect(), columns: Arc::default() }, all))
}

/// Finds the rows in some text.
struct Objects<'a> {
    text: &'a [u8],
    in_array: bool,
    at: usize,
}

impl<'a> Objects<'a> {
    fn new(text: &'a [u8], in_array: bool) -> Self {
        Self { text, in_array, at: 0 }
    }

    /// The next whole object.
    fn next(&mut self, is_last: bool) -> Result<Option<Range<usize>>, Flaw> {
        let is_between = |byte: &&u8| byte.is_ascii_whitespace() || (self.in_array && b"[,]".contains(byte));
        self.at += self.text[self.at..].iter().take_while(is_between).count();
        let (start, rest) = (self.at, &self.text[self.at..]);
        if rest.first().is_some_and(|first| *first != b'{') {
            let line = rest.split(|byte| *byte == b'\n').next().unwrap_or(rest);
            return Err(Flaw::new(start, format!(" holds `{}` where a row's object should start", excerpt(line))));
        }
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
        match values.next() {
            Some(Ok(_)) => self.at += values.byte_offset(),
            Some(Err(error)) if !error.is_eof() => return Err(malformed(self.text, start, &error)),
            Some(Err(_)) if is_last => return Err(Flaw::new(start, " starts an object that is never closed")),
            _ => return Ok(None),
        }
        Ok(Some(start..self.at))
    }
}

/// The parser counts lines and columns from the `start` of the object that it was given.
fn malformed(text: &[u8], start: usize, error: &serde_json::Error) -> Flaw {
    let lines = text[start..].split_inclusive(|byte| *byte == b'\n').take(error.line().saturating_sub(1));
    let at = text.len().min(start + lines.map(<[u8]>::len).sum::<usize>() + error.column().saturating_sub(1));
    let line = text[..at].rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    let column = String::from_utf8_lossy(line).chars().count() + 1;
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let flaw = Flaw::new(at, format!(", column {column}: {cause}"));
    match text[at..].starts_with(b"NaN") || text[at..].starts_with(b"Infinity") {
        true => {
            flaw.with_help("JSON has no NaN or Infinity, although Python writes them: put them in quotes, or use null")
        }
        false => flaw,
    }
}

fn parse<'a>(
    schema: &SchemaRef,
    rows: usize,
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> Result<RecordBatch, ArrowError> {
    let builder = ReaderBuilder::new(schema.clone()).with_batch_size(rows + 1).with_coerce_primitive(true);
    let mut decoder = builder.build_decoder()?;
    pieces.into_iter().try_for_each(|piece| decoder.decode(piece).map(drop))?;
    Ok(decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(schema.clone())))
}

impl Reader for JsonFile {
    fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|(field, _)| field.clone()).collect()
    }

    fn parts(&self, columns: &[usize], _: &[Bounds]) -> Vec<Part> {
        let part = |(index, Stretch { bytes, found: rows }): (usize, &Stretch<usize>)| {
            Part::new(index, *rows, (bytes.end - bytes.start) as usize / self.columns.len() * columns.len())
        };
        self.stretches.iter().enumerate().map(part).collect()
    }

    fn read(&self, part: &Part, columns: &[usize], context: &Context) -> Fallible<Vec<Chunk>> {
        let Stretch { bytes, found: rows } = &self.stretches[part.index];
        let text = self.text.window(bytes.clone(), context)?.bytes;
        let fields: Vec<_> = columns.iter().map(|column| self.columns[*column].0.clone()).collect();
        let schema = Arc::new(Schema::new(fields));
        let objects = || {
            let mut objects = Objects::new(&text, self.in_array);
            std::iter::from_fn(move || objects.next(true).ok()?)
        };
        let parsed = match self.in_array {
            true => parse(&schema, *rows, objects().map(|object| &text[object])),
            false => parse(&schema, *rows, [&text[..]]),
        };
        // Arrow does not say which row it failed at.
        let batch = parsed.map_err(|error| {
            let failure = objects().find_map(|object| Some((object.start, parse(&schema, 1, [&text[object]]).err()?)));
            let (at, error) = failure.unwrap_or((0, error));
            let cause = error.to_string().replace("Json error: ", "").replace("whilst decoding field", "column");
            self.text.locate(bytes.start, Flaw::new(at, format!(", {cause}")))
        })?;
        Ok(vec![Chunk { rows: batch.num_rows(), columns: batch.columns().to_vec() }])
    }

    fn check(&self, column: usize) -> Result<Option<&str>> {
        self.columns[column].1.clone().map_or(Ok(None), Err)
    }
}
