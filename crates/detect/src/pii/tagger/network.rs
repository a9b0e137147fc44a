//! The tagger's network, in fixed point: summed embeddings, then residual dilated convolutions.
//!
//! A cheap gate picks the words that could be part of a name or an address; the layers run only where
//! those words need them. `training/pii/train.py` writes the weights.

use std::array::from_fn;
use std::sync::LazyLock;

use bytemuck::{cast, cast_ref};
use wide::{i16x8, i32x4, i32x8};

use super::words::Word;

/// How many words on each side can change a word's scores.
pub const REACH: usize = 9;

/// The chances that a word is part of a name, and of an address.
#[derive(Clone, Copy, Default)]
pub struct Chances {
    pub name: f32,
    pub address: f32,
}

/// The chances of each word.
pub fn run(words: &[Word]) -> Vec<Chances> {
    let network = &*NETWORK;
    let mut states: Vec<State> = words.iter().map(|word| embed(network.embeddings, word)).collect();
    let depths = depths(&network.gate, &states);
    let mut inputs = states.clone();
    for (layer, ((widen, project), dilation)) in network.layers.iter().zip(DILATIONS).enumerate() {
        std::mem::swap(&mut inputs, &mut states);
        let needed = states.iter_mut().zip(&depths).enumerate().filter(|(_, (_, depth))| **depth > layer);
        for (at, (state, _)) in needed {
            let window @ [_, input, _] = window(&inputs, at, dilation);
            let hidden = widen.apply(window).map(|values| values.max(i16x8::ZERO));
            *state = project.apply([&hidden]);
            state.iter_mut().zip(input).for_each(|(change, &input)| *change = bounded(*change + input));
        }
    }
    let chances = |(state, depth)| match depth == DILATIONS.len() {
        true => softmax(network.outputs.each_ref().map(|output| output.apply([state]))),
        false => Chances::default(),
    };
    states.iter().zip(depths).map(chances).collect()
}

const WIDTH: usize = 32;
const DILATIONS: [usize; 4] = [1, 2, 4, 1];

// One is 256 in a state, 32 in an embedding and 1024 in a weight. With weights under 2048, no sum overflows.
const STATE_ONE: i16 = 256;
const EMBEDDING_ONE: i16 = 32;
const WEIGHT_BITS: i32 = 10;
const MAX_STATE: i16 = 8191;

type State = [i16x8; WIDTH / 8];

struct Network {
    gate: Score<3>,
    layers: [(Dense<3>, Dense<1>); DILATIONS.len()],
    outputs: [Score<1>; 3],
    embeddings: &'static [[u8; WIDTH]],
}

static NETWORK: LazyLock<Network> = LazyLock::new(|| {
    let mut reader = Reader(include_bytes!("../../../weights/pii_tagger.bin"));
    Network {
        gate: reader.score(),
        layers: from_fn(|_| (reader.dense(), reader.dense())),
        outputs: from_fn(|_| reader.score()),
        embeddings: reader.0.as_chunks().0,
    }
});

/// A linear map from some states to a number.
struct Score<const STATES: usize> {
    weights: [State; STATES],
    bias: i32,
}

impl<const STATES: usize> Score<STATES> {
    #[inline]
    fn apply(&self, input: [&State; STATES]) -> i32 {
        let mut sums = i32x4::ZERO;
        for (weights, state) in self.weights.iter().zip(input) {
            weights.iter().zip(state).for_each(|(weights, &values)| sums += weights.dot(values));
        }
        (sums.reduce_add() >> WEIGHT_BITS) + self.bias
    }
}

/// A linear map from some states to a state.
struct Dense<const STATES: usize> {
    /// For each pair of inputs, its two weights in each output: the layout that a multiply-and-add of pairs wants.
    weights: [[[i16x8; WIDTH / 4]; WIDTH / 2]; STATES],
    biases: State,
}

impl<const STATES: usize> Dense<STATES> {
    #[inline]
    fn apply(&self, input: [&State; STATES]) -> State {
        let mut state = self.biases;
        for (values, sums) in state.iter_mut().zip(self.sums(input)) {
            *values = bounded(values.saturating_add(i16x8::from_i32x8_saturate(sums >> WEIGHT_BITS)));
        }
        state
    }

    #[inline]
    fn sums(&self, input: [&State; STATES]) -> [i32x8; WIDTH / 8] {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new() {
            return simd.vectorize(
                #[inline(always)]
                || self.avx2_sums(simd, input),
            );
        }
        self.portable_sums(input)
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn avx2_sums(&self, simd: pulp::x86::V3, input: [&State; STATES]) -> [i32x8; WIDTH / 8] {
        let mut sums = [cast([0_i32; 8]); WIDTH / 8];
        for (weights, state) in self.weights.iter().zip(input) {
            for (weights, &pair) in weights.iter().zip(cast_ref::<State, [i32; WIDTH / 2]>(state)) {
                for (sum, &weights) in sums.iter_mut().zip(weights.as_chunks::<2>().0) {
                    let products = simd.avx2._mm256_madd_epi16(cast(weights), cast([pair; 8]));
                    *sum = simd.avx2._mm256_add_epi32(*sum, products);
                }
            }
        }
        cast(sums)
    }

    fn portable_sums(&self, input: [&State; STATES]) -> [i32x8; WIDTH / 8] {
        let mut sums = [i32x4::ZERO; WIDTH / 4];
        for (weights, state) in self.weights.iter().zip(input) {
            for (weights, &pair) in weights.iter().zip(cast_ref::<State, [i32; WIDTH / 2]>(state)) {
                let pairs: i16x8 = cast(i32x4::splat(pair));
                sums.iter_mut().zip(weights).for_each(|(sum, weights)| *sum += weights.dot(pairs));
            }
        }
        cast(sums)
    }
}

struct Reader(&'static [u8]);

impl Reader {
    fn value(&mut self) -> i16 {
        let (value, rest) = self.0.split_first_chunk().unwrap_or((&[0; 2], &[]));
        self.0 = rest;
        i16::from_le_bytes(*value)
    }

    fn vectors<const COUNT: usize>(&mut self) -> [i16x8; COUNT] {
        from_fn(|_| i16x8::from_array(from_fn(|_| self.value())))
    }

    fn score<const STATES: usize>(&mut self) -> Score<STATES> {
        Score { weights: from_fn(|_| self.vectors()), bias: self.value().into() }
    }

    fn dense<const STATES: usize>(&mut self) -> Dense<STATES> {
        Dense { weights: from_fn(|_| from_fn(|_| self.vectors())), biases: self.vectors() }
    }
}

/// For each word, how many layers must be computed there: all of them where the gate opens, fewer nearby.
fn depths(gate: &Score<3>, states: &[State]) -> Vec<usize> {
    let is_open = |at| gate.apply(window(states, at, 1)) > 0;
    let mut depths: Vec<usize> =
        (0..states.len()).map(|at| usize::from(is_open(at)) * DILATIONS.len()).collect();
    for (layer, dilation) in DILATIONS.into_iter().enumerate().skip(1).rev() {
        for at in 0..depths.len() {
            if depths.get(at).is_some_and(|&depth| depth > layer) {
                for neighbour in [at.wrapping_sub(dilation), at + dilation] {
                    depths.get_mut(neighbour).into_iter().for_each(|depth| *depth = layer.max(*depth));
                }
            }
        }
    }
    depths
}

#[inline]
fn embed(embeddings: &[[u8; WIDTH]], word: &Word) -> State {
    let mut state = State::default();
    for row in word.rows.iter().filter_map(|&row| embeddings.get(usize::from(row))) {
        // Each 16-bit lane holds two bytes: one for an even vector of the state, one for the odd one after it.
        for ([low, high], lanes) in
            state.as_chunks_mut().0.iter_mut().zip(cast::<_, [i16x8; WIDTH / 16]>(*row))
        {
            *low += (lanes << 8) >> 8;
            *high += lanes >> 8;
        }
    }
    state.map(|sums| bounded(sums * (STATE_ONE / EMBEDDING_ONE)))
}

#[inline]
fn bounded(values: i16x8) -> i16x8 {
    values.max(i16x8::splat(-MAX_STATE)).min(i16x8::splat(MAX_STATE))
}

/// The states at `at` and `dilation` words to either side; beyond the text they are zero.
#[inline]
fn window(states: &[State], at: usize, dilation: usize) -> [&State; 3] {
    [at.wrapping_sub(dilation), at, at + dilation]
        .map(|at| states.get(at).unwrap_or(&[i16x8::ZERO; WIDTH / 8]))
}

fn softmax(scores: [i32; 3]) -> Chances {
    let [other, name, address] = scores;
    let odds = |score: i32| ((score - other) as f32 / f32::from(STATE_ONE)).min(40.0).exp();
    let (name, address) = (odds(name), odds(address));
    Chances { name: name / (1.0 + name + address), address: address / (1.0 + name + address) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_sums_equal_the_portable_ones() {
        let mut random = fastrand::Rng::with_seed(4);
        for (widen, _) in &NETWORK.layers {
            let states: [State; 3] =
                cast(from_fn::<_, { 3 * WIDTH }, _>(|_| random.i16(-MAX_STATE..=MAX_STATE)));
            assert_eq!(widen.sums(states.each_ref()), widen.portable_sums(states.each_ref()));
        }
    }
}
