//! Reads characters in either direction, through JSON escapes at any ordinary depth of nesting.

use std::ops::Range;

use unicode_normalization::char::compose;

use crate::words::is_common_letter;

/// JSON inside JSON doubles its backslashes; this many covers three levels.
const MAX_BACKSLASHES: usize = 8;

/// The byte at `at`, or 0 outside the text.
#[inline]
pub fn byte(text: &str, at: usize) -> u8 {
    text.as_bytes().get(at).copied().unwrap_or(0)
}

/// The byte before `at`, or 0 at the start.
#[inline]
pub fn byte_before(text: &str, at: usize) -> u8 {
    byte(text, at.wrapping_sub(1))
}

/// The text in `range`, or nothing if that is no valid range.
#[inline]
pub fn slice(text: &str, range: Range<usize>) -> &str {
    text.get(range).unwrap_or_default()
}

/// The text from `at` on.
#[inline]
pub fn rest(text: &str, at: usize) -> &str {
    text.get(at..).unwrap_or_default()
}

/// The end of the bytes from `at` that pass `test`, of which at most `limit` are read.
#[inline]
pub fn skip(text: &str, at: usize, limit: usize, test: impl Fn(u8) -> bool) -> usize {
    let bytes = text.as_bytes().get(at..).unwrap_or_default();
    at + bytes.iter().take(limit).take_while(|&&byte| test(byte)).count()
}

/// The start of the bytes before `at` that pass `test`; it does not enter an escape such as `\n`.
#[inline]
pub fn skip_back(text: &str, at: usize, limit: usize, test: impl Fn(u8) -> bool) -> usize {
    after_escape(text, at - count_back(text, at, limit, test)).min(at)
}

/// How many of the `limit` bytes before `at` pass `test` in a row.
#[inline]
pub fn count_back(text: &str, at: usize, limit: usize, test: impl Fn(u8) -> bool) -> usize {
    let bytes = text.as_bytes().get(..at).unwrap_or_default();
    bytes.iter().rev().take(limit).take_while(|&&byte| test(byte)).count()
}

/// `at`, or the end of the escape whose backslash stands just before it.
#[inline]
pub fn after_escape(text: &str, at: usize) -> usize {
    if byte_before(text, at) == b'\\' { escape_body(text, at).map_or(at, |(_, end)| end) } else { at }
}

/// The character at `at` and where the next one starts.
#[inline]
pub fn next(text: &str, at: usize) -> Option<(char, usize)> {
    match *text.as_bytes().get(at)? {
        b'\\' => {
            let body = skip(text, at, MAX_BACKSLASHES, |byte| byte == b'\\');
            Some(escape_body(text, body).unwrap_or(('\\', body)))
        }
        byte @ ..0x80 => Some((char::from(byte), at + 1)),
        _ => rest(text, at).chars().next().map(|found| (found, at + found.len_utf8())),
    }
}

/// Like [`next`], with the accents or Korean jamo that follow joined to it, as macOS and PDFs leave them apart.
#[inline]
pub fn next_composed(text: &str, at: usize) -> Option<(char, usize)> {
    let (mut letter, mut end) = next(text, at)?;
    while matches!(byte(text, end), 0xcc | 0xcd | 0xe1 | b'\\')
        && let Some((mark, after)) = next(text, end)
        && let Some(composed) = compose(letter, mark)
    {
        (letter, end) = (composed, after);
    }
    Some((letter, end))
}

/// The character that ends at `at` and where it starts.
#[inline]
pub fn previous(text: &str, at: usize) -> Option<(char, usize)> {
    let last = *text.as_bytes().get(at.checked_sub(1)?)?;
    if !last.is_ascii() {
        return slice(text, 0..at).chars().next_back().map(|found| (found, at - found.len_utf8()));
    }
    for body in [at - 1, at.saturating_sub(5)] {
        if byte_before(text, body) == b'\\'
            && let Some((found, end)) = escape_body(text, body)
            && end == at
        {
            return Some((found, body - count_back(text, body, MAX_BACKSLASHES, |byte| byte == b'\\')));
        }
    }
    Some((char::from(last), at - 1))
}

/// `range` without the white space around it.
pub fn trim(text: &str, range: Range<usize>) -> Range<usize> {
    let inner = slice(text, range.clone()).trim_start();
    let start = range.end - inner.len();
    start..start + inner.trim_end().len()
}

/// The position of the first ASCII digit from `at` on.
#[inline]
pub fn next_digit(text: &str, at: usize) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let (words, tail) = text.as_bytes().get(at..)?.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        // Digits become 0 to 9; the lowest byte under 10 is the first to borrow.
        let values = u64::from_le_bytes(*word) ^ (ONES * 0x30);
        let digits = values.wrapping_sub(ONES * 10) & !values & (ONES * 0x80);
        if digits != 0 {
            return Some(at + index * 8 + digits.trailing_zeros() as usize / 8);
        }
    }
    tail.iter().position(u8::is_ascii_digit).map(|index| at + words.len() * 8 + index)
}

/// Whether a letter is read by itself: its script does not part words, or as in Korean their particles, by spaces.
#[inline]
pub fn stands_alone(letter: char) -> bool {
    matches!(letter, '\u{e01}'..='\u{e4e}' | '\u{3041}'..='\u{30fa}' | '\u{30fc}' | '\u{3005}'
        | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}')
}

/// Whether a character is a letter, or a mark that belongs to one.
#[inline]
pub fn is_letter(letter: char) -> bool {
    match letter {
        ..='\u{7f}' => letter.is_ascii_alphabetic(),
        '\u{d8}'..='\u{f6}' | '\u{f8}'..='\u{24f}' | '\u{300}'..='\u{36f}' | '\u{400}'..='\u{481}' => true,
        '\u{964}' | '\u{965}' => false,
        '\u{900}'..='\u{dff}' => !letter.is_numeric(),
        _ => stands_alone(letter) || is_common_letter(letter) || letter.is_alphabetic(),
    }
}

/// The character in lower case.
#[inline]
pub fn lower(letter: char) -> char {
    match letter {
        ..='\u{7f}' => letter.to_ascii_lowercase(),
        'а'..='я' | '\u{3000}'..='\u{9fff}' => letter,
        _ => letter.to_lowercase().next().unwrap_or(letter),
    }
}

/// Adds a character to a running FNV-1a hash.
#[inline]
pub fn mix(hash: u64, letter: char) -> u64 {
    (hash ^ u64::from(letter)).wrapping_mul(0x0100_0000_01b3)
}

/// The hash of no characters.
pub const EMPTY_HASH: u64 = 0xcbf2_9ce4_8422_2325;

/// What an escape means, given the position after its backslashes, and where it ends.
fn escape_body(text: &str, at: usize) -> Option<(char, usize)> {
    let meaning = match byte(text, at) {
        b'n' | b'f' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'b' => '\u{8}',
        same @ (b'"' | b'/' | b'\'') => char::from(same),
        b'u' => {
            let hex =
                text.get(at + 1..at + 5).filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
            let code = u32::from_str_radix(hex, 16).ok()?;
            return Some((char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), at + 5));
        }
        _ => return None,
    };
    Some((meaning, at + 1))
}
