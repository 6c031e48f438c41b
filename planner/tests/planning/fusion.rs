//! How many stages a query takes, and which primitives.

use segfuse_ir::{Level, Op, Sink};
use segfuse_planner::{Options, Step};

use crate::{count, plan, stages, try_plan};

const PIPELINE: &str = "SELECT sum(list_median(list_sort(list_filter(xs, lambda x: x > 0.25)))) FROM t";

fn kinds(sql: &str) -> Vec<&'static str> {
    stages(&plan(sql)).iter().map(|stage| stage.kind()).collect()
}

fn stores_elements(op: &Op) -> bool {
    matches!(op, Op::Sorted { .. } | Op::Order { .. } | Op::Compact { .. } | Op::Scan(..))
}

#[test]
fn these_are_one_stage_that_stores_no_elements() {
    for sql in [
        PIPELINE,
        "SELECT list_avg(list_sort(xs)[len(xs) // 10 + 1 : len(xs) - len(xs) // 10]) FROM t",
        "SELECT list_mad(xs) FROM t",
        "SELECT list_filter(xs, lambda x: x > list_median(xs)) FROM t",
        "SELECT list_avg([least(greatest(x, list_quantile_cont(xs, 0.1)), list_quantile_cont(xs, 0.9)) FOR x IN xs]) FROM t",
        "SELECT list_sort(ns, 'DESC')[2] FROM t",
        "WITH s AS (SELECT k, list_sort(xs) AS ys FROM t) SELECT sum(list_median(ys)) * 2 FROM s WHERE k > 0",
        "SELECT x * 2, ns[n] FROM t, unnest(xs) WITH ORDINALITY AS u(x, n) WHERE x > list_median(xs)",
    ] {
        assert_eq!(kinds(sql), ["program"], "{sql}");
        assert_eq!(count(&plan(sql), stores_elements), 0, "{sql}");
    }
}

#[test]
fn groupings_take_the_cheapest_sink() {
    let cases: [(&str, &[&str]); 7] = [
        ("SELECT sum(m) FROM (SELECT median(v) AS m FROM t WHERE v > 0.25 GROUP BY k)", &["partition", "program"]),
        ("SELECT k, sum(v), stddev(v), min(name) FROM t GROUP BY k", &["hash_aggregate", "program"]),
        ("SELECT DISTINCT k, name FROM t", &["hash_aggregate"]),
        ("SELECT sum(v), corr(v, i) FROM t WHERE k > 0", &["program"]),
        ("SELECT k, median(v) FROM t GROUP BY k ORDER BY 2 LIMIT 3", &["partition", "program", "sort"]),
        ("SELECT k, median(list_sum(xs)) FROM t GROUP BY k", &["program", "partition", "program"]),
        ("SELECT k, sum(v) FROM (SELECT * FROM t ORDER BY i) GROUP BY k", &["hash_aggregate", "program"]),
    ];
    for (sql, expected) in cases {
        assert_eq!(kinds(sql), expected, "{sql}");
    }
}

#[test]
fn a_partition_moves_only_what_it_must() {
    let payloads = |sql| {
        let plan = plan(sql);
        let stage = stages(&plan)[0];
        let Sink::Partition { payloads, .. } = &stage.sink else { panic!("{plan}") };
        payloads.iter().map(|payload| stage.program.is_true(payload.valid)).collect::<Vec<_>>()
    };
    assert_eq!(payloads("SELECT median(i), mad(i), count(*), count(i) FROM t WHERE i > 0 GROUP BY k"), [true]);
    assert_eq!(payloads("SELECT median(v) FILTER (WHERE i > 0), count(*) FROM t GROUP BY k"), [false]);
    assert_eq!(payloads("SELECT list_median(list(v ORDER BY i)) FROM t GROUP BY k"), [true]);
    assert_eq!(payloads("SELECT first(v) FROM t GROUP BY k"), [true, true]);
}

#[test]
fn picking_and_renaming_take_no_stage() {
    let plan = plan("SELECT b AS c, a FROM (SELECT k AS a, xs AS b, v + 1 AS unused FROM t)");
    assert!(matches!(&plan.steps[..], [Step::Scan(scan)] if scan.columns == [6, 0]), "{plan}");
}

#[test]
fn quantiles_share_one_ranking() {
    let plan = plan("SELECT median(v), quantile_cont(v, [0.1, 0.9]), quantile_disc(v, 0.5) FROM t GROUP BY k");
    assert_eq!(count(&plan, |op| matches!(op, Op::Ranking { .. })), 1);
}

#[test]
fn what_ignores_a_lambdas_argument_is_a_segment_value() {
    let plan = plan("SELECT list_transform(ns, lambda x: x + 100 // k) FROM t");
    let program = &stages(&plan)[0].program;
    let division = program.nodes().find(|(_, node)| matches!(node.op, Op::Binary(segfuse_ir::Binary::Div, ..)));
    assert_eq!(division.unwrap().1.level, Level::Segment);
    // It may fail only where there is an element.
    let mut checks = program.nodes().filter(|(_, node)| matches!(node.op, Op::Check { .. }));
    assert!(checks.all(|(_, node)| matches!(node.level, Level::Element(_))));
}

#[test]
fn a_list_searched_inside_a_lambda_is_sorted_once() {
    let plan = plan("SELECT [x FOR x IN xs IF x IN ns] FROM t");
    assert_eq!(count(&plan, stores_elements), 1);
}

#[test]
fn a_sorted_list_read_after_an_unnest_is_sorted_once() {
    let plan = plan("SELECT list_sort(xs)[n] FROM t, unnest(ns) AS u(n)");
    assert_eq!((stages(&plan).len(), count(&plan, stores_elements)), (1, 1));
}

#[test]
fn a_cte_used_twice_runs_once() {
    let sql =
        "WITH m AS (SELECT median(v) AS m FROM t GROUP BY k) SELECT count(*) FROM m WHERE m > (SELECT avg(m) FROM m)";
    assert_eq!(kinds(sql), ["partition", "program", "program", "program"]);
    assert_eq!(count(&plan(sql), |op| matches!(op, Op::Ranking { .. })), 1);
}

#[test]
fn what_is_not_used_does_not_run() {
    let sql = "SELECT k FROM (SELECT k, median(v), (SELECT mad(v) FROM t) FROM t GROUP BY k)";
    assert_eq!(kinds(sql), ["hash_aggregate"]);
}

#[test]
fn a_changed_literal_changes_no_program() {
    let program = |threshold, q| {
        let sql = format!("SELECT list_quantile_disc([x FOR x IN xs IF x > {threshold}], {q}) FROM t");
        stages(&plan(&sql))[0].to_string()
    };
    assert_eq!(program(0.25, 0.5), program(7.5, 0.99));
}

#[test]
fn the_switches_turn_rewrites_and_fusion_off() {
    let unrewritten = try_plan(PIPELINE, Options { rewrite: false, fuse: true }).unwrap();
    assert_eq!(count(&unrewritten, |op| matches!(op, Op::Sorted { .. })), 1);
    let sql = "SELECT sum(m) FROM (SELECT median(v) AS m FROM t WHERE v > 0.25 GROUP BY k)";
    assert_eq!(stages(&try_plan(sql, Options { rewrite: true, fuse: false }).unwrap()).len(), 4);
}

#[test]
fn unaliased_columns_are_named_by_their_sql() {
    let plan = plan(
        "SELECT K, MEDIAN(v), count(*), (k + 1) * -2, count(DISTINCT i) FILTER (WHERE v < 0.50) FROM t GROUP BY k",
    );
    let names: Vec<_> = plan.schema.fields().iter().map(|field| field.name().as_str()).collect();
    assert_eq!(names, ["k", "median(v)", "count(*)", "(k + 1) * -2", "count(DISTINCT i) FILTER (WHERE v < 0.50)"]);
}
