//! The devices that a server lends stock to.

use std::ops::ControlFlow;

use reqwest::{Method, RequestBuilder, header::CONTENT_TYPE};
use serde::de::DeserializeOwned;
use tallymark_core::StoreError;
use tallymark_std::{
    Error,
    devices::{Device, DeviceCredential, DeviceRegistry},
    outcome_unknown,
};
use tallymark_wire::{self as wire, IncarnationId, MESSAGE_TYPE, Text, to_json};

use crate::client::{CallError, Client, escaped, with_json};

type Done<T> = Result<T, StoreError<Error>>;

const LACKS: &str = "does not lend stock to devices";

impl Client {
    /// Posts a device's report, and gives the server's answer. It needs no token, and is safe to repeat.
    pub fn send_report(&self, report: &[u8]) -> Done<Vec<u8>> {
        let finish = |request: RequestBuilder| {
            request.header(CONTENT_TYPE, MESSAGE_TYPE).body(report.to_vec())
        };
        let reply = self.until_answered(Method::POST, "/v1/devices/sync", None, finish);
        let reply = reply.map_err(|failure| {
            let Some(problem) = &failure.problem else { return self.device_failure(failure) };
            match problem.to_message_error(report) {
                Some(cause) => {
                    let (kind, message) = (failure.error.kind(), failure.error.to_string());
                    StoreError::Store(Error::with_source(kind, message, cause))
                }
                None => self.device_failure(failure),
            }
        })?;
        // A captive portal answers every request with a page of its own.
        match reply.headers.get(CONTENT_TYPE).is_some_and(|kind| kind == MESSAGE_TYPE) {
            true => Ok(reply.body),
            false => Err(StoreError::Store(self.garbled())),
        }
    }

    fn read_devices<T: DeserializeOwned>(&self, path: &str) -> Done<T> {
        let reply = self.try_repeating(Method::GET, path, None, |request| request);
        reply.map_err(|failure| self.device_failure(failure))
    }

    /// For a change that is safe to repeat.
    fn change_device(&self, serial: &str, action: &str, body: Option<&[u8]>) -> Done<Device> {
        let path = format!("/v1/devices/{}/{action}", escaped(serial));
        let finish = |request| with_json(request, body);
        let reply = self.try_repeating::<wire::Device>(Method::POST, &path, None, finish);
        reply.map(Into::into).map_err(|failure| self.device_failure(failure))
    }

    fn device_failure(&self, failure: CallError) -> StoreError<Error> {
        // An older server has `/v1/devices/SERIAL`, but only for enrolment.
        match failure.problem.as_ref().is_some_and(|it| it.code == "method_not_allowed") {
            true => StoreError::Store(self.older_release(LACKS)),
            false => self.cause_of(failure, LACKS),
        }
    }
}

impl DeviceRegistry for Client {
    /// It is sent only once, since a repeat would be refused and hide that the credential was lost.
    fn add(&self, serial: &str) -> Done<DeviceCredential> {
        let body = to_json(&wire::AddDevice { serial: serial.into() });
        let finish = |request| with_json(request, Some(&body));
        let reply = self.attempt(Method::POST, "/v1/devices", self.timeout(), finish);
        let reply = reply.map_err(|failure| self.device_failure(failure))?;
        let added = self.parse::<wire::AddedDevice>(&reply.body);
        added
            .and_then(|it| it.credential.parse())
            .map_err(outcome_unknown)
            .map_err(StoreError::Store)
    }

    fn allot(&self, serial: &str, levels: &[(&str, u64)]) -> Done<Device> {
        self.change_device(serial, "allot", Some(&to_json(&wire::Allot { levels: items(levels) })))
    }

    fn get(&self, serial: &str) -> Done<Device> {
        self.read_devices::<wire::Device>(&format!("/v1/devices/{}", escaped(serial)))
            .map(Into::into)
    }

    fn list(&self, after: &str, visit: &mut dyn FnMut(Device) -> ControlFlow<()>) -> Done<()> {
        let mut next = Some(after.to_owned());
        while let Some(after) = next {
            let path = format!("/v1/devices?limit=1000&after={}", escaped(&after));
            let page: wire::DevicePage = self.read_devices(&path)?;
            let flow = page.devices.into_iter().try_for_each(|device| visit(device.into()));
            next = page.next.filter(|_| flow.is_continue());
        }
        Ok(())
    }

    fn revoke(&self, serial: &str) -> Done<Device> {
        self.change_device(serial, "revoke", None)
    }

    fn write_off(
        &self,
        serial: &str,
        incarnation: Option<u64>,
        sold: &[(&str, u64)],
    ) -> Done<Device> {
        let incarnation = incarnation.map(IncarnationId).map(Text);
        let body = to_json(&wire::WriteOff { incarnation, sold: items(sold) });
        self.change_device(serial, "write-off", Some(&body))
    }

    fn answer(&self, report: &[u8]) -> Done<Vec<u8>> {
        self.send_report(report)
    }
}

fn items(amounts: &[(&str, u64)]) -> Vec<wire::Item> {
    amounts.iter().map(|&(name, units)| wire::Item { name: name.into(), units }).collect()
}
