//! What the operations mean, on plain vectors. Shares no code with the engine.

use std::cmp::Ordering;

use crate::support::Value::{self, Double, Float, Integer, List, Null, Text};

pub fn number(value: &Value) -> f64 {
    match value {
        Integer(value) => *value as f64,
        Float(value) => (*value).into(),
        Double(value) => *value,
        other => panic!("{other} is not a number"),
    }
}

/// The order of values that are not NULL: NaN is above all, and the zeros are equal.
pub fn order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Integer(a), Integer(b)) => a.cmp(b),
        (Text(a), Text(b)) => a.cmp(b),
        _ => number(a).partial_cmp(&number(b)).unwrap_or_else(|| number(a).is_nan().cmp(&number(b).is_nan())),
    }
}

/// False where SQL's comparison is NULL.
pub fn holds(a: &Value, test: fn(Ordering) -> bool, b: &Value) -> bool {
    *a != Null && *b != Null && test(order(a, b))
}

#[derive(Clone, Copy)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

impl Direction {
    pub const UP: Self = Self { descending: false, nulls_first: false };
    pub const DOWN: Self = Self { descending: true, nulls_first: false };

    /// The zero-based positions that sort `values`, stably.
    pub fn grade(self, values: &[Value]) -> Vec<usize> {
        let mut positions: Vec<_> = (0..values.len()).collect();
        positions.sort_by(|a, b| match (&values[*a], &values[*b]) {
            (a @ Null, b) | (a, b @ Null) => {
                ((*a == Null) != self.nulls_first).cmp(&((*b == Null) != self.nulls_first))
            }
            (a, b) if self.descending => order(b, a),
            (a, b) => order(a, b),
        });
        positions
    }

    pub fn sort(self, values: &[Value]) -> Vec<Value> {
        self.grade(values).into_iter().map(|position| values[position].clone()).collect()
    }
}

/// Without NULLs, ascending.
pub fn ranked(values: &[Value]) -> Vec<Value> {
    Direction::UP.sort(values).into_iter().filter(|value| *value != Null).collect()
}

pub fn distinct(values: &[Value]) -> Vec<Value> {
    let mut values = ranked(values);
    values.dedup_by(|a, b| order(a, b).is_eq());
    values
}

/// One-based and inclusive; negative bounds count from the end.
pub fn slice(values: &[Value], from: i128, to: i128) -> Vec<Value> {
    let position = |bound: i128| if bound < 0 { values.len() as i128 + bound + 1 } else { bound };
    let inside = |(_, at): &(&Value, i128)| (position(from)..=position(to)).contains(at);
    values.iter().zip(1..).filter(inside).map(|(value, _)| value.clone()).collect()
}

pub fn element(values: &[Value], index: i128) -> Value {
    slice(values, index, index).pop().unwrap_or(Null)
}

/// Exact for integers, whatever the size of the total.
pub fn add(total: &Value, value: &Value) -> Value {
    match (total, value) {
        (_, Null) => total.clone(),
        (Null, Integer(_)) => value.clone(),
        (Null, _) => Double(number(value)),
        (Integer(total), Integer(value)) => Integer(total + value),
        _ => Double(number(total) + number(value)),
    }
}

pub fn sum(values: &[Value]) -> Value {
    values.iter().fold(Null, |total, value| add(&total, value))
}

pub fn count(values: &[Value]) -> usize {
    values.iter().filter(|value| **value != Null).count()
}

pub fn average(values: &[Value]) -> Value {
    if count(values) == 0 { Null } else { Double(number(&sum(values)) / count(values) as f64) }
}

/// FLOAT stays FLOAT, and all else becomes DOUBLE.
fn float_like(model: &Value, value: f64) -> Value {
    if matches!(model, Float(_)) { Float(value as f32) } else { Double(value) }
}

pub fn quantile_cont(values: &[Value], percent: usize) -> Value {
    let values = ranked(values);
    let Some(first) = values.first() else { return Null };
    let position = (values.len() - 1) as f64 * (percent as f64 / 100.0);
    let (low, high) = (number(&values[position.floor() as usize]), number(&values[position.ceil() as usize]));
    float_like(first, if low == high { low } else { low * (1.0 - position.fract()) + high * position.fract() })
}

pub fn quantile_disc(values: &[Value], percent: usize) -> Value {
    let values = ranked(values);
    values.get((values.len() * percent).div_ceil(100).max(1) - 1).cloned().unwrap_or(Null)
}

pub fn median(values: &[Value]) -> Value {
    quantile_cont(values, 50)
}

/// Of several, the one that comes first.
pub fn mode(values: &[Value]) -> Value {
    let frequency = |value: &&Value| values.iter().filter(|other| holds(other, Ordering::is_eq, value)).count();
    values.iter().rev().filter(|value| **value != Null).max_by_key(frequency).cloned().unwrap_or(Null)
}

pub fn mad(values: &[Value]) -> Value {
    let centre = median(values);
    let deviation = |value: &Value| float_like(&centre, (number(value) - number(&centre)).abs());
    median(&ranked(values).iter().map(deviation).collect::<Vec<_>>())
}

/// The sum of squared deviations over the count less `lost`.
pub fn variance(values: &[Value], lost: usize) -> Value {
    let (values, mean) = (ranked(values), average(values));
    let squares: f64 = values.iter().map(|value| (number(value) - number(&mean)).powi(2)).sum();
    if values.len() > lost { Double(squares / (values.len() - lost) as f64) } else { Null }
}

/// Equal in type and value; floats to within `tolerance` of their size, or of 1.
pub fn same(expected: &Value, found: &Value, tolerance: f64) -> bool {
    let near = |tolerance: f64| {
        let (a, b) = (number(expected), number(found));
        order(expected, found).is_eq() || (a.is_finite() && (a - b).abs() <= tolerance * a.abs().max(1.0))
    };
    match (expected, found) {
        (Double(_), Double(_)) => near(tolerance),
        (Float(_), Float(_)) => near(tolerance * 200.0),
        (List(a), List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b, tolerance)),
        _ => expected == found,
    }
}
