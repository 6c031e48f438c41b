//! The generated CUDA, as far as it can be tested with no GPU.

use std::sync::LazyLock;

use libtest_mimic::Trial;
use rayon::prelude::*;
use segfuse::ExplainFormat;
use segfuse_cuda::Compiler;
use segfuse_kernels::Utility;

use crate::plans::{SAMPLES, assert_snapshot, explain};
use crate::support::{is_switched_on, trial, trials};

/// The oldest GPU that NVRTC supports, and Hopper.
const CAPABILITIES: [u32; 2] = [75, 90];

/// A dozen kernels to read: a sample's name, and which of its kernels.
const SNAPSHOTS: [(&str, &str); 12] = [
    ("pipeline", "thread_32"),
    ("pipeline", "block_4096"),
    ("pipeline", "grid"),
    ("range_filter", "warp_256"),
    ("list_sort", "warp_1024"),
    ("trimmed_mean", "block_4096"),
    ("mad", "block_16384"),
    ("running_sum", "grid"),
    ("fold", "thread_32"),
    ("flat", "program"),
    ("group_median", "partition"),
    ("group_totals", "hash_aggregate"),
];

static NVRTC: LazyLock<segfuse::Result<Compiler>> = LazyLock::new(Compiler::load);

pub fn trials() -> Vec<Trial> {
    let snapshots = SNAPSHOTS.map(|(sample, kernel)| {
        trial(&format!("kernels::{sample}::{kernel}"), move || {
            let sql = SAMPLES.iter().find(|it| it.name == sample).unwrap().sql;
            let (_, source) = kernels(sql).into_iter().find(|(name, _)| name == kernel).expect("a kernel of this name");
            assert_snapshot(&format!("kernel_{sample}_{kernel}"), sql, &source);
        })
    });
    let generated =
        SAMPLES.iter().map(|sample| trial(&format!("nvrtc::{}", sample.name), || compile(kernels(sample.sql))));
    let utilities = Utility::ALL.iter().map(|utility| (format!("{utility:?}"), utility.module().source));
    let compilations = generated.chain([trial("nvrtc::utilities", || compile(utilities.collect()))]);
    let others = trials!["kernels": literals_and_names_stay_out_of_the_source, samples_reach_every_primitive];
    snapshots.into_iter().chain(others).chain(compilations.map(needing_nvrtc)).collect()
}

/// Ignores the test where there is no NVRTC.
pub fn needing_nvrtc(trial: Trial) -> Trial {
    trial.with_ignored_flag(!is_switched_on("SEGFUSE_REQUIRE_NVRTC") && NVRTC.is_err())
}

/// The names and sources that `EXPLAIN (FORMAT cuda)` prints.
fn kernels(sql: &str) -> Vec<(String, String)> {
    let text = format!("\n{}", explain(sql, ExplainFormat::Cuda));
    let kernels = text.split("\n// Step ").skip(1).map(|kernel| {
        let (heading, source) = kernel.split_once('\n').unwrap();
        (heading.rsplit(": ").next().unwrap().to_owned(), source.to_owned())
    });
    kernels.collect()
}

fn compile(kernels: Vec<(String, String)>) {
    let compiler = NVRTC.as_ref().unwrap_or_else(|error| panic!("{error}"));
    assert!(!kernels.is_empty());
    kernels.into_par_iter().for_each(|(name, source)| {
        for capability in CAPABILITIES {
            let cubin = compiler
                .compile(&source, capability)
                .unwrap_or_else(|error| panic!("{name}, sm_{capability}: {error}"));
            assert!(cubin.starts_with(b"\x7fELF"), "{name}, sm_{capability}: not a cubin");
        }
    });
}

/// So that a changed threshold compiles nothing, and no query can write CUDA.
fn literals_and_names_stay_out_of_the_source() {
    let query = |threshold, text, alias| {
        format!("SELECT median(v) AS \"{alias}\" FROM events WHERE v > {threshold} AND name <> '{text}' GROUP BY k")
    };
    assert_eq!(kernels(&query("0.25", "a", "m")), kernels(&query("0.8125", "*/ trap();", "\n#error")));
}

fn samples_reach_every_primitive() {
    let programs: String = SAMPLES.iter().map(|sample| explain(sample.sql, ExplainFormat::Programs)).collect();
    let primitives =
        ["reduce d", "total: ", "scan d", "select(", "sorted(", "order(", "compact(", "fold(", "table0[", "failing"];
    let sinks = ["rows (", "unnest (", "total (", "partition (", "aggregate (", "sort ("];
    for printed in primitives.into_iter().chain(sinks) {
        assert!(programs.contains(printed), "no sample's program has `{printed}`");
    }
}
