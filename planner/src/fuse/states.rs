//! Aggregates that merge, in two pieces of a split query: one gives each block's states, and one merges each group's.

use hashbrown::HashMap;
use segfuse_ir::{Nullable, Op, Output, Reducer, Reduction, Result, Sink, position_or_push};

use super::Fusion;
use super::demand::{Demand, split};
use super::group::{Measure, key_slots};
use super::stage::Open;
use crate::expr::{Aggregate, ExprId, Node};
use crate::lower::{Call, Group, List};
use crate::split::Route;
use crate::states::{merge_states, states_of};
use crate::types::SqlType;

/// An aggregate, and for each of its reductions the columns of the states.
struct Merged<'a> {
    id: ExprId,
    aggregate: &'a Aggregate,
    reductions: Vec<(Reducer, Vec<usize>)>,
}

impl Merged<'_> {
    /// An extreme reduces ranks, which mean nothing in another process. So it hands over its value, and merges itself.
    fn is_extreme(&self) -> bool {
        matches!(self.aggregate.function.name, "min" | "max")
    }
}

impl Fusion {
    pub(super) fn group_by_states(
        &mut self,
        keys: &[ExprId],
        demand: &Demand,
        input: Open,
        note: String,
    ) -> Result<Open> {
        let exprs = self.exprs.clone();
        let columns = split(&exprs, &demand.results, &Node::is_column);
        let mut stage = self.with_rows(input)?;
        if !keys.is_empty() {
            stage = self.without_lists(stage, demand.reads.iter().map(|need| need.expr), &demand.reads)?;
        }
        let rows = if keys.is_empty() { stage.keep() } else { stage.always };
        // With a count, even DISTINCT has a state to give its groups their length.
        let (mut states, mut merged) = (vec![Reduction::count(rows)], vec![]);
        for (id, (aggregate, _)) in columns.iter().filter_map(|need| Some((need.expr, exprs.aggregate(need.expr)?))) {
            let mut column_of = |state| keys.len() + position_or_push(&mut states, state);
            let reductions = Measure::lower(&stage, id, aggregate).reductions(&stage, rows).into_iter();
            let reductions = reductions.map(|it| (it.reducer, states_of(it).into_iter().map(&mut column_of).collect()));
            merged.push(Merged { id, aggregate, reductions: reductions.collect() });
            stage.note(format!("the state of {}", exprs.brief(id)));
        }
        stage.note(note);
        let (keep, sink) = match keys {
            [] => (
                stage.always,
                Sink::Total(states.into_iter().map(|it| stage.present(stage.op(Op::Total(it)))).collect()),
            ),
            _ => (
                stage.keep(),
                Sink::HashAggregate { keys: keys.iter().map(|key| stage.key(*key)).collect(), reductions: states },
            ),
        };
        let stage = self.emit(stage, keep, sink, HashMap::new()).map(|source| self.open(&source))?;
        let stage = self.hand_over_states(stage, keys, &merged)?;

        let mut values: Vec<_> = (0..stage.shapes().len()).map(|column| stage.read(column).flat()).collect();
        let payloads = values.split_off(keys.len());
        let keys = values.into_iter().map(|key| Nullable { value: stage.choose(key.valid, key.value, 0), ..key });
        let (sink, all) = (Sink::Partition { keys: keys.collect(), payloads }, stage.always);
        let stage = self.emit(stage, all, sink, key_slots(&exprs, &columns)).map(|source| self.open(&source))?;
        provide_merged(&stage, &merged);
        Ok(stage)
    }

    /// Hands over the keys and states that are the input of `stage`, and then the value of each extreme.
    fn hand_over_states(&mut self, stage: Open, keys: &[ExprId], merged: &[Merged]) -> Result<Open> {
        let mut columns = self.handed(keys.iter().copied());
        let states = stage.shapes()[keys.len()..].iter();
        columns.extend(states.map(|shape| ("state".into(), SqlType::Machine(shape.ty.element()))));
        let mut outputs: Vec<_> = (0..columns.len()).map(Output::Carried).collect();
        let extremes = || merged.iter().filter(|it| it.is_extreme());
        for Merged { id, aggregate, reductions } in extremes() {
            let results: Vec<_> = reductions.iter().map(|(_, states)| stage.read(states[0]).flat().value).collect();
            let value = || Call::new(&stage, *id).merged(aggregate, stage.gt(results[0], 0), &results);
            outputs.push(Output::Flat(stage.ranked_by(stage.step, value)));
        }
        columns.extend(self.handed(extremes().map(|it| it.id)));
        let (all, has_extremes) = (stage.always, extremes().next().is_some());
        let source = match has_extremes {
            true => self.emit(stage, all, Sink::Rows(outputs), HashMap::new())?,
            false => stage.source(&[]),
        };
        let route = if keys.is_empty() { Route::Whole } else { Route::Keys((0..keys.len()).collect()) };
        self.hand_over(&[source.step], source.shapes, HashMap::new(), columns, route)
    }
}

/// Gives each aggregate its value, in a stage that has lists of what was handed over.
fn provide_merged(stage: &Open, merged: &[Merged]) {
    let width = stage.shapes().len();
    // All lists are equally long, so they share one domain.
    let shape = stage.read(width - 1).list();
    let list = |column: usize| -> List { shape.reading(stage.read(column).list()) };
    let (extremes, others): (Vec<_>, Vec<_>) = merged.iter().partition(|it| it.is_extreme());
    for (column, Merged { id, aggregate, .. }) in (width - extremes.len()..).zip(extremes) {
        let values = Group { rows: list(column), second: None, order: vec![] };
        stage.provide(*id, || Call::new(stage, *id).aggregate(aggregate, values));
    }
    for Merged { id, aggregate, reductions } in others {
        let merge = |(reducer, columns): &(Reducer, Vec<usize>)| {
            stage.walk(&shape, |over, _, at| {
                let states: Vec<_> =
                    columns.iter().map(|column| stage.element(&list(*column), at).item.value).collect();
                merge_states(&mut stage.builder.borrow_mut(), over.domain, *reducer, &states)
            })
        };
        let results: Vec<_> = reductions.iter().map(merge).collect();
        stage.provide(*id, || Call::new(stage, *id).merged(aggregate, stage.gt(results[0], 0), &results).into());
        stage.note(format!("merge the states of {}", stage.exprs.brief(*id)));
    }
}
