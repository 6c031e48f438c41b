//! The statements that look after a session: COPY, DESCRIBE, DROP, SET and SHOW.

use std::sync::Arc;

use segfuse_ir::{Error, Result};
use segfuse_planner::query::{Name, Query};
use segfuse_planner::{FileOption, Files, OptionValue};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::{Action, Body, Head, Kind};
use crate::translator::Translator;

impl Head<'_> {
    /// The statement, if it is one of these.
    pub(super) fn session_statement(&mut self) -> Result<Option<(Action, Body)>> {
        let alone = |action| (action, Body::Empty);
        let statement = if self.accept("COPY") {
            self.copy()?
        } else if self.accept("DESCRIBE") || self.accept("DESC") {
            (Action::Describe, self.subject()?)
        } else if self.accept("SUMMARIZE") {
            (Action::Summarize, self.subject()?)
        } else if self.accept("SHOW") {
            self.accept("ALL");
            if self.accept("TABLES") { alone(Action::ShowTables) } else { (Action::Describe, self.subject()?) }
        } else if self.accept("DROP") {
            alone(self.drop()?)
        } else if self.accept("SET") {
            alone(self.set()?)
        } else if self.accept("RESET") {
            alone(Action::Set(self.name()?, None))
        } else {
            return Ok(None);
        };
        self.end().map(|()| Some(statement))
    }

    /// A table, a file or a query.
    fn subject(&mut self) -> Result<Body> {
        self.accept("TABLE");
        let is_last = self.parser.index() + 1 == self.tokens.lexemes.len();
        Ok(Body::Query(if is_last { self.table()? } else { self.query()? }))
    }

    fn table(&mut self) -> Result<Arc<Query>> {
        let is_path = matches!(self.parser.peek_token_ref().token, Token::SingleQuotedString(_));
        let name = self.name()?;
        Ok(Arc::new(if is_path { Query::File(Files::new(name, None)) } else { Query::Table(name) }))
    }

    fn copy(&mut self) -> Result<(Action, Body)> {
        let query = if self.accept("(") {
            let tree = self.parse(Parser::parse_query)?;
            self.expect(")")?;
            Translator::new(self.tokens).query(&tree)?
        } else {
            self.table()?
        };
        match self.next_word().as_str() {
            "(" => {
                return Err(self.refuse("COPY with a list of columns").with_help("COPY (SELECT a, b FROM t) TO ..."));
            }
            // A bare FROM has been given a SELECT.
            "FROM" | "SELECT" => {
                return Err(self.refuse("COPY FROM").with_help("CREATE TABLE t AS FROM 'file.csv' reads a file"));
            }
            _ => self.expect("TO")?,
        }
        if !matches!(self.parser.peek_token_ref().token, Token::SingleQuotedString(_)) {
            let place = self.tokens.place(self.parser.index());
            return Err(Error::invalid("COPY takes a file's path in single quotes").at(&place));
        }
        let (path, mut options) = (self.name()?, vec![]);
        self.accept("WITH");
        if self.accept("(") {
            options.push(self.copy_option()?);
            while self.accept(",") {
                options.push(self.copy_option()?);
            }
            self.expect(")")?;
        }
        Ok((Action::Copy { path, options }, Body::Query(query)))
    }

    fn copy_option(&mut self) -> Result<FileOption> {
        let name = self.name()?;
        let is_alone = matches!(self.parser.peek_token_ref().token, Token::Comma | Token::RParen);
        self.accept("=");
        Ok(FileOption { name, value: if is_alone { OptionValue::Bool(true) } else { self.constant()? } })
    }

    fn constant(&mut self) -> Result<OptionValue> {
        let value = self.parse(Parser::parse_expr)?;
        Translator::new(self.tokens).option_value(&value, false)
    }

    fn drop(&mut self) -> Result<Action> {
        let kind = self.kind("DROP")?;
        let if_exists = self.accept("IF");
        if if_exists {
            self.expect("EXISTS")?;
        }
        Ok(Action::Drop { kind, name: self.name()?, if_exists })
    }

    /// What a statement that starts with `verb` acts on.
    pub(super) fn kind(&mut self, verb: &str) -> Result<Kind> {
        let kind = [("TABLE", Kind::Table), ("VIEW", Kind::View)].into_iter().find(|(word, _)| self.accept(word));
        kind.map(|(_, kind)| kind).ok_or_else(|| self.refuse(format!("{verb} {}", self.next_word())))
    }

    fn set(&mut self) -> Result<Action> {
        let _ = self.accept("SESSION") || self.accept("GLOBAL");
        if self.next_word() == "VARIABLE" {
            return Err(self.refuse("SET VARIABLE"));
        }
        let name: Name = self.name()?;
        if !self.accept("TO") {
            self.expect("=")?;
        }
        Ok(Action::Set(name, if self.accept("DEFAULT") { None } else { Some(self.constant()?) }))
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text) { Ok(()) } else { self.parse(|parser| parser.expected_ref(text, parser.peek_token_ref())) }
    }
}
