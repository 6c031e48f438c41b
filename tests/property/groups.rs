//! Aggregates over groups: the lists of a table, dealt out as rows under a key.

use rand::prelude::*;
use segfuse::arrow::array::RecordBatch;

use super::data::{Table, Type, batch, cut};
use super::lists::{Aggregate, COMPARISONS, Column, Lists};
use super::naive::Direction;
use crate::support::Value::{self, Double, Integer, Null, Text};

/// How groups are told apart. Keys ascend with the group's number, and the last group's key is NULL.
#[derive(Clone, Copy, Debug)]
pub enum Keys {
    /// Integers this far apart.
    Integers(i128),
    Doubles,
    Words,
    /// Two columns.
    Pairs,
}

impl Keys {
    pub fn random(rng: &mut StdRng) -> Self {
        *[Self::Integers(1), Self::Integers(1 << 40), Self::Doubles, Self::Words, Self::Pairs].choose(rng).unwrap()
    }

    fn ty(self) -> Type {
        match self {
            Self::Integers(1) | Self::Pairs => Type::INTEGER,
            Self::Integers(_) => Type::BIGINT,
            Self::Doubles => Type::Double,
            Self::Words => Type::Text,
        }
    }

    fn first(self, group: usize) -> Value {
        match self {
            Self::Integers(step) => Integer((group as i128 - 3) * step),
            Self::Doubles => Double(group as f64 / 2.0 - 1.0),
            Self::Words => Text(format!("key {group:08}")),
            Self::Pairs => Integer(group as i128 / 3),
        }
    }
}

/// A table of rows `a`, `b` and `v`, grouped by `a` or by both.
pub struct Groups {
    pub batches: Vec<RecordBatch>,
    pub keys: Vec<Column>,
    /// Each group's `v`, in input order.
    pub members: Lists,
}

impl Groups {
    pub fn new(table: &Table, keys: Keys, shuffled: bool, rng: &mut StdRng) -> Self {
        let members: Vec<_> = table.xs.iter().flatten().filter(|list| !list.is_empty()).cloned().collect();
        let a = |group| if group + 1 == members.len() { Null } else { keys.first(group) };
        let b = |group| Integer(group as i128 % 3);

        let mut owners: Vec<_> =
            members.iter().enumerate().flat_map(|(group, list)| list.iter().map(move |_| group)).collect();
        if shuffled {
            owners.shuffle(rng);
        }
        let mut unread: Vec<_> = members.iter().map(|list| list.iter()).collect();
        let v: Vec<_> = owners.iter().map(|group| unread[*group].next().unwrap().clone()).collect();
        let by_row = |key: &dyn Fn(usize) -> Value| owners.iter().map(|group| key(*group)).collect::<Vec<_>>();
        let (ty, b_type) = (table.shape.ty, Type::Unsigned(8));
        let rows = batch([("a", keys.ty().array(&by_row(&a))), ("b", b_type.array(&by_row(&b))), ("v", ty.array(&v))]);

        let column = |sql: &str, key: &dyn Fn(usize) -> Value| Column {
            sql: sql.into(),
            values: (0..members.len()).map(key).collect(),
            tolerance: 0.0,
        };
        let second = matches!(keys, Keys::Pairs).then(|| column("b", &b));
        let keys = [column("a", &a)].into_iter().chain(second).collect();
        let members = Lists { sql: "list(v)".into(), ty, rows: members.into_iter().map(Some).collect() };
        Self { batches: cut(&rows, rng), keys, members }
    }

    pub fn clauses(&self) -> String {
        let keys = self.keys.iter().map(|key| key.sql.as_str()).collect::<Vec<_>>().join(", ");
        format!("GROUP BY {keys} ORDER BY {keys}")
    }

    pub fn aggregate(&self, aggregate: &Aggregate) -> Column {
        Column { sql: format!("{}(v{})", aggregate.name, aggregate.arguments), ..self.members.aggregate(aggregate) }
    }

    pub fn random_column(&self, rng: &mut StdRng) -> Column {
        let (comparison @ (operator, _), item) = (*COMPARISONS.choose(rng).unwrap(), self.members.some_item(rng));
        let (mut lists, mut filter) = (self.members.clone(), String::new());
        if rng.random_bool(0.4) {
            lists = lists.compared(comparison, &item);
            filter = format!(" FILTER (WHERE v {operator} {})", lists.ty.literal(&item));
        }
        let aggregate = Aggregate::random(&lists, rng);
        let Aggregate { name, arguments, .. } = &aggregate;
        let (lists, call) = match rng.random_range(0..6) {
            0 if !matches!(*name, "first" | "last") => (lists.distinct(), format!("DISTINCT v{arguments}")),
            1 if matches!(*name, "first" | "last") => (lists.sorted(Direction::DOWN), "v ORDER BY v DESC".into()),
            2 | 3 => return Self::random_chain(lists, &filter, rng),
            _ => (lists, format!("v{arguments}")),
        };
        Column { sql: format!("{name}({call}){filter}"), ..lists.aggregate(&aggregate) }
    }

    fn random_chain(mut lists: Lists, filter: &str, rng: &mut StdRng) -> Column {
        let ordered = rng.random();
        lists.sql = format!("(list(v{}){filter})", if ordered { " ORDER BY v" } else { "" });
        for list in &mut lists.rows {
            *list = list
                .take()
                .filter(|list| !list.is_empty())
                .map(|list| if ordered { Direction::UP.sort(&list) } else { list });
        }
        (0..rng.random_range(0..3)).fold(lists, |lists, _| lists.random_step(None, rng)).random_ending(rng)
    }
}
