//! What joins and windows cost: their steps, the columns that they move, and their sorts.

use segfuse_ir::{Op, Sink};
use segfuse_planner::{Plan, Step};

use crate::{count, plan, stages};

fn steps(plan: &Plan) -> String {
    let name = |step: &Step| match step {
        Step::Scan(scan) => scan.table.name.clone(),
        Step::Constants { .. } => "values".into(),
        Step::Run(run) => run.stage.kind().into(),
        Step::Join { left, right, join, .. } => format!("join({left},{right};{} keys)", join.keys.len()),
        Step::Concat { .. } => "concat".into(),
    };
    plan.steps.iter().map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn joins_find_their_keys_and_index_the_smaller_table() {
    for (from, expected) in [
        ("facts JOIN d USING (k)", "facts d join(0,1;1 keys) program"),
        ("d JOIN facts ON facts.k = d.k AND d.name = facts.name", "d facts join(1,0;2 keys) program"),
        ("d, facts WHERE d.k = facts.k AND d.i < facts.i", "d facts join(1,0;1 keys) program"),
        (
            "d, e, facts WHERE d.k = facts.k AND facts.i = e.i",
            "d e facts join(2,0;1 keys) program join(4,1;1 keys) program",
        ),
        ("d LEFT JOIN facts USING (k)", "d facts join(0,1;1 keys) program"),
        ("facts LEFT JOIN d ON facts.k = d.k AND d.i > 0", "facts d program join(0,2;1 keys) program"),
        ("facts WHERE k IN (SELECT k FROM d)", "facts d join(0,1;1 keys) program"),
    ] {
        assert_eq!(steps(&plan(&format!("SELECT sum(facts.v) FROM {from}"))), expected, "{from}");
    }
}

#[test]
fn a_filter_reaches_the_scans_under_joins_and_unions() {
    let both = "(SELECT k, i FROM a UNION ALL SELECT k, i FROM b)";
    let plan =
        plan(&format!("SELECT c.v FROM {both} AS u JOIN c USING (k) LEFT JOIN d USING (k) WHERE u.i > 3 AND d.i > 3"));
    let bounds = |step: &Step| if let Step::Scan(scan) = step { Some(scan.bounds.len()) } else { None };
    assert_eq!(Vec::from_iter(plan.steps.iter().filter_map(bounds)), [1, 1, 0, 0]);
}

#[test]
fn windows_share_their_partitions_and_sorts() {
    let cases: [(&str, &[usize], usize); 6] = [
        ("median(v) OVER (PARTITION BY k), sum(v) OVER (PARTITION BY k)", &[1], 0),
        ("rank() OVER w, sum(v) OVER w, dense_rank() OVER w", &[1], 1),
        ("k, v, lag(v) OVER w, row_number() OVER w", &[1], 1),
        // Rows that tie can now be told apart, so their numbers come along, and are sorted first.
        ("i, row_number() OVER w", &[3], 2),
        ("row_number() OVER (), sum(v) OVER (ROWS 2 PRECEDING)", &[1], 0),
        ("max(v) OVER (PARTITION BY k, i), min(v) OVER (PARTITION BY i, k), avg(v) OVER ()", &[1, 3], 0),
    ];
    for (items, payloads, sorts) in cases {
        let plan = plan(&format!("SELECT {items} FROM t WINDOW w AS (PARTITION BY k ORDER BY v)"));
        let moved = stages(&plan).into_iter().filter_map(|stage| match &stage.sink {
            Sink::Partition { payloads, .. } => Some(payloads.len()),
            _ => None,
        });
        assert_eq!(
            (&Vec::from_iter(moved)[..], count(&plan, |op| matches!(op, Op::Order { .. }))),
            (payloads, sorts),
            "{items}"
        );
    }
}

#[test]
fn a_limit_on_a_rank_selects_before_it_sorts() {
    let rank = "OVER (PARTITION BY k ORDER BY v DESC)";
    for (sql, selections) in [
        (format!("SELECT v FROM t QUALIFY row_number() {rank} <= 3"), 1),
        (format!("SELECT v FROM (SELECT *, rank() {rank} AS r FROM t) WHERE k > 0 AND 4 > r"), 1),
        (format!("SELECT v FROM t QUALIFY dense_rank() {rank} <= 3"), 0),
        (format!("SELECT lead(v) {rank} FROM t QUALIFY rank() {rank} = 1"), 0),
    ] {
        let plan = plan(&sql);
        assert_eq!(steps(&plan), "t partition program", "{sql}");
        assert_eq!(count(&plan, |op| matches!(op, Op::Select { .. })), selections, "{sql}");
    }
}

#[test]
fn few_windows_need_the_cpu() {
    let needs_cpu = |call, frame| {
        let plan = plan(&format!("SELECT {call} OVER (PARTITION BY k ORDER BY i {frame} PRECEDING) FROM t"));
        stages(&plan).iter().any(|stage| stage.cpu_only().is_some())
    };
    let frames = ["ROWS 31", "ROWS 32", "RANGE 3", "ROWS UNBOUNDED"];
    for (calls, expected) in [
        (&["stddev(v)", "list(v)", "arg_max(v, i)"][..], [false; 4]),
        (&["count(DISTINCT v)", "sum(DISTINCT v)", "mode(v)"], [false, false, true, false]),
        (&["product(DISTINCT v)"], [false, true, true, false]),
        (&["mad(v)"], [false, true, true, true]),
        (&["median(v)"], [true; 4]),
    ] {
        calls.iter().for_each(|call| assert_eq!(frames.map(|frame| needs_cpu(call, frame)), expected, "{call}"));
    }
}

#[test]
fn extremes_of_wide_decimals_need_the_cpu_and_their_quantiles_do_not() {
    let needs_cpu = |sql: String| stages(&plan(&sql)).iter().any(|stage| stage.cpu_only().is_some());
    for (call, expected) in [("max(w)", true), ("min(w::DECIMAL(18, 3))", false), ("median(w)", false)] {
        for (over, keys) in [("", ""), ("", "GROUP BY k"), ("OVER (PARTITION BY k)", "")] {
            let sql = format!("SELECT {call} {over} FROM (SELECT k, i::DECIMAL(25, 3) AS w FROM t) {keys}");
            assert_eq!(needs_cpu(sql), expected, "{call} {over} {keys}");
        }
    }
}
