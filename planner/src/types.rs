//! The types of SQL values, and which of them mix.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use segfuse_ir::Type;

use crate::Encoding;

/// A type with its layout forgotten: all kinds of text are one, as are all kinds of list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SqlType {
    /// Of a bare NULL, until it meets another type.
    Null,
    /// A boolean or a number.
    Machine(Type),
    Text,
    /// A date, time, timestamp or duration.
    Temporal(DataType),
    /// What can only be moved around.
    Opaque(DataType),
    List(Arc<SqlType>),
}

pub const BOOLEAN: SqlType = SqlType::Machine(Type::Bool);
pub const INTEGER: SqlType = SqlType::Machine(Type::I32);
pub const BIGINT: SqlType = SqlType::Machine(Type::I64);
pub const UBIGINT: SqlType = SqlType::Machine(Type::U64);
pub const FLOAT: SqlType = SqlType::Machine(Type::F32);
pub const DOUBLE: SqlType = SqlType::Machine(Type::F64);

impl SqlType {
    pub fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                Self::flat(item.data_type()).list()
            }
            _ => Self::flat(data_type),
        }
    }

    fn flat(data_type: &DataType) -> Self {
        match (data_type, Encoding::of(data_type)) {
            (_, Encoding::Text) => Self::Text,
            (_, Encoding::Handle) => Self::Opaque(data_type.clone()),
            (DataType::Dictionary(_, values), _) => Self::flat(values),
            (DataType::Null, _) => Self::Null,
            _ if data_type.is_temporal() => Self::Temporal(data_type.clone()),
            (_, Encoding::Native(ty)) => Self::Machine(ty),
        }
    }

    pub fn to_arrow(&self) -> DataType {
        match self {
            Self::Null | Self::Machine(_) => self.machine().to_arrow(),
            Self::Text => DataType::Utf8,
            Self::Temporal(data_type) | Self::Opaque(data_type) => data_type.clone(),
            Self::List(item) => DataType::new_list(item.to_arrow(), true),
        }
    }

    /// How programs hold this type, or a list's items.
    pub fn machine(&self) -> Type {
        match self {
            Self::Null => Encoding::of(&DataType::Null).machine_type(),
            Self::Machine(ty) => *ty,
            Self::Text => Encoding::Text.machine_type(),
            Self::Temporal(data_type) | Self::Opaque(data_type) => Encoding::of(data_type).machine_type(),
            Self::List(item) => item.machine(),
        }
    }

    pub fn list(self) -> Self {
        Self::List(Arc::new(self))
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_))
    }

    /// A list's item type; any other type itself.
    pub fn item(&self) -> &Self {
        match self {
            Self::List(item) => item,
            _ => self,
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Machine(ty) if *ty != Type::Bool)
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Machine(ty) if ty.is_integer())
    }

    /// A type that tells the same values apart, but spares text its ranking.
    pub fn unranked(&self) -> Self {
        Self::Machine(self.machine())
    }

    /// FLOAT for FLOAT, and DOUBLE for any other number.
    pub fn floating(&self) -> Self {
        if *self == FLOAT { FLOAT } else { DOUBLE }
    }

    /// The type of a sum of such values.
    pub fn summed(&self) -> Self {
        match self.machine() {
            ty if ty.is_float() => DOUBLE,
            ty if ty.is_unsigned() => UBIGINT,
            _ => BIGINT,
        }
    }

    /// The type that both become when they meet.
    pub fn unify(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self.clone()),
            (Self::Null, ty) | (ty, Self::Null) => Some(ty.clone()),
            (Self::Machine(a), Self::Machine(b)) => Some(Self::Machine(unify_machine(*a, *b))),
            (Self::List(a), Self::List(b)) => a.unify(b).map(Self::list),
            (Self::Temporal(a), Self::Temporal(b)) => {
                let finer = if ticks_per_day(a)? >= ticks_per_day(b)? { a } else { b };
                let unit = if let DataType::Timestamp(unit, _) = finer { *unit } else { TimeUnit::Millisecond };
                Some(Self::Temporal(DataType::Timestamp(unit, time_zone(a).or(time_zone(b)).cloned())))
            }
            _ => None,
        }
    }
}

/// BIGINT stands in where no type holds both, and the cast to it is checked.
fn unify_machine(a: Type, b: Type) -> Type {
    use Type::*;
    let holds = |ty: Type, part: Type| match (ty.range(), part.range()) {
        (Some(ty), Some(part)) => ty.0 <= part.0 && part.1 <= ty.1,
        _ => ty == F64 || (ty == F32 && part != F64),
    };
    [a, b, I16, I32].into_iter().find(|ty| holds(*ty, a) && holds(*ty, b)).unwrap_or(I64)
}

/// The resolution of a date or timestamp.
pub fn ticks_per_day(data_type: &DataType) -> Option<i64> {
    const SECONDS: i64 = 86_400;
    match data_type {
        DataType::Date32 => Some(1),
        DataType::Timestamp(TimeUnit::Second, _) => Some(SECONDS),
        DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => Some(SECONDS * 1_000),
        DataType::Timestamp(TimeUnit::Microsecond, _) => Some(SECONDS * 1_000_000),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => Some(SECONDS * 1_000_000_000),
        _ => None,
    }
}

pub fn time_zone(data_type: &DataType) -> Option<&Arc<str>> {
    match data_type {
        DataType::Timestamp(_, zone) => zone.as_ref(),
        _ => None,
    }
}

impl Display for SqlType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "NULL",
            Self::Machine(Type::Bool) => "BOOLEAN",
            Self::Machine(Type::I8) => "TINYINT",
            Self::Machine(Type::I16) => "SMALLINT",
            Self::Machine(Type::I32) => "INTEGER",
            Self::Machine(Type::I64) => "BIGINT",
            Self::Machine(Type::I128) => "HUGEINT",
            Self::Machine(Type::U8) => "UTINYINT",
            Self::Machine(Type::U16) => "USMALLINT",
            Self::Machine(Type::U32) => "UINTEGER",
            Self::Machine(Type::U64) => "UBIGINT",
            Self::Machine(Type::F32) => "FLOAT",
            Self::Machine(Type::F64) => "DOUBLE",
            Self::Text => "VARCHAR",
            Self::Temporal(DataType::Date32 | DataType::Date64) => "DATE",
            Self::Temporal(DataType::Time32(_) | DataType::Time64(_)) => "TIME",
            Self::Temporal(DataType::Timestamp(_, None)) => "TIMESTAMP",
            Self::Temporal(DataType::Timestamp(..)) => "TIMESTAMPTZ",
            Self::Temporal(_) | Self::Opaque(DataType::Interval(_)) => "INTERVAL",
            Self::Opaque(DataType::Struct(_)) => "STRUCT",
            Self::Opaque(data_type) if data_type.is_decimal() => "DECIMAL",
            Self::Opaque(data_type) if Self::of(data_type).is_list() => return Self::of(data_type).fmt(f),
            Self::Opaque(data_type) => return data_type.fmt(f),
            Self::List(item) => return write!(f, "{item}[]"),
        })
    }
}
