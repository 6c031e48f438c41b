//! Literals and casts.

use arrow::datatypes::{DataType, TimeUnit};
use segfuse_ir::{Error, ErrorKind, Place, Result, Scalar, Type};

use crate::expr::{ExprId, Exprs, Kind};
use crate::query::Literal;
use crate::types::{BOOLEAN, DOUBLE, MAX_DIGITS, SqlType};

/// What becomes of a value that cannot be converted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    /// An error; for a text literal, before any row is read.
    Implicit,
    /// An error, if a row reaches it.
    Cast,
    /// NULL.
    TryCast,
}

pub(super) fn fits(value: i128, ty: Type) -> bool {
    ty.range().is_none_or(|(least, greatest)| (least..=greatest).contains(&value))
}

fn digit_count(value: i128) -> u8 {
    value.unsigned_abs().checked_ilog10().map_or(1, |power| power as u8 + 1)
}

impl Exprs {
    pub fn literal(&mut self, literal: &Literal, place: &Place) -> ExprId {
        let ty = match *literal {
            Literal::Bool(value) => return self.constant(Scalar::bool(value), BOOLEAN, place),
            Literal::Double(value) => return self.constant(Scalar::float(Type::F64, value), DOUBLE, place),
            Literal::Null => SqlType::Null,
            Literal::Text(_) => SqlType::Text,
            Literal::Decimal { .. } => DOUBLE,
            Literal::Integer(value) => {
                let digits = digit_count(value);
                match [Type::I32, Type::I64, Type::U64].into_iter().find(|ty| fits(value, *ty)) {
                    Some(ty) => SqlType::Machine(ty),
                    None if digits > MAX_DIGITS => DOUBLE,
                    None => SqlType::decimal(digits, 0),
                }
            }
        };
        self.add(Kind::Literal(literal.clone()), vec![], ty, place)
    }

    fn constant(&mut self, scalar: Scalar, ty: SqlType, place: &Place) -> ExprId {
        self.add(Kind::Constant(scalar), vec![], ty, place)
    }

    /// Casts `ids` to their common type.
    pub fn unify(&mut self, ids: &mut [ExprId], place: &Place) -> Result<SqlType> {
        let ty = self.common_type(SqlType::Null, ids, place)?;
        for id in ids {
            *id = self.cast(*id, &ty, place)?;
        }
        Ok(ty)
    }

    /// There is one more result than there are conditions.
    pub fn case(&mut self, conditions: Vec<ExprId>, mut results: Vec<ExprId>, place: &Place) -> Result<ExprId> {
        let ty = self.unify(&mut results, place)?;
        let otherwise = results.pop();
        let arms = conditions.into_iter().zip(results).flat_map(<[_; 2]>::from);
        Ok(self.add(Kind::Case, arms.chain(otherwise).collect(), ty, place))
    }

    pub fn condition(&mut self, id: ExprId, place: &Place) -> Result<ExprId> {
        match &self[id].ty {
            SqlType::Null | SqlType::Machine(_) | SqlType::Decimal { .. } => self.cast(id, &BOOLEAN, place),
            ty => Err(Error::invalid(format!("a condition must be BOOLEAN, not {ty}")).at(place)),
        }
    }

    /// `id` as a flat value, even if it is a list.
    pub fn boxed(&mut self, id: ExprId) -> ExprId {
        self.reboxed(id, self[id].ty.clone().boxed())
    }

    /// `id` as a list, if it is a boxed one.
    pub fn unboxed(&mut self, id: ExprId) -> ExprId {
        self.reboxed(id, self[id].ty.unboxed())
    }

    fn reboxed(&mut self, id: ExprId, ty: SqlType) -> ExprId {
        let (node, place) = (&self[id], self[id].place.clone());
        match (&node.kind, &node.arguments[..]) {
            _ if node.ty == ty => id,
            (Kind::Cast { .. }, &[inner]) if self[inner].ty == ty => inner,
            (Kind::Literal(Literal::Null), _) => self.add(Kind::Literal(Literal::Null), vec![], ty, &place),
            _ => self.add(Kind::Cast { lenient: false }, vec![id], ty, &place),
        }
    }

    /// What a cast says of a value that it cannot convert.
    pub fn cast_failure(&self, cast: ExprId) -> String {
        let (value, to) = (self[cast].arguments[0], with_range(self[cast].ty.item()));
        match self[value].ty.item() {
            _ if self.text(value).is_some() => format!("cannot cast {} to {to}", self.brief(value)),
            from @ SqlType::Text => format!("cannot cast {from} to {to}: a value of {} spells none", self.brief(value)),
            from => format!("cannot cast {from} to {to}: a value is out of range"),
        }
    }

    pub fn cast(&mut self, id: ExprId, to: &SqlType, place: &Place) -> Result<ExprId> {
        self.convert(id, to, Conversion::Implicit, place)
    }

    /// Casts, at once if `id` is a constant.
    pub fn convert(&mut self, id: ExprId, to: &SqlType, how: Conversion, place: &Place) -> Result<ExprId> {
        let (from, lenient) = (self[id].ty.clone(), how == Conversion::TryCast);
        if from == *to {
            return Ok(if how == Conversion::Implicit { self.settled(id) } else { self.wholly_settled(id) });
        }
        to.check_size().map_err(|error| error.at(place))?;
        let null = |exprs: &mut Self| Ok(exprs.add(Kind::Literal(Literal::Null), vec![], to.clone(), place));
        if self.is_null(id) {
            return null(self);
        }
        if from.unboxed().is_list() && to.unboxed().is_list() && !(from.is_list() && to.is_list()) {
            let list = self.unboxed(id);
            return self.convert(list, &to.unboxed(), how, place).map(|list| self.reboxed(list, to.clone()));
        }
        if let Some(cast) = self.convert_parts(id, to, how, place)? {
            return Ok(cast);
        }
        if !is_castable(&from, to) {
            let is_nested = |ty: &SqlType| matches!(ty, SqlType::List(_) | SqlType::Opaque(_));
            return Err(match is_nested(to) && (is_nested(&from) || from == SqlType::Text) {
                true => Error::unsupported(format_args!("a cast from {from} to {to}")).at(place),
                false => Error::invalid(format!("cannot cast {from} to {to}")).at(place),
            });
        }
        let only_refines = from.is_moment() && to.ticks_per_day() >= from.ticks_per_day() && to.is_moment();
        let scalar = match (&from, to) {
            (SqlType::Text, _) => self.converted(id, to),
            _ if only_refines && (from.zone().is_none() || to.zone().is_some()) => self.converted(id, to),
            (_, SqlType::Decimal { .. }) => self.cast_to_decimal(id, to),
            (SqlType::Machine(_), SqlType::Machine(to)) => self.cast_number(id, *to),
            _ => None,
        };
        if let Some(scalar) = scalar {
            return Ok(self.constant(scalar, to.clone(), place));
        }
        let cast = self.add(Kind::Cast { lenient }, vec![id], to.clone(), place);
        if how == Conversion::Implicit && self.text(id).is_some() {
            return Err(Error::new(ErrorKind::Compute, self.cast_failure(cast)).at(place));
        }
        Ok(cast)
    }

    /// Casts a list or a struct that is written out, part by part.
    fn convert_parts(&mut self, id: ExprId, to: &SqlType, how: Conversion, place: &Place) -> Result<Option<ExprId>> {
        let parts = self[id].arguments.clone();
        let parts = match (self.call(id).map(|call| call.0), to, to.fields()) {
            (Some("list_value"), SqlType::List(item), _) => {
                parts.into_iter().map(|it| self.convert(it, item, how, place)).collect::<Result<_>>()?
            }
            (Some("struct_pack"), _, Some(fields)) if 2 * fields.len() == parts.len() => {
                let mut converted = vec![];
                for (position, field) in fields.iter().enumerate() {
                    let is_named =
                        |pair: &&[ExprId]| self.text(pair[0]).is_some_and(|it| it.eq_ignore_ascii_case(field.name()));
                    let value = parts.chunks(2).find(is_named).map_or(parts[2 * position + 1], |pair| pair[1]);
                    converted.push(self.literal(&Literal::Text(field.name().clone()), place));
                    converted.push(self.convert(value, &SqlType::of(field.data_type()).boxed(), how, place)?);
                }
                converted
            }
            _ => return Ok(None),
        };
        Ok(Some(self.add(self[id].kind.clone(), parts, to.clone(), place)))
    }

    /// The type of `id` where it meets a decimal.
    pub fn exact_type(&self, id: ExprId) -> SqlType {
        let Kind::Literal(Literal::Decimal { digits, scale }) = self[id].kind else { return self[id].ty.clone() };
        SqlType::decimal(digit_count(digits).saturating_sub(scale).max(1), scale)
    }

    /// An exact constant as a decimal, if it fits.
    fn cast_to_decimal(&self, id: ExprId, to: &SqlType) -> Option<Scalar> {
        let ((_, own_scale), (precision, scale)) = (self.exact_type(id).digits()?, to.digits()?);
        let digits = match self[id].kind {
            Kind::Literal(Literal::Decimal { digits, .. }) => digits,
            _ => self.scalar(id)?.to_i128(),
        };
        let unit = 10_i128.pow(scale.abs_diff(own_scale).into());
        let digits = if scale < own_scale { rounded(digits, unit) } else { digits.checked_mul(unit) }?;
        (digits.unsigned_abs() < 10_u128.pow(precision.into())).then(|| Scalar::integer(to.machine(), digits))
    }

    /// `None` leaves the cast to run time, where it fails only if it is reached.
    fn cast_number(&self, id: ExprId, to: Type) -> Option<Scalar> {
        let scalar = self.scalar(id)?;
        let whole = match self[id].kind {
            Kind::Literal(Literal::Decimal { digits, scale }) if to.is_integer() => {
                rounded(digits, 10_i128.checked_pow(scale.into())?)?
            }
            _ if !scalar.ty().is_float() => scalar.to_i128(),
            _ => {
                let result = Scalar::float(to, scalar.to_f64());
                return (!to.is_integer() && result.to_f64().is_finite() == scalar.to_f64().is_finite())
                    .then_some(result);
            }
        };
        (to == Type::Bool || fits(whole, to)).then(|| Scalar::integer(to, whole))
    }
}

/// A type's name, and its range where the name hides how narrow that is.
fn with_range(ty: &SqlType) -> String {
    let is_narrow = matches!(ty, SqlType::Temporal(DataType::Timestamp(TimeUnit::Nanosecond, _)));
    format!("{ty}{}", if is_narrow { " in nanoseconds (1677-09-21 to 2262-04-11)" } else { "" })
}

/// The quotient, rounded half away from zero.
fn rounded(digits: i128, unit: i128) -> Option<i128> {
    Some(digits.checked_add(digits.signum() * (unit / 2))? / unit)
}

pub(super) fn is_castable(from: &SqlType, to: &SqlType) -> bool {
    use SqlType::*;
    match (from, to) {
        (Null, _) | (Machine(_) | Decimal { .. }, Machine(_) | Decimal { .. }) => true,
        (_, Text) => is_printable(from),
        (Text, Machine(_) | Decimal { .. } | Interval) => true,
        (Text, _) => to.is_moment() || to.is_time(),
        (List(from), List(to)) => from == to || is_castable(from, to),
        // Nested values are cast for all rows at once, so only in ways that cannot fail.
        (Opaque(_), Opaque(_)) => to.unify(from).is_some_and(|common| common.boxed() == *to),
        (Temporal(_), _) if from.is_interval() => to.is_interval(),
        _ if to.is_time() => from.is_time() || from.is_moment() && !from.is_date(),
        _ => from.is_moment() && to.is_moment(),
    }
}

fn is_printable(ty: &SqlType) -> bool {
    match (ty.unboxed(), ty.fields()) {
        (SqlType::List(item), _) => is_printable(&item),
        (_, Some(fields)) => fields.iter().all(|field| is_printable(&SqlType::of(field.data_type()))),
        (ty, _) => !matches!(ty, SqlType::Opaque(_)),
    }
}
