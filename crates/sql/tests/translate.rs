//! What SQL text turns into, and what is refused.

use segfuse_ir::{Error, ErrorKind, Result};
use segfuse_sql::{Action, ExplainFormat, Script, Statement};

fn parse(sql: &str) -> Result<Statement> {
    Script::new(sql)?.next().expect("a statement")
}

#[track_caller]
fn assert_same(sql: &str, spelled_out: &str) {
    let query = |sql| parse(sql).unwrap_or_else(|error| panic!("{error}")).body;
    assert_eq!(query(sql), query(spelled_out), "{sql}");
}

#[track_caller]
fn refusal(sql: &str) -> Error {
    parse(sql).expect_err(sql)
}

/// The text that an error's carets stand under.
fn marked(error: &Error) -> String {
    let shown = error.to_string();
    let lines: Vec<_> = shown.lines().collect();
    lines[1].chars().zip(lines[2].chars()).filter(|(_, mark)| *mark == '^').map(|(letter, _)| letter).collect()
}

#[test]
fn expressions_group_as_in_duckdb() {
    for (expr, spelled_out) in [
        ("2 * 3 ^ 2", "2 * (3 ^ 2)"),
        ("2 ** 3 ** 2", "(2 ^ 3) ^ 2"),
        ("-a ^ 2", "(-a) ^ 2"),
        ("-a::INT", "-(a::INT)"),
        ("a || b + c", "a || (b + c)"),
        ("a = b IN (c)", "a = (b IN (c))"),
        ("a = b BETWEEN c AND d", "a = (b BETWEEN c AND d)"),
        ("NOT a = b IS NULL", "NOT ((a = b) IS NULL)"),
        ("count_if(a = 1)", "count_if((a = 1))"),
        ("f(xs, x -> x > 0 AND b)", "f(xs, lambda x: ((x > 0) AND b))"),
        ("f(xs, (x, i) -> x * i)", "f(xs, lambda x, i: x * i)"),
        ("xs[a + 1 : b - 1]", "list_slice(xs, a + 1, b - 1)"),
        ("xs[ys[1]:k], xs[1:ys[2]:3]", "list_slice(xs, ys[1], k), list_slice(xs, 1, ys[2], 3)"),
        ("xs[date:time]", "list_slice(xs, date, time)"),
        ("xs[a : b]", "list_slice(xs, a, b)"),
    ] {
        assert_same(&format!("SELECT {expr}"), &format!("SELECT {spelled_out}"));
    }
}

#[test]
fn other_spellings_become_calls() {
    for (expr, spelled_out) in [
        ("xs[:]", "list_slice(xs, 1, -1)"),
        ("xs[::-1]", "list_slice(xs, sign(-1), -sign(-1), -1)"),
        ("xs[3:-:s], xs[3: :s]", "list_slice(xs, 3, -sign(s), s), list_slice(xs, 3, -sign(s), s)"),
        ("t.xs[1][2]", "list_extract(list_extract(t.xs, 1), 2)"),
        ("t.xs.f(a).g()[1].h()", "h(list_extract(g(f(t.xs, a)), 1))"),
        ("[1, 2].f()", "f(list_value(1, 2))"),
        ("a IN [1, 2]", "list_contains([1, 2], a)"),
        ("a NOT IN xs", "NOT list_contains(xs, a)"),
        ("[x + 1 FOR x IN xs IF x IN ys]", "list_transform(list_filter(xs, x -> list_contains(ys, x)), x -> x + 1)"),
        ("[x FOR x IN xs IF x > 0]", "list_filter(xs, x -> x > 0)"),
        ("CASE a WHEN 1 THEN b END", "CASE WHEN a = 1 THEN b END"),
        ("a ISNULL", "a IS NULL"),
        ("a IS NOT TRUE", "a::BOOL IS DISTINCT FROM true"),
        ("sum(a) FILTER (b)", "sum(a) FILTER (WHERE b)"),
        ("DATE '2020-01-02'", "CAST('2020-01-02' AS DATE)"),
        (r"E'\x41', $$it's$$", "'A', 'it''s'"),
        ("1_000, a::INT8", "1000, a::BIGINT"),
        ("a, values[1], interval - 1, cube", r#"a, "values"[1], "interval" - 1, "cube""#),
        ("top, sort, floor(view)", r#""top", "sort", "floor"("view")"#),
    ] {
        assert_same(&format!("SELECT {expr}"), &format!("SELECT {spelled_out}"));
    }
}

#[test]
fn from_may_come_first() {
    assert_same("FROM t WHERE a IS DISTINCT FROM b", "SELECT * FROM t WHERE a IS DISTINCT FROM b");
    assert_same("FROM (FROM t) SELECT a", "SELECT a FROM (SELECT * FROM t)");
    assert_same("WITH c AS (FROM t) FROM c LIMIT 1", "WITH c AS (SELECT * FROM t) SELECT * FROM c LIMIT 1");
}

#[test]
fn statements_have_their_actions() {
    let script = "SELECT ';'; ; EXPLAIN (SELECT 1); EXPLAIN ANALYZE FROM t; EXPLAIN (FORMAT cuda) FROM t -- ;";
    let actions: Vec<_> = Script::new(script).unwrap().map(|statement| statement.unwrap().action).collect();
    let explain = Action::Explain;
    assert_eq!(
        actions,
        [Action::Query, explain(ExplainFormat::Stages), Action::ExplainAnalyze, explain(ExplainFormat::Cuda)]
    );
    let action = parse("CREATE OR REPLACE TABLE u AS FROM t").unwrap().action;
    assert!(matches!(action, Action::CreateTable { name, replace: true } if name.text == "u"));
}

#[test]
fn unsupported_sql_is_refused_by_name_at_its_place() {
    for (sql, name, place) in [
        ("FROM a POSITIONAL JOIN b", "POSITIONAL JOIN", "POSITIONAL"),
        ("FROM a ASOF JOIN b ON x > y", "ASOF JOIN", "ASOF"),
        ("SELECT 'é東' EXCEPT ALL SELECT 3", "EXCEPT ALL", "EXCEPT"),
        ("FROM a RIGHT SEMI JOIN b ON x = y", "JOIN", "JOIN"),
        ("SELECT sum(x) OVER (ROWS 1 PRECEDING EXCLUDE TIES)", "EXCLUDE", "EXCLUDE"),
        ("SELECT DISTINCT ON (x) x FROM t", "DISTINCT ON", "DISTINCT"),
        ("SELECT * REPLACE (1 AS x) FROM t", "REPLACE", "REPLACE"),
        ("FROM t USING SAMPLE 10", "USING SAMPLE", "USING"),
        ("FROM t TABLESAMPLE (10)", "TABLESAMPLE", "TABLESAMPLE"),
        ("FROM t FETCH FIRST 1 ROW ONLY", "FETCH", "FETCH"),
        ("WITH RECURSIVE c AS (FROM t) FROM c", "RECURSIVE", "RECURSIVE"),
        ("SELECT x & 1", "&", "&"),
        ("SELECT total: sum(x)", "alias", ":"),
        ("SELECT $low", "parameter", "$low"),
        ("SELECT current_date", "CURRENT_DATE", "current_date"),
        ("FROM t LIMIT 10%", "percent", "%"),
        ("FROM (FROM t LIMIT 10 % OFFSET 1)", "percent", "%"),
        ("SELECT x BETWEEN SYMMETRIC 2 AND 1", "BETWEEN SYMMETRIC", "BETWEEN"),
        ("SELECT max(COLUMNS(*)) FROM t", "COLUMNS", "COLUMNS"),
        ("INSERT INTO t VALUES (1)", "INSERT", "INSERT"),
    ] {
        let error = refusal(sql);
        assert_eq!((error.kind(), marked(&error).as_str()), (ErrorKind::Unsupported, place), "{error}");
        assert!(error.message().contains(name), "{error}");
    }
}

#[test]
fn syntax_errors_have_their_place() {
    for (sql, place) in [("SELECT median(d FROM t", "FROM"), ("SELECT 'é',\n  1 2", "2"), ("SELECT 'open", "'")] {
        let error = refusal(sql);
        assert_eq!((error.kind(), marked(&error).as_str()), (ErrorKind::Syntax, place), "{error}");
    }
}

#[test]
fn deep_or_long_sql_is_refused_without_overflowing_the_stack() {
    let ctes: String = (1..2000).map(|n| format!(", c{n} AS (FROM c{})", n - 1)).collect();
    for sql in [
        format!("SELECT 1{}", "+1".repeat(90_000)),
        format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)),
        format!("SELECT {}", "[".repeat(5000)),
        format!("SELECT {}x", "- ".repeat(5000)),
        format!("SELECT x{}", "[1]".repeat(50_000)),
        format!("SELECT x::INT{}", "[]".repeat(50_000)),
        format!("FROM {}t{}", "(FROM ".repeat(5000), ")".repeat(5000)),
        format!("FROM t{}", ", unnest(x)".repeat(5000)),
        format!("FROM t{}", " JOIN t USING (k)".repeat(5000)),
        format!("FROM t{}", ", t".repeat(5000)),
        format!("SELECT 1{}", " UNION SELECT 1 EXCEPT SELECT 1".repeat(5000)),
        format!("SELECT 1 GROUP BY CUBE (x{})", ", x".repeat(50)),
        format!("WITH c0 AS (FROM t){ctes} FROM c1999"),
        format!("SELECT 1{}", ",1".repeat(200_000)),
        " ".repeat(3 << 20),
    ] {
        assert_eq!(parse(&sql).err().map(|error| error.kind()), Some(ErrorKind::Limit), "{}", &sql[..30]);
    }
}

#[test]
fn wide_sql_is_accepted() {
    parse(&format!("SELECT x IN (0{})", ", 1".repeat(10_000))).unwrap();
    parse(&format!("SELECT 1{}", " UNION ALL SELECT 1".repeat(2000))).unwrap();
    parse(&format!("SELECT 1{}", " + 1".repeat(990))).unwrap();
}
