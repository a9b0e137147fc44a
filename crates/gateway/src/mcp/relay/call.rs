//! A call of a tool, and the judging of whatever content comes back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbooth::json::Object;
use toolbooth::{Body, Booth, Event, InvalidEvent, Permit, ToolResult, Verdict};

use super::catalog::Catalog;
use super::held::Outcome;
use super::request::{Answer, Request};
use super::{MAX_IN_FLIGHT, Peer};
use crate::mcp::content::Slots;
use crate::mcp::message::{self, Fault, INVALID_PARAMS, WITHHELD};
use crate::mcp::{blocking, tools};
use crate::serve::Acting;
use crate::terms;

/// A call that is taken up again later than this is judged anew.
const MAX_PAUSE: Duration = Duration::from_secs(15 * 60);

/// What a result is the result of. It is stored for as long as a task runs.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Origin {
    /// Content that comes by another way than a tool is judged as a result of a tool with the method's name.
    tool: String,
    /// Present exactly for a call.
    call_id: Option<String>,
    session: Option<String>,
    is_cut: bool,
    /// What the agent must be told beside the result, since it is not of the call that it sent.
    notice: Option<String>,
}

/// A call that has been approved.
pub(super) struct Started {
    origin: Origin,
    /// The name and arguments as the client sent them, and the arguments that were approved.
    sent: (String, Value),
    approved: Value,
    time: Instant,
}

impl Origin {
    pub(super) fn of_method(method: &str, acting: &Acting) -> Self {
        Self { tool: method.to_owned(), session: acting.session.clone(), ..Self::default() }
    }

    pub(super) fn is_call(&self) -> bool {
        self.call_id.is_some()
    }
}

impl Request {
    pub(super) async fn call(&self, mut body: Value) -> Answer {
        let mut no_params = Object::new();
        let params = body.get_mut("params").and_then(Value::as_object_mut).unwrap_or(&mut no_params);
        let wants_task = !self.is_stateless() && params.get("task").is_some_and(Value::is_object);
        let arguments = params.get("arguments").cloned().unwrap_or_default();
        let mut event = match tools::call_event(params) {
            Ok(call) => self.acting.event(call.body),
            Err(invalid) => {
                return self.refusal(&blocking(|| self.booth.refuse(invalid, b"")).await, wants_task);
            }
        };
        let sent = (event.tool().unwrap_or_default().to_owned(), arguments);
        let Some((peer, own_name)) = self.owner_of_name(&sent.0) else {
            let cause =
                InvalidEvent("no server has this tool; a tool's name starts with its server's".into());
            let verdict = blocking(|| self.booth.refuse(cause, sent.0.as_bytes())).await;
            return Err(Fault::new(INVALID_PARAMS, verdict.reason));
        };
        params.insert("name".into(), own_name.into());
        let mut catalog = self.catalog_for(peer, &sent.0).await?;
        if let Some((headers, marks)) =
            self.headers.as_ref().and_then(|headers| Some((headers, catalog.marks(&sent.0)?)))
        {
            marks.check(&sent.1, headers)?;
        }

        let started = match self.resume(params, &sent) {
            Some(started) => started,
            None => {
                let call_id = toolbooth::store::new_id();
                if let Body::Call(call) = &mut event.body {
                    call.call_id = Some(call_id.clone());
                }
                match self.authorize(peer, &mut catalog, &event, params).await? {
                    Outcome::Approved(permit) => self.start(&catalog, *permit, call_id, sent),
                    Outcome::Refused(verdict) => return self.refusal(&verdict, wants_task),
                    Outcome::Question(result) => return Ok(message::answer(&self.id, result)),
                }
            }
        };
        params.insert("arguments".into(), started.approved.clone());
        let marks = (self.is_stateless() && !peer.upstream.server.is_command())
            .then(|| catalog.marks(&started.sent.0));
        let headers = marks.flatten().map_or_else(HeaderMap::new, |marks| marks.headers(&started.approved));
        let answer = self.forward(peer, &mut body, headers).await?;
        if wants_task && answer.pointer("/result/task/taskId").is_some() {
            return self.begin_task(peer, &started.origin, answer).await;
        }
        let is_paused = is_of_type(&answer, "input_required");
        let answer = self.conclude(&catalog.booth, peer, &started.origin, answer).await;
        if is_paused {
            let paused = &mut self.relay.state.lock().paused;
            paused.retain(|call| call.time.elapsed() < MAX_PAUSE);
            paused.truncate(MAX_IN_FLIGHT);
            paused.push_front(Started { time: Instant::now(), ..started });
        }
        answer
    }

    /// Judges the answer to a request for content, which may be a question or a task in place of the content.
    pub(super) async fn conclude(
        &self,
        booth: &Booth,
        peer: &Peer,
        origin: &Origin,
        mut answer: Value,
    ) -> Answer {
        if is_of_type(&answer, "task") {
            return Box::pin(self.begin_task(peer, origin, answer)).await;
        } else if is_of_type(&answer, "input_required") {
            Box::pin(self.judge_pause(answer.get_mut("result"))).await?;
            return Ok(answer);
        }
        let is_error = answer.get("error").is_some();
        let Some(outcome) = message::outcome_of(&mut answer) else { return Ok(answer) };
        match self.judge(booth, origin, outcome, is_error).await {
            Ok(()) => Ok(answer),
            Err(withheld) if origin.is_call() => self.refusal(&withheld, false),
            Err(withheld) => Err(Fault::new(WITHHELD, withheld.message)),
        }
    }

    /// Has content cut, masked and screened where it stands. If it is withheld, what is left must not be passed on.
    pub(super) async fn judge(
        &self,
        booth: &Booth,
        origin: &Origin,
        outcome: &mut Value,
        is_error: bool,
    ) -> Result<(), Box<Verdict>> {
        let is_error = is_error || outcome.get("isError").is_some_and(|flag| flag == true);
        let Origin { tool, call_id, session, is_cut, notice } = origin.clone();
        blocking(|| {
            let (slots, content, attachments) = Slots::take(outcome, is_cut);
            let result = ToolResult { tool, call_id, content, attachments, is_error };
            let passed = booth.pass(Event { session, ..self.acting.event(Body::Result(result)) });
            if !passed.verdict.is_approved() {
                return Err(Box::new(passed.verdict));
            }
            slots.put_back(outcome, passed);
            if let Some(blocks) = outcome.get_mut("content").and_then(Value::as_array_mut) {
                blocks.extend(notice.map(|notice| json!({ "type": "text", "text": notice })));
            }
            Ok(())
        })
        .await
    }

    /// The call that this one takes up again, so that all its rounds count once.
    fn resume(&self, params: &Object, sent: &(String, Value)) -> Option<Started> {
        let is_resumed = params.contains_key("inputResponses") || params.contains_key("requestState");
        let is_same = |call: &Started| {
            call.sent == *sent
                && call.origin.session == self.acting.session
                && call.time.elapsed() < MAX_PAUSE
        };
        let paused = &mut self.relay.state.lock().paused;
        paused.remove(paused.iter().position(is_same).filter(|_| is_resumed)?)
    }

    fn start(
        &self,
        catalog: &Arc<Catalog>,
        permit: Permit,
        call_id: String,
        sent: (String, Value),
    ) -> Started {
        let terms = catalog.booth.policy().terms(self.acting.principal.role(), permit.tool());
        let origin = Origin {
            call_id: Some(call_id),
            is_cut: terms.is_some_and(|terms| terms.is_minimized),
            notice: permit.verdict().is_edited.then(|| format!("toolbooth: {}", permit.verdict().message)),
            ..Origin::of_method(permit.tool(), &self.acting)
        };
        // The result finds its call by the id, since a task's may reach another process.
        let (approved, _) = permit.start();
        Started { origin, sent, approved, time: Instant::now() }
    }

    /// A client that has asked for a task takes only a task or an error.
    fn refusal(&self, verdict: &Verdict, wants_task: bool) -> Answer {
        if wants_task {
            let notice = terms::notice(verdict);
            return Err(
                Fault::new(WITHHELD, notice.trim_start_matches("toolbooth: ")).with(tools::about(verdict))
            );
        }
        Ok(message::answer(&self.id, tools::refusal(verdict, self.is_stateless())))
    }
}

fn is_of_type(answer: &Value, kind: &str) -> bool {
    answer.pointer("/result/resultType").is_some_and(|found| found == kind)
}
