//! Results as text lose nothing.

use libtest_mimic::Trial;
use segfuse::Session;
use segfuse::internal::{Screen, type_name};
use segfuse::output::TextFormat::{self, Csv, Json, Ndjson, Table};

use super::{Folder, Scratch};
use crate::support::{printed, trials};

pub fn trials() -> Vec<Trial> {
    trials!["files::text": csv_reads_back, lists_and_odd_floats_are_spelt_out, tables_escape_and_align, no_rows, columns_of_one_name_are_named_apart, nested_values_decimals_and_intervals, tables_fit_the_screen]
}

fn text(format: TextFormat, sql: &str) -> String {
    let (batches, mut out) = (Session::new().execute(sql).unwrap().into_batches(), vec![]);
    format.write(&mut out, &batches[0].schema(), &batches).unwrap();
    String::from_utf8(out).unwrap()
}

fn csv_reads_back() {
    let rows = "VALUES ('', 1e-300, 1), (NULL, 'nan'::DOUBLE, NULL), ('a,\"b\"\r\nc', '-inf'::DOUBLE, -9223372036854775807), (' NA', 2, 0)";
    for sql in [
        rows,
        "VALUES ('x'), (NULL), (''), (NULL)",
        "VALUES ('#a;b', 'x|y\t'), (NULL, NULL)",
        "VALUES ('x', 1), (NULL, NULL)",
        "SELECT NULL::INT AS a, NULL::INT AS b",
        "SELECT NULL::INT AS a, NULL::INT AS b UNION ALL SELECT NULL, 2 UNION ALL SELECT NULL, NULL",
        "SELECT CASE WHEN i = 4500 THEN 1 END AS a, NULL::TEXT AS b FROM range(9000) AS t(i)",
        "SELECT 1, 2",
        "SELECT 'x' AS k, 5 AS \"NA\"",
        "SELECT 'x' AS k, 5 AS \"2019\", 6 AS \"2020\"",
    ] {
        let written = Session::new().execute(sql).unwrap();
        assert_eq!(Scratch::new("t.csv", text(Csv, sql)).all().unwrap(), printed(written.batches()));
    }
}

fn lists_and_odd_floats_are_spelt_out() {
    let sql =
        "SELECT ['a, b', 'NULL', NULL] AS w, [0.1::FLOAT, 'nan'::FLOAT, NULL] AS f, '-inf'::DOUBLE AS d, NULL AS n";
    assert_eq!(text(Csv, sql), "w,f,d,n\n\"[\"\"a, b\"\", \"\"NULL\"\", NULL]\",\"[0.1, NaN, NULL]\",-inf,\n");
    assert_eq!(
        text(Ndjson, sql),
        "{\"w\":[\"a, b\",\"NULL\",null],\"f\":[0.1,\"NaN\",null],\"d\":\"-Infinity\",\"n\":null}\n"
    );
}

fn tables_escape_and_align() {
    let expected = r"┌───────────┬──────┐
│ a\tb      │    n │
├───────────┼──────┤
│ 東京      │    1 │
│ \u{1b}[2J │ NULL │
│ x\ny      │  -20 │
└───────────┴──────┘
";
    let sql = "FROM (VALUES ('東京', 1), ('\x1b[2J', NULL), ('x\ny', -20)) AS v(\"a\tb\", n)";
    assert_eq!(text(Table, sql), expected);
}

fn columns_of_one_name_are_named_apart() {
    let sql = "SELECT 1 AS a, 2 AS a";
    assert_eq!(text(Ndjson, sql), "{\"a\":1,\"a_1\":2}\n");
    assert_eq!(Folder::new().with_rows("t.parquet", sql).rows("SELECT a, a_1 FROM '@/t.parquet'"), "1 2");
}

fn no_rows() {
    let texts = [Table, Csv, Json, Ndjson].map(|format| text(format, "SELECT 1 AS a WHERE false"));
    assert_eq!(texts, ["┌───┐\n│ a │\n└───┘\n", "a\n", "[]\n", ""]);
}

fn nested_values_decimals_and_intervals() {
    let sql = "SELECT {'a': 1, 'b': 'x'} AS s, 12.5::DECIMAL(9, 2) AS d, INTERVAL '14 months 2 days 90.5 seconds' AS i, [[1], []] AS l";
    assert_eq!(
        text(Csv, sql),
        "s,d,i,l\n\"{a: 1, b: \"\"x\"\"}\",12.50,1 year 2 months 2 days 00:01:30.5,\"[[1], []]\"\n"
    );
    let object = r#"{"s":{"a":1,"b":"x"},"d":12.50,"i":"1 year 2 months 2 days 00:01:30.5","l":[[1],[]]}"#;
    assert_eq!(text(Ndjson, sql).trim_end(), object);
    for name in ["t.parquet", "t.arrow"] {
        let folder = Folder::new().with_rows(name, sql);
        assert_eq!(text(Table, &format!("FROM '{}'", folder.path(name).display())), text(Table, sql));
    }
}

fn tables_fit_the_screen() {
    let sql = "SELECT i, range(i) AS xs, 'a long piece of text, 東京 and more' AS note, i / 7 AS share, NULL AS n FROM range(1500) AS t(i)";
    let batches = Session::new().execute(sql).unwrap().into_batches();
    let tables = [120, 84, 50, 12].map(|width| {
        let mut out = vec![];
        Screen { width, rows: 4, in_colour: false }.write(&mut out, &batches[0].schema(), &batches, type_name).unwrap();
        format!("{}\n{}", "=".repeat(width), String::from_utf8(out).unwrap())
    });
    crate::plans::assert_snapshot("tables_on_a_screen", sql, &tables.join("\n"));
}
