//! Expressions as they were written, which name their columns.

use std::fmt::{self, Write};

use recursive::recursive;

use super::{NAME_BYTES, Sql, Syntax};
use crate::expr::Direction;
use crate::query::{Call, Expr, ExprKind, FrameBound, FrameUnits, Literal, SortKey, Window};
use crate::types::SqlType;

impl Expr {
    /// The name of a column that has no alias. A field keeps its own.
    pub fn default_name(&self) -> String {
        if let ExprKind::Call(call) = &*self.kind
            && let ("struct_extract", [_, key]) = (call.name.text.as_str(), &call.arguments[..])
            && let ExprKind::Literal(Literal::Text(field)) = &*key.kind
        {
            return field.clone();
        }
        self.to_sql(NAME_BYTES)
    }
}

impl SortKey {
    pub(crate) fn direction(&self) -> Direction {
        Direction { descending: self.descending, nulls_first: self.nulls_first }
    }
}

fn keys(keys: &[SortKey]) -> impl Iterator<Item = (&Expr, Direction)> {
    keys.iter().map(|key| (&key.expr, key.direction()))
}

impl Syntax for &Expr {
    #[recursive]
    fn write(&self, out: &mut Sql) -> fmt::Result {
        match &*self.kind {
            ExprKind::Column { table: Some(table), name } => write!(out, "{}.{}", table.text, name.text),
            ExprKind::Column { name, .. } => out.write_str(&name.text),
            ExprKind::Ordinal(position) => write!(out, "{position}"),
            ExprKind::Literal(literal) => write!(out, "{literal}"),
            ExprKind::Parameter { number, .. } => write!(out, "${number}"),
            ExprKind::Star => out.write_str("*"),
            ExprKind::Call(call) => out.written_call(call, false),
            ExprKind::Over { call, ignore_nulls, window } => {
                out.written_call(call, *ignore_nulls)?;
                out.written_window(window)
            }
            ExprKind::Lambda { parameters, body } => {
                let names: Vec<_> = parameters.iter().map(|name| name.text.as_str()).collect();
                out.after(&format!("lambda {}: ", names.join(", ")), &body)
            }
            ExprKind::Case { arms, otherwise } => {
                out.case(&Vec::from_iter(arms.iter().flat_map(|(when, then)| [when, then]).chain(otherwise)))
            }
            ExprKind::Cast { expr, to, lenient } => out.cast(&expr, &SqlType::of(to), *lenient),
            ExprKind::Subquery(_) => out.write_str("(SELECT ...)"),
            ExprKind::InSubquery { value, .. } => out.is_among(&[value]),
            ExprKind::Grouped { expr, filter, order_by } => {
                expr.write(out)?;
                out.filter(filter.as_ref())?;
                out.order(" ORDER BY ", keys(order_by))
            }
        }
    }

    fn function(&self) -> Option<&str> {
        if let ExprKind::Call(call) = &*self.kind { Some(&call.name.text) } else { None }
    }
}

impl Sql {
    fn written_call(&mut self, call: &Call, ignore_nulls: bool) -> fmt::Result {
        let (name, arguments) = (call.name.text.to_lowercase(), Vec::from_iter(&call.arguments));
        if call.distinct || ignore_nulls || !call.order_by.is_empty() {
            self.write_str(&name)?;
            self.list(if call.distinct { "(DISTINCT " } else { "(" }, &arguments, "")?;
            self.order(" ORDER BY ", keys(&call.order_by))?;
            self.write_str(if ignore_nulls { " IGNORE NULLS)" } else { ")" })?;
        } else {
            self.call(&name, &arguments)?;
        }
        if !call.within_group.is_empty() {
            self.order(" WITHIN GROUP (ORDER BY ", keys(&call.within_group))?;
            self.write_str(")")?;
        }
        self.filter(call.filter.as_ref())
    }

    fn written_window(&mut self, Window { partition_by, order_by, frame }: &Window) -> fmt::Result {
        self.over(&Vec::from_iter(partition_by), keys(order_by))?;
        let Some(frame) = frame else { return self.write_str(")") };
        let units = match frame.units {
            FrameUnits::Rows => "ROWS",
            FrameUnits::Range => "RANGE",
            FrameUnits::Groups => "GROUPS",
        };
        write!(self, "{}{units}", if partition_by.is_empty() && order_by.is_empty() { "" } else { " " })?;
        for (lead, bound, side) in [(" BETWEEN ", &frame.start, "PRECEDING"), (" AND ", &frame.end, "FOLLOWING")] {
            match bound {
                FrameBound::Unbounded => write!(self, "{lead}UNBOUNDED {side}"),
                FrameBound::Preceding(offset) => self.list(lead, &[offset], " PRECEDING"),
                FrameBound::CurrentRow => write!(self, "{lead}CURRENT ROW"),
                FrameBound::Following(offset) => self.list(lead, &[offset], " FOLLOWING"),
            }?;
        }
        self.write_str(")")
    }
}
