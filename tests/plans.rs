//! What queries plan to. After a deliberate change, run with `INSTA_UPDATE=always` and read the difference.

use libtest_mimic::Trial;
use segfuse::{Backend, ExplainFormat, Session};

use crate::support::{Setting, trial};

/// A query, and the kinds of its stages.
pub struct Sample {
    pub name: &'static str,
    pub sql: &'static str,
    stages: &'static [&'static str],
}

const fn fused(name: &'static str, sql: &'static str) -> Sample {
    Sample { name, sql, stages: &["program"] }
}

/// Between them, every primitive and every sink.
pub const SAMPLES: &[Sample] = &[
    fused("pipeline", "SELECT sum(list_median(list_sort(list_filter(xs, lambda x: x > 0.25)))) FROM lists"),
    fused("range_filter", "SELECT list_filter(xs, lambda x: x BETWEEN lo AND lo + 0.25) FROM lists"),
    fused("list_sort", "SELECT list_sort(xs) FROM lists"),
    fused("wide_median", "SELECT list_median(ns::DECIMAL(25, 3)[]) FROM lists"),
    fused("slice_of_filtered", "SELECT list_filter(xs, lambda x: x > lo)[2:-2] FROM lists"),
    fused("grade_up", "SELECT list_select(xs, list_grade_up(ns, 'DESC')) FROM lists"),
    fused("top_ten", "SELECT list_reverse_sort(xs)[:10] FROM lists"),
    fused("trimmed_mean", "SELECT list_avg(list_sort(xs)[len(xs) // 10 + 1 : len(xs) - len(xs) // 10]) FROM lists"),
    fused("mad", "SELECT list_mad(xs) FROM lists"),
    fused("above_own_median", "SELECT list_sum(list_filter(ns, lambda n: n > list_median(ns))) FROM lists"),
    fused("running_sum", "SELECT list_cumsum(ns), list_var_samp(xs) FROM lists"),
    fused("fold", "SELECT list_reduce(ns, lambda a, n: (a * 31 + n) % 1000, 0), list_unique(ns) FROM lists"),
    fused("unnest", "SELECT lo, unnest(ns) FROM lists"),
    fused("flat", "SELECT k * 2, round(sqrt(v), 2) FROM events WHERE v > 0.25 AND k IN (1, 2)"),
    Sample {
        name: "group_median",
        sql: "SELECT sum(m) FROM (SELECT median(v) AS m FROM events WHERE v > 0.25 GROUP BY k)",
        stages: &["partition", "program"],
    },
    Sample {
        name: "group_totals",
        sql: "SELECT name, count(*), max(v), stddev(v) FROM events GROUP BY name",
        stages: &["hash_aggregate", "program"],
    },
    Sample {
        name: "window_frames",
        sql: "SELECT sum(v) OVER (w ROWS 2 PRECEDING), max(v) OVER (w RANGE 2 PRECEDING) FROM events WINDOW w AS (ORDER BY k)",
        stages: &["partition", "program"],
    },
    Sample {
        name: "window_slides",
        sql: "SELECT mode(name) OVER w, count(DISTINCT v) OVER w FROM events WINDOW w AS (ROWS 99 PRECEDING)",
        stages: &["partition", "program"],
    },
    Sample { name: "top_rows", sql: "SELECT k FROM events ORDER BY name, v DESC LIMIT 5", stages: &["sort"] },
    Sample {
        name: "shared_subquery",
        sql: "WITH m AS (SELECT k, median(v) AS m FROM events GROUP BY k) SELECT k FROM m WHERE m > (SELECT avg(m) FROM m)",
        stages: &["partition", "program", "program", "program"],
    },
];

/// Only `ns` holds NULLs, so that the other columns' plans show no validity.
fn session() -> Session {
    let session = Setting::Optimised.session(Backend::Cpu);
    let tables = "
        CREATE TABLE lists AS SELECT lo::FLOAT AS lo, xs::FLOAT[] AS xs, ns
            FROM (VALUES (0.25, [0.5, 0.75], [1, NULL]), (0.5, [0.125], NULL)) AS v(lo, xs, ns);
        CREATE TABLE events AS SELECT k, v::FLOAT AS v, name FROM (VALUES (1, 0.5, 'a'), (2, 0.75, 'b')) AS v(k, v, name)";
    session.execute(tables).unwrap_or_else(|error| panic!("{error}"));
    session
}

pub fn explain(sql: &str, format: ExplainFormat) -> String {
    session().sql(sql).and_then(|frame| frame.explain_as(format)).unwrap_or_else(|error| panic!("{error}"))
}

/// Compares `text` with `tests/snapshots/NAME.snap`.
pub fn assert_snapshot(name: &str, sql: &str, text: &str) {
    let folder = std::path::absolute("tests/snapshots").unwrap();
    insta::with_settings!({ snapshot_path => folder, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, text, sql);
    });
}

pub fn trials() -> Vec<Trial> {
    let plans = SAMPLES.iter().map(|Sample { name, sql, stages }| {
        trial(&format!("plans::{name}"), move || {
            let outcome = session().execute(sql).unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(outcome.profile().stages().iter().map(|stage| stage.kind()).collect::<Vec<_>>(), *stages);
            assert_snapshot(&format!("plan_{name}"), sql, &explain(sql, ExplainFormat::Programs));
        })
    });
    plans.collect()
}
