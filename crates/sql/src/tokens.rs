//! Tokens, and where each stands in the text.

use std::ops::Range;
use std::sync::Arc;

use segfuse_ir::{Error, ErrorKind, Place, Result};
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use crate::dialect::SegfuseDialect;
use crate::limits;

/// DuckDB's syntax that the parser stops at, by the token where it does.
const UNPARSED: &[(&str, &str)] = &[
    (":", "an alias before its expression"),
    ("#", "a column by its position"),
    ("!", "the operator !"),
    ("&&", "the operator &&"),
    ("^@", "the operator ^@"),
    ("GLOB", "GLOB"),
    ("PERCENT", "a LIMIT in percent"),
];

/// The parser's phrases, in our style.
const REWORDED: &[(&str, &str)] =
    &[("Expected: ", "expected "), ("Expected ", "expected "), ("found: EOF", "found the end"), ("found: ", "found ")];

/// A token that is not white space or a comment.
#[derive(Clone)]
pub(crate) struct Lexeme {
    pub token: Token,
    pub bytes: Range<usize>,
}

impl Lexeme {
    /// Whether this is the given symbol, or the given word in any case and without quotes.
    pub fn is(&self, text: &str) -> bool {
        match &self.token {
            Token::Word(word) => word.quote_style.is_none() && word.value.eq_ignore_ascii_case(text),
            symbol => !text.starts_with(char::is_alphabetic) && symbol.to_string() == text,
        }
    }
}

/// The tokens of one statement, which are never none.
pub(crate) struct Tokens {
    pub sql: Arc<str>,
    pub lexemes: Vec<Lexeme>,
}

/// Cuts `sql` into statements, leaving out empty ones.
pub(crate) fn statements(sql: &str) -> Result<Vec<Tokens>> {
    limits::check_script(sql)?;
    let sql: Arc<str> = sql.strip_prefix('\u{feff}').unwrap_or(sql).into();
    let mut offsets = Offsets { rest: &sql, offset: 0, location: Location::new(1, 1) };
    let tokens = match Tokenizer::new(&SegfuseDialect, &sql).tokenize_with_location() {
        Ok(tokens) => tokens,
        Err(error) => {
            let start = offsets.of(error.location);
            return Err(syntax_error(&error.message).at(&Place::new(sql.clone(), start..start + 1)));
        }
    };
    let mut statements = vec![vec![]];
    for TokenWithSpan { token, span } in tokens {
        match (token, statements.last_mut()) {
            (Token::Whitespace(_), _) => {}
            (Token::SemiColon, _) | (_, None) => statements.push(vec![]),
            (token, Some(last)) => last.push(Lexeme { token, bytes: offsets.of(span.start)..offsets.of(span.end) }),
        }
    }
    let statements = statements.into_iter().filter(|lexemes| !lexemes.is_empty());
    Ok(statements.map(|lexemes| Tokens { sql: sql.clone(), lexemes }).collect())
}

/// Turns ascending lines and columns, which count characters, into byte offsets.
struct Offsets<'a> {
    rest: &'a str,
    offset: usize,
    location: Location,
}

impl Offsets<'_> {
    fn of(&mut self, target: Location) -> usize {
        while let Some(letter) = self.rest.chars().next().filter(|_| self.location < target) {
            let Location { line, column } = self.location;
            self.location = if letter == '\n' { Location::new(line + 1, 1) } else { Location::new(line, column + 1) };
            self.offset += letter.len_utf8();
            self.rest = &self.rest[letter.len_utf8()..];
        }
        self.offset
    }
}

impl Tokens {
    /// The tokens as the parser takes them. Each one's column is its number, so that spans lead straight back here.
    pub fn numbered(&self) -> Vec<TokenWithSpan> {
        let numbered = self.lexemes.iter().zip(1..).map(|(lexeme, column)| (lexeme, Location::new(1, column)));
        numbered.map(|(lexeme, location)| TokenWithSpan::at(lexeme.token.clone(), location, location)).collect()
    }

    /// The place of token `index`, or the end of the statement if there is no such token.
    pub fn place(&self, index: usize) -> Place {
        let end = self.lexemes.last().map_or(0, |last| last.bytes.end);
        Place::new(self.sql.clone(), self.lexemes.get(index).map_or(end..end, |lexeme| lexeme.bytes.clone()))
    }

    /// The first token from `start` on that is one of `texts`.
    pub fn find(&self, start: usize, texts: &[&str]) -> Option<usize> {
        (start..self.lexemes.len()).find(|index| texts.iter().any(|text| self.lexemes[*index].is(text)))
    }

    /// The parser's complaint, which ends in its location unless that is the end of the statement.
    pub fn parse_error(&self, error: ParserError) -> Error {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
            return limits::too_deep().at(&self.place(0));
        };
        let located = message.rsplit_once(" at Line: 1, Column: ");
        let located = located.and_then(|(message, column)| Some((message, column.parse::<usize>().ok()?)));
        let (message, column) = located.unwrap_or((&message, 0));
        let index = column.wrapping_sub(1);
        let found = self.lexemes.get(index);
        let error = match UNPARSED.iter().find(|(text, _)| found.is_some_and(|found| found.is(text))) {
            Some((_, feature)) => Error::unsupported(feature),
            None if let Some(found) = found.filter(|_| message.starts_with("No infix parser")) => {
                syntax_error(&format!("unexpected {}", found.token))
            }
            None => {
                syntax_error(&REWORDED.iter().fold(message.to_owned(), |text, (old, new)| text.replacen(old, new, 1)))
            }
        };
        error.at(&self.place(index))
    }
}

pub(crate) fn syntax_error(message: &str) -> Error {
    Error::new(ErrorKind::Syntax, format!("syntax error: {message}"))
}
