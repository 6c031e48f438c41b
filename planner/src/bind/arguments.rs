//! What an entry of the function table uses to check and cast its arguments.

use arrow::datatypes::{DataType, TimeUnit};
use segfuse_ir::{Error, Place, Result, Type};

use super::Binder;
use crate::expr::{ExprId, Exprs, Kind, Named, Over};
use crate::functions::{Aggregation, Definition, Expand, Function};
use crate::query::{Expr, ExprKind, Literal};
use crate::types::{BIGINT, DATE, DOUBLE, SqlType, TIME, TIMESTAMP};

/// The arguments of a call that is being bound.
pub struct Arguments<'a, 'c> {
    pub values: Vec<ExprId>,
    pub place: &'a Place,
    /// Another way to compute the aggregate, if its arguments call for one.
    pub variant: Option<&'static Aggregation>,
    /// Another way to expand the function, if its arguments call for one.
    pub expansion: Option<Expand>,
    /// The call of another function, which takes these arguments in its place.
    pub(super) delegated: Option<ExprId>,
    pub(super) binder: &'a mut Binder<'c>,
    pub(super) function: &'static Function,
    /// As it was called.
    pub(super) name: &'a str,
    pub(super) over: Over,
    /// Empty if one function calls another.
    written: Vec<&'a Expr>,
}

impl<'a, 'c> Arguments<'a, 'c> {
    pub(super) fn new(
        binder: &'a mut Binder<'c>,
        function: &'static Function,
        name: &'a str,
        values: Vec<ExprId>,
        written: Vec<&'a Expr>,
        place: &'a Place,
    ) -> Self {
        Self {
            values,
            place,
            variant: None,
            expansion: None,
            delegated: None,
            binder,
            function,
            name,
            over: Over::Lists,
            written,
        }
    }

    pub fn exprs(&mut self) -> &mut Exprs {
        &mut self.binder.plan.exprs
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// An argument's type; for an input of an aggregate's list form, that of its items.
    pub fn ty(&self, index: usize) -> SqlType {
        let ty = &self.binder.plan.exprs[self.values[index]].ty;
        if self.is_list_of_inputs(index) { ty.item().clone() } else { ty.clone() }
    }

    fn is_list_of_inputs(&self, index: usize) -> bool {
        matches!(&self.function.definition, Definition::Aggregate(it) if self.over == Over::Lists && index < it.inputs)
    }

    /// Whether an argument is a NULL or a text literal, which take the type that they are needed in.
    pub fn is_untyped(&self, index: usize) -> bool {
        self.ty(index) == SqlType::Null || self.binder.plan.exprs.text(self.values[index]).is_some()
    }

    /// Casts what [`Self::ty`] is the type of.
    pub fn cast_input(&mut self, index: usize, to: &SqlType) -> Result<()> {
        if self.ty(index) == *to {
            return Ok(());
        }
        self.cast(index, &if self.is_list_of_inputs(index) { to.clone().list() } else { to.clone() })
    }

    pub fn cast(&mut self, index: usize, to: &SqlType) -> Result<()> {
        self.values[index] = self.binder.plan.exprs.cast(self.values[index], to, self.place)?;
        Ok(())
    }

    /// Casts what is to be an item of a list or a field of a struct.
    pub fn cast_part(&mut self, index: usize, to: &SqlType) -> Result<()> {
        self.values[index] = self.binder.plan.exprs.cast_part(self.values[index], to, self.place)?;
        Ok(())
    }

    pub fn cast_all(&mut self, to: SqlType) -> Result<SqlType> {
        (0..self.len()).try_for_each(|index| self.cast(index, &to)).map(|()| to)
    }

    pub fn common_type(&self) -> Result<SqlType> {
        self.binder.plan.exprs.common_type(SqlType::Null, &self.values, self.place)
    }

    /// Casts all arguments to their common type.
    pub fn unify(&mut self) -> Result<SqlType> {
        self.cast_all(self.common_type()?)
    }

    /// The type of an argument that is NULL or passes `accepts`.
    pub fn expect(&self, index: usize, wanted: &str, accepts: impl Fn(&SqlType) -> bool) -> Result<SqlType> {
        let ty = self.ty(index);
        if ty == SqlType::Null || accepts(&ty) { Ok(ty) } else { Err(self.wrong_type(index, wanted)) }
    }

    /// The type of a number. A decimal becomes a DOUBLE.
    pub fn number(&mut self, index: usize) -> Result<SqlType> {
        if self.ty(index).is_decimal() {
            self.cast_input(index, &DOUBLE)?;
        }
        self.expect(index, "a number", SqlType::is_number)
    }

    /// The common type of arguments that are all numbers, with DOUBLE in place of a decimal.
    pub fn numbers(&self) -> Result<SqlType> {
        let is_number = |ty: &SqlType| ty.is_number() || ty.is_decimal();
        (0..self.len()).try_for_each(|index| self.expect(index, "a number", is_number).map(drop))?;
        Ok(match self.common_type()? {
            SqlType::Null => BIGINT,
            SqlType::Decimal { .. } => DOUBLE,
            ty => ty,
        })
    }

    /// Casts the arguments from `first` on, which must be integers, to BIGINT.
    pub fn positions(&mut self, first: usize) -> Result<()> {
        self.integers(first..self.len())
    }

    pub fn integers(&mut self, indices: impl IntoIterator<Item = usize>) -> Result<()> {
        indices.into_iter().try_for_each(|index| {
            self.expect(index, "an integer", SqlType::is_integer)?;
            self.cast(index, &BIGINT)
        })
    }

    pub fn texts(&mut self, indices: impl IntoIterator<Item = usize>) -> Result<()> {
        indices.into_iter().try_for_each(|index| {
            self.expect(index, "text", |ty| *ty == SqlType::Text)?;
            self.cast(index, &SqlType::Text)
        })
    }

    pub fn constant_text(&self, index: usize) -> Result<String> {
        let text = self.binder.plan.exprs.text(self.values[index]);
        text.map(String::from).ok_or_else(|| self.wrong_value(index, "a constant text"))
    }

    /// Casts a temporal argument that passes `accepts` to DATE, TIME, INTERVAL, or a timestamp in micro- or nanoseconds.
    pub fn temporal(&mut self, index: usize, wanted: &str, accepts: impl Fn(&SqlType) -> bool) -> Result<SqlType> {
        let ty = match self.ty(index) {
            _ if self.is_untyped(index) => TIMESTAMP,
            ty if ty.is_date() => DATE,
            ty if ty.is_time() => TIME,
            ty if ty.is_interval() => SqlType::Interval,
            ty @ SqlType::Temporal(DataType::Timestamp(TimeUnit::Nanosecond, _)) => ty,
            ty if ty.is_moment() => ty.timestamp(),
            _ => return Err(self.wrong_type(index, wanted)),
        };
        if accepts(&ty) { self.cast_input(index, &ty).map(|()| ty) } else { Err(self.wrong_type(index, wanted)) }
    }

    pub fn moment(&mut self, index: usize) -> Result<SqlType> {
        self.temporal(index, "a date or timestamp", SqlType::is_moment)
    }

    pub fn interval(&mut self, index: usize) -> Result<()> {
        if !self.is_untyped(index) {
            self.expect(index, "an interval", SqlType::is_interval)?;
        }
        self.cast(index, &SqlType::Interval)
    }

    /// Casts a temporal argument to a type that has values between any two of its own.
    pub fn continuous_time(&mut self, index: usize) -> Result<SqlType> {
        match self.ty(index) {
            ty if ty.is_date() => self.cast_input(index, &TIMESTAMP).map(|()| TIMESTAMP),
            ty if ty.is_moment() => Ok(ty),
            _ => self.temporal(index, "a time", |_| true),
        }
    }

    pub fn comparable(&self, index: usize) -> Result<SqlType> {
        self.orderable(self.ty(index))
    }

    /// `ty`, if its values can be compared.
    pub fn orderable(&self, ty: SqlType) -> Result<SqlType> {
        if ty.is_ordered() { Ok(ty) } else { Err(Error::unsupported(format_args!("`{}` of {ty}", self.name))) }
    }

    /// Casts all arguments to a type in which they compare exactly.
    pub fn compared(&mut self) -> Result<()> {
        let common = self.orderable(self.common_type()?)?;
        let exprs = &self.binder.plan.exprs;
        let is_huge = common == BIGINT && self.values.iter().any(|id| exprs[*id].ty.machine() == Type::U64);
        self.cast_all(if is_huge { SqlType::Machine(Type::I128) } else { common })?;
        for value in &mut self.values {
            *value = self.binder.plan.exprs.comparand(*value, self.place)?;
        }
        Ok(())
    }

    /// The item type of an argument that must be a list.
    pub fn list(&mut self, index: usize) -> Result<SqlType> {
        self.values[index] = self.binder.plan.exprs.unboxed(self.values[index]);
        match self.binder.plan.exprs[self.values[index]].ty.clone() {
            SqlType::List(item) => Ok((*item).clone()),
            SqlType::Null => self.cast(index, &SqlType::Null.list()).map(|()| SqlType::Null),
            _ => Err(self.wrong_type(index, "a list")),
        }
    }

    /// Casts a list and a value, so that the value could be one of its items.
    pub fn list_and_item(&mut self, list: usize, value: usize) -> Result<SqlType> {
        let item = self.list(list)?;
        if self.ty(value).is_list() && !item.unboxed().is_list() && item != SqlType::Null {
            return Err(self.wrong_type(value, "one of the list's elements"));
        }
        let item = self.binder.plan.exprs.common_item(self.values[list], item, self.values[value], self.place)?.boxed();
        self.cast(list, &item.clone().list())?;
        self.cast(value, &item).map(|()| item)
    }

    /// Binds a lambda that takes `types`, and then perhaps a position. Gives the type of its result.
    pub fn lambda(&mut self, index: usize, types: &[SqlType]) -> Result<SqlType> {
        let Some(ExprKind::Lambda { parameters, body }) = self.written.get(index).map(|expr| &*expr.kind) else {
            return Err(self.wrong_type(index, "a lambda"));
        };
        let is_lambda = |expr: &&&Expr| matches!(*expr.kind, ExprKind::Lambda { .. });
        if self.written.iter().filter(is_lambda).count() > 1 {
            return Err(self.misuse(format!("`{}` takes one lambda", self.name)));
        }
        if !(types.len()..=types.len() + 1).contains(&parameters.len()) {
            let message =
                format!("the lambda of `{}` takes {} or {} parameters", self.name, types.len(), types.len() + 1);
            return Err(Error::invalid(message).at(self.place_of(index)));
        }
        self.values[index] = self.binder.lambda(parameters, body, &[types, &[BIGINT]].concat())?;
        Ok(self.ty(index))
    }

    /// Casts the result of a bound lambda.
    pub fn cast_result(&mut self, index: usize, to: &SqlType) -> Result<()> {
        let (exprs, lambda) = (&mut self.binder.plan.exprs, self.values[index]);
        let body = exprs.cast(exprs[lambda].arguments[0], to, self.place)?;
        let cast = exprs.add(exprs[lambda].kind.clone(), vec![body], to.clone(), self.place);
        self.values[index] = exprs[lambda].label.clone().map_or(cast, |label| exprs.labelled(cast, label));
        Ok(())
    }

    /// The position in `choices` of an argument that must be one of those words.
    pub fn choice(&self, index: usize, choices: &[&str]) -> Result<usize> {
        let text = self.binder.plan.exprs.text(self.values[index]);
        text.and_then(|text| choices.iter().position(|choice| choice.eq_ignore_ascii_case(text.trim())))
            .ok_or_else(|| self.wrong_value(index, &format!("'{}'", choices.join("' or '"))))
    }

    /// Calls another function.
    pub fn call(&mut self, name: &str, values: Vec<ExprId>) -> Result<ExprId> {
        self.binder.apply(name, values, self.place)
    }

    /// Lets the function `name` take the call.
    pub fn delegate(&mut self, name: &str) -> Result<SqlType> {
        let id = self.call(name, self.values.clone())?;
        self.delegated = Some(id);
        Ok(self.exprs()[id].ty.clone())
    }

    /// This call, as one of type `ty` that `expand` lowers.
    pub fn expanded(&mut self, ty: SqlType, expand: Expand) -> ExprId {
        let kind = Kind::Call(Named { name: self.function.name(), definition: expand });
        self.binder.plan.exprs.add(kind, self.values.clone(), ty, self.place)
    }

    pub fn literal(&mut self, literal: Literal) -> ExprId {
        self.binder.plan.exprs.literal(&literal, self.place)
    }

    /// Stands for each element of the only argument in turn.
    pub fn unnest(&mut self) -> Result<ExprId> {
        self.binder.forbid_unnest(self.values[0], "another unnest", self.place)?;
        let list = self.binder.unnested(self.values[0], self.place)?;
        let exprs = &mut self.binder.plan.exprs;
        Ok(exprs.add(Kind::Unnest, vec![list], exprs[list].ty.item().clone(), self.place))
    }

    pub(super) fn check_count(&self) -> Result<()> {
        if self.function.argument_counts().contains(&self.len()) { Ok(()) } else { self.count_is(&[]) }
    }

    pub fn count_is(&self, counts: &[usize]) -> Result<()> {
        let given = self.len();
        let plural = if given == 1 { "" } else { "s" };
        let error = || self.misuse(format!("`{}` cannot take {given} argument{plural}", self.name));
        counts.contains(&given).then_some(()).ok_or_else(error)
    }

    pub fn misuse(&self, message: String) -> Error {
        Error::invalid(message).with_help(format!("the form is {}", self.function.signature()))
    }

    pub fn wrong_value(&self, index: usize, wanted: &str) -> Error {
        let given = self.binder.plan.exprs.brief(self.values[index]);
        Error::invalid(format!("`{}` needs {wanted}, not {given}", self.name)).at(self.place_of(index))
    }

    /// What could be right, once the function takes more types, is refused as unsupported.
    pub fn wrong_type(&self, index: usize, wanted: &str) -> Error {
        let ty = &self.binder.plan.exprs[self.values[index]].ty;
        let has_no_functions =
            matches!(ty.item(), SqlType::Opaque(it) if !matches!(it, DataType::Struct(_) | DataType::List(_)));
        let error = match has_no_functions {
            true => Error::unsupported(format_args!("`{}` of {ty}", self.name)),
            false => self.misuse(format!("`{}` needs {wanted}, not {ty}", self.name)),
        };
        error.at(self.place_of(index))
    }

    fn place_of(&self, index: usize) -> &Place {
        self.written.get(index).map_or(self.place, |expr| &expr.place)
    }
}
