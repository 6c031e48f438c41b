//! Arithmetic along a list.

use segfuse_ir::{Nullable, Op, Reducer, Reduction, Result};

use super::Definition::Scalar;
use super::Function;
use super::totals::narrow_sum;
use crate::bind::Arguments;
use crate::lower::{Call, Lowered};
use crate::types::{DOUBLE, SqlType};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["list_cumsum"],
        parameters: &["list"],
        doc: "The running sums, in the type of `sum`. A NULL element stays NULL and adds nothing.",
        example: ("list_cumsum([4, NULL, 5])", "[4, NULL, 9]"),
        definition: Scalar { bind: |a| numbers(a, 0).map(|item| item.summed().list()), expand: running_sums },
    },
    Function {
        names: &["list_dot_product", "list_inner_product"],
        parameters: &["list", "list"],
        doc: "The sum of the products of two equally long lists. A NULL element is an error.",
        example: ("list_dot_product([1, 2], [3, 4])", "11.0"),
        definition: Scalar { bind: bind_dot_product, expand: dot_product },
    },
];

fn numbers(a: &mut Arguments, index: usize) -> Result<SqlType> {
    let item = a.list(index)?;
    if item.is_number() || item.is_decimal() || item == SqlType::Null {
        Ok(item)
    } else {
        Err(a.wrong_type(index, "a list of numbers"))
    }
}

fn bind_dot_product(a: &mut Arguments) -> Result<SqlType> {
    for index in 0..2 {
        if numbers(a, index)?.is_decimal() {
            a.cast(index, &DOUBLE.list())?;
        }
    }
    Ok(a.common_type()?.item().floating())
}

fn running_sums(c: &Call) -> Lowered {
    let list = c.list(0);
    let (over, value) = c.values(&list);
    let sums = c.op(Op::Scan(over.domain, Reduction { reducer: Reducer::Sum, value, mask: over.mask }));
    c.map(list, move |c, item, position| Nullable {
        value: c.guarded(item.valid, || narrow_sum(c, c.at(sums, position))),
        ..item
    })
    .into()
}

fn dot_product(c: &Call) -> Lowered {
    let (first, second) = c.side_by_side(c.list(0), c.list(1));
    let sum = c.walk(&first, |over, x, position| {
        let y = c.element(&second, position).item;
        c.fail(c.not(c.and(x.valid, y.valid)), "an element in list_dot_product is NULL");
        c.reduce(over.domain, Reducer::Sum, c.mul(c.double(x.value), c.double(y.value)), over.mask)
    });
    Nullable { value: c.cast(c.result_type().machine(), sum), valid: first.valid }.into()
}
