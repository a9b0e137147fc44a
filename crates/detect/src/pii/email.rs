//! E-mail addresses, found from their `@`.

use super::chars;
use super::{Finding, Kind};

/// Adds the addresses in `text`, other than our own placeholders.
pub fn find(text: &str, found: &mut Vec<Finding>) {
    let mut floor = 0;
    for at in memchr::memchr_iter(b'@', text.as_bytes()) {
        let start = local_start(text, at, floor);
        let Some(end) = domain_end(text, at + 1).filter(|_| start < at) else { continue };
        let local = chars::slice(text, start..at);
        let authority =
            chars::skip_back(text, start, 64, |byte| byte.is_ascii_graphic() && !b"/\",".contains(&byte));
        let in_url = chars::slice(text, 0..authority).ends_with("://")
            && (authority == start || chars::byte_before(text, start) == b':');
        if local != "git" && !in_url && !is_placeholder(chars::slice(text, at..end)) {
            found.push(Finding { kind: Kind::Email, range: start..end });
            floor = end;
        }
    }
}

const MAX_LOCAL_BYTES: usize = 192;
const MAX_DOMAIN_BYTES: usize = 255;

/// Endings that make `icon@2x.png` a file.
const FILE_ENDINGS: [&str; 12] =
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "service", "tgz", "patch"];

fn is_alphanumeric(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || (chars::is_letter(letter) && !chars::stands_alone(letter))
}

fn local_start(text: &str, end: usize, floor: usize) -> usize {
    let (mut at, mut start) = (end, end);
    while let Some((letter, before)) = chars::previous(text, at)
        && before >= floor
        && end - before <= MAX_LOCAL_BYTES
    {
        // O'Brien and D'Souza, but not the quote in `b'ann@…'`.
        let in_surname = letter == '\''
            && at - before == 1
            && matches!(chars::byte_before(text, before), b'o' | b'O' | b'd' | b'D');
        if is_alphanumeric(letter) || letter == '_' {
            start = before;
        } else if !matches!(letter, '.' | '-' | '+' | '%') && !in_surname {
            break;
        }
        at = before;
    }
    start
}

/// The end of the last label that can be a top-level domain.
fn domain_end(text: &str, start: usize) -> Option<usize> {
    let (mut label, mut end) = (start, None);
    loop {
        let mut at = label;
        while let Some((letter, next)) = chars::next(text, at)
            && (is_alphanumeric(letter) || letter == '-')
            && at - start < MAX_DOMAIN_BYTES
        {
            at = next;
        }
        let letters = super::labels::word_end(chars::slice(text, 0..at), label);
        if label > start && letters - label >= 2 {
            end = (!FILE_ENDINGS.contains(&chars::slice(text, label..letters))).then_some(letters);
        }
        if at == label || chars::byte(text, at) != b'.' {
            return end;
        }
        label = at + 1;
    }
}

fn is_placeholder(at_domain: &str) -> bool {
    const DOMAIN: &str = "masked.invalid";
    let start = at_domain.len().saturating_sub(DOMAIN.len());
    chars::rest(at_domain, start).eq_ignore_ascii_case(DOMAIN)
        && matches!(chars::byte_before(at_domain, start), b'@' | b'.')
}
