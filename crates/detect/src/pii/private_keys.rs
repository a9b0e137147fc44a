//! Private keys: armoured blocks (PEM, OpenSSH, PGP), and bare key material in a field that is named so.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::chars::{self, byte};
use super::labels::Label;
use super::{Finding, Kind, Source, credentials};

/// Adds the keys in `source`. A block that is cut short is covered as far as it goes.
pub fn find(source: &Source, found: &mut Vec<Finding>) {
    static BEGIN: LazyLock<Finder> = LazyLock::new(|| Finder::new("-----BEGIN "));
    let text = source.text;
    for start in BEGIN.find_iter(text.as_bytes()) {
        let Some(body) = armour_end(text, start) else { continue };
        found.extend(
            block(text, start..body).into_iter().map(|range| Finding { kind: Kind::PrivateKey, range }),
        );
    }
    for field in source.fields.iter().filter(|field| field.label == Label::PrivateKey) {
        if credentials::is_key_material(chars::slice(text, field.range.clone())) {
            found.push(Finding { kind: Kind::PrivateKey, range: field.range.clone() });
        }
    }
}

/// Less than this after the header is a mention of a key, as in code that parses one.
const MIN_BASE64_RUN: usize = 12;
/// Room for headers such as `Proc-Type`, line numbers and indentation between two lines of a key.
const MAX_GAP_BYTES: usize = 160;

/// The end of the `-----BEGIN … PRIVATE KEY-----` or `-----END …` line at `start`.
fn armour_end(text: &str, start: usize) -> Option<usize> {
    let title = start + "-----".len();
    let end = chars::skip(text, title, 48, |byte| {
        byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' '
    });
    (chars::slice(text, title..end).contains("PRIVATE KEY") && chars::rest(text, end).starts_with("-----"))
        .then_some(end + "-----".len())
}

/// The block that opens with `header`; in several parts if it is written as several strings.
fn block(text: &str, header: Range<usize>) -> Vec<Range<usize>> {
    let (mut at, mut last_line) = (header.end, header.end);
    let mut parts = vec![header.clone()];
    let mut after_quote = false;
    while at - last_line < MAX_GAP_BYTES
        && let Some((mark, next)) = chars::next(text, at)
    {
        let is_armour = chars::rest(text, at).starts_with("-----") && byte(text, at + 5).is_ascii_uppercase();
        let end = if is_armour {
            armour_end(text, at).filter(|_| byte(text, at + 5) == b'E')
        } else {
            base64_end(text, at)
        };
        if let Some(end) = end.filter(|_| !is_armour || last_line > header.end) {
            match parts.last_mut() {
                Some(part) if !after_quote => part.end = end,
                _ => parts.push(at..end),
            }
            (last_line, after_quote) = (end, false);
        }
        if is_armour {
            break;
        }
        after_quote |= matches!(mark, '"' | '\'' | '`');
        at = next.max(last_line);
    }
    if last_line > header.end { parts } else { Vec::new() }
}

/// The end of the line of base64 at `start`: a long run that is no word, or a short one with padding.
fn base64_end(text: &str, start: usize) -> Option<usize> {
    let (mut end, mut length, mut capitals) = (start, 0, 0);
    while let Some((letter, next)) = chars::next(text, end)
        && (letter.is_ascii_alphanumeric() || matches!(letter, '+' | '/' | '='))
        && (length < 64 || capitals > 2)
    {
        capitals += usize::from(letter.is_ascii_uppercase());
        (end, length) = (next, length + 1);
    }
    let is_padded = length == 4 && chars::slice(text, start..end).ends_with("==");
    ((length >= MIN_BASE64_RUN && capitals > 2) || is_padded).then_some(end)
}
