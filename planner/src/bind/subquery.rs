//! Subqueries that stand for a value.

use std::sync::Arc;

use petgraph::graph::NodeIndex;
use segfuse_ir::{Error, Place, Result};

use super::Binder;
use super::scope::Column;
use crate::expr::{Aggregate, ExprId, Kind, Named};
use crate::functions::ONLY;
use crate::logical::{Operator, Sort};
use crate::query::Query;

impl Binder<'_> {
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
    pub(super) fn only_value(&mut self, input: NodeIndex, value: ExprId, place: &Place) -> ExprId {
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
