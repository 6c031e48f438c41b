//! Queries and their clauses. Every struct of sqlparser's is taken apart in full, so that no clause can be missed.

use std::sync::Arc;

use segfuse_ir::{Error, Place, Result};
use segfuse_planner::query::{Expr, ExprKind, Item, Literal, Name, Query, Select, SortKey};
use sqlparser::ast;

use crate::expr::node;
use crate::translator::{Cte, Translator};

impl Translator<'_> {
    pub(crate) fn query(&mut self, query: &ast::Query) -> Result<Arc<Query>> {
        let (outer_ctes, outer_windows) = (self.ctes.len(), std::mem::take(&mut self.windows));
        query.with.iter().try_for_each(|with| self.with(with))?;
        let translated = self.descend(1, |this| this.query_body(query));
        self.ctes.truncate(outer_ctes);
        self.windows = outer_windows;
        translated
    }

    fn with(&mut self, ast::With { with_token, recursive, cte_tables }: &ast::With) -> Result<()> {
        self.visit(with_token.0.span);
        self.refuse_any(&[(*recursive, "WITH RECURSIVE")])?;
        let outer_ctes = self.ctes.len();
        // MATERIALIZED is a hint: a CTE runs once however often it is used.
        for ast::Cte { alias, query, from, materialized: _, closing_paren_token: _ } in cte_tables {
            let (name, columns) = self.table_alias(alias)?;
            if self.ctes[outer_ctes..].iter().any(|cte| cte.name.eq_ignore_ascii_case(&name.text)) {
                return Err(Error::invalid(format!("WITH names `{}` twice", name.text)).at(&name.place));
            }
            let (input, depth) = self.measure(|this| this.query(query))?;
            self.refuse_any(&[(from.is_some(), "FROM before a query's own SELECT, after WITH,")])?;
            self.ctes.push(Cte {
                name: name.text.clone(),
                query: Arc::new(Query::Alias { input, name, columns }),
                depth,
            });
        }
        Ok(())
    }

    fn query_body(&mut self, query: &ast::Query) -> Result<Arc<Query>> {
        let ast::Query {
            with: _,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        self.refuse_any(&[
            (fetch.is_some(), "FETCH"),
            (!locks.is_empty() || for_clause.is_some(), "a FOR clause"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "a pipe operator"),
        ])?;
        let mut select = match &**body {
            ast::SetExpr::Query(query) if order_by.is_none() && limit_clause.is_none() => return self.query(query),
            body => self.body(body)?,
        };
        if let Some(order_by) = order_by {
            select.order_by = self.order_by(order_by)?;
        }
        match limit_clause {
            None => {}
            Some(ast::LimitClause::OffsetCommaLimit { .. }) => return self.refuse("LIMIT with a comma"),
            Some(ast::LimitClause::LimitOffset { limit, offset, limit_by }) => {
                self.refuse_any(&[(!limit_by.is_empty(), "LIMIT BY")])?;
                select.limit = self.optional(limit.as_ref())?;
                select.offset = self.optional(offset.as_ref().map(|offset| &offset.value))?;
            }
        }
        Ok(Arc::new(Query::Select(Box::new(select))))
    }

    /// The part of a query before its ORDER BY.
    pub(crate) fn body(&mut self, body: &ast::SetExpr) -> Result<Select> {
        match body {
            ast::SetExpr::Select(select) => self.select(select),
            ast::SetExpr::Query(query) => self.query(query).map(everything),
            ast::SetExpr::Values(values) => self.values(values).map(everything),
            ast::SetExpr::SetOperation { left, op, set_quantifier, right } => {
                self.combined(left, *op, *set_quantifier, right).map(everything)
            }
            ast::SetExpr::Table(_) => self.refuse("TABLE as a query"),
            ast::SetExpr::Insert(_) => self.refuse("INSERT"),
            ast::SetExpr::Update(_) => self.refuse("UPDATE"),
            ast::SetExpr::Delete(_) => self.refuse("DELETE"),
            ast::SetExpr::Merge(_) => self.refuse("MERGE"),
        }
    }

    fn values(&mut self, values: &ast::Values) -> Result<Arc<Query>> {
        let rows = values.rows.iter().map(|row| self.exprs(&row.content));
        Ok(Arc::new(Query::Values(rows.collect::<Result<_>>()?)))
    }

    fn select(&mut self, select: &ast::Select) -> Result<Select> {
        let ast::Select {
            select_token,
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor: _,
        } = select;
        self.name_windows(named_window)?;
        self.visit(select_token.0.span);
        self.refuse_any(&[(matches!(distinct, Some(ast::Distinct::On(_))), "DISTINCT ON")])?;
        let items = projection.iter().map(|item| self.item(item)).collect::<Result<Vec<_>>>()?;
        self.refuse_any(&[
            (items.is_empty(), "a query that selects nothing"),
            (select_modifiers.is_some() || value_table_mode.is_some(), "this form of SELECT"),
            (top.is_some(), "TOP"),
            (exclude.is_some(), "EXCLUDE after anything but a star"),
            (into.is_some(), "SELECT INTO"),
        ])?;
        let select = Select {
            items,
            distinct: *distinct == Some(ast::Distinct::Distinct),
            from: self.tables(from)?,
            filter: self.optional(selection.as_ref())?,
            group_by: self.group_by(group_by).map_err(|error| error.at(&self.here()))?,
            having: self.optional(having.as_ref())?,
            qualify: self.optional(qualify.as_ref())?,
            ..Select::default()
        };
        self.refuse_any(&[
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
        ])?;
        Ok(select)
    }

    fn item(&mut self, item: &ast::SelectItem) -> Result<Item> {
        use ast::SelectItem::*;
        match item {
            UnnamedExpr(expr) => Ok(Item::Expr { expr: self.expr(expr)?, alias: None }),
            ExprWithAlias { expr, alias } => Ok(Item::Expr { expr: self.expr(expr)?, alias: Some(self.name(alias)) }),
            ExprWithAliases { .. } => self.refuse("AS with several names"),
            Wildcard(options) => self.star(None, options),
            QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                let table = self.table_name(table)?;
                self.star(Some(table), options)
            }
            QualifiedWildcard(..) => self.refuse("the * of a struct"),
        }
    }

    fn star(&mut self, table: Option<Name>, options: &ast::WildcardAdditionalOptions) -> Result<Item> {
        let ast::WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let place = self.visit(wildcard_token.0.span);
        self.refuse_any(&[
            (opt_ilike.is_some(), "ILIKE after a star"),
            (opt_except.is_some(), "EXCEPT after a star"),
            (opt_replace.is_some(), "REPLACE after a star"),
            (opt_rename.is_some(), "RENAME after a star"),
            (opt_alias.is_some(), "AS after a star"),
        ])?;
        let excluded = match opt_exclude {
            None => &[][..],
            Some(ast::ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ast::ExcludeSelectItem::Multiple(names)) => names,
        };
        let exclude = excluded.iter().map(|name| {
            let mut parts = self.names(name)?;
            match (parts.pop(), parts.pop()) {
                (Some(column), table) if parts.is_empty() => Ok((table, column)),
                _ => Err(self.unsupported("a name of more than two parts")),
            }
        });
        Ok(Item::Star { table, exclude: exclude.collect::<Result<_>>()?, place })
    }

    fn order_by(&mut self, ast::OrderBy { kind, interpolate }: &ast::OrderBy) -> Result<Vec<SortKey>> {
        self.refuse_any(&[(interpolate.is_some(), "INTERPOLATE")])?;
        match kind {
            ast::OrderByKind::All(options) => {
                let all = node(ExprKind::Star, self.seek(&["ALL"]));
                Ok(vec![self.sort_key(all, options)?])
            }
            ast::OrderByKind::Expressions(keys) => {
                let keys = self.sort_keys(keys)?.into_iter().map(|key| match &*key.expr.kind {
                    ExprKind::Literal(literal) if !matches!(literal, Literal::Integer(_)) => {
                        let error = Error::invalid("ORDER BY a constant has no effect").at(&key.expr.place);
                        Err(error.with_help("write a column's name bare or in double quotes"))
                    }
                    _ => Ok(SortKey { expr: as_ordinal(key.expr), ..key }),
                });
                keys.collect()
            }
        }
    }

    pub(crate) fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        let keys = keys.iter().map(|ast::OrderByExpr { expr, options, with_fill }| {
            let expr = self.expr(expr)?;
            self.refuse_any(&[(with_fill.is_some(), "WITH FILL")])?;
            self.sort_key(expr, options)
        });
        keys.collect()
    }

    fn sort_key(
        &mut self,
        expr: Expr,
        ast::OrderByOptions { sort, nulls_first }: &ast::OrderByOptions,
    ) -> Result<SortKey> {
        self.refuse_any(&[(matches!(sort, Some(ast::OrderBySort::Using(_))), "sorting with USING")])?;
        let descending = matches!(sort, Some(ast::OrderBySort::Desc));
        Ok(SortKey { expr, descending, nulls_first: *nulls_first == Some(true) })
    }
}

/// A whole number alone names a select item. One that cannot is position 0, which the binder refuses.
pub(crate) fn as_ordinal(key: Expr) -> Expr {
    match *key.kind {
        ExprKind::Literal(Literal::Integer(position)) => {
            node(ExprKind::Ordinal(position.try_into().unwrap_or(0)), key.place)
        }
        _ => key,
    }
}

/// `SELECT * FROM query`
pub fn everything(query: Arc<Query>) -> Select {
    let star = Item::Star { table: None, exclude: vec![], place: Place::default() };
    Select { from: Some(query), items: vec![star], ..Select::default() }
}
