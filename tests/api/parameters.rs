//! Prepared queries, in SQL and in the builder.

use segfuse::{Backend, ExplainFormat, Expr, col, list, lit, null, param};

use super::{Tests, answer, named, printed, session_with};

pub const TESTS: Tests = named![
    parameters_answer_like_literals,
    a_prepared_query_lasts_until_it_is_deallocated,
    frames_take_values,
    new_values_need_no_new_kernel,
    wrong_values_are_refused,
];

const TABLE: &str = "CREATE TABLE t AS SELECT id, k, v::FLOAT AS v, xs
    FROM (VALUES (1, 'a', 0.1, [3, 1, 2]), (2, 'it''s', 0.7, [5, -5]), (3, 'a', 0.4, [8])) AS t(id, k, v, xs)";

fn parameters_answer_like_literals(backend: Backend) {
    let session = session_with(backend, TABLE);
    for (query, values, expected) in [
        ("SELECT id FROM t WHERE v = $1", "0.1", "1"),
        ("SELECT $2 - $1, $2", "1, 2 * 5", "9 10"),
        ("SELECT id + ? FROM t WHERE id > ? ORDER BY id LIMIT ? OFFSET ?", "10, 1, 1, 1", "13"),
        ("FROM (FROM t WHERE id > ?) SELECT min(id) + ?", "1, 10", "12"),
        ("SELECT $2, ?, ?1", "1, 2, 3", "2 3 1"),
        ("SELECT id FROM t WHERE k = $1", "'it''s'", "2"),
        ("SELECT count(*), '$1 ?' FROM t WHERE k = $1", "'a'' OR ''a'' = ''a'", "0 '$1 ?'"),
        ("SELECT list_sum([x FOR x IN xs[?:?] IF x > ?]) FROM t WHERE id = 1", "2, 3, 1", "2"),
        ("SELECT quantile_disc(id, $1) FILTER (WHERE id IN $2) FROM t", "0.5, [2, 3]", "2"),
        ("WITH c AS (SELECT $1 AS x) SELECT x + (FROM c) FROM c", "4", "8"),
        ("SELECT sum(i) FROM range($1) AS r(i) HAVING count(*) > $2", "4, 3", "6"),
        ("SELECT CASE WHEN $1 IS NULL THEN $2::INT END", "NULL, '7'", "7"),
        ("SELECT x < DATE '2021-01-01' FROM (VALUES ($1)) AS d(x)", "DATE '2020-01-01'", "true"),
    ] {
        session.execute(&format!("PREPARE q AS {query}")).unwrap();
        assert_eq!(answer(&session, &format!("EXECUTE q({values})")), expected, "{query}");
    }
}

fn a_prepared_query_lasts_until_it_is_deallocated(backend: Backend) {
    let session = session_with(backend, &format!("{TABLE}; PREPARE Top AS SELECT max(id) FROM t"));
    assert_eq!(answer(&session, "EXECUTE top"), "3");
    session.execute("CREATE OR REPLACE TABLE t AS SELECT 9 AS id; CREATE TABLE u AS EXECUTE top()").unwrap();
    assert_eq!([answer(&session, "EXECUTE top"), answer(&session, "FROM u")], ["9", "9"]);
    session.execute("PREPARE top AS SELECT 1").unwrap();
    assert_eq!(answer(&session, "EXECUTE top"), "1");
    session.execute("DEALLOCATE PREPARE TOP; DEALLOCATE top").unwrap();
    assert_eq!(session.execute("EXECUTE top").unwrap_err().message(), "no prepared query `top`");
}

fn frames_take_values(backend: Backend) {
    let session = session_with(backend, TABLE);
    let built = session.table("t").filter(col("v").gt(param(1)).and(col("k").eq(param(2)))).select(["id"]);
    let sql = session.sql("SELECT id FROM t WHERE v > ? AND k = ?").unwrap();
    for frame in [built, sql] {
        assert_eq!(printed(&frame.bind([lit(0.2), lit("a")])), "3");
        assert_eq!(printed(&frame.bind([lit(0), lit("it's")])), "2");
        assert_eq!(printed(&frame.bind([null(), lit("a")])), "");
        let later = frame.bind([lit(0), lit("a")]).filter(col("id").lt(param(1)));
        assert_eq!(printed(&later.bind([2])), "1");
    }
    let named = session.sql("SELECT len($1)").unwrap().bind([list([1, 2])]);
    assert_eq!((printed(&named).as_str(), named.schema().unwrap().field(0).name().as_str()), ("2", "len($1)"));
}

fn new_values_need_no_new_kernel(backend: Backend) {
    let session = session_with(backend, TABLE);
    let frame = session.sql("SELECT median(v * $1) FROM t WHERE k < $2 GROUP BY id").unwrap();
    let source = |values: [Expr; 2]| frame.bind(values).explain_as(ExplainFormat::Cuda).unwrap();
    assert_eq!(source([lit(0.5), lit("b")]), source([lit(7.25), lit("*/ z")]));
}

fn wrong_values_are_refused(backend: Backend) {
    let session = session_with(backend, &format!("{TABLE}; PREPARE q AS SELECT id + $2 FROM t WHERE id > $1"));
    for (sql, message) in [
        ("EXECUTE q(1)", "the query takes 2 values, but got 1"),
        ("EXECUTE q(1, 2, 3)", "the query takes 2 values, but got 3"),
        ("EXECUTE q(1, id)", "made of literals"),
        ("EXECUTE q(1, sum(1))", "made of literals"),
        ("EXECUTE q(1, $1)", "made of literals"),
        ("SELECT $1", "parameter $1 has no value"),
        ("SELECT $0", "from $1"),
        ("SELECT $low", "a parameter with a name"),
        ("PREPARE p(INT) AS SELECT $1", "PREPARE with a list of types"),
        ("PREPARE p AS EXECUTE q(1, 2)", "EXECUTE within PREPARE"),
        ("DEALLOCATE q q", "the end of the statement"),
        ("EXECUTE q(1, 2) LIMIT 1", "the end of the statement"),
    ] {
        let error = session.execute(sql).expect_err(sql);
        assert!(error.message().contains(message), "{error}");
    }
    let refusal =
        |value, values: &[i32]| session.table("t").select([value]).bind(values.to_vec()).schema().unwrap_err();
    assert_eq!(refusal(param(1), &[]).message(), "the query takes 1 value, but got 0");
    assert_eq!(refusal(param(0), &[1]).message(), "parameters are numbered from 1");
}
