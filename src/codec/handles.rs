//! Numbers that stand for values which stages cannot hold: structs, and lists inside lists.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, UInt64Array, new_null_array};
use arrow::compute::interleave;
use arrow::datatypes::DataType;
use segfuse_ir::{Context, Error, ErrorKind, Result};
use segfuse_planner::result_type;

use super::cast;
use super::lists::{list_items, with_items};

/// For each type of a result, its values. A handle is a value's position among them.
#[derive(Default)]
pub(crate) struct Handles(HashMap<DataType, Store>);

#[derive(Default)]
struct Store {
    arrays: Vec<ArrayRef>,
    /// The handle of each array's first value.
    firsts: Vec<u64>,
    len: u64,
}

impl Store {
    fn push(&mut self, values: ArrayRef) {
        self.firsts.push(self.len);
        self.len += values.len() as u64;
        self.arrays.push(values);
    }
}

impl Handles {
    /// The values of a type, in the order of their handles. Their lists span their whole children.
    pub(super) fn arrays(&self, data_type: &DataType) -> &[ArrayRef] {
        self.0.get(data_type).map_or(&[], |store| &store.arrays)
    }

    pub(super) fn retain(&mut self, is_used: impl Fn(&DataType) -> bool) {
        self.0.retain(|data_type, _| is_used(data_type));
    }

    /// Takes in the `other`'s values of a type, unless they are here already. Gives what to add to their handles.
    pub(super) fn include(&mut self, other: &Self, data_type: &DataType) -> u64 {
        let (arrays, store) = (other.arrays(data_type), self.0.entry(data_type.clone()).or_default());
        if arrays.is_empty() {
            return 0;
        }
        let are_same = |own: &[ArrayRef]| own.iter().zip(arrays).all(|(a, b)| Arc::ptr_eq(a, b));
        let first = store.arrays.windows(arrays.len()).position(are_same).unwrap_or_else(|| {
            arrays.iter().for_each(|array| store.push(array.clone()));
            store.arrays.len() - arrays.len()
        });
        store.firsts[first]
    }

    /// A handle for each value, or NULL where the value is.
    pub(super) fn add(&mut self, values: &ArrayRef, context: &Context) -> Result<ArrayRef> {
        let values = conformed(values, &result_type(values.data_type()), context)?;
        let store = self.0.entry(values.data_type().clone()).or_default();
        let mut handles = context.allocate(values.len())?;
        handles.extend(store.len..store.len + values.len() as u64);
        store.push(values.clone());
        Ok(Arc::new(UInt64Array::new(handles.into(), values.logical_nulls())))
    }

    /// The values of `handles`. One under a NULL list may be any number, so what has no value is NULL.
    pub(super) fn values(&self, handles: &UInt64Array, data_type: &DataType, context: &Context) -> Result<ArrayRef> {
        let Some(store) = self.0.get(data_type) else { return Ok(new_null_array(data_type, handles.len())) };
        let nothing = new_null_array(data_type, 1);
        let (mut sources, mut source_of) = (vec![nothing.as_ref()], vec![0; store.arrays.len()]);
        let mut picks = context.allocate(handles.len())?;
        picks.extend(handles.iter().map(|handle| {
            let Some(handle) = handle.filter(|handle| *handle < store.len) else { return (0, 0) };
            let array = store.firsts.partition_point(|first| *first <= handle) - 1;
            if source_of[array] == 0 {
                source_of[array] = sources.len();
                sources.push(store.arrays[array].as_ref());
            }
            (source_of[array], (handle - store.firsts[array]) as usize)
        }));
        interleave(&sources, &picks).map_err(Error::internal)
    }
}

/// `values` as a `data_type`. Arrow's cast would convert the whole child of each slice of a list.
fn conformed(values: &ArrayRef, data_type: &DataType, context: &Context) -> Result<ArrayRef> {
    match (data_type, values.as_struct_opt(), list_items(values)) {
        (DataType::Struct(fields), Some(structs), _) => {
            let columns =
                structs.columns().iter().zip(fields).map(|(it, field)| conformed(it, field.data_type(), context));
            let (columns, nulls) = (columns.collect::<Result<_>>()?, structs.nulls().cloned());
            let structs = StructArray::try_new_with_length(fields.clone(), columns, nulls, values.len());
            Ok(Arc::new(structs.map_err(Error::internal)?))
        }
        (_, _, Some(items)) if items.len() > i32::MAX as usize => {
            Err(Error::new(ErrorKind::Limit, "the inner lists of one run of rows hold more than 2^31 elements"))
        }
        (DataType::List(item), _, Some(items)) => {
            with_items::<i32>(values, conformed(&items, item.data_type(), context)?, context)
        }
        _ => match values.data_type() {
            DataType::Dictionary(_, entries) => conformed(&cast(values, entries)?, data_type, context),
            _ => cast(values, data_type),
        },
    }
}
