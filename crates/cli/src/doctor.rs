//! `segfuse doctor`: what was found, and how to mend what was not.

use std::path::Path;

use console::style;
use segfuse::internal::{cache_folder, findings, printable};

/// What was found; or what is wrong, and what mends it.
type Finding = Result<String, (String, String)>;

pub fn report() -> String {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut text = format!("segfuse {}\n", env!("CARGO_PKG_VERSION"));
    text += &line("CPU", Ok(format!("{cores} {}", if cores == 1 { "thread" } else { "threads" })));
    let (found, mut faults) = (findings(), vec![]);
    for (part, finding) in &found {
        let finding = finding.clone().map_err(|error| {
            let fault = error.message().trim_start_matches("no usable GPU: ").to_owned();
            // One fault can hide several parts, and has one remedy.
            let help = error.help().filter(|_| !faults.contains(&fault)).unwrap_or_default();
            faults.push(fault.clone());
            (fault, help.into())
        });
        text += &line(part, finding);
    }
    text += &line("cache", cache());
    text + match faults.is_empty() {
        true => "Queries run on the GPU or the CPU.\n",
        false => "Queries run on the CPU, which needs nothing more.\n",
    }
}

fn line(part: &str, finding: Finding) -> String {
    match finding {
        Ok(found) => format!("{}      {part:<7}{}\n", style("ok").green(), printable(&found)),
        Err((fault, remedy)) => {
            let remedy: String =
                remedy.lines().map(|line| format!("{:15}{}\n", "", style(printable(line)).bold())).collect();
            format!("{} {part:<7}{}\n{remedy}", style("missing").yellow(), printable(&fault))
        }
    }
}

fn cache() -> Finding {
    let remedy = || "export SEGFUSE_CACHE_DIR=\"$(mktemp -d)\"  # or any folder of your own".to_owned();
    let folder =
        cache_folder().ok_or_else(|| ("there is no home folder to keep compiled kernels in".into(), remedy()))?;
    // The folder itself is made with the first kernel.
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
    if let Err(cause) = tempfile::tempfile_in(nearest) {
        return Err((format!("compiled kernels cannot be kept in {}: {}", folder.display(), cause.kind()), remedy()));
    }
    let sizes: Vec<_> = folder.read_dir().into_iter().flatten().flatten().flat_map(|file| file.metadata()).collect();
    let megabytes = sizes.iter().map(|file| file.len()).sum::<u64>() as f64 / 1e6;
    Ok(format!("{}: {}, {megabytes:.1} MB", folder.display(), segfuse::internal::count(sizes.len(), "kernel")))
}
