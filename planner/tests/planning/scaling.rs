//! Programs grow with the query, and not with the paths through it.

use segfuse_ir::ErrorKind;

use crate::{OPTIMISED, count, plan, try_plan};

/// `levels` CTEs, each of which makes `a` and `l` anew from the one before.
fn stacked(levels: usize, a: &str, l: &str) -> String {
    let ctes: String = (1..=levels).map(|n| format!(", c{n} AS (SELECT {a} AS a, {l} AS l FROM c{})", n - 1)).collect();
    format!("WITH c0 AS (SELECT i AS a, ns AS l FROM t){ctes} SELECT a, l FROM c{levels}")
}

#[test]
fn twice_the_levels_are_at_most_five_times_the_instructions() {
    for (a, l) in [
        ("CASE WHEN a > 0 THEN 100 // a ELSE a + a END", "l"),
        ("a", "list_filter(l, lambda x, n: x * n > list_median(l))"),
        ("a", "list_transform(list_reverse(l), lambda x: x + l[1] + a)"),
        ("a", "list_sort(l)[2:]"),
        ("list_sum(l)", "CASE WHEN a > 0 THEN l ELSE list_transform(l, lambda x: x + 1) END"),
        ("a", "list_transform(l, lambda x, n: x + l[n + 1])"),
        ("a", "list_select(l, list_grade_up(l))"),
        ("a", "CASE WHEN a > 0 THEN l[2:] ELSE list_reverse(l) END"),
        ("a", "l[2:] || l[:1]"),
    ] {
        let [short, long] = [15, 30].map(|levels| count(&plan(&stacked(levels, a, l)), |_| true));
        assert!(long <= 5 * short, "{a}, {l}: {short} instructions, then {long}");
    }
}

#[test]
fn a_long_in_list_is_a_short_program() {
    let candidates: Vec<_> = (0..10_000).map(|n| (n * 3).to_string()).collect();
    assert!(count(&plan(&format!("SELECT k IN ({}) FROM t", candidates.join(", "))), |_| true) < 100);
}

#[test]
fn too_deep_an_expression_is_refused() {
    let deep = format!("a{}", " + 1".repeat(100));
    assert_eq!(try_plan(&stacked(50, &deep, "l"), OPTIMISED).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn too_many_columns_are_refused() {
    let ctes: String = (1..40).map(|n| format!(", c{n} AS (SELECT *, * FROM c{})", n - 1)).collect();
    assert_eq!(
        try_plan(&format!("WITH c0 AS (FROM t){ctes} FROM c39"), OPTIMISED).unwrap_err().kind(),
        ErrorKind::Limit
    );
}
