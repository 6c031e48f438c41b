//! One schema for several files. Columns are matched by name.

use std::collections::HashMap;
use std::path::Path;

use arrow::datatypes::{DataType, Field};
use segfuse_ir::Result;

use crate::nullability::{Nulls, map_item};
use crate::{complaint, file_error};

/// For each of the table's columns, a file's own number for it.
type Places = Vec<Option<usize>>;

/// The table's fields, and where each file has them.
pub(super) fn unify(files: &[(&Path, Vec<Field>)], by_union: bool) -> Result<(Vec<Field>, Vec<Places>)> {
    // Each with the first file that has it.
    let (mut fields, mut positions) = (Vec::<(Field, &Path)>::new(), HashMap::new());
    let mut places = vec![];
    for (index, (path, own)) in files.iter().enumerate() {
        let disagree =
            |message: String, help: &str| file_error("read", path, complaint(message).with_help(help).into());
        let help = "the reader's option union_by_name = true makes a file's missing columns NULL";
        let (mut place, mut repeats) = (vec![None; fields.len()], HashMap::new());
        let mut extra = None;
        for (column, field) in own.iter().enumerate() {
            // Arrow allows two columns of one name.
            let name = field.name().to_lowercase();
            let repeat = *repeats.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0);
            let position = *positions.entry((name, repeat)).or_insert(fields.len());
            let Some((known, first)) = fields.get_mut(position) else {
                extra = extra.or((index > 0).then_some(field.name()));
                fields.push((field.clone().with_nullable(field.is_nullable() || index > 0), path));
                place.push(Some(column));
                continue;
            };
            let common = common_type(known.data_type(), field.data_type(), by_union).ok_or_else(|| {
                let (name, found, usual) = (field.name(), described(field.data_type()), described(known.data_type()));
                let message = format!("column `{name}` holds {found} here, but {usual} in `{}`", first.display());
                disagree(message, "read the files apart, cast the column, and put them together with UNION ALL")
            })?;
            *known = Nulls::promised(known).union(Nulls::promised(field)).mark(&known.clone().with_data_type(common));
            place[position] = Some(column);
        }
        let lacking = place.iter().position(Option::is_none).map(|position| &fields[position]);
        match (lacking, extra) {
            _ if by_union => {}
            (Some((field, first)), _) => {
                return Err(disagree(format!("it lacks the column `{}` of `{}`", field.name(), first.display()), help));
            }
            (_, Some(name)) => {
                return Err(disagree(format!("it has a column `{name}` that `{}` lacks", files[0].0.display()), help));
            }
            (None, None) => {}
        }
        places.push(place);
    }
    places.iter_mut().for_each(|place| place.resize(fields.len(), None));
    let fields = fields.into_iter().enumerate().map(|(position, (field, _))| {
        let is_absent = places.iter().any(|place| place[position].is_none());
        let promised = Nulls::promised(&field);
        // A NULL list of fixed size is filled with NULL items.
        promised.union(Nulls { rows: is_absent, items: is_absent }).mark(&field)
    });
    Ok((fields.collect(), places))
}

/// A type that holds the values of both. Only a union lets whole numbers become floats, which can round them.
fn common_type(a: &DataType, b: &DataType, by_union: bool) -> Option<DataType> {
    use DataType::*;
    let wider = || if a.primitive_width() >= b.primitive_width() { a.clone() } else { b.clone() };
    Some(match (a, b) {
        _ if is_same(a, b) => a.clone(),
        (Null, other) | (other, Null) => loosened(other),
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => common_type(values, other, by_union)?,
        _ if a.is_string() && b.is_string() => LargeUtf8,
        (List(a) | LargeList(a) | FixedSizeList(a, _), List(b) | LargeList(b) | FixedSizeList(b, _)) => {
            DataType::new_large_list(common_type(a.data_type(), b.data_type(), by_union)?, true)
        }
        (Timestamp(a, zone), Timestamp(b, other)) if zone.is_some() == other.is_some() => {
            Timestamp(*a.max(b), zone.clone())
        }
        (Decimal128(p, s), Decimal128(q, t)) if s == t => Decimal128(*p.max(q), *s),
        _ if a.is_floating() && b.is_floating() => wider(),
        _ if a.is_integer() && b.is_integer() && a.is_signed_integer() == b.is_signed_integer() => wider(),
        _ if a.is_integer() && b.is_integer() => Int64,
        _ if by_union && a.is_numeric() && b.is_numeric() => Float64,
        _ => return None,
    })
}

/// Apart from what is known about NULLs among a list's items.
pub(super) fn is_same(a: &DataType, b: &DataType) -> bool {
    loosened(a) == loosened(b)
}

/// The type with a list's items allowed to be NULL.
pub(super) fn loosened(data_type: &DataType) -> DataType {
    let loose = |item: Field| Field::new_list_field(loosened(item.data_type()), true);
    map_item(&Field::new("", data_type.clone(), true), loose).data_type().clone()
}

fn described(data_type: &DataType) -> String {
    match data_type {
        DataType::Dictionary(_, values) => described(values),
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            format!("lists of {}", described(item.data_type()))
        }
        text if text.is_string() => "text".into(),
        integer if integer.is_integer() => "whole numbers".into(),
        float if float.is_floating() => "floats".into(),
        other => other.to_string(),
    }
}
