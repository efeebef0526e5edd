use tallymark_file::WorkerFiles;
use tallymark_std::Warner;

use crate::{
    Error, ErrorKind, Extension, Grant, Scope, UnixMillis, Warning, WindowRequest, WorkerIdSource,
};

/// The default source: a fixed worker id if one is set; else a stored one, then the address's,
/// then a random one. With a server, those three come only if it cannot be reached.
pub(crate) struct WorkerChain {
    pub files: WorkerFiles,
    pub fixed: Option<u32>,
    #[cfg(feature = "http")]
    pub server: Option<tallymark_http::Allocator>,
    /// Used up by the first grant of host scope, so that many lanes make one warning.
    pub host_scope_warner: Option<Warner>,
}

impl WorkerChain {
    fn first_free(&mut self, request: &WindowRequest) -> Result<Grant, Error> {
        #[cfg(feature = "http")]
        if let Some(server) = &mut self.server
            && let Some(grant) = server.acquire(&mut self.files, request)?
        {
            return Ok(grant);
        }
        for step in [
            WorkerFiles::acquire_stored,
            WorkerFiles::acquire_from_address,
            WorkerFiles::acquire_random,
        ] {
            if let Some(grant) = step(&mut self.files, request)? {
                if let Some(warner) = self.host_scope_warner.take_if(|_| grant.scope == Scope::Host)
                {
                    warner.warn(&Warning::HostScope { worker: grant.worker });
                }
                return Ok(grant);
            }
        }
        Err(match request.required_scope {
            Scope::Host => Error::new(ErrorKind::NoWorkerId, "no worker id is free"),
            scope => Error::new(
                ErrorKind::Refused,
                format!(
                    "no worker id of scope {scope} is free; give this process a lease, a server or \
                     a fixed worker id"
                ),
            ),
        })
    }
}

impl WorkerIdSource for WorkerChain {
    type Error = Error;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Error> {
        if let Some(worker) = self.fixed {
            return self.files.acquire_fixed(worker, request);
        }
        let grant = self.first_free(request)?;
        #[cfg(feature = "http")]
        if let Some(server) = &mut self.server {
            server.keep_in_sync();
            server.await_first_sync(false);
            if server.is_withdrawn(&mut self.files, &grant)? {
                self.files.release(&grant, grant.window.from)?;
                // It ends, as each turn withdraws another of the folder's worker ids.
                return self.acquire(request);
            }
        }
        Ok(grant)
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, Error> {
        #[cfg(feature = "http")]
        if let Some(server) = &self.server
            && server.is_withdrawn(&mut self.files, grant)?
        {
            return Ok(Extension::Lost);
        }
        self.files.extend(grant, request)
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Error> {
        #[cfg(feature = "http")]
        if let Some(server) = &mut self.server {
            server.await_first_sync(true);
            // If it cannot be written down, the next sync finds it again.
            let _ = server.is_withdrawn(&mut self.files, grant);
        }
        self.files.release(grant, used_until)
    }
}
