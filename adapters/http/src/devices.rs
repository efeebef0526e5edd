//! The devices that a server lends stock to.

use reqwest::{Method, RequestBuilder, header::CONTENT_TYPE};
use tallymark_core::StoreError;
use tallymark_std::Error;

use crate::Client;

const LACKS: &str = "does not lend stock to devices";
const BYTES: &str = "application/octet-stream";

impl Client {
    /// Posts a device's report, and gives the server's answer. It needs no token, and is safe to repeat.
    pub fn send_report(&self, report: &[u8]) -> Result<Vec<u8>, StoreError<Error>> {
        let finish =
            |request: RequestBuilder| request.header(CONTENT_TYPE, BYTES).body(report.to_vec());
        let reply = self.until_answered(Method::POST, "/v1/devices/sync", None, finish);
        let reply = reply.map_err(|failure| self.cause_of(failure, LACKS))?;
        // A captive portal answers every request with a page of its own.
        match reply.headers.get(CONTENT_TYPE).is_some_and(|kind| kind == BYTES) {
            true => Ok(reply.body),
            false => Err(StoreError::Store(self.garbled())),
        }
    }
}
