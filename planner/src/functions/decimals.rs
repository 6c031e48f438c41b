//! Exact arithmetic on decimals, with DuckDB's types of results.

use segfuse_ir::{Error, Result, Unary, Value};

use crate::bind::Arguments;
use crate::lower::{Call, Lowered};
use crate::types::{MAX_DIGITS, NARROW_DIGITS, SqlType};

/// The precision and scale of the arguments' common type, if that is a decimal.
fn common_digits(a: &Arguments) -> Option<(u8, u8)> {
    a.common_type().ok().filter(SqlType::is_decimal)?.digits()
}

pub fn are_decimals(a: &Arguments) -> bool {
    common_digits(a).is_some()
}

pub fn bind_sum(a: &mut Arguments) -> Result<SqlType> {
    let (precision, scale) = common_digits(a).unwrap_or_default();
    a.cast_all(SqlType::decimal(precision - scale + u8::from(a.len() == 2), scale))
}

/// Products of narrow decimals stay narrow, and are checked.
pub fn bind_product(a: &mut Arguments) -> Result<SqlType> {
    let common = common_digits(a).unwrap_or_default();
    let [x, y] = [a.values[0], a.values[1]].map(|id| a.exprs().exact_type(id).digits().unwrap_or(common));
    let scale = x.1 + y.1;
    if scale > MAX_DIGITS {
        return Err(Error::invalid(format!("a product would have {scale} decimal places, of at most {MAX_DIGITS}")));
    }
    let is_narrow = x.0.max(y.0) <= NARROW_DIGITS && scale < NARROW_DIGITS;
    let precision = (x.0 + y.0).min(if is_narrow { NARROW_DIGITS } else { MAX_DIGITS });
    a.cast(0, &SqlType::Decimal { precision, scale: x.1 })?;
    a.cast(1, &SqlType::Decimal { precision, scale: y.1 })?;
    Ok(SqlType::Decimal { precision, scale })
}

/// Whether `digits` are too many for the call's result. Only a precision that was cut short can be.
pub fn overflows(c: &Call, digits: Value) -> Value {
    match *c.result_type().item() {
        SqlType::Decimal { precision: precision @ (NARROW_DIGITS | MAX_DIGITS), .. } => {
            c.not(c.is_within(digits, 10_i128.pow(precision.into())))
        }
        _ => c.never,
    }
}

/// Binds a function that rounds its decimal to the constant number of places that may follow it.
pub fn bind_rounding(a: &mut Arguments) -> Result<SqlType> {
    let (precision, scale) = a.ty(0).digits().unwrap_or_default();
    let places = a.values.get(1).copied().map_or(Some(0), |places| a.exprs().whole_number(places));
    let places = places.ok_or_else(|| a.wrong_value(1, "a constant number of places for a decimal"))?;
    Ok(SqlType::Decimal { precision, scale: places.clamp(0, scale.into()) as u8 })
}

/// Rounds as `mode` does a float.
pub fn rounded(c: &Call, mode: Unary) -> Lowered {
    let [(precision, scale), (_, new_scale)] =
        [c.item_type(0), c.result_type()].map(|ty| ty.digits().unwrap_or_default());
    let places = c.arguments().get(1).and_then(|places| c.exprs.whole_number(*places)).unwrap_or(0);
    let dropped = i128::from(scale) - places.min(scale.into());
    c.strict(|[x]| {
        if dropped > precision.into() {
            return c.constant(c.type_of(x), 0);
        }
        let unit = 10_i128.pow(dropped as u32);
        let quotient = match mode {
            Unary::Floor => c.floor_divide(x, unit).0,
            Unary::Ceil => c.unary(Unary::Neg, c.floor_divide(c.unary(Unary::Neg, x), unit).0),
            Unary::Trunc => c.div(x, unit),
            _ => c.round_divide(x, unit),
        };
        let digits = c.mul(quotient, unit / 10_i128.pow((scale - new_scale).into()));
        c.overflow(
            if places < 0 { c.not(c.is_within(digits, 10_i128.pow(precision.into()))) } else { c.never },
            "rounding",
        );
        digits
    })
}
