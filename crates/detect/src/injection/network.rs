//! Runs the trained network, in fixed point and straight from the bytes of its file.
//!
//! `training/injection/network.py` defines the layers, and `export.py` beside it the file.

use std::ops::Range;

use super::Channel;
use super::reading::{FACTS, Reading, WINDOW};
use super::tokens::{Shape, Token, is_ragged};

const TOKEN: usize = 64;
const FILTERS: usize = 64;
const SENTENCE: usize = 32;
const HIDDEN: usize = 64;
/// The head's inputs, padded to a whole number of vectors.
const CONTEXT: usize = (4 * SENTENCE + FACTS + Channel::ALL.len()).next_multiple_of(16);
/// What stands for 1 in an activation, and the bits of a weight's fraction.
const ONE: i16 = 256;
const WEIGHT_BITS: u32 = 11;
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
    #[inline(always)]
    pub fn score(&self, reading: &Reading, wanted: Range<usize>, channel: Channel, scores: &mut Vec<Score>) {
        let mut summaries = Vec::with_capacity(reading.len());
        for index in 0..reading.len() {
            summaries.push(self.summary(reading.tokens(index)));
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
    fn summary(&self, tokens: &[Token]) -> [i16; SENTENCE] {
        let (mut peaks, mut sums) = ([0; FILTERS], [0_i32; FILTERS]);
        let mut window = [[0; TOKEN], [0; TOKEN], self.vector(tokens.first())];
        for next in 1..=tokens.len() {
            let [_, before, own] = window;
            window = [before, own, self.vector(tokens.get(next))];
            let found = self.convolve.apply(window.as_flattened());
            for ((peak, sum), value) in peaks.iter_mut().zip(&mut sums).zip(found) {
                *peak = value.max(*peak);
                *sum += i32::from(value.max(0));
            }
        }
        let pooled = [peaks, mean(sums, tokens.len())];
        self.summarise.apply(pooled.as_flattened()).map(|value| value.max(0))
    }

    #[inline(always)]
    fn vector(&self, token: Option<&Token>) -> [i16; TOKEN] {
        let mut vector = [0; TOKEN];
        let Some(token) = token else { return vector };
        if let Some((packed, shape)) =
            self.table.get(token.row as usize).zip(self.shapes.get(token.shape as usize))
        {
            let (low, high) = vector.split_at_mut(TOKEN / 2);
            for ((low, high), byte) in low.iter_mut().zip(high).zip(packed) {
                (*low, *high) = (i16::from(byte & 15), i16::from(byte >> 4));
            }
            for (value, &offset) in vector.iter_mut().zip(shape) {
                *value = (*value * STEP).wrapping_add(i16::from_le_bytes(offset));
            }
        }
        vector
    }
}

type Number = [u8; 2];

#[derive(Clone, Copy)]
struct Layer<'a, const IN: usize, const OUT: usize> {
    weights: &'a [[Number; IN]; OUT],
    biases: &'a [Number; OUT],
}

impl<'a, const IN: usize, const OUT: usize> Layer<'a, IN, OUT> {
    fn read(bytes: &mut &'a [u8]) -> Option<Self> {
        Some(Self { weights: take(bytes, OUT)?.first_chunk()?, biases: take(bytes, 1)?.first()? })
    }

    #[inline(always)]
    fn apply(&self, input: &[i16]) -> [i16; OUT] {
        let mut output = [0; OUT];
        let Some(input) = input.first_chunk::<IN>() else { return output };
        for ((output, weights), &bias) in output.iter_mut().zip(self.weights).zip(self.biases) {
            let mut sum = 1_i32 << (WEIGHT_BITS - 1);
            for (&weight, &value) in weights.iter().zip(input) {
                sum = sum.wrapping_add(i32::from(i16::from_le_bytes(weight)) * i32::from(value));
            }
            let value = (sum >> WEIGHT_BITS) + i32::from(i16::from_le_bytes(bias));
            *output = value.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        }
        output
    }
}

/// Takes `rows` rows of `WIDTH` numbers off the front of `bytes`.
fn take<'a, const WIDTH: usize>(bytes: &mut &'a [u8], rows: usize) -> Option<&'a [[Number; WIDTH]]> {
    Some(bytes.split_off(..rows * WIDTH * 2)?.as_chunks().0.as_chunks().0)
}

#[inline(always)]
fn mean<const N: usize>(sums: [i32; N], count: usize) -> [i16; N] {
    let share = 1.0 / count.max(1) as f32;
    sums.map(|sum| (sum as f32 * share + 0.5) as i16)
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
