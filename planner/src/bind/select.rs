//! Binds one SELECT block.

use petgraph::graph::NodeIndex;
use segfuse_ir::{Error, ErrorKind, Result};

use super::Binder;
use super::scope::{Column, Relation, find, number_namesakes, position};
use crate::expr::{Direction, ExprId};
use crate::logical::{Operator, Sort};
use crate::query::{Expr, ExprKind, GroupBy, Item, Name, Select, SortKey};

/// Stars upon stars could otherwise double them at every level.
const MAX_COLUMNS: usize = 10_000;

/// The expressions of a block, over the rows of the operator that its clauses have led to so far.
pub struct Block {
    pub operator: NodeIndex,
    pub columns: Vec<Column>,
    pub having: Option<ExprId>,
    pub qualify: Option<ExprId>,
    pub order: Vec<(ExprId, Direction)>,
}

impl Block {
    pub fn new(operator: NodeIndex, columns: Vec<Column>) -> Self {
        Self { operator, columns, having: None, qualify: None, order: vec![] }
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut ExprId> {
        let columns = self.columns.iter_mut().map(|column| &mut column.expr);
        columns.chain(&mut self.having).chain(&mut self.qualify).chain(self.order.iter_mut().map(|(key, _)| key))
    }
}

impl Binder<'_> {
    pub(super) fn select(&mut self, select: &Select) -> Result<Relation> {
        let columns = self.items(select)?;
        let mut block = Block::new(self.scope.input.operator, columns);
        if let Some(filter) = &select.filter {
            let predicate = self.row_expr(filter, "WHERE")?;
            let predicate = self.plan.exprs.condition(predicate, &filter.place)?;
            let predicate = self.plan.exprs.as_filter(predicate);
            self.push(&mut block, Operator::Filter(vec![predicate]));
        }
        let keys = self.keys(&select.group_by, &block.columns)?;
        let aggregates = block.exprs_mut().any(|id| self.plan.exprs[*id].facts.has_block_aggregate);
        let grouped = aggregates || select.having.is_some() || matches!(select.group_by, GroupBy::Sets { .. });
        let grouped = grouped || !keys.is_empty();
        self.scope.keys = grouped.then(|| keys.clone());
        self.scope.shared.clear();
        if let Some(having) = &select.having {
            let predicate = self.expr(having)?;
            self.per_group(predicate, "HAVING", &having.place)?;
            block.having = Some(self.plan.exprs.condition(predicate, &having.place)?);
        }
        if let Some(qualify) = &select.qualify {
            let predicate = self.expr(qualify)?;
            self.forbid_unnest(predicate, "QUALIFY", &qualify.place)?;
            block.qualify = Some(self.plan.exprs.condition(predicate, &qualify.place)?);
        }
        block.order = self.order(&select.order_by, &block.columns)?;

        if grouped || block.exprs_mut().any(|id| self.plan.exprs[*id].facts.has_block_aggregate) {
            let sets = match &select.group_by {
                GroupBy::Sets { sets, .. } => {
                    sets.iter().map(|set| set.iter().map(|key| keys[*key]).collect()).collect()
                }
                _ => vec![keys],
            };
            self.group(&mut block, &sets, "GROUP BY, or inside an aggregate")?;
        }
        if let Some(predicate) = block.having.take() {
            self.push(&mut block, Operator::Filter(vec![predicate]));
        }
        self.place_windows(&mut block);
        if let Some(predicate) = block.qualify.take() {
            self.push(&mut block, Operator::Filter(vec![predicate]));
        }
        self.unnest_items(&mut block);
        if select.distinct {
            self.distinct(&mut block)?;
        }
        let sort = Sort {
            keys: block.order.iter().copied().filter(|(key, _)| self.plan.exprs[*key].facts.reads_rows).collect(),
            offset: self.row_count(select.offset.as_ref(), "OFFSET")?.unwrap_or(0),
            limit: self.row_count(select.limit.as_ref(), "LIMIT")?,
        };
        if !sort.keys.is_empty() || !sort.keeps_all_rows() {
            self.push(&mut block, Operator::Sort(sort));
        }
        number_namesakes(&mut block.columns);
        Ok(Relation::new(block.operator, block.columns))
    }

    pub(super) fn push(&mut self, block: &mut Block, operator: Operator) {
        block.operator = self.plan.add(operator, Some(block.operator));
    }

    pub(super) fn distinct(&mut self, block: &mut Block) -> Result<()> {
        let keys = block.columns.iter().map(|column| column.expr).collect();
        self.group(block, &[keys], "the list of SELECT DISTINCT")
    }

    fn items(&mut self, Select { items, replaces, .. }: &Select) -> Result<Vec<Column>> {
        let mut columns: Vec<Column> = vec![];
        for item in items {
            match item {
                Item::Expr { expr, alias } => {
                    let mut column = match &*expr.kind {
                        ExprKind::Column { table, name } => self.column(table.as_ref(), name)?,
                        _ => {
                            let name = if alias.is_some() { String::new() } else { expr.default_name() };
                            Column::new(name, self.expr(expr)?)
                        }
                    };
                    column = Column::new(column.name, self.plan.exprs.settled(column.expr));
                    if let Some(alias) = alias {
                        column.name = alias.text.as_str().into();
                        self.scope.aliases.push(column.clone());
                    }
                    let name = || Name { text: column.name.to_string(), place: expr.place.clone() };
                    match if *replaces { position(&columns, &name())? } else { None } {
                        Some(earlier) => columns[earlier] = column,
                        None => columns.push(column),
                    }
                }
                Item::Star { table, exclude, place } => {
                    let before = columns.len();
                    for column in self.star(table.as_ref(), exclude)? {
                        let name = Name { text: column.name.to_string(), place: place.clone() };
                        self.scope.references.push((column.expr, name));
                        columns.push(column);
                    }
                    if columns.len() == before && items.len() == 1 {
                        return Err(Error::invalid("`*` selects no column").at(place));
                    }
                }
            }
            if columns.len() > MAX_COLUMNS {
                return Err(Error::new(ErrorKind::Limit, format!("too many columns: the limit is {MAX_COLUMNS}")));
            }
        }
        if columns.is_empty() { Err(Error::invalid("SELECT needs at least one column")) } else { Ok(columns) }
    }

    fn star(&self, table: Option<&Name>, exclude: &[(Option<Name>, Name)]) -> Result<Vec<Column>> {
        table.map_or(Ok(()), |table| self.check_table(table))?;
        let (all, mut excluded) = (&self.scope.input.columns, vec![]);
        for (owner, name) in exclude {
            let owner = owner.as_ref().or(table);
            // A name that several tables have leaves out each one's.
            let found = find(all, owner, name).unwrap_or_else(|_| all.iter().find(|it| name.matches(&it.name)));
            excluded.push((owner, &found.ok_or_else(|| self.unknown_column(owner, name))?.name));
        }
        let is_excluded = |it: &Column| excluded.iter().any(|(owner, name)| it.is_in(*owner) && it.name == **name);
        let kept = all.iter().filter(|column| column.is_in(table) && !is_excluded(column));
        Ok(kept.map(|column| Column::new(column.name.clone(), column.expr)).collect())
    }

    fn keys(&mut self, group_by: &GroupBy, columns: &[Column]) -> Result<Vec<ExprId>> {
        match group_by {
            GroupBy::None => Ok(vec![]),
            GroupBy::All => {
                let mut keys: Vec<_> = columns.iter().map(|column| column.expr).collect();
                keys.retain(|key| {
                    let facts = self.plan.exprs[*key].facts;
                    facts.reads_rows && !facts.has_block_aggregate && !facts.has_block_window
                });
                let check = |key: &ExprId| self.forbid_unnest(*key, "GROUP BY", &self.plan.exprs[*key].place);
                keys.iter().try_for_each(check).map(|()| keys)
            }
            GroupBy::Sets { keys, .. } => {
                let bind = |key: &Expr| {
                    let id = self.item_or_expr(key, columns)?;
                    self.per_row(id, "GROUP BY", &key.place)?;
                    self.plan.exprs.as_key(id, &key.place).map(|_| id)
                };
                keys.iter().map(bind).collect()
            }
        }
    }

    fn order(&mut self, keys: &[SortKey], columns: &[Column]) -> Result<Vec<(ExprId, Direction)>> {
        let mut order = vec![];
        for key in keys {
            let named = match &*key.expr.kind {
                ExprKind::Column { table: None, name } => find(columns, None, name)?,
                _ => None,
            };
            let ids = match (named, &*key.expr.kind) {
                (Some(column), _) => vec![column.expr],
                (_, ExprKind::Star) => columns.iter().map(|column| column.expr).collect(),
                _ => vec![self.item_or_expr(&key.expr, columns)?],
            };
            for id in ids {
                order.push((self.plan.exprs.comparable(id, "ordering by", &key.expr.place)?, key.direction()));
            }
        }
        Ok(order)
    }

    fn item_or_expr(&mut self, expr: &Expr, columns: &[Column]) -> Result<ExprId> {
        let ExprKind::Ordinal(position) = *expr.kind else { return self.expr(expr) };
        let column = position.checked_sub(1).and_then(|index| columns.get(index as usize));
        column.map(|column| column.expr).ok_or_else(|| {
            Error::invalid(format!("position {position} is not between 1 and {}", columns.len())).at(&expr.place)
        })
    }

    /// NULL counts as absent.
    fn row_count(&mut self, count: Option<&Expr>, clause: &str) -> Result<Option<u64>> {
        let Some(count) = count else { return Ok(None) };
        let id = self.expr(count)?;
        let exprs = &self.plan.exprs;
        match exprs.whole_number(id).map(u64::try_from) {
            _ if exprs.is_null(id) => Ok(None),
            Some(Ok(count)) => Ok(Some(count.min(i64::MAX as u64))),
            Some(Err(_)) => Err(Error::invalid(format!("{clause} cannot be negative")).at(&count.place)),
            None => Err(Error::invalid(format!("{clause} needs a constant whole number")).at(&count.place)),
        }
    }
}
