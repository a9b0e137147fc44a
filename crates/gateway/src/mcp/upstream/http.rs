//! A server at a URL, over Streamable HTTP. It gets our headers, and none of the client's.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use toolbooth::MAX_EVENT_BYTES;

use super::{Exchange, Inbox, OnDrop, Sending, cancelled, failure, stopped, unreadable};
use crate::mcp::headers::{self, SESSION, VERSION};
use crate::mcp::message::{self, Fault, INVALID_REQUEST, Message, Unreadable};
use crate::serve::sse::{self, Sse};

/// How long a server has to take a message that it need not answer.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long we wait to open a stream again, unless the server says otherwise.
const RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// How often in a row a request's stream may fail to open again.
const MAX_FAILURES: u32 = 3;

pub(super) struct Remote {
    client: Client,
    url: Url,
    headers: HeaderMap,
    inbox: Inbox,
    session: OnceLock<HeaderValue>,
    version: OnceLock<HeaderValue>,
    is_listening: AtomicBool,
    /// Cancelled when the session is over, from either side.
    expired: CancellationToken,
}

/// A stream of events that the older revisions let us take up again where it broke off.
struct Events {
    remote: Arc<Remote>,
    open: BoxStream<'static, Result<Sse, sse::Error>>,
    last_id: Option<HeaderValue>,
    retry: Duration,
}

impl Remote {
    pub(super) fn new(url: &Url, headers: &HeaderMap, inbox: Inbox) -> Result<Arc<Self>, Fault> {
        static CLIENT: OnceLock<Result<Client, String>> = OnceLock::new();
        let client = CLIENT.get_or_init(|| crate::serve::http_client().map_err(|cause| cause.to_string()));
        let (session, version, is_listening, expired) = Default::default();
        let (client, url, headers) = (client.clone().map_err(failure)?, url.clone(), headers.clone());
        Ok(Arc::new(Self { client, url, headers, inbox, session, version, is_listening, expired }))
    }

    pub(super) fn has_expired(&self) -> bool {
        self.expired.is_cancelled()
    }

    pub(super) fn agree(&self, version: &str) {
        let _ = version.try_into().map(|version| self.version.set(version));
    }

    pub(super) async fn ask(
        self: &Arc<Self>,
        request: &Value,
        sending: &mut Sending,
    ) -> Result<Exchange, Fault> {
        let id = request.get("id").cloned().unwrap_or_default();
        let is_stateless = message::stateless_version(request).is_some();
        let is_hello = request.get("method").is_some_and(|method| method == "initialize");
        let mut cancel = OnDrop::default();
        let post = if is_stateless {
            self.plain(Method::POST).headers(headers::standard(request)).headers(sending.headers.clone())
        } else if is_hello {
            self.plain(Method::POST)
        } else {
            // In a session a dropped connection is no cancellation, so it has to be said.
            let (remote, id, words) = (self.clone(), id.clone(), sending.cancellation.clone());
            let runtime = tokio::runtime::Handle::current();
            let say = async move { remote.post(&cancelled(&id, &words)).await };
            cancel.0 = Some(Box::new(move || drop(runtime.spawn(say))));
            self.in_session(Method::POST)
        };
        sending.turn = None;
        let response = post.json(request).send().await.map_err(unreachable)?;
        if let Some(session) = response.headers().get(SESSION).filter(|_| is_hello) {
            let _ = self.session.set(session.clone());
        }
        if !is_stateless && !is_hello && self.is_lost(&response) {
            cancel.0 = None;
            return Err(failure("the server has ended its session"));
        }
        let messages = if is_stream(&response) {
            let next = move |mut events: Events| {
                let id = id.clone();
                async move { Some((events.next_about(&id, !is_stateless).await, events)) }
            };
            stream::unfold(Events::of(self, response), next).boxed()
        } else {
            stream::iter([self.whole_answer(response, id).await]).boxed()
        };
        Ok(Exchange { messages, cancel })
    }

    pub(super) async fn send(self: &Arc<Self>, message: &Value) {
        self.post(message).await;
        let is_ready = message.get("method").is_some_and(|method| method == "notifications/initialized");
        if is_ready && !self.is_listening.swap(true, Ordering::AcqRel) {
            tokio::spawn(self.expired.clone().run_until_cancelled_owned(self.clone().listen()));
        }
    }

    pub(super) async fn close(&self) {
        self.expired.cancel();
        if self.session.get().is_some() {
            // A session that we fail to end will lapse.
            let _ = self.in_session(Method::DELETE).timeout(2 * RETRY).send().await;
        }
    }

    async fn post(&self, message: &Value) {
        match self.in_session(Method::POST).timeout(PATIENCE).json(message).send().await {
            Ok(response) => _ = self.is_lost(&response),
            Err(cause) => (self.inbox.tell)(&unreachable(cause).message),
        }
    }

    /// Passes on what the server sends by itself, for as long as it offers a stream for that.
    async fn listen(self: Arc<Self>) {
        let mut events =
            Events { remote: self.clone(), open: stream::empty().boxed(), last_id: None, retry: RETRY };
        let mut failures = 0;
        loop {
            match events.reopen().await {
                Ok(()) => failures = 0,
                Err(Some(status)) if status.is_client_error() && status != StatusCode::CONFLICT => return,
                Err(_) => failures += 1,
            }
            while let Some(message) = events.next().await {
                if let Ok(message @ (Message::Request { .. } | Message::Notification { .. })) = message {
                    self.inbox.put(message).await;
                }
            }
            tokio::time::sleep((events.retry.max(RETRY) * (1 << failures.min(6))).min(LONGEST_RETRY)).await;
        }
    }

    async fn whole_answer(&self, response: Response, id: Value) -> Result<Message, Fault> {
        let status = response.status();
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let cause = format!("the server refused the proxy's credentials (HTTP {status})");
            (self.inbox.tell)(&cause);
            return Err(failure(cause));
        }
        let (mut chunks, mut body) = (response.bytes_stream(), Vec::new());
        while let Some(chunk) = chunks.try_next().await.map_err(unreachable)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_EVENT_BYTES {
                return Err(unreadable());
            }
        }
        if status.is_success() {
            let answer = self.inbox.read(&body).ok();
            return answer
                .filter(|answer| matches!(answer, Message::Response { id: of, .. } if *of == id))
                .ok_or_else(unreadable);
        }
        // A server that turns a request away often leaves its id out.
        let error =
            toolbooth::json::parse(&body).ok().and_then(|mut body| Some(body.get_mut("error")?.take()));
        let cause = format!("the server answered HTTP {status}");
        match error.filter(|error| error.get("code").is_some_and(Value::is_i64)) {
            Some(error) => {
                Ok(Message::Response { body: json!({ "jsonrpc": "2.0", "id": id, "error": error }), id })
            }
            None if status.is_client_error() => Err(Fault::new(INVALID_REQUEST, cause)),
            None => Err(failure(cause)),
        }
    }

    fn is_lost(&self, response: &Response) -> bool {
        if response.status() == StatusCode::NOT_FOUND && self.session.get().is_some() {
            self.expired.cancel();
            return true;
        }
        false
    }

    fn plain(&self, method: Method) -> RequestBuilder {
        let request = self.client.request(method, self.url.clone()).headers(self.headers.clone());
        request.header(ACCEPT, "application/json, text/event-stream")
    }

    fn in_session(&self, method: Method) -> RequestBuilder {
        let known = [(SESSION, &self.session), (VERSION, &self.version)].into_iter();
        self.plain(method)
            .headers(known.filter_map(|(name, value)| Some((name, value.get()?.clone()))).collect())
    }
}

impl Events {
    fn of(remote: &Arc<Remote>, response: Response) -> Self {
        Self { remote: remote.clone(), open: events_of(response), last_id: None, retry: RETRY }
    }

    /// The next message of the stream that is open.
    async fn next(&mut self) -> Option<Result<Message, Unreadable>> {
        loop {
            let Sse { event, data, id, retry } = self.open.next().await?.ok()?;
            self.last_id = id.and_then(|id| id.try_into().ok()).or(self.last_id.take());
            self.retry =
                retry.map_or(self.retry, |wait| Duration::from_millis(wait).clamp(RETRY / 20, LONGEST_RETRY));
            let is_message = event.is_none_or(|name| name == "message" || name.is_empty());
            if let Some(data) = data.filter(|data| is_message && !data.trim().is_empty()) {
                return Some(self.remote.inbox.read(data.as_bytes()));
            }
        }
    }

    /// The next message on the stream of the request with this id.
    async fn next_about(&mut self, id: &Value, may_resume: bool) -> Result<Message, Fault> {
        let mut failures = 0;
        loop {
            match self.next().await {
                Some(Ok(Message::Response { id: other, .. })) if other != *id => {}
                Some(Ok(message)) => return Ok(message),
                Some(Err(Unreadable { is_response: true, .. })) => return Err(unreadable()),
                Some(Err(_)) => {}
                None if !may_resume || self.last_id.is_none() || failures == MAX_FAILURES => {
                    return Err(stopped());
                }
                None => {
                    tokio::time::sleep(self.retry).await;
                    failures = if self.reopen().await.is_ok() { 0 } else { failures + 1 };
                }
            }
        }
    }

    /// Fails with the server's status, if it gave one.
    async fn reopen(&mut self) -> Result<(), Option<StatusCode>> {
        self.open = stream::empty().boxed();
        let get = self.remote.in_session(Method::GET);
        let get = self.last_id.iter().fold(get, |get, id| get.header("last-event-id", id));
        let response = get.send().await.map_err(|_| None)?;
        if !is_stream(&response) {
            return Err(Some(response.status()));
        }
        self.open = events_of(response);
        Ok(())
    }
}

fn events_of(response: Response) -> BoxStream<'static, Result<Sse, sse::Error>> {
    sse::read(response.bytes_stream(), MAX_EVENT_BYTES).boxed()
}

fn is_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    response.status().is_success()
        && kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("text/event-stream"))
}

fn unreachable(error: reqwest::Error) -> Fault {
    failure(format!("the server cannot be reached: {}", crate::serve::describe(error)))
}
