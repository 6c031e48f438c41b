//! Respells the parts of DuckDB's SQL that sqlparser would misread or not read, before it sees them.

use segfuse_ir::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use crate::tokens::{Lexeme, Tokens};

/// Keywords of other dialects, which are plain names in DuckDB's.
const PLAIN_WORDS: &[Keyword] = {
    use Keyword::*;
    &[
        CEIL, CLUSTER, CONNECT, CONVERT, DISTRIBUTE, DIV, FLOOR, FORMAT, GLOBAL, MATCH, MEMBER, MINUS, OPERATOR,
        OUTPUT, PREWHERE, PRIOR, REGEXP, RLIKE, SAFE_CAST, SETTINGS, SORT, START, TOP, VIEW, XOR,
    ]
};

/// Unsupported syntax that the parser would take for an alias or an error, by its first two words.
const REFUSED: &[(&str, &str, &str)] = &[
    ("POSITIONAL", "JOIN", "POSITIONAL JOIN"),
    ("ASOF", "JOIN", "ASOF JOIN"),
    ("ASOF", "LEFT", "ASOF JOIN"),
    ("USING", "SAMPLE", "USING SAMPLE"),
    ("IGNORE", "NULLS", "IGNORE NULLS"),
    ("RESPECT", "NULLS", "RESPECT NULLS"),
    ("GROUPING", "SETS", "GROUPING SETS"),
];

impl Tokens {
    pub(crate) fn mend(&mut self) -> Result<()> {
        let bare_froms = bare_froms(&self.lexemes);
        let mut mended: Vec<Lexeme> = Vec::with_capacity(self.lexemes.len());
        for (index, lexeme) in self.lexemes.iter().enumerate() {
            let next_is = |text| self.lexemes.get(index + 1).is_some_and(|next| next.is(text));
            if let Some((.., name)) = REFUSED.iter().find(|(first, second, _)| lexeme.is(first) && next_is(second)) {
                return Err(Error::unsupported(name).at(&self.place(index)));
            }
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
                (Token::Word(word), _) if PLAIN_WORDS.contains(&word.keyword) => {
                    mended.push(here(Token::Word(sqlparser::tokenizer::Word {
                        keyword: Keyword::NoKeyword,
                        ..word.clone()
                    })));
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
        } else if lexeme.is("SELECT") {
            level.lacks_select = false;
            level.from.take().into_iter().for_each(|from| bare[from] = false);
        }
    }
    bare
}
