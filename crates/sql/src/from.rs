//! The FROM clause.

use std::sync::Arc;

use segfuse_ir::{Error, Place, Result};
use segfuse_planner::Files;
use segfuse_planner::query::{Join, JoinCondition, JoinKind, JoinRules, Name, Query};
use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};

use crate::expr::call;
use crate::files::READERS;
use crate::translator::Translator;

/// The table functions that give a list's elements.
const EXPANDERS: &[&str] = &["unnest", "range", "generate_series"];

impl Translator<'_> {
    /// A comma binds more loosely than JOIN, but an unnest after one may read all the tables before it.
    pub(crate) fn tables(&mut self, tables: &[ast::TableWithJoins]) -> Result<Option<Arc<Query>>> {
        let (mut joined, mut levels) = (None, 0);
        for table in tables {
            joined = Some(self.descend(levels, |this| match joined {
                Some(before) if !is_expander(&table.relation) => {
                    let place = this.seek(&[","]);
                    Ok(join([before, this.joins(None, table)?], JoinKind::Inner, JoinCondition::Using(vec![]), place))
                }
                before => this.joins(before, table),
            })?);
            levels += 1 + table.joins.len();
        }
        Ok(joined)
    }

    fn joins(&mut self, before: Option<Arc<Query>>, table: &ast::TableWithJoins) -> Result<Arc<Query>> {
        let first = self.table(before, &table.relation)?;
        let mut joins = table.joins.iter().enumerate();
        joins.try_fold(first, |left, (level, next)| self.descend(level + 1, |this| this.join(left, next)))
    }

    fn join(
        &mut self,
        left: Arc<Query>,
        ast::Join { relation, global, join_operator }: &ast::Join,
    ) -> Result<Arc<Query>> {
        use JoinOperator::*;
        let place = self.seek(&["JOIN", "APPLY"]);
        let (kind, constraint) = match join_operator {
            _ if *global => return Err(self.unsupported("GLOBAL JOIN")),
            CrossJoin(JoinConstraint::None) if is_expander(relation) => return self.table(Some(left), relation),
            Join(on) | Inner(on) | CrossJoin(on) => (JoinKind::Inner, on),
            Left(on) | LeftOuter(on) => (JoinKind::Left, on),
            Right(on) | RightOuter(on) => (JoinKind::Right, on),
            FullOuter(on) => (JoinKind::Full, on),
            Semi(on) | LeftSemi(on) => (JoinKind::Semi, on),
            Anti(on) | LeftAnti(on) => (JoinKind::Anti, on),
            AsOf { .. } => return Err(self.unsupported("ASOF JOIN")),
            _ => return Err(self.unsupported("this kind of JOIN")),
        };
        let right = self.table(None, relation)?;
        let condition = match constraint {
            JoinConstraint::On(condition) => JoinCondition::On(self.expr(condition)?),
            JoinConstraint::Using(names) => {
                let names = names.iter().map(|name| self.single_name(name, "USING with a table's name"));
                JoinCondition::Using(names.collect::<Result<_>>()?)
            }
            JoinConstraint::UsingAlias(..) => return self.refuse("AS after the columns of a join"),
            JoinConstraint::Natural => JoinCondition::Natural,
            JoinConstraint::None if matches!(join_operator, CrossJoin(_)) => JoinCondition::Using(vec![]),
            JoinConstraint::None => {
                return Err(Error::invalid("JOIN needs ON or USING")
                    .with_help("CROSS JOIN gives all pairs")
                    .at(&place));
            }
        };
        Ok(join([left, right], kind, condition, place))
    }

    /// `input` is what came before `table`, if that gives a list's elements.
    fn table(&mut self, input: Option<Arc<Query>>, table: &TableFactor) -> Result<Arc<Query>> {
        let (query, alias) = match table {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                let is_quoted = name.0.first().and_then(|part| part.as_ident()?.quote_style) == Some('\'');
                let name = self.table_name(name)?;
                let has_settings = args.as_ref().is_some_and(|args| args.settings.is_some());
                self.refuse_any(&[
                    (sample.is_some(), "TABLESAMPLE"),
                    (!with_hints.is_empty() || !index_directives.is_empty() || has_settings, "a table hint"),
                    (version.is_some(), "a table's version"),
                    (!partitions.is_empty(), "PARTITION"),
                    (json_path.is_some(), "a path into a table"),
                    (inheritance.is_some(), "table inheritance"),
                    (*with_ordinality && args.is_none(), "ORDINALITY of a table"),
                ])?;
                match args {
                    Some(args) => return self.table_function(input, name, &args.args, *with_ordinality, alias),
                    None if is_quoted => (Arc::new(Query::File(Files::new(name, None))), alias),
                    None => (self.named_table(name)?, alias),
                }
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                let name = self.table_name(name)?;
                return self.table_function(input, name, args, *with_ordinality, alias);
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                self.refuse_any(&[(*lateral, "a LATERAL subquery"), (sample.is_some(), "TABLESAMPLE")])?;
                (self.query(subquery)?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                (self.descend(1, |this| this.joins(None, table_with_joins))?, alias)
            }
            TableFactor::Pivot { .. } => return self.refuse("PIVOT"),
            TableFactor::Unpivot { .. } | TableFactor::UnpivotExpr { .. } => return self.refuse("UNPIVOT"),
            _ => return self.refuse("this kind of table in FROM"),
        };
        self.aliased(query, alias)
    }

    fn named_table(&mut self, name: Name) -> Result<Arc<Query>> {
        match self.ctes.iter().rfind(|cte| cte.name.eq_ignore_ascii_case(&name.text)) {
            Some(cte) => {
                let query = cte.query.clone();
                self.descend(cte.depth, |_| Ok(query))
            }
            None => Ok(Arc::new(Query::Table(name))),
        }
    }

    fn table_function(
        &mut self,
        input: Option<Arc<Query>>,
        function: Name,
        arguments: &[ast::FunctionArg],
        ordinality: bool,
        alias: &Option<ast::TableAlias>,
    ) -> Result<Arc<Query>> {
        let function = Name { text: function.text.to_lowercase(), ..function };
        if let Some((_, format)) = READERS.iter().find(|(name, _)| *name == function.text) {
            let files = self.files(&function, *format, arguments)?;
            self.refuse_any(&[(ordinality, "ORDINALITY of a file")])?;
            return self.aliased(files, alias);
        }
        if !EXPANDERS.contains(&function.text.as_str()) {
            let known = READERS.iter().map(|(name, _)| name).chain(EXPANDERS);
            let error = self.unsupported(format!("the table function `{}`", function.text));
            return Err(error.suggesting(&function.text, known));
        }
        let list = match (function.text.as_str(), self.arguments(arguments)?) {
            ("unnest", mut lists) if lists.len() == 1 => lists.remove(0),
            ("unnest", _) => return Err(Error::invalid("`unnest` takes one list").at(&function.place)),
            (name, bounds) => call(name, bounds, function.place.clone()),
        };
        let (name, columns) = alias.as_ref().map_or(Ok((function.clone(), vec![])), |alias| self.table_alias(alias))?;
        Ok(Arc::new(Query::Unnest { input, list, ordinality, function, name, columns }))
    }

    fn aliased(&mut self, query: Arc<Query>, alias: &Option<ast::TableAlias>) -> Result<Arc<Query>> {
        let Some(alias) = alias else { return Ok(query) };
        let (name, columns) = self.table_alias(alias)?;
        Ok(Arc::new(Query::Alias { input: query, name, columns }))
    }

    pub(crate) fn table_alias(&mut self, alias: &ast::TableAlias) -> Result<(Name, Vec<Name>)> {
        let ast::TableAlias { explicit: _, name, columns, at } = alias;
        let named = (self.name(name), columns.iter().map(|column| self.name(&column.name)).collect());
        let is_typed = columns.iter().any(|column| column.data_type.is_some());
        self.refuse_any(&[(is_typed, "a type in a table's alias"), (at.is_some(), "AT")])?;
        Ok(named)
    }

    pub(crate) fn table_name(&mut self, name: &ast::ObjectName) -> Result<Name> {
        self.single_name(name, "a table name with a schema")
            .map_err(|error| error.with_help("a file's path goes in single quotes"))
    }

    /// Refuses a dotted name as `feature`.
    pub(crate) fn single_name(&mut self, name: &ast::ObjectName, feature: &str) -> Result<Name> {
        let [name] = self.names(name)?.try_into().map_err(|_| self.unsupported(feature))?;
        Ok(name)
    }
}

fn is_expander(table: &TableFactor) -> bool {
    let (TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. }) = table else {
        return false;
    };
    EXPANDERS.contains(&name.to_string().trim_matches('"').to_lowercase().as_str())
}

fn join(tables: [Arc<Query>; 2], kind: JoinKind, condition: JoinCondition, place: Place) -> Arc<Query> {
    Arc::new(Query::Join(Box::new(Join { tables, kind, condition, rules: JoinRules::Sql, place })))
}
