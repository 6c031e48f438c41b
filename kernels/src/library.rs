//! The hand-written CUDA files, and the kernels in them that need no generated code.

use std::sync::LazyLock;

use crate::Module;
use crate::source::entry_point;
use crate::tuning::{self, GRID_BLOCK, PLAIN_BLOCK};

macro_rules! cuda_files {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../cuda/", $name)))),*] };
}

/// The name and text of every file that a module may include.
pub fn headers() -> Vec<(&'static str, &'static str)> {
    static TUNING: LazyLock<String> = LazyLock::new(tuning::header);
    let files = cuda_files![
        "aggregate.cuh",
        "arguments.cuh",
        "block.cuh",
        "gather.cuh",
        "grid.cuh",
        "grid_select.cuh",
        "grid_sort.cuh",
        "histogram.cuh",
        "keys.cuh",
        "list_writer.cuh",
        "number_keys.cuh",
        "offsets.cuh",
        "partition.cuh",
        "reducers.cuh",
        "scalar.cuh",
        "scan.cuh",
        "segments.cuh",
        "tile.cuh",
        "tile_select.cuh",
        "tile_sort.cuh",
        "types.cuh",
        "warp.cuh",
    ];
    files.into_iter().chain([("tuning.cuh", TUNING.as_str())]).collect()
}

/// A fixed kernel, named as the CUDA struct that lists its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Utility {
    KeptPositions,
    OffsetsOfLengths,
    PlaceBuckets,
    BinRows,
    Gather,
    GatherLengths,
    GatherLists,
    NumberKeys,
    ResolveIds,
}

impl Utility {
    pub const ALL: [Self; 9] = [
        Self::KeptPositions,
        Self::OffsetsOfLengths,
        Self::PlaceBuckets,
        Self::BinRows,
        Self::Gather,
        Self::GatherLengths,
        Self::GatherLists,
        Self::NumberKeys,
        Self::ResolveIds,
    ];

    pub fn module(self) -> Module {
        let (file, block) = match self {
            Self::KeptPositions | Self::OffsetsOfLengths | Self::PlaceBuckets => ("offsets", GRID_BLOCK),
            Self::BinRows => ("offsets", PLAIN_BLOCK),
            Self::Gather | Self::GatherLengths | Self::GatherLists => ("gather", PLAIN_BLOCK),
            Self::NumberKeys | Self::ResolveIds => ("number_keys", PLAIN_BLOCK),
        };
        let entry = entry_point("run", &format!("{self:?}"), &block.to_string(), "(*arguments).run()");
        Module {
            source: format!("#include \"{file}.cuh\"\n\n{entry}"),
            entries: vec!["run"],
            block,
            ..Module::default()
        }
    }
}
