//! Runs every example of the function reference.

use libtest_mimic::Trial;
use segfuse::arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::support::{Setting, on_each_backend};

pub fn trials() -> Vec<Trial> {
    let trials = segfuse_planner::examples().into_iter().flat_map(|example| {
        let (sql, answer) = (example.sql, example.answer);
        on_each_backend(&format!("example::{}", example.function), move |backend| {
            let outcome = Setting::Optimised.session(backend).execute(&sql).unwrap_or_else(|error| panic!("{error}"));
            let columns = outcome.batches().iter().map(|batch| batch.column(0));
            let values = columns.flat_map(|column| {
                let formatter = ArrayFormatter::try_new(column, &FormatOptions::new().with_null("NULL")).unwrap();
                (0..column.len()).map(move |row| formatter.value(row).to_string())
            });
            assert_eq!(values.collect::<Vec<_>>(), [answer], "{sql}");
        })
    });
    trials.collect()
}
