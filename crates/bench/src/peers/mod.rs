//! The engines that segfuse is timed beside. Each is a process that answers a line of text with a line of JSON:
//! `{"mode": how it ran, "ms": its time, "digest": its answer}`, or `null` if it has no form of the query.

pub mod cub;
pub mod python;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use clap::ValueEnum;
use serde_json::{Value, from_value};

use crate::Result;
use crate::digest::Digest;
use crate::engine::Timing;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Peer {
    Cub,
    Polars,
    Duckdb,
    Numpy,
    Datafusion,
    /// Checks the answers of GPU rows that CUB does not run
    SegfuseCpu,
    /// segfuse's GPU backend, from host memory
    SegfuseGpu,
}

pub struct Server {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Server {
    fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let replies = BufReader::new(child.stdout.take().ok_or("the peer has no output")?);
        Ok(Self { child, replies })
    }

    fn ask(&mut self, line: &str, payload: &[u8]) -> Result<Option<Timing>> {
        let requests = self.child.stdin.as_mut().ok_or("the peer has no input")?;
        let mut reply = String::new();
        let sent = requests.write_all(format!("{line}\n").as_bytes()).and_then(|()| requests.write_all(payload));
        if sent.is_err() || self.replies.read_line(&mut reply)? == 0 {
            return Err("the peer stopped".into());
        }
        let Some(reply) = serde_json::from_str::<Option<Value>>(&reply)? else { return Ok(None) };
        let field = |name: &str| reply[name].clone();
        let digest = Digest(from_value(field("digest"))?);
        Ok(Some(Timing { mode: from_value(field("mode"))?, ms: from_value(field("ms"))?, digest }))
    }
}

impl Drop for Server {
    /// Waiting closes the peer's input, which ends it; its memory is then free for the next.
    fn drop(&mut self) {
        self.child.wait().ok();
    }
}
