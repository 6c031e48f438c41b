//! Queries just within the stated limits, and past them; and Arrow data that must never reach a kernel.
#![allow(unsafe_code)]

use segfuse::arrow::array::{Array, ArrayData, ArrayDataBuilder, AsArray, Int32Array, RecordBatch, make_array};
use segfuse::arrow::buffer::Buffer;
use segfuse::arrow::datatypes::{DataType, Int8Type, Schema};
use segfuse::{Backend, ErrorKind};

use super::{Tests, answer, named, session_with};
use crate::support::printed;

/// The limits do not depend on the backend, and the GPU would take minutes to compile what is within them.
pub const CPU_TESTS: Tests = named![
    large_queries_run,
    what_doubles_at_each_level_is_planned_once,
    queries_past_a_limit_are_refused,
    a_summary_needs_a_column,
    malformed_arrow_is_refused,
];

/// Each takes up to 5 GB, and minutes without optimisation, so they run only when asked for.
pub const HEAVY_TESTS: Tests = named![
    a_column_may_pass_2_to_the_32,
    lists_of_a_result_may_pass_2_to_the_31,
    text_of_a_result_may_pass_2_to_the_31
];

const DOUBLED: &str = "FROM previous UNION ALL FROM previous";

fn listed(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// `levels` CTEs, each of which reads the one before as `previous`.
fn chained(levels: usize, query: &str) -> String {
    let level = |level: usize| format!("c{} AS ({})", level + 1, query.replace("previous", &format!("c{level}")));
    format!("WITH c0 AS (SELECT 1 AS x), {} SELECT count(*) FROM c{levels} WHERE x = 1", listed(levels, ", ", level))
}

fn large_queries_run(backend: Backend) {
    let columns = listed(2000, ", ", |column| format!("i + {column} AS c{column}"));
    let session = session_with(backend, &format!("CREATE TABLE wide AS SELECT {columns} FROM range(10) AS t(i)"));
    assert!(answer(&session, "FROM wide ORDER BY c7 DESC LIMIT 1").ends_with(" 2007 2008"));
    let evens = listed(10_000, ", ", |half| (2 * half).to_string());
    assert_eq!(answer(&session, &format!("SELECT count(*) FROM range(30000) AS t(i) WHERE i IN ({evens})")), "10000");
    let pairs = listed(10_000, ", ", |half| format!("({}, 'n{}')", 2 * half, half % 2));
    assert_eq!(
        answer(&session, &format!("SELECT count(*) FROM range(30000) t(i) WHERE (i, 'n1') IN ({pairs})")),
        "5000"
    );
    let summary = printed(session.execute("SUMMARIZE wide").unwrap().batches());
    assert!(summary.split("; ").count() == 2000 && summary.contains("; 'c1999' 'BIGINT' '1999' '2008' 10 2003.5 "));
    let texts = "SELECT 'n' || i FROM range(40000) AS t(i) ORDER BY 1 DESC OFFSET 39997";
    assert_eq!(answer(&session, texts), "'n10'; 'n1'; 'n0'");
    assert_eq!(answer(&session, &format!("SELECT {}", listed(990, " + ", |_| "1".into()))), "990");
}

fn what_doubles_at_each_level_is_planned_once(backend: Backend) {
    for query in [
        "SELECT x * x AS x FROM previous",
        "SELECT x FROM previous UNION SELECT x FROM previous",
        "FROM previous UNION ALL FROM previous LIMIT 1",
        "SELECT a.x FROM previous a JOIN previous b USING (x)",
        "SELECT (SELECT max(x) FROM previous) * (SELECT min(x) FROM previous) AS x",
    ] {
        assert_eq!(answer(&session_with(backend, ""), &chained(70, query)), "1", "{query}");
    }
    assert_eq!(answer(&session_with(backend, ""), &chained(20, DOUBLED)), (1 << 20).to_string());
}

fn queries_past_a_limit_are_refused(backend: Backend) {
    let session = session_with(backend, "");
    for (sql, complaint) in [
        (format!("SELECT 1{}", " ".repeat(3 << 20)), "the SQL is too long"),
        (format!("SELECT 1 IN ({}1)", "1,".repeat(100_000)), "the statement is too long"),
        (format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)), "nested too deeply"),
        (format!("SELECT 1{}", "+1".repeat(50_000)), "nested too deeply"),
        (chained(1100, "FROM previous"), "nested too deeply"),
        (format!("SELECT {}1{}", "list_transform([1], lambda x: ".repeat(9), ")".repeat(9)), "lambdas nest over 8"),
        (format!("SELECT 1 FROM range(1) t(i) GROUP BY CUBE ({})", listed(30, ", ", |n| format!("i + {n}"))), "1024"),
        (chained(40, "SELECT *, * FROM previous"), "too many columns"),
        (chained(25, DOUBLED), "a union has too many inputs"),
        (chained(60, "SELECT x || x AS x FROM previous").replace("x = 1", "x = '1'"), "over 2^27 bytes"),
        ("SELECT repeat('ab', 100000000)".into(), "over 2^27 bytes"),
        ("SELECT count(*) FROM range(1000000000000000)".into(), "longer than 2^32"),
    ] {
        let error = session.execute(&sql).unwrap_err();
        assert!(error.message().contains(complaint), "{sql:.60} gives {}", error.message());
    }
}

fn a_summary_needs_a_column(backend: Backend) {
    let session = session_with(backend, "");
    session.register("t", RecordBatch::new_empty(Schema::empty().into())).unwrap();
    assert_eq!(session.execute("SUMMARIZE t").unwrap_err().message(), "there is no column to summarize");
}

fn a_column_may_pass_2_to_the_32(backend: Backend) {
    let sql = "SELECT count(x), sum(x), max(x) FROM (SELECT unnest(range(i, i + 1100000000)) AS x FROM range(4) t(i))";
    assert_eq!(answer(&session_with(backend, ""), sql), "4400000000 2420000004400000000 1100000002");
}

fn lists_of_a_result_may_pass_2_to_the_31(backend: Backend) {
    let sql = "SELECT list_transform(range(i, i + 750000000), lambda x: (x % 100)::TINYINT) FROM range(3) AS t(i)";
    let batches = session_with(backend, "").execute(sql).unwrap().into_batches();
    let lists = batches.iter().flat_map(|batch| batch.column(0).as_list::<i32>().iter().flatten());
    let ends = lists.map(|list| (list.len(), list.as_primitive::<Int8Type>().values().last().copied()));
    assert_eq!(ends.collect::<Vec<_>>(), [99, 0, 1].map(|last| (750_000_000, Some(last))));
}

fn text_of_a_result_may_pass_2_to_the_31(backend: Backend) {
    let sql = "SELECT repeat(['a', 'b'][i % 2 + 1], 1000000) FROM range(2200) AS t(i)";
    let batches = session_with(backend, "").execute(sql).unwrap().into_batches();
    let texts = batches.iter().flat_map(|batch| batch.column(0).as_string::<i32>().iter().flatten());
    let expected = ["a", "b"].map(|letter| letter.repeat(1_000_000));
    assert!(texts.eq(expected.iter().cycle().take(2200)));
}

fn malformed_arrow_is_refused(backend: Backend) {
    let three = || vec![Int32Array::from(vec![1, 2, 3]).into_data()];
    let of = |ty, numbers: &[i32]| ArrayData::builder(ty).len(2).add_buffer(Buffer::from_slice_ref(numbers));
    let lists = |offsets| of(DataType::new_list(DataType::Int32, true), offsets).child_data(three());
    let dictionary = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Int32));
    let malformed: [ArrayDataBuilder; 6] = [
        lists(&[0, 1, 9]),
        lists(&[0, 3, 2]),
        lists(&[-1, 1, 2]),
        of(dictionary.clone(), &[0, 3]).child_data(three()),
        of(dictionary, &[-1, 0]).child_data(three()),
        of(DataType::Utf8, &[0, 1, 2]).add_buffer(Buffer::from_slice_ref([b'a', 0xff])),
    ];
    for builder in malformed {
        // SAFETY: as after an import through Arrow's C interface, nothing reads the values but the check under test.
        let array = make_array(unsafe { builder.build_unchecked() });
        let batch = RecordBatch::try_from_iter([("x", array)]).unwrap();
        let error = session_with(backend, "").register("t", batch).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Invalid && error.message().contains("`x` of batch 0 is malformed"),
            "{error}"
        );
    }
}
