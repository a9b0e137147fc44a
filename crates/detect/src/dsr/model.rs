//! The linear model: a hashed table with one row of signed bytes for each feature.

use super::features::{anchors, extract};
use super::lexicon::Token;

pub const KINDS: usize = 5;
/// A row holds the evidence that there is a request at all, then that for each kind.
pub const WIDTH: usize = 1 + KINDS;
pub const ROWS: usize = 1 << 15;

pub struct Model<'a>(&'a [[u8; WIDTH]]);

impl<'a> Model<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.as_chunks().0)
    }

    /// The number of the kind at the best anchor, if a request is more likely there than not.
    pub fn classify(&self, tokens: &[Token]) -> Option<usize> {
        let scores = anchors(tokens).map(|at| self.scores(tokens, at));
        let [request, kinds @ ..] = scores.max_by_key(|&[request, ..]| request)?;
        let (kind, _) = kinds.into_iter().enumerate().max_by_key(|&(_, score)| score)?;
        (request > 0).then_some(kind)
    }

    fn scores(&self, tokens: &[Token], at: usize) -> [i32; WIDTH] {
        let mut scores = [0; WIDTH];
        extract(tokens, at, |feature| {
            for (score, weight) in scores.iter_mut().zip(self.0.get(row(feature)).unwrap_or(&[0; WIDTH])) {
                *score += i32::from(weight.cast_signed());
            }
        });
        scores
    }
}

/// The row that holds a feature's weights.
pub fn row(feature: u32) -> usize {
    let mixed = feature.wrapping_mul(0x9e37_79b1);
    ((mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b) >> (u32::BITS - ROWS.ilog2())) as usize
}
