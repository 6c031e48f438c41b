//! Arrow data in the forms that do not survive being written to a file.

use std::sync::Arc;

use segfuse::arrow::array::*;
use segfuse::arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use segfuse::arrow::compute::{cast, concat_batches};
use segfuse::arrow::datatypes::{
    DataType, Field, Int8Type, Int32Type, IntervalDayTime, IntervalMonthDayNano, TimeUnit,
};
use segfuse::{Backend, ErrorKind, Session};

use super::{Tests, answer, named, session_over, session_with};

pub const TESTS: Tests = named![
    sliced_lists_start_mid_buffer,
    positions_restart_in_a_sliced_batch,
    dictionaries_differ_between_batches,
    null_boolean_with_its_bit_set_filters_out,
    values_under_a_null_list_raise_nothing,
    text_is_the_same_in_every_layout,
    many_batches_agree_on_their_words,
    half_floats_are_floats,
    any_type_survives_a_filter_and_a_sort,
    dictionaries_of_numbers_and_null_columns_are_numbers,
    timestamps_follow_their_own_zone,
    every_layout_of_decimals_and_intervals_computes,
    fields_are_read_in_sliced_structs,
    functions_of_text_follow_a_growing_dictionary,
    readers_register_even_with_no_batch,
    mismatched_batches_are_refused,
];

fn lists(rows: &[Option<&[Option<i32>]>]) -> ArrayRef {
    Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(rows.iter().map(|row| row.map(<[_]>::to_vec))))
}

fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

fn dictionary_of(values: DataType) -> DataType {
    DataType::Dictionary(Box::new(DataType::Int8), Box::new(values))
}

fn sliced_lists_start_mid_buffer(backend: Backend) {
    let whole = lists(&[
        Some(&[Some(900), Some(800)]),
        None,
        Some(&[Some(7), None, Some(-4)]),
        Some(&[]),
        Some(&[Some(6), Some(0), Some(6), Some(1)]),
        Some(&[Some(700)]),
    ]);
    for layout in [list_of(DataType::Int32), DataType::new_large_list(DataType::Int32, true)] {
        let session = session_over(backend, [cast(&whole, &layout).unwrap().slice(2, 3)]);
        assert_eq!(answer(&session, "SELECT list_median(x) FROM t"), "1.5; NULL; 3.5");
        assert_eq!(answer(&session, "FROM t"), "[7, NULL, -4]; []; [6, 0, 6, 1]");
    }
}

fn positions_restart_in_a_sliced_batch(backend: Backend) {
    let second = lists(&[Some(&[Some(91), Some(93), Some(95)]), Some(&[Some(4)]), Some(&[Some(5), Some(6)])]);
    let session = session_over(backend, [lists(&[Some(&[Some(2), Some(3)])]), second.slice(1, 2)]);
    assert_eq!(
        answer(&session, "SELECT list_transform(x, lambda x, i: x * 10 + i) FROM t"),
        "[21, 32]; [41]; [51, 62]"
    );
}

fn dictionaries_differ_between_batches(backend: Backend) {
    let dictionary = |keys: Vec<Option<i8>>, entries: Vec<Option<&str>>| -> ArrayRef {
        Arc::new(DictionaryArray::<Int8Type>::new(keys.into(), Arc::new(StringArray::from(entries))))
    };
    let first = dictionary(vec![Some(0), Some(1), Some(2), None], vec![Some("oak"), None, Some("oak")]);
    let session = session_over(backend, [first, dictionary(vec![Some(0), Some(1)], vec![Some("elm"), Some("oak")])]);
    assert_eq!(answer(&session, "SELECT x, count(*) FROM t GROUP BY x ORDER BY x"), "'elm' 1; 'oak' 3; NULL 2");

    let null_entry = session_over(backend, [dictionary(vec![Some(0), Some(1)], vec![Some("oak"), None])]);
    assert_eq!(answer(&null_entry, "SELECT count(x), count(*) FROM t"), "1 2");
}

fn null_boolean_with_its_bit_set_filters_out(backend: Backend) {
    let flags = BooleanArray::new(BooleanBuffer::new_set(3), Some(NullBuffer::from(vec![true, false, true])));
    let session = session_over(backend, [Arc::new(flags) as ArrayRef]);
    assert_eq!(answer(&session, "SELECT count(*) FILTER (WHERE x), count(*) FILTER (WHERE NOT x) FROM t"), "2 0");
    assert_eq!(answer(&session, "FROM t WHERE x"), "true; true");
}

fn values_under_a_null_list_raise_nothing(backend: Backend) {
    let item = Arc::new(Field::new_list_field(DataType::Int32, false));
    let (offsets, values) = (OffsetBuffer::from_lengths([1, 2, 1]), Int32Array::from(vec![6, 0, 0, 5]));
    let hiding = ListArray::new(item, offsets, Arc::new(values), Some(vec![true, false, true].into()));
    let session = session_over(backend, [Arc::new(hiding) as ArrayRef]);
    assert_eq!(answer(&session, "SELECT list_transform(x, lambda x: 60 // x) FROM t"), "[10]; NULL; [12]");
}

fn text_is_the_same_in_every_layout(backend: Backend) {
    let long = "a word too long to lie inside its view";
    let words = StringArray::from(vec![Some("cut"), Some("é"), None, Some(""), Some(long), Some("é")]);
    let item = Arc::new(Field::new_list_field(DataType::Utf8, true));
    let triples = FixedSizeListArray::new(item, 3, Arc::new(words.clone()), None);
    for layout in [DataType::Utf8, DataType::LargeUtf8, DataType::Utf8View, dictionary_of(DataType::Utf8View)] {
        let flat = session_over(backend, [cast(&words, &layout).unwrap().slice(1, 5)]);
        assert_eq!(answer(&flat, "FROM t"), format!("'é'; NULL; ''; '{long}'; 'é'"));
        assert_eq!(answer(&flat, "SELECT DISTINCT x FROM t WHERE x > '' ORDER BY x"), format!("'{long}'; 'é'"));

        for list in [list_of(layout.clone()), DataType::new_fixed_size_list(layout.clone(), 3, true)] {
            let nested = session_over(backend, [cast(&triples, &list).unwrap().slice(1, 1)]);
            assert_eq!(answer(&nested, "SELECT list_reverse_sort(x) FROM t"), format!("['é', '{long}', '']"));
        }
    }
}

fn many_batches_agree_on_their_words(backend: Backend) {
    // Each batch has five words of the one before, five new ones, and a NULL.
    let batch = |index: usize| -> ArrayRef {
        Arc::new((0..11).map(|row| (row < 10).then(|| format!("w{:04}", index * 5 + row))).collect::<StringArray>())
    };
    let session = session_over(backend, (0..200).map(batch));
    let sql =
        "SELECT n, count(*), min(x), max(x) FROM (SELECT x, count(*) AS n FROM t GROUP BY x) GROUP BY n ORDER BY n";
    assert_eq!(answer(&session, sql), "1 10 'w0000' 'w1004'; 2 995 'w0005' 'w0999'; 200 1 NULL NULL");
}

fn half_floats_are_floats(backend: Backend) {
    let halves = cast(&Int32Array::from(vec![Some(1), None, Some(2)]), &DataType::Float16).unwrap();
    let (lists, records) =
        (cast(&halves, &list_of(DataType::Float16)), StructArray::try_from(vec![("h", halves.clone())]));
    for (array, value) in [(halves, "x"), (lists.unwrap(), "x[1]"), (Arc::new(records.unwrap()), "x.h")] {
        let session = session_over(backend, [array]);
        assert_eq!(answer(&session, &format!("SELECT median({value}) FROM t")), "1.5");
        assert_eq!(answer(&session, "FROM t"), answer(&session, "FROM t WHERE true ORDER BY row_number() OVER ()"));
    }
}

fn any_type_survives_a_filter_and_a_sort(backend: Backend) {
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![Some(10), None, Some(30), Some(40)]));
    let converted = [
        DataType::Date32,
        DataType::Time32(TimeUnit::Second),
        DataType::Timestamp(TimeUnit::Millisecond, Some("Asia/Tokyo".into())),
        DataType::Decimal128(12, 2),
        DataType::Binary,
        list_of(DataType::Decimal128(12, 2)),
        list_of(list_of(DataType::Int32)),
    ];
    let record = StructArray::try_from(vec![("n", numbers.clone())]).unwrap();
    for array in
        converted.iter().map(|data_type| cast(&numbers, data_type).unwrap()).chain([Arc::new(record) as ArrayRef])
    {
        let session = session_with(backend, "");
        let ids: ArrayRef = Arc::new(Int32Array::from_iter_values(0..4));
        let batch = RecordBatch::try_from_iter([("id", ids), ("x", array.clone())]).unwrap();
        session.register("t", vec![batch.slice(0, 1), batch.slice(1, 3)]).unwrap();
        session.execute("CREATE TABLE kept AS FROM t").unwrap();
        let expected = segfuse::arrow::compute::take(&array, &Int32Array::from(vec![3, 1, 0]), None).unwrap();
        for table in ["t", "kept"] {
            let batches = session
                .execute(&format!("SELECT x FROM {table} WHERE id <> 2 ORDER BY id DESC"))
                .unwrap()
                .into_batches();
            assert_eq!(concat_batches(&batches[0].schema(), &batches).unwrap().column(0), &expected);
        }
    }
}

fn dictionaries_of_numbers_and_null_columns_are_numbers(backend: Backend) {
    let numbers = Int32Array::from(vec![Some(4), None, Some(4)]);
    let dictionary = session_over(backend, [cast(&numbers, &dictionary_of(DataType::Int32)).unwrap()]);
    assert_eq!(answer(&dictionary, "FROM t"), "4; NULL; 4");
    assert_eq!(answer(&dictionary, "SELECT sum(x), count(x) FROM t"), "8 2");

    let nulls = session_over(backend, [Arc::new(NullArray::new(2)) as ArrayRef]);
    assert_eq!(answer(&nulls, "FROM t"), "NULL; NULL");
    assert_eq!(answer(&nulls, "SELECT sum(x), count(x) FROM t"), "NULL 0");
}

fn timestamps_follow_their_own_zone(backend: Backend) {
    // The evening before the clocks went forward, when it was the 14th in UTC already.
    let evening = TimestampSecondArray::from(vec![1_615_690_800]).with_timezone("America/New_York");
    for unit in [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond] {
        let zoned = DataType::Timestamp(unit, Some("America/New_York".into()));
        let session = session_over(backend, [cast(&evening, &zoned).unwrap()]);
        let sql = "SELECT day(x), x::DATE, date_trunc('day', x), x + INTERVAL 1 DAY, x + INTERVAL 24 HOUR, \
                   strftime(x, '%H%z'), x = '2021-03-13 22:00' FROM t";
        assert_eq!(
            answer(&session, sql),
            "13 '2021-03-13' '2021-03-13T00:00:00-05:00' '2021-03-14T22:00:00-04:00' '2021-03-14T23:00:00-04:00' \
             '22-05' true"
        );
    }
}

fn every_layout_of_decimals_and_intervals_computes(backend: Backend) {
    let prices = Float64Array::from(vec![Some(9.0), Some(1.25), None, Some(-0.5)]);
    for layout in [DataType::Decimal32(9, 2), DataType::Decimal64(18, 2), DataType::Decimal128(19, 2)] {
        let session = session_over(backend, [cast(&prices, &layout).unwrap().slice(1, 3)]);
        assert_eq!(answer(&session, "SELECT sum(x)::TEXT, min(x)::TEXT FROM t"), "'0.75' '-0.50'");
    }
    let intervals: [(ArrayRef, _); 4] = [
        (Arc::new(IntervalYearMonthArray::from(vec![0, 13])), "'2021-02-28T00:00:00'"),
        (Arc::new(IntervalDayTimeArray::from_value(IntervalDayTime::new(1, 2000), 2)), "'2020-02-01T00:00:02'"),
        (
            Arc::new(IntervalMonthDayNanoArray::from_value(IntervalMonthDayNano::new(1, -1, 0), 2)),
            "'2020-02-28T00:00:00'",
        ),
        (Arc::new(DurationSecondArray::from(vec![0, -60])), "'2020-01-30T23:59:00'"),
    ];
    for (array, later) in intervals {
        assert_eq!(answer(&session_over(backend, [array.slice(1, 1)]), "SELECT DATE '2020-01-31' + x FROM t"), later);
    }
}

fn fields_are_read_in_sliced_structs(backend: Backend) {
    let names = cast(&StringArray::from(vec!["cut", "mu", "hidden", "e"]), &dictionary_of(DataType::Utf8View)).unwrap();
    let hits = lists(&[Some(&[Some(9)]), Some(&[Some(1), Some(2)]), Some(&[Some(8)]), Some(&[Some(3)])]);
    let hits = cast(&hits, &DataType::new_large_list(DataType::Int32, false)).unwrap();
    let (fields, columns, _) = StructArray::try_from(vec![("name", names), ("hits", hits)]).unwrap().into_parts();
    let particles = StructArray::new(fields, columns, Some(vec![true, true, false, true].into()));
    let flat = session_over(backend, [1..3, 3..4].map(|rows| Arc::new(particles.slice(rows.start, rows.len())) as _));
    assert_eq!(answer(&flat, "SELECT x.name, list_sum(x.hits) FROM t"), "'mu' 3; NULL NULL; 'e' 3");

    let item = Arc::new(Field::new_list_field(particles.data_type().clone(), true));
    let events = ListArray::new(item, OffsetBuffer::from_lengths([1, 2, 1]), Arc::new(particles), None);
    let nested = session_over(backend, [1, 2].map(|row| Arc::new(events.slice(row, 1)) as _));
    assert_eq!(answer(&nested, "SELECT [p.name FOR p IN x], x[1].hits FROM t"), "['mu', NULL] [1, 2]; ['e'] [3]");
}

fn functions_of_text_follow_a_growing_dictionary(backend: Backend) {
    // Each batch holds the word that the function made of the one before.
    let batch = |index: usize| Arc::new(StringArray::from(vec!["x".repeat(index); 100])) as ArrayRef;
    let session = Session::builder().backend(backend).memory_limit(256).build().unwrap();
    let batches = (0..5).map(|index| RecordBatch::try_from_iter([("x", batch(index))]).unwrap());
    session.register("t", batches.collect::<Vec<_>>()).unwrap();
    let sql = "SELECT length(w), n FROM (SELECT x || 'x' AS w, count(*) AS n FROM t GROUP BY w) ORDER BY 1";
    assert_eq!(answer(&session, sql), "1 100; 2 100; 3 100; 4 100; 5 100");
}

fn readers_register_even_with_no_batch(backend: Backend) {
    let session = session_with(backend, "");
    let batch = RecordBatch::try_from_iter([("x", Arc::new(StringArray::from(vec!["a"])) as ArrayRef)]).unwrap();
    session.register("two", RecordBatchIterator::new([Ok(batch.clone()), Ok(batch.clone())], batch.schema())).unwrap();
    session.register("none", RecordBatchIterator::new([], batch.schema())).unwrap();
    assert_eq!(answer(&session, "SELECT count(*), max(x) FROM two"), "2 'a'");
    assert_eq!(answer(&session, "SELECT count(*), max(x) FROM none"), "0 NULL");
    assert_eq!(session.table("none").collect().unwrap()[0].schema().field(0).name(), "x");
}

fn mismatched_batches_are_refused(backend: Backend) {
    let session = session_with(backend, "");
    let batch = |name, array: ArrayRef| RecordBatch::try_from_iter([(name, array)]).unwrap();
    let integers: ArrayRef = Arc::new(Int32Array::from(vec![1]));
    for (other, cause) in [(batch("x", lists(&[None])), "has type"), (batch("y", integers.clone()), "is named `y`")] {
        let error = session.register("t", vec![batch("x", integers.clone()), other]).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.message().contains(cause), "{error}");
    }
    assert!(session.register("t", Vec::<RecordBatch>::new()).unwrap_err().message().contains("no schema"));
}
