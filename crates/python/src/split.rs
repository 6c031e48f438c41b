//! Queries in pieces, which `segfuse.ray` hands to a cluster.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use segfuse::Result;
use segfuse::arrow::array::RecordBatch;
use segfuse::arrow::ffi_stream::FFI_ArrowArrayStream;
use segfuse::internal::{Input, Route};

use crate::frame::Frame;
use crate::outcome::Outcome;
use crate::{capsules, engine};

#[pyclass(frozen, module = "segfuse._native")]
pub struct Split(segfuse::internal::Split);

/// What a piece reads. It runs once, unless it has a `table` or `shares`.
#[derive(Default)]
#[pyclass(frozen, get_all, module = "segfuse._native")]
pub struct Piece {
    /// The table on each of whose blocks it runs, and the columns that it reads.
    table: Option<(String, Vec<String>)>,
    /// The pieces on each block or bucket of whose results it runs.
    shares: Vec<usize>,
    /// For each input, the piece whose whole result it is; None for the block or bucket.
    inputs: Vec<Option<usize>>,
    /// Where its result goes: "whole", "blocks" or "keys"; None for the query's result.
    route: Option<&'static str>,
}

fn read_all(streams: Vec<FFI_ArrowArrayStream>) -> Result<Vec<RecordBatch>> {
    let readers = streams.into_iter().map(capsules::read_stream).collect::<Result<Vec<_>>>()?;
    readers.into_iter().flatten().map(|batch| batch.map_err(capsules::unreadable)).collect()
}

#[pymethods]
impl Split {
    #[new]
    fn new(py: Python, frame: &Frame, in_blocks: Vec<String>) -> PyResult<Self> {
        frame.run(py, |frame| frame.split(&in_blocks)).map(Self)
    }

    /// A table with the columns of `table`, whose rows cannot be read.
    #[staticmethod]
    fn stand_in(py: Python, table: &Frame) -> PyResult<Frame> {
        table.run(py, segfuse::internal::stand_in).map(Frame)
    }

    fn pieces(&self) -> Vec<Piece> {
        let pieces = self.0.pieces().iter().enumerate().map(|(number, planned)| {
            let route = planned.route.as_ref().map(|route| match route {
                Route::Whole => "whole",
                Route::Blocks => "blocks",
                Route::Keys(_) => "keys",
            });
            let mut piece = Piece { route, ..Piece::default() };
            for (input, schema) in self.0.inputs(number) {
                let columns = schema.fields().iter().map(|field| field.name().clone());
                match input {
                    Input::Block(table) => piece.table = Some((table.clone(), columns.collect())),
                    Input::Share(pieces) => piece.shares.clone_from(pieces),
                    Input::Whole(_) | Input::Table(_) => {}
                }
                piece.inputs.push(if let Input::Whole(earlier) = input { Some(*earlier) } else { None });
            }
            piece
        });
        pieces.collect()
    }

    /// Runs a piece on some streams for each of its inputs. Gives its rows by the buckets that they go to.
    fn run(
        &self,
        py: Python,
        piece: usize,
        inputs: Vec<Vec<Bound<PyCapsule>>>,
        buckets: NonZeroU32,
    ) -> PyResult<BTreeMap<u32, Outcome>> {
        let streams = inputs.iter().map(|streams| streams.iter().map(capsules::take_stream).collect());
        let streams: Vec<Vec<_>> = streams.collect::<PyResult<_>>()?;
        let dealt = engine::run(py, |control| {
            let rows = self.0.run(piece, streams.into_iter().map(read_all).collect::<Result<_>>()?, control)?;
            self.0.deal(piece, rows, buckets)
        })?;
        Ok(dealt.into_iter().map(|(bucket, batches)| (bucket, Outcome::of_batches(batches))).collect())
    }

    fn explain(&self) -> String {
        self.0.to_string()
    }
}
