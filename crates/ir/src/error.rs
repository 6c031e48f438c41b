//! The one error type, and the place in a query that it points at.

use std::fmt;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

/// The result of anything that segfuse can refuse or fail at.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The SQL does not parse.
    Syntax,
    /// A name is unknown, a type does not fit, or an argument is out of range.
    Invalid,
    /// Valid SQL that segfuse does not support.
    Unsupported,
    /// A value could not be computed: overflow, division by zero, a failed cast.
    Compute,
    /// A file could not be read or written, or its contents are malformed.
    Io,
    /// The GPU, its driver or its compiler is missing or failed.
    Gpu,
    /// Memory ran out, or the query is past a stated limit.
    Limit,
    /// The query was cancelled.
    Cancelled,
    /// A bug in segfuse.
    Internal,
}

/// Why a query failed. Its `Display` form shows the place in the SQL and a hint, where there are any.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, thiserror::Error)]
struct Details {
    kind: ErrorKind,
    message: String,
    place: Place,
    help: Option<String>,
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause in one line, without the place or the hint.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What might mend it.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

/// Constructors for segfuse's own crates.
#[doc(hidden)]
impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), place: Place::default(), help: None }))
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// Refuses `feature` by name.
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{feature} is not supported yet"))
    }

    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {message}"))
    }

    /// Points at `place`, unless the error already points at something more precise.
    pub fn at(mut self, place: &Place) -> Self {
        if self.0.place.0.is_none() {
            self.0.place = place.clone();
        }
        self
    }

    /// Puts `context` before the message.
    pub fn prefixed(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}{}", self.0.message);
        self
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Suggests the candidate nearest to a misspelt `name`, if one is near enough.
    pub fn suggesting<S: AsRef<str>>(self, name: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        let name = name.to_lowercase();
        let nearest = candidates
            .into_iter()
            .map(|candidate| (strsim::osa_distance(&name, &candidate.as_ref().to_lowercase()), candidate))
            .filter(|(distance, _)| *distance <= name.chars().count().div_ceil(3))
            .min_by_key(|(distance, _)| *distance);
        match nearest {
            Some((_, candidate)) => self.with_help(format!("did you mean `{}`?", candidate.as_ref())),
            None => self,
        }
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Both may quote a file or a name, and a compiler's log has several lines.
        let lines = |text: &str| text.split('\n').map(printable).collect::<Vec<_>>().join("\n");
        let message = if self.kind == ErrorKind::Gpu { lines(&self.message) } else { printable(&self.message) };
        write!(f, "{message}{}", self.place)?;
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {}", lines(help)))
    }
}

/// Whether it would move the cursor, command the terminal, or reverse the rest of the line.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with such characters escaped.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// A stretch of SQL text, a call of the builder, or nowhere. All places compare equal, so that they never tell two
/// queries apart.
#[derive(Clone, Default)]
pub struct Place(Option<Origin>);

#[derive(Clone)]
enum Origin {
    Sql(Arc<str>, Range<usize>),
    Call(&'static Location<'static>),
}

impl Place {
    /// The given bytes of `sql`.
    pub fn new(sql: Arc<str>, bytes: Range<usize>) -> Self {
        Self(Some(Origin::Sql(sql, bytes)))
    }

    /// The user's call, provided that every function on the way here has `#[track_caller]`. Closures cannot.
    #[track_caller]
    pub fn caller() -> Self {
        Self(Some(Origin::Call(Location::caller())))
    }
}

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("_")
    }
}

/// Prints a line break, the line of SQL, and carets under the place.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CONTEXT: usize = 60;
        let (sql, bytes) = match &self.0 {
            None => return Ok(()),
            Some(Origin::Call(location)) => return write!(f, "\n  at {location}"),
            Some(Origin::Sql(sql, bytes)) => (sql, bytes),
        };
        let start = sql.floor_char_boundary(bytes.start);
        let (before, rest) = sql.split_at(start);
        let rest = rest.lines().next().unwrap_or("");
        let marked =
            rest[..rest.floor_char_boundary(bytes.end.saturating_sub(start))].chars().count().clamp(1, CONTEXT);

        let line = before.rsplit('\n').next().unwrap_or("");
        let hidden = line.chars().count().saturating_sub(CONTEXT);
        let label = match sql.trim_end().contains('\n') {
            true => format!("line {}: ", before.matches('\n').count() + 1),
            false => String::new(),
        };
        let lead: String = label + if hidden > 0 { "..." } else { "" };
        let lead: String = lead.chars().chain(line.chars().skip(hidden)).collect();
        let shown = lead.chars().chain(rest.chars().take(marked + CONTEXT));
        let shown: String = shown.map(|c| if is_unprintable(c) { ' ' } else { c }).collect();
        let more = if rest.chars().count() > marked + CONTEXT { "..." } else { "" };
        write!(f, "\n  {shown}{more}\n  {}{}", " ".repeat(lead.chars().count()), "^".repeat(marked))
    }
}
