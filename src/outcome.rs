//! What a statement gives.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, RecordBatch, StringArray};

use crate::Profile;

/// A statement's result, and what it cost.
#[derive(Clone, Debug)]
pub struct Outcome {
    batches: Vec<RecordBatch>,
    explanation: Option<String>,
    profile: Profile,
    /// Spent on writing the rows to a file, which is no part of the total time.
    writing: Duration,
}

impl Outcome {
    pub(crate) fn new(batches: Vec<RecordBatch>, profile: Profile) -> Self {
        Self { batches, explanation: None, profile, writing: Duration::ZERO }
    }

    pub(crate) fn written(profile: Profile, writing: Duration) -> Self {
        Self { writing, ..Self::new(vec![], profile) }
    }

    pub(crate) fn explained(text: String, profile: Profile) -> Self {
        let lines: ArrayRef = Arc::new(text.lines().map(Some).collect::<StringArray>());
        let batches = RecordBatch::try_from_iter([("plan", lines)]).into_iter().collect();
        Self { explanation: Some(text), ..Self::new(batches, profile) }
    }

    pub(crate) fn timed_from(mut self, started: Instant) -> Self {
        self.profile.total_time = started.elapsed().saturating_sub(self.writing);
        self
    }

    /// The rows. A query gives at least one batch, so that its schema is known even if it has no rows. `EXPLAIN` gives
    /// a row for each line of its text, and a statement with no result, such as `CREATE` or `COPY`, gives no batch.
    pub fn batches(&self) -> &[RecordBatch] {
        &self.batches
    }

    /// The same as [`Self::batches`], by value.
    pub fn into_batches(self) -> Vec<RecordBatch> {
        self.batches
    }

    /// The text of an `EXPLAIN`.
    pub fn explanation(&self) -> Option<&str> {
        self.explanation.as_deref()
    }

    /// What the statement cost.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }
}
