//! What the examples share.

use std::error::Error;

use segfuse::output::TextFormat;
use segfuse::{Backend, Frame, Session};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// A session on the GPU if there is one, however small the data; else on the CPU.
pub fn session() -> Result<Session> {
    let (backend, device) = match segfuse::gpu_name() {
        Ok(name) => (Backend::Gpu, name),
        Err(cause) => (Backend::Cpu, format!("the CPU ({})", cause.message())),
    };
    println!("Running on {device}");
    Ok(Session::builder().backend(backend).build()?)
}

/// Prints a query's result, then its plan.
pub fn show(title: &str, query: &Frame) -> Result {
    println!("\n{title}");
    let batches = query.collect()?;
    TextFormat::Table.write(&mut std::io::stdout(), &batches[0].schema(), &batches)?;
    print!("{}", query.explain()?);
    Ok(())
}
