//! The machine types that programs compute on. Dates, text and the like reach a backend as one of these.

use arrow::datatypes::DataType;

/// The type of one value. There is no NULL: validity is a `Bool` value of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    /// Exact sums, and comparisons of signed with unsigned. Never a key, nor ranked or sorted.
    I128,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

impl Type {
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::I128 => 16,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// The least and greatest value of an integer or boolean type.
    pub fn range(self) -> Option<(i128, i128)> {
        let unused_bits = 128 - 8 * self.bytes();
        match self {
            Self::Bool => Some((0, 1)),
            Self::F32 | Self::F64 => None,
            _ if self.is_signed() => Some((i128::MIN >> unused_bits, i128::MAX >> unused_bits)),
            _ => Some((0, i128::MAX >> (unused_bits - 1))),
        }
    }

    /// The unsigned type of the same width, which holds this type's order keys.
    pub fn key(self) -> Self {
        match self.bytes() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// How a [`Chunk`](crate::Chunk) stores this type.
    pub fn to_arrow(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::I8 => DataType::Int8,
            Self::I16 => DataType::Int16,
            Self::I32 => DataType::Int32,
            Self::I64 => DataType::Int64,
            Self::I128 => DataType::Decimal128(38, 0),
            Self::U8 => DataType::UInt8,
            Self::U16 => DataType::UInt16,
            Self::U32 => DataType::UInt32,
            Self::U64 => DataType::UInt64,
            Self::F32 => DataType::Float32,
            Self::F64 => DataType::Float64,
        }
    }

    /// The inverse of [`Self::to_arrow`].
    pub fn from_arrow(data_type: &DataType) -> Option<Self> {
        use Type::*;
        [Bool, I8, I16, I32, I64, I128, U8, U16, U32, U64, F32, F64].into_iter().find(|ty| ty.to_arrow() == *data_type)
    }
}

/// The type of a stage's input or output column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ColumnType {
    Flat(Type),
    List(Type),
}

impl ColumnType {
    /// The type of the column's values, or of its lists' elements.
    pub fn element(self) -> Type {
        match self {
            Self::Flat(ty) | Self::List(ty) => ty,
        }
    }
}

/// One typed value. Equality is by bits, so that scalars can be interned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    ty: Type,
    /// An integer's value, or the bits of a float as an `f64`.
    bits: i128,
}

impl Scalar {
    /// `value` as a `ty`, converted as by `as`.
    pub fn integer(ty: Type, value: i128) -> Self {
        let unused_bits = 128 - 8 * ty.bytes();
        let bits = match ty {
            Type::Bool => i128::from(value != 0),
            Type::F32 => return Self::float(ty, f64::from(value as f32)),
            Type::F64 => return Self::float(ty, value as f64),
            _ if ty.is_signed() => (value << unused_bits) >> unused_bits,
            _ => ((value as u128) << unused_bits >> unused_bits) as i128,
        };
        Self { ty, bits }
    }

    /// `value` as a `ty`, converted as by `as`.
    pub fn float(ty: Type, value: f64) -> Self {
        match ty.range() {
            Some(_) if ty == Type::Bool => Self::bool(value != 0.0),
            Some((least, greatest)) => Self { ty, bits: (value as i128).clamp(least, greatest) },
            None if ty == Type::F32 => Self { ty, bits: f64::from(value as f32).to_bits().into() },
            None => Self { ty, bits: value.to_bits().into() },
        }
    }

    pub fn bool(value: bool) -> Self {
        Self { ty: Type::Bool, bits: value.into() }
    }

    pub fn ty(self) -> Type {
        self.ty
    }

    pub fn to_i128(self) -> i128 {
        if self.ty.is_float() { self.to_f64() as i128 } else { self.bits }
    }

    pub fn to_f64(self) -> f64 {
        if self.ty.is_float() { f64::from_bits(self.bits as u64) } else { self.bits as f64 }
    }

    /// The value as it lies in memory, in the low `ty().bytes()` bytes.
    pub fn to_bits(self) -> u128 {
        if self.ty == Type::F32 { (self.to_f64() as f32).to_bits().into() } else { self.bits as u128 }
    }
}
