//! Masks for people who read tickets and records: `⟦email 7f3a⟧` in place of each personal value.
//!
//! A value is masked where the detectors find it, where the policy gives its field a level, and wherever else it
//! stands once it is known, so also where a reason quotes it. The tag is a keyed hash, which lets a reader tell
//! whether two masks hide the same value. A bracket of the text's own becomes `⟦U+27E6⟧` or `⟦U+27E7⟧`, so no
//! text can pass for a mask.

mod known;
mod restore;
mod stand_ins;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde_json::Value;
use toolbooth_detect::words;

pub use restore::BrokenMask;
pub use stand_ins::StandIns;

use crate::content::walk::{self, Edit, Leaf, LeafKind};
use crate::gates::mask::{self, Detector, Mask, Masker};
use crate::gates::restricted::BOOKKEEPING_KEYS;
use crate::policy::Clearance;
use crate::{Level, Policy};
use known::Known;

/// Starts a mask.
pub const OPEN: char = '⟦';
/// Ends a mask.
pub const CLOSE: char = '⟧';
/// The levels that a reader can be cleared for.
pub const LEVELS: [Level; 3] = [Level::Pii, Level::Phi, Level::Sensitive];

/// Masks what one reader may not see. Let it [`learn`](Self::learn) all that belongs together before masking any.
pub struct Concealer {
    policy: Policy,
    clearance: Clearance,
    key: [u8; 32],
    known: Known,
}

/// Where a value stands, which decides what the policy says of its fields.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// The arguments of a call of this tool.
    Arguments(&'a str),
    /// A result of this tool, with the `data_sensitivity` of its verdict.
    Result(&'a str, Level),
    /// Anywhere else.
    Other,
}

/// The levels that the policy clears a role for.
pub fn clearance(policy: &Policy, role: Option<&str>) -> Vec<Level> {
    let role = policy.written.roles.get(role);
    LEVELS.into_iter().filter(|level| role.is_some_and(|role| role.clearance.allows(*level))).collect()
}

/// Each run of Unicode tag characters, which are invisible, with the ASCII text that it spells to a model.
pub fn smuggled(text: &str) -> Vec<(Range<usize>, String)> {
    let mut runs: Vec<(Range<usize>, String)> = Vec::new();
    for (at, c) in text.char_indices().filter(|(_, c)| matches!(c, '\u{e0020}'..='\u{e007e}')) {
        let (end, letter) = (at + c.len_utf8(), char::from(u32::from(c) as u8));
        match runs.last_mut().filter(|(range, _)| range.end == at) {
            Some((range, spelt)) => {
                range.end = end;
                spelt.push(letter);
            }
            None => runs.push((at..end, letter.into())),
        }
    }
    runs
}

impl Concealer {
    /// Leaves the `visible` levels as they are. `key` must be kept from the reader, who could else test guesses
    /// against a tag.
    pub fn new(policy: &Policy, visible: &[Level], key: [u8; 32]) -> Self {
        Self { policy: policy.clone(), clearance: Clearance::of(visible), key, known: Known::default() }
    }

    /// Notes the personal values in `value`, so that they are masked wherever they turn up.
    pub fn learn(&mut self, source: Source<'_>, value: &Value) {
        let mut found = Vec::new();
        self.rewrite(source, value, &mut |leaf, masks| {
            let text = |(range, label): Mask| Some((leaf.text.get(range)?.to_owned(), label));
            let is_quotable = leaf.kind != LeafKind::Truth || matches!(source, Source::Arguments(_));
            found.extend(masks.into_iter().filter_map(text).filter(|_| is_quotable));
            Vec::new()
        });
        for (text, label) in found {
            match source {
                Source::Result(tool, _) if !self.is_declared(tool, &label) => {
                    if is_telling(&text, &label) {
                        self.known.add(&text, &label, 4);
                    }
                }
                // A reason can quote any argument, however short.
                Source::Arguments(_) => self.known.add(&text, &label, 1),
                Source::Result(..) | Source::Other => self.known.add(&text, &label, 3),
            }
        }
    }

    /// Whether the policy, or the verdict on it, gives any part of such a result a level that is hidden.
    pub fn is_restricted(&self, tool: &str, level: Level) -> bool {
        let is_hidden = |level: &Level| !self.clearance.allows(*level);
        let by_policy = self.policy.plan(tool).is_some_and(|plan| {
            let file = &plan.tool.file;
            file.fields.values().chain([&file.access_level]).any(is_hidden)
        });
        by_policy || is_hidden(&level)
    }

    /// `value` with its masks on. A masked number or truth value becomes a text.
    pub fn value(&self, source: Source<'_>, value: &Value) -> Value {
        self.masked(source, value, &mut |_, _, _| {})
    }

    /// `text` with its masks on.
    pub fn text(&self, text: &str) -> String {
        match self.value(Source::Other, &text.into()) {
            Value::String(masked) => masked,
            _ => String::new(),
        }
    }

    /// `note` is told of each mask, with what it hides.
    fn masked(&self, source: Source<'_>, value: &Value, note: &mut dyn FnMut(&str, &str, LeafKind)) -> Value {
        let edited = self.rewrite(source, value, &mut |leaf, mut masks| {
            let is_bare = matches!(leaf.kind, LeafKind::Number | LeafKind::Truth);
            masks.extend(self.known.find(leaf.text));
            masks.iter_mut().filter(|_| is_bare).for_each(|(range, _)| *range = 0..leaf.text.len());
            let mut edits: Vec<Edit> = mask::merged(masks);
            for (range, label) in &mut edits {
                let hidden = leaf.text.get(range.clone()).unwrap_or_default();
                let mask = self.mask(label, hidden);
                note(&mask, hidden, leaf.kind);
                *label = if is_bare { format!("\"{mask}\"") } else { mask };
            }
            edits.extend(
                leaf.text
                    .char_indices()
                    .filter(|(_, c)| matches!(*c, OPEN | CLOSE))
                    .map(|(at, c)| (at..at + c.len_utf8(), format!("{OPEN}U+{:04X}{CLOSE}", u32::from(c)))),
            );
            mask::merged(edits)
        });
        edited.unwrap_or_else(|| value.clone())
    }

    /// Visits each leaf with what the detectors and the policy would mask in it.
    fn rewrite(
        &self,
        source: Source<'_>,
        value: &Value,
        visit: &mut dyn FnMut(Leaf<'_>, Vec<Mask>) -> Vec<Edit>,
    ) -> Option<Value> {
        let (types, is_hidden) = (&self.policy.written.privacy.types, |level| !self.clearance.allows(level));
        let detector = Detector::new(types, |_, level| is_hidden(level));
        let plan = match source {
            Source::Arguments(tool) | Source::Result(tool, _) => self.policy.plan(tool),
            Source::Other => None,
        };
        let tool = plan.as_ref().map(|plan| &*plan.tool);
        let masker = tool
            .filter(|_| matches!(source, Source::Result(tool, level) if self.is_restricted(tool, level)))
            .map(|tool| Masker::new(tool, self.clearance, types, &[value]));
        // The record may have been made under another policy, which held the tool closer than this one does.
        let hides_all = matches!(source, Source::Result(_, level)
            if is_hidden(level) && tool.is_none_or(|tool| tool.file.access_level != level));
        walk::rewrite(value, &mut |leaf| {
            let key = leaf.path.last().map(String::as_str).filter(|_| leaf.kind != LeafKind::Key);
            let is_hidden_argument =
                masker.is_none() && leaf.path.iter().filter_map(|key| tool?.field_level(key)).any(is_hidden);
            let mut masks = masker.as_ref().map_or_else(Vec::new, |masker| masker.masks(leaf));
            if (hides_all || is_hidden_argument) && leaf.kind != LeafKind::Key && !leaf.text.is_empty() {
                masks.push((0..leaf.text.len(), key.unwrap_or("value").to_lowercase()));
            }
            masks.extend(detector.find(key, leaf.text));
            masks.dedup_by(|a, b| a.0 == b.0);
            for (range, spelt) in smuggled(leaf.text) {
                let holds_any =
                    !detector.find(None, &spelt).is_empty() || !self.known.find(&spelt).is_empty();
                masks.extend(holds_any.then(|| (range, "hidden_text".to_owned())));
            }
            visit(leaf, masks)
        })
    }

    fn mask(&self, label: &str, hidden: &str) -> String {
        // A label can be a key, and a key can itself be personal.
        let is_word = (1..=32).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
            && self.known.find(label).is_empty();
        let [a, b, ..] = *blake3::keyed_hash(&self.key, hidden.as_bytes()).as_bytes();
        format!("{OPEN}{} {a:02x}{b:02x}{CLOSE}", if is_word { label } else { "value" })
    }

    fn is_declared(&self, tool: &str, field: &str) -> bool {
        self.policy.plan(tool).is_some_and(|plan| plan.tool.field_level(field).is_some())
    }
}

/// Whether a value that is hidden only for its tool's level would point at a person elsewhere. Ids, amounts and
/// states are what a reviewer must compare with a call, and would turn up by chance.
fn is_telling(text: &str, label: &str) -> bool {
    let is_bookkeeping = label != "national_id"
        && words::of_identifier(label)
            .last()
            .is_some_and(|word| words::is_one_of(word, BOOKKEEPING_KEYS) || words::is_one_of(word, "id ids"));
    let is_small_number =
        !text.contains(char::is_alphabetic) && text.bytes().filter(u8::is_ascii_digit).count() < 7;
    !is_bookkeeping && !is_small_number
}
