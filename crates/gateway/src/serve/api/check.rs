//! Events in, verdicts out.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolbooth::{Booth, Event, InvalidEvent, Policy, Submitted, Verdict};
use utoipa::ToSchema;

use super::{Reply, reply, schemas};
use crate::serve::service::SMALL_BYTES;
use crate::serve::{ApiError, Identity, Payload, Permission, Service, ToolsRun, body, identity};

pub(super) const MAX_BATCH: usize = 1000;
/// More than a record keeps of an event that cannot be read.
const KEPT_BYTES: usize = 8 << 10;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Batch<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<schemas::Event>, max_items = 1000)]
    events: Vec<&'a RawValue>,
}

#[derive(Serialize, ToSchema)]
struct Verdicts {
    /// One for each event, in order.
    #[schema(value_type = Vec<schemas::Verdict>)]
    verdicts: Vec<Verdict>,
}

/// Judge an event
///
/// The status is 200 whatever the decision. A body that is not an event is denied as `invalid_event`.
/// Scopes: agent, backend, admin.
#[utoipa::path(post, path = "/v1/check", tag = "check", request_body = schemas::Event,
    responses((status = 200, description = "The verdict, which is in the log", body = schemas::Verdict)))]
pub(super) async fn check(State(service): State<Service>, sender: Sender, request: Request) -> Reply {
    let verdicts = sender.check(&service, request, |body| Ok(vec![body])).await?;
    reply(&verdicts.first())
}

/// Judge several events
///
/// They are judged in order, with one write to disk. If the key may not send one of them, none is judged.
/// Scopes: agent, backend, admin.
#[utoipa::path(post, path = "/v1/check/batch", tag = "check", request_body = Batch,
    responses((status = 200, description = "The verdicts", body = Verdicts)))]
pub(super) async fn check_batch(State(service): State<Service>, sender: Sender, request: Request) -> Reply {
    reply(&Verdicts { verdicts: sender.check(&service, request, events_in_batch).await? })
}

/// Finds the events in a body.
type Split = fn(&[u8]) -> Result<Vec<&[u8]>, ApiError>;

/// Someone who may have events judged.
pub(super) struct Sender {
    pub(super) identity: Identity,
    trace: Option<String>,
}

impl FromRequestParts<Service> for Sender {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self, ApiError> {
        let identity = Identity::from_headers(service, &parts.headers).await?;
        identity.require(Permission::Check)?;
        Ok(Self { identity, trace: identity::traceparent(&parts.headers).map(str::to_owned) })
    }
}

impl Sender {
    /// The event as this sender may state it, for `policy` to judge.
    pub(super) fn submit(
        &self,
        policy: &Policy,
        event: Result<Event, InvalidEvent>,
        sent: &[u8],
    ) -> Result<Submitted, ApiError> {
        let mut event = match event {
            Ok(event) => event,
            Err(cause) => {
                return Ok(Submitted::Invalid(cause, sent.get(..KEPT_BYTES).unwrap_or(sent).to_vec()));
            }
        };
        let is_read = |member: &str| policy.reads_context(member);
        self.identity.vouch(&mut event.principal, &mut event.context, ToolsRun::AtCaller, is_read)?;
        event.trace_id = event.trace_id.or_else(|| self.trace.clone());
        Ok(event.into())
    }

    async fn check(
        self,
        service: &Service,
        request: Request,
        split: Split,
    ) -> Result<Vec<Verdict>, ApiError> {
        let body = Payload(service.read_body(request.into_body()).await?);
        let (booth, size) = (service.booth(), body.0.len());
        let read = move |booth: Arc<Booth>| {
            let text = body.text();
            let submit = |sent| self.submit(booth.policy(), Event::parse(sent), sent);
            let events = split(&text)?.into_iter().map(submit).collect::<Result<Vec<_>, _>>()?;
            drop(text);
            Ok::<_, ApiError>((events, booth, self, body))
        };
        // The body counts against the bound on memory for as long as its events are held.
        let (events, booth, sender, _body) =
            if size <= SMALL_BYTES { read(booth)? } else { service.blocking(move |_| read(booth)).await?? };
        let verdicts = service.check_submitted(&booth, events, size).await;
        Ok(verdicts.into_iter().map(|verdict| sender.identity.shown(verdict)).collect())
    }
}

fn events_in_batch(body: &[u8]) -> Result<Vec<&[u8]>, ApiError> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(ApiError::bad_request(r#"the body must be {"events": [...]}"#));
    }
    let Batch { events } = serde_json::from_slice(body).map_err(|cause| body::unreadable(&cause))?;
    if events.len() > MAX_BATCH {
        return Err(ApiError::bad_request(format!("a batch has at most {MAX_BATCH} events")));
    }
    Ok(events.into_iter().map(|event| event.get().as_bytes()).collect())
}
