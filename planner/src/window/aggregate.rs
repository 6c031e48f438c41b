//! Aggregates over frames that slide through a sorted partition.

use segfuse_ir::{Elements, Nullable, Reducer, Reduction, Value};

use super::{Sorted, WindowCall};
use crate::expr::{Direction, ExprId};
use crate::functions::Method;
use crate::lower::{Call, Ranked, Ranking};

/// How an aggregate that gives one row's value picks the row.
pub struct Pick {
    /// The first or the last in the aggregate's order.
    end: Reducer,
    skips_nulls: bool,
    /// Of the second input, which then leads the order.
    descending: bool,
}

pub fn pick(aggregate: &str) -> Option<Pick> {
    let first = Pick { end: Reducer::Min, skips_nulls: false, descending: false };
    match aggregate {
        "first" => Some(first),
        "last" => Some(Pick { end: Reducer::Max, ..first }),
        "any_value" | "arg_min" => Some(Pick { skips_nulls: true, ..first }),
        "arg_max" => Some(Pick { skips_nulls: true, descending: true, ..first }),
        _ => None,
    }
}

impl Sorted<'_> {
    pub(super) fn aggregate(&self, c: &Call, call: &WindowCall) -> Nullable {
        let Some((aggregate, parts)) = c.exprs.aggregate(c.id) else { unreachable!("a window has no function") };
        let frame = self.frame(call);
        let inputs: Vec<_> = parts.inputs.iter().map(|input| self.read(*input, self.place)).collect();
        let mut mask = parts.filter.map_or(c.always, |filter| c.truth(self.read(filter, self.place)));
        if let (true, &[input]) = (aggregate.distinct, parts.inputs) {
            mask = c.and(mask, self.is_first_of_its_value(input, parts.filter));
        }
        let without_nulls = inputs.iter().fold(mask, |mask, input| c.and(mask, input.valid));
        match (&aggregate.function.definition.method, pick(aggregate.function.name)) {
            (Method::Ranked(expand), _) => {
                let ([start, end], over) = (frame, Elements { mask: without_nulls, ..self.all() });
                let values = Ranked::Frames { over, value: c.rank(inputs[0].value, c.item_type(0)), start, end };
                expand(c, Ranking { values, count: self.reduce(Reduction::count(over.mask), frame) }).flat()
            }
            (_, Some(Pick { end, skips_nulls, descending })) => {
                let leading = parts.inputs.get(1).map(|key| (*key, Direction { descending, nulls_first: false }));
                let own = parts.keys.iter().copied().zip(aggregate.order.iter().flatten().copied());
                let order: Vec<_> = leading.into_iter().chain(own).collect();
                self.picked(parts.inputs[0], &order, end, if skips_nulls { without_nulls } else { mask }, frame)
            }
            _ => {
                let reductions = c.reductions(aggregate, &inputs, mask);
                let results: Vec<_> = reductions.into_iter().map(|reduction| self.reduce(reduction, frame)).collect();
                let any = c.gt(results[0], 0);
                c.guarded(any, || c.merged(aggregate, any, &results))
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
