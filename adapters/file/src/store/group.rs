//! Lets threads that wait on one name share one write and one sync.

use std::{
    collections::HashMap,
    sync::{
        Mutex,
        mpsc::{SyncSender, sync_channel},
    },
};

use tallymark_std::os::locked;

/// The requests that wait behind each name's leader. A name is present while it has one.
#[derive(Debug)]
pub(super) struct Groups<Request, Reply>(Mutex<HashMap<String, Group<Request, Reply>>>);

#[derive(Debug)]
struct Group<Request, Reply> {
    requests: Vec<Request>,
    /// One for each request.
    callers: Vec<SyncSender<Turn<Request, Reply>>>,
}

enum Turn<Request, Reply> {
    Served(Reply),
    /// The caller's own request is the group's first.
    Lead(Group<Request, Reply>),
}

impl<Request, Reply> Groups<Request, Reply> {
    /// Has some thread run `serve`, which gives one reply per request, on a group that includes
    /// `request`. `None` if that thread panicked.
    pub fn submit(
        &self,
        name: &str,
        request: Request,
        serve: impl FnOnce(&[Request]) -> Vec<Reply>,
    ) -> Option<Reply> {
        let mut groups = locked(&self.0);
        let group = if let Some(waiting) = groups.get_mut(name) {
            let (caller, turn) = sync_channel(1);
            waiting.requests.push(request);
            waiting.callers.push(caller);
            drop(groups);
            match turn.recv().ok()? {
                Turn::Served(reply) => return Some(reply),
                Turn::Lead(group) => group,
            }
        } else {
            groups.insert(name.to_owned(), Group::default());
            drop(groups);
            Group { requests: vec![request], callers: Vec::new() }
        };

        let leadership = Leadership { groups: self, name };
        let mut replies = serve(&group.requests).into_iter();
        // First, so that the next sync runs while this group's callers are woken.
        drop(leadership);
        let own = replies.next();
        for (caller, reply) in group.callers.iter().skip(1).zip(replies) {
            let _ = caller.send(Turn::Served(reply));
        }
        own
    }
}

/// Passes the lead on when dropped, even by a panic.
struct Leadership<'a, Request, Reply> {
    groups: &'a Groups<Request, Reply>,
    name: &'a str,
}

impl<Request, Reply> Drop for Leadership<'_, Request, Reply> {
    fn drop(&mut self) {
        let mut groups = locked(&self.groups.0);
        let next = groups.get_mut(self.name).map(std::mem::take).unwrap_or_default();
        match next.callers.first().cloned() {
            Some(leader) => {
                drop(groups);
                let _ = leader.send(Turn::Lead(next));
            }
            None => drop(groups.remove(self.name)),
        }
    }
}

impl<Request, Reply> Default for Groups<Request, Reply> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Request, Reply> Default for Group<Request, Reply> {
    fn default() -> Self {
        Self { requests: Vec::new(), callers: Vec::new() }
    }
}
