//! Names and addresses: those that a key or a column header vouches for, then those that the tagger finds.

use std::ops::Range;

use super::chars::{self, byte};
use super::labels::{self, Label};
use super::{Finding, Kind, Source, credentials, tagger};

/// Adds the values that are labelled as names or addresses, and look the part.
pub fn find_labelled(source: &Source, found: &mut Vec<Finding>) {
    let text = source.text;
    let fields = source.fields.iter().map(|field| (field.label, field.range.clone()));
    for (label, range) in fields.chain(quoted_members(text)) {
        let value = chars::slice(text, range.clone());
        let kind = match label {
            // Far down a table, the tagger cannot see the header.
            Label::BareName
                if range.len() < text.len()
                    && could_be_name(value)
                    && !tag_field("name", value, &[]).is_empty() =>
            {
                Kind::Name
            }
            Label::Name if could_be_name(value) => Kind::Name,
            Label::Address if could_be_address(value) => Kind::Address,
            _ => continue,
        };
        found.push(Finding { kind, range });
    }
}

/// What the tagger finds in `value` when it reads `key` before it. The findings stay clear of `taken`.
pub fn tag_field(key: &str, value: &str, taken: &[Finding]) -> Vec<Finding> {
    // Codes, enum values and numbers are most of all fields, and hold no word to judge.
    let is_code = || {
        value.is_ascii()
            && !value.contains([' ', ',', '"', '\n', '\t', ';', '|'])
            && (value.contains(|one: char| one.is_ascii_digit()) || !value.contains(char::is_uppercase))
    };
    if value.len() <= MAX_CODE_BYTES && is_code() {
        return Vec::new();
    }
    if key.is_empty() || key.len() + value.len() > MAX_VALUE_BYTES {
        return tagger::find(value, taken);
    }
    let member = ["{\"", key, "\": \"", value, "\"}"].concat();
    let start = member.len() - value.len() - 2;
    let moved = |finding: &Finding| Finding {
        range: finding.range.start + start..finding.range.end + start,
        ..*finding
    };
    let key = Finding { kind: Kind::Name, range: 0..start };
    let taken: Vec<Finding> = [key].into_iter().chain(taken.iter().map(moved)).collect();
    let mut found = tagger::find(&member, &taken);
    for Finding { range, .. } in &mut found {
        *range = range.start - start..(range.end - start).min(value.len());
    }
    found
}

const MAX_CODE_BYTES: usize = 40;
const MAX_VALUE_BYTES: usize = 256;

/// The string values of `"key": "value"`, `key: 'value'` and `key="value"` whose key is a label.
fn quoted_members(text: &str) -> impl Iterator<Item = (Label, Range<usize>)> {
    memchr::memchr2_iter(b':', b'=', text.as_bytes()).filter_map(|at| {
        let opening = at + 1 + usize::from(byte(text, at + 1) == b' ');
        let (quote @ ('"' | '\''), start) = chars::next(text, opening)? else { return None };
        let key_end = chars::skip_back(text, at, 10, |byte| {
            matches!(byte, b'"' | b'\'' | b'\\' | b' ' | b'_' | b'1'..=b'3')
        });
        let (label @ (Label::Name | Label::Address), _) = labels::ending_at(text, key_end)? else {
            return None;
        };
        let mut end = start;
        loop {
            let (letter, next) = chars::next(text, end).filter(|_| end - start < MAX_VALUE_BYTES)?;
            if letter == quote {
                return Some((label, start..end));
            }
            if letter == '"' || byte(text, end) == b'\n' {
                return None;
            }
            end = next;
        }
    })
}

fn could_be_name(value: &str) -> bool {
    let fits =
        |letter: char| chars::is_letter(letter) || " .,-'’·・\u{200c}\u{200d}\u{3000}".contains(letter);
    let lower_words = value.split(' ').filter(|word| word.starts_with(char::is_lowercase)).count();
    value.len() < 100
        && value.chars().all(fits)
        && value.matches(' ').count() < 7
        && lower_words < 3
        && !credentials::is_stand_in(value)
        && !value.to_ascii_lowercase().contains("name")
}

fn could_be_address(value: &str) -> bool {
    let has_word = value.split(|letter| !chars::is_letter(letter)).any(|word| word.len() >= 2);
    let has_number = value.contains(|letter: char| letter.is_numeric());
    let titled = value.split(' ').filter(|word| word.starts_with(char::is_uppercase)).count() >= 2;
    value.len() <= MAX_VALUE_BYTES
        && has_word
        && (value.contains(' ') || !value.is_ascii())
        && (has_number || titled)
        && !value.contains(['@', '{', '[', '<', '=', '"', '_'])
        && !value.contains("://")
        && !credentials::is_stand_in(value)
}
