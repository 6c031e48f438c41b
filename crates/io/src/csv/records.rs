//! Splits CSV into fields. Arrow's reader would take `""` for NULL, and the rest of a cut file for one quoted value.

use std::borrow::Cow;

use crate::Fallible;

/// `None` where a field is empty and unquoted.
type Value<'a> = Option<Cow<'a, str>>;

pub(super) struct Records<'a> {
    text: &'a str,
    rest: &'a str,
    record_start: usize,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text, record_start: 0 }
    }

    /// Bytes not yet read.
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    /// The line on which the last record began.
    pub fn line(&self) -> usize {
        self.text[..self.record_start].matches('\n').count() + 1
    }

    /// Replaces `fields` with those of the next record; false at the end. A blank line is one `None`.
    pub fn read(&mut self, fields: &mut Vec<Value<'a>>) -> Fallible<bool> {
        if self.rest.is_empty() {
            return Ok(false);
        }
        self.record_start = self.text.len() - self.rest.len();
        fields.clear();
        loop {
            fields.push(self.field()?);
            if !self.skip(",") {
                break;
            }
        }
        match self.skip("\n") || self.skip("\r\n") || self.skip("\r") || self.rest.is_empty() {
            true => Ok(true),
            false => Err(format!("line {} has something other than a comma after a closing quote", self.line()).into()),
        }
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn field(&mut self) -> Fallible<Value<'a>> {
        if !self.skip("\"") {
            let end = self.rest.bytes().position(|byte| matches!(byte, b',' | b'\n' | b'\r'));
            let (value, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
            self.rest = rest;
            return Ok((!value.is_empty()).then_some(value.into()));
        }
        let mut value = Cow::Borrowed("");
        loop {
            let unclosed = || format!("line {} opens a quote that is never closed", self.line());
            let (piece, rest) = self.rest.split_once('"').ok_or_else(unclosed)?;
            self.rest = rest;
            value += piece;
            if !self.skip("\"") {
                return Ok(Some(value));
            }
            value += "\"";
        }
    }
}
