//! Subqueries that stand in an expression.

use std::sync::Arc;

use petgraph::graph::NodeIndex;
use segfuse_ir::{Error, Nullable, Place, Result};

use super::Binder;
use super::scope::Column;
use crate::expr::{Aggregate, ExprId, Kind, Named};
use crate::functions::ONLY;
use crate::logical::{Operator, Sort};
use crate::lower::{Call, Lowered};
use crate::query::{Expr, Query};
use crate::types::BOOLEAN;

/// The function that `IN (SELECT ...)` calls. Its first argument is the value that is looked for.
pub const IN_SUBQUERY: &str = "in subquery";

impl Binder<'_> {
    pub(super) fn in_subquery(&mut self, value: &Expr, query: &Arc<Query>, place: &Place) -> Result<ExprId> {
        let value = self.expr(value)?;
        if self.plan.exprs[value].facts.lambdas != 0 {
            return Err(Error::unsupported("IN with a subquery, of a lambda's argument,"));
        }
        let relation = self.query(query)?;
        let [Column { expr: candidate, .. }] = relation.columns[..] else {
            return Err(match self.plan.exprs[value].ty.fields() {
                Some(_) => Error::unsupported("IN with a subquery of several columns").with_help("use a SEMI JOIN"),
                None => Error::invalid(format!("a subquery after IN needs one column, not {}", relation.columns.len())),
            });
        };
        let equal = self.apply("=", vec![value, candidate], place)?;
        let keys = self.plan.exprs.join_keys(equal).ok_or_else(|| {
            Error::unsupported(format_args!("IN with a subquery of {}", self.plan.exprs[candidate].ty))
        })?;
        let (values, candidates) = keys.into_iter().map(<(_, _)>::from).unzip();
        let output = self.plan.add(Operator::Output(candidates), [relation.operator]);
        let found = self.plan.exprs.add(Kind::Member(output), values, BOOLEAN, place);

        // The greatest of no values is NULL, so this one value also says whether there is any candidate.
        let is_null = self.apply("is null", vec![candidate], place)?;
        let all = self.plan.add(Operator::Group { keys: vec![] }, [relation.operator]);
        let any_null = self.plan.exprs.plain_aggregate("bool_or", all, vec![is_null], BOOLEAN)?;
        let any_null = self.only_value(all, any_null, place);
        Ok(self.plan.exprs.derived(IN_SUBQUERY, is_among, vec![value, found, any_null], BOOLEAN))
    }

    pub(super) fn subquery(&mut self, query: &Arc<Query>, place: &Place) -> Result<ExprId> {
        let relation = self.query(query)?;
        let [Column { expr: value, .. }] = relation.columns[..] else {
            return Err(Error::invalid(format!("a scalar subquery needs one column, not {}", relation.columns.len())));
        };
        let ty = self.plan.exprs[value].ty.clone();
        if !ty.is_list() {
            return Ok(self.only_value(relation.operator, value, place));
        }
        let len = self.apply("len", vec![value], place)?;
        let len = self.only_value(relation.operator, len, place);
        let unnest = Operator::Unnest { lists: vec![value], ordinality: false, filter: vec![] };
        let unnest = self.plan.add(unnest, Some(relation.operator));
        let item = self.plan.exprs.column(unnest, 0, ty.item().clone(), "unnest".into());
        let items = self.plan.add(Operator::Output(vec![item]), Some(unnest));
        Ok(self.plan.exprs.add(Kind::Subquery(items), vec![len], ty, place))
    }

    /// A flat `value` in the one row of `input`.
    fn only_value(&mut self, input: NodeIndex, value: ExprId, place: &Place) -> ExprId {
        let ty = self.plan.exprs[value].ty.clone();
        let (operator, value) = match &self.plan.graph[input] {
            Operator::Group { keys } if keys.is_empty() => (input, value),
            Operator::Sort(Sort { limit: Some(1), .. }) => (input, value),
            _ => {
                let operator = self.plan.add(Operator::Group { keys: vec![] }, Some(input));
                let only = Aggregate::plain(Named { name: "only", definition: &ONLY }, operator);
                (operator, self.plan.exprs.add(Kind::Aggregate(only), vec![value], ty.clone(), place))
            }
        };
        let output = self.plan.add(Operator::Output(vec![value]), Some(operator));
        self.plan.exprs.add(Kind::Subquery(output), vec![], ty, place)
    }
}

/// A value that is not found is NULL if it or a candidate is, unless there is no candidate.
fn is_among(c: &Call) -> Lowered {
    let (value, found, any_null) = (c.argument(0), c.flat(1).value, c.flat(2));
    let is_absent = c.or(c.not(any_null.valid), c.and(value.valid(), c.not(any_null.value)));
    Nullable { value: found, valid: c.or(found, is_absent) }.into()
}
