//! Writes what the plan says, and decides nothing anew.

use tallymark::{CounterStore, Error, Store};

use super::{
    Reporter,
    check::Summary,
    compare::Action,
    plan::{Plan, used_too_early},
    requests::{in_batches, send},
};
use crate::{
    Event, Stage,
    entry::{is_hold_or_key, items_of, write_request},
    source::Entries,
};

pub fn run(
    plan: &Plan,
    file: &mut Entries<'_>,
    summary: &Summary,
    store: &Store,
    reporter: &mut Reporter<'_>,
) -> Result<(), Error> {
    let save = |done| plan.checkpoint.iter().try_for_each(|it| store.clone().set_counter(it, done));
    if plan.done_before.is_none() {
        save(0)?;
    }
    let (mut actions, mut done) = (plan.actions.iter(), 0);
    (reporter.on_event)(Event::Started(Stage::Writing, Some(summary.entries)));
    in_batches(file, summary, |batch| {
        let writes: Vec<_> = (batch.iter().zip(&mut actions))
            .filter(|(_, action)| matches!(action, Action::Add | Action::Replace))
            .map(|((line, entry), &action)| {
                (*line, entry, items_of(entry), action == Action::Replace)
            })
            .collect();
        let requests: Vec<_> = writes
            .iter()
            .map(|(_, entry, items, replace)| write_request(entry, items, *replace))
            .collect();
        for (&(line, entry, _, replace), answer) in writes.iter().zip(send(store, &requests)?) {
            // Only a change to the store since the plan was made brings a refusal.
            let Err(refusal) = answer else { continue };
            *if replace { &mut reporter.report.replaced } else { &mut reporter.report.added } -= 1;
            reporter.keep(line, entry, &format!("was refused: {refusal}"));
            if let Some(name) = plan.checkpoint.as_ref().filter(|_| !is_hold_or_key(entry)) {
                return Err(used_too_early(name));
            }
        }
        done += batch.len() as i64;
        (reporter.on_event)(Event::Progressed(batch.len() as u64));
        if Some(done) > plan.done_before {
            save(done)?;
        }
        Ok(())
    })?;
    if let Some(name) = &plan.checkpoint {
        store.clone().delete_counter(name)?;
    }
    Ok(())
}
