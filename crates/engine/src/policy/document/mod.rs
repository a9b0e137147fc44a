//! A YAML or JSON file that remembers where each part was written.

mod node;
mod yaml;

use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use super::diagnostic::{Diagnostic, Place, Source};
use node::{Content, Member, Node, Span};

/// The size of the largest policy file.
pub const MAX_POLICY_BYTES: usize = 32 << 20;

/// A YAML or JSON file.
pub struct Document {
    source: Arc<Source>,
    root: Node,
}

/// A part of a document. Asking for a part that is absent gives the nearest one that is there.
#[derive(Clone, Copy)]
pub struct At<'a> {
    source: &'a Arc<Source>,
    node: &'a Node,
    key_span: Option<&'a Span>,
}

impl Document {
    /// Reads `text`. `name` appears in diagnostics.
    ///
    /// # Errors
    /// If it is not one YAML or JSON document, with each key once.
    pub fn parse(name: &str, text: &str) -> Result<Self, Diagnostic> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let source = Arc::new(Source { name: name.to_owned(), text: text.to_owned() });
        if text.len() > MAX_POLICY_BYTES {
            let problem = format!("the file is larger than {} MiB", MAX_POLICY_BYTES >> 20);
            return Err(place(&source, &(0..0)).error(problem));
        }
        match yaml::read(text) {
            Ok(root) => Ok(Self { source, root }),
            Err(yaml::Fault { span, problem, help }) => Err(place(&source, &span).error(problem).help(help)),
        }
    }

    /// The whole of it.
    pub fn root(&self) -> At<'_> {
        At { source: &self.source, node: &self.root, key_span: None }
    }

    /// What it says, without its comments and layout.
    pub(crate) fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(&self.root).unwrap_or_default()
    }
}

impl<'a> At<'a> {
    /// Reads this part into `T`, pointing at what does not fit.
    ///
    /// # Errors
    /// If something does not.
    pub fn read<T: DeserializeOwned>(self) -> Result<T, Diagnostic> {
        serde_path_to_error::deserialize(self.node).map_err(|error| {
            let at = error.path().iter().fold(self, |at, segment| match segment {
                Segment::Seq { index } => at.index(*index),
                Segment::Map { key } => at.key(key),
                Segment::Enum { .. } | Segment::Unknown => at,
            });
            explain(at, &error.inner().to_string())
        })
    }

    /// Whether it is null, or nothing is written here.
    pub fn is_null(self) -> bool {
        self.node.is_null()
    }

    /// The member under this key.
    pub fn key(self, key: &str) -> Self {
        let Content::Map(members) = &self.node.content else { return self };
        members.get(key).map_or(self, |member| self.member(member))
    }

    /// The item at this place.
    pub fn index(self, index: usize) -> Self {
        self.list().get(index).map_or(self, |node| self.item(node))
    }

    /// The value itself.
    pub fn place(self) -> Place {
        place(self.source, &self.node.span)
    }

    /// The key that the value stands under.
    pub fn name(self) -> Place {
        place(self.source, self.key_span.unwrap_or(&self.node.span))
    }

    pub(crate) fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let members = if let Content::Map(members) = &self.node.content { Some(members) } else { None };
        members
            .into_iter()
            .flat_map(|members| members.iter())
            .map(move |each| (&*each.key, self.member(each)))
    }

    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        self.list().iter().map(move |node| self.item(node))
    }

    /// The first `word` in the value, or else all of it.
    pub(crate) fn word(self, word: &str) -> Place {
        let whole = self.place();
        let (Range { start, end }, text) = (whole.span.clone(), whole.text());
        let stands_alone = |&(at, _): &(usize, &str)| {
            let is_part = |c: char| c.is_alphanumeric() || c == '_';
            !text.get(..at).is_some_and(|before| before.ends_with(is_part))
                && !text.get(at + word.len()..).is_some_and(|after| after.starts_with(is_part))
        };
        let found = text.match_indices(word).find(stands_alone).filter(|_| !word.is_empty());
        let span = found.map_or(start..end, |(at, _)| start + at..start + at + word.len());
        Place { span, ..whole }
    }

    fn list(self) -> &'a [Node] {
        if let Content::List(items) = &self.node.content { items } else { &[] }
    }

    fn item(self, node: &'a Node) -> Self {
        Self { node, key_span: None, ..self }
    }

    fn member(self, member: &'a Member) -> Self {
        Self { node: &member.value, key_span: Some(&member.key_span), ..self }
    }
}

fn place(source: &Arc<Source>, span: &Span) -> Place {
    let text = &source.text;
    let span = text.floor_char_boundary(span.start as usize)..text.ceil_char_boundary(span.end as usize);
    Place { source: source.clone(), span }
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
