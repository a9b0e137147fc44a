//! Having a call judged, and what happens while it is held: its user is asked, or it waits for a reviewer.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, timeout, timeout_at};
use toolbooth::json::Object;
use toolbooth::review::Status;
use toolbooth::store::{Change, Keep};
use toolbooth::{Body, Booth, Event, Permit, Ruling, Verdict};

use super::catalog::Catalog;
use super::request::Request;
use super::{Asker, Peer};
use crate::html::is_invisible;
use crate::mcp::blocking;
use crate::mcp::message::{self, Fault};
use crate::random;

/// How long a user has to answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(15 * 60);
/// Longer arguments go to a reviewer, since nobody should confirm what they were not shown.
const MAX_SHOWN_BYTES: usize = 32 << 10;
const DOCUMENTS: &str = "mcp-question";
/// The key of our question among `inputRequests`, and the start of our `requestState`.
const CONFIRM: &str = "toolbooth/confirm";
/// The members by which a stateless client takes up a request again.
const RESUMING: [&str; 2] = ["inputResponses", "requestState"];

pub(super) enum Outcome {
    Approved(Box<Permit>),
    Refused(Box<Verdict>),
    /// The result that asks a stateless client's user.
    Question(Value),
}

/// A question that a stateless client has been asked. The client gets only a random name for it, so there is
/// nothing to forge; it is taken out of the store when answered, so it counts once, at any replica.
#[derive(Serialize, Deserialize)]
struct Asked {
    approval_id: String,
    /// A digest of who made which call.
    call: String,
    /// What the call had for its server, of [`RESUMING`].
    for_server: Object,
}

impl Request {
    /// `catalog` is brought up to date whenever the call has waited.
    pub(super) async fn authorize(
        &self,
        peer: &Peer,
        catalog: &mut Arc<Catalog>,
        call: &Event,
        params: &mut Object,
    ) -> Result<Outcome, Fault> {
        let mut has_asked = Box::pin(self.take_answer(call, params)).await;
        let deadline = Instant::now() + self.relay.proxy.wait;
        loop {
            let verdict = match blocking(|| catalog.booth.authorize(call.clone())).await {
                Ruling::Approved(permit) => return Ok(Outcome::Approved(Box::new(permit))),
                Ruling::Denied(verdict) => return Ok(Outcome::Refused(Box::new(verdict))),
                Ruling::Held(verdict) => Box::new(verdict),
            };
            self.give_way();
            let ticket = verdict.approval_id.as_deref().unwrap_or_default();
            let question =
                (verdict.user_may_confirm && !has_asked).then(|| self.question(call, &verdict)).flatten();
            let is_answered = match question {
                Some(question) if self.is_stateless() => {
                    return Ok(self
                        .ask_by_result(question, ticket, call, params)
                        .await
                        .map_or(Outcome::Refused(verdict), Outcome::Question));
                }
                Some(question) => {
                    has_asked = true;
                    Box::pin(self.ask_by_request(question, ticket)).await
                }
                None => {
                    let code = verdict.reason_code;
                    self.relay
                        .tell(&format!("a call is held ({code}); see `toolbooth approvals show {ticket}`"));
                    let waiting = async { timeout_at(deadline, answered(&self.booth, ticket)).await.is_ok() };
                    !has_asked
                        && Instant::now() < deadline
                        && self.unless_stopping(waiting).await == Some(true)
                }
            };
            if !is_answered {
                return Ok(Outcome::Refused(verdict));
            }
            *catalog = self.catalog_for(peer, call.tool().unwrap_or_default()).await?;
        }
    }

    /// The parameters of the elicitation that asks the user, if the client can show one.
    fn question(&self, call: &Event, verdict: &Verdict) -> Option<Value> {
        // An empty capability stands for forms.
        self.capability("/elicitation")
            .filter(|modes| modes.get("form").is_some() || modes.get("url").is_none())?;
        let Body::Call(call) = &call.body else { return None };
        let shown = visible(&format!("Let the agent call {}?\n\n{:#}", call.tool, call.arguments));
        let why = verdict.message_for_user();
        // Some clients accept by themselves a form that asks for nothing.
        let field = json!({ "type": "boolean", "title": "Allow this call" });
        let schema = json!({ "type": "object", "properties": { "allow": field }, "required": ["allow"] });
        (shown.len() <= MAX_SHOWN_BYTES)
            .then(|| json!({ "message": format!("{shown}\n\n{why}"), "requestedSchema": schema }))
    }

    /// Returns whether the ticket has been answered, by the user or by a reviewer who was quicker.
    async fn ask_by_request(&self, question: Value, ticket: &str) -> bool {
        let (id, (sender, response)) = (self.relay.own_id(), oneshot::channel());
        {
            let asked = &mut self.relay.state.lock().asked;
            asked.retain(|_, asker| !matches!(asker, Asker::Proxy(waiting) if waiting.is_closed()));
            asked.insert(id.to_string(), Asker::Proxy(sender));
        }
        self.outlet.send(message::request(id.clone(), "elicitation/create", question)).await;
        let first = async {
            tokio::select! {
                response = response => Some(response.unwrap_or_default()),
                () = answered(&self.booth, ticket) => None,
            }
        };
        match self.unless_stopping(timeout(TIME_TO_ANSWER, first)).await {
            Some(Ok(Some(response))) => self.confirm(ticket, response.get("result")).await,
            other => {
                let params = json!({ "requestId": id });
                self.outlet
                    .send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }))
                    .await;
                matches!(other, Some(Ok(None)))
            }
        }
    }

    async fn ask_by_result(
        &self,
        question: Value,
        ticket: &str,
        call: &Event,
        params: &Object,
    ) -> Option<Value> {
        let for_server = params.iter().filter(|(key, _)| RESUMING.contains(&key.as_str()));
        let for_server = for_server.map(|(key, value)| (key.clone(), value.clone())).collect();
        let asked = Asked { approval_id: ticket.to_owned(), call: digest(call), for_server };
        let (name, until) = (random::token().ok()?, crate::from_now(TIME_TO_ANSWER.try_into().ok()?));
        blocking(|| self.booth.store().put_document(DOCUMENTS, &name, &asked, &Keep::until(until)))
            .await
            .ok()?;
        Some(json!({
            "resultType": "input_required",
            "inputRequests": { CONFIRM: { "method": "elicitation/create", "params": question } },
            "requestState": format!("{CONFIRM}/{name}"),
        }))
    }

    /// Records the answer that a stateless call brings to our question, and returns whether it brought one. With
    /// a state that is not this call's, or is used or too old, the call is taken as new.
    async fn take_answer(&self, call: &Event, params: &mut Object) -> bool {
        let state = params.get("requestState").and_then(Value::as_str);
        let Some(name) =
            state.and_then(|state| Some(state.strip_prefix(CONFIRM)?.strip_prefix('/')?.to_owned()))
        else {
            return false;
        };
        let [responses, _] = RESUMING.map(|key| params.shift_remove(key));
        let taken = blocking(|| {
            self.booth.store().edit(|edit| {
                let asked = edit.get::<Asked>(DOCUMENTS, &name)?.filter(|asked| asked.call == digest(call));
                asked.map(|asked| edit.delete(DOCUMENTS, &name).map(|_| asked)).transpose()
            })
        });
        let Ok(Some(asked)) = taken.await else { return false };
        params.extend(asked.for_server);
        self.confirm(&asked.approval_id, responses.as_ref().and_then(|responses| responses.get(CONFIRM)))
            .await;
        true
    }

    /// Returns whether the elicitation's result was a yes or a no, and has been recorded. Closing the form is neither.
    async fn confirm(&self, ticket: &str, result: Option<&Value>) -> bool {
        let part = |pointer| result.and_then(|result| result.pointer(pointer));
        let approves = match (
            part("/action").and_then(Value::as_str),
            part("/content/allow").and_then(Value::as_bool),
        ) {
            (Some("accept"), Some(allows)) => allows,
            (Some("decline"), _) => false,
            _ => return false,
        };
        blocking(|| self.booth.confirm(ticket, &self.acting.principal, approves)).await.is_ok()
    }

    async fn unless_stopping<T>(&self, waiting: impl Future<Output = T>) -> Option<T> {
        let waiting = self.relay.closed.run_until_cancelled(waiting);
        self.relay.proxy.stopping.run_until_cancelled(waiting).await.flatten()
    }
}

/// Returns once the ticket is no longer pending, whichever process has answered it.
pub(super) async fn answered(booth: &Booth, ticket: &str) {
    let changed = Arc::new(Notify::new());
    let waker = changed.clone();
    let wake = move |change| {
        if matches!(change, Change::Tickets) {
            waker.notify_one();
        }
    };
    let _watch = blocking(|| booth.store().watch(wake)).await;
    while !blocking(|| booth.store().ticket(ticket))
        .await
        .is_ok_and(|ticket| ticket.status != Status::Pending)
    {
        changed.notified().await;
    }
}

fn digest(event: &Event) -> String {
    let arguments = if let Body::Call(call) = &event.body { Some(&call.arguments) } else { None };
    let mut call = json!([event.principal, event.session, event.tool(), arguments]);
    call.sort_all_objects();
    blake3::hash(call.to_string().as_bytes()).to_hex().to_string()
}

/// `text` with the characters that show as nothing, or reorder what is around them, written out.
fn visible(text: &str) -> String {
    text.chars().map(|c| if is_invisible(c) { c.escape_unicode().to_string() } else { c.into() }).collect()
}
