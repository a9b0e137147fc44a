//! Reads a run of digit groups, such as `+44 (0)20 7946 0958` or `GB82 WEST 1234 5698 7654 32`.

use super::chars::{self, byte, byte_before};

/// The longest IBAN has 34 characters.
const MAX_CHARACTERS: usize = 36;
const MAX_CHUNKS: usize = 12;

/// Groups of digits and capitals. It may hold several values, so it can be cut after any of its chunks.
pub struct Run<'a> {
    text: &'a str,
    start: usize,
    compact: [u8; MAX_CHARACTERS],
    cuts: [Cut; MAX_CHUNKS],
    chunks: usize,
}

/// One way to read a run: its first few chunks.
#[derive(Clone, Copy)]
pub struct Number<'a> {
    /// As written.
    pub raw: &'a str,
    /// Letters, in upper case, and digits alone.
    pub compact: &'a [u8],
    pub digits: usize,
    pub end: usize,
    /// Whether no more digits follow in the run.
    pub whole: bool,
}

#[derive(Clone, Copy, Default)]
struct Cut {
    end: usize,
    characters: u8,
    digits: u8,
}

impl<'a> Run<'a> {
    /// Reads the run that opens at `start`.
    pub fn read(text: &'a str, start: usize) -> Run<'a> {
        let mut run = Run { text, start, compact: [0; MAX_CHARACTERS], cuts: Default::default(), chunks: 0 };
        let mut cut = Cut::default();
        let mut at = chars::skip(text, start, 2, |byte| matches!(byte, b'+' | b'('));
        loop {
            while byte(text, at).is_ascii_alphanumeric() {
                let Some(slot) = run.compact.get_mut(usize::from(cut.characters)) else { return run };
                *slot = byte(text, at).to_ascii_uppercase();
                cut.characters += 1;
                cut.digits += u8::from(slot.is_ascii_digit());
                at += 1;
            }
            cut.end = at;
            let next = next_group(text, at);
            let spaced = next.is_none_or(|next| chars::slice(text, at..next).contains([' ', '\u{a0}', '/']));
            if spaced && !continues_word(text, at) {
                let Some(slot) = run.cuts.get_mut(run.chunks) else { return run };
                *slot = cut;
                run.chunks += 1;
            }
            let Some(next) = next else { return run };
            at = next;
        }
    }

    /// The ways to read the run, longest first.
    pub fn numbers(&self) -> impl Iterator<Item = Number<'_>> {
        let digits = self.digits();
        self.cuts.iter().take(self.chunks).rev().map(move |cut| Number {
            raw: chars::slice(self.text, self.start..cut.end),
            compact: self.compact.get(..usize::from(cut.characters)).unwrap_or_default(),
            digits: usize::from(cut.digits),
            end: cut.end,
            whole: usize::from(cut.digits) == digits,
        })
    }

    /// How many digits the whole run has.
    pub fn digits(&self) -> usize {
        self.cuts.get(self.chunks.wrapping_sub(1)).map_or(0, |cut| usize::from(cut.digits))
    }
}

impl Number<'_> {
    /// Whether it has no letters.
    pub fn is_numeric(&self) -> bool {
        self.digits == self.compact.len()
    }

    /// Whether it has no separators.
    pub fn is_solid(&self) -> bool {
        self.raw.len() == self.compact.len()
    }

    /// The lengths of its groups.
    pub fn groups(&self) -> impl Iterator<Item = usize> {
        self.raw
            .as_bytes()
            .split(|byte| !byte.is_ascii_alphanumeric())
            .map(<[u8]>::len)
            .filter(|&len| len > 0)
    }

    /// Whether it is written as `shape`, in which `9` is a digit, `A` a capital, `X` either, `_` a space or a dash.
    pub fn has_shape(&self, shape: &str) -> bool {
        self.raw.len() == shape.len() && opens_with(self.raw, shape)
    }

    /// Whether it holds a date, or is a decimal fraction.
    pub fn is_date_or_decimal(&self) -> bool {
        let century = |at| matches!(chars::slice(self.raw, at..at + 2), "19" | "20");
        let is_date = |date: &str| {
            let shaped = |shape: &str| opens_with(date, shape) && !byte(date, shape.len()).is_ascii_digit();
            let has_year = |at| matches!(chars::slice(date, at..at + 2), "19" | "20");
            (matches!(byte(date, 5), b'0' | b'1')
                && ["9999-99-99", "9999/99/99", "9999.99.99"].into_iter().any(shaped))
                || (has_year(6) && ["99-99-9999", "99/99/9999", "99.99.9999"].into_iter().any(shaped))
        };
        self.raw.split(' ').any(is_date)
            || (century(0) && century(5) && self.has_shape("9999-9999"))
            || (self.raw.len() == self.digits + 1 && self.raw.contains('.'))
    }
}

fn opens_with(text: &str, shape: &str) -> bool {
    text.len() >= shape.len()
        && text.bytes().zip(shape.bytes()).all(|(byte, wanted)| match wanted {
            b'9' => byte.is_ascii_digit(),
            b'A' => byte.is_ascii_uppercase(),
            b'X' => byte.is_ascii_digit() || byte.is_ascii_uppercase(),
            b'_' => matches!(byte, b' ' | b'-'),
            _ => byte == wanted,
        })
}

/// Where the group after the one that ends at `at` starts.
fn next_group(text: &str, at: usize) -> Option<usize> {
    let start = match text.as_bytes().get(at..)? {
        [b')', b' ' | b'-' | b'.' | b'/', ..] | [b' ' | b'-', b'(', ..] | [0xc2, 0xa0, ..] => at + 2,
        [b' ', b'-' | b'/', b' ', ..] if at > 0 && byte(text, at + 3).is_ascii_digit() => at + 3,
        [b' ' | b'-' | b'.' | b'/' | b'(' | b')', ..] => at + 1,
        _ => return None,
    };
    let end = chars::skip(text, start, MAX_CHARACTERS, |byte| byte.is_ascii_alphanumeric());
    let group = chars::slice(text, start..end);
    let opens_bracket = byte_before(text, start) == b'(';
    let belongs = group.bytes().any(|byte| byte.is_ascii_digit())
        || ((1..=4).contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_uppercase()));
    (belongs && (!opens_bracket || byte(text, end) == b')')).then_some(start)
}

/// Whether what ends at `at` is only the head of an identifier, a time or an address.
fn continues_word(text: &str, at: usize) -> bool {
    match byte(text, at) {
        b'_' | b'@' | b'%' => true,
        b':' => byte(text, at + 1).is_ascii_digit(),
        _ => false,
    }
}
