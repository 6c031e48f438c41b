//! Binds UNION, INTERSECT and EXCEPT: the rows of all inputs, and then perhaps a grouping of them.

use std::rc::Rc;
use std::sync::Arc;

use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use segfuse_ir::{Error, ErrorKind, Place, Result};

use super::Binder;
use super::scope::{Column, Relation};
use super::select::Block;
use crate::expr::{ExprId, Exprs, Kind};
use crate::logical::{LogicalPlan, Operator, Sort};
use crate::query::{Literal, Query, SetOperator};
use crate::types::{BOOLEAN, SqlType};

/// A CTE that is read twice is planned once, but its rows are not shared: 40 levels of that would fill any disk.
const MAX_UNITED_TABLES: u64 = 1 << 24;

impl Binder<'_> {
    pub(super) fn combined(
        &mut self,
        operator: SetOperator,
        by_name: bool,
        inputs: &[Arc<Query>],
        place: &Place,
    ) -> Result<Relation> {
        let inputs = inputs.iter().map(|input| self.query(input).map(Rc::unwrap_or_clone));
        let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
        if by_name {
            self.align(&mut inputs, place)?;
        }
        let width = inputs[0].columns.len();
        if let Some(other) = inputs.iter().map(|input| input.columns.len()).find(|other| *other != width) {
            return Err(Error::invalid(format!("the queries that are combined have {width} and {other} columns")));
        }
        let Relation { operator: union, columns, .. } = self.union(&inputs, place)?;
        let mut block = Block::new(union, columns);
        if operator != SetOperator::UnionAll {
            self.distinct(&mut block)?;
        }
        if let SetOperator::Intersect | SetOperator::Except = operator {
            let mut conditions = vec![];
            for input in 0..inputs.len() {
                let exprs = &mut self.plan.exprs;
                let flags =
                    (0..inputs.len()).map(|other| exprs.literal(&Literal::Bool(other == input), place)).collect();
                let is_from_it = exprs.united(union, flags, format!("is from input {}", input + 1).into());
                let is_in_it = exprs.plain_aggregate("bool_or", block.operator, vec![is_from_it], BOOLEAN)?;
                let is_barred = operator == SetOperator::Except && input > 0;
                conditions.push(if is_barred { self.apply("not", vec![is_in_it], place)? } else { is_in_it });
            }
            self.push(&mut block, Operator::Filter(conditions));
        }
        Ok(Relation::new(block.operator, block.columns))
    }

    /// The rows of equally wide `inputs`, under the names of the first.
    pub(super) fn union(&mut self, inputs: &[Relation], place: &Place) -> Result<Relation> {
        let operators: Vec<_> = inputs.iter().map(|input| input.operator).collect();
        let operator = self.plan.add_over_filters(Operator::Union, &operators);
        let columns = inputs[0].columns.iter().enumerate().map(|(index, column)| {
            let mut values: Vec<_> = inputs.iter().map(|input| input.columns[index].expr).collect();
            self.plan.exprs.unify_or_spell(&mut values, place)?;
            Ok(Column { expr: self.plan.exprs.united(operator, values, column.name.clone()), ..column.clone() })
        });
        Ok(Relation::new(operator, columns.collect::<Result<_>>()?))
    }

    /// Gives each input the columns of all, in one order, with NULL for those that it lacks.
    fn align(&mut self, inputs: &mut [Relation], place: &Place) -> Result<()> {
        let is_called = |column: &Column, name: &str| column.name.to_lowercase() == name.to_lowercase();
        let null = self.plan.exprs.literal(&Literal::Null, place);
        let mut all: Vec<Column> = vec![];
        for columns in inputs.iter().map(|input| &input.columns) {
            for (index, Column { name, .. }) in columns.iter().enumerate() {
                if columns[..index].iter().any(|earlier| is_called(earlier, name)) {
                    return Err(Error::invalid(format!("columns go together by name, but two are called `{name}`")));
                }
                if !all.iter().any(|known| is_called(known, name)) {
                    all.push(Column::new(name.clone(), null));
                }
            }
        }
        for input in inputs {
            let own =
                |absent: &Column| input.columns.iter().find(|it| is_called(it, &absent.name)).unwrap_or(absent).clone();
            input.columns = all.iter().map(own).collect();
        }
        Ok(())
    }
}

impl LogicalPlan {
    /// Refuses a union of too many tables, counting those of its inputs. A grouping or a LIMIT makes one table of many.
    pub(super) fn check_unions(&self) -> Result<()> {
        let mut tables = HashMap::new();
        for node in self.graph.node_indices() {
            let inputs = self.inputs(node).into_iter().map(|input| tables[&input]);
            let count = match self.graph[node] {
                Operator::Union => inputs.sum(),
                Operator::Group { .. } | Operator::Sort(Sort { limit: Some(_), .. }) => 1,
                _ => inputs.max().unwrap_or(1),
            };
            if count > MAX_UNITED_TABLES {
                let message = "a union has too many inputs, once its CTEs are put in: the limit is 2^24";
                return Err(Error::new(ErrorKind::Limit, message));
            }
            tables.insert(node, count);
        }
        Ok(())
    }
}

impl Exprs {
    /// Casts `values` to one type. Where text does not fit the others, as 'Total' under months, all become text.
    fn unify_or_spell(&mut self, values: &mut [ExprId], place: &Place) -> Result<()> {
        let own = values.to_vec();
        match self.unify(values, place) {
            Err(_) if own.iter().any(|id| self[*id].ty == SqlType::Text) => {
                for (value, own) in values.iter_mut().zip(own) {
                    *value = self.cast(own, &SqlType::Text, place)?;
                }
                Ok(())
            }
            unified => unified.map(drop),
        }
    }

    /// The column of a union that is each of `values`, which have one type, in that input.
    pub(super) fn united(&mut self, operator: NodeIndex, values: Vec<ExprId>, name: Arc<str>) -> ExprId {
        let ty = self[values[0]].ty.clone();
        let column = self.add(Kind::Column { operator, index: 0 }, values, ty, &Place::default());
        self.labelled(column, name)
    }
}
