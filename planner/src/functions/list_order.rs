//! Functions that reorder a list, or need it sorted.

use segfuse_ir::{Nullable, Place, Result, Type};

use super::Definition::{Macro, Scalar};
use super::Function;
use crate::bind::Arguments;
use crate::expr::{Direction, ExprId, Exprs, Kind, Named};
use crate::lower::{Call, Lowered};
use crate::query::Literal;
use crate::types::{BIGINT, SqlType, UBIGINT};

const DIRECTIONS: [&str; 2] = ["ASC", "DESC"];
const NULL_ORDERS: [&str; 2] = ["NULLS LAST", "NULLS FIRST"];

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["list_sort"],
        parameters: &["list", "direction?", "nulls?"],
        doc: "The list sorted, `'ASC'` or `'DESC'`, with `'NULLS LAST'` or `'NULLS FIRST'`.",
        example: ("list_sort([5, NULL, 4])", "[4, 5, NULL]"),
        definition: Scalar { bind: |a| sortable(a).map(SqlType::list), expand: sort },
    },
    Function {
        names: &["list_reverse_sort"],
        parameters: &["list", "nulls?"],
        doc: "`list_sort(list, 'DESC', nulls)`.",
        example: ("list_reverse_sort([4, NULL, 5])", "[5, 4, NULL]"),
        definition: Macro(|a| {
            let descending = a.literal(Literal::Text("DESC".into()));
            a.call("list_sort", [&a.values[..1], &[descending], &a.values[1..]].concat())
        }),
    },
    Function {
        names: &["list_grade_up", "grade_up"],
        parameters: &["list", "direction?", "nulls?"],
        doc: "The positions of the elements in the order that `list_sort` gives them. Equal elements keep theirs.",
        example: ("list_grade_up([5, 6, 4])", "[3, 1, 2]"),
        definition: Scalar { bind: |a| sortable(a).map(|_| BIGINT.list()), expand: grade },
    },
    Function {
        names: &["list_reverse"],
        parameters: &["list"],
        doc: "The list backward.",
        example: ("list_reverse([4, NULL, 5])", "[5, NULL, 4]"),
        definition: Scalar {
            bind: |a| a.list(0).map(SqlType::list),
            expand: |c| {
                let list = c.list(0);
                list.clone().with(move |code, at| code.element(&list, code.counted(at, list.len, true))).into()
            },
        },
    },
    Function {
        names: &["list_distinct"],
        parameters: &["list"],
        doc: "One of each element that is not NULL, in no promised order.",
        example: ("list_sort(list_distinct([5, NULL, 4, 5]))", "[4, 5]"),
        definition: Scalar {
            bind: |a| sortable(a).map(SqlType::list),
            expand: |c| c.distinct(&c.list(0).without_nulls(), c.item_type(0)).into(),
        },
    },
    Function {
        names: &["list_unique"],
        parameters: &["list"],
        doc: "The number of distinct elements that are not NULL.",
        example: ("list_unique([5, NULL, 4, 5])", "2"),
        definition: Scalar {
            bind: |a| sortable(a).map(|_| UBIGINT),
            expand: |c| {
                let distinct = c.distinct(&c.list(0).without_nulls(), &c.item_type(0).unranked());
                Nullable { value: c.cast(Type::U64, c.length(&distinct)), valid: distinct.valid }.into()
            },
        },
    },
];

fn sortable(a: &mut Arguments) -> Result<SqlType> {
    let item = a.list(0)?;
    (1..a.len()).zip([DIRECTIONS, NULL_ORDERS]).try_for_each(|(index, words)| a.choice(index, &words).map(drop))?;
    a.orderable(item)
}

/// What the arguments after a sorted list say.
pub fn sort_direction(exprs: &Exprs, words: &[ExprId]) -> Direction {
    let says =
        |word: &str| words.iter().filter_map(|id| exprs.text(*id)).any(|it| it.trim().eq_ignore_ascii_case(word));
    Direction { descending: says(DIRECTIONS[1]), nulls_first: says(NULL_ORDERS[1]) }
}

/// The call that sorts `list` in `direction`.
pub fn list_sort(exprs: &mut Exprs, list: ExprId, direction: Direction) -> ExprId {
    let words = [DIRECTIONS[usize::from(direction.descending)], NULL_ORDERS[usize::from(direction.nulls_first)]];
    let [order, nulls] = words.map(|word| exprs.literal(&Literal::Text(word.into()), &Place::default()));
    exprs.like(list, Kind::Call(Named { name: "list_sort", definition: sort }), vec![list, order, nulls])
}

fn sort(c: &Call) -> Lowered {
    c.sorted(&c.list(0), c.item_type(0), sort_direction(&c.exprs, &c.arguments()[1..])).into()
}

fn grade(c: &Call) -> Lowered {
    let (list, direction) = (c.dense(c.list(0)), sort_direction(&c.exprs, &c.arguments()[1..]));
    let positions = c.permutation(&list, |at| c.sort_keys(c.element(&list, at).item, c.item_type(0), direction));
    c.map(positions, |c, position, _| c.present(c.add(position.value, 1))).into()
}
