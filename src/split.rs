//! Runs a query piece by piece, for a cluster that holds some of its tables in blocks.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use rayon::prelude::*;
use segfuse_planner::query::Query;
use segfuse_planner::split::{Input, Piece, Route};
use segfuse_planner::{Step, result_type};

use crate::catalog::{Contents, Opener};
use crate::placement::{Shape, stages};
use crate::planned::Planned;
use crate::prepared::Prepared;
use crate::{Control, Error, Frame, Result, Session};

/// A query in pieces, which hand each other Arrow data.
pub struct Split {
    session: Session,
    /// The whole query, and the tables that it names.
    query: Arc<Query>,
    size: usize,
    tables: Vec<Arc<Contents>>,
    pieces: Vec<Piece>,
}

impl Split {
    pub(crate) fn new(session: &Session, query: Arc<Query>, size: usize, in_blocks: &[String]) -> Result<Self> {
        let (mut opener, settings) = (Opener::new(session), &session.settings);
        let split =
            || segfuse_planner::split::split(&query, &mut opener, in_blocks, settings.options, settings.context());
        let pieces = segfuse_sql::with_stack(size, split)?;
        Ok(Self { session: session.clone(), query, size, tables: opener.tables, pieces })
    }

    /// In an order in which they can run. The last gives the result.
    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// The inputs that [`run`](Self::run) must be given for a piece, each with its columns.
    pub fn inputs(&self, piece: usize) -> Vec<(&Input, &SchemaRef)> {
        let Piece { plan, inputs, .. } = &self.pieces[piece];
        let tables =
            plan.steps.iter().filter_map(|step| if let Step::Scan(scan) = step { Some(&scan.table) } else { None });
        let inputs = tables.map(|table| (&inputs[table.id], &table.schema));
        inputs.filter(|(input, _)| !matches!(input, Input::Table(_))).collect()
    }

    /// Runs a piece on the rows of each of its [`inputs`](Self::inputs). Gives at least one batch.
    pub fn run(&self, piece: usize, inputs: Vec<Vec<RecordBatch>>, control: &Control) -> Result<Vec<RecordBatch>> {
        let (Piece { plan, inputs: all, .. }, settings) =
            (&self.pieces[piece], &self.session.controlled_by(control).settings);
        let mut given = self.inputs(piece).into_iter().zip(inputs);
        let mut table = |input: &Input| {
            if let Input::Table(id) = input {
                return Ok(self.tables[*id].clone());
            }
            let ((_, planned), batches) = given.next().ok_or_else(|| Error::internal("a piece lacks an input"))?;
            let schema = batches.first().map_or_else(|| planned.clone(), RecordBatch::schema);
            check_types(planned, &schema)?;
            Ok(Arc::new(Contents::Batches(settings.parallel(|| crate::batches::check(&schema, batches))?)))
        };
        let tables = all.iter().map(&mut table).collect::<Result<_>>()?;
        let (query, shape) = (self.query.clone(), Shape::of(stages(plan)));
        let prepared = Prepared::new(
            settings,
            Arc::new(Planned { query, size: self.size, plan: Arc::new(plan.clone()), shape, tables }),
        );
        Ok(prepared.collect(&prepared.placement())?.0)
    }

    /// A piece's `rows`, by the number of the bucket that they go to. Only keys make more buckets than the first.
    pub fn deal(
        &self,
        piece: usize,
        rows: Vec<RecordBatch>,
        buckets: NonZeroU32,
    ) -> Result<BTreeMap<u32, Vec<RecordBatch>>> {
        let keys = match &self.pieces[piece].route {
            Some(Route::Keys(keys)) if !keys.is_empty() => keys,
            _ => return Ok([(0, rows)].into()),
        };
        let deal = |batch| segfuse_planner::split::deal(batch, keys, buckets);
        let parts = self.session.settings.parallel(|| rows.par_iter().map(deal).collect::<Result<Vec<_>>>())?;
        let mut dealt = BTreeMap::<_, Vec<_>>::new();
        parts.into_iter().flatten().for_each(|(bucket, part)| dealt.entry(bucket).or_default().push(part));
        Ok(dealt)
    }
}

/// A table with the columns of `table`, which is rows in memory, and whose own rows are on a cluster.
pub fn stand_in(table: &Frame) -> Result<Frame> {
    let contents = table.contents().ok_or_else(|| Error::internal("only rows in memory have a stand-in"))?;
    Ok(Frame::of_contents(table.session(), "stand-in", Arc::new(Contents::Elsewhere(contents.schema().clone()))))
}

pub(crate) fn rows_are_elsewhere(table: &str) -> Error {
    Error::invalid(format!("the rows of `{table}` cannot be read while a query for a cluster is being built"))
        .with_help(
            "only build the query: `scalar()` stands for `item()`, and a frame that is used twice needs no `cache()`",
        )
}

/// Columns that the plan does not read may follow.
fn check_types(planned: &SchemaRef, given: &SchemaRef) -> Result<()> {
    planned.fields().iter().enumerate().try_for_each(|(column, field)| {
        let expected = result_type(field.data_type());
        match given.fields().get(column) {
            Some(found) if result_type(found.data_type()) == expected => Ok(()),
            _ => Err(Error::invalid(format!("a block has no column `{}` of type {expected}", field.name()))),
        }
    })
}

/// Each piece: where it runs, its stages, and where its rows go.
impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, Piece { plan, inputs, route }) in self.pieces.iter().enumerate() {
            let (mut place, mut wholes) = ("once".to_owned(), String::new());
            for input in inputs {
                match input {
                    Input::Table(_) => {}
                    Input::Block(table) => place = format!("on each block of {table}"),
                    Input::Whole(earlier) => wholes += &format!(", with all of step {earlier}"),
                    Input::Share(earlier) => {
                        let is_dealt = matches!(self.pieces[earlier[0]].route, Some(Route::Keys(_)));
                        let steps: Vec<_> = earlier.iter().map(|step| format!("step {step}")).collect();
                        place =
                            format!("on each {} of {}", if is_dealt { "bucket" } else { "block" }, steps.join(" and "));
                    }
                }
            }
            writeln!(f, "step {number}, {place}{wholes}")?;
            plan.to_string().lines().try_for_each(|line| writeln!(f, "    {line}"))?;
            match route {
                Some(Route::Keys(keys)) => {
                    let names: Vec<_> = keys.iter().map(|key| plan.schema.field(*key).name().as_str()).collect();
                    writeln!(
                        f,
                        "    shuffle by {}",
                        if keys.is_empty() { "a constant".into() } else { names.join(", ") }
                    )?;
                }
                Some(Route::Whole) => writeln!(f, "    gather")?,
                Some(Route::Blocks) | None => {}
            }
        }
        Ok(())
    }
}
