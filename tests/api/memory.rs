//! Queries on more than their memory limits hold.

use std::sync::Arc;

use segfuse::arrow::array::{ArrayRef, Float64Array, Int64Array, ListArray, RecordBatch, StringArray};
use segfuse::arrow::datatypes::Int64Type;
use segfuse::{Backend, Outcome, Session, SessionBuilder};

use super::{Tests, answer, named};
use crate::support::printed;

pub const TESTS: Tests = named![
    every_kind_of_stage_gives_the_same_in_pieces,
    only_what_does_not_fit_is_spilled,
    a_limit_reads_no_further_than_it_must,
    a_file_is_read_in_rounds,
    nested_values_are_forgotten_only_when_done_with,
    row_groups_are_read_abreast_only_where_order_is_unseen,
    a_range_need_not_fit,
    threads_of_one_session_spill_side_by_side,
    a_sieved_partition_gives_the_same_tops,
    a_group_larger_than_the_limit_is_exact,
    a_long_chain_of_steps_runs,
    wide_decimals_are_ranked_in_pieces,
    small_pieces_that_wait_are_joined,
    a_result_far_larger_than_its_input_comes_in_pieces,
];

const ROWS: i64 = 3000;
pub const LIMIT: u64 = 32 << 10;

/// Each gives its rows in one order only, and every number exactly.
pub const QUERIES: &[&str] = &[
    "SELECT i, list_sum(xs), list_sort(xs) FROM t WHERE k > 3",
    "SELECT unnest(xs) + i FROM t",
    "SELECT count(k), sum(i), min(s), max(v), round(var_samp(v), 3), round(corr(v, i), 9), var_pop(i * 0 + 0.1) FROM t",
    "SELECT count(*), sum(v), stddev(v) FROM t WHERE i < 0",
    "SELECT k, count(*), sum(i), max(s), round(stddev(v), 6) FROM t GROUP BY k ORDER BY k",
    "SELECT s, k % 2 AS odd, median(v), list(i) FROM t GROUP BY s, odd ORDER BY s, odd",
    "SELECT median(v), first(i), last(i) FROM t",
    "SELECT i, xs FROM t ORDER BY k DESC, s",
    "SELECT i FROM t ORDER BY least(i % 200, 50) LIMIT 1600 OFFSET 700",
    "SELECT i FROM t ORDER BY v, i LIMIT 5 OFFSET 2",
    "SELECT i FROM t WHERE k = 7 LIMIT 20 OFFSET 5",
    "SELECT a.i, b.xs FROM t a LEFT JOIN t b ON a.i = b.i * 2 AND a.k = b.k * 2 % 97",
    "SELECT count(*), sum(a.i - b.i * 2) FROM t a JOIN t b ON a.v = b.v",
    "SELECT i FROM t WHERE v NOT IN (SELECT v + 100 FROM t)",
    "WITH u AS (SELECT v * 2 AS w FROM t) SELECT count(*) FROM u WHERE w > (SELECT median(w) FROM u)",
    "SELECT upper(s) || k AS w, count(*), median(i) FROM t WHERE s || i NOT LIKE '%7' GROUP BY w ORDER BY w",
];

/// A number, a key with NULLs, a value, a text and a list, in three batches.
pub fn session(builder: SessionBuilder) -> Session {
    let batch = |first: i64| {
        let rows = || first..first + ROWS / 3;
        let list = |i: i64| (i % 7 > 0).then(|| (0..i % 5).map(move |x| Some(x * i % 11)));
        let columns: [(_, ArrayRef); 5] = [
            ("i", Arc::new(Int64Array::from_iter_values(rows()))),
            ("k", Arc::new(Int64Array::from_iter(rows().map(|i| (i % 13 > 0).then_some(i * 31 % 97))))),
            ("v", Arc::new(Float64Array::from_iter_values(rows().map(|i| (i * 7919 % 1009) as f64 / 4.0)))),
            ("s", Arc::new(StringArray::from_iter_values(rows().map(|i| format!("s{}", (ROWS - i) / 40))))),
            ("xs", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(rows().map(list)))),
        ];
        RecordBatch::try_from_iter(columns).unwrap()
    };
    let session = builder.build().unwrap();
    session.register("t", (0..3).map(|third| batch(third * ROWS / 3)).collect::<Vec<_>>()).unwrap();
    session
}

pub fn cramped(backend: Backend) -> SessionBuilder {
    Session::builder().backend(backend).memory_limit(LIMIT).gpu_memory_limit(LIMIT)
}

/// The outcome of `sql`, whose rows must be those that the CPU gives with all the memory it wants.
#[track_caller]
pub fn checked(tested: &Session, sql: &str) -> Outcome {
    let expected =
        session(Session::builder().backend(Backend::Cpu)).execute(sql).unwrap_or_else(|error| panic!("{error}"));
    let found = tested.execute(sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
    let [rows, expected] = [&found, &expected].map(|outcome| printed(outcome.batches()));
    let difference = rows.split("; ").zip(expected.split("; ")).find(|(row, expected)| row != expected);
    assert!(rows == expected, "{sql} has other rows: {difference:?}");
    found
}

fn has_strategy(outcome: &Outcome, strategy: &str) -> bool {
    outcome.profile().stages().iter().any(|stage| stage.strategies().contains(&strategy))
}

pub fn was_retried(outcome: &Outcome) -> bool {
    has_strategy(outcome, "retried")
}

fn every_kind_of_stage_gives_the_same_in_pieces(backend: Backend) {
    let session = session(cramped(backend));
    for sql in QUERIES {
        let outcome = checked(&session, sql);
        assert!(has_strategy(&outcome, "in pieces"), "{sql}");
        assert!(outcome.profile().stages().iter().any(|stage| stage.backend() == backend), "{sql}");
    }
}

fn threads_of_one_session_spill_side_by_side(backend: Backend) {
    let session = &session(cramped(backend).threads(3));
    std::thread::scope(|scope| QUERIES.iter().for_each(|sql| drop(scope.spawn(move || checked(session, sql)))));
}

fn only_what_does_not_fit_is_spilled(backend: Backend) {
    let spilled = |builder, sql| checked(&session(builder), sql).profile().spilled_bytes();
    let (sort, roomy) = ("SELECT i, xs FROM t ORDER BY v", || Session::builder().backend(backend));
    assert!(spilled(cramped(backend), sort) > LIMIT);
    assert_eq!(spilled(cramped(backend), "SELECT sum(list_median(xs)) FROM t"), 0);
    assert_eq!(spilled(roomy(), sort), 0);
    assert_eq!(spilled(roomy().gpu_memory_limit(LIMIT), sort), 0);
}

fn a_limit_reads_no_further_than_it_must(backend: Backend) {
    let (session, fails_at_the_end) = (session(cramped(backend)), format!("SELECT 1 // (i - {}) FROM t", ROWS - 1));
    assert!(session.execute(&fails_at_the_end).is_err());
    assert_eq!(printed(session.execute(&format!("{fails_at_the_end} LIMIT 2")).unwrap().batches()), "0; 0");
}

fn a_file_is_read_in_rounds(backend: Backend) {
    let (session, folder) = (session(cramped(backend).threads(1)), tempfile::tempdir().unwrap());
    let (batches, path) = (session.execute("FROM t").unwrap().into_batches(), folder.path().join("t.parquet"));
    let groups = parquet::file::properties::WriterProperties::builder().set_max_row_group_row_count(Some(700)).build();
    let file = std::fs::File::create(&path).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(file, batches[0].schema(), Some(groups)).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.close().unwrap();
    session.register_file("t", &path).unwrap();
    for sql in ["FROM t", "FROM t LIMIT 150", QUERIES[2], QUERIES[5]] {
        checked(&session, sql);
    }
}

fn nested_values_are_forgotten_only_when_done_with(backend: Backend) {
    let (tested, folder) = (session(cramped(backend)), tempfile::tempdir().unwrap());
    let (roomy, path) = (session(Session::builder().backend(Backend::Cpu)), folder.path().join("n.parquet"));
    let table = "SELECT i, k, CASE WHEN i % 9 > 0 THEN {'v': v, 's': s, 'xs': xs} END AS e, [{'x': x, 'v': v} FOR x IN xs] AS ms,
        [xs, [i]] AS xss, s AS word FROM t";
    roomy.execute(&format!("COPY ({table}) TO '{}' (ROW_GROUP_SIZE 700)", path.display())).unwrap();
    [&tested, &roomy].iter().for_each(|session| session.register_file("n", &path).unwrap());
    let run = |sql: &str| {
        let outcome = tested.execute(sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
        assert!(printed(outcome.batches()) == answer(&roomy, sql), "{sql}");
        outcome.profile().stages().iter().any(|stage| stage.strategies().contains(&"in rounds"))
    };
    for sql in [
        "FROM n WHERE i % 50 = 0",
        "SELECT i, e, list_filter(ms, lambda m: m.x > 3), upper(e.s), e.xs[2] FROM n WHERE e.v > 200",
        "SELECT count(*), sum(e.v), sum(list_sum([m.x FOR m IN ms])), sum(len(xss[1])) FROM n",
        "SELECT m.x, count(*), median(m.v) FROM (SELECT unnest(ms) AS m FROM n) GROUP BY ALL ORDER BY ALL",
        "SELECT e.s, sum(i) FROM n WHERE e.v > (SELECT avg(v) FROM t) GROUP BY ALL ORDER BY ALL",
        "SELECT i FROM n ORDER BY e.v DESC, i LIMIT 7",
        "SELECT e, string_split(e.s, '1'), {'a': 1} FROM n LIMIT 300 OFFSET 2000",
    ] {
        assert!(run(sql), "{sql} keeps its nested values");
    }
    for sql in [
        "SELECT e FROM n ORDER BY k, i",
        "SELECT e.v, string_split(word, '1') FROM n",
        "SELECT first(e ORDER BY i).v, max(ms) FROM n GROUP BY k ORDER BY k",
        "SELECT (SELECT e FROM n WHERE i = 5).v",
        "SELECT a.e.v, b.ms FROM n a JOIN n b ON a.i = b.i * 2 ORDER BY a.i",
        "SELECT e.v, c FROM n, (VALUES ({'a': 1})) AS u(c) ORDER BY i",
        "SELECT e FROM n WHERE i > 2900 UNION ALL SELECT {'v': 1.5::DOUBLE, 's': 'a', 'xs': [i]} FROM t WHERE i < 3",
    ] {
        assert!(!run(sql), "{sql} forgets its nested values");
    }
    tested.execute("CREATE TABLE kept AS FROM n WHERE i > 10").unwrap();
    assert!(answer(&tested, "FROM kept") == answer(&roomy, "FROM n WHERE i > 10"));
}

fn row_groups_are_read_abreast_only_where_order_is_unseen(backend: Backend) {
    let (session, folder) =
        (session(Session::builder().backend(backend).memory_limit(12 << 20).threads(3)), tempfile::tempdir().unwrap());
    let path = folder.path().join("t.parquet");
    session.execute(&format!("COPY (FROM range(200000) t(i)) TO '{}' (ROW_GROUP_SIZE 45000)", path.display())).unwrap();
    session.register_file("t", &path).unwrap();
    for (sql, expected) in [
        ("SELECT count(*), sum(i) FROM t", "200000 19999900000"),
        ("SELECT median(i) FROM t GROUP BY i % 2 ORDER BY 1", "99999.0; 100000.0"),
        ("SELECT count(*) FROM (SELECT i, row_number() OVER () AS n FROM t) WHERE n = i + 1", "200000"),
        ("SELECT last(i) FROM t WHERE i < 50000", "49999"),
        ("SELECT sum(i) FROM (FROM t LIMIT 1 OFFSET 40000)", "40000"),
        ("FROM t WHERE i IN (40000, 45000)", "40000; 45000"),
    ] {
        assert_eq!(answer(&session, sql), expected, "{sql}");
    }
}

fn a_range_need_not_fit(backend: Backend) {
    let session = session(cramped(backend));
    assert_eq!(answer(&session, "FROM range(4000000000) t(i) WHERE i % 1000 = 999 LIMIT 2"), "999; 1999");
    assert_eq!(answer(&session, "SELECT i, unnest(range(i * 2000000000)) FROM t WHERE i < 3 LIMIT 2"), "1 0; 1 1");
    for sql in [
        "SELECT i, n, 'x' FROM range(9000, 0, -3) WITH ORDINALITY AS r(i, n) WHERE i % 5 > 0",
        "SELECT i, unnest(list_reverse(range(i * 2000))) FROM (VALUES (2)) AS v(i)",
        "FROM range(TIMESTAMP '2020-01-01', TIMESTAMP '2020-06-01', INTERVAL 1 HOUR)",
        "FROM range((SELECT count(*) FROM t))",
    ] {
        assert!(checked(&session, sql).batches().len() > 1, "{sql}");
    }
}

fn a_sieved_partition_gives_the_same_tops(backend: Backend) {
    let table = "CREATE TABLE u AS SELECT i, nullif(i % 7, 3) AS k, nullif(i * 7919 % 1009 - 500, 500) AS n, \
                 [0, -0.0::DOUBLE, 'nan'::DOUBLE, NULL, i * 31 % 1013][least(i % 997, 4) + 1] AS d FROM range(40000) AS t(i)";
    let builder = || Session::builder().backend(backend).threads(1);
    let sessions = [builder(), builder().without_rewrites()].map(session);
    sessions.iter().for_each(|session| drop(session.execute(table).unwrap()));
    for (condition, is_sieved) in [
        ("row_number() OVER (PARTITION BY k ORDER BY n DESC) <= 3", true),
        ("rank() OVER (PARTITION BY k * 1000000007 ORDER BY n NULLS FIRST) <= 16", true),
        ("rank() OVER (PARTITION BY k ORDER BY d) = 1", true),
        ("row_number() OVER (PARTITION BY k ORDER BY d DESC, n) < 9", true),
        ("row_number() OVER (PARTITION BY k ORDER BY i DESC) <= 2", false),
        ("row_number() OVER (PARTITION BY k ORDER BY n) <= 2 AND count(*) OVER (PARTITION BY k) > 999", false),
    ] {
        let sql = format!("SELECT i FROM u WHERE i % 11 > 0 QUALIFY {condition} ORDER BY i");
        let [sieved, plain] = sessions.each_ref().map(|session| session.execute(&sql).unwrap());
        assert_eq!(printed(sieved.batches()), printed(plain.batches()), "{sql}");
        assert_eq!(has_strategy(&sieved, "sieved"), is_sieved && backend == Backend::Cpu, "{sql}");
    }
}

fn a_group_larger_than_the_limit_is_exact(backend: Backend) {
    let sql = "SELECT if(i % 10 = 0, i, -1) AS g, median(v), mad(v) FROM t GROUP BY g ORDER BY g";
    assert!(checked(&session(cramped(backend)), sql).profile().spilled_bytes() > 0);
}

fn a_result_far_larger_than_its_input_comes_in_pieces(backend: Backend) {
    let session = session(Session::builder().backend(backend).memory_limit(1 << 20).gpu_memory_limit(1 << 20));
    // Each would take gigabytes.
    for rows in ["SELECT unnest(range(i, i + 500000)) AS i FROM t", "SELECT a.i FROM t a, range(200000) b"] {
        let outcome = session.execute(&format!("SELECT min(i), count(*) FROM ({rows} LIMIT 7)")).unwrap();
        assert!(printed(outcome.batches()) == "0 7" && was_retried(&outcome), "{rows}");
    }
}

fn a_long_chain_of_steps_runs(backend: Backend) {
    let session = session(Session::builder().backend(backend).without_rewrites());
    let frame = (0..200).fold(session.table("t"), |frame, _| frame.offset(1));
    assert_eq!(super::printed(&frame.select(["i"]).limit(1)), "200");
}

/// A key of text for each value would take a helper stage, and stay until the query ends.
fn wide_decimals_are_ranked_in_pieces(backend: Backend) {
    for aggregate in ["median", "max"] {
        let sql = format!("SELECT {aggregate}(i::DECIMAL(25, 3)) FROM t GROUP BY v ORDER BY v");
        let outcome = checked(&session(cramped(backend)), &sql);
        let is_helper = |line: &String| line.starts_with("the arguments of");
        assert!(!outcome.profile().stages().iter().flat_map(|stage| stage.fused()).any(is_helper), "{sql}");
        assert!(outcome.profile().spilled_bytes() > 0, "{sql}");
    }
}

fn small_pieces_that_wait_are_joined(backend: Backend) {
    let doubled: String = (0..14).map(|n| format!(", c{} AS (FROM c{n} UNION ALL FROM c{n})", n + 1)).collect();
    let sql = format!("WITH c0 AS (SELECT i, xs FROM t WHERE i = 4){doubled} FROM c14");
    let batches = session(Session::builder().backend(backend)).execute(&sql).unwrap().into_batches();
    assert!(printed(&batches) == vec!["4 [0, 4, 8, 1]"; 1 << 14].join("; "));
    // On the GPU, the last two unions each double the 1,024 pieces that may wait there.
    let most = if backend == Backend::Gpu { 4200 } else { 4095 };
    assert!(batches.len() <= most, "{} batches", batches.len());
}
