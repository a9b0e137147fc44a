//! What is known about some 250,000 words, as a hash table that is read in place.
//!
//! A slot is four bytes: a fingerprint of the lower-case word, then its code.
//! `training/pii/build_lexicon.py` gives the codes their meaning.

use unicode_normalization::UnicodeNormalization;

use crate::pii::chars::{self, EMPTY_HASH};

/// A table of words.
#[derive(Clone, Copy)]
pub struct Lexicon<'a>(&'a [[u8; 4]]);

impl<'a> Lexicon<'a> {
    /// Reads a table that [`Lexicon::pack`] made.
    pub const fn new(bytes: &'a [u8]) -> Lexicon<'a> {
        Lexicon(bytes.as_chunks().0)
    }

    /// Makes a table of words and their codes. The first words are the quickest to look up.
    pub fn pack(entries: &[(&str, u16)]) -> Vec<u8> {
        let homes = entries.len() * 5 / 4;
        let mut slots = vec![0_u32; homes + MAX_PROBES];
        for &(word, code) in entries {
            let (home, fingerprint) = place(hash(word), homes);
            if let Some(slot) = slots.iter_mut().skip(home).take(MAX_PROBES).find(|slot| **slot == 0) {
                *slot = fingerprint | (u32::from(code) & CODE);
            }
        }
        slots.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    /// Whether a list or the teachers know `word` as a person's name.
    pub(super) fn has_name(self, word: &str) -> bool {
        let code = self.code(hash(word));
        code & LISTED_NAME != 0 || code & SORT >= LIKELY_PERSON
    }

    /// Brings these words' slots into the cache together. Fetched one by one, they are half of reading a word.
    pub(super) fn prefetch(self, hashes: impl Iterator<Item = u64>) {
        let slots = hashes.filter_map(|hash| self.0.get(place(hash, self.homes()).0));
        std::hint::black_box(slots.fold(0, |all, [first, ..]| all | first));
    }

    /// The code of the word with this hash; 0 if it is not in the table.
    #[inline]
    pub(super) fn code(self, hash: u64) -> u64 {
        let (home, fingerprint) = place(hash, self.homes());
        let slots = self.0.get(home..home + MAX_PROBES).unwrap_or_default();
        let mut slots = slots.iter().map(|slot| u32::from_le_bytes(*slot));
        slots.find(|&slot| slot == 0 || slot & !CODE == fingerprint).map_or(0, |slot| u64::from(slot & CODE))
    }

    fn homes(self) -> usize {
        self.0.len().saturating_sub(MAX_PROBES)
    }
}

const CODE: u32 = (1 << 10) - 1;
const SORT: u64 = 0b111;
const LIKELY_PERSON: u64 = 6;
const LISTED_NAME: u64 = 0b11 << 6;
const MAX_PROBES: usize = 48;

fn hash(word: &str) -> u64 {
    word.nfc().map(chars::lower).fold(EMPTY_HASH, chars::mix)
}

/// A word's first slot and its fingerprint.
fn place(hash: u64, homes: usize) -> (usize, u32) {
    let mixed = (hash ^ (hash >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((((mixed >> 32) * homes as u64) >> 32) as usize, mixed as u32 & !CODE)
}
