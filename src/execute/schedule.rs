//! Which steps' results are stored, and how far the query is. Every other step runs when its one reader does.

use segfuse_ir::Sink;
use segfuse_planner::{Run, SideTable, Step};

use super::stages::numbers_rows;
use super::store::Store;
use crate::prepared::Prepared;

/// Steps that hand parts straight to one another are nested calls. A longer chain is cut by storing a result.
const MAX_CHAIN: usize = 64;

/// Scans take this share of a query's progress, since what follows a scan mostly runs along with it.
const SHARE_OF_SCANS: f64 = 0.7;

pub(super) struct Schedule {
    steps: Vec<Scheduled>,
    pub longest_chain: usize,
    progress: f64,
}

#[derive(Clone, Default)]
struct Scheduled {
    /// How many steps have yet to take this one as their input, and how many to make a side table of it.
    readers: usize,
    side_readers: usize,
    is_stored: bool,
    is_order_seen: bool,
    store: Option<Store>,
    /// Its share of the query, and the share of it that is done.
    weight: f64,
    done: f64,
}

impl Schedule {
    pub fn new(query: &Prepared) -> Self {
        let plan = &query.plan.steps;
        let (mut steps, mut chains) = (vec![Scheduled::default(); plan.len()], vec![0; plan.len()]);
        let scans = plan.iter().filter(|step| matches!(step, Step::Scan(_))).count();
        for (index, step) in plan.iter().enumerate() {
            for input in inputs(step) {
                steps[*input].readers += 1;
                steps[*input].is_stored |= steps[*input].readers > 1 || chains[*input] == MAX_CHAIN;
                chains[index] = chains[index].max(chains[*input] % MAX_CHAIN + 1);
            }
            if let Step::Run(run) = step {
                steps[run.input].is_stored |= ranks_text(run);
                for side in run.tables.iter().filter_map(SideTable::step) {
                    steps[side].side_readers += 1;
                    steps[side].is_stored = true;
                }
            }
            let share = if matches!(step, Step::Scan(_)) { SHARE_OF_SCANS / scans as f64 } else { 0.0 };
            steps[index].weight = share + if scans == 0 { 1.0 } else { 1.0 - SHARE_OF_SCANS } / plan.len() as f64;
        }
        for (index, step) in plan.iter().enumerate().rev() {
            steps[index].is_order_seen |= index + 1 == plan.len() || steps[index].side_readers > 0;
            for input in ordered_inputs(step, steps[index].is_order_seen) {
                steps[*input].is_order_seen = true;
            }
        }
        Self { steps, longest_chain: chains.into_iter().max().unwrap_or(0), progress: 0.0 }
    }

    /// In an order in which they can run.
    pub fn stored(&self) -> Vec<usize> {
        (0..self.steps.len()).filter(|step| self.is_stored(*step)).collect()
    }

    pub fn is_stored(&self, step: usize) -> bool {
        self.steps[step].is_stored
    }

    /// Whether several steps take the result of `step` as their input, and nothing else wants it.
    pub fn is_read_by_several(&self, step: usize) -> bool {
        self.steps[step].readers > 1 && self.steps[step].side_readers == 0
    }

    /// Whether the query's answer may depend on the order of the rows of `step`.
    pub fn is_order_seen(&self, step: usize) -> bool {
        self.steps[step].is_order_seen
    }

    pub fn put(&mut self, step: usize, store: Store) {
        self.steps[step].store = Some(store);
    }

    pub fn peek(&self, step: usize) -> Option<Store> {
        self.steps[step].store.clone()
    }

    /// The result of `step` for one of its readers, if it is stored. The last reader gets the only copy.
    pub fn take(&mut self, step: usize) -> Option<Store> {
        self.steps[step].readers -= 1;
        self.steps[step].share()
    }

    /// Notes that one side table is no longer made of `step`.
    pub fn release(&mut self, step: usize) {
        self.steps[step].side_readers -= 1;
        self.steps[step].share();
    }

    /// Notes the share of `step` that is done, and gives that of the query.
    pub fn advance(&mut self, step: usize, done: f64) -> f64 {
        let step = &mut self.steps[step];
        self.progress += step.weight * (done - std::mem::replace(&mut step.done, done));
        self.progress.min(1.0)
    }
}

impl Scheduled {
    fn share(&mut self) -> Option<Store> {
        if self.readers + self.side_readers == 0 { self.store.take() } else { self.store.clone() }
    }
}

/// Ranks change as text is met, so a stage that compares them must start after all of its input has its codes.
pub(super) fn ranks_text(run: &Run) -> bool {
    run.tables.iter().any(|table| matches!(table, SideTable::TextRanks))
}

/// The inputs of `step` whose order matters, given whether that of its own rows does.
fn ordered_inputs(step: &Step, is_order_seen: bool) -> Vec<&usize> {
    let matters = match step {
        Step::Join { right, .. } if !is_order_seen => return vec![right],
        Step::Run(run) => match &run.stage.sink {
            _ if numbers_rows(&run.stage) => true,
            Sink::Rows(_) | Sink::Unnest { .. } => is_order_seen,
            Sink::Total(_) | Sink::HashAggregate { .. } => false,
            Sink::Partition { keys, .. } => keys.is_empty(),
            Sink::Sort { .. } => true,
        },
        _ => is_order_seen,
    };
    if matters { inputs(step) } else { vec![] }
}

fn inputs(step: &Step) -> Vec<&usize> {
    match step {
        Step::Scan(_) | Step::Constants { .. } => vec![],
        Step::Run(run) => vec![&run.input],
        Step::Join { left, right, .. } => vec![left, right],
        Step::Concat { inputs } => inputs.iter().collect(),
    }
}
