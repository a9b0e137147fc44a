//! The HTTP headers that mirror a stateless request's body. We check a client's, and write a server's afresh.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::message::{self, Fault, HEADER_MISMATCH};

pub(super) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(super) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
const MARK: &str = "x-mcp-header";

/// The arguments that a tool's schema marks to be mirrored: each one's header, and its JSON pointer.
#[derive(Default)]
pub(super) struct Marks(Vec<(HeaderName, String)>);

/// The headers that every stateless request has.
pub(super) fn standard(request: &Value) -> HeaderMap {
    mirrored(request).into_iter().filter_map(|(name, text)| Some((name, encode(text?)?))).collect()
}

pub(super) fn check_standard(request: &Value, sent: &HeaderMap) -> Result<(), Fault> {
    let agrees = |name: &HeaderName, text: &str| decode(sent, name).is_some_and(|sent| sent == text);
    match mirrored(request).into_iter().find(|(name, text)| text.is_some_and(|text| !agrees(name, text))) {
        Some((name, _)) => Err(mismatch(&name)),
        None => Ok(()),
    }
}

impl Marks {
    /// Nothing if a mark is not valid, for which an HTTP client must leave the tool out.
    pub(super) fn of(schema: &Value) -> Option<Self> {
        let mut marks = Self::default();
        marks.collect(schema, "")?;
        let names: HashSet<_> = marks.0.iter().map(|(name, _)| name).collect();
        (names.len() == count(schema)).then_some(marks)
    }

    pub(super) fn headers(&self, arguments: &Value) -> HeaderMap {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let header = |(name, pointer): &(HeaderName, String)| {
            Some((name.clone(), encode(&text(arguments.pointer(pointer).filter(|value| !value.is_null())?))?))
        };
        self.0.iter().filter_map(header).collect()
    }

    pub(super) fn check(&self, arguments: &Value, sent: &HeaderMap) -> Result<(), Fault> {
        let agrees =
            |name, pointer| match (arguments.pointer(pointer).unwrap_or(&Value::Null), decode(sent, name)) {
                (Value::Null, _) => !sent.contains_key(name),
                (Value::String(text), Some(sent)) => sent == *text,
                (Value::Number(number), Some(sent)) => sent.parse().ok() == number.as_f64(),
                (Value::Bool(truth), Some(sent)) => sent.parse() == Ok(*truth),
                _ => false,
            };
        self.0
            .iter()
            .find(|(name, pointer)| !agrees(name, pointer))
            .map_or(Ok(()), |(name, _)| Err(mismatch(name)))
    }

    fn collect(&mut self, schema: &Value, pointer: &str) -> Option<()> {
        for (key, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
            let pointer = format!("{pointer}/{}", message::pointer_token(key));
            if let Some(mark) = property.get(MARK) {
                let is_plain =
                    |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean" | "null"));
                let kinds = property.get("type")?;
                let is_valid =
                    kinds.as_array().map_or_else(|| is_plain(kinds), |kinds| kinds.iter().all(is_plain));
                let mark = mark.as_str().filter(|mark| is_valid && !mark.is_empty())?;
                self.0.push((HeaderName::try_from(format!("mcp-param-{mark}")).ok()?, pointer.clone()));
            }
            self.collect(property, &pointer)?;
        }
        Some(())
    }
}

fn mirrored(request: &Value) -> [(HeaderName, Option<&str>); 3] {
    let method = request.get("method").and_then(Value::as_str);
    let name = match method {
        Some("tools/call" | "prompts/get") => request.pointer("/params/name"),
        Some("resources/read") => request.pointer("/params/uri"),
        Some("tasks/get" | "tasks/update" | "tasks/cancel") => request.pointer("/params/taskId"),
        _ => None,
    };
    [(VERSION, message::stateless_version(request)), (METHOD, method), (NAME, name.and_then(Value::as_str))]
}

/// How many marks there are, wherever they stand.
fn count(schema: &Value) -> usize {
    match schema {
        Value::Array(items) => items.iter().map(count).sum(),
        Value::Object(members) => {
            usize::from(members.get(MARK).is_some_and(Value::is_string))
                + members.values().map(count).sum::<usize>()
        }
        _ => 0,
    }
}

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn encode(text: &str) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && wrapped(text).is_none();
    let text = if is_plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64.encode(text)) };
    text.try_into().ok()
}

/// Nothing unless the header is there exactly once.
fn decode(headers: &HeaderMap, name: &HeaderName) -> Option<String> {
    let mut values = headers.get_all(name).iter();
    let text = values.next().filter(|_| values.next().is_none())?.to_str().ok()?.trim();
    match wrapped(text) {
        Some(base64) => String::from_utf8(BASE64.decode(base64).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}

fn mismatch(name: &HeaderName) -> Fault {
    Fault::new(HEADER_MISMATCH, format!("the header `{name}` is missing or does not match the body"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn any_argument_travels_in_a_header_and_matches_only_itself() {
        let schema = json!({ "properties": { "a/b": { "type": "string", MARK: "Region" } } });
        let marks = Marks::of(&schema).unwrap();
        let rng_seed = proptest::test_runner::RngSeed::Fixed(2027);
        let config = ProptestConfig { rng_seed, failure_persistence: None, ..Default::default() };
        proptest!(config, |(text in r"(=\?base64\?)?[ \r\n\ta-zé=]{0,6}(\?=)?")| {
            let headers = marks.headers(&json!({ "a/b": text }));
            let check = |text: String| marks.check(&json!({ "a/b": text }), &headers);
            prop_assert!(check(text.clone()).is_ok() && check(text + " ").is_err());
        });
    }

    #[test]
    fn marks_that_the_protocol_forbids_are_not_valid() {
        let marked = |kind, mark| json!({ "type": kind, MARK: mark });
        for properties in [
            json!({ "a": marked("number", "A") }),
            json!({ "a": marked("string", "") }),
            json!({ "a": marked("string", "A\r\nB") }),
            json!({ "a": marked("string", "A"), "b": marked("string", "a") }),
            json!({ "a": { "items": marked("string", "A") } }),
        ] {
            assert!(Marks::of(&json!({ "properties": properties })).is_none(), "{properties}");
        }
    }
}
