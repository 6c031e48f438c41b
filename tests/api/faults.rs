//! Failures, injected at each place in turn. None may change an answer, or leave the session unusable.

use std::sync::Arc;

use segfuse::arrow::array::{Int64Array, RecordBatch};
use segfuse::{Backend, ErrorKind, Session};

use super::memory::{QUERIES, checked, cramped, session, was_retried};
use super::{Tests, answer, named};
use crate::support::printed;

pub const TESTS: Tests = named![a_full_disk_is_reported_at_any_write, a_refused_host_allocation_is_retried_or_reported];

pub const GPU_TESTS: Tests = named![
    a_refused_allocation_is_retried,
    a_table_with_no_room_on_the_gpu_is_kept_on_the_host,
    auto_leaves_a_failed_gpu_with_one_warning,
    a_group_too_large_for_the_gpu_goes_to_the_cpu,
];

fn a_full_disk_is_reported_at_any_write(backend: Backend) {
    for sql in [
        "SELECT median(v) FROM t GROUP BY i % 4",
        "SELECT median(v) OVER (PARTITION BY i % 4) FROM t",
        "SELECT i FROM t ORDER BY i % 4",
        "SELECT sum(a.v * b.v) FROM t a JOIN t b ON a.i = b.i % 4",
    ] {
        let failed_writes = (0..).take_while(|successes| {
            let session = session(cramped(backend).memory_limit(64 << 10).failing_spill(*successes));
            let Err(error) = session.execute(sql) else { return false };
            let is_named = error.message().starts_with("cannot write a temporary file");
            assert!(error.kind() == ErrorKind::Io && is_named, "{error}");
            assert_eq!(answer(&session, "SELECT count(*) FROM t"), "3000");
            true
        });
        assert!(failed_writes.count() > 3, "{sql}");
    }
}

fn a_refused_host_allocation_is_retried_or_reported(backend: Backend) {
    for sql in
        ["SELECT list_sort(xs) FROM t WHERE i < 9", QUERIES[4], "SELECT median(v) FROM t GROUP BY i % 2 ORDER BY 1"]
    {
        let failed = (0..).take_while(|successes| {
            let fresh = || session(Session::builder().backend(backend).failing_allocation(*successes));
            let session = fresh();
            // The failure is set anew for each query, so the checked run meets it too.
            match session.execute(sql) {
                Ok(_) => was_retried(&checked(&session, sql)),
                Err(error) => {
                    assert!(
                        error.kind() == ErrorKind::Limit && error.message().starts_with("out of memory"),
                        "{error}"
                    );
                    // This one allocates only to download its row, and may meet the failure there in any session.
                    let later = "SELECT i FROM t LIMIT 1 OFFSET 7";
                    if backend == Backend::Cpu || fresh().execute(later).is_ok() {
                        assert_eq!(answer(&session, later), "7");
                    }
                    true
                }
            }
        });
        assert!(failed.count() > 1, "{sql}");
    }
}

fn a_refused_allocation_is_retried(backend: Backend) {
    for sql in [QUERIES[0], QUERIES[2], QUERIES[4], QUERIES[5], QUERIES[9], QUERIES[10], QUERIES[12], QUERIES[14]] {
        let failing = |successes| session(Session::builder().backend(backend).failing_gpu_allocation(successes));
        let retried = (0..).take_while(|successes| was_retried(&checked(&failing(*successes), sql)));
        assert!(retried.count() > 1, "{sql}");
    }
}

fn a_table_with_no_room_on_the_gpu_is_kept_on_the_host(backend: Backend) {
    for builder in [cramped(backend), Session::builder().backend(backend).failing_gpu_allocation(0)] {
        let session = session(builder);
        session.execute("CREATE OR REPLACE TABLE t AS FROM t").unwrap();
        assert!(checked(&session, "SELECT sum(i) FROM t").profile().bytes_to_device() >= 3000 * 8);
    }
}

fn auto_leaves_a_failed_gpu_with_one_warning(backend: Backend) {
    let sql = QUERIES[4];
    // Bounded, or a GPU that fails for good would never let it end.
    let failed_launches = (0..1000).take_while(|successes| {
        let session = session(Session::builder().failing_gpu_launch(*successes));
        let [first, second] = [(); 2].map(|()| checked(&session, sql));
        let has_failed = first.profile().stages().iter().all(|stage| stage.backend() == Backend::Cpu);
        assert_eq!([first, second].map(|it| it.profile().warnings().len()), [usize::from(has_failed), 0]);
        has_failed
    });
    assert!((2..1000).contains(&failed_launches.count()));
    let asked = session(Session::builder().backend(backend).failing_gpu_launch(0));
    assert_eq!(asked.execute(sql).unwrap_err().kind(), ErrorKind::Gpu);
}

fn a_group_too_large_for_the_gpu_goes_to_the_cpu(backend: Backend) {
    let (session, rows) = (Session::builder().backend(backend).gpu_memory_limit(1 << 20).build().unwrap(), 5_000_001);
    let values = Int64Array::from_iter_values(0..rows);
    let batch = RecordBatch::try_from_iter([("x", Arc::new(values) as _)]);
    session.register("t", batch.unwrap()).unwrap();
    let outcome = session.execute("SELECT median(x) FROM t GROUP BY x < 0").unwrap();
    assert_eq!(printed(outcome.batches()), "2500000.0");
    assert!(outcome.profile().warnings()[0].contains("the GPU had no room"));
}
