//! Cuts SQL that may be half typed into pieces: just enough to see where a statement ends, and what the cursor is in.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Word,
    /// In single quotes.
    Text,
    /// In double quotes.
    Name,
    Comment,
    Space,
    Symbol,
}

#[derive(Debug)]
pub struct Piece<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// Whether the SQL ends before this piece's closing mark.
    pub is_open: bool,
}

/// Opening and closing marks. A doubled quote makes two pieces, which serves as well.
const ENCLOSED: [(&str, &str, Kind); 5] = [
    ("'", "'", Kind::Text),
    ("\"", "\"", Kind::Name),
    ("$$", "$$", Kind::Text),
    ("/*", "*/", Kind::Comment),
    ("--", "\n", Kind::Comment),
];

pub fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn pieces(mut sql: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let first = sql.chars().next()?;
        let (kind, length, is_open) = match ENCLOSED.iter().find(|(open, ..)| sql.starts_with(open)) {
            Some(&(open, close, kind)) => match sql[open.len()..].find(close) {
                Some(inner) => (kind, open.len() + inner + close.len(), false),
                None => (kind, sql.len(), close != "\n"),
            },
            None if is_word_character(first) => {
                (Kind::Word, sql.find(|c| !is_word_character(c)).unwrap_or(sql.len()), false)
            }
            None => (if first.is_whitespace() { Kind::Space } else { Kind::Symbol }, first.len_utf8(), false),
        };
        let text;
        (text, sql) = sql.split_at(length);
        Some(Piece { kind, text, is_open })
    })
}

/// Whether it ends in a semicolon, or holds nothing to run.
pub fn is_complete(sql: &str) -> bool {
    let meaningful = pieces(sql).filter(|piece| piece.is_open || !matches!(piece.kind, Kind::Space | Kind::Comment));
    meaningful.last().is_none_or(|last| last.text == ";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        for sql in ["", " -- note", "SELECT 1;", "SELECT ';' ; -- it's done", "SELECT 'it''s', \"a;\" /* ; */;\n"] {
            assert!(is_complete(sql), "{sql}");
        }
        for sql in
            ["SELECT 1", "SELECT ';", "SELECT 1 -- ;", "SELECT 1; SELECT", "SELECT \"a;", "FROM t; /* ;", "SELECT $$;"]
        {
            assert!(!is_complete(sql), "{sql}");
        }
    }
}
