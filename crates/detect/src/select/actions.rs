//! The sorts of action that a text names. Word vectors put "find" near "book" and "open" near "close",
//! yet those verbs are what tells the tools of one service apart.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::vectors::Vector;

/// A line of `actions.txt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Action(usize);

impl Action {
    /// The first line: to find or look up.
    pub const READ: Self = Self(0);
}

/// In the order of the terms.
pub fn actions(terms: &[Vector]) -> impl Iterator<Item = Action> {
    terms.iter().filter_map(|term| BY_ROW.get(&term.row?).copied())
}

/// By row, so that a translation of a verb counts as the verb.
static BY_ROW: LazyLock<HashMap<u16, Action>> = LazyLock::new(|| {
    let lines = include_str!("actions.txt").lines().enumerate();
    let verbs = lines.flat_map(|(line, verbs)| verbs.split(' ').map(move |verb| (verb, Action(line))));
    verbs.filter_map(|(verb, action)| Some((Vector::of(verb)?.row?, action))).collect()
});
