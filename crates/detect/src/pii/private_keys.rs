//! Private keys: armoured blocks (PEM, OpenSSH, PGP), and bare key material in a field that is named so.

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
        if let Some(end) = block_end(text, body) {
            found.push(Finding { kind: Kind::PrivateKey, range: start..end });
        }
    }
    for field in source.fields.iter().filter(|field| field.label == Label::PrivateKey) {
        if credentials::is_key_material(chars::slice(text, field.range.clone())) {
            found.push(Finding { kind: Kind::PrivateKey, range: field.range.clone() });
        }
    }
}

/// Less than this after the header is a mention of a key, as in code that parses one.
const MIN_BASE64_RUN: usize = 12;

/// The end of the `-----BEGIN … PRIVATE KEY-----` or `-----END …` line at `start`.
fn armour_end(text: &str, start: usize) -> Option<usize> {
    let title = start + "-----".len();
    let end = chars::skip(text, title, 48, |byte| {
        byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' '
    });
    (chars::slice(text, title..end).contains("PRIVATE KEY") && chars::rest(text, end).starts_with("-----"))
        .then_some(end + "-----".len())
}

fn block_end(text: &str, mut at: usize) -> Option<usize> {
    let (mut run, mut end) = (0, None);
    let mut in_long_line = false;
    while let Some((letter, next)) = chars::next(text, at) {
        if letter == '-' && byte(text, next) == b'-' {
            return end.map(|end| armour_end(text, at).filter(|_| byte(text, at + 5) == b'E').unwrap_or(end));
        }
        if letter.is_ascii_alphanumeric() || matches!(letter, '+' | '/' | '=') {
            run += 1;
            in_long_line |= run >= MIN_BASE64_RUN;
            if run >= MIN_BASE64_RUN || (in_long_line && letter == '=') {
                end = Some(next);
            }
        } else if letter.is_whitespace()
            || matches!(letter, ':' | ',' | '-' | '.' | '(' | ')' | '>' | '#' | '\\')
        {
            run = 0;
        } else {
            break;
        }
        at = next;
    }
    end
}
