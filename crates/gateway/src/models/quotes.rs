//! A model's words that come back as the user's: a summary that replaces a long history, or one agent's answer
//! that is the next one's task. If the model had read untrusted content, they must not ground anything.

use std::cell::LazyCell;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use toolbooth::Store;
use toolbooth::store::{Edit, Error, Keep, Owner};

use super::key::Key;

const KIND: &str = "model-quote";
/// An answer is known by its longest line. A shorter one than this could be anyone's.
const MIN_LINE_BYTES: usize = 60;
const MAX_LINES_KEPT: usize = 2_000;
/// How many of an input's longest lines are looked up.
const MAX_LINES_TRIED: usize = 32;
const EDGE_LINES: usize = 16;

/// An input that quotes an answer.
pub(super) struct Quote {
    /// The input without the answer.
    pub(super) rest: String,
    pub(super) is_untrusted: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Noted {
    lines: HashSet<Key>,
    /// Whether its model had read untrusted content.
    is_untrusted: bool,
}

/// Notes the digests of an answer's lines.
pub(super) fn note(edit: &mut Edit<'_>, owner: &Owner, text: &str, is_untrusted: bool) -> Result<(), Error> {
    let longest = lines(text).max_by_key(|line| line.len()).filter(|line| line.len() >= MIN_LINE_BYTES);
    let Some(longest) = longest else { return Ok(()) };
    let noted =
        Noted { lines: lines(text).take(MAX_LINES_KEPT).chain([longest]).map(key).collect(), is_untrusted };
    edit.put(KIND, &name(&owner.principal, longest), &noted, &Keep::with_session(owner.clone()))
}

/// Finds the answers of which an input holds the longest line, and at least half of all.
pub(super) fn find(store: &Store, principal: &str, text: &str) -> Result<Option<Quote>, Error> {
    let mut tried: Vec<&str> = lines(text).filter(|line| line.len() >= MIN_LINE_BYTES).collect();
    tried.sort_unstable_by_key(|line| std::cmp::Reverse(line.len()));
    let (present, mut found) =
        (LazyCell::new(|| lines(text).flat_map(endings).map(key).collect()), Noted::default());
    for line in tried.into_iter().take(MAX_LINES_TRIED).flat_map(endings) {
        let noted: Option<Noted> = store.document(KIND, &name(principal, line))?;
        if let Some(noted) =
            noted.filter(|noted| 2 * noted.lines.intersection(&present).count() >= noted.lines.len())
        {
            found.lines.extend(noted.lines);
            found.is_untrusted |= noted.is_untrusted;
        }
    }
    let unquoted = |line| {
        let quoted = endings(line).find(|ending| found.lines.contains(&key(ending)));
        line.strip_suffix(quoted.unwrap_or_default()).filter(|rest| !rest.is_empty())
    };
    let rest = || lines(text).filter_map(unquoted).collect::<Vec<_>>().join("\n");
    Ok((!found.lines.is_empty()).then(|| Quote { rest: rest(), is_untrusted: found.is_untrusted }))
}

/// The keys of an input's first and last lines, where an application's template leaves the user's own words.
pub(super) fn line_keys(text: &str) -> impl Iterator<Item = Key> {
    let lines: Vec<&str> = lines(text).collect();
    let middle = EDGE_LINES..lines.len().saturating_sub(EDGE_LINES);
    let edges = lines.into_iter().enumerate().filter(move |(number, _)| !middle.contains(number));
    edges.flat_map(|(_, line)| endings(line)).map(key)
}

pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// A line, and what follows a label such as `Summary:` on it.
fn endings(line: &str) -> impl Iterator<Item = &str> {
    [line].into_iter().chain(line.split_once(": ").map(|(_, rest)| rest))
}

pub(super) fn key(line: &str) -> Key {
    Key::of("line").words(line).end()
}

fn name(principal: &str, line: &str) -> String {
    Key::of(KIND).text(principal).words(line).end().to_string()
}
