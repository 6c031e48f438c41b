//! Runs the shell lines and the SQL statements of the README and the manual.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::command::PLAY_THE_COMMAND;
use crate::support::trial;

pub fn trials() -> Vec<Trial> {
    let manual = Path::new("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = manual.filter(|path| path.extension() == Some("md".as_ref())).chain([PathBuf::from("README.md")]);
    let mut trials = vec![];
    for page in pages {
        let text = std::fs::read_to_string(&page).unwrap();
        for (number, block) in (1..).zip(text.split("```").skip(1).step_by(2)) {
            let (language, code) = block.split_once('\n').unwrap();
            // Other blocks install or measure, or show a grammar.
            let command = match language {
                "sh" if code.starts_with("segfuse") => ["bash", "-eo", "pipefail", "-c"].as_slice(),
                "sql" if code.contains(';') => &["segfuse", "-c"],
                _ => continue,
            };
            let (name, code) = (format!("docs::{}::{number}", page.file_stem().unwrap().display()), code.to_owned());
            trials.push(trial(&name, move || succeeds(command, &code)));
        }
    }
    assert!(!trials.is_empty());
    trials
}

/// In a folder that has `data`, and with this program as `segfuse`.
fn succeeds(command: &[&str], code: &str) {
    let folder = TempDir::new().unwrap();
    symlink(absolute("data").unwrap(), folder.path().join("data")).unwrap();
    symlink(std::env::current_exe().unwrap(), folder.path().join("segfuse")).unwrap();
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let mut process = Command::new(command[0]);
    process.args(&command[1..]).arg(code).env("PATH", path).env(PLAY_THE_COMMAND, "1");
    // For the bare command, in place of a terminal.
    let typed = folder.path().join("typed.sql");
    std::fs::write(&typed, "SELECT 1;").unwrap();
    let output = process.current_dir(&folder).stdin(File::open(typed).unwrap()).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && errors.is_empty(), "{code}\n{errors}");
}
