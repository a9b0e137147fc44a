//! What passes between one client and its servers, whatever carries it. Each request is a task of its own.

mod call;
mod catalog;
mod from_server;
mod held;
mod request;
mod several;
mod streams;
mod tasks;

use std::collections::{HashMap, HashSet, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::{AbortHandle, JoinHandle};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolbooth::{Booth, InvalidEvent};

use super::blocking;
use super::message::{self, Fault, INTERNAL_ERROR, INVALID_REQUEST, Message, Unreadable};
use super::servers::Server;
use super::upstream::{Cancellation, Inbox, Upstream};
use crate::serve::Acting;
use request::Request;
pub(super) use streams::{Outlet, Turn, Turns};

const MAX_IN_FLIGHT: usize = 4_096;
const CLIENT_NOTIFICATIONS: [&str; 4] = [
    "notifications/initialized",
    "notifications/progress",
    "notifications/roots/list_changed",
    "notifications/tasks/status",
];

/// What all the clients of a front have in common.
pub(super) struct Proxy {
    /// The policy in force, and the store.
    pub(super) booth: Box<dyn Fn() -> Arc<Booth> + Send + Sync>,
    pub(super) servers: Vec<Server>,
    /// How long a held call waits for a reviewer.
    pub(super) wait: Duration,
    /// Whether a server that has stopped is started again.
    pub(super) may_restart: bool,
    /// Cancelled when no call should wait for a person any longer.
    pub(super) stopping: CancellationToken,
    /// Tells the operator.
    pub(super) tell: fn(&str),
}

/// Judges what passes between one client and the servers.
pub(super) struct Relay {
    proxy: Arc<Proxy>,
    /// Whom the client acted for when it came.
    acting: Acting,
    peers: Vec<Peer>,
    /// Where messages go that belong to no request.
    background: Outlet,
    /// The client's `initialize`, and a name for the session that it began.
    hello: OnceLock<(Value, String)>,
    state: Mutex<State>,
    room: Arc<Semaphore>,
    /// The requests that will end by themselves, as a subscription will not.
    pub(super) owed: TaskTracker,
    pub(super) closed: CancellationToken,
}

/// How a message came.
pub(super) struct Arrival {
    pub(super) acting: Acting,
    pub(super) outlet: Outlet,
    /// Those of a stateless HTTP request, which must agree with its arguments.
    pub(super) headers: Option<HeaderMap>,
    /// Its place among the messages of a stream, which reach the server in the order in which they came.
    pub(super) turn: Turn,
}

struct Peer {
    upstream: Upstream,
    catalog: Mutex<Option<Arc<catalog::Catalog>>>,
}

#[derive(Default)]
struct State {
    /// The client's requests, by the JSON text of their ids.
    in_flight: HashMap<String, (JoinHandle<()>, Cancellation)>,
    /// The requests that the client has yet to answer, likewise.
    asked: HashMap<String, Asker>,
    /// Calls that a server has paused to ask the client something, the latest first.
    paused: VecDeque<call::Started>,
    /// The tickets of changed tools that the client will be told of, once they are answered.
    awaited_changes: HashSet<String>,
    /// The resources and templates that each server lists, where there are several.
    claims: Vec<several::Claim>,
    own_ids: u64,
}

enum Asker {
    Proxy(oneshot::Sender<Value>),
    Server { peer: usize, id: Value },
}

impl Relay {
    /// A relay that has seen no message. No server is started until one is needed.
    pub(super) fn new(proxy: Arc<Proxy>, acting: Acting, background: Outlet) -> Arc<Self> {
        let (messages, unrelated) = mpsc::channel(64);
        let is_shared = matches!(background, Outlet::Nowhere);
        let peer = |(index, server): (usize, &Server)| {
            let inbox = Inbox {
                index,
                messages: messages.clone(),
                changes: Arc::default(),
                is_shared,
                tell: proxy.tell,
            };
            Peer {
                upstream: Upstream::new(server.clone(), inbox, proxy.may_restart),
                catalog: Mutex::default(),
            }
        };
        let peers = proxy.servers.iter().enumerate().map(peer).collect();
        let (hello, state, owed, closed) = Default::default();
        let room = Arc::new(Semaphore::new(MAX_IN_FLIGHT));
        let relay = Arc::new(Self { proxy, acting, peers, background, hello, state, room, owed, closed });
        tokio::spawn(relay.closed.clone().run_until_cancelled_owned(relay.clone().pass_unrelated(unrelated)));
        relay
    }

    /// Takes a message from the client, and returns the task that deals with it.
    pub(super) fn accept(self: &Arc<Self>, message: Message, arrival: Arrival) -> Accepted {
        let relay = self.clone();
        match message {
            Message::Request { id, method, body } => self.start(id, method, body, arrival),
            Message::Response { id, body } => {
                // It waits for nothing, since an earlier request may be waiting for it.
                self.spawn(Turn::default(), async move {
                    relay.pass_response(&id, body).await;
                    arrival.turn.come().await;
                })
            }
            Message::Notification { method, mut body } if method == "notifications/cancelled" => {
                let words = body.get_mut("params").map(Value::take).unwrap_or_default();
                let flight =
                    words.get("requestId").and_then(|id| self.state.lock().in_flight.remove(&id.to_string()));
                // The server is told as the request is dropped, if it ever heard of it.
                let task = flight.map(|(task, cancellation)| {
                    let _ = cancellation.set(words);
                    task.abort();
                    task
                });
                self.spawn(arrival.turn, async move { drop(join_all(task).await) })
            }
            Message::Notification { method, body } => {
                self.spawn(arrival.turn, async move { relay.pass_notification(&method, &body).await })
            }
        }
    }

    /// Refuses, on the record, what cannot be read. A server that waits for it is told.
    pub(super) fn refuse(self: &Arc<Self>, unreadable: Unreadable, sent: Vec<u8>, arrival: Arrival) {
        let relay = self.clone();
        self.spawn(arrival.turn, async move {
            let (id, is_response) = (unreadable.id.clone(), unreadable.is_response);
            let error = relay.proxy.refuse(unreadable, &sent).await;
            if is_response { relay.pass_response(&id, error).await } else { arrival.outlet.send(error).await }
        });
    }

    pub(super) fn upstreams(&self) -> impl Iterator<Item = &Upstream> {
        self.peers.iter().map(|peer| &peer.upstream)
    }

    pub(super) fn is_busy(&self) -> bool {
        self.room.available_permits() < MAX_IN_FLIGHT
    }

    /// Stops the servers. The requests that are left get an error, and their calls' outcomes stay unknown.
    pub(super) async fn close(&self) {
        self.closed.cancel();
        join_all(self.upstreams().map(Upstream::close)).await;
    }

    fn start(self: &Arc<Self>, id: Value, method: String, body: Value, arrival: Arrival) -> Accepted {
        let Arrival { acting, outlet, headers, turn } = arrival;
        let (key, mut state) = (id.to_string(), self.state.lock());
        let room = match self.room.clone().try_acquire_owned() {
            Ok(room) if !state.in_flight.contains_key(&key) => room,
            room => {
                let fault = match room {
                    Ok(_) => Fault::new(INVALID_REQUEST, "a request with this id is in flight"),
                    Err(_) => Fault::new(INTERNAL_ERROR, format!("{MAX_IN_FLIGHT} requests are in flight")),
                };
                return self.spawn(turn, async move { outlet.send(fault.answer(&id)).await });
            }
        };
        let owed = (method != "subscriptions/listen").then(|| self.owed.token());
        let mut request = Request { id, headers, ..Request::new(self, acting, outlet, &body) };
        let cancellation = request.cancellation.clone();
        let task = tokio::spawn(async move {
            let _held = (room, owed);
            request.turn = turn.come().await.into();
            let answer = AssertUnwindSafe(request.answer(&method, body)).catch_unwind().await;
            let answer = answer.unwrap_or_else(|_| Err(Fault::new(INTERNAL_ERROR, "the proxy failed")));
            {
                // The id is free before the client can learn that it is.
                let mut state = request.relay.state.lock();
                let key = request.id.to_string();
                if state.in_flight.get(&key).is_some_and(|(_, own)| Arc::ptr_eq(own, &request.cancellation)) {
                    state.in_flight.remove(&key);
                } else if !request.relay.is_shared() {
                    return;
                }
            }
            request.outlet.send(answer.unwrap_or_else(|fault| fault.answer(&request.id))).await;
        });
        let abort = task.abort_handle();
        if !self.is_shared() {
            state.in_flight.insert(key, (task, cancellation));
        }
        Accepted { abort, done: None }
    }

    fn spawn(&self, turn: Turn, work: impl Future<Output = ()> + Send + 'static) -> Accepted {
        let room = self.room.clone().try_acquire_owned();
        Accepted::from(self.owed.spawn(async move {
            let _held = (room, turn.come().await);
            work.await;
        }))
    }

    async fn pass_notification(&self, method: &str, body: &Value) {
        if !method.starts_with("notifications/") {
            self.tell("dropped a request that has no id");
        } else if CLIENT_NOTIFICATIONS.contains(&method) || (self.proxy.booth)().policy().relays(method) {
            join_all(self.upstreams().map(|upstream| upstream.send(body))).await;
        } else {
            self.tell_dropped("client", method);
        }
    }

    async fn pass_response(&self, id: &Value, mut body: Value) {
        let asker = self.state.lock().asked.remove(&id.to_string());
        match asker {
            Some(Asker::Proxy(waiting)) => drop(waiting.send(body)),
            Some(Asker::Server { peer, id }) => {
                message::set(&mut body, "/id", id);
                join_all(self.upstreams().nth(peer).map(|upstream| upstream.send(&body))).await;
            }
            None => {}
        }
    }

    async fn pass_unrelated(self: Arc<Self>, mut messages: mpsc::Receiver<(usize, Message)>) {
        while let Some((peer, message)) = messages.recv().await {
            let request = Request::new(&self, self.acting.clone(), self.background.clone(), &Value::Null);
            request.pass_from_server(peer, message).await;
        }
    }

    fn is_shared(&self) -> bool {
        matches!(self.background, Outlet::Nowhere)
    }

    fn own_id(&self) -> Value {
        let mut state = self.state.lock();
        state.own_ids += 1;
        format!("toolbooth/{}", state.own_ids).into()
    }

    fn tell_dropped(&self, sender: &str, method: &str) {
        let method = method.escape_debug().to_string();
        self.tell(&format!(
            "dropped the {sender}'s {method:.80}, which the policy's `mcp.methods` does not name"
        ));
    }

    fn tell(&self, news: &str) {
        (self.proxy.tell)(news);
    }
}

/// The task that deals with a message.
pub(super) struct Accepted {
    /// Cancels it.
    pub(super) abort: AbortHandle,
    /// For a message that gets no answer: ends once it has been passed on.
    pub(super) done: Option<JoinHandle<()>>,
}

impl From<JoinHandle<()>> for Accepted {
    fn from(task: JoinHandle<()>) -> Self {
        Self { abort: task.abort_handle(), done: Some(task) }
    }
}

impl Proxy {
    /// Records a message that cannot be read, and returns the error that answers it.
    pub(super) async fn refuse(&self, Unreadable { id, code, cause, .. }: Unreadable, sent: &[u8]) -> Value {
        let verdict = blocking(|| (self.booth)().refuse(InvalidEvent(cause), sent)).await;
        Fault::new(code, verdict.reason).answer(&id)
    }
}
