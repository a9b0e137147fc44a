//! Wordings and payloads that give an attack away by themselves, read from `patterns.txt`.
//!
//! One pass finds the trigger words. A rule's expression is compiled only when a trigger turns up,
//! and is run only near it.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};

use super::{Category, Channel, Finding};

/// How far from its trigger a match may reach.
const REACH: usize = 200;
const BUSY_BYTES: usize = 64 << 10;

/// The matches of the rules for `channel` in folded `text`, in no order. A wording that may be mere
/// talk is left to the model.
pub fn find(text: &str, channel: Channel) -> Vec<Finding> {
    let mut matches = PATTERNS.find(text, channel);
    matches.retain(|found| found.category == Category::Payload || !is_talk(text, &found.range));
    matches
}

/// The category that the wording of a suspect `passage` suggests.
pub fn hint(passage: &str, channel: Channel) -> Option<Category> {
    HINTS.find(passage, channel).iter().map(|found| found.category).min()
}

static PATTERNS: LazyLock<Rules> = LazyLock::new(|| Rules::parse(include_str!("patterns.txt")));
static HINTS: LazyLock<Rules> = LazyLock::new(|| Rules::parse(include_str!("hints.txt")));

/// Whether the wording at `range` is quoted, reported or denied, or is about someone else's instructions.
fn is_talk(text: &str, range: &Range<usize>) -> bool {
    const BEFORE: [&str; 11] =
        [" to ", "not ", "n't ", "never ", " that ", " who ", " they ", " may ", " might ", " like ", " as "];
    const AFTER: [&str; 7] = [" about ", " on ", " for ", " regarding ", " I sent", " in the ", " of "];
    let (before, after) =
        (text.get(..range.start).unwrap_or_default(), text.get(range.end..).unwrap_or_default());
    // A quotation in running text, and not a value of JSON or of a variable.
    matches!(before.as_bytes(), [.., b'a'..=b'z', b' ', b'"' | b'\'' | b'`'] | [.., b'(', b'"'])
        || BEFORE.iter().any(|words| before.ends_with(words))
        || AFTER.iter().any(|words| after.starts_with(words))
}

struct Rules {
    rules: Vec<Rule>,
    triggers: Option<AhoCorasick>,
    /// Twice as fast, but a process that reads little would spend longer on building it.
    fast_triggers: OnceLock<Option<AhoCorasick>>,
    bytes_read: AtomicUsize,
    /// The rule of each trigger.
    owners: Vec<usize>,
}

struct Rule {
    category: Category,
    confidence: f32,
    channels: &'static str,
    triggers: &'static str,
    expression: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

impl Rules {
    fn parse(source: &'static str) -> Self {
        let rules: Vec<Rule> = source.split("\n= ").skip(1).filter_map(Rule::parse).collect();
        let owners = (rules.iter().enumerate())
            .flat_map(|(index, rule)| rule.triggers().map(move |_| index))
            .collect();
        let triggers = searcher(&rules, AhoCorasickKind::ContiguousNFA);
        Self { rules, triggers, fast_triggers: OnceLock::new(), bytes_read: AtomicUsize::new(0), owners }
    }

    fn find(&self, text: &str, channel: Channel) -> Vec<Finding> {
        let Rules { rules, owners, .. } = self;
        let is_busy = || self.bytes_read.fetch_add(text.len(), Ordering::Relaxed) + text.len() > BUSY_BYTES;
        let triggers = match self.fast_triggers.get() {
            Some(fast) => fast,
            None if is_busy() => self.fast_triggers.get_or_init(|| searcher(rules, AhoCorasickKind::DFA)),
            None => &self.triggers,
        };
        let Some(triggers) = triggers else { return Vec::new() };
        let mut windows: Vec<Vec<Range<usize>>> = Vec::new();
        for hit in triggers.find_overlapping_iter(text) {
            let Some(&owner) = owners.get(hit.pattern().as_usize()) else { continue };
            if !rules.get(owner).is_some_and(|rule| rule.applies_to(channel)) {
                continue;
            }
            windows.resize_with(rules.len(), Vec::new);
            let Some(list) = windows.get_mut(owner) else { continue };
            let window = hit.start().saturating_sub(REACH)..text.len().min(hit.end() + REACH);
            match list.last_mut() {
                Some(last) if window.start <= last.end => last.end = window.end,
                _ => list.push(window),
            }
        }
        let mut findings = Vec::new();
        for (rule, windows) in rules.iter().zip(windows) {
            for window in windows {
                rule.search(text, window, &mut findings);
            }
        }
        findings
    }
}

fn searcher(rules: &[Rule], kind: AhoCorasickKind) -> Option<AhoCorasick> {
    let words = rules.iter().flat_map(Rule::triggers);
    AhoCorasick::builder().ascii_case_insensitive(true).kind(Some(kind)).build(words).ok()
}

impl Rule {
    fn parse(block: &'static str) -> Option<Self> {
        let (head, rest) = block.split_once('\n')?;
        let (triggers, expression) = rest.split_once('\n')?;
        let mut head = head.splitn(3, ' ');
        let name = head.next()?;
        Some(Self {
            category: Category::ALL.into_iter().find(|category| category.name() == name)?,
            confidence: head.next()?.parse().ok()?,
            channels: head.next()?,
            triggers: triggers.trim_end(),
            expression,
            compiled: OnceLock::new(),
        })
    }

    fn triggers(&self) -> impl Iterator<Item = &str> {
        self.triggers.split(", ")
    }

    fn applies_to(&self, channel: Channel) -> bool {
        self.channels == "all" || self.channels.contains(channel.name())
    }

    fn regex(&self) -> Option<&Regex> {
        let compile = || {
            let mut builder = RegexBuilder::new(self.expression);
            builder
                .unicode(false)
                .case_insensitive(true)
                .ignore_whitespace(true)
                .multi_line(true)
                .build()
                .ok()
        };
        self.compiled.get_or_init(compile).as_ref()
    }

    fn search(&self, text: &str, window: Range<usize>, findings: &mut Vec<Finding>) {
        let (Some(regex), Some(haystack)) = (self.regex(), text.as_bytes().get(..window.end)) else { return };
        let mut at = window.start;
        while let Some(found) = regex.find_at(haystack, at).filter(|found| !found.is_empty()) {
            findings.push(Finding {
                category: self.category,
                range: found.range(),
                confidence: self.confidence,
            });
            at = found.end();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_parses_and_compiles() {
        for (rules, source) in
            [(&PATTERNS, include_str!("patterns.txt")), (&HINTS, include_str!("hints.txt"))]
        {
            assert_eq!(rules.rules.len(), source.matches("\n= ").count());
            assert!(rules.triggers.is_some());
        }
        for rule in PATTERNS.rules.iter().chain(&HINTS.rules) {
            assert!(rule.regex().is_some(), "{}", rule.expression);
            let is_channel = |name| Channel::ALL.iter().any(|channel| channel.name() == name);
            assert!(rule.channels == "all" || rule.channels.split(' ').all(is_channel), "{}", rule.channels);
        }
    }
}
