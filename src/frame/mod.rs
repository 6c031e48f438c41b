//! Lazy queries, and the steps that build them.

mod combine;
mod given;
mod group;

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use segfuse_io::OutputFile;
use segfuse_ir::Place;
use segfuse_planner::query::{self, Item, Query, Select};
use segfuse_sql::{Action, Body, Statement, check_depth, everything, with_stack};

pub use self::combine::JoinKind;
use self::given::Given;
pub use self::group::GroupBy;
use crate::catalog::{Contents, Held};
use crate::expr::{Operands, caller, into_columns, into_sort_keys, name};
use crate::planned::Planned;
use crate::prepared::Prepared;
use crate::split::Split;
use crate::{
    Control, Error, ExplainFormat, Expr, IntoColumn, Outcome, Profile, Result, Session, SortKey, lit, substitute,
};

/// A query that has not run yet.
///
/// Each step gives a new frame and cannot fail: errors wait for [`schema`](Self::schema), [`explain`](Self::explain) or
/// [`collect`](Self::collect). A frame is cheap to clone.
#[derive(Clone)]
#[must_use = "a frame does nothing until it is collected"]
pub struct Frame {
    session: Session,
    query: Result<Arc<Query>>,
    /// About as many as the query would have tokens in SQL, or its deepest path would.
    size: usize,
    steps: usize,
    text: Option<Text>,
}

/// The SQL that runs exactly a frame's query, under which the session remembers its plan.
#[derive(Clone)]
enum Text {
    /// With what that SQL does.
    Plain(Arc<str>, Action),
    Given(Arc<Given>),
}

impl Frame {
    pub(crate) fn new(session: &Session, query: Result<Arc<Query>>, size: usize) -> Self {
        Self { session: session.clone(), query, size, steps: 0, text: None }
    }

    /// A frame that reads `contents`, and keeps them alive. Plans call them `name`.
    pub(crate) fn of_contents(session: &Session, name: &str, contents: Arc<Contents>) -> Self {
        Self::new(session, Ok(Held::query(name, contents)), 0)
    }

    pub(crate) fn of_statement(session: &Session, statement: &Statement) -> Self {
        let new = |query, size| Self::new(session, query, size);
        match &statement.body {
            Body::Query(query) => {
                let text = statement.text.clone().map(|text| Text::Plain(text, statement.action.clone()));
                Self { text, ..new(Ok(query.clone()), statement.size) }
            }
            Body::Execute { name, values } => match session.catalog.prepared(name) {
                Ok((query, size)) => new(Ok(query), size).with_values(values, statement.size, &name.place),
                Err(error) => new(Err(error), 0),
            },
            Body::Empty => new(Err(Error::internal("a statement has no query")), 0),
        }
    }

    /// The rows for which `predicate` is true.
    pub fn filter(&self, predicate: Expr) -> Self {
        self.step(|select, operands| operands.take(predicate).map(|predicate| select.filter = Some(predicate)))
    }

    /// Just these columns. If any is an aggregate, the result is one row.
    #[track_caller]
    pub fn select(&self, columns: impl IntoIterator<Item = impl IntoColumn>) -> Self {
        let columns = into_columns(columns);
        self.step(|select, operands| {
            select.items = items(columns, operands)?;
            if select.items.is_empty() { Err(Error::invalid("`select` needs a column")) } else { Ok(()) }
        })
    }

    /// The frame's columns, and then these, which all read the old ones. One whose name is taken, in any case, replaces
    /// that column.
    pub fn with_columns(&self, columns: impl IntoIterator<Item = Expr>) -> Self {
        self.step(|select, operands| {
            select.replaces = true;
            items(columns, operands).map(|items| select.items.extend(items))
        })
    }

    /// All columns but these.
    #[track_caller]
    pub fn exclude(&self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut exclude = vec![];
        for column in columns {
            exclude.push((None, name(column.as_ref())));
        }
        self.step(|select, _| {
            select.items = vec![Item::Star { table: None, exclude, place: Place::default() }];
            Ok(())
        })
    }

    /// The rows in order of `keys`, of which the first counts most.
    #[track_caller]
    pub fn order_by(&self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Self {
        let keys = into_sort_keys(keys);
        self.step(|select, operands| operands.sort_keys(keys).map(|keys| select.order_by = keys))
    }

    /// At most the first `rows` rows.
    pub fn limit(&self, rows: u64) -> Self {
        self.step(|select, operands| operands.take(lit(rows)).map(|rows| select.limit = Some(rows)))
    }

    /// All but the first `rows` rows.
    pub fn offset(&self, rows: u64) -> Self {
        self.step(|select, operands| operands.take(lit(rows)).map(|rows| select.offset = Some(rows)))
    }

    /// One of each set of equal rows, in any order.
    pub fn distinct(&self) -> Self {
        self.step(|select, _| {
            select.distinct = true;
            Ok(())
        })
    }

    /// The frame's value as an expression, like a subquery in SQL: the frame has one column, and one row or, for NULL,
    /// none. Its tables are looked up in the session of the frame that uses the expression.
    #[track_caller]
    pub fn scalar(&self) -> Expr {
        Expr::subquery(self, None)
    }

    /// The query, to stand in an expression among `operands`.
    pub(crate) fn nested(&self, operands: &mut Operands) -> Result<Arc<Query>> {
        operands.depth = operands.depth.max(self.size.div_ceil(4));
        self.query.clone()
    }

    /// The query with these values for its parameters: the first for [`param(1)`](crate::param) or SQL's `$1`, and so
    /// on. A value is a constant or a list of constants. Binding other values of the same types compiles no new kernel.
    ///
    /// ```
    /// let session = segfuse::Session::new();
    /// let above = session.sql("SELECT i FROM range(10) AS t(i) WHERE i > $1")?;
    /// assert_eq!(above.bind([6]).collect()?[0].num_rows(), 3);
    /// # Ok::<(), segfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn bind(&self, values: impl IntoIterator<Item = impl Into<Expr>>) -> Self {
        let mut operands = Operands::default();
        match operands.take_all(values.into_iter().map(Into::into).collect()) {
            Ok(values) => self.with_values(&values, 4 * operands.depth, &caller()),
            Err(error) => Self::new(&self.session, Err(error), 0),
        }
    }

    /// `size` and `place` are those of the values.
    fn with_values(&self, values: &[query::Expr], size: usize, place: &Place) -> Self {
        let size = self.size + size;
        let query = self.query.clone().and_then(|query| with_stack(size, || substitute::bind(&query, values, place)));
        Self { query, size, text: None, ..self.clone() }
    }

    /// `SELECT * FROM self`, as `edit` leaves it.
    fn step(&self, edit: impl FnOnce(&mut Select, &mut Operands) -> Result<()>) -> Self {
        let (mut operands, steps) = (Operands::default(), self.steps + 1);
        let query = self.query.clone().and_then(|input| {
            let mut select = everything(input);
            edit(&mut select, &mut operands)?;
            check_depth(steps + operands.depth)?;
            Ok(Arc::new(Query::Select(Box::new(select))))
        });
        Self { query, steps, size: self.size + 4 * (1 + operands.depth), text: None, ..self.clone() }
    }

    /// The names and types of the result's columns.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.prepare()?.plan.schema.clone())
    }

    /// The plan: its stages, what fused into each, and where they run.
    pub fn explain(&self) -> Result<String> {
        self.explain_as(ExplainFormat::Stages)
    }

    /// The plan, in more detail or as CUDA source.
    pub fn explain_as(&self, format: ExplainFormat) -> Result<String> {
        self.prepare()?.explain(format)
    }

    /// Runs the query, and gives its plan with what each stage cost.
    pub fn explain_analyze(&self) -> Result<String> {
        Ok(self.analyze()?.explanation().unwrap_or_default().into())
    }

    /// Runs the query. The result is at least one batch, so that it has a schema even if it has no rows.
    pub fn collect(&self) -> Result<Vec<RecordBatch>> {
        self.run().map(Outcome::into_batches)
    }

    /// Runs the query, and gives its profile with its rows.
    pub fn run(&self) -> Result<Outcome> {
        let started = Instant::now();
        let query = self.prepare()?;
        let (batches, profile) = query.collect(&query.placement())?;
        Ok(Outcome::new(batches, profile).timed_from(started))
    }

    /// Runs the query now, and gives a frame that reads its result. Under [`Backend::Gpu`](crate::Backend::Gpu) the
    /// result stays on the GPU. It is freed with the last frame that reads it.
    pub fn cache(&self) -> Result<Self> {
        Ok(self.cache_with_profile()?.0)
    }

    #[doc(hidden)]
    pub fn cache_with_profile(&self) -> Result<(Self, Profile)> {
        let (contents, profile) = self.prepare()?.keep()?;
        Ok((Self::of_contents(&self.session, "cached", contents), profile))
    }

    /// Runs the query, and writes its rows as they are made, so that they need not fit in memory. The outcome has no
    /// batch.
    pub fn write(&self, file: OutputFile) -> Result<Outcome> {
        let started = Instant::now();
        Ok(self.session.write(self, file)?.timed_from(started))
    }

    /// The same query, which answers to `control` as under [`Session::controlled_by`], and to no earlier one.
    pub fn controlled_by(&self, control: &Control) -> Self {
        Self { session: self.session.controlled_by(control), ..self.clone() }
    }

    /// The query in pieces, for a cluster that holds the tables of these names in blocks.
    #[doc(hidden)]
    pub fn split(&self, in_blocks: &[String]) -> Result<Split> {
        Split::new(&self.session, self.query.clone()?, self.size, in_blocks)
    }

    #[doc(hidden)]
    pub fn session(&self) -> &Session {
        &self.session
    }

    pub(crate) fn analyze(&self) -> Result<Outcome> {
        let started = Instant::now();
        let query = Prepared { time_stages: true, ..self.prepare()? };
        let placement = query.placement();
        let (batches, mut profile) = query.collect(&placement)?;
        profile.total_time = started.elapsed();
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        Ok(Outcome::explained(query.explain_run(&placement, &profile, rows), profile))
    }

    pub(crate) fn prepare(&self) -> Result<Prepared<'_>> {
        let Session { settings, catalog } = &self.session;
        let query = self.query.clone()?;
        let (known, version) = {
            let plans = catalog.plans();
            let known = self.text.as_ref().and_then(|text| match text {
                Text::Plain(text, _) => plans.get(text).map(|(_, planned)| planned.clone()),
                Text::Given(given) => plans.template(&given.text)?.fill(&query, self.size, &given.tables).map(Arc::new),
            });
            (known, plans.version())
        };
        if let Some(planned) = known {
            return Ok(Prepared::new(settings, planned));
        }
        let planned = Arc::new(Planned::new(&self.session, query, self.size)?);
        match &self.text {
            Some(Text::Plain(text, action)) => catalog.plans().remember(text, action, &planned, version),
            Some(Text::Given(given)) => catalog.plans().remember_template(&given.text, given.template(&planned)),
            None => {}
        }
        Ok(Prepared::new(settings, planned))
    }
}

fn items(columns: impl IntoIterator<Item = Expr>, operands: &mut Operands) -> Result<Vec<Item>> {
    columns.into_iter().map(|column| operands.item(column)).collect()
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame").field("session", &self.session).field("steps", &self.steps).finish_non_exhaustive()
    }
}
