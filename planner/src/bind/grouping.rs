//! Moves a block's expressions onto the operators that its aggregates and unnests call for.

use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use recursive::recursive;
use segfuse_ir::{Error, Result};

use super::Binder;
use super::select::Block;
use crate::expr::{Aggregate, ExprId, Exprs, Kind, Over};
use crate::logical::Operator;

impl Binder<'_> {
    /// Groups by `keys`. `home` says where a column has to be, should one be left over.
    pub(super) fn group(&mut self, block: &mut Block, keys: Vec<ExprId>, home: &str) -> Result<()> {
        self.push(block, Operator::Group { keys: vec![] });
        let (operator, exprs) = (block.operator, &mut self.plan.exprs);
        let (mut moved, mut distinct) = (HashMap::new(), vec![]);
        for key in keys {
            if moved.contains_key(&key) {
                continue;
            }
            exprs.comparable(key, "grouping by", &exprs[key].place)?;
            // A constant stays one, so that it can still be a quantile or a direction.
            let column = match exprs[key].facts.reads_rows {
                true => exprs.column(operator, distinct.len(), exprs[key].ty.clone(), exprs.brief(key).into()),
                false => key,
            };
            moved.insert(key, column);
            distinct.push(key);
        }
        self.plan.graph[operator] = Operator::Group { keys: distinct };
        for id in block.exprs_mut() {
            *id = onto_groups(exprs, *id, operator, &mut moved).map_err(|path| {
                let named = path.iter().rev().find_map(|id| self.scope.references.iter().find(|it| it.0 == *id));
                let name = named.map_or_else(|| exprs.brief(path[0]), |(_, name)| name.text.clone());
                let place = named.map_or(&exprs[*id].place, |(_, name)| &name.place);
                Error::invalid(format!("column `{name}` must be in {home}")).at(place)
            })?;
        }
        Ok(())
    }

    /// Gives all `unnest` calls of the block one operator, so that their lists are read side by side.
    pub(super) fn unnest_items(&mut self, block: &mut Block) -> Result<()> {
        if !block.exprs_mut().any(|id| self.plan.exprs[*id].facts.has_unnest) {
            return Ok(());
        }
        self.push(block, Operator::Unnest { lists: vec![], ordinality: false, filter: None });
        let (operator, mut lists, mut moved) = (block.operator, vec![], HashMap::new());
        for id in block.exprs_mut() {
            *id = onto_elements(&mut self.plan.exprs, *id, operator, &mut lists, &mut moved);
        }
        self.plan.graph[operator] = Operator::Unnest { lists, ordinality: false, filter: None };
        Ok(())
    }
}

/// Fails with the path up from a column that is neither a key nor aggregated.
#[recursive]
fn onto_groups(
    exprs: &mut Exprs,
    id: ExprId,
    operator: NodeIndex,
    moved: &mut HashMap<ExprId, ExprId>,
) -> Result<ExprId, Vec<ExprId>> {
    if let Some(moved) = moved.get(&id) {
        return Ok(*moved);
    }
    let arguments = exprs[id].arguments.clone();
    let result = match &exprs[id].kind {
        _ if !exprs[id].facts.reads_rows => id,
        Kind::Aggregate(aggregate) if aggregate.over == Over::Block => {
            exprs.like(id, Kind::Aggregate(Aggregate { over: Over::Groups(operator), ..aggregate.clone() }), arguments)
        }
        Kind::Column { .. } | Kind::Aggregate(Aggregate { over: Over::Groups(_), .. }) => return Err(vec![id]),
        _ => {
            let arguments = arguments.into_iter().map(|argument| onto_groups(exprs, argument, operator, moved));
            let arguments = arguments.collect::<Result<_, _>>().map_err(|mut path| {
                path.push(id);
                path
            })?;
            exprs.with_arguments(id, arguments)
        }
    };
    moved.insert(id, result);
    Ok(result)
}

#[recursive]
fn onto_elements(
    exprs: &mut Exprs,
    id: ExprId,
    operator: NodeIndex,
    lists: &mut Vec<ExprId>,
    moved: &mut HashMap<ExprId, ExprId>,
) -> ExprId {
    if !exprs[id].facts.has_unnest {
        return id;
    }
    if let Some(moved) = moved.get(&id) {
        return *moved;
    }
    let arguments = exprs[id].arguments.clone();
    let result = if exprs[id].kind == Kind::Unnest {
        lists.push(arguments[0]);
        exprs.column(operator, lists.len() - 1, exprs[id].ty.clone(), exprs.brief(id).into())
    } else {
        let arguments = arguments.into_iter().map(|it| onto_elements(exprs, it, operator, lists, moved)).collect();
        exprs.with_arguments(id, arguments)
    };
    moved.insert(id, result);
    result
}
