//! Results as text lose nothing.

use libtest_mimic::Trial;
use segfuse::Session;
use segfuse::output::TextFormat::{self, Csv, Json, Ndjson, Table};

use super::Scratch;
use crate::support::{printed, trials};

pub fn trials() -> Vec<Trial> {
    trials!["files::text": csv_reads_back, lists_and_odd_floats_are_spelt_out, tables_escape_and_align, no_rows]
}

fn text(format: TextFormat, sql: &str) -> String {
    let (batches, mut out) = (Session::new().execute(sql).unwrap().into_batches(), vec![]);
    format.write(&mut out, &batches[0].schema(), &batches).unwrap();
    String::from_utf8(out).unwrap()
}

fn csv_reads_back() {
    let rows = "VALUES ('', 1e-300, 1), (NULL, 'nan'::DOUBLE, NULL), ('a,\"b\"\r\nc', '-inf'::DOUBLE, -9223372036854775807), (' NA', 2, 0)";
    for sql in [rows, "VALUES ('x'), (NULL), (''), (NULL)"] {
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

fn no_rows() {
    let texts = [Table, Csv, Json, Ndjson].map(|format| text(format, "SELECT 1 AS a WHERE false"));
    assert_eq!(texts, ["┌───┐\n│ a │\n└───┘\n", "a\n", "[]\n", ""]);
}
