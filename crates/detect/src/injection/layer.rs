//! A dense layer in sixteen-bit fixed point, where nearly all of screening's time goes.

/// A weight as the file holds it: an `i16`, little-endian.
pub type Number = [u8; 2];

/// The bits of a weight's fraction.
const WEIGHT_BITS: u32 = 11;
/// How many outputs are computed together.
const GROUP: usize = 8;

/// A layer's weights, in place. `IN` is a multiple of 16, and `OUT` of 8.
#[derive(Clone, Copy)]
pub struct Layer<'a, const IN: usize, const OUT: usize> {
    weights: &'a [[Number; IN]],
    biases: &'a [Number; OUT],
}

impl<'a, const IN: usize, const OUT: usize> Layer<'a, IN, OUT> {
    /// Takes a layer off the front of `bytes`.
    pub fn read(bytes: &mut &'a [u8]) -> Option<Self> {
        const { assert!(IN.is_multiple_of(16) && OUT.is_multiple_of(GROUP)) };
        Some(Self { weights: take(bytes, OUT)?, biases: take(bytes, 1)?.first()? })
    }

    /// The outputs for the first `IN` numbers of `input`. They are the same on every processor.
    #[inline(always)]
    pub fn apply(&self, input: &[i16]) -> [i16; OUT] {
        let mut outputs = [0; OUT];
        let Some(input) = input.first_chunk() else { return outputs };
        for ((output, sum), &bias) in outputs.iter_mut().zip(self.sums(input)).zip(self.biases) {
            let rounded = ((sum >> (WEIGHT_BITS - 1)) + 1) >> 1;
            *output = (rounded.clamp(i16::MIN.into(), i16::MAX.into()) as i16)
                .saturating_add(i16::from_le_bytes(bias));
        }
        outputs
    }

    #[inline(always)]
    fn sums(&self, input: &[i16; IN]) -> [i32; OUT] {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new() {
            return pulp::Simd::vectorize(simd, avx2::Sums { simd, weights: self.weights, input });
        }
        self.portable_sums(input)
    }

    fn portable_sums(&self, input: &[i16; IN]) -> [i32; OUT] {
        let mut sums = [0; OUT];
        for (sum, weights) in sums.iter_mut().zip(self.weights) {
            *sum = dot(weights, input);
        }
        sums
    }
}

/// Takes `rows` rows of `WIDTH` numbers off the front of `bytes`.
pub fn take<'a, const WIDTH: usize>(bytes: &mut &'a [u8], rows: usize) -> Option<&'a [[Number; WIDTH]]> {
    Some(bytes.split_off(..rows * WIDTH * 2)?.as_chunks().0.as_chunks().0)
}

/// Kept out of line, where the compiler vectorises along the row and not across rows.
#[inline(never)]
fn dot(weights: &[Number], input: &[i16]) -> i32 {
    let products = weights.iter().zip(input).map(|(&w, &x)| i32::from(i16::from_le_bytes(w)) * i32::from(x));
    products.fold(0, i32::wrapping_add)
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use pulp::x86::V3;
    use pulp::{Simd, WithSimd, cast};

    use super::{GROUP, Number};

    pub struct Sums<'a, const IN: usize, const OUT: usize> {
        pub simd: V3,
        pub weights: &'a [[Number; IN]],
        pub input: &'a [i16; IN],
    }

    impl<const IN: usize, const OUT: usize> WithSimd for Sums<'_, IN, OUT> {
        type Output = [i32; OUT];

        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) -> [i32; OUT] {
            let avx2 = self.simd.avx2;
            let mut sums = [0; OUT];
            for (sums, rows) in
                sums.as_chunks_mut::<GROUP>().0.iter_mut().zip(self.weights.as_chunks::<GROUP>().0)
            {
                let mut lanes = [cast([0_i32; 8]); GROUP];
                for (index, &input) in self.input.as_chunks::<16>().0.iter().enumerate() {
                    for (lanes, row) in lanes.iter_mut().zip(rows) {
                        let Some(&weights) = row.as_chunks::<16>().0.get(index) else { continue };
                        *lanes =
                            avx2._mm256_add_epi32(*lanes, avx2._mm256_madd_epi16(cast(weights), cast(input)));
                    }
                }
                let [a, b, c, d, e, f, g, h] = lanes;
                let first =
                    avx2._mm256_hadd_epi32(avx2._mm256_hadd_epi32(a, b), avx2._mm256_hadd_epi32(c, d));
                let second =
                    avx2._mm256_hadd_epi32(avx2._mm256_hadd_epi32(e, f), avx2._mm256_hadd_epi32(g, h));
                let low = avx2._mm256_permute2x128_si256::<0x20>(first, second);
                let high = avx2._mm256_permute2x128_si256::<0x31>(first, second);
                *sums = cast(avx2._mm256_add_epi32(low, high));
            }
            sums
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), cases: 32, ..Default::default() })]

        #[test]
        fn the_fast_sums_equal_the_portable_ones(
            bytes in prop::collection::vec(any::<u8>(), (32 + 1) * 16 * 2),
            input in any::<[i16; 32]>(),
        ) {
            let layer = Layer::<32, 16>::read(&mut bytes.as_slice()).unwrap();
            prop_assert_eq!(layer.sums(&input), layer.portable_sums(&input));
        }
    }
}
