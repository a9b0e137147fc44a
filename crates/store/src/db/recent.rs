//! The rows that a session wrote last, packed together so that an event reads and writes one value.
//!
//! After a byte of flags, each row is a byte for its scope and state, two lengths, its key and its value.
//! The oldest come first, and move to the table `state` when the pack is full.

use std::ops::Range;

use toolbooth_engine::state::{Row, Scope, Stored};

/// A pack is stored at one of these sizes, so that it is nearly always overwritten where it lies. They fill a
/// page of SQLite's by eights, fours, twos and ones.
const SIZES: [usize; 4] = [420, 920, 1_940, FULL_BYTES];
const FULL_BYTES: usize = 3_960;
/// A full pack is cut to this size, so that rows leave in groups, which share pages.
const KEPT_BYTES: usize = 700;
/// A larger row never enters the pack.
const MAX_ROW_BYTES: usize = 800;
const HEADER_BYTES: usize = 5;

/// Some of the session's rows are in the table.
const HAS_SPILLED: u8 = 1;
/// The session began in format 1, whose rows keep the addresses that they had.
const IS_SCATTERED: u8 = 2;

const PERSONAL: u8 = 1;
const DELETED: u8 = 2;

pub(super) struct Recent(Vec<u8>);

struct Packed<'a> {
    span: Range<usize>,
    flags: u8,
    key: &'a [u8],
    value: &'a [u8],
}

impl Recent {
    pub(super) fn new() -> Self {
        Self(vec![0])
    }

    pub(super) fn of_format_1() -> Self {
        Self(vec![HAS_SPILLED | IS_SCATTERED])
    }

    pub(super) fn from_bytes(bytes: Vec<u8>) -> Self {
        let mut padded = Self(bytes);
        padded.0.truncate(padded.rows().last().map_or(1, |packed| packed.span.end));
        padded
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The padding reads as a row that is longer than the pack.
    pub(super) fn padded(&self) -> Vec<u8> {
        let size = SIZES.into_iter().find(|size| *size >= self.0.len() && !self.has_spilled());
        let mut bytes = Vec::with_capacity(FULL_BYTES);
        bytes.extend_from_slice(&self.0);
        bytes.resize(size.unwrap_or(FULL_BYTES).max(bytes.len()), u8::MAX);
        bytes
    }

    pub(super) fn has_spilled(&self) -> bool {
        self.0.first().is_some_and(|flags| flags & HAS_SPILLED != 0)
    }

    pub(super) fn is_scattered(&self) -> bool {
        self.0.first().is_some_and(|flags| flags & IS_SCATTERED != 0)
    }

    /// The row, unless only the table can tell.
    pub(super) fn get(&self, row: &Row) -> Option<Stored> {
        let found = self.rows().find(|packed| packed.key == row.key.as_bytes());
        found.map(|packed| packed.stored()).or((!self.has_spilled()).then_some(Stored::Absent))
    }

    /// Writes or deletes a row, and returns the rows that must go to the table.
    pub(super) fn put(&mut self, row: &Row, value: Option<Vec<u8>>) -> Vec<(Row, Stored)> {
        let old = self.rows().find(|packed| packed.key == row.key.as_bytes()).map(|packed| packed.span);
        self.0.drain(old.unwrap_or_default());
        let bytes = value.as_deref().unwrap_or_default();
        let mut leaving = Vec::new();
        if value.is_none() && !self.has_spilled() {
            return leaving;
        } else if row.key.len() + bytes.len() > MAX_ROW_BYTES {
            leaving.push((row.clone(), value.map_or(Stored::Absent, Stored::Present)));
        } else {
            let scope = if row.scope == Scope::Personal { PERSONAL } else { 0 };
            self.push(scope | if value.is_none() { DELETED } else { 0 }, row.key.as_bytes(), bytes);
        }
        if self.0.len() > FULL_BYTES {
            let (excess, mut end) = (self.0.len() - KEPT_BYTES, 1);
            for packed in self.rows().take_while(|packed| packed.span.start < excess) {
                let scope = if packed.flags & PERSONAL == 0 { Scope::Session } else { Scope::Personal };
                leaving.push((
                    Row { scope, key: String::from_utf8_lossy(packed.key).into_owned() },
                    packed.stored(),
                ));
                end = packed.span.end;
            }
            self.0.drain(1..end);
        }
        if let Some(flags) = self.0.first_mut().filter(|_| !leaving.is_empty()) {
            *flags |= HAS_SPILLED;
        }
        leaving
    }

    /// Erases the personal rows, and returns every row for the table: a key can hold a personal value too, and
    /// there it is only a pseudonym.
    pub(super) fn erase(&mut self) -> Vec<(Row, Stored)> {
        let erased = |packed: Packed<'_>| {
            let key = String::from_utf8_lossy(packed.key).into_owned();
            match packed.flags {
                PERSONAL => (Row { scope: Scope::Personal, key }, Stored::Erased),
                flags if flags & PERSONAL == 0 => (Row { scope: Scope::Session, key }, packed.stored()),
                _ => (Row { scope: Scope::Personal, key }, packed.stored()),
            }
        };
        let rows = self.rows().map(erased).collect();
        self.0 = vec![self.0.first().unwrap_or(&0) | HAS_SPILLED];
        rows
    }

    fn push(&mut self, flags: u8, key: &[u8], value: &[u8]) {
        self.0.push(flags);
        [key, value].iter().for_each(|part| self.0.extend((part.len() as u16).to_be_bytes()));
        [key, value].iter().for_each(|part| self.0.extend_from_slice(part));
    }

    fn rows(&self) -> impl Iterator<Item = Packed<'_>> {
        let mut start = 1;
        std::iter::from_fn(move || {
            let (&[flags, a, b, c, d], rest) = self.0.get(start..)?.split_first_chunk::<HEADER_BYTES>()?;
            let (key, rest) = rest.split_at_checked(u16::from_be_bytes([a, b]).into())?;
            let value = rest.get(..u16::from_be_bytes([c, d]).into())?;
            let span = start..start + HEADER_BYTES + key.len() + value.len();
            start = span.end;
            Some(Packed { span, flags, key, value })
        })
    }
}

impl Packed<'_> {
    fn stored(&self) -> Stored {
        if self.flags & DELETED == 0 { Stored::Present(self.value.to_vec()) } else { Stored::Absent }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;

    use super::*;

    fn value_of(stored: Stored) -> Option<Vec<u8>> {
        if let Stored::Present(value) = stored { Some(value) } else { None }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: prop::test_runner::RngSeed::Fixed(2027),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_pack_and_its_table_read_like_a_map(writes in prop::collection::vec((0..20_u8, prop::option::of(0..900_usize), any::<u8>()), 0..80)) {
            let row = |number: u8| Row { scope: Scope::Session, key: format!("row/{number}") };
            let (mut pack, mut table, mut plain) = (Recent::new(), HashMap::new(), HashMap::new());
            for (number, length, byte) in writes {
                let value = length.map(|length| vec![byte; length]);
                plain.insert(row(number), value.clone());
                table.extend(pack.put(&row(number), value));
                prop_assert!(SIZES.contains(&pack.padded().len()));
                pack = Recent::from_bytes(pack.padded());
                for row in (0..20).map(row) {
                    let found = pack.get(&row).or_else(|| table.get(&row).cloned()).and_then(value_of);
                    prop_assert_eq!(found, plain.get(&row).cloned().flatten());
                }
            }
        }
    }
}
