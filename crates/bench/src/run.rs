//! Runs the workloads: segfuse and the CPU peers table by table, then CUB, which was being built meanwhile.

use std::path::Path;

use segfuse::arrow::array::RecordBatch;
use segfuse::output::OutputFile;

use crate::cold::Cold;
use crate::engine::{Engine, Measured, Placement, Repeats, Timing};
use crate::peers::Peer;
use crate::peers::cub::Cub;
use crate::peers::python::PythonPeer;
use crate::workloads::{Suite, Workload};
use crate::{Arguments, Result, name_of};

const CPU_REPEATS: usize = 3;

/// A workload, and all that was measured of it.
pub struct Row {
    pub workload: Workload,
    pub segfuse: Option<Measured>,
    pub peers: Vec<(Peer, Timing)>,
    /// One read of the input on the device, and one copy of it from pinned memory.
    pub read_ms: Option<f64>,
    pub copy_ms: Option<f64>,
    pub cold: Option<Cold>,
    pub failures: Vec<String>,
}

impl Row {
    pub fn new(workload: Workload) -> Self {
        Self { workload, segfuse: None, peers: vec![], read_ms: None, copy_ms: None, cold: None, failures: vec![] }
    }

    pub fn wants(&self, peer: Peer) -> bool {
        self.workload.suite.rivals().contains(&peer) || self.workload.suite.witness() == Some(peer)
    }

    pub fn is_resident(&self) -> bool {
        self.placement() == Placement::GpuResident
    }

    fn placement(&self) -> Placement {
        match self.workload.suite {
            Suite::Host | Suite::Cold => Placement::GpuFromHost,
            Suite::Crossover => Placement::AutoFromHost,
            suite if suite.on_gpu() => Placement::GpuResident,
            _ => Placement::Cpu,
        }
    }

    fn repeats(&self, arguments: &Arguments) -> Repeats {
        match self.workload.suite {
            Suite::Cpu | Suite::H2o => Repeats::BestOf(CPU_REPEATS),
            _ => Repeats::MedianOf(arguments.repeats.get()),
        }
    }

    /// Keeps a failure with the row, so that the run can go on.
    fn note<T>(&mut self, who: &str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.failures.push(format!("{who}: {error}"))).ok()
    }

    fn record(&mut self, peer: Peer, outcome: Result<Option<Timing>>) {
        let timing = self.note(&name_of(peer), outcome).flatten();
        self.peers.extend(timing.map(|timing| (peer, timing)));
    }
}

/// The rows in groups that share a table.
fn by_table<'a>(rows: impl IntoIterator<Item = &'a mut Row>) -> Vec<Vec<&'a mut Row>> {
    let mut groups: Vec<Vec<&mut Row>> = vec![];
    for row in rows {
        match groups.iter_mut().find(|group| group[0].workload.data == row.workload.data) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups
}

/// What `make` gave when first asked, or its failure again.
fn shared<T>(slot: &mut Option<Result<T>>, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    slot.get_or_insert_with(make).as_mut().map_err(|error| error.to_string().into())
}

pub fn run_cold(rows: &mut [Row], scale: f64) {
    for row in rows.iter_mut().filter(|row| row.workload.suite == Suite::Cold) {
        row.cold = row.note("a new process", Cold::measure(&row.workload, scale));
    }
}

pub fn run_on_host_tables(rows: Vec<&mut Row>, python_peers: &[Peer], arguments: &Arguments) {
    for mut rows in by_table(rows) {
        let batches = rows[0].workload.data.batches();
        // These come first, so that `auto` finds its kernels compiled.
        for (peer, placement) in [(Peer::SegfuseCpu, Placement::Cpu), (Peer::SegfuseGpu, Placement::GpuFromHost)] {
            for row in rows.iter_mut().filter(|row| row.wants(peer) && arguments.allows(peer)) {
                let is_witness = row.workload.suite.witness() == Some(peer);
                let repeats = if is_witness { Repeats::BestOf(1) } else { row.repeats(arguments) };
                let engine = Engine::load(&batches, placement, false);
                let measured = engine.and_then(|engine| engine.measure(row.workload.query, repeats));
                row.record(peer, measured.map(|measured| Some(measured.timing)));
            }
        }
        for placement in [Placement::GpuResident, Placement::GpuFromHost, Placement::AutoFromHost, Placement::Cpu] {
            run_segfuse(&mut rows, &batches, placement, arguments);
        }
        run_python(&mut rows, &batches, python_peers, &arguments.python);
    }
}

fn run_segfuse(rows: &mut [&mut Row], batches: &[RecordBatch], placement: Placement, arguments: &Arguments) {
    let mut engine = None;
    for row in rows.iter_mut().filter(|row| row.placement() == placement) {
        let engine = shared(&mut engine, || Engine::load(batches, placement, arguments.profile));
        let measured = engine.and_then(|engine| engine.measure(row.workload.query, row.repeats(arguments)));
        row.segfuse = row.note("segfuse", measured);

        let outcome = row.segfuse.as_ref().map_or_else(|| row.failures.concat(), |m| format!("{:.3} ms", m.timing.ms));
        eprintln!("{} {}: {outcome}", name_of(row.workload.suite), row.workload.name);
        for stage in row.segfuse.iter().filter(|_| arguments.profile).flat_map(|measured| measured.profile.stages()) {
            let (kind, backend, ms) = (stage.kind(), stage.backend(), stage.time().as_secs_f64() * 1e3);
            let (launches, waits, strategies) =
                (stage.kernel_launches(), stage.host_syncs(), stage.strategies().join(", "));
            eprintln!("    {kind} on {backend}: {ms:.3} ms, {launches} launches, {waits} waits [{strategies}]");
        }
    }
}

fn run_python(rows: &mut [&mut Row], batches: &[RecordBatch], peers: &[Peer], python: &Path) {
    let write_table = || {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("table.arrow");
        OutputFile::create(&path)?.write(&batches[0].schema(), batches)?;
        Ok((folder, path))
    };
    let mut table = None;
    for peer in peers {
        let mut server = None;
        for row in rows.iter_mut().filter(|row| row.wants(*peer)) {
            let server = shared(&mut server, || PythonPeer::start(python, *peer, &shared(&mut table, write_table)?.1));
            let timing = server.and_then(|server| server.measure(row.workload.query, CPU_REPEATS));
            row.record(*peer, timing);
        }
    }
}

pub fn run_cub(rows: &mut [Row], program: &Path, repeats: usize) {
    let mut cub = None;
    for row in by_table(rows).into_iter().flatten().filter(|row| row.workload.suite.on_gpu()) {
        let data = row.workload.data;
        let mut measure = |data, query| {
            let timing = shared(&mut cub, || Cub::start(program)).and_then(|cub| cub.measure(data, query, repeats));
            timing.inspect_err(|_| cub = None)
        };
        if row.wants(Peer::Cub) {
            let timing = measure(data, row.workload.query.name);
            row.record(Peer::Cub, timing.map(Some));
        }
        match row.workload.suite {
            Suite::Host => row.copy_ms = row.note("cub", measure(data, "copy")).map(|timing| timing.ms),
            Suite::Gpu | Suite::Keys => row.read_ms = row.note("cub", measure(data, "read")).map(|timing| timing.ms),
            _ => {}
        }
    }
}
