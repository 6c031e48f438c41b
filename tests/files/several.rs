//! Lists of files, patterns, folders and hive partitions.

use libtest_mimic::Trial;

use super::Folder;
use crate::support::{printed, trials};

pub fn trials() -> Vec<Trial> {
    trials!["files::several":
        patterns_folders_and_lists,
        columns_are_matched_by_name,
        text_files_share_their_types,
        folders_give_columns,
        a_partition_that_cannot_match_is_not_read,
    ]
}

fn patterns_folders_and_lists() {
    for extension in ["parquet", "arrow", "csv", "csv.gz", "jsonl.zst"] {
        let mut folder = Folder::new().with("a [1]/README.txt", "Notes").with("a [1]/_SUCCESS", "");
        for (name, n) in [("2", 2), ("1", 1), ("deep/3", 3), (".hidden", 8), ("_temporary/9", 9)] {
            folder = folder.with_rows(&format!("a [1]/{name}.{extension}"), &format!("SELECT {n} AS n"));
        }
        assert_eq!(folder.rows("FROM '@/a [1]'"), "1; 2; 3");
        assert_eq!(folder.rows(&format!("FROM '@/a*/*.{extension}'")), "1; 2");
        assert_eq!(folder.rows(&format!("FROM '@/**/[13].{extension}'")), "1; 3");
        assert_eq!(folder.rows(&format!("FROM '@/a [1]/2.{extension}'")), "2");
    }
    let folder = Folder::new().with("a.csv", "n\n1\n").with("b.csv", "n\n2\n");
    let rows = folder.rows("FROM read_csv(['@/b.csv', '@/a.csv'], filename = true)");
    assert_eq!(rows, format!("2 '{}'; 1 '{}'", folder.path("b.csv").display(), folder.path("a.csv").display()));
    assert_eq!(printed(&folder.session.read_csv(folder.path("*.csv")).collect().unwrap()), "1; 2");
}

fn columns_are_matched_by_name() {
    let folder = Folder::new()
        .with_rows("1.parquet", "SELECT 1::TINYINT AS n, 'x' AS word, [1::INT] AS xs")
        .with_rows("2.parquet", "SELECT [NULL, 5000000000] AS xs, NULL::VARCHAR AS WORD, 300 AS n")
        .with_rows("other/3.parquet", "SELECT 0.5::DOUBLE AS n, true AS flag");
    assert_eq!(folder.rows("FROM '@/*.parquet'"), "1 'x' [1]; 300 NULL [NULL, 5000000000]");
    assert_eq!(folder.rows("SELECT list_sum(xs), word FROM '@/*.parquet' WHERE n > 200"), "5000000000 NULL");
    let union = "SELECT n + 1, word, len(xs), flag FROM read_parquet('@', union_by_name = true)";
    assert_eq!(folder.rows(union), "2.0 'x' 1 NULL; 301.0 NULL 2 NULL; 1.5 NULL NULL true");
}

fn text_files_share_their_types() {
    let folder = Folder::new()
        .with("1.csv", "n,zip,day\n1,12345,01/02/2024\n")
        .with("2.csv", "day;n;zip\n13/02/2024;0.5;01234\n")
        .with("3.csv", "n,zip,day\nNA,,1/3/2024\n");
    assert_eq!(folder.rows("FROM '@'"), "1.0 '12345' '2024-02-01'; 0.5 '01234' '2024-02-13'; NULL NULL '2024-03-01'");
}

fn partitioned() -> Folder {
    Folder::new()
        .with_rows("year=2023/city=S%C3%A3o%20Paulo/0.parquet", "SELECT 1 AS n")
        .with_rows("year=2024/city=NA/0.parquet", "SELECT 2 AS n")
        .with_rows("year=2024/city=__HIVE_DEFAULT_PARTITION__/0.parquet", "SELECT 3 AS n")
}

fn folders_give_columns() {
    let folder = partitioned();
    assert_eq!(folder.rows("FROM '@'"), "1 2023 'São Paulo'; 2 2024 'NA'; 3 2024 NULL");
    assert_eq!(folder.rows("SELECT year, count(*) FROM '@/*/*/*.parquet' GROUP BY ALL ORDER BY ALL"), "2023 1; 2024 2");
    assert_eq!(folder.rows("FROM read_parquet('@', hive_partitioning = false)"), "1; 2; 3");
    assert_eq!(folder.rows("SELECT min(year) FROM read_parquet('@', hive_types = {'year': 'VARCHAR'})"), "'2023'");
}

fn a_partition_that_cannot_match_is_not_read() {
    let folder = Folder::new().with("year=2023/0.csv", "n\nx\n").with("year=2024/0.csv", "n\n5\n");
    let numbers = "SELECT sum(n) FROM read_csv('@', types = {'n': 'INT'})";
    assert_eq!(folder.rows(&format!("{numbers} WHERE year = 2024")), "5");
    folder.refuses(numbers, "`x` is not a whole number");
}
