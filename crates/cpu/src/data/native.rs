//! The Rust types behind [`Type`](segfuse_ir::Type). A boolean is a `u8` that is 0 or 1.

use bytemuck::Pod;

/// A machine number.
pub trait Native: Pod + PartialOrd + Send + Sync {
    /// Holds a *rank key*: an unsigned integer in value order, with -0.0 just below 0.0. Narrow types widen to
    /// `u32`, so that sorting and selecting are written for few types.
    type Key: Pod + Ord + Send + Sync;

    fn key(self) -> Self::Key;
    fn from_key(key: Self::Key) -> Self;

    /// `self as R`. The wide type that it passes through is optimised away.
    fn cast<R: Native>(self) -> R;
    fn from_i128(value: i128) -> Self;
    fn from_f64(value: f64) -> Self;

    /// Whether `self` is a NaN.
    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! conversions {
    ($from_wide:ident, $wide:ty) => {
        #[inline(always)]
        fn cast<R: Native>(self) -> R {
            R::$from_wide(self as $wide)
        }

        #[inline(always)]
        fn from_i128(value: i128) -> Self {
            value as Self
        }

        #[inline(always)]
        fn from_f64(value: f64) -> Self {
            value as Self
        }
    };
}

macro_rules! integers {
    ($($integer:ty: $unsigned:ty => $key:ty),*) => {$(
        impl Native for $integer {
            type Key = $key;

            #[inline(always)]
            fn key(self) -> $key {
                (self ^ Self::MIN) as $unsigned as $key
            }

            #[inline(always)]
            fn from_key(key: $key) -> Self {
                key as Self ^ Self::MIN
            }

            conversions!(from_i128, i128);
        }
    )*};
}

integers!(i8: u8 => u32, i16: u16 => u32, i32: u32 => u32, i64: u64 => u64, i128: u128 => u128);
integers!(u8: u8 => u32, u16: u16 => u32, u32: u32 => u32, u64: u64 => u64);

macro_rules! floats {
    ($($float:ty: $signed:ty => $key:ty),*) => {$(
        impl Native for $float {
            type Key = $key;

            /// Flips all bits of a negative number, and the sign of any other.
            #[inline(always)]
            fn key(self) -> $key {
                let bits = if self.is_nan() { Self::NAN.abs() } else { self }.to_bits() as $signed;
                (bits ^ (bits >> (<$key>::BITS - 1) | <$signed>::MIN)) as $key
            }

            #[inline(always)]
            fn from_key(key: $key) -> Self {
                let key = key as $signed;
                Self::from_bits((key ^ (!key >> (<$key>::BITS - 1) | <$signed>::MIN)) as $key)
            }

            conversions!(from_f64, f64);
        }
    )*};
}

floats!(f32: i32 => u32, f64: i64 => u64);

/// Evaluates an expression with `$T` as the Rust type of `$ty`: one expression, or one for integers and one for floats.
macro_rules! with_type {
    ($ty:expr, $T:ident => $any:expr) => {
        with_type!($ty, $T => $any, $any)
    };
    ($ty:expr, $T:ident => $integer:expr, $float:expr) => {
        with_type!(@arms $ty, $T,
            I8: i8 => $integer, I16: i16 => $integer, I32: i32 => $integer, I64: i64 => $integer,
            I128: i128 => $integer, Bool | U8: u8 => $integer, U16: u16 => $integer, U32: u32 => $integer,
            U64: u64 => $integer, F32: f32 => $float, F64: f64 => $float)
    };
    (@arms $ty:expr, $T:ident, $($($variant:ident)|+: $native:ty => $body:expr),*) => {
        match $ty {
            $($(segfuse_ir::Type::$variant)|+ => {
                #[allow(dead_code)]
                type $T = $native;
                $body
            })*
        }
    };
}
pub(crate) use with_type;

/// Evaluates `$body` with `$T` as the unsigned integer as wide as `$ty`, for code that only moves values.
macro_rules! with_width {
    ($ty:expr, $T:ident => $body:expr) => {
        with_width!(@arms $ty, $T, $body, 1: u8, 2: u16, 4: u32, 8: u64, _: u128)
    };
    (@arms $ty:expr, $T:ident, $body:expr, $($bytes:tt: $native:ty),*) => {
        match $ty.bytes() {
            $($bytes => {
                type $T = $native;
                $body
            })*
        }
    };
}
pub(crate) use with_width;
