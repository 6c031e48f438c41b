//! Aggregates over frames that slide through a sorted partition.

use segfuse_ir::{Elements, Nullable, Op, Reducer, Reduction, Statistic, Value};

use super::{Bound, Sorted, WindowCall};
use crate::expr::{Direction, ExprId};
use crate::functions::{Method, mad, point_like};
use crate::lower::{Call, Lowered, Ranked, Ranking};
use crate::tuning::NARROW_FRAME;

/// How an aggregate is found for all frames at once.
pub enum Technique {
    /// By scans, or by a tree of merged states.
    Reduce,
    Select(fn(&Call, Ranking) -> Lowered),
    Pick(Pick),
    // The rest follow each value as it enters and leaves the frame.
    Distinct,
    Mode,
    Mad,
}

/// How an aggregate that gives one row's value picks the row.
pub struct Pick {
    /// The first or the last in the aggregate's order.
    end: Reducer,
    skips_nulls: bool,
    /// Of the second input, which then leads the order.
    descending: bool,
}

fn pick(aggregate: &str) -> Option<Pick> {
    let first = Pick { end: Reducer::Min, skips_nulls: false, descending: false };
    match aggregate {
        "first" => Some(first),
        "last" => Some(Pick { end: Reducer::Max, ..first }),
        "any_value" | "arg_min" => Some(Pick { skips_nulls: true, ..first }),
        "arg_max" => Some(Pick { skips_nulls: true, descending: true, ..first }),
        _ => None,
    }
}

impl WindowCall<'_> {
    /// How its aggregate avoids reading each frame anew, if it can and should.
    pub(super) fn technique(&self) -> Option<Technique> {
        let (aggregate, parts) = self.exprs.aggregate(self.parts.function)?;
        let (definition, frame) = (aggregate.function.definition, self.window.frame);
        // A frame that only grows takes each value where it first appears.
        let is_plain = !aggregate.distinct || definition.inputs == 1 && frame[0] == Bound::Unbounded;
        let is_narrow = matches!(frame, [Bound::Rows(start), Bound::Rows(end)] if end - start < NARROW_FRAME);
        match (&definition.method, self.name()) {
            _ if self.exprs[self.id].ty.is_list() => None,
            (Method::Count | Method::Merge { .. }, _) if is_plain => Some(Technique::Reduce),
            (Method::Count | Method::Merge { .. }, _) if definition.inputs == 1 && !is_narrow => {
                Some(Technique::Distinct)
            }
            (Method::Ranked(expand), _) if is_plain => Some(Technique::Select(*expand)),
            _ if aggregate.distinct => None,
            (_, "mode") if !is_narrow && parts.keys.is_empty() => Some(Technique::Mode),
            (_, "mad") if !is_narrow && !self.exprs[parts.inputs[0]].ty.is_keyed_by_text() => Some(Technique::Mad),
            (_, name) => pick(name).map(Technique::Pick),
        }
    }
}

impl Sorted<'_> {
    pub(super) fn aggregate(&self, c: &Call, call: &WindowCall) -> Nullable {
        let (Some((aggregate, parts)), Some(technique)) = (c.exprs.aggregate(c.id), call.technique()) else {
            unreachable!("a window has no function that slides")
        };
        let frame @ [start, end] = self.frame(call);
        let inputs: Vec<_> = parts.inputs.iter().map(|input| self.read(*input, self.place)).collect();
        let mut mask = parts.filter.map_or(c.always, |filter| c.truth(self.read(filter, self.place)));
        if aggregate.distinct && !matches!(technique, Technique::Distinct) {
            mask = c.and(mask, self.is_first_of_its_value(parts.inputs[0], parts.filter));
        }
        let over = Elements { mask: inputs.iter().fold(mask, |mask, input| c.and(mask, input.valid)), ..self.all() };
        let count = || self.reduce(Reduction::count(over.mask), frame);
        let ranking = || {
            let values = Ranked::Frames { over, value: c.rank(inputs[0].value, c.item_type(0)), start, end };
            Ranking { values, count: count() }
        };
        let slide = |statistic| {
            let key = c.identity(inputs[0].value, c.item_type(0));
            // A RANGE's limit can move back: a month before March 29th, 01:00 is before that of the 28th, 23:00.
            let advances = !call.window.frame.contains(&Bound::Value);
            c.at(c.op(Op::Slide { over, key, start, end, statistic, advances }), self.place)
        };
        let merged = |reduce: &dyn Fn(Reduction) -> Value| {
            let reductions = c.reductions(aggregate, &inputs, mask);
            let results: Vec<_> = reductions.iter().copied().map(reduce).collect();
            // Whether a frame has any value needs no count of the distinct ones.
            let any = c.gt(self.reduce(reductions[0], frame), 0);
            c.guarded(any, || c.merged(aggregate, any, &results))
        };
        match technique {
            Technique::Reduce => merged(&|reduction| self.reduce(reduction, frame)),
            Technique::Distinct => merged(&|reduction| slide(Statistic::Distinct(reduction))),
            Technique::Select(expand) => expand(c, ranking()).flat(),
            Technique::Mode => Nullable { value: slide(Statistic::Mode(inputs[0].value)), valid: c.gt(count(), 0) },
            Technique::Mad => {
                let deviations = |centre, _: &_| {
                    let value = point_like(c, inputs[0].value, centre);
                    Ranking { values: Ranked::Deviations { over, value, start, end, centre }, count: count() }
                };
                mad(c, ranking(), deviations).flat()
            }
            Technique::Pick(Pick { end, skips_nulls, descending }) => {
                let leading = parts.inputs.get(1).map(|key| (*key, Direction { descending, nulls_first: false }));
                let own = parts.keys.iter().copied().zip(aggregate.order.iter().flatten().copied());
                let order: Vec<_> = leading.into_iter().chain(own).collect();
                self.picked(parts.inputs[0], &order, end, if skips_nulls { over.mask } else { mask }, frame)
            }
        }
    }

    /// Whether no earlier row that passes `filter` has the same `value`.
    fn is_first_of_its_value(&self, value: ExprId, filter: Option<ExprId>) -> Value {
        let code = self.code;
        let order: Vec<_> = filter.into_iter().chain([value]).map(|key| (key, Direction::default())).collect();
        let by_value = code.permutation(&self.positions, |place| self.sort_keys(&order, place));
        let rank = code.element(&code.inverse(&by_value), self.place).item.value;
        code.starts_keys(rank, |rank| self.sort_keys(&order, code.element(&by_value, rank).item.value))
    }

    /// The `value` of the row at one `end` of `order`, among those of each frame that `mask` keeps.
    fn picked(
        &self,
        value: ExprId,
        order: &[(ExprId, Direction)],
        end: Reducer,
        mask: Value,
        frame: [Value; 2],
    ) -> Nullable {
        let code = self.code;
        let places = code.permutation(&self.positions, |place| self.sort_keys(order, place));
        let rank =
            if order.is_empty() { self.place } else { code.element(&code.inverse(&places), self.place).item.value };
        let best = self.reduce(Reduction { reducer: end, value: rank, mask }, frame);
        let item = self.read(value, code.element(&places, best).item.value);
        Nullable { valid: code.and(code.gt(self.reduce(Reduction::count(mask), frame), 0), item.valid), ..item }
    }
}
