//! Plans as text.

mod graphviz;

use std::time::Duration;

use segfuse_cuda::Counters;
pub(crate) use segfuse_io::count;
use segfuse_ir::printable;
use segfuse_planner::{Run, Scan, SideTable, Step};

use crate::placement::Placement;
use crate::prepared::Prepared;
use crate::{Backend, ExplainFormat, Profile, Result, StageProfile};

/// A step, as both the text and the picture show it.
struct Paragraph<'a> {
    heading: String,
    /// None for a step that only brings rows in.
    backend: Option<Backend>,
    inputs: Vec<(usize, Role)>,
    fused: &'a [String],
}

/// What a step does with an earlier one's result.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Rows,
    /// A join builds its table on it.
    Indexed,
    /// A stage looks values up in it.
    Lookup,
}

impl Prepared<'_> {
    pub fn explain(&self, format: ExplainFormat) -> Result<String> {
        if format == ExplainFormat::Cuda {
            return self.cuda_source();
        }
        let placement = self.placement();
        Ok(match format {
            ExplainFormat::Graphviz => graphviz::draw(&self.paragraphs(&placement), &placement.to_string()),
            _ => self.describe(&placement, |_, step| match step {
                Step::Run(run) if format == ExplainFormat::Programs => program(run),
                _ => vec![],
            }),
        })
    }

    /// The plan, with what each stage cost when it ran.
    pub fn explain_run(&self, placement: &Placement, profile: &Profile, rows: usize) -> String {
        let costs =
            |index, _: &Step| profile.stages.iter().filter(|stage| stage.step == index).map(stage_cost).collect();
        let total = cost(profile.total_time, placement.backend, profile.counters);
        let spilled = (profile.spilled_bytes() > 0).then(|| count(profile.spilled_bytes() as usize, "byte"));
        let spilled = spilled.map(|bytes| format!(", {bytes} through temporary files")).unwrap_or_default();
        format!("{}{} in {total}{spilled}\n", self.describe(placement, costs), count(rows, "row"))
    }

    /// A numbered paragraph for each step, which ends in its `details`.
    fn describe(&self, placement: &Placement, details: impl Fn(usize, &Step) -> Vec<String>) -> String {
        let mut text = String::new();
        for (index, (paragraph, step)) in self.paragraphs(placement).iter().zip(&self.plan.steps).enumerate() {
            text += &format!("{}. {}{}\n", index + 1, printable(&paragraph.heading), sources(index, &paragraph.inputs));
            let lines = paragraph.fused.iter().cloned().chain(details(index, step));
            text.extend(lines.map(|line| format!("     {}\n", printable(&line))));
        }
        text + &format!("{placement}\n")
    }

    fn paragraphs(&self, placement: &Placement) -> Vec<Paragraph<'_>> {
        let paragraphs = self.plan.steps.iter().map(|step| {
            let input = |heading| Paragraph { heading, backend: None, inputs: vec![], fused: &[] };
            let (kind, inputs, fused) = match step {
                Step::Scan(scan) => return input(self.scan_heading(scan)),
                Step::Constants { rows, .. } => return input(format!("constants ({})", count(*rows, "row"))),
                Step::Run(run) => (run.stage.kind(), inputs(run), &run.fused[..]),
                Step::Join { left, right, fused, .. } => {
                    ("join", vec![(*left, Role::Rows), (*right, Role::Indexed)], &fused[..])
                }
                Step::Concat { inputs } => {
                    ("concat", inputs.iter().map(|input| (*input, Role::Rows)).collect(), &[][..])
                }
            };
            let place = placement.of_step(step);
            Paragraph { heading: format!("{kind} {place}"), backend: Some(place.backend), inputs, fused }
        });
        paragraphs.collect()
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

fn inputs(run: &Run) -> Vec<(usize, Role)> {
    let mut inputs = vec![(run.input, Role::Rows)];
    for step in run.tables.iter().filter_map(SideTable::step) {
        if !inputs.contains(&(step, Role::Lookup)) {
            inputs.push((step, Role::Lookup));
        }
    }
    inputs
}

/// Names a step's inputs, unless its rows come from the step before alone.
fn sources(index: usize, inputs: &[(usize, Role)]) -> String {
    let is_plain = |(input, role): &&(usize, Role)| *role == Role::Rows && input + 1 == index;
    let is_single = inputs.iter().filter(|(_, role)| *role != Role::Lookup).count() == 1;
    let named =
        inputs.iter().filter(|input| !(is_single && is_plain(input))).enumerate().map(|(position, (input, role))| {
            let words = match role {
                Role::Rows if position == 0 => ", from",
                Role::Rows => " and",
                Role::Indexed => ", indexing",
                Role::Lookup => ", with",
            };
            format!("{words} step {}", input + 1)
        });
    named.collect()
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
