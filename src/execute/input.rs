//! The steps that bring rows in: scans and constants.

use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::ArrayRef;
use rayon::prelude::*;
use segfuse_io::{Bounds, Part, Source};
use segfuse_ir::{Chunk, Error, Result};
use segfuse_planner::{ColumnBounds, Encoding, Scan, column_type};

use super::arguments::Arguments;
use super::rounds::{rounds, total_bytes};
use super::table::{chunk_bytes, cut};
use super::task::{Origin, Task};
use super::{Consumer, Encoded, Execution, Flow, Kept};
use crate::catalog::Contents;
use crate::codec::{Codec, encoding};
use crate::placement::scans;
use crate::prepared::Prepared;

/// The codec that a query starts with. It shares the largest dictionary among the kept tables whose text it reads.
pub(super) fn adopt_codec(query: &Prepared) -> Codec {
    let kept = scans(&query.plan).filter_map(|scan| match &*query.tables[scan.table.id] {
        Contents::Kept(kept) if text_columns(scan).contains(&true) => Some(&kept.codec.dictionary),
        _ => None,
    });
    let largest = kept.max_by_key(|dictionary| dictionary.len());
    Codec { dictionary: largest.map(|dictionary| dictionary.share()).unwrap_or_default(), ..Codec::default() }
}

fn text_columns(scan: &Scan) -> Vec<bool> {
    let is_text = |column: &usize| encoding(scan.table.schema.field(*column).data_type()) == Encoding::Text;
    scan.columns.iter().map(is_text).collect()
}

/// Takes the rows of a table before they are encoded, some at a time.
type Reader<'r, 'a> = dyn FnMut(&mut Execution<'a>, Vec<Chunk>) -> Flow + 'r;

impl<'a> Execution<'a> {
    pub(super) fn scan(&mut self, step: usize, scan: &Scan, out: &mut Consumer<'_, 'a>) -> Flow {
        let query = self.query;
        if let Contents::Kept(kept) = &*query.tables[scan.table.id] {
            return self.scan_kept(step, scan, kept, out);
        }
        let types = scan.columns.iter().map(|column| column_type(scan.table.schema.field(*column).data_type()));
        let types: Vec<_> = types.collect();
        self.read_table(step, scan, &mut |this, chunks| {
            this.start_round(step);
            let (codec, context) = (&mut this.codec, this.context);
            let chunks = query.settings.parallel(|| codec.encode(chunks, context))?;
            out(this, Encoded::host(&types, chunks))
        })
    }

    pub(super) fn constants(&mut self, rows: usize, columns: &[ArrayRef]) -> Result<Encoded> {
        let chunks = self.codec.encode(vec![Chunk { rows, columns: columns.to_vec() }], self.context)?;
        Ok(Encoded::host(&Vec::from_iter(columns.iter().map(|column| column_type(column.data_type()))), chunks))
    }

    /// Hands `take` a scan's columns as its table holds them, at least once.
    pub(super) fn read_table(&mut self, step: usize, scan: &Scan, take: &mut Reader<'_, 'a>) -> Flow {
        let query = self.query;
        match &*query.tables[scan.table.id] {
            Contents::File { source, .. } => self.read_file(step, scan, source, take),
            Contents::Batches(table) => {
                let chunks = table.batches.iter().map(|batch| Chunk {
                    rows: batch.num_rows(),
                    columns: scan.columns.iter().map(|it| batch.column(*it).clone()).collect(),
                });
                let chunks: Vec<_> = chunks.collect();
                let most = self.budget.for_stage(chunks.iter().map(chunk_bytes).sum(), false);
                cut(chunks, most).into_iter().try_for_each(|chunks| take(self, chunks))
            }
            Contents::Kept(_) => Err(Error::internal("a kept table is encoded already").into()),
            Contents::Elsewhere(_) => Err(crate::split::rows_are_elsewhere(&scan.table.name).into()),
        }
    }

    /// Reads in rounds, each of which is decoded while the one before is used.
    fn read_file(&mut self, step: usize, scan: &Scan, source: &Source, take: &mut Reader<'_, 'a>) -> Flow {
        let (settings, context, is_abandoned) = (self.query.settings, self.context, AtomicBool::new(false));
        let bounds = scan.bounds.iter().map(|&ColumnBounds { column, low, high }| Bounds { column, low, high });
        let parts = source.parts(&scan.columns, &bounds.collect::<Vec<_>>());
        let most = self.budget.for_reading(total_bytes(&parts));
        let lanes = settings.threads().div_ceil(scan.columns.len().max(1));
        let rounds = rounds(source, parts, most, if self.schedule.is_order_seen(step) { 1 } else { lanes });
        let decode = |round: &[Part]| -> Result<Vec<Chunk>> {
            let wanted = round.par_iter().with_max_len(1).filter(|_| !is_abandoned.load(Ordering::Relaxed));
            Ok(wanted.map(|part| source.read_part(part, &scan.columns, context)).collect::<Result<Vec<_>>>()?.concat())
        };
        let mut chunks = settings.parallel(|| decode(&rounds[0]))?;
        for (done, round) in rounds.iter().enumerate().skip(1) {
            let mut next = Ok(vec![]);
            let used = || take(self, chunks).inspect_err(|_| is_abandoned.store(true, Ordering::Relaxed));
            settings.beside(|| next = decode(round), used)?;
            chunks = next?;
            settings.report_progress(self.schedule.advance(step, done as f64 / rounds.len() as f64));
        }
        take(self, chunks)
    }

    fn scan_kept(&mut self, step: usize, scan: &Scan, kept: &Kept, out: &mut Consumer<'_, 'a>) -> Flow {
        let table = kept.table.project(&scan.columns);
        let types: Vec<_> = scan.columns.iter().map(|it| scan.table.schema.field(*it).data_type().clone()).collect();
        let Some((stage, arrays)) = self.codec.adopt(&kept.codec, &types, self.context)? else {
            return out(self, table);
        };
        self.arguments.insert(step, Arguments::of_tables(&stage.program.tables, arrays));
        let origin = Origin { step, fused: &["recode text".into()], on_gpu: self.on_gpu };
        self.piecewise(&mut Task::derived(origin, stage), table, out)
    }
}
