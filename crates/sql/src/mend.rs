//! Respells the parts of DuckDB's SQL that sqlparser would misread or not read, before it sees them.

use segfuse_ir::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Whitespace, Word};

use crate::tokens::{Lexeme, Tokens};

/// Unsupported syntax that the parser would take for an alias or an error, by its first two words.
const REFUSED: &[(&str, &str, &str)] = &[
    ("POSITIONAL", "JOIN", "POSITIONAL JOIN"),
    ("ASOF", "JOIN", "ASOF JOIN"),
    ("ASOF", "LEFT", "ASOF JOIN"),
    ("USING", "SAMPLE", "USING SAMPLE"),
    ("BETWEEN", "SYMMETRIC", "BETWEEN SYMMETRIC"),
];

/// The placeholder that stands for a bound which the parser will not have left out.
pub(crate) const OMITTED: &str = ":";

impl Tokens {
    pub(crate) fn mend(&mut self) -> Result<()> {
        let bare_froms = bare_froms(&self.lexemes);
        let mut mended: Vec<Lexeme> = Vec::with_capacity(self.lexemes.len());
        let mut highest_parameter = 0_u32;
        for (index, lexeme) in self.lexemes.iter().enumerate() {
            let next_is = |text| self.lexemes.get(index + 1).is_some_and(|next| next.is(text));
            if let Some((.., name)) = REFUSED.iter().find(|(first, second, _)| lexeme.is(first) && next_is(second)) {
                return Err(Error::unsupported(name).at(&self.place(index)));
            }
            let excludes_columns = mended.last().is_some_and(|star| star.token == Token::Mul);
            if lexeme.is("EXCLUDE") && !excludes_columns && ["CURRENT", "TIES", "GROUP", "NO"].into_iter().any(next_is)
            {
                return Err(Error::unsupported("EXCLUDE in a frame").at(&self.place(index)));
            }
            let next = self.lexemes.get(index + 1).map(|next| &next.token);
            let omitted = || Token::Placeholder(OMITTED.into());
            let here = |token| Lexeme { token, bytes: lexeme.bytes.clone() };
            let keyword = |word| here(Token::make_keyword(word));
            match (&lexeme.token, &mut mended[..]) {
                (Token::Mul, [.., star]) if star.token == Token::Mul && star.bytes.end == lexeme.bytes.start => {
                    *star = Lexeme { token: Token::Caret, bytes: star.bytes.start..lexeme.bytes.end };
                }
                (Token::LParen, [.., call, filter])
                    if call.token == Token::RParen && filter.is("FILTER") && !next_is("WHERE") =>
                {
                    mended.extend([lexeme.clone(), keyword("WHERE")]);
                }
                // A slice's end, left out before its step: `[a::-1]`, `[a: :-1]` or `[a:-:-1]`.
                (Token::DoubleColon, _) if matches!(next, Some(Token::Minus | Token::Number(..))) => {
                    mended.extend([Token::Colon, omitted(), Token::Colon].map(here));
                }
                (Token::Colon, _) if next == Some(&Token::Colon) => mended.extend([Token::Colon, omitted()].map(here)),
                // Without the space, the `xs[1]:k` of a slice would be the type `xs[1]` and the placeholder `:k`.
                (Token::Colon, _) if matches!(next, Some(Token::Word(_) | Token::Number(..))) => {
                    mended.extend([Token::Colon, Token::Whitespace(Whitespace::Space)].map(here));
                }
                (Token::Minus, [.., colon]) if colon.token == Token::Colon && next == Some(&Token::Colon) => {
                    mended.push(here(omitted()));
                }
                // The translator does not meet clauses in the order of the text, so each `?` gets its number here.
                (Token::Placeholder(text), _) if text == "?" => {
                    highest_parameter = highest_parameter.saturating_add(1);
                    mended.push(here(Token::Placeholder(format!("${highest_parameter}"))));
                }
                (Token::Placeholder(text), _) => {
                    let number = text.trim_start_matches(['$', '?']).parse().unwrap_or(0);
                    highest_parameter = highest_parameter.max(number);
                    mended.push(lexeme.clone());
                }
                (Token::Mod, [.., limit, _])
                    if limit.is("LIMIT") && (next.is_none() || next_is(")") || next_is("OFFSET")) =>
                {
                    return Err(Error::unsupported("a LIMIT in percent").at(&self.place(index)));
                }
                (Token::EscapedStringLiteral(text), _) => mended.push(here(Token::SingleQuotedString(text.clone()))),
                (Token::Word(word), before) if is_plain_name(word.keyword, before.last(), next) => {
                    mended.push(here(Token::Word(Word { keyword: Keyword::NoKeyword, ..word.clone() })));
                }
                _ if lexeme.is("ISNULL") => mended.extend([keyword("IS"), keyword("NULL")]),
                _ if bare_froms[index] => mended.extend([keyword("SELECT"), here(Token::Mul), lexeme.clone()]),
                _ => mended.push(lexeme.clone()),
            }
        }
        self.lexemes = mended;
        Ok(())
    }
}

/// Whether DuckDB takes one of sqlparser's keywords for a name here.
fn is_plain_name(keyword: Keyword, previous: Option<&Lexeme>, next: Option<&Token>) -> bool {
    use Keyword::*;
    match keyword {
        CEIL | CLUSTER | CONNECT | CONVERT | DISTRIBUTE | DIV | EXPLAIN | FLOOR | FORMAT | GLOBAL | MATCH | MEMBER => {
            true
        }
        MINUS | OPERATOR | OUTPUT | PREWHERE | PRIOR | REGEXP | RLIKE | SAFE_CAST | SETTINGS | SORT | START => true,
        TOP | VIEW | XOR => true,
        CUBE | ROLLUP | VALUES => next != Some(&Token::LParen),
        INTERVAL if previous.is_some_and(|cast| cast.token == Token::DoubleColon) => false,
        INTERVAL => !matches!(next, Some(Token::LParen | Token::Number(..) | Token::SingleQuotedString(_))),
        EXCLUDE => previous.is_none_or(|star| star.token != Token::Mul),
        _ => false,
    }
}

/// For each token, whether it is the FROM of a query that has no SELECT.
fn bare_froms(lexemes: &[Lexeme]) -> Vec<bool> {
    /// The statement, or what stands between a pair of parentheses.
    struct Level {
        lacks_select: bool,
        from: Option<usize>,
    }
    let mut bare = vec![false; lexemes.len()];
    let mut levels = vec![Level { lacks_select: true, from: None }];
    for (index, lexeme) in lexemes.iter().enumerate() {
        let Some(level) = levels.last_mut() else { break };
        if lexeme.token == Token::LParen {
            let is_query = lexemes.get(index + 1).is_some_and(|first| first.is("FROM") || first.is("WITH"));
            levels.push(Level { lacks_select: is_query, from: None });
        } else if lexeme.token == Token::RParen {
            levels.pop();
        } else if lexeme.is("FROM") && level.lacks_select {
            *level = Level { lacks_select: false, from: Some(index) };
            bare[index] = true;
        } else if ["UNION", "INTERSECT", "EXCEPT"].into_iter().any(|operator| lexeme.is(operator)) {
            *level = Level { lacks_select: true, from: None };
        } else if lexeme.is("SELECT") {
            level.lacks_select = false;
            level.from.take().into_iter().for_each(|from| bare[from] = false);
        }
    }
    bare
}
