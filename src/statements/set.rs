//! SET and RESET.

use segfuse_planner::OptionValue;
use segfuse_planner::query::Name;

use super::options::{count, one_of};
use crate::settings::Settings;
use crate::{Backend, Error, Result};

const NAMES: [&str; 4] = ["backend", "threads", "memory_limit", "gpu_memory_limit"];

/// With no value, the setting goes back to its default.
pub(super) fn set(settings: &Settings, name: &Name, value: Option<&OptionValue>) -> Result<()> {
    let refusal = |expected| Error::invalid(format!("`{}` takes {expected}", name.text)).at(&name.place);
    let bytes = || value.map_or(Ok(0), size).map_err(refusal);
    match name.text.to_lowercase().as_str() {
        "backend" => {
            let backends = [("auto", Backend::Auto), ("cpu", Backend::Cpu), ("gpu", Backend::Gpu)];
            let backend = value.map(|value| one_of(value, &backends, "'auto', 'cpu' or 'gpu'")).transpose();
            settings.backend.set(backend.map_err(refusal)?.unwrap_or_default());
        }
        "threads" => {
            let threads = value.map(|value| count(value).ok().filter(|it| *it > 0).ok_or("a whole number above 0"));
            let threads = threads.transpose().map_err(refusal)?.unwrap_or(0);
            settings.set_threads(threads).map_err(|error| error.at(&name.place))?;
        }
        "memory_limit" => settings.memory_limit.set(bytes()?),
        "gpu_memory_limit" => settings.gpu_memory_limit.set(bytes()?),
        _ => {
            let error = Error::invalid(format!("no setting `{}`", name.text)).at(&name.place);
            return Err(error
                .with_help(format!("the settings are {}", NAMES.join(", ")))
                .suggesting(&name.text, NAMES));
        }
    }
    Ok(())
}

fn size(value: &OptionValue) -> Result<u64, &'static str> {
    match value {
        OptionValue::Text(text) => parse_size(text),
        OptionValue::Integer(bytes) => parse_size(&bytes.to_string()),
        _ => parse_size(""),
    }
}

/// The bytes in a size such as `512MB` or `1.5 GiB`, or else what a size should look like.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    let bytes = number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * base.powi(power as i32));
    bytes.filter(|bytes| *bytes >= 1.0).map(|bytes| bytes as u64).ok_or("a size such as '512MB' or '4GiB'")
}
