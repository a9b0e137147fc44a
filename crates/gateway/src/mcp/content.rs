//! The parts of an MCP result that reach the model, taken out to be judged and put back.

use serde_json::Value;
use toolbooth::Passed;

/// Members that say what shape a result has. Everything else in it is content.
const FRAMING: [&str; 14] = [
    "type",
    "mimeType",
    "role",
    "isError",
    "resultType",
    "ttlMs",
    "cacheScope",
    "annotations",
    "icons",
    "size",
    "code",
    "requestState",
    "maxTokens",
    "includeContext",
];

/// Where each part stood, the main one first.
pub(super) struct Slots(Vec<String>);

impl Slots {
    /// Takes the content out of `result`. Images, sound and files cannot be read, so they stay where they are,
    /// unless the result `is_cut` to named fields, which they would get around.
    pub(super) fn take(result: &mut Value, is_cut: bool) -> (Self, Value, Vec<Value>) {
        if is_cut && let Some(members) = result.as_object_mut() {
            members.shift_remove("_meta");
        }
        let mut pointers = Vec::new();
        collect(result, String::new(), is_cut, &mut pointers);
        let rank = |pointer: &String| match &**pointer {
            structured if structured.starts_with("/structuredContent") => 0,
            text if text.ends_with("/text") || text == "/message" => 1,
            _ => 2,
        };
        pointers.sort_by_key(rank);
        let mut parts = pointers.iter().filter_map(|pointer| result.pointer_mut(pointer).map(Value::take));
        let (content, attachments) = (parts.next().unwrap_or_default(), parts.collect());
        (Self(pointers), content, attachments)
    }

    pub(super) fn put_back(self, result: &mut Value, passed: Passed) {
        for (pointer, part) in self.0.iter().zip([passed.content].into_iter().chain(passed.attachments)) {
            if let Some(slot) = result.pointer_mut(pointer) {
                *slot = part;
            }
        }
    }
}

fn collect(value: &Value, pointer: String, is_cut: bool, pointers: &mut Vec<String>) {
    let Value::Object(members) = value else {
        return match value {
            Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(index, item)| collect(item, format!("{pointer}/{index}"), is_cut, pointers)),
            Value::Null => {}
            _ => pointers.push(pointer),
        };
    };
    let is_media = members.get("type").is_some_and(|kind| kind == "image" || kind == "audio");
    for (key, member) in members {
        let inner = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
        match &**key {
            "blob" if !is_cut => {}
            "data" if is_media && !is_cut => {}
            framing if FRAMING.contains(&framing) => {}
            "content" | "contents" | "messages" | "resource" => collect(member, inner, is_cut, pointers),
            "structuredContent" => {
                // SDKs wrap a list or a text in an object, since the member had to be one.
                let wrapper = member
                    .as_object()
                    .filter(|wrapper| wrapper.len() == 1)
                    .and_then(|wrapper| wrapper.keys().next());
                let wrapper = wrapper.filter(|key| matches!(&***key, "result" | "content"));
                pointers.push(wrapper.map_or(inner.clone(), |key| format!("{inner}/{key}")));
            }
            _ if member.is_null() => {}
            _ => pointers.push(inner),
        }
    }
}
