use std::ops::ControlFlow::Break;

use serde_json::json;
use tallymark::{
    Error, Store,
    backend::{Backend, Span, Table},
};

use crate::{
    args::Global,
    failure::{Failure, warn},
    output::Output,
};

pub fn run(global: &Global, output: &mut Output) -> Result<(), Failure> {
    let store = global.open_existing_store()?;
    let changed = store.upgrade()?;
    // A mistyped Redis cannot be told from one that has not been used yet.
    if !changed && store.folder().is_none() && is_empty(&store)? {
        warn("the store has no counters or stock; check its URL");
    }
    let plain = match changed {
        true => "upgraded; older releases now refuse this store",
        false => "the store has the newest format already",
    };
    output.result(plain, || json!({ "changed": changed }))
}

fn is_empty(store: &Store) -> Result<bool, Error> {
    let mut is_empty = true;
    for table in [Table::Counters, Table::Stocks] {
        store.list(table, Span::After(""), &mut |_| {
            is_empty = false;
            Break(())
        })?;
    }
    Ok(is_empty)
}
