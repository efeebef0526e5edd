use std::{collections::BTreeMap, io, sync::Arc};

use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, header::ACCEPT},
};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tallymark::{Codec, Decoder, Format, Id, Layout, Parts};
use tallymark_std::write_decimal_run;
use tallymark_wire::Text;
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::{
    input::{NoBody, Query, check_count, parsed_with_plus, with_plus},
    response::{ApiError, JSON, Served, TEXT, json, typed},
    service::Service,
};

const MAX_IDS: u64 = 100_000_000;
const IDS_IN_A_PART: u64 = 2048;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct One {
    /// `int` (the default), `sid`, `short` or `base32`.
    #[param(value_type = Option<String>)]
    format: Option<Text<Format>>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Many {
    #[param(minimum = 1, maximum = 100_000_000)]
    count: u64,
    /// `int` (the default), `sid`, `short` or `base32`.
    #[param(value_type = Option<String>)]
    format: Option<Text<Format>>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Pasted {
    /// In any form, or a link or a mention that has one.
    id: String,
    /// Default: told by its length and letters.
    #[param(value_type = Option<String>)]
    format: Option<Text<Format>>,
    /// Default: that of a link's or a mention's site, or else the pool's.
    layout: Option<String>,
    /// Of a Sid. Default: the pool's.
    utc_offset: Option<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "describes JSON that is written by hand, for speed")]
struct NewId {
    id: String,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "describes JSON that is streamed")]
struct NewIds {
    ids: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Decoded {
    /// As an integer.
    id: String,
    /// In RFC 3339.
    time: String,
    worker: u32,
    sequence: u32,
    /// The form that it was read in.
    format: &'static str,
    /// Another form that the text fits.
    could_be: Option<&'static str>,
    /// The layout that it was read in.
    layout: String,
    /// The parts of the worker id by name, if the layout's text splits it.
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<BTreeMap<&'static str, u32>>,
    /// Why this may not be the id that was meant.
    warnings: Vec<DecodeWarning>,
}

#[derive(Serialize, ToSchema)]
struct DecodeWarning {
    /// Such as `zeroed`. A later release may have more.
    code: &'static str,
    message: String,
}

/// The parts of one reply. No form of an id needs escaping.
struct Writer {
    service: Arc<Service>,
    codec: Codec,
    format: Format,
    left: u64,
    is_json: bool,
}

/// Make an id
#[utoipa::path(post, tag = "ids", path = "/v1/id", params(One), responses((status = 200, body = NewId)))]
pub(super) async fn one(State(service): Shared, Query(query): Query<One>, _: NoBody) -> Served {
    new_id(&service, query.format.map(|it| it.0).unwrap_or_default()).await
}

pub(crate) async fn new_id(service: &Service, format: Format) -> Served {
    let codec = service.codec(format).await?;
    let text = codec.encode(service.lanes()?.one().await?, format).map_err(unwritable)?;
    service.metrics.ids.inc();
    Ok(typed(JSON, [br#"{"id":""#, text.as_bytes(), br#""}"#].concat()))
}

/// Stream rising ids: as JSON, or with `Accept: text/plain` one a line
///
/// If the server cannot go on, it breaks the connection. The whole ids before that are good.
#[utoipa::path(post, tag = "ids", path = "/v1/ids", params(Many),
    responses((status = 200, content((NewIds = "application/json"), (String = "text/plain")))))]
pub(super) async fn many(
    State(service): Shared,
    Query(query): Query<Many>,
    headers: HeaderMap,
    _: NoBody,
) -> Served {
    check_count("count", query.count, MAX_IDS)?;
    let format = query.format.map(|it| it.0).unwrap_or_default();
    let accept = headers.get(ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or("");
    let is_json = accept.contains(JSON) || !accept.contains("text/plain");
    let codec = service.codec(format).await?;
    let mut writer = Writer { service, codec, format, left: query.count, is_json };
    // The first ids are made before the status is sent, so that a refusal gets its own status.
    let first = writer.part(if is_json { br#"{"ids":["# } else { b"" }).await?;
    let kind = if is_json { JSON } else { TEXT };
    if writer.left == 0 {
        return Ok(typed(kind, first));
    }
    let rest = stream::try_unfold(writer, |mut writer| async {
        if writer.left == 0 {
            return Ok(None);
        }
        let part = writer.part(b"").await.map_err(|problem| io::Error::other(problem.0.detail))?;
        Ok::<_, io::Error>(Some((part, writer)))
    });
    Ok(typed(kind, Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
}

/// Show the fields of an id
#[utoipa::path(get, tag = "ids", path = "/v1/decode", params(Pasted), responses((status = 200, body = Decoded)))]
pub(super) async fn decode(State(service): Shared, Query(query): Query<Pasted>) -> Served {
    let lanes = service.lanes()?;
    let layout = parsed_with_plus("layout", query.layout.as_deref())?;
    let offset = parsed_with_plus("utc_offset", query.utc_offset.as_deref())?;
    let offset = offset.or(lanes.sid_offset()).or(service.settings.utc_offset);
    let decoder =
        Decoder::of_options(layout, query.format.map(|it| it.0), offset.unwrap_or_default())
            .default_layout(lanes.layout);
    let read = with_plus(&query.id, |id| decoder.decode(id)).map_err(ApiError::bad)?;
    let Parts { time, worker, sequence } = read.parts;
    let preset = Layout::PRESETS.iter().find(|(_, layout)| *layout == read.layout);
    let warning =
        |it: &tallymark::DecodeWarning| DecodeWarning { code: it.code(), message: it.to_string() };
    Ok(json(&Decoded {
        id: read.id.to_string(),
        time: time.to_string(),
        worker,
        sequence,
        format: read.format.name(),
        could_be: read.warnings.iter().find_map(|warning| match warning {
            tallymark::DecodeWarning::OtherForm(format) => Some(format.name()),
            _ => None,
        }),
        layout: preset.map_or_else(|| read.layout.to_string(), |(name, _)| (*name).into()),
        fields: (!read.fields.is_empty()).then(|| read.fields.iter().copied().collect()),
        warnings: read.warnings.iter().map(warning).collect(),
    }))
}

impl Writer {
    async fn part(&mut self, opening: &[u8]) -> Result<Vec<u8>, ApiError> {
        let ids = self.service.lanes()?.some(self.left.min(IDS_IN_A_PART)).await?;
        let count = ids.end - ids.start;
        let (before, after) = if self.is_json { ("\"", "\",") } else { ("", "\n") };
        let mut part = Vec::with_capacity(count as usize * 24 + 64);
        part.extend_from_slice(opening);
        if self.format == Format::Decimal {
            write_decimal_run(&mut part, ids, (before, after));
        } else {
            for id in ids {
                let text = self.codec.encode(Id::new(id), self.format).map_err(unwritable)?;
                for piece in [before.as_bytes(), text.as_bytes(), after.as_bytes()] {
                    part.extend_from_slice(piece);
                }
            }
        }
        self.left -= count;
        self.service.metrics.ids.inc_by(count);
        if self.left == 0 && self.is_json {
            part.pop();
            part.extend_from_slice(b"]}");
        }
        Ok(part)
    }
}

fn unwritable(why: tallymark::TextError) -> ApiError {
    ApiError::new("failed", why)
}
