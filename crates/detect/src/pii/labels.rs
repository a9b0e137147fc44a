//! What the words around a value say that it is: "SSN", `dateOfBirth`, "Kartennummer", "order".
//!
//! The phrases are in `labels.txt`. They match whole words, whatever their case and separators.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::LazyLock;

use super::Source;
use super::chars::{self, EMPTY_HASH};

/// The meaning of a phrase. `labels.txt` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Phone,
    Call,
    Card,
    CardCode,
    Iban,
    BankAccount,
    Account,
    Ip,
    NationalId,
    IdNumber,
    Birth,
    Password,
    Pin,
    Secret,
    PrivateKey,
    Name,
    BareName,
    Address,
    Month,
    Version,
    Id,
    Other,
    Number,
    Filler,
}

/// A label near a value.
#[derive(Clone, Copy, Debug)]
pub struct Context {
    pub label: Label,
    /// How many words of substance stand between them.
    pub distance: usize,
}

/// The label of the value that starts at `at`: that of its field, or the nearest one before it.
pub fn context(source: &Source, at: usize) -> Option<Context> {
    let field = source.field_label(at).map(|label| Context { label, distance: 0 });
    field.or_else(|| before(source.text, at))
}

/// The label that a key or a column header ends in: `user.homePhone`, `ssn_2`, "Card number".
pub fn of_key(key: &str) -> Option<Label> {
    let key = key.trim_end_matches(|last: char| !last.is_alphabetic());
    before(key, key.len()).filter(|context| context.distance == 0).map(|context| context.label)
}

/// The nearest label before `at`, unless another value or another key is nearer.
pub fn before(text: &str, mut at: usize) -> Option<Context> {
    let (mut distance, mut keyed, mut in_code) = (0, false, false);
    // "Order number is …" names its value, but "the card for this order is …" only mentions an order.
    let mut in_passing = false;
    for index in 0..MAX_WORDS {
        let gap = Gap::before(text, at)?;
        keyed |= index == 0 && gap.assigns && gap.quoted;
        in_code |= gap.is_code;
        // A key speaks for itself, unless it is as empty as "number"; then its parent does.
        if index > 0 && (gap.ends_member || (keyed && gap.quoted && distance > 0)) {
            return None;
        }
        distance += usize::from(gap.ends_sentence && index > 0);
        let (word, start) = word_before(text, gap.start, EMPTY_HASH)?;
        if chars::byte(text, start).is_ascii_digit() {
            let (lead, digits) = (chars::byte_before(text, start), gap.start - start);
            let in_placeholder = lead == b'_' && chars::byte(text, gap.start) == b']';
            let in_type = digits > 1 && lead.is_ascii_lowercase();
            if digits > 3 || in_placeholder || in_type {
                return None;
            }
            distance += usize::from(digits > 1);
            at = start;
            continue;
        }
        let phrase = phrase_from(text, word, start);
        at = phrase.map_or(start, |(_, start)| start);
        match phrase.map(|(label, _)| label) {
            Some(Label::Filler) => in_passing = !keyed,
            Some(Label::Number) => in_passing = false,
            Some(Label::Id | Label::IdNumber | Label::Account) if follows_other(text, at) => {
                return Some(Context { label: Label::Other, distance });
            }
            Some(Label::Other | Label::BareName | Label::Name | Label::Address) if in_passing => {
                distance += 1
            }
            Some(Label::NationalId)
                if (distance > 0 || in_code && !keyed)
                    && is_short_word(chars::slice(text, at..gap.start)) =>
            {
                distance += 1
            }
            Some(Label::Call) if in_code || (keyed && distance > 0) => return None,
            None | Some(Label::Month) => distance += 1,
            Some(label) => return Some(Context { label, distance }),
        }
    }
    None
}

/// The label that directly follows a value: "… is my SSN", "… (mobile)".
pub fn after(text: &str, mut at: usize) -> Option<Label> {
    let mut found = None;
    for index in 0..5 {
        let start = chars::skip(text, at, 3, |byte| matches!(byte, b' ' | b'(' | b'-'));
        let end = word_end(text, start);
        if end == start {
            break;
        }
        if matches!(chars::byte(text, end), b':' | b'=') {
            return None;
        }
        match ending_at(text, end) {
            Some((Label::Filler | Label::Number, _)) => {}
            Some((label, _)) => found = Some(label),
            None if found.is_some() => break,
            // It may be the first word of a phrase, but only after "is my".
            None if index >= 2 => {}
            None => break,
        }
        at = end;
    }
    found
}

/// The longest phrase that ends at `end`, and where it starts.
pub fn ending_at(text: &str, end: usize) -> Option<(Label, usize)> {
    let (word, start) = word_before(text, end, EMPTY_HASH)?;
    phrase_from(text, word, start)
}

/// The end of the letters from `at`.
pub fn word_end(text: &str, start: usize) -> usize {
    let mut at = start;
    while let Some((letter, next)) = chars::next(text, at)
        && chars::is_letter(letter)
        && at - start < MAX_WORD_BYTES
    {
        at = next;
    }
    at
}

/// Every phrase with its label.
pub fn phrases() -> impl Iterator<Item = (Label, &'static str)> {
    include_str!("labels.txt")
        .lines()
        .filter_map(|line| line.split_once(": "))
        .filter_map(|(name, list)| Some((Label::named(name)?, list)))
        .flat_map(|(label, list)| list.split(", ").map(move |phrase| (label, phrase)))
}

const MAX_WORDS: usize = 12;
const MAX_WORD_BYTES: usize = 64;
const MAX_GAP_BYTES: usize = 48;

/// Phrases by the hash of their letters, last first. `None` marks the tail of a longer phrase.
static PHRASES: LazyLock<HashMap<u64, Option<Label>, BuildHasherDefault<Prehashed>>> = LazyLock::new(|| {
    let mut table = HashMap::with_capacity_and_hasher(3000, BuildHasherDefault::default());
    for (label, phrase) in phrases() {
        let (mut hash, mut at) = (EMPTY_HASH, phrase.len());
        while let Some((longer, start)) = word_before(phrase, joint_before(phrase, at), hash) {
            table.entry(longer).or_insert(None);
            (hash, at) = (longer, start);
        }
        table.insert(hash, Some(label));
    }
    table
});

impl Label {
    fn named(name: &str) -> Option<Label> {
        Some(match name {
            "phone" => Label::Phone,
            "call" => Label::Call,
            "card" => Label::Card,
            "card_code" => Label::CardCode,
            "iban" => Label::Iban,
            "bank_account" => Label::BankAccount,
            "account" => Label::Account,
            "ip" => Label::Ip,
            "national_id" => Label::NationalId,
            "id_number" => Label::IdNumber,
            "birth" => Label::Birth,
            "password" => Label::Password,
            "pin" => Label::Pin,
            "secret" => Label::Secret,
            "private_key" => Label::PrivateKey,
            "name" => Label::Name,

            "bare_name" => Label::BareName,
            "address" => Label::Address,

            "month" => Label::Month,
            "version" => Label::Version,
            "other" => Label::Other,
            "id" => Label::Id,
            "number" => Label::Number,
            "filler" => Label::Filler,
            _ => return None,
        })
    }
}

/// The punctuation between two words.
#[derive(Default)]
struct Gap {
    start: usize,
    assigns: bool,
    quoted: bool,
    ends_member: bool,
    ends_sentence: bool,
    is_code: bool,
}

impl Gap {
    fn before(text: &str, end: usize) -> Option<Gap> {
        let mut gap = Gap { start: end, ..Gap::default() };
        let mut separates = false;
        while end - gap.start < MAX_GAP_BYTES {
            let (mark, start) = chars::previous(text, gap.start)?;
            match mark {
                ':' | '=' => gap.assigns = true,
                '"' | '\'' => gap.quoted = true,
                ',' | '}' => separates = true,
                '[' | '{' | '`' => gap.is_code = true,
                '(' => gap.is_code |= chars::byte_before(text, start) != b' ',
                '\n' | '!' | ';' | '|' => gap.ends_sentence = true,
                _ if mark.is_ascii_digit() || chars::is_letter(mark) => {
                    gap.ends_member = separates && gap.quoted;
                    return Some(gap);
                }
                _ => {}
            }
            gap.start = start;
        }
        None
    }
}

/// Grows the word that starts at `start` into the longest known phrase.
fn phrase_from(text: &str, mut hash: u64, mut start: usize) -> Option<(Label, usize)> {
    let mut longest = None;
    while let Some(entry) = PHRASES.get(&hash) {
        longest = entry.map(|label| (label, start)).or(longest);
        let Some(longer) = word_before(text, joint_before(text, start), hash) else { break };
        (hash, start) = longer;
    }
    longest
}

/// In lower case, "sin", "tin", "pan" and "nie" are words more often than they are acronyms.
fn is_short_word(phrase: &str) -> bool {
    phrase.len() <= 3 && phrase != "ssn" && phrase.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// Whether the phrase at `start` is qualified as no person's: "order ID number", "AWS account".
fn follows_other(text: &str, start: usize) -> bool {
    matches!(ending_at(text, joint_before(text, start)), Some((Label::Other, _)))
}

/// Steps back over what may join the words of one phrase.
fn joint_before(text: &str, at: usize) -> usize {
    let joint = |byte| matches!(byte, b' ' | b'_' | b'-' | b'.' | b'\'' | b'/');
    let start = chars::skip_back(text, at, 2, joint);
    if chars::slice(text, 0..start).ends_with('’') { start - '’'.len_utf8() } else { start }
}

/// Adds the word that ends at `end` to `hash`. Digits, a camel-case hump and an ideograph are each a word.
fn word_before(text: &str, end: usize, mut hash: u64) -> Option<(u64, usize)> {
    let mut at = end;
    let mut later: Option<char> = None;
    while let Some((letter, start)) = chars::previous(text, at)
        && (letter.is_ascii_digit() || chars::is_letter(letter))
        && end - at < MAX_WORD_BYTES
    {
        if let Some(later) = later
            && (later.is_ascii_digit() != letter.is_ascii_digit()
                || (later.is_ascii_uppercase() && letter.is_ascii_lowercase())
                || chars::stands_alone(later)
                || chars::stands_alone(letter))
        {
            break;
        }
        let opens_hump = letter.is_ascii_uppercase() && later.is_some_and(|later| later.is_ascii_lowercase());
        hash = chars::mix(hash, chars::lower(letter));
        (at, later) = (start, Some(letter));
        if opens_hump {
            break;
        }
    }
    (at < end).then_some((hash, at))
}

/// For keys that are hashes already.
#[derive(Default)]
struct Prehashed(u64);

impl Hasher for Prehashed {
    fn finish(&self) -> u64 {
        self.0 ^ (self.0 >> 32)
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| chars::mix(hash, char::from(byte)));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_is_found_under_its_own_label() {
        for (label, phrase) in phrases() {
            assert_eq!(ending_at(phrase, phrase.len()), Some((label, 0)), "{phrase}");
        }
    }

    #[test]
    fn every_line_has_a_known_label() {
        for line in
            include_str!("labels.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            assert!(line.split_once(": ").and_then(|(name, _)| Label::named(name)).is_some(), "{line}");
        }
    }
}
