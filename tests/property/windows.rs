//! Window functions, with each row's frame found by testing every row of its partition.

use std::cmp::Ordering;

use rand::prelude::*;

use super::Case;
use super::data::{Spread, Type, batch, cut, random_column};
use super::lists::{Aggregate, Column, Lists};
use super::naive::{self, Direction};
use crate::support::Value::{self, Double, Integer, Null};

/// Rows with a partition key `p`, two keys `a` and `b` to order by, and a value `v`.
struct Rows {
    p: Vec<Value>,
    keys: [(&'static str, Type, Vec<Value>); 2],
    v: Lists,
}

/// A row within its sorted partition.
struct Seat<'a> {
    place: usize,
    /// For each place: the row's value, its key, and how many groups of peers come before its own.
    values: &'a [Value],
    keys: &'a [Value],
    groups: &'a [i128],
    direction: Direction,
}

/// Its SQL, and how far each end lies after the row, if it is bounded.
#[derive(Clone, Copy)]
struct Frame {
    units: &'static str,
    ends: [Option<i128>; 2],
}

pub fn random_case(rng: &mut StdRng) -> Case {
    let (len, partitions) = *[(0, 1), (1, 1), (30, 1), (60, 25), (120, 4), (120, 4), (300, 2)].choose(rng).unwrap();
    let p: Vec<_> =
        (0..len).map(|_| rng.random_range(0..partitions)).map(|p| if p == 1 { Null } else { Integer(p) }).collect();
    let [a, b, v] = [(); 3].map(|()| Type::random(rng));
    let any = *[Spread::Narrow, Spread::Wide, Spread::Extreme].choose(rng).unwrap();
    let keys = [("a", a, random_column(a, Spread::Narrow, len, rng)), ("b", b, random_column(b, any, len, rng))];
    let values = random_column(v, any, len, rng);
    let ids: Vec<_> = (0..len as i128).map(Integer).collect();
    let table = batch([
        ("id", Type::INTEGER.array(&ids)),
        ("p", Type::BIGINT.array(&p)),
        ("a", a.array(&keys[0].2)),
        ("b", b.array(&keys[1].2)),
        ("v", v.array(&values)),
    ]);
    let rows = Rows { p, keys, v: Lists { sql: "v".into(), ty: v, rows: vec![Some(values)] } };

    let mut columns = vec![Column { sql: "id".into(), values: ids, tolerance: 0.0 }];
    let is_top = rng.random_bool(0.25);
    columns.extend((0..rng.random_range(usize::from(!is_top)..3)).map(|_| rows.random_window(rng)));
    let mut clauses = String::new();
    if is_top {
        let (rank, top) =
            (rows.rank(["row_number", "rank"].choose(rng).unwrap(), rng), *[1, 3, 40].choose(rng).unwrap());
        for column in &mut columns {
            let mut ranks = rank.values.iter();
            column.values.retain(|_| naive::holds(ranks.next().unwrap(), Ordering::is_le, &Integer(top)));
        }
        clauses = format!("QUALIFY {} <= {top}", rank.sql);
    }
    Case { batches: cut(&table, rng), columns, clauses: clauses + " ORDER BY id" }
}

impl Rows {
    fn random_window(&self, rng: &mut StdRng) -> Column {
        let (key, ignores_nulls) = (rng.random_range(0..2), rng.random_bool(0.5));
        let nulls = if ignores_nulls { " IGNORE NULLS" } else { "" };
        let counted =
            |values: Vec<Value>| Vec::from_iter(values.into_iter().filter(|it| !ignores_nulls || *it != Null));
        // Only `a` is small enough for arithmetic.
        let frame = Frame::random(key == 0 && self.keys[0].1 != Type::Text, rng);
        match rng.random_range(0..8) {
            0 => self.rank(["row_number", "rank", "dense_rank", "cume_dist"].choose(rng).unwrap(), rng),
            1 => {
                let (back, n) = (rng.random_bool(0.5), rng.random_range(1..4));
                let call = format!("{}(v, {n}{nulls})", if back { "lag" } else { "lead" });
                self.over(&call, key, "", rng, |seat| match back {
                    true => naive::element(&counted(seat.values[..seat.place].to_vec()), -n),
                    false => naive::element(&counted(seat.values[seat.place + 1..].to_vec()), n),
                })
            }
            2 => {
                let (call, n) =
                    *[("first_value(v", 1), ("last_value(v", -1), ("nth_value(v, 2", 2)].choose(rng).unwrap();
                let value = |seat: &Seat| naive::element(&counted(frame.values(seat)), n);
                self.over(&format!("{call}{nulls})"), key, &frame.sql(), rng, value)
            }
            kind => {
                let aggregate = if kind == 3 { Aggregate::named("mode", 0) } else { Aggregate::random(&self.v, rng) };
                let is_distinct = rng.random_bool(0.3) && !matches!(aggregate.name, "first" | "last" | "mode");
                let (filter, bound) = (rng.random_bool(0.3), self.v.some_item(rng));
                let mut call = format!(
                    "{}({}v{})",
                    aggregate.name,
                    if is_distinct { "DISTINCT " } else { "" },
                    aggregate.arguments
                );
                call.extend(filter.then(|| format!(" FILTER (WHERE v > {})", self.v.ty.literal(&bound))));
                let column = self.over(&call, key, &frame.sql(), rng, |seat| {
                    let mut values = frame.values(seat);
                    values.retain(|value| !filter || naive::holds(value, Ordering::is_gt, &bound));
                    aggregate.of(&if is_distinct { naive::distinct(&values) } else { values })
                });
                Column { tolerance: aggregate.tolerance, ..column }
            }
        }
    }

    fn rank(&self, name: &str, rng: &mut StdRng) -> Column {
        self.over(&format!("{name}()"), rng.random_range(0..2), "", rng, |seat| {
            let own = seat.groups[seat.place];
            let before = |group| seat.groups.iter().filter(|other| **other < group).count();
            match name {
                "row_number" => Integer(seat.place as i128 + 1),
                "rank" => Integer(before(own) as i128 + 1),
                "dense_rank" => Integer(own + 1),
                _ => Double(before(own + 1) as f64 / seat.groups.len() as f64),
            }
        })
    }

    /// `call` over a window in some order of one key. Ties are left in the input's order.
    fn over(&self, call: &str, key: usize, frame: &str, rng: &mut StdRng, value: impl Fn(&Seat) -> Value) -> Column {
        let (direction, is_partitioned) =
            (Direction { descending: rng.random(), nulls_first: rng.random() }, rng.random_bool(0.8));
        let (name, _, keys) = &self.keys[key];
        let (sorted, all) = (direction.grade(keys), self.v.rows[0].as_ref().unwrap());
        let mut results = vec![Null; all.len()];
        for p in naive::distinct(&self.p).into_iter().chain([Null]).take(if is_partitioned { usize::MAX } else { 1 }) {
            let rows: Vec<_> = sorted.iter().copied().filter(|row| !is_partitioned || self.p[*row] == p).collect();
            let [values, keys] = [all, keys].map(|column| Vec::from_iter(rows.iter().map(|row| column[*row].clone())));
            let mut groups = vec![0; rows.len()];
            for place in 1..rows.len() {
                groups[place] = groups[place - 1] + i128::from(!naive::same(&keys[place - 1], &keys[place], 0.0));
            }
            for (place, row) in rows.iter().enumerate() {
                results[*row] = value(&Seat { place, values: &values, keys: &keys, groups: &groups, direction });
            }
        }
        let partition = if is_partitioned { "PARTITION BY p " } else { "" };
        let order =
            [if direction.descending { "DESC" } else { "ASC" }, if direction.nulls_first { "FIRST" } else { "LAST" }];
        let sql = format!("{call} OVER ({partition}ORDER BY {name} {} NULLS {}{frame})", order[0], order[1]);
        Column { sql, values: results, tolerance: 0.0 }
    }
}

impl Frame {
    fn random(by_value: bool, rng: &mut StdRng) -> Self {
        let units = *["ROWS", "ROWS", "GROUPS", if by_value { "RANGE" } else { "ROWS" }].choose(rng).unwrap();
        let mut offsets = [(); 2].map(|()| *[-70, -3, -1, 0, 0, 1, 4].choose(rng).unwrap());
        offsets.sort();
        Self { units, ends: offsets.map(|offset| rng.random_bool(0.7).then_some(offset)) }
    }

    fn sql(self) -> String {
        let end = |side: usize| match self.ends[side] {
            None => ["UNBOUNDED PRECEDING", "UNBOUNDED FOLLOWING"][side].into(),
            Some(0) => "CURRENT ROW".into(),
            Some(offset) => format!("{} {}", offset.abs(), if offset < 0 { "PRECEDING" } else { "FOLLOWING" }),
        };
        format!(" {} BETWEEN {} AND {}", self.units, end(0), end(1))
    }

    fn values(self, seat: &Seat) -> Vec<Value> {
        let distance = |place: usize| match (self.units, &seat.keys[place], &seat.keys[seat.place]) {
            ("ROWS", ..) => place as f64 - seat.place as f64,
            ("GROUPS", ..) => (seat.groups[place] - seat.groups[seat.place]) as f64,
            (_, Null, Null) => f64::NAN,
            (_, Null, _) | (_, _, Null) => f64::INFINITY.copysign(place as f64 - seat.place as f64),
            (_, key, own) => {
                (naive::number(key) - naive::number(own)) * if seat.direction.descending { -1.0 } else { 1.0 }
            }
        };
        // One NULL is within any range of another, as a NaN is neither less nor greater.
        let is_outside = |place: usize| {
            self.ends[0].is_some_and(|start| distance(place) < start as f64)
                || self.ends[1].is_some_and(|end| distance(place) > end as f64)
        };
        (0..seat.values.len()).filter(|place| !is_outside(*place)).map(|place| seat.values[place].clone()).collect()
    }
}
