//! Tasks: a request's content that comes by a later request, and is judged as the result of the first.
//!
//! The store remembers whose each task is, so it can be followed after a restart or at another replica, and by
//! nobody else, though all clients reach the server with the same credentials.

use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use toolbooth::store::Keep;

use super::Peer;
use super::call::Origin;
use super::request::{Answer, Request};
use crate::mcp::message::{
    self, Fault, INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, MISSING_CAPABILITY, WITHHELD,
};
use crate::mcp::{blocking, tools};

const DOCUMENTS: &str = "mcp-task";
const REMEMBERED: SignedDuration = SignedDuration::from_hours(7 * 24);
const EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// The members that say how a task stands, in either revision.
const STATE: [&str; 11] = [
    "_meta",
    "createdAt",
    "lastUpdatedAt",
    "pollInterval",
    "pollIntervalMs",
    "resultType",
    "status",
    "statusMessage",
    "taskId",
    "ttl",
    "ttlMs",
];

impl Request {
    /// Takes an answer that is a task. The older revisions wrap it in `task`.
    pub(super) async fn begin_task(&self, peer: &Peer, origin: &Origin, mut answer: Value) -> Answer {
        let is_wrapped = !self.is_stateless() && answer.pointer("/result/task").is_some();
        if let Some(result) = answer.get_mut("result").and_then(Value::as_object_mut).filter(|_| is_wrapped) {
            result.retain(|key, _| key == "task" || key == "_meta");
            self.redact(result.get_mut("_meta")).await;
        }
        let task = answer.pointer_mut(if is_wrapped { "/result/task" } else { "/result" });
        let (key, task) = task
            .and_then(|task| Some((self.key(peer, task)?, task)))
            .ok_or_else(|| Fault::new(INTERNAL_ERROR, "the server's task has no id"))?;
        let keep = Keep::until(Timestamp::now().checked_add(REMEMBERED).unwrap_or(Timestamp::MAX));
        blocking(|| self.booth.store().put_document(DOCUMENTS, &key, origin, &keep))
            .await
            .map_err(|_| unavailable())?;
        self.judge_task(origin, task).await?;
        Ok(answer)
    }

    pub(super) async fn about_task(&self, method: &str, mut body: Value) -> Answer {
        if self.is_stateless() && matches!(method, "tasks/list" | "tasks/result") {
            return Err(Fault::new(METHOD_NOT_FOUND, "this revision has no such method"));
        } else if self.is_stateless()
            && self.capability(&format!("/extensions/{}", message::pointer_token(EXTENSION))).is_none()
        {
            let required = json!({ "requiredCapabilities": { "extensions": { EXTENSION: {} } } });
            return Err(Fault::new(MISSING_CAPABILITY, "the request does not declare the tasks extension")
                .with(required));
        } else if method == "tasks/list" {
            return self.list_tasks().await;
        }
        for peer in &self.relay.peers {
            let Some(origin) = self.origin(peer, body.get("params")).await? else { continue };
            let mut answer = self.forward(peer, &mut body, HeaderMap::new()).await?;
            if method == "tasks/result" {
                return self.conclude(&self.booth, peer, &origin, answer).await;
            }
            self.redact(answer.get_mut("error")).await;
            if let Some(task) = answer.get_mut("result") {
                self.judge_task(&origin, task).await?;
            }
            return Ok(answer);
        }
        Err(Fault::new(INVALID_PARAMS, "there is no such task"))
    }

    /// Whether a notification about a task may pass, once it has been judged.
    pub(super) async fn admit_task_news(&self, peer: usize, task: Option<&mut Value>) -> bool {
        let Some((peer, task)) = self.relay.peers.get(peer).zip(task) else { return false };
        let Ok(Some(origin)) = self.origin(peer, Some(task)).await else { return false };
        self.judge_task(&origin, task).await.is_ok()
    }

    async fn list_tasks(&self) -> Answer {
        let mut own = Vec::new();
        for peer in &self.relay.peers {
            for mut task in self.whole_list(peer, "tasks/list", "tasks").await?.unwrap_or_default() {
                if let Some(origin) = self.origin(peer, Some(&task)).await? {
                    self.judge_task(&origin, &mut task).await?;
                    own.push(task);
                }
            }
        }
        Ok(self.own_list("tasks", own))
    }

    /// Judges the result, error and questions that a task may hold. Members that we do not know are left out.
    async fn judge_task(&self, origin: &Origin, task: &mut Value) -> Result<(), Fault> {
        let members = task
            .as_object_mut()
            .ok_or_else(|| Fault::new(INTERNAL_ERROR, "the server's task is not an object"))?;
        let [result, error, mut questions] = ["result", "error", "inputRequests"]
            .map(|key| members.shift_remove(key).filter(|part| !part.is_null()));
        members.retain(|key, _| STATE.contains(&&**key));
        self.redact(Some(task)).await;
        self.judge_questions(questions.as_mut()).await?;
        questions.into_iter().for_each(|questions| message::put(task, "inputRequests", questions));
        let Some((key, mut outcome)) =
            error.map(|error| ("error", error)).or(result.map(|result| ("result", result)))
        else {
            return Ok(());
        };
        match self.judge(&self.booth, origin, &mut outcome, key == "error").await {
            Ok(()) => message::put(task, key, outcome),
            Err(withheld) if origin.is_call() => {
                message::put(task, "status", "completed");
                message::put(task, "result", tools::refusal(&withheld, true));
            }
            Err(withheld) => return Err(Fault::new(WITHHELD, withheld.message)),
        }
        Ok(())
    }

    async fn origin(&self, peer: &Peer, task: Option<&Value>) -> Result<Option<Origin>, Fault> {
        let Some(key) = task.and_then(|task| self.key(peer, task)) else { return Ok(None) };
        blocking(|| self.booth.store().document(DOCUMENTS, &key)).await.map_err(|_| unavailable())
    }

    /// A server may number the tasks of each session from one.
    fn key(&self, peer: &Peer, task: &Value) -> Option<String> {
        let (principal, session) = (&self.acting.principal, self.relay.hello.get().map(|(_, name)| name));
        let id = task.get("taskId")?.as_str()?;
        let key = json!([principal.id(), principal.role(), peer.upstream.server.name, session, id]);
        Some(blake3::hash(key.to_string().as_bytes()).to_hex().to_string())
    }
}

fn unavailable() -> Fault {
    Fault::new(WITHHELD, "the store did not answer, so the task cannot be followed")
}
