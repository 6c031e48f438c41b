//! Expressions. Operators and other syntax become calls.

use std::sync::Arc;

use arrow::datatypes::DataType;
use segfuse_ir::{Place, Result};
use segfuse_planner::query::{Call, Expr, ExprKind, Literal, Name};
use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use crate::dialect::COMPREHENSION;
use crate::forms::field;
use crate::translator::Translator;

pub(crate) fn node(kind: ExprKind, place: Place) -> Expr {
    Expr { kind: Arc::new(kind), place }
}

/// A call with nothing but arguments.
pub fn plain_call(name: Name, arguments: Vec<Expr>) -> Call {
    Call { name, arguments, distinct: false, filter: None, order_by: vec![], within_group: vec![] }
}

pub(crate) fn call(name: &str, arguments: Vec<Expr>, place: Place) -> Expr {
    node(ExprKind::Call(plain_call(Name { text: name.into(), place: place.clone() }, arguments)), place)
}

pub(crate) fn literal(literal: Literal, place: &Place) -> Expr {
    node(ExprKind::Literal(literal), place.clone())
}

pub(crate) fn negate_if(negated: bool, condition: Expr) -> Expr {
    if negated { call("not", vec![condition.clone()], condition.place) } else { condition }
}

impl Translator<'_> {
    pub(crate) fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.descend(1, |this| this.translate(expr))
    }

    pub(crate) fn exprs(&mut self, exprs: &[ast::Expr]) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub(crate) fn optional(&mut self, expr: Option<&ast::Expr>) -> Result<Option<Expr>> {
        expr.map(|expr| self.expr(expr)).transpose()
    }

    fn translate(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr::*;
        match expr {
            Nested(inner) => self.expr(inner),
            Identifier(name) => {
                let name = self.name(name);
                self.column(vec![name])
            }
            CompoundIdentifier(parts) => {
                let parts = parts.iter().map(|part| self.name(part)).collect();
                self.column(parts)
            }
            CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Value(value) => self.value(value),
            TypedString(typed) => {
                let text = self.value(&typed.value)?;
                self.cast(text, &typed.data_type, ast::CastKind::Cast)
            }
            Cast { kind, expr, data_type, format } => {
                let expr = self.expr(expr)?;
                self.seek(&["::", "AS"]);
                self.refuse_any(&[(format.is_some(), "FORMAT in a cast")])?;
                self.cast(expr, data_type, kind.clone())
            }
            UnaryOp { op, expr } => self.unary(*op, expr),
            BinaryOp { left, op, right } => self.binary(left, op, right),
            IsNull(value) | IsUnknown(value) => self.infix("is null", value, &["IS"], &[]),
            IsNotNull(value) | IsNotUnknown(value) => self.infix("is not null", value, &["IS", "NOT", "NOTNULL"], &[]),
            IsDistinctFrom(left, right) => self.infix("is distinct from", left, &["IS"], &[right]),
            IsNotDistinctFrom(left, right) => self.infix("is not distinct from", left, &["IS"], &[right]),
            IsTrue(value) => self.truth("is not distinct from", value, Literal::Bool(true)),
            IsFalse(value) => self.truth("is not distinct from", value, Literal::Bool(false)),
            IsNotTrue(value) => self.truth("is distinct from", value, Literal::Bool(true)),
            IsNotFalse(value) => self.truth("is distinct from", value, Literal::Bool(false)),
            Between { expr, negated, low, high } => {
                Ok(negate_if(*negated, self.infix("between", expr, &["BETWEEN"], &[low, high])?))
            }
            In { expr, target, negated, global: _ } => Ok(negate_if(*negated, self.membership(expr, target)?)),
            AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } if let Subquery(query) = &**right => {
                self.in_subquery(left, query)
            }
            AllOp { left, compare_op: BinaryOperator::NotEq, right } if let Subquery(query) = &**right => {
                Ok(negate_if(true, self.in_subquery(left, query)?))
            }
            Case { case_token, operand, conditions, else_result, end_token: _ } => {
                let place = self.visit(case_token.0.span);
                Ok(node(self.case(operand.as_deref(), conditions, else_result.as_deref())?, place))
            }
            Function(function) => self.function(function, None),
            Array(list) => {
                let place = self.seek(&["["]);
                Ok(call("list_value", self.exprs(&list.elem)?, place))
            }
            Lambda(lambda) => self.lambda(&lambda.params, &lambda.body),
            Prefixed { prefix, value } if prefix.value == COMPREHENSION => self.comprehension(value),
            Subquery(query) => {
                let place = self.seek(&["SELECT", "VALUES", "WITH", "FROM"]);
                Ok(node(ExprKind::Subquery(self.query(query)?), place))
            }
            Exists { subquery, negated } => Ok(negate_if(*negated, self.exists(subquery)?)),
            other => self.special_form(other)?.map_or_else(|| self.refuse(unsupported_syntax(other)), Ok),
        }
    }

    /// A dotted name. The binder tells whether its first part is a table or a struct.
    pub(crate) fn column(&mut self, parts: Vec<Name>) -> Result<Expr> {
        let mut parts = parts.into_iter();
        let first = parts.next().ok_or_else(|| self.unsupported("an empty name"))?;
        let (table, name) = match parts.next() {
            Some(name) => (Some(first), name),
            None => (None, first),
        };
        let column = node(ExprKind::Column { table, name: name.clone() }, name.place);
        self.descend(parts.len(), |_| Ok(parts.fold(column, field)))
    }

    fn cast(&mut self, expr: Expr, to: &ast::DataType, kind: ast::CastKind) -> Result<Expr> {
        let place = self.here();
        let lenient = matches!(kind, ast::CastKind::TryCast | ast::CastKind::SafeCast);
        Ok(node(ExprKind::Cast { expr, to: self.data_type(to)?, lenient }, place))
    }

    fn unary(&mut self, op: UnaryOperator, operand: &ast::Expr) -> Result<Expr> {
        let name = match op {
            UnaryOperator::Plus => return self.expr(operand),
            UnaryOperator::Minus => "-",
            UnaryOperator::Not => "not",
            _ => return self.refuse(&format!("the operator {op}")),
        };
        let place = self.seek(&[name]);
        let operand = self.expr(operand)?;
        let negative = match (op, &*operand.kind) {
            (UnaryOperator::Minus, ExprKind::Literal(number)) => match *number {
                Literal::Integer(value) => Some(Literal::Integer(-value)),
                Literal::Decimal { digits, scale } => Some(Literal::Decimal { digits: -digits, scale }),
                Literal::Double(value) => Some(Literal::Double(-value)),
                _ => None,
            },
            _ => None,
        };
        Ok(match negative {
            Some(number) => literal(number, &operand.place),
            None => call(name, vec![operand], place),
        })
    }

    fn binary(&mut self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr) -> Result<Expr> {
        use BinaryOperator::*;
        let symbol = op.to_string();
        match op {
            // sqlparser takes `^` for XOR, as other dialects do.
            Plus | Minus | Multiply | Divide | DuckIntegerDivide | Modulo | BitwiseXor | StringConcat | Eq | NotEq
            | Lt | LtEq | Gt | GtEq | And | Or => self.infix(&symbol.to_lowercase(), left, &[&symbol, "=="], &[right]),
            PGRegexMatch | PGRegexNotMatch => {
                Ok(negate_if(*op == PGRegexNotMatch, self.infix("regexp_matches", left, &[&symbol], &[right])?))
            }
            PGLikeMatch | PGNotLikeMatch => {
                Ok(negate_if(*op == PGNotLikeMatch, self.infix("like", left, &[&symbol], &[right])?))
            }
            _ => self.expr(left).and_then(|_| self.refuse(&format!("the operator {symbol}"))),
        }
    }

    /// A call of `name` on `left` and the `rest`, placed at the one of `spellings` that follows `left`.
    pub(crate) fn infix(
        &mut self,
        name: &str,
        left: &ast::Expr,
        spellings: &[&str],
        rest: &[&ast::Expr],
    ) -> Result<Expr> {
        let left = self.expr(left);
        let place = self.seek(spellings);
        let arguments = [left].into_iter().chain(rest.iter().map(|operand| self.expr(operand)));
        Ok(call(name, arguments.collect::<Result<_>>()?, place))
    }

    fn truth(&mut self, comparison: &str, value: &ast::Expr, expected: Literal) -> Result<Expr> {
        let expr = self.expr(value)?;
        let place = self.seek(&["IS"]);
        let value = node(ExprKind::Cast { expr, to: DataType::Boolean, lenient: false }, place.clone());
        Ok(call(comparison, vec![value, literal(expected, &place)], place))
    }

    fn in_subquery(&mut self, value: &ast::Expr, query: &ast::Query) -> Result<Expr> {
        let (value, place) = (self.expr(value)?, self.seek(&["IN", "ANY", "SOME", "ALL"]));
        Ok(node(ExprKind::InSubquery { value, query: self.query(query)? }, place))
    }

    fn membership(&mut self, value: &ast::Expr, target: &ast::InTarget) -> Result<Expr> {
        let candidates = match target {
            ast::InTarget::List(candidates) => candidates,
            ast::InTarget::Subquery(query) => return self.in_subquery(value, query),
            _ => return self.expr(value).and_then(|_| self.refuse("this form of IN")),
        };
        let (value, place) = (self.expr(value)?, self.seek(&["IN"]));
        // The parser gives `x IN xs` and `x IN (y)` the same tree.
        let is_list = !self.next_is("(");
        let mut arguments = self.exprs(candidates)?;
        arguments.insert(if is_list { arguments.len() } else { 0 }, value);
        Ok(call(if is_list { "list_contains" } else { "in" }, arguments, place))
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        arms: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<ExprKind> {
        let operand = self.optional(operand)?;
        let arms = arms.iter().map(|arm| {
            let test = self.expr(&arm.condition)?;
            let condition = match &operand {
                Some(operand) => call("=", vec![operand.clone(), test.clone()], test.place),
                None => test,
            };
            Ok((condition, self.expr(&arm.result)?))
        });
        Ok(ExprKind::Case { arms: arms.collect::<Result<_>>()?, otherwise: self.optional(otherwise)? })
    }
}

fn unsupported_syntax(expr: &ast::Expr) -> &'static str {
    use ast::Expr::*;
    match expr {
        Like { .. } | ILike { .. } => "LIKE ANY",
        SimilarTo { .. } => "SIMILAR TO with ESCAPE",
        AnyOp { .. } => "ANY or SOME other than `= ANY (query)`",
        AllOp { .. } => "ALL other than `<> ALL (query)`",
        Overlay { .. } => "OVERLAY",
        Collate { .. } => "COLLATE",
        GroupingSets(_) => "GROUPING SETS",
        Cube(_) => "CUBE",
        Rollup(_) => "ROLLUP",
        Map(_) => "MAP",
        IsJson { .. } => "IS JSON",
        IsNormalized { .. } => "IS NORMALIZED",
        Wildcard(_) | QualifiedWildcard(..) => "a * within an expression",
        _ => "this kind of expression",
    }
}
