//! GROUP BY, with ROLLUP and CUBE spelled out as grouping sets.

use segfuse_ir::{Error, ErrorKind, Result};
use segfuse_planner::query::{Expr, GroupBy};
use sqlparser::ast;

use crate::select::as_ordinal;
use crate::translator::Translator;

/// Each one is a pass over the input.
const MAX_SETS: usize = 1024;

/// Positions among the keys of a GROUP BY.
type Set = Vec<usize>;

impl Translator<'_> {
    pub(crate) fn group_by(&mut self, group_by: &ast::GroupByExpr) -> Result<GroupBy> {
        let (ast::GroupByExpr::All(modifiers) | ast::GroupByExpr::Expressions(_, modifiers)) = group_by;
        let (mut keys, mut factors) = (vec![], vec![]);
        if let ast::GroupByExpr::Expressions(items, _) = group_by {
            factors = items.iter().map(|item| self.sets(item, &mut keys)).collect::<Result<_>>()?;
        }
        for modifier in modifiers {
            match modifier {
                ast::GroupByWithModifier::GroupingSets(sets) => factors.push(self.sets(sets, &mut keys)?),
                _ => return self.refuse("WITH after the keys of a grouping"),
            }
        }
        let sets = product(&factors)?;
        Ok(match group_by {
            ast::GroupByExpr::All(_) if factors.is_empty() => GroupBy::All,
            ast::GroupByExpr::All(_) => return Err(self.unsupported("ALL with GROUPING SETS")),
            _ if factors.is_empty() => GroupBy::None,
            _ => GroupBy::Sets { keys, sets },
        })
    }

    /// The sets that one item stands for. Its keys are added to `keys`.
    fn sets(&mut self, item: &ast::Expr, keys: &mut Vec<Expr>) -> Result<Vec<Set>> {
        let mut parts = |this: &mut Self, parts: &[Vec<ast::Expr>]| -> Result<Vec<Vec<Set>>> {
            parts.iter().map(|part| this.all_of(part, keys)).collect()
        };
        let sets = match item {
            ast::Expr::Tuple(items) => self.all_of(items, keys)?,
            ast::Expr::GroupingSets(sets) => parts(self, sets)?.concat(),
            ast::Expr::Rollup(levels) => rollup(&parts(self, levels)?)?,
            ast::Expr::Cube(sides) => cube(&parts(self, sides)?)?,
            ast::Expr::Function(call)
                if ["rollup", "cube"].contains(&call.name.to_string().to_lowercase().as_str()) =>
            {
                return self.refuse("ROLLUP or CUBE within other grouping sets");
            }
            key => {
                keys.push(as_ordinal(self.expr(key)?));
                vec![vec![keys.len() - 1]]
            }
        };
        check_sets(sets.len()).map(|()| sets)
    }

    fn all_of(&mut self, items: &[ast::Expr], keys: &mut Vec<Expr>) -> Result<Vec<Set>> {
        let factors = items.iter().map(|item| self.descend(1, |this| this.sets(item, keys)));
        let factors = factors.collect::<Result<Vec<_>>>()?;
        product(&factors)
    }
}

/// The sets of all `levels`, of all but the last, and so on down to none.
pub fn rollup(levels: &[Vec<Set>]) -> Result<Vec<Set>> {
    check_sets(levels.len() + 1)?;
    Ok((0..=levels.len()).rev().map(|depth| product(&levels[..depth])).collect::<Result<Vec<_>>>()?.concat())
}

/// The sets of each choice among `sides`.
pub fn cube(sides: &[Vec<Set>]) -> Result<Vec<Set>> {
    product(&Vec::from_iter(sides.iter().map(|sets| [&sets[..], &[vec![]]].concat())))
}

/// Each way to unite one set of every factor.
fn product(factors: &[Vec<Set>]) -> Result<Vec<Set>> {
    factors.iter().try_fold(vec![vec![]], |sets: Vec<Set>, factor| {
        check_sets(sets.len() * factor.len())?;
        Ok(sets.iter().flat_map(|set| factor.iter().map(move |more| [&set[..], more].concat())).collect())
    })
}

/// Refuses `count` grouping sets, if that is too many.
pub fn check_sets(count: usize) -> Result<()> {
    let error = || Error::new(ErrorKind::Limit, format!("too many grouping sets: the limit is {MAX_SETS}"));
    (count <= MAX_SETS).then_some(()).ok_or_else(error)
}
