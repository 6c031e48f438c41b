//! Equi-joins. The right input is indexed once, and any number of left inputs look their keys up in it.

mod matches;
mod table;

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use segfuse_ir::{Chunk, ColumnType, Context, Error, ErrorKind, Join, Matches, Result, Type};

use self::matches::Duplicates;
use self::table::{NO_ROW, Table};
use crate::data::pointwise::map;
use crate::data::{Buffer, Vector, concatenate, flat_array, placeholder, take_rows, to_large_list};
use crate::eval::{Job, Piece};
use crate::group::{Keys, Packing};
use crate::{parallel, simd};

/// The right input of a join, ready to be looked up.
pub struct JoinIndex {
    join: Join,
    keys: Keys,
    packing: Packing,
    table: Table,
    /// If a left row may come more than once.
    duplicates: Option<Duplicates>,
    /// The right columns of the result, each as one array. Left rows with no match take their first row.
    columns: Vec<ArrayRef>,
}

impl JoinIndex {
    /// Indexes `right`, whose columns have these `types`, on the current rayon pool.
    pub fn new(join: &Join, types: &[ColumnType], right: &[Chunk], context: &Context) -> Result<Self> {
        let keys = Keys::new(join.keys.iter().map(|(_, column)| types[*column]).collect())?;
        let input = project(right, join.keys.iter().map(|(_, column)| *column));
        let job = keys.job(&input, context)?;
        if job.rows() >= NO_ROW as usize {
            let message = format!("the right side of a join is past the limit of {NO_ROW} rows");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let packing = Packing::new(&job, &keys.values)?;
        let (table, has_duplicates) = Table::new(&job, &keys, &packing)?;
        let columns = parallel::map(&join.right, |column| match job.rows() {
            0 => placeholder(types[*column]),
            _ => concatenate(right.iter().map(|chunk| &chunk.columns[*column]), context),
        })?;
        let mut index = Self { join: join.clone(), keys: keys.clone(), packing, table, duplicates: None, columns };
        if has_duplicates && join.matches == Matches::All {
            let firsts = parallel::map(&job.pieces, |piece| index.first_matches(&job, piece))?;
            index.duplicates = Some(Duplicates::new(&firsts, context)?);
        }
        Ok(index)
    }

    /// The join's result for `left`. No chunk of it is empty.
    pub fn join(&self, left: &[Chunk], context: &Context) -> Result<Vec<Chunk>> {
        context.note_strategy(self.table.strategy());
        let input = project(left, self.join.keys.iter().map(|(column, _)| *column));
        let job = self.keys.job(&input, context)?;
        let chunks = parallel::map(&job.pieces, |piece| {
            let firsts = self.first_matches(&job, piece)?;
            let columns = self.join.left.iter().map(|column| {
                to_large_list(&left[piece.chunk].columns[*column].slice(piece.rows.start, piece.rows.len()), context)
            });
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let Some(duplicates) = &self.duplicates else {
                return Ok(vec![self.with_right_rows(columns, firsts, context)?]);
            };
            duplicates.map_pairs(firsts.values(), context, |lefts, rights| {
                let lefts = flat_array(Type::U32, lefts, None)?;
                let columns = columns.iter().map(|column| take_rows(column, &lefts, context));
                self.with_right_rows(columns.collect::<Result<_>>()?, rights, context)
            })
        })?;
        Ok(chunks.concat())
    }

    /// For each row of `piece`, the first right row with its key, as a `u32`; or [`NO_ROW`].
    fn first_matches(&self, job: &Job, piece: &Piece) -> Result<Buffer> {
        let mut firsts = Buffer::new(piece.rows.len() * size_of::<u32>(), job.context)?;
        let mut rest = firsts.values_mut();
        self.keys.for_each_run(job, piece, &self.packing, |_, words, usable| {
            self.table.find(words, usable, rest.split_off_mut(..usable.len()).expect("runs fill their piece"));
        })?;
        Ok(firsts)
    }

    /// `columns`, then the right columns at `rows`, then whether there is such a row.
    fn with_right_rows(&self, mut columns: Vec<ArrayRef>, mut rows: Buffer, context: &Context) -> Result<Chunk> {
        let matched = map(Type::Bool, &Vector::borrowed(Type::U32, rows.values()), |row: u32| u8::from(row != NO_ROW));
        if matched.count() < matched.len {
            rows.values_mut::<u32>().iter_mut().for_each(|row| *row = if *row == NO_ROW { 0 } else { *row });
        }
        let rows = flat_array(Type::U32, rows, None)?;
        for column in &self.columns {
            columns.push(take_rows(column, &rows, context)?);
        }
        columns.push(Arc::new(BooleanArray::new(simd::pack(matched.values()), None)));
        Ok(Chunk { rows: matched.len, columns })
    }
}

fn project(chunks: &[Chunk], columns: impl Iterator<Item = usize>) -> Vec<Chunk> {
    let columns: Vec<_> = columns.collect();
    chunks.iter().map(|chunk| chunk.project(&columns)).collect()
}
