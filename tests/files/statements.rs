//! The statements that look after a session, and plans as pictures.

use libtest_mimic::Trial;

use super::Folder;
use crate::support::{printed, trials};

pub fn trials() -> Vec<Trial> {
    trials!["files::statements":
        views_follow_their_tables,
        show_and_drop,
        describe,
        summarize,
        set_and_reset,
        a_plan_is_drawn_with_a_box_for_each_stage,
    ]
}

fn views_follow_their_tables() {
    let folder = Folder::new().with("t.csv", "n\n1\n");
    let query = "SELECT w.m FROM w";
    folder.rows("CREATE TABLE t AS SELECT 1 AS n; CREATE VIEW v AS SELECT n * 2 AS m FROM t; CREATE VIEW w AS FROM v");
    assert_eq!(folder.rows(query), "2");
    folder.rows("CREATE OR REPLACE TABLE t AS SELECT 5 AS n");
    assert_eq!(folder.rows(query), "10");
    folder.rows("CREATE OR REPLACE VIEW v AS SELECT n AS m FROM '@/t.csv'");
    assert_eq!(folder.rows(query), "1");
    let folder = folder.with("t.csv", "n\n7\n");
    assert_eq!(printed(&folder.session.table("W").collect().unwrap()), "7");
    folder.refuses("CREATE OR REPLACE VIEW v AS FROM w", "the view `v` would read itself");
    folder.refuses("CREATE VIEW u AS SELECT absent FROM t", "no column `absent`");
}

fn show_and_drop() {
    let folder = Folder::new();
    assert_eq!(folder.rows("SHOW TABLES"), "");
    assert_eq!(folder.rows("CREATE TABLE Big AS SELECT 1; CREATE VIEW a AS FROM big; SHOW TABLES"), "'a'; 'Big'");
    for (drop, query) in [("DROP VIEW a", "FROM a"), ("DROP TABLE IF EXISTS big", "FROM big")] {
        assert_eq!(folder.rows(query), "1");
        folder.rows(drop);
        folder.refuses(query, "no table");
    }
    assert_eq!(folder.rows("DROP TABLE IF EXISTS big; SHOW TABLES"), "");
}

fn describe() {
    let folder = Folder::new().with("t.csv", "n,xs,day,word\n1,[0.5],2024-01-31,x\n");
    folder.rows("CREATE VIEW v AS FROM '@/t.csv'");
    for statement in
        ["DESCRIBE '@/t.csv'", "DESC v", "SHOW v", "DESCRIBE TABLE v", "DESCRIBE FROM v", "DESCRIBE SELECT * FROM v"]
    {
        assert_eq!(folder.rows(statement), "'n' 'BIGINT'; 'xs' 'DOUBLE[]'; 'day' 'DATE'; 'word' 'VARCHAR'");
    }
}

fn summarize() {
    let folder = Folder::new().with("t.csv", "n,word,xs,day\n1,b,[1],2024-01-31\n2,a,,\n6,a,[],\n,a,[2],2023-01-01\n");
    let expected = [
        "'n' 'BIGINT' '1' '6' 3 3.0 2.645751311 1.5 2.0 4.0 4 25.0",
        "'word' 'VARCHAR' 'a' 'b' 2 NULL NULL NULL NULL NULL 4 0.0",
        "'xs' 'BIGINT[]' NULL NULL NULL NULL NULL NULL NULL NULL 4 25.0",
        "'day' 'DATE' '2023-01-01' '2024-01-31' 2 NULL NULL NULL NULL NULL 4 50.0",
    ];
    assert_eq!(folder.rows("SUMMARIZE '@/t.csv'"), expected.join("; "));
    let none = "'BIGINT' NULL NULL 0 NULL NULL NULL NULL NULL 0 NULL";
    assert_eq!(folder.rows("SUMMARIZE SELECT n, n FROM '@/t.csv' WHERE n > 9"), format!("'n' {none}; 'n_1' {none}"));
}

fn set_and_reset() {
    let folder = Folder::new();
    let place = |set: &str| {
        let plan = folder.run(&format!("{set}; EXPLAIN SELECT sum(i) FROM range(9) AS t(i)")).unwrap();
        plan.explanation().unwrap().lines().last().unwrap().to_owned()
    };
    assert_eq!(place("SET backend = 'gpu'"), "on the gpu: the session asks for it");
    assert_eq!(
        place("SET backend TO cpu; SET threads = 1; SET gpu_memory_limit = '1.5 GiB'"),
        "on the cpu: the session asks for it"
    );
    assert!(place("RESET backend; RESET threads").contains("estimated"));

    let folder = folder.with_rows("t.parquet", "SELECT i % 1000 AS k, i FROM range(400000) AS t(i)");
    let spilled = |set: &str| {
        folder.run(&format!("{set}; SELECT median(i) FROM '@/t.parquet' GROUP BY k")).unwrap().profile().spilled_bytes()
    };
    assert!(spilled("SET memory_limit = '8MB'") > 0);
    assert_eq!(spilled("RESET memory_limit"), 0);
    let sizes = ["100", "2kb", "1.5 GiB", "3M", "0", "1 parsec"].map(|size| segfuse::internal::parse_size(size).ok());
    assert_eq!(sizes, [Some(100), Some(2000), Some(3 << 29), Some(3_000_000), None, None]);
}

fn a_plan_is_drawn_with_a_box_for_each_stage() {
    let folder = Folder::new().with("t.csv", "k,v\n<b>,1\n").with("u.csv", "k,w\na,1\n");
    let query = "SELECT k || v AS label, median(v * w) FROM (FROM '@/t.csv' UNION ALL FROM '@/u.csv') AS a JOIN '@/u.csv' USING (k) WHERE k <> '<b>\\N\"&' GROUP BY label";
    let plans = ["EXPLAIN", "EXPLAIN (FORMAT graphviz)"]
        .map(|explain| folder.run(&format!("{explain} {query}")).unwrap().explanation().unwrap().to_owned());
    let [text, picture] = &plans;
    for kind in ["scan t", "concat on cpu", "join on cpu", "partition on cpu"] {
        assert!(text.contains(kind) && picture.contains(kind), "{kind}: {text}");
    }
    let steps = text.lines().filter(|line| line.starts_with(char::is_numeric)).count();
    assert_eq!(picture.matches("[label=<<table").count(), steps);
    // Every step but the last feeds another.
    assert!((1..steps).all(|step| picture.contains(&format!("step{step} -> "))), "{picture}");
    assert!(picture.contains("&lt;b&gt;\\\\N&quot;&amp;") && !picture.contains("<b>"), "{picture}");
}
