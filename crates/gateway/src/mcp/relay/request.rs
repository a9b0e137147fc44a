//! One request of the client, from its method to its answer.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use toolbooth::Booth;

use super::call::Origin;
use super::{Outlet, Peer, Relay};
use crate::mcp::message::{
    self, CLIENT_CAPABILITIES, Fault, INTERNAL_ERROR, Message, PROTOCOL_VERSION, WITHHELD,
};
use crate::mcp::upstream::{Cancellation, Sending};
use crate::mcp::{blocking, content};
use crate::random;
use crate::serve::Acting;

/// How long a server has for what the proxy asks by itself. Clients commonly give up after a minute.
pub(super) const PATIENCE: Duration = Duration::from_secs(50);
/// How many items of one server's list are read, and in at most as many pages.
pub(super) const MAX_LISTED: usize = 10_000;

/// Requests whose answers hold no content for the model, or only a catalog.
const PLAIN_METHODS: [&str; 11] = [
    "completion/complete",
    "initialize",
    "logging/setLevel",
    "ping",
    "prompts/list",
    "resources/list",
    "resources/subscribe",
    "resources/templates/list",
    "resources/unsubscribe",
    "server/discover",
    "subscriptions/listen",
];
const CONTENT_METHODS: [&str; 2] = ["prompts/get", "resources/read"];

/// A response, which is the server's own error if it gave one.
pub(super) type Answer = Result<Value, Fault>;

pub(super) struct Request {
    pub(super) relay: Arc<Relay>,
    pub(super) booth: Arc<Booth>,
    pub(super) acting: Acting,
    pub(super) id: Value,
    pub(super) meta: Value,
    pub(super) headers: Option<HeaderMap>,
    pub(super) outlet: Outlet,
    pub(super) cancellation: Cancellation,
    /// While it is held, the client's later messages wait.
    pub(super) turn: Mutex<Option<oneshot::Sender<()>>>,
}

impl Request {
    pub(super) fn new(relay: &Arc<Relay>, mut acting: Acting, outlet: Outlet, body: &Value) -> Self {
        let meta = body.pointer("/params/_meta").cloned().unwrap_or_default();
        let text = |key| meta.get(key).and_then(Value::as_str).map(str::to_owned);
        acting.session = text("toolbooth/session").or(acting.session);
        acting.trace_id = text("traceparent").or(acting.trace_id);
        let (id, headers, cancellation, turn) = Default::default();
        Self {
            relay: relay.clone(),
            booth: (relay.proxy.booth)(),
            acting,
            id,
            meta,
            headers,
            outlet,
            cancellation,
            turn,
        }
    }

    pub(super) async fn answer(&self, method: &str, mut body: Value) -> Answer {
        match method {
            "tools/call" => self.call(body).await,
            "tools/list" => self.list_tools(body).await,
            "tasks/cancel" | "tasks/get" | "tasks/list" | "tasks/result" | "tasks/update" => {
                self.about_task(method, body).await
            }
            _ if PLAIN_METHODS.contains(&method) => {
                let hello = (method == "initialize").then(|| body.clone());
                let mut answer = match self.only_peer() {
                    Some(peer) if hello.is_some() => self.greet(peer, body).await?,
                    Some(peer) => self.forward(peer, &mut body, HeaderMap::new()).await?,
                    None => Box::pin(self.ask_several(method, body)).await?,
                };
                if let Some(hello) = hello.filter(|_| answer.get("result").is_some()) {
                    let name =
                        random::token().map_err(|cause| Fault::new(INTERNAL_ERROR, cause.to_string()))?;
                    let _ = self.relay.hello.set((hello, name));
                }
                self.redact(message::outcome_of(&mut answer)).await;
                answer.get_mut("result").into_iter().for_each(content::keep_private);
                Ok(answer)
            }
            _ if CONTENT_METHODS.contains(&method) || self.booth.policy().relays(method) => {
                if blocking(|| self.booth.store().ensure()).await.is_err() {
                    return Err(Fault::new(WITHHELD, "the store did not answer, so nothing was sent"));
                }
                let (peer, answer) = self.ask_owner(method, body).await?;
                self.conclude(&self.booth, peer, &Origin::of_method(method, &self.acting), answer).await
            }
            _ => Err(Fault::unknown_method()),
        }
    }

    /// Sends the client's request, after which its later messages may follow.
    pub(super) async fn forward(&self, peer: &Peer, body: &mut Value, headers: HeaderMap) -> Answer {
        let turn = self.turn.lock().take();
        self.exchange(peer, body, Sending { headers, cancellation: self.cancellation.clone(), turn }).await
    }

    /// Sends a request, passes on what the server says meanwhile, and returns its answer, which is not yet judged.
    pub(super) async fn exchange(&self, peer: &Peer, body: &mut Value, sending: Sending) -> Answer {
        let talk = async {
            let mut exchange = peer.upstream.ask(body, sending).await?;
            loop {
                match exchange.next().await? {
                    Message::Response { body, .. } => return Ok(body),
                    other => Box::pin(self.pass_from_server(peer.upstream.index(), other)).await,
                }
            }
        };
        let answer = self.relay.closed.run_until_cancelled(talk).await;
        answer.unwrap_or_else(|| {
            Err(Fault::new(INTERNAL_ERROR, "the proxy stopped before the server answered"))
        })
    }

    /// The client's later messages wait for the answer, since they need the session that it begins.
    pub(super) async fn greet(&self, peer: &Peer, mut hello: Value) -> Answer {
        let answer = self.exchange(peer, &mut hello, Sending::default()).await?;
        if answer.get("result").is_some() {
            peer.upstream.greeted(hello, Some(&answer)).await;
        }
        Ok(answer)
    }

    /// All the pages of a list, asked for by the proxy itself. Nothing if the server answers with an error.
    pub(super) async fn whole_list(
        &self,
        peer: &Peer,
        method: &str,
        key: &str,
    ) -> Result<Option<Vec<Value>>, Fault> {
        let mut params = json!({});
        if let Value::Object(mut meta) = self.meta.clone() {
            meta.shift_remove("progressToken");
            message::put(&mut params, "_meta", meta);
        }
        let pages = async {
            let mut items = Vec::new();
            for _ in 0..MAX_LISTED {
                let mut request = message::request(self.relay.own_id(), method, params.clone());
                let mut answer = self.exchange(peer, &mut request, Sending::default()).await?;
                let Some(page) = answer.get_mut("result") else { return Ok(None) };
                items.append(page.get_mut(key).and_then(Value::as_array_mut).unwrap_or(&mut Vec::new()));
                match page.get("nextCursor").filter(|cursor| !cursor.is_null() && items.len() < MAX_LISTED) {
                    Some(cursor) => message::put(&mut params, "cursor", cursor.clone()),
                    None => break,
                }
            }
            items.truncate(MAX_LISTED);
            Ok(Some(items))
        };
        in_time(pages).await
    }

    /// Lets the client's later messages go ahead, since this one will take a while.
    pub(super) fn give_way(&self) {
        self.turn.lock().take();
    }

    pub(super) async fn redact(&self, value: Option<&mut Value>) {
        if let Some(value) = value.filter(|value| value.as_object().is_none_or(|members| !members.is_empty()))
        {
            blocking(|| content::redact(self.booth.policy(), self.acting.principal.role(), value)).await;
        }
    }

    pub(super) fn only_peer(&self) -> Option<&Peer> {
        if let [only] = &*self.relay.peers { Some(only) } else { None }
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.meta.get(PROTOCOL_VERSION).is_some()
    }

    /// What the client has declared of a capability, given as a JSON pointer.
    pub(super) fn capability(&self, pointer: &str) -> Option<&Value> {
        let of_session = || self.relay.hello.get()?.0.pointer("/params/capabilities");
        let declared = if self.is_stateless() { self.meta.get(CLIENT_CAPABILITIES) } else { of_session() };
        declared?.pointer(pointer).filter(|capability| capability.is_object())
    }
}

pub(super) async fn in_time<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let late = |_| {
        Fault::new(INTERNAL_ERROR, format!("the server did not answer within {} seconds", PATIENCE.as_secs()))
    };
    tokio::time::timeout(PATIENCE, work).await.map_err(late)?
}
