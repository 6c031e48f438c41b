//! Runs statements, and sends their results and profiles where they belong.

use segfuse::Session;
use segfuse::internal::Destination;
use segfuse::output::OutputFile;

use crate::arguments::Arguments;
use crate::print::{self, Printer};
use crate::watch::Watch;
use crate::{Result, profile_json};

pub struct Runner {
    pub session: Session,
    pub printer: Printer,
    /// Whether each statement's time is printed.
    pub is_timed: bool,
    /// Its lines wait until the end, since a statement may yet read the file that they replace.
    profile: Option<(Destination, String)>,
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
            profile = Some((Destination::new(path)?, String::new()));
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
                let profile = outcome.profile().clone();
                self.profile.iter_mut().for_each(|(_, lines)| *lines += &format!("{}\n", profile_json(&profile)));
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

    /// Writes the profiles of all statements that have run.
    pub fn finish(self) -> Result<()> {
        Ok(self.profile.iter().try_for_each(|(destination, lines)| destination.write(lines.as_bytes()))?)
    }
}
