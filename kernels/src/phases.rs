//! Cuts a program into phases: the passes over a segment's elements, and the single values between them.

use segfuse_ir::{Level, Op, Program, Value};

/// The values that one statement or one pass computes.
pub(crate) type Phase = Vec<Value>;

/// Orders every value that is computed once for each segment. Reductions of one domain that do not wait for each
/// other share a pass, as do the results of one fold and the two halves of one selection.
pub(crate) fn phases(program: &Program) -> Vec<Phase> {
    let mut scheduler =
        Scheduler { program, passes_before: passes_before(program), done: Vec::new(), phases: Vec::new() };
    scheduler.done.resize(program.nodes().len(), false);
    program.nodes().for_each(|(value, _)| scheduler.schedule(value));
    scheduler.phases
}

/// For each value, the most passes that must follow each other before it is known.
fn passes_before(program: &Program) -> Vec<usize> {
    let mut passes = Vec::new();
    for (value, node) in program.nodes() {
        let before = program.dependencies(value).iter().map(|other| passes[other.index()]).max().unwrap_or(0);
        passes.push(
            before + usize::from(node.level == Level::Array || matches!(node.op, Op::Reduce(..) | Op::Fold { .. })),
        );
    }
    passes
}

struct Scheduler<'a> {
    program: &'a Program,
    passes_before: Vec<usize>,
    done: Vec<bool>,
    phases: Vec<Phase>,
}

impl Scheduler<'_> {
    /// Adds the phase of `value`, all of whose dependencies are done.
    fn schedule(&mut self, value: Value) {
        let program = self.program;
        if self.done[value.index()] || matches!(program[value].level, Level::Element(_) | Level::Total) {
            return;
        }
        let mut phase = vec![value];
        if matches!(program[value].op, Op::Reduce(..) | Op::Select { .. } | Op::Fold { .. }) {
            let later = program.nodes().skip(value.index() + 1).map(|(other, _)| other);
            phase.extend(later.filter(|other| !self.done[other.index()] && self.shares_phase(value, *other)));
        }
        phase.iter().for_each(|member| self.done[member.index()] = true);
        if phase.len() > 1 {
            let needed = program.needed_by(phase.iter().copied());
            program.nodes().filter(|(other, _)| needed[other.index()]).for_each(|(other, _)| self.schedule(other));
        }
        self.phases.push(phase);
    }

    fn shares_phase(&self, a: Value, b: Value) -> bool {
        match (&self.program[a].op, &self.program[b].op) {
            (Op::Reduce(domain, _), Op::Reduce(other, _)) => {
                domain == other && self.passes_before[a.index()] == self.passes_before[b.index()]
            }
            (Op::Select { ranking, rank, .. }, Op::Select { ranking: other, rank: other_rank, .. }) => {
                (ranking, rank) == (other, other_rank)
            }
            (Op::Fold { over, states, .. }, Op::Fold { over: other, states: other_states, .. }) => {
                (over, states) == (other, other_states)
            }
            _ => false,
        }
    }
}
