//! Scripts and their statements.

use std::sync::Arc;

use segfuse_ir::{Error, Place, Result};
use segfuse_planner::query::{Name, Query};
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
    "COPY",
    "DEALLOCATE",
    "DELETE",
    "DESC",
    "DESCRIBE",
    "DETACH",
    "DROP",
    "EXECUTE",
    "EXPORT",
    "IMPORT",
    "INSERT",
    "INSTALL",
    "LOAD",
    "MERGE",
    "PIVOT",
    "PRAGMA",
    "PREPARE",
    "RESET",
    "ROLLBACK",
    "SET",
    "SHOW",
    "SUMMARIZE",
    "TRUNCATE",
    "UNPIVOT",
    "UPDATE",
    "USE",
    "VACUUM",
];

/// Statements separated by semicolons. Each is parsed when its turn comes.
pub struct Script {
    rest: std::vec::IntoIter<Tokens>,
    is_single: bool,
}

/// A query, and what to do with it.
#[derive(Debug)]
pub struct Statement {
    pub action: Action,
    pub query: Arc<Query>,
    /// For [`with_stack`](crate::with_stack).
    pub size: usize,
    /// Of the first word.
    pub place: Place,
    /// The whole script, if it is this query and nothing else.
    pub text: Option<Arc<str>>,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Query,
    CreateTable { name: Name, replace: bool },
    Explain(ExplainFormat),
    ExplainAnalyze,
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
        self.rest.next().map(|tokens| parse(tokens, self.is_single))
    }
}

fn parse(mut tokens: Tokens, is_single: bool) -> Result<Statement> {
    let (size, place) = (tokens.lexemes.len(), tokens.place(0));
    limits::check_statement(size).map_err(|error| error.at(&place))?;
    tokens.mend()?;
    // Dropping sqlparser's tree recurses too, so it must not leave this closure.
    limits::with_stack(size, || {
        let parser = Parser::new(&SegfuseDialect).with_recursion_limit(limits::MAX_DEPTH);
        let mut head = Head { parser: parser.with_tokens_with_locations(tokens.numbered()), tokens: &tokens };
        let action = head.action()?;
        let tree = head.query()?;
        let text = (is_single && action == Action::Query).then(|| tokens.sql.clone());
        Ok(Statement { action, query: Translator::new(&tokens).query(&tree)?, size, place, text })
    })
}

/// Reads the words before a statement's query. sqlparser would accept dozens of clauses here that mean nothing to us.
struct Head<'a> {
    parser: Parser<'a>,
    tokens: &'a Tokens,
}

impl<'a> Head<'a> {
    fn action(&mut self) -> Result<Action> {
        if self.accept("CREATE") {
            self.create_table()
        } else if self.accept("EXPLAIN") {
            self.explain()
        } else {
            Ok(Action::Query)
        }
    }

    fn create_table(&mut self) -> Result<Action> {
        let replace = self.parser.parse_keywords(&[Keyword::OR, Keyword::REPLACE]);
        // Every table ends with its session.
        let _ = self.accept("TEMP") || self.accept("TEMPORARY");
        if !self.accept("TABLE") {
            return Err(self.refuse(format!("CREATE {}", self.next_word())));
        }
        if self.next_word() == "IF" {
            return Err(self.refuse("IF NOT EXISTS"));
        }
        let name = self.parse(Parser::parse_identifier)?;
        match self.parser.peek_token_ref().token {
            Token::LParen => return Err(self.refuse("CREATE TABLE with a list of columns")),
            Token::Period => return Err(self.refuse("a table name with a schema")),
            _ => self.parse(|parser| parser.expect_keyword_is(Keyword::AS))?,
        }
        Ok(Action::CreateTable { name: Translator::new(self.tokens).name(&name), replace })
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
        let formats = [("stages", Stages), ("text", Stages), ("programs", Programs), ("cuda", Cuda)];
        let format = formats.into_iter().find(|(name, _)| self.accept(name)).map(|(_, format)| format);
        format.ok_or_else(|| {
            self.refuse(format!("EXPLAIN (FORMAT {})", self.next_word()))
                .with_help("the formats are stages, programs and cuda")
        })
    }

    fn query(&mut self) -> Result<Box<sqlparser::ast::Query>> {
        let word = self.next_word();
        if word == "CREATE" {
            return Err(self.refuse("CREATE within another statement"));
        }
        if OTHER_STATEMENTS.contains(&word.as_str()) {
            return Err(self.refuse(word));
        }
        self.parse(|parser| {
            let query = parser.parse_query()?;
            match parser.peek_token_ref() {
                end if end.token == Token::EOF => Ok(query),
                other => parser.expected_ref("the end of the statement", other),
            }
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
