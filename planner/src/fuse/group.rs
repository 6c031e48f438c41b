//! The three ways to aggregate: totals in the same stage, a hash table, or gathering each group into a segment.

use hashbrown::HashMap;
use segfuse_ir::{Nullable, Op, Output, Reducer, Reduction, Result, Sink, Value, position_or_push};

use super::demand::{Demand, Need, split};
use super::stage::{Open, Rows, Source};
use super::{Fusion, Progress};
use crate::expr::{Aggregate, Direction, ExprId, Exprs, Kind, Node};
use crate::functions::Method;
use crate::lower::{Call, Group, List, Slot, SortBy};
use crate::types::BIGINT;

/// An aggregate, with what it reads of each row.
pub struct Measure<'a> {
    id: ExprId,
    aggregate: &'a Aggregate,
    inputs: Vec<Nullable>,
    order: Vec<Nullable>,
    /// Its FILTER; and for a count, whether the value is there.
    mask: Value,
}

impl<'a> Measure<'a> {
    pub fn lower(stage: &Open, id: ExprId, aggregate: &'a Aggregate) -> Self {
        let rows = stage.elements.as_ref().map_or(stage.always, |(over, _)| stage.for_elements(over.domain, over.mask));
        let parts = aggregate.parts(&stage.exprs[id].arguments);
        let condition = |mask, holds: &dyn Fn() -> Value| {
            let ((holds, faults), guard) = (stage.catch(holds), stage.and(stage.keep(), mask));
            stage.raise(stage.and(mask, stage.assuming(guard, holds)), &faults, guard)
        };
        let mut mask = parts.filter.map_or(rows, |it| condition(rows, &|| stage.truth(stage.row(it).flat())));
        let mut inputs = parts.inputs;
        if let (Method::Count, false, &[value]) = (&aggregate.function.definition.method, aggregate.distinct, inputs) {
            (mask, inputs) = (condition(mask, &|| stage.row(value).valid()), &[]);
        }
        let [inputs, order] = [inputs, parts.keys].map(|ids| ids.iter().map(|id| stage.checked(*id, mask)).collect());
        Self { id, aggregate, inputs, order, mask }
    }

    pub fn reductions(&self, stage: &Open, keep: Value) -> Vec<Reduction> {
        Call::new(stage, self.id).reductions(self.aggregate, &self.inputs, stage.and(keep, self.mask))
    }
}

pub fn merges(aggregate: &Aggregate) -> bool {
    !aggregate.distinct && matches!(aggregate.function.definition.method, Method::Count | Method::Merge { .. })
}

/// Where a stage that groups leaves the keys among `columns`.
pub fn key_slots(exprs: &Exprs, columns: &[Need]) -> HashMap<ExprId, Slot> {
    let slot = |need: &Need| match exprs[need.expr].kind {
        Kind::Column { index, .. } => Some((need.expr, Slot { column: index, faults: vec![] })),
        _ => None,
    };
    columns.iter().filter_map(slot).collect()
}

/// A reduction of all the stage's rows. If they are elements, each segment reduces its own first.
fn total(stage: &Open, reduction: Reduction) -> Value {
    let Some((over, _)) = stage.elements else { return stage.op(Op::Total(reduction)) };
    let value = stage.op(Op::Reduce(over.domain, reduction));
    let reducer = if reduction.reducer == Reducer::Count { Reducer::Sum } else { reduction.reducer };
    stage.cast(stage.type_of(value), stage.op(Op::Total(Reduction { reducer, value, mask: stage.always })))
}

impl Fusion {
    pub(super) fn group(
        &mut self,
        keys: &[ExprId],
        demand: &Demand,
        mut input: Open,
        note: String,
    ) -> Result<Progress> {
        let exprs = self.exprs.clone();
        let columns = split(&exprs, &demand.results, &Node::is_column);
        let aggregates = || columns.iter().filter_map(|need| Some((need.expr, exprs.aggregate(need.expr)?.0)));
        let all_merge = aggregates().all(|(_, aggregate)| merges(aggregate));
        let is_total = all_merge && keys.is_empty();
        let reads = demand.reads.iter().map(|need| need.expr);
        let nests = |(id, aggregate)| {
            let reductions = Measure::lower(&input, id, aggregate).reductions(&input, input.always);
            reductions.iter().all(|reduction| !matches!(reduction.reducer, Reducer::CoMoment(_)))
        };
        let is_flat = || reads.clone().all(|expr| !exprs[expr].facts.has_lists);
        if input.elements.is_some() && !(is_total && is_flat() && aggregates().all(nests)) {
            input = self.with_rows(input)?;
        }
        let stage = if is_total { input } else { self.without_lists(input, reads, &demand.reads)? };
        let measures: Vec<_> = aggregates().map(|(id, aggregate)| Measure::lower(&stage, id, aggregate)).collect();
        if is_total {
            let results = split(&exprs, &demand.results, &|it| !it.facts.has_lists);
            return self.totals(stage, &measures, &results).map(Progress::Done);
        }

        let keys = keys.iter().map(|key| stage.key(*key)).collect();
        let slots = key_slots(&exprs, &columns);
        stage.note(note);
        let next = match all_merge {
            true => self.hash(stage, keys, &measures, slots),
            false => self.partition(stage, keys, &measures, slots),
        };
        next.map(Progress::from)
    }

    fn totals(&mut self, stage: Open, measures: &[Measure], results: &[Need]) -> Result<Source> {
        for measure in measures {
            let totals: Vec<_> =
                measure.reductions(&stage, stage.keep()).into_iter().map(|it| total(&stage, it)).collect();
            let any = stage.gt(totals[0], 0);
            stage.provide(measure.id, || Call::new(&stage, measure.id).merged(measure.aggregate, any, &totals).into());
            stage.note(format!("{} as a total", self.exprs.brief(measure.id)));
        }
        let ((outputs, slots), always) = (stage.store(results, Rows::Totals), stage.always);
        let totals = outputs.into_iter().filter_map(|it| if let Output::Flat(total) = it { Some(total) } else { None });
        self.emit(stage, always, Sink::Total(totals.collect()), slots)
    }

    fn hash(
        &mut self,
        stage: Open,
        keys: Vec<Nullable>,
        measures: &[Measure],
        slots: HashMap<ExprId, Slot>,
    ) -> Result<Open> {
        let mut reductions = vec![];
        let mut columns_of = |measure: &Measure| -> Vec<_> {
            stage.note(format!("{} in a hash table", self.exprs.brief(measure.id)));
            // A group has a row, so a count of all rows is needed only where it is the answer.
            let is_count = matches!(measure.aggregate.function.definition.method, Method::Count);
            let column = |(index, reduction): (usize, Reduction)| {
                (index > 0 || is_count || reduction.mask != stage.always)
                    .then(|| keys.len() + position_or_push(&mut reductions, reduction))
            };
            measure.reductions(&stage, stage.always).into_iter().enumerate().map(column).collect()
        };
        let columns: Vec<_> = measures.iter().map(&mut columns_of).collect();
        let keep = stage.keep();
        let next = self.emit(stage, keep, Sink::HashAggregate { keys, reductions }, slots).map(|it| self.open(&it))?;
        for (measure, columns) in measures.iter().zip(columns) {
            let results: Vec<_> =
                columns.iter().map(|it| it.map_or(next.int(1), |it| next.read(it).flat().value)).collect();
            let any = next.gt(results[0], 0);
            next.note(format!("finish {}", self.exprs.brief(measure.id)));
            let merged = || Call::new(&next, measure.id).merged(measure.aggregate, any, &results).into();
            next.provide(measure.id, || next.ranked_by(next.step, merged));
        }
        Ok(next)
    }

    fn partition(
        &mut self,
        stage: Open,
        keys: Vec<Nullable>,
        measures: &[Measure],
        slots: HashMap<ExprId, Slot>,
    ) -> Result<Open> {
        let (payloads, layouts) = lay_out(&stage, measures, !keys.is_empty());
        let (first, keep) = (keys.len(), stage.keep());
        let next = self.emit(stage, keep, Sink::Partition { keys, payloads }, slots).map(|it| self.open(&it))?;
        // All payloads are equally long, so they share the first one's domain.
        let shape = next.read(first).list();
        let payloads: Vec<List> =
            (first..next.shapes().len()).map(|column| shape.reading(next.read(column).list())).collect();
        for (measure, layout) in measures.iter().zip(layouts) {
            let mut rows = payloads[layout.inputs.first().copied().unwrap_or(0)].clone();
            if layout.inputs.is_empty() {
                rows = rows.positions();
            }
            if let Some((payload, is_validity)) = layout.mask {
                let flags = payloads[payload].clone();
                rows = rows.filtered(move |code, _, position| {
                    let flag = code.element(&flags, position).item;
                    if is_validity { flag.valid } else { flag.value }
                });
            }
            let keys = measure.aggregate.parts(&self.exprs[measure.id].arguments).keys;
            let types = keys.iter().map(|key| self.exprs[*key].ty.clone()).chain([BIGINT]);
            let directions = measure.aggregate.order.iter().flatten().copied().chain([Direction::default()]);
            let order = layout.order.iter().zip(types.zip(directions));
            let order =
                order.map(|(payload, (ty, direction))| SortBy { list: payloads[*payload].clone(), ty, direction });
            let group =
                Group { rows, second: layout.inputs.get(1).map(|it| payloads[*it].clone()), order: order.collect() };
            next.provide(measure.id, || Call::new(&next, measure.id).aggregate(measure.aggregate, group));
        }
        Ok(next)
    }
}

/// Which payloads an aggregate reads.
struct Layout {
    inputs: Vec<usize>,
    /// Its keys, then perhaps the row's number.
    order: Vec<usize>,
    /// A payload, and whether its validity is the mask, rather than its value.
    mask: Option<(usize, bool)>,
}

/// As few payloads as can be, since each is moved on its own.
fn lay_out(stage: &Open, measures: &[Measure], shuffles: bool) -> (Vec<Nullable>, Vec<Layout>) {
    // A FILTER becomes part of an input's validity, unless that input would then be moved twice.
    let folds = |measure: &Measure| {
        let reads = |other: &Measure, value| other.inputs.iter().chain(&other.order).any(|it| it.value == value);
        let agrees = |other: &Measure| other.mask == measure.mask && other.aggregate.function.definition.skips_nulls;
        matches!(measure.inputs[..], [input] if measures.iter().all(|other| !reads(other, input.value) || agrees(other)))
    };
    let mut payloads = vec![];
    let mut layouts = vec![];
    for measure in measures {
        let (mut inputs, mut order) = (measure.inputs.clone(), measure.order.clone());
        if folds(measure) {
            inputs[0].valid = stage.and(inputs[0].valid, measure.mask);
        }
        // Rows that tie on the very value being gathered cannot be told apart.
        let is_by_value = inputs.len() == 1 && order.contains(&inputs[0]);
        if shuffles && measure.aggregate.order.is_some() && !measure.aggregate.distinct && !is_by_value {
            order.push(stage.present(stage.op(Op::Row)));
        }
        let [inputs, order] =
            [inputs, order].map(|it| it.into_iter().map(|it| position_or_push(&mut payloads, it)).collect());
        layouts.push(Layout { inputs, order, mask: None });
    }
    for (measure, layout) in measures.iter().zip(&mut layouts).filter(|(it, _)| it.mask != stage.always && !folds(it)) {
        layout.mask = Some(match payloads.iter().position(|payload| payload.valid == measure.mask) {
            Some(payload) => (payload, true),
            None => (position_or_push(&mut payloads, stage.present(measure.mask)), false),
        });
    }
    (payloads, layouts)
}
