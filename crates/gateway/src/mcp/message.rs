//! JSON-RPC messages, read so that no peer can take one for something else.

use std::borrow::Cow;

use memchr::memmem;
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

pub(super) fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": format!("toolbooth: {message}") } })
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
