//! Numbers that stand for values which stages only move around.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, ArrayRef, UInt64Array, new_null_array};
use arrow::compute::{can_cast_types, interleave};
use arrow::datatypes::DataType;
use segfuse_ir::{Context, Error, Result};

use super::cast;

/// Handles are unique in the process, so those of different kept tables never clash. Zero is none.
static NEXT_HANDLE: AtomicU64 = AtomicU64::new(1);

/// Arrays, by the handle of their first value.
#[derive(Default)]
pub(crate) struct Handles(BTreeMap<u64, ArrayRef>);

impl Handles {
    pub fn include(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// A handle for each value, or NULL where the value is.
    pub(super) fn add(&mut self, values: &ArrayRef, context: &Context) -> Result<ArrayRef> {
        let first = NEXT_HANDLE.fetch_add(values.len() as u64 + 1, Ordering::Relaxed);
        self.0.insert(first, values.clone());
        let mut handles = context.allocate(values.len())?;
        handles.extend(first..first + values.len() as u64);
        Ok(Arc::new(UInt64Array::new(handles.into(), values.logical_nulls())))
    }

    /// The values of `handles`. One under a NULL list may be any number, so what has no value of this type is NULL.
    pub(super) fn values(&self, handles: &UInt64Array, data_type: &DataType, context: &Context) -> Result<ArrayRef> {
        let nothing = new_null_array(data_type, 1);
        let (mut sources, mut source_of) = (vec![&nothing], BTreeMap::new());
        let mut picks = context.allocate(handles.len())?;
        picks.extend(handles.iter().map(|handle| {
            let pick = handle.and_then(|handle| {
                let (first, values) = self.0.range(..=handle).next_back()?;
                let source = *source_of.entry(first).or_insert_with(|| {
                    can_cast_types(values.data_type(), data_type).then(|| {
                        sources.push(values);
                        sources.len() - 1
                    })
                });
                source.zip(usize::try_from(handle - first).ok().filter(|index| *index < values.len()))
            });
            pick.unwrap_or((0, 0))
        }));
        let sources = sources.into_iter().map(|values| cast(values, data_type)).collect::<Result<Vec<_>>>()?;
        interleave(&sources.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &picks).map_err(Error::internal)
    }
}
