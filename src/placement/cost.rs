//! Estimates how long a plan's stages take on each backend. Reading files is left out, for both pay it alike.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use segfuse_ir::{ColumnType, Op, Sink, Stage};
use segfuse_kernels::tuning::TRANSFER_SLOT_BYTES;
use segfuse_planner::{Plan, Scan, Step, column_type};

use super::tuning::*;
use crate::catalog::Contents;
use crate::codec::list_span;

/// In seconds, for input in host memory.
pub(super) struct Estimate {
    pub cpu: f64,
    /// With the transfers, once CUDA has started and the kernels are compiled.
    pub gpu: f64,
    pub input_bytes: f64,
}

/// Filters are taken to keep everything.
#[derive(Clone, Copy)]
struct Size {
    rows: f64,
    /// Of each list column.
    elements: f64,
}

/// `downloads` says whether the result goes to the host.
pub(super) fn estimate(plan: &Plan, tables: &[Arc<Contents>], threads: usize, downloads: bool) -> Estimate {
    let threads = threads as f64;
    let mut total = Estimate { cpu: 0.0, gpu: GPU_QUERY, input_bytes: 0.0 };
    let mut sizes: Vec<Size> = vec![];
    for step in &plan.steps {
        sizes.push(match step {
            Step::Constants { rows, .. } => Size { rows: *rows as f64, elements: 0.0 },
            Step::Scan(scan) => {
                let size = scanned(scan, &tables[scan.table.id]);
                let type_of = |column: &usize| column_type(scan.table.schema.field(*column).data_type());
                total.input_bytes += size.bytes(scan.columns.iter().map(type_of));
                size
            }
            Step::Join { left, right, .. } => {
                total.add(JOIN, sizes[*left].rows + sizes[*right].rows, threads);
                sizes[*left]
            }
            Step::Concat { inputs } => Size {
                rows: inputs.iter().map(|input| sizes[*input].rows).sum(),
                elements: inputs.iter().map(|input| sizes[*input].elements).sum(),
            },
            Step::Run(run) => {
                let input = sizes[run.input];
                let walks_lists = run.stage.program.domains().len() > 0;
                let values = if walks_lists { input.elements.max(input.rows) } else { input.rows };
                let (rate, output) = (rate(&run.stage, input.rows), input.after(&run.stage.sink));
                if run.stage.cpu_only().is_some() {
                    let down = input.bytes(run.stage.program.columns.iter().copied()) / DOWNLOAD;
                    let up = output.bytes(run.stage.output_types().into_iter()) / UPLOAD;
                    total.cpu += rate.on_the_cpu(values, threads);
                    total.gpu += down + rate.on_the_cpu(values, threads) + up;
                } else {
                    total.add(rate, values, threads);
                }
                output
            }
        });
    }
    total.gpu += uploading(total.input_bytes, threads);
    if let Some(result) = sizes.last().filter(|_| downloads) {
        total.gpu += result.bytes(plan.schema.fields().iter().map(|field| column_type(field.data_type()))) / DOWNLOAD;
    }
    total
}

/// The bus waits until a thread has filled the first slot of the ring.
fn uploading(bytes: f64, threads: f64) -> f64 {
    bytes.min(TRANSFER_SLOT_BYTES as f64) / UPLOAD_PER_THREAD + bytes / UPLOAD.min(threads * UPLOAD_PER_THREAD)
}

impl Estimate {
    fn add(&mut self, rate: Rate, values: f64, threads: f64) {
        self.cpu += rate.on_the_cpu(values, threads);
        self.gpu += values * rate.on_the_gpu + GPU_STAGE;
    }
}

impl Rate {
    fn on_the_cpu(self, values: f64, threads: f64) -> f64 {
        values * self.on_a_core / (values / VALUES_PER_THREAD).clamp(1.0, threads)
    }
}

/// That of the costliest thing that the stage does.
fn rate(stage: &Stage, rows: f64) -> Rate {
    let has = |is: fn(&Op) -> bool| stage.program.nodes().any(|(_, node)| is(&node.op));
    match &stage.sink {
        Sink::Partition { keys, .. } if !keys.is_empty() => PARTITION,
        Sink::HashAggregate { .. } => HASH_AGGREGATE,
        Sink::Sort { keys, limit, .. } if !keys.is_empty() => {
            if limit.is_some_and(|limit| (limit as f64) < rows.sqrt()) { SELECT } else { SORT }
        }
        _ if has(|op| matches!(op, Op::FrameSelect { .. } | Op::Slide { .. })) => SORT,
        _ if has(|op| matches!(op, Op::Frame { .. })) => FRAME,
        _ if has(|op| matches!(op, Op::Sorted { .. } | Op::Order { .. })) => LIST_SORT,
        _ if has(|op| matches!(op, Op::Select { .. })) => SELECT,
        _ => STREAM,
    }
}

impl Size {
    fn after(self, sink: &Sink) -> Self {
        let Self { rows, elements } = self;
        match sink {
            Sink::Rows(_) => self,
            Sink::Unnest { .. } => Self { rows: elements.max(rows), elements },
            Sink::Total(_) => Self { rows: 1.0, elements: 0.0 },
            Sink::Partition { keys, .. } | Sink::HashAggregate { keys, .. } => {
                Self { rows: if keys.is_empty() { 1.0 } else { rows / ROWS_PER_GROUP }, elements: rows }
            }
            Sink::Sort { limit, .. } => {
                let kept = limit.map_or(rows, |limit| rows.min(limit as f64));
                Self { rows: kept, elements: elements * kept / rows.max(1.0) }
            }
        }
    }

    fn bytes(self, columns: impl Iterator<Item = ColumnType>) -> f64 {
        let bytes = columns.map(|column| match column {
            ColumnType::Flat(ty) => self.rows * ty.bytes() as f64,
            ColumnType::List(ty) => self.elements * ty.bytes() as f64 + self.rows * size_of::<u64>() as f64,
        });
        bytes.sum()
    }
}

fn scanned(scan: &Scan, contents: &Contents) -> Size {
    let span = |array: &ArrayRef| list_span(array).map_or(array.len(), |span| span.len());
    let fields = scan.table.schema.fields();
    let is_list = |column: &usize| matches!(column_type(fields[*column].data_type()), ColumnType::List(_));
    let elements = |column: usize| match contents {
        Contents::Batches(table) => table.batches.iter().map(|batch| span(batch.column(column))).sum(),
        Contents::Kept(kept) => kept.table.host_chunks().iter().map(|chunk| span(&chunk.columns[column])).sum(),
        // The lists of a file are taken to share its bytes evenly, at four a value.
        Contents::File { source, .. } => {
            let lists = (0..fields.len()).filter(is_list).count();
            source.stored_bytes() as usize / 4 / lists
        }
        Contents::Elsewhere(_) => 0,
    };
    let elements = scan.columns.iter().copied().filter(is_list).map(elements).max().unwrap_or(0);
    Size { rows: contents.rows() as f64, elements: elements as f64 }
}
