//! The parts of a result or an attachment that a model reads, whichever API's blocks hold them.

use serde_json::{Value, json};

/// Stands for what cannot be read. It makes the result untrusted, and one that must be cut is withheld for it.
const MEDIA: &str = "(a picture, sound or file)";
/// Members that say what shape a block has, or that only the provider can read.
const FRAMING: [&str; 14] = [
    "type",
    "id",
    "call_id",
    "tool_use_id",
    "status",
    "caller",
    "cache_control",
    "prompt_cache_breakpoint",
    "citations",
    "media_type",
    "tool_name",
    "outcome",
    "encrypted_content",
    "encrypted_stdout",
];
const MEDIA_WORDS: [&str; 4] = ["image", "audio", "video", "screenshot"];

/// Where each part stands, the main one first.
#[derive(Default)]
pub(super) struct Slots<'a> {
    pub(super) places: Vec<&'a mut Value>,
    has_media: bool,
}

impl<'a> Slots<'a> {
    /// What is not made of blocks is one part, whole.
    pub(super) fn of(content: &'a mut Value) -> Self {
        let mut slots = Self::default();
        let is_block =
            |block: &Value| block.get("type").is_some_and(Value::is_string) || block.get("stdout").is_some();
        if content.as_array().map_or(is_block(content), |blocks| blocks.iter().all(is_block)) {
            slots.collect(content);
        } else {
            slots.places.push(content);
        }
        slots
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Value> {
        static NOTE: std::sync::LazyLock<Value> = std::sync::LazyLock::new(|| MEDIA.into());
        self.places.iter().map(|place| &**place).chain(self.has_media.then(|| &*NOTE))
    }

    /// A text stays a text, whatever it is cut to. Places for which there is no part get `rest`.
    pub(super) fn put(self, parts: &[Value], rest: &str) {
        let mut parts = parts.iter();
        for place in self.places {
            *place = match parts.next() {
                Some(part) if place.is_string() && !part.is_string() => part.to_string().into(),
                Some(part) => part.clone(),
                None => rest.into(),
            };
        }
    }

    fn collect(&mut self, value: &'a mut Value) {
        let kind = value.get("type").and_then(Value::as_str).unwrap_or_default();
        if matches!(kind, "file" | "input_file" | "url" | "base64" | "container_upload")
            || MEDIA_WORDS.iter().any(|word| kind.contains(word))
        {
            self.has_media = true;
            return;
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.collect(item)),
            Value::Object(members) => members
                .iter_mut()
                .filter(|(key, _)| !FRAMING.contains(&key.as_str()))
                .for_each(|(_, member)| self.collect(member)),
            Value::String(text) if text.is_empty() => {}
            Value::String(_) | Value::Number(_) => self.places.push(value),
            Value::Null | Value::Bool(_) => {}
        }
    }
}

impl<'a> FromIterator<&'a mut Value> for Slots<'a> {
    fn from_iter<I: IntoIterator<Item = &'a mut Value>>(places: I) -> Self {
        Self { places: places.into_iter().collect(), has_media: false }
    }
}

/// Puts a message in place of a result's content, in a shape that the provider takes there.
pub(super) fn withhold(content: &mut Value, message: &str) {
    if let Some(outcome) = content.pointer("/0/outcome") {
        *content = json!([{ "stdout": "", "stderr": message, "outcome": outcome }]);
    } else {
        *content = message.into();
    }
}

/// Adds our own words to a result's content.
pub(super) fn append(content: &mut Value, words: &str, text_type: &str) {
    match content {
        Value::String(text) => *text = format!("{text}\n\n{words}"),
        Value::Array(blocks) => match blocks.last_mut().and_then(|block| block.get_mut("stderr")) {
            Some(errors) => append(errors, words, text_type),
            None => blocks.push(json!({ "type": text_type, "text": words })),
        },
        _ => {}
    }
}
