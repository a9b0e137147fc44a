//! The parts of an MCP result that reach the model, taken out to be judged and put back.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;
use toolbooth::{Passed, Policy};

use super::message::pointer_token;

/// Members that say what shape a result has, as long as each holds one short word or number.
const FRAMING: [&str; 14] = [
    "type",
    "mimeType",
    "role",
    "isError",
    "resultType",
    "ttlMs",
    "cacheScope",
    "size",
    "code",
    "maxTokens",
    "includeContext",
    "audience",
    "priority",
    "lastModified",
];

/// Members in which a server describes things or reports on its work.
const PROSE: [&str; 7] =
    ["description", "title", "instructions", "message", "statusMessage", "data", "values"];
/// Members that the client sends back, and that therefore stay as they are.
const ECHOED: [&str; 9] = [
    "const",
    "default",
    "enum",
    "nextCursor",
    "progressToken",
    "requestState",
    "taskId",
    "uri",
    "uriTemplate",
];

/// Where each part stood, the main one first.
pub(super) struct Slots(Vec<Slot>);

struct Slot {
    pointer: String,
    /// A file that is text, which is judged decoded.
    is_base64: bool,
}

impl Slots {
    /// Takes the content out of `result`. Images, sound and binary files cannot be read, so they stay where they
    /// are, unless the result `is_cut` to named fields, which they would get around.
    pub(super) fn take(result: &mut Value, is_cut: bool) -> (Self, Value, Vec<Value>) {
        if is_cut && let Some(members) = result.as_object_mut() {
            members.shift_remove("_meta");
        }
        let mut slots = Self(Vec::new());
        slots.collect(result, String::new(), is_cut);
        slots.0.sort_by_key(|slot| match &*slot.pointer {
            structured if structured.starts_with("/structuredContent") => 0,
            text if text.ends_with("/text") || text == "/message" => 1,
            _ => 2,
        });
        let mut parts = slots.0.iter().filter_map(|slot| result.pointer_mut(&slot.pointer).map(Value::take));
        let (content, attachments) = (parts.next().unwrap_or_default(), parts.collect());
        (slots, content, attachments)
    }

    pub(super) fn put_back(self, result: &mut Value, passed: Passed) {
        for (slot, part) in self.0.iter().zip([passed.content].into_iter().chain(passed.attachments)) {
            if let Some(place) = result.pointer_mut(&slot.pointer) {
                *place = if slot.is_base64 {
                    BASE64.encode(part.as_str().unwrap_or_default()).into()
                } else {
                    part
                };
            }
        }
        keep_private(result);
    }

    fn collect(&mut self, value: &mut Value, pointer: String, is_cut: bool) {
        let members = match value {
            Value::Object(members) => members,
            Value::Array(items) => {
                return items
                    .iter_mut()
                    .zip(0..)
                    .for_each(|(item, index)| self.collect(item, format!("{pointer}/{index}"), is_cut));
            }
            Value::Null => return,
            _ => return self.0.push(Slot { pointer, is_base64: false }),
        };
        let is_media = members.get("type").is_some_and(|kind| kind == "image" || kind == "audio");
        for (key, member) in members {
            let mut slot = Slot { pointer: format!("{pointer}/{}", pointer_token(key)), is_base64: false };
            match &**key {
                "requestState" => continue,
                "icons" if !member.to_string().contains(|c: char| c.is_whitespace() || c == '\\') => {
                    continue;
                }
                framing if FRAMING.contains(&framing) && is_word(member) => continue,
                "content" | "contents" | "messages" | "resource" | "annotations" => {
                    self.collect(member, slot.pointer, is_cut);
                    continue;
                }
                file if file == "blob" || file == "data" && is_media => match text_in(member) {
                    Some(text) => (*member, slot.is_base64) = (text.into(), true),
                    None if is_cut => {}
                    None => continue,
                },
                "structuredContent" => {
                    // SDKs wrap a list or a text in an object, since the member had to be one.
                    let only = member
                        .as_object_mut()
                        .filter(|wrapper| wrapper.len() == 1)
                        .and_then(|wrapper| wrapper.iter_mut().next());
                    match only.filter(|(key, _)| matches!(&***key, "result" | "content")) {
                        Some((key, blocks)) if blocks.get(0).is_some_and(is_block) => {
                            self.collect(blocks, format!("{}/{key}", slot.pointer), is_cut);
                            continue;
                        }
                        Some((key, _)) => slot.pointer = format!("{}/{key}", slot.pointer),
                        None => {}
                    }
                }
                _ if member.is_null() => continue,
                _ => {}
            }
            self.0.push(slot);
        }
    }
}

/// Masks and screens a server's words where they are no result: what is meant as prose, and any other text of
/// several words. Nothing is recorded, and no session is marked.
pub(super) fn redact(policy: &Policy, role: Option<&str>, value: &mut Value) {
    let whole = |value: &mut Value| {
        if let Some(redacted) = toolbooth::scan::redact(policy, role, value) {
            *value = redacted;
        }
    };
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| redact(policy, role, item)),
        Value::Object(members) => {
            for (key, member) in members {
                if PROSE.contains(&&**key) {
                    whole(member);
                } else if member.is_object() || !ECHOED.contains(&&**key) {
                    redact(policy, role, member);
                }
            }
        }
        Value::String(text) if text.contains(char::is_whitespace) => whole(value),
        _ => {}
    }
}

/// What passes depends on the role and the session, so no cache may share it.
pub(super) fn keep_private(result: &mut Value) {
    result.get_mut("cacheScope").into_iter().for_each(|scope| *scope = "private".into());
}

fn is_word(value: &Value) -> bool {
    match value {
        Value::String(text) => text.len() <= 100 && !text.replace("; ", ";").contains(char::is_whitespace),
        Value::Array(items) => items.iter().all(is_word),
        other => !other.is_object(),
    }
}

/// Whether this is a block of content that holds a file.
fn is_block(value: &Value) -> bool {
    value
        .get("type")
        .and_then(Value::as_str)
        .is_some_and(|kind| matches!(kind, "image" | "audio" | "resource"))
}

fn text_in(base64: &Value) -> Option<String> {
    String::from_utf8(BASE64.decode(base64.as_str()?).ok()?).ok()
}
