//! Carrying an answer to the client, and keeping the connection alive while a reviewer decides.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, timeout};
use tokio_stream::wrappers::ReceiverStream;
use toolbooth::review::Status;
use toolbooth::{Booth, MAX_EVENT_BYTES, reply};

use super::answer::Judged;
use super::dialect::{Answer, Dialect};
use super::relay::Relay;
use super::request::Exchange;
use super::upstream;
use crate::serve::sse::{self, Sse};
use crate::serve::{ApiError, Service};

/// How many requests are worked on at once. The store writes one commit at a time, and each thread that waits
/// for it keeps megabytes of its own.
pub(super) const MAX_THREADS: usize = 12;
const HEARTBEAT: Duration = Duration::from_secs(5);
/// Events that have arrived together share one look at the store.
const EVENTS_AT_ONCE: usize = 16;

/// What one answer is delivered with.
pub(super) struct Delivery {
    pub(super) service: Service,
    /// The booth that was in force when the request came.
    pub(super) base: Arc<Booth>,
    pub(super) wait: Duration,
    /// Has [`MAX_THREADS`] permits.
    pub(super) threads: Arc<Semaphore>,
}

impl Delivery {
    /// Whether an answer is a stream is the provider's to say, whatever was asked for.
    pub(super) async fn deliver(
        self,
        exchange: Exchange,
        answer: reqwest::Response,
    ) -> Result<Response, ApiError> {
        let headers = upstream::passed(answer.headers());
        let is_stream = headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        if !is_stream {
            return Ok((headers, self.whole(exchange, answer).await?).into_response());
        }
        let (client, events) = mpsc::channel(1);
        // A task of its own, so that what was said is recorded even if the client hangs up.
        tokio::spawn(self.stream(exchange, answer, client));
        Ok((headers, sse::respond(ReceiverStream::new(events).flat_map(stream::iter))).into_response())
    }

    /// Runs work that waits for the store. A judge takes seconds, so work that may wait for one does not queue.
    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Booth) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let _turn = match self.base.policy().judge() {
            None => self.threads.acquire().await.ok(),
            Some(_) => None,
        };
        self.service.blocking(work).await
    }

    pub(super) async fn leave_unanswered(&self, exchange: Exchange) {
        // If this fails, a retry is judged anew.
        let _ = self.blocking(move |_| exchange.leave_unanswered()).await;
    }

    async fn whole(self, exchange: Exchange, answer: reqwest::Response) -> Result<Body, ApiError> {
        let dialect = exchange.dialect;
        let read = Limited::new(reqwest::Body::from(answer), MAX_EVENT_BYTES).collect().await;
        let mut whole = read.ok().and_then(|bytes| super::parse(&bytes.to_bytes()).ok()).unwrap_or_default();
        let Some(answer) = dialect.take(&mut whole) else {
            self.leave_unanswered(exchange).await;
            let cause = whole
                .pointer("/error/message")
                .and_then(Value::as_str)
                .unwrap_or("it is not of this API, or broke off");
            return Err(bad_gateway(format!("the upstream's answer cannot be judged: {cause}")));
        };
        let mut judging = Box::pin(async move {
            dialect.put_back(&mut whole, &self.judge(exchange, answer).await?);
            Ok::<_, ApiError>(Bytes::from(whole.to_string()))
        });
        if let Ok(judged) = timeout(HEARTBEAT, &mut judging).await {
            return judged.map(Body::from);
        }
        // JSON may start with white space.
        Ok(Body::from_stream(stream::unfold(Some(judging), |judging| async {
            let mut judging = judging?;
            Some(match timeout(HEARTBEAT, &mut judging).await {
                Ok(judged) => (judged, None),
                Err(_) => (Ok(Bytes::from_static(b" ")), Some(judging)),
            })
        })))
    }

    async fn stream(self, exchange: Exchange, answer: reqwest::Response, client: mpsc::Sender<Vec<Sse>>) {
        let mut relay = Relay::new(exchange.dialect.framing(), exchange.exposure.is_restricted);
        let mut events =
            Box::pin(sse::read(answer.bytes_stream(), MAX_EVENT_BYTES).ready_chunks(EVENTS_AT_ONCE));
        while !relay.has_ended() {
            let arrived = tokio::select! {
                arrived = events.next() => arrived,
                () = client.closed() => None,
            };
            let Some(arrived) = arrived else {
                relay.stop();
                break;
            };
            for event in arrived {
                match event {
                    Ok(event) => relay.read(event),
                    Err(_) => relay.fail("the model's stream broke off"),
                }
            }
            let clear = match relay.uncleared() {
                Some(text) => self.clear(&exchange, text).await,
                None => None,
            };
            let released = relay.release(clear);
            if !released.is_empty() && client.send(released).await.is_err() {
                relay.fail("the client hung up");
            }
        }
        if relay.is_whole() {
            // Reading on to the end lets the connection be used again.
            tokio::spawn(timeout(HEARTBEAT, events.count()));
        } else {
            drop(events);
        }

        let answer = relay.take_answer();
        let may_be_held = relay.is_whole() && answer.has_calls();
        let mut judging = Box::pin(self.judge(exchange, answer));
        let judged = loop {
            tokio::select! {
                biased;
                judged = timeout(HEARTBEAT, &mut judging) => match judged {
                    Ok(judged) => break judged.ok(),
                    Err(_) => drop(client.send(relay.heartbeat().into_iter().collect()).await),
                },
                // No approval is spent on a call that nobody will get.
                () = client.closed(), if may_be_held => return,
            }
        };
        let _ = client.send(relay.finish(judged.as_ref())).await;
    }

    /// Text that cannot be cleared waits for the verdict.
    async fn clear(&self, exchange: &Exchange, text: String) -> Option<reply::Clear> {
        let session = exchange.owner.key();
        let look = move |booth: &Booth| {
            booth.store().peek(&session, |snapshot| reply::clear(snapshot, &text, false))
        };
        self.blocking(look).await.ok()?.ok()
    }

    async fn judge(&self, exchange: Exchange, answer: Answer) -> Result<Answer, ApiError> {
        let (start, may_wait) = (Instant::now(), !self.wait.is_zero());
        let conclude = |judged: Judged, may_wait: bool| {
            if may_wait && !judged.tickets().is_empty() { Err(Box::new(judged)) } else { Ok(judged.finish()) }
        };
        let mut state = self.blocking(move |_| conclude(Judged::new(exchange, answer), may_wait)).await?;
        loop {
            let mut judged = match state {
                Ok(answer) => return Ok(answer),
                Err(judged) => *judged,
            };
            let (tickets, mut answered) = (judged.tickets(), Vec::new());
            for id in &tickets {
                let ticket =
                    self.service.wait_for_ticket(id, self.wait.saturating_sub(start.elapsed())).await;
                if ticket.is_ok_and(|ticket| matches!(ticket.status, Status::Approved | Status::Denied)) {
                    answered.push(id.clone());
                }
            }
            // An approval is bound to its policy, and that must still be the one in force.
            answered.retain(|_| self.service.booth().policy().digest() == self.base.policy().digest());
            let may_wait = answered.len() == tickets.len();
            let again = move |_: &Booth| {
                judged.ask_again(&answered);
                conclude(judged, may_wait)
            };
            state = self.blocking(again).await?;
        }
    }
}

/// An answer in which we say `notice`, in the provider's format. It blocks.
pub(super) fn own_answer(
    dialect: &dyn Dialect,
    exchange: Option<Exchange>,
    notice: String,
    model: &Value,
    is_streamed: bool,
) -> Response {
    let (mut whole, frames) = dialect.silence(model);
    let say = |answer: Answer| {
        let answer = Answer { notice, ..answer };
        match exchange {
            Some(exchange) => Judged::new(exchange, answer).finish(),
            None => answer,
        }
    };
    if is_streamed {
        let mut relay = Relay::new(dialect.framing(), false);
        frames.into_iter().for_each(|frame| relay.read_frame(frame));
        let answer = say(relay.take_answer());
        return sse::respond(stream::iter(relay.finish(Some(&answer))));
    }
    let answer = say(dialect.take(&mut whole).unwrap_or_default());
    dialect.put_back(&mut whole, &answer);
    Json(whole).into_response()
}

pub(super) fn bad_gateway(message: impl Into<String>) -> ApiError {
    ApiError::new(StatusCode::BAD_GATEWAY, "upstream_error", message)
}
