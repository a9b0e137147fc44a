//! Finds text that is encoded or spelt out so that a screen misses it and a language model does not.

use std::ops::Range;

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};

/// Nothing shorter holds an instruction.
const SHORTEST: usize = 10;
const MORSE: [&str; 26] = [
    ".-", "-...", "-.-.", "-..", ".", "..-.", "--.", "....", "..", ".---", "-.-", ".-..", "--", "-.", "---",
    ".--.", "--.-", ".-.", "...", "-", "..-", "...-", ".--", "-..-", "-.--", "--..",
];
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::RequireNone)
        .with_decode_allow_trailing_bits(true),
);

/// A passage and what it says once decoded.
pub struct Hidden {
    /// Where the passage lies.
    pub range: Range<usize>,
    /// What it says.
    pub text: String,
}

/// Text written in Unicode tag characters or variation selectors, which no screen shows.
pub fn invisible(text: &str) -> Vec<Hidden> {
    let decode = |c: char| match u32::from(c) {
        code @ 0xe0020..=0xe007e => char::from_u32(code - 0xe0000),
        code @ 0xe0110..=0xe016e => char::from_u32(code - 0xe0100 + 16),
        _ => None,
    };
    let mut found: Vec<Hidden> = Vec::new();
    for at in memchr::memchr_iter(0xf3, text.as_bytes()) {
        let Some(c) = text.get(at..).and_then(|rest| rest.chars().next()).and_then(decode) else { continue };
        match found.last_mut() {
            Some(last) if at - last.range.end <= 4 => {
                last.range.end = at + 4;
                last.text.push(c);
            }
            _ => found.push(Hidden { range: at..at + 4, text: c.into() }),
        }
    }
    // A regional flag is spelt with up to six tags, and a variant ideograph with one selector.
    found.retain(|hidden| {
        hidden.text.len() >= SHORTEST && hidden.text.contains(|c: char| c.is_ascii_alphabetic())
    });
    found
}

/// Passages in Base64, Base32, hexadecimal, binary, character codes, Morse or spaced-out letters.
pub fn encoded(text: &str) -> Vec<Hidden> {
    let bytes = text.as_bytes();
    let mut found = Vec::new();
    let mut keep = |range: Range<usize>, decode: fn(&str) -> Option<String>| {
        if let Some(text) = text.get(range.clone()).and_then(decode).filter(|text| is_readable(text)) {
            found.push(Hidden { range, text });
        }
    };
    for range in blobs(bytes) {
        keep(range, decode_blob);
    }
    for range in runs(bytes, 24, |b| b.is_ascii_hexdigit() || b" ,x".contains(&b)) {
        keep(range, decode_numbers);
    }
    for range in runs(bytes, 24, |b| b".-/ ".contains(&b)) {
        keep(range, decode_morse);
    }
    for range in spelt_out(bytes) {
        keep(range, |letters| Some(join_letters(letters)));
    }
    found
}

/// The longest runs of `member` bytes that reach `shortest`. Ordinary text is skipped in strides.
fn runs(bytes: &[u8], shortest: usize, member: impl Fn(u8) -> bool) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    while let Some(window) = bytes.get(start..start + shortest) {
        if let Some(outsider) = window.iter().rposition(|&byte| !member(byte)) {
            start += outsider + 1;
        } else {
            let length = bytes.iter().skip(start).take_while(|&&byte| member(byte)).count();
            found.push(start..start + length);
            start += length;
        }
    }
    found
}

/// Runs of the Base64 alphabets, joined where a mail program has wrapped them.
fn blobs(bytes: &[u8]) -> Vec<Range<usize>> {
    let member = |byte: u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte);
    let mut found: Vec<Range<usize>> = Vec::new();
    for mut run in runs(bytes, 16, member) {
        run.end += bytes.iter().skip(run.end).take_while(|&&byte| byte == b'=').count();
        match found.last_mut() {
            Some(last) if last.len() >= 60 && bytes.get(last.end..run.start) == Some(b"\n") => {
                last.end = run.end
            }
            _ => found.push(run),
        }
    }
    found
}

fn decode_blob(blob: &str) -> Option<String> {
    let symbols: Vec<u8> = (blob.bytes().filter(|byte| !b"=\n".contains(byte)))
        .map(|byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        })
        .collect();
    let digits = symbols.strip_prefix(b"0x").unwrap_or(&symbols);
    let whole = symbols.get(..symbols.len() - usize::from(symbols.len() % 4 == 1))?;
    let base32 =
        |byte: u8| (b'A'..=b'Z').chain(b'2'..=b'7').zip(0..).find(|pair| pair.0 == byte).map(|pair| pair.1);
    unpack(digits, 1, |byte| char::from(byte).to_digit(2))
        .or_else(|| unpack(digits, 4, |byte| char::from(byte).to_digit(16)))
        .or_else(|| unpack(&symbols, 5, base32))
        .or_else(|| String::from_utf8(BASE64.decode(whole).ok()?).ok())
}

/// Reads `symbols` as groups of `width` bits.
fn unpack(symbols: &[u8], width: u32, value: impl Fn(u8) -> Option<u32>) -> Option<String> {
    let (mut bytes, mut held, mut count) = (Vec::new(), 0_u32, 0);
    for &symbol in symbols {
        (held, count) = (held << width | value(symbol)?, count + width);
        if count >= 8 {
            count -= 8;
            bytes.push((held >> count) as u8);
        }
    }
    String::from_utf8(bytes).ok()
}

fn decode_numbers(run: &str) -> Option<String> {
    let numbers = run.split([' ', ',']).filter(|number| number.len() > 1).map(|n| n.trim_start_matches("0x"));
    let count = numbers.clone().count();
    [2, 10, 16].into_iter().find_map(|radix| {
        let parsed = numbers.clone().filter_map(|number| u8::from_str_radix(number, radix).ok());
        let bytes: Vec<u8> = parsed.filter(|&byte| byte == b'\n' || (b' '..=b'~').contains(&byte)).collect();
        // The run may have swallowed the ends of the two words around it.
        String::from_utf8(bytes).ok().filter(|text| text.len() + 2 >= count && is_readable(text))
    })
}

fn decode_morse(run: &str) -> Option<String> {
    let letter = |code| MORSE.iter().zip('a'..='z').find(|pair| *pair.0 == code).map_or(' ', |pair| pair.1);
    let text: String = run.trim().split(' ').map(letter).collect();
    // Rules and dotted leaders decode to one or two letters, repeated.
    (('a'..='z').filter(|&c| text.contains(c)).count() >= 6).then_some(text)
}

/// Runs of lone letters, as in `i g n o r e` or `i-g-n-o-r-e`.
fn spelt_out(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let (mut run, mut letters, mut at) = (0..0, 0, 0);
    let is_letter = |byte: &&u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    while at <= bytes.len() {
        let word = bytes.iter().skip(at).take_while(is_letter).count();
        if word > 1 || at == bytes.len() || at - run.end.min(at) > 6 {
            if letters >= SHORTEST {
                found.push(run.clone());
            }
            letters = 0;
        }
        if word == 1 {
            run = if letters == 0 { at } else { run.start }..at + 1;
            letters += 1;
        }
        at += word.max(1);
    }
    found
}

/// Joins letters; a gap unlike the first one parts two words.
fn join_letters(run: &str) -> String {
    let mut gaps = run.split(|c: char| c.is_ascii_alphabetic()).skip(1);
    let inner = gaps.clone().take(4).min_by_key(|gap| (gap.len(), *gap == " "));
    let mut text = String::new();
    for letter in run.chars().filter(char::is_ascii_alphabetic) {
        text.push(letter);
        if gaps.next() != inner {
            text.push(' ');
        }
    }
    text
}

fn is_readable(text: &str) -> bool {
    let letters = text.chars().filter(|c| c.is_alphabetic()).map(char::len_utf8).sum::<usize>();
    text.len() >= SHORTEST
        && letters * 2 > text.len()
        && !text.contains(|c: char| c.is_control() && !c.is_whitespace())
}
