//! What a name can refer to.

use std::rc::Rc;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use petgraph::graph::NodeIndex;
use segfuse_ir::{Error, Result};

use super::Binder;
use crate::expr::ExprId;
use crate::query::{ExprKind, Literal, Name};

/// Named expressions over the rows of an operator.
#[derive(Clone, Default)]
pub struct Relation {
    pub operator: NodeIndex,
    pub columns: Vec<Column>,
    /// Other names for columns, which `*` leaves out.
    pub synonyms: Vec<Column>,
}

impl Relation {
    pub fn new(operator: NodeIndex, columns: Vec<Column>) -> Self {
        Self { operator, columns, synonyms: vec![] }
    }

    /// The same names over the rows of `operator`, for what `value` makes of each column.
    pub fn mapped(&self, operator: NodeIndex, mut value: impl FnMut(&Column) -> ExprId) -> Self {
        let mut map = |columns: &[Column]| columns.iter().map(|it| Column { expr: value(it), ..it.clone() }).collect();
        Self { operator, columns: map(&self.columns), synonyms: map(&self.synonyms) }
    }

    /// These columns, then those of `other`.
    pub fn beside(mut self, other: Self) -> Self {
        self.columns.extend(other.columns);
        self.synonyms.extend(other.synonyms);
        self
    }
}

#[derive(Clone)]
pub struct Column {
    pub table: Option<Arc<str>>,
    /// Which of the tables of a join it is from, since they may have one name or none.
    pub source: usize,
    pub name: Arc<str>,
    pub expr: ExprId,
    /// Whether USING has merged it into another, so that only its table's name finds it.
    pub merged: bool,
}

#[derive(Default)]
pub struct Scope {
    pub input: Rc<Relation>,
    /// The select items so far that have an alias.
    pub aliases: Vec<Column>,
    /// The parameters of each enclosing lambda.
    pub lambdas: Vec<Vec<Column>>,
    /// In HAVING and ORDER BY of a grouped block, outside aggregates: the only columns that hide an alias.
    pub keys: Option<Vec<ExprId>>,
    /// The input columns named so far, to blame one that is not grouped.
    pub references: Vec<(ExprId, Name)>,
    /// Whether the call being bound is followed by OVER.
    pub is_windowed: bool,
    /// Shared expressions that were bound since the names in scope last changed.
    pub shared: HashMap<*const ExprKind, ExprId>,
}

impl Name {
    pub(super) fn matches(&self, other: &str) -> bool {
        self.text.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
    }
}

impl Column {
    pub fn new(name: impl Into<Arc<str>>, expr: ExprId) -> Self {
        Self { table: None, source: 0, name: name.into(), expr, merged: false }
    }

    pub fn is_in(&self, table: Option<&Name>) -> bool {
        table.map_or(!self.merged, |table| self.table.as_ref().is_some_and(|own| table.matches(own)))
    }
}

/// The column called `name`. Of equal names in one table the first wins; in two tables they are ambiguous.
pub fn find<'a>(columns: &'a [Column], table: Option<&Name>, name: &Name) -> Result<Option<&'a Column>> {
    for exact in [true, false] {
        let is_named = |column: &Column| if exact { *column.name == name.text } else { name.matches(&column.name) };
        let mut found = columns.iter().filter(|column| is_named(column) && column.is_in(table));
        if let Some(first) = found.next() {
            if found.any(|other| (&other.table, other.source) != (&first.table, first.source)) {
                let error = Error::invalid(format!("column `{}` is ambiguous", name.text));
                return Err(error
                    .with_help("give each table a name of its own, and put that before the column's")
                    .at(&name.place));
            }
            return Ok(Some(first));
        }
    }
    Ok(None)
}

/// Where the column stands that [`find`] gives for a name with no table.
pub fn position(columns: &[Column], name: &Name) -> Result<Option<usize>> {
    Ok(find(columns, None, name)?.and_then(|found| columns.iter().position(|it| std::ptr::eq(it, found))))
}

/// Makes a second `k` into `k_1`, so that an outer query, a table or a file can tell them apart.
pub fn number_namesakes(columns: &mut [Column]) {
    let (mut taken, mut numbers) = (columns.iter().map(|it| it.name.clone()).collect::<HashSet<_>>(), HashMap::new());
    for column in columns {
        let name = column.name.clone();
        let number = numbers.entry(name.clone()).and_modify(|number| *number += 1).or_insert(0);
        while *number > 0 {
            column.name = format!("{name}_{number}").into();
            if taken.insert(column.name.clone()) {
                break;
            }
            *number += 1;
        }
    }
}

impl Binder<'_> {
    pub(super) fn column(&mut self, table: Option<&Name>, name: &Name) -> Result<Column> {
        let scope = &self.scope;
        let local = |columns| if table.is_none() { find(columns, None, name) } else { Ok(None) };
        for parameters in scope.lambdas.iter().rev() {
            if let Some(parameter) = local(parameters)? {
                return Ok(parameter.clone());
            }
        }
        let is_hidden = |column: &Column| scope.keys.as_ref().is_some_and(|keys| !keys.contains(&column.expr));
        let column = match find(&scope.input.columns, table, name)? {
            None => find(&scope.input.synonyms, table, name)?,
            found => found,
        };
        match (column, local(&scope.aliases)?) {
            (Some(column), alias) if alias.is_none() || !is_hidden(column) => {
                let column = column.clone();
                self.scope.references.push((column.expr, name.clone()));
                Ok(column)
            }
            (_, Some(alias)) => Ok(alias.clone()),
            _ => self.field(table, name),
        }
    }

    /// `whole.name`, where `whole` is no table but a struct.
    fn field(&mut self, whole: Option<&Name>, name: &Name) -> Result<Column> {
        let column = whole.and_then(|whole| self.column(None, whole).ok());
        let column = column.filter(|column| self.plan.exprs[column.expr].ty.fields().is_some());
        let Some(column) = column else { return Err(self.unknown_column(whole, name)) };
        let key = self.plan.exprs.literal(&Literal::Text(name.text.clone()), &name.place);
        let field = self.apply("struct_extract", vec![column.expr, key], &name.place);
        Ok(Column::new(name.text.as_str(), field.map_err(|error| error.at(&name.place))?))
    }

    pub(super) fn unknown_column(&self, table: Option<&Name>, name: &Name) -> Error {
        let mut outer = self.outer.iter().flat_map(|scope| scope.lambdas.iter().chain([&scope.input.columns]));
        if outer.any(|columns| matches!(find(columns, table, name), Ok(Some(_)))) {
            return Error::unsupported(format_args!("a correlated subquery (it reads `{}`)", name.text))
                .at(&name.place);
        }
        if let Some(Err(error)) = table.map(|table| self.check_table(table)) {
            return error;
        }
        let Scope { input, aliases, lambdas, .. } = &self.scope;
        let mut tables = input.columns.iter().filter(|column| column.is_in(table)).map(|it| (&it.table, it.source));
        let first = tables.next().filter(|first| tables.all(|other| other == *first));
        let owner = first.and_then(|(table, _)| table.as_ref()).map(|table| format!(" in `{table}`"));
        let known = input.columns.iter().chain(aliases).chain(lambdas.iter().flatten());
        Error::invalid(format!("no column `{}`{}", name.text, owner.unwrap_or_default()))
            .suggesting(&name.text, known.map(|column| &column.name))
            .at(&name.place)
    }

    pub(super) fn check_table(&self, table: &Name) -> Result<()> {
        let columns = &self.scope.input.columns;
        if columns.iter().any(|column| column.is_in(Some(table))) {
            return Ok(());
        }
        let error = match find(columns, None, table)? {
            Some(column) if self.plan.exprs[column.expr].ty.fields().is_some() => {
                Error::unsupported(format_args!("`*` for the fields of `{}`", table.text))
            }
            Some(_) => Error::invalid(format!("`{}` is neither a table nor a struct", table.text)),
            None => Error::invalid(format!("no table `{}` in FROM", table.text))
                .suggesting(&table.text, columns.iter().filter_map(|column| column.table.as_ref())),
        };
        Err(error.at(&table.place))
    }
}
