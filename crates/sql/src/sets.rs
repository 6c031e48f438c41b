//! Queries made of whole queries: UNION, INTERSECT, EXCEPT and EXISTS.

use std::sync::Arc;

use segfuse_ir::Result;
use segfuse_planner::query::{Expr, ExprKind, Item, Literal, Query, Select, SetOperator};
use sqlparser::ast::{self, SetExpr, SetQuantifier};

use crate::expr::{call, literal, node};
use crate::select::everything;
use crate::translator::Translator;

impl Translator<'_> {
    pub(crate) fn combined(
        &mut self,
        mut first: &SetExpr,
        op: ast::SetOperator,
        quantifier: SetQuantifier,
        last: &SetExpr,
    ) -> Result<Arc<Query>> {
        // A chain of one kind of union is one query, however long it is.
        let mut rest = vec![last];
        while let SetExpr::SetOperation { left, op: earlier, set_quantifier, right } = first
            && op == ast::SetOperator::Union
            && (*earlier, *set_quantifier) == (op, quantifier)
        {
            rest.push(right);
            first = left;
        }
        let mut inputs = vec![self.operand(first)?];
        let place = self.seek(&[&op.to_string()]);
        let keeps_all = matches!(quantifier, SetQuantifier::All | SetQuantifier::AllByName);
        let operator = match (op, keeps_all) {
            (ast::SetOperator::Union, true) => SetOperator::UnionAll,
            (ast::SetOperator::Union, false) => SetOperator::Union,
            (ast::SetOperator::Intersect, false) => SetOperator::Intersect,
            (ast::SetOperator::Except, false) => SetOperator::Except,
            _ => return Err(self.unsupported(format!("{op} {quantifier}"))),
        };
        for input in rest.into_iter().rev() {
            inputs.push(self.operand(input)?);
        }
        let by_name =
            matches!(quantifier, SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName);
        self.windows.clear();
        Ok(Arc::new(Query::Combined { operator, by_name, inputs, place }))
    }

    fn operand(&mut self, body: &SetExpr) -> Result<Arc<Query>> {
        self.descend(2, |this| this.body(body)).map(|select| Arc::new(Query::Select(Box::new(select))))
    }

    /// `(SELECT true FROM query LIMIT 1) IS NOT NULL`
    pub(crate) fn exists(&mut self, query: &ast::Query) -> Result<Expr> {
        let place = self.seek(&["EXISTS"]);
        let first = Select {
            items: vec![Item::Expr { expr: literal(Literal::Bool(true), &place), alias: None }],
            limit: Some(literal(Literal::Integer(1), &place)),
            ..everything(self.descend(2, |this| this.query(query))?)
        };
        let first = node(ExprKind::Subquery(Arc::new(Query::Select(Box::new(first)))), place.clone());
        Ok(call("is not null", vec![first], place))
    }
}
