//! The proxy's state, with no transport: a message in, messages out.

mod listing;

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde_json::{Value, json};
use toolbooth::json::Object;
use toolbooth::{
    Body, Booth, Event, InvalidEvent, Principal, RiskLevel, Ruling, Running, ToolDefinition, ToolResult,
};

use super::content::Slots;
use super::message::{
    self, INTERNAL_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, Message, Unreadable, WITHHELD,
};
use super::tools;

const MAX_IN_FLIGHT: usize = 4_096;
const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";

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
const PLAIN_SERVER_METHODS: [&str; 3] = ["elicitation/create", "ping", "roots/list"];

/// Whom the proxy's client acts for.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// The principal of every event.
    pub principal: Principal,
    /// The session, unless a request names one in `_meta["toolbooth/session"]`.
    pub session: Option<String>,
    /// The risk level of every event.
    pub risk_level: RiskLevel,
    /// Attributes for rules.
    pub context: Object,
}

/// A message to send, or something to tell the operator.
#[derive(Debug)]
#[expect(missing_docs, reason = "each is named for where it goes")]
pub enum Outgoing {
    ToClient(Value),
    ToServer(Value),
    ToOperator(String),
}

/// Judges what passes between one client and one server.
pub struct Relay {
    booth: Booth,
    caller: Caller,
    listed: BTreeMap<String, ToolDefinition>,
    listing: Listing,
    /// By the JSON text of the request's id.
    in_flight: HashMap<String, (Value, Awaited)>,
    /// Calls that the server has paused to ask the client something.
    paused: VecDeque<StartedCall>,
    own_requests: u64,
    out: Vec<Outgoing>,
}

/// A call is judged against the server's whole list of tools, whether or not the client asked for it.
enum Listing {
    Unknown,
    /// We have asked for it, and these calls wait.
    Asked(Vec<(Value, Value)>),
    Known,
}

enum Awaited {
    Plain,
    Tools { is_first_page: bool },
    OwnTools { meta: Value, pages: usize },
    Call(Box<StartedCall>),
    Content { method: String, meta: Value },
}

struct StartedCall {
    running: Running,
    /// The name and arguments as the client sent them, and the arguments that were approved.
    sent: (Option<Value>, Option<Value>),
    approved: Value,
    is_cut: bool,
    is_modern: bool,
    /// What the agent must be told beside the result, since it is not of the call that it sent.
    notice: Option<String>,
}

impl Relay {
    /// A relay that has seen no message.
    pub fn new(booth: Booth, caller: Caller) -> Self {
        let (listed, in_flight, paused, out) = Default::default();
        Self { booth, caller, listed, listing: Listing::Unknown, in_flight, paused, own_requests: 0, out }
    }

    /// Takes a message from the client.
    pub fn from_client(&mut self, line: &[u8]) -> Vec<Outgoing> {
        match Message::parse(line) {
            Ok(Message::Request { id, method, body }) => self.request(id, &method, body),
            Ok(Message::Notification { method, body }) if method.starts_with("notifications/") => {
                self.notification(&method, body)
            }
            Ok(Message::Notification { .. }) => self.tell("dropped a request that has no id".into()),
            Ok(Message::Response { body, .. }) => self.out.push(Outgoing::ToServer(body)),
            Err(Unreadable { id, is_response, code, cause }) => {
                let verdict = self.booth.refuse(InvalidEvent(cause), line);
                let error = message::error(&id, code, &verdict.reason);
                self.out.push(if is_response {
                    Outgoing::ToServer(error)
                } else {
                    Outgoing::ToClient(error)
                });
            }
        }
        std::mem::take(&mut self.out)
    }

    /// Takes a message from the server.
    pub fn from_server(&mut self, line: &[u8]) -> Vec<Outgoing> {
        match Message::parse(&message::without_lone_surrogates(line)) {
            Ok(Message::Response { id, body }) => self.response(&id, body),
            Ok(Message::Request { id, method, body }) => self.server_request(&id, &method, body),
            Ok(Message::Notification { method, mut body }) => {
                self.redact(&mut body);
                if method == "notifications/tools/list_changed" && matches!(self.listing, Listing::Known) {
                    self.listing = Listing::Unknown;
                }
                self.out
                    .extend((!method.starts_with("notifications/tasks")).then_some(Outgoing::ToClient(body)));
            }
            Err(Unreadable { id, is_response, .. }) => {
                self.tell("dropped a line from the server that is not a readable JSON-RPC message".into());
                if is_response {
                    self.response(
                        &id,
                        message::error(&id, INTERNAL_ERROR, "the server's answer is unreadable or too large"),
                    );
                }
            }
        }
        std::mem::take(&mut self.out)
    }

    /// Answers what is still in flight when the server has gone. Those calls' outcomes stay unknown.
    pub fn server_closed(&mut self) -> Vec<Outgoing> {
        let mut ids: Vec<Value> = self
            .in_flight
            .drain()
            .filter(|(_, (_, each))| !matches!(each, Awaited::OwnTools { .. }))
            .map(|(_, (id, _))| id)
            .collect();
        if let Listing::Asked(waiting) = std::mem::replace(&mut self.listing, Listing::Unknown) {
            ids.extend(waiting.into_iter().map(|(id, _)| id));
        }
        ids.iter()
            .map(|id| {
                Outgoing::ToClient(message::error(
                    id,
                    INTERNAL_ERROR,
                    "the server stopped before it answered",
                ))
            })
            .collect()
    }

    /// Whether the server owes an answer to anything but a subscription.
    pub fn is_waiting(&self) -> bool {
        matches!(self.listing, Listing::Asked(_))
            || self.in_flight.values().any(|(_, each)| !matches!(each, Awaited::Plain))
    }

    fn request(&mut self, id: Value, method: &str, mut body: Value) {
        let waiting = if let Listing::Asked(waiting) = &self.listing { waiting.as_slice() } else { &[] };
        if self.in_flight.contains_key(&id.to_string()) || waiting.iter().any(|(other, _)| *other == id) {
            return self.answer(message::error(&id, INVALID_REQUEST, "a request with this id is in flight"));
        } else if self.in_flight.len() + waiting.len() >= MAX_IN_FLIGHT {
            return self.answer(message::error(
                &id,
                INTERNAL_ERROR,
                &format!("{MAX_IN_FLIGHT} requests are in flight"),
            ));
        }
        decline_tasks(&mut body);
        let meta = body.pointer("/params/_meta").cloned().unwrap_or_default();
        let awaited = match (method, &mut self.listing) {
            ("tools/call", Listing::Known) => return self.call(id, body),
            ("tools/call", Listing::Asked(waiting)) => return waiting.push((id, body)),
            ("tools/call", Listing::Unknown) => {
                self.listing = Listing::Asked(vec![(id, body)]);
                return self.ask_for_tools(meta, None, 0);
            }
            ("tools/list", _) => {
                Awaited::Tools { is_first_page: body.pointer("/params/cursor").is_none_or(Value::is_null) }
            }
            _ if PLAIN_METHODS.contains(&method) => Awaited::Plain,
            _ if CONTENT_METHODS.contains(&method) || self.booth.policy().relays(method) => {
                if self.booth.store().ensure().is_err() {
                    return self.answer(message::error(
                        &id,
                        WITHHELD,
                        "the store did not answer, so nothing was sent",
                    ));
                }
                Awaited::Content { method: method.to_owned(), meta }
            }
            _ => {
                return self.answer(message::error(
                    &id,
                    METHOD_NOT_FOUND,
                    "the policy's `mcp.methods` does not name this method",
                ));
            }
        };
        self.forward(id, awaited, body);
    }

    fn notification(&mut self, method: &str, body: Value) {
        if let Some(id) = body.pointer("/params/requestId").filter(|_| method == "notifications/cancelled") {
            // A server need not answer what was cancelled. If it does, the answer is dropped as unasked for.
            self.in_flight.remove(&id.to_string());
            if let Listing::Asked(waiting) = &mut self.listing {
                waiting.retain(|(other, _)| other != id);
            }
        }
        self.out.push(Outgoing::ToServer(body));
    }

    fn call(&mut self, id: Value, mut body: Value) {
        let mut no_params = Object::new();
        let params = body.get_mut("params").and_then(Value::as_object_mut).unwrap_or(&mut no_params);
        let meta = params.get("_meta").cloned().unwrap_or_default();
        let is_modern = meta.get(PROTOCOL_VERSION).is_some();
        let sent = (params.get("name").cloned(), params.get("arguments").cloned());
        let is_resumed = params.contains_key("inputResponses") || params.contains_key("requestState");
        let paused = self.paused.iter().position(|call| is_resumed && call.sent == sent);
        let started = match tools::call_event(params) {
            Err(invalid) => Err(self.booth.refuse(invalid, b"")),
            Ok(event) => match paused.and_then(|index| self.paused.remove(index)) {
                Some(resumed) => Ok(resumed),
                None => self.start(event, &meta, sent),
            },
        };
        match started {
            Ok(started) => {
                params.insert("arguments".into(), started.approved.clone());
                self.forward(id, Awaited::Call(Box::new(StartedCall { is_modern, ..started })), body);
            }
            Err(verdict) => self.answer(tools::refusal(&id, &verdict, is_modern)),
        }
    }

    #[expect(clippy::result_large_err, reason = "it is matched at once")]
    fn start(
        &mut self,
        call: Event,
        meta: &Value,
        sent: (Option<Value>, Option<Value>),
    ) -> Result<StartedCall, toolbooth::Verdict> {
        match self.booth.authorize(self.event(call.body, meta)) {
            Ruling::Approved(permit) => {
                let is_cut = self
                    .booth
                    .policy()
                    .terms(self.caller.principal.role(), permit.tool())
                    .is_some_and(|terms| terms.is_minimized);
                let notice =
                    permit.verdict().is_edited.then(|| format!("toolbooth: {}", permit.verdict().message));
                let (approved, running) = permit.start();
                Ok(StartedCall { running, sent, approved, is_cut, is_modern: false, notice })
            }
            Ruling::Held(verdict) => {
                let id = verdict.approval_id.as_deref().unwrap_or_default();
                self.tell(format!(
                    "a call is held ({}); see `toolbooth approvals show {id}`",
                    verdict.reason_code
                ));
                Err(verdict)
            }
            Ruling::Denied(verdict) => Err(verdict),
        }
    }

    fn response(&mut self, id: &Value, mut body: Value) {
        // An answer to nothing that we know of has not been judged, yet a lenient client might match it.
        let Some((_, awaited)) = self.in_flight.remove(&id.to_string()) else { return };
        let is_paused = body.pointer("/result/resultType").is_some_and(|kind| kind == "input_required");
        match awaited {
            Awaited::OwnTools { meta, pages } => return self.own_tools(&body, meta, pages),
            Awaited::Plain => {
                body.get_mut("result").into_iter().for_each(decline_tasks);
                self.redact(&mut body);
            }
            Awaited::Tools { is_first_page } => self.list_tools(&mut body, is_first_page),
            Awaited::Call(call) if is_paused => {
                self.paused.truncate(MAX_IN_FLIGHT);
                self.paused.push_front(*call);
                body = self.question(id, body);
            }
            Awaited::Content { .. } if is_paused => body = self.question(id, body),
            Awaited::Call(call) => {
                let is_error = body.get("error").is_some()
                    || body.pointer("/result/isError").is_some_and(|flag| flag == true);
                if let Some(outcome) = outcome_of(&mut body) {
                    let (slots, content, attachments) = Slots::take(outcome, call.is_cut);
                    match call.running.finish(content, attachments, is_error) {
                        passed if passed.verdict.is_approved() => slots.put_back(outcome, passed),
                        withheld => body = tools::refusal(id, &withheld.verdict, call.is_modern),
                    }
                }
                if let Some(blocks) = body.pointer_mut("/result/content").and_then(Value::as_array_mut) {
                    blocks.extend(call.notice.map(|notice| json!({ "type": "text", "text": notice })));
                }
            }
            Awaited::Content { method, meta } => {
                if let Some(Err(why)) =
                    outcome_of(&mut body).map(|outcome| self.judge_content(&method, outcome, &meta))
                {
                    body = message::error(id, WITHHELD, &why);
                }
            }
        }
        self.answer(body);
    }

    fn server_request(&mut self, id: &Value, method: &str, mut body: Value) {
        let params = body.get_mut("params");
        match self.judge_question(method, params) {
            Ok(()) => self.answer(body),
            Err((code, why)) => self.out.push(Outgoing::ToServer(message::error(id, code, &why))),
        }
    }

    /// A result that asks the client something before the request can go on. Nothing else in it is passed.
    fn question(&mut self, id: &Value, mut body: Value) -> Value {
        let Some(result) = body.get_mut("result").and_then(Value::as_object_mut) else { return body };
        result.retain(|key, _| matches!(&**key, "resultType" | "inputRequests" | "requestState" | "_meta"));
        for request in result
            .get_mut("inputRequests")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(Object::values_mut)
        {
            let method = request.get("method").and_then(Value::as_str).unwrap_or_default().to_owned();
            if let Err((code, why)) = self.judge_question(&method, request.get_mut("params")) {
                return message::error(id, code, &why);
            }
        }
        body
    }

    fn judge_question(&mut self, method: &str, params: Option<&mut Value>) -> Result<(), (i32, String)> {
        if PLAIN_SERVER_METHODS.contains(&method) {
            params.into_iter().for_each(|params| self.redact(params));
            return Ok(());
        } else if method != "sampling/createMessage" && !self.booth.policy().relays(method) {
            return Err((METHOD_NOT_FOUND, "the policy's `mcp.methods` does not name this method".into()));
        }
        params
            .map_or(Ok(()), |params| self.judge_content(method, params, &Value::Null))
            .map_err(|why| (WITHHELD, why))
    }

    /// Content that comes by another way than a tool is judged as a result of a tool with the method's name.
    fn judge_content(&mut self, method: &str, value: &mut Value, meta: &Value) -> Result<(), String> {
        let (slots, content, attachments) = Slots::take(value, false);
        let result = ToolResult { tool: method.to_owned(), content, attachments, ..ToolResult::default() };
        match self.booth.pass(self.event(Body::Result(result), meta)) {
            passed if passed.verdict.is_approved() => slots.put_back(value, passed),
            withheld => return Err(withheld.verdict.message),
        }
        Ok(())
    }

    /// Masks and screens the words with which a server describes things and reports on its work. Names and
    /// addresses stay, since the client sends them back.
    fn redact(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact(item)),
            Value::Object(members) => {
                for (key, member) in members {
                    if !matches!(
                        &**key,
                        "description" | "title" | "instructions" | "message" | "data" | "values"
                    ) {
                        self.redact(member);
                    } else if let Some(redacted) =
                        toolbooth::scan::redact(self.booth.policy(), self.caller.principal.role(), member)
                    {
                        *member = redacted;
                    }
                }
            }
            _ => {}
        }
    }

    fn event(&self, body: Body, meta: &Value) -> Event {
        let Caller { principal, session, risk_level, context } = self.caller.clone();
        let text = |key| meta.get(key).and_then(Value::as_str).map(str::to_owned);
        Event {
            principal,
            risk_level,
            context,
            session: text("toolbooth/session").or(session),
            trace_id: text("traceparent"),
            ..Event::new(body)
        }
    }

    fn forward(&mut self, id: Value, awaited: Awaited, request: Value) {
        self.in_flight.insert(id.to_string(), (id, awaited));
        self.out.push(Outgoing::ToServer(request));
    }

    fn answer(&mut self, message: Value) {
        self.out.push(Outgoing::ToClient(message));
    }

    fn tell(&mut self, news: String) {
        self.out.push(Outgoing::ToOperator(news));
    }
}

fn outcome_of(response: &mut Value) -> Option<&mut Value> {
    let key = if response.get("error").is_some() { "error" } else { "result" };
    response.get_mut(key)
}

/// A task's output would come by a later request, apart from its call. Both sides are told that there are none.
fn decline_tasks(message: &mut Value) {
    const EXTENSION: &str = "io.modelcontextprotocol/tasks";
    let places = [
        ("/params", "task"),
        ("/params/capabilities", "tasks"),
        ("/params/capabilities/extensions", EXTENSION),
        ("/params/_meta/io.modelcontextprotocol~1clientCapabilities/extensions", EXTENSION),
        ("/capabilities", "tasks"),
        ("/capabilities/extensions", EXTENSION),
    ];
    for (pointer, key) in places {
        message.pointer_mut(pointer).and_then(Value::as_object_mut).map(|members| members.shift_remove(key));
    }
}
