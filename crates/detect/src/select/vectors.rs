//! The static word vectors, used in place. `training/select/distill.py` writes both tables.

pub const DIMENSIONS: usize = 128;

/// A word's meaning, and how much it counts in a sentence.
#[derive(Clone)]
pub struct Vector {
    components: [i16; DIMENSIONS],
    inverse_length: f32,
    /// From 0 ("the") to 1 (a rare word).
    pub weight: f32,
    /// Its row of the table, if it is a known word.
    pub row: Option<u16>,
}

impl Vector {
    /// The vector of a lower-case word. A foreign word shares that of its English translation.
    pub fn of(word: &str) -> Option<Self> {
        let (entries, _) = WORDS.as_chunks::<6>();
        let key = |&[a, b, c, d, ..]: &[u8; 6]| u32::from_le_bytes([a, b, c, d]);
        let &[.., low, high] = entries.get(entries.binary_search_by_key(&hash(word), key).ok()?)?;
        let (rows, _) = VECTORS.as_chunks::<{ 1 + DIMENSIONS / 2 }>();
        let row = u16::from_le_bytes([low, high]);
        let [weight, packed @ ..] = rows.get(usize::from(row))?;
        Some(Self { row: Some(row), ..Self::unpack(packed, f32::from(*weight) / 255.0) })
    }

    /// A vector for an unknown word that is close to nothing but itself.
    pub fn arbitrary(word: &str) -> Self {
        let mut state = hash(word);
        let packed = std::array::from_fn(|_| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            state.to_be_bytes()[0]
        });
        Self::unpack(&packed, UNKNOWN_WEIGHT)
    }

    /// The direction of a text: the weighted sum of its words.
    pub fn mean<'a>(vectors: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = [0.0; DIMENSIONS];
        for vector in vectors {
            let scale = vector.weight * vector.inverse_length;
            sum.iter_mut().zip(vector.components).for_each(|(total, part)| *total += scale * f32::from(part));
        }
        let largest = sum.iter().fold(f32::MIN_POSITIVE, |largest, part| part.abs().max(largest));
        Self::new(sum.map(|part| (part / largest * 1000.0) as i16), 1.0)
    }

    /// The cosine of the angle between the two; 0 if either is empty.
    pub fn similarity(&self, other: &Self) -> f32 {
        dot(&self.components, &other.components) * self.inverse_length * other.inverse_length
    }

    /// Each half of a byte is one of sixteen evenly spaced levels.
    fn unpack(packed: &[u8; DIMENSIONS / 2], weight: f32) -> Self {
        let mut components = [0; DIMENSIONS];
        for (pair, byte) in components.as_chunks_mut().0.iter_mut().zip(packed) {
            *pair = [byte & 15, byte >> 4].map(|level| 2 * i16::from(level) - 15);
        }
        Self::new(components, weight)
    }

    fn new(components: [i16; DIMENSIONS], weight: f32) -> Self {
        Self {
            components,
            inverse_length: dot(&components, &components).max(1.0).sqrt().recip(),
            weight,
            row: None,
        }
    }
}

/// Records of a word's hash and its row, sorted by hash.
static WORDS: &[u8] = include_bytes!("../../weights/select_words.bin");
/// Rows of a weight and the packed components.
static VECTORS: &[u8] = include_bytes!("../../weights/select_vectors.bin");

const UNKNOWN_WEIGHT: f32 = 0.5;

fn dot(a: &[i16; DIMENSIONS], b: &[i16; DIMENSIONS]) -> f32 {
    a.iter().zip(b).fold(0i32, |sum, (&a, &b)| sum.wrapping_add(i32::from(a).wrapping_mul(i32::from(b))))
        as f32
}

/// FNV-1a.
fn hash(word: &str) -> u32 {
    word.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
