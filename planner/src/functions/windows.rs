//! Functions that need OVER, and `grouping`.

use segfuse_ir::{Nullable, Result, Value};

use super::Definition::Macro;
use super::Function;
use crate::bind::Arguments;
use crate::expr::ExprId;
use crate::lower::Call;
use crate::query::Literal;
use crate::types::{BIGINT, DOUBLE};
use crate::window::{Analytic, Kept, Reads, Sorted, WindowCall};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["row_number"],
        parameters: &[],
        doc: "The row's position in its partition, from one. Peers are numbered in the order of the input.",
        example: ("row_number() OVER (ORDER BY x)", "[2, 4, 3, 1, 5]"),
        definition: Macro(|a| {
            a.analytic(&Analytic { reads: Reads::Place, expand: |c, rows, _| c.present(c.add(rows.place, 1)) }, BIGINT)
        }),
    },
    Function {
        names: &["rank"],
        parameters: &[],
        doc: "The `row_number` of the row's first peer.",
        example: ("rank() OVER (ORDER BY x)", "[2, 4, 2, 1, 5]"),
        definition: Macro(|a| {
            a.analytic(
                &Analytic { reads: Reads::Peers, expand: |c, rows, _| c.present(c.add(rows.group_start(c.int(0)), 1)) },
                BIGINT,
            )
        }),
    },
    Function {
        names: &["dense_rank", "rank_dense"],
        parameters: &[],
        doc: "The position of the row's group of peers, from one.",
        example: ("dense_rank() OVER (ORDER BY x)", "[2, 3, 2, 1, 4]"),
        definition: Macro(|a| a.analytic(&Analytic { reads: Reads::Peers, expand: dense_rank }, BIGINT)),
    },
    Function {
        names: &["percent_rank"],
        parameters: &[],
        doc: "(`rank` - 1) / (rows - 1); zero for a row that is alone.",
        example: ("percent_rank() OVER (ORDER BY x)", "[0.25, 0.75, 0.25, 0.0, 1.0]"),
        definition: Macro(|a| a.analytic(&Analytic { reads: Reads::Peers, expand: percent_rank }, DOUBLE)),
    },
    Function {
        names: &["cume_dist"],
        parameters: &[],
        doc: "The fraction of the rows that come no later than the row's last peer.",
        example: ("cume_dist() OVER (ORDER BY x)", "[0.6, 0.8, 0.6, 0.2, 1.0]"),
        definition: Macro(|a| a.analytic(&Analytic { reads: Reads::Peers, expand: cume_dist }, DOUBLE)),
    },
    Function {
        names: &["ntile"],
        parameters: &["n"],
        doc: "Which of `n` buckets the row is in, from one. The first buckets have the rows that are left over.",
        example: ("ntile(2) OVER (ORDER BY y)", "[1, 1, 1, 2, 2]"),
        definition: Macro(|a| {
            a.positions(0).and_then(|()| a.analytic(&Analytic { reads: Reads::Place, expand: ntile }, BIGINT))
        }),
    },
    Function {
        names: &["lag"],
        parameters: &["x", "n?", "default?"],
        doc: "The `x` of the row that is `n` rows earlier, or one; `default`, or NULL, if there is none. Takes \
              `IGNORE NULLS`, as the functions below do.",
        example: ("lag(x) OVER (ORDER BY y)", "[NULL, 2, 7, 2, 1]"),
        definition: Macro(|a| {
            shift(a, &Analytic { reads: Reads::Neighbours, expand: |c, rows, call| shifted(c, rows, call, -1) })
        }),
    },
    Function {
        names: &["lead"],
        parameters: &["x", "n?", "default?"],
        doc: "As `lag`, for a later row.",
        example: ("lead(x, 2, 0) OVER (ORDER BY y)", "[2, 1, NULL, 0, 0]"),
        definition: Macro(|a| {
            shift(a, &Analytic { reads: Reads::Neighbours, expand: |c, rows, call| shifted(c, rows, call, 1) })
        }),
    },
    Function {
        names: &["first_value"],
        parameters: &["x"],
        doc: "The `x` of the frame's first row.",
        example: ("first_value(x) OVER (ORDER BY y ROWS 1 PRECEDING)", "[2, 2, 7, 2, 1]"),
        definition: Macro(|a| {
            of_frame(
                a,
                &Analytic { reads: Reads::Frame, expand: |c, rows, call| in_frame(c, rows, call, |first, _| first) },
            )
        }),
    },
    Function {
        names: &["last_value"],
        parameters: &["x"],
        doc: "The `x` of the frame's last row.",
        example: ("last_value(x IGNORE NULLS) OVER (ORDER BY y)", "[2, 7, 2, 1, 1]"),
        definition: Macro(|a| {
            of_frame(
                a,
                &Analytic {
                    reads: Reads::Frame,
                    expand: |c, rows, call| in_frame(c, rows, call, |_, end| c.sub(end, 1)),
                },
            )
        }),
    },
    Function {
        names: &["nth_value"],
        parameters: &["x", "n"],
        doc: "The `x` of the frame's row `n`, from one.",
        example: ("nth_value(x, 2) OVER (ORDER BY y)", "[NULL, 7, 7, 7, 7]"),
        definition: Macro(|a| of_frame(a, &Analytic { reads: Reads::Frame, expand: nth_value })),
    },
    Function {
        names: &["grouping", "grouping_id"],
        parameters: &["key", "..."],
        doc: "With no OVER: a bit for each key, the last one lowest, that is set if the row's grouping set lacks it.",
        example: (
            "(SELECT max(g) FROM (SELECT grouping(a, b) AS g FROM (VALUES (1, 2)) AS t(a, b) GROUP BY ROLLUP (a, b)))",
            "3",
        ),
        definition: Macro(|a| a.grouping()),
    },
];

fn shift(a: &mut Arguments, analytic: &'static Analytic) -> Result<ExprId> {
    let omitted = [Literal::Integer(1), Literal::Null].map(|literal| a.literal(literal));
    a.values.extend(&omitted[a.len() - 1..]);
    a.expect(1, "an integer", |ty| ty.is_integer())?;
    a.cast(1, &BIGINT)?;
    a.cast(2, &a.ty(0))?;
    moved(a, analytic)
}

fn of_frame(a: &mut Arguments, analytic: &'static Analytic) -> Result<ExprId> {
    a.positions(1).and_then(|()| moved(a, analytic))
}

/// A function that gives its first argument's value in another row.
fn moved(a: &mut Arguments, analytic: &'static Analytic) -> Result<ExprId> {
    a.values = a.values.clone().into_iter().map(|value| a.exprs().boxed(value)).collect();
    a.analytic(analytic, a.ty(0))
}

fn dense_rank(c: &Call, rows: &Sorted, _: &WindowCall) -> Nullable {
    c.present(rows.groups().before(c.add(rows.place, 1)))
}

fn percent_rank(c: &Call, rows: &Sorted, _: &WindowCall) -> Nullable {
    c.present(c.div(c.double(rows.group_start(c.int(0))), c.double(c.max(c.sub(rows.len, 1), 1))))
}

fn cume_dist(c: &Call, rows: &Sorted, _: &WindowCall) -> Nullable {
    c.present(c.div(c.double(rows.group_start(c.int(1))), c.double(rows.len)))
}

fn ntile(c: &Call, rows: &Sorted, _: &WindowCall) -> Nullable {
    let buckets = own(c, rows, 0);
    c.fail(c.and(buckets.valid, c.le(buckets.value, 0)), "`ntile` needs at least one bucket");
    let (size, larger) = (c.div(rows.len, buckets.value), c.rem(rows.len, buckets.value));
    let among_larger = c.div(rows.place, c.add(size, 1));
    let bucket = c.choose(c.lt(among_larger, larger), among_larger, c.div(c.sub(rows.place, larger), size));
    Nullable { value: c.add(bucket, 1), ..buckets }
}

/// An argument's value in the row itself.
fn own(c: &Call, rows: &Sorted, index: usize) -> Nullable {
    rows.read(c.arguments()[index], rows.place)
}

/// A count of rows, cut down to where sums of it cannot overflow.
fn distance(c: &Call, rows: &Sorted) -> Nullable {
    let (count, most) = (own(c, rows, 1), c.add(rows.len, 1));
    Nullable { value: c.min(c.max(count.value, c.sub(c.int(0), most)), most), ..count }
}

/// The rows that the function counts.
fn counted<'a>(c: &Call, rows: &'a Sorted, call: &WindowCall) -> Kept<'a> {
    rows.kept(if call.window.ignore_nulls { own(c, rows, 0).valid } else { c.always })
}

fn shifted(c: &Call, rows: &Sorted, call: &WindowCall, direction: i128) -> Nullable {
    let (counted, distance) = (counted(c, rows, call), distance(c, rows));
    let ahead = c.mul(distance.value, direction);
    let mut number = c.add(counted.before(rows.place), ahead);
    let mut found = c.always;
    if call.window.ignore_nulls {
        // From a row that is not counted, the next one that is has the number that its own would be.
        let is_skipped = c.not(own(c, rows, 0).valid);
        number = c.choose(c.and(is_skipped, c.gt(ahead, 0)), c.sub(number, 1), number);
        found = c.not(c.and(is_skipped, c.eq(ahead, 0)));
    }
    let exists = c.and(c.ge(number, 0), c.lt(number, counted.len()));
    let item = c.choose_nullable(exists, rows.read(c.arguments()[0], counted.place(number)), own(c, rows, 2));
    Nullable { valid: c.and(c.and(distance.valid, found), item.valid), ..item }
}

/// The value of the row whose number `choose` gives, from those of the frame's first row and of the one after its last.
fn in_frame(c: &Call, rows: &Sorted, call: &WindowCall, choose: impl FnOnce(Value, Value) -> Value) -> Nullable {
    let counted = counted(c, rows, call);
    let [first, end] = rows.frame(call).map(|place| counted.before(place));
    let number = choose(first, end);
    let item = rows.read(c.arguments()[0], counted.place(number));
    Nullable { valid: c.and(c.and(c.le(first, number), c.lt(number, end)), item.valid), ..item }
}

fn nth_value(c: &Call, rows: &Sorted, call: &WindowCall) -> Nullable {
    let n = distance(c, rows);
    c.only_if(n.valid, in_frame(c, rows, call, |first, _| c.add(first, c.sub(n.value, 1))).into()).flat()
}
