//! The trained network that scores each tool's features. `training/select/train.py` writes its weights.

use super::features::{FEATURES, Features};

pub struct Ranking {
    pub best: usize,
    /// The chance that some tool of the catalog fits.
    pub fit: f32,
    /// The chance that it is the best one, if one does.
    pub share: f32,
    /// The runner-up and its share.
    pub second: Option<(usize, f32)>,
}

impl Ranking {
    /// The weights are shifted so that even odds are the point of abstaining.
    pub fn fits(&self) -> bool {
        self.fit >= 0.5
    }
}

/// Nothing if there is no tool.
pub fn rank(tools: &[Features]) -> Option<Ranking> {
    let mut scored: Vec<(usize, [f32; 2])> = tools.iter().map(scores).enumerate().collect();
    scored.sort_by(|(_, [a, _]), (_, [b, _])| b.total_cmp(a));
    let &(best, [top, fit]) = scored.first()?;
    let total: f32 = scored.iter().map(|(_, [order, _])| (order - top).exp()).sum();
    let second = scored.get(1).map(|&(second, [order, _])| (second, (order - top).exp() / total));
    Some(Ranking { best, fit: 1.0 / (1.0 + (-fit).exp()), share: 1.0 / total, second })
}

/// Little-endian floats. Each hidden unit has a weight for each feature, a bias, and its two output weights.
static WEIGHTS: &[u8] = include_bytes!("../../weights/select_ranker.bin");

/// The tool's place in the order, and the log-odds that the catalog fits if this tool comes first.
fn scores(features: &Features) -> [f32; 2] {
    let (floats, _) = WEIGHTS.as_chunks::<4>();
    let (units, _) = floats.as_chunks::<{ FEATURES + 3 }>();
    units.iter().fold([0.0; 2], |[order, fit], unit| {
        let [weights @ .., bias, to_order, to_fit] = unit.map(f32::from_le_bytes);
        let input: f32 = weights.iter().zip(features).map(|(weight, feature)| weight * feature).sum();
        let activation = (input + bias).max(0.0);
        [order + to_order * activation, fit + to_fit * activation]
    })
}
