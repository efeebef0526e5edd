//! What one token's rights depend on in the server's other tokens.

use std::collections::BTreeSet;

use super::{NamedToken, operations::NEGATIVE_STEP};
use crate::Settings;

#[derive(Debug, Default)]
pub(crate) struct Roster {
    /// The `token:NAME` of each named token.
    pub(super) key_spaces: BTreeSet<String>,
    /// Whether a token with no name can make changes.
    pub(super) has_unnamed_writer: bool,
    /// The prefixes of the tokens that have the grant `negative_step`.
    counting_down: Vec<String>,
}

impl Roster {
    pub fn of(settings: &Settings) -> Self {
        let tokens = settings.named_tokens.iter();
        let reach = |token: &NamedToken| match token.prefixes.is_empty() {
            true => vec![String::new()],
            false => token.prefixes.clone(),
        };
        Self {
            key_spaces: tokens.clone().map(NamedToken::key_space).collect(),
            has_unnamed_writer: !settings.tokens.is_empty(),
            counting_down: (tokens.filter(|it| it.grants.contains(&NEGATIVE_STEP)))
                .flat_map(reach)
                .collect(),
        }
    }

    /// A store knows no direction, so this is the only sign that a positive step moves a counter back.
    pub(super) fn may_count_down(&self, counter: &str) -> bool {
        self.counting_down.iter().any(|prefix| counter.starts_with(prefix))
    }

    /// The same for any counter of a pattern, whose first field can become digits or stay a field.
    pub(super) fn may_number_down(&self, pattern: &str) -> bool {
        let fixed = pattern.split('{').next().unwrap_or(pattern);
        let is_field = |rest: &str| rest.starts_with(|it: char| it == '{' || it.is_ascii_digit());
        self.may_count_down(fixed)
            || self.counting_down.iter().any(|it| it.strip_prefix(fixed).is_some_and(is_field))
    }
}

#[cfg(test)]
mod tests {
    use super::Roster;

    #[test]
    fn a_pattern_counts_down_if_any_date_brings_it_within_a_prefix() {
        let counting_down = vec!["shop/down/".into(), "year/2026".into()];
        let roster = Roster { counting_down, ..Roster::default() };
        let patterns = ["shop/down/{N}", "year/{YYYY}-{N}", "shop/{N}", "shop/up/{N}"];
        assert_eq!(patterns.map(|it| roster.may_number_down(it)), [true, true, false, false]);
    }
}
