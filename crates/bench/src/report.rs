//! Judges the rows against their targets, as JSON and as a table.

use serde_json::{Value, json};

use crate::engine::Timing;
use crate::name_of;
use crate::peers::Peer;
use crate::run::Row;
use crate::workloads::Bound;

impl Row {
    fn ms(&self) -> Option<f64> {
        self.segfuse.as_ref().map(|measured| measured.timing.ms)
    }

    fn fastest_rival(&self) -> Option<&(Peer, Timing)> {
        let rivals = self.peers.iter().filter(|(peer, _)| self.workload.suite.rivals().contains(peer));
        rivals.min_by(|(_, a), (_, b)| a.ms.total_cmp(&b.ms))
    }

    fn speed_up(&self) -> Option<f64> {
        Some(self.fastest_rival()?.1.ms / self.ms()?)
    }

    fn times(&self, base_ms: Option<f64>) -> Option<f64> {
        Some(self.ms()? / base_ms?)
    }

    fn extra_memory(&self) -> Option<f64> {
        self.segfuse.as_ref()?.extra_memory
    }

    fn peak_bytes(&self) -> Option<u64> {
        self.segfuse.as_ref()?.peak_bytes
    }

    fn agrees_with(&self, peer: &Timing) -> Option<bool> {
        Some(self.segfuse.as_ref()?.timing.digest.agrees(&peer.digest))
    }

    /// Every failure and disagreement.
    pub fn problems(&self) -> Vec<String> {
        let ours = self.segfuse.as_ref().map(|measured| &measured.timing.digest.0);
        let differing = self.peers.iter().filter(|(_, timing)| self.agrees_with(timing) == Some(false));
        let differences = differing.map(|(peer, timing)| {
            format!("{} answers {:?}, segfuse {:?}", name_of(*peer), timing.digest.0, ours.unwrap_or(&vec![]))
        });
        self.failures.iter().cloned().chain(differences).collect()
    }

    fn answer(&self) -> &'static str {
        match (self.ms(), self.peers.iter().all(|(_, timing)| self.agrees_with(timing) == Some(true))) {
            (None, _) => "FAILED",
            (_, false) => "DIFFERS",
            _ if self.peers.is_empty() => "unchecked",
            _ => "agrees",
        }
    }
}

struct Verdict {
    target: String,
    /// In the target's own unit; none if something that it needs was not measured.
    reached: Option<f64>,
    met: Option<bool>,
}

impl Verdict {
    fn of(bound: &Bound, row: &Row, rows: &[Row]) -> Self {
        let best_ms = row.fastest_rival().map(|(_, timing)| timing.ms);
        let (limit, unit, reached) = match bound {
            Bound::SpeedUp(limit) => (limit, "×", row.speed_up()),
            Bound::Reads(limit) => (limit, " reads", row.times(row.read_ms)),
            Bound::Copies(limit) => (limit, " copies", row.times(row.copy_ms)),
            Bound::Milliseconds(limit) => (limit, " ms", row.ms()),
            Bound::NearBest(limit, ms) => (limit, &*format!("× the better, or {ms} ms more,"), row.times(best_ms)),
            Bound::Compile(limit) => (limit, " ms compiling", row.cold.map(|cold| cold.first.compile_ms)),
            Bound::NoRecompile => (&0.0, " ms compiling again", row.cold.map(|cold| cold.second.compile_ms)),
            Bound::ExtraMemory(limit) => (limit, "× memory", row.extra_memory()),
            Bound::Peak(limit, overhead) => {
                let multiple = |(peak, limit): (u64, u64)| peak.saturating_sub(*overhead) as f64 / limit as f64;
                (limit, "× the limit", row.peak_bytes().zip(row.workload.limit).map(multiple))
            }
            Bound::Times(limit, unit, name) => {
                let base = rows.iter().find(|r| r.workload.suite == row.workload.suite && r.workload.name == *name);
                (limit, *unit, row.times(base.and_then(Row::ms)))
            }
        };
        let within = |reached: f64| match bound {
            Bound::SpeedUp(_) => reached >= *limit,
            Bound::NearBest(_, ms) => reached <= *limit || best_ms.is_some_and(|best| (reached - 1.0) * best <= *ms),
            _ => reached <= *limit,
        };
        let met = reached.map(|reached| within(reached) && row.answer() != "DIFFERS");
        Self { target: format!("{}{unit}", (limit * 100.0).round() / 100.0), reached, met }
    }

    fn json(&self) -> Value {
        json!({ "target": self.target, "reached": self.reached, "met": self.met })
    }

    fn text(&self) -> String {
        match self.met.zip(self.reached) {
            Some((true, reached)) => format!("{} met ({reached:.2})", self.target),
            Some((false, reached)) => format!("{} MISSED ({reached:.2})", self.target),
            None => format!("{} not measured", self.target),
        }
    }
}

pub fn json(rows: &[Row]) -> Value {
    let row_json = |row: &Row| {
        let verdict = |bound| Verdict::of(bound, row, rows).json();
        let peers = row.peers.iter().map(|(peer, timing)| {
            json!({ "name": name_of(*peer), "mode": timing.mode, "ms": timing.ms, "agrees": row.agrees_with(timing) })
        });
        json!({
            "suite": name_of(row.workload.suite),
            "workload": row.workload.name,
            "sql": row.workload.query.sql,
            "values": row.workload.data.size,
            "ms": row.ms(),
            "compile_ms": row.segfuse.as_ref().map(|measured| measured.compile_ms),
            "extra_memory": row.extra_memory(),
            "peak_bytes": row.peak_bytes(),
            "cold": row.cold.map(|cold| json!({ "first": cold.first.json(), "second": cold.second.json() })),
            "fastest_peer": row.fastest_rival().map(|(peer, _)| name_of(*peer)),
            "speed_up": row.speed_up(),
            "read_ms": row.read_ms,
            "copy_ms": row.copy_ms,
            "peers": peers.collect::<Value>(),
            "answer": row.answer(),
            "floor": row.workload.floor.as_ref().map(verdict),
            "tuned": row.workload.tuned.iter().map(verdict).collect::<Value>(),
            "problems": row.problems(),
            "profile": row.segfuse.as_ref().and_then(|measured| measured.profile.as_ref()).map(segfuse_cli::profile_json),
        })
    };
    rows.iter().map(row_json).collect()
}

/// A Markdown table for each suite, without the columns that it leaves empty.
pub fn tables(rows: &[Row]) -> String {
    let suites = rows.chunk_by(|a, b| a.workload.suite == b.workload.suite).map(|suite| {
        let cells: Vec<_> = suite.iter().map(|row| cells(row, rows)).collect();
        let columns = (0..cells[0].len()).filter(|column| cells.iter().any(|row| !row[*column].1.is_empty()));
        let mut lines = vec![String::from("|"); suite.len() + 2];
        for column in columns {
            let texts: Vec<_> =
                [cells[0][column].0, ""].into_iter().chain(cells.iter().map(|row| &*row[column].1)).collect();
            let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
            for (index, (line, text)) in lines.iter_mut().zip(texts).enumerate() {
                *line += &if index == 1 { format!("{}|", "-".repeat(width + 2)) } else { format!(" {text:width$} |") };
            }
        }
        format!("\n## {}\n\n{}\n", name_of(suite[0].workload.suite), lines.join("\n"))
    });
    suites.collect()
}

fn cells(row: &Row, rows: &[Row]) -> Vec<(&'static str, String)> {
    let number = |value: Option<f64>| {
        let decimals = |value: f64| (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
        value.map_or(String::new(), |value| format!("{value:.*}", decimals(value)))
    };
    let verdicts =
        |bounds: &[Bound]| bounds.iter().map(|b| Verdict::of(b, row, rows).text()).collect::<Vec<_>>().join("; ");
    let rival = row.fastest_rival();
    let others = row.peers.iter().filter(|(peer, _)| row.workload.suite.rivals().contains(peer));
    let others = others.filter(|(peer, _)| rival.is_some_and(|(fastest, _)| fastest != peer));
    let timed = |(peer, timing): &(Peer, Timing)| format!("{} {}", name_of(*peer), number(Some(timing.ms)));
    vec![
        ("workload", row.workload.name.clone()),
        ("segfuse, ms", number(row.ms())),
        ("fastest peer, ms", rival.map(timed).unwrap_or_default()),
        ("speed-up", number(row.speed_up())),
        ("reads", number(row.times(row.read_ms))),
        ("extra memory", number(row.extra_memory())),
        ("peak, MB", number(row.workload.limit.and(row.peak_bytes()).map(|bytes| bytes as f64 / 1e6))),
        ("opening, ms", number(row.cold.map(|cold| cold.first.open_ms))),
        ("first query, ms", number(row.cold.map(|cold| cold.first.query_ms))),
        ("in a second process, ms", number(row.cold.map(|cold| cold.second.query_ms))),
        ("floor", verdicts(row.workload.floor.as_slice())),
        ("tuned", verdicts(&row.workload.tuned)),
        ("other peers, ms", others.map(timed).collect::<Vec<_>>().join(", ")),
        ("compile, ms", number(row.segfuse.as_ref().map(|measured| measured.compile_ms).filter(|ms| *ms > 0.0))),
        ("answer", row.answer().into()),
        ("note", row.segfuse.as_ref().map(|measured| measured.timing.mode.clone()).unwrap_or_default()),
    ]
}
