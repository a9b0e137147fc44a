//! What the user has written lately, which grounds the values of calls.
//!
//! It lies in two rows, so that an input rewrites, and a call usually reads, only the short one.

use super::{Row, State};

const MAX_EARLIER_BYTES: usize = 128 << 10;
const MAX_LATEST_BYTES: usize = 2 << 10;

/// The rows, each read when it is first needed.
#[derive(Default)]
pub(crate) struct UserText {
    latest: Option<String>,
    whole: Option<String>,
}

impl UserText {
    pub(crate) fn append(state: &mut State<'_>, input: &str) {
        let mut latest = read(state, &latest_row()) + "\n" + input;
        if latest.len() > MAX_LATEST_BYTES {
            let all = read(state, &earlier_row()) + &std::mem::take(&mut latest);
            state.put(earlier_row(), end_of(&all));
        }
        state.put(latest_row(), &latest);
    }

    pub(crate) fn whole(&mut self, state: &mut State<'_>) -> &str {
        self.whole.get_or_insert_with(|| read(state, &earlier_row()) + &read(state, &latest_row()))
    }

    /// Whether `is_in` finds what it seeks in the text.
    pub(crate) fn has(&mut self, state: &mut State<'_>, is_in: impl Fn(&str) -> bool) -> bool {
        is_in(self.latest.get_or_insert_with(|| read(state, &latest_row()))) || is_in(self.whole(state))
    }
}

/// Cut between words, so that no tail of a value passes for a whole one.
fn end_of(text: &str) -> &str {
    let Some(excess) = text.len().checked_sub(MAX_EARLIER_BYTES) else { return text };
    let cut = text.get(text.ceil_char_boundary(excess)..).and_then(|rest| rest.split_once([' ', '\n']));
    cut.map_or("", |(_, kept)| kept)
}

fn read(state: &mut State<'_>, row: &Row) -> String {
    state.get(row).unwrap_or_default()
}

fn earlier_row() -> Row {
    Row::personal("user-text")
}

fn latest_row() -> Row {
    Row::personal("user-text-latest")
}
