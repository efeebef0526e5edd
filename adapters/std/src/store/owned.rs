//! Copies of calls, for the thread that runs them on their callers' behalf.

use std::ops::Range;

use tallymark_core::{HoldItem, Op, Outcome, Request, Transaction, table::Borrowed};

use crate::backend::Call;

/// A part of one of the buffers.
type Part = Range<usize>;
/// A request key, a note and a token's name.
type Labels = [Option<Part>; 3];

/// All of their text is in one buffer, so that a copy rarely allocates.
#[derive(Debug, Default)]
pub(super) struct OwnedCalls {
    text: String,
    items: Vec<HoldItem<Part>>,
    outcomes: Vec<Outcome>,
    requests: Vec<Owned>,
    /// The requests of each, and the labels of a transaction.
    calls: Vec<(Part, Option<Labels>)>,
}

#[derive(Debug)]
struct Owned {
    name: Part,
    labels: Labels,
    /// It borrows nothing; the fields below have that.
    op: Op<'static>,
    items: Part,
    outcomes: Part,
    text: Part,
}

impl OwnedCalls {
    pub fn request_count(&self) -> usize {
        self.requests.len()
    }

    /// Returns its index.
    pub fn push(&mut self, call: &Call<'_>) -> usize {
        let first = self.requests.len();
        call.requests().iter().for_each(|request| self.push_request(request));
        let labels = match call {
            Call::Batch(_) => None,
            Call::Transaction(it) => Some(self.keep_labels([it.key, it.note, it.token_name])),
        };
        self.calls.push((first..self.requests.len(), labels));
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
            request
        };
        let requests: Vec<_> = self.requests.iter().map(request).collect();
        let call = |(part, of_transaction): &(Part, Option<Labels>)| {
            let requests = &requests[part.clone()];
            let Some(of_transaction) = of_transaction else { return Call::Batch(requests) };
            let mut it = Transaction::new(requests);
            [it.key, it.note, it.token_name] = labels(of_transaction);
            Call::Transaction(it)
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

    fn keep_labels(&mut self, labels: [Option<&str>; 3]) -> Labels {
        labels.map(|label| label.map(|text| self.keep(text)))
    }
}
