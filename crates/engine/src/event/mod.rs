//! Events: what passes between a user, an agent and its tools.

mod read;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::{self, Object};
use crate::{Level, RiskLevel};

/// The size of the largest event.
pub const MAX_EVENT_BYTES: usize = 64 << 20;

/// The length of the longest name or id.
const MAX_NAME_BYTES: usize = 1024;

/// One thing to be judged.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub body: Body,
    /// The conversation. Absent: one for each principal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Whom the agent acts for.
    pub principal: Principal,
    /// Raises the session's level.
    pub risk_level: RiskLevel,
    /// Free attributes for rules.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub context: Object,
    /// The caller's trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
    /// Honoured only in dry runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
}

/// The four types of event.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Body {
    /// The user's words.
    Input(Input),
    /// A tool call that the agent proposes.
    Call(Call),
    /// What a tool returned.
    Result(ToolResult),
    /// The agent's words.
    Reply(Reply),
}

/// The user's words.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Input {
    /// What the user wrote.
    pub text: String,
    /// Whether to choose a tool too.
    pub select: bool,
    /// The tools to choose from, in place of the catalog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<ToolDefinition>>,
}

/// A tool call that the agent proposes.
#[derive(Clone, Debug, Serialize)]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// Ties the result to the call, and stops the call from running twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// The arguments, as an object.
    pub arguments: Value,
    /// Why the agent needs this call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub justification: Option<Justification>,
    /// A key of the tool's `purposes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
    /// The level that the agent claims.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_sensitivity: Option<Level>,
}

impl Call {
    /// A call with no id, justification or purpose.
    pub fn new(tool: impl Into<String>, arguments: Value) -> Self {
        Self {
            tool: tool.into(),
            call_id: None,
            arguments,
            justification: None,
            purpose: None,
            data_sensitivity: None,
        }
    }
}

/// What a tool returned.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ToolResult {
    /// The tool's name.
    pub tool: String,
    /// Absent: the result belongs to the tool's oldest open call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// The result itself, which rules on history see.
    pub content: Value,
    /// Further parts or renderings of the result. They are cut, masked and screened like `content`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Value>,
    /// Whether the call failed.
    pub is_error: bool,
}

/// The agent's words.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Reply {
    /// What the agent wrote.
    pub text: String,
}

/// Why the agent needs a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected text, or {request, fields, why}")]
pub enum Justification {
    /// A sentence.
    Text(String),
    /// The three-part form.
    Structured {
        /// What the user asked for.
        #[serde(default)]
        request: String,
        /// The fields needed.
        #[serde(default)]
        fields: Vec<String>,
        /// Why those are needed.
        #[serde(default)]
        why: String,
    },
}

/// A tool as its server describes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolDefinition {
    /// Its name.
    pub name: String,
    /// What it does.
    #[serde(default)]
    pub description: String,
    /// The JSON Schema of its arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Value>,
    /// Its other texts that an agent reads, such as its title and those of its output schema. They are screened too.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

/// Whom the agent acts for: an id, a role, and any further attributes for rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Principal(Object);

impl Principal {
    /// A principal with no role.
    pub fn new(id: impl Into<String>) -> Self {
        Self(Object::new()).with("id", id.into())
    }

    /// Sets the role.
    #[must_use]
    pub fn with_role(self, role: impl Into<String>) -> Self {
        self.with("role", role.into())
    }

    /// Sets an attribute.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    /// Marks its events as told by the agent's own side, which runs the tools and is not taken at its word: only
    /// values that it sent itself are restored to it, and only results of its approved calls are trusted.
    #[must_use]
    pub fn self_reported(self) -> Self {
        self.with("self_reported", true)
    }

    pub(crate) fn is_self_reported(&self) -> bool {
        self.attributes().get("self_reported") == Some(&Value::Bool(true))
    }

    /// Its id, or `anonymous`.
    pub fn id(&self) -> &str {
        self.0.get("id").and_then(json::scalar_text).unwrap_or("anonymous")
    }

    /// Its role.
    pub fn role(&self) -> Option<&str> {
        self.0.get("role").and_then(Value::as_str)
    }

    /// Every attribute, `id` and `role` among them.
    pub fn attributes(&self) -> &Object {
        &self.0
    }
}

impl Default for Principal {
    fn default() -> Self {
        Self::new("anonymous")
    }
}

/// Why an event cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidEvent(pub String);

impl Event {
    /// An event of the anonymous principal, in its default session.
    pub fn new(body: Body) -> Self {
        Self {
            body,
            session: None,
            principal: Principal::default(),
            risk_level: RiskLevel::Low,
            context: Object::new(),
            trace_id: None,
            time: None,
        }
    }

    /// Reads an event from JSON text.
    ///
    /// # Errors
    /// If it is not an event, or is past a limit.
    pub fn parse(bytes: &[u8]) -> Result<Self, InvalidEvent> {
        if bytes.len() > MAX_EVENT_BYTES {
            return Err(InvalidEvent(format!("the event is larger than {} MiB", MAX_EVENT_BYTES >> 20)));
        }
        read::from_json(bytes)
    }

    /// The tool that a call or result names.
    pub fn tool(&self) -> Option<&str> {
        match &self.body {
            Body::Call(Call { tool, .. }) | Body::Result(ToolResult { tool, .. }) => Some(tool),
            Body::Input(_) | Body::Reply(_) => None,
        }
    }

    /// The event's `type`.
    pub fn type_name(&self) -> &'static str {
        match self.body {
            Body::Input(_) => "input",
            Body::Call(_) => "call",
            Body::Result(_) => "result",
            Body::Reply(_) => "reply",
        }
    }

    /// Checks the limits, which an event that was built in memory may break too.
    pub(crate) fn check(&self) -> Result<(), InvalidEvent> {
        let attributes = self.principal.attributes();
        if attributes.get("id").is_some_and(|id| json::scalar_text(id).is_none_or(str::is_empty)) {
            return Err(InvalidEvent("`principal.id` must be text, and not empty".into()));
        }
        if attributes.get("role").is_some_and(|role| !role.is_string() && !role.is_null()) {
            return Err(InvalidEvent("`principal.role` must be text".into()));
        }
        let names =
            [self.tool(), self.session.as_deref(), self.trace_id.as_deref(), Some(self.principal.id())];
        if names.into_iter().flatten().any(|name| name.len() > MAX_NAME_BYTES) {
            return Err(InvalidEvent(format!("a name or id is longer than {MAX_NAME_BYTES} bytes")));
        }
        match &self.body {
            Body::Call(call) if call.arguments.is_object() => json::check(&call.arguments, 1),
            Body::Call(_) => Err("`arguments` must be an object".into()),
            Body::Result(result) => {
                result.attachments.iter().chain([&result.content]).try_for_each(|part| json::check(part, 1))
            }
            Body::Input(_) | Body::Reply(_) => Ok(()),
        }
        .and_then(|()| json::check_object(&self.context, 1))
        .and_then(|()| json::check_object(attributes, 1))
        .map_err(InvalidEvent)
    }
}
