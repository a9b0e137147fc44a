//! Dates and times as stretches of time: a bare date is its whole day, a time is one instant.

use std::ops::RangeInclusive;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};

pub(crate) type Stretch = RangeInclusive<Timestamp>;

/// An ISO date or an RFC 3339 time. The error is the words that follow "which".
pub(super) fn value(text: &str, zone: &TimeZone) -> Result<Stretch, &'static str> {
    let is_iso = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..]);
    let parsed = match text.len() {
        10 if is_iso => text.parse().ok().and_then(|date| day(date, zone)),
        _ if is_iso => text.parse().ok().map(|instant| instant..=instant),
        _ => None,
    };
    parsed.ok_or(
        if !is_iso && text.split(['/', '.', '-']).filter(|part| part.parse::<u16>().is_ok()).count() == 3 {
            "is ambiguous as a date; write it like 2027-04-03"
        } else {
            "is neither an ISO date nor an RFC 3339 time with its offset"
        },
    )
}

/// A value, or `today` or `now` with an optional shift such as `+30d`.
pub(crate) fn bound(text: &str, now: Timestamp, zone: &TimeZone) -> Result<Stretch, &'static str> {
    let lower = text.to_ascii_lowercase().replace(' ', "");
    let shift = |text: &str| match text.bytes().next() {
        None => Some(Span::new()),
        Some(b'+' | b'-') => text.parse::<Span>().ok(),
        Some(_) => None,
    };
    let here = now.to_zoned_datetime(zone.clone());
    let relative = if let Some(rest) = lower.strip_prefix("today") {
        let whole_days = shift(rest).filter(|span| span.get_hours() == 0 && span.get_minutes() == 0);
        whole_days.and_then(|span| day(here.date().checked_add(span).ok()?, zone))
    } else if let Some(rest) = lower.strip_prefix("now") {
        shift(rest)
            .and_then(|span| here.checked_add(span).ok())
            .map(|then| then.timestamp()..=then.timestamp())
    } else {
        return value(text, zone);
    };
    relative.ok_or("is not a shift such as `today+30d` or `now-2h`")
}

fn day(date: Date, zone: &TimeZone) -> Option<Stretch> {
    let start = |date: Date| Some(date.to_zoned_datetime(zone.clone()).ok()?.timestamp());
    // The last day that dates can name is often written for "no end", and has no day after it.
    let next = date.tomorrow().ok().and_then(start);
    let last = next.and_then(|next| next.checked_sub(SignedDuration::from_nanos(1)).ok());
    Some(start(date).unwrap_or(Timestamp::MAX)..=last.unwrap_or(Timestamp::MAX))
}
