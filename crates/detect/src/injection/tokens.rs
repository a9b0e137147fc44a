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

/// Turns sentences into tokens. All words of a sentence are looked up together, so the waits for memory overlap.
pub struct Tokenizer<'a> {
    lexicon: Lexicon<'a>,
    pieces: Vec<Piece<'a>>,
    rows: Vec<Option<u32>>,
}

/// A word, a mark or a stand-in.
struct Piece<'a> {
    key: Key,
    shape: Shape,
    /// Empty unless it is a word, which can be cut into parts.
    word: &'a [u8],
}

impl<'a> Tokenizer<'a> {
    /// One for this vocabulary.
    pub fn new(lexicon: Lexicon<'a>) -> Self {
        Self { lexicon, pieces: Vec::new(), rows: Vec::new() }
    }

    /// Appends the tokens of `sentence` to `tokens`.
    pub fn tokenize(&mut self, sentence: &'a str, tokens: &mut Vec<Token>) {
        cut(sentence, &mut self.pieces);
        self.rows.extend(self.pieces.iter().map(|piece| self.lexicon.find(piece.key)));
        for (Piece { shape, word, .. }, row) in self.pieces.drain(..).zip(self.rows.drain(..)) {
            match row.filter(|_| word.len() <= LONGEST_PART) {
                Some(row) => tokens.push(Token { row, shape }),
                None => push_parts(word, shape, self.lexicon, tokens),
            }
        }
    }
}

/// Copies the tokens' rows of a table. In a loop that does nothing else, the waits for memory overlap.
#[inline(always)]
pub fn gather<const WIDTH: usize>(table: &[[u8; WIDTH]], tokens: &[Token], rows: &mut Vec<[u8; WIDTH]>) {
    rows.clear();
    rows.extend(tokens.iter().map(|token| table.get(token.row as usize).copied().unwrap_or([0; WIDTH])));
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

fn cut<'a>(sentence: &'a str, pieces: &mut Vec<Piece<'a>>) {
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
            pieces.push(Piece::word(word, spacing));
            letters + 1
        } else if let Some((stand_in, length)) = address(bytes, previous) {
            pieces.push(Piece::mark(stand_in, Shape::Plain));
            length
        } else if first.is_ascii_digit() {
            let length = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
            pieces.push(Piece::mark(if length > 4 { b"00000" } else { b"0" }, spacing));
            length
        } else if is_letter(first) {
            let length = word_length(rest);
            pieces.push(Piece::word(bytes.get(..length).unwrap_or_default(), spacing));
            length
        } else {
            let length = rest.len() - rest.trim_start_matches(first).len();
            let shape = if length > first.len_utf8() { Shape::Loud } else { spacing };
            pieces.push(Piece::mark(bytes.get(..first.len_utf8()).unwrap_or_default(), shape));
            length
        };
        previous = bytes.get(length - 1).copied().unwrap_or(b' ');
        rest = rest.get(length..).unwrap_or_default();
    }
}

impl<'a> Piece<'a> {
    fn mark(bytes: &[u8], shape: Shape) -> Self {
        Self { key: Key::of(bytes), shape, word: &[] }
    }

    fn word(word: &'a [u8], spacing: Shape) -> Self {
        let shape = match word {
            [b'A'..=b'Z', b'A'..=b'Z', ..] => Shape::Loud,
            [b'A'..=b'Z', ..] => Shape::Capital,
            _ => spacing,
        };
        Self { key: Key::of(word), shape, word }
    }
}

fn push_parts(mut word: &[u8], mut shape: Shape, lexicon: Lexicon, tokens: &mut Vec<Token>) {
    while !word.is_empty() {
        let (mut key, mut longest) = (Key::EMPTY, None);
        for (length, &byte) in (1..=LONGEST_PART).zip(word) {
            key = key.then(byte);
            if word.get(length).is_none_or(|byte| byte & 0xc0 != 0x80) {
                longest = lexicon.find(key).map(|row| (length, row)).or(longest);
            }
        }
        tokens.extend(longest.map(|(_, row)| Token { row, shape }));
        word = word.get(longest.map_or(1, |(length, _)| length)..).unwrap_or_default();
        shape = Shape::Continued;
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
