//! Expressions as SQL: unbound ones to name columns, bound ones for EXPLAIN.

use std::fmt::{self, Display, Formatter, Write};

use recursive::recursive;

use crate::bind::{IF_MATCHED, IS_FOUND, OR_UNKNOWN};
use crate::expr::{Direction, ExprId, Exprs, Kind, Named, Over};
use crate::functions::printed;
use crate::query::{Call, Expr, ExprKind, FrameBound, FrameUnits, Literal, SortKey, Window};
use crate::types::SqlType;
use crate::window;

const NAME_BYTES: usize = 256;
const BRIEF_BYTES: usize = 100;

/// Text that refuses to grow past a limit, which also ends the walk of an expression with many shared parts.
struct Sql {
    text: String,
    limit: usize,
}

impl Write for Sql {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(self.limit.saturating_sub(self.text.len()));
        self.text.push_str(&text[..fits]);
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

trait Syntax: Sized {
    fn write(&self, out: &mut Sql) -> fmt::Result;

    /// The function that this calls, if any.
    fn function(&self) -> Option<&str>;

    fn to_sql(&self, limit: usize) -> String {
        let mut out = Sql { text: String::with_capacity(BRIEF_BYTES), limit };
        let complete = self.write(&mut out).is_ok();
        if complete { out.text } else { out.text + "..." }
    }
}

pub fn is_operator(name: &str) -> bool {
    !name.starts_with(char::is_alphabetic)
        || name.starts_with("is ")
        || ["and", "or", "not", "between", "in", "like", "ilike"].contains(&name)
}

impl Sql {
    fn list<S: Syntax>(&mut self, open: &str, items: &[S], close: &str) -> fmt::Result {
        self.write_str(open)?;
        for (index, item) in items.iter().enumerate() {
            self.after(if index == 0 { "" } else { ", " }, item)?;
        }
        self.write_str(close)
    }

    fn after(&mut self, lead: &str, item: &impl Syntax) -> fmt::Result {
        self.write_str(lead)?;
        item.write(self)
    }

    fn operand<S: Syntax>(&mut self, lead: &str, operand: &S) -> fmt::Result {
        self.write_str(lead)?;
        match operand.function().is_some_and(is_operator) {
            true => self.list("(", std::slice::from_ref(operand), ")"),
            false => operand.write(self),
        }
    }

    fn call<S: Syntax>(&mut self, name: &str, arguments: &[S]) -> fmt::Result {
        match (name, arguments) {
            ("list_value", _) => self.list("[", arguments, "]"),
            ("list_extract", [list, index]) => {
                self.operand("", list)?;
                self.after("[", index)?;
                self.write_str("]")
            }
            ("list_slice", [list, first, last]) => {
                self.operand("", list)?;
                self.after("[", first)?;
                self.after(":", last)?;
                self.write_str("]")
            }
            ("-", [a]) => self.operand("-", a),
            ("not", [a]) => self.operand("NOT ", a),
            ("between", [a, low, high]) => {
                self.operand("", a)?;
                self.operand(" BETWEEN ", low)?;
                self.operand(" AND ", high)
            }
            (_, [a, rest @ ..]) if is_operator(name) => {
                self.operand("", a)?;
                write!(self, " {}", name.to_uppercase())?;
                if name == "in" {
                    self.list(" (", rest, ")")
                } else {
                    rest.iter().try_for_each(|b| self.operand(" ", b))
                }
            }
            _ => {
                self.write_str(name)?;
                self.list("(", arguments, ")")
            }
        }
    }

    fn case<S: Syntax>(&mut self, parts: &[S]) -> fmt::Result {
        self.write_str("CASE")?;
        for arm in parts.chunks(2) {
            self.after(if arm.len() == 2 { " WHEN " } else { " ELSE " }, &arm[0])?;
            arm[1..].iter().try_for_each(|result| self.after(" THEN ", result))?;
        }
        self.write_str(" END")
    }

    fn is_among<S: Syntax>(&mut self, values: &[S]) -> fmt::Result {
        if let [value] = values { self.operand("", value) } else { self.list("(", values, ")") }?;
        self.write_str(" IN (SELECT ...)")
    }

    fn cast(&mut self, value: &impl Syntax, to: &SqlType, lenient: bool) -> fmt::Result {
        self.after(if lenient { "TRY_CAST(" } else { "CAST(" }, value)?;
        write!(self, " AS {to})")
    }

    fn order<S: Syntax>(&mut self, lead: &str, keys: impl Iterator<Item = (S, Direction)>) -> fmt::Result {
        for (index, (key, direction)) in keys.enumerate() {
            self.after(if index == 0 { lead } else { ", " }, &key)?;
            write!(self, "{direction}")?;
        }
        Ok(())
    }

    /// All of a window but its frame and the closing parenthesis.
    fn over<S: Syntax>(&mut self, partition: &[S], order: impl Iterator<Item = (S, Direction)>) -> fmt::Result {
        self.list(if partition.is_empty() { " OVER (" } else { " OVER (PARTITION BY " }, partition, "")?;
        self.order(if partition.is_empty() { "ORDER BY " } else { " ORDER BY " }, order)
    }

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

    fn filter<S: Syntax>(&mut self, filter: Option<S>) -> fmt::Result {
        filter.map_or(Ok(()), |filter| self.list(" FILTER (WHERE ", &[filter], ")"))
    }
}

impl Expr {
    /// The name of a column that has no alias. A field keeps its own.
    pub(crate) fn default_name(&self) -> String {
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

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Decimal { digits, scale } => {
                let scale = usize::from(*scale);
                let text = format!("{:01$}", digits.unsigned_abs(), scale + 1);
                let (whole, fraction) = text.split_at(text.len() - scale);
                write!(f, "{}{whole}.{fraction:0<1}", if *digits < 0 { "-" } else { "" })
            }
            Self::Double(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
        }
    }
}

/// As it follows a sort key: nothing for the default.
impl Display for Direction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(if self.descending { " DESC" } else { "" })?;
        f.write_str(if self.nulls_first { " NULLS FIRST" } else { "" })
    }
}
