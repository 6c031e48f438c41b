//! Times segfuse itself.

use std::time::{Duration, Instant};

use segfuse::{Backend, Profile, Session, SessionBuilder};

use crate::Result;
use crate::digest::Digest;
use crate::memory::{bytes_of, with_host_peak};
use crate::table::Table;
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
    /// The most that the command's process held, or a query on the GPU.
    pub peak_bytes: Option<u64>,
    pub profile: Option<Profile>,
}

/// Where the table lies and the query runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    Cpu,
    GpuResident,
    GpuFromHost,
    GpuFromParquet,
    AutoFromHost,
    /// The command, on a file with this extension.
    Command(&'static str),
}

impl Placement {
    pub fn on_gpu(self) -> bool {
        !matches!(self, Self::Cpu | Self::Command(_))
    }

    /// That of the file from which the table is read, if it is.
    pub fn extension(self) -> Option<&'static str> {
        match self {
            Self::GpuFromParquet => Some("parquet"),
            Self::Command(extension) => Some(extension),
            _ => None,
        }
    }
}

/// How many runs are timed, and which of them counts.
#[derive(Clone, Copy)]
pub enum Repeats {
    BestOf(usize),
    MedianOf(usize),
}

impl Repeats {
    /// In milliseconds. What `run` gives is dropped outside the time.
    pub fn time<T>(self, mut run: impl FnMut() -> Result<T>) -> Result<f64> {
        let (runs, rank) = match self {
            Self::BestOf(runs) => (runs, 0),
            Self::MedianOf(runs) => (runs, runs / 2),
        };
        let timed = |_| {
            let start = Instant::now();
            run().map(|_result| milliseconds(start.elapsed()))
        };
        let mut times = (0..runs).map(timed).collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        Ok(times[rank])
    }
}

/// A session that holds a table `t`, and for a table with keys their lookup table `d`.
pub struct Engine {
    session: Session,
    placement: Placement,
    table_bytes: u64,
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

impl Engine {
    /// `limit` is on the GPU's memory.
    pub fn load(table: &Table, placement: Placement, limit: Option<u64>, time_stages: bool) -> Result<Self> {
        let builder = Session::builder().backend(match placement {
            Placement::AutoFromHost => Backend::Auto,
            _ if placement.on_gpu() => Backend::Gpu,
            _ => Backend::Cpu,
        });
        let builder = limit.into_iter().fold(builder, SessionBuilder::gpu_memory_limit);
        let session = if time_stages { builder.time_stages() } else { builder }.build()?;
        let lookup = table.lookup.iter().map(|lookup| ("d", vec![lookup.clone()]));
        for (name, batches) in lookup.chain([("t", table.batches.clone())]) {
            match placement {
                Placement::GpuFromParquet if name == "t" => {
                    session.register_file(name, table.file("parquet")?.path())?
                }
                Placement::Cpu | Placement::GpuResident => {
                    session.register("batches", batches)?;
                    session.execute(&format!("CREATE TABLE {name} AS SELECT * FROM batches"))?;
                }
                _ => session.register(name, batches)?,
            }
        }
        Ok(Self { session, placement, table_bytes: bytes_of(&table.batches) })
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
        let profile = first.profile().clone();
        let compile_ms = milliseconds(profile.compile_time());
        let peak = match ran_on(&profile, Backend::Gpu) {
            true => Some(profile.peak_device_bytes().saturating_sub(profile.bytes_to_device())),
            false => host_peak,
        };
        let answer = if stays { self.session.execute("SELECT * FROM answer")? } else { first }.into_batches();
        let extra_memory = peak.map(|peak| peak.saturating_sub(bytes_of(&answer)) as f64 / self.table_bytes as f64);
        let digest = Digest::of(&answer, query.layout)?;
        drop(answer);

        let ms = repeats.time(|| Ok(self.session.execute(&sql)?))?;
        let profile = self.session.execute(&sql)?.profile().clone();
        if let Some(warning) = profile.warnings().first() {
            return Err(warning.to_string().into());
        }
        let peak_bytes = ran_on(&profile, Backend::Gpu).then(|| profile.peak_device_bytes());
        let mode = match (self.placement, ran_on(&profile, Backend::Cpu)) {
            (Placement::AutoFromHost, _) => self.session.sql(&sql)?.explain()?.lines().last().unwrap_or("").into(),
            // A row that quietly ran elsewhere would measure the wrong thing.
            (placement, true) if placement.on_gpu() => "with a CPU stage".into(),
            _ => String::new(),
        };
        Ok(Measured {
            timing: Timing { mode, ms, digest },
            compile_ms,
            extra_memory,
            peak_bytes,
            profile: Some(profile),
        })
    }
}

fn ran_on(profile: &Profile, backend: Backend) -> bool {
    profile.stages().iter().any(|stage| stage.backend() == backend)
}
