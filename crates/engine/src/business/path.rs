//! Dotted paths into a call: `user.tier`, `items.0.price`, `items.*.price`, `$principal.limit`.

use std::fmt;

use serde_json::Value;

use crate::json::Object;

/// The objects that a path can start from.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a> {
    pub(crate) arguments: &'a Value,
    pub(crate) principal: &'a Object,
    pub(crate) context: &'a Object,
}

#[derive(Clone, Debug)]
pub(crate) struct FieldPath {
    text: String,
    root: Root,
    steps: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Root {
    Arguments,
    Principal,
    Context,
}

impl FieldPath {
    /// The error is a problem and its remedy.
    pub(crate) fn parse(text: &str) -> Result<Self, (String, String)> {
        let (root, rest) = match text.split_once('.') {
            Some(("$principal", rest)) => (Root::Principal, rest),
            Some(("$context", rest)) => (Root::Context, rest),
            _ if text.starts_with('$') => {
                let help = "a path starts with an argument's name, `$principal.` or `$context.`";
                return Err((format!("unknown variable in `{text}`"), help.into()));
            }
            _ => (Root::Arguments, text),
        };
        let steps: Vec<String> = rest.split('.').map(str::to_owned).collect();
        if steps.iter().any(|step| step.is_empty() || step.trim() != step || step.contains(['[', ']'])) {
            return Err((
                format!("`{text}` is not a path"),
                "write it like `items.0.price` or `items.*.price`".into(),
            ));
        }
        Ok(Self { text: text.to_owned(), root, steps })
    }

    pub(crate) fn argument_steps(&self) -> Option<&[String]> {
        (self.root == Root::Arguments).then_some(&self.steps)
    }

    /// The member of `context` that it starts at, which may be `*`.
    pub(crate) fn context_member(&self) -> Option<&String> {
        self.steps.first().filter(|_| self.root == Root::Context)
    }

    pub(crate) fn has_wildcard(&self) -> bool {
        self.steps.iter().any(|step| step == "*")
    }

    /// Each value that the path reaches, or `None` where one is missing or null. A `*` over nothing is missing.
    pub(crate) fn find<'a>(&self, fields: Fields<'a>) -> Vec<Option<&'a Value>> {
        let root = match self.root {
            Root::Arguments => fields.arguments.as_object(),
            Root::Principal => Some(fields.principal),
            Root::Context => Some(fields.context),
        };
        let mut found = Vec::new();
        match (root, self.steps.split_first()) {
            (Some(root), Some((first, rest))) if first == "*" => each(root.values(), rest, &mut found),
            (Some(root), Some((first, rest))) => descend(root.get(first), rest, &mut found),
            _ => found.push(None),
        }
        found
    }

    /// Whether the argument under these keys is this one or lies inside it. Steps into lists have no key.
    pub(crate) fn contains(&self, keys: &[String]) -> bool {
        let named = self.steps.iter().filter(|step| *step != "*" && step.parse::<usize>().is_err());
        let mut keys = keys.iter();
        self.root == Root::Arguments && named.into_iter().all(|step| keys.next() == Some(step))
    }
}

fn descend<'a>(value: Option<&'a Value>, steps: &[String], found: &mut Vec<Option<&'a Value>>) {
    match (value, steps.split_first()) {
        (value, None) => found.push(value.filter(|value| !value.is_null())),
        (Some(Value::Array(items)), Some((step, rest))) if step == "*" => each(items.iter(), rest, found),
        (Some(Value::Object(members)), Some((step, rest))) if step == "*" => {
            each(members.values(), rest, found)
        }
        (Some(Value::Array(items)), Some((step, rest))) => {
            descend(step.parse().ok().and_then(|index: usize| items.get(index)), rest, found);
        }
        (value, Some((step, rest))) => descend(value.and_then(|value| value.get(step)), rest, found),
    }
}

fn each<'a>(
    values: impl ExactSizeIterator<Item = &'a Value>,
    steps: &[String],
    found: &mut Vec<Option<&'a Value>>,
) {
    if values.len() == 0 {
        found.push(None);
    }
    values.for_each(|value| descend(Some(value), steps, found));
}

impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
