//! Expressions as SQL: unbound ones to name columns, bound ones for EXPLAIN.

mod bound;
mod written;

use std::fmt::{self, Display, Formatter, Write};

use crate::expr::Direction;
use crate::query::Literal;
use crate::types::SqlType;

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

    fn filter<S: Syntax>(&mut self, filter: Option<S>) -> fmt::Result {
        filter.map_or(Ok(()), |filter| self.list(" FILTER (WHERE ", &[filter], ")"))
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
