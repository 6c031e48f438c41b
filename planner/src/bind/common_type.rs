//! The type in which values meet. A literal takes the type of what it meets if it can, and so does a fraction, or the
//! text of a time, that is written out in a list or a struct.

use segfuse_ir::{Error, Place, Result};

use super::coerce::{fits, is_castable};
use crate::expr::{ExprId, Exprs, Kind};
use crate::query::Literal;
use crate::types::{DOUBLE, SqlType};

impl Exprs {
    /// The type that `ids` become when they meet each other and `start`.
    pub fn common_type(&self, start: SqlType, ids: &[ExprId], place: &Place) -> Result<SqlType> {
        let (written, whole): (Vec<_>, Vec<_>) = ids.iter().partition(|id| self.parts(**id).is_some());
        let mut common = start;
        for id in (0..2).flat_map(|turn| whole.iter().filter(move |id| self.flexibility(**id) == turn)) {
            common = self.meet(common, *id, place)?;
        }
        let parts = self.common_parts(&common, &written, place);
        for id in written {
            common = unified(&common, &self.open_type(id, parts.as_deref()), place)?;
        }
        for id in whole.iter().filter(|id| self.flexibility(**id) == 2) {
            common = self.meet(common, *id, place)?;
        }
        Ok(if common.fields().is_some() { SqlType::of(&common.to_arrow()) } else { common })
    }

    /// `id`, no longer taking the type of what it meets.
    pub fn settled(&mut self, id: ExprId) -> ExprId {
        self.scalar(id).map_or(id, |scalar| self.like(id, Kind::Constant(scalar), vec![]))
    }

    /// The same for its parts too. Only a written cast asks for this: a list must stay the one that GROUP BY names.
    pub(super) fn wholly_settled(&mut self, id: ExprId) -> ExprId {
        if self.parts(id).is_none() {
            return self.settled(id);
        }
        let parts = self[id].arguments.clone().into_iter().map(|part| self.settled(part)).collect();
        self.like(id, self[id].kind.clone(), parts)
    }

    /// The type in which `value` meets the items of `list`, whose own is `item`.
    pub fn common_item(&self, list: ExprId, item: SqlType, value: ExprId, place: &Place) -> Result<SqlType> {
        let written = self.parts(list).and_then(|items| self.common_part(SqlType::Null, &items, Some(value), place));
        written.map_or_else(|| self.common_type(item, &[value], place), Ok)
    }

    /// Casts an item of a list or a field of a struct that is written out. Among DOUBLEs, a literal keeps its digits.
    pub fn cast_part(&mut self, id: ExprId, to: &SqlType, place: &Place) -> Result<ExprId> {
        match self[id].kind {
            Kind::Literal(Literal::Decimal { .. }) if *to == DOUBLE => Ok(id),
            Kind::Literal(Literal::Integer(digits)) if *to == DOUBLE && self[id].ty != DOUBLE => {
                Ok(self.literal(&Literal::Decimal { digits, scale: 0 }, place))
            }
            _ => self.cast(id, to, place),
        }
    }

    /// The more flexible come later, to meet a type that is more settled.
    fn flexibility(&self, id: ExprId) -> u8 {
        match self[id].kind {
            Kind::Literal(Literal::Text(_)) => 2,
            Kind::Literal(Literal::Integer(_) | Literal::Decimal { .. }) => 1,
            _ => 0,
        }
    }

    fn meet(&self, common: SqlType, id: ExprId, place: &Place) -> Result<SqlType> {
        let goes_along = match (&self[id].kind, &common) {
            (Kind::Literal(Literal::Integer(value)), SqlType::Machine(ty)) => common.is_number() && fits(*value, *ty),
            (Kind::Literal(Literal::Decimal { .. }), SqlType::Machine(ty)) => ty.is_float(),
            (Kind::Literal(Literal::Text(_)), _) => is_castable(&SqlType::Text, &common),
            _ => false,
        };
        match goes_along {
            true => Ok(common),
            false if common.is_decimal() => unified(&common, &self.exact_type(id), place),
            false => unified(&common, &self[id].ty, place),
        }
    }

    /// The values of a struct that is written out; or those of a list that are not NULL, if a literal is among them.
    fn parts(&self, id: ExprId) -> Option<Vec<ExprId>> {
        match self.call(id)? {
            ("list_value", items) if items.iter().any(|item| self.flexibility(*item) > 0) => {
                Some(items.iter().copied().filter(|item| !self.is_null(*item)).collect())
            }
            ("struct_pack", pairs) => Some(pairs.iter().copied().skip(1).step_by(2).collect()),
            _ => None,
        }
    }

    /// The one type of all the `written` lists' items, or those of the structs' fields, if they go with `start`'s.
    fn common_parts(&self, start: &SqlType, written: &[ExprId], place: &Place) -> Option<Vec<SqlType>> {
        let parts: Vec<_> = written.iter().filter_map(|id| self.parts(*id)).collect();
        let Some(fields) = self[*written.first()?].ty.fields() else {
            let item = if let SqlType::List(item) = start.unboxed() { (*item).clone() } else { SqlType::Null };
            return self.common_part(item, &parts.concat(), None, place).map(|item| vec![item]);
        };
        let of_field = |position: usize| {
            let field = start.fields().and_then(|fields| fields.get(position));
            let start = field.map_or(SqlType::Null, |field| SqlType::of(field.data_type()).boxed());
            let values = parts.iter().filter_map(|values| values.get(position).copied());
            self.common_part(start, &values.filter(|id| !self.is_null(*id)).collect::<Vec<_>>(), None, place)
        };
        (0..fields.len()).map(of_field).collect()
    }

    /// Text among the `parts` is never read as a number, so that '007' stays what it is.
    fn common_part(&self, start: SqlType, parts: &[ExprId], other: Option<ExprId>, place: &Place) -> Option<SqlType> {
        let common = self.common_type(start, &[parts, other.as_slice()].concat(), place).ok()?;
        let is_plain = matches!(common, SqlType::Machine(_) | SqlType::Decimal { .. });
        (!is_plain || parts.iter().all(|part| self.text(*part).is_none())).then_some(common)
    }

    /// The type of a written list or struct, with these types of `parts`. Its NULL fields have no type yet.
    fn open_type(&self, id: ExprId, parts: Option<&[SqlType]>) -> SqlType {
        let own = &self[id].ty;
        match (own.fields(), parts) {
            (Some(fields), Some(parts)) if fields.len() == parts.len() => {
                SqlType::open_structure(fields.iter().map(|field| field.name().clone()).zip(parts.iter().cloned()))
            }
            (None, Some([item])) => item.clone().boxed().list(),
            _ => own.clone(),
        }
    }
}

fn unified(a: &SqlType, b: &SqlType, place: &Place) -> Result<SqlType> {
    a.unify(b).ok_or_else(|| match [a, b].into_iter().all(|ty| matches!(ty.item(), SqlType::Opaque(_))) {
        true => Error::unsupported(format_args!("mixing {a} and {b}")).at(place),
        false => Error::invalid(format!("cannot mix {a} and {b}")).at(place),
    })
}
