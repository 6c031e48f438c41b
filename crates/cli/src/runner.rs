//! Runs statements, and sends their results and profiles where they belong.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use segfuse::output::OutputFile;
use segfuse::{Outcome, Session};

use crate::arguments::Arguments;
use crate::print::{self, Printer};
use crate::watch::Watch;
use crate::{Result, cannot, profile_json};

pub struct Runner {
    pub session: Session,
    pub printer: Printer,
    /// Whether each statement's time is printed.
    pub is_timed: bool,
    profile: Option<(PathBuf, File)>,
}

impl Runner {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let mut builder = Session::builder()
            .backend(arguments.backend.into())
            .threads(arguments.threads.map_or(0, |threads| threads.get().into()))
            .memory_limit(arguments.memory_limit.unwrap_or(0))
            .gpu_memory_limit(arguments.gpu_memory_limit.unwrap_or(0));
        let mut profile = None;
        if let Some(path) = &arguments.profile {
            builder = builder.time_stages();
            profile = Some((path.clone(), File::create(path).map_err(cannot("write", path))?));
        }
        let session = builder.build()?;
        arguments.table.iter().try_for_each(|(name, path)| session.register_file(name, path))?;
        Ok(Self { session, printer: Printer::new(arguments.format.into()), is_timed: false, profile })
    }

    /// Stops at the first failure. The last result goes to `output`, if there is one.
    pub fn run(&mut self, scripts: &[String], mut output: Option<OutputFile>) -> Result<()> {
        let (watch, has_output) = (Watch::start(), output.is_some());
        let session = self.session.controlled_by(&watch.control);
        // With an output file, a result waits here until it is known whether it is the last.
        let mut held = None;
        for (index, script) in scripts.iter().enumerate() {
            let mut nowhere = None;
            let output = if index + 1 == scripts.len() { &mut output } else { &mut nowhere };
            let mut outcomes = session.run_into(script, output);
            while let Some(outcome) = watch.showing_progress(|| outcomes.next()).transpose()? {
                self.record(&outcome)?;
                let profile = outcome.profile().clone();
                if !outcome.batches().is_empty() {
                    let ready = if has_output { held.replace(outcome) } else { Some(outcome) };
                    ready.iter().try_for_each(|outcome| self.printer.print(outcome, &watch))?;
                }
                profile.warnings().iter().for_each(|warning| print::warning(warning));
                if self.is_timed {
                    print::timing(&profile);
                }
            }
        }
        match (output, held) {
            (Some(output), Some(last)) => Ok(output.write(&last.batches()[0].schema(), last.batches())?),
            (Some(_), None) => Err("no statement gave a result for the output file".into()),
            // A closing query has written itself to the file.
            (None, held) => held.iter().try_for_each(|outcome| self.printer.print(outcome, &watch)),
        }
    }

    fn record(&mut self, outcome: &Outcome) -> Result<()> {
        let Some((path, file)) = &mut self.profile else { return Ok(()) };
        file.write_all(format!("{}\n", profile_json(outcome.profile())).as_bytes()).map_err(cannot("write", path))
    }
}
