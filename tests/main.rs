//! Every integration test, as one program. It finds its files relative to the repository's root, so it can be copied
//! into a clone on a machine with a GPU and no Rust toolchain.

mod api;
mod command;
mod docs;
mod files;
mod functions;
mod fuzz;
mod kernels;
mod plans;
mod property;
mod split;
mod sql;
mod support;

use std::process::ExitCode;

fn main() -> ExitCode {
    if support::is_switched_on(command::PLAY_THE_COMMAND) {
        return segfuse_cli::main();
    }
    let trials = [
        sql::trials(),
        functions::trials(),
        api::trials(),
        property::trials(),
        fuzz::trials(),
        split::trials(),
        property::size_classes::trials(),
        files::trials(),
        command::trials(),
        docs::trials(),
        plans::trials(),
        kernels::trials(),
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials.into_iter().flatten().collect()).exit_code()
}
