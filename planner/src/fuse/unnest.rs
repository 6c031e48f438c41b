//! Unnest, with the filter and the flat expressions that follow it, in the stage that makes its lists.

use petgraph::graph::NodeIndex;
use segfuse_ir::{Elements, Nullable, Result};

use super::Fusion;
use super::demand::{Demand, certain, split};
use super::stage::Open;
use crate::expr::{ExprId, Kind, Node};
use crate::lower::{Element, List};

pub struct Unnest<'a> {
    pub node: NodeIndex,
    pub lists: &'a [ExprId],
    pub ordinality: bool,
    pub filter: &'a [ExprId],
    pub note: String,
}

impl Fusion {
    pub(super) fn unnest(&mut self, unnest: Unnest, demand: &Demand, mut stage: Open) -> Result<Open> {
        let Unnest { node, lists, ordinality, filter, note } = unnest;
        let results = split(&self.exprs, &demand.results, &|it| it.facts.list_origin < Some(node));
        // A list can be repeated for each element only if it is an input column.
        if results.iter().any(|need| self.exprs[need.expr].ty.is_list() && stage.slot(need.expr).is_none()) {
            stage = self.reopen(stage, &demand.reads)?;
        }
        let is_counted = ordinality || lists.len() > 1;
        let list = |id: &ExprId| if is_counted { stage.dense(stage.row(*id).list()) } else { stage.row(*id).list() };
        let (lists, faults) = stage.catch(|| lists.iter().map(list).collect::<Vec<List>>());
        let longest =
            |size: fn(&List) -> _| lists[1..].iter().fold(size(&lists[0]), |most, list| stage.max(most, size(list)));
        let len = stage.raise(longest(|list| list.len), &faults, stage.keep());
        let (domain, position) = stage.domain_of(len, longest(|list| list.bound));

        let (elements, faults) = stage.catch(|| match &lists[..] {
            [list] => vec![stage.element(list, position)],
            _ => lists.iter().map(|list| Element { item: stage.get(list, position), kept: stage.always }).collect(),
        });
        let mut columns: Vec<Nullable> = elements.iter().map(|element| element.item).collect();
        columns.push(stage.present(stage.add(position, 1)));
        let read = [&demand.results[..], &certain(filter)].concat();
        for need in split(&self.exprs, &read, &Node::is_column) {
            if let Kind::Column { operator, index } = self.exprs[need.expr].kind
                && operator == node
            {
                stage.provide(need.expr, || columns[index].into());
            }
        }

        let mask = stage.and(stage.keep(), elements[0].kept);
        let mask = stage.raise(mask, &faults, stage.for_elements(domain, stage.keep()));
        let over = stage.filter_elements(Elements { domain, mask }, filter);
        stage.note(note);
        Ok(stage.expanded(over, node, &demand.results))
    }
}
