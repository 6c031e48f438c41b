//! Aggregates, of a group and of a list alike, and the steps that prepare a group's values for one.

use segfuse_planner::query::{self, ExprKind};

use super::{Expr, ListExpr, Operands, SortKey, call, into_sort_keys, methods};
use crate::Result;

/// `count(*)`: how many rows a group has.
#[track_caller]
pub fn count_rows() -> Expr {
    call("count", [Expr::compose(|_| Ok(ExprKind::Star))])
}

/// Each aggregate is a method of [`Expr`], and in its `list_` form one of [`ListExpr`].
macro_rules! aggregates {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*);)*) => {
        /// Aggregates of a group's values, or of the whole table's.
        impl Expr {
            methods! { $($(#[$doc])* $name($($argument),*) = stringify!($name);)* }
        }

        /// Aggregates of each list's elements.
        impl ListExpr {
            methods! { $($(#[$doc])* $name($($argument),*) = concat!("list_", stringify!($name));)* }
        }
    };
}

aggregates! {
    /// How many values are not NULL.
    count();
    /// The sum, which for integers is exact.
    sum();
    /// The product.
    product();
    /// The mean.
    avg();
    /// The least value.
    min();
    /// The greatest value.
    max();
    /// The exact median.
    median();
    /// The exact quantile at `fraction`, interpolated. A [`list`](crate::list) of fractions gives a list.
    quantile_cont(fraction);
    /// The exact quantile at `fraction`, which is one of the values.
    quantile_disc(fraction);
    /// The median absolute deviation.
    mad();
    /// The most frequent value.
    mode();
    /// The sample standard deviation.
    stddev_samp();
    /// The population standard deviation.
    stddev_pop();
    /// The sample variance.
    var_samp();
    /// The population variance.
    var_pop();
    /// The first value, NULL or not.
    first();
    /// The last value, NULL or not.
    last();
    /// Whether every value is true.
    bool_and();
    /// Whether any value is true.
    bool_or();
}

impl Expr {
    methods! {
        /// The value in the group's row where `key` is least.
        arg_min(key) = "arg_min";
        /// The value in the group's row where `key` is greatest.
        arg_max(key) = "arg_max";
        /// The correlation of the group's values with `other`.
        corr(other) = "corr";
        /// The group's values as a list.
        to_list() = "list";
    }

    /// Before an aggregate: the group's values in rows where `predicate` is true. This is SQL's `FILTER`.
    #[track_caller]
    pub fn filter(self, predicate: Expr) -> Expr {
        self.grouped(|operands| Ok((Some(operands.take(predicate)?), vec![])))
    }

    /// Before an aggregate: the group's values in ascending order. This is SQL's `ORDER BY` inside the call.
    #[track_caller]
    pub fn sort(self) -> Expr {
        let mut key = Self { distinct: false, ..self.clone() };
        while let Ok(ExprKind::Grouped { expr, .. }) = key.node.as_ref().map(|node| &*node.kind) {
            key.node = Ok(expr.clone());
        }
        self.sort_by([key])
    }

    /// Before an aggregate: the group's values in order of `keys`.
    #[track_caller]
    pub fn sort_by(self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Expr {
        let keys = into_sort_keys(keys);
        self.grouped(|operands| Ok((None, operands.sort_keys(keys)?)))
    }

    /// Before an aggregate: each of the group's values once. This is SQL's `DISTINCT` inside the call.
    pub fn distinct(self) -> Expr {
        Self { distinct: true, ..self }
    }

    #[track_caller]
    fn grouped(
        mut self,
        clauses: impl FnOnce(&mut Operands) -> Result<(Option<query::Expr>, Vec<query::SortKey>)>,
    ) -> Expr {
        let distinct = std::mem::take(&mut self.distinct);
        let grouped = Self::compose(|operands| {
            let (filter, order_by) = clauses(operands)?;
            Ok(ExprKind::Grouped { expr: operands.take(self)?, filter, order_by })
        });
        Self { distinct, ..grouped }
    }
}
