//! Times segfuse itself.

use std::time::Instant;

use segfuse::arrow::array::RecordBatch;
use segfuse::{Backend, Profile, Session};

use crate::Result;
use crate::digest::Digest;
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
    pub profile: Profile,
}

/// Where the table lies and the query runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    Cpu,
    GpuResident,
    GpuFromHost,
}

/// A session that holds one table, `t`.
pub struct Engine {
    session: Session,
    placement: Placement,
}

impl Engine {
    pub fn load(batches: &[RecordBatch], placement: Placement, time_stages: bool) -> Result<Self> {
        let builder = Session::builder().backend(if placement == Placement::Cpu { Backend::Cpu } else { Backend::Gpu });
        let session = if time_stages { builder.time_stages() } else { builder }.build()?;
        if placement == Placement::GpuFromHost {
            session.register("t", batches.to_vec())?;
        } else {
            session.register("batches", batches.to_vec())?;
            session.execute("CREATE TABLE t AS SELECT * FROM batches")?;
        }
        Ok(Self { session, placement })
    }

    /// From SQL text to the result: on the GPU the median of `repeats` after a warm-up, on the CPU the best.
    pub fn measure(&self, query: Query, repeats: usize) -> Result<Measured> {
        let stays = query.large && self.placement == Placement::GpuResident;
        let sql = if stays { format!("CREATE OR REPLACE TABLE answer AS {}", query.sql) } else { query.sql.to_owned() };
        let first = self.session.execute(&sql)?;
        let mut profile = first.profile().clone();
        let compile_ms = profile.compile_time().as_secs_f64() * 1e3;
        let answer = if stays { self.session.execute("SELECT * FROM answer")? } else { first };
        let digest = Digest::of(&answer.into_batches())?;

        let mut times = vec![];
        for _ in 0..repeats {
            let start = Instant::now();
            let outcome = self.session.execute(&sql)?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
            profile = outcome.profile().clone();
        }
        times.sort_by(f64::total_cmp);
        let ms = times[if self.placement == Placement::Cpu { 0 } else { repeats / 2 }];
        // A row that quietly ran elsewhere would measure the wrong thing.
        let on_cpu = profile.stages().iter().any(|stage| stage.backend() == Backend::Cpu);
        let mode = if on_cpu && self.placement != Placement::Cpu { "with a CPU stage" } else { "" };
        Ok(Measured { timing: Timing { mode: mode.into(), ms, digest }, compile_ms, profile })
    }
}
