//! Finds the value that a label is tied to, in code, settings and sentences.

use std::ops::Range;

use super::chars::{self, byte};
use super::labels;

/// A longer value is a token or a sentence.
pub const MAX_PASSWORD_BYTES: usize = 128;

/// How a value is tied to its label.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    /// In quotes, or a whole field, or the rest of a line of settings: it cannot be code.
    Literal,
    /// After `:` or `=`: it may be an expression or a type.
    Assigned,
    /// Some words later.
    Prose,
}

/// The value that follows the label at `label`.
pub fn value_after(text: &str, label: Range<usize>) -> Option<(Range<usize>, Setting)> {
    let label = label.start..chars::skip(text, label.end, 1, |byte| byte.is_ascii_digit());
    let mut at = label.end;
    let closing = chars::next(text, at).filter(|(mark, _)| matches!(mark, '"' | '\''));
    at = chars::skip(text, closing.map_or(at, |(_, next)| next), 24, |byte| b" *]".contains(&byte));
    let (mark, next) = chars::next(text, at)?;
    let setting = match mark {
        '=' | ':' if char::from(byte(text, next)) == mark => return None,
        ':' | '=' | '：' | '>' | '是' | '为' | 'は' => {
            let shouted = !chars::slice(text, label.clone()).bytes().any(|byte| byte.is_ascii_lowercase());
            let exported = mark == '=' && at == label.end && shouted;
            at = chars::skip(text, next, 24, |byte| byte == b' ');
            at = [">", "= ", "** ", "："]
                .iter()
                .find(|tail| chars::rest(text, next).starts_with(**tail))
                .map_or(at, |tail| chars::skip(text, next + tail.len(), 24, |byte| byte == b' '));
            let word_end = chars::skip(text, at, MAX_PASSWORD_BYTES, |byte| byte.is_ascii_lowercase());
            let ends_line = chars::next(text, word_end).is_none_or(|(mark, _)| matches!(mark, '\n' | '\r'));
            let configured =
                mark == ':' && word_end - at >= 6 && !chars::slice(text, at..word_end).ends_with("ed");
            if (exported || configured) && ends_line { Setting::Literal } else { Setting::Assigned }
        }
        // "Your password, …, expires"; with a symbol in it, the value is not the next argument of a call.
        ',' if closing.is_none() && byte(text, next) == b' ' => {
            let range = unquoted(text, next + 1);
            let has_symbol = chars::slice(text, range.clone())
                .trim_start_matches(['&', '*', '$'])
                .contains(['!', '@', '#', '$', '%', '^', '&', '*']);
            return (has_symbol && byte(text, range.end) == b',').then_some((range, Setting::Prose));
        }
        // A wide gap is the indentation of code.
        _ if closing.is_some() || at == label.end || at > label.end + 3 => return None,
        _ => {
            at = after_verb(text, at).unwrap_or(at);
            Setting::Prose
        }
    };
    match chars::next(text, at)? {
        (quote @ ('"' | '\'' | '`'), start) => {
            let range = quoted(text, skip_scheme(text, start), quote, start - at)?;
            let announced = setting != Setting::Prose || (quote != '`' && at > label.end + 1);
            Some((range, if announced { Setting::Literal } else { Setting::Prose }))
        }
        _ => {
            let range = unquoted(text, skip_scheme(text, at));
            let is_type =
                range.len() <= MAX_PASSWORD_BYTES && chars::rest(text, range.end).starts_with(" = ");
            (!is_type).then_some((range, setting))
        }
    }
}

/// Steps over "is", "has been reset to" or "for the portal:".
fn after_verb(text: &str, mut at: usize) -> Option<usize> {
    const VERBS: [&str; 14] =
        ["is", "was", "to", "as", "ist", "lautet", "est", "es", "è", "é", "är", "er", "jest", "now"];
    let mut after = None;
    for _ in 0..6 {
        let end = labels::word_end(text, at);
        let next = chars::skip(text, end, 3, |byte| matches!(byte, b' ' | b':'));
        if end == at || next == end {
            break;
        }
        if VERBS.contains(&chars::slice(text, at..end)) || byte(text, end) == b':' {
            after = Some(next);
        }
        at = next;
    }
    after
}

/// Steps over the scheme of an `Authorization` header.
pub fn skip_scheme(text: &str, at: usize) -> usize {
    let scheme = ["Bearer ", "bearer ", "Basic ", "Token ", "token "].into_iter();
    at + scheme.filter(|scheme| chars::rest(text, at).starts_with(scheme)).map(str::len).sum::<usize>()
}

/// Up to the closing quote. That is written like the opening one, `width` bytes wide; deeper ones are content.
fn quoted(text: &str, start: usize, quote: char, width: usize) -> Option<Range<usize>> {
    let mut at = start;
    loop {
        let (letter, next) = chars::next(text, at)?;
        let escaped = next - at > width && (next - at).is_multiple_of(2);
        match letter {
            '"' if quote == '"' && escaped && width == 1 => {}
            _ if letter == quote => return Some(start..at),
            '\n' | '"' => return None,
            ' ' if at - start > MAX_PASSWORD_BYTES => return None,
            _ => {}
        }
        at = next;
    }
}

/// Up to the next space or delimiter, without the punctuation of the sentence around it.
fn unquoted(text: &str, start: usize) -> Range<usize> {
    let ends_value = |&at: &usize| match byte(text, at) {
        b'"' | b'\'' | b'`' | b'\\' | b',' | b';' => true,
        b'<' => byte(text, at + 1) == b'/',
        // The next parameter of a URL.
        b'&' => {
            let name = chars::skip(text, at + 1, 32, |byte| byte.is_ascii_alphabetic() || byte == b'_');
            name > at + 1 && byte(text, name) == b'='
        }
        other => !other.is_ascii_graphic(),
    };
    let end = (start..text.len()).find(ends_value).unwrap_or(text.len());
    let value = chars::slice(text, start..end).trim_end_matches(['.', ':', '?', '|']);
    let unopened = |close| {
        (close == ')' && !value.contains('('))
            || (close == ']' && !value.contains('['))
            || (close == '}' && !value.contains('{'))
    };
    let closers = [')', ']', '}'].map(|close| if unopened(close) { close } else { '.' });
    start..start + value.trim_end_matches(closers).len()
}
