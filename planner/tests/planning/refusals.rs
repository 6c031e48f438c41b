//! Queries that cannot be planned, and what is said of them.

use segfuse_ir::ErrorKind::{self, Invalid, Unsupported};

use crate::{OPTIMISED, try_plan};

const CASES: &[(&str, ErrorKind, &str)] = &[
    ("SELECT nmae FROM t", Invalid, "did you mean `name`?"),
    ("SELECT u.k FROM t", Invalid, "no table `u` in FROM"),
    ("SELECT list_medain(xs) FROM t", Invalid, "did you mean `list_median`?"),
    ("SELECT k FROM t, unnest(xs) AS u(k)", Invalid, "ambiguous"),
    ("SELECT k + 1, m FROM (SELECT k, v * 2 AS m FROM t) GROUP BY k + 1", Invalid, "column `m` must be in GROUP BY"),
    ("SELECT DISTINCT k FROM t ORDER BY v", Invalid, "column `v` must be in the list of SELECT DISTINCT"),
    ("SELECT sum(v) AS s FROM t WHERE s > 0", Invalid, "an aggregate is not allowed in WHERE"),
    ("SELECT sum(sum(v)) FROM t", Invalid, "not allowed in the argument of an aggregate"),
    ("SELECT sum(unnest(xs)) FROM t", Invalid, "unnest is not allowed"),
    ("SELECT k FROM t ORDER BY 2", Invalid, "position 2 is not between 1 and 1"),
    ("SELECT k FROM t LIMIT k", Invalid, "LIMIT needs a constant whole number"),
    ("SELECT abs(k, 1) FROM t", Invalid, "the form is abs(x)"),
    ("SELECT abs(DISTINCT k) FROM t", Invalid, "need an aggregate"),
    ("SELECT sum(name) FROM t", Invalid, "`sum` needs a number, not VARCHAR"),
    ("SELECT name = k FROM t", Invalid, "cannot mix VARCHAR and INTEGER"),
    ("SELECT quantile_cont(v, k) FROM t", Invalid, "a constant quantile from 0 to 1, not k"),
    ("SELECT list_sort(xs, 'UP') FROM t", Invalid, "'ASC' or 'DESC', not 'UP'"),
    ("SELECT list_aggregate(xs, 'sort') FROM t", Invalid, "the name of an aggregate"),
    ("SELECT list_aggregate(xs, 'medain') FROM t", Invalid, "did you mean `median`?"),
    ("SELECT list_filter(xs, 1) FROM t", Invalid, "needs a lambda"),
    ("SELECT list_transform(xs, lambda a, b, c: a) FROM t", Invalid, "takes 1 or 2 parameters"),
    ("SELECT (SELECT k, v FROM t)", Invalid, "needs one column"),
    ("SELECT (SELECT x + k FROM (SELECT 1 AS x)) FROM t", Unsupported, "a correlated subquery"),
    ("SELECT [list_sum([y FOR y IN xs IF y > x]) FOR x IN xs] FROM t", Unsupported, "an outer lambda"),
    ("SELECT day + day FROM t", Invalid, "cannot add DATE to DATE"),
    ("SELECT lower(k) FROM t", Invalid, "the form is lower(text)"),
    ("SELECT date_part('mnth', day) FROM t", Invalid, "did you mean `month`?"),
    ("SELECT {'near': k}.naer FROM t", Invalid, "did you mean `near`?"),
    ("SELECT k.near FROM t", Invalid, "neither a table nor a struct"),
    ("SELECT list_reduce(ns, lambda a, b: a || b, name) FROM t", Unsupported, "the value so far of list_reduce"),
    ("SELECT array_has_any(xs, xs) FROM t", Unsupported, "the function `array_has_any`"),
    ("SELECT arg_min(DISTINCT k, v) FROM t", Unsupported, "DISTINCT in `arg_min`"),
];

#[test]
fn each_names_its_cause_and_place() {
    for (sql, kind, cause) in CASES {
        let error = try_plan(sql, OPTIMISED).expect_err(sql);
        let text = error.to_string();
        assert!(error.kind() == *kind && text.contains(cause) && text.contains('^'), "{sql}\n{text}");
    }
}

/// Every function, on arguments of every kind, plans or is refused: it neither panics nor makes a malformed stage.
#[test]
fn no_arguments_break_a_function() {
    const KINDS: [&str; 14] =
        ["k", "v", "name", "day", "price", "xs", "ns", "NULL", "[]", "2", "0.5", "'DESC'", "k > 0", "lambda a, b: a"];
    const CALLS_OF_EACH: usize = 60;
    let (mut seed, mut planned) = (1_usize, 0);
    for example in
        segfuse_planner::examples().iter().filter(|it| it.function.chars().all(|c| c == '_' || c.is_alphanumeric()))
    {
        let is_aggregate = example.sql.contains("FROM (VALUES");
        for call in 0..CALLS_OF_EACH {
            let arguments = (0..=call % 3).map(|_| {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                KINDS[(seed >> 33) % KINDS.len()]
            });
            let prefix = if is_aggregate && call % 2 == 0 { "list_" } else { "" };
            let arguments = arguments.collect::<Vec<_>>().join(", ");
            let sql = format!("SELECT \"{prefix}{}\"({arguments}) FROM t GROUP BY ALL", example.function);
            match try_plan(&sql, OPTIMISED) {
                Ok(_) => planned += 1,
                Err(error) => assert_ne!(error.kind(), ErrorKind::Internal, "{sql}\n{error}"),
            }
        }
    }
    assert!(planned > 300, "only {planned} calls got past the binder");
}
