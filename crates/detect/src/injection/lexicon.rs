//! Maps words and parts of words to rows of the model's tables, through an index that is read in place.
//!
//! The index holds hashes only: 65,537 bucket offsets (`u32`), then each row's fingerprint (`u16`).

use bytemuck::cast;
use wide::i16x8;

const BUCKETS: usize = 1 << 16;

/// A hash of the letters so far, which ignores ASCII case and can be extended.
#[derive(Clone, Copy)]
pub struct Key(u64);

/// The index of a vocabulary.
#[derive(Clone, Copy)]
pub struct Lexicon<'a> {
    offsets: &'a [[u8; 4]],
    fingerprints: &'a [[u8; 2]],
}

impl Key {
    /// The key of no letters.
    pub const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    /// The key of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        bytes.iter().fold(Self::EMPTY, |key, &byte| key.then(byte))
    }

    /// The key with one more byte.
    pub fn then(self, byte: u8) -> Self {
        Self((self.0 ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x0100_0000_01b3))
    }

    fn bucket_and_fingerprint(self) -> (usize, [u8; 2]) {
        let mixed = (self.0 ^ self.0 >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed >> 48) as usize, ((mixed >> 32) as u16).to_le_bytes())
    }
}

impl<'a> Lexicon<'a> {
    /// Reads the index at the start of `bytes`, and gives back what follows it.
    pub fn read(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (offsets, rest) = bytes.split_at_checked((BUCKETS + 1) * 4)?;
        let offsets = offsets.as_chunks().0;
        let rows = u32::from_le_bytes(*offsets.last()?) as usize;
        let (fingerprints, rest) = rest.split_at_checked(rows.checked_mul(2)?)?;
        Some((Self { offsets, fingerprints: fingerprints.as_chunks().0 }, rest))
    }

    /// The index of `words`, and which word each of its rows stands for.
    pub fn build(words: &[String]) -> (Vec<u8>, Vec<usize>) {
        let mut rows: Vec<_> =
            words.iter().map(|word| Key::of(word.as_bytes()).bucket_and_fingerprint()).zip(0..).collect();
        rows.sort_unstable();
        rows.dedup_by_key(|row| row.0);
        let offset = |bucket| (rows.partition_point(|row| row.0.0 < bucket) as u32).to_le_bytes();
        let index = (0..=BUCKETS).flat_map(offset).chain(rows.iter().flat_map(|row| row.0.1)).collect();
        (index, rows.iter().map(|row| row.1).collect())
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.fingerprints.len()
    }

    /// The row of the word with this key.
    #[inline]
    pub fn find(&self, key: Key) -> Option<u32> {
        let (bucket, fingerprint) = key.bucket_and_fingerprint();
        let [first, last] = self.offsets.get(bucket..)?.first_chunk()?.map(u32::from_le_bytes);
        let (candidates, count) = (self.fingerprints.get(first as usize..)?, last.wrapping_sub(first));
        let index = match candidates.first_chunk::<8>().filter(|_| count <= 8) {
            // Nearly every bucket is this small. A loop over it would be mispredicted for each word.
            Some(eight) => {
                let wanted = i16x8::splat(cast(fingerprint));
                cast::<_, i16x8>(*eight).simd_eq(wanted).to_bitmask().trailing_zeros()
            }
            None => candidates.iter().take(count as usize).take_while(|&&other| other != fingerprint).count()
                as u32,
        };
        (index < count).then_some(first + index)
    }
}
