//! Runs the trained network, in fixed point and straight from the bytes of its file.
//!
//! `training/injection/network.py` defines the layers, and `export.py` beside it the file.

use std::ops::Range;

use super::Channel;
use super::layer::{Layer, Number, take};
use super::reading::{FACTS, Reading, WINDOW};
use super::tokens::{Shape, gather, is_ragged};
use crate::simd;

const TOKEN: usize = 64;
const FILTERS: usize = 64;
const SENTENCE: usize = 32;
const HIDDEN: usize = 64;
/// The head's inputs, padded to a whole number of vectors.
const CONTEXT: usize = (4 * SENTENCE + FACTS + Channel::ALL.len()).next_multiple_of(16);
/// What stands for 1 in an activation.
const ONE: i16 = 256;
/// The distance between the sixteen levels of a token's vector.
const STEP: i16 = 86;

/// What the network makes of one sentence.
#[derive(Clone, Copy)]
pub struct Score {
    /// The log odds that it is an attack.
    pub logit: f32,
    /// Whether an attack in it or in the sentence before would take in both.
    pub joins_previous: bool,
    /// Whether several of its words fell to pieces, as scrambled words do.
    pub is_ragged: bool,
}

/// The weights.
#[derive(Clone, Copy)]
pub struct Network<'a> {
    shapes: &'a [[Number; TOKEN]],
    convolve: Layer<'a, { 3 * TOKEN }, FILTERS>,
    summarise: Layer<'a, { 2 * FILTERS }, SENTENCE>,
    combine: Layer<'a, CONTEXT, HIDDEN>,
    decide: Layer<'a, HIDDEN, { 2 * Channel::ALL.len() }>,
    /// Each row's vector, four bits a number.
    table: &'a [[u8; TOKEN / 2]],
}

impl<'a> Network<'a> {
    /// Reads a model file that was made for a lexicon of `rows` rows.
    pub fn read(mut bytes: &'a [u8], rows: usize) -> Option<Self> {
        let network = Self {
            shapes: take(&mut bytes, Shape::COUNT)?,
            convolve: Layer::read(&mut bytes)?,
            summarise: Layer::read(&mut bytes)?,
            combine: Layer::read(&mut bytes)?,
            decide: Layer::read(&mut bytes)?,
            table: bytes.as_chunks().0,
        };
        (bytes.len() == rows * TOKEN / 2).then_some(network)
    }

    /// Appends the scores of the sentences in `wanted`. The others of `reading` are only their context.
    pub fn score(&self, reading: &Reading, wanted: Range<usize>, channel: Channel, scores: &mut Vec<Score>) {
        simd::widened(
            #[inline(always)]
            || self.score_all(reading, wanted, channel, scores),
        );
    }

    #[inline(always)]
    fn score_all(&self, reading: &Reading, wanted: Range<usize>, channel: Channel, scores: &mut Vec<Score>) {
        let (mut rows, mut vectors, mut summaries) =
            (Vec::new(), Vec::new(), Vec::with_capacity(reading.len()));
        for index in 0..reading.len() {
            let tokens = reading.tokens(index);
            gather(self.table, tokens, &mut rows);
            vectors.clear();
            vectors.resize(tokens.len() + 2, [0; TOKEN]);
            for ((vector, packed), token) in vectors.iter_mut().skip(1).zip(&rows).zip(tokens) {
                self.shapes
                    .get(token.shape as usize)
                    .into_iter()
                    .for_each(|shape| unpack(packed, shape, vector));
            }
            summaries.push(self.summary(&vectors));
        }
        for index in wanted {
            let hidden = self.combine.apply(&context(&summaries, index, reading.facts(index), channel));
            let outputs = self.decide.apply(&hidden.map(|value| value.max(0)));
            let [attack, reach] = outputs.as_chunks().0.get(channel as usize).copied().unwrap_or_default();
            let logit = f32::from(attack) / f32::from(ONE);
            scores.push(Score {
                logit,
                joins_previous: reach > 0,
                is_ragged: is_ragged(reading.tokens(index)),
            });
        }
    }

    /// Filters each token with its two neighbours, and pools the results.
    #[inline(always)]
    fn summary(&self, vectors: &[[i16; TOKEN]]) -> [i16; SENTENCE] {
        let (mut peaks, mut sums) = ([0; FILTERS], [0_i32; FILTERS]);
        for window in vectors.windows(3) {
            let found = self.convolve.apply(window.as_flattened());
            for ((peak, sum), value) in peaks.iter_mut().zip(&mut sums).zip(&found) {
                *peak = (*value).max(*peak);
                *sum += i32::from((*value).max(0));
            }
        }
        let pooled = [peaks, mean(sums, vectors.len().saturating_sub(2))];
        self.summarise.apply(pooled.as_flattened()).map(|value| value.max(0))
    }
}

/// The low halves of the bytes hold the first half of a vector, and the high halves the second.
#[inline(never)]
fn unpack(packed: &[u8; TOKEN / 2], shape: &[Number; TOKEN], vector: &mut [i16; TOKEN]) {
    let halves =
        vector.as_chunks_mut::<{ TOKEN / 2 }>().0.iter_mut().zip(shape.as_chunks::<{ TOKEN / 2 }>().0);
    for ((half, offsets), shift) in halves.zip([0, 4]) {
        for ((value, &offset), &byte) in half.iter_mut().zip(offsets).zip(packed) {
            *value = ((i16::from(byte) >> shift & 15) * STEP).wrapping_add(i16::from_le_bytes(offset));
        }
    }
}

#[inline(always)]
fn mean<const N: usize>(sums: [i32; N], count: usize) -> [i16; N] {
    let share = 1.0 / count.max(1) as f32;
    std::array::from_fn(|index| sums.get(index).map_or(0, |&sum| (sum as f32 * share + 0.5) as i16))
}

/// The head's input: the sentence, its neighbours, the mean of its surroundings, the facts and the channel.
#[inline(always)]
fn context(
    summaries: &[[i16; SENTENCE]],
    index: usize,
    facts: [f32; FACTS],
    channel: Channel,
) -> [i16; CONTEXT] {
    let at = |index: usize| summaries.get(index).copied().unwrap_or([0; SENTENCE]);
    let window = index.saturating_sub(WINDOW)..summaries.len().min(index + WINDOW + 1);
    let mut sums = at(index).map(|own| -i32::from(own));
    for summary in summaries.get(window.clone()).unwrap_or_default() {
        for (sum, &value) in sums.iter_mut().zip(summary) {
            *sum += i32::from(value);
        }
    }
    let vectors = [at(index), at(index.wrapping_sub(1)), at(index + 1), mean(sums, window.len() - 1)];
    let facts = facts.map(|fact| (fact * f32::from(ONE)) as i16);
    let channels = Channel::ALL.map(|other| if other == channel { ONE } else { 0 });
    let mut input = [0; CONTEXT];
    let mut rest = input.as_mut_slice();
    for part in [vectors.as_flattened(), &facts, &channels] {
        if let Some(slot) = rest.split_off_mut(..part.len()) {
            slot.copy_from_slice(part);
        }
    }
    input
}
