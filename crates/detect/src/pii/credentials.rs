//! Secrets that a label announces: `password: …`, `"api_key": "…"`, "my PIN is …", `Bearer …`.
//!
//! Code that only handles a secret (`token = read_token()`, `password: String`) is left alone.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::assignments::{MAX_PASSWORD_BYTES, Setting, skip_scheme, value_after};
use super::chars::{self, byte};
use super::labels::{self, Label};
use super::{Finding, Kind, Source};

/// Adds the labelled secrets and card security codes in `source`.
pub fn find(source: &Source, found: &mut Vec<Finding>) {
    let text = source.text;
    for field in &source.fields {
        let Some(kind) = kind_of(field.label) else { continue };
        let start = skip_scheme(text, field.range.start).min(field.range.end);
        if is_secret(field.label, chars::slice(text, start..field.range.end), Setting::Literal) {
            found.push(Finding { kind, range: start..field.range.end });
        }
    }
    let Some(searcher) = LAST_WORDS.as_ref().filter(|_| text.len() >= 7) else { return };
    let mut at = 0;
    while let Some(hit) = searcher.find(chars::rest(text, at)) {
        at += hit.end();
        if byte(text, at).is_ascii_alphabetic() {
            continue;
        }
        let Some((label, start)) = labels::ending_at(text, at) else { continue };
        let Some(kind) = kind_of(label) else { continue };
        let Some((range, setting)) = value_after(text, start..at) else { continue };
        let value = chars::slice(text, range.clone());
        if is_secret(label, value, setting) {
            at = range.end;
            found.push(Finding { kind, range });
        } else if value.len() > MAX_PASSWORD_BYTES {
            at = range.start + value.floor_char_boundary(value.len() - MAX_PASSWORD_BYTES);
        }
    }
}

/// Whether a value only stands for a secret: a variable, a mask, a type or an instruction to the reader.
pub fn is_stand_in(value: &str) -> bool {
    const WORDS: &str = "password passwd pass pwd secret token string str text none null nil true false \
        undefined incorrect invalid missing boolean number object required optional redacted hidden masked \
        empty unknown n/a value test example foo bar xxx";
    const PARTS: [&str; 8] = ["your_", "your-", "yourp", "_here", "-here", "xxxx", "placeholder", "redacted"];
    let wrapped = |open, close| value.starts_with(open) && value.ends_with(close);
    let variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
    });
    let lower = value.to_ascii_lowercase();
    variable
        || [('[', ']'), ('<', '>'), ('{', '}'), ('%', '%'), ('%', 's')]
            .iter()
            .any(|&(open, close)| wrapped(open, close))
        || !value.chars().any(char::is_alphanumeric)
        || ["***", "...", "${", "{{"].iter().any(|part| value.contains(part))
        || crate::words::is_one_of(&lower, WORDS)
        || PARTS.iter().any(|part| lower.contains(part))
}

/// Whether a value looks generated: some stretch of it keeps switching between digits and letter cases.
pub fn looks_random(value: &str) -> bool {
    value.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).any(|part| {
        let pairs = || part.iter().zip(part.iter().skip(1));
        let digit_turns = pairs().filter(|(one, next)| one.is_ascii_digit() != next.is_ascii_digit()).count();
        let humps =
            pairs().filter(|(one, next)| one.is_ascii_lowercase() && next.is_ascii_uppercase()).count();
        let digits = part.iter().filter(|byte| byte.is_ascii_digit()).count();
        digit_turns >= 3
            || (digit_turns >= 1 && digits >= 3)
            || digits >= 8
            || (humps >= 4
                && humps * 5 > part.len()
                && pairs().any(|(one, next)| one.is_ascii_uppercase() && next.is_ascii_uppercase()))
    })
}

/// Whether a value is a bare key in hex or base64.
pub fn is_key_material(value: &str) -> bool {
    value.len() >= 32
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(&byte))
        && looks_random(value)
}

/// The last word of each label of a secret.
static LAST_WORDS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    let words = labels::phrases().filter(|&(label, _)| kind_of(label).is_some()).filter_map(|(_, phrase)| {
        let word = phrase.rsplit(' ').next()?;
        // The searcher folds ASCII only, so other words lose the letter that may be a capital.
        Some(word.strip_prefix(|first: char| !first.is_ascii() && first.is_lowercase()).unwrap_or(word))
    });
    let mut builder = AhoCorasick::builder();
    builder
        .match_kind(MatchKind::LeftmostLongest)
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA));
    builder.prefilter(false).build(words).ok()
});

fn kind_of(label: Label) -> Option<Kind> {
    match label {
        Label::Password | Label::Pin | Label::Secret => Some(Kind::Credential),
        Label::PrivateKey => Some(Kind::PrivateKey),
        Label::CardCode => Some(Kind::Card),
        _ => None,
    }
}

fn is_secret(label: Label, value: &str, setting: Setting) -> bool {
    let digits = |lengths: Range<usize>| {
        lengths.contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_digit())
    };
    match label {
        Label::CardCode => digits(3..5),
        Label::Pin => digits(4..9),
        Label::PrivateKey => is_key_material(value),
        Label::Secret => {
            let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=_-.~:|!@#$%^&*".contains(&byte);
            let least = if setting == Setting::Prose { 16 } else { 8 };
            value.len() >= least
                && value.bytes().all(plain)
                && (looks_random(value)
                    || (setting == Setting::Literal && value.len() >= 12 && is_mixed(value)))
                && !is_location(value)
                && !is_stand_in(value)
                && !is_constant(value)
        }
        _ if !(4..=MAX_PASSWORD_BYTES).contains(&value.len()) || is_stand_in(value) || is_location(value) => {
            false
        }
        // Words with spaces are a message about passwords, unless they mix in digits as a passphrase would.
        _ if setting == Setting::Literal => {
            let spaces = value.matches(' ').count();
            (spaces == 0 && (is_mixed(value) || !value.to_ascii_lowercase().contains("password")))
                || (spaces < 3 && value.bytes().any(|byte| byte.is_ascii_digit()))
        }
        _ => {
            !is_code(value)
                && !value.starts_with("0x")
                && ((value.len() >= 6 && is_mixed(value)) || digits(5..20) || looks_random(value))
        }
    }
}

/// Whether it has letters, and digits or symbols that words and identifiers do not.
fn is_mixed(value: &str) -> bool {
    value.chars().any(char::is_alphabetic)
        && value
            .trim_end_matches(['!', '?', '*'])
            .bytes()
            .any(|byte| byte.is_ascii_digit() || b"!@#$%^&*+?~".contains(&byte))
}

fn is_constant(value: &str) -> bool {
    (value.starts_with("0x") && value.len() <= 18)
        || (value.contains('_') && !value.contains(char::is_lowercase) && !looks_random(value))
}

fn is_location(value: &str) -> bool {
    value.contains("://")
        || value.contains("::")
        || ["/", "./", "~/", "arn:"].iter().any(|head| value.starts_with(head)) && !is_key_material(value)
}

/// Whether an unquoted value reads as an expression: `args.pw1`, `read(0)`, `&buf2`, `new_password2`.
fn is_code(value: &str) -> bool {
    let name = value.trim_start_matches(['&', '*', '$', '!', '@']);
    let head = chars::skip(name, 0, usize::MAX, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (identifier, tail) = (chars::slice(name, 0..head), chars::rest(name, head));
    if identifier.is_empty()
        || looks_random(identifier)
        || identifier.starts_with(|first: char| first.is_ascii_digit())
    {
        return false;
    }
    let one_case = !identifier.bytes().any(|byte| byte.is_ascii_uppercase())
        || !identifier.bytes().any(|byte| byte.is_ascii_lowercase());
    match tail.as_bytes() {
        [] => (one_case && identifier.contains('_')) || (name.len() < value.len() && !is_mixed(name)),
        [b'.', next, ..] => next.is_ascii_lowercase() || *next == b'_' || !is_mixed(tail),
        [b'(' | b'[' | b'<', ..] => {
            head > 1
                && (one_case || !is_mixed(identifier))
                && !tail.contains(['!', '@', '#', '^'])
                && !looks_random(tail)
        }
        _ => tail.starts_with("->"),
    }
}
