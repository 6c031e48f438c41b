//! Takes conditions apart, and moves their parts under a join or a union: as its keys, or as filters of its inputs.

use hashbrown::{HashMap, HashSet};
use petgraph::graph::NodeIndex;
use segfuse_ir::{Scalar, Type};

use crate::bind::{IF_MATCHED, IS_FOUND, MAY_MATCH, OR_UNKNOWN};
use crate::expr::{ExprId, Exprs, Kind};
use crate::functions::Expand;
use crate::logical::{Join, Keeps, LogicalPlan, Operator};
use crate::lower::{Call, Lowered};
use crate::types::{BIGINT, BOOLEAN, SqlType};

/// A condition that also holds where it would fail, and so can be tried on rows that the query may drop.
const LENIENTLY: &str = "may_hold";

/// A key with zero in place of NULL.
pub const OR_ZERO: &str = "or_zero";

/// Functions that fail for no argument. One that is missing here is merely evaluated again after a join.
const TOTAL_FUNCTIONS: &[&str] = &[
    "like",
    "ilike",
    "starts_with",
    "ends_with",
    "contains",
    "lower",
    "upper",
    "trim",
    "substring",
    "char_length",
    "struct_extract",
    "year",
    "month",
    "day",
    "hour",
    "dayofweek",
    "=",
    "<>",
    "<",
    "<=",
    ">",
    ">=",
    "in",
    "and",
    "or",
    "not",
    "is null",
    "is not null",
    "is distinct from",
    "is not distinct from",
    "coalesce",
    IF_MATCHED,
    IS_FOUND,
    MAY_MATCH,
    OR_UNKNOWN,
    LENIENTLY,
];

/// Whether an expression has no faults but those of its arguments.
pub fn cannot_fail(exprs: &Exprs, kind: &Kind, arguments: &[ExprId], ty: &SqlType) -> bool {
    let is_float = matches!(ty, SqlType::Machine(ty) if ty.is_float());
    match kind {
        Kind::Call(function) => {
            TOTAL_FUNCTIONS.contains(&function.name) || is_float && ["+", "-", "*", "/"].contains(&function.name)
        }
        Kind::Cast { lenient } => match (&exprs[arguments[0]].ty, ty) {
            (SqlType::Machine(from), SqlType::Machine(to)) => match (from.range(), to.range()) {
                (Some(from), Some(to)) if to.0 <= from.0 && from.1 <= to.1 => true,
                _ => *lenient || *to == Type::F64,
            },
            _ => *lenient,
        },
        Kind::Aggregate(_) => false,
        _ => true,
    }
}

impl Exprs {
    /// The operands of AND in `conditions`, in order and once each.
    pub fn conjuncts(&self, conditions: &[ExprId]) -> Vec<ExprId> {
        let (mut conjuncts, mut seen) = (vec![], HashSet::new());
        let mut pending: Vec<_> = conditions.iter().rev().copied().collect();
        while let Some(id) = pending.pop() {
            match self.call(id) {
                _ if !seen.insert(id) || self.scalar(id) == Some(Scalar::bool(true)) => {}
                Some(("and", &[a, b])) => pending.extend([b, a]),
                _ => conjuncts.push(id),
            }
        }
        conjuncts
    }

    /// Pairs of keys that all match just where `condition` holds, if it is an equality.
    pub fn join_keys(&mut self, condition: ExprId) -> Option<Vec<[ExprId; 2]>> {
        let (name @ ("=" | "is not distinct from"), &[a, b]) = self.call(condition)? else { return None };
        let place = self[condition].place.clone();
        let [a, b] = [a, b].map(|operand| self.join_key(operand, &place).ok());
        let mut keys = vec![[a?, b?]];
        let ty = self[keys[0][0]].ty.clone();
        let mut derive = |pair: [ExprId; 2], name, expand: Expand, ty: &SqlType| {
            pair.map(|key| self.derived(name, expand, vec![key], ty.clone()))
        };
        if name != "=" {
            let is_null = derive(keys[0], "is null", |c| c.present(c.not(c.flat(0).valid)).into(), &BOOLEAN);
            keys = vec![derive(keys[0], OR_ZERO, or_zero, &ty), is_null];
        }
        if ty.machine() == Type::I128 {
            keys.push(derive(keys[0], "high_word", |c| c.strict(|[x]| c.halves(x)[0]), &BIGINT));
            keys[0] = derive(keys[0], "low_word", |c| c.strict(|[x]| c.cast(Type::I64, x)), &BIGINT);
        }
        Some(keys)
    }
}

fn or_zero(c: &Call) -> Lowered {
    let key = c.flat(0);
    c.present(c.choose(key.valid, key.value, 0)).into()
}

fn leniently(c: &Call) -> Lowered {
    let (holds, faults) = c.catch(|| c.truth(c.flat(0)));
    c.present(faults.iter().fold(holds, |holds, fault| c.or(holds, fault.failed))).into()
}

impl LogicalPlan {
    /// Moves what it can of `conditions` on the rows of a join or a union into it, and gives the rest.
    pub fn absorb(&mut self, node: NodeIndex, conditions: &[ExprId]) -> Vec<ExprId> {
        let (mut conditions, inputs) = (self.exprs.conjuncts(conditions), self.inputs(node));
        match self.graph[node] {
            Operator::Join(Join { keeps: Keeps::Pairs, ref keys, .. }) => {
                // A key is computed for every row, so one that can fail is only better than none.
                let had_keys = !keys.is_empty();
                conditions.retain(|it| !(self.push(node, *it, &inputs, 0..1) || self.push(node, *it, &inputs, 1..2)));
                conditions
                    .retain(|it| had_keys && self.exprs[*it].facts.may_fail || !self.add_keys(node, *it, &inputs));
            }
            Operator::Join(_) => conditions.retain(|it| !self.push(node, *it, &inputs, 0..1)),
            _ => conditions.retain(|it| !self.push(node, *it, &inputs, 0..inputs.len())),
        }
        conditions
    }

    /// Filters the inputs at `sides` by `condition`, if it reads no others. Says whether that settles it.
    fn push(
        &mut self,
        node: NodeIndex,
        condition: ExprId,
        inputs: &[NodeIndex],
        sides: std::ops::Range<usize>,
    ) -> bool {
        let facts = self.exprs[condition].facts;
        let is_lenient = self.exprs.call(condition).is_some_and(|(name, _)| name == LENIENTLY);
        let is_settled = is_lenient || !facts.may_fail;
        let moved: Option<Vec<_>> = sides.clone().map(|side| self.in_input(node, condition, inputs, side)).collect();
        // Walking lists twice would cost more than it saves.
        let Some(moved) = moved.filter(|_| is_settled || !facts.has_lists) else { return false };
        for (side, mut moved) in sides.zip(moved) {
            if !is_settled {
                moved = self.exprs.derived(LENIENTLY, leniently, vec![moved], BOOLEAN);
            }
            if let Operator::Filter(conditions) = &mut self.graph[inputs[side]] {
                segfuse_ir::position_or_push(conditions, moved);
            }
        }
        is_settled
    }

    /// Makes keys of `condition`, if it equates something of each input.
    fn add_keys(&mut self, node: NodeIndex, condition: ExprId, inputs: &[NodeIndex]) -> bool {
        let pairs = self.exprs.join_keys(condition).filter(|_| self.reads_both(node, condition, inputs));
        let mut in_inputs =
            |[a, b]: [ExprId; 2]| Some([self.in_input(node, a, inputs, 0)?, self.in_input(node, b, inputs, 1)?]);
        let mut oriented = |[a, b]: [ExprId; 2]| in_inputs([a, b]).or_else(|| in_inputs([b, a]));
        let found: Option<Vec<_>> = pairs.and_then(|pairs| pairs.into_iter().map(&mut oriented).collect());
        let (Some(found), Operator::Join(join)) = (found, &mut self.graph[node]) else { return false };
        join.keys.extend(found);
        true
    }

    fn reads_both(&mut self, node: NodeIndex, condition: ExprId, inputs: &[NodeIndex]) -> bool {
        (0..2).all(|side| self.in_input(node, condition, inputs, side).is_none())
    }

    /// `id` over the rows of one of the inputs of `node`, if it reads no other, nor a subquery that runs later.
    fn in_input(&mut self, node: NodeIndex, id: ExprId, inputs: &[NodeIndex], side: usize) -> Option<ExprId> {
        let is_union = matches!(self.graph[node], Operator::Union);
        let moved = self.exprs.replaced(id, &mut HashMap::new(), &mut |exprs, id| match exprs[id].kind {
            Kind::Column { .. } if is_union => Some(exprs[id].arguments[side]),
            Kind::Column { index, .. } if index == side => Some(exprs[id].arguments[0]),
            _ => (exprs[id].is_column() || !exprs[id].facts.reads_rows).then_some(id),
        });
        (self.exprs[moved].facts.origin <= Some(inputs[side])).then_some(moved)
    }
}
