//! Rows as JSON objects.

use std::io::{self, Write};
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray, Float64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Float64Type};
use arrow::error::ArrowError;
use arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder, WriterBuilder, make_encoder,
};

use super::in_pieces;
use super::values::Speller;
use crate::output::Batches;

pub(crate) fn write(out: &mut dyn Write, batches: Batches, as_array: bool) -> io::Result<()> {
    if !as_array {
        return in_pieces(batches, lines, |text| out.write_all(text));
    }
    let mut before: &[u8] = b"";
    out.write_all(b"[")?;
    in_pieces(batches, lines, |text| {
        let mut objects = text.trim_ascii_end().split(|byte| *byte == b'\n');
        objects.try_for_each(|object| {
            out.write_all(std::mem::replace(&mut before, b",")).and_then(|()| out.write_all(object))
        })
    })?;
    out.write_all(b"]\n")
}

fn lines(batch: &RecordBatch) -> io::Result<Vec<u8>> {
    let builder = WriterBuilder::new().with_explicit_nulls(true).with_encoder_factory(Arc::new(OwnSpellings));
    let mut writer = builder.build::<_, LineDelimited>(vec![]);
    writer.write(batch).and_then(|()| writer.finish()).map_err(io::Error::other)?;
    Ok(writer.into_inner())
}

/// Arrow would write NaN and the infinities as `null`, and intervals unlike the other formats.
#[derive(Debug)]
struct OwnSpellings;

impl EncoderFactory for OwnSpellings {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        static PLAIN: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);
        if matches!(array.data_type(), DataType::Interval(_) | DataType::Duration(_)) {
            return Ok(Some(NullableEncoder::new(Box::new(Speller::new(array)?), array.nulls().cloned())));
        }
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let values = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
        let floats = Floats { values, finite: make_encoder(field, array, &PLAIN)? };
        Ok(Some(NullableEncoder::new(Box::new(floats), array.nulls().cloned())))
    }
}

/// For values whose text needs no escapes.
impl Encoder for Speller<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.extend(format!("\"{}\"", self.text(row).ok().flatten().unwrap_or_default()).as_bytes());
    }
}

struct Floats<'a> {
    values: Float64Array,
    finite: NullableEncoder<'a>,
}

impl Encoder for Floats<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match self.values.value(row) {
            f64::INFINITY => out.extend(b"\"Infinity\""),
            f64::NEG_INFINITY => out.extend(b"\"-Infinity\""),
            value if value.is_nan() => out.extend(b"\"NaN\""),
            _ => self.finite.encode(row, out),
        }
    }
}
