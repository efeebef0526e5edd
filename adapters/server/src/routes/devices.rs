//! Lending stock to devices. A device's own credential serves only for its reports and its enrolment.

use std::{ops::ControlFlow, sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes, HttpBody},
    extract::{FromRequestParts, State},
    http::{HeaderMap, Method, Request, header::AUTHORIZATION, request::Parts},
    routing,
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use tallymark::{
    Error, ErrorKind, StoreError,
    devices::{self, DeviceRegistry, Devices},
};
use tallymark_core::lending::{Envelope, MessageError, Token};
use tallymark_std::off_runtime;
use tallymark_wire::{
    AddDevice, AddedDevice, Allot, Device, DevicePage, MESSAGE_TYPE, WriteOff, pairs,
};
use tokio::time::timeout;
use utoipa::{IntoParams, ToSchema};

use super::{Shared, workers};
use crate::{
    access::Identity,
    input::{InPath, Json, NoBody, Query, check_count},
    response::{ApiError, Served, json, typed},
    service::{STORE_TIMEOUT, Service, late},
    socket::SLOW_SECONDS,
};

const SYNC: &str = "/v1/devices/sync";
const MAX_DEVICES: usize = 1000;
/// The levels and loans in one page.
const MAX_LINES: usize = 5000;

/// The serial number in the path.
pub(super) struct Serial(pub String);

/// The same, once the request's token is known to be that device's, or to have a prefix of it.
pub(super) struct OwnSerial(pub String);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// Begins after this serial number.
    after: Option<String>,
    /// Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

/// A report or an answer, as bytes.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
struct DeviceMessage(#[expect(dead_code, reason = "only a schema")] Vec<u8>);

/// Whether it is an enrolment with a device's token, which [`OwnSerial`] checks.
pub(crate) fn enrols_itself<B>(request: &Request<B>) -> bool {
    let serial = || request.uri().path().strip_prefix("/v1/devices/");
    request.method() == Method::PUT
        && serial().is_some_and(|serial| !serial.contains('/'))
        && device_token(request.headers()).is_some()
}

/// A device may be called "sync", whose path the route for reports would otherwise hide.
pub(super) fn router() -> Router<Arc<Service>> {
    Router::new().route(SYNC, routing::get(get).put(workers::enrol))
}

/// List devices
#[utoipa::path(get, tag = "devices", path = "/v1/devices", params(Paging), responses((status = 200, body = DevicePage)))]
pub(super) async fn list(
    State(service): Shared,
    who: Identity,
    Query(paging): Query<Paging>,
) -> Served {
    let limit = paging.limit.unwrap_or(100);
    check_count("limit", limit, MAX_DEVICES)?;
    let listing = service.read(&service.listings, move |store| {
        let (mut page, mut lines) = (DevicePage { devices: Vec::new(), next: None }, 0);
        let listed = who.list_devices(store, &paging.after.unwrap_or_default(), &mut |device| {
            if page.devices.len() == limit || lines >= MAX_LINES {
                page.next = page.devices.last().map(|last| last.serial.clone());
                return ControlFlow::Break(());
            }
            lines += device.levels.len();
            lines += device.incarnations.iter().map(|it| 1 + it.loans.len()).sum::<usize>();
            page.devices.push(Device::from(&device));
            ControlFlow::Continue(())
        });
        Ok(listed.map(|()| page))
    });
    Ok(json(&listing.await??))
}

/// Record a device, and give its credential
///
/// A revoked device gets a new credential, and keeps its books. If the reply is lost, revoke the device
/// and add it again.
#[utoipa::path(post, tag = "devices", path = "/v1/devices", request_body = AddDevice,
    responses((status = 200, body = AddedDevice)))]
pub(super) async fn add(
    State(service): Shared,
    who: Identity,
    Json(body, _): Json<AddDevice>,
) -> Served {
    let added = service
        .with_device(who.clone(), body.serial, |devices, serial| devices.add(serial))
        .await?;
    let (credential, number) = (added.to_text(), added.credential.device());
    tracing::info!(token = who.name(), serial = added.serial, number, "device added");
    Ok(json(&AddedDevice { serial: added.serial, number, credential }))
}

/// Show a device's levels and books
#[utoipa::path(get, tag = "devices", path = "/v1/devices/{serial}", params(("serial" = String, Path)),
    responses((status = 200, body = Device)))]
pub(super) async fn get(State(service): Shared, who: Identity, Serial(serial): Serial) -> Served {
    who.require(&serial)?;
    let reading = service.read(&service.listings, move |store| Ok(store.devices().get(&serial)));
    Ok(json(&Device::from(&who.visible_device(reading.await??)?)))
}

/// Set how many unsold units a device should have, and let lending go on if it has stopped
///
/// Units move when the device next reports.
#[utoipa::path(post, tag = "devices", path = "/v1/devices/{serial}/allot", params(("serial" = String, Path)),
    request_body = Allot, responses((status = 200, body = Device)))]
pub(super) async fn allot(
    State(service): Shared,
    who: Identity,
    Serial(serial): Serial,
    Json(body, _permits): Json<Allot>,
) -> Served {
    body.levels.iter().try_for_each(|level| who.require(&level.name))?;
    let work = move |devices: Devices, serial: &str| devices.allot(serial, &pairs(&body.levels));
    change(&service, who, serial, "device allotted", work).await
}

/// Refuse a device's credential from now on
///
/// Its units stay out until they are written off.
#[utoipa::path(post, tag = "devices", path = "/v1/devices/{serial}/revoke", params(("serial" = String, Path)),
    responses((status = 200, body = Device)))]
pub(super) async fn revoke(
    State(service): Shared,
    who: Identity,
    Serial(serial): Serial,
    _: NoBody,
) -> Served {
    change(&service, who, serial, "device revoked", |devices, serial| devices.revoke(serial)).await
}

/// End the loans of a lost or wiped device, and put what it had not sold on sale
#[utoipa::path(post, tag = "devices", path = "/v1/devices/{serial}/write-off", params(("serial" = String, Path)),
    request_body = WriteOff, responses((status = 200, body = Device)))]
pub(super) async fn write_off(
    State(service): Shared,
    who: Identity,
    Serial(serial): Serial,
    Json(body, _permits): Json<WriteOff>,
) -> Served {
    let incarnation = body.incarnation.map(|id| id.0.0);
    body.sold.iter().try_for_each(|sold| who.require(&sold.name))?;
    if let Some(device) = service.device_to_check(&who, &serial).await? {
        who.require_reported_stocks(&device)?;
    }
    let work = move |devices: Devices, serial: &str| {
        devices.write_off(serial, incarnation, &pairs(&body.sold))
    };
    change(&service, who, serial, "device written off", work).await
}

/// Book a device's report, and give the answer
///
/// It needs no token, since the report authenticates itself. It is safe to repeat.
#[utoipa::path(post, tag = "devices", path = "/v1/devices/sync", security(()),
    request_body(content = DeviceMessage, content_type = "application/octet-stream"),
    responses((status = 200, body = DeviceMessage, content_type = "application/octet-stream")))]
pub(super) async fn sync(State(service): Shared, body: Body) -> Served {
    let report = read_report(body).await?;
    let answer = service.changing(service.store.answer_report(&report)).await;
    Ok(typed(MESSAGE_TYPE, answer.map_err(|error| error.repeatable_if(true))?))
}

/// Anyone may send one, so it takes none of the permits that other requests' bodies wait for. It is
/// no larger than a connection's own buffer.
async fn read_report(body: Body) -> Result<Bytes, ApiError> {
    let too_long = || ApiError::from(Error::from(MessageError::TooLong));
    if body.size_hint().lower() > Envelope::MAX_LEN as u64 {
        return Err(too_long());
    }
    let reading = Limited::new(body, Envelope::MAX_LEN).collect();
    match timeout(Duration::from_secs(SLOW_SECONDS.into()), reading).await {
        Ok(Ok(parts)) => Ok(parts.to_bytes()),
        Ok(Err(why)) if why.is::<LengthLimitError>() => Err(too_long()),
        Ok(Err(why)) => Err(ApiError::bad(format!("cannot read the body: {why}"))),
        Err(_) => {
            Err(ApiError::new("too_slow", format!("a report must arrive within {SLOW_SECONDS} s")))
        }
    }
}

/// For a change that is safe to repeat.
async fn change(
    service: &Service,
    who: Identity,
    serial: String,
    event: &str,
    work: impl FnOnce(Devices, &str) -> Result<devices::Device, StoreError<Error>> + Send + 'static,
) -> Served {
    let changed = service.with_device(who.clone(), serial, work).await;
    let device = changed.map_err(|error| error.repeatable_if(true))?;
    tracing::info!(token = who.name(), serial = device.serial, "{event}");
    Ok(json(&Device::from(&who.visible_device(device)?)))
}

impl Service {
    /// Changes a device, if it and its stocks are the caller's.
    async fn with_device<T: Send + 'static>(
        &self,
        who: Identity,
        serial: String,
        work: impl FnOnce(Devices, &str) -> Result<T, StoreError<Error>> + Send + 'static,
    ) -> Result<T, ApiError> {
        if let Some(device) = self.device_to_check(&who, &serial).await? {
            who.visible_device(device)?;
        }
        self.changing(async {
            let permit = self.device_changes.clone().acquire_owned().await;
            let devices = who
                .name()
                .into_iter()
                .fold(self.store.blocking().devices(), Devices::with_token_name);
            let working = off_runtime(move || {
                let _permit = permit;
                Ok(work(devices, &serial))
            });
            working.await.map_err(StoreError::Store)?
        })
        .await
    }

    /// `None` if there is no such device, or the caller may touch every stock.
    async fn device_to_check(
        &self,
        who: &Identity,
        serial: &str,
    ) -> Result<Option<devices::Device>, ApiError> {
        who.require(serial)?;
        if !who.has_prefixes() {
            return Ok(None);
        }
        let serial = serial.to_owned();
        match self.read(&self.device_changes, move |store| Ok(store.devices().get(&serial))).await?
        {
            Err(StoreError::Refused(_)) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// Gives a change its time limit, and tells the probe if the store has failed.
    async fn changing<T>(
        &self,
        work: impl Future<Output = Result<T, StoreError<Error>>>,
    ) -> Result<T, ApiError> {
        self.store_health.check()?;
        let resumed_ms = self.suspension.resumed_ms();
        let done = timeout(STORE_TIMEOUT, work).await.map_err(|_| late(false))?;
        if let Err(StoreError::Store(error)) = &done
            && !matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Refused)
        {
            self.note_failure(error.kind(), resumed_ms).await;
        }
        Ok(done?)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Serial {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        match parts.uri.path() {
            SYNC => Ok(Self("sync".into())),
            _ => InPath::from_request_parts(parts, state).await.map(|InPath(serial)| Self(serial)),
        }
    }
}

impl FromRequestParts<Arc<Service>> for OwnSerial {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ApiError> {
        let Serial(serial) = Serial::from_request_parts(parts, service).await?;
        let Some(token) = device_token(&parts.headers).map(str::to_owned) else {
            return Identity::of(&parts.extensions)?.require(&serial).map(|()| Self(serial));
        };
        let looking = service
            .read(&service.device_tokens, move |store| Ok(store.devices().serial_of_token(&token)));
        match looking.await?? {
            Some(own) if own == serial => Ok(Self(serial)),
            Some(own) => {
                Err(ApiError::new("forbidden", format!("this credential may only enrol {own:?}")))
            }
            None => {
                Err(ApiError::new("unauthorized", "the device's credential is unknown or revoked"))
            }
        }
    }
}

fn device_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Some(token.trim())
        .filter(|token| scheme.eq_ignore_ascii_case("bearer") && Token::device(token).is_some())
}
