//! The function reference.

use crate::plan;

#[test]
fn the_manual_is_current() {
    let (path, page) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/functions.md"), segfuse_planner::function_reference());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run `UPDATE_DOCS=1 cargo test -p segfuse-planner`");
}

#[test]
fn every_example_gives_one_column() {
    for example in segfuse_planner::examples() {
        assert_eq!(plan(&example.sql).schema.fields().len(), 1, "{}", example.sql);
    }
}
