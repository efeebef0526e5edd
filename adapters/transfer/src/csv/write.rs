use tallymark::Entry;
use tallymark_std::EntryView;

use super::{COLUMNS, Column, escape};
use crate::{entry::kind, json};

/// Without the byte-order mark, Excel does not read UTF-8.
pub fn first_line() -> String {
    format!("\u{FEFF}{}", COLUMNS.join(","))
}

pub fn write(entry: &Entry, version: u64) -> String {
    let mut cells: [String; COLUMNS.len()] = Default::default();
    let mut set = |column: Column, text: String| cells[column as usize] = text;
    set(Column::Kind, kind(entry).into());
    set(Column::Name, quoted(escape::escape(entry.name())));
    set(Column::Format, version.to_string());
    match EntryView::of(entry) {
        EntryView::Counter(value) => set(Column::Value, exact(value)),
        EntryView::Stock(stock) => {
            set(Column::Available, exact(stock.available()));
            set(Column::Reserved, exact(stock.reserved()));
            set(Column::Completed, exact(stock.completed()));
            set(Column::Held, exact(stock.held()));
        }
        // Some spreadsheets split at semicolons. In JSON they occur only inside strings.
        EntryView::Hold(..) | EntryView::Key(_, _) | EntryView::Device(_) => {
            set(Column::Details, quoted(json::write(entry).replace(';', "\\u003b")))
        }
    }
    cells.join(",")
}

fn exact(number: impl ToString) -> String {
    let text = number.to_string();
    // Spreadsheets show, and then save, 12 digits or more as 1.2E+11.
    if text.trim_start_matches('-').len() > 11 { format!("'{text}") } else { text }
}

fn quoted(text: String) -> String {
    if text.contains([',', '"', ';']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
