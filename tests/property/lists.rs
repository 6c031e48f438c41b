//! List expressions, each both as SQL and as the values that it must give.

use std::cmp::Ordering;

use rand::prelude::*;

use super::data::{Spread, Table, Type};
use super::naive::{self, Direction};
use crate::support::Value::{self, Bool, Double, Integer, List, Null};

/// An expression, and its value in each row.
pub struct Column {
    pub sql: String,
    pub values: Vec<Value>,
    /// Zero where no arithmetic can round.
    pub tolerance: f64,
}

#[derive(Clone)]
pub struct Lists {
    pub sql: String,
    pub ty: Type,
    pub rows: Vec<Option<Vec<Value>>>,
}

pub type Comparison = (&'static str, fn(Ordering) -> bool);

pub const ABOVE: Comparison = (">", Ordering::is_gt);
pub const COMPARISONS: [Comparison; 4] =
    [ABOVE, ("<=", Ordering::is_le), ("<>", Ordering::is_ne), (">=", Ordering::is_ge)];

/// An aggregate: its name, its arguments after the first, and what it makes of some values.
pub struct Aggregate {
    pub name: &'static str,
    pub arguments: String,
    pub tolerance: f64,
    percent: usize,
    evaluate: fn(&[Value], usize) -> Value,
}

const ROUNDING: f64 = 1e-9;

impl Aggregate {
    pub fn named(name: &'static str, percent: usize) -> Self {
        let (tolerance, evaluate): (_, fn(&[Value], usize) -> Value) = match name {
            "count" => (0.0, |values, _| Integer(naive::count(values) as i128)),
            "min" => (0.0, |values, _| naive::quantile_disc(values, 0)),
            "max" => (0.0, |values, _| naive::quantile_disc(values, 100)),
            "first" => (0.0, |values, _| naive::element(values, 1)),
            "last" => (0.0, |values, _| naive::element(values, -1)),
            "quantile_disc" => (0.0, naive::quantile_disc),
            "mode" => (0.0, |values, _| naive::mode(values)),
            "sum" => (0.0, |values, _| naive::sum(values)),
            "median" => (0.0, |values, _| naive::median(values)),
            "quantile_cont" => (ROUNDING, naive::quantile_cont),
            "avg" => (ROUNDING, |values, _| naive::average(values)),
            "mad" => (ROUNDING, |values, _| naive::mad(values)),
            "var_pop" => (ROUNDING, |values, _| naive::variance(values, 0)),
            "var_samp" => (ROUNDING, |values, _| naive::variance(values, 1)),
            other => panic!("no naive form of {other}"),
        };
        let arguments =
            if name.starts_with("quantile") { format!(", {}", percent as f64 / 100.0) } else { String::new() };
        Self { name, arguments, tolerance, percent, evaluate }
    }

    pub fn of(&self, values: &[Value]) -> Value {
        (self.evaluate)(values, self.percent)
    }

    /// One that is defined for all of `lists`.
    pub fn random(lists: &Lists, rng: &mut StdRng) -> Self {
        let mut names = vec!["count", "min", "max", "first", "last", "quantile_disc"];
        if lists.ty != Type::Text {
            names.extend(["median", "median", "avg"]);
        }
        if lists.is_moderate() {
            names.extend(["sum", "quantile_cont", "mad", "var_pop", "var_samp"]);
        } else if matches!(lists.ty, Type::Float | Type::Double) {
            names.push("sum");
        }
        Self::named(names.choose(rng).unwrap(), rng.random_range(0..=100))
    }
}

impl Lists {
    pub fn of(table: &Table) -> Self {
        Self { sql: "xs".into(), ty: table.shape.ty, rows: table.xs.clone() }
    }

    fn items(&self) -> impl Iterator<Item = &Value> {
        self.rows.iter().flatten().flatten().filter(|value| **value != Null)
    }

    /// Numbers on which arithmetic neither overflows nor cancels.
    fn is_moderate(&self) -> bool {
        self.ty != Type::Text && self.items().all(|value| naive::number(value).abs() < 1e10)
    }

    pub fn some_item(&self, rng: &mut StdRng) -> Value {
        self.items().choose(rng).cloned().unwrap_or_else(|| Spread::Narrow.draw(self.ty, rng))
    }

    /// `form` is SQL in which `$` stands for these lists; `make` is given each list and its row.
    fn then(&self, form: &str, ty: Type, make: impl Fn(&[Value], usize) -> Vec<Value>) -> Self {
        let rows = self.rows.iter().enumerate().map(|(row, list)| list.as_ref().map(|list| make(list, row)));
        Self { sql: form.replace('$', &self.sql), ty, rows: rows.collect() }
    }

    /// `make` is given each element, its one-based position, and its row.
    fn transform(&self, body: &str, ty: Type, make: impl Fn(&Value, i128, usize) -> Value) -> Self {
        let each = |list: &[Value], row| list.iter().zip(1..).map(|(x, i)| make(x, i, row)).collect();
        self.then(&format!("list_transform($, lambda x, i: {body})"), ty, each)
    }

    fn filter(&self, form: &str, keeps: impl Fn(&Value, i128, usize) -> bool) -> Self {
        let kept = |list: &[Value], row| {
            list.iter().zip(1..).filter(|(x, i)| keeps(x, *i, row)).map(|(x, _)| x.clone()).collect()
        };
        self.then(form, self.ty, kept)
    }

    pub fn compared(&self, (operator, test): Comparison, bound: &Value) -> Self {
        let form = format!("list_filter($, lambda x: x {operator} {})", self.ty.literal(bound));
        self.filter(&form, |x, _, _| naive::holds(x, test, bound))
    }

    pub fn compared_with_own(&self, (operator, test): Comparison, aggregate: &'static str) -> Self {
        let own = self.aggregate(&Aggregate::named(aggregate, 50));
        let form = format!("list_filter($, lambda x: x {operator} {})", own.sql);
        self.filter(&form, |x, _, row| naive::holds(x, test, &own.values[row]))
    }

    pub fn sorted(&self, direction: Direction) -> Self {
        self.then(&format!("list_sort($, {})", sort_arguments(direction)), self.ty, |list, _| direction.sort(list))
    }

    pub fn graded(&self, direction: Direction) -> Self {
        let grade = |list: &[Value], _| direction.grade(list).into_iter().map(|at| Integer(at as i128 + 1)).collect();
        self.then(&format!("list_grade_up($, {})", sort_arguments(direction)), Type::BIGINT, grade)
    }

    pub fn sliced(&self, from: i128, to: i128) -> Self {
        self.then(&format!("$[{from}:{to}]"), self.ty, |list, _| naive::slice(list, from, to))
    }

    pub fn trimmed(&self) -> Self {
        let trim = |list: &[Value], _| Direction::UP.sort(list)[list.len() / 10..list.len() - list.len() / 10].to_vec();
        self.then("list_sort($)[len($) // 10 + 1 : len($) - len($) // 10]", self.ty, trim)
    }

    pub fn distinct(&self) -> Self {
        self.then("list_sort(list_distinct($))", self.ty, |list, _| naive::distinct(list))
    }

    pub fn followed_by(&self, other: &Self) -> Self {
        let rows = self.rows.iter().zip(&other.rows).map(|(a, b)| Some(a.iter().chain(b).flatten().cloned().collect()));
        Self { sql: format!("list_concat({}, {})", self.sql, other.sql), ty: self.ty, rows: rows.collect() }
    }

    pub fn running_sums(&self) -> Self {
        let step = |total: &mut Value, x: &Value| {
            *total = naive::add(total, x);
            Some(if *x == Null { Null } else { total.clone() })
        };
        self.then("list_cumsum($)", self.ty.of_sum(), |list, _| list.iter().scan(Null, step).collect())
    }

    /// Another step, which may read the table's `k` and `xs` where there is a table.
    pub fn random_step(&self, table: Option<&Table>, rng: &mut StdRng) -> Self {
        std::iter::repeat_with(|| self.try_step(table, rng)).flatten().next().unwrap()
    }

    fn try_step(&self, table: Option<&Table>, rng: &mut StdRng) -> Option<Self> {
        let (comparison @ (operator, test), item) = (*COMPARISONS.choose(rng)?, self.some_item(rng));
        let direction = Direction { descending: rng.random(), nulls_first: rng.random() };
        let (literal, n) = (self.ty.literal(&item), rng.random_range(2..6));
        let integers = self.ty.range().is_some() && self.is_moderate();
        let on_integer =
            |x: &Value, make: &dyn Fn(i128) -> i128| if let Integer(x) = x { Integer(make(*x)) } else { Null };
        let next = match (rng.random_range(0..21), table) {
            (0 | 1, _) => self.compared(comparison, &item),
            (2, _) if self.ty != Type::Text => self.compared_with_own(comparison, ["median", "avg"].choose(rng)?),
            (3, _) => self
                .filter(&format!("[x FOR x, i IN $ IF i % {n} <> 1 OR x IS NULL]"), |x, i, _| i % n != 1 || *x == Null),
            (4, _) => {
                let form =
                    format!("list_where($, list_transform($, lambda x: coalesce(x {operator} {literal}, true)))");
                self.filter(&form, |x, _, _| *x == Null || naive::holds(x, test, &item))
            }
            (5 | 6, _) => self.sorted(direction),
            (7, _) => self.graded(direction),
            (8, _) => self.then("list_reverse($)", self.ty, |list, _| list.iter().rev().cloned().collect()),
            (9, _) => self.sliced(rng.random_range(-6..5), *[-n, -1, 0, n, 40].choose(rng)?),
            (10, _) => self.trimmed(),
            (11, _) => self.distinct(),
            (12, _) if self.is_moderate() || matches!(self.ty, Type::Float | Type::Double) => self.running_sums(),
            (13, _) => self.transform(&format!("coalesce(x, {literal})"), self.ty, |x, _, _| {
                if *x == Null { &item } else { x }.clone()
            }),
            (14, _) => {
                let body = format!("CASE WHEN x {operator} {literal} THEN x END");
                self.transform(&body, self.ty, |x, _, _| if naive::holds(x, test, &item) { x.clone() } else { Null })
            }
            (15, _) if self.is_moderate() => self.transform("abs(x::DOUBLE) - i", Type::Double, |x, i, _| match x {
                Null => Null,
                x => Double(naive::number(x).abs() - i as f64),
            }),
            // Safe only because of the filter before it.
            (16, _) if integers => {
                let nonzero = self.compared(("<>", Ordering::is_ne), &Integer(0));
                nonzero.transform("1000 // x::BIGINT", Type::BIGINT, |x, _, _| on_integer(x, &|x| 1000 / x))
            }
            (17, Some(table)) if integers => {
                let body = format!("x::BIGINT % {n} * k + i");
                self.transform(&body, Type::BIGINT, |x, i, row| on_integer(x, &|x| x % n * table.k[row] + i))
            }
            (18, Some(table)) => self.then("$[k:-2]", self.ty, |list, row| naive::slice(list, table.k[row], -2)),
            (19, Some(table)) => self.transform("xs[i + k]", table.shape.ty, |_, i, row| {
                table.xs[row].as_ref().map_or(Null, |xs| naive::element(xs, i + table.k[row]))
            }),
            (20, Some(table)) if self.ty == table.shape.ty => self.followed_by(&Self::of(table)),
            _ => return None,
        };
        assert!(next.items().all(|value| next.ty.holds(value)), "{} overflows", next.sql);
        Some(next)
    }

    fn each(&self, form: &str, tolerance: f64, make: impl Fn(&[Value]) -> Value) -> Column {
        let values = self.rows.iter().map(|list| list.as_deref().map_or(Null, &make)).collect();
        Column { sql: form.replace('$', &self.sql), values, tolerance }
    }

    pub fn whole(&self) -> Column {
        self.each("$", 0.0, |list| List(list.to_vec()))
    }

    pub fn unnested(&self) -> Column {
        let values = self.rows.iter().flatten().flatten().cloned().collect();
        Column { sql: format!("unnest({})", self.sql), values, tolerance: 0.0 }
    }

    pub fn aggregate(&self, aggregate: &Aggregate) -> Column {
        self.each(&format!("list_{}(${})", aggregate.name, aggregate.arguments), aggregate.tolerance, |list| {
            aggregate.of(list)
        })
    }

    /// A running maximum that starts again from `bound` at each NULL, so that order matters.
    pub fn folded(&self, bound: &Value) -> Column {
        let form = format!(
            "list_reduce($, lambda a, x: CASE WHEN x > a THEN x WHEN x IS NULL THEN {0} ELSE a END, {0})",
            self.ty.literal(bound)
        );
        let step = |a: Value, x: &Value| match x {
            Null => bound.clone(),
            x if naive::order(x, &a).is_gt() => x.clone(),
            _ => a,
        };
        self.each(&form, 0.0, |list| list.iter().fold(bound.clone(), step))
    }

    pub fn random_ending(&self, rng: &mut StdRng) -> Column {
        let (item, index) = (self.some_item(rng), rng.random_range(-4..5));
        let position = |list: &[Value]| list.iter().position(|x| naive::holds(x, Ordering::is_eq, &item));
        let literal = self.ty.literal(&item);
        match rng.random_range(0..16) {
            0..3 => self.whole(),
            3 => self.each("len($)", 0.0, |list| Integer(list.len() as i128)),
            4 => self.each(&format!("$[{index}]"), 0.0, |list| naive::element(list, index)),
            5 => self.each("list_unique($)", 0.0, |list| Integer(naive::distinct(list).len() as i128)),
            6 => self.each(&format!("list_contains($, {literal})"), 0.0, |list| Bool(position(list).is_some())),
            7 => self.each(&format!("list_position($, {literal})"), 0.0, |list| {
                position(list).map_or(Null, |at| Integer(at as i128 + 1))
            }),
            8 => self.folded(&item),
            _ => self.aggregate(&Aggregate::random(self, rng)),
        }
    }
}

fn sort_arguments(direction: Direction) -> String {
    let (order, nulls) =
        (if direction.descending { "DESC" } else { "ASC" }, if direction.nulls_first { "FIRST" } else { "LAST" });
    format!("'{order}', 'NULLS {nulls}'")
}
