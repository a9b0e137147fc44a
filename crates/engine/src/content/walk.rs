//! Visiting each text of a value, into JSON inside text, and changing only the bytes that must change.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::json;

/// How many times JSON may be wrapped in a string. Deeper text is read as plain text.
const MAX_WRAPPINGS: usize = 8;

/// One key or scalar.
#[derive(Clone, Copy)]
pub(crate) struct Leaf<'a> {
    /// The keys that lead to it.
    pub(crate) path: &'a [String],
    pub(crate) text: &'a str,
    pub(crate) kind: LeafKind,
    /// Its place, if it is an item of a list.
    pub(crate) index: Option<usize>,
    /// Whether that list is an item of another, like a row of a table.
    pub(crate) is_in_row: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LeafKind {
    Key,
    Text,
    Number,
    Truth,
}

/// A range of a leaf and what replaces it. A number or truth value is replaced whole, by JSON.
pub(crate) type Edit = (Range<usize>, String);

/// Returns a leaf's edits, in order and without overlaps.
type Visit<'a> = &'a mut dyn FnMut(Leaf<'_>) -> Vec<Edit>;

pub(crate) fn read(value: &Value, mut visit: impl FnMut(Leaf<'_>)) {
    rewrite(value, &mut |leaf| {
        visit(leaf);
        Vec::new()
    });
}

/// The value with the edits made, if there were any.
pub(crate) fn rewrite(value: &Value, visit: Visit<'_>) -> Option<Value> {
    Walker { path: Vec::new(), indices: Vec::new(), wrappings: 0, visit }.value(value)
}

pub(crate) fn apply(text: &str, edits: &[Edit]) -> String {
    let mut edited = String::with_capacity(text.len());
    let mut copied = 0;
    for (range, replacement) in edits {
        edited.push_str(text.get(copied..range.start).unwrap_or_default());
        edited.push_str(replacement);
        copied = range.end;
    }
    edited + text.get(copied..).unwrap_or_default()
}

struct Walker<'a> {
    path: Vec<String>,
    /// For each open list, the item being read; `None` for each open object.
    indices: Vec<Option<usize>>,
    wrappings: usize,
    visit: Visit<'a>,
}

impl Walker<'_> {
    fn value(&mut self, value: &Value) -> Option<Value> {
        let edited = |text: &str, edits: Vec<Edit>| (!edits.is_empty()).then(|| apply(text, &edits));
        match value {
            Value::Null => None,
            Value::Bool(truth) => {
                let text = if *truth { "true" } else { "false" };
                edited(text, self.leaf(text, LeafKind::Truth)).map(|json| json.parse().unwrap_or_default())
            }
            Value::Number(number) => {
                let edits = self.leaf(number.as_str(), LeafKind::Number);
                edited(number.as_str(), edits).map(|json| json.parse().unwrap_or_default())
            }
            Value::String(text) => edited(text, self.text(text)).map(Value::String),
            Value::Array(items) => {
                let changes: Vec<_> =
                    items.iter().enumerate().map(|(index, item)| self.inside(Some(index), item)).collect();
                let keep = |(change, item): (Option<Value>, &Value)| change.unwrap_or_else(|| item.clone());
                changes
                    .iter()
                    .any(Option::is_some)
                    .then(|| changes.into_iter().zip(items).map(keep).collect())
            }
            Value::Object(members) => {
                let mut changes = Vec::new();
                for (index, (key, member)) in members.iter().enumerate() {
                    let new_key = edited(key, self.leaf(key, LeafKind::Key));
                    self.path.push(key.clone());
                    let new_member = self.inside(None, member);
                    self.path.pop();
                    if new_key.is_some() || new_member.is_some() {
                        changes.push((index, new_key, new_member));
                    }
                }
                let mut changes = Some(changes).filter(|changes| !changes.is_empty())?.into_iter().peekable();
                let member = |(index, (key, member)): (usize, (&String, &Value))| {
                    let (_, new_key, new_member) =
                        changes.next_if(|change| change.0 == index).unwrap_or_default();
                    (new_key.unwrap_or_else(|| key.clone()), new_member.unwrap_or_else(|| member.clone()))
                };
                Some(Value::Object(members.iter().enumerate().map(member).collect()))
            }
        }
    }

    fn inside(&mut self, index: Option<usize>, value: &Value) -> Option<Value> {
        self.indices.push(index);
        let changed = self.value(value);
        self.indices.pop();
        changed
    }

    fn leaf(&mut self, text: &str, kind: LeafKind) -> Vec<Edit> {
        let index = self.indices.last().copied().flatten().filter(|_| kind != LeafKind::Key);
        let is_in_row = index.is_some() && matches!(self.indices.as_slice(), [.., Some(_), _]);
        (self.visit)(Leaf { path: &self.path, text, kind, index, is_in_row })
    }

    fn text(&mut self, text: &str) -> Vec<Edit> {
        if self.wrappings >= MAX_WRAPPINGS || !is_json(text) {
            return self.leaf(text, LeafKind::Text);
        }
        self.wrappings += 1;
        let edits = self.json_text(text);
        self.wrappings -= 1;
        edits
    }

    /// Steps through text that is known to be JSON. A parser would lose the layout, and repeated keys.
    fn json_text(&mut self, text: &str) -> Vec<Edit> {
        let bytes = text.as_bytes();
        let mut edits = Vec::new();
        // For each open bracket, whether one of its keys is on the path.
        let mut open: Vec<bool> = Vec::new();
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            let start = at;
            at += 1;
            match byte {
                b'{' | b'[' => {
                    open.push(false);
                    self.indices.push((byte == b'[').then_some(0));
                }
                b',' | b'}' | b']' => {
                    if open.pop() == Some(true) {
                        self.path.pop();
                    }
                    let index = self.indices.pop().flatten();
                    if byte == b',' {
                        open.push(false);
                        self.indices.push(index.map(|index| index + 1));
                    }
                }
                b'"' => {
                    at = string_end(bytes, at);
                    let quoted = text.get(start..at).unwrap_or_default();
                    let content = unquote(quoted);
                    let is_key = text.get(at..).is_some_and(|rest| rest.trim_ascii_start().starts_with(':'));
                    let inner = if is_key { self.leaf(&content, LeafKind::Key) } else { self.text(&content) };
                    edits.extend(requote(inner, quoted, start));
                    if let Some(has_key) = open.last_mut().filter(|_| is_key) {
                        *has_key = true;
                        self.path.push(content.into_owned());
                    }
                }
                b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => {
                    let rest = bytes.get(at..).unwrap_or_default();
                    at += rest
                        .iter()
                        .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
                        .count();
                    let kind = if byte.is_ascii_alphabetic() { LeafKind::Truth } else { LeafKind::Number };
                    if let Some(scalar) = text.get(start..at).filter(|_| byte != b'n') {
                        edits.extend(self.leaf(scalar, kind).into_iter().map(|(_, json)| (start..at, json)));
                    }
                }
                _ => {}
            }
        }
        edits
    }
}

/// Whether `text` is a JSON object or list, or several in a row, no deeper than an event may be.
fn is_json(text: &str) -> bool {
    let Some(body) = super::json_body(text) else { return false };
    let mut documents = serde_json::Deserializer::from_str(body).into_iter::<IgnoredAny>();
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(byte) = body.as_bytes().get(at).filter(|_| depth <= json::MAX_DEPTH) {
        at += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => at = string_end(body.as_bytes(), at),
            _ => {}
        }
    }
    depth == 0 && documents.all(|document| document.is_ok())
}

/// Where the string whose content starts at `at` ends, after its closing quote.
fn string_end(bytes: &[u8], mut at: usize) -> usize {
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if bytes.get(at - 1) == Some(&b'"') {
            return at;
        }
        at += 1;
    }
    bytes.len()
}

/// A string with half a surrogate pair has no decoding, and is read as it is written.
fn unquote(quoted: &str) -> Cow<'_, str> {
    let written = quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default();
    let decoded = written.contains('\\').then(|| serde_json::from_str(quoted).ok()).flatten();
    decoded.map_or(Cow::Borrowed(written), Cow::Owned)
}

/// Turns edits of a string's content into edits of the text in which it stands, quoted, at `start`.
fn requote(edits: Vec<Edit>, quoted: &str, start: usize) -> impl Iterator<Item = Edit> {
    let is_decoded = !edits.is_empty() && matches!(unquote(quoted), Cow::Owned(_));
    let (mut written, mut decoded) = (1, 0);
    let mut locate = move |offset: usize| {
        while decoded < offset {
            let rest = quoted.get(written..).unwrap_or_default();
            let (written_length, decoded_length) = match quoted.as_bytes().get(written..written + 2) {
                Some(b"\\u") => {
                    match rest.get(2..6).and_then(|hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?)) {
                        Some(character) => (6, character.len_utf8()),
                        None => (12, 4),
                    }
                }
                Some([b'\\', _]) => (2, 1),
                _ => (1, 1),
            };
            let written_length = if is_decoded { written_length } else { 1 };
            written += written_length;
            decoded += if is_decoded { decoded_length } else { 1 };
        }
        start + written
    };
    edits.into_iter().map(move |(range, replacement)| {
        let escaped = Value::String(replacement).to_string();
        (
            locate(range.start)..locate(range.end),
            escaped.get(1..escaped.len() - 1).unwrap_or_default().to_owned(),
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hide(value: &Value, secret: &str) -> Option<Value> {
        rewrite(value, &mut |leaf| {
            leaf.text.match_indices(secret).map(|(at, _)| (at..at + secret.len(), "0".into())).collect()
        })
    }

    #[test]
    fn only_the_edited_bytes_change_however_deeply_json_is_wrapped() {
        let wrap = |secret: &str| {
            let inner = format!(r#"{{ "a" : [1.50, "\u00e9\ud83d\ude00\n{secret} é"],"a":null }}"#);
            json!({ "text": format!("[ {} ]\n", json!(inner)) })
        };
        assert_eq!(hide(&wrap(r"b\u00f8"), "bø"), Some(wrap("0")));
        assert_eq!(hide(&wrap("x"), "bø"), None);
    }

    #[test]
    fn paths_run_through_text() {
        let mut seen = Vec::new();
        read(&json!({ "a": r#"{"b":[{"c":1},true],"d":"e"}"# }), |leaf| {
            seen.extend(
                (leaf.kind != LeafKind::Key).then(|| format!("{}={}", leaf.path.join("."), leaf.text)),
            );
        });
        assert_eq!(seen, ["a.b.c=1", "a.b=true", "a.d=e"]);
    }
}
