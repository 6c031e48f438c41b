//! Parquet's statistics are used where they are safe, and never trusted further.

use std::sync::Arc;

use libtest_mimic::Trial;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::ParquetMetaDataWriter;
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::Statistics;
use segfuse::Backend;
use segfuse::arrow::array::{
    ArrayRef, Date32Array, Float64Array, Int32Array, ListArray, RecordBatch, StringArray, UInt64Array,
};
use segfuse::arrow::datatypes::{DataType, Int32Type};
use segfuse_io::Bounds;

use super::Scratch;
use crate::support::{on_each_backend, trials};

pub fn trials() -> Vec<Trial> {
    let trials = trials!["files::parquet":
        nullability_follows_the_statistics,
        a_null_that_the_statistics_deny_is_an_error,
        bounds_skip_only_row_groups_outside_them,
        text_stays_a_dictionary,
        a_row_group_is_read_in_pieces_in_any_order,
    ];
    let traps = [
        on_each_backend("files::parquet::statistics_hide_no_nan", statistics_hide_no_nan),
        on_each_backend("files::parquet::filtered_rows_keep_their_lists", filtered_rows_keep_their_lists),
    ];
    trials.into_iter().chain(traps.into_iter().flatten()).collect()
}

/// Row groups of 100 rows, in pages of 7; `forged` replaces every column's statistics.
fn file<const N: usize>(columns: [(&str, ArrayRef); N], forged: Option<Statistics>) -> Scratch {
    let batch = RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true))).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(100));
    let properties = properties.set_write_batch_size(7).set_data_page_row_count_limit(7).build();
    let mut bytes = vec![];
    let mut writer = ArrowWriter::try_new(&mut bytes, batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    let mut metadata = writer.close().unwrap().into_builder();
    if let Some(forged) = forged {
        let mut groups = metadata.take_row_groups();
        for column in groups.iter_mut().flat_map(|group| group.columns_mut()) {
            *column = column.clone().into_builder().set_statistics(forged.clone()).build().unwrap();
        }
        // Readers take the last footer.
        ParquetMetaDataWriter::new(&mut bytes, &metadata.set_row_groups(groups).build()).finish().unwrap();
    }
    Scratch::new("t.parquet", bytes)
}

fn lists(rows: impl IntoIterator<Item = Option<Vec<Option<i32>>>>) -> ArrayRef {
    Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(rows))
}

fn nullability_follows_the_statistics() {
    let file = file(
        [
            ("full", Arc::new(Int32Array::from(vec![1, 2]))),
            ("holed", Arc::new(Int32Array::from(vec![Some(1), None]))),
            ("with_empty", lists([Some(vec![Some(1)]), Some(vec![])])),
            ("with_null_item", lists([Some(vec![None]), Some(vec![])])),
            ("with_null_list", lists([Some(vec![Some(1)]), None])),
        ],
        None,
    );
    let source = file.open().unwrap();
    let nullable =
        source.schema().fields().iter().map(|field| {
            (field.is_nullable(), matches!(field.data_type(), DataType::List(item) if item.is_nullable()))
        });
    assert_eq!(
        nullable.collect::<Vec<_>>(),
        [(false, false), (true, false), (false, false), (false, true), (true, false)]
    );
    assert_eq!(file.all().unwrap(), "1 1 [1] [NULL] [1]; 2 NULL [] [] NULL");
}

fn a_null_that_the_statistics_deny_is_an_error() {
    for column in [Arc::new(Int32Array::from(vec![Some(1), None])), lists([Some(vec![Some(1), None])])] {
        let file = file([("x", column)], Some(Statistics::int32(Some(1), Some(1), None, Some(0), false)));
        let message = file.all().unwrap_err().to_string();
        assert!(message.contains("t.parquet") && message.contains("`x` holds a NULL"), "{message}");
    }
}

fn bounds_skip_only_row_groups_outside_them() {
    const HIGH: u64 = (1 << 63) - 150;
    let file = file(
        [
            ("signed", Arc::new(Int32Array::from_iter_values(-150..250))),
            ("unsigned", Arc::new(UInt64Array::from_iter_values(HIGH..HIGH + 400))),
            ("day", Arc::new(Date32Array::from_iter_values(0..400))),
            ("float", Arc::new(Float64Array::from_iter_values((0..400).map(f64::from)))),
        ],
        None,
    );
    let source = file.open().unwrap();
    let rows_read = |column, low: i128, high: i128| {
        source.parts(&[0], &[Bounds { column, low, high }]).iter().map(|part| part.rows).sum::<usize>()
    };
    assert_eq!([rows_read(0, -51, -50), rows_read(0, -50, 49), rows_read(0, 250, i128::MAX)], [200, 100, 0]);
    assert_eq!([rows_read(1, 1 << 63, 1 << 63), rows_read(2, 399, 399), rows_read(3, 0, 0)], [100, 100, 400]);
    let counts = "SELECT count(*), min(signed) FROM t WHERE signed >= 49 AND day < DATE '1970-10-29' AND unsigned > 0";
    assert_eq!(file.query(Backend::Cpu, counts).unwrap(), "102 49");
}

fn text_stays_a_dictionary() {
    let words = (0..250).map(|row| (row % 50 > 0).then(|| format!("word {}", row / 120)));
    let file = file([("word", Arc::new(words.collect::<StringArray>()))], None);
    let source = file.open().unwrap();
    assert!(matches!(source.schema().field(0).data_type(), DataType::Dictionary(..)));
    let counts = file.query(Backend::Cpu, "SELECT word, count(*) FROM t GROUP BY word ORDER BY word");
    assert_eq!(counts.unwrap(), "'word 0' 117; 'word 1' 118; 'word 2' 10; NULL 5");
}

fn a_row_group_is_read_in_pieces_in_any_order() {
    let xs = lists((0..250).map(|id| (id % 11 > 0).then(|| vec![Some(id); id as usize % 4])));
    let source_file = file([("xs", xs.clone())], None);
    let source = source_file.open().unwrap();
    let pieces: Vec<_> = source.parts(&[0], &[]).into_iter().flat_map(|part| source.cut(part, 200)).collect();
    assert!(pieces.len() > 9 && pieces.iter().all(|piece| piece.bytes <= 200), "{pieces:?}");
    let starts = pieces.iter().scan(0, |row, piece| Some(std::mem::replace(row, *row + piece.rows)));
    let placed: Vec<_> = starts.zip(&pieces).collect();
    for (start, piece) in placed.iter().chain(placed.iter().rev()) {
        let chunks = source.read_part(piece, &[0], &Default::default()).unwrap();
        assert_eq!(&chunks[0].columns[0], &xs.slice(*start, piece.rows));
    }
    assert_eq!(pieces.iter().map(|piece| piece.rows).sum::<usize>(), 250);
}

fn statistics_hide_no_nan(backend: Backend) {
    let without_nan = Statistics::double(Some(1.0), Some(3.0), None, Some(0), false);
    let file = file([("x", Arc::new(Float64Array::from(vec![1.0, f64::NAN, 3.0])))], Some(without_nan));
    assert_eq!(file.query(backend, "SELECT count(*) FROM t WHERE x > 5").unwrap(), "1");
    assert_eq!(file.query(backend, "SELECT max(x) FROM t").unwrap(), "NaN");
}

fn filtered_rows_keep_their_lists(backend: Backend) {
    let xs = lists((0..450).map(|id| (id % 11 > 0).then(|| vec![Some(id); id as usize % 4])));
    let file = file([("id", Arc::new(Int32Array::from_iter_values(0..450))), ("xs", xs)], None);
    let rows =
        file.query(backend, "SELECT id, xs FROM t WHERE id BETWEEN 197 AND 310 AND id % 100 IN (97, 98, 99, 0, 1, 6)");
    let expected = "197 [197]; 198 NULL; 199 [199, 199, 199]; 200 []; 201 [201]; 206 [206, 206]; 297 NULL; \
        298 [298, 298]; 299 [299, 299, 299]; 300 []; 301 [301]; 306 [306, 306]";
    assert_eq!(rows.unwrap(), expected);
}
