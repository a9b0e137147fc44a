//! Answers over HTTP: one JSON document where that is all there is, and otherwise a stream of events.

use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::future::OptionFuture;
use futures_util::{Stream, StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, mpsc};
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;

use crate::mcp::message::{
    self, Fault, HEADER_MISMATCH, INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND,
    MISSING_CAPABILITY, PARSE_ERROR, UNSUPPORTED_VERSION,
};
use crate::serve::sse::{self, Sse};
use crate::serve::{ApiError, Identity, Service};

/// An answer that takes longer comes in a stream, whose comments keep the connection alive.
const QUIET: Duration = Duration::from_secs(10);
/// How often a long stream asks whether its key still holds.
const KEY_CHECK: Duration = Duration::from_secs(10);

/// What the relay sends about one request.
pub(super) struct Reply {
    messages: mpsc::Receiver<Value>,
    first: Option<Option<Value>>,
    /// Present for a stateless request, which is cancelled when its client goes.
    abort: Option<AbortHandle>,
    /// Present for a subscription, which does not end by itself.
    subscriber: Option<(Service, Identity)>,
}

impl Reply {
    pub(super) fn new(
        messages: mpsc::Receiver<Value>,
        abort: Option<AbortHandle>,
        subscriber: Option<(Service, Identity)>,
    ) -> Self {
        Self { messages, first: None, abort, subscriber }
    }

    /// The first message, unless it is long in coming.
    pub(super) async fn first(&mut self) -> Option<&Value> {
        if self.first.is_none() {
            self.first = Some(tokio::time::timeout(QUIET, self.messages.recv()).await.ok().flatten());
        }
        self.first.as_ref()?.as_ref()
    }

    pub(super) async fn respond(mut self) -> Response {
        let is_stateless = self.abort.is_some();
        match self.first().await.filter(|first| first.get("method").is_none()) {
            Some(answer) if is_stateless => return stateless(answer),
            Some(answer) => return whole(StatusCode::OK, answer),
            None => {}
        }
        let lapsed =
            OptionFuture::from(self.subscriber.take().map(|(service, identity)| lapsed(service, identity)));
        let first = stream::iter(self.first.take().flatten());
        let rest =
            stream::unfold(self, |mut reply| async move { Some((reply.messages.recv().await?, reply)) });
        events(first.chain(rest).take_until(async {
            if lapsed.await.is_none() {
                std::future::pending().await
            }
        }))
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.abort.iter().for_each(AbortHandle::abort);
    }
}

/// A session's stream of the messages that belong to no request.
pub(super) fn listen(
    mailbox: OwnedMutexGuard<mpsc::Receiver<Value>>,
    closed: CancellationToken,
    service: &Service,
    identity: Identity,
) -> Response {
    let messages =
        stream::unfold(mailbox, |mut mailbox| async move { Some((mailbox.recv().await?, mailbox)) });
    events(messages.take_until(closed.run_until_cancelled_owned(lapsed(service.clone(), identity))))
}

/// The stateless revisions give some errors a status.
pub(super) fn stateless(answer: &Value) -> Response {
    let status =
        match answer.pointer("/error/code").and_then(Value::as_i64).and_then(|code| code.try_into().ok()) {
            Some(METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
            Some(
                PARSE_ERROR | INVALID_REQUEST | INVALID_PARAMS | HEADER_MISMATCH | MISSING_CAPABILITY
                | UNSUPPORTED_VERSION,
            ) => StatusCode::BAD_REQUEST,
            // An older server turns a stateless request away with it, and clients go by the status to fall back.
            Some(-32000) => StatusCode::BAD_REQUEST,
            _ => StatusCode::OK,
        };
    whole(status, answer)
}

pub(super) fn whole(status: StatusCode, answer: &Value) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], message::line(answer)).into_response()
}

/// The service's own refusal, with its status and headers, in words that an MCP client can show.
pub(super) fn turned_away(error: ApiError) -> Response {
    let code = if error.status.is_server_error() { INTERNAL_ERROR } else { INVALID_REQUEST };
    let answer = Fault::new(code, error.message.clone()).answer(&Value::Null);
    let mut response = error.into_response().map(|_| Body::from(message::line(&answer)));
    response.headers_mut().remove(CONTENT_LENGTH);
    response
}

fn events(messages: impl Stream<Item = Value> + Send + 'static) -> Response {
    sse::respond(messages.map(|message| Sse::default().event("message").data(message.to_string())))
}

/// Returns when the service stops, or the key or token no longer holds.
async fn lapsed(service: Service, identity: Identity) {
    let holds = async {
        loop {
            tokio::time::sleep(KEY_CHECK).await;
            let key =
                OptionFuture::from(identity.key_id.as_deref().map(|key| service.identity_of(key))).await;
            if key.is_some_and(|key| key.is_err())
                || identity.expires_at.is_some_and(|expiry| expiry <= Timestamp::now())
            {
                return;
            }
        }
    };
    service.stopping().run_until_cancelled(holds).await;
}
