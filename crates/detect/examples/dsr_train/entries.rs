//! Compiles `concepts.txt` and the `lexicon` folder into the map that the detector reads.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::Path;

use crate::Result;
use crate::corpus::{files, lines};
use crate::lexicon::Role;
use crate::words::normalize;

/// A misspelling that is one of `real_words` is left out. An entry with two concepts is an error.
pub fn compile(folder: &Path, real_words: &HashSet<&str>) -> Result<Vec<u8>> {
    let concepts = read_concepts(&folder.join("concepts.txt"))?;
    let (mut keys, mut misspelt, mut clashes) = (BTreeMap::new(), Vec::new(), Vec::new());
    for path in files(&folder.join("lexicon"))? {
        for line in lines(&fs::read_to_string(&path)?) {
            let (name, entries) = line.split_once(": ").ok_or_else(|| format!("no concept in: {line}"))?;
            let value = *concepts.get(name).ok_or_else(|| format!("unknown concept: {name}"))?;
            for phrase in entries.split("; ").flat_map(alternatives) {
                let plain = normalize(&phrase);
                let word = plain.trim_end();
                if phrase.ends_with('~') {
                    misspelt.extend(misspellings(word).into_iter().map(|typo| (typo, value)));
                }
                // A question mark also ends its sentence, which is a token of its own.
                let key = if phrase.ends_with('*') {
                    word
                } else {
                    plain.strip_suffix(" . ").map_or(&*plain, |_| "? ")
                };
                if keys.insert(key.to_owned(), value).is_some_and(|earlier| earlier != value) {
                    clashes.push(format!("{}: {name}: {phrase}", path.display()));
                }
            }
        }
    }
    if !clashes.is_empty() {
        return Err(format!("these already have another concept: {}", clashes.join(" | ")).into());
    }
    for (typo, value) in misspelt.into_iter().filter(|(typo, _)| !real_words.contains(typo.as_str())) {
        keys.entry(typo + " ").or_insert(value);
    }
    Ok(fst::Map::from_iter(keys)?.into_fst().into_inner())
}

fn read_concepts(path: &Path) -> Result<HashMap<String, u64>> {
    let mut concepts = HashMap::new();
    for (line, number) in lines(&fs::read_to_string(path)?).zip(1..) {
        let mut columns = line.split_whitespace();
        let (name, role) = (columns.next().unwrap_or_default(), columns.next().unwrap_or_default());
        let (_, role) = (Role::ALL.iter().zip(0..))
            .find(|(known, _)| format!("{known:?}") == role)
            .ok_or_else(|| format!("unknown role in: {line}"))?;
        concepts.insert(name.to_owned(), number << 8 | role);
    }
    Ok(concepts)
}

/// `a/b c` is `a c` and `b c`.
fn alternatives(entry: &str) -> Vec<String> {
    entry.split(' ').fold(vec![String::new()], |starts, choices| {
        starts
            .iter()
            .flat_map(|start| choices.split('/').map(move |word| format!("{start} {word}")))
            .collect()
    })
}

/// The word with a letter dropped, doubled or swapped with the next, or with another vowel.
fn misspellings(word: &str) -> Vec<String> {
    const VOWELS: [char; 5] = ['a', 'e', 'i', 'o', 'u'];
    let mut typos = Vec::new();
    for (at, letter) in word.char_indices().skip(1) {
        let (start, rest) = word.split_at(at);
        let end = rest.strip_prefix(letter).unwrap_or_default();
        typos.extend([format!("{start}{end}"), format!("{start}{letter}{rest}")]);
        let mut later = end.chars();
        typos.extend(later.next().map(|next| format!("{start}{next}{letter}{}", later.as_str())));
        if VOWELS.contains(&letter) {
            typos.extend(VOWELS.map(|vowel| format!("{start}{vowel}{end}")));
        }
    }
    typos
}
