//! A YAML or JSON file as a JSON value that remembers where each part was written.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_path_to_error::Segment;
use serde_saphyr::{Span, Spanned};

use super::diagnostic::{Diagnostic, Place, Source};
use crate::json::Object;

/// The size of the largest policy file.
pub const MAX_POLICY_BYTES: usize = 32 << 20;

/// A YAML or JSON file.
pub struct Document {
    /// What it holds.
    pub value: Value,
    source: Arc<Source>,
    root: Node,
}

/// A part of a document. Asking for a part that is absent gives the nearest one that is there.
#[derive(Clone, Copy)]
pub struct At<'a> {
    source: &'a Arc<Source>,
    node: &'a Node,
}

impl Document {
    /// Reads `text`. `name` appears in diagnostics.
    ///
    /// # Errors
    /// If it is not one YAML or JSON document, with each key once.
    pub fn parse(name: &str, text: &str) -> Result<Self, Diagnostic> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let source = Arc::new(Source { name: name.to_owned(), text: text.to_owned() });
        let error = |span, message| Place { source: source.clone(), span }.error(message);
        if text.len() > MAX_POLICY_BYTES {
            return Err(error(0..0, format!("the file is larger than {} MiB", MAX_POLICY_BYTES >> 20)));
        }
        let options = serde_saphyr::options! {
            strict_booleans: true,
            with_snippet: false,
            reject_unsupported_tags: true,
            budget: serde_saphyr::budget! { max_events: 10_000_000, max_nodes: 10_000_000, enforce_alias_anchor_ratio: false },
        };
        match serde_saphyr::from_str_with_options::<Spanned<Yaml>>(text, options) {
            Ok(yaml) => {
                let (mut value, root) = located(yaml);
                restore_numbers(&mut value, &root, text);
                Ok(Self { value, source, root })
            }
            Err(syntax) => {
                let span = syntax.location().map_or(0..0, |location| range_of(location.span(), text));
                let message = syntax.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                let message = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
                Err(error(span, message.to_owned())
                    .help("the file is one YAML or JSON document, indented with spaces, with each key once"))
            }
        }
    }

    /// The whole of it.
    pub fn root(&self) -> At<'_> {
        At { source: &self.source, node: &self.root }
    }
}

impl<'a> At<'a> {
    /// Reads `value`, which stands here, into `T`, pointing at the part that does not fit.
    ///
    /// # Errors
    /// If one does not.
    pub fn read<T: DeserializeOwned>(self, value: &Value) -> Result<T, Diagnostic> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let at = error.path().iter().fold(self, |at, segment| match segment {
                Segment::Seq { index } => at.index(*index),
                Segment::Map { key } => at.key(key),
                Segment::Enum { .. } | Segment::Unknown => at,
            });
            explain(at, &error.inner().to_string())
        })
    }

    pub(crate) fn keys(self) -> impl Iterator<Item = &'a str> {
        self.node.members.iter().map(|(key, _)| &**key)
    }

    /// The member under this key.
    pub fn key(self, key: &str) -> Self {
        Self { node: self.node.member(key).unwrap_or(self.node), ..self }
    }

    /// The item at this place.
    pub fn index(self, index: usize) -> Self {
        Self { node: self.node.items.get(index).unwrap_or(self.node), ..self }
    }

    /// The value itself.
    pub fn place(self) -> Place {
        Place { source: self.source.clone(), span: range_of(self.node.span, &self.source.text) }
    }

    /// The key that the value stands under.
    pub fn name(self) -> Place {
        Place {
            source: self.source.clone(),
            span: range_of(self.node.key.unwrap_or(self.node.span), &self.source.text),
        }
    }

    /// The first `word` in the value, or else all of it.
    pub(crate) fn word(self, word: &str) -> Place {
        let Range { start, end } = range_of(self.node.span, &self.source.text);
        let text = self.source.text.get(start..end).unwrap_or_default();
        let stands_alone = |&(at, _): &(usize, &str)| {
            let is_part = |c: char| c.is_alphanumeric() || c == '_';
            !text.get(..at).is_some_and(|before| before.ends_with(is_part))
                && !text.get(at + word.len()..).is_some_and(|after| after.starts_with(is_part))
        };
        let found = text.match_indices(word).find(stands_alone).filter(|_| !word.is_empty());
        let span = found.map_or(start..end, |(at, _)| start + at..start + at + word.len());
        Place { source: self.source.clone(), span }
    }
}

/// Puts serde's complaint in a policy author's words.
fn explain(at: At<'_>, complaint: &str) -> Diagnostic {
    let mut quoted = complaint.split('`').skip(1).step_by(2);
    let name = quoted.next().unwrap_or_default();
    if complaint.starts_with("unknown field") {
        at.name().error(format!("unknown key `{name}`")).suggest(name, quoted)
    } else if complaint.starts_with("unknown word") {
        at.place().error(format!("unknown word `{name}`")).suggest(name, quoted)
    } else if complaint.starts_with("missing field") {
        at.name().error(format!("the key `{name}` is missing")).help(format!("add `{name}:` here"))
    } else if complaint == "invalid number" {
        at.place().error("this number does not fit here").help("write a whole number, 0 or more")
    } else if complaint.ends_with("expected a sequence") {
        at.place().error("expected a list").help("write the items in brackets: `[a, b]`")
    } else {
        at.place().error(complaint.replace("invalid type: ", "found ").replace("sequence", "a list"))
    }
}

#[derive(Default)]
struct Node {
    span: Span,
    key: Option<Span>,
    items: Box<[Node]>,
    /// Sorted by key.
    members: Box<[(Box<str>, Node)]>,
}

impl Node {
    fn member(&self, key: &str) -> Option<&Self> {
        let place = self.members.binary_search_by_key(&key, |(known, _)| known).ok()?;
        self.members.get(place).map(|(_, member)| member)
    }
}

/// A value, and where its parts stand. Only its parent learns where it stands itself.
struct Yaml(Value, Node);

fn located(yaml: Spanned<Yaml>) -> (Value, Node) {
    let Yaml(value, node) = yaml.value;
    (value, Node { span: yaml.defined.span(), ..node })
}

/// The text is exact where the parser's double is not, and `007` is a code rather than seven.
fn restore_numbers(value: &mut Value, node: &Node, text: &str) {
    match value {
        Value::Number(number) => match text.get(range_of(node.span, text)).unwrap_or_default() {
            code if code.len() > 1 && code.starts_with('0') && code.bytes().all(|b| b.is_ascii_digit()) => {
                *value = code.into();
            }
            written => written.parse().into_iter().for_each(|exact| *number = exact),
        },
        Value::Array(items) => {
            items.iter_mut().zip(&node.items).for_each(|(item, node)| restore_numbers(item, node, text));
        }
        Value::Object(members) => {
            for (key, member) in members.iter_mut().filter(|(_, member)| !member.is_string()) {
                node.member(key).into_iter().for_each(|node| restore_numbers(member, node, text));
            }
        }
        _ => {}
    }
}

fn range_of(span: Span, text: &str) -> Range<usize> {
    let size = |number: u64| usize::try_from(number).unwrap_or(usize::MAX);
    let start = span
        .byte_offset()
        .map_or_else(|| text.char_indices().nth(size(span.offset())).map_or(text.len(), |(at, _)| at), size);
    let end = start.saturating_add(size(span.byte_len().unwrap_or(1)));
    text.floor_char_boundary(start)..text.ceil_char_boundary(end)
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The parser bounds the depth, but its frames are so large that a thread's stack can run out first.
        stacker::maybe_grow(256 << 10, 2 << 20, || deserializer.deserialize_any(YamlVisitor))
    }
}

struct YamlVisitor;

impl<'de> Visitor<'de> for YamlVisitor {
    type Value = Yaml;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text, a number, a list or a map")
    }

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml(Value::Null, Node::default()))
    }

    fn visit_none<E>(self) -> Result<Yaml, E> {
        Ok(Yaml(Value::Null, Node::default()))
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Yaml, E> {
        Ok(Yaml(truth.into(), Node::default()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Yaml, E> {
        Ok(Yaml(number.into(), Node::default()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Yaml, E> {
        Ok(Yaml(number.into(), Node::default()))
    }

    fn visit_i128<E>(self, number: i128) -> Result<Yaml, E> {
        Ok(Yaml(number.into(), Node::default()))
    }

    fn visit_u128<E>(self, number: u128) -> Result<Yaml, E> {
        Ok(Yaml(number.into(), Node::default()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Yaml, E> {
        Ok(Yaml(number.into(), Node::default()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Yaml, E> {
        Ok(Yaml(text.into(), Node::default()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Yaml, A::Error> {
        let (mut values, mut items) = (Vec::new(), Vec::new());
        while let Some((value, node)) = access.next_element()?.map(located) {
            // Most lists hold one name.
            values.reserve_exact(usize::from(values.is_empty()));
            values.push(value);
            items.push(node);
        }
        Ok(Yaml(values.into(), Node { items: items.into(), ..Node::default() }))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Yaml, A::Error> {
        let (mut values, mut members) = (Object::new(), Vec::new());
        while let Some((key, member)) = access.next_entry::<Spanned<String>, _>()? {
            let (value, node) = located(member);
            members.push((key.value.as_str().into(), Node { key: Some(key.defined.span()), ..node }));
            values.insert(key.value, value);
        }
        members.sort_by(|(a, _): &(Box<str>, _), (b, _)| a.cmp(b));
        Ok(Yaml(values.into(), Node { members: members.into(), ..Node::default() }))
    }
}
