//! Reads Arrow IPC files and streams, a record batch at a time.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, Field, SchemaRef};
use arrow::ipc::convert::try_fb_to_schema;
use arrow::ipc::reader::{read_dictionary, read_footer_length, read_record_batch};
use arrow::ipc::{Message, root_as_footer, root_as_message};
use segfuse_ir::{Chunk, Context};

use crate::nullability::Nulls;
use crate::source::{Part, Reader};
use crate::stored::Stored;
use crate::{Bounds, Fallible};

const TRUNCATED: &str = "the file is cut short, or is not Arrow IPC";
const CONTINUATION: u32 = u32::MAX;

#[derive(Debug)]
pub(crate) struct IpcFile {
    stored: Stored,
    schema: SchemaRef,
    /// What the batches' headers promise for each column.
    nulls: Vec<Nulls>,
    batches: Vec<Batch>,
    /// As they stand after the messages seen so far. A stream may replace them between batches.
    dictionaries: Arc<HashMap<i64, ArrayRef>>,
}

#[derive(Debug)]
struct Batch {
    rows: usize,
    envelope: Envelope,
    dictionaries: Arc<HashMap<i64, ArrayRef>>,
}

/// A message's header, and where its body is.
#[derive(Debug)]
struct Envelope {
    header: Vec<u8>,
    body: Range<u64>,
}

impl Envelope {
    /// The message that starts `at` this byte, unless the stream ends there.
    fn read(stored: &Stored, mut at: u64, context: &Context) -> Fallible<Option<Self>> {
        let mut take = |length: u32| {
            let bytes = at..at.saturating_add(length.into());
            at = bytes.end;
            if bytes.end > stored.len() { Err(TRUNCATED.into()) } else { stored.read(bytes, context) }
        };
        let mut word = || Fallible::Ok(u32::from_le_bytes(take(4)?.try_into().map_err(|_| TRUNCATED)?));
        let length = match word()? {
            CONTINUATION => word()?,
            length => length,
        };
        if length == 0 {
            return Ok(None);
        }
        let mut envelope = Self { header: take(length)?, body: at..at };
        let end = at.checked_add_signed(envelope.message()?.bodyLength());
        envelope.body.end = end.filter(|end| (at..=stored.len()).contains(end)).ok_or(TRUNCATED)?;
        Ok(Some(envelope))
    }

    fn message(&self) -> Fallible<Message<'_>> {
        Ok(root_as_message(&self.header).map_err(|_| "a message is damaged")?)
    }
}

impl IpcFile {
    pub fn open(stored: Stored, context: &Context) -> Fallible<Self> {
        let is_file = stored.read(0..stored.len().min(6), context)? == b"ARROW1";
        if is_file { Self::open_file(stored, context) } else { Self::open_stream(stored, context) }
    }

    fn open_file(stored: Stored, context: &Context) -> Fallible<Self> {
        let end = stored.len().checked_sub(10).ok_or(TRUNCATED)?;
        let trailer = stored.read(end..stored.len(), context)?.try_into().map_err(|_| TRUNCATED)?;
        let length = read_footer_length(trailer).map_err(|_| TRUNCATED)?;
        let footer = stored.read(end.checked_sub(length as u64).ok_or(TRUNCATED)?..end, context)?;
        let footer = root_as_footer(&footer).map_err(|_| "its footer is damaged")?;
        let mut file = Self::new(stored, footer.schema())?;
        for block in footer.dictionaries().iter().flatten().chain(footer.recordBatches().iter().flatten()) {
            let envelope = Envelope::read(&file.stored, block.offset() as u64, context)?;
            file.add(envelope.ok_or("a record batch is missing")?, context)?;
        }
        Ok(file)
    }

    fn open_stream(stored: Stored, context: &Context) -> Fallible<Self> {
        let first = Envelope::read(&stored, 0, context)?.ok_or(TRUNCATED)?;
        let (mut file, mut at) = (Self::new(stored, first.message()?.header_as_schema())?, first.body.end);
        while at < file.stored.len() {
            let Some(envelope) = Envelope::read(&file.stored, at, context)? else {
                // Whatever follows the end marker would be lost.
                return if file.stored.len() - at <= 8 {
                    Ok(file)
                } else {
                    Err("more follows its stream's end".into())
                };
            };
            at = envelope.body.end;
            file.add(envelope, context)?;
        }
        Ok(file)
    }

    fn new(stored: Stored, schema: Option<arrow::ipc::Schema>) -> Fallible<Self> {
        let schema = schema.ok_or("it has no schema")?;
        if !schema.endianness().equals_to_target_endianness() {
            return Err("its byte order is not this machine's".into());
        }
        let schema = Arc::new(try_fb_to_schema(schema)?);
        let nulls = vec![Nulls::default(); schema.fields().len()];
        Ok(Self { stored, schema, nulls, batches: vec![], dictionaries: Arc::default() })
    }

    fn add(&mut self, envelope: Envelope, context: &Context) -> Fallible<()> {
        context.proceed()?;
        let message = envelope.message()?;
        if let Some(dictionary) = message.header_as_dictionary_batch() {
            let body = Buffer::from(self.stored.read(envelope.body.clone(), context)?);
            let dictionaries = Arc::make_mut(&mut self.dictionaries);
            return Ok(read_dictionary(&body, dictionary, &self.schema, dictionaries, &message.version())?);
        }
        let batch = message.header_as_record_batch().ok_or("a message is not a record batch")?;
        let nodes: Vec<_> = batch.nodes().iter().flatten().collect();
        let rows = usize::try_from(batch.length()).map_err(|_| "a record batch is damaged")?;
        let mut node = 0;
        for (field, nulls) in self.schema.fields().iter().zip(&mut self.nulls) {
            if nodes.get(node).is_none_or(|node| node.length() != batch.length()) {
                return Err(format!("column `{}` is not as long as its record batch", field.name()).into());
            }
            let holds_null = |node: usize, field: &Field| {
                hides_nulls(field.data_type()) || nodes.get(node).is_none_or(|node| node.null_count() != 0)
            };
            let items = children(field.data_type()).first().is_some_and(|item| holds_null(node + 1, item));
            *nulls = nulls.union(Nulls { rows: holds_null(node, field), items });
            node += node_count(field);
        }
        self.batches.push(Batch { rows, envelope, dictionaries: self.dictionaries.clone() });
        Ok(())
    }
}

/// Whether values can be NULL that the array's own count leaves out.
fn hides_nulls(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Null | DataType::Dictionary(..) | DataType::RunEndEncoded(..) | DataType::Union(..))
}

pub(crate) fn children(data_type: &DataType) -> Vec<&Field> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item],
        FixedSizeList(item, _) | Map(item, _) => vec![item],
        Struct(fields) => fields.iter().map(|field| &**field).collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| &**field).collect(),
        RunEndEncoded(ends, values) => vec![ends, values],
        _ => vec![],
    }
}

/// A batch's header has a node for each array, parents first.
fn node_count(field: &Field) -> usize {
    1 + children(field.data_type()).into_iter().map(node_count).sum::<usize>()
}

impl Reader for IpcFile {
    fn fields(&self) -> Vec<Field> {
        self.schema.fields().iter().zip(&self.nulls).map(|(field, nulls)| nulls.mark(field)).collect()
    }

    /// The columns are slices of their batch's whole body.
    fn parts(&self, columns: &[usize], _: &[Bounds]) -> Vec<Part> {
        let part = |(index, Batch { rows, envelope, .. }): (usize, &Batch)| {
            Part::new(
                index,
                *rows,
                if columns.is_empty() { 0 } else { (envelope.body.end - envelope.body.start) as usize },
            )
        };
        self.batches.iter().enumerate().map(part).collect()
    }

    fn read(&self, part: &Part, columns: &[usize], context: &Context) -> Fallible<Vec<Chunk>> {
        let Batch { envelope, dictionaries, .. } = &self.batches[part.index];
        let (message, body) = (envelope.message()?, Buffer::from(self.stored.read(envelope.body.clone(), context)?));
        let batch = message.header_as_record_batch().ok_or(TRUNCATED)?;
        let batch =
            read_record_batch(&body, batch, self.schema.clone(), dictionaries, Some(columns), &message.version())?;
        Ok(vec![Chunk { rows: batch.num_rows(), columns: batch.columns().to_vec() }])
    }
}
