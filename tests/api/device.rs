//! Arrow's C Device interface. Results stand in for another library's arrays, and their buffers are put to new uses.
#![allow(unsafe_code)]

use std::sync::Arc;

use segfuse::arrow::datatypes::{DataType, Field};
use segfuse::arrow::ffi::FFI_ArrowSchema;
use segfuse::device::ArrowDeviceArray;
use segfuse::internal::{Layout, Owner};
use segfuse::{Backend, ErrorKind, Frame, Result, Session, col};

use super::{Tests, answer, named, printed, session_with};

pub const TESTS: Tests = named![
    a_result_reads_back_whole,
    a_sliced_table_starts_mid_buffer,
    lists_of_every_layout_are_read,
    malformed_arrays_are_refused,
    an_array_is_released_with_its_last_frame,
    text_comes_back_in_host_memory,
    a_fault_is_reported_before_the_result,
];

pub const GPU_TESTS: Tests = named![
    no_column_crosses_the_bus,
    results_and_caches_share_no_memory_with_their_input,
    a_result_is_on_the_gpu_if_its_input_is,
    what_the_gpu_cannot_read_is_refused,
];

const MIXED: &str = "SELECT i, CASE WHEN i % 3 > 0 THEN i % 2 = 0 END AS even, nullif(i % 7, 0)::FLOAT / 2 AS x,
    CASE WHEN i % 5 > 0 THEN [nullif(j, 2) FOR j IN range(i % 4)] END AS xs, [j = 1 FOR j IN range(i % 3)] AS flags,
    DATE '2020-01-01' + i::INTEGER AS day FROM range(100) AS t(i)";

/// A result's array, taken apart.
struct Parts {
    layout: Layout,
    owner: Owner,
    device: (i32, i64),
    fields: Vec<Field>,
}

impl Parts {
    fn of(frame: &Frame) -> Self {
        let outcome = frame.collect_device().unwrap();
        let ArrowDeviceArray { array, device_type, device_id, .. } = outcome.array;
        let fields = outcome.schema.children().map(|child| Field::try_from(child).unwrap()).collect();
        Self { layout: Layout::of(&array), owner: Arc::new(array), device: (device_type, device_id), fields }
    }

    /// The one column `xs`, of `rows` lists whose offsets, if they have any, are the second column's values, and whose
    /// items are the first's.
    fn into_lists(self, data_type: DataType, rows: usize) -> Self {
        let offsets = self.layout.children.get(1).map(|column| column.buffers[1]);
        let lists = Layout::without_nulls(rows, offsets, vec![self.layout.children[0].clone()]);
        let fields = vec![Field::new("xs", data_type, true)];
        Self { layout: Layout::without_nulls(rows, None, vec![lists]), fields, ..self }
    }

    fn slice(mut self, offset: usize, len: usize) -> Self {
        (self.layout.offset, self.layout.len) = (offset, len);
        self
    }

    fn read(&self, session: &Session) -> Result<Frame> {
        let schema = FFI_ArrowSchema::try_from(DataType::Struct(self.fields.clone().into())).unwrap();
        let array = ArrowDeviceArray::new(self.layout.to_ffi(&self.owner), self.device.0, self.device.1);
        // SAFETY: the buffers are a result's, and as long as the layout says.
        unsafe { session.read_device(array, &schema) }
    }
}

fn parts(session: &Session, sql: &str) -> Parts {
    Parts::of(&session.sql(sql).unwrap())
}

/// Lists of the items 10 to 15.
fn lists(session: &Session, offsets: [i64; 6], data_type: DataType) -> Parts {
    let width = if matches!(data_type, DataType::List(_)) { "INTEGER" } else { "BIGINT" };
    let sql = format!("SELECT i + 10, {offsets:?}[i + 1]::{width} FROM range(6) AS t(i)");
    parts(session, &sql).into_lists(data_type, 5)
}

fn list_types() -> [DataType; 2] {
    [DataType::new_list(DataType::Int64, true), DataType::new_large_list(DataType::Int64, true)]
}

fn a_result_reads_back_whole(backend: Backend) {
    let session = session_with(backend, "");
    for sql in [MIXED.into(), format!("{MIXED} WHERE i < 0")] {
        let made = parts(&session, &sql);
        assert_eq!(made.device, if backend == Backend::Gpu { (2, 0) } else { (1, -1) });
        assert_eq!(printed(&made.read(&session).unwrap()), answer(&session, &sql));
    }
    let columns = parts(&session, MIXED).layout.children;
    let nulls = Vec::from_iter(columns.iter().chain(&columns[3].children).map(|array| array.null_count.unwrap()));
    assert_eq!(nulls[..6], [0, 34, 15, 20, 0, 0]);
    assert!(nulls[6] >= 20, "NULL items: {}", nulls[6]);
}

fn a_sliced_table_starts_mid_buffer(backend: Backend) {
    let session = session_with(backend, "");
    let sliced = parts(&session, MIXED).slice(13, 70).read(&session).unwrap();
    assert_eq!(printed(&sliced), answer(&session, &format!("{MIXED} WHERE i BETWEEN 13 AND 82")));
}

fn lists_of_every_layout_are_read(backend: Backend) {
    let session = session_with(backend, "");
    let medians = |parts: Parts| printed(&parts.read(&session).unwrap().select([col("xs").list().median()]));
    for data_type in list_types() {
        assert_eq!(medians(lists(&session, [1, 1, 3, 4, 6, 6], data_type)), "NULL; 11.5; 13.0; 14.5; NULL");
    }
    let triples = DataType::new_fixed_size_list(DataType::Int64, 3, true);
    assert_eq!(medians(parts(&session, "FROM range(12)").into_lists(triples, 4).slice(1, 2)), "4.0; 7.0");

    // Seen from its fifth byte, the number `i << 32` is `i`.
    let mut unaligned = parts(&session, "SELECT i * 4294967296 AS i FROM range(1, 5) AS t(i)").slice(0, 3);
    unaligned.layout.children[0].len = 3;
    unaligned.layout.children[0].buffers[1] += 4;
    assert_eq!(printed(&unaligned.read(&session).unwrap().select([col("i").sum()])), "6");
}

fn malformed_arrays_are_refused(backend: Backend) {
    let session = session_with(backend, "");
    let refusal = |parts: Parts| parts.read(&session).map(drop).unwrap_err();
    for data_type in list_types() {
        for offsets in [[0, 3, 2, 4, 5, 6], [-1, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 7], [0, 99, 2, 3, 4, 5]] {
            let error = refusal(lists(&session, offsets, data_type.clone()));
            assert!(error.kind() == ErrorKind::Invalid && error.message().contains("ffset"), "{offsets:?}: {error}");
        }
    }
    let triples = DataType::new_fixed_size_list(DataType::Int64, 3, true);
    assert_eq!(refusal(parts(&session, "FROM range(11)").into_lists(triples, 4)).kind(), ErrorKind::Invalid);
    assert_eq!(refusal(parts(&session, "FROM range(11)").slice(5, 7)).kind(), ErrorKind::Invalid);

    let elsewhere = refusal(Parts { device: (2, 3), ..parts(&session, "SELECT 1") });
    assert_eq!(elsewhere.message(), "the data is on GPU 3, and segfuse uses GPU 0");
}

fn an_array_is_released_with_its_last_frame(backend: Backend) {
    let session = session_with(backend, "");
    let made = parts(&session, "FROM range(5) AS t(i)");
    let total = made.read(&session).unwrap().select([col("i").sum()]);
    assert_eq!(printed(&total), "10");
    assert!(Arc::strong_count(&made.owner) > 1);
    drop(total);
    assert_eq!(Arc::strong_count(&made.owner), 1);
}

fn text_comes_back_in_host_memory(backend: Backend) {
    let session = session_with(backend, "");
    let made = parts(&session, "SELECT w, count(*) FROM (VALUES ('oak'), ('oak')) AS t(w) GROUP BY w");
    assert_eq!(made.device, (ArrowDeviceArray::CPU, -1));
    assert_eq!(printed(&made.read(&session).unwrap()), "'oak' 2");
}

fn a_fault_is_reported_before_the_result(backend: Backend) {
    let failing = session_with(backend, "").sql("SELECT 6 // i FROM range(3) AS t(i)").unwrap();
    assert_eq!(failing.collect_device().unwrap_err().message(), failing.collect().unwrap_err().message());
}

fn no_column_crosses_the_bus(backend: Backend) {
    let session = session_with(backend, "");
    let rows = DataType::new_fixed_size_list(DataType::Int64, 10, true);
    let table = parts(&session, "FROM range(20000)").into_lists(rows, 2000).read(&session).unwrap();
    let profile = table.select([col("xs").list().median()]).collect_device().unwrap().profile;
    assert!(profile.bytes_to_device() == 0 && profile.bytes_to_host() <= 64, "{profile:?}");
    assert_eq!(profile.host_syncs(), 1);
}

fn results_and_caches_share_no_memory_with_their_input(backend: Backend) {
    let session = session_with(backend, "");
    let made = parts(&session, "FROM range(5) AS t(i)");
    let table = made.read(&session).unwrap();
    let (cached, passed) = (table.cache().unwrap(), Parts::of(&table));
    drop(table);
    assert_eq!(Arc::strong_count(&made.owner), 1);

    let (first, second) = (Parts::of(&cached), Parts::of(&cached));
    assert_ne!(first.layout.children[0].buffers[1], second.layout.children[0].buffers[1]);
    assert_eq!(printed(&passed.read(&session).unwrap()), "0; 1; 2; 3; 4");
}

fn a_result_is_on_the_gpu_if_its_input_is(backend: Backend) {
    let made = parts(&session_with(backend, ""), "FROM range(5) AS t(i)");
    for (backend, device) in [(Backend::Auto, ArrowDeviceArray::CUDA), (Backend::Cpu, ArrowDeviceArray::CPU)] {
        let session = session_with(backend, "");
        let total = Parts::of(&made.read(&session).unwrap().select([col("i").sum()]));
        assert_eq!((total.device.0, printed(&total.read(&session).unwrap())), (device, "10".into()));
    }
    assert_eq!(parts(&Session::new(), "FROM range(5)").device.0, ArrowDeviceArray::CPU);
}

fn what_the_gpu_cannot_read_is_refused(backend: Backend) {
    let session = session_with(backend, "");
    let halves = Parts { fields: vec![Field::new("h", DataType::Float16, true)], ..parts(&session, "FROM range(4)") };
    let error = halves.read(&session).map(drop).unwrap_err();
    assert_eq!(error.message(), "column `h` has type Float16, which cannot be read from the GPU");
}
