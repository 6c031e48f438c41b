//! From paths, folders and patterns to files.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use segfuse_ir::{Error, ErrorKind, Result};

use crate::format::{expand_home, extension};
use crate::stored::is_standard_input;
use crate::{Fallible, Format, ReadOptions, complaint, decode, file_error};

/// The files that `paths` stand for, each folder's or pattern's in the order of their names, and their one format.
pub(super) fn files(paths: &[PathBuf], options: &ReadOptions) -> Result<(Vec<PathBuf>, Format)> {
    let mut files = vec![];
    for path in paths {
        files.extend(decode(path, || expand(path, options))?);
    }
    let first = files.first().ok_or_else(|| Error::invalid("no file is named"))?;
    let format = options.format.map_or_else(|| format_of(first), Ok)?;
    for file in files.iter().filter(|_| options.format.is_none()) {
        if format_of(file)? != format {
            let error = complaint(format!("it is not {format}, as `{}` is", first.display()));
            return Err(file_error(
                "read",
                file,
                error.with_help("name the files of one format, as in 'folder/*.csv'").into(),
            ));
        }
    }
    Ok((files, format))
}

fn format_of(path: &Path) -> Result<Format> {
    Format::of(path).or(is_standard_input(path).then_some(Format::Csv)).ok_or_else(|| {
        let message = format!("cannot read `{}`: its extension names no format that segfuse reads", path.display());
        let help = "if it is CSV, JSON, Parquet or Arrow, say so with read_csv, read_json, read_parquet or read_arrow";
        Error::new(ErrorKind::Unsupported, message).with_help(help)
    })
}

/// A name that exists is never a pattern, whatever brackets it has.
fn expand(path: &Path, options: &ReadOptions) -> Fallible<Vec<PathBuf>> {
    let path = &expand_home(path);
    let whole = options.folder.join(path);
    let text = path.to_string_lossy();
    if whole.is_dir() {
        let mut files = matching(&options.folder, &format!("{}/**/*", Pattern::escape(text.trim_end_matches('/'))))?;
        // Spark and others keep their notes in files such as _SUCCESS, and a folder may have a README.txt.
        let is_note = |file: &Path| {
            let within = file.strip_prefix(path).unwrap_or(file).iter();
            extension(file) == "txt"
                || within.map(|name| name.to_string_lossy()).any(|name| name.starts_with('_') && !name.contains('='))
        };
        files.retain(|file| !is_note(file) && Format::of(file).is_some_and(|it| options.format.unwrap_or(it) == it));
        return if files.is_empty() { Err("the folder holds no file to read".into()) } else { Ok(files) };
    }
    if is_standard_input(path) || whole.exists() {
        return Ok(vec![path.clone()]);
    }
    if text.contains("://") {
        return Err("segfuse reads local files only".into());
    }
    if !text.contains(['*', '?', '[']) {
        let cause = whole.metadata().err().filter(|cause| cause.kind() != std::io::ErrorKind::NotFound);
        return Err(cause.map_or_else(|| missing(path, &whole).into(), Into::into));
    }
    let files = matching(&options.folder, &text)?;
    if files.is_empty() { Err("no file matches the pattern".into()) } else { Ok(files) }
}

fn missing(path: &Path, whole: &Path) -> Error {
    let folder = whole.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let neighbours = folder.read_dir().into_iter().flatten().flatten();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    complaint("there is no such file")
        .suggesting(&name, neighbours.map(|it| it.file_name().to_string_lossy().into_owned()))
}

/// Hidden files are left out, as in a shell.
fn matching(folder: &Path, pattern: &str) -> Fallible<Vec<PathBuf>> {
    let mut whole = PathBuf::from(Pattern::escape(&folder.to_string_lossy())).join(pattern);
    if whole.ends_with("**") {
        whole.push("*");
    }
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let found = glob::glob_with(&whole.to_string_lossy(), options)?.collect::<Result<Vec<_>, _>>()?;
    let as_named = |file: PathBuf| match file.strip_prefix(folder) {
        Ok(within) if Path::new(pattern).is_relative() => within.to_owned(),
        _ => file,
    };
    Ok(found.into_iter().filter(|file| !file.is_dir()).map(as_named).collect())
}
