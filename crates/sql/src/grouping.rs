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
        let sets = self.product(&factors)?;
        Ok(match group_by {
            ast::GroupByExpr::All(_) if factors.is_empty() => GroupBy::All,
            ast::GroupByExpr::All(_) => return Err(self.unsupported("ALL with GROUPING SETS")),
            _ if factors.is_empty() => GroupBy::None,
            _ if sets.len() == 1 => GroupBy::Keys(keys),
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
            ast::Expr::Rollup(levels) => {
                self.check_sets(levels.len() + 1)?;
                let levels = parts(self, levels)?;
                (0..=levels.len())
                    .rev()
                    .map(|depth| self.product(&levels[..depth]))
                    .collect::<Result<Vec<_>>>()?
                    .concat()
            }
            ast::Expr::Cube(sides) => {
                let optional = |sets: Vec<Set>| sets.into_iter().chain([vec![]]).collect();
                let sides: Vec<_> = parts(self, sides)?.into_iter().map(optional).collect();
                self.product(&sides)?
            }
            key => {
                keys.push(as_ordinal(self.expr(key)?));
                vec![vec![keys.len() - 1]]
            }
        };
        self.check_sets(sets.len()).map(|()| sets)
    }

    fn all_of(&mut self, items: &[ast::Expr], keys: &mut Vec<Expr>) -> Result<Vec<Set>> {
        let factors = items.iter().map(|item| self.descend(1, |this| this.sets(item, keys)));
        let factors = factors.collect::<Result<Vec<_>>>()?;
        self.product(&factors)
    }

    /// Each way to unite one set of every factor.
    fn product(&self, factors: &[Vec<Set>]) -> Result<Vec<Set>> {
        factors.iter().try_fold(vec![vec![]], |sets: Vec<Set>, factor| {
            self.check_sets(sets.len() * factor.len())?;
            Ok(sets.iter().flat_map(|set| factor.iter().map(move |more| [&set[..], more].concat())).collect())
        })
    }

    fn check_sets(&self, count: usize) -> Result<()> {
        if count <= MAX_SETS {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Limit, format!("too many grouping sets: the limit is {MAX_SETS}")).at(&self.here()))
    }
}
