//! The side tables that the host makes for a stage.

use std::sync::Arc;

use arrow::array::ArrayRef;
use segfuse_ir::{Chunk, Context, Result};
use segfuse_planner::SideTable;

use super::Codec;
use crate::settings::Settings;

impl Codec {
    /// The machine values of each table of the stage at `step`; none for [`SideTable::Column`]. `rows_of` gives an
    /// earlier step's result.
    pub fn side_tables(
        &mut self,
        _step: usize,
        tables: &[SideTable],
        _rows_of: &mut dyn FnMut(usize) -> Result<Vec<Chunk>>,
        settings: &Settings,
        context: &Context,
    ) -> Result<Vec<Option<ArrayRef>>> {
        let mut arrays = vec![None; tables.len()];
        for (table, array) in tables.iter().zip(&mut arrays) {
            if let SideTable::Constants(values) = table {
                *array = Some(self.encode_values(values, context)?);
            }
        }
        // Ranks come last, since the other tables may add text.
        for (table, array) in tables.iter().zip(&mut arrays) {
            match table {
                SideTable::TextRanks => *array = Some(Arc::new(self.dictionary.order(settings).ranks.clone())),
                SideTable::TextCodes => *array = Some(Arc::new(self.dictionary.order(settings).codes.clone())),
                _ => {}
            }
        }
        Ok(arrays)
    }
}
