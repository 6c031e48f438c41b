//! Files opened as one table.

mod hive;
mod locate;
mod unify;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array, new_null_array};
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{Field, Schema, SchemaRef};
use segfuse_ir::{Chunk, Context, Result};

use self::unify::{is_same, loosened, unify};
use crate::ipc::IpcFile;
use crate::lines::Text;
use crate::nullability::Nulls;
use crate::parquet::{ParquetFile, whole_number};
use crate::stored::{Spool, Stored, is_standard_input};
use crate::{Compression, Fallible, Format, ReadOptions, complaint, csv, decode, each, file_error, json};

/// Of one part. A damaged footer may claim any number of rows.
const MAX_PIECES: usize = 1 << 16;

/// Only rows with `low <= column <= high` matter. Dates and timestamps count in their column's own unit.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub column: usize,
    pub low: i128,
    pub high: i128,
}

/// Rows that can be read on their own: a row group, a record batch, or a stretch of text.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub rows: usize,
    /// About what the columns asked for take in memory.
    pub bytes: usize,
    file: usize,
    pub(crate) index: usize,
    /// Its first row, if it was cut from a larger part.
    pub(crate) start: usize,
}

impl Part {
    pub(crate) fn new(index: usize, rows: usize, bytes: usize) -> Self {
        Self { rows, bytes, file: 0, index, start: 0 }
    }
}

/// An open file of some format. It holds none of its rows.
pub(crate) trait Reader: Debug + Send + Sync {
    /// A field or list item that is not marked nullable holds no NULL.
    fn fields(&self) -> Vec<Field>;

    fn parts(&self, columns: &[usize], bounds: &[Bounds]) -> Vec<Part>;

    /// At least one column of a part.
    fn read(&self, part: &Part, columns: &[usize], context: &Context) -> Fallible<Vec<Chunk>>;

    /// The length nearest below `rows` to which a part can be cut, if parts can be cut at all.
    fn piece_rows(&self, _rows: usize) -> Option<usize> {
        None
    }

    /// Where the rows may not be those that were meant.
    fn warnings(&self) -> &[String] {
        &[]
    }

    /// Fails if it is unclear how to read a column, and gives a warning if it may not be read as was meant.
    fn check(&self, _column: usize) -> Result<Option<&str>> {
        Ok(None)
    }
}

/// Files whose schema and length are known.
#[derive(Debug)]
pub struct Source {
    schema: SchemaRef,
    files: Vec<Member>,
    rows: usize,
    stored_bytes: u64,
}

#[derive(Debug)]
struct Member {
    path: PathBuf,
    reader: Box<dyn Reader>,
    /// For each of the table's columns.
    origins: Vec<Origin>,
}

#[derive(Debug)]
enum Origin {
    /// One of the file's columns, and whether it has the table's type.
    Stored(usize, bool),
    /// One value for all rows.
    Constant(ArrayRef),
}

impl Source {
    /// Opens files, folders and patterns, on the current rayon pool.
    pub fn open(paths: &[PathBuf], options: &ReadOptions, context: &Context) -> Result<Self> {
        let (paths, format) = locate::files(paths, options)?;
        let spool = Spool::default();
        let stored = each(&paths, |path| {
            let whole = if is_standard_input(path) { path.clone() } else { options.folder.join(path) };
            let compression = options.compression.unwrap_or_else(|| Compression::of(path));
            let stored =
                decode(path, || Stored::open(&whole, &spool, context)?.decompressed(compression, &spool, context));
            stored.map(|stored| (path.as_path(), stored))
        })?;
        let stored_bytes = stored.iter().map(|(_, stored)| stored.len()).sum();
        let readers = open_readers(stored, format, options, &spool, context)?;

        let own: Vec<_> = paths.iter().zip(&readers).map(|(path, reader)| (path.as_path(), reader.fields())).collect();
        let (mut fields, places) = unify(&own, options.union_by_name)?;
        let origins = own.iter().zip(places).map(|((_, own), places)| {
            let origin = |(place, field): (Option<usize>, &Field)| match place {
                Some(column) => Origin::Stored(column, is_same(own[column].data_type(), field.data_type())),
                None => Origin::Constant(new_null_array(&loosened(field.data_type()), 1)),
            };
            places.into_iter().zip(&fields).map(origin).collect()
        });
        let mut origins: Vec<Vec<_>> = origins.collect();
        for (name, values) in hive::columns(&paths, options)? {
            // Some writers keep a partition's column in the files as well.
            if !fields.iter().any(|field| field.name().eq_ignore_ascii_case(&name)) {
                fields.push(Field::new(name, values.data_type().clone(), values.null_count() > 0));
                origins
                    .iter_mut()
                    .zip(0..)
                    .for_each(|(origins, file)| origins.push(Origin::Constant(values.slice(file, 1))));
            } else if options.filename.as_ref() == Some(&name) {
                let error =
                    complaint(format!("it has a column `{name}` already")).with_help("filename = 'name' picks another");
                return Err(file_error("read", &paths[0], error.into()));
            }
        }
        let rows = readers
            .iter()
            .flat_map(|reader| reader.parts(&[], &[]))
            .fold(0, |rows, part| part.rows.saturating_add(rows));
        let members = paths.into_iter().zip(readers).zip(origins);
        let files = members.map(|((path, reader), origins)| Member { path, reader, origins }).collect();
        Ok(Self { schema: Arc::new(Schema::new(fields)), files, rows, stored_bytes })
    }

    /// A field or list item that is not marked nullable holds no NULL, whatever the arrays' own types say.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The size of the files, once any outer compression is undone.
    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    /// The pieces to read for `columns`, in the order of their rows. Rows outside `bounds` may or may not be left out.
    pub fn parts(&self, columns: &[usize], bounds: &[Bounds]) -> Vec<Part> {
        let wanted =
            self.files.iter().enumerate().filter(|(_, member)| !bounds.iter().any(|it| member.lies_outside(it)));
        let parts = wanted.flat_map(|(file, member)| {
            let own = bounds.iter().filter_map(|bounds| match member.origins[bounds.column] {
                Origin::Stored(column, true) => Some(Bounds { column, ..*bounds }),
                _ => None,
            });
            let stored = member.stored(columns);
            let per_row = 8 * (columns.len() - stored.len());
            let parts = member.reader.parts(&stored, &own.collect::<Vec<_>>()).into_iter();
            parts.map(move |part| Part {
                file,
                bytes: part.bytes.saturating_add(part.rows.saturating_mul(per_row)),
                ..part
            })
        });
        parts.filter(|part| part.rows > 0).collect()
    }

    /// Cuts a part that is larger than `bytes`, where its format allows. The pieces are best read in order.
    pub fn cut(&self, part: Part, bytes: usize) -> impl Iterator<Item = Part> {
        let per_row = part.bytes.div_ceil(part.rows.max(1)).max(1);
        let rows = self.files[part.file].reader.piece_rows((bytes / per_row).max(1));
        let rows = rows.filter(|_| part.bytes > bytes).unwrap_or(part.rows).max(part.rows.div_ceil(MAX_PIECES));
        (0..part.rows).step_by(rows.max(1)).map(move |start| {
            let rows = rows.min(part.rows - start);
            Part { start, rows, bytes: part.bytes.min(rows.saturating_mul(per_row)), ..part }
        })
    }

    /// Reads `columns` of one part, from any thread. A large part also uses the current rayon pool.
    pub fn read_part(&self, part: &Part, columns: &[usize], context: &Context) -> Result<Vec<Chunk>> {
        context.proceed()?;
        let member = &self.files[part.file];
        let stored = member.stored(columns);
        member.reader.warnings().iter().for_each(|warning| context.warn(warning));
        for column in &stored {
            member.reader.check(*column)?.into_iter().for_each(|warning| context.warn(warning));
        }
        decode(&member.path, || {
            let chunks = match stored.is_empty() {
                true => vec![Chunk { rows: part.rows, columns: vec![] }],
                false => member.reader.read(part, &stored, context)?,
            };
            chunks.into_iter().map(|chunk| self.complete(member, chunk, columns)).collect()
        })
    }

    /// From a file's own columns to the table's. Stages trust their lengths and what was promised about NULLs.
    fn complete(&self, member: &Member, chunk: Chunk, columns: &[usize]) -> Fallible<Chunk> {
        let (rows, mut stored) = (chunk.rows, chunk.columns.into_iter());
        let column = |column: &usize| {
            let (field, name) = (self.schema.field(*column), self.schema.field(*column).name());
            let is_same = match &member.origins[*column] {
                Origin::Constant(value) => return Ok(take(value, &UInt32Array::from_value(0, rows), None)?),
                Origin::Stored(_, is_same) => *is_same,
            };
            let mut array =
                stored.next().filter(|array| array.len() == rows).ok_or("the file changed while it was being read")?;
            if !is_same {
                let strictly = CastOptions { safe: false, ..CastOptions::default() };
                let cast = cast_with_options(&array, &loosened(field.data_type()), &strictly);
                array = cast.map_err(|cause| format!("column `{name}`: {cause}"))?;
            }
            match Nulls::promised(field) {
                promised if promised.union(Nulls::of(&array)) == promised => Fallible::Ok(array),
                _ => Err(format!("column `{name}` holds a NULL, although the file's statistics count none").into()),
            }
        };
        Ok(Chunk { rows, columns: columns.iter().map(column).collect::<Fallible<_>>()? })
    }
}

impl Member {
    /// The file's own numbers for those of `columns` that it stores.
    fn stored(&self, columns: &[usize]) -> Vec<usize> {
        let own = |column: &usize| if let Origin::Stored(own, _) = self.origins[*column] { Some(own) } else { None };
        columns.iter().filter_map(own).collect()
    }

    fn lies_outside(&self, bounds: &Bounds) -> bool {
        let Origin::Constant(value) = &self.origins[bounds.column] else { return false };
        whole_number(value).is_some_and(|value| !(bounds.low..=bounds.high).contains(&value))
    }
}

fn open_readers(
    files: Vec<(&Path, Stored)>,
    format: Format,
    options: &ReadOptions,
    spool: &Spool,
    context: &Context,
) -> Result<Vec<Box<dyn Reader>>> {
    let open_text = match format {
        Format::Csv => csv::open,
        Format::Json => json::open,
        Format::Parquet => {
            return each(files, |(path, stored)| decode(path, || Ok(Box::new(ParquetFile::open(stored)?) as _)));
        }
        Format::Arrow => {
            return each(files, |(path, stored)| decode(path, || Ok(Box::new(IpcFile::open(stored, context)?) as _)));
        }
    };
    let texts = each(files, |(path, stored)| {
        let decoded = decode(path, || stored.decoded(options.encoding.as_deref(), spool, context));
        decoded.map(|(stored, start)| (path, Text { stored, start }))
    })?;
    open_text(&texts, options, context)
}
