//! `IN (SELECT ...)`: a join finds the value. Where it does not, NULLs decide whether the answer is false or unknown.

use std::sync::Arc;

use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use segfuse_ir::{Error, Nullable, Place, Result};

use super::Binder;
use crate::expr::{ExprId, Exprs, Kind};
use crate::logical::Operator;
use crate::lower::{Call, Lowered};
use crate::query::{Expr, ExprKind, Literal, Query};
use crate::types::BOOLEAN;

/// Whether its other arguments were found, which the last says.
pub const IS_FOUND: &str = "is found";
/// Its first argument, but NULL in place of false where another is true.
pub const OR_UNKNOWN: &str = "or unknown";
/// Whether its first argument could equal a candidate, were it not for a NULL.
pub const MAY_MATCH: &str = "may match";

/// Each column triples the joins that tell false from NULL.
const MAX_COLUMNS: usize = 4;

/// Pairs of a key of the value and a key of a candidate.
type Keys = Vec<[ExprId; 2]>;

impl Binder<'_> {
    pub(super) fn in_subquery(&mut self, value: &Expr, query: &Arc<Query>, place: &Place) -> Result<ExprId> {
        let relation = self.query(query)?;
        let (rows, width) = (relation.operator, relation.columns.len());
        let written = match &*value.kind {
            ExprKind::Call(row) if width > 1 && row.name.matches("row") => &row.arguments[..],
            _ => std::slice::from_ref(value),
        };
        let values = written.iter().map(|value| self.expr(value)).collect::<Result<Vec<_>>>()?;
        if values.iter().any(|value| self.plan.exprs[*value].facts.lambdas != 0) {
            return Err(Error::unsupported("IN with a subquery, of a lambda's argument,"));
        }
        if values.len() != width {
            let wanted = if values.len() == 1 { "one column".into() } else { format!("{} columns", values.len()) };
            return Err(Error::invalid(format!("the subquery after IN needs {wanted}, not {width}")));
        }
        if width > MAX_COLUMNS {
            let error = Error::unsupported(format_args!("IN with a subquery of over {MAX_COLUMNS} columns"));
            return Err(error.with_help("use a SEMI JOIN or an ANTI JOIN"));
        }
        let pairs: Keys = values.iter().zip(&relation.columns).map(|(value, it)| [*value, it.expr]).collect();
        let keys = pairs.iter().map(|pair| self.equal_keys(*pair, place)).collect::<Result<Vec<_>>>()?;
        let member = self.member(rows, keys.concat(), place);
        let mut arguments = vec![self.plan.exprs.derived(IS_FOUND, is_found, [values, vec![member]].concat(), BOOLEAN)];
        match pairs[..] {
            [pair] => arguments.push(self.value_may_match(rows, pair, place)?),
            _ => arguments.extend(self.row_may_match(rows, &pairs, keys, place)?),
        }
        Ok(self.plan.exprs.derived(OR_UNKNOWN, or_unknown, arguments, BOOLEAN))
    }

    fn equal_keys(&mut self, pair: [ExprId; 2], place: &Place) -> Result<Keys> {
        let equal = self.apply("=", pair.into(), place)?;
        let exprs = &mut self.plan.exprs;
        let keys = exprs.join_keys(equal);
        keys.ok_or_else(|| Error::unsupported(format_args!("IN with a subquery of {}", exprs[pair[1]].ty)))
    }

    /// Whether one of `rows` matches in all `keys`.
    fn member(&mut self, rows: NodeIndex, keys: Keys, place: &Place) -> ExprId {
        let (values, candidates) = keys.into_iter().map(<(_, _)>::from).unzip();
        let output = self.plan.add(Operator::Output(candidates), [rows]);
        self.plan.exprs.add(Kind::Member(output), values, BOOLEAN, place)
    }

    /// One value needs no further join.
    fn value_may_match(&mut self, rows: NodeIndex, [value, candidate]: [ExprId; 2], place: &Place) -> Result<ExprId> {
        // `bool_or` of no values is NULL, so it also says whether there is any candidate.
        let is_null = self.apply("is null", vec![candidate], place)?;
        let all = self.plan.add(Operator::Group { keys: vec![] }, [rows]);
        let any_null = self.plan.exprs.plain_aggregate("bool_or", all, vec![is_null], BOOLEAN)?;
        let any_null = self.only_value(all, any_null, place);
        Ok(self.plan.exprs.derived(MAY_MATCH, may_match, vec![value, any_null], BOOLEAN))
    }

    /// A join for each way in which every column is equal, or NULL on one side or the other; but for all being equal.
    fn row_may_match(&mut self, rows: NodeIndex, pairs: &Keys, equal: Vec<Keys>, place: &Place) -> Result<Vec<ExprId>> {
        let (yes, mut ways) = (self.plan.exprs.literal(&Literal::Bool(true), place), vec![vec![]]);
        for (pair, equal) in pairs.iter().zip(equal) {
            let [value, candidate] = pair.map(|side| self.apply("is null", vec![side], place));
            let choices = [equal, vec![[value?, yes]], vec![[yes, candidate?]]];
            ways = ways.iter().flat_map(|way: &Keys| choices.iter().map(|it| [&way[..], it].concat())).collect();
        }
        Ok(ways.into_iter().skip(1).map(|keys| self.member(rows, keys, place)).collect())
    }
}

impl Exprs {
    /// A filter drops a row whether `condition` is false or NULL, and so need not tell them apart.
    pub(super) fn as_filter(&mut self, condition: ExprId) -> ExprId {
        self.replaced(condition, &mut HashMap::new(), &mut |exprs, id| match exprs.call(id) {
            Some(("and" | "or", _)) if exprs[id].facts.has_member => None,
            Some((OR_UNKNOWN, arguments)) => Some(arguments[0]),
            _ => Some(id),
        })
    }
}

/// Reading the values raises their faults, which the join does not.
fn is_found(c: &Call) -> Lowered {
    let member = c.len() - 1;
    (0..member).for_each(|index| _ = c.argument(index));
    c.present(c.flat(member).value).into()
}

fn may_match(c: &Call) -> Lowered {
    let (value, any_null) = (c.argument(0), c.flat(1));
    c.present(c.and(any_null.valid, c.or(c.not(value.valid()), any_null.value))).into()
}

fn or_unknown(c: &Call) -> Lowered {
    let (found, may_match) = (c.flat(0).value, (1..c.len()).fold(c.never, |any, index| c.or(any, c.flat(index).value)));
    Nullable { value: found, valid: c.or(found, c.not(may_match)) }.into()
}
