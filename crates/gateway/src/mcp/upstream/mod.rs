//! Our end of the talk with one server, whatever carries it. Nothing here judges anything.

mod http;
mod process;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc, oneshot};

use super::message::{Fault, INTERNAL_ERROR, Message, Unreadable};
use super::servers::{Reach, Server};
use http::Remote;
pub(super) use process::Process;

/// One client's use of one server. It is started when first needed, and again after it has stopped.
pub(super) struct Upstream {
    pub(super) server: Server,
    inbox: Inbox,
    may_restart: bool,
    state: Mutex<State>,
}

/// Where a server's messages go when they belong to no request.
#[derive(Clone)]
pub(super) struct Inbox {
    /// The server's place among the client's servers.
    pub(super) index: usize,
    pub(super) messages: mpsc::Sender<(usize, Message)>,
    /// Counts the times that its list of tools may have changed.
    pub(super) changes: Arc<AtomicU64>,
    /// Whether several clients send through it, whose ids and tokens may be the same.
    pub(super) is_shared: bool,
    pub(super) tell: fn(&str),
}

/// What goes with a request, apart from its body.
#[derive(Default)]
pub(super) struct Sending {
    /// The `Mcp-Param-*` headers.
    pub(super) headers: HeaderMap,
    /// The client's own words for cancelling it, once it has.
    pub(super) cancellation: Cancellation,
    /// Dropped as soon as no later message can overtake this one.
    pub(super) turn: Option<oneshot::Sender<()>>,
}

pub(super) type Cancellation = Arc<std::sync::OnceLock<Value>>;

/// What a server sends about one request, up to its answer. Dropping it before then cancels the request.
pub(super) struct Exchange {
    messages: BoxStream<'static, Result<Message, Fault>>,
    cancel: OnDrop,
}

#[derive(Default)]
struct State {
    link: Option<Link>,
    /// The client's `initialize`, which is repeated to a server that has lost its session.
    hello: Option<Value>,
}

#[derive(Clone)]
enum Link {
    Process(Arc<Process>),
    Remote(Arc<Remote>),
}

#[derive(Default)]
struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

impl Upstream {
    pub(super) fn new(server: Server, inbox: Inbox, may_restart: bool) -> Self {
        Self { server, inbox, may_restart, state: Mutex::default() }
    }

    pub(super) fn index(&self) -> usize {
        self.inbox.index
    }

    pub(super) fn changes(&self) -> u64 {
        self.inbox.changes.load(Ordering::Acquire)
    }

    /// Starts the server now, and returns its process if it is one.
    pub(super) async fn start(&self) -> Result<Option<Arc<Process>>, Fault> {
        Ok(if let Link::Process(process) = self.link().await? { Some(process) } else { None })
    }

    pub(super) async fn ask(&self, request: &mut Value, mut sending: Sending) -> Result<Exchange, Fault> {
        let link = self.link().await?;
        match link.ask(request, &mut sending).await {
            // A server that has lost its session did nothing with the request, so it is safe to send again.
            Err(_) if matches!(&link, Link::Remote(remote) if remote.has_expired()) => {
                self.link().await?.ask(request, &mut sending).await
            }
            exchange => exchange,
        }
    }

    /// Sends a notification or a response, if the server is there to take it.
    pub(super) async fn send(&self, message: &Value) {
        let link = self.state.lock().await.link.clone();
        if let Some(link) = link {
            link.send(message).await;
        }
    }

    /// Notes a handshake. Without an `answer` it is tried again when the server is next needed.
    pub(super) async fn greeted(&self, hello: Value, answer: Option<&Value>) {
        let mut state = self.state.lock().await;
        state.hello = Some(hello);
        match (&state.link, answer) {
            (Some(link), Some(answer)) => link.agree(answer),
            _ => state.link = None,
        }
    }

    /// Ends the server's process or session.
    pub(super) async fn close(&self) {
        let link = self.state.lock().await.link.take();
        match link {
            Some(Link::Process(process)) => _ = process.stop().await,
            Some(Link::Remote(remote)) => remote.close().await,
            None => {}
        }
    }

    async fn link(&self) -> Result<Link, Fault> {
        let mut state = self.state.lock().await;
        if let Some(link) = state.link.as_ref().filter(|link| link.is_open() || !self.may_restart) {
            return Ok(link.clone());
        }
        let link = match &self.server.reach {
            Reach::Command(launch) => Link::Process(Process::start(launch, self.inbox.clone())?),
            Reach::Url { url, headers } => Link::Remote(Remote::new(url, headers, self.inbox.clone())?),
        };
        if let Some(mut hello) = state.hello.clone() {
            let answer = link.ask(&mut hello, &mut Sending::default()).await?.answer().await?;
            answer.get("result").ok_or_else(|| failure("the server refused a new session"))?;
            link.agree(&answer);
            link.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await;
            self.inbox.changes.fetch_add(1, Ordering::AcqRel);
        }
        Ok(state.link.insert(link).clone())
    }
}

impl Exchange {
    /// The next message. A response is the last.
    pub(super) async fn next(&mut self) -> Result<Message, Fault> {
        let message = self.messages.next().await.unwrap_or_else(|| Err(stopped()));
        if matches!(message, Ok(Message::Response { .. })) {
            self.cancel.0 = None;
        }
        message
    }

    /// The response, for a caller who has no use for what comes before it.
    pub(super) async fn answer(mut self) -> Result<Value, Fault> {
        loop {
            if let Message::Response { body, .. } = self.next().await? {
                return Ok(body);
            }
        }
    }
}

impl Link {
    fn is_open(&self) -> bool {
        match self {
            Self::Process(process) => !process.has_ended(),
            Self::Remote(remote) => !remote.has_expired(),
        }
    }

    fn agree(&self, answer: &Value) {
        if let (Self::Remote(remote), Some(Value::String(version))) =
            (self, answer.pointer("/result/protocolVersion"))
        {
            remote.agree(version);
        }
    }

    async fn ask(&self, request: &mut Value, sending: &mut Sending) -> Result<Exchange, Fault> {
        match self {
            Self::Process(process) => process.ask(request, sending).await,
            Self::Remote(remote) => remote.ask(request, sending).await,
        }
    }

    async fn send(&self, message: &Value) {
        match self {
            Self::Process(process) => process.send(message).await,
            Self::Remote(remote) => remote.send(message).await,
        }
    }
}

impl Inbox {
    /// Reads what a server sent. A change to its tools is counted here, before any later message is seen.
    fn read(&self, text: &[u8]) -> Result<Message, Unreadable> {
        let parse = || Message::parse(&super::without_lone_surrogates(text));
        let message = if text.len() > 256 << 10 { tokio::task::block_in_place(parse) } else { parse() };
        match &message {
            Ok(Message::Notification { method, .. }) if method == "notifications/tools/list_changed" => {
                self.changes.fetch_add(1, Ordering::AcqRel);
            }
            Err(_) => (self.tell)("dropped a line from the server that is not a readable JSON-RPC message"),
            Ok(_) => {}
        }
        message
    }

    async fn put(&self, message: Message) {
        // If nobody listens, the client has gone.
        let _ = self.messages.send((self.index, message)).await;
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|work| work());
    }
}

fn cancelled(id: &Value, words: &Cancellation) -> Value {
    let mut params = words.get().and_then(Value::as_object).cloned().unwrap_or_default();
    params.insert("requestId".into(), id.clone());
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params })
}

fn failure(cause: impl Into<String>) -> Fault {
    Fault::new(INTERNAL_ERROR, cause)
}

fn stopped() -> Fault {
    failure("the server stopped before it answered")
}

fn unreadable() -> Fault {
    failure("the server's answer is unreadable or too large")
}
