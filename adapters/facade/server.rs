//! The server that a generator takes permanent worker ids from.

use crate::Error;

#[derive(Clone, Default)]
pub(crate) struct ServerSettings {
    pub url: Option<String>,
    pub token: Option<String>,
    pub takes_over: bool,
}

impl ServerSettings {
    pub fn none() -> Self {
        Self { url: Some("none".into()), ..Self::default() }
    }

    /// Makes the server's step for each generator.
    #[cfg(feature = "http")]
    pub fn step(
        &self,
        folder: &crate::WorkerFolder,
        warner: &tallymark_std::Warner,
    ) -> Result<impl Fn() -> Option<tallymark_http::Allocator> + use<>, Error> {
        use tallymark_http::{Allocator, choose_server};
        let client = choose_server(self.url.as_deref(), self.token.as_deref(), folder)?;
        let (folder, warner, takes_over) = (folder.clone(), warner.clone(), self.takes_over);
        Ok(move || {
            Some(Allocator::new(client.clone()?, folder.clone(), warner.clone(), takes_over))
        })
    }

    /// Going on without a server that was asked for would be a silent fallback.
    #[cfg(not(feature = "http"))]
    pub fn refuse(&self) -> Result<(), Error> {
        match self.url.as_ref().is_none_or(|url| url.trim().eq_ignore_ascii_case("none")) {
            true => Ok(()),
            false => Err(crate::schemes::no_http_client()),
        }
    }
}
