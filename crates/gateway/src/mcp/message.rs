//! JSON-RPC messages, read so that no peer can take one for something else.

use serde_json::{Value, json};
use toolbooth::MAX_EVENT_BYTES;
use toolbooth::json::{self, Object};

pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const METHOD_NOT_FOUND: i32 = -32601;
pub(super) const INTERNAL_ERROR: i32 = -32603;
const PARSE_ERROR: i32 = -32700;
/// Ours, outside the range that JSON-RPC and MCP reserve.
pub(super) const WITHHELD: i32 = -31403;

pub(super) enum Message {
    Request { id: Value, method: String, body: Value },
    Notification { method: String, body: Value },
    Response { id: Value, body: Value },
}

/// A message that cannot be relayed, with what can still be told of it.
pub(super) struct Unreadable {
    pub(super) id: Value,
    pub(super) is_response: bool,
    pub(super) code: i32,
    pub(super) cause: String,
}

impl Message {
    pub(super) fn parse(line: &[u8]) -> Result<Self, Unreadable> {
        let unreadable = |cause: String| {
            #[derive(Default, serde::Deserialize)]
            struct Envelope {
                id: Option<Value>,
                method: Option<serde::de::IgnoredAny>,
            }
            let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok();
            let is_object = line.trim_ascii_start().starts_with(b"{");
            let Envelope { id, method } =
                serde_json::from_slice(line).ok().filter(|_| is_object).unwrap_or_default();
            let id = id.or_else(|| id_of_broken(line)).filter(is_id).unwrap_or_default();
            let is_response = is_json && is_object && method.is_none() && !id.is_null();
            Unreadable { is_response, id, code: if is_json { INVALID_REQUEST } else { PARSE_ERROR }, cause }
        };
        if line.len() > MAX_EVENT_BYTES {
            return Err(unreadable(format!("the message is larger than {} MiB", MAX_EVENT_BYTES >> 20)));
        }
        let body = json::parse(line).map_err(|error| unreadable(format!("unreadable JSON: {error}")))?;
        let Some(members) = body.as_object() else {
            return Err(unreadable("a message is one JSON object; batches are not relayed".into()));
        };
        let method = members.get("method").and_then(Value::as_str).map(str::to_owned);
        let allowed: &[&str] = if method.is_some() {
            &["jsonrpc", "id", "method", "params"]
        } else {
            &["jsonrpc", "id", "result", "error"]
        };
        if members.keys().any(|key| !allowed.contains(&&**key))
            || members.contains_key("result") && members.contains_key("error")
        {
            return Err(unreadable("the message has a member that JSON-RPC does not allow there".into()));
        }
        match (members.get("id").cloned(), method) {
            (None, Some(method)) => Ok(Self::Notification { method, body }),
            (Some(id), Some(method)) if is_id(&id) => Ok(Self::Request { id, method, body }),
            (Some(id), None) if is_id(&id) => Ok(Self::Response { id, body }),
            _ => Err(unreadable("the message's id is not a string or a number".into())),
        }
    }
}

/// Whether a reader that ignores letter case, as Go's does, would find a second `key` in `members`.
pub(super) fn has_twin(members: &Object, key: &str) -> bool {
    members.keys().any(|other| other != key && other.to_uppercase() == key.to_uppercase())
}

pub(super) fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": format!("toolbooth: {message}") } })
}

fn is_id(id: &Value) -> bool {
    id.is_string() || id.is_number()
}

/// The id of a message that was cut short, where it came before the cut, so that its sender is not left waiting.
fn id_of_broken(line: &[u8]) -> Option<Value> {
    let start = line.get(..line.len().min(128))?;
    let rest =
        start.get(memchr::memmem::find(start, b"\"id\"")? + 4..)?.trim_ascii_start().strip_prefix(b":")?;
    serde_json::Deserializer::from_slice(rest).into_iter().next()?.ok()
}
