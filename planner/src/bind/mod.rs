//! The binder: resolves names, settles types, and builds the logical plan.

mod arguments;
mod call;
mod coerce;
mod common_type;
mod expr;
mod grouping;
mod join;
mod join_order;
mod membership;
mod scope;
mod select;
mod sets;
mod subquery;
mod window;

use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{Field, Schema};
use hashbrown::HashMap;
use recursive::recursive;
use segfuse_ir::{Context, Error, Place, Result};

pub use self::arguments::Arguments;
pub use self::join::IF_MATCHED;
pub use self::membership::{IS_FOUND, MAY_MATCH, OR_UNKNOWN};
use self::scope::{Column, Relation, Scope, number_namesakes};
use crate::expr::{ExprId, Exprs, Kind};
use crate::logical::{LogicalPlan, Operator};
use crate::query::{Expr, Literal, Name, Query};
use crate::types::{BIGINT, SqlType};
use crate::{Catalog, Named, Table};

pub fn bind(query: &Arc<Query>, catalog: &mut dyn Catalog, context: &Context) -> Result<(LogicalPlan, Schema)> {
    let mut binder = Binder {
        catalog,
        context,
        plan: LogicalPlan::default(),
        relations: HashMap::new(),
        scope: Scope::default(),
        outer: vec![],
    };
    let mut relation = Relation::clone(&*binder.query(query)?);
    let mut plan = binder.plan;
    plan.check_unions()?;
    relation.columns.iter_mut().for_each(|column| column.expr = plan.exprs.unboxed(column.expr));
    let fields = relation.columns.iter().map(|it| Field::new(&*it.name, plan.exprs[it.expr].ty.to_arrow(), true));
    let schema = Schema::new(fields.collect::<Vec<_>>());
    plan.add(Operator::Output(relation.columns.iter().map(|column| column.expr).collect()), Some(relation.operator));
    Ok((plan, schema))
}

struct Binder<'c> {
    catalog: &'c mut dyn Catalog,
    context: &'c Context,
    plan: LogicalPlan,
    /// A query that is reached twice is bound once.
    relations: HashMap<*const Query, Rc<Relation>>,
    scope: Scope,
    /// The scopes of the blocks around a subquery.
    outer: Vec<Scope>,
}

impl Binder<'_> {
    #[recursive]
    fn query(&mut self, query: &Arc<Query>) -> Result<Rc<Relation>> {
        if let Some(relation) = self.relations.get(&Arc::as_ptr(query)) {
            return Ok(relation.clone());
        }
        let relation = Rc::new(match &**query {
            Query::Table(name) => match self.catalog.named(name)? {
                Named::Table(table) => self.scan(table, &name.text),
                Named::View(view) => {
                    let mut relation = Relation::clone(&*self.query(&view)?);
                    rename(&mut self.plan.exprs, &mut relation.columns, name, &[])?;
                    relation
                }
            },
            Query::File(files) => {
                let table = self.catalog.files(files)?;
                self.scan(table.clone(), &table.name)
            }
            Query::Cached(rows) => {
                let table = self.catalog.cached(rows)?;
                self.scan(table, "")
            }
            Query::Values(rows) => self.within(Rc::default(), |binder| binder.values(rows))?,
            Query::Alias { input, name, columns } => {
                let mut relation = Relation::clone(&*self.query(input)?);
                relation.columns.retain(|column| !column.merged);
                rename(&mut self.plan.exprs, &mut relation.columns, name, columns)?;
                relation
            }
            Query::Unnest { input, list, ordinality, function, name, columns } => {
                let input = self.from(input.as_ref())?;
                let mut added = self.within(input.clone(), |binder| binder.unnest(list, *ordinality))?;
                let names = if columns.is_empty() { std::slice::from_ref(name) } else { columns };
                rename(&mut self.plan.exprs, &mut added.columns, name, names)?;
                let synonym = Column { name: function.text.as_str().into(), ..added.columns[0].clone() };
                let synonyms = input.synonyms.iter().cloned().chain(columns.is_empty().then_some(synonym)).collect();
                Relation { columns: [&input.columns[..], &added.columns].concat(), synonyms, ..added }
            }
            Query::Select(select) => {
                let input = self.tables(select)?;
                self.within(input, |binder| binder.select(select))?
            }
            Query::Join(join) => self.join(join)?,
            Query::Combined { operator, by_name, inputs, place } => {
                self.combined(*operator, *by_name, inputs, place).map_err(|error| error.at(place))?
            }
        });
        self.context.proceed()?;
        self.relations.insert(Arc::as_ptr(query), relation.clone());
        Ok(relation)
    }

    fn from(&mut self, query: Option<&Arc<Query>>) -> Result<Rc<Relation>> {
        let Some(query) = query else {
            let operator = self.plan.add(Operator::Constants { rows: 1, columns: vec![] }, None);
            return Ok(Rc::new(Relation::new(operator, vec![])));
        };
        self.query(query)
    }

    /// Runs `bind` with the columns of `input` in scope.
    fn within<T>(&mut self, input: Rc<Relation>, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.outer.push(std::mem::replace(&mut self.scope, Scope { input, ..Scope::default() }));
        let result = bind(self);
        self.scope = self.outer.pop().unwrap_or_default();
        result
    }

    fn scan(&mut self, table: Table, name: &str) -> Relation {
        let schema = table.schema.clone();
        let operator = self.plan.add(Operator::Scan { table, bounds: vec![] }, None);
        let table = (!name.is_empty()).then(|| Arc::from(name));
        let columns = schema.fields().iter().enumerate().map(|(index, field)| {
            let name: Arc<str> = field.name().as_str().into();
            let expr = self.plan.exprs.column(operator, index, SqlType::of(field.data_type()), name.clone());
            Column { table: table.clone(), ..Column::new(name, expr) }
        });
        let mut columns: Vec<_> = columns.collect();
        number_namesakes(&mut columns);
        Relation::new(operator, columns)
    }

    /// A column of constants is an array. Any other is a CASE on the row's number.
    fn values(&mut self, rows: &[Vec<Expr>]) -> Result<Relation> {
        let width = rows.first().map_or(0, Vec::len);
        if let Some(row) = rows.iter().find(|row| row.len() != width) {
            let error = Error::invalid(format!("a row of VALUES has {} columns, but the first has {width}", row.len()));
            return Err(row.iter().take(1).fold(error, |error, cell| error.at(&cell.place)));
        }
        let mut columns = vec![];
        for index in 0..width {
            let cells = rows.iter().map(|row| self.row_expr(&row[index], "VALUES"));
            let mut cells = cells.collect::<Result<Vec<_>>>()?;
            let ty = self.plan.exprs.unify(&mut cells, &rows[0][index].place)?;
            columns.push((self.plan.exprs.array(&cells, &ty), cells, ty));
        }
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..rows.len() as i64));
        let arrays = columns.iter().map(|(array, ..)| array.clone().unwrap_or_else(|| numbers.clone())).collect();
        let operator = self.plan.add(Operator::Constants { rows: rows.len(), columns: arrays }, None);
        let columns = columns.into_iter().enumerate().map(|(index, (array, cells, ty))| {
            let name: Arc<str> = format!("col{index}").into();
            let expr = match array {
                Some(_) => self.plan.exprs.column(operator, index, ty, name.clone()),
                None => {
                    let row = self.plan.exprs.column(operator, index, BIGINT, "row".into());
                    self.cell_of_row(row, &cells, ty)?
                }
            };
            Ok(Column::new(name, expr))
        });
        Ok(Relation::new(operator, columns.collect::<Result<_>>()?))
    }

    fn cell_of_row(&mut self, row: ExprId, cells: &[ExprId], ty: SqlType) -> Result<ExprId> {
        let nowhere = Place::default();
        let mut arms = vec![];
        for (number, cell) in cells.iter().enumerate() {
            let number = self.plan.exprs.literal(&Literal::Integer(number as i128), &nowhere);
            arms.extend([self.apply("=", vec![row, number], &nowhere)?, *cell]);
        }
        arms.swap_remove(arms.len() - 2);
        Ok(self.plan.exprs.add(Kind::Case, arms, ty, &nowhere))
    }

    /// The columns that an `unnest` in FROM adds.
    fn unnest(&mut self, list: &Expr, ordinality: bool) -> Result<Relation> {
        let bound = self.row_expr(list, "unnest")?;
        let bound = self.unnested(bound, &list.place)?;
        let item = self.plan.exprs[bound].ty.item().clone();
        let unnest = Operator::Unnest { lists: vec![bound], ordinality, filter: vec![] };
        let operator = self.plan.add(unnest, Some(self.scope.input.operator));
        let columns = [("unnest", item), ("ordinality", BIGINT)].into_iter().take(1 + usize::from(ordinality));
        let columns = columns.enumerate().map(|(index, (name, ty))| {
            let expr = self.plan.exprs.column(operator, index, ty, name.into());
            Column::new(name, expr)
        });
        Ok(Relation::new(operator, columns.collect()))
    }
}

fn rename(exprs: &mut Exprs, columns: &mut [Column], table: &Name, names: &[Name]) -> Result<()> {
    if let Some(extra) = names.get(columns.len()) {
        let message = format!("`{}` has {} columns, but {} are named", table.text, columns.len(), names.len());
        return Err(Error::invalid(message).at(&extra.place));
    }
    let table: Arc<str> = table.text.as_str().into();
    columns.iter_mut().for_each(|column| (column.table, column.source) = (Some(table.clone()), 0));
    for (column, name) in columns.iter_mut().zip(names) {
        column.name = name.text.as_str().into();
        exprs.rename(column.expr, column.name.clone());
    }
    Ok(())
}
