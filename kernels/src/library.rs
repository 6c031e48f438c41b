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
        "frame.cuh",
        "gather.cuh",
        "grid.cuh",
        "grid_select.cuh",
        "grid_sort.cuh",
        "histogram.cuh",
        "interchange.cuh",
        "join.cuh",
        "key_table.cuh",
        "keys.cuh",
        "list_writer.cuh",
        "number_keys.cuh",
        "offsets.cuh",
        "partition.cuh",
        "radix_pass.cuh",
        "reducers.cuh",
        "scalar.cuh",
        "scan.cuh",
        "segments.cuh",
        "slide.cuh",
        "small_buckets.cuh",
        "tile.cuh",
        "tile_select.cuh",
        "tile_sort.cuh",
        "types.cuh",
        "warp.cuh",
    ];
    files.into_iter().chain([("tuning.cuh", TUNING.as_str())]).collect()
}

macro_rules! utilities {
    ($($file:literal, $block:ident: $($name:ident),*;)*) => {
        /// A fixed kernel, named as the CUDA struct that lists its arguments.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Utility { $($($name,)*)* }

        impl Utility {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            /// Its file, and the threads in its blocks.
            fn home(self) -> (&'static str, usize) {
                match self { $($(Self::$name)|* => ($file, $block),)* }
            }
        }
    };
}

utilities! {
    "offsets.cuh", GRID_BLOCK: KeptPositions, OffsetsOfLengths, PlaceBuckets;
    "offsets.cuh", PLAIN_BLOCK: BinRows;
    "gather.cuh", PLAIN_BLOCK: Gather, GatherLengths, GatherLists, ShiftOffsets;
    "interchange.cuh", PLAIN_BLOCK: UnpackBits, PackBits, CheckedLengths;
    "number_keys.cuh", PLAIN_BLOCK: NumberKeys, ResolveIds;
    "join.cuh", PLAIN_BLOCK: IndexKeys, ListMembers, FindKeys, PairRows;
}

impl Utility {
    pub fn module(self) -> Module {
        let (file, block) = self.home();
        let entry = entry_point("run", &format!("{self:?}"), &block.to_string(), "(*arguments).run()");
        Module { source: format!("#include \"{file}\"\n\n{entry}"), entries: vec!["run"], block, ..Module::default() }
    }
}
