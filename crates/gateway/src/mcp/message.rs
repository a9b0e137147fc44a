//! JSON-RPC messages, read so that no peer can take one for something else.

use std::borrow::Cow;

use memchr::memmem;
use serde_json::{Value, json};
use toolbooth::MAX_EVENT_BYTES;
use toolbooth::json::{self, Object};

pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const METHOD_NOT_FOUND: i32 = -32601;
pub(super) const INVALID_PARAMS: i32 = -32602;
pub(super) const INTERNAL_ERROR: i32 = -32603;
pub(super) const PARSE_ERROR: i32 = -32700;
pub(super) const HEADER_MISMATCH: i32 = -32020;
pub(super) const MISSING_CAPABILITY: i32 = -32021;
pub(super) const UNSUPPORTED_VERSION: i32 = -32022;
/// Ours, outside the range that JSON-RPC and MCP reserve.
pub(super) const WITHHELD: i32 = -31403;

/// Keys of `_meta` in the stateless revisions.
pub(super) const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub(super) const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
/// The revisions that start with `initialize`, the newest last.
pub(super) const SESSION_VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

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

/// An error of our own making, to answer a request with.
#[derive(Debug)]
pub(super) struct Fault {
    pub(super) code: i32,
    pub(super) message: String,
    pub(super) data: Option<Box<Value>>,
}

impl Message {
    pub(super) fn parse(line: &[u8]) -> Result<Self, Unreadable> {
        let unreadable = |cause| Unreadable::new(line, cause);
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

/// The revision that a request names for itself, as those of the stateless revisions do.
pub(super) fn stateless_version(request: &Value) -> Option<&str> {
    request.pointer("/params/_meta")?.get(PROTOCOL_VERSION)?.as_str()
}

pub(super) fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

pub(super) fn answer(id: &Value, result: Value) -> Value {
    let mut answer = json!({ "jsonrpc": "2.0", "id": id });
    put(&mut answer, "result", result);
    answer
}

pub(super) fn line(message: &Value) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}

/// Replaces what is at `pointer`, if anything is.
pub(super) fn set(message: &mut Value, pointer: &str, value: Value) {
    if let Some(place) = message.pointer_mut(pointer) {
        *place = value;
    }
}

/// Adds or replaces a member of what is an object.
pub(super) fn put(object: &mut Value, key: &str, value: impl Into<Value>) {
    object.as_object_mut().map(|members| members.insert(key.to_owned(), value.into()));
}

pub(super) fn pointer_token(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// A response's result, or its error.
pub(super) fn outcome_of(response: &mut Value) -> Option<&mut Value> {
    let key = if response.get("error").is_some() { "error" } else { "result" };
    response.get_mut(key)
}

impl Fault {
    pub(super) fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub(super) fn with(self, data: Value) -> Self {
        Self { data: Some(Box::new(data)), ..self }
    }

    pub(super) fn unknown_method() -> Self {
        Self::new(METHOD_NOT_FOUND, "the policy's `mcp.methods` does not name this method")
    }

    pub(super) fn answer(self, id: &Value) -> Value {
        let mut error = json!({ "code": self.code, "message": format!("toolbooth: {}", self.message) });
        self.data.into_iter().for_each(|data| put(&mut error, "data", *data));
        json!({ "jsonrpc": "2.0", "id": id, "error": error })
    }
}

fn is_id(id: &Value) -> bool {
    id.is_string() || id.is_number()
}

impl Unreadable {
    /// Peers write `id` first or last, so the ends of a line are enough to tell whom to answer, whatever is
    /// wrong between them. A log line that quotes a message has neither shape.
    fn new(line: &[u8], cause: String) -> Self {
        const END_BYTES: usize = 160;
        let line = line.trim_ascii();
        let start = line.get(..END_BYTES).unwrap_or(line);
        let end = line.get(line.len().saturating_sub(END_BYTES)..).unwrap_or(line);
        let position = |key: &str| memmem::find(start, format!("\"{key}\"").as_bytes());
        let first_part = ["method", "params", "result", "error"]
            .into_iter()
            .filter_map(|key| Some((position(key)?, key)))
            .min();
        let id_at = |text: &[u8], at: usize| {
            let rest = text.get(at + 4..)?.trim_ascii_start().strip_prefix(b":")?;
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<Value>();
            let id = values.next()?.ok().filter(is_id)?;
            Some((id, rest.get(values.byte_offset()..)?.iter().filter(|byte| b"}]".contains(byte)).count()))
        };
        let leading = position("id")
            .filter(|at| first_part.is_some_and(|(part, _)| *at < part))
            .and_then(|at| id_at(start, at));
        let trailing = || id_at(end, memmem::rfind(end, b"\"id\"")?).filter(|(_, closings)| *closings == 1);
        let id = leading
            .or_else(trailing)
            .filter(|_| line.starts_with(b"{"))
            .map(|(id, _)| id)
            .unwrap_or_default();
        let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok();
        let is_response = !id.is_null() && matches!(first_part, Some((_, "result" | "error")));
        Self { id, is_response, code: if is_json { INVALID_REQUEST } else { PARSE_ERROR }, cause }
    }
}

/// `line` with each half of a surrogate pair that stands alone replaced by U+FFFD. JavaScript writes one when
/// it cuts a text in the middle of an emoji.
pub(crate) fn without_lone_surrogates(line: &[u8]) -> Cow<'_, [u8]> {
    let half = |at: usize| match line.get(at..at + 4) {
        Some([b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B']) => Some(true),
        Some([b'\\', b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F']) => Some(false),
        _ => None,
    };
    let (mut mended, mut at) = (Cow::Borrowed(line), 0);
    while let Some(found) = line.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        match (half(at), half(at + 6)) {
            (Some(true), Some(false)) => at += 6,
            (Some(_), _) => mended
                .to_mut()
                .get_mut(at + 2..at + 6)
                .into_iter()
                .for_each(|hex| hex.copy_from_slice(b"fffd")),
            (None, _) => {}
        }
        at += 2;
    }
    mended
}
