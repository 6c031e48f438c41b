//! What the host computes on Arrow arrays, since stages cannot: text, and nested values.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StringArray, StringBuilder};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Int64Type};
use segfuse_ir::{Context, Error, ErrorKind, Result};

use crate::expr::Named;

/// The most that one array of text holds.
const MAX_ARRAY_BYTES: usize = i32::MAX as usize;

/// Of one text that a function makes. Text that doubles at each level of a query gets this far within a second or so.
pub const MAX_TEXT_BYTES: usize = 1 << 27;
pub const TEXT_TOO_LONG: &str = "a text would be over 2^27 bytes long";

/// Gives a value for each row, and NULL where it has none. It also sees rows that the query drops, and arbitrary values
/// in them, so no value may make it fail, unless it is past a stated limit.
pub type Kernel = fn(&Inputs) -> Result<ArrayRef>;

/// Kernels applied to inputs, to constants and to each other's results.
#[derive(Clone, Default, PartialEq)]
pub struct Formula {
    inputs: Vec<DataType>,
    /// The last is the result.
    terms: Vec<Term>,
    per_item: bool,
}

#[derive(Clone, PartialEq)]
enum Term {
    Input(usize),
    Constant(ArrayRef),
    Call(Named<Kernel>, Vec<usize>, DataType),
}

impl Formula {
    /// One kernel of all the inputs.
    pub(crate) fn of(kernel: Named<Kernel>, inputs: impl IntoIterator<Item = DataType>, result: DataType) -> Self {
        let mut formula = Self::default();
        let arguments = inputs.into_iter().map(|ty| formula.input(ty)).collect();
        formula.call(kernel, arguments, result);
        formula
    }

    pub(crate) fn input(&mut self, ty: DataType) -> usize {
        self.inputs.push(ty);
        self.push(Term::Input(self.inputs.len() - 1))
    }

    pub(crate) fn constant(&mut self, value: ArrayRef) -> usize {
        self.push(Term::Constant(value))
    }

    pub(crate) fn call(&mut self, kernel: Named<Kernel>, arguments: Vec<usize>, result: DataType) -> usize {
        self.push(Term::Call(kernel, arguments, result))
    }

    fn push(&mut self, term: Term) -> usize {
        self.terms.push(term);
        self.terms.len() - 1
    }

    pub(crate) fn for_each_item(self) -> Self {
        let inputs = self.inputs.into_iter().map(|ty| DataType::new_list(ty, true)).collect();
        Self { inputs, per_item: true, ..self }
    }

    pub fn inputs(&self) -> &[DataType] {
        &self.inputs
    }

    pub fn result(&self) -> DataType {
        let ty = if let Some(Term::Call(.., ty)) = self.terms.last() { ty.clone() } else { DataType::Null };
        if self.per_item { DataType::new_list(ty, true) } else { ty }
    }

    /// Whether it takes lists of equal lengths, and gives a list of results for their items.
    pub fn is_per_item(&self) -> bool {
        self.per_item
    }

    /// A value for each row of `inputs`, whose lists span their whole children; with no inputs, one value. A formula
    /// that [is per item](Self::is_per_item) is given the items.
    pub fn evaluate(&self, inputs: &[ArrayRef], context: &Context) -> Result<ArrayRef> {
        let mut values: Vec<ArrayRef> = vec![];
        for term in &self.terms {
            values.push(match term {
                Term::Input(index) => inputs[*index].clone(),
                Term::Constant(value) => value.clone(),
                Term::Call(kernel, arguments, result) => {
                    let arrays = arguments.iter().map(|term| values[*term].clone()).collect();
                    (kernel.definition)(&Inputs { context: Some(context), ..Inputs::new(arrays, result) })?
                }
            });
            context.proceed()?;
        }
        values.pop().ok_or_else(|| Error::internal("a formula is empty"))
    }
}

impl Debug for Formula {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let kernels = self.terms.iter().filter_map(|it| if let Term::Call(it, ..) = it { Some(it.name) } else { None });
        f.debug_list().entries(kernels).finish()
    }
}

pub fn list_array(offsets: OffsetBuffer<i32>, items: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(field, offsets, items, nulls).map_err(Error::internal)?))
}

/// A kernel's arguments. One of a single value stands for every row.
pub struct Inputs<'a> {
    pub arrays: Vec<ArrayRef>,
    pub rows: usize,
    pub result: &'a DataType,
    /// Once it is cancelled, the rows that are left get NULL, and the formula fails.
    context: Option<&'a Context>,
}

impl<'a> Inputs<'a> {
    pub fn new(arrays: Vec<ArrayRef>, result: &'a DataType) -> Self {
        let rows = arrays.iter().map(|array| array.len()).find(|len| *len != 1).unwrap_or(1);
        Self { arrays, rows, result, context: None }
    }

    /// Fails once the query is cancelled.
    pub fn proceed(&self) -> Result<()> {
        self.context.map_or(Ok(()), Context::proceed)
    }

    /// The arguments from `index` on, of the same query.
    pub fn starting_at(&self, index: usize) -> Self {
        Self { context: self.context, ..Self::new(self.arrays[index..].to_vec(), self.result) }
    }

    /// What `value` gives for each row in which no argument is NULL.
    pub fn each<'s, T>(&'s self, mut value: impl FnMut(Row<'s>) -> Option<T>) -> impl Iterator<Item = Option<T>> {
        let nulls: Vec<NullBuffer> = self.arrays.iter().filter_map(|array| array.logical_nulls()).collect();
        (0..self.rows).map(move |row| {
            let is_valid = nulls.iter().all(|nulls| nulls.is_valid(row.min(nulls.len() - 1)));
            (is_valid && self.proceed().is_ok()).then(|| value(Row { arrays: &self.arrays, row })).flatten()
        })
    }

    /// As [`Self::each`], into an array of type `A`.
    pub fn values<'s, A, T>(&'s self, value: impl FnMut(Row<'s>) -> Option<T>) -> Result<ArrayRef>
    where
        A: Array + FromIterator<Option<T>> + 'static,
    {
        Ok(Arc::new(self.each(value).collect::<A>()))
    }

    pub fn texts<'s, T: AsRef<str>>(&'s self, text: impl FnMut(Row<'s>) -> Option<T>) -> Result<ArrayRef> {
        Ok(Arc::new(text_array(self.each(text))?))
    }
}

pub fn text_array<T: AsRef<str>>(texts: impl Iterator<Item = Option<T>>) -> Result<StringArray> {
    let mut array = StringBuilder::new();
    for text in texts {
        let bytes = text.as_ref().map_or(0, |text| text.as_ref().len());
        if bytes > MAX_TEXT_BYTES {
            return Err(Error::new(ErrorKind::Limit, TEXT_TOO_LONG));
        }
        if array.values_slice().len() + bytes > MAX_ARRAY_BYTES {
            return Err(Error::new(ErrorKind::Limit, "a function made over 2^31 bytes of text from one run of rows"));
        }
        array.append_option(text);
    }
    Ok(array.finish())
}

/// One row of a kernel's arguments.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    arrays: &'a [ArrayRef],
    row: usize,
}

impl<'a> Row<'a> {
    /// Where the row stands in an argument.
    pub fn position(self, index: usize) -> usize {
        self.row.min(self.arrays[index].len() - 1)
    }

    pub fn text(self, index: usize) -> &'a str {
        self.arrays[index].as_string::<i32>().value(self.position(index))
    }

    pub fn integer(self, index: usize) -> i64 {
        self.arrays[index].as_primitive::<Int64Type>().value(self.position(index))
    }

    /// An argument that may have been left out.
    pub fn optional<T>(self, index: usize, read: fn(Self, usize) -> T) -> Option<T> {
        (index < self.arrays.len()).then(|| read(self, index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancel_reaches_the_work_on_some_of_the_arguments() {
        let (context, texts) = (Context::default(), Arc::new(StringArray::from(vec!["a", "b", "c"])) as ArrayRef);
        let inputs = Inputs { context: Some(&context), ..Inputs::new(vec![texts.clone(), texts], &DataType::Utf8) };
        let later = inputs.starting_at(1);
        let seen: Vec<_> = later.each(|row| Some(row.text(0)).inspect(|_| context.cancel())).collect();
        assert_eq!(seen, [Some("a"), None, None]);
    }
}
