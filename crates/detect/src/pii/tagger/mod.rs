//! Person names and street addresses: a small network scores each word, and runs of words become spans.

mod lexicon;
mod network;
mod words;

use std::collections::HashSet;
use std::ops::Range;

pub use lexicon::Lexicon;
use network::{Chances, REACH};
pub use words::{Word, words};

use super::{Finding, Kind, chars};

/// The names and addresses in `text`. They stay clear of `taken`, which is sorted.
pub(super) fn find(text: &str, taken: &[Finding]) -> Vec<Finding> {
    let mut words = words(text, LEXICON);
    let mut spans = Spans { text, taken, open: None, found: Vec::new(), doubtful: Vec::new() };
    let mut block: Vec<Word> = Vec::with_capacity((text.len() / 4).min(BLOCK_WORDS));
    let mut done = 0;
    loop {
        block.extend(words.by_ref().take(BLOCK_WORDS - block.len()));
        let is_last = block.len() < BLOCK_WORDS;
        let until = if is_last { block.len() } else { BLOCK_WORDS - REACH };
        for (word, chances) in block.iter().zip(network::run(&block)).take(until).skip(done) {
            spans.push(word.range.clone(), chances);
        }
        if is_last {
            return spans.finish();
        }
        block.drain(..until - REACH);
        done = REACH;
    }
}

static LEXICON: Lexicon = Lexicon::new(include_bytes!("../../../weights/pii_lexicon.bin"));

/// Long texts are scored in overlapping blocks, which stay in the processor's cache.
const BLOCK_WORDS: usize = 512;

/// A word this likely joins a span; the span is kept if its likeliest word passes [`bar`].
const JOIN: f32 = 0.3;
const JOIN_CAPITALISED: f32 = 0.12;

/// Joins scored words into findings.
struct Spans<'a> {
    text: &'a str,
    taken: &'a [Finding],
    open: Option<Span>,
    found: Vec<Finding>,
    /// Names that fell short of the bar.
    doubtful: Vec<Range<usize>>,
}

struct Span {
    kind: Kind,
    /// More than one where a delimiter runs through it.
    parts: Vec<Range<usize>>,
    words: usize,
    best: f32,
}

impl Spans<'_> {
    fn push(&mut self, word: Range<usize>, Chances { name, address }: Chances) {
        let least =
            if chars::byte(self.text, word.start).is_ascii_uppercase() { JOIN_CAPITALISED } else { JOIN };
        if name + address < least || self.is_taken(&word) || is_in_identifier(self.text, &word) {
            return self.close();
        }
        let (kind, chance) =
            if name > address { (Kind::Name, name + address) } else { (Kind::Address, address) };
        if let Some(span) = self.open.as_mut().filter(|span| span.kind == kind)
            && let Some(part) = span.parts.last_mut()
        {
            let joins = may_lie_within(kind, chars::slice(self.text, part.end..word.start));
            // Commas without a space set the parts of an address in cells of their own.
            if joins || (kind == Kind::Address && word.start - part.end < 4) {
                if joins {
                    part.end = word.end
                } else {
                    span.parts.push(word)
                }
                span.words += 1;
                span.best = span.best.max(chance);
                return;
            }
        }
        self.close();
        self.open = Some(Span { kind, parts: vec![word], words: 1, best: chance });
    }

    #[inline]
    fn close(&mut self) {
        let Some(Span { kind, parts, words, best }) = self.open.take() else { return };
        let whole = parts.first().zip(parts.last()).map_or(0..0, |(first, last)| first.start..last.end);
        let is_thing = kind == Kind::Name && follows_determiner(self.text, whole.start);
        let Some(bar) = bar(kind, chars::slice(self.text, whole), words) else { return };
        let keep = best >= if is_thing { bar.max(0.97) } else { bar };
        if keep {
            self.found.extend(
                parts.into_iter().map(|range| Finding { kind, range: with_bracket(self.text, range) }),
            );
        } else if kind == Kind::Name {
            self.doubtful.extend(parts);
        }
    }

    /// The findings, with the doubtful names that are part of a sure one elsewhere in the text.
    fn finish(mut self) -> Vec<Finding> {
        self.close();
        if !self.doubtful.is_empty() {
            let words = |range: &Range<usize>| chars::slice(self.text, range.clone()).split(' ');
            let names = self.found.iter().filter(|finding| finding.kind == Kind::Name);
            let sure: HashSet<&str> = names.flat_map(|name| words(&name.range)).collect();
            self.doubtful.retain(|range| range.len() > 2 && words(range).all(|word| sure.contains(word)));
            self.found.extend(self.doubtful.into_iter().map(|range| Finding { kind: Kind::Name, range }));
        }
        self.found
    }

    fn is_taken(&mut self, word: &Range<usize>) -> bool {
        let passed = self.taken.iter().take_while(|finding| finding.range.end <= word.start).count();
        self.taken = self.taken.get(passed..).unwrap_or_default();
        self.taken.first().is_some_and(|finding| finding.range.start < word.end)
    }
}

/// Whether a word is a piece of `mia_garcia_4516`, `jo.smith`, `chan::Chan` or `\x9f`. Agents need ids whole.
fn is_in_identifier(text: &str, word: &Range<usize>) -> bool {
    let (before, after) = (chars::byte_before(text, word.start), chars::byte(text, word.end));
    let (further_before, further_after) =
        (chars::byte_before(text, word.start.wrapping_sub(1)), chars::byte(text, word.end + 1));
    let is_lower = chars::byte(text, word.start).is_ascii_lowercase();
    let joins = |mark, further: u8| match mark {
        b'_' => further.is_ascii_alphanumeric(),
        b':' => further == b':',
        b'.' => is_lower && further.is_ascii_lowercase(),
        _ => false,
    };
    before == b'\\'
        || (is_lower && (after == b'(' || before == b'_'))
        || joins(before, further_before)
        || joins(after, further_after)
}

/// The chance that a span's likeliest word must reach; nothing if no such value is written like this.
fn bar(kind: Kind, value: &str, words: usize) -> Option<f32> {
    let is_lower = value.is_ascii() && !value.contains(char::is_uppercase);
    if kind == Kind::Name {
        let is_letter = chars::next(value, 0).is_some_and(|(_, next)| next == value.len());
        let is_one_case = is_lower || (value.is_ascii() && !value.contains(char::is_lowercase));
        let is_known = value.split([' ', '-']).any(|word| LEXICON.has_name(word));
        return (!is_letter).then_some(match (is_known, words) {
            // Variables and booking codes are unknown words in one case too.
            (false, _) if is_one_case => 0.998,
            _ if is_lower => 0.85,
            (false, 1) => 0.8,
            (true, 2..) => 0.55,
            _ => 0.7,
        });
    }
    let has_word = value.split(|letter| !chars::is_letter(letter)).any(|letters| letters.len() > 2);
    let has_number =
        value.split(|letter: char| letter.is_ascii() && !letter.is_ascii_alphanumeric()).any(|word| {
            word.contains(char::is_numeric)
                && word.bytes().filter(u8::is_ascii_alphabetic).count() < 3
                && !word.starts_with("0x")
        });
    let is_road = !is_lower
        && (!value.is_ascii() || value.contains(char::is_lowercase))
        && (!value.contains([',', '\n']) || !value.is_ascii() || words > 5);
    (has_word && words > 1 + usize::from(is_lower) && (has_number || is_road))
        .then_some(if is_lower || !has_number || words == 2 { 0.95 } else { 0.9 })
}

/// "The Corolla", "my Roomba". "A" and "an" are left out: in other languages they come before people.
fn follows_determiner(text: &str, at: usize) -> bool {
    let start = chars::skip_back(text, at.saturating_sub(1), 6, |byte| byte.is_ascii_alphabetic());
    ["the ", "my ", "our ", "your ", "their "]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(chars::slice(text, start..at)))
}

/// Whether `gap` is punctuation that a value holds, and that no format uses to set values apart.
fn may_lie_within(kind: Kind, gap: &str) -> bool {
    if kind == Kind::Name {
        return matches!(
            gap,
            "" | " "
                | "  "
                | "-"
                | "."
                | ". "
                | ".-"
                | "'"
                | "’"
                | "·"
                | "・"
                | "\u{a0}"
                | "\u{200c}"
                | "\u{200d}"
                | "\u{3000}"
        );
    }
    let (mut at, mut breaks) = (0, 0);
    while let Some((mark, next)) = chars::next(gap, at) {
        let fits = match mark {
            ',' => chars::next(gap, next).is_some_and(|(after, _)| after.is_whitespace()),
            '\'' => gap.len() == 1,
            '\n' | '\r' | ' ' | '.' | '#' | '/' | '(' | ')' | '&' => true,
            '-' => breaks == 0,
            _ => !mark.is_ascii(),
        };
        breaks += usize::from(mark == '\n');
        if !fits || breaks > 1 || next > 12 {
            return false;
        }
        at = next;
    }
    true
}

/// Takes in the bracket that closes one opened inside `range`, as in `Scapoli (IS)`.
fn with_bracket(text: &str, range: Range<usize>) -> Range<usize> {
    let last = chars::slice(text, range.clone()).bytes().rfind(|byte| matches!(byte, b'(' | b')'));
    range.start..range.end + usize::from(last == Some(b'(') && chars::byte(text, range.end) == b')')
}
