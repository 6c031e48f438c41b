//! Runs the workloads: segfuse and the CPU peers table by table, then CUB, which was being built meanwhile.

use std::path::Path;

use crate::cold::Cold;
use crate::data::{Dataset, Shape};
use crate::engine::{Engine, Measured, Placement, Repeats, Timing};
use crate::peers::Peer;
use crate::peers::cub::Cub;
use crate::peers::python::PythonPeer;
use crate::table::Table;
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
        self.workload.placement == Placement::GpuResident
    }

    fn repeats(&self, arguments: &Arguments) -> Repeats {
        match self.workload.placement.on_gpu() {
            true => Repeats::MedianOf(arguments.repeats.get()),
            false => Repeats::BestOf(CPU_REPEATS),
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

/// The rows in groups that share a `key`.
fn grouped<'a, K: PartialEq>(rows: impl IntoIterator<Item = &'a mut Row>, key: fn(&Row) -> K) -> Vec<Vec<&'a mut Row>> {
    let mut groups: Vec<Vec<&mut Row>> = vec![];
    for row in rows {
        match groups.iter_mut().find(|group| key(group[0]) == key(row)) {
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
    for mut rows in grouped(rows, |row| row.workload.data) {
        let table = Table::new(rows[0].workload.data);
        // These come first, so that `auto` finds its kernels compiled.
        for (peer, placement) in [(Peer::SegfuseCpu, Placement::Cpu), (Peer::SegfuseGpu, Placement::GpuFromHost)] {
            for row in rows.iter_mut().filter(|row| row.wants(peer) && arguments.allows(peer)) {
                let is_witness = row.workload.suite.witness() == Some(peer);
                let repeats = if is_witness { Repeats::BestOf(1) } else { row.repeats(arguments) };
                let engine = Engine::load(&table, placement, None, false);
                let measured = engine.and_then(|engine| engine.measure(row.workload.query, repeats));
                row.record(peer, measured.map(|measured| Some(measured.timing)));
            }
        }
        for rows in grouped(rows.iter_mut().map(|row| &mut **row), |row| (row.workload.placement, row.workload.limit)) {
            run_segfuse(rows, &table, arguments);
        }
        for mut rows in grouped(rows, |row| row.workload.placement.extension()) {
            python_peers.iter().for_each(|peer| run_python(&mut rows, &table, *peer, &arguments.python));
        }
    }
}

/// The rows have one placement and limit.
fn run_segfuse(rows: Vec<&mut Row>, table: &Table, arguments: &Arguments) {
    let mut engine = None;
    for row in rows {
        let (Workload { query, limit, .. }, repeats) = (row.workload.clone(), row.repeats(arguments));
        let measured = match row.workload.placement {
            Placement::Command(extension) => {
                table.file(extension).and_then(|it| it.measure_command(query, limit, repeats))
            }
            placement => shared(&mut engine, || Engine::load(table, placement, limit, arguments.profile))
                .and_then(|engine| engine.measure(query, repeats)),
        };
        row.segfuse = row.note("segfuse", measured);

        let outcome = row.segfuse.as_ref().map_or_else(|| row.failures.concat(), |m| format!("{:.3} ms", m.timing.ms));
        eprintln!("{} {}: {outcome}", name_of(row.workload.suite), row.workload.name);
        let profile = row.segfuse.iter().filter(|_| arguments.profile).flat_map(|measured| &measured.profile);
        for stage in profile.flat_map(|profile| profile.stages()) {
            let (kind, backend, ms) = (stage.kind(), stage.backend(), stage.time().as_secs_f64() * 1e3);
            let (launches, waits, strategies) =
                (stage.kernel_launches(), stage.host_syncs(), stage.strategies().join(", "));
            eprintln!("    {kind} on {backend}: {ms:.3} ms, {launches} launches, {waits} waits [{strategies}]");
        }
    }
}

/// The rows read one kind of file, or none. Those with one query share the peer's time.
fn run_python(rows: &mut [&mut Row], table: &Table, peer: Peer, python: &Path) {
    let mut server = None;
    let wanting = rows.iter_mut().map(|row| &mut **row).filter(|row| row.wants(peer));
    for rows in grouped(wanting, |row| row.workload.query.name) {
        let Workload { query, placement, .. } = rows[0].workload;
        let start = || PythonPeer::start(python, peer, table.file(placement.extension().unwrap_or("arrow"))?.path());
        let timing = shared(&mut server, start).and_then(|server| server.measure(query, CPU_REPEATS));
        if let Ok(Some(timing)) = &timing {
            eprintln!("    {} {}: {:.3} ms", name_of(peer), query.name, timing.ms);
        }
        for row in rows {
            row.record(peer, timing.as_ref().cloned().map_err(|error| error.to_string().into()));
        }
    }
}

pub fn run_cub(rows: &mut [Row], program: &Path, repeats: usize) {
    let mut cub = None;
    let mut measure = |data, query| {
        let timing = shared(&mut cub, || Cub::start(program)).and_then(|cub| cub.measure(data, query, repeats));
        timing.inspect_err(|_| cub = None)
    };
    let on_gpu = rows.iter_mut().filter(|row| row.workload.placement.on_gpu());
    for row in grouped(on_gpu, |row| row.workload.data).into_iter().flatten() {
        let data = row.workload.data;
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
    share_fastest_reads(rows);
}

/// A read can be a fifth slower after some of the peer's queries, which would flatter their rows.
fn share_fastest_reads(rows: &mut [Row]) {
    let of_equal_bytes = |row: &Row| {
        let Dataset { shape, size, values } = row.workload.data;
        (matches!(shape, Shape::Keys(_)), size, values)
    };
    for rows in grouped(rows.iter_mut().filter(|row| row.read_ms.is_some()), of_equal_bytes) {
        let fastest = rows.iter().filter_map(|row| row.read_ms).reduce(f64::min);
        rows.into_iter().for_each(|row| row.read_ms = fastest);
    }
}
