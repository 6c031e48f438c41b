//! Scripts, settings, plans and threads.

use std::sync::Arc;

use segfuse::arrow::array::{Int64Array, RecordBatch};
use segfuse::{Backend, ErrorKind, Frame, Session};

use super::{Tests, answer, named, printed, session_with};

pub const TESTS: Tests = named![
    sixteen_threads_share_a_session,
    a_script_stops_at_its_first_error,
    sql_takes_one_query,
    given_tables_stay_within_their_query,
    frames_that_name_no_table_suit_any_session,
    a_repeated_query_sees_its_tables_change,
    a_repeated_create_runs_again,
    a_table_function_names_its_column_despite_an_alias,
    explain_says_where_stages_run,
    small_queries_stay_on_the_cpu_under_auto,
    auto_estimates_both_backends_and_counts_repeats,
];

fn sixteen_threads_share_a_session(backend: Backend) {
    fn assert_shareable<T: Send + Sync>() {}
    assert_shareable::<(Session, Frame, segfuse::Expr, segfuse::Error)>();

    let session = Session::builder().backend(backend).threads(3).build().unwrap();
    let table = "CREATE TABLE t AS SELECT i, ['a', 'b', 'c', 'd'][i % 4 + 1] AS k FROM range(40000) AS t(i)";
    session.execute(table).unwrap();
    std::thread::scope(|scope| {
        for thread in 0..16 {
            let session = &session;
            scope.spawn(move || {
                for round in 0..4 {
                    let shift = thread * 10 + round;
                    let own = format!("SELECT k, median(i + {shift}) AS m FROM t WHERE k < 'b{thread}' GROUP BY k");
                    session.execute(&format!("CREATE OR REPLACE TABLE t{thread} AS {own}")).unwrap();
                    let expected = format!("'a' {}.0; 'b' {}.0", 19_998 + shift, 19_999 + shift);
                    assert_eq!(answer(session, &format!("FROM t{thread} ORDER BY k")), expected);
                }
            });
        }
    });
}

fn a_script_stops_at_its_first_error(backend: Backend) {
    let session = session_with(backend, "");
    let script = "CREATE TABLE a AS SELECT 1; FROM a WHERE false; SELECT ); CREATE TABLE b AS SELECT 2";
    let rows = |batches: &[RecordBatch]| batches.iter().map(RecordBatch::num_rows).collect::<Vec<_>>();
    let outcomes =
        session.run(script).map(|outcome| outcome.map(|done| rows(done.batches())).map_err(|error| error.kind()));
    assert_eq!(outcomes.collect::<Vec<_>>(), [Ok(vec![]), Ok(vec![0]), Err(ErrorKind::Syntax)]);
    assert_eq!(session.execute("FROM b").unwrap_err().message(), "no table `b`");
}

fn given_tables_stay_within_their_query(backend: Backend) {
    let session = session_with(backend, "CREATE TABLE t AS SELECT 100 AS x");
    let total = |values: Vec<Option<i64>>| {
        let rows = RecordBatch::try_from_iter([("x", Arc::new(Int64Array::from(values)) as _)]).unwrap();
        session.sql_with("SELECT sum(x) FROM t", &[("T", session.read_batches(rows).unwrap())]).unwrap()
    };
    // The second reuses the plan of the first, which would not suit the third.
    let totals = [total(vec![Some(1), Some(2)]), total(vec![Some(3), Some(4)]), total(vec![Some(5), None])];
    assert_eq!(totals.each_ref().map(printed), ["3", "7", "5"]);
    assert_eq!(printed(&totals[0].union_all(&totals[1])), "3; 7");
    assert_eq!(answer(&session, "SELECT sum(x) FROM t"), "100");
    session.execute_with("CREATE TABLE u AS FROM t", &[("t", totals[0].clone())]).unwrap();
    assert_eq!(answer(&session, "FROM u, t"), "3 100");
}

fn frames_that_name_no_table_suit_any_session(backend: Backend) {
    let (session, other) = (session_with(backend, "CREATE TABLE t AS SELECT 1 AS x"), Session::new());
    let free = other.sql("SELECT 2 AS x").unwrap();
    assert_eq!(printed(&free.union_all(&session.table("t"))), "2; 1");
    session.register_frame("view", &free).unwrap();
    session.register_frame("kept", &free.cache().unwrap()).unwrap();
    assert_eq!(answer(&session, "FROM view, kept"), "2 2");
    let refusal = other.register_frame("t", &session.table("t")).unwrap_err();
    assert_eq!(refusal.message(), "`t` reads tables of a different session");
}

fn sql_takes_one_query(backend: Backend) {
    let session = session_with(backend, "");
    assert_eq!(answer(&session, "SELECT 1;"), "1");
    for sql in ["SELECT 1; SELECT 2", "CREATE TABLE t AS SELECT 1"] {
        assert_eq!(session.sql(sql).unwrap_err().message(), "`sql` takes one query");
    }
    assert_eq!(session.sql(" -- nothing").unwrap_err().kind(), ErrorKind::Syntax);
}

fn a_repeated_query_sees_its_tables_change(backend: Backend) {
    let (session, folder) = (session_with(backend, ""), tempfile::tempdir().unwrap());
    let query = session.sql("SELECT max(x) FROM t").unwrap();
    let assert_answer = |expected| {
        for _ in 0..2 {
            assert_eq!([printed(&query), answer(&session, "SELECT max(x) FROM t")], [expected; 2]);
        }
        assert_eq!(printed(&query.limit(0)), "");
    };
    session.execute("CREATE TABLE t AS SELECT 1 AS x").unwrap();
    assert_answer("1");
    session.execute("CREATE OR REPLACE TABLE t AS SELECT 0 AS y, 'two' AS x").unwrap();
    assert_answer("'two'");

    let path = folder.path().join("t.csv");
    session.register_file("t", &path).unwrap();
    for value in ["3", "4.5"] {
        std::fs::write(&path, format!("x\n{value}\n")).unwrap();
        assert_answer(value);
    }
}

fn a_repeated_create_runs_again(backend: Backend) {
    let session = session_with(backend, "CREATE TABLE t AS SELECT 0 AS x");
    for expected in ["1", "2", "3"] {
        session.execute("CREATE OR REPLACE TABLE t AS SELECT x + 1 AS x FROM t").unwrap();
        for _ in 0..2 {
            session.register("u", session.execute("SELECT 0 AS x").unwrap().into_batches()).unwrap();
            assert!(session.execute("CREATE OR REPLACE TABLE u AS FROM t").unwrap().batches().is_empty());
            assert_eq!(answer(&session, "FROM u"), expected);
        }
    }
    let create = "CREATE TABLE v AS FROM t";
    session.execute(create).unwrap();
    assert_eq!(session.execute(create).unwrap_err().message(), "table `v` exists already");
    assert_eq!(session.sql(create).unwrap_err().message(), "`sql` takes one query");
}

fn a_table_function_names_its_column_despite_an_alias(backend: Backend) {
    let session = session_with(backend, "");
    assert_eq!(answer(&session, "SELECT *, t, range, t.range FROM range(2) t WHERE range > 0"), "1 1 1 1");
    assert_eq!(answer(&session, "SELECT range + unnest FROM range(1, 2) r, unnest([5]) u"), "6");
    assert!(session.execute("SELECT range FROM range(2) t(i)").is_err());
}

fn explain_says_where_stages_run(backend: Backend) {
    let session = session_with(backend, "CREATE TABLE t AS SELECT i % 3 AS k, i AS v FROM range(1000) AS t(i)");
    let explain = |how: &str| session.execute(&format!("EXPLAIN {how} SELECT median(v) FROM t GROUP BY k")).unwrap();
    let (plain, analyzed) = (explain(""), explain("ANALYZE"));
    for outcome in [&plain, &analyzed] {
        let text = outcome.explanation().unwrap();
        assert!(
            text.starts_with("1. scan t (k, v): 1,000 rows") && text.contains(&format!("2. partition on {backend}")),
            "{text}"
        );
    }
    assert_eq!((plain.profile().stages().len(), analyzed.profile().stages().len()), (0, 2));
    assert!(analyzed.explanation().unwrap().contains("\n3 rows in "));
}

fn small_queries_stay_on_the_cpu_under_auto(_: Backend) {
    let outcome = Session::new().execute("SELECT median(i) FROM range(1000) AS t(i)").unwrap();
    let backends: Vec<_> = outcome.profile().stages().iter().map(|stage| stage.backend()).collect();
    assert!(!backends.is_empty() && backends.iter().all(|backend| *backend == Backend::Cpu), "{backends:?}");
}

fn auto_estimates_both_backends_and_counts_repeats(backend: Backend) {
    let session = Session::builder().threads(1).build().unwrap();
    session.execute("CREATE TABLE t AS SELECT i % 7 AS k, i::INT AS v FROM range(400000) AS t(i)").unwrap();
    // The process remembers shapes, so each run of this test has its own.
    let function = if backend == Backend::Cpu { "cbrt" } else { "tanh" };
    let frame = session.sql(&format!("SELECT {function}(median(v)) FROM t WHERE v > $1 GROUP BY k")).unwrap();
    let reason = || frame.bind([0]).explain().unwrap().lines().last().unwrap().to_owned();
    let first = reason();
    assert!(first.starts_with("on the cpu: estimated ") && first.contains(" ms on the gpu after "), "{first}");
    assert!(!reason().contains("earlier runs"));
    frame.bind([399_000]).collect().unwrap();
    assert!(reason().contains("earlier runs"), "{}", reason());
}
