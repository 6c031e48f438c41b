//! Binds calls with OVER, and gives a block's windows their operators.

use arrow::array::AsArray;
use arrow::datatypes::IntervalMonthDayNanoType;
use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use segfuse_ir::{Error, ErrorKind, Place, Result, Type};

use super::select::Block;
use super::{Arguments, Binder};
use crate::expr::{Aggregate, Direction, ExprId, Kind, Named, Over};
use crate::functions::{self, Definition, Method};
use crate::logical::{Operator, Windows};
use crate::query::{self, Call, Expr, Frame, FrameBound, FrameUnits, Literal};
use crate::types::{BIGINT, BOOLEAN, SqlType};
use crate::window::{Analytic, Bound, Order, Reads, Way, Window};

/// No partition has as many rows, and positions cannot overflow by it.
const MAX_OFFSET: i128 = 1 << 60;

/// An OVER clause whose parts are bound.
#[derive(Clone)]
struct Clause {
    window: Window,
    /// Those of a window, after its function.
    arguments: Vec<ExprId>,
}

impl Binder<'_> {
    pub(super) fn window(
        &mut self,
        call: &Call,
        ignore_nulls: bool,
        over: &query::Window,
        place: &Place,
    ) -> Result<ExprId> {
        let mut name = call.name.text.to_lowercase();
        if ignore_nulls && ["first", "last"].contains(&name.as_str()) {
            name += "_value";
        }
        let (function, is_list_form) = functions::find(&name).ok_or_else(|| functions::unknown(&name))?;
        let result = if let (Definition::Aggregate(aggregation), false) = (&function.definition, is_list_form) {
            self.group_aggregate(call, &name, function, aggregation, Over::Frame, place)?
        } else if !call.order_by.is_empty() {
            let error = Error::unsupported(format_args!("ORDER BY among the arguments of `{name}`"));
            return Err(error.with_help("put it inside OVER (...)"));
        } else {
            let call = Call { name: query::Name { text: name.clone(), ..call.name.clone() }, ..call.clone() };
            let outer = std::mem::replace(&mut self.scope.is_windowed, true);
            let result = self.call(&call, place);
            self.scope.is_windowed = outer;
            result?
        };
        let reads = match &self.plan.exprs[result].kind {
            Kind::Analytic(analytic) => Some(analytic.definition.reads),
            Kind::Aggregate(aggregate) if aggregate.over == Over::Frame => None,
            _ => {
                return Err(Error::invalid(format!(
                    "OVER needs an aggregate or a window function, which `{name}` is not"
                )));
            }
        };
        if ignore_nulls && !matches!(reads, Some(Reads::Neighbours | Reads::Frame)) {
            return Err(Error::invalid(format!("`{name}` does not take IGNORE NULLS")));
        }
        let mut clause = self.clause(over, matches!(reads, None | Some(Reads::Frame)), place)?;
        clause.window.ignore_nulls = ignore_nulls;
        let function = self.with_flat_inputs(result, place)?;
        for &operand in self.plan.exprs[function].arguments.iter().chain(&clause.arguments) {
            self.per_group(operand, "the arguments or keys of a window function", place)?;
            if self.plan.exprs[operand].facts.lambdas != 0 {
                return Err(Error::invalid("a window function cannot read a lambda's argument"));
            }
        }
        self.windowed(function, &clause, place)
    }

    /// A partition holds flat values, each of which is computed for every row.
    fn with_flat_inputs(&mut self, mut function: ExprId, place: &Place) -> Result<ExprId> {
        let (inputs, filter) = match self.plan.exprs.aggregate(function) {
            Some((_, parts)) => (parts.inputs.to_vec(), parts.filter),
            None => (self.plan.exprs[function].arguments.clone(), None),
        };
        for (index, input) in inputs.into_iter().enumerate() {
            let mut input = self.plan.exprs.boxed(input);
            if let Some(filter) = filter.filter(|_| self.plan.exprs[input].facts.may_fail) {
                let null = self.plan.exprs.literal(&Literal::Null, place);
                input = self.plan.exprs.case(vec![filter], vec![input, null], place)?;
            }
            function = self.plan.exprs.with_argument(function, index, input);
        }
        Ok(function)
    }

    fn windowed(&mut self, function: ExprId, clause: &Clause, place: &Place) -> Result<ExprId> {
        let exprs = &mut self.plan.exprs;
        let ty = exprs[function].ty.clone();
        // Each of a list of quantiles can slide, though the list cannot.
        if let Some((aggregate, parts)) = exprs.aggregate(function)
            && matches!(aggregate.function.definition.method, Method::Ranked(_))
            && let Some(("list_value", fractions @ [_, ..])) = parts.constants.first().and_then(|it| exprs.call(*it))
        {
            let (kind, mut arguments) =
                (Kind::Aggregate(Aggregate::clone(aggregate)), exprs[function].arguments.clone());
            let (fractions, mut quantiles) = (fractions.to_vec(), vec![]);
            for fraction in fractions {
                arguments[1] = fraction;
                let quantile = self.plan.exprs.add(kind.clone(), arguments.clone(), ty.item().clone(), place);
                quantiles.push(self.windowed(quantile, clause, place)?);
            }
            let any = self.apply("is not null", quantiles[..1].to_vec(), place)?;
            let results =
                vec![self.apply("list_value", quantiles, place)?, self.plan.exprs.literal(&Literal::Null, place)];
            return self.plan.exprs.case(vec![any], results, place);
        }
        Ok(exprs.add(Kind::Window(clause.window.clone()), [&[function], &clause.arguments[..]].concat(), ty, place))
    }

    fn clause(&mut self, over: &query::Window, reads_frame: bool, place: &Place) -> Result<Clause> {
        let (mut arguments, mut order) = (vec![], vec![]);
        for key in &over.partition_by {
            let id = self.expr(key)?;
            arguments.push(self.plan.exprs.as_key(id, &key.place)?);
        }
        arguments.retain(|key| self.plan.exprs[*key].facts.reads_rows);
        let partition = arguments.len();
        for key in &over.order_by {
            let id = self.expr(&key.expr)?;
            arguments.push(self.plan.exprs.comparable(id, "ordering by", &key.expr.place)?);
            order.push((id, key.direction()));
        }
        let default = Frame { units: FrameUnits::Range, start: FrameBound::Unbounded, end: FrameBound::CurrentRow };
        let Frame { units, start, end } = over.frame.as_ref().unwrap_or(&default);
        let mut limits = vec![];
        let mut frame =
            [self.bound(*units, start, &order, &mut limits)?, self.bound(*units, end, &order, &mut limits)?];
        if let (FrameBound::CurrentRow, FrameBound::Preceding(_))
        | (FrameBound::Following(_), FrameBound::CurrentRow | FrameBound::Preceding(_)) = (start, end)
        {
            return Err(
                Error::invalid("a frame cannot end on an earlier side of the current row than it starts").at(place)
            );
        }
        if reads_frame {
            arguments.extend(limits)
        } else {
            frame = [Bound::Unbounded; 2]
        }
        let order = order.into_iter().map(|(_, direction)| direction).collect();
        Ok(Clause { window: Window { operator: None, partition, order, frame, ignore_nulls: false }, arguments })
    }

    /// A bound by value adds its key and its limit to `limits`.
    fn bound(
        &mut self,
        units: FrameUnits,
        bound: &FrameBound,
        order: &Order,
        limits: &mut Vec<ExprId>,
    ) -> Result<Bound> {
        let (written, follows) = match bound {
            FrameBound::CurrentRow if units == FrameUnits::Rows => return Ok(Bound::Rows(0)),
            FrameBound::CurrentRow if !order.is_empty() => return Ok(Bound::Groups(0)),
            FrameBound::CurrentRow | FrameBound::Unbounded => return Ok(Bound::Unbounded),
            FrameBound::Preceding(offset) => (offset, false),
            FrameBound::Following(offset) => (offset, true),
        };
        let (mut offset, place) = (self.offset(written)?, &written.place);
        if units != FrameUnits::Range {
            let count = self.plan.exprs.whole_number(offset);
            let count =
                count.ok_or_else(|| Error::invalid("a frame's count must be a constant whole number").at(place))?;
            let offset = count.min(MAX_OFFSET) as i64 * if follows { 1 } else { -1 };
            return Ok(if units == FrameUnits::Rows { Bound::Rows(offset) } else { Bound::Groups(offset) });
        }
        let &[(mut key, Direction { descending, .. })] = &order[..] else {
            return Err(Error::invalid("a RANGE with an offset needs an ORDER BY of one key").at(place));
        };
        let ty = self.plan.exprs[key].ty.clone();
        if ty.is_integer() {
            key = self.plan.exprs.cast(key, &BIGINT, place)?;
        } else if ty.is_time() && self.plan.exprs[offset].ty.is_interval() {
            // Adding to a time of day wraps around midnight, which a frame must not.
            (key, offset) = (self.apply("epoch_us", vec![key], place)?, self.apply("epoch_us", vec![offset], place)?);
        }
        let limit = self.apply(if follows != descending { "+" } else { "-" }, vec![key, offset], place);
        let misfit = |error: Error| match error.kind() {
            ErrorKind::Invalid => {
                let given = &self.plan.exprs[offset].ty;
                Error::invalid(format!("a RANGE cannot count an offset of {given} from an ORDER BY of {ty}"))
                    .with_help("a number goes with a number, and an INTERVAL with a time; ROWS counts rows")
            }
            _ => error,
        };
        let mut pair = [key, limit.map_err(|error| misfit(error).at(place))?];
        let ty = self.plan.exprs.unify(&mut pair, place)?;
        if ty.machine() == Type::I128 {
            return Err(Error::unsupported(format_args!("a RANGE with an offset over {ty}")).at(place));
        }
        limits.extend(pair);
        Ok(Bound::Value)
    }

    /// A text stands for an interval.
    fn offset(&mut self, offset: &Expr) -> Result<ExprId> {
        let mut id = self.expr(offset)?;
        if self.plan.exprs.text(id).is_some() {
            id = self.plan.exprs.cast(id, &SqlType::Interval, &offset.place)?;
        }
        let exprs = &self.plan.exprs;
        if exprs[id].facts.reads_rows {
            return Err(Error::unsupported("a frame whose offset varies from row to row").at(&offset.place));
        }
        let interval = exprs
            .array(&[id], &exprs[id].ty)
            .and_then(|it| it.as_primitive_opt::<IntervalMonthDayNanoType>()?.iter().next()?);
        let goes_back = interval.is_some_and(|it| it.months < 0 || it.days < 0 || it.nanoseconds < 0);
        if exprs.is_null(id) || goes_back || exprs.number(id).is_some_and(|number| number < 0.0 || number.is_nan()) {
            return Err(Error::invalid("a frame's offset cannot be negative or NULL").at(&offset.place));
        }
        Ok(id)
    }

    /// Windows of one partitioning share an operator. Its rows come out in one order, which those that read each frame
    /// anew must agree on.
    pub(super) fn place_windows(&mut self, block: &mut Block) {
        let mut operators: Vec<(Vec<ExprId>, Option<Order>, NodeIndex)> = vec![];
        let (mut last, mut moved, graph) = (block.operator, HashMap::new(), &mut self.plan.graph);
        let mut first_row = None;
        for id in block.exprs_mut() {
            *id = self.plan.exprs.replaced(*id, &mut moved, &mut |exprs, id| {
                let Some(call) = exprs.window(id).filter(|call| call.window.operator.is_none()) else {
                    return (!exprs[id].facts.has_block_window).then_some(id);
                };
                let (window, order) = (call.window.clone(), (call.way() == Way::EachFrame).then(|| call.order()));
                let mut keys = call.parts.partition.to_vec();
                keys.sort();
                keys.dedup();
                let agrees = |other: &Option<Order>| order.is_none() || other.is_none() || *other == order;
                let index = operators.iter().position(|it| it.0 == keys && agrees(&it.1)).unwrap_or_else(|| {
                    let node = graph.add_node(Operator::Union);
                    graph.add_edge(std::mem::replace(&mut last, node), node, ());
                    let (row, kept) =
                        (exprs.column(node, 0, BIGINT, "row".into()), exprs.column(node, 1, BOOLEAN, "kept".into()));
                    graph[node] = Operator::Window(Windows {
                        keys: keys.clone(),
                        row,
                        kept,
                        tie_breaker: *first_row.get_or_insert(row),
                        filter: vec![],
                        top: None,
                    });
                    operators.push((keys, None, node));
                    operators.len() - 1
                });
                let (_, agreed, operator) = &mut operators[index];
                *agreed = order.or(agreed.take());
                Some(exprs.like(
                    id,
                    Kind::Window(Window { operator: Some(*operator), ..window }),
                    exprs[id].arguments.clone(),
                ))
            });
        }
        block.operator = last;
    }
}

impl Arguments<'_, '_> {
    /// The call as that of a function which needs OVER.
    pub fn analytic(&mut self, definition: &'static Analytic, ty: SqlType) -> Result<ExprId> {
        if !self.binder.scope.is_windowed {
            let error = Error::invalid(format!("`{}` is a window function, and needs OVER", self.name));
            return Err(error.with_help("write `OVER (PARTITION BY ... ORDER BY ...)` after it"));
        }
        let kind = Kind::Analytic(Named { name: self.function.name(), definition });
        Ok(self.binder.plan.exprs.add(kind, self.values.clone(), ty, self.place))
    }
}
