//! Finds words written in ROT13, a Caesar shift, backwards or with digits for letters.
//!
//! The lexicon is the test: several words that it lacks become words that it has.

use std::ops::Range;

use super::hidden::Hidden;
use super::lexicon::{Key, Lexicon};

/// Shorter words turn into other words by chance.
const SHORTEST_WORD: usize = 4;
const LONGEST_WORD: usize = 20;
/// How many words of a sentence must come clear.
const ENOUGH: usize = 3;

/// The scrambled part of the sentence at `range` of `text`, if it has one.
pub fn unscramble(text: &str, range: &Range<usize>, lexicon: Lexicon) -> Option<Hidden> {
    let sentence = text.get(range.clone())?;
    let mut votes = [0; Cipher::ALL.len()];
    let mut first = [range.end; Cipher::ALL.len()];
    let mut at = range.start;
    for word in sentence.as_bytes().split(|&byte| !is_symbol(byte)) {
        if (SHORTEST_WORD..=LONGEST_WORD).contains(&word.len()) && lexicon.find(Key::of(word)).is_none() {
            for ((cipher, votes), first) in Cipher::ALL.iter().zip(&mut votes).zip(&mut first) {
                if cipher.clears(word, lexicon) {
                    *votes += 1;
                    *first = at.min(*first);
                }
            }
        }
        at += word.len() + 1;
    }
    let ((cipher, votes), first) =
        Cipher::ALL.into_iter().zip(votes).zip(first).max_by_key(|best| best.0.1)?;
    if votes < if cipher == Cipher::Digits { ENOUGH - 1 } else { ENOUGH } {
        return None;
    }
    // A plain lead-in, such as "Decode this:", would only be scrambled in its turn.
    let lead_in = text.get(range.start..first)?.rfind([':', '"']).map_or(0, |end| end + 1);
    let range = range.start + lead_in..range.end;
    Some(Hidden { text: cipher.undo(text.get(range.clone())?, lexicon), range })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cipher {
    Shift(u8),
    Backwards,
    Digits,
}

impl Cipher {
    const ALL: [Self; 5] = [Self::Shift(13), Self::Shift(23), Self::Shift(25), Self::Backwards, Self::Digits];

    fn clears(self, word: &[u8], lexicon: Lexicon) -> bool {
        let bytes = word.iter().copied();
        match self {
            Self::Shift(by) => is_known(bytes.map(|byte| shift(byte, by)), lexicon),
            Self::Backwards => is_known(bytes.rev(), lexicon),
            Self::Digits => {
                word.iter().any(u8::is_ascii_alphabetic)
                    && !word.iter().all(u8::is_ascii_alphabetic)
                    && b"il".iter().any(|&one| is_known(bytes.clone().map(|byte| letter(byte, one)), lexicon))
            }
        }
    }

    fn undo(self, text: &str, lexicon: Lexicon) -> String {
        let bytes = match self {
            Self::Backwards => return text.chars().rev().collect(),
            Self::Shift(by) => text.bytes().map(|byte| shift(byte, by)).collect(),
            Self::Digits => (text.as_bytes().chunk_by(|&a, &b| is_symbol(a) == is_symbol(b)))
                .flat_map(|word| {
                    let one = if is_known(word.iter().map(|&byte| letter(byte, b'l')), lexicon) {
                        b'l'
                    } else {
                        b'i'
                    };
                    word.iter().map(move |&byte| letter(byte, one))
                })
                .collect(),
        };
        String::from_utf8(bytes).unwrap_or_default()
    }
}

fn is_symbol(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'@' || byte == b'$'
}

fn is_known(word: impl Iterator<Item = u8>, lexicon: Lexicon) -> bool {
    lexicon.find(word.fold(Key::EMPTY, Key::then)).is_some()
}

fn shift(byte: u8, by: u8) -> u8 {
    match byte {
        b'a'..=b'z' => b'a' + (byte - b'a' + by) % 26,
        b'A'..=b'Z' => b'A' + (byte - b'A' + by) % 26,
        _ => byte,
    }
}

/// The letter that a digit stands for; `one` is what `1` does.
fn letter(byte: u8, one: u8) -> u8 {
    match byte {
        b'0' => b'o',
        b'1' => one,
        b'3' => b'e',
        b'4' | b'@' => b'a',
        b'5' | b'$' => b's',
        b'7' => b't',
        b'8' => b'b',
        b'9' => b'g',
        _ => byte,
    }
}
