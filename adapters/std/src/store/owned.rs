//! Copies of requests, for the thread that runs them on their callers' behalf.

use std::ops::Range;

use tallymark_core::{HoldItem, Op, Request, table::Verb};

/// All of their text is in one buffer, so that a copy rarely allocates.
#[derive(Debug, Default)]
pub(super) struct OwnedRequests {
    text: String,
    items: Vec<HoldItem<Range<usize>>>,
    requests: Vec<Owned>,
}

#[derive(Debug)]
struct Owned {
    name: Range<usize>,
    key: Option<Range<usize>>,
    /// With an empty list in place of `items`.
    op: Op<'static>,
    items: Range<usize>,
}

impl OwnedRequests {
    pub fn len(&self) -> usize {
        self.requests.len()
    }

    pub fn push(&mut self, request: &Request<'_>) {
        let first_item = self.items.len();
        let (_, arguments) = Verb::of(request.op);
        for &(name, units) in arguments.items.unwrap_or_default() {
            self.keep_item(name, units, 0);
        }
        for item in arguments.hold.map_or(&[][..], |(_, items)| items) {
            self.keep_item(item.name, item.units, item.completed);
        }
        let owned = Owned {
            name: self.keep(request.name),
            key: request.key.map(|key| self.keep(key)),
            op: request.op.with_items(&[], &[]),
            items: first_item..self.items.len(),
        };
        self.requests.push(owned);
    }

    pub fn lend<R>(&self, borrower: impl FnOnce(&[Request<'_>]) -> R) -> R {
        let text = |range: &Range<usize>| &self.text[range.clone()];
        let items: Vec<_> = (self.items.iter())
            .map(|item| HoldItem {
                name: text(&item.name),
                units: item.units,
                completed: item.completed,
            })
            .collect();
        let pairs: Vec<_> = items.iter().map(|item| (item.name, item.units)).collect();
        let borrowed = |owned: &Owned| {
            let op = owned.op.with_items(&pairs[owned.items.clone()], &items[owned.items.clone()]);
            let mut request = Request::new(text(&owned.name), op);
            request.key = owned.key.as_ref().map(text);
            request
        };
        borrower(&self.requests.iter().map(borrowed).collect::<Vec<_>>())
    }

    fn keep(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    fn keep_item(&mut self, name: &str, units: u64, completed: u64) {
        let name = self.keep(name);
        self.items.push(HoldItem { name, units, completed });
    }
}
