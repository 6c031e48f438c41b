//! Functions that apply a lambda to each element.

use segfuse_ir::{Elements, FoldState, Nullable, Op, Result, Type, Value};

use super::Definition::Scalar;
use super::Function;
use crate::bind::Arguments;
use crate::lower::{Call, Element, Fault, List, Lowered};
use crate::types::{BOOLEAN, SqlType};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["list_transform", "list_apply", "apply"],
        parameters: &["list", "lambda"],
        doc: "The lambda's value for each element. A second parameter is the position. Written `[f FOR x IN list]`.",
        example: ("list_transform([4, 5], lambda x, i: x * 10 + i)", "[41, 52]"),
        definition: Scalar {
            bind: bind_transform,
            expand: |c| c.map(input(c, 1), |c, item, position| c.apply(1, &[item], position)).into(),
        },
    },
    Function {
        names: &["list_filter", "filter"],
        parameters: &["list", "lambda"],
        doc: "The elements for which the lambda is true. A second parameter is the position.",
        example: ("list_filter([4, NULL, 5], lambda x: x > 4)", "[5]"),
        definition: Scalar {
            bind: bind_filter,
            expand: |c| c.filtered(input(c, 1), |c, item, position| c.truth(c.apply(1, &[item], position))).into(),
        },
    },
    Function {
        names: &["list_reduce", "reduce"],
        parameters: &["list", "lambda", "initial?"],
        doc: "Folds from the left: the lambda takes the value so far, the element, and perhaps its position. With no \
              `initial`, it starts from the first element, and an empty list is an error.",
        example: ("list_reduce([4, 5, 6], lambda so_far, x: so_far * 10 + x)", "456"),
        definition: Scalar { bind: bind_reduce, expand: reduce },
    },
];

/// The list, with no gaps if the lambda takes a position after its `values`.
fn input(c: &Call, values: usize) -> List {
    if c.parameter_count(1) > values { c.dense(c.list(0)) } else { c.list(0) }
}

fn bind_transform(a: &mut Arguments) -> Result<SqlType> {
    let item = a.list(0)?;
    let result = a.lambda(1, &[item])?;
    if result.is_list() {
        a.cast_result(1, &result.clone().boxed())?;
    }
    Ok(result.list())
}

fn bind_filter(a: &mut Arguments) -> Result<SqlType> {
    let item = a.list(0)?;
    a.lambda(1, std::slice::from_ref(&item))?;
    a.expect(1, "a lambda that gives a BOOLEAN", |ty| matches!(ty, SqlType::Machine(_)))?;
    a.cast_result(1, &BOOLEAN).map(|()| item.list())
}

/// The value so far widens until it holds what the lambda makes of it.
fn bind_reduce(a: &mut Arguments) -> Result<SqlType> {
    let item = a.list(0)?;
    let mut state = if a.len() == 3 { a.ty(2) } else { item.clone() };
    loop {
        let result = a.lambda(1, &[state.clone(), item.clone()])?;
        match state.unify(&result) {
            Some(wider) if wider.is_list() => return Err(segfuse_ir::Error::unsupported("`list_reduce` to a list")),
            Some(wider) if wider != state => state = wider,
            Some(_) => break,
            None => return Err(a.wrong_type(1, &format!("a lambda that gives {state}"))),
        }
    }
    a.cast_result(1, &state)?;
    if a.len() == 3 { a.cast(2, &state) } else { a.cast(0, &state.clone().list()) }?;
    if a.len() == 2 && state != item {
        a.lambda(1, &[state.clone(), state.clone()])?;
        a.cast_result(1, &state)?;
    }
    Ok(state)
}

fn reduce(c: &Call) -> Lowered {
    let list = if c.len() == 3 { input(c, 2) } else { c.dense(c.list(0)) };
    let (domain, position) = c.domain_of(list.len, list.bound);
    let Element { item, kept } = c.for_each_element(domain, || c.element(&list, position));
    let (initial, mask) = if c.len() == 3 {
        (c.guarded(list.valid, || c.flat(2)), kept)
    } else {
        c.fail(c.and(list.valid, c.eq(list.len, 0)), "list_reduce of an empty list needs an initial value");
        (c.reread(|| c.element(&list, c.int(0))).item, c.gt(position, 0))
    };
    let state = |number: usize, ty| c.op(Op::State { domain, id: (c.id.index() << 16) + number, ty });
    let value = state(0, c.type_of(initial.value));
    let step = |valid| c.catch(|| c.apply(1, &[Nullable { value, valid }, item], position));

    let never_null = (initial.valid == c.always).then(|| step(c.always)).filter(|(next, _)| next.valid == c.always);
    let is_nullable = never_null.is_none();
    let (next, faults) = never_null.unwrap_or_else(|| step(state(1, Type::Bool)));
    // A fault that depends on the value so far can leave the fold only as a state of its own.
    let mut states = vec![FoldState { state: value, initial: initial.value, next: next.value }];
    states.extend(faults.iter().enumerate().map(|(index, fault)| {
        let failed = state(2 + index, Type::Bool);
        FoldState { state: failed, initial: c.never, next: c.or(failed, fault.failed) }
    }));
    states.extend(is_nullable.then(|| FoldState {
        state: state(1, Type::Bool),
        initial: initial.valid,
        next: next.valid,
    }));

    let last = |result| -> Value { c.op(Op::Fold { over: Elements { domain, mask }, states: states.clone(), result }) };
    c.throw(faults.into_iter().enumerate().map(|(index, fault)| Fault { failed: last(1 + index), ..fault }));
    let valid = if is_nullable { last(states.len() - 1) } else { c.always };
    Nullable { value: last(0), valid: c.and(list.valid, valid) }.into()
}
