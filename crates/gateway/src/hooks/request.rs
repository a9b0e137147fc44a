//! What a host writes to its hook.

use serde_json::{Value, json};
use toolbooth::{Body, Call, Input, InvalidEvent, MAX_EVENT_BYTES, ToolResult, json};

use super::{Host, text};

/// Events that name a tool, but at which there is nothing to decide.
const PASSIVE: [&str; 3] = ["PermissionRequest", "PermissionDenied", "afterMCPExecution"];

/// Gemini leaves a hook's question to the tool, and some skip it: those of a trusted MCP server, for one.
const GEMINI_ASKS: [&str; 7] = [
    "run_shell_command",
    "read_file",
    "read_many_files",
    "grep_search",
    "write_file",
    "replace",
    "web_fetch",
];

/// One prompt, call or result.
#[derive(Debug)]
pub struct Request {
    /// Who wrote it. Cursor also runs the hooks of Claude Code, so this may not be the host that was named.
    pub host: Host,
    /// Whether the host would put a question about it to its user. Any other would run the call.
    pub can_ask: bool,
    /// The host's name for this point.
    pub(super) event_name: String,
    pub(super) session: Option<String>,
    pub(super) body: Body,
    /// Of a call, or of the call that a result belongs to.
    pub(super) arguments: Value,
    /// The members that were not taken out.
    pub(super) rest: Value,
}

impl Request {
    /// Reads a payload. There is no request in an event that toolbooth has no part in, such as `Stop`.
    ///
    /// # Errors
    /// If it cannot be told what the host is about to do.
    pub fn parse(named: Host, bytes: &[u8]) -> Result<Option<Self>, InvalidEvent> {
        let invalid = |cause: &str| InvalidEvent(cause.to_owned());
        if bytes.len() > MAX_EVENT_BYTES {
            return Err(invalid(&format!("the payload is larger than {} MiB", MAX_EVENT_BYTES >> 20)));
        }
        // A host that is written in JavaScript can cut a long output in the middle of an emoji.
        let mut payload = json::parse(bytes)
            .or_else(|_| json::parse(&crate::mcp::without_lone_surrogates(bytes)))
            .map_err(|error| invalid(&format!("the payload is not JSON: {error}")))?;
        let event_name = text(&payload, "hook_event_name")
            .ok_or_else(|| invalid("the payload has no `hook_event_name`"))?
            .to_owned();
        let host = sender(named, &event_name, &payload);
        let owned = |key| text(&payload, key).map(str::to_owned);
        let (session, call_id) =
            (owned("conversation_id").or_else(|| owned("session_id")), owned("tool_use_id"));
        let tool = owned("tool_name").ok_or_else(|| invalid("the payload has no `tool_name`"));
        let mut take = |key: &str| payload.get_mut(key).map(Value::take).filter(|value| !value.is_null());
        let mut arguments = match take("tool_input").map(unwrapped) {
            None => json!({}),
            Some(Value::Object(members)) => members.into(),
            Some(other) => json!({ "input": other }),
        };
        let call = |tool: String, arguments: &Value| {
            Body::Call(Call { call_id: call_id.clone(), ..Call::new(tool, arguments.clone()) })
        };
        let result = |tool, content: Value, is_error| {
            Body::Result(ToolResult {
                tool,
                call_id: call_id.clone(),
                content,
                is_error,
                attachments: Vec::new(),
            })
        };
        let body = match event_name.as_str() {
            "UserPromptSubmit" | "beforeSubmitPrompt" | "BeforeAgent" => match take("prompt") {
                Some(Value::String(text)) => Body::Input(Input { text, ..Input::default() }),
                _ => return Err(invalid("the payload has no `prompt`")),
            },
            "PreToolUse" | "preToolUse" | "BeforeTool" => call(tool?, &arguments),
            "beforeMCPExecution" => call(format!("MCP:{}", tool?.trim_start_matches("MCP:")), &arguments),
            "beforeShellExecution" | "beforeReadFile" => {
                let (tool, key) =
                    if event_name == "beforeReadFile" { ("Read", "file_path") } else { ("Shell", "command") };
                arguments =
                    json!({ key: take(key).ok_or_else(|| invalid(&format!("the payload has no `{key}`")))? });
                call(tool.to_owned(), &arguments)
            }
            "PostToolUse" | "postToolUse" => {
                let content =
                    take("tool_response").or_else(|| take("tool_output").map(unwrapped)).unwrap_or_default();
                let is_error = content.get("isError") == Some(&Value::Bool(true));
                result(tool?, content, is_error)
            }
            "PostToolUseFailure" | "postToolUseFailure" => {
                result(tool?, take("error").or_else(|| take("error_message")).unwrap_or_default(), true)
            }
            "AfterTool" => {
                let mut response = take("tool_response").unwrap_or_default();
                let is_error = response.get("error").is_some_and(|error| !error.is_null());
                result(tool?, response.get_mut("llmContent").map(Value::take).unwrap_or(response), is_error)
            }
            other if tool.is_err() || PASSIVE.contains(&other) => return Ok(None),
            _ => return Err(invalid("the payload names a tool, in an event that toolbooth does not know")),
        };
        let can_ask = match host {
            // In its auto mode, this one runs without a prompt.
            Host::ClaudeCode => text(&payload, "tool_name") != Some("SubagentHandback"),
            Host::Gemini => text(&payload, "tool_name").is_some_and(|tool| GEMINI_ASKS.contains(&tool)),
            Host::Codex | Host::Cursor => false,
        };
        Ok(Some(Self { host, can_ask, event_name, session, body, arguments, rest: payload }))
    }

    /// Whether it is about a tool of an MCP server.
    pub(super) fn is_mcp(&self) -> bool {
        matches!(&self.body, Body::Result(result) if result.tool.starts_with("mcp_") || result.tool.starts_with("MCP:"))
    }
}

/// A reply in another host's words would be ignored, so the payload counts for more than the command line.
fn sender(named: Host, event_name: &str, payload: &Value) -> Host {
    if payload.get("cursor_version").is_some() || event_name.starts_with(char::is_lowercase) {
        Host::Cursor
    } else if event_name.starts_with("Before") || event_name.starts_with("After") {
        Host::Gemini
    } else if named == Host::Codex || payload.get("turn_id").is_some() {
        Host::Codex
    } else {
        Host::ClaudeCode
    }
}

/// Cursor sends some objects as JSON inside a text.
fn unwrapped(value: Value) -> Value {
    let inside = value.as_str().and_then(|text| json::parse(text.as_bytes()).ok());
    inside.filter(|inside| inside.is_object() || inside.is_array()).unwrap_or(value)
}
