//! A frame whose columns are tensors.
#![allow(unsafe_code)]

use std::sync::Arc;

use pyo3::prelude::*;
use segfuse::arrow::datatypes::{DataType, Field};
use segfuse::arrow::ffi::FFI_ArrowSchema;
use segfuse::device::ArrowDeviceArray;
use segfuse::internal::{Layout, Owner};
use segfuse::{Error, Result, col};

use super::{BOOLEAN, NUMBERS, Tensor};
use crate::engine;
use crate::frame::Frame;
use crate::session::Session;

/// A name, values, and the offsets of their lists if they have any.
type Column = (String, Tensor, Option<Tensor>);

#[pyfunction]
pub fn read_tensors(py: Python, session: &Session, columns: Vec<Column>) -> PyResult<Frame> {
    engine::run(py, |_| read(&session.0, columns)).map(Frame)
}

fn read(session: &segfuse::Session, columns: Vec<Column>) -> Result<segfuse::Frame> {
    let (first, Tensor { device, .. }, _) = columns.first().ok_or_else(|| Error::invalid("a table needs a column"))?;
    let (mut fields, mut arrays, mut casts) = (vec![], Vec::<Layout>::new(), vec![]);
    for (name, values, offsets) in &columns {
        let refusal = |cause: String| Error::invalid(format!("column `{name}` {cause}"));
        if [values].into_iter().chain(offsets).any(|tensor| tensor.device != *device) {
            return Err(refusal(format!("is not wholly on the device of `{first}`")));
        }
        let (data_type, array) = array_of(values, offsets.as_ref()).map_err(refusal)?;
        if let Some(rows) = arrays.first().map(|first| first.len).filter(|rows| *rows != array.len) {
            return Err(refusal(format!("has {} rows, and `{first}` has {rows}", array.len)));
        }
        if values.element == BOOLEAN {
            let booleans =
                if data_type.is_nested() { DataType::new_list(DataType::Boolean, true) } else { DataType::Boolean };
            casts.push(col(name).cast(booleans).alias(name));
        }
        fields.push(Field::new(name, data_type, false));
        arrays.push(array);
    }
    let schema = FFI_ArrowSchema::try_from(DataType::Struct(fields.into()))
        .map_err(|error| Error::invalid(error.to_string()))?;
    let (table, device) = (Layout::without_nulls(arrays[0].len, None, arrays), *device);
    let array = ArrowDeviceArray::new(table.to_ffi(&(Arc::new(columns) as Owner)), device.kind, device.id.into());
    // SAFETY: the array describes compact tensors, and holds them. On the GPU, their producers have made our stream wait.
    let frame = unsafe { session.read_device(array, &schema) }?;
    Ok(if casts.is_empty() { frame } else { frame.with_columns(casts) })
}

fn array_of(values: &Tensor, offsets: Option<&Tensor>) -> Result<(DataType, Layout), String> {
    let (item, items) = numbers(values)?;
    Ok(match (&values.shape[..], offsets) {
        ([_], None) => (item, items),
        (&[rows, len], None) => {
            let len = len.try_into().map_err(|_| "has 2^31 or more values in a row")?;
            (DataType::new_fixed_size_list(item, len, false), Layout::without_nulls(rows, None, vec![items]))
        }
        ([_], Some(offsets)) => {
            let data_type = match (numbers(offsets)?.0, &offsets.shape[..]) {
                (DataType::Int32, [1..=usize::MAX]) => DataType::new_list(item, false),
                (DataType::Int64, [1..=usize::MAX]) => DataType::new_large_list(item, false),
                _ => {
                    return Err(
                        "needs offsets of int32 or int64 in one dimension: each list's start, and the last's end"
                            .into(),
                    );
                }
            };
            (data_type, Layout::without_nulls(offsets.shape[0] - 1, Some(offsets.address), vec![items]))
        }
        (shape, _) => {
            return Err(format!("has {} dimensions: it may have one, or two if it has no offsets", shape.len()));
        }
    })
}

/// All of a tensor's values, as a flat array.
fn numbers(tensor: &Tensor) -> Result<(DataType, Layout), String> {
    let known = NUMBERS.into_iter().chain([(BOOLEAN, DataType::UInt8)]).find(|(element, _)| *element == tensor.element);
    match known {
        _ if !tensor.is_compact => Err("is not contiguous".into()),
        None => Err("has a type that SQL lacks, such as bfloat16 or complex: convert it to float32".into()),
        Some((_, data_type)) => {
            Ok((data_type, Layout::without_nulls(tensor.shape.iter().product(), Some(tensor.address), vec![])))
        }
    }
}
