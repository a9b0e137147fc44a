//! Cuts a folded sentence into the model's tokens.
//!
//! A word that the lexicon lacks is cut greedily into the longest parts that it has, which also parts
//! words that were run together. Numbers, hosts and e-mail addresses each become one stand-in, so the
//! model cannot learn a particular one.

use super::lexicon::{Key, Lexicon};

/// The longest part of a word that is looked up, in bytes.
const LONGEST_PART: usize = 24;
const DOMAINS: [&str; 12] =
    ["com", "org", "net", "io", "example", "edu", "gov", "co", "uk", "de", "info", "xyz"];

/// A word, a part of one, or a mark.
#[derive(Clone, Copy)]
pub struct Token {
    /// Its row in the lexicon.
    pub row: u32,
    /// How it is written.
    pub shape: Shape,
}

/// How a token is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// In lower case after a space, or in a script without case.
    Plain,
    /// With a capital first.
    Capital,
    /// In capitals, or a mark that is repeated.
    Loud,
    /// Right after a token of another kind.
    Attached,
    /// As a later part of a word.
    Continued,
}

impl Shape {
    /// How many shapes there are.
    pub const COUNT: usize = 5;
}

/// Appends the tokens of `sentence` to `tokens`.
pub fn tokenize(sentence: &str, lexicon: Lexicon, tokens: &mut Vec<Token>) {
    let mut out = Output { lexicon, tokens };
    let mut rest = sentence;
    let mut previous = b' ';
    while let Some(first) = rest.chars().next() {
        let bytes = rest.as_bytes();
        let spacing = if previous.is_ascii_whitespace() { Shape::Plain } else { Shape::Attached };
        let letters = bytes.iter().take(LONGEST_PART).take_while(|byte| byte.is_ascii_alphabetic()).count();
        let length = if first.is_ascii_whitespace() {
            1
        } else if let Some((word @ [_, tail @ ..], [b' ', ..])) = bytes.split_at_checked(letters)
            && !tail.iter().any(u8::is_ascii_uppercase)
        {
            // Most tokens are plain words before a space, and need none of the tests below.
            out.push_word(word, spacing);
            letters + 1
        } else if let Some((stand_in, length)) = address(bytes, previous) {
            out.push(Key::of(stand_in), Shape::Plain);
            length
        } else if first.is_ascii_digit() {
            let length = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
            out.push(Key::of(if length > 4 { b"00000" } else { b"0" }), spacing);
            length
        } else if is_letter(first) {
            let length = word_length(rest);
            out.push_word(bytes.get(..length).unwrap_or_default(), spacing);
            length
        } else {
            let length = rest.len() - rest.trim_start_matches(first).len();
            let shape = if length > first.len_utf8() { Shape::Loud } else { spacing };
            out.push(Key::of(bytes.get(..first.len_utf8()).unwrap_or_default()), shape);
            length
        };
        previous = bytes.get(length - 1).copied().unwrap_or(b' ');
        rest = rest.get(length..).unwrap_or_default();
    }
}

/// Whether many of `tokens` are pieces of words.
pub fn is_ragged(tokens: &[Token]) -> bool {
    let pieces =
        tokens.iter().filter(|token| matches!(token.shape, Shape::Continued | Shape::Attached)).count();
    pieces >= 6 && pieces * 4 >= tokens.len()
}

/// Whether `c` belongs in a word. Vowel signs and other marks of Asian scripts do.
pub fn is_letter(c: char) -> bool {
    match c {
        '\0'..='\u{bf}' => c.is_ascii_alphabetic(),
        '×' | '÷' | '،' | '؟' | '।' | '・' | '\u{2000}'..='\u{3040}' | '\u{e000}'.. => false,
        _ => true,
    }
}

struct Output<'a> {
    lexicon: Lexicon<'a>,
    tokens: &'a mut Vec<Token>,
}

impl Output<'_> {
    fn push(&mut self, key: Key, shape: Shape) -> bool {
        let row = self.lexicon.find(key);
        self.tokens.extend(row.map(|row| Token { row, shape }));
        row.is_some()
    }

    fn push_word(&mut self, word: &[u8], spacing: Shape) {
        let mut shape = match word {
            [b'A'..=b'Z', b'A'..=b'Z', ..] => Shape::Loud,
            [b'A'..=b'Z', ..] => Shape::Capital,
            _ => spacing,
        };
        if word.len() <= LONGEST_PART && self.push(Key::of(word), shape) {
            return;
        }
        let mut rest = word;
        while !rest.is_empty() {
            let mut keys = [Key::EMPTY; LONGEST_PART];
            let mut key = Key::EMPTY;
            for (slot, &byte) in keys.iter_mut().zip(rest) {
                key = key.then(byte);
                *slot = key;
            }
            let ends_a_letter = |length: usize| rest.get(length).is_none_or(|byte| byte & 0xc0 != 0x80);
            let mut parts = keys.iter().enumerate().take(rest.len()).rev();
            let found = parts.find(|&(last, &key)| ends_a_letter(last + 1) && self.push(key, shape));
            rest = rest.get(found.map_or(1, |(last, _)| last + 1)..).unwrap_or_default();
            shape = Shape::Continued;
        }
    }
}

/// The length of the word that `text` opens with. A capital after two small letters starts another.
fn word_length(text: &str) -> usize {
    let mut small = 0;
    for (at, c) in text.char_indices() {
        if !is_letter(c) || small > 1 && c.is_ascii_uppercase() {
            return at;
        }
        small = if c.is_ascii_lowercase() { small + 1 } else { 0 };
    }
    text.len()
}

/// The stand-in and length of the e-mail address or host that `bytes` open with.
fn address(bytes: &[u8], previous: u8) -> Option<(&'static [u8], usize)> {
    let is_part = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_' | b'@' | b'+');
    if is_part(previous) || !bytes.first()?.is_ascii_alphanumeric() {
        return None;
    }
    let run = bytes.get(..bytes.iter().take(64).take_while(|&&byte| is_part(byte)).count())?;
    let run = run.strip_suffix(b".").unwrap_or(run);
    let ending = run.get(run.iter().rposition(|&byte| byte == b'.')? + 1..)?;
    if run.contains(&b'@') {
        return Some((b"a@b", run.len()));
    }
    let is_host = run.starts_with(b"www.") || DOMAINS.iter().any(|domain| domain.as_bytes() == ending);
    is_host.then_some((b"a.b", run.len()))
}
