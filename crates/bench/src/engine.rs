//! Times segfuse itself.

use std::time::{Duration, Instant};

use segfuse::arrow::array::RecordBatch;
use segfuse::{Backend, Profile, Session};

use crate::Result;
use crate::digest::Digest;
use crate::memory::{bytes_of, with_host_peak};
use crate::workloads::Query;

/// One engine's time and answer.
#[derive(Clone, Debug)]
pub struct Timing {
    pub mode: String,
    pub ms: f64,
    pub digest: Digest,
}

pub struct Measured {
    pub timing: Timing,
    /// Spent compiling in the first run.
    pub compile_ms: f64,
    /// The most that the first run held beyond its table and its result, as a multiple of the table.
    pub extra_memory: Option<f64>,
    pub profile: Profile,
}

/// Where the table lies and the query runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    Cpu,
    GpuResident,
    GpuFromHost,
    AutoFromHost,
}

/// How many runs are timed, and which of them counts.
#[derive(Clone, Copy)]
pub enum Repeats {
    BestOf(usize),
    MedianOf(usize),
}

/// A session that holds one table, `t`.
pub struct Engine {
    session: Session,
    placement: Placement,
    table_bytes: u64,
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

impl Engine {
    pub fn load(batches: &[RecordBatch], placement: Placement, time_stages: bool) -> Result<Self> {
        let builder = Session::builder().backend(match placement {
            Placement::Cpu => Backend::Cpu,
            Placement::GpuResident | Placement::GpuFromHost => Backend::Gpu,
            Placement::AutoFromHost => Backend::Auto,
        });
        let session = if time_stages { builder.time_stages() } else { builder }.build()?;
        if matches!(placement, Placement::GpuFromHost | Placement::AutoFromHost) {
            session.register("t", batches.to_vec())?;
        } else {
            session.register("batches", batches.to_vec())?;
            session.execute("CREATE TABLE t AS SELECT * FROM batches")?;
        }
        Ok(Self { session, placement, table_bytes: bytes_of(batches) })
    }

    /// Of a single run.
    pub fn profile(&self, query: Query) -> Result<Profile> {
        Ok(self.session.execute(query.sql)?.profile().clone())
    }

    /// From SQL text to the result, after a warm-up.
    pub fn measure(&self, query: Query, repeats: Repeats) -> Result<Measured> {
        let stays = query.large && self.placement == Placement::GpuResident;
        let sql = if stays { format!("CREATE OR REPLACE TABLE answer AS {}", query.sql) } else { query.sql.to_owned() };
        let (first, host_peak) = with_host_peak(|| self.session.execute(&sql));
        let first = first?;
        let mut profile = first.profile().clone();
        let compile_ms = milliseconds(profile.compile_time());
        let peak = match ran_on(&profile, Backend::Gpu) {
            true => Some(profile.peak_device_bytes().saturating_sub(profile.bytes_to_device())),
            false => host_peak,
        };
        let answer = if stays { self.session.execute("SELECT * FROM answer")? } else { first }.into_batches();
        let extra_memory = peak.map(|peak| peak.saturating_sub(bytes_of(&answer)) as f64 / self.table_bytes as f64);
        let digest = Digest::of(&answer)?;
        drop(answer);

        let (runs, rank) = match repeats {
            Repeats::BestOf(runs) => (runs, 0),
            Repeats::MedianOf(runs) => (runs, runs / 2),
        };
        let mut times = vec![];
        for _ in 0..runs {
            let start = Instant::now();
            let outcome = self.session.execute(&sql)?;
            times.push(milliseconds(start.elapsed()));
            profile = outcome.profile().clone();
        }
        times.sort_by(f64::total_cmp);
        let mode = match (self.placement, ran_on(&profile, Backend::Cpu)) {
            (Placement::AutoFromHost, _) => self.session.sql(&sql)?.explain()?.lines().last().unwrap_or("").into(),
            // A row that quietly ran elsewhere would measure the wrong thing.
            (Placement::GpuResident | Placement::GpuFromHost, true) => "with a CPU stage".into(),
            _ => String::new(),
        };
        let timing = Timing { mode, ms: times[rank], digest };
        Ok(Measured { timing, compile_ms, extra_memory, profile })
    }
}

fn ran_on(profile: &Profile, backend: Backend) -> bool {
    profile.stages().iter().any(|stage| stage.backend() == backend)
}
