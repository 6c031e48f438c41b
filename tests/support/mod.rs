//! What all tests share: backends, planner settings, and results as plain values.

mod value;

use std::sync::LazyLock;

use libtest_mimic::Trial;
use segfuse::{Backend, Session};

pub use self::value::{Value, printed, rows_of};

pub const BACKENDS: [Backend; 2] = [Backend::Cpu, Backend::Gpu];

/// Set to 1 where there should be a GPU: its tests then fail without one, instead of being ignored.
static SKIP_GPU: LazyLock<bool> =
    LazyLock::new(|| !is_switched_on("SEGFUSE_REQUIRE_GPU") && segfuse::gpu_name().is_err());

pub fn is_switched_on(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| value == "1")
}

/// A test that fails by panicking.
pub fn trial(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// A test named `cpu::NAME` or `gpu::NAME`; the latter is ignored where there is no GPU.
pub fn on_backend(backend: Backend, name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    trial(&format!("{backend}::{name}"), test).with_ignored_flag(backend == Backend::Gpu && *SKIP_GPU)
}

pub fn on_each_backend(name: &str, test: impl Fn(Backend) + Clone + Send + 'static) -> Vec<Trial> {
    let tests = BACKENDS.into_iter().zip(std::iter::repeat(test));
    tests.map(|(backend, test)| on_backend(backend, name, move || test(backend))).collect()
}

/// Trials named `GROUP::FUNCTION`.
macro_rules! trials {
    ($group:literal: $($test:ident),* $(,)?) => {
        vec![$($crate::support::trial(concat!($group, "::", stringify!($test)), $test)),*]
    };
}
pub(crate) use trials;

/// Which of the planner's optimisations are on. All settings must give the same answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    Optimised,
    Plain,
    RewrittenOnly,
    FusedOnly,
}

impl Setting {
    /// Each new plan costs the GPU a compilation, so it runs the two extremes only.
    pub fn all(backend: Backend) -> &'static [Self] {
        let all = &[Self::Optimised, Self::Plain, Self::RewrittenOnly, Self::FusedOnly];
        if backend == Backend::Gpu { &all[..2] } else { all }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Optimised => "optimised",
            Self::Plain => "plain",
            Self::RewrittenOnly => "rewritten_only",
            Self::FusedOnly => "fused_only",
        }
    }

    pub fn session(self, backend: Backend) -> Session {
        let builder = Session::builder().backend(backend);
        let builder = match self {
            Self::Optimised => builder,
            Self::Plain => builder.without_rewrites().without_fusion(),
            Self::RewrittenOnly => builder.without_fusion(),
            Self::FusedOnly => builder.without_rewrites(),
        };
        builder.build().unwrap_or_else(|error| panic!("{error}"))
    }
}
