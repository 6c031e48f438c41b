//! Splits a query whose tables lie in blocks on many machines into pieces: plans that hand each other Arrow values.
//!
//! The split depends on the tables' types alone, so every process that plans the query finds the same pieces.

mod buckets;
mod exchanges;
mod pieces;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use segfuse_ir::{Context, Result};

pub use self::buckets::deal;
pub(crate) use self::exchanges::{Exchange, Exchanges};
use crate::query::{Cached, Name, Query};
use crate::{Catalog, Files, Named, Options, Plan, Table, bind, fuse, rules};

/// What the planner takes the tables' sizes to be, so that joins index the ones that are not in blocks.
const ROWS_IN_BLOCKS: u64 = 1 << 40;
const ROWS_IN_ONE_PLACE: u64 = 1 << 10;

/// A part of a query. It runs once for each block or bucket of an input that has those, and otherwise once.
#[derive(Clone, Debug)]
pub struct Piece {
    pub plan: Plan,
    /// By the ids in the plan's scans. At most one comes in blocks or buckets.
    pub inputs: Vec<Input>,
    /// How its result reaches later pieces. That of the last piece is the query's.
    pub route: Option<Route>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// The catalog's table with this id.
    Table(usize),
    /// Some columns of a block of the table with this name.
    Block(String),
    /// All the result of an earlier piece.
    Whole(usize),
    /// A block or a bucket of the results of these earlier pieces.
    Share(Vec<usize>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// Each reader gets every row.
    Whole,
    /// In blocks, cut anywhere.
    Blocks,
    /// In buckets, into which these columns [`deal`] the rows.
    Keys(Vec<usize>),
}

/// The pieces of `query` in an order in which they can run, given the names of the tables that lie `in_blocks`.
pub fn split(
    query: &Arc<Query>,
    catalog: &mut dyn Catalog,
    in_blocks: &[String],
    options: Options,
    context: Context,
) -> Result<Vec<Piece>> {
    let mut catalog = ByTypes { catalog, names: in_blocks, in_blocks: vec![] };
    let (mut logical, schema) = bind::bind(query, &mut catalog, &context)?;
    if options.rewrite {
        rules::rewrite(&mut logical, &context, |_, _| {})?;
    }
    let demands = fuse::demands(&logical, &fuse::is_portable);
    let exchanges = Exchanges::of(&logical, &demands, &catalog.in_blocks)?;
    let (steps, handovers) = fuse::fuse_around(logical, demands, &exchanges, options, context)?;
    Ok(pieces::pieces(&Plan { steps, schema: schema.into() }, &handovers, &catalog.in_blocks))
}

/// Hides what differs from block to block: sizes, and where there are NULLs.
struct ByTypes<'a> {
    catalog: &'a mut dyn Catalog,
    names: &'a [String],
    /// The ids of the tables with those names.
    in_blocks: Vec<usize>,
}

impl Catalog for ByTypes<'_> {
    fn named(&mut self, name: &Name) -> Result<Named> {
        Ok(match self.catalog.named(name)? {
            Named::Table(table) if self.names.contains(&table.name) => {
                self.in_blocks.push(table.id);
                Named::Table(Table { rows: Some(ROWS_IN_BLOCKS), ..by_types(table) })
            }
            Named::Table(table) => Named::Table(by_types(table)),
            view => view,
        })
    }

    fn files(&mut self, files: &Files) -> Result<Table> {
        self.catalog.files(files).map(by_types)
    }

    fn cached(&mut self, rows: &Cached) -> Result<Table> {
        self.catalog.cached(rows).map(by_types)
    }
}

fn by_types(table: Table) -> Table {
    let nullable = |field: &Arc<Field>| {
        let data_type = match field.data_type() {
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                DataType::new_list(item.data_type().clone(), true)
            }
            flat => flat.clone(),
        };
        Field::new(field.name(), data_type, true)
    };
    let schema = Schema::new(table.schema.fields().iter().map(nullable).collect::<Vec<_>>());
    Table { schema: schema.into(), rows: Some(ROWS_IN_ONE_PLACE), ..table }
}
