//! SHOW TABLES, DESCRIBE and SUMMARIZE.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, RecordBatch, StringArray, new_null_array};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Int64Type, Schema};
use segfuse_ir::Place;
use segfuse_planner::query::{Name, Query};
use segfuse_planner::type_name;

use crate::{Error, Expr, Frame, Outcome, Profile, Result, Session, call, col, count_rows, lit};

/// A column of SUMMARIZE: its name and type, the columns that have it, and how it is computed.
type Statistic = (&'static str, DataType, fn(&DataType) -> bool, fn(Expr) -> Expr);

const STATISTICS: [Statistic; 9] = [
    ("min", DataType::Utf8, has_order, |x| call("min", [x])),
    ("max", DataType::Utf8, has_order, |x| call("max", [x])),
    ("distinct_count", DataType::Int64, has_order, |x| call("count", [x.distinct()])),
    ("avg", DataType::Float64, DataType::is_numeric, |x| call("avg", [double(x)])),
    ("std", DataType::Float64, DataType::is_numeric, |x| {
        call("stddev_samp", [double(x.clone()).filter(call("isfinite", [double(x)]))])
    }),
    ("q25", DataType::Float64, DataType::is_numeric, |x| call("quantile_cont", [double(x), lit(0.25)])),
    ("q50", DataType::Float64, DataType::is_numeric, |x| call("quantile_cont", [double(x), lit(0.5)])),
    ("q75", DataType::Float64, DataType::is_numeric, |x| call("quantile_cont", [double(x), lit(0.75)])),
    ("values", DataType::Int64, |_| true, |x| call("count", [x])),
];

/// So that their statistics stay within the limit on a query's columns.
const COLUMNS_AT_ONCE: usize = 1000;

fn has_order(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_numeric() || matches!(data_type, Utf8 | Boolean | Date32 | Time64(_) | Timestamp(..))
}

fn double(x: Expr) -> Expr {
    x.cast(DataType::Float64)
}

pub(super) fn tables(session: &Session) -> Result<Outcome> {
    outcome(vec![("name", Arc::new(StringArray::from(session.catalog.names())))], Profile::default())
}

pub(super) fn describe(frame: &Frame) -> Result<Outcome> {
    outcome(names_and_types(&*frame.schema()?), Profile::default())
}

/// One query computes every statistic of up to [`COLUMNS_AT_ONCE`] columns.
pub(super) fn summarize(session: &Session, input: Arc<Query>, size: usize) -> Result<Outcome> {
    let schema = Frame::new(session, Ok(input.clone()), size).schema()?;
    if schema.fields().is_empty() {
        return Err(Error::invalid("there is no column to summarize"));
    }
    // The columns' own names may repeat.
    let name = |text: String| Name { text, place: Place::default() };
    let columns = (0..schema.fields().len()).map(|column| name(format!("#{column}"))).collect();
    let numbered =
        Frame::new(session, Ok(Arc::new(Query::Alias { input, name: name("summarized".into()), columns })), size);
    let (mut batches, mut profile) = (vec![], Profile::default());
    for (fields, first) in schema.fields().chunks(COLUMNS_AT_ONCE).zip((0..).step_by(COLUMNS_AT_ONCE)) {
        let summary = summary(numbered.clone(), &Schema::new(fields), first)?;
        profile = summary.profile().clone();
        batches.extend(summary.into_batches());
    }
    Ok(Outcome::new(batches, profile))
}

/// Of the columns of `numbered` from number `first` on that `schema` describes.
fn summary(numbered: Frame, schema: &Schema, first: usize) -> Result<Outcome> {
    let wanted = STATISTICS.iter().flat_map(|(_, _, applies, compute)| {
        let columns = (first..).zip(schema.fields()).filter(|(_, field)| applies(field.data_type()));
        columns.map(|(column, _)| compute(col(&format!("#{column}"))))
    });
    let totals = numbered.select(std::iter::once(count_rows()).chain(wanted)).run()?;
    let row =
        totals.batches().iter().find(|batch| batch.num_rows() == 1).ok_or_else(|| Error::internal("no totals"))?;
    let (rows, mut values) = (row.column(0), row.columns()[1..].iter());

    let mut summary = names_and_types(schema);
    for (name, data_type, applies, _) in &STATISTICS {
        let cells =
            schema.fields().iter().map(|field| match applies(field.data_type()).then(|| values.next()).flatten() {
                Some(value) if data_type.is_string() => segfuse_io::spelt(value).map_err(Error::internal),
                Some(value) => cast(value, data_type).map_err(Error::internal),
                None => Ok(new_null_array(data_type, 1)),
            });
        summary.push((name, end_to_end(&cells.collect::<Result<Vec<_>>>()?)?));
    }
    if let Some((_, present)) = summary.pop() {
        let total = rows.as_primitive::<Int64Type>().value(0);
        let percent =
            |present: &i64| (total > 0).then(|| (1e4 * (total - present) as f64 / total as f64).round() / 100.0);
        let missing: Float64Array = present.as_primitive::<Int64Type>().values().iter().map(percent).collect();
        summary.extend([
            ("count", end_to_end(&vec![rows.clone(); missing.len()])?),
            ("null_percentage", Arc::new(missing)),
        ]);
    }
    outcome(summary, totals.profile().clone())
}

fn end_to_end(cells: &[ArrayRef]) -> Result<ArrayRef> {
    concat(&cells.iter().map(|cell| &**cell).collect::<Vec<&dyn Array>>()).map_err(Error::internal)
}

fn names_and_types(schema: &Schema) -> Vec<(&'static str, ArrayRef)> {
    let names = StringArray::from_iter_values(schema.fields().iter().map(|field| field.name()));
    let types = StringArray::from_iter_values(schema.fields().iter().map(|field| type_name(field.data_type())));
    vec![("column_name", Arc::new(names)), ("column_type", Arc::new(types))]
}

pub(super) fn outcome(columns: Vec<(&str, ArrayRef)>, profile: Profile) -> Result<Outcome> {
    let columns = columns.into_iter().map(|(name, column)| (name, column, true));
    Ok(Outcome::new(vec![RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::internal)?], profile))
}
