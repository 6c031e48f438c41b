//! Literals, casts, and bringing values to one type.

use segfuse_ir::{Error, ErrorKind, Place, Result, Scalar, Type};

use crate::expr::{ExprId, Exprs, Kind};
use crate::query::Literal;
use crate::types::{BOOLEAN, DOUBLE, SqlType, ticks_per_day, time_zone};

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

fn fits(value: i128, ty: Type) -> bool {
    ty.range().is_none_or(|(least, greatest)| (least..=greatest).contains(&value))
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
                let types = [Type::I32, Type::I64, Type::U64];
                types.into_iter().find(|ty| fits(value, *ty)).map_or(DOUBLE, SqlType::Machine)
            }
        };
        self.add(Kind::Literal(literal.clone()), vec![], ty, place)
    }

    fn constant(&mut self, scalar: Scalar, ty: SqlType, place: &Place) -> ExprId {
        self.add(Kind::Constant(scalar), vec![], ty, place)
    }

    /// `id`, no longer taking the type of what it meets.
    pub fn settled(&mut self, id: ExprId) -> ExprId {
        self.scalar(id).map_or(id, |scalar| self.like(id, Kind::Constant(scalar), vec![]))
    }

    /// The type that `ids` become when they meet each other and `start`. A literal goes along if it can.
    pub fn common_type(&self, start: SqlType, ids: &[ExprId], place: &Place) -> Result<SqlType> {
        let flexibility = |id: &ExprId| match self[*id].kind {
            Kind::Literal(Literal::Text(_)) => 2,
            Kind::Literal(Literal::Integer(_) | Literal::Decimal { .. }) => 1,
            _ => 0,
        };
        let mut in_turn = (0..3).flat_map(|turn| ids.iter().filter(move |id| flexibility(id) == turn));
        in_turn.try_fold(start, |common, id| {
            let goes_along = match (&self[*id].kind, &common) {
                (Kind::Literal(Literal::Integer(value)), SqlType::Machine(ty)) => {
                    common.is_number() && fits(*value, *ty)
                }
                (Kind::Literal(Literal::Decimal { .. }), SqlType::Machine(ty)) => ty.is_float(),
                (Kind::Literal(Literal::Text(_)), SqlType::Machine(_) | SqlType::Temporal(_)) => true,
                _ => false,
            };
            let ty = &self[*id].ty;
            if goes_along { Some(common.clone()) } else { common.unify(ty) }.ok_or_else(|| {
                let opaque = [&common, ty].into_iter().any(|ty| matches!(ty.item(), SqlType::Opaque(_)));
                match opaque {
                    true => Error::unsupported(format_args!("mixing {common} and {ty}")).at(place),
                    false => Error::invalid(format!("cannot mix {common} and {ty}")).at(place),
                }
            })
        })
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
            SqlType::Null | SqlType::Machine(_) => self.cast(id, &BOOLEAN, place),
            ty => Err(Error::invalid(format!("a condition must be BOOLEAN, not {ty}")).at(place)),
        }
    }

    pub fn comparable(&self, id: ExprId, action: &str, place: &Place) -> Result<ExprId> {
        match &self[id].ty {
            ty @ (SqlType::List(_) | SqlType::Opaque(_)) => {
                Err(Error::unsupported(format_args!("{action} {ty}")).at(place))
            }
            _ => Ok(id),
        }
    }

    /// What stands for `id` as a key of groups or partitions.
    pub fn as_key(&mut self, id: ExprId, place: &Place) -> Result<ExprId> {
        self.comparable(id, "grouping by", place)
    }

    /// The value of type `ty` that a key stands for.
    pub fn restored(&mut self, key: ExprId, _ty: &SqlType) -> ExprId {
        key
    }

    /// What stands for `id` as a key of a join.
    pub fn join_key(&mut self, id: ExprId, place: &Place) -> Result<ExprId> {
        self.comparable(id, "joining by", place)
    }

    /// `id` as a flat value, even if it is a list.
    pub fn boxed(&mut self, id: ExprId) -> ExprId {
        id
    }

    pub fn cast(&mut self, id: ExprId, to: &SqlType, place: &Place) -> Result<ExprId> {
        self.convert(id, to, Conversion::Implicit, place)
    }

    /// Casts, at once if `id` is a constant.
    pub fn convert(&mut self, id: ExprId, to: &SqlType, how: Conversion, place: &Place) -> Result<ExprId> {
        let (from, lenient) = (self[id].ty.clone(), how == Conversion::TryCast);
        if from == *to {
            return Ok(self.settled(id));
        }
        let null = |exprs: &mut Self| Ok(exprs.add(Kind::Literal(Literal::Null), vec![], to.clone(), place));
        if let (Some(("list_value", items)), SqlType::List(item)) = (self.call(id), to) {
            let items = items.to_vec();
            let items = items.into_iter().map(|it| self.convert(it, item, how, place)).collect::<Result<_>>()?;
            return Ok(self.add(self[id].kind.clone(), items, to.clone(), place));
        }
        let is_parsed = self.text(id).is_some() && matches!(to, SqlType::Machine(_) | SqlType::Temporal(_));
        let is_moment = |ty: &SqlType| matches!(ty, SqlType::Temporal(ty) if ticks_per_day(ty).is_some());
        if is_parsed || (self.scalar(id).is_some() && is_moment(&from) && is_moment(to)) {
            return match self.converted(id, to) {
                Some(scalar) => Ok(self.constant(scalar, to.clone(), place)),
                None if lenient => null(self),
                None if how == Conversion::Cast => Ok(self.add(Kind::Cast { lenient }, vec![id], to.clone(), place)),
                None => {
                    Err(Error::new(ErrorKind::Compute, format!("cannot cast {} to {to}", self.brief(id))).at(place))
                }
            };
        }
        if matches!(to.item(), SqlType::Opaque(_)) && from != SqlType::Null
            || !is_castable(&from, to) && !self.is_null(id)
        {
            let possible = from.is_list() == to.is_list() || *to == SqlType::Text || from == SqlType::Text;
            return Err(match possible {
                true => Error::unsupported(format_args!("a cast from {from} to {to}")).at(place),
                false => Error::invalid(format!("cannot cast {from} to {to}")).at(place),
            });
        }
        match self.cast_number(id, to.machine()) {
            _ if self.is_null(id) => null(self),
            Some(scalar) => Ok(self.constant(scalar, to.clone(), place)),
            None => Ok(self.add(Kind::Cast { lenient }, vec![id], to.clone(), place)),
        }
    }

    /// `None` leaves the cast to run time, where it fails only if it is reached.
    fn cast_number(&self, id: ExprId, to: Type) -> Option<Scalar> {
        let scalar = self.scalar(id)?;
        let whole = match self[id].kind {
            Kind::Literal(Literal::Decimal { digits, scale }) if to.is_integer() => {
                let unit = 10_i128.checked_pow(scale.into())?;
                digits.checked_add(digits.signum() * (unit / 2))? / unit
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

fn is_castable(from: &SqlType, to: &SqlType) -> bool {
    match (from, to) {
        (SqlType::Null, _) | (SqlType::Machine(_), SqlType::Machine(_)) => true,
        (SqlType::List(from), SqlType::List(to)) => from == to || is_castable(from, to),
        (SqlType::Temporal(from), SqlType::Temporal(to)) => {
            // Between an instant and a wall clock, any zone but UTC would need its calendar.
            let zones = [from, to].map(time_zone);
            let is_utc = zones.iter().flatten().all(|zone| ["UTC", "Etc/UTC", "+00:00", "Z"].contains(&&***zone));
            ticks_per_day(from).and(ticks_per_day(to)).is_some() && (is_utc || zones.iter().all(Option::is_some))
        }
        _ => false,
    }
}
