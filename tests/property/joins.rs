//! Joins of a table to a part of itself, by nested loops.

use std::cmp::Ordering;

use rand::prelude::*;

use super::Case;
use super::data::{Shape, Spread, Table, Type, batch, cut, random_column};
use super::lists::Column;
use super::naive;
use crate::support::Value::{self, Bool, Integer, List, Null};

/// A row of each side, either of which may be missing.
type Pair = [Option<usize>; 2];

/// Its SQL, and whether it holds of a left and a right row.
type Condition<'a> = (&'a str, &'a dyn Fn(usize, usize) -> bool);

pub fn random_case(rng: &mut StdRng) -> Case {
    let (len, ty) = (*[0, 1, 8, 40, 40, 150].choose(rng).unwrap(), Type::random(rng));
    let lengths = (0..len).map(|_| rng.random_range(0..4)).collect();
    let table = Table::new(Shape { lengths, ..Shape::random(rng) }, rng);
    let a = random_column(ty, *[Spread::Narrow, Spread::Extreme].choose(rng).unwrap(), len, rng);
    let mut b = a.clone();
    b.shuffle(rng);
    let ids: Vec<_> = (0..len as i128).map(Integer).collect();
    let lists = segfuse::arrow::compute::concat_batches(&table.batches[0].schema(), &table.batches).unwrap();
    let [k, xs] = [0, 1].map(|column| lists.column(column).clone());
    let rows =
        batch([("id", Type::INTEGER.array(&ids)), ("a", ty.array(&a)), ("b", ty.array(&b)), ("k", k), ("xs", xs)]);
    let (batches, step) = (cut(&rows, rng), rng.random_range(1..4));
    let (right, right_rows) = (format!("(FROM t WHERE id % {step} = 0)"), Vec::from_iter((0..len).step_by(step)));

    let equal = |l: usize, r: usize| naive::holds(&a[l], Ordering::is_eq, &b[r]);
    if rng.random_bool(0.15) {
        let is_in = |l: usize| match right_rows.iter().any(|r| equal(l, *r)) {
            false if right_rows.iter().any(|r| a[l] == Null || b[*r] == Null) => Null,
            found => Bool(found),
        };
        let values = (0..len).map(is_in).collect();
        return Case::of_each_row(
            vec![Column { sql: format!("a IN (SELECT b FROM {right})"), values, tolerance: 0.0 }],
            batches,
        );
    }

    let k = &table.k;
    let keys: [Condition; 4] = [
        ("l.a = r.b", &equal),
        ("r.b = l.a AND l.k = r.k", &|l, r| equal(l, r) && k[l] == k[r]),
        ("l.a IS NOT DISTINCT FROM r.b", &|l, r| equal(l, r) || a[l] == Null && b[r] == Null),
        ("l.id BETWEEN r.id AND r.id + 1", &|l, r| (r..=r + 1).contains(&l)),
    ];
    let conditions: [Condition; 6] = [
        ("true", &|_, _| true),
        ("true", &|_, _| true),
        ("l.k > 0", &|l, _| k[l] > 0),
        ("r.k < 3", &|_, r| k[r] < 3),
        ("l.k < r.k", &|l, r| k[l] < k[r]),
        ("r.k <> 0 AND 6 // r.k > 1", &|_, r| k[r] != 0 && 6 / k[r] > 1),
    ];
    let (key, condition) = (keys.choose(rng).unwrap(), conditions.choose(rng).unwrap());
    let kind = *["INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"].choose(rng).unwrap();
    let mut pairs = joined(kind, len, &right_rows, |l, r| key.1(l, r) && condition.1(l, r));

    let sides = if matches!(kind, "SEMI" | "ANTI") { &["l"][..] } else { &["l", "r"] };
    let mut clauses = format!("AS l {kind} JOIN {right} AS r ON {} AND {}", key.0, condition.0);
    for (side, name) in sides.iter().enumerate().filter(|_| rng.random_bool(0.3)) {
        clauses +=
            &format!(" {} {name}.k > -2 AND {name}.k < 5", if clauses.ends_with("< 5") { "AND" } else { "WHERE" });
        pairs.retain(|pair| pair[side].is_some_and(|row| k[row] > -2 && k[row] < 5));
    }
    clauses += &format!(" ORDER BY {}.id", sides.join(".id, "));
    let xs: Vec<_> = table.xs.iter().map(|list| list.clone().map_or(Null, List)).collect();
    let mut columns = vec![];
    for (side, name) in sides.iter().enumerate() {
        for (column, values) in [("id", &ids), ("b", &b), ("xs", &xs)] {
            let value = |pair: &Pair| -> Value { pair[side].map_or(Null, |row| values[row].clone()) };
            columns.push(Column {
                sql: format!("{name}.{column}"),
                values: pairs.iter().map(value).collect(),
                tolerance: 0.0,
            });
        }
    }
    Case { batches, columns, clauses }
}

/// In order of the left row and then the right one, with a missing row last.
fn joined(kind: &str, len: usize, right: &[usize], matches: impl Fn(usize, usize) -> bool) -> Vec<Pair> {
    let mut pairs = vec![];
    for l in 0..len {
        let found: Vec<_> = right.iter().filter(|r| matches(l, **r)).map(|r| [Some(l), Some(*r)]).collect();
        match (kind, found.is_empty()) {
            ("LEFT" | "FULL" | "ANTI", true) | ("SEMI", false) => pairs.push([Some(l), None]),
            ("ANTI", false) => {}
            _ => pairs.extend(found),
        }
    }
    let unmatched = right.iter().filter(|r| matches!(kind, "RIGHT" | "FULL") && !(0..len).any(|l| matches(l, **r)));
    pairs.extend(unmatched.map(|r| [None, Some(*r)]));
    pairs
}
