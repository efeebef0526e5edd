//! Copies of calls, for the thread that runs them on their callers' behalf.

use std::{fmt, ops::Range};

use tallymark_core::{HoldItem, Op, Outcome, Request, Transaction, table::Borrowed};

use crate::backend::{Call, DeviceEntry, DeviceStep, Purpose, RowSwap};

/// A part of one of the buffers.
type Part = Range<usize>;
/// A request key, a note and a token's name.
type Labels = [Option<Part>; 3];

/// All of their text is in one buffer, so that a copy rarely allocates.
#[derive(Default)]
pub(super) struct OwnedCalls {
    text: String,
    items: Vec<HoldItem<Part>>,
    outcomes: Vec<Outcome>,
    requests: Vec<Owned>,
    /// The name, and the old and the new text, of each row of a device's step.
    rows: Vec<(Part, [Option<Part>; 2])>,
    /// With the requests of each.
    calls: Vec<(Part, Kind)>,
}

#[derive(Debug)]
enum Kind {
    Batch,
    Transaction(Labels),
    /// The labels are the name, the text and the token's name of its entry.
    Devices {
        purpose: Purpose,
        rows: Part,
        entry: Option<(&'static str, Labels)>,
    },
}

#[derive(Debug)]
struct Owned {
    name: Part,
    labels: Labels,
    is_for_lending: bool,
    /// It borrows nothing; the fields below have that.
    op: Op<'static>,
    items: Part,
    outcomes: Part,
    text: Part,
}

/// It leaves out the text, which may have a device's secret.
impl fmt::Debug for OwnedCalls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnedCalls").field("calls", &self.calls).finish_non_exhaustive()
    }
}

impl OwnedCalls {
    pub fn request_count(&self) -> usize {
        self.requests.len()
    }

    /// Returns its index.
    pub fn push(&mut self, call: &Call<'_>) -> usize {
        let first = self.requests.len();
        self.requests.reserve(call.requests().len());
        call.requests().iter().for_each(|request| self.push_request(request));
        let kind = match call {
            Call::Batch(_) => Kind::Batch,
            Call::Transaction(it) => {
                Kind::Transaction(self.keep_labels([it.key, it.note, it.token_name]))
            }
            Call::Devices(step) => {
                let rows = self.rows.len()..self.rows.len() + step.rows.len();
                for row in step.rows {
                    let row = (self.keep(row.name), self.keep_labels([row.old, row.new]));
                    self.rows.push(row);
                }
                let entry = step.entry.map(|it| {
                    (it.op, self.keep_labels([Some(it.name), Some(it.text), it.token_name]))
                });
                Kind::Devices { purpose: step.purpose, rows, entry }
            }
        };
        self.calls.push((first..self.requests.len(), kind));
        self.calls.len() - 1
    }

    pub fn lend<R>(&self, borrower: impl FnOnce(&[Call<'_>]) -> R) -> R {
        let text = |part: &Part| &self.text[part.clone()];
        let labels = |labels: &Labels| labels.each_ref().map(|label| label.as_ref().map(text));
        let items: Vec<_> = (self.items.iter())
            .map(|item| HoldItem {
                name: text(&item.name),
                units: item.units,
                completed: item.completed,
            })
            .collect();
        let pairs: Vec<_> = items.iter().map(|item| (item.name, item.units)).collect();
        let request = |owned: &Owned| {
            let borrowed = Borrowed {
                pairs: &pairs[owned.items.clone()],
                items: &items[owned.items.clone()],
                outcomes: &self.outcomes[owned.outcomes.clone()],
                text: text(&owned.text),
            };
            let mut request = Request::new(text(&owned.name), borrowed.put_in(owned.op));
            [request.key, request.note, request.token_name] = labels(&owned.labels);
            request.is_for_lending = owned.is_for_lending;
            request
        };
        let requests: Vec<_> = self.requests.iter().map(request).collect();
        let swap = |(name, texts): &(Part, [Option<Part>; 2])| {
            let [old, new] = texts.each_ref().map(|part| part.as_ref().map(text));
            RowSwap { name: text(name), old, new }
        };
        let swaps: Vec<_> = self.rows.iter().map(swap).collect();
        let call = |(part, kind): &(Part, Kind)| {
            let requests = &requests[part.clone()];
            match kind {
                Kind::Batch => Call::Batch(requests),
                Kind::Transaction(its_labels) => {
                    let mut it = Transaction::new(requests);
                    [it.key, it.note, it.token_name] = labels(its_labels);
                    Call::Transaction(it)
                }
                Kind::Devices { purpose, rows, entry } => {
                    let entry = entry.as_ref().and_then(|(op, its_labels)| {
                        let [name, text, token_name] = labels(its_labels);
                        Some(DeviceEntry { op, name: name?, text: text?, token_name })
                    });
                    Call::Devices(DeviceStep {
                        purpose: *purpose,
                        rows: &swaps[rows.clone()],
                        requests,
                        entry,
                    })
                }
            }
        };
        borrower(&self.calls.iter().map(call).collect::<Vec<_>>())
    }

    fn push_request(&mut self, request: &Request<'_>) {
        let (first_item, first_outcome) = (self.items.len(), self.outcomes.len());
        let Borrowed { pairs, items, outcomes, text } = Borrowed::of(request.op);
        let pairs = pairs.iter().map(|&(name, units)| HoldItem { name, units, completed: 0 });
        for HoldItem { name, units, completed } in pairs.chain(items.iter().copied()) {
            let name = self.keep(name);
            self.items.push(HoldItem { name, units, completed });
        }
        self.outcomes.extend(outcomes);
        let owned = Owned {
            name: self.keep(request.name),
            labels: self.keep_labels([request.key, request.note, request.token_name]),
            is_for_lending: request.is_for_lending,
            op: Borrowed::NONE.put_in(request.op),
            items: first_item..self.items.len(),
            outcomes: first_outcome..self.outcomes.len(),
            text: self.keep(text),
        };
        self.requests.push(owned);
    }

    fn keep(&mut self, text: &str) -> Part {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    fn keep_labels<const N: usize>(&mut self, labels: [Option<&str>; N]) -> [Option<Part>; N] {
        labels.map(|label| label.map(|text| self.keep(text)))
    }
}
