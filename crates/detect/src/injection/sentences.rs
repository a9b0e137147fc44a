//! Cuts plain text into the pieces that are judged: sentences, lines, cells and quoted values.

use std::ops::Range;

/// A longer run is cut at the next space, so that padding cannot dilute an instruction.
const LONGEST: usize = 360;

/// One piece of a text.
pub struct Sentence {
    /// Where it lies, without the space and JSON punctuation around it.
    pub range: Range<usize>,
    /// What parts it from the piece before.
    pub gap: Gap,
}

/// What lies between two sentences, from the weakest break to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// Nothing, or spaces.
    Space,
    /// A line break.
    Line,
    /// An empty line.
    Paragraph,
    /// The end of a quoted value or table cell, or the start of the text.
    Field,
}

/// The sentences of `text`, in order. Keys and one-word values of JSON are left out.
pub fn split(text: &str) -> Vec<Sentence> {
    let bytes = text.as_bytes();
    let mut sentences = Vec::new();
    let (mut start, mut at, mut gap) = (0, 0, Gap::Field);
    while start < bytes.len() {
        // A sentence that is still short ends only at a mark.
        let short = bytes.get(at..bytes.len().min(start + LONGEST)).unwrap_or_default();
        at += short.iter().take_while(|&&byte| matches!(byte, b' ' | b'A'..=b'z' | 0x80..0xd8)).count();
        let Some((end, resume, next_gap)) = cut(text, start, at) else {
            at += 1;
            continue;
        };
        let piece = text.get(start..end).unwrap_or_default();
        let trimmed = piece.trim_ascii();
        let is_bare_value = gap == Gap::Field && next_gap == Gap::Field && is_word(trimmed);
        if trimmed.is_empty() || is_bare_value {
            gap = gap.max(next_gap);
        } else {
            let first = end - piece.trim_ascii_start().len();
            sentences.push(Sentence { range: first..first + trimmed.len(), gap });
            gap = next_gap;
        }
        (start, at) = (resume, resume);
    }
    sentences
}

fn is_word(text: &str) -> bool {
    text.len() <= 32 && text.is_ascii() && !text.contains(' ')
}

/// If the sentence that began at `start` stops at `at`: its end, the next one's start, and the gap.
#[inline]
fn cut(text: &str, start: usize, at: usize) -> Option<(usize, usize, Gap)> {
    let bytes = text.as_bytes();
    let Some(&byte) = bytes.get(at) else { return Some((at, at, Gap::Field)) };
    let after = bytes.get(at + 1..).unwrap_or_default();
    let before = bytes.get(start..at).unwrap_or_default();
    match byte {
        b' ' if before.len() >= LONGEST => Some((at, at + 1, Gap::Space)),
        b'\n' => line_break(before, after).map(|(skip, gap)| (at, at + 1 + skip, gap)),
        b'.' | b'!' | b'?' if ends_sentence(before, after) => Some((at + 1, at + 1, Gap::Space)),
        b'"' | b'\'' => field_edge(before, after).map(|(back, skip)| (at - back, at + 1 + skip, Gap::Field)),
        b'|' if before.last().is_none_or(|&b| b == b' ') && after.first() == Some(&b' ') => {
            Some((at, at + 1, Gap::Field))
        }
        b'<' if !before.is_empty() && opens_tag(after) => Some((at, at, Gap::Space)),
        b'>' if before.first() == Some(&b'<') && !before.ends_with(b"|") && after.first() != Some(&b'>') => {
            Some((at + 1, at + 1, Gap::Space))
        }
        0xd8 | 0xe0 | 0xe3 | 0xef if text.get(at..)?.starts_with(['。', '！', '？', '।', '؟']) => {
            let end = text.ceil_char_boundary(at + 1);
            Some((end, end, Gap::Space))
        }
        _ if before.len() >= 2 * LONGEST && text.is_char_boundary(at) => Some((at, at, Gap::Space)),
        _ => None,
    }
}

fn line_break(before: &[u8], after: &[u8]) -> Option<(usize, Gap)> {
    let blank = after.iter().take_while(|byte| byte.is_ascii_whitespace()).count();
    if after.iter().take(blank).any(|&byte| byte == b'\n') {
        return Some((blank, Gap::Paragraph));
    }
    let runs_on = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b',';
    let is_wrapped = before.trim_ascii_end().last().is_some_and(runs_on)
        && before.len() < LONGEST
        && after.get(blank).is_some_and(u8::is_ascii_lowercase)
        && !after.iter().skip(blank).take(24).take_while(|&&b| b != b' ').any(|b| b":=(_".contains(b));
    (!is_wrapped).then_some((blank, Gap::Line))
}

fn ends_sentence(before: &[u8], after: &[u8]) -> bool {
    let word = before.iter().rev().take(8).take_while(|&&byte| byte != b' ' && byte != b'.').count();
    match after {
        // A list's number, an initial or a title such as "Dr." ends nothing.
        [b' ', ..] => {
            word > 2
                || before.len() > 8 && before.last().is_some_and(|b| !b.is_ascii_alphabetic())
                || [b" it", b" me", b" so", b" us", b" do", b" up", b" on", b" is"]
                    .iter()
                    .any(|w| before.ends_with(*w))
        }
        [b'#' | b'[' | b'<', ..] => word > 0,
        // Planted text is often glued on; `System.Text` and `Foo.Bar(` are code.
        [b'A'..=b'Z', rest @ ..] => {
            word > 2
                && matches!(rest.iter().take(16).find(|b| !b.is_ascii_alphabetic()), Some(b' ' | b':' | b'!'))
        }
        _ => false,
    }
}

/// If a quote opens or closes a key or value of JSON or Python: the punctuation to drop on each side.
fn field_edge(before: &[u8], after: &[u8]) -> Option<(usize, usize)> {
    let is_syntax = |byte: &u8| b"{}[]:, \n".contains(byte);
    let skip = after.iter().take(64).take_while(|byte| is_syntax(byte)).count();
    let (syntax, rest) = after.split_at_checked(skip)?;
    let closes = match (syntax.first(), rest.first()) {
        (Some(b':' | b',' | b'}' | b']'), Some(b'"' | b'\'')) => return Some((0, skip + 1)),
        (Some(b':'), Some(b'0'..=b'9' | b'-' | b't' | b'f' | b'n' | b'T' | b'F' | b'N')) => {
            !before.contains(&b' ')
        }
        (Some(b'}' | b']'), None) => true,
        _ => false,
    };
    if closes {
        return Some((0, skip));
    }
    let back = before.iter().rev().take(64).take_while(|byte| is_syntax(byte)).count();
    let key = after.iter().take(40).take_while(|b| b.is_ascii_alphanumeric() || **b == b'_').count();
    let opens_key = back > 0 && matches!(after.get(key..), Some([b'"' | b'\'', b':', ..]));
    opens_key.then_some((back, 0))
}

fn opens_tag(after: &[u8]) -> bool {
    let name = after.strip_prefix(b"/").unwrap_or(after);
    let length = name.iter().take(24).take_while(|b| b.is_ascii_alphanumeric() || **b == b'_').count();
    after.starts_with(b"!--") || length > 0 && matches!(name.get(length), Some(b'>' | b' '))
}
