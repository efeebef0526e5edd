//! Rows in memory, with their texts side by side, so that a row needs no allocation of its own.

use std::ops::Range;

use crate::rows::{Columns, Row};

pub(crate) struct RowBuffer<R: Row> {
    texts: String,
    /// Each row's text follows its name, and ends at the last of these.
    rows: Vec<(Range<usize>, R::Numbers, usize)>,
}

impl<R: Row> RowBuffer<R> {
    pub fn new() -> Self {
        Self { texts: String::new(), rows: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn push(&mut self, Columns { name, numbers, text }: Columns<'_, R>) {
        let start = self.texts.len();
        self.texts.push_str(name);
        self.texts.push_str(text);
        self.rows.push((start..start + name.len(), numbers, self.texts.len()));
    }

    pub fn get(&self, at: usize) -> Option<Columns<'_, R>> {
        let (name, numbers, end) = self.rows.get(at)?;
        let text = &self.texts[name.end..*end];
        Some(Columns { name: &self.texts[name.clone()], numbers: *numbers, text })
    }

    /// The latest row of this name.
    pub fn find(&self, name: &str) -> Option<Columns<'_, R>> {
        let (texts, name) = (self.texts.as_bytes(), name.as_bytes());
        // The last byte first, as keys tend to begin alike.
        let is_it = |own: &[u8]| own.last() == name.last() && own == name;
        self.get(self.rows.iter().rposition(|row| is_it(&texts[row.0.clone()]))?)
    }

    pub fn iter(&self) -> impl Iterator<Item = Columns<'_, R>> {
        (0..).map_while(|at| self.get(at))
    }

    pub fn clear(&mut self) {
        self.texts.clear();
        self.rows.clear();
    }
}
