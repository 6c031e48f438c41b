//! Constants and parameters.

use std::fmt::Debug;

use segfuse_planner::query::{ExprKind, Literal};

use super::Expr;
use crate::Error;

/// A constant. As in SQL, a number takes the type of what it meets, so `0.1` beside a FLOAT column is a FLOAT.
#[track_caller]
pub fn lit(value: impl Into<Expr>) -> Expr {
    value.into()
}

/// SQL's NULL.
#[track_caller]
pub fn null() -> Expr {
    constant(Literal::Null)
}

/// A constant that [`Frame::bind`](crate::Frame::bind) gives later. As SQL's `$1`, the first has the number 1.
#[track_caller]
pub fn param(number: usize) -> Expr {
    let number = number.try_into().map_err(|_| Error::invalid("parameters are numbered from 1"));
    Expr::compose(|_| Ok(ExprKind::Parameter { number: number?, value: None }))
}

#[track_caller]
fn constant(literal: Literal) -> Expr {
    Expr::compose(|_| Ok(ExprKind::Literal(literal)))
}

/// A float is the shortest digits that print it, as if they stood in SQL.
fn float(value: impl Debug + Into<f64>) -> Literal {
    segfuse_sql::number(&format!("{value:?}")).unwrap_or(Literal::Double(value.into()))
}

macro_rules! constants {
    ($($($ty:ty),* => $literal:expr;)*) => {$($(
        impl From<$ty> for Expr {
            #[track_caller]
            fn from(value: $ty) -> Self {
                constant($literal(value))
            }
        }
    )*)*};
}

constants! {
    bool => Literal::Bool;
    i8, i16, i32, i64, isize, u8, u16, u32, u64, usize => |value| Literal::Integer(value as i128);
    f32, f64 => float;
    &str => |text: &str| Literal::Text(text.into());
    String => Literal::Text;
}

/// `None` is NULL.
impl<T: Into<Expr>> From<Option<T>> for Expr {
    #[track_caller]
    fn from(value: Option<T>) -> Self {
        if let Some(value) = value { value.into() } else { null() }
    }
}
