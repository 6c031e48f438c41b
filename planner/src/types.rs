//! The types of SQL values, and which of them mix.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::datatypes::{DataType, Field, Fields, IntervalUnit, TimeUnit};
use segfuse_ir::{Error, ErrorKind, Result, Type};

use crate::Encoding;

/// A type with its layout forgotten: all kinds of text are one, as are all kinds of list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SqlType {
    /// Of a bare NULL, until it meets another type.
    Null,
    /// A boolean or a number.
    Machine(Type),
    Decimal {
        precision: u8,
        scale: u8,
    },
    Text,
    /// A date, time, timestamp or duration.
    Temporal(DataType),
    Interval,
    /// What stages hold by a handle: a struct, a list that stands where a flat value must (a *boxed* one), or a type
    /// that has no functions.
    Opaque(DataType),
    List(Arc<SqlType>),
}

pub const BOOLEAN: SqlType = SqlType::Machine(Type::Bool);
pub const INTEGER: SqlType = SqlType::Machine(Type::I32);
pub const BIGINT: SqlType = SqlType::Machine(Type::I64);
pub const UBIGINT: SqlType = SqlType::Machine(Type::U64);
pub const FLOAT: SqlType = SqlType::Machine(Type::F32);
pub const DOUBLE: SqlType = SqlType::Machine(Type::F64);
pub const DATE: SqlType = SqlType::Temporal(DataType::Date32);
pub const TIME: SqlType = SqlType::Temporal(DataType::Time64(TimeUnit::Microsecond));
pub const TIMESTAMP: SqlType = SqlType::Temporal(DataType::Timestamp(TimeUnit::Microsecond, None));

/// The most digits of a decimal in 64 bits, and in 128.
pub const NARROW_DIGITS: u8 = 18;
pub const MAX_DIGITS: u8 = 38;
/// How many lists and structs may lie around a value.
pub const MAX_NESTING: usize = 32;
const MAX_FIELDS: usize = 10_000;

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
        use DataType::{Decimal32, Decimal64, Decimal128};
        match (data_type, Encoding::of(data_type)) {
            (_, Encoding::Text) => Self::Text,
            (DataType::Dictionary(_, values), _) => Self::flat(values),
            (DataType::Struct(fields), _) => {
                Self::structure(fields.iter().map(|field| (field.name().clone(), Self::of(field.data_type()))))
            }
            (DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..), _) => {
                Self::of(data_type).boxed()
            }
            (_, Encoding::Handle) => Self::Opaque(data_type.clone()),
            (DataType::Interval(_), _) => Self::Interval,
            (&(Decimal32(precision, scale) | Decimal64(precision, scale) | Decimal128(precision, scale)), _) => {
                Self::Decimal { precision, scale: scale as u8 }
            }
            (DataType::Null, _) => Self::Null,
            _ if data_type.is_temporal() => Self::Temporal(data_type.clone()),
            (_, Encoding::Native(ty)) => Self::Machine(ty),
        }
    }

    pub fn to_arrow(&self) -> DataType {
        match self {
            Self::Null | Self::Machine(_) => self.machine().to_arrow(),
            Self::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
            Self::Text => DataType::Utf8,
            Self::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::Temporal(data_type) | Self::Opaque(data_type) => data_type.clone(),
            Self::List(item) => DataType::new_list(item.to_arrow(), true),
        }
    }

    /// How programs hold this type, or a list's items.
    pub fn machine(&self) -> Type {
        match self {
            Self::Machine(ty) => *ty,
            Self::Temporal(data_type) | Self::Opaque(data_type) => Encoding::of(data_type).machine_type(),
            Self::List(item) => item.machine(),
            Self::Null => Encoding::of(&DataType::Null).machine_type(),
            _ => Encoding::of(&self.to_arrow()).machine_type(),
        }
    }

    pub fn list(self) -> Self {
        Self::List(Arc::new(self.boxed()))
    }

    pub fn boxed(self) -> Self {
        if self.is_list() { Self::Opaque(self.to_arrow()) } else { self }
    }

    pub fn unboxed(&self) -> Self {
        if let Self::Opaque(list @ DataType::List(_)) = self { Self::of(list) } else { self.clone() }
    }

    pub fn structure(fields: impl IntoIterator<Item = (String, Self)>) -> Self {
        Self::open_structure(fields.into_iter().map(|(name, ty)| (name, if ty == Self::Null { INTEGER } else { ty })))
    }

    /// A struct whose NULL fields have yet to take the type of what they meet.
    pub fn open_structure(fields: impl IntoIterator<Item = (String, Self)>) -> Self {
        let data_type = |ty: Self| if ty == Self::Null { DataType::Null } else { ty.to_arrow() };
        Self::Opaque(DataType::Struct(
            fields.into_iter().map(|(name, ty)| Field::new(name, data_type(ty), true)).collect(),
        ))
    }

    pub fn fields(&self) -> Option<&Fields> {
        if let Self::Opaque(DataType::Struct(fields)) = self { Some(fields) } else { None }
    }

    /// A decimal of up to 38 digits, which gives up those before the point first.
    pub fn decimal(whole_digits: u8, scale: u8) -> Self {
        Self::Decimal { precision: (whole_digits + scale).clamp(1, MAX_DIGITS), scale }
    }

    pub fn is_decimal(&self) -> bool {
        matches!(self, Self::Decimal { .. })
    }

    /// The precision and scale of a decimal that holds every value of this type.
    pub fn digits(&self) -> Option<(u8, u8)> {
        match self {
            Self::Decimal { precision, scale } => Some((*precision, *scale)),
            Self::Machine(ty) => ty.range().map(|(_, greatest)| (greatest.ilog10() as u8 + 1, 0)),
            _ => None,
        }
    }

    /// The resolution of a date, time, timestamp or duration.
    pub fn ticks_per_day(&self) -> Option<i128> {
        match self {
            Self::Temporal(DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit)) => {
                ticks_per_day(&DataType::Timestamp(*unit, None))
            }
            Self::Temporal(data_type) => ticks_per_day(data_type),
            _ => None,
        }
        .map(i128::from)
    }

    pub fn zone(&self) -> Option<&Arc<str>> {
        if let Self::Temporal(DataType::Timestamp(_, zone)) = self { zone.as_ref() } else { None }
    }

    /// A timestamp in microseconds, in this type's zone.
    pub fn timestamp(&self) -> Self {
        Self::Temporal(DataType::Timestamp(TimeUnit::Microsecond, self.zone().cloned()))
    }

    /// Whether this is a date or a timestamp.
    pub fn is_moment(&self) -> bool {
        matches!(self, Self::Temporal(data_type) if ticks_per_day(data_type).is_some())
    }

    pub fn is_date(&self) -> bool {
        matches!(self, Self::Temporal(DataType::Date32 | DataType::Date64))
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Self::Temporal(DataType::Time32(_) | DataType::Time64(_)))
    }

    /// Whether this is an interval, or a duration, which becomes one for any function.
    pub fn is_interval(&self) -> bool {
        matches!(self, Self::Interval | Self::Temporal(DataType::Duration(_)))
    }

    pub fn is_temporal(&self) -> bool {
        matches!(self, Self::Interval | Self::Temporal(_))
    }

    /// Whether values are grouped and sorted by a text that the host makes of each.
    pub fn is_keyed_by_text(&self) -> bool {
        matches!(self, Self::Opaque(_) | Self::List(_)) || self.is_wide_decimal()
    }

    pub fn is_wide_decimal(&self) -> bool {
        self.is_decimal() && self.machine() == Type::I128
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
        if *self == Self::Text { Self::Machine(self.machine()) } else { self.clone() }
    }

    /// FLOAT for FLOAT, and DOUBLE for any other number.
    pub fn floating(&self) -> Self {
        if *self == FLOAT { FLOAT } else { DOUBLE }
    }

    /// The type of a sum of such values.
    pub fn summed(&self) -> Self {
        if let Self::Decimal { scale, .. } = *self {
            return Self::Decimal { precision: MAX_DIGITS, scale };
        }
        match self.machine() {
            ty if ty.is_float() => DOUBLE,
            ty if ty.is_unsigned() => UBIGINT,
            _ => BIGINT,
        }
    }

    /// Keeps a query from making a type that doubles at every step.
    pub fn check_size(&self) -> Result<()> {
        let Self::Opaque(data_type) = self.item() else { return Ok(()) };
        let (mut level, mut count) = (vec![data_type], 0);
        for _ in 0..MAX_NESTING {
            let inner = level.into_iter().flat_map(|data_type| match data_type {
                DataType::Struct(fields) => &fields[..],
                DataType::List(item) => std::slice::from_ref(item),
                _ => &[],
            });
            level = inner.map(|field| field.data_type()).take(MAX_FIELDS + 1 - count).collect();
            count += level.len();
            if level.is_empty() && count <= MAX_FIELDS {
                return Ok(());
            }
        }
        let message = format!("a type nests over {MAX_NESTING} deep, or has over {MAX_FIELDS} fields in all");
        Err(Error::new(ErrorKind::Limit, message))
    }

    /// The type that both become when they meet.
    pub fn unify(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self.clone()),
            (Self::Null, ty) | (ty, Self::Null) => Some(ty.clone()),
            (Self::Machine(a), Self::Machine(b)) => Some(Self::Machine(unify_machine(*a, *b))),
            (Self::List(a), Self::List(b)) => a.unify(b).map(Self::list),
            (Self::Decimal { .. }, float @ Self::Machine(ty)) | (float @ Self::Machine(ty), Self::Decimal { .. })
                if ty.is_float() =>
            {
                Some(float.clone())
            }
            (Self::Decimal { .. }, _) | (_, Self::Decimal { .. }) => {
                let (a, b) = (self.digits()?, other.digits()?);
                Some(Self::decimal((a.0 - a.1).max(b.0 - b.1), a.1.max(b.1)))
            }
            _ if self.is_interval() && other.is_interval() => Some(Self::Interval),
            _ if self.is_date() && other.is_date() => Some(DATE),
            _ if self.is_moment() && other.is_moment() || self.is_time() && other.is_time() => {
                let finer = if self.ticks_per_day() >= other.ticks_per_day() { self } else { other };
                let unit = match finer {
                    _ if finer.is_time() => return Some(finer.clone()),
                    Self::Temporal(DataType::Timestamp(unit, _)) => *unit,
                    _ => TimeUnit::Millisecond,
                };
                // A literal's zone is UTC for want of another, so a column's own comes first.
                let zones = [self.zone(), other.zone()].into_iter().flatten();
                Some(Self::Temporal(DataType::Timestamp(unit, zones.min_by_key(|zone| &***zone == "UTC").cloned())))
            }
            _ if self.unboxed().is_list() && other.unboxed().is_list() => self.unboxed().unify(&other.unboxed()),
            _ => unify_fields(self.fields()?, other.fields()?),
        }
    }
}

/// Fields go together by position, and must have the same names unless those of one struct are unnamed.
fn unify_fields(a: &Fields, b: &Fields) -> Option<SqlType> {
    let (a, b) = if are_unnamed(a) { (b, a) } else { (a, b) };
    let is_positional = are_unnamed(b);
    let field = |(a, b): (&Arc<Field>, &Arc<Field>)| {
        let ty = SqlType::of(a.data_type()).unify(&SqlType::of(b.data_type()))?;
        (is_positional || a.name().eq_ignore_ascii_case(b.name())).then(|| (a.name().clone(), ty))
    };
    let fields: Vec<_> = a.iter().zip(b).map(field).collect::<Option<_>>()?;
    (a.len() == b.len()).then(|| SqlType::open_structure(fields))
}

/// The name of a field that was given none, by its position from zero.
pub fn unnamed_field(position: usize) -> String {
    format!("element{}", position + 1)
}

pub fn are_unnamed(fields: &Fields) -> bool {
    fields.iter().enumerate().all(|(position, field)| *field.name() == unnamed_field(position))
}

/// Whether a cast reads or makes text or a handle.
pub fn is_cast_by_host(from: &SqlType, to: &SqlType) -> bool {
    *from != SqlType::Null
        && !to.is_list()
        && [from, to].iter().any(|ty| matches!(ty, SqlType::Text | SqlType::Opaque(_)))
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

pub fn parse_zone(name: &str) -> Result<Tz> {
    name.parse().map_err(|_| Error::invalid(format!("no time zone `{name}`")))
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
            Self::Temporal(_) | Self::Interval => "INTERVAL",
            Self::Decimal { precision, scale } => return write!(f, "DECIMAL({precision},{scale})"),
            Self::Opaque(DataType::Struct(fields)) => {
                let field = |field: &Arc<Field>| format!("{} {}", field.name(), Self::of(field.data_type()));
                return write!(f, "STRUCT({})", fields.iter().map(field).collect::<Vec<_>>().join(", "));
            }
            Self::Opaque(DataType::List(_)) => return self.unboxed().fmt(f),
            Self::Opaque(DataType::Binary | DataType::LargeBinary | DataType::BinaryView) => "BLOB",
            Self::Opaque(DataType::FixedSizeBinary(_)) => "BLOB",
            Self::Opaque(DataType::Decimal256(precision, scale)) => return write!(f, "DECIMAL({precision},{scale})"),
            Self::Opaque(DataType::Map(entries, _)) => {
                let entries = Self::of(entries.data_type());
                let parts = entries.fields().into_iter().flatten().map(|it| Self::of(it.data_type()).to_string());
                return write!(f, "MAP({})", parts.collect::<Vec<_>>().join(", "));
            }
            Self::Opaque(data_type) => return data_type.fmt(f),
            Self::List(item) => return write!(f, "{item}[]"),
        })
    }
}
