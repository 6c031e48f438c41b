//! Orders the tables of `FROM a, b, c`, so that each is joined to one that WHERE equates it with.

use std::rc::Rc;
use std::sync::Arc;

use recursive::recursive;
use segfuse_ir::Result;

use super::Binder;
use super::scope::{Relation, find};
use crate::query::{Expr, ExprKind, Join, JoinCondition, JoinKind, Query, Select};

impl Binder<'_> {
    /// The input of `select`, with its columns in the order in which they were written.
    pub(super) fn tables(&mut self, select: &Select) -> Result<Rc<Relation>> {
        let joins: Vec<_> =
            std::iter::successors(select.from.as_ref().and_then(comma), |it| comma(&it.tables[0])).collect();
        let ([_, .., first], Some(filter)) = (&joins[..], &select.filter) else {
            return self.from(select.from.as_ref());
        };
        let mut tables = vec![self.query(&first.tables[0])?];
        for join in joins.iter().rev() {
            tables.push(self.table_after(&tables, &join.tables[1])?);
        }
        let mut links = vec![];
        find_links(filter, &tables, &mut links);

        let (mut joined, mut starts) = (Relation::clone(&tables[0]), vec![None; tables.len()]);
        starts[0] = Some(0);
        for join in joins {
            let linked = links.iter().filter(|[done, next]| starts[*done].is_some() && starts[*next].is_none());
            let next = linked.map(|[_, next]| *next).min().or(starts.iter().position(Option::is_none)).unwrap_or(0);
            starts[next] = Some(joined.columns.len());
            joined = self.join_tables(join, [joined, Relation::clone(&tables[next])])?;
        }
        let columns =
            starts.into_iter().flatten().zip(&tables).map(|(start, it)| &joined.columns[start..][..it.columns.len()]);
        Ok(Rc::new(Relation { columns: Vec::from_iter(columns).concat(), ..joined }))
    }
}

/// The join that a comma or CROSS JOIN makes.
fn comma(query: &Arc<Query>) -> Option<&Join> {
    let Query::Join(join) = &**query else { return None };
    (join.kind == JoinKind::Inner && join.condition == JoinCondition::Using(vec![])).then_some(join)
}

/// The pairs of tables that `condition` equates, each both ways round.
#[recursive]
fn find_links(condition: &Expr, tables: &[Rc<Relation>], links: &mut Vec<[usize; 2]>) {
    let ExprKind::Call(call) = &*condition.kind else { return };
    match (call.name.text.as_str(), &call.arguments[..]) {
        ("and", operands) => operands.iter().for_each(|operand| find_links(operand, tables, links)),
        ("=" | "is not distinct from", [a, b]) => {
            links.extend(owner(a, tables).zip(owner(b, tables)).into_iter().flat_map(|(a, b)| [[a, b], [b, a]]));
        }
        _ => {}
    }
}

/// The table of the first column in `expr`.
#[recursive]
fn owner(expr: &Expr, tables: &[Rc<Relation>]) -> Option<usize> {
    match &*expr.kind {
        ExprKind::Column { table, name } => {
            tables.iter().position(|it| matches!(find(&it.columns, table.as_ref(), name), Ok(Some(_))))
        }
        ExprKind::Cast { expr, .. } => owner(expr, tables),
        ExprKind::Call(call) => call.arguments.iter().find_map(|argument| owner(argument, tables)),
        _ => None,
    }
}
