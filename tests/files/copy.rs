//! COPY, and what becomes of the file that it replaces.

use libtest_mimic::Trial;

use super::Folder;
use crate::support::trials;

pub fn trials() -> Vec<Trial> {
    trials!["files::copy":
        every_format_reads_back,
        options,
        a_file_can_be_its_own_input,
        a_failure_leaves_the_old_file,
        a_compressed_file_that_is_cut_short_is_refused,
        links_and_permissions_are_kept,
    ]
}

const ROWS: &str = "FROM (VALUES (1, 'a,\"b\"\n', [0.5::DOUBLE, NULL], DATE '2024-01-31', ['x\"', '']), (NULL, NULL, NULL, NULL, NULL), \
    (3, '', [], DATE '1969-12-31', [NULL])) AS t(n, word, xs, day, words)";

fn every_format_reads_back() {
    for name in [
        "t.parquet",
        "t.arrow",
        "t.arrows",
        "t.csv",
        "t.tsv",
        "t.csv.gz",
        "t.TSV.ZST",
        "t.json",
        "t.jsonl.gz",
        "t.parquet.gz",
    ] {
        let folder = Folder::new().with_rows(name, ROWS);
        assert_eq!(folder.rows(&format!("FROM '@/{name}'")), folder.rows(ROWS), "{name}");
    }
}

fn options() {
    let folder = Folder::new();
    folder.rows("CREATE TABLE t AS FROM (VALUES (1, 'NA'), (2, NULL)) AS t(n, word)");
    let cases = [
        ("FORMAT csv, HEADER", "n,word\n1,NA\n2,\n"),
        ("HEADER false, DELIMITER ';', NULLSTR 'NA', FORMAT 'CSV'", "1;\"NA\"\n2;NA\n"),
        ("FORMAT json", "{\"n\":1,\"word\":\"NA\"}\n{\"n\":2,\"word\":null}\n"),
        ("FORMAT json, ARRAY true", "[{\"n\":1,\"word\":\"NA\"},{\"n\":2,\"word\":null}]\n"),
    ];
    for (options, expected) in cases {
        folder.rows(&format!("COPY t TO '@/out' ({options})"));
        assert_eq!(folder.text("out"), expected);
    }
    folder.rows("COPY t TO '@/out' WITH (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 1)");
    let file = parquet::file::metadata::ParquetMetaDataReader::new()
        .parse_and_finish(&std::fs::File::open(folder.path("out")).unwrap())
        .unwrap();
    assert!(file.num_row_groups() == 2 && file.row_group(0).column(0).compression().to_string().starts_with("ZSTD"));
    folder.rows("COPY t TO '@/out' (FORMAT csv, COMPRESSION gzip)");
    assert_eq!(folder.rows("FROM read_csv('@/out', compression = 'gzip')"), "1 'NA'; 2 NULL");
}

fn a_file_can_be_its_own_input() {
    for name in ["t.csv", "t.parquet", "t.arrow"] {
        let folder = Folder::new().with_rows(name, "SELECT i FROM range(100000) AS t(i)");
        folder.rows(&format!("COPY (SELECT i + 1 AS i FROM '@/{name}') TO '@/{name}'"));
        assert_eq!(folder.rows(&format!("SELECT min(i), count(*) FROM '@/{name}'")), "1 100000");
    }
}

fn a_failure_leaves_the_old_file() {
    let folder = Folder::new().with("t.csv", "n\n1\n0\n");
    let refusal = folder.refusal("COPY (SELECT 1 // n FROM '@/t.csv') TO '@/t.csv'");
    assert!(refusal.contains("zero") && !refusal.contains("cannot write"), "{refusal}");
    assert_eq!((folder.text("t.csv").as_str(), folder.path("").read_dir().unwrap().count()), ("n\n1\n0\n", 1));
}

fn a_compressed_file_that_is_cut_short_is_refused() {
    for name in ["t.csv.gz", "t.csv.zst"] {
        let folder = Folder::new().with_rows(name, "SELECT i FROM range(1000) AS t(i)");
        let bytes = std::fs::read(folder.path(name)).unwrap();
        for length in [bytes.len() / 2, bytes.len() - 1] {
            let cut = Folder::new().with(name, &bytes[..length]);
            cut.refuses(&format!("SELECT count(*) FROM '@/{name}'"), &format!("cannot read `@/{name}`"));
        }
    }
}

fn links_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new().with("private.csv", "old");
    std::fs::set_permissions(folder.path("private.csv"), PermissionsExt::from_mode(0o600)).unwrap();
    symlink(folder.path("private.csv"), folder.path("link.csv")).unwrap();
    folder.rows("COPY (SELECT 1 AS n) TO '@/link.csv'");
    let mode = folder.path("private.csv").metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (folder.text("private.csv").as_str(), mode, folder.path("link.csv").is_symlink()),
        ("n\n1\n", 0o600, true)
    );
}
