//! The plan after each rule that changes it, then the stages. Review changes with `cargo insta review`.

use crate::{Tables, parse, plan};

const QUERIES: [(&str, &str); 12] = [
    ("list_pipeline", "SELECT sum(list_median(list_sort(list_filter(xs, lambda x: x > 0.25)))) FROM t"),
    ("group_pipeline", "SELECT sum(m) FROM (SELECT median(v) AS m FROM t WHERE v > 0.25 GROUP BY k)"),
    ("select_element", "SELECT list_sort(xs)[-2] FROM t"),
    ("top_k", "SELECT list_reverse_sort(xs)[:10] FROM t"),
    ("trimmed_mean", "SELECT list_avg(list(v ORDER BY v)[2:-2]) FROM t GROUP BY k"),
    ("top_rows", "SELECT * FROM (SELECT name, k FROM t WHERE day >= '2013-06-01' ORDER BY name DESC) LIMIT 5"),
    ("hash_aggregate", "SELECT name, avg(i), count(*) FROM (SELECT * FROM t ORDER BY v) GROUP BY name"),
    ("unnest", "SELECT k, x FROM t, unnest(ns) AS u(x) WHERE x > k"),
    ("guarded_division", "SELECT list_sum([100 // x FOR x IN ns IF x <> 0]) FROM t WHERE k > 0"),
    (
        "above_median",
        "SELECT count(*), sum(v) FROM (SELECT v, median(v) OVER (PARTITION BY k) AS m FROM t) WHERE v > m",
    ),
    ("top_ranked", "SELECT k, v FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC) <= 3"),
    ("lookup_join", "SELECT d.name, median(facts.v) FROM d, facts WHERE d.k = facts.k AND facts.i > 0 GROUP BY d.name"),
];

#[test]
fn plans() {
    for (name, sql) in QUERIES {
        let rewrites = segfuse_planner::rewrites(&parse(sql), &mut Tables).unwrap();
        let rewrites: String = rewrites.iter().map(|(rule, plan)| format!("-- {rule}\n{plan}\n")).collect();
        insta::assert_snapshot!(name, format!("{rewrites}-- fused\n{:#}", plan(sql)), sql);
    }
}
