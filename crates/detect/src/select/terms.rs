//! Text to words, and words to vectors.

use std::collections::HashSet;

use unicode_normalization::char::is_combining_mark;

use super::vectors::Vector;
use crate::words::{is_one_of, is_unspaced};

/// The lower-case words of prose or of an identifier: `getHTTPStatus_v2` is get, http, status, v.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|c: char| !c.is_alphabetic() && !is_combining_mark(c));
    runs.flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let word;
            (word, rest) = rest.split_at_checked(first_word_length(rest))?;
            (!word.is_empty()).then(|| word.to_lowercase())
        })
    })
}

/// The vectors of the first [`MOST_TERMS`] distinct words.
pub fn terms(words: impl IntoIterator<Item = String>) -> Vec<Vector> {
    let mut seen = HashSet::new();
    let mut terms = Vec::new();
    let mut words = words.into_iter().peekable();
    while let Some(mut word) = words.next().filter(|_| terms.len() < MOST_TERMS) {
        // Vietnamese writes a space between the syllables of a word.
        let next = words.peek().filter(|next| !next.is_ascii() || !word.is_ascii());
        if let Some(pair) =
            next.map(|next| format!("{word}_{next}")).filter(|pair| Vector::of(pair).is_some())
        {
            word = pair;
            words.next();
        }
        if !seen.contains(&word) {
            push_parts(&word, &mut terms);
            seen.insert(word);
        }
    }
    terms
}

/// Whether `words` holds any of the space-separated words of `list`.
pub fn has_any(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_one_of(word, list))
}

/// The most distinct words that are read of a request, or of any one part of a tool.
const MOST_TERMS: usize = 128;
/// No word of the table is longer, in characters.
const LONGEST_WORD: usize = 20;
/// In bytes. A shorter start of a word says little about it.
const SHORTEST_STEM: usize = 4;

/// A word ends where the case steps up, before the last capital of an acronym, or where Latin letters meet
/// a script without spaces.
fn first_word_length(run: &str) -> usize {
    let mut chars = run.char_indices().peekable();
    let Some((_, mut previous)) = chars.next() else { return 0 };
    while let Some((at, c)) = chars.next() {
        // The plural of an acronym, as in "IDs", is one word.
        let starts_word = chars.peek().is_some_and(|&(_, next)| next.is_lowercase() && next != 's');
        if (c.is_uppercase() && (previous.is_lowercase() || starts_word))
            || is_unspaced(c) != is_unspaced(previous)
        {
            return at;
        }
        previous = c;
    }
    run.len()
}

/// Reads a word that the table lacks by its longest known start, then the rest likewise: that covers
/// inflections, compounds and scripts without spaces.
fn push_parts(word: &str, terms: &mut Vec<Vector>) {
    let mut rest = word;
    while let Some(first) = rest.chars().next().filter(|_| terms.len() < MOST_TERMS) {
        let is_whole = rest.len() == word.len();
        let shortest = if is_unspaced(first) {
            1
        } else if is_whole {
            SHORTEST_STEM.min(word.len())
        } else {
            SHORTEST_STEM
        };
        let ends: Vec<usize> =
            rest.char_indices().take(LONGEST_WORD).map(|(at, c)| at + c.len_utf8()).collect();
        let known = ends.into_iter().rev().take_while(|&end| end >= shortest).find_map(|end| {
            let (start, tail) = rest.split_at_checked(end)?;
            // Half of a word, with nothing known after it, is more often a name than a stem.
            let is_stem = is_unspaced(first) || tail.len() <= start.len() || Vector::of(tail).is_some();
            Some((Vector::of(start).filter(|_| is_stem)?, tail))
        });
        match known {
            Some((vector, tail)) => {
                terms.push(vector);
                rest = tail;
            }
            None if is_unspaced(first) => {
                terms.push(Vector::arbitrary(first.encode_utf8(&mut [0; 4])));
                rest = rest.strip_prefix(first).unwrap_or_default();
            }
            None => {
                terms.extend(is_whole.then(|| Vector::arbitrary(word)));
                return;
            }
        }
    }
}
