//! A model of a worker folder: for each worker id a window's end, and a lock that dies with its process.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use tallymark_core::{Extension, Grant, Scope, UnixMillis, WindowRequest, WorkerIdSource};

use crate::{Sabotage, node::Failed};

#[derive(Default)]
pub struct WorkerFile {
    end: UnixMillis,
    holders: u32,
}

pub type Folder = Rc<RefCell<BTreeMap<u32, WorkerFile>>>;

/// One process's use of the folder.
pub struct FolderSource {
    pub folder: Folder,
    pub sabotage: Option<Sabotage>,
    pub held: Option<u32>,
}

impl FolderSource {
    fn unlock(&mut self) {
        if let Some(worker) = self.held.take() {
            self.folder.borrow_mut().entry(worker).or_default().holders -= 1;
        }
    }
}

impl WorkerIdSource for FolderSource {
    type Error = Failed;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Failed> {
        let (mut folder, has_lock) =
            (self.folder.borrow_mut(), self.sabotage != Some(Sabotage::RemoveTheLock));
        let (&worker, file) =
            folder.iter_mut().find(|(_, file)| file.holders == 0 || !has_lock).ok_or(Failed)?;
        let window = request.window_after(file.end);
        (file.end, file.holders, self.held) = (window.until, file.holders + 1, Some(worker));
        Ok(Grant::new(worker, window, Scope::Host, 0))
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, Failed> {
        let (mut folder, mut grant) = (self.folder.borrow_mut(), *grant);
        let file = folder.entry(grant.worker).or_default();
        grant.window.until = request.extended_end(file.end);
        if self.sabotage != Some(Sabotage::SkipTheWindowsWrite) {
            file.end = grant.window.until;
        }
        Ok(Extension::Granted(grant))
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Failed> {
        self.folder.borrow_mut().entry(grant.worker).or_default().end =
            grant.end_after_release(used_until);
        self.unlock();
        Ok(())
    }
}

impl Drop for FolderSource {
    fn drop(&mut self) {
        self.unlock();
    }
}
