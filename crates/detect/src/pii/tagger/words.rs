//! Splits text into words, and describes each as rows of the embedding table.
//!
//! Punctuation is no word: it is a feature of the words on either side.

use std::collections::VecDeque;
use std::ops::Range;

use super::Lexicon;
use crate::pii::chars::{self, EMPTY_HASH};

/// How many rows describe a word.
pub const FEATURES: usize = 14;

/// A run of letters and digits, or one character of a script that has no spaces.
#[derive(Clone)]
pub struct Word {
    /// Where it is, in bytes.
    pub range: Range<usize>,
    /// Rows of the embedding table; row 0 stands for a feature that is absent.
    pub rows: [u16; FEATURES],
}

/// The words of `text`.
pub fn words<'a>(text: &'a str, lexicon: Lexicon<'a>) -> impl Iterator<Item = Word> + 'a {
    let (mut at, mut gap_before) = read_gap(text, 0);
    let mut spelt = std::iter::from_fn(move || {
        let start = at;
        let (end, spelling) = read_word(text, start)?;
        let (next, gap_after) = read_gap(text, end);
        at = next;
        Some((start..end, spelling, std::mem::replace(&mut gap_before, gap_after), gap_after))
    });
    let mut ahead = VecDeque::new();
    std::iter::from_fn(move || {
        if ahead.is_empty() {
            ahead.extend(spelt.by_ref().take(READ_AHEAD));
            lexicon.prefetch(ahead.iter().map(|(_, spelling, ..)| spelling.hash));
        }
        let (range, spelling, gap_before, gap_after) = ahead.pop_front()?;
        Some(Word { range, rows: describe(&spelling, lexicon.code(spelling.hash), gap_before, gap_after) })
    })
}

const READ_AHEAD: usize = 64;

// The table has a part for each sort of feature, so that a rare suffix never shares a row with a frequent shape.
const CODE_ROWS: Range<u64> = 1..2048;
const SHAPE_ROWS: Range<u64> = 2048..3072;
const GAP_ROWS: Range<u64> = 3072..6144;
const WORD_ROWS: Range<u64> = 6144..22528;
const AFFIX_ROWS: Range<u64> = 22528..36864;

const DIGIT: u64 = 1;
const LOWER: u64 = 2;
const UPPER: u64 = 3;
const BITS_PER_LETTER: u64 = 12;

#[derive(Default)]
struct Spelling {
    hash: u64,
    letters: u64,
    /// Its first three and its last five letters in lower case, with every digit as `0`.
    head: u64,
    tail: u64,
    /// Its first few runs of digits, small letters and capitals, two bits each.
    shape: u64,
    script: u64,
}

#[inline]
fn read_word(text: &str, start: usize) -> Option<(usize, Spelling)> {
    let mut word = Spelling { hash: EMPTY_HASH, ..Spelling::default() };
    let mut at = start;
    while let Some((letter, next)) = chars::next_composed(text, at) {
        let (class, lower) = match letter {
            'a'..='z' => (LOWER, letter),
            'A'..='Z' => (UPPER, letter.to_ascii_lowercase()),
            '0'..='9' => (DIGIT, '0'),
            ..='\u{7f}' => break,
            _ if chars::stands_alone(letter) && at > start => break,
            _ if chars::is_letter(letter) => {
                word.script = script(letter);
                let lower = chars::lower(letter);
                (if lower == letter { LOWER } else { UPPER }, lower)
            }
            _ if letter.is_numeric() => (DIGIT, '0'),
            _ => break,
        };
        word.hash = chars::mix(word.hash, lower);
        word.tail = (word.tail << BITS_PER_LETTER) ^ u64::from(lower);
        word.letters += 1;
        if word.letters <= 3 {
            word.head = word.tail;
        }
        if word.shape & 3 != class && word.shape < 1 << 6 {
            word.shape = (word.shape << 2) | class;
        }
        at = next;
        if chars::stands_alone(letter) {
            break;
        }
    }
    (at > start).then_some((at, word))
}

/// Reads up to the next word. The code is made of the first and the last three marks, with repeats dropped.
#[inline]
fn read_gap(text: &str, start: usize) -> (usize, u64) {
    let (mut at, mut first, mut last) = (start, u64::from(start == 0), 0_u64);
    loop {
        let Some((mark, next)) = chars::next(text, at) else { return (at, (first << 32) | (last << 8) | 1) };
        let mark = match mark {
            _ if mark.is_ascii_alphanumeric() => break,
            '\r' => '\n',
            ..='\u{7f}' => mark,
            _ if chars::is_letter(mark) || mark.is_numeric() => break,
            '’' | '‘' => '\'',
            '“' | '”' | '„' | '«' | '»' | '「' | '」' => '"',
            '，' | '、' | '،' => ',',
            '。' | '।' => '.',
            '：' => ':',
            '（' => '(',
            '）' => ')',
            '–' | '—' | '•' => '-',
            _ if mark.is_whitespace() => ' ',
            _ => '*',
        };
        if first == 0 {
            first = u64::from(mark);
        }
        if last & 0xff != u64::from(mark) {
            last = ((last << 8) | u64::from(mark)) & 0xff_ffff;
        }
        at = next;
    }
    (at, (first << 32) | last)
}

/// Nothing for Latin, with or without accents; else a number for the script.
fn script(letter: char) -> u64 {
    match letter {
        ..='\u{36f}' | '\u{1e00}'..='\u{1eff}' => 0,
        '\u{3400}'..='\u{9fff}' => 1,
        '\u{ac00}'..='\u{d7a3}' => 2,
        '\u{3041}'..='\u{309f}' => 3,
        '\u{30a0}'..='\u{30ff}' => 4,
        _ => u64::from(letter) >> 7,
    }
}

/// `training/pii/train.py` drops features by their position here.
#[inline]
fn describe(word: &Spelling, code: u64, gap_before: u64, gap_after: u64) -> [u16; FEATURES] {
    const TITLE: u64 = (UPPER << 2) | LOWER;
    let case = match word.shape {
        LOWER => u64::from(word.script != 0),
        UPPER => 2,
        TITLE => 3,
        _ => 4,
    };
    let (taught, listed, frequent) = (code & 0x3f, (code >> 6) & 7, code >> 9 != 0);
    let exact = |index: u64| (CODE_ROWS.start + index) as u16;
    let suffix = |letters: u64| {
        let value = word.tail & ((1 << (BITS_PER_LETTER * letters)) - 1);
        if word.letters > letters && word.shape != DIGIT { row(AFFIX_ROWS, letters, value) } else { 0 }
    };
    [
        row(SHAPE_ROWS, word.script, word.shape),
        exact(word.letters.min(15) + 16 * if word.shape == DIGIT { 5 } else { case }),
        row(GAP_ROWS, 0, gap_before),
        row(GAP_ROWS, 1, gap_after),
        row(GAP_ROWS, 2, gap_before & 0xffff),
        row(GAP_ROWS, 3, gap_after >> 32),
        exact(128 + case * 64 + taught),
        exact(512 + (taught & 7)),
        if listed == 0 { 0 } else { exact(576 + case * 8 + listed) },
        if frequent { row(WORD_ROWS, 0, word.hash) } else { 0 },
        if word.letters > 3 && word.shape != DIGIT { row(AFFIX_ROWS, 0, word.head) } else { 0 },
        suffix(2),
        suffix(3),
        suffix(5),
    ]
}

#[inline]
fn row(part: Range<u64>, salt: u64, value: u64) -> u16 {
    let hash = (value ^ (value >> 31)).wrapping_add(salt.wrapping_mul(0x517c_c1b7_2722_0a95));
    let spread = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    (part.start + ((spread * (part.end - part.start)) >> 32)) as u16
}
