//! Telling people of new tickets.
//!
//! The queue itself is the outbox: the store keeps, for each destination, the last ticket that it took. So a
//! ticket is announced whichever process opened it and whether or not the service was running, and a lease on
//! that place lets one node at a time send.

mod message;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use toolbooth::Store;
use toolbooth::review::Ticket;
use toolbooth::store::{self, Keep};

pub use message::Destination;

use super::service::describe;
use super::{ApiError, Service};
use crate::from_now;

const KIND: &str = "notified";
const SEND_PATIENCE: Duration = Duration::from_secs(15);
/// How long a node that has gone quiet keeps the others from sending.
const LEASE: SignedDuration = SignedDuration::from_secs(30);
const LONGEST_PAUSE_SECONDS: i64 = 300;
const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_hours(72);
/// The store tells of a new ticket at once. This bounds the delay should that word be lost.
const IDLE: Duration = Duration::from_secs(30);

/// How far a destination has been told.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Place {
    /// The cursor of the last ticket that is done with.
    cursor: u64,
    /// How often the next one has failed.
    failures: u32,
    /// The end of a node's lease, or of the pause after a failure.
    not_before: Timestamp,
}

enum Turn {
    Send(Place, u64, Box<Ticket>),
    Wait(Duration),
}

enum Failure {
    /// The destination will never take this message.
    Final(String),
    /// It may later, and perhaps said after how many seconds.
    Passing(String, Option<i64>),
}

/// Starts a destination that is new to this store at its newest ticket.
pub(super) fn register(store: &Store, destination: &Destination) -> Result<(), store::Error> {
    let start = Place { cursor: store.ticket_cursor()?, ..Place::default() };
    store.edit(|edit| match edit.get::<Place>(KIND, &destination.key())? {
        Some(_) => Ok(()),
        None => edit.put(KIND, &destination.key(), &start, &Keep::default()),
    })
}

/// Announces tickets, in order, until the service stops. A message on its way then is seen through.
pub(super) async fn announce(service: Service, destination: Destination) {
    let mut changes = service.ticket_changes();
    while !service.stopping().is_cancelled() {
        let pause = step(&service, &destination).await.unwrap_or(Duration::from_secs(5));
        if !pause.is_zero() {
            service.stopping().run_until_cancelled(tokio::time::timeout(pause, changes.changed())).await;
        }
    }
}

/// Returns how long there is nothing more to do.
async fn step(service: &Service, destination: &Destination) -> Result<Duration, ApiError> {
    let key = destination.key();
    let (leased, cursor, ticket) =
        match service.blocking(move |booth| take_turn(booth.store(), &key)).await?? {
            Turn::Send(leased, cursor, ticket) => (leased, cursor, ticket),
            Turn::Wait(pause) => return Ok(pause),
        };
    let sent = if Timestamp::now().duration_since(ticket.created_at) > GIVE_UP_AFTER {
        Err(Failure::Final("it is three days old".to_owned()))
    } else {
        send(service, destination, &ticket).await
    };
    let (channel, approval_id) = (destination.channel(), &ticket.id);
    let done = Place { cursor, ..Place::default() };
    let (next, outcome) = match sent {
        Ok(()) => (done, "delivered"),
        Err(Failure::Final(cause)) => {
            tracing::error!(channel, approval_id, cause, "a notification is given up");
            (done, "given_up")
        }
        Err(Failure::Passing(cause, asked)) => {
            let seconds = asked.unwrap_or(1 << leased.failures.min(16)).clamp(1, LONGEST_PAUSE_SECONDS);
            tracing::warn!(
                channel,
                approval_id,
                cause,
                seconds,
                "a notification failed, and will be retried"
            );
            let not_before = from_now(SignedDuration::from_secs(seconds));
            (Place { failures: leased.failures.saturating_add(1), not_before, ..leased }, "failed")
        }
    };
    service.shared.telemetry.metrics.count_notification(channel, outcome);
    let key = destination.key();
    service.blocking(move |booth| replace(booth.store(), &key, &leased, &next)).await??;
    Ok(Duration::ZERO)
}

fn take_turn(store: &Store, key: &str) -> Result<Turn, store::Error> {
    let place: Place = store.document(KIND, key)?.unwrap_or_default();
    let Some((cursor, ticket)) = store.tickets_after(place.cursor, 1)?.pop() else {
        return Ok(Turn::Wait(IDLE));
    };
    let left = place.not_before.duration_since(Timestamp::now());
    if left.is_positive() {
        // The node that is sending may stop with tickets still to go.
        return Ok(Turn::Wait(left.unsigned_abs().min(Duration::from_secs(1))));
    }
    let leased = Place { not_before: from_now(LEASE), ..place };
    let is_ours = replace(store, key, &place, &leased)?;
    Ok(if is_ours { Turn::Send(leased, cursor, Box::new(ticket)) } else { Turn::Wait(Duration::ZERO) })
}

/// Returns false, and changes nothing, if another node has moved the place.
fn replace(store: &Store, key: &str, old: &Place, new: &Place) -> Result<bool, store::Error> {
    store.edit(|edit| {
        let is_unmoved = edit.get::<Place>(KIND, key)?.unwrap_or_default() == *old;
        if is_unmoved { edit.put(KIND, key, new, &Keep::default()).map(|()| true) } else { Ok(false) }
    })
}

async fn send(service: &Service, destination: &Destination, ticket: &Ticket) -> Result<(), Failure> {
    let sent = destination.request(service, ticket).timeout(SEND_PATIENCE).send().await;
    let response = sent.map_err(|cause| Failure::Passing(describe(cause), None))?;
    let asked = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
    match response.status() {
        status if status.is_success() => Ok(()),
        status @ (StatusCode::GONE | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY) => {
            Err(Failure::Final(status.to_string()))
        }
        status => Err(Failure::Passing(status.to_string(), asked)),
    }
}
