//! Opening a stage on a step's result, and closing it with a sink.

use std::ops::Deref;

use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use segfuse_ir::{Elements, Nullable, Op, Output, Result, Sink, Stage, Value};

use super::Fusion;
use super::demand::{Need, split};
use crate::expr::ExprId;
use crate::lower::{Fault, Lowered, Lowering, Shape, Slot};
use crate::{Run, Step};

/// A step's result, and which expressions its columns hold.
#[derive(Clone)]
pub struct Source {
    pub step: usize,
    pub shapes: Vec<Shape>,
    pub slots: HashMap<ExprId, Slot>,
}

/// A stage that has no sink yet.
pub struct Open {
    pub step: usize,
    lowering: Lowering,
    /// If its rows are elements: which, and what is needed of them. Only totals can follow in the same stage.
    pub elements: Option<(Elements, Vec<Need>)>,
}

impl Deref for Open {
    type Target = Lowering;

    fn deref(&self) -> &Lowering {
        &self.lowering
    }
}

/// What the rows of a stage's result are.
#[derive(Clone, Copy)]
pub enum Rows {
    Segments,
    Elements(Elements),
    Totals,
}

impl Open {
    /// The stage's input, of which `needs` are columns.
    pub fn source(&self, needs: &[Need]) -> Source {
        let slots = needs.iter().filter_map(|need| Some((need.expr, self.slot(need.expr)?.clone())));
        Source { step: self.step, shapes: self.shapes().to_vec(), slots: slots.collect() }
    }

    /// A flat expression that fails where its faults hold in the kept rows that pass `guard`.
    pub fn checked(&self, expr: ExprId, guard: Value) -> Nullable {
        let (item, faults) = self.catch(|| self.row(expr).flat());
        let guard = self.and(self.keep(), guard);
        Nullable { value: self.raise(item.value, &faults, guard), ..self.given(guard, item) }
    }

    /// A key of groups or partitions.
    pub fn key(&self, expr: ExprId) -> Nullable {
        let key = self.checked(expr, self.always);
        Nullable { value: self.choose(key.valid, key.value, 0), ..key }
    }

    /// The same, with `row` for each row's position in the input.
    pub fn numbered(self, row: ExprId) -> Self {
        self.provide(row, || self.present(self.op(Op::Row)).into());
        self
    }

    pub fn note_filter(&self, conditions: &[ExprId]) {
        conditions.iter().for_each(|condition| self.note(format!("filter {}", self.exprs.brief(*condition))));
    }

    /// The elements that meet each of `conditions`.
    pub fn filter_elements(&self, over: Elements, conditions: &[ExprId]) -> Elements {
        let mask = conditions.iter().fold(over.mask, |mask, condition| {
            let (holds, faults) = self.catch(|| self.truth(self.row(*condition).flat()));
            self.raise(self.and(mask, holds), &faults, self.for_elements(over.domain, mask))
        });
        Elements { mask, ..over }
    }

    /// The same, with elements for rows, as the operator `node` makes them. What walks a list for each must wait.
    pub fn expanded(self, over: Elements, node: NodeIndex, results: &[Need]) -> Self {
        let needs = split(&self.exprs, results, &|it| it.facts.list_origin < Some(node) || it.is_column());
        Self { elements: Some((over, needs)), ..self }
    }

    /// A column for each need, then one for each fault that must wait for a later stage's guards.
    pub fn store(&self, needs: &[Need], rows: Rows) -> (Vec<Output>, HashMap<ExprId, Slot>) {
        let (mut outputs, mut flags, mut slots) = (vec![], vec![], HashMap::new());
        for need in needs {
            let (output, waiting) = self.output(*need, rows);
            let faults = waiting.into_iter().map(|Fault { cause, failed }| {
                flags.push(Output::Flat(self.present(failed)));
                (cause, needs.len() + flags.len() - 1)
            });
            slots.insert(need.expr, Slot { column: outputs.len(), faults: faults.collect() });
            outputs.push(output);
        }
        outputs.extend(flags);
        (outputs, slots)
    }

    fn output(&self, Need { expr, certain }: Need, rows: Rows) -> (Output, Vec<Fault>) {
        let node = &self.exprs[expr];
        let guard = match rows {
            Rows::Segments => self.keep(),
            Rows::Elements(over) => self.for_elements(over.domain, over.mask),
            Rows::Totals => self.always,
        };
        let must_carry = node.ty.is_list() && matches!(rows, Rows::Elements(_));
        if let Some(slot) = self.slot(expr).filter(|slot| slot.faults.is_empty() || !certain || must_carry) {
            return (Output::Carried(slot.column), self.stored_faults(slot));
        }
        let (value, faults) = self.catch(|| self.row(expr));
        if !node.arguments.is_empty() && !node.is_column() && !self.exprs.is_notable(expr) {
            self.note(self.exprs.brief(expr));
        }
        match value {
            Lowered::Flat(item) if certain => {
                let value = self.raise(item.value, &faults, guard);
                (Output::Flat(Nullable { value, ..self.given(guard, item) }), vec![])
            }
            Lowered::Flat(item) => (Output::Flat(self.given(guard, item)), faults),
            Lowered::List(list) if certain => {
                let (domain, position) = self.domain_of(list.len, list.bound);
                let (element, inner) = self.catch(|| self.element(&list, position));
                let value = self.raise(element.item.value, &inner, self.for_elements(domain, guard));
                let valid = self.raise(self.assuming(guard, list.valid), &faults, guard);
                let over = Elements { domain, mask: element.kept };
                (Output::List { over, item: Nullable { value, ..element.item }, valid }, vec![])
            }
            Lowered::List(list) => self.catch(|| {
                self.throw(faults);
                let (over, item) = self.elements(&list);
                Output::List { over, item, valid: self.assuming(guard, list.valid) }
            }),
        }
    }
}

impl Fusion {
    pub(super) fn open(&self, source: &Source) -> Open {
        Open {
            step: source.step,
            lowering: Lowering::new(self.exprs.clone(), source.shapes.clone(), source.slots.clone()),
            elements: None,
        }
    }

    /// A stage whose segments are the rows of `stage`.
    pub(super) fn with_rows(&mut self, mut stage: Open) -> Result<Open> {
        let Some((over, needs)) = stage.elements.take() else { return Ok(stage) };
        let ((columns, slots), always) = (stage.store(&needs, Rows::Elements(over)), stage.always);
        self.emit(stage, always, Sink::Unnest { over, columns }, slots).map(|source| self.open(&source))
    }

    /// Makes columns of `needs`, by a stage if that takes one.
    pub(super) fn cut(&mut self, stage: Open, needs: &[Need]) -> Result<Source> {
        let (stage, needs) = (self.with_rows(stage)?, split(&self.exprs, needs, &|_| true));
        let is_idle = stage.keep() == stage.always && needs.iter().all(|need| stage.slot(need.expr).is_some());
        if is_idle { Ok(stage.source(&needs)) } else { self.store_rows(stage, &needs) }
    }

    pub(super) fn reopen(&mut self, stage: Open, needs: &[Need]) -> Result<Open> {
        self.cut(stage, needs).map(|source| self.open(&source))
    }

    /// A stage that can compute `exprs` with no domain, as sorts and groupings must. They are among `reads`.
    pub(super) fn without_lists(
        &mut self,
        stage: Open,
        exprs: impl Iterator<Item = ExprId>,
        reads: &[Need],
    ) -> Result<Open> {
        let exprs: Vec<_> = exprs.collect();
        exprs.iter().for_each(|expr| _ = stage.catch(|| stage.row(*expr)));
        if !stage.has_domains() {
            return Ok(stage);
        }
        // Even a constant is stored if it takes a loop.
        let mut needs = split(&self.exprs, reads, &|_| true);
        let is_looped = |need: &&Need| self.exprs[need.expr].facts.has_lists && !self.exprs[need.expr].facts.reads_rows;
        needs.extend(reads.iter().filter(is_looped));
        self.store_rows(stage, &needs).map(|source| self.open(&source))
    }

    pub(super) fn store_rows(&mut self, stage: Open, needs: &[Need]) -> Result<Source> {
        let ((outputs, slots), keep) = (stage.store(needs, Rows::Segments), stage.keep());
        self.emit(stage, keep, Sink::Rows(outputs), slots)
    }

    pub(super) fn emit(&mut self, open: Open, keep: Value, sink: Sink, slots: HashMap<ExprId, Slot>) -> Result<Source> {
        self.context.proceed()?;
        if let Some(refusal) = open.refusal.take() {
            return Err(refusal);
        }
        let stage = open.builder.borrow().finish(keep, sink)?;
        let subquery = |output| self.done.get(&output).map(|source| source.step);
        let tables = open.side_tables(&stage, open.step, &mut self.steps, &subquery)?;
        let source = Source { step: self.steps.len(), shapes: result_shapes(&stage, open.shapes()), slots };
        let (parameters, fused) = (open.parameters.take(), open.take_notes());
        self.steps.push(Step::Run(Box::new(Run { input: open.step, stage, parameters, tables, top: None, fused })));
        Ok(source)
    }
}

fn result_shapes(stage: &Stage, input: &[Shape]) -> Vec<Shape> {
    let may_fail = |valid| !stage.program.is_true(valid);
    let flat = |column: &Nullable| (may_fail(column.valid), false);
    let carried = |column: &usize| (input[*column].nullable, input[*column].nullable_items);
    let nulls: Vec<_> = match &stage.sink {
        Sink::Rows(columns) | Sink::Unnest { columns, .. } => columns
            .iter()
            .map(|column| match column {
                Output::Carried(column) => carried(column),
                Output::Flat(column) => flat(column),
                Output::List { item, valid, .. } => (may_fail(*valid), may_fail(item.valid)),
            })
            .collect(),
        Sink::Total(columns) => columns.iter().map(flat).collect(),
        Sink::Partition { keys, payloads } => {
            keys.iter().map(flat).chain(payloads.iter().map(|payload| (false, may_fail(payload.valid)))).collect()
        }
        Sink::HashAggregate { keys, reductions } => {
            keys.iter().map(flat).chain(reductions.iter().map(|_| (false, false))).collect()
        }
        Sink::Sort { columns, .. } => columns.iter().map(carried).collect(),
    };
    let shape = |(ty, (nullable, nullable_items))| Shape { ty, nullable, nullable_items };
    stage.output_types().into_iter().zip(nulls).map(shape).collect()
}
