//! Text from agents, tools and users: never markup, and with nothing in it that a reader cannot see.

use std::ops::Range;

use maud::{Markup, Render, html};
use serde_json::Value;
use toolbooth::conceal::{self, CLOSE, OPEN};

/// How many colours masks come in, so that different ones tell apart at a glance.
const HUES: u8 = 6;
/// How many places of one text are marked.
const MOST_MARKS: usize = 50;
const MOST_BLANK_LINES: usize = 3;

/// How to show texts that a [`conceal::Concealer`] has been through.
#[derive(Clone, Copy, Default)]
pub struct Text<'a> {
    /// Passages to mark wherever they stand.
    pub marked: &'a [String],
}

/// `text`, with each invisible character written out.
pub fn visible(text: &str) -> Markup {
    let mut parts = Vec::new();
    let mut shown = 0;
    for (range, spelt) in conceal::smuggled(text) {
        parts.push(with_code_points(text.get(shown..range.start).unwrap_or_default()));
        parts.push(html! { span.unseen title="Written in invisible Unicode tag characters" { "hidden text: " (spelt) } });
        shown = range.end;
    }
    html! { @for part in parts { (part) } (with_code_points(text.get(shown..).unwrap_or_default())) }
}

/// Whether `c` draws nothing, passes for a space or steers the text around it. Tabs and line ends show as such.
pub fn is_invisible(c: char) -> bool {
    match c {
        ' '..='~' | '\n' | '\t' => false,
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' => true,
        '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{fffc}' => true,
        '\u{e0000}'..='\u{e0fff}' => true,
        // After a letter, `escape_debug` writes out all that is not printable, and leaves a combining mark alone.
        _ => format!("a{c}").escape_debug().nth(2).is_some(),
    }
}

impl Text<'_> {
    /// A text, with its masks as chips and its marked passages.
    pub fn of(self, text: &str) -> Markup {
        let marks = self.marks(text);
        let mut parts = Vec::new();
        let mut shown = 0;
        for range in marks {
            parts.push(with_masks(text.get(shown..range.start).unwrap_or_default()));
            parts.push(html! { mark { (with_masks(text.get(range.clone()).unwrap_or_default())) } });
            shown = range.end;
        }
        html! { bdi.text { @for part in parts { (part) } (with_masks(text.get(shown..).unwrap_or_default())) } }
    }

    /// One of the engine's sentences, with what it quotes in backticks as code.
    pub fn sentence(self, text: &str) -> Markup {
        let is_paired = text.matches('`').count().is_multiple_of(2);
        html! {
            @if is_paired {
                @for (index, part) in text.split('`').enumerate() {
                    @if index % 2 == 1 { code { (self.of(part)) } } @else { (self.of(part)) }
                }
            } @else { (self.of(text)) }
        }
    }

    /// Any JSON, as nested lists.
    pub fn value(self, value: &Value) -> Markup {
        html! {
            @match value {
                Value::String(text) if !text.trim().is_empty() => (self.of(text)),
                Value::String(text) => span.literal { "\"" (self.of(text)) "\"" },
                Value::Array(items) if !items.is_empty() => ol.items { @for item in items { li { (self.value(item)) } } },
                Value::Object(members) if !members.is_empty() => dl.members {
                    @for (key, member) in members { div { dt { (self.of(key)) } dd { (self.value(member)) } } }
                },
                other => span.literal { (self.of(&other.to_string())) },
            }
        }
    }

    /// In order, without overlaps, and never through a mask.
    fn marks(self, text: &str) -> Vec<Range<usize>> {
        let is_in_mask = |at: usize| {
            let last = text
                .get(..at)
                .and_then(|before| before.chars().rev().take(40).find(|c| matches!(*c, OPEN | CLOSE)));
            last == Some(OPEN)
        };
        let passages = self
            .marked
            .iter()
            .map(|passage| passage.trim_end_matches('…'))
            .filter(|passage| !passage.is_empty());
        let mut marks: Vec<Range<usize>> = passages
            .flat_map(|passage| {
                text.match_indices(passage).take(MOST_MARKS).map(|(at, found)| at..at + found.len())
            })
            .filter(|range| !is_in_mask(range.start) && !is_in_mask(range.end))
            .collect();
        marks.sort_by_key(|range| range.start);
        marks.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        marks
    }
}

fn with_masks(text: &str) -> Markup {
    let mut pieces = text.split(OPEN);
    html! {
        (visible(pieces.next().unwrap_or_default()))
        @for piece in pieces {
            @match piece.split_once(CLOSE) {
                Some((inside, rest)) => { (chip(inside)) (visible(rest)) },
                None => { (OPEN) (visible(piece)) },
            }
        }
    }
}

fn chip(inside: &str) -> Markup {
    let hue = |tag: &str| u8::from_str_radix(tag.get(..2).unwrap_or_default(), 16).unwrap_or(0) % HUES;
    match inside.split_once(' ') {
        Some((label, tag)) => html! {
            span.mask data-hue=(hue(tag)) title="Masked. The same tag means the same value" {
                span.unspoken { "masked " } (visible(&label.replace('_', " "))) " " small { (visible(tag)) }
            }
        },
        None if inside == "U+27E6" => OPEN.render(),
        None if inside == "U+27E7" => CLOSE.render(),
        None => html! { (OPEN) (visible(inside)) (CLOSE) },
    }
}

/// A run of one character is written once, so that padding cannot bury the rest.
fn with_code_points(text: &str) -> Markup {
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some((at, c)) = rest.char_indices().find(|(_, c)| is_invisible(*c)) {
        let (before, from) = rest.split_at(at);
        rest = from.trim_start_matches(c);
        let times = (from.len() - rest.len()) / c.len_utf8();
        let is_line_end = c == '\r' && times == 1 && rest.starts_with('\n');
        parts.push((before, (!is_line_end).then_some((u32::from(c), times))));
    }
    html! {
        @for (before, unseen) in parts {
            (with_gaps_closed(before))
            @if let Some((code, times)) = unseen {
                span.unseen title="An invisible character" { (format!("U+{code:04X}")) @if times > 1 { " ×" (times) } }
            }
        }
        (with_gaps_closed(rest))
    }
}

/// Many blank lines could push the end of a text out of sight, and make it look as if it ended before them.
fn with_gaps_closed(text: &str) -> Markup {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let is_blank = |line: &str| line.ends_with('\n') && line.trim_ascii().is_empty();
    html! {
        @for run in lines.chunk_by(|a, b| is_blank(a) && is_blank(b)) {
            @if run.len() > MOST_BLANK_LINES { span.unseen { (run.len()) " blank lines" } "\n" }
            @else { @for line in run { (line) } }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_cannot_be_seen_is_written_out_and_scripts_are_left_alone() {
        let shown = visible("a\u{202e}b\u{200b}\u{200b}\u{a0}\u{3164}\u{e0068}\u{e0069}\r").0;
        for part in ["U+202E", "U+200B ×2", "U+00A0", "U+3164", "hidden text: hi", "U+000D"] {
            assert!(shown.contains(part), "{part} is not in {shown}");
        }
        assert!(visible(&format!("ls\n{}rm", " \n".repeat(90))).0.ends_with("90 blank lines</span>\nrm"));
        let plain = "Zoë, e\u{301}, مرحبا, हिन्दी, 日本語 🙂\n\tend";
        assert_eq!(visible(plain).0, plain);
    }

    proptest! {
        #[test]
        fn no_text_becomes_markup_or_stays_invisible(
            text in "([<>\"&`⟦⟧ a7\u{200b}\u{202e}\u{e003c}]|<i>|U\\+27E6){0,30}",
            passage in "[<⟦⟧ a7]{0,3}",
        ) {
            let shown = Text { marked: &[passage] }.sentence(&text).0;
            let ours = ["span", "bdi", "mark", "small", "code"];
            let mut tags = shown.split('<').skip(1).map(|tag| tag.trim_start_matches('/'));
            prop_assert!(tags.all(|tag| ours.iter().any(|name| tag.starts_with(name))), "{shown}");
            prop_assert!(!shown.contains(is_invisible), "{shown}");
        }
    }
}
