//! Plans as text.

use std::time::Duration;

use segfuse_cuda::Counters;
use segfuse_planner::{Run, Scan, SideTable, Step};

use crate::placement::Placement;
use crate::prepared::Prepared;
use crate::{Backend, ExplainFormat, Profile, Result, StageProfile};

impl Prepared<'_> {
    pub fn explain(&self, format: ExplainFormat) -> Result<String> {
        match format {
            ExplainFormat::Cuda => self.cuda_source(),
            _ => Ok(self.describe(&self.placement(), |_, step| match step {
                Step::Run(run) if format == ExplainFormat::Programs => program(run),
                _ => vec![],
            })),
        }
    }

    /// The plan, with what each stage cost when it ran.
    pub fn explain_run(&self, placement: &Placement, profile: &Profile, rows: usize) -> String {
        let costs =
            |index, _: &Step| profile.stages.iter().filter(|stage| stage.step == index).map(stage_cost).collect();
        let total = cost(profile.total_time, placement.backend, profile.counters);
        format!("{}{} in {total}\n", self.describe(placement, costs), count(rows, "row"))
    }

    /// A numbered paragraph for each step, which ends in its `details`.
    fn describe(&self, placement: &Placement, details: impl Fn(usize, &Step) -> Vec<String>) -> String {
        let mut text = String::new();
        for (index, step) in self.plan.steps.iter().enumerate() {
            let (heading, fused) = match step {
                Step::Scan(scan) => (self.scan_heading(scan), &[][..]),
                Step::Constants { rows, .. } => (format!("constants ({})", count(*rows, "row")), &[][..]),
                Step::Join { left, right, fused, .. } => {
                    (format!("join on {}, of steps {} and {}", placement.backend, left + 1, right + 1), &fused[..])
                }
                Step::Concat { inputs } => {
                    let inputs: Vec<_> = inputs.iter().map(|input| (input + 1).to_string()).collect();
                    (format!("the rows of steps {}", inputs.join(", ")), &[][..])
                }
                Step::Run(run) => (stage_heading(index, run, placement.backend), &run.fused[..]),
            };
            text += &format!("{}. {}\n", index + 1, printable(&heading));
            text.extend(fused.iter().chain(&details(index, step)).map(|line| format!("     {}\n", printable(line))));
        }
        text + &format!("{placement}\n")
    }

    fn scan_heading(&self, scan: &Scan) -> String {
        let contents = &self.tables[scan.table.id];
        let residence = if contents.is_resident() { ", on the gpu" } else { "" };
        format!("{scan}: {}{residence}", count(contents.rows(), "row"))
    }

    fn cuda_source(&self) -> Result<String> {
        let mut text = String::new();
        for (index, step) in self.plan.steps.iter().enumerate() {
            let Step::Run(run) = step else { continue };
            for (name, source) in segfuse_cuda::sources(&run.stage)? {
                text += &format!("// Step {}, {}: {name}\n{}\n\n", index + 1, run.stage.kind(), source.trim_end());
            }
        }
        Ok(text)
    }
}

/// Names the stage's inputs, unless the only one is the step before.
fn stage_heading(index: usize, run: &Run, backend: Backend) -> String {
    let mut heading = format!("{} on {backend}", run.stage.kind());
    if run.input + 1 != index {
        heading += &format!(", from step {}", run.input + 1);
    }
    for table in &run.tables {
        if let SideTable::Column { step, .. } = table {
            heading += &format!(", with step {}", step + 1);
        }
    }
    heading
}

fn program(run: &Run) -> Vec<String> {
    let parameters = run.parameters.iter().enumerate().map(|(index, value)| format!("| ${index} = {value}"));
    parameters.chain(run.stage.to_string().lines().map(|line| format!("| {line}"))).collect()
}

fn stage_cost(stage: &StageProfile) -> String {
    let strategies =
        if stage.strategies.is_empty() { String::new() } else { format!(" ({})", stage.strategies.join(", ")) };
    format!("= {}{strategies}", cost(stage.time, stage.backend, stage.counters))
}

fn cost(time: Duration, backend: Backend, counters: Counters) -> String {
    let milliseconds = |time: Duration| format!("{:.3} ms", time.as_secs_f64() * 1e3);
    let mut parts = vec![milliseconds(time)];
    if backend == Backend::Gpu {
        let Counters { compile_time, kernel_launches, host_syncs, bytes_to_device, bytes_to_host, .. } = counters;
        parts.extend([count(kernel_launches as usize, "kernel"), count(host_syncs as usize, "wait")]);
        let moved = [(bytes_to_device, "up"), (bytes_to_host, "down")].into_iter().filter(|(bytes, _)| *bytes > 0);
        parts.extend(moved.map(|(bytes, way)| format!("{} {way}", count(bytes as usize, "byte"))));
        parts.extend((!compile_time.is_zero()).then(|| format!("{} compiling", milliseconds(compile_time))));
    }
    parts.join(", ")
}

/// Such as `1 row` or `12,000 rows`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {noun}{}", groups.join(","), if number == 1 { "" } else { "s" })
}

/// Names and literals may hold anything, and a plan is printed as it is.
fn printable(line: &str) -> String {
    line.replace(char::is_control, " ")
}
