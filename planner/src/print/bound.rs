//! Bound expressions, for EXPLAIN and errors.

use std::fmt::{self, Write};

use recursive::recursive;

use super::{BRIEF_BYTES, NAME_BYTES, Sql, Syntax, is_operator};
use crate::bind::{IF_MATCHED, IS_FOUND, OR_UNKNOWN};
use crate::expr::{ExprId, Exprs, Kind, Named, Over};
use crate::functions::printed;
use crate::window;

impl Exprs {
    pub fn sql(&self, id: ExprId) -> String {
        Bound { exprs: self, id, brief: false, nested: false }.to_sql(4 * NAME_BYTES)
    }

    /// Leaves out the arguments of the aggregates and list functions inside, which EXPLAIN gives lines of their own.
    pub fn brief(&self, id: ExprId) -> String {
        Bound { exprs: self, id, brief: true, nested: false }.to_sql(BRIEF_BYTES)
    }

    /// Whether EXPLAIN gives `id` a line of its own.
    pub fn is_notable(&self, id: ExprId) -> bool {
        let cheap = |name| ["len", "list_extract", "list_value", IF_MATCHED].contains(&name) || is_operator(name);
        match &self[id].kind {
            Kind::Call(function) => !cheap(function.name) && self[id].arguments.iter().any(|it| self[*it].ty.is_list()),
            kind => matches!(kind, Kind::Aggregate(_) | Kind::Window(_)),
        }
    }
}

#[derive(Clone, Copy)]
struct Bound<'a> {
    exprs: &'a Exprs,
    id: ExprId,
    brief: bool,
    nested: bool,
}

impl Bound<'_> {
    fn part(&self, id: ExprId) -> Self {
        Self { id, nested: true, ..*self }
    }

    fn parts(&self, ids: &[ExprId]) -> Vec<Self> {
        ids.iter().map(|id| self.part(*id)).collect()
    }

    /// What is printed in place of a cast that only widens, as the user seldom wrote one.
    fn widened(&self) -> Option<Self> {
        let node = &self.exprs[self.id];
        let value = *node.arguments.first().filter(|_| matches!(node.kind, Kind::Cast { .. }))?;
        (self.nested && self.exprs[value].ty.unify(&node.ty).as_ref() == Some(&node.ty)).then(|| self.part(value))
    }
}

impl Syntax for Bound<'_> {
    #[recursive]
    fn write(&self, out: &mut Sql) -> fmt::Result {
        let node = &self.exprs[self.id];
        let label = node.label.as_deref().unwrap_or_default();
        let elided = self.brief && self.nested && self.exprs.is_notable(self.id);
        match &node.kind {
            Kind::Literal(literal) => write!(out, "{literal}"),
            Kind::Constant(scalar) if node.ty.is_temporal() || node.ty.is_decimal() => {
                let text = self.exprs.array(&[self.id], &node.ty).and_then(|it| printed(&it).ok());
                let quote = if node.ty.is_temporal() { "'" } else { "" };
                write!(out, "{quote}{}{quote}", text.map_or_else(|| scalar.to_string(), |it| it.value(0).into()))
            }
            Kind::Constant(scalar) => write!(out, "{scalar}"),
            Kind::Column { .. } | Kind::Argument { .. } => out.write_str(label),
            Kind::Lambda { .. } => out.after(&format!("lambda {label}: "), &self.part(node.arguments[0])),
            Kind::Call(Named { name: IF_MATCHED | OR_UNKNOWN, .. }) => self.part(node.arguments[0]).write(out),
            Kind::Call(Named { name: IS_FOUND, .. }) => {
                out.is_among(&self.parts(&node.arguments[..node.arguments.len() - 1]))
            }
            Kind::Member(_) => out.is_among(&self.parts(&node.arguments)),
            Kind::Grouping => out.call("grouping", &self.parts(&node.arguments)),
            Kind::Analytic(function) => out.call(function.name, &self.parts(&node.arguments)),
            Kind::Window(window) => {
                let parts = window.parts(&node.arguments);
                Self { id: parts.function, ..*self }.write(out)?;
                if elided {
                    return out.write_str(" OVER (...)");
                }
                let order = self.parts(parts.order).into_iter().zip(window.order.iter().copied());
                out.over(&self.parts(parts.partition), order)?;
                out.frame(window.frame, &self.parts(parts.limits))
            }
            Kind::Call(function) if elided => write!(out, "{}(...)", function.name),
            Kind::Call(function) => out.call(function.name, &self.parts(&node.arguments)),
            Kind::Unnest => out.call("unnest", &self.parts(&node.arguments)),
            Kind::Cast { lenient } => match self.widened() {
                Some(value) => value.write(out),
                None => out.cast(&self.part(node.arguments[0]), &node.ty, *lenient),
            },
            Kind::Case => out.case(&self.parts(&node.arguments)),
            Kind::Subquery(_) if self.brief => out.write_str("(SELECT ...)"),
            Kind::Subquery(operator) => write!(out, "#{}", operator.index()),
            Kind::Aggregate(aggregate) => {
                let parts = aggregate.parts(&node.arguments);
                write!(
                    out,
                    "{}{}(",
                    if aggregate.over == Over::Lists { "list_" } else { "" },
                    aggregate.function.name
                )?;
                if elided && node.arguments.iter().any(|id| !self.exprs[*id].arguments.is_empty()) {
                    return out.write_str("...)");
                }
                let lead = if aggregate.distinct { "DISTINCT " } else { "" };
                let arguments = self.parts(&[parts.inputs, parts.constants].concat());
                out.list(if arguments.is_empty() { "*" } else { lead }, &arguments, "")?;
                let directions = aggregate.order.iter().flatten().copied();
                out.order(" ORDER BY ", self.parts(parts.keys).into_iter().zip(directions))?;
                out.write_str(if aggregate.from_top { " DESC)" } else { ")" })?;
                out.filter(parts.filter.map(|filter| self.part(filter)))
            }
        }
    }

    fn function(&self) -> Option<&str> {
        self.exprs.call(self.widened().unwrap_or(*self).id).map(|(name, _)| name)
    }
}

impl Sql {
    /// A frame that is not the usual one, with a bound by value as its limit; then the closing parenthesis.
    fn frame<S: Syntax>(&mut self, frame: [window::Bound; 2], limits: &[S]) -> fmt::Result {
        use window::Bound::*;
        if !matches!(frame, [Unbounded, Groups(0)] | [Unbounded, Unbounded]) {
            let mut limits = limits.chunks(2);
            let side = |offset: i64| if offset < 0 { "PRECEDING" } else { "FOLLOWING" };
            for (lead, bound) in [" BETWEEN ", " AND "].into_iter().zip(frame) {
                match bound {
                    Unbounded => write!(self, "{lead}UNBOUNDED"),
                    Rows(0) => write!(self, "{lead}CURRENT ROW"),
                    Groups(0) => write!(self, "{lead}CURRENT GROUP"),
                    Rows(offset) => write!(self, "{lead}{} {}", offset.abs(), side(offset)),
                    Groups(offset) => write!(self, "{lead}{} GROUPS {}", offset.abs(), side(offset)),
                    Value => limits.next().map_or(Ok(()), |pair| self.after(lead, &pair[1])),
                }?;
            }
        }
        self.write_str(")")
    }
}
