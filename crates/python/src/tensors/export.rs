//! A result's columns as tensors, which know neither NULL nor bits.
#![allow(unsafe_code)]

use std::sync::Arc;

use pyo3::prelude::*;
use segfuse::arrow::datatypes::{DataType, Field};
use segfuse::device::{ArrowDeviceArray, DeviceOutcome};
use segfuse::internal::{Layout, Owner, type_name};
use segfuse::{Error, Expr, Result, call, col, lit};

use super::dlpack::{Device, Element};
use super::{BOOLEAN, NUMBERS, Tensor};
use crate::frame::Frame;

/// A name and a tensor, which has two dimensions for lists and is missing if their lengths differ. For lists, then their
/// values and offsets.
type Column = (String, Option<Tensor>, Option<(Tensor, Tensor)>);

#[pyfunction]
pub fn collect_tensors(py: Python, frame: &Frame) -> PyResult<Vec<Column>> {
    let (profile, columns) = frame.run(py, |frame| {
        let outcome = frame.collect_device()?;
        Ok((outcome.profile.clone(), columns(frame.session(), outcome)?))
    })?;
    crate::errors::warn(py, &profile).map(|()| columns)
}

fn columns(session: &segfuse::Session, mut outcome: DeviceOutcome) -> Result<Vec<Column>> {
    let fields =
        outcome.schema.children().map(Field::try_from).collect::<Result<Vec<_>, _>>().map_err(Error::internal)?;
    let elements = fields.iter().map(element).collect::<Result<Vec<_>>>()?;
    let mut changes = vec![];
    for (field, array) in fields.iter().zip(&Layout::of(&outcome.array.array).children) {
        changes.extend(change(field, array)?.map(|changed| changed.alias(field.name())));
    }
    // Most results need no change, and so no second query.
    if !changes.is_empty() {
        // SAFETY: the array and its schema were made together.
        outcome =
            unsafe { session.read_device(outcome.array, &outcome.schema) }?.with_columns(changes).collect_device()?;
    }

    let ArrowDeviceArray { array, device_type, device_id, .. } = outcome.array;
    let (table, owner): (_, Owner) = (Layout::of(&array), Arc::new(array));
    let tensor = |array: &Layout, element: Element, shape| Tensor {
        address: array.buffers[1] + (array.offset * usize::from(element.bits / 8)) as u64,
        device: Device { kind: device_type, id: device_id.max(0) as i32 },
        element,
        shape,
        is_compact: true,
        _owner: owner.clone(),
    };
    let columns = table.children.iter().enumerate().map(|(column, array)| {
        let (name, element, rows) = (fields[column].name().clone(), elements[column], array.len);
        let Some(items) = array.children.first() else { return (name, Some(tensor(array, element, vec![rows])), None) };
        let matrix = outcome.list_lengths[column].map(|len| tensor(items, element, vec![rows, len]));
        (
            name,
            matrix,
            Some((tensor(items, element, vec![items.len]), tensor(array, super::element(0, 64), vec![rows + 1]))),
        )
    });
    Ok(columns.collect())
}

fn value_type(field: &Field) -> &DataType {
    if let DataType::LargeList(item) = field.data_type() { item.data_type() } else { field.data_type() }
}

fn element(field: &Field) -> Result<Element> {
    let known = NUMBERS.into_iter().chain([(BOOLEAN, DataType::Boolean)]).find(|(_, ty)| ty == value_type(field));
    known.map(|(element, _)| element).ok_or_else(|| {
        Error::invalid(format!(
            "column `{}` is {}, which a tensor cannot hold",
            field.name(),
            type_name(field.data_type())
        ))
        .with_help("make it a number or leave it out; `collect` gives every type")
    })
}

/// What makes the column fit a tensor, if it does not yet: NaN for NULL, and bytes for bits.
fn change(field: &Field, array: &Layout) -> Result<Option<Expr>> {
    let (ty, items) = (value_type(field), array.children.first());
    let has_null_values = items.unwrap_or(array).validity().is_some();
    if has_null_values && !ty.is_floating() || items.is_some() && array.validity().is_some() {
        let message = format!("column `{}` has NULLs, which a tensor can hold only as a float's NaN", field.name());
        return Err(Error::invalid(message).with_help("replace them with `coalesce`, or filter them out"));
    }
    let changed = |value: Expr| match ty {
        DataType::Boolean => value.cast(DataType::UInt8),
        _ => call("coalesce", [value, lit(f32::NAN).cast(ty.clone())]),
    };
    let column = col(field.name());
    let is_needed = has_null_values || *ty == DataType::Boolean;
    Ok(is_needed.then(|| if items.is_some() { column.list().transform(changed) } else { changed(column) }))
}
