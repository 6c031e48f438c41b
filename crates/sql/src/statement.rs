//! Scripts and their statements.

mod session;

use std::sync::Arc;

use arrow::datatypes::DataType;
use segfuse_ir::{Error, Place, Result};
use segfuse_planner::query::{Expr, Name, Query};
use segfuse_planner::{FileOption, OptionValue};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::dialect::SegfuseDialect;
use crate::limits;
use crate::tokens::{self, Tokens};
use crate::translator::Translator;

/// The first words of DuckDB's other statements.
const OTHER_STATEMENTS: &[&str] = &[
    "ALTER",
    "ANALYZE",
    "ATTACH",
    "BEGIN",
    "CALL",
    "CHECKPOINT",
    "COMMENT",
    "COMMIT",
    "DELETE",
    "DETACH",
    "EXPORT",
    "IMPORT",
    "INSERT",
    "INSTALL",
    "LOAD",
    "MERGE",
    "PIVOT",
    "PRAGMA",
    "ROLLBACK",
    "TRUNCATE",
    "UNPIVOT",
    "UPDATE",
    "USE",
    "VACUUM",
];

/// The first words of our own, apart from queries.
const OWN_STATEMENTS: &[&str] =
    &["COPY", "CREATE", "DEALLOCATE", "DESC", "DESCRIBE", "DROP", "PREPARE", "RESET", "SET", "SHOW", "SUMMARIZE"];
const QUERY_STARTS: &[&str] = &["SELECT", "FROM", "WITH", "VALUES", "EXPLAIN", "EXECUTE"];

/// Statements separated by semicolons. Each is parsed when its turn comes.
pub struct Script {
    rest: std::vec::IntoIter<Tokens>,
    is_single: bool,
}

/// A query, and what to do with it.
#[derive(Debug)]
pub struct Statement {
    pub action: Action,
    pub body: Body,
    /// For [`with_stack`](crate::with_stack).
    pub size: usize,
    /// Of the first word.
    pub place: Place,
    /// The whole script, if it is this statement alone, and that runs a query which it spells out.
    pub text: Option<Arc<str>>,
    /// Of its script.
    pub is_last: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Query,
    CreateTable {
        name: Name,
        replace: bool,
    },
    Explain(ExplainFormat),
    ExplainAnalyze,
    Prepare(Name, Arc<Query>),
    Deallocate(Name),
    CreateView {
        name: Name,
        replace: bool,
    },
    Drop {
        kind: Kind,
        name: Name,
        if_exists: bool,
    },
    ShowTables,
    Describe,
    Summarize,
    /// With no value for the default.
    Set(Name, Option<OptionValue>),
    Copy {
        path: Name,
        options: Vec<FileOption>,
    },
}

/// What a name in the catalog stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Table,
    View,
}

/// The query that a statement runs or explains.
#[derive(Debug, PartialEq)]
pub enum Body {
    Query(Arc<Query>),
    /// A prepared query, with values for its parameters.
    Execute {
        name: Name,
        values: Vec<Expr>,
    },
    Empty,
}

/// How much of a plan to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExplainFormat {
    /// Each stage, what fused into it, and where it runs.
    Stages,
    /// The stages, each with its segment program.
    Programs,
    /// The CUDA source that is generated for each stage.
    Cuda,
    /// A graph in Graphviz's DOT language, with a box for each stage.
    Graphviz,
}

impl Script {
    pub fn new(sql: &str) -> Result<Self> {
        let statements = tokens::statements(sql)?;
        Ok(Self { is_single: statements.len() == 1, rest: statements.into_iter() })
    }
}

impl Iterator for Script {
    type Item = Result<Statement>;

    fn next(&mut self) -> Option<Self::Item> {
        self.rest.next().map(|tokens| parse(tokens, self.is_single, self.rest.len() == 0))
    }
}

fn parse(mut tokens: Tokens, is_single: bool, is_last: bool) -> Result<Statement> {
    let (size, place) = (tokens.lexemes.len(), tokens.place(0));
    limits::check_statement(size).map_err(|error| error.at(&place))?;
    tokens.mend()?;
    // Dropping sqlparser's tree recurses too, so it must not leave this closure.
    limits::with_stack(size, || {
        let (action, body) = Head::new(&tokens).statement()?;
        let runs_query = matches!((&action, &body), (Action::Query | Action::CreateTable { .. }, Body::Query(_)));
        Ok(Statement {
            action,
            body,
            size,
            place,
            text: (is_single && runs_query).then(|| tokens.sql.clone()),
            is_last,
        })
    })
}

/// The type that SQL calls `name`, such as `DOUBLE[]`.
pub fn parse_type(name: &str) -> Result<DataType> {
    let one = <[Tokens; 1]>::try_from(tokens::statements(name)?);
    let [tokens] = one.map_err(|_| tokens::syntax_error("expected the name of one type"))?;
    limits::check_depth(tokens.lexemes.len())?;
    limits::with_stack(tokens.lexemes.len(), || {
        let mut head = Head::new(&tokens);
        let data_type = head.parse(Parser::parse_data_type)?;
        head.end()?;
        Translator::new(&tokens).data_type(&data_type)
    })
}

/// Reads the words before a statement's query. sqlparser would accept dozens of clauses here that mean nothing to us.
struct Head<'a> {
    parser: Parser<'a>,
    tokens: &'a Tokens,
}

impl<'a> Head<'a> {
    fn new(tokens: &'a Tokens) -> Self {
        let parser = Parser::new(&SegfuseDialect).with_recursion_limit(limits::MAX_DEPTH);
        Self { parser: parser.with_tokens_with_locations(tokens.numbered()), tokens }
    }

    fn statement(&mut self) -> Result<(Action, Body)> {
        if let Some(statement) = self.session_statement()? {
            return Ok(statement);
        }
        let action = self.action()?;
        let body = match action {
            Action::Prepare(..) | Action::Deallocate(_) => Body::Empty,
            _ if self.accept("EXECUTE") => self.execute()?,
            _ => Body::Query(self.query()?),
        };
        Ok((action, body))
    }

    fn action(&mut self) -> Result<Action> {
        if self.accept("CREATE") {
            self.create()
        } else if self.accept("EXPLAIN") {
            self.explain()
        } else if self.accept("PREPARE") {
            self.prepare()
        } else if self.accept("DEALLOCATE") {
            self.accept("PREPARE");
            if self.next_word() == "ALL" {
                return Err(self.refuse("DEALLOCATE ALL"));
            }
            let name = self.name()?;
            self.end().map(|()| Action::Deallocate(name))
        } else {
            Ok(Action::Query)
        }
    }

    fn prepare(&mut self) -> Result<Action> {
        let name = self.name()?;
        if self.next_word() == "(" {
            return Err(self.refuse("PREPARE with a list of types").with_help("cast the parameter: $1::INT"));
        }
        self.parse(|parser| parser.expect_keyword_is(Keyword::AS))?;
        if self.next_word() == "EXECUTE" {
            return Err(self.refuse("EXECUTE within PREPARE"));
        }
        Ok(Action::Prepare(name, self.query()?))
    }

    fn execute(&mut self) -> Result<Body> {
        let (name, mut values) = (self.name()?, vec![]);
        if self.accept("(") {
            values = self.parse(|parser| parser.parse_comma_separated0(Parser::parse_expr, Token::RParen))?;
            self.parse(|parser| parser.expect_token(&Token::RParen))?;
        }
        self.end()?;
        Ok(Body::Execute { name, values: Translator::new(self.tokens).exprs(&values)? })
    }

    fn create(&mut self) -> Result<Action> {
        let replace = self.parser.parse_keywords(&[Keyword::OR, Keyword::REPLACE]);
        // Every table ends with its session.
        let _ = self.accept("TEMP") || self.accept("TEMPORARY");
        let kind = self.kind("CREATE")?;
        if self.next_word() == "IF" {
            return Err(self.refuse("IF NOT EXISTS"));
        }
        let name = self.name()?;
        match self.parser.peek_token_ref().token {
            Token::LParen if kind == Kind::View => return Err(self.refuse("CREATE VIEW with a list of columns")),
            Token::LParen => return Err(self.refuse("CREATE TABLE with a list of columns")),
            Token::Period => return Err(self.refuse("a table name with a schema")),
            _ => self.parse(|parser| parser.expect_keyword_is(Keyword::AS))?,
        }
        Ok(if kind == Kind::View {
            Action::CreateView { name, replace }
        } else {
            Action::CreateTable { name, replace }
        })
    }

    fn explain(&mut self) -> Result<Action> {
        if self.accept("ANALYZE") {
            return Ok(Action::ExplainAnalyze);
        }
        let option = self.tokens.lexemes.get(self.parser.index() + 1);
        if !option.is_some_and(|word| word.is("FORMAT") || word.is("ANALYZE")) || !self.accept("(") {
            return Ok(Action::Explain(ExplainFormat::Stages));
        }
        let action = if self.accept("FORMAT") { Action::Explain(self.format()?) } else { self.explain()? };
        self.parse(|parser| parser.expect_token(&Token::RParen))?;
        Ok(action)
    }

    fn format(&mut self) -> Result<ExplainFormat> {
        use ExplainFormat::*;
        let formats = [
            ("stages", Stages),
            ("text", Stages),
            ("programs", Programs),
            ("cuda", Cuda),
            ("graphviz", Graphviz),
            ("dot", Graphviz),
        ];
        let format = formats.into_iter().find(|(name, _)| self.accept(name)).map(|(_, format)| format);
        format.ok_or_else(|| {
            self.refuse(format!("EXPLAIN (FORMAT {})", self.next_word()))
                .with_help("the formats are stages, programs, graphviz and cuda")
        })
    }

    fn query(&mut self) -> Result<Arc<Query>> {
        let word = self.next_word();
        if OWN_STATEMENTS.contains(&word.as_str()) {
            return Err(self.refuse(format!("{word} within another statement")));
        }
        if OTHER_STATEMENTS.contains(&word.as_str()) {
            return Err(self.refuse(word));
        }
        let start = self.parser.index();
        let tree = self.parse(Parser::parse_query).map_err(|error| match start {
            0 if !QUERY_STARTS.contains(&word.as_str()) => {
                error.suggesting(&word, QUERY_STARTS.iter().chain(OWN_STATEMENTS))
            }
            _ => error,
        })?;
        self.end()?;
        Translator::new(self.tokens).query(&tree)
    }

    fn name(&mut self) -> Result<Name> {
        let name = self.parse(Parser::parse_identifier)?;
        Ok(Translator::new(self.tokens).name(&name))
    }

    fn end(&mut self) -> Result<()> {
        self.parse(|parser| match parser.peek_token_ref() {
            end if end.token == Token::EOF => Ok(()),
            other => parser.expected_ref("the end of the statement", other),
        })
    }

    fn accept(&mut self, text: &str) -> bool {
        let found = self.tokens.lexemes.get(self.parser.index()).is_some_and(|next| next.is(text));
        if found {
            self.parser.advance_token();
        }
        found
    }

    fn next_word(&self) -> String {
        self.parser.peek_token_ref().to_string().to_uppercase()
    }

    fn refuse(&self, feature: impl std::fmt::Display) -> Error {
        Error::unsupported(feature).at(&self.tokens.place(self.parser.index()))
    }

    fn parse<T>(&mut self, part: impl FnOnce(&mut Parser<'a>) -> Result<T, ParserError>) -> Result<T> {
        part(&mut self.parser).map_err(|error| self.tokens.parse_error(error))
    }
}
