use axum::extract::State;
use tallymark::{Store, backend::Backend};
use tallymark_wire::{ChangeSettings, Settings};

use super::Shared;
use crate::{
    input::Json,
    response::{Served, json},
};

/// Show the store's retention, and which entries its journal keeps
#[utoipa::path(get, tag = "store", path = "/v1/settings", responses((status = 200, body = Settings)))]
pub(super) async fn settings(State(service): Shared) -> Served {
    Ok(json(&Settings::from(service.administer(false, Store::settings).await?)))
}

/// Change some of the store's settings, and give all of them
///
/// Turning the journal off removes its entries, and voids its cursors.
#[utoipa::path(patch, tag = "store", path = "/v1/settings", request_body = ChangeSettings,
    responses((status = 200, body = Settings)))]
pub(super) async fn change_settings(
    State(service): Shared,
    Json(body, _): Json<ChangeSettings>,
) -> Served {
    let changes = body.to_changes()?;
    let changing = service.administer(true, move |store| {
        let changed = changes.into_iter().try_for_each(|change| store.change_setting(change));
        Ok((changed, store.settings()?))
    });
    let (changed, settings) = changing.await.map_err(|error| error.repeatable_if(true))?;
    changed?;
    tracing::info!(retention = ?settings.retention, journal = %settings.journal, "settings");
    Ok(json(&Settings::from(settings)))
}
