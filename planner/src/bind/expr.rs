//! Binds expressions other than calls.

use std::sync::Arc;

use recursive::recursive;
use segfuse_ir::{Error, ErrorKind, Place, Result};

use super::Binder;
use super::coerce::Conversion;
use super::scope::Column;
use crate::expr::{ExprId, Kind};
use crate::query::{Expr, ExprKind, Literal, Name};
use crate::types::SqlType;

/// Counts the select items that an expression refers to, through any number of subqueries.
const MAX_DEPTH: u32 = 4_000;
const MAX_NESTED_LAMBDAS: usize = 8;

impl Binder<'_> {
    #[recursive]
    pub(super) fn expr(&mut self, expr: &Expr) -> Result<ExprId> {
        let shared = (Arc::strong_count(&expr.kind) > 1).then_some(Arc::as_ptr(&expr.kind));
        if let Some(id) = shared.and_then(|shared| self.scope.shared.get(&shared)) {
            return Ok(*id);
        }
        self.context.proceed()?;
        let id = self.any_expr(expr).map_err(|error| error.at(&expr.place))?;
        let node = &self.plan.exprs[id];
        if node.facts.depth > MAX_DEPTH {
            let message = format!("an expression, with the columns that it builds on, is over {MAX_DEPTH} levels deep");
            return Err(Error::new(ErrorKind::Limit, message).at(&expr.place));
        }
        self.scope.shared.extend(shared.map(|shared| (shared, id)));
        Ok(id)
    }

    fn any_expr(&mut self, expr: &Expr) -> Result<ExprId> {
        let place = &expr.place;
        match &*expr.kind {
            ExprKind::Column { table, name } => Ok(self.column(table.as_ref(), name)?.expr),
            ExprKind::Ordinal(value) => Ok(self.plan.exprs.literal(&Literal::Integer((*value).into()), place)),
            ExprKind::Literal(literal) => Ok(self.plan.exprs.literal(literal, place)),
            ExprKind::Parameter { value: Some(value), .. } => self.any_expr(value),
            ExprKind::Parameter { number, .. } => Err(Error::invalid(format!("parameter ${number} has no value"))
                .with_help("PREPARE the query and EXECUTE it with values, or bind them to its frame")),
            ExprKind::Call(call) => self.call(call, place),
            ExprKind::Case { arms, otherwise } => self.case(arms, otherwise.as_ref(), place),
            ExprKind::Cast { expr, to, lenient } => {
                let value = self.expr(expr)?;
                let how = if *lenient { Conversion::TryCast } else { Conversion::Cast };
                self.plan.exprs.convert(value, &SqlType::of(to), how, place)
            }
            ExprKind::Subquery(query) => self.subquery(query, place),
            ExprKind::InSubquery { value, query } => self.in_subquery(value, query, place),
            ExprKind::Over { call, ignore_nulls, window } => self.window(call, *ignore_nulls, window, place),
            ExprKind::Star => Err(Error::invalid("`*` stands only for select items, or in count(*)")),
            ExprKind::Lambda { .. } => {
                Err(Error::invalid("a lambda is only an argument of list_filter, list_transform or list_reduce"))
            }
            ExprKind::Grouped { .. } => Err(Error::invalid("a group's filtered or sorted values need an aggregate")
                .with_help("end with one such as `.median()`; for a list column, begin with `.list()`")),
        }
    }

    /// Binds what has one value for each input row.
    pub(super) fn row_expr(&mut self, expr: &Expr, clause: &str) -> Result<ExprId> {
        let id = self.expr(expr)?;
        self.per_row(id, clause, &expr.place).map(|()| id)
    }

    pub(super) fn per_row(&self, id: ExprId, clause: &str, place: &Place) -> Result<()> {
        if self.plan.exprs[id].facts.has_block_aggregate {
            return Err(Error::invalid(format!("an aggregate is not allowed in {clause}")).at(place));
        }
        self.per_group(id, clause, place)
    }

    /// Checks what is evaluated before the block's windows and unnests.
    pub(super) fn per_group(&self, id: ExprId, clause: &str, place: &Place) -> Result<()> {
        if self.plan.exprs[id].facts.has_block_window {
            let error = Error::invalid(format!("a window function is not allowed in {clause}"));
            return Err(error.with_help("make it a column of a subquery, or filter by it with QUALIFY").at(place));
        }
        self.forbid_unnest(id, clause, place)
    }

    pub(super) fn forbid_unnest(&self, id: ExprId, clause: &str, place: &Place) -> Result<()> {
        match self.plan.exprs[id].facts.has_unnest {
            true => Err(Error::invalid(format!("unnest is not allowed in {clause}"))
                .with_help("unnest in FROM, or in a subquery")
                .at(place)),
            false => Ok(()),
        }
    }

    /// Checks the argument of an `unnest`.
    pub(super) fn unnested(&mut self, list: ExprId, place: &Place) -> Result<ExprId> {
        let list = self.plan.exprs.unboxed(list);
        match &self.plan.exprs[list].ty {
            SqlType::Null => self.plan.exprs.cast(list, &SqlType::Null.list(), place),
            SqlType::List(_) => Ok(list),
            ty if ty.fields().is_some() => {
                Err(Error::unsupported("`unnest` of a struct").with_help("select each field, as in `s.name`").at(place))
            }
            ty => Err(Error::invalid(format!("`unnest` needs a list, not {ty}")).at(place)),
        }
    }

    fn case(&mut self, arms: &[(Expr, Expr)], otherwise: Option<&Expr>, place: &Place) -> Result<ExprId> {
        let (mut conditions, mut results) = (vec![], vec![]);
        for (when, then) in arms {
            let condition = self.expr(when)?;
            conditions.push(self.plan.exprs.condition(condition, &when.place)?);
            results.push(self.expr(then)?);
        }
        results.push(match otherwise {
            Some(otherwise) => self.expr(otherwise)?,
            None => self.plan.exprs.literal(&Literal::Null, place),
        });
        self.plan.exprs.case(conditions, results, place)
    }

    /// Binds a lambda whose first parameters have `types`.
    pub(super) fn lambda(&mut self, parameters: &[Name], body: &Expr, types: &[SqlType]) -> Result<ExprId> {
        if self.scope.lambdas.len() == MAX_NESTED_LAMBDAS {
            return Err(Error::new(ErrorKind::Limit, format!("lambdas nest over {MAX_NESTED_LAMBDAS} deep")));
        }
        let depth = self.scope.lambdas.len() as u32;
        let exprs = &mut self.plan.exprs;
        let columns = parameters.iter().zip(types).enumerate().map(|(index, (name, ty))| {
            let id = exprs.add(Kind::Argument { depth, index }, vec![], ty.clone(), &name.place);
            let name: Arc<str> = name.text.as_str().into();
            Column::new(name.clone(), exprs.labelled(id, name))
        });
        let columns: Vec<_> = columns.collect();
        let names = columns.iter().map(|it| exprs[it.expr].label.as_deref().unwrap_or_default());
        let label = names.collect::<Vec<_>>().join(", ");

        self.scope.lambdas.push(columns);
        let shared = std::mem::take(&mut self.scope.shared);
        let bound = self.expr(body);
        self.scope.shared = shared;
        self.scope.lambdas.pop();

        let bound = bound?;
        self.forbid_unnest(bound, "a lambda", &body.place)?;
        let exprs = &mut self.plan.exprs;
        let kind = Kind::Lambda { depth, parameters: parameters.len() };
        let lambda = exprs.add(kind, vec![bound], exprs[bound].ty.clone(), &body.place);
        Ok(exprs.labelled(lambda, label.into()))
    }
}
