//! What Tab offers, and when Enter runs the entry.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use segfuse::Session;
use segfuse::arrow::array::AsArray;
use segfuse::internal::{function_names, printable};

use super::scan::{Kind, Piece, is_complete, is_word_character, pieces};
use super::{COMMANDS, command};

const KEYWORDS: &str = "ANALYZE BETWEEN CASE CAST COPY CREATE DESCRIBE DISTINCT DROP EXCEPT EXCLUDE EXPLAIN FILTER FROM \
    GROUP HAVING INTERSECT JOIN LIMIT NULLS OFFSET ORDER OVER PARTITION QUALIFY REPLACE RESET SELECT SET SHOW SUMMARIZE TABLE \
    TABLES UNION USING VALUES VIEW WHERE WITH";
const READERS: [&str; 4] = ["read_arrow", "read_csv", "read_json", "read_parquet"];
/// The words that a table follows.
const BEFORE_TABLE: [&str; 7] = ["FROM", "JOIN", "DESCRIBE", "SUMMARIZE", "TABLE", "VIEW", "COPY"];

/// Serves one entry, during which the tables cannot change.
pub struct Helper {
    session: Session,
    /// By the statement that lists them. Finding a CSV file's columns takes a pass over it.
    listed: RefCell<HashMap<String, Vec<String>>>,
}

impl Helper {
    pub fn new(session: Session) -> Self {
        Self { session, listed: RefCell::default() }
    }

    /// The first column of a statement's result; nothing if it fails.
    fn list(&self, statement: String) -> Vec<String> {
        let run = |statement: &String| {
            let batches = self.session.execute(statement).into_iter().flat_map(|outcome| outcome.into_batches());
            let names = batches
                .map(|batch| batch.column(0).as_string::<i32>().iter().flatten().map(String::from).collect::<Vec<_>>());
            names.flatten().filter(|name| printable(name) == *name).collect()
        };
        self.listed.borrow_mut().entry(statement).or_insert_with_key(run).clone()
    }

    /// Those of the tables and files that the entry names, or of all tables while it names none.
    fn columns(&self, entry: &str, tables: &[String]) -> Vec<String> {
        let subject = |piece: Piece| {
            let inner = piece.text.trim_matches(['"', '\'']);
            let is_table = piece.kind != Kind::Text && tables.iter().any(|table| table.eq_ignore_ascii_case(inner));
            let is_file = piece.kind == Kind::Text && (Path::new(inner).exists() || inner.contains("*."));
            (!piece.is_open && (is_table || is_file)).then(|| piece.text.to_owned())
        };
        let mut subjects: Vec<_> = pieces(entry).filter_map(subject).collect();
        if subjects.is_empty() {
            subjects.extend(tables.iter().map(|table| quoted(table)));
        }
        subjects.iter().flat_map(|subject| self.list(format!("DESCRIBE {subject}"))).collect()
    }

    /// Where the word before the cursor starts, and what it could become.
    fn words(&self, entry: &str, cursor: usize) -> (usize, Vec<String>) {
        let mut before: Vec<_> = pieces(&entry[..cursor]).collect();
        let typed = before.pop_if(|last| last.kind == Kind::Word || last.is_open).map_or("", |last| last.text);
        let prefix = typed.trim_start_matches('"').to_lowercase();
        let previous = before.iter().rfind(|piece| piece.kind != Kind::Space).map_or("", |piece| piece.text);
        let tables = self.list("SHOW TABLES".into());
        let called = |name: &str| format!("{name}(");
        let (names, others): (_, Vec<_>) = match previous {
            "." => (self.columns(entry, &tables), vec![]),
            _ if BEFORE_TABLE.contains(&&*previous.to_uppercase()) => (tables, READERS.map(called).into()),
            _ => {
                let is_lower = typed.chars().any(char::is_lowercase);
                let keywords = KEYWORDS.split(' ').map(|word| if is_lower { word.to_lowercase() } else { word.into() });
                match previous {
                    "" | ";" => (vec![], keywords.collect()),
                    _ if typed.is_empty() => (self.columns(entry, &tables), vec![]),
                    _ => {
                        let others = keywords.chain(function_names().into_iter().map(|name| called(&name)));
                        ([self.columns(entry, &tables), tables].concat(), others.collect())
                    }
                }
            }
        };
        let matches = |word: &String| word.to_lowercase().starts_with(&prefix);
        let is_bare = |name: &str| name.chars().all(is_word_character) && !name.starts_with(char::is_numeric);
        let spelt = |name: String| if is_bare(&name) && !typed.starts_with('"') { name } else { quoted(&name) };
        let others = others.into_iter().filter(|word| matches(word) && !typed.starts_with('"'));
        let words: BTreeSet<_> = names.into_iter().filter(matches).map(spelt).chain(others).collect();
        (cursor - typed.len(), words.into_iter().collect())
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Completer for Helper {
    type Candidate = Pair;

    fn complete(&self, entry: &str, cursor: usize, _: &rustyline::Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (start, words) = match pieces(&entry[..cursor]).last() {
            _ if entry.starts_with('.') => {
                (0, COMMANDS.iter().filter(|it| it.starts_with(&entry[..cursor])).map(|it| it.to_string()).collect())
            }
            Some(Piece { kind: Kind::Text, text, is_open: true }) => {
                let (start, mut paths) = FilenameCompleter::new().complete_path(text, text.len())?;
                paths.retain(|path| printable(&path.replacement) == path.replacement);
                return Ok((cursor - text.len() + start, paths));
            }
            _ => self.words(entry, cursor),
        };
        Ok((start, words.into_iter().map(|word| Pair { display: word.clone(), replacement: word }).collect()))
    }
}

impl Validator for Helper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_ready = command(context.input()).is_some() || is_complete(context.input());
        Ok(if is_ready { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Hinter for Helper {
    type Hint = String;
}

impl Highlighter for Helper {}

impl rustyline::Helper for Helper {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tab_offers_what_fits_at_the_cursor() {
        let session = Session::new();
        let script =
            "CREATE TABLE trips AS SELECT 1 AS fare, 2 AS \"fare type\"; CREATE VIEW fleet AS SELECT 3 AS farthest";
        session.execute(script).unwrap();
        let offers = |entry: &str| {
            Helper::new(session.clone()).words(&entry.replace('|', ""), entry.find('|').unwrap()).1.join(" ")
        };
        assert_eq!(offers("sel|"), "select");
        assert_eq!(offers("SELECT * FROM T|"), "trips");
        assert_eq!(offers("SELECT far| FROM trips"), "\"fare type\" fare");
        assert_eq!(offers("SELECT t.| FROM fleet AS t"), "farthest");
        assert_eq!(offers("SELECT fart|"), "farthest");
        assert_eq!(offers("SELECT \"fare |"), "\"fare type\"");
        assert_eq!(offers("SELECT list_medi|"), "list_median(");
    }
}
