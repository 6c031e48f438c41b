//! Results that are read as they come, and queries that are cancelled.

use segfuse::arrow::array::{RecordBatch, RecordBatchReader};
use segfuse::arrow::error::ArrowError;
use segfuse::{Backend, Control, Error, ErrorKind};

use super::memory::{QUERIES, cramped, session};
use super::{Tests, answer, named};
use crate::support::printed;

pub const TESTS: Tests = named![
    a_stream_gives_what_collect_does,
    a_stream_ends_in_its_error,
    a_dropped_stream_stops_only_its_own_query,
    a_running_query_is_cancelled,
    planning_is_cancelled,
];

fn a_stream_gives_what_collect_does(backend: Backend) {
    let session = session(cramped(backend));
    for (sql, has_many_batches) in [(QUERIES[0], true), ("SELECT i FROM t WHERE i < 0", false)] {
        let frame = session.sql(sql).unwrap();
        let mut reader = frame.stream().unwrap();
        assert!(reader.schema() == frame.schema().unwrap() && reader.profile().is_none());
        let batches: Vec<RecordBatch> = reader.by_ref().map(Result::unwrap).collect();
        assert_eq!(
            (printed(&batches), batches.len().min(2)),
            (answer(&session, sql), 1 + usize::from(has_many_batches))
        );
        assert!(reader.next().is_none() && !reader.profile().unwrap().stages().is_empty());
    }
}

fn a_stream_ends_in_its_error(backend: Backend) {
    let mut items: Vec<_> =
        session(cramped(backend)).sql("SELECT 1 // (i - 2999) FROM t").unwrap().stream().unwrap().collect();
    let Some(Err(ArrowError::ExternalError(error))) = items.pop() else { panic!("the error is lost") };
    assert_eq!(error.downcast_ref::<Error>().unwrap().kind(), ErrorKind::Compute);
    assert!(!items.is_empty() && items.iter().all(Result::is_ok));
}

fn a_dropped_stream_stops_only_its_own_query(backend: Backend) {
    let control = Control::new();
    let session = session(cramped(backend)).controlled_by(&control);
    session.sql(QUERIES[0]).unwrap().stream().unwrap().next().unwrap().unwrap();
    assert!(control.progress() < 1.0);
    assert_eq!((answer(&session, "SELECT count(*) FROM t").as_str(), control.progress()), ("3000", 1.0));
}

fn a_running_query_is_cancelled(backend: Backend) {
    let (session, control) = (session(cramped(backend)), Control::new());
    let mut reader = session.controlled_by(&control).sql(QUERIES[0]).unwrap().stream().unwrap();
    reader.next_batch().unwrap();
    control.cancel();
    // One batch may wait in the reader, and one be on its way there.
    let error = (0..3).find_map(|_| reader.next_batch().err());
    assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::Cancelled));
    assert_eq!(answer(&session, "SELECT count(*) FROM t"), "3000");
}

fn planning_is_cancelled(backend: Backend) {
    let (session, control) = (session(cramped(backend)), Control::new());
    control.cancel();
    // Neither runs a stage.
    let statements = ["EXPLAIN SELECT sum(i) FROM t", "CREATE VIEW v AS SELECT sum(i) FROM t"];
    for sql in statements {
        assert_eq!(session.controlled_by(&control).execute(sql).unwrap_err().kind(), ErrorKind::Cancelled, "{sql}");
        session.execute(sql).unwrap();
    }
}
