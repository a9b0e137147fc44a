//! From the YAML parser's events to nodes. Going through serde would lose the digits of numbers, and more than
//! double the time that a policy takes to load.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use serde_saphyr::granit_parser::{self, Event, Marker, Parser, StrInput};

use super::node::{Content, Member, Members, Node, Span};

const MAX_DEPTH: usize = 64;
/// About how many bytes of memory anchors and aliases may copy.
const MAX_COPIED: usize = 128 << 20;
const MAX_VALUES: usize = 10_000_000;

const USUAL_HELP: &str = "the file is one YAML or JSON document, indented with spaces, with each key once";

/// Why a text is not one document.
pub(super) struct Fault {
    pub(super) span: Span,
    pub(super) problem: String,
    pub(super) help: &'static str,
}

/// A text without a document reads as null.
pub(super) fn read(text: &str) -> Result<Node, Fault> {
    let parser = Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false });
    let mut reader = Reader { parser, anchors: HashMap::new(), values: 0, copied: 0 };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => {
                return Ok(root.unwrap_or(Node { span: 0..0, content: other(()) }));
            }
            (Event::DocumentStart { .. }, span) if root.is_some() => {
                return Err(fault(span, "a second document starts here"));
            }
            (Event::DocumentStart { .. }, _) => root = reader.node(0)?,
            _ => {}
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    values: usize,
    copied: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Fault> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, offset(&span.start)..offset(&span.end))),
            Some(Err(error)) => Err(fault(offset(error.marker())..offset(error.marker()) + 1, error.info())),
            None => Ok((Event::stream_end(), 0..0)),
        }
    }

    /// The next value, unless its list or map ends here.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Fault> {
        let (event, span) = self.next()?;
        let (anchor, tag) = (event.anchor_id(), tag_of(&event, &span)?);
        self.values += usize::from(event.is_node());
        let content = match event {
            Event::SequenceStart { .. } | Event::MappingStart { .. } if depth >= MAX_DEPTH => {
                return Err(too_complex(span));
            }
            _ if self.values > MAX_VALUES => return Err(too_complex(span)),
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).cloned();
                let node = node.ok_or_else(|| fault(span.clone(), "this alias is inside its own anchor"))?;
                self.count_copy(&node, depth).ok_or_else(|| too_complex(span))?;
                return Ok(Some(node));
            }
            Event::Scalar { value, style, .. } if tag.map_or(style.is_plain(), |tag| tag != "str") => {
                plain(&value)
                    .ok_or_else(|| fault(span.clone(), format!("`{value}` is not a finite number")))?
            }
            Event::Scalar { value, .. } => Content::Text(value.into()),
            Event::SequenceStart { .. } => {
                // Most lists hold one name.
                let mut items = Vec::with_capacity(1);
                while let Some(item) = self.node(depth + 1)? {
                    items.push(item);
                }
                Content::List(items.into())
            }
            Event::MappingStart { .. } => Content::Map(self.members(depth + 1)?),
            _ => return Ok(None),
        };
        let node = Node { span, content };
        if let Some(anchor) = anchor {
            self.count_copy(&node, depth).ok_or_else(|| too_complex(node.span.clone()))?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    /// A map's own members, and then those that `<<` brings in under other keys.
    fn members(&mut self, depth: usize) -> Result<Members, Fault> {
        let (mut members, mut merged) = (Vec::with_capacity(6), Vec::new());
        while let Some((key, key_span, is_merge)) = self.key()? {
            let value = self.node(depth)?.ok_or_else(|| fault(key_span.clone(), "this key has no value"))?;
            match value.content {
                _ if !is_merge => members.push(Member { key, key_span, value }),
                Content::List(maps) => merged.extend(maps),
                _ if value.is_null() => {}
                _ => merged.push(value),
            }
        }
        if !merged.is_empty() {
            let mut keys: HashSet<_> = members.iter().map(|member| member.key.clone()).collect();
            for Node { span, content } in merged {
                let Content::Map(map) = content else {
                    return Err(fault(span, "`<<` takes a map, or a list of them"));
                };
                members.extend(map.iter().filter(|member| keys.insert(member.key.clone())).cloned());
            }
        }
        Members::new(members)
            .map_err(|repeated| fault(repeated.key_span, format!("duplicate key `{}`", repeated.key)))
    }

    /// The next key as it is written, and whether it is the merge key, unless the map ends here.
    fn key(&mut self) -> Result<Option<(Box<str>, Span, bool)>, Fault> {
        let (event, span) = self.next()?;
        let (anchor, is_tagged) = (event.anchor_id(), tag_of(&event, &span)?.is_some());
        let (key, is_plain): (Box<str>, _) = match event {
            Event::MappingEnd { .. } => return Ok(None),
            Event::Scalar { value, style, .. } => (value.into(), style.is_plain() && !is_tagged),
            Event::Alias { anchor_id, .. }
                if let Some(node @ Node { content: Content::Text(key), .. }) =
                    self.anchors.get(&anchor_id) =>
            {
                let (node, key) = (node.clone(), key.clone());
                self.count_copy(&node, 0).ok_or_else(|| too_complex(span.clone()))?;
                (key, false)
            }
            _ => return Err(fault(span, "a key must be text")),
        };
        if is_plain && is_null(&key) {
            return Err(fault(span, "a key must be text"));
        }
        let anchored = |id| (id, Node { span: span.clone(), content: Content::Text(key.clone()) });
        self.anchors.extend(anchor.map(anchored));
        let is_merge = is_plain && &*key == "<<";
        Ok(Some((key, span, is_merge)))
    }

    /// Fails if a copy of `node` at this depth would pass a limit. A few lines of aliases can stand for terabytes.
    fn count_copy(&mut self, node: &Node, depth: usize) -> Option<()> {
        self.copied += size_of::<Member>();
        match &node.content {
            Content::Text(text) => self.copied += text.len(),
            Content::Other(value) => {
                self.copied += value.as_number().map_or(0, |number| number.as_str().len())
            }
            _ if depth >= MAX_DEPTH => return None,
            Content::List(items) => items.iter().try_for_each(|item| self.count_copy(item, depth + 1))?,
            Content::Map(members) => members.iter().try_for_each(|member| {
                self.copied += member.key.len();
                self.count_copy(&member.value, depth + 1)
            })?,
        }
        (self.copied <= MAX_COPIED).then_some(())
    }
}

/// Only YAML's own tags are taken. In `when: ! arguments.ok`, YAML would drop the `!` as one.
fn tag_of(event: &Event<'_>, span: &Span) -> Result<Option<&'static str>, Fault> {
    let Some(tag) = event.tag() else { return Ok(None) };
    let known = ["str", "int", "float", "bool", "null", "seq", "map"];
    known.into_iter().find(|name| tag.is_yaml_core_schema_tag(name)).map(Some).ok_or_else(|| Fault {
        help: "put a value that starts with `!` in quotes",
        ..fault(span.clone(), format!("unsupported tag `{}`", tag.original()))
    })
}

/// What a value without quotes means, unless it is infinite or not a number. `007` is a code rather than seven.
fn plain(text: &str) -> Option<Content> {
    let is_numeric = |c: char| c.is_ascii_alphanumeric() || "+-._".contains(c);
    Some(match text {
        _ if is_null(text) => other(()),
        "true" | "True" | "TRUE" => other(true),
        "false" | "False" | "FALSE" => other(false),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            Content::Text(text.into())
        }
        _ if let Ok(exact) = text.parse::<serde_json::Number>() => exact.as_f64().map(|_| other(exact))?,
        _ if text.bytes().all(|byte| byte.is_ascii_digit()) || !text.chars().all(is_numeric) => {
            Content::Text(text.into())
        }
        // Such as `1_000`, `0x1f` and `.5`, which JSON lacks.
        _ => match serde_saphyr::from_str::<[Value; 1]>(&format!("- {text}")).ok()? {
            [number @ Value::Number(_)] => other(number),
            _ => Content::Text(text.into()),
        },
    })
}

fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

fn other(value: impl Into<Value>) -> Content {
    Content::Other(Box::new(value.into()))
}

/// Files are far smaller than 4 GiB.
fn offset(marker: &Marker) -> u32 {
    marker.byte_offset().unwrap_or(marker.index()) as u32
}

fn fault(span: Span, problem: impl Into<String>) -> Fault {
    Fault { span, problem: problem.into(), help: USUAL_HELP }
}

fn too_complex(span: Span) -> Fault {
    Fault {
        help: "it may have 64 levels and 10 million values, and its aliases may copy about 2 million",
        ..fault(span, "the file is too complex")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn json(text: &str) -> Result<String, String> {
        read(text).map(|node| serde_json::to_string(&node).unwrap()).map_err(|fault| fault.problem)
    }

    #[test]
    fn numbers_keep_their_digits() {
        let read = json("[1.50, 0.1000000000000000000001, 123456789012345678901234567890123456789012, 007]");
        let expected = r#"[1.50,0.1000000000000000000001,123456789012345678901234567890123456789012,"007"]"#;
        assert_eq!(read.unwrap(), expected);
    }

    #[test]
    fn what_would_change_its_meaning_unseen_is_refused() {
        let deep = format!("[&a {}{}, {0}*a{1}]", "[".repeat(40), "]".repeat(40));
        let doubling = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect::<String>();
        for (text, problem) in [
            ("when: ! arguments.ok", "unsupported tag `!`"),
            ("when: !arguments.ok", "unsupported tag `!arguments.ok`"),
            ("{ a: 1, b: 2, 'a': 3 }", "duplicate key `a`"),
            ("a: 1\n---\na: 2", "a second document starts here"),
            ("&a [*a]", "this alias is inside its own anchor"),
            ("max: .inf", "`.inf` is not a finite number"),
            ("max: 1e999", "`1e999` is not a finite number"),
            (&deep, "the file is too complex"),
            (&format!("- &a0 x\n{doubling}"), "the file is too complex"),
        ] {
            assert_eq!(json(text), Err(problem.to_owned()), "{text}");
        }
    }

    fn yaml() -> impl Strategy<Value = String> {
        const SCALARS: &str = "a|é b|~|null|True|no|off|5|-5|+5|2.5|.5|1_000|0x1f|0o7|24h|2027-01|1.2.3|-x|...|1 2|\
            '5'|\"\\u00e9\"|!!str 5|!!int '5'|*text|*map|.inf|.nan|*none";
        let scalar = select(SCALARS.split('|').collect::<Vec<_>>()).prop_map(str::to_owned);
        scalar.prop_recursive(3, 12, 3, |value| {
            let member = prop_oneof![
                4 => (select(&["a", "b", "'a'", "c", "7", "'<<'", "*text "][..]), value.clone())
                    .prop_map(|(key, value)| format!("{key}: {value}")),
                1 => select(&["<<: *map", "<<: [{ c: 3, a: 4 }, *map]", "<<: 5", "<<: ~"][..]).prop_map(str::to_owned),
            ];
            prop_oneof![
                prop::collection::vec(value, 0..3).prop_map(|items| format!("[{}]", items.join(", "))),
                prop::collection::vec(member, 0..3)
                    .prop_map(|members| format!("{{ {} }}", members.join(", "))),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2_000, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_document_reads_as_it_would_through_serde(value in yaml()) {
            let text = format!("- &text t\n- &map {{ b: 1, a: [2] }}\n- {value}\n");
            let options = serde_saphyr::options! { strict_booleans: true };
            let expected = serde_saphyr::from_str_with_options::<Value>(&text, options);
            prop_assert_eq!(json(&text).ok(), expected.ok().map(|value| value.to_string()));
        }
    }
}
