//! Structs, and lists of lists.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, UInt32Array, make_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{DataType, Fields};
use segfuse_ir::{Error, Nullable, Result};

use super::Definition::{Macro, Scalar};
use super::formula::list_array;
use super::{Formula, Function, Inputs, Kernel, host};
use crate::SideTable;
use crate::bind::Arguments;
use crate::expr::{ExprId, Exprs, Named};
use crate::lower::{Call, List, Lowered, Lowering, Table};
use crate::query::Literal;
use crate::types::{BOOLEAN, SqlType, unnamed_field};

const PACK: Named<Kernel> = Named { name: "struct_pack", definition: pack };

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["struct_pack"],
        parameters: &["name", "x", "..."],
        doc: "A struct of constant names and their values, in turn. Written `{'a': x}` or `struct_pack(a := x)`.",
        example: ("{'a': 1, 'b': [2]}", "{a: 1, b: [2]}"),
        definition: Scalar { bind: bind_pack, expand: packed },
    },
    Function {
        names: &["row"],
        parameters: &["x", "..."],
        doc: "A struct whose fields are called `element1`, `element2` and so on. Written `(x, y)`.",
        example: ("(4, 'a')[2]", "a"),
        definition: Macro(row),
    },
    Function {
        names: &["struct_extract"],
        parameters: &["struct", "field"],
        doc: "A field, by its constant name or position. Written `struct.name` or `struct[position]`.",
        example: ("{'a': 1, 'b': 2}.b", "2"),
        definition: host(bind_field, field),
    },
    Function {
        names: &["list_zip"],
        parameters: &["list", "..."],
        doc: "A list of `row`s of the elements that stand side by side, padded with NULLs; with a last argument \
              `true`, as long as the shortest list.",
        example: ("[p[1] * p[2] FOR p IN list_zip([2, 3], [4])]", "[8, NULL]"),
        definition: Scalar { bind: bind_zip, expand: zip },
    },
];

fn bind_pack(a: &mut Arguments) -> Result<SqlType> {
    if a.len() % 2 == 1 {
        return Err(a.misuse("each value of a struct needs a name".into()));
    }
    let mut fields: Vec<(String, _)> = vec![];
    for index in (0..a.len()).step_by(2) {
        let name = a.constant_text(index)?;
        if fields.iter().any(|(other, _)| other.eq_ignore_ascii_case(&name)) {
            return Err(Error::invalid(format!("a struct has two fields called `{name}`")));
        }
        let ty = SqlType::of(&a.ty(index + 1).to_arrow());
        a.cast_part(index + 1, &ty.clone().boxed())?;
        fields.push((name, ty));
    }
    Ok(SqlType::structure(fields))
}

fn row(a: &mut Arguments) -> Result<ExprId> {
    let named = (0..a.len()).flat_map(|index| [a.literal(Literal::Text(unnamed_field(index))), a.values[index]]);
    let named = named.collect();
    a.call("struct_pack", named)
}

fn packed(c: &Call) -> Lowered {
    let (ty, fields): (_, Vec<_>) = (c.result_type(), (1..c.len()).step_by(2).map(|index| c.flat(index)).collect());
    let Some(constant) = c.exprs.array(&[c.id], ty) else { return structure(c, fields, ty, c.id).into() };
    let whole = c.lookup(Table::Side(SideTable::Constants(constant)), ty.machine(), c.int(0));
    c.remember_parts(whole.value, fields);
    whole.into()
}

/// The host makes it only if more than its fields is read.
fn structure(code: &Lowering, fields: Vec<Nullable>, ty: &SqlType, owner: ExprId) -> Nullable {
    let types = ty.fields().into_iter().flatten().map(|field| field.data_type().clone());
    let inputs: Vec<_> = fields.iter().map(|field| Lowered::Flat(*field)).collect();
    let handle = code.computed(Formula::of(PACK, types, ty.to_arrow()), &inputs, Some(owner)).value;
    code.remember_parts(handle, fields);
    code.present(handle)
}

fn pack(inputs: &Inputs) -> Result<ArrayRef> {
    let DataType::Struct(fields) = inputs.result else { return Err(Error::internal("a struct has no fields")) };
    Ok(Arc::new(StructArray::try_new(fields.clone(), inputs.arrays.clone(), None).map_err(Error::internal)?))
}

/// A name matches in any case, an exact match first.
fn position_of(fields: &Fields, name: &str) -> Option<usize> {
    let like = || fields.iter().position(|field| field.name().to_lowercase() == name.to_lowercase());
    fields.find(name).map(|(position, _)| position).or_else(like)
}

/// Which field of the struct `whole` a name or a position from one means.
pub fn field_position(exprs: &Exprs, whole: ExprId, key: ExprId) -> Option<usize> {
    let fields = exprs[whole].ty.fields()?;
    match exprs.text(key) {
        Some(name) => position_of(fields, name),
        None => usize::try_from(exprs.whole_number(key)? - 1).ok().filter(|position| *position < fields.len()),
    }
}

fn bind_field(a: &mut Arguments) -> Result<SqlType> {
    let (ty, [whole, key]) = (a.ty(0), [a.values[0], a.values[1]]);
    let fields = ty.fields().ok_or_else(|| a.wrong_type(0, "a struct"))?;
    let Some(position) = field_position(a.exprs(), whole, key) else {
        let Ok(name) = a.constant_text(1) else {
            return Err(a.wrong_value(1, &format!("a constant name, or a position from 1 to {}", fields.len())));
        };
        let error = Error::invalid(format!("no field `{name}` in {ty}"));
        return Err(error.suggesting(&name, fields.iter().map(|field| field.name())));
    };
    let field = &fields[position];
    if position_of(fields, field.name()) != Some(position) {
        return Err(Error::unsupported(format_args!("reading the second field called `{}`", field.name())));
    }
    a.values[1] = a.literal(Literal::Text(field.name().clone()));
    Ok(SqlType::of(field.data_type()).boxed())
}

fn field(inputs: &Inputs) -> Result<ArrayRef> {
    let (structs, name) = (inputs.arrays[0].as_struct(), inputs.arrays[1].as_string::<i32>().value(0));
    let values = structs.column_by_name(name).ok_or_else(|| Error::internal(format!("no field `{name}`")))?;
    if structs.null_count() == 0 {
        return Ok(values.clone());
    }
    let data = values.to_data().into_builder().nulls(NullBuffer::union(structs.nulls(), values.nulls()));
    data.build().map(make_array).map_err(Error::internal)
}

fn bind_zip(a: &mut Arguments) -> Result<SqlType> {
    let last = a.values[a.len() - 1];
    let has_flag = a.len() > 1 && a.ty(a.len() - 1) == BOOLEAN && a.exprs().scalar(last).is_some();
    let items = (0..a.len() - usize::from(has_flag)).map(|index| Ok((unnamed_field(index), a.list(index)?)));
    Ok(SqlType::structure(items.collect::<Result<Vec<_>>>()?).list())
}

fn zip(c: &Call) -> Lowered {
    let (ty, owner) = (c.result_type().item().clone(), c.id);
    let lists: Vec<_> = (0..ty.fields().map_or(0, |fields| fields.len())).map(|index| c.dense_list(index)).collect();
    let truncates =
        c.arguments()[lists.len()..].iter().any(|flag| c.exprs.scalar(*flag).is_some_and(|it| it.to_i128() != 0));
    let [len, bound] = [|list: &List| list.len, |list: &List| list.bound].map(|size| {
        lists[1..].iter().map(size).fold(size(&lists[0]), |a, b| if truncates { c.min(a, b) } else { c.max(a, b) })
    });
    List::dense(c.always, len, bound, move |code, position| {
        structure(code, lists.iter().map(|list| code.get(list, position)).collect(), &ty, owner)
    })
    .into()
}

/// The items of each row's inner lists, end to end.
pub fn flatten(inputs: &Inputs) -> Result<ArrayRef> {
    let outer = inputs.arrays[0].as_list::<i32>();
    let inner = outer.values().as_list::<i32>();
    let mut picks: Vec<u32> = vec![];
    let offsets = OffsetBuffer::from_lengths(outer.offsets().windows(2).map(|ends| {
        let before = picks.len();
        for list in (ends[0] as usize..ends[1] as usize).filter(|list| inner.is_valid(*list)) {
            picks.extend(inner.offsets()[list] as u32..inner.offsets()[list + 1] as u32);
        }
        picks.len() - before
    }));
    let items = take(inner.values(), &UInt32Array::from(picks), None).map_err(Error::internal)?;
    list_array(offsets, items, outer.nulls().cloned())
}
