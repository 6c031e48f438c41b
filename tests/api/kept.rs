//! Results that stay in the session: `CREATE TABLE AS` and `cache`.

use segfuse::{Backend, col, count_rows};

use super::{Tests, answer, named, printed, session_with};

pub const TESTS: Tests = named![
    a_kept_table_moves_no_column,
    a_cached_frame_outlives_its_source,
    new_text_sorts_among_kept_text,
    two_kept_tables_agree_on_text,
    a_table_is_replaced_only_when_asked,
];

const TREES: &str =
    "CREATE TABLE trees AS FROM (VALUES ('oak', ['fir', 'ash']), (NULL, NULL), ('elm', [NULL, 'oak'])) AS t(w, ws)";

fn a_kept_table_moves_no_column(backend: Backend) {
    let session = session_with(backend, "CREATE TABLE t AS SELECT range(i, i + 100) AS xs FROM range(1000) AS t(i)");
    let query = session.sql("SELECT sum(list_median(list_filter(xs, lambda x: x % 2 = 0))) FROM t").unwrap();
    assert_eq!(printed(&query), "549000.0");

    let profile = query.run().unwrap().profile().clone();
    assert_eq!(
        profile.stages().iter().map(|stage| (stage.kind(), stage.backend())).collect::<Vec<_>>(),
        [("program", backend)]
    );
    assert_eq!(profile.host_syncs(), u64::from(backend == Backend::Gpu));
    assert!(profile.bytes_to_device() <= 16_384 && profile.bytes_to_host() <= 4096, "{profile:?}");
}

fn a_cached_frame_outlives_its_source(backend: Backend) {
    let session = session_with(backend, TREES);
    let cached = session.table("trees").filter(col("w").is_not_null()).cache().unwrap();
    session.execute("CREATE OR REPLACE TABLE trees AS SELECT 1").unwrap();
    assert_eq!(printed(&cached), "'oak' ['fir', 'ash']; 'elm' [NULL, 'oak']");
    assert_eq!(printed(&cached.cache().unwrap().select([col("w").min(), count_rows()])), "'elm' 2");
}

fn new_text_sorts_among_kept_text(backend: Backend) {
    let session = session_with(backend, TREES);
    let with_new_words = "SELECT coalesce(w, 'fig') AS w FROM trees WHERE w IS NULL OR w > 'birch' ORDER BY w";
    assert_eq!(answer(&session, with_new_words), "'elm'; 'fig'; 'oak'");
    assert_eq!(answer(&session, "SELECT w FROM trees ORDER BY w DESC"), "'oak'; 'elm'; NULL");

    session.execute(&format!("CREATE TABLE more AS {with_new_words}")).unwrap();
    assert_eq!(answer(&session, "SELECT w FROM more WHERE w <> 'elm' ORDER BY w DESC"), "'oak'; 'fig'");
}

fn two_kept_tables_agree_on_text(backend: Backend) {
    let larger = "CREATE TABLE other AS SELECT unnest(['yew', 'pine', 'oak', 'lime', 'box', 'fir']) AS w";
    let session = session_with(backend, &format!("{TREES}; {larger}"));
    let sql = "SELECT w, list_sort(ws), w = (SELECT max(w) FROM other WHERE w < 'pine') FROM trees";
    assert_eq!(answer(&session, sql), "'oak' ['ash', 'fir'] true; NULL NULL NULL; 'elm' ['oak', NULL] false");
}

fn a_table_is_replaced_only_when_asked(backend: Backend) {
    let session = session_with(backend, "CREATE TABLE t AS SELECT 1 AS x");
    assert_eq!(session.execute("CREATE TABLE T AS SELECT 2").unwrap_err().message(), "table `T` exists already");
    assert!(session.execute("CREATE OR REPLACE TABLE t AS SELECT x // 0 FROM t").is_err());
    session.execute("CREATE OR REPLACE TABLE t AS SELECT x + 10 AS x FROM t").unwrap();
    assert_eq!(answer(&session, "FROM t"), "11");
}
