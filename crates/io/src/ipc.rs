//! Reads Arrow IPC files and streams. Uncompressed columns stay in the bytes that were read.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use arrow::ipc::convert::try_fb_to_schema;
use arrow::ipc::reader::{FileDecoder, StreamDecoder, read_footer_length};
use arrow::ipc::{Block, root_as_footer};
use rayon::prelude::*;

use crate::Fallible;

const TRUNCATED: &str = "the file is cut short, or is not Arrow IPC";

pub(crate) fn read(bytes: Buffer) -> Fallible<(SchemaRef, Vec<RecordBatch>)> {
    if bytes.starts_with(b"ARROW1") { read_file(&bytes) } else { read_stream(bytes) }
}

fn read_file(bytes: &Buffer) -> Fallible<(SchemaRef, Vec<RecordBatch>)> {
    let (body, trailer) = bytes.split_last_chunk().ok_or(TRUNCATED)?;
    let footer_length = read_footer_length(*trailer).map_err(|_| TRUNCATED)?;
    let footer = &body[body.len().checked_sub(footer_length).ok_or(TRUNCATED)?..];
    let footer = root_as_footer(footer).map_err(|_| "its footer is damaged")?;
    let schema = footer.schema().ok_or("its footer has no schema")?;
    if !schema.endianness().equals_to_target_endianness() {
        return Err("its byte order is not this machine's".into());
    }
    let schema = Arc::new(try_fb_to_schema(schema)?);

    let bytes_of = |block: &Block| {
        let start = usize::try_from(block.offset()).ok()?;
        let length = usize::try_from(block.bodyLength().checked_add(block.metaDataLength().into())?).ok()?;
        (start.checked_add(length)? <= bytes.len()).then(|| bytes.slice_with_length(start, length))
    };
    let mut decoder = FileDecoder::new(schema.clone(), footer.version());
    for block in footer.dictionaries().iter().flatten() {
        decoder.read_dictionary(block, &bytes_of(block).ok_or(TRUNCATED)?)?;
    }
    let blocks: Vec<_> = footer.recordBatches().iter().flatten().collect();
    let batches = blocks.into_par_iter().map(|block| {
        Ok(decoder.read_record_batch(block, &bytes_of(block).ok_or(TRUNCATED)?)?.ok_or("a record batch is missing")?)
    });
    Ok((schema, batches.collect::<Fallible<_>>()?))
}

fn read_stream(mut bytes: Buffer) -> Fallible<(SchemaRef, Vec<RecordBatch>)> {
    let (mut decoder, mut batches) = (StreamDecoder::new(), vec![]);
    while !bytes.is_empty() {
        batches.extend(decoder.decode(&mut bytes)?);
    }
    decoder.finish().map_err(|_| TRUNCATED)?;
    Ok((decoder.schema().ok_or(TRUNCATED)?, batches))
}
