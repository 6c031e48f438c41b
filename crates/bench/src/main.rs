//! Times segfuse beside its peers on the same data, checks that they agree, and holds the times to their targets.

mod cold;
mod data;
mod digest;
mod engine;
mod files;
mod memory;
mod peers;
mod report;
mod run;
mod service;
mod table;
mod workloads;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use segfuse::Backend;
use serde_json::{Map, Value, json};

use crate::peers::{Peer, cub, python};
use crate::run::Row;
use crate::workloads::{Bound, Suite, Workload};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Times segfuse beside its peers. Exits with 1 if a row fails or an answer differs; a missed target is only reported.
#[derive(Parser)]
struct Arguments {
    /// [default: cpu, h2o and relational, and with a GPU also gpu and host]
    #[arg(long, value_delimiter = ',')]
    suite: Vec<Suite>,
    /// Only workloads whose name contains one of these
    #[arg(long, value_delimiter = ',', value_name = "TEXT")]
    only: Vec<String>,
    /// With no value, none [default: all that are installed]
    #[arg(long, value_delimiter = ',', num_args = 0..)]
    peers: Option<Vec<Peer>>,
    /// Multiplies the tables' sizes and the two larger key counts; H2O's table has 10M rows from 0.1 up
    #[arg(long, default_value = "1", value_parser = scale)]
    scale: f64,
    /// Timed runs of each GPU row, of which the median counts; CPU rows take the best of three
    #[arg(long, default_value = "11")]
    repeats: NonZeroUsize,
    /// Prints each stage's time, launches and strategies; timing stages costs a little itself
    #[arg(long)]
    profile: bool,
    /// Also writes the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// A Python with the packages of crates/bench/peers/requirements.txt
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Where the compiled CUB peer is kept
    #[arg(long, default_value = "target/bench-cache", value_name = "FOLDER")]
    cache: PathBuf,
    /// The CUB peer, if it was built from crates/bench/peers/cub.cu beforehand
    #[arg(long, value_name = "PROGRAM")]
    cub: Option<PathBuf>,
    /// In place of suites: memory over 10,000 varied queries, and the wait for a cancelled one
    #[arg(long, value_name = "BACKEND", value_parser = ["cpu", "gpu"], exclusive = true)]
    service: Option<String>,
    /// Only prints what the first run of this workload of the cold suite costs
    #[arg(long, hide = true)]
    cold_child: Option<String>,
}

/// The peers count values in 32 bits.
fn scale(text: &str) -> Result<f64> {
    Ok(text.parse().ok().filter(|scale| (1e-4..=10.0).contains(scale)).ok_or("expected a number from 0.0001 to 10")?)
}

/// The name that the command line gives `value`.
fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl Arguments {
    fn allows(&self, peer: Peer) -> bool {
        self.peers.as_ref().is_none_or(|peers| peers.contains(&peer))
    }

    /// The chosen workloads, and those that their targets are measured against.
    fn workloads(&self) -> Vec<Workload> {
        let mut suites = self.suite.clone();
        if suites.is_empty() {
            suites = vec![Suite::Gpu, Suite::Host, Suite::Cpu, Suite::H2o, Suite::Relational];
        }
        let mut all: Vec<_> = suites.iter().flat_map(|suite| suite.workloads(self.scale)).collect();
        // Where rows for the CPU were asked for too, those for a GPU that is absent are left out.
        let on_gpu = |workload: &Workload| workload.placement.on_gpu();
        if all.iter().any(on_gpu) && !all.iter().all(on_gpu) && segfuse::gpu_name().is_err() {
            all.retain(|workload| !on_gpu(workload));
        }
        let chosen =
            |workload: &Workload| self.only.is_empty() || self.only.iter().any(|text| workload.name.contains(text));
        let is_base = |base: &Workload| {
            let bounds =
                all.iter().filter(|other| chosen(other) && other.suite == base.suite).flat_map(|other| &other.tuned);
            bounds.into_iter().any(|bound| matches!(bound, Bound::Times(_, _, name) if *name == base.name))
        };
        all.iter().filter(|workload| chosen(workload) || is_base(workload)).cloned().collect()
    }

    /// The Python peers that some row wants and that are installed, with their versions.
    fn python_peers(&self, rows: &[Row]) -> Vec<(Peer, String)> {
        let wanted =
            |peer: &&Peer| self.allows(**peer) && rows.iter().any(|row| row.workload.suite.rivals().contains(peer));
        let installed = Suite::Cpu.rivals().iter().filter(wanted).filter_map(|peer| {
            let version = python::version(&self.python, *peer);
            if version.is_none() {
                eprintln!("no peer {}: {} cannot import it and pyarrow", name_of(*peer), self.python.display());
            }
            Some((*peer, version?))
        });
        installed.collect()
    }
}

fn processor() -> Option<String> {
    let info = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    Some(info.lines().find(|line| line.starts_with("model name"))?.split_once(':')?.1.trim().to_owned())
}

fn benchmark(arguments: &Arguments) -> Result<bool> {
    if let Some(backend) = &arguments.service {
        return service::report(if backend == "gpu" { Backend::Gpu } else { Backend::Cpu }).map(|()| true);
    }
    if let Some(name) = &arguments.cold_child {
        let workload = Suite::Cold.workloads(arguments.scale).into_iter().find(|workload| workload.name == *name);
        println!("{}", cold::Start::measure(&workload.ok_or("the cold suite has no such workload")?)?.json());
        return Ok(true);
    }
    let mut rows: Vec<_> = arguments.workloads().into_iter().map(Row::new).collect();
    if rows.is_empty() {
        return Err("no workload of these suites has such a name".into());
    }
    // Before this process opens the GPU, which would wake it for the others.
    run::run_cold(&mut rows, arguments.scale);
    let gpu = rows.iter().any(|row| row.workload.placement.on_gpu()).then(segfuse::gpu_name).transpose()?;
    let (python_peers, versions): (Vec<_>, Vec<_>) = arguments.python_peers(&rows).into_iter().unzip();

    let wants_cub = arguments.allows(Peer::Cub) && rows.iter().any(|row| row.wants(Peer::Cub));
    let (cache, prebuilt) = (arguments.cache.clone(), arguments.cub.clone());
    let build = |gpu: String| std::thread::spawn(move || prebuilt.map_or_else(|| cub::build(&cache, &gpu), Ok));
    let nvcc = gpu.clone().filter(|_| wants_cub).map(build);
    // Rows that use every core wait until nvcc is done.
    let (resident, others): (Vec<_>, Vec<_>) =
        rows.iter_mut().partition(|row| row.is_resident() && !row.wants(Peer::Duckdb));
    run::run_on_host_tables(resident, &python_peers, arguments);
    let cub = nvcc.map(|nvcc| nvcc.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    run::run_on_host_tables(others, &python_peers, arguments);
    match cub.transpose() {
        Ok(program) => program.iter().for_each(|program| run::run_cub(&mut rows, program, arguments.repeats.get())),
        Err(error) => eprintln!("no peer cub: {error}"),
    }

    let versions: Map<_, _> =
        python_peers.into_iter().map(name_of).zip(versions.into_iter().map(Value::from)).collect();
    let machine = json!({ "cpu": processor(), "threads": rayon::current_num_threads(), "gpu": gpu });
    let setting = json!({ "machine": machine, "scale": arguments.scale, "peers": versions });
    print!("{setting}\n{}", report::tables(&rows));
    for row in &rows {
        let (suite, name) = (name_of(row.workload.suite), &row.workload.name);
        row.problems().iter().for_each(|problem| println!("\n{suite} {name}: {problem}"));
    }
    if let Some(path) = &arguments.json {
        let mut results = setting;
        results["rows"] = report::json(&rows);
        std::fs::write(path, format!("{results:#}\n"))
            .map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    }
    Ok(rows.iter().all(|row| row.problems().is_empty()))
}

fn main() -> ExitCode {
    if std::env::var_os(files::PLAY_THE_COMMAND).is_some() {
        return files::play_the_command();
    }
    let sound = benchmark(&Arguments::parse()).inspect_err(|error| eprintln!("error: {error}"));
    if matches!(sound, Ok(true)) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
