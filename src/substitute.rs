//! Puts values in place of a query's parameters, and queries in place of its tables' names. The query is then planned
//! as if they had been written in it; constants are kernel arguments, so new values compile nothing.

use std::collections::HashMap;
use std::sync::Arc;

use segfuse_ir::Place;
use segfuse_planner::query::{
    Call, Expr, ExprKind, Frame, FrameBound, GroupBy, Item, Join, JoinCondition, Name, Query, Select, SortKey, Window,
};

use crate::explain::count;
use crate::{Error, Result};

/// The calls that a value may hold.
const CONSTANT_CALLS: &[&str] = &["list_value", "+", "-", "*", "/", "//", "%", "^"];

/// `query` with `values` for the parameters that have none yet. `place` is where the values were given.
pub(crate) fn bind(query: &Arc<Query>, values: &[Expr], place: &Place) -> Result<Arc<Query>> {
    values.iter().try_for_each(check_constant)?;
    let mut copier = Copier { values, ..Copier::default() };
    let bound = copier.query(query);
    if copier.highest != values.len() {
        let message = format!("the query takes {}, but got {}", count(copier.highest, "value"), values.len());
        return Err(Error::invalid(message).at(place));
    }
    Ok(bound)
}

/// What stands for a table's name, which is so many levels deep in its query.
type Tables<'a> = &'a mut dyn FnMut(&Name, usize) -> Option<Arc<Query>>;

/// `query`, in which each name that `tables` knows means what that gives.
pub(crate) fn tables(query: &Arc<Query>, tables: Tables) -> Arc<Query> {
    Copier { tables: Some(tables), ..Copier::default() }.query(query)
}

/// A name in a value would mean whatever is in scope where the parameter stands.
fn check_constant(value: &Expr) -> Result<()> {
    match &*value.kind {
        ExprKind::Literal(_) => Ok(()),
        ExprKind::Cast { expr, .. } => check_constant(expr),
        ExprKind::Call(call) if CONSTANT_CALLS.contains(&call.name.text.as_str()) => {
            call.arguments.iter().try_for_each(check_constant)
        }
        _ => Err(Error::invalid("a parameter's value is made of literals, lists, casts and arithmetic only")
            .at(&value.place)),
    }
}

/// Copies each node once, so that what was shared stays shared.
#[derive(Default)]
struct Copier<'a> {
    values: &'a [Expr],
    tables: Option<Tables<'a>>,
    depth: usize,
    highest: usize,
    queries: HashMap<*const Query, Arc<Query>>,
    exprs: HashMap<*const ExprKind, Arc<ExprKind>>,
}

impl Copier<'_> {
    fn query(&mut self, query: &Arc<Query>) -> Arc<Query> {
        if let Some(copy) = self.queries.get(&Arc::as_ptr(query)) {
            return copy.clone();
        }
        self.depth += 1;
        let copy = self.copy(query).map_or_else(|| query.clone(), Arc::new);
        self.depth -= 1;
        self.queries.insert(Arc::as_ptr(query), copy.clone());
        copy
    }

    fn copy(&mut self, query: &Query) -> Option<Query> {
        Some(match query {
            Query::Table(name) => {
                Query::Alias { input: self.tables.as_mut()?(name, self.depth)?, name: name.clone(), columns: vec![] }
            }
            Query::File { .. } | Query::Cached(_) => return None,
            Query::Values(rows) => Query::Values(rows.iter().map(|row| self.all(row)).collect()),
            Query::Alias { input, name, columns } => {
                Query::Alias { input: self.query(input), name: name.clone(), columns: columns.clone() }
            }
            Query::Unnest { input, list, ordinality, function, name, columns } => Query::Unnest {
                input: input.as_ref().map(|input| self.query(input)),
                list: self.expr(list),
                ordinality: *ordinality,
                function: function.clone(),
                name: name.clone(),
                columns: columns.clone(),
            },
            Query::Select(select) => Query::Select(Box::new(self.select(select))),
            Query::Join(join) => Query::Join(Box::new(Join {
                tables: join.tables.each_ref().map(|table| self.query(table)),
                condition: match &join.condition {
                    JoinCondition::On(condition) => JoinCondition::On(self.expr(condition)),
                    names => names.clone(),
                },
                place: join.place.clone(),
                ..**join
            })),
            Query::Combined { operator, by_name, inputs, place } => Query::Combined {
                operator: *operator,
                by_name: *by_name,
                inputs: inputs.iter().map(|input| self.query(input)).collect(),
                place: place.clone(),
            },
        })
    }

    fn select(&mut self, select: &Select) -> Select {
        let items = select.items.iter().map(|item| match item {
            Item::Expr { expr, alias } => Item::Expr { expr: self.expr(expr), alias: alias.clone() },
            Item::Star { .. } => item.clone(),
        });
        Select {
            items: items.collect(),
            from: select.from.as_ref().map(|from| self.query(from)),
            filter: self.optional(&select.filter),
            group_by: match &select.group_by {
                GroupBy::None => GroupBy::None,
                GroupBy::All => GroupBy::All,
                GroupBy::Sets { keys, sets } => GroupBy::Sets { keys: self.all(keys), sets: sets.clone() },
            },
            having: self.optional(&select.having),
            qualify: self.optional(&select.qualify),
            replaces: select.replaces,
            distinct: select.distinct,
            order_by: self.keys(&select.order_by),
            limit: self.optional(&select.limit),
            offset: self.optional(&select.offset),
        }
    }

    fn expr(&mut self, expr: &Expr) -> Expr {
        let (address, place) = (Arc::as_ptr(&expr.kind), expr.place.clone());
        if let Some(copy) = self.exprs.get(&address) {
            return Expr { kind: copy.clone(), place };
        }
        let kind = Arc::new(match &*expr.kind {
            ExprKind::Parameter { number, value: None } => {
                self.highest = self.highest.max(number.get());
                ExprKind::Parameter { number: *number, value: self.values.get(number.get() - 1).cloned() }
            }
            ExprKind::Parameter { .. }
            | ExprKind::Column { .. }
            | ExprKind::Ordinal(_)
            | ExprKind::Literal(_)
            | ExprKind::Star => return expr.clone(),
            ExprKind::Call(call) => ExprKind::Call(self.call(call)),
            ExprKind::Over { call, ignore_nulls, window } => {
                ExprKind::Over { call: self.call(call), ignore_nulls: *ignore_nulls, window: self.window(window) }
            }
            ExprKind::Lambda { parameters, body } => {
                ExprKind::Lambda { parameters: parameters.clone(), body: self.expr(body) }
            }
            ExprKind::Case { arms, otherwise } => ExprKind::Case {
                arms: arms.iter().map(|(when, then)| (self.expr(when), self.expr(then))).collect(),
                otherwise: self.optional(otherwise),
            },
            ExprKind::Cast { expr, to, lenient } => {
                ExprKind::Cast { expr: self.expr(expr), to: to.clone(), lenient: *lenient }
            }
            ExprKind::Subquery(query) => ExprKind::Subquery(self.query(query)),
            ExprKind::InSubquery { value, query } => {
                ExprKind::InSubquery { value: self.expr(value), query: self.query(query) }
            }
            ExprKind::Grouped { expr, filter, order_by } => ExprKind::Grouped {
                expr: self.expr(expr),
                filter: self.optional(filter),
                order_by: self.keys(order_by),
            },
        });
        self.exprs.insert(address, kind.clone());
        Expr { kind, place }
    }

    fn call(&mut self, call: &Call) -> Call {
        Call {
            name: call.name.clone(),
            arguments: self.all(&call.arguments),
            distinct: call.distinct,
            filter: self.optional(&call.filter),
            order_by: self.keys(&call.order_by),
            within_group: self.keys(&call.within_group),
        }
    }

    fn window(&mut self, Window { partition_by, order_by, frame }: &Window) -> Window {
        let frame =
            frame.as_ref().map(|it| Frame { units: it.units, start: self.bound(&it.start), end: self.bound(&it.end) });
        Window { partition_by: self.all(partition_by), order_by: self.keys(order_by), frame }
    }

    fn bound(&mut self, bound: &FrameBound) -> FrameBound {
        match bound {
            FrameBound::Preceding(offset) => FrameBound::Preceding(self.expr(offset)),
            FrameBound::Following(offset) => FrameBound::Following(self.expr(offset)),
            FrameBound::Unbounded | FrameBound::CurrentRow => bound.clone(),
        }
    }

    fn all(&mut self, exprs: &[Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn optional(&mut self, expr: &Option<Expr>) -> Option<Expr> {
        expr.as_ref().map(|expr| self.expr(expr))
    }

    fn keys(&mut self, keys: &[SortKey]) -> Vec<SortKey> {
        keys.iter().map(|key| SortKey { expr: self.expr(&key.expr), ..*key }).collect()
    }
}
