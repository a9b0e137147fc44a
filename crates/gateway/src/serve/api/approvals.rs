//! The review queue: watching it, and answering its tickets.

use std::time::Duration;

use axum::extract::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbooth::json::Object;
use toolbooth::review::{Reuse, Status, Ticket};
use toolbooth::{Answer, Booth, Principal, conceal};
use utoipa::{IntoParams, ToSchema};

use super::view::View;
use super::{Id, Query, Reply, page_size, reply};
use crate::serve::{ApiError, Identity, Payload, Permission, Service, ToolsRun};

const MAX_WAIT_SECONDS: f64 = 300.0;
const MAX_NOTE_BYTES: usize = 16 << 10;
const MOST_READ_AT_ONCE: usize = 1000;

/// A ticket. An agent key sees only the keys that are listed here; others see all that `approvals show` prints,
/// with personal values masked.
#[derive(Serialize, ToSchema)]
struct Approval {
    approval_id: String,
    /// `call`, `input`, `result`, `reply`, `injection`, `data_subject_request` or `tool_definition`.
    kind: &'static str,
    /// `pending`, `approved`, `denied`, `used`, `expired` or `superseded`.
    status: &'static str,
    principal: String,
    session: Option<String>,
    tool: Option<String>,
    reason_code: &'static str,
    #[schema(value_type = String, format = DateTime)]
    created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    expires_at: Option<Timestamp>,
}

#[derive(Serialize, ToSchema)]
struct Approvals {
    /// Oldest first.
    #[schema(value_type = Vec<Approval>)]
    approvals: Vec<Value>,
    /// The `after` of the next page, if there may be one.
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Listing {
    /// Only tickets of this status, or `all`. Default: `pending`.
    status: Option<String>,
    /// The size of the page. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next` of the page before.
    after: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Waiting {
    /// Wait this many seconds, at most 300, for the ticket to be answered.
    #[param(minimum = 0)]
    wait: Option<f64>,
    /// Show the personal values that the key's role is cleared for. That is recorded.
    reveal: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Approving {
    /// All the arguments to run in place of those sent. They are judged afresh.
    #[schema(value_type = Option<std::collections::HashMap<String, Value>>)]
    arguments: Option<Object>,
    /// Let identical calls pass too: `session`, or a time such as `2h`.
    #[serde(rename = "for")]
    reuse: Option<String>,
    /// Why, for the record.
    note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Denying {
    /// Why, for the record.
    note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Confirming {
    /// What the user said.
    approves: bool,
    #[schema(value_type = Option<super::schemas::Principal>)]
    principal: Option<Principal>,
}

/// List tickets
///
/// Scopes: backend, reviewer, auditor, admin; an agent key sees its own.
#[utoipa::path(get, path = "/v1/approvals", tag = "approvals", params(Listing),
    responses((status = 200, description = "A page of tickets", body = Approvals)))]
pub(super) async fn list_approvals(
    State(service): State<Service>,
    identity: Identity,
    Query(listing): Query<Listing>,
) -> Reply {
    require_some_tickets(&identity)?;
    let size = page_size(listing.limit)?;
    let after = listing.after.map_or(Ok(0), |cursor| cursor.parse());
    let after = after.map_err(|_| ApiError::bad_request("`after` is not the `next` of this list"))?;
    let status = Some(listing.status.as_deref().unwrap_or("pending"))
        .filter(|status| !status.eq_ignore_ascii_case("all"))
        .map(|status| {
            status.parse::<Status>().map_err(|cause| ApiError::bad_request(format!("`status`: {cause}")))
        })
        .transpose()?;
    let mut view = View::new(&service, identity.clone(), None)?;
    let list = move |booth: &Booth| {
        let is_wanted =
            |ticket: &Ticket| identity.may_see(ticket) && status.is_none_or(|it| it == ticket.status);
        let page = match status {
            Some(Status::Pending) => pending(booth, after, size, is_wanted)?,
            _ => booth.store().tickets_after(after, size)?,
        };
        let next = page.last().filter(|_| page.len() == size).map(|(cursor, _)| cursor.to_string());
        let wanted = page.into_iter().map(|(_, ticket)| ticket).filter(is_wanted);
        let approvals = wanted.map(|ticket| shown(booth, &mut view, ticket)).collect::<Result<_, _>>()?;
        reply(&Approvals { approvals, next })
    };
    service.blocking(list).await?
}

/// Read a ticket, or wait for its answer
///
/// Once it is `approved`, send the same event again. Scopes: backend, reviewer, auditor, admin; an agent key
/// sees its own.
#[utoipa::path(get, path = "/v1/approvals/{id}", tag = "approvals", params(("id" = String, Path), Waiting),
    responses((status = 200, description = "The ticket as it stands", body = Approval)))]
pub(super) async fn get_approval(
    State(service): State<Service>,
    identity: Identity,
    Id(id): Id,
    Query(waiting): Query<Waiting>,
) -> Reply {
    require_some_tickets(&identity)?;
    let patience =
        Duration::try_from_secs_f64(waiting.wait.unwrap_or_default().clamp(-1.0, MAX_WAIT_SECONDS))
            .map_err(|_| ApiError::bad_request("`wait` is a number of seconds"))?;
    let mut view = View::new(&service, identity.clone(), waiting.reveal)?;
    let mut ticket = visible(&service, &identity, id).await?;
    if ticket.status == Status::Pending && !patience.is_zero() {
        ticket = service.wait_for_ticket(&ticket.id, patience).await?;
        if let Some(key) = &identity.key_id {
            service.identity_of(key).await?;
        }
    }
    service.blocking(move |booth| reply(&shown(booth, &mut view, ticket)?)).await?
}

/// Approve a ticket
///
/// The reviewer is the key's name, which cannot be the ticket's principal. Scopes: reviewer, admin.
#[utoipa::path(post, path = "/v1/approvals/{id}/approve", tag = "approvals", params(("id" = String, Path)),
    request_body = Option<Approving>,
    responses((status = 200, description = "The ticket; still `pending` if it needs a second reviewer", body = Approval)))]
pub(super) async fn approve(
    State(service): State<Service>,
    identity: Identity,
    Id(id): Id,
    body: Payload,
) -> Reply {
    identity.require(Permission::Review)?;
    let Approving { arguments, reuse, note } = body.parse()?;
    let reuse = reuse.map(|text| text.parse::<Reuse>().map_err(ApiError::bad_request)).transpose()?;
    let answer = Answer {
        arguments: arguments.map(Value::Object),
        reuse: reuse.unwrap_or_default(),
        note,
        ..Answer::approve(&identity.name)
    };
    review(&service, identity, id, answer).await
}

/// Refuse a ticket, or take back an approval that has not been used
///
/// Scopes: reviewer, admin.
#[utoipa::path(post, path = "/v1/approvals/{id}/deny", tag = "approvals", params(("id" = String, Path)),
    request_body = Option<Denying>, responses((status = 200, description = "The ticket", body = Approval)))]
pub(super) async fn deny(
    State(service): State<Service>,
    identity: Identity,
    Id(id): Id,
    body: Payload,
) -> Reply {
    identity.require(Permission::Review)?;
    let Denying { note } = body.parse()?;
    let answer = Answer { note, ..Answer::deny(&identity.name) };
    review(&service, identity, id, answer).await
}

/// Give the user's own answer to a ticket
///
/// Only where the verdict has `user_may_confirm`, and only for the ticket's principal. Scopes: agent, backend,
/// admin.
#[utoipa::path(post, path = "/v1/approvals/{id}/confirm", tag = "approvals", params(("id" = String, Path)),
    request_body = Confirming, responses((status = 200, description = "The ticket", body = Approval)))]
pub(super) async fn confirm(
    State(service): State<Service>,
    identity: Identity,
    Id(id): Id,
    body: Payload,
) -> Reply {
    identity.require(Permission::Check)?;
    let Confirming { approves, principal } = body.parse()?;
    let mut user = principal.unwrap_or_default();
    identity.vouch(&mut user, &mut Object::new(), ToolsRun::AtCaller, |_| true)?;
    let id = visible(&service, &identity, id).await?.id;
    let mut view = View::new(&service, identity, None)?;
    service
        .blocking(move |booth| reply(&shown(booth, &mut view, booth.confirm(&id, &user, approves)?)?))
        .await?
}

async fn review(service: &Service, identity: Identity, id: String, answer: Answer) -> Reply {
    if answer.note.as_ref().is_some_and(|note| note.len() > MAX_NOTE_BYTES) {
        return Err(ApiError::bad_request(format!("a note has at most {MAX_NOTE_BYTES} bytes")));
    }
    if answer.arguments.as_ref().is_some_and(|edited| edited.to_string().contains(conceal::OPEN)) {
        return Err(ApiError::bad_request(
            "the arguments hold a mask, which the tool would get; give the value itself",
        ));
    }
    let mut view = View::new(service, identity, None)?;
    service
        .blocking(move |booth| reply(&shown(booth, &mut view, booth.store().answer(&id, answer)?)?))
        .await?
}

/// A full page if there is one, though an agent's own tickets may stand far back in the queue.
fn pending(
    booth: &Booth,
    mut after: u64,
    size: usize,
    is_wanted: impl Fn(&Ticket) -> bool,
) -> Result<Vec<(u64, Ticket)>, ApiError> {
    let (mut page, mut at_once) = (Vec::new(), size);
    while page.len() < size {
        let read = booth.store().pending_after(after, at_once)?;
        let Some((last, _)) = read.last() else { break };
        (after, at_once) = (*last, MOST_READ_AT_ONCE);
        page.extend(read.into_iter().filter(|(_, ticket)| is_wanted(ticket)));
    }
    page.truncate(size);
    Ok(page)
}

/// Whoever has events judged may follow the tickets that those open.
fn require_some_tickets(identity: &Identity) -> Result<(), ApiError> {
    identity.require(Permission::Check).or_else(|_| identity.require(Permission::ReadTickets))
}

/// Another's ticket is refused just as one that does not exist.
async fn visible(service: &Service, identity: &Identity, id: String) -> Result<Ticket, ApiError> {
    let missing = ApiError::from(toolbooth::store::Error::NotFound { what: "ticket", id: id.clone() });
    let ticket = service.blocking(move |booth| booth.store().ticket(&id)).await??;
    if identity.may_see(&ticket) { Ok(ticket) } else { Err(missing) }
}

fn shown(booth: &Booth, view: &mut View, ticket: Ticket) -> Result<Value, ApiError> {
    let json = |json: serde_json::Result<Value>| json.map_err(toolbooth::store::Error::from);
    if !view.identity.may(Permission::ReadTickets) {
        let Ticket {
            id, kind, status, principal, session, tool, reason_code, created_at, expires_at, ..
        } = ticket;
        let (kind, status, reason_code) = (kind.as_str(), status.as_str(), reason_code.as_str());
        let approval = Approval {
            approval_id: id,
            kind,
            status,
            principal,
            session,
            tool,
            reason_code,
            created_at,
            expires_at,
        };
        return Ok(json(serde_json::to_value(approval))?);
    }
    let ticket = view.ticket(booth, ticket)?;
    let mut whole = json(serde_json::to_value(&ticket))?;
    if let Some(members) = whole.as_object_mut() {
        // Its digests would confirm a guess at a masked value.
        members.shift_remove("binding");
        members.shift_insert(0, "approval_id".to_owned(), ticket.id.into());
    }
    Ok(whole)
}
