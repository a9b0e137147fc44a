//! What a server sends by itself: notifications, and questions for the client.

use futures_util::future::join_all;
use serde_json::Value;
use toolbooth::json::Object;

use super::call::Origin;
use super::request::Request;
use super::{Asker, MAX_IN_FLIGHT};
use crate::mcp::message::{self, Fault, INTERNAL_ERROR, METHOD_NOT_FOUND, Message, WITHHELD};

/// Those that hold no content for the model. A server asks about tasks when the client runs one for it.
const PLAIN_QUESTIONS: [&str; 7] =
    ["elicitation/create", "ping", "roots/list", "tasks/cancel", "tasks/get", "tasks/list", "tasks/result"];
const PLAIN_NOTIFICATIONS: [&str; 8] = [
    "notifications/elicitation/complete",
    "notifications/message",
    "notifications/progress",
    "notifications/prompts/list_changed",
    "notifications/resources/list_changed",
    "notifications/resources/updated",
    "notifications/subscriptions/acknowledged",
    "notifications/tools/list_changed",
];

impl Request {
    pub(super) async fn pass_from_server(&self, peer: usize, message: Message) {
        match message {
            Message::Request { id, method, mut body } => {
                match self.admit_question(peer, &id, &method, &mut body).await {
                    Ok(()) => self.outlet.send(body).await,
                    Err(fault) => {
                        let error = fault.answer(&id);
                        join_all(self.relay.upstreams().nth(peer).map(|upstream| upstream.send(&error)))
                            .await;
                    }
                }
            }
            Message::Notification { method, mut body } => {
                if self.admit_notification(peer, &method, body.get_mut("params")).await {
                    self.outlet.send(body).await;
                }
            }
            Message::Response { .. } => {}
        }
    }

    /// A result that asks the client something before the request can go on. Nothing else in it is passed.
    pub(super) async fn judge_pause(&self, result: Option<&mut Value>) -> Result<(), Fault> {
        let Some(result) = result.and_then(Value::as_object_mut) else { return Ok(()) };
        result.retain(|key, _| matches!(&**key, "resultType" | "inputRequests" | "requestState" | "_meta"));
        self.redact(result.get_mut("_meta")).await;
        self.judge_questions(result.get_mut("inputRequests")).await
    }

    /// Each of `inputRequests` is treated like a request of the server.
    pub(super) async fn judge_questions(&self, questions: Option<&mut Value>) -> Result<(), Fault> {
        let Some(questions) = questions.filter(|questions| !questions.is_null()) else { return Ok(()) };
        let not_a_map = || Fault::new(INTERNAL_ERROR, "the server's `inputRequests` is not an object");
        for question in questions.as_object_mut().map(Object::values_mut).ok_or_else(not_a_map)? {
            let method = question.get("method").and_then(Value::as_str).unwrap_or_default().to_owned();
            if let Some(members) = question.as_object_mut() {
                members.retain(|key, _| key == "method" || key == "params");
            }
            self.judge_question(&method, question.get_mut("params")).await?;
        }
        Ok(())
    }

    async fn admit_question(
        &self,
        peer: usize,
        id: &Value,
        method: &str,
        body: &mut Value,
    ) -> Result<(), Fault> {
        if self.relay.is_shared() {
            return Err(Fault::new(METHOD_NOT_FOUND, "a stateless client takes no requests"));
        }
        self.judge_question(method, body.get_mut("params")).await?;
        let spare = self.relay.own_id();
        let asked = &mut self.relay.state.lock().asked;
        if asked.len() >= MAX_IN_FLIGHT {
            return Err(Fault::new(
                INTERNAL_ERROR,
                format!("the client has left {MAX_IN_FLIGHT} requests unanswered"),
            ));
        }
        // No server may take an id of ours, and with it the user's answer to our question.
        let is_taken =
            asked.contains_key(&id.to_string()) || id.as_str().is_some_and(|id| id.starts_with("toolbooth/"));
        let shown = if is_taken { spare } else { id.clone() };
        asked.insert(shown.to_string(), Asker::Server { peer, id: id.clone() });
        message::set(body, "/id", shown);
        Ok(())
    }

    async fn admit_notification(&self, peer: usize, method: &str, mut params: Option<&mut Value>) -> bool {
        match method {
            "notifications/tasks" | "notifications/tasks/status" => {
                return self.admit_task_news(peer, params).await;
            }
            // For several servers the proxy has acknowledged by itself.
            "notifications/subscriptions/acknowledged" if self.only_peer().is_none() => return false,
            "notifications/cancelled" => {
                let Some(id) = params.as_deref_mut().and_then(|params| params.get_mut("requestId")) else {
                    return false;
                };
                let Some(shown) = self.withdraw(peer, id) else { return false };
                *id = shown;
            }
            _ if PLAIN_NOTIFICATIONS.contains(&method) => {}
            _ if self.booth.policy().relays(method) => {
                return self.judge_as_result(method, params).await.is_ok();
            }
            _ => {
                self.relay.tell_dropped("server", method);
                return false;
            }
        }
        self.redact(params).await;
        true
    }

    /// Forgets a server's question, and returns the id under which the client knows it.
    fn withdraw(&self, server: usize, own_id: &Value) -> Option<Value> {
        let is_meant = |_: &String, asker: &mut Asker| matches!(asker, Asker::Server { peer, id } if *peer == server && id == own_id);
        let (shown, _) = self.relay.state.lock().asked.extract_if(is_meant).next()?;
        serde_json::from_str(&shown).ok()
    }

    async fn judge_question(&self, method: &str, params: Option<&mut Value>) -> Result<(), Fault> {
        if PLAIN_QUESTIONS.contains(&method) {
            self.redact(params).await;
            Ok(())
        } else if method == "sampling/createMessage" || self.booth.policy().relays(method) {
            self.judge_as_result(method, params).await
        } else {
            Err(Fault::unknown_method())
        }
    }

    async fn judge_as_result(&self, method: &str, params: Option<&mut Value>) -> Result<(), Fault> {
        let Some(params) = params else { return Ok(()) };
        let judged = self.judge(&self.booth, &Origin::of_method(method, &self.acting), params, false).await;
        judged.map_err(|withheld| Fault::new(WITHHELD, withheld.message))
    }
}
