//! Errors as their readers see them, in `snapshots/`.

use libtest_mimic::Trial;
use segfuse::{col, lit};

use super::Folder;
use crate::support::trials;

pub fn trials() -> Vec<Trial> {
    trials!["files::errors": in_sql, in_the_builder, in_csv, in_json, in_paths_and_schemas]
}

fn assert_snapshot(name: &str, cases: impl IntoIterator<Item = (String, String)>) {
    let text: String = cases.into_iter().map(|(input, error)| format!("> {input}\n{error}\n\n")).collect();
    crate::plans::assert_snapshot(&format!("errors_in_{name}"), name, &text);
}

fn in_sql() {
    let folder = Folder::new();
    folder.rows("CREATE TABLE flights AS SELECT 1 AS arr_delay, 'JFK' AS origin, [1] AS delays; CREATE VIEW late AS FROM flights");
    let statements = [
        "SELECT median(arr_dealy) FROM flights",
        "SELECT origin,\n  medain(arr_delay)\nFROM flights GROUP BY origin",
        "FROM flihgts",
        "SELCT 1",
        "SELECT median(arr_delay FROM flights",
        "SELECT quantile_cont(arr_delay) FROM flights",
        "SELECT list_median(arr_delay) FROM flights",
        "SELECT sqrt(origin) FROM flights",
        "SELECT 1 // (arr_delay - 1) FROM flights",
        "SELECT \"\x1b[2J\" FROM flights",
        "INSERT INTO flights VALUES (1)",
        "FROM read_csv('a.csv', heder = true)",
        "FROM read_parquet('a.parquet', binary_as_string = true)",
        "FROM read_parquet('a.parquet', delim = ';')",
        "FROM read_csv('a.csv', header = 'maybe')",
        "FROM read_csv('a.csv', delim = ';', sep = ',')",
        "FROM read_csv('a.csv', types = {'n': 'NUMBR'})",
        "FROM read_csv('a.csv', decimal_separator = ',', thousands = ',')",
        "FROM read_csv('a.csv', 'b.csv')",
        "COPY flights TO 'out.xlsx'",
        "COPY flights TO 'out.parquet' (PARTITION_BY (origin))",
        "COPY flights FROM 'a.csv'",
        "CREATE VIEW late AS SELECT 1",
        "DROP TABLE late",
        "SET thread = 2",
        "SET memory_limit = 'plenty'",
    ];
    assert_snapshot(
        "sql",
        statements
            .map(|sql| (sql.escape_debug().to_string().replace("\\'", "'"), folder.run(sql).unwrap_err().to_string())),
    );
}

fn in_the_builder() {
    let folder = Folder::new();
    folder.rows("CREATE TABLE flights AS SELECT 1 AS arr_delay, 'JFK' AS origin");
    let flights = folder.session.table("flights");
    let frames = [
        (line!(), folder.session.table("flihgts")),
        (line!(), folder.session.read_csv("absent.csv")),
        (line!(), flights.select([col("arr_dealy").median()])),
        (line!(), flights.select(["orign"])),
        (line!(), flights.filter(col("origin").sum().gt(1))),
        (line!(), flights.select([col("origin") * lit(2)])),
    ];
    let cases = frames.map(|(line, frame)| {
        let error = frame.collect().unwrap_err().to_string();
        let site = error.lines().find(|text| text.starts_with(&format!("  at {}:{line}:", file!()))).expect(&error);
        ("a frame".into(), error.replace(site, "  at FILE:LINE:COLUMN"))
    });
    assert_snapshot("the_builder", cases);
}

fn of_files(reader: &str, cases: &[(&[u8], &str)]) -> Vec<(String, String)> {
    let case = |(contents, options): &(&[u8], &str)| {
        let refusal = Folder::new().with("t", contents).refusal(&format!("FROM {reader}('@/t'{options})"));
        (format!("{}{options}", contents.escape_ascii()), refusal)
    };
    cases.iter().map(case).collect()
}

fn in_csv() {
    let cases: &[(&[u8], _)] = &[
        (b"", ""),
        (b"a\r\nx\r\ncaf\xe9\r\n", ""),
        (b"a\0,\0b\0\n\0", ""),
        (b"a\n1\n", ", encoding = 'klingon'"),
        (b"n,day\n1,01/01/2024\n2,01/02/2024\n", ""),
        (b"n,day\n1,25-12-24\n", ""),
        (b"n;price\n1;7\n2;1.234\n", ""),
        (b"n,price\n1,\"1,234\"\n", ""),
        (b"n,price\n1,\"1,5\"\n", ""),
        (b"a,b\n1,2\n3,4\n5", ""),
        (b"a,b\n\"x\ny\",2\n3,4\n5,6,7\n", ""),
        (b"a,b\n1,2,3\n4,5,6\n", ""),
        (b"tags\nred|blue\ngreen|red\n", ""),
        (b"2,19;red, blue\n55,89;red, green\n81,87;x, y\n", ""),
        (b"land,2019,2020\nPeru,5.5,6\n", ""),
        (b"a,b\n1,\"x\n2,y\n", ""),
        (b"a,b\n\"1\"x,2\n", ""),
        (b"a,b\n1,2\n3,x\n", ", types = {'b': 'DOUBLE'}"),
        (b"a,b\n1,300\n", ", types = {'b': 'TINYINT'}"),
        (b"a,price\n1,2\n", ", types = {'prize': 'DOUBLE'}"),
        (b"a,b\n1,2\n", ", columns = {'a': 'INT'}"),
    ];
    assert_snapshot("csv", of_files("read_csv", cases));
    let long = Folder::new().with("t.csv", format!("a,b\n{}3\n", "1,2\r\n".repeat(200_000)));
    long.refuses("FROM '@/t.csv'", "line 200002 has 1 value");
}

fn in_json() {
    let cases: &[(&[u8], _)] = &[
        (b"{\"a\": 1}\n{\"a\": 2,, }\n", ""),
        (b"{\"a\": 1}\n{\"a\": [2", ""),
        (b"[{\"a\": 1},", ""),
        (b"{\"a\": NaN}\n", ""),
        (b"{\"a\": -Infinity}\n", ""),
        (b"{\"a\": 1}\n17\n", ""),
        (b"{\"a\": [1]}\n{\"a\": null}\n{\"a\": [\"x\"]}\n", ""),
        (b"{\"a\": 1}\n{\"a\": \"x\"}\n", ", columns = {a: 'INT'}"),
        (b"{\"a\": 1.0}\n{\"a\": 1.5}\n", ", columns = {a: 'INT'}"),
    ];
    assert_snapshot("json", of_files("read_json", cases));
}

fn in_paths_and_schemas() {
    let folder = Folder::new()
        .with_rows("types/1.parquet", "SELECT 1 AS n")
        .with_rows("types/2.parquet", "SELECT 'x' AS n")
        .with("fewer/1.csv", "a,b\n1,2\n")
        .with("fewer/2.csv", "a\n1\n")
        .with("values/1.csv", "n\n1\n")
        .with("values/2.csv", "n\n2\nthree\n")
        .with("mixed/1.csv", "n\n1\n")
        .with("mixed/2.json", "{\"n\": 1}")
        .with("hive/year=2024/1.csv", "n\n1\n")
        .with("hive/2.csv", "n\n1\n")
        .with("sales.xlsx", "");
    let statements = [
        "FROM '@/types'",
        "FROM '@/fewer/*.csv'",
        "FROM read_csv(['@/fewer/2.csv', '@/fewer/1.csv'])",
        "FROM '@/values'",
        "FROM '@/mixed'",
        "FROM '@/hive'",
        "FROM '@/*.parquet'",
        "FROM '@/sales.xlsx'",
        "FROM '@/types/1.parqet'",
        "COPY (SELECT 1) TO '@/absent/out.csv'",
    ];
    assert_snapshot("paths_and_schemas", statements.map(|sql| (sql.into(), folder.refusal(sql))));
}
