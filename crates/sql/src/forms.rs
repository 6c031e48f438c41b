//! The syntax of text, time and structs, which becomes calls.

use arrow::datatypes::{DataType, IntervalUnit};
use segfuse_ir::Result;
use segfuse_planner::query::{Expr, ExprKind, Literal, Name};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, TrimWhereField};

use crate::expr::{call, literal, negate_if, node};
use crate::translator::Translator;

/// A name as a constant.
fn quoted(name: Name) -> Expr {
    literal(Literal::Text(name.text), &name.place)
}

pub(crate) fn field(whole: Expr, name: Name) -> Expr {
    let place = name.place.clone();
    call("struct_extract", vec![whole, quoted(name)], place)
}

impl Translator<'_> {
    /// Nothing if `expr` is none of these forms.
    pub(crate) fn special_form(&mut self, expr: &ast::Expr) -> Result<Option<Expr>> {
        use ast::Expr::*;
        Ok(Some(match expr {
            Like { negated, any: false, expr, pattern, escape_char } => {
                negate_if(*negated, self.like("like", expr, pattern, escape_char.as_deref())?)
            }
            ILike { negated, any: false, expr, pattern, escape_char } => {
                negate_if(*negated, self.like("ilike", expr, pattern, escape_char.as_deref())?)
            }
            SimilarTo { negated, expr, pattern, escape_char: None } => {
                negate_if(*negated, self.infix("regexp_full_match", expr, &["SIMILAR"], &[pattern])?)
            }
            Position { expr, r#in } => {
                let (place, part) = (self.seek(&["POSITION"]), self.expr(expr)?);
                call("strpos", vec![self.expr(r#in)?, part], place)
            }
            Substring { expr, substring_from, substring_for, .. } => {
                let (place, text) = (self.seek(&["SUBSTRING", "SUBSTR"]), self.expr(expr)?);
                let start = self.optional(substring_from.as_deref())?;
                let length = self.optional(substring_for.as_deref())?;
                let start = start.or_else(|| length.is_some().then(|| literal(Literal::Integer(1), &place)));
                call("substring", [text].into_iter().chain(start).chain(length).collect(), place)
            }
            Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    Some(TrimWhereField::Both) | None => "trim",
                };
                let (place, before) = (self.seek(&["TRIM"]), self.optional(trim_what.as_deref())?);
                let (text, after) = (self.expr(expr)?, self.exprs(trim_characters.as_deref().unwrap_or_default())?);
                call(name, [text].into_iter().chain(before).chain(after).collect(), place)
            }
            Extract { field, expr, .. } => {
                let place = self.seek(&["EXTRACT"]);
                let part = Literal::Text(field.to_string().trim_matches('\'').to_lowercase());
                call("date_part", vec![literal(part, &place), self.expr(expr)?], place)
            }
            AtTimeZone { timestamp, time_zone } => {
                let (value, place) = (self.expr(timestamp)?, self.seek(&["AT"]));
                call("timezone", vec![self.expr(time_zone)?, value], place)
            }
            Interval(interval) => self.interval(interval)?,
            Tuple(values) => {
                let place = self.seek(&["("]);
                call("row", self.exprs(values)?, place)
            }
            Dictionary(fields) => {
                let (place, mut arguments) = (self.seek(&["{"]), vec![]);
                for ast::DictionaryField { key, value } in fields {
                    arguments.extend([quoted(self.name(key)), self.expr(value)?]);
                }
                call("struct_pack", arguments, place)
            }
            _ => return Ok(None),
        }))
    }

    /// The arguments of `struct_pack`, as names and values in turn. A column gives its own name.
    pub(crate) fn named_values(&mut self, arguments: &[FunctionArg]) -> Result<Vec<Expr>> {
        let mut named = vec![];
        for argument in arguments {
            match argument {
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }
                | FunctionArg::Unnamed(FunctionArgExpr::Expr(value @ ast::Expr::Identifier(name))) => {
                    named.extend([quoted(self.name(name)), self.expr(value)?]);
                }
                _ => named.extend(self.arguments(std::slice::from_ref(argument))?),
            }
        }
        Ok(named)
    }

    fn like(&mut self, name: &str, text: &ast::Expr, pattern: &ast::Expr, escape: Option<&ast::Expr>) -> Result<Expr> {
        match escape {
            Some(escape) => self.infix(&format!("{name}_escape"), text, &[name], &[pattern, escape]),
            None => self.infix(name, text, &[name], &[pattern]),
        }
    }

    /// A constant interval becomes a cast of its text, and any other a call such as `to_hours(n)`.
    fn interval(&mut self, interval: &ast::Interval) -> Result<Expr> {
        let ast::Interval { value, leading_field, leading_precision, last_field, fractional_seconds_precision } =
            interval;
        let place = self.seek(&["INTERVAL"]);
        if leading_precision.or(*fractional_seconds_precision).is_some() || last_field.is_some() {
            return Err(self.unsupported("an INTERVAL with a precision or a range of units"));
        }
        let cast = |expr, to| node(ExprKind::Cast { expr, to, lenient: false }, place.clone());
        let interval = |text| cast(text, DataType::Interval(IntervalUnit::MonthDayNano));
        let count = self.expr(value)?;
        let Some(unit) = leading_field else { return Ok(interval(count)) };
        let unit = unit.to_string().to_lowercase();
        let constant = match &*count.kind {
            ExprKind::Literal(Literal::Integer(count)) => Some(*count),
            ExprKind::Literal(Literal::Text(text)) => text.trim().parse().ok(),
            _ => None,
        };
        if let Some(count) = constant {
            return Ok(interval(literal(Literal::Text(format!("{count} {unit}")), &place)));
        }
        let (unit, count) = (unit.trim_end_matches('s'), cast(count, DataType::Float64));
        let whole = || cast(call("trunc", vec![count.clone()], place.clone()), DataType::Int64);
        let count = if ["second", "millisecond"].contains(&unit) { count.clone() } else { whole() };
        Ok(call(&format!("to_{unit}s"), vec![count], place))
    }
}
