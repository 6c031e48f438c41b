//! The `segfuse` command.

fn main() -> std::process::ExitCode {
    segfuse_cli::main()
}
