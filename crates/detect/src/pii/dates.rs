//! Dates of birth: any date that a label calls one.

use std::ops::Range;

use super::chars::{self, byte, byte_before};
use super::labels::{self, Label};
use super::{Finding, Kind, Source};

/// Adds the birth dates in `source`.
pub fn find(source: &Source, found: &mut Vec<Finding>) {
    let text = source.text;
    let mut at = 0;
    while let Some(digit) = chars::next_digit(text, at) {
        at = chars::skip(text, digit, usize::MAX, |byte| byte.is_ascii_digit());
        let joined = chars::previous(text, digit).is_some_and(|(mark, _)| mark.is_ascii_alphanumeric());
        let Some(range) = (!joined).then(|| date(text, digit..at)).flatten() else { continue };
        at = range.end;
        let is_birth = match labels::context(source, range.start) {
            Some(near) if near.label == Label::Birth => near.distance < 6,
            _ => labels::after(text, range.end) == Some(Label::Birth) && byte(text, range.end) == b' ',
        };
        if is_birth {
            found.push(Finding { kind: Kind::BirthDate, range });
        }
    }
}

/// The date whose first digits are `first`.
fn date(text: &str, first: Range<usize>) -> Option<Range<usize>> {
    match first.len() {
        8 if matches!(chars::slice(text, first.start..first.start + 2), "19" | "20") => Some(first),
        1 | 2 | 4 => {
            numeric(text, &first).or_else(|| day_first(text, &first)).or_else(|| month_first(text, &first))
        }
        _ => None,
    }
}

/// `1990-03-05`, `5/3/90`, `5. 3. 1990`, `1990年3月5日`.
fn numeric(text: &str, first: &Range<usize>) -> Option<Range<usize>> {
    let part = |at: usize| {
        let (mark, next) = chars::next(text, at)?;
        matches!(mark, '-' | '/' | '.' | '年' | '月' | '년' | '월').then_some(())?;
        digits(text, next + usize::from(byte(text, next) == b' '))
    };
    let second = part(first.end).filter(|second| second.len() <= 2)?;
    let third =
        part(second.end).filter(|third| matches!((first.len(), third.len()), (4, 1 | 2) | (1 | 2, 2 | 4)))?;
    let end = match chars::next(text, third.end) {
        Some(('日' | '일', end)) => end,
        Some(('T', time)) if byte(text, time + 2) == b':' => {
            let end = chars::skip(text, time, 24, |byte| byte.is_ascii_digit() || b":.+-Z".contains(&byte));
            end - usize::from(byte_before(text, end) == b'.')
        }
        _ => third.end,
    };
    Some(first.start..end)
}

/// `5 March 1990`, `5th of March, 1990`, `5 de marzo de 1990`, `05-Mar-90`.
fn day_first(text: &str, day: &Range<usize>) -> Option<Range<usize>> {
    let month = skip_joint(text, skip_ordinal(text, day.end));
    let end = labels::word_end(text, month);
    (day.len() <= 2 && end >= month + 3 && labels::ending_at(text, end)?.0 == Label::Month).then_some(())?;
    Some(day.start..year_end(text, end))
}

/// `March 5th, 1990`, `March 1990`.
fn month_first(text: &str, number: &Range<usize>) -> Option<Range<usize>> {
    let end = chars::skip_back(text, number.start, 2, |byte| matches!(byte, b' ' | b'.' | b'/' | b'-'));
    let (Label::Month, start) = labels::ending_at(text, end)? else { return None };
    Some(start..if number.len() == 4 { number.end } else { year_end(text, skip_ordinal(text, number.end)) })
}

fn year_end(text: &str, at: usize) -> usize {
    let year = digits(text, skip_joint(text, at));
    year.filter(|year| year.len() == 4 || (year.len() == 2 && byte(text, at) != b','))
        .map_or(at, |year| year.end)
}

fn digits(text: &str, at: usize) -> Option<Range<usize>> {
    let end = chars::skip(text, at, 5, |byte| byte.is_ascii_digit());
    (end > at).then_some(at..end)
}

fn skip_ordinal(text: &str, at: usize) -> usize {
    skip_any(text, at, &["st", "nd", "rd", "th", "er", "º"])
}

fn skip_joint(text: &str, at: usize) -> usize {
    let at = chars::skip(text, at, 2, |byte| matches!(byte, b' ' | b'.' | b',' | b'-' | b'/'));
    skip_any(text, at, &["of ", "de ", "del "])
}

fn skip_any(text: &str, at: usize, words: &[&str]) -> usize {
    at + words.iter().find(|word| chars::rest(text, at).starts_with(**word)).map_or(0, |word| word.len())
}
