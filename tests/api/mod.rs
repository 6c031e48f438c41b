//! Tests of the Rust API.

mod arrow_input;
mod builder;
mod device;
mod faults;
mod kept;
mod limits;
mod memory;
mod parameters;
mod sessions;
mod streams;

use libtest_mimic::Trial;
use segfuse::arrow::array::{ArrayRef, RecordBatch};
use segfuse::{Backend, Frame, Session};

use crate::support::{self, Setting, on_backend, on_each_backend};

/// A module's tests, each with its name.
macro_rules! named {
    ($($test:ident),* $(,)?) => {
        &[$((stringify!($test), $test)),*]
    };
}
use named;

type Tests = &'static [(&'static str, fn(Backend))];

pub fn trials() -> Vec<Trial> {
    let tests = [
        arrow_input::TESTS,
        builder::TESTS,
        device::TESTS,
        kept::TESTS,
        parameters::TESTS,
        sessions::TESTS,
        memory::TESTS,
        faults::TESTS,
        streams::TESTS,
    ]
    .concat();
    let on_one = |backend, tests: Tests| {
        tests.iter().map(move |(name, test)| on_backend(backend, &format!("api::{name}"), move || test(backend)))
    };
    let on_each = tests.into_iter().flat_map(|(name, test)| on_each_backend(&format!("api::{name}"), test));
    let heavy = limits::HEAVY_TESTS.iter().flat_map(|(name, test)| on_each_backend(&format!("heavy::{name}"), test));
    let heavy = heavy.map(|trial| trial.with_ignored_flag(true));
    let on_gpu = [device::GPU_TESTS, faults::GPU_TESTS].into_iter().flat_map(|tests| on_one(Backend::Gpu, tests));
    on_each.chain(on_one(Backend::Cpu, limits::CPU_TESTS)).chain(on_gpu).chain(heavy).collect()
}

/// A session that has run `script`.
fn session_with(backend: Backend, script: &str) -> Session {
    let session = Setting::Optimised.session(backend);
    session.run(script).for_each(|outcome| drop(outcome.unwrap_or_else(|error| panic!("{error}"))));
    session
}

/// A session whose table `t` has the one column `x`, with a batch for each array.
fn session_over(backend: Backend, arrays: impl IntoIterator<Item = ArrayRef>) -> Session {
    let session = session_with(backend, "");
    let batches = arrays.into_iter().map(|array| RecordBatch::try_from_iter([("x", array)]).unwrap());
    session.register("t", batches.collect::<Vec<_>>()).unwrap();
    session
}

#[track_caller]
fn printed(frame: &Frame) -> String {
    support::printed(&frame.collect().unwrap_or_else(|error| panic!("{error}")))
}

#[track_caller]
fn answer(session: &Session, sql: &str) -> String {
    printed(&session.sql(sql).unwrap_or_else(|error| panic!("{error}")))
}
