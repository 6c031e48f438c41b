//! The state of one statement's translation: where it has got to, how deep it is, and which CTEs it can see.

use std::fmt::Display;
use std::sync::Arc;

use segfuse_ir::{Error, Place, Result};
use segfuse_planner::query::{Name, Query, Window};
use sqlparser::ast::{Ident, ObjectName};
use sqlparser::tokenizer::Span;

use crate::limits;
use crate::tokens::Tokens;

/// sqlparser knows where names and literals stand, and little else. So the translator keeps a cursor behind the last of
/// those that it saw, and finds the place of an operator or a clause by looking ahead from there.
pub(crate) struct Translator<'a> {
    tokens: &'a Tokens,
    cursor: usize,
    depth: usize,
    deepest: usize,
    /// Inner ones come last.
    pub ctes: Vec<Cte>,
    /// Those that the WINDOW clause of the current SELECT names.
    pub windows: Vec<(String, Window)>,
}

pub(crate) struct Cte {
    pub name: String,
    pub query: Arc<Query>,
    pub depth: usize,
}

impl<'a> Translator<'a> {
    pub fn new(tokens: &'a Tokens) -> Self {
        Self { tokens, cursor: 0, depth: 0, deepest: 0, ctes: vec![], windows: vec![] }
    }

    /// Moves past the token at `span`.
    pub fn visit(&mut self, span: Span) -> Place {
        if let Some(index) = (span.start.column as usize).checked_sub(1) {
            self.cursor = index + 1;
        }
        self.here()
    }

    /// Moves past the next token that is one of `texts`, if there is any.
    pub fn seek(&mut self, texts: &[&str]) -> Place {
        self.cursor = self.tokens.find(self.cursor, texts).map_or(self.cursor, |index| index + 1);
        self.here()
    }

    /// The place of the token that was passed last.
    pub fn here(&self) -> Place {
        self.tokens.place(self.cursor.saturating_sub(1))
    }

    pub fn next_is(&self, text: &str) -> bool {
        self.tokens.lexemes.get(self.cursor).is_some_and(|next| next.is(text))
    }

    pub fn name(&mut self, ident: &Ident) -> Name {
        Name { text: ident.value.clone(), place: self.visit(ident.span) }
    }

    /// The parts of a dotted name.
    pub fn names(&mut self, name: &ObjectName) -> Result<Vec<Name>> {
        let idents = name.0.iter().map(|part| part.as_ident());
        idents.map(|ident| Ok(self.name(ident.ok_or_else(|| self.unsupported("a computed name"))?))).collect()
    }

    /// Refuses `feature` at the token that was passed last.
    pub fn unsupported(&self, feature: impl Display) -> Error {
        Error::unsupported(feature).at(&self.here())
    }

    /// Refuses `feature` at the next of its words or symbols that are not in lower case.
    pub fn refuse<T>(&mut self, feature: &str) -> Result<T> {
        let words: Vec<_> = feature.split(' ').filter(|word| !word.starts_with(char::is_lowercase)).collect();
        self.seek(&words);
        Err(self.unsupported(feature))
    }

    /// Refuses the first of `features` that is present.
    pub fn refuse_any(&mut self, features: &[(bool, &str)]) -> Result<()> {
        features.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, feature)| self.refuse(feature))
    }

    /// Translates something that lies `levels` deeper.
    pub fn descend<T>(&mut self, levels: usize, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += levels;
        self.deepest = self.deepest.max(self.depth);
        limits::check_depth(self.depth).map_err(|error| error.at(&self.here()))?;
        let translated = translate(self);
        self.depth -= levels;
        translated
    }

    /// Also gives how many levels `translate` descended.
    pub fn measure<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, usize)> {
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        let translated = translate(self)?;
        let levels = self.deepest - self.depth;
        self.deepest = self.deepest.max(outer);
        Ok((translated, levels))
    }
}
