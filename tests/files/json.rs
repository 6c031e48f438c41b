//! JSON with an object for each row.

use libtest_mimic::Trial;

use super::Folder;
use crate::support::trials;

pub fn trials() -> Vec<Trial> {
    trials!["files::json": every_layout_gives_the_same_table, types_come_from_all_values, options, objects_cross_any_cut]
}

fn every_layout_gives_the_same_table() {
    let (a, b) = (r#"{"k": "é\n", "xs": [1, 2.5, null]}"#, r#"{"xs": [], "n": 7}"#);
    let layouts = [
        format!("{a}\n{b}\n"),
        format!("\u{feff}{a}\r\n\r\n{b}"),
        format!("[{a},{b}]"),
        format!(" [\n{a},\n{b}\n]\n").replace(": ", ":\n"),
    ];
    for (contents, name) in layouts.into_iter().zip(["t.jsonl", "t.NDJSON", "t.json", "t.json"]) {
        let rows = Folder::new().with(name, contents).rows(&format!("FROM '@/{name}'"));
        assert_eq!(rows, "'é\n' [1.0, 2.5, NULL] NULL; NULL [] 7");
    }
}

fn types_come_from_all_values() {
    let cases = [
        ("-1, 9007199254740993", "-1; 9007199254740993"),
        ("1, 18446744073709551615", "1; 18446744073709551615"),
        (r#"1, "NaN", "-Infinity""#, "1.0; NaN; -inf"),
        ("true, null", "true; NULL"),
        (r#""007", "2024-01-31""#, "'007'; '2024-01-31'"),
        (r#""2024-01-31", "2024-01-31T10:00:00+02:00""#, "'2024-01-31T00:00:00Z'; '2024-01-31T08:00:00Z'"),
        ("[], [[1]], null", "[]; [[1]]; NULL"),
    ];
    for (values, expected) in cases {
        let lines: String = values.split(", ").map(|value| format!("{{\"v\": {value}}}\n")).collect();
        assert_eq!(Folder::new().with("t.json", lines).rows("FROM '@/t.json'"), expected);
    }
    let nested = Folder::new().with("t.json", r#"{"s": {"a": 1}} {"s": {"b": ["x"]}}"#);
    nested.rows("COPY '@/t.json' TO '@/out.jsonl'");
    assert_eq!(nested.text("out.jsonl"), "{\"s\":{\"a\":1,\"b\":null}}\n{\"s\":{\"a\":null,\"b\":[\"x\"]}}\n");
}

fn options() {
    let folder = Folder::new().with("t", "{\"id\": 1, \"n\": 2}\n{\"id\": \"x\", \"n\": 3}\n");
    assert_eq!(folder.rows("SELECT sum(n) FROM read_json('@/t', format = 'newline_delimited')"), "5");
    assert_eq!(folder.rows("FROM read_json('@/t', types = {'id': 'VARCHAR'})"), "'1' 2; 'x' 3");
    assert_eq!(folder.rows("FROM read_ndjson('@/t', columns = {n: 'DOUBLE', other: 'DATE'})"), "2.0 NULL; 3.0 NULL");
}

fn objects_cross_any_cut() {
    let objects: Vec<_> =
        (0..20_000).map(|row| format!("{{\"n\": {row}, \"inner\": [\n{{\"n\": 1}},\n{{\"n\": 2}}\n]}}")).collect();
    let folder = Folder::new().with("t.json", format!("[{},\n{{\"n\": 0.5}}]", objects.join(",\n")));
    assert_eq!(folder.rows("SELECT count(*), sum(n) FROM '@/t.json'"), "20001 199990000.5");
}
