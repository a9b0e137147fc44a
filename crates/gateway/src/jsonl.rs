//! Events as JSON Lines, or as one JSON document.

use std::io::{self, Read};

use serde_json::value::RawValue;
use toolbooth::{Booth, MAX_EVENT_BYTES, Verdict};

use crate::lines::Lines;

/// Events that have already arrived share a write to disk, up to this many.
const MAX_BATCH: usize = 256;

/// Judges each event of `input` in order, and hands the verdicts to `answer` before waiting for more input.
///
/// # Errors
/// If `input` cannot be read, or `answer` fails.
pub fn check(
    booth: &Booth,
    input: impl Read,
    mut answer: impl FnMut(&[Verdict]) -> io::Result<()>,
) -> io::Result<()> {
    let mut judge = |events: &[Vec<u8>]| {
        events
            .chunks(MAX_BATCH)
            .try_for_each(|batch| answer(&booth.check_all(batch.iter().map(Vec::as_slice))))
    };
    let mut lines = Lines::new(input);
    let mut batch = opening(&mut lines)?;
    loop {
        if batch.len() >= MAX_BATCH || !lines.is_ready() {
            judge(&std::mem::take(&mut batch))?;
        }
        match lines.next().transpose()? {
            Some(line) => batch.push(line),
            None => return judge(&batch),
        }
    }
}

/// Each event of `input`, as JSON text.
///
/// # Errors
/// If `input` cannot be read.
pub fn events(input: impl Read) -> io::Result<Vec<Vec<u8>>> {
    let mut lines = Lines::new(input);
    opening(&mut lines)?.into_iter().map(Ok).chain(lines).collect()
}

/// The first line, or all the events if the input turns out to be a document.
fn opening(lines: &mut Lines<impl Read>) -> io::Result<Vec<Vec<u8>>> {
    let Some(first) = lines.next().transpose()? else { return Ok(Vec::new()) };
    let is_unfinished = serde_json::from_slice::<&RawValue>(&first).is_err_and(|error| error.is_eof());
    let is_bracket = matches!(first.trim_ascii(), b"{" | b"[");
    // A first event that was cut short is followed by another event, or by nothing yet.
    let next = lines.buffered().trim_ascii_start().first();
    let goes_on = next.is_some_and(|next| *next != b'{' || first.trim_ascii_start().starts_with(b"["));
    if !is_unfinished || !is_bracket && !goes_on {
        return Ok(events_in(&first).unwrap_or_else(|| vec![first]));
    }
    let (mut all, mut size) = (vec![first], 0);
    while let Some(line) = (size <= MAX_EVENT_BYTES).then(|| lines.next()).flatten().transpose()? {
        size += line.len();
        all.push(line);
    }
    let document = all.join(&b'\n');
    let has_whole_lines =
        || all.iter().any(|line| line.starts_with(b"{") && serde_json::from_slice::<&RawValue>(line).is_ok());
    Ok(events_in(&document)
        .unwrap_or_else(|| if has_whole_lines() { all.clone() } else { vec![document.clone()] }))
}

/// The objects of a text that holds only objects, or lists of them.
fn events_in(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut events = Vec::new();
    for value in serde_json::Deserializer::from_slice(text).into_iter::<&RawValue>() {
        let value = value.ok()?;
        let items =
            if value.get().starts_with('[') { serde_json::from_str(value.get()).ok()? } else { vec![value] };
        events.extend(items.into_iter().map(|item: &RawValue| item.get().as_bytes().to_vec()));
    }
    Some(events).filter(|events| !events.is_empty() && events.iter().all(|event| event.starts_with(b"{")))
}
