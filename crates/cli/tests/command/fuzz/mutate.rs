//! Small changes to a text, most of which leave it nearly valid.

use std::ops::Range;

use fastrand::Rng;

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "", " ", "\n", "\r", "\r\n", "\n\n", "\t", "\0", "\u{feff}", "\u{200b}", "\u{202e}", "\u{85}", "é", "İ", "ß", "名", "😀", "\u{301}",
    "\"", "'", "`", "\\", "\\\n", "\\u0000", "\\ud800", "\\x", "%", "%00", "/", "..", ".", "*", "**", "?", ":", ",", ";", "&", "|", "#", "$", "~", "=", "-", "!", "@", "<", ">",
    "{", "}", "[", "]", "(", ")", "{}", "[]", "\"\"", "null", "true", "0", "-0", "-1", "0.1", "1e999", "1e-999999999", "9223372036854775807",
    "-9223372036854775808", "18446744073709551616", "NaN", ".inf", "0x10", "0000-01-01", "9999-12-31T23:59:59Z", "today+99999999d", "999999999999h",
    "&a ", "*a", "<<: *a", "!!binary ", "---\n", "? ", "<<E\n", "$'", "${", "$((", "--", "/*", "*/", "$$", "$serde_json::private::Number",
];

#[rustfmt::skip]
const NESTINGS: &[(&str, &str)] = &[
    ("[", "]"), ("{\"a\":", "}"), ("(", ")"), ("$(", ")"), ("${a:-", "}"), ("{ ", "; }"), ("\"", "\""), ("!", ""), ("-", ""), ("- ", ""),
    ("(SELECT ", ")"), ("sudo ", ""), ("if a; then ", "; fi"), ("{a,", "}"), ("1 + ", ""), ("a && ", ""), ("", ".a"), ("", "[0]"), ("", " UNION SELECT 1"),
];

pub(super) fn mutate(random: &mut Rng, corpus: &[Vec<u8>]) -> Vec<u8> {
    let mut text = random.choice(corpus).unwrap().clone();
    for _ in 0..random.choice([1, 1, 1, 2, 2, 4]).unwrap() {
        let (place, other) = (span(random, &text), random.choice(corpus).unwrap());
        let (old, token) = (&text[place.clone()], random.choice(TOKENS).unwrap().as_bytes());
        let times = random.choice([1, 1, 1, 2, 2, 3, 30, 120, 2000]).unwrap();
        let new = match random.u8(..16) {
            0 => vec![random.u8(..)],
            1 => Vec::new(),
            2 => old.repeat((times + 1).min((64 << 10) / (old.len() + 1))),
            3 => [token, old].concat(),
            4 => [old, &token.repeat(times)].concat(),
            5 => old.to_ascii_uppercase(),
            6 | 7 => {
                let (open, close) = random.choice(NESTINGS).unwrap();
                [open.repeat(times).as_bytes(), old, close.repeat(times).as_bytes()].concat()
            }
            8 if times == 1 => {
                text.truncate(place.start);
                continue;
            }
            8..=11 => token.to_vec(),
            _ => other[span(random, other)].to_vec(),
        };
        text.splice(place, new);
    }
    text
}

/// A word, a quoted text, a line, or any few bytes.
fn span(random: &mut Rng, text: &[u8]) -> Range<usize> {
    let at = random.usize(..=text.len());
    let is_edge: fn(&u8) -> bool = match random.u8(..8) {
        0 => return at..text.len().min(at + random.usize(..12)),
        1 => |byte| *byte == b'\n',
        2 => |byte| b"\"'".contains(byte),
        3 => |byte| b":,{}[]\n".contains(byte),
        _ => |byte| !byte.is_ascii_alphanumeric() && *byte != b'_',
    };
    let start = text[..at].iter().rposition(is_edge).map_or(0, |edge| edge + 1);
    start..text[at..].iter().position(is_edge).map_or(text.len(), |edge| at + edge)
}
