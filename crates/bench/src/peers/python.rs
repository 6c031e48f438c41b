//! Asks `peers/cpu.py`.

use std::path::Path;
use std::process::Command;

use super::{Peer, Server};
use crate::engine::Timing;
use crate::workloads::Query;
use crate::{Result, name_of};

const SCRIPT: &str = include_str!("../../peers/cpu.py");

/// The version of the peer's package, if `python` has it and pyarrow.
pub fn version(python: &Path, peer: Peer) -> Option<String> {
    let package = name_of(peer);
    let output =
        Command::new(python).arg("-c").arg(format!("import pyarrow, {package}; print({package}.__version__)")).output();
    output
        .ok()
        .filter(|output| output.status.success())
        .map(|output| String::from_utf8_lossy(&output.stdout).trim().into())
}

pub struct PythonPeer(Server);

impl PythonPeer {
    /// Starts `peer` on the file `table`, which it loads beforehand if that is Arrow.
    pub fn start(python: &Path, peer: Peer, table: &Path) -> Result<Self> {
        Server::start(Command::new(python).args(["-c", SCRIPT, &name_of(peer)]).arg(table)).map(Self)
    }

    pub fn measure(&mut self, query: Query, repeats: usize) -> Result<Option<Timing>> {
        self.0.ask(&format!("{} {repeats} {:?} {}", query.name, query.layout, query.sql), &[])
    }
}
