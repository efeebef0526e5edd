//! clap's errors, as one line that is safe to log.

use clap::error::ContextKind;

pub fn usage_error(error: &clap::Error) -> String {
    without_passwords(&one_line(error)) + &source_variable(error).unwrap_or_default()
}

/// clap's message and tips, without the usage that follows them.
fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let is_usage = |part: &&str| part.starts_with("Usage:") || part.starts_with("For more info");
    let parts = text.trim_start_matches("error: ").split("\n\n").filter(|part| !is_usage(part));
    let unwrapped = parts.map(|part| part.lines().map(str::trim).collect::<Vec<_>>().join(" "));
    unwrapped.collect::<Vec<_>>().join("; ")
}

/// clap quotes an argument that it does not expect, which may be a URL, or a piece of one that the
/// shell has split.
fn without_passwords(message: &str) -> String {
    let after = |mark: &str| Some(message.find(mark)? + mark.len());
    let before_user = message.find('@').and_then(|at| Some(message[..at].find('\'')? + 1));
    let start = [after("://").or(before_user), after("password=")].into_iter().flatten().min();
    match start.zip(message.rfind('\'')).filter(|(start, end)| start <= end) {
        Some((start, end)) => format!("{}...{}", &message[..start], &message[end..]),
        None => message.to_owned(),
    }
}

/// clap names the option even when the value came from its environment variable.
fn source_variable(error: &clap::Error) -> Option<String> {
    let option = error.get(ContextKind::InvalidArg)?.to_string();
    let option = option.strip_prefix("--")?.split(' ').next()?;
    let name = format!("TALLYMARK_{}", option.to_uppercase().replace('-', "_"));
    let is_it = std::env::var(&name).ok()? == error.get(ContextKind::InvalidValue)?.to_string();
    is_it.then(|| format!(" (the value of {name})"))
}
