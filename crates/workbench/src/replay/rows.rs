//! Rows under hashed keys, of which only the newest are in memory.
//!
//! A day's sessions can hold more than fits there, and nearly all of it is never read again. So when the memory is
//! full it is written out in one go, sorted, as a run. A filter for each run keeps most searches off the disk.

use std::io;
use std::ops::Range;

use foldhash::HashMap;

use super::vault::Vault;

const BLOCK_BYTES: usize = 4 << 10;
/// What a row takes in memory beside its value.
const ROW_OVERHEAD: usize = 64;
const FILTER_BITS_PER_ROW: usize = 12;
const FILTER_PROBES: u64 = 6;

pub(super) struct Rows {
    /// An empty value is a row that was deleted.
    recent: HashMap<u128, Vec<u8>>,
    bytes: usize,
    most_bytes: usize,
    runs: Vec<Run>,
    vault: Vault,
}

struct Run {
    filter: Vec<u64>,
    /// The upper half of each block's first key, and where the block starts.
    blocks: Vec<(u64, u64)>,
    end: u64,
}

impl Rows {
    pub(super) fn new(most_bytes: usize) -> io::Result<Self> {
        Ok(Self { recent: HashMap::default(), bytes: 0, most_bytes, runs: Vec::new(), vault: Vault::new()? })
    }

    /// How many runs there are. What is put from now on will be in none of them.
    pub(super) fn runs(&self) -> usize {
        self.runs.len()
    }

    /// A row that is in no run before `first_run`.
    pub(super) fn get(&mut self, key: u128, first_run: usize) -> io::Result<Option<Vec<u8>>> {
        let mut found = self.recent.get(&key).cloned();
        if found.is_none() {
            let mut runs = self.runs.iter().skip(first_run).rev().filter(|run| run.may_hold(key));
            found = runs.find_map(|run| run.find(key, &self.vault).transpose()).transpose()?;
            found.iter().for_each(|value| self.put(key, value.clone()));
        }
        Ok(found.filter(|value| !value.is_empty()))
    }

    pub(super) fn put(&mut self, key: u128, value: Vec<u8>) {
        self.bytes += value.capacity() + ROW_OVERHEAD;
        self.bytes -= self.recent.insert(key, value).map_or(0, |old| old.capacity() + ROW_OVERHEAD);
    }

    /// Writes a run if the memory is full, and says whether it did.
    pub(super) fn make_room(&mut self) -> io::Result<bool> {
        if self.bytes < self.most_bytes {
            return Ok(false);
        }
        let mut rows: Vec<(u128, Vec<u8>)> = self.recent.drain().collect();
        rows.sort_unstable_by_key(|(key, _)| *key);
        let words = (rows.len() * FILTER_BITS_PER_ROW).div_ceil(64).max(1);
        let (mut run, mut block) = (Run { filter: vec![0; words], blocks: Vec::new(), end: 0 }, Vec::new());
        // Keys with one upper half stay in one block, since that is all that is known of a block.
        for neighbours in rows.chunk_by(|(a, _), (b, _)| upper(*a) == upper(*b)) {
            for (key, value) in neighbours {
                run.blocks.extend(block.is_empty().then(|| (upper(*key), self.vault.end())));
                for (word, bit) in probes(*key, words) {
                    run.filter.get_mut(word).into_iter().for_each(|word| *word |= bit);
                }
                block.extend(key.to_le_bytes());
                block.extend(u32::try_from(value.len()).map_err(io::Error::other)?.to_le_bytes());
                block.extend_from_slice(value);
            }
            if block.len() >= BLOCK_BYTES {
                self.vault.append(&block)?;
                block.clear();
            }
        }
        run.end = if block.is_empty() { self.vault.end() } else { self.vault.append(&block)?.end };
        run.blocks.shrink_to_fit();
        self.runs.push(run);
        self.bytes = 0;
        Ok(true)
    }
}

impl Run {
    fn may_hold(&self, key: u128) -> bool {
        probes(key, self.filter.len())
            .all(|(word, bit)| self.filter.get(word).is_some_and(|word| word & bit != 0))
    }

    fn find(&self, key: u128, vault: &Vault) -> io::Result<Option<Vec<u8>>> {
        let Some(place) = self.block_of(key) else { return Ok(None) };
        let block = vault.read(place)?;
        let mut rest = block.as_slice();
        let mut rows = std::iter::from_fn(|| {
            let (key, after) = rest.split_first_chunk()?;
            let (length, after) = after.split_first_chunk()?;
            let value;
            (value, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            Some((u128::from_le_bytes(*key), value))
        });
        Ok(rows.find(|(found, _)| *found == key).map(|(_, value)| value.to_vec()))
    }

    fn block_of(&self, key: u128) -> Option<Range<u64>> {
        let next = self.blocks.partition_point(|(first, _)| *first <= upper(key));
        let (_, start) = self.blocks.get(next.checked_sub(1)?)?;
        Some(*start..self.blocks.get(next).map_or(self.end, |(_, start)| *start))
    }
}

fn upper(key: u128) -> u64 {
    (key >> 64) as u64
}

fn probes(key: u128, words: usize) -> impl Iterator<Item = (usize, u64)> {
    (0..FILTER_PROBES).map(move |number| {
        let hash = (key as u64).wrapping_add(number.wrapping_mul(upper(key) | 1));
        (((u128::from(hash) * words as u128) >> 64) as usize, 1 << (hash % 64))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(8))]
        #[test]
        fn rows_come_back_as_from_a_map(steps in proptest::collection::vec((0..300_u128, 0..1500_usize, any::<bool>()), 2000)) {
            let (mut rows, mut model) = (Rows::new(40_000).unwrap(), HashMap::default());
            for (number, length, is_put) in steps {
                // Every third key shares its upper half with others.
                let key = if number % 3 == 0 { number } else { number.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835) };
                if is_put {
                    let value = vec![length as u8; length.saturating_sub(200)];
                    model.insert(key, value.clone());
                    rows.put(key, value);
                }
                prop_assert_eq!(rows.get(key, 0).unwrap(), model.get(&key).cloned().filter(|value| !value.is_empty()));
                rows.make_room().unwrap();
            }
            prop_assert!(rows.runs() > 10 && rows.vault.end() > 512 << 10);
        }
    }
}
