use tallymark::Error;

use super::{COLUMNS, Column};
use crate::error::invalid;

/// How to read a CSV table that has its own names for the columns, such as a shop's export.
///
/// A title is matched in any case, and spaces, hyphens and underscores count as the same.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableOptions {
    pub(super) columns: Vec<(Column, String)>,
    pub(super) conditions: Vec<(String, String)>,
}

impl TableOptions {
    /// Takes the `role` from the column with this title. A role is `name`, `value`, `available`,
    /// `reserved` or `completed`. Once any figure has its column, no other figure is looked for.
    pub fn column(mut self, role: &str, title: &str) -> Result<Self, Error> {
        let is_it = |column: &Column| COLUMNS[*column as usize].eq_ignore_ascii_case(role.trim());
        let Some(column) = [Column::Name].into_iter().chain(Column::FIGURES).find(is_it) else {
            return Err(invalid(format!(
                "a column is chosen for name, value, available, reserved or completed, not {role:?}"
            )));
        };
        if self.title_of(column).is_some() {
            return Err(invalid(format!("two columns were chosen for {role}")));
        }
        self.columns.push((column, title.into()));
        Ok(self)
    }

    /// Reads only the rows that have this text, in any case, in the column with this title.
    pub fn only(mut self, title: &str, text: &str) -> Self {
        self.conditions.push((title.into(), text.trim().to_lowercase()));
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.columns.is_empty() && self.conditions.is_empty()
    }

    pub(super) fn title_of(&self, column: Column) -> Option<&str> {
        self.columns.iter().find(|(chosen, _)| *chosen == column).map(|(_, title)| &**title)
    }

    pub(super) fn chooses_figures(&self) -> bool {
        self.columns.iter().any(|(column, _)| *column != Column::Name)
    }

    /// Every title that the header must have.
    pub(super) fn titles(&self) -> impl Iterator<Item = &String> {
        let chosen = self.columns.iter().map(|(_, title)| title);
        chosen.chain(self.conditions.iter().map(|(title, _)| title))
    }
}
