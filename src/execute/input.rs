//! The steps that bring rows in: scans and constants.

use arrow::array::ArrayRef;
use segfuse_io::Bounds;
use segfuse_ir::{Chunk, Result};
use segfuse_planner::{ColumnBounds, Encoding, Scan, Step, column_type};

use super::table::{Storage, project};
use super::{Encoded, Execution, Kept};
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

impl Execution<'_> {
    /// The result of a plan that only reads Arrow data, which then needs no encoding.
    pub(super) fn read_unchanged(&self) -> Result<Option<Vec<Chunk>>> {
        match self.query.plan.steps.last() {
            _ if self.query.has_stages() => Ok(None),
            Some(Step::Scan(scan)) if !matches!(*self.query.tables[scan.table.id], Contents::Kept(_)) => {
                self.read(scan).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn scan(&mut self, step: usize, scan: &Scan) -> Result<Encoded> {
        if let Contents::Kept(kept) = &*self.query.tables[scan.table.id] {
            return self.scan_kept(step, scan, kept);
        }
        let (chunks, codec, context) = (self.read(scan)?, &mut self.codec, self.context);
        let storage = Storage::Host(self.query.settings.parallel(|| codec.encode(chunks, context))?);
        let types = scan.columns.iter().map(|column| column_type(scan.table.schema.field(*column).data_type()));
        Ok(Encoded { types: types.collect(), storage })
    }

    pub(super) fn constants(&mut self, rows: usize, columns: &[ArrayRef]) -> Result<Encoded> {
        let chunks = self.codec.encode(vec![Chunk { rows, columns: columns.to_vec() }], self.context)?;
        let types = columns.iter().map(|column| column_type(column.data_type()));
        Ok(Encoded { types: types.collect(), storage: Storage::Host(chunks) })
    }

    /// A scan's columns as its table holds them.
    fn read(&self, scan: &Scan) -> Result<Vec<Chunk>> {
        match &*self.query.tables[scan.table.id] {
            Contents::File { source, .. } => {
                let bounds = scan.bounds.iter().map(|&ColumnBounds { column, low, high }| Bounds { column, low, high });
                let (bounds, context) = (bounds.collect::<Vec<_>>(), self.context);
                self.query.settings.parallel(|| source.read(&scan.columns, &bounds, context))
            }
            Contents::Batches(table) => Ok(table
                .batches
                .iter()
                .map(|batch| project(batch.num_rows(), batch.columns(), &scan.columns))
                .collect()),
            Contents::Kept(_) => Err(segfuse_ir::Error::internal("a kept table is encoded already")),
        }
    }

    fn scan_kept(&mut self, step: usize, scan: &Scan, kept: &Kept) -> Result<Encoded> {
        let mut table = kept.table.project(&scan.columns);
        let types: Vec<_> = scan.columns.iter().map(|it| scan.table.schema.field(*it).data_type().clone()).collect();
        let Some((stage, arrays)) = self.codec.adopt(&kept.codec, &types)? else { return Ok(table) };
        let tables = stage.program.tables.iter().zip(arrays).map(|(ty, array)| Encoded::column(*ty, array));
        self.run_stage(step, &stage, &["recode text".into()], &[], tables.collect(), &mut table)
    }
}
