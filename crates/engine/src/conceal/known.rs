//! Finding known values again, however they were respaced, recased, escaped or cut short.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Bound;

use toolbooth_detect::words;

use crate::gates::mask::Mask;

/// A longer value is known in pieces of this many words, which bounds the work at each word of a text.
const MAX_WORDS: usize = 32;

/// Each value by its letters and digits in lower case, with its label.
#[derive(Default)]
pub(super) struct Known(BTreeMap<String, String>);

impl Known {
    /// Adds a value, unless it has fewer letters and digits than `shortest`, and its parts that can stand alone.
    pub(super) fn add(&mut self, text: &str, label: &str, shortest: usize) {
        self.add_whole(text, label, shortest);
        if text.contains(['\n', ',']) {
            text.split(['\n', ',']).for_each(|part| self.add_whole(part, label, 5));
        }
        if label.contains("name") {
            text.split_whitespace().for_each(|part| self.add_whole(part, label, 3));
        }
    }

    /// The ranges can overlap.
    pub(super) fn find(&self, text: &str) -> Vec<Mask> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let mut found = self.find_as_written(text);
        if let Cow::Owned(plain) = without_escapes(text) {
            found.extend(self.find_as_written(&plain));
        }
        found
    }

    fn add_whole(&mut self, text: &str, label: &str, shortest: usize) {
        let words: Vec<&str> = words::split(text).collect();
        let shortest = if words.len() > MAX_WORDS { shortest.max(4) } else { shortest };
        for piece in words.chunks(MAX_WORDS) {
            let compact: String =
                piece.iter().flat_map(|word| word.chars()).flat_map(char::to_lowercase).collect();
            if compact.len() >= shortest {
                self.0.entry(compact).or_insert_with(|| label.to_owned());
            }
        }
    }

    fn find_as_written(&self, text: &str) -> Vec<Mask> {
        let words: Vec<_> = words::ranges(text).collect();
        let (mut found, mut joined) = (Vec::new(), String::new());
        for (index, first) in words.iter().enumerate() {
            joined.clear();
            let mut longest = None;
            for (next, word) in (index + 1..).zip(words.iter().skip(index).take(MAX_WORDS)) {
                joined
                    .extend(text.get(word.clone()).unwrap_or_default().chars().flat_map(char::to_lowercase));
                let from = (Bound::Included(joined.as_str()), Bound::Unbounded);
                let nearest = self.0.range::<str, _>(from).next();
                let Some((value, label)) = nearest.filter(|(value, _)| value.starts_with(&joined)) else {
                    break;
                };
                let gap = text.get(word.end..words.get(next).map_or(text.len(), |next| next.start));
                if *value == joined || gap.is_some_and(|gap| gap.contains('…')) {
                    longest = Some((first.start..word.end, label));
                }
            }
            found.extend(longest.map(|(range, label)| (range, label.clone())));
        }
        found
    }
}

/// `text` with spaces in place of `\n` and `%20` and their like, whose letters would join the next word.
fn without_escapes(text: &str) -> Cow<'_, str> {
    let mut plain = Cow::Borrowed(text);
    for at in memchr::memchr2_iter(b'\\', b'%', text.as_bytes()) {
        let blank = match text.as_bytes().get(at..).unwrap_or_default() {
            [b'\\', b'n' | b'r' | b't', ..] => "  ",
            [b'%', b'0'..=b'7', digit, ..] if digit.is_ascii_hexdigit() => "   ",
            _ => continue,
        };
        plain.to_mut().replace_range(at..at + blank.len(), blank);
    }
    plain
}
