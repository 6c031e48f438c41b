//! Joins, and the unions that some of them need.

use hashbrown::{HashMap, HashSet};
use segfuse_ir::{Error, Matches, Output, Result, Sink, Type, position_or_push};

use super::Fusion;
use super::demand::{Demand, Need, certain, split};
use super::stage::{Open, Rows, Source};
use crate::Step;
use crate::expr::{ExprId, Kind, Node};
use crate::logical::{Join, Keeps};
use crate::lower::{Cause, Shape, Slot};
use crate::split::{Exchange, Route};

/// One input of a join.
pub struct Side {
    step: usize,
    shapes: Vec<Shape>,
    keys: Vec<usize>,
    /// Where the input holds each expression of the result.
    columns: Vec<(ExprId, Slot)>,
}

impl Fusion {
    pub(super) fn join(&mut self, join: &Join, demand: &Demand, inputs: Vec<Open>, note: String) -> Result<Open> {
        let exprs = self.exprs.clone();
        let columns = split(&exprs, &demand.results, &Node::is_column);
        let mut sides = vec![];
        for (side, input) in inputs.into_iter().enumerate() {
            let own =
                columns.iter().filter(|it| matches!(exprs[it.expr].kind, Kind::Column { index, .. } if index == side));
            let own: Vec<_> = own.map(|it| (it.expr, exprs[it.expr].arguments[0])).collect();
            sides.push(self.side(input, &certain(&Vec::from_iter(join.keys.iter().map(|pair| pair[side]))), &own)?);
        }
        let matches = if join.keeps == Keeps::Rows { Matches::Any } else { Matches::All };
        let first = usize::from(join.swapped);
        let stage = self.joined([&sides[first], &sides[1 - first]], matches, join.matched, note);
        if join.keeps == Keeps::Pairs {
            stage.filter(join.matched);
        }
        Ok(stage)
    }

    /// A stage that can compute `reads`: each `IN (SELECT ...)` among them takes a join.
    pub(super) fn with_members(&mut self, mut stage: Open, reads: &[Need]) -> Result<Open> {
        let exprs = self.exprs.clone();
        let (mut members, mut seen) = (vec![], HashSet::new());
        let mut pending: Vec<_> = reads.iter().map(|need| need.expr).collect();
        while let Some(id) = pending.pop() {
            if exprs[id].facts.has_member && seen.insert(id) {
                pending.extend(&exprs[id].arguments);
                members.extend(if let Kind::Member(output) = exprs[id].kind { Some((id, output)) } else { None });
            }
        }
        members.sort();
        for (index, &(member, output)) in members.iter().enumerate() {
            let is_known = |it: &Node| members[..=index].iter().any(|(id, _)| std::ptr::eq(it, &exprs[*id]));
            let carried = split(&exprs, reads, &|it| !it.facts.has_member || is_known(it));
            let carried: Vec<_> = carried.iter().filter(|it| it.expr != member).map(|it| (it.expr, it.expr)).collect();
            // The value's faults are raised where it is read, under the guards that it has there.
            let keys: Vec<_> =
                exprs[member].arguments.iter().map(|expr| Need { expr: *expr, certain: false }).collect();
            let rows = self.with_rows(stage)?;
            let left = self.side(rows, &keys, &carried)?;
            let Some(Source { step, shapes, .. }) = self.done.get(&output).cloned() else {
                return Err(Error::internal("a subquery is read before it has run"));
            };
            let right = Side { step, shapes, keys: (0..keys.len()).collect(), columns: vec![] };
            stage = self.joined([&left, &right], Matches::Any, member, exprs.brief(member));
        }
        Ok(stage)
    }

    /// Makes columns of `keys` and of the second of each pair, which the join's result knows as the first.
    pub(super) fn side(&mut self, stage: Open, keys: &[Need], columns: &[(ExprId, ExprId)]) -> Result<Side> {
        let mut seen = HashSet::new();
        let needs = keys.iter().copied().chain(columns.iter().map(|(_, expr)| Need { expr: *expr, certain: false }));
        let needs: Vec<_> = needs.filter(|need| seen.insert(need.expr)).collect();
        let is_stored = |need: &Need| stage.slot(need.expr).is_some_and(|slot| slot.faults.is_empty() || !need.certain);
        let source = if stage.keep() == stage.always && !keys.is_empty() && needs.iter().all(is_stored) {
            stage.source(&needs)
        } else {
            let ((mut outputs, slots), keep) = (stage.store(&needs, Rows::Segments), stage.keep());
            // With no keys, all rows have the same one.
            outputs.extend(keys.is_empty().then(|| Output::Flat(stage.present(stage.constant(Type::U8, 0)))));
            self.emit(stage, keep, Sink::Rows(outputs), slots)?
        };
        let Source { step, shapes, slots } = source;
        let keys = if keys.is_empty() {
            vec![shapes.len() - 1]
        } else {
            keys.iter().map(|key| slots[&key.expr].column).collect()
        };
        Ok(Side { step, shapes, keys, columns: columns.iter().map(|(id, expr)| (*id, slots[expr].clone())).collect() })
    }

    /// A stage on the result of a join, in which `matched` says whether a row did.
    pub(super) fn joined(&mut self, sides: [&Side; 2], matches: Matches, matched: ExprId, note: String) -> Open {
        let (mut shapes, mut slots) = (vec![], HashMap::new());
        let [left, right] = sides.map(|side| {
            let mut taken = vec![];
            for (id, slot) in &side.columns {
                slots.insert(*id, slot.moved(|column| shapes.len() + position_or_push(&mut taken, column)));
            }
            shapes.extend(taken.iter().map(|column| side.shapes[*column]));
            taken
        });
        slots.insert(matched, Slot { column: shapes.len(), faults: vec![] });
        shapes.push(Shape { ty: segfuse_ir::ColumnType::Flat(Type::Bool), nullable: false, nullable_items: false });
        let keys = sides[0].keys.iter().copied().zip(sides[1].keys.iter().copied()).collect();
        let join = segfuse_ir::Join { keys, matches, left, right };
        self.steps.push(Step::Join { left: sides[0].step, right: sides[1].step, join, fused: vec![note] });
        self.open(&Source { step: self.steps.len() - 1, shapes, slots })
    }

    /// Each input gets the union's columns, then a flag for each fault that any input has yet to raise in one.
    pub(super) fn union(&mut self, demand: &Demand, inputs: Vec<Open>, exchange: Option<&Exchange>) -> Result<Open> {
        let columns = split(&self.exprs, &demand.results, &Node::is_column);
        let stored: Vec<_> =
            inputs.iter().zip(&demand.sides).map(|(it, needs)| it.store(needs, Rows::Segments)).collect();
        let mut flags: Vec<(usize, Cause)> = vec![];
        for ((_, slots), needs) in stored.iter().zip(&demand.sides) {
            for (column, need) in needs.iter().enumerate() {
                slots[&need.expr]
                    .faults
                    .iter()
                    .for_each(|(cause, _)| _ = position_or_push(&mut flags, (column, cause.clone())));
            }
        }

        let mut parts: Vec<Source> = vec![];
        for ((stage, (own, slots)), needs) in inputs.into_iter().zip(stored).zip(&demand.sides) {
            let flag = |(column, cause): &(usize, Cause)| {
                let fault = slots[&needs[*column].expr].faults.iter().find(|fault| fault.0 == *cause);
                fault.map_or(Output::Flat(stage.present(stage.never)), |(_, flag)| own[*flag])
            };
            let outputs: Vec<_> = own[..columns.len()].iter().copied().chain(flags.iter().map(flag)).collect();
            let keep = stage.keep();
            let is_idle =
                keep == stage.always && outputs.iter().copied().eq((0..stage.shapes().len()).map(Output::Carried));
            parts.push(if is_idle {
                stage.source(&[])
            } else {
                self.emit(stage, keep, Sink::Rows(outputs), HashMap::new())?
            });
        }

        let either = |a: Shape, b: Shape| Shape {
            nullable: a.nullable || b.nullable,
            nullable_items: a.nullable_items || b.nullable_items,
            ..a
        };
        let shape = |column: usize| parts.iter().map(|part| part.shapes[column]).fold(parts[0].shapes[column], either);
        let shapes = (0..columns.len() + flags.len()).map(shape).collect();
        let slots = columns.iter().enumerate().map(|(column, need)| {
            let own = flags.iter().enumerate().filter(|(_, flag)| flag.0 == column);
            (
                need.expr,
                Slot { column, faults: own.map(|(flag, (_, cause))| (cause.clone(), columns.len() + flag)).collect() },
            )
        });
        let inputs: Vec<_> = parts.iter().map(|part| part.step).collect();
        if exchange.is_some() {
            let handed = self.handed(columns.iter().map(|need| need.expr));
            return self.hand_over(&inputs, shapes, slots.collect(), handed, Route::Blocks);
        }
        self.steps.push(Step::Concat { inputs });
        Ok(self.open(&Source { step: self.steps.len() - 1, shapes, slots: slots.collect() }))
    }
}

impl Slot {
    /// The same, with each column where `to` puts it.
    pub(super) fn moved(&self, mut to: impl FnMut(usize) -> usize) -> Self {
        Self {
            column: to(self.column),
            faults: self.faults.iter().map(|(cause, flag)| (cause.clone(), to(*flag))).collect(),
        }
    }
}
