//! Cards, accounts, national ids and phones: one pass over the digits, then shape, checksum and label.

use std::ops::Range;

use super::chars::{self, byte, byte_before};
use super::labels::{self, Context, Label};
use super::run::{Number, Run};
use super::{Finding, Kind, Kinds, Source, checksums, national, phone};

/// What this module finds.
pub const KINDS: [Kind; 5] = [Kind::Card, Kind::Iban, Kind::BankAccount, Kind::NationalId, Kind::Phone];

/// Adds the numbers in `source`. A number's kind does not depend on what is wanted.
pub fn find(source: &Source, wanted: Kinds, found: &mut Vec<Finding>) {
    let text = source.text;
    let mut at = 0;
    let mut last: Option<(usize, Context)> = None;
    while let Some(digit) = chars::next_digit(text, at) {
        let word =
            chars::after_escape(text, digit - chars::count_back(text, digit, digit - at, is_alphanumeric));
        if word > digit {
            at = word;
            continue;
        }
        let floor = at;
        at = chars::skip(text, digit, usize::MAX, is_alphanumeric);
        if at - word < MIN_DIGITS && !matches!(byte(text, at), b' ' | b'-' | b'.' | b'/' | b'(' | b')' | 0xc2)
        {
            continue;
        }
        let Some(start) = opening(text, word, floor) else { continue };
        let run = Run::read(text, start);
        if run.digits() < MIN_DIGITS || is_code_literal(chars::slice(text, word..at)) {
            continue;
        }
        let context = match last {
            Some((end, context)) if is_list_joint(chars::slice(text, end..start)) => {
                source.field_label(start).map_or(Some(context), |label| Some(Context { label, distance: 0 }))
            }
            _ => labels::context(source, start),
        };
        let Some((kind, end)) = classify(text, start, &run, context, wanted) else { continue };
        let end = if kind == Kind::Phone { phone::with_extension(text, end) } else { end };
        found.push(Finding { kind, range: start..end });
        last = context.map(|context| (end, context));
        at = at.max(end);
    }
}

const MIN_DIGITS: usize = 5;

fn is_alphanumeric(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
}

fn is_code_literal(word: &str) -> bool {
    word.starts_with("0x")
        || matches!(
            word.as_bytes(),
            [.., b'0'..=b'9', b'u' | b'i' | b'f', b'3', b'2']
                | [.., b'0'..=b'9', b'u' | b'i' | b'f', b'6', b'4']
        )
}

/// Where the value whose first digits are in `word` opens; nothing if they are the tail of something else.
fn opening(text: &str, word: usize, floor: usize) -> Option<usize> {
    let prior = byte_before(text, word.wrapping_sub(1));
    match byte_before(text, word) {
        b'_' | b'$' | b'%' | b'\\' => None,
        b'+' if prior == b'(' => Some(word - 2),
        b'+' if prior.is_ascii_alphanumeric() && chars::after_escape(text, word - 2) == word - 2 => None,
        b'+' => Some(word - 1),
        b'(' => {
            let close = chars::skip(text, word, 5, |byte| byte.is_ascii_digit());
            let more = byte(text, close + 1).is_ascii_digit() || byte(text, close + 2).is_ascii_digit();
            Some(if byte(text, close) == b')' && more { word - 1 } else { word })
        }
        b'.' | b'-' | b':' if prior.is_ascii_digit() => None,
        b'-' | b' ' => {
            let prefix = chars::skip_back(text, word - 1, (word - 1).saturating_sub(floor), is_alphanumeric);
            let letters = chars::slice(text, prefix..word - 1);
            let dashed = byte_before(text, word) == b'-' && !letters.is_empty();
            let capitals = letters.bytes().all(|byte| byte.is_ascii_uppercase());
            let series = capitals && (1..=if dashed { 4 } else { 2 }).contains(&letters.len());
            if series && (dashed || national::opens_spaced_series(chars::rest(text, prefix))) {
                return labels::ending_at(text, word - 1).map_or(Some(prefix), |_| Some(word));
            }
            let glued = byte_before(text, word) == b'-' && prior.is_ascii_alphanumeric();
            (!glued).then_some(word)
        }
        _ => Some(word),
    }
}

/// Whether a label carries over `gap` from one value to the next.
fn is_list_joint(gap: &str) -> bool {
    gap.len() < 8
        && matches!(
            gap.trim_matches([' ', ',', '"', '/']),
            "" | "or" | "and" | "oder" | "und" | "ou" | "o" | "y"
        )
}

fn classify(
    text: &str,
    start: usize,
    run: &Run,
    context: Option<Context>,
    wanted: Kinds,
) -> Option<(Kind, usize)> {
    let first =
        |kind, test: &dyn Fn(&Number) -> bool| run.numbers().find(test).map(|number| (kind, number.end));
    if byte(text, start).is_ascii_alphabetic()
        && let Some(iban) = first(Kind::Iban, &checksums::is_iban)
    {
        return Some(iban);
    }
    if let Some(labelled) = context.and_then(|context| by_label(run, context)) {
        return Some(labelled);
    }
    let international = chars::rest(text, start).trim_start_matches('(').starts_with('+');
    if international {
        return first(Kind::Phone, &phone::is_international);
    }
    match context.filter(|near| near.distance == 0).map(|near| near.label) {
        // Few things but cards are written in fours, with an issuer's prefix and a check digit.
        Some(Label::Other | Label::Version) => {
            return first(Kind::Card, &|number| {
                number.raw.contains(' ') && has_issuer(number.compact) && is_card(number)
            });
        }
        Some(Label::Id) => return first(Kind::NationalId, &national::is_self_evident),
        _ => {}
    }
    // Digits that follow digits are a row of figures, unless they prove otherwise.
    let in_row =
        byte_before(text, start) == b' ' && byte_before(text, start.wrapping_sub(1)).is_ascii_digit();
    let in_path = byte_before(text, start) == b'/';
    first(Kind::Card, &|number| {
        is_card(number)
            && !in_path
            && if number.is_solid() { !is_among_figures(text, start..number.end) } else { !in_row }
    })
    .or_else(|| first(Kind::NationalId, &national::is_self_evident))
    .or_else(|| {
        let whole = run.numbers().find(|number| number.is_numeric() || number.whole)?;
        by_label(run, Context { label: labels::after(text, whole.end)?, distance: 1 })
    })
    .or_else(|| {
        let plausible = wanted.contains(Kind::Phone) && !in_path;
        plausible.then(|| first(Kind::Phone, &|number| phone::is_self_evident(number, in_row))).flatten()
    })
}

/// Reads a run as what its label announces. The further the label, the more the value has to look the part.
fn by_label(run: &Run, Context { label, distance }: Context) -> Option<(Kind, usize)> {
    let first = |kind, test: &dyn Fn(&Number) -> bool| {
        let clean = |number: &Number| !number.is_date_or_decimal() && ends_well(number);
        run.numbers().find(|number| test(number) && clean(number)).map(|number| (kind, number.end))
    };
    let account = |least: usize| {
        move |number: &Number| {
            (least..=30).contains(&number.digits) && number.compact.len() <= 2 * number.digits + 2
        }
    };
    match label {
        Label::Card => {
            first(Kind::Card, &|number| has_card_layout(number) && checksums::luhn(number.compact)).or_else(
                || {
                    first(Kind::Card, &|number| {
                        has_card_layout(number) && (distance < 4 || number.digits == 16)
                    })
                },
            )
        }
        Label::Iban if distance < 4 => first(Kind::Iban, &account(10)),
        Label::BankAccount | Label::Account if run.numbers().any(|number| is_card(&number)) => {
            first(Kind::Card, &is_card)
        }
        Label::BankAccount if distance < 4 => {
            first(Kind::BankAccount, &account(if distance < 2 { 6 } else { 8 }))
        }
        Label::Account if distance == 0 => first(Kind::BankAccount, &account(8)),
        Label::NationalId | Label::IdNumber => first(Kind::NationalId, &national::is_self_evident)
            .or_else(|| first(Kind::NationalId, &|number| national::is_plausible(number, distance))),
        Label::Phone => run
            .numbers()
            .find(|number| phone::is_plausible(number, distance > 2))
            .map(|number| (Kind::Phone, number.end)),
        Label::Call if distance < 5 && !run.numbers().any(|number| national::is_self_evident(&number)) => {
            first(Kind::Phone, &|number| {
                phone::is_plausible(number, true) && (distance < 3 || !number.is_solid() || number.digits > 9)
            })
        }
        _ => None,
    }
}

/// Whether the last chunk belongs to the value, and is not the next word ("… 1234 I think", "… 1234 DOB").
fn ends_well(number: &Number) -> bool {
    let last = number.raw.rsplit(' ').next().unwrap_or_default();
    last.bytes().any(|byte| byte.is_ascii_digit())
        || (last.len() == 1 && number.compact.iter().take(2).all(u8::is_ascii_uppercase))
}

/// Whether it is an item of a list whose neighbour is about as long and no card, as in a table of constants.
fn is_among_figures(text: &str, number: Range<usize>) -> bool {
    let is_joint = |byte: u8| byte == b',' || byte.is_ascii_whitespace();
    let (before, after) =
        (chars::skip_back(text, number.start, 40, is_joint), chars::skip(text, number.end, 40, is_joint));
    let previous = chars::skip_back(text, before, 24, |byte| byte.is_ascii_digit())..before;
    let next = after..chars::skip(text, after, 24, |byte| byte.is_ascii_digit());
    [(previous, before..number.start), (next, number.end..after)].into_iter().any(|(neighbour, joint)| {
        joint.len() > 1
            && byte(text, joint.start) == b','
            && neighbour.len().abs_diff(number.len()) < 3
            && !checksums::luhn(chars::slice(text, neighbour).as_bytes())
    })
}

fn is_card(number: &Number) -> bool {
    has_card_layout(number)
        && (has_issuer(number.compact) || number.has_shape("9999_9999_9999_9999"))
        && checksums::luhn(number.compact)
        && number.compact.iter().any(|digit| Some(digit) != number.compact.first())
}

fn has_card_layout(number: &Number) -> bool {
    number.is_numeric()
        && (12..=19).contains(&number.digits)
        && (number.is_solid()
            || (number.groups().next() == Some(4)
                && number.groups().skip(1).take(2).all(|len| len >= 4)
                && !number.raw.contains(['/', '(', '+'])))
}

/// Whether a card network issues numbers with this prefix and length.
fn has_issuer(digits: &[u8]) -> bool {
    let prefixes: &[&str] = match digits.len() {
        12 => &["50", "56", "57", "58", "63", "67", "0604"],
        13 => &["4"],
        14 => &["30", "36", "38", "39"],
        15 => &["34", "37", "1800", "2131"],
        16 => &["4", "5", "6", "22", "23", "24", "25", "26", "27", "35"],
        19 => &["4", "62"],
        _ => &[],
    };
    prefixes.iter().any(|prefix| digits.starts_with(prefix.as_bytes()))
}
