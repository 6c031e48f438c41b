//! SQL's CASE.

use segfuse_planner::query::ExprKind;

use super::Expr;
use crate::Result;

/// Starts a choice: `when(a).then(x).when(b).then(y).otherwise(z)`. An arm that is not taken raises no error.
#[track_caller]
pub fn when(condition: Expr) -> When {
    When { arms: vec![], condition }
}

/// A choice that waits for the value of its latest condition.
#[derive(Clone, Debug)]
#[must_use]
pub struct When {
    arms: Vec<(Expr, Expr)>,
    condition: Expr,
}

/// A choice that waits for another condition, or for its end.
#[derive(Clone, Debug)]
#[must_use]
pub struct Case {
    arms: Vec<(Expr, Expr)>,
}

impl When {
    /// The value if the condition is the first that holds.
    #[track_caller]
    pub fn then(mut self, value: impl Into<Expr>) -> Case {
        self.arms.push((self.condition, value.into()));
        Case { arms: self.arms }
    }
}

impl Case {
    /// Adds a condition.
    #[track_caller]
    pub fn when(self, condition: Expr) -> When {
        When { arms: self.arms, condition }
    }

    /// Ends with the value if no condition holds, which may be [`null`](crate::null).
    #[track_caller]
    pub fn otherwise(self, value: impl Into<Expr>) -> Expr {
        Expr::compose(|operands| {
            let otherwise = Some(operands.take(value.into())?);
            let arms =
                self.arms.into_iter().map(|(condition, value)| Ok((operands.take(condition)?, operands.take(value)?)));
            Ok(ExprKind::Case { arms: arms.collect::<Result<_>>()?, otherwise })
        })
    }
}
