//! The two names that one host and user have on idworker's routes.
//!
//! Java goes by `<ipv4>.<user>`, and takes every worker id that a server has under that name, whatever
//! folder it lives in. So our client goes by that name with a suffix.

/// Fits the original server's pattern for names.
pub const SUFFIX: &str = "__tallymark";

/// The name that Java goes by, given either of the two.
pub fn javas(name: &str) -> &str {
    name.strip_suffix(SUFFIX).unwrap_or(name)
}

/// The other of the two names.
pub fn twin(name: &str) -> String {
    name.strip_suffix(SUFFIX).map_or_else(|| format!("{name}{SUFFIX}"), Into::into)
}
