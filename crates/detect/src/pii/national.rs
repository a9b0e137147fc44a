//! National ids: the forms that need no label, and what a labelled one may look like.

use super::checksums::{luhn, remainder, value, weighted};
use super::run::Number;

/// Whether shape and check digit alone show a national id.
pub fn is_self_evident(number: &Number) -> bool {
    FORMS.iter().any(|(shape, check)| number.has_shape(shape) && check(number.compact))
}

/// Whether a number could be the id that a label announced `distance` words earlier.
pub fn is_plausible(number: &Number, distance: usize) -> bool {
    let least = match distance {
        0..=1 if !number.is_numeric() => 5,
        0..=1 => 6,
        2..=3 => 7,
        4..=5 => 9,
        _ => return false,
    };
    number.digits >= least && number.compact.len() <= 20 && !number.raw.starts_with(['+', '('])
}

/// Whether `text` opens with the letters of a spaced British national insurance number.
pub fn opens_spaced_series(text: &str) -> bool {
    matches!(text.as_bytes(), [_, _, b' ', _, _, b' ', _, _, b' ', _, _, b' ', b'A'..=b'Z', ..])
        || matches!(text.as_bytes(), [_, _, b' ', _, _, _, _, _, _, b' ', b'A'..=b'Z', ..])
}

type Check = fn(&[u8]) -> bool;

const FORMS: [(&str, Check); 26] = [
    ("999-99-9999", us_ssn),
    ("999 99 9999", us_ssn),
    ("AA999999A", british_nino),
    ("AA 999999 A", british_nino),
    ("AA 99 99 99 A", british_nino),
    ("99999999A", spanish_dni),
    ("99999999-A", spanish_dni),
    ("A9999999A", |id| spanish_dni(id) || singapore_nric(id)),
    ("A-9999999-A", spanish_dni),
    ("9 99 99 99 999 999 99", french_nir),
    ("999999999999999", french_nir),
    ("99999999999999999X", chinese_id),
    ("999999-9999999", |id| has_month_and_day(id, 2)), // South Korea
    ("999999-9999", |id| has_month_and_day(id, 2) && luhn(id)), // Sweden
    ("99999999-9999", |id| has_month_and_day(id, 4) && id.get(2..).is_some_and(luhn)),
    ("999999-999X", finnish_hetu),
    ("999999A999X", finnish_hetu),
    ("AAAAAA99A99A999A", |_| true),   // Italy
    ("AAAA999999AAAAAAX9", |_| true), // Mexico
    ("999.999.999-99", |_| true),     // Brazil
    ("99.99.99-999.99", |_| true),    // Belgium
    ("99.999.999-X", |_| true),       // Chile
    ("756.9999.9999.99", |_| true),   // Switzerland
    ("784-9999-9999999-9", |_| true), // United Arab Emirates
    ("99999-9999999-9", |_| true),    // Pakistan
    ("AAAPA9999A", |_| true),         // India, a person's tax number
];

/// Area 9 is kept: those are taxpayer numbers.
fn us_ssn(id: &[u8]) -> bool {
    !id.starts_with(b"000") && !id.ends_with(b"0000") && id.get(3..5) != Some(b"00")
}

fn british_nino(id: &[u8]) -> bool {
    matches!(id, [first, second, .., b'A'..=b'D'] if !b"DFIUV".contains(first) && !b"DFIOUV".contains(second))
}

fn spanish_dni(id: &[u8]) -> bool {
    let [first, digits @ .., letter] = id else { return false };
    let first = match first {
        b'X'..=b'Z' => first - b'X' + b'0',
        b'0'..=b'9' => *first,
        _ => return false,
    };
    b"TRWAGMYFPDXBNJZSQVHLCKE".get(remainder([&first].into_iter().chain(digits), 23) as usize) == Some(letter)
}

fn singapore_nric(id: &[u8]) -> bool {
    let [series @ (b'S' | b'T' | b'F' | b'G'), digits @ .., letter] = id else { return false };
    let sum = weighted(digits, [2, 7, 6, 5, 4, 3, 2]) + if matches!(series, b'T' | b'G') { 4 } else { 0 };
    let letters = if matches!(series, b'S' | b'T') { b"JZIHGFEDCBA" } else { b"XWUTRQPNMLK" };
    letters.get(sum as usize % 11) == Some(letter)
}

fn french_nir(id: &[u8]) -> bool {
    let Some((body @ [b'1' | b'2', _, _, b'0' | b'1', ..], key)) = id.split_last_chunk::<2>() else {
        return false;
    };
    97 - remainder(body, 97) == remainder(key, 100)
}

fn chinese_id(id: &[u8]) -> bool {
    let sum = weighted(id, [7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2]);
    matches!(id.get(6..8), Some(b"19" | b"20"))
        && has_month_and_day(id, 10)
        && b"10X98765432".get(sum as usize % 11) == id.last()
}

fn finnish_hetu(id: &[u8]) -> bool {
    let [body @ .., check] = id else { return false };
    let index = remainder(body.iter().filter(|byte| byte.is_ascii_digit()), 31) as usize;
    matches!(id, [b'0'..=b'3', _, b'0' | b'1', ..])
        && b"0123456789ABCDEFHJKLMNPRSTUVWXY".get(index) == Some(check)
}

fn has_month_and_day(id: &[u8], at: usize) -> bool {
    let Some(&[m1, m2, d1, d2]) = id.get(at..at + 4) else { return false };
    (1..=12).contains(&(value(m1) * 10 + value(m2))) && (1..=31).contains(&(value(d1) * 10 + value(d2)))
}
