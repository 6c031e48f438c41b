//! Binds joins. The plan has only joins on equal keys that keep their first input's rows; the rest are composed here.

use std::rc::Rc;
use std::sync::Arc;

use hashbrown::HashSet;
use petgraph::graph::NodeIndex;
use segfuse_ir::{Error, Place, Result};

use super::Binder;
use super::scope::{self, Column, Relation, Scope};
use crate::expr::{ExprId, Kind};
use crate::logical::{self, Keeps, Operator};
use crate::lower::{Call, Lowered};
use crate::query::{Join, JoinCondition, JoinKind, JoinRules, Literal, Name, Query};
use crate::types::{BIGINT, BOOLEAN, SqlType};

/// The function that makes its first argument NULL in the rows that matched nothing.
pub const IF_MATCHED: &str = "if matched";

/// A join whose tables are bound.
struct Joining<'a> {
    join: &'a Join,
    tables: [Relation; 2],
    /// The positions in each table of the columns that USING names.
    using: Vec<[usize; 2]>,
}

/// Both tables' columns over the rows of one operator.
struct Joined {
    operator: NodeIndex,
    tables: [Relation; 2],
    matched: ExprId,
}

impl Joined {
    fn relation(self) -> Relation {
        let [left, right] = self.tables;
        Relation { operator: self.operator, ..left.beside(right) }
    }
}

impl Binder<'_> {
    pub(super) fn join(&mut self, join: &Join) -> Result<Relation> {
        let left = self.query(&join.tables[0])?;
        let right = self.table_after(std::slice::from_ref(&left), &join.tables[1])?;
        self.join_tables(join, [left, right].map(Rc::unwrap_or_clone))
    }

    /// With the `earlier` tables around it, one that reads their columns is refused as correlated.
    pub(super) fn table_after(&mut self, earlier: &[Rc<Relation>], table: &Arc<Query>) -> Result<Rc<Relation>> {
        let depth = self.outer.len();
        self.outer.extend(earlier.iter().map(|input| Scope { input: input.clone(), ..Scope::default() }));
        let relation = self.query(table);
        self.outer.truncate(depth);
        relation
    }

    pub(super) fn join_tables(&mut self, join: &Join, mut tables: [Relation; 2]) -> Result<Relation> {
        let using = using(&tables, &join.condition, &join.place)?;
        tell_apart(&mut tables, &using, join.rules);
        let joining = Joining { join, tables, using };
        let relation = match join.kind {
            JoinKind::Inner => self.inner(&joining, 0).map(|(joined, rest)| self.filtered(joined, rest))?.relation(),
            JoinKind::Left => self.outer(&joining, 0, Keeps::PairsAndRest)?.relation(),
            JoinKind::Right => self.outer(&joining, 1, Keeps::PairsAndRest)?.relation(),
            JoinKind::Full => self.full(&joining)?,
            JoinKind::Semi | JoinKind::Anti => {
                let Joined { operator, tables: [left, _], .. } = self.semi(&joining, 0, join.kind)?;
                return Ok(Relation { operator, ..left });
            }
        };
        self.merge(relation, &joining)
    }

    /// An inner join whose first input is the table at `first`, with the conditions that it could not absorb.
    fn inner(&mut self, joining: &Joining, first: usize) -> Result<(Joined, Vec<ExprId>)> {
        let Joining { join, tables, using } = joining;
        let joined = self.side_by_side(tables.each_ref(), first, Keeps::Pairs);
        let conditions = match &join.condition {
            JoinCondition::On(condition) => {
                let both = joined.tables[0].clone().beside(joined.tables[1].clone());
                let bound = self.within(Rc::new(both), |binder| binder.row_expr(condition, "ON"))?;
                let ty = &self.plan.exprs[bound].ty;
                // SQL takes a number for a condition. In the builder it is meant as a key, and would give all pairs.
                if join.rules == JoinRules::Builder && ![BOOLEAN, SqlType::Null].contains(ty) {
                    let error = Error::invalid(format!("the condition of a join must be BOOLEAN, not {ty}"));
                    return Err(error.with_help("give the names of keys, or compare them").at(&condition.place));
                }
                vec![self.plan.exprs.condition(bound, &condition.place)?]
            }
            _ => {
                let operands = |pair: &[usize; 2]| [0, 1].map(|side| joined.tables[side].columns[pair[side]].expr);
                let equal = |pair| self.apply("=", operands(pair).into(), &join.place);
                using.iter().map(equal).collect::<Result<_>>().map_err(|error| error.at(&join.place))?
            }
        };
        let rest = self.plan.absorb(joined.operator, &conditions);
        Ok((joined, rest))
    }

    /// A join that keeps every row of the table at `first`.
    fn outer(&mut self, joining: &Joining, first: usize, keeps: Keeps) -> Result<Joined> {
        let (mut joined, rest) = self.inner(joining, first)?;
        let filter = self.plan.inputs(joined.operator)[0];
        let drops_none = matches!(&self.plan.graph[filter], Operator::Filter(conditions) if conditions.is_empty());
        if let Operator::Join(join) = &mut self.plan.graph[joined.operator]
            && drops_none
            && rest.is_empty()
        {
            join.keeps = keeps;
        } else {
            // Keys alone do not decide. So all pairs are found, and each row then looks its own up by its number.
            let number = self.row_number(joined.operator);
            let number = self.lifted(joined.operator, 0, number, "row".into());
            let pairs = self.filtered(joined, rest);
            let mut tables = joining.tables.clone();
            tables[1 - first] = Relation { operator: pairs.operator, ..pairs.tables[1 - first].clone() };
            joined = self.side_by_side(tables.each_ref(), first, keeps);
            let keys = vec![[self.row_number(joined.operator), number]];
            self.plan.graph[joined.operator] =
                Operator::Join(logical::Join { keeps, keys, matched: joined.matched, swapped: false });
        }
        let (exprs, matched) = (&mut self.plan.exprs, joined.matched);
        joined.tables[1 - first] = joined.tables[1 - first].mapped(joined.operator, |column| {
            exprs.derived(IF_MATCHED, if_matched, vec![column.expr, matched], exprs[column.expr].ty.clone())
        });
        Ok(joined)
    }

    /// The rows of the table at `first` that match, or for an anti join, those that do not.
    fn semi(&mut self, joining: &Joining, first: usize, kind: JoinKind) -> Result<Joined> {
        let joined = self.outer(joining, first, Keeps::Rows)?;
        let condition = match kind {
            JoinKind::Anti => self.apply("not", vec![joined.matched], &joining.join.place)?,
            _ => joined.matched,
        };
        Ok(self.filtered(joined, vec![condition]))
    }

    /// A left join, then the right rows that match nothing.
    fn full(&mut self, joining: &Joining) -> Result<Relation> {
        let left = self.outer(joining, 0, Keeps::PairsAndRest)?.relation();
        let mut rest = self.semi(joining, 1, JoinKind::Anti)?;
        let null = self.plan.exprs.literal(&Literal::Null, &joining.join.place);
        rest.tables[0] = rest.tables[0].mapped(rest.operator, |_| null);
        self.union(&[left, rest.relation()], &joining.join.place)
    }

    /// A join of all pairs of rows, as yet.
    fn side_by_side(&mut self, tables: [&Relation; 2], first: usize, keeps: Keeps) -> Joined {
        let operator =
            self.plan.add_over_filters(Operator::Union, &[tables[first].operator, tables[1 - first].operator]);
        let matched = self.plan.exprs.column(operator, 2, BOOLEAN, "matched".into());
        self.plan.graph[operator] = Operator::Join(logical::Join { keeps, keys: vec![], matched, swapped: false });
        let tables = [0, 1].map(|table| {
            tables[table].mapped(operator, |it| self.lifted(operator, table ^ first, it.expr, it.name.clone()))
        });
        Joined { operator, tables, matched }
    }

    /// The column of a join that is `expr` in its input at `side`.
    fn lifted(&mut self, operator: NodeIndex, side: usize, expr: ExprId, name: Arc<str>) -> ExprId {
        let exprs = &mut self.plan.exprs;
        let column =
            exprs.add(Kind::Column { operator, index: side }, vec![expr], exprs[expr].ty.clone(), &Place::default());
        exprs.labelled(column, name)
    }

    /// The number of each row of a join's first input.
    fn row_number(&mut self, join: NodeIndex) -> ExprId {
        let filter = self.plan.inputs(join)[0];
        self.plan.exprs.column(filter, 0, BIGINT, "row".into())
    }

    fn filtered(&mut self, mut joined: Joined, conditions: Vec<ExprId>) -> Joined {
        if !conditions.is_empty() {
            joined.operator = self.plan.add(Operator::Filter(conditions), [joined.operator]);
        }
        joined
    }

    /// Makes one column of each pair that USING names, where the left one stands.
    fn merge(&mut self, mut relation: Relation, Joining { join, tables, using }: &Joining) -> Result<Relation> {
        let mut added = vec![];
        for &[left, right] in using {
            let right = tables[0].columns.len() + right;
            relation.columns[right].merged = true;
            let operands = match join.kind {
                JoinKind::Right => vec![relation.columns[right].expr],
                JoinKind::Full => vec![relation.columns[left].expr, relation.columns[right].expr],
                _ => continue,
            };
            relation.columns[left].merged = true;
            added.push((
                left,
                Column::new(relation.columns[left].name.clone(), self.apply("coalesce", operands, &join.place)?),
            ));
        }
        added.sort_by_key(|(position, _)| *position);
        added.into_iter().rev().for_each(|(position, column)| relation.columns.insert(position, column));
        Ok(relation)
    }
}

/// Makes a name that both tables have ambiguous, or for the builder, unique.
fn tell_apart([left, right]: &mut [Relation; 2], using: &[[usize; 2]], rules: JoinRules) {
    let sources = left.columns.iter().map(|column| column.source + 1).max().unwrap_or(0);
    right.columns.iter_mut().for_each(|column| column.source += sources);
    if rules == JoinRules::Sql {
        return;
    }
    let mut taken: HashSet<_> = left.columns.iter().map(|column| column.name.to_lowercase()).collect();
    let columns = right.columns.iter_mut().enumerate();
    for (_, column) in columns.filter(|(position, _)| using.iter().all(|pair| pair[1] != *position)) {
        while !taken.insert(column.name.to_lowercase()) {
            column.name = format!("{}_right", column.name).into();
        }
    }
}

fn using(tables: &[Relation; 2], condition: &JoinCondition, place: &Place) -> Result<Vec<[usize; 2]>> {
    let names = match condition {
        JoinCondition::On(_) => vec![],
        JoinCondition::Using(names) => names.clone(),
        JoinCondition::Natural => {
            let names = tables[0].columns.iter().map(|it| Name { text: it.name.to_string(), place: place.clone() });
            let shared: Vec<_> =
                names.filter(|name| tables[1].columns.iter().any(|it| name.matches(&it.name))).collect();
            if shared.is_empty() {
                return Err(Error::invalid("the tables of a NATURAL JOIN have no column in common").at(place));
            }
            shared
        }
    };
    let position = |name: &Name, side: usize| {
        let columns = &tables[side].columns;
        scope::position(columns, name)?.ok_or_else(|| {
            Error::invalid(format!("no column `{}` on the {} of the join", name.text, ["left", "right"][side]))
                .suggesting(&name.text, columns.iter().map(|column| &column.name))
                .at(&name.place)
        })
    };
    let mut pairs = vec![];
    for name in &names {
        segfuse_ir::position_or_push(&mut pairs, [position(name, 0)?, position(name, 1)?]);
    }
    Ok(pairs)
}

fn if_matched(c: &Call) -> Lowered {
    let matched = c.flat(1).value;
    c.only_if(matched, c.guarded(matched, || c.argument(0)))
}
