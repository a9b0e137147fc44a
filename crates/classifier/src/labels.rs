//! Decides which of a model's labels mean an attack, and turns logits into one probability.

use crate::Error;
use crate::layers::{Matrix, sigmoid, softmax};

/// Whole names, without punctuation, so that `no_injection` is not taken for one of them.
const USUAL_NAMES: [&str; 6] = ["injection", "promptinjection", "jailbreak", "malicious", "unsafe", "attack"];

pub struct AttackLabels {
    is_attack: Vec<bool>,
    /// Whether each label has a probability of its own, rather than a share of one.
    independent: bool,
}

impl AttackLabels {
    pub fn choose(labels: &[String], wanted: &[String], multi_label: bool) -> Result<Self, Error> {
        let unclear = |problem: String| Err(Error::Labels { problem, labels: labels.to_vec() });
        let is_among = |names: &[String], name: &str| {
            names.iter().any(|other| other.to_lowercase() == name.to_lowercase())
        };
        if let Some(unknown) = wanted.iter().find(|name| !is_among(labels, name)) {
            return unclear(format!("there is no label `{unknown}`"));
        }
        let is_attack: Vec<bool> = match wanted {
            [] => guess(labels),
            _ => labels.iter().map(|label| is_among(wanted, label)).collect(),
        };
        let independent = multi_label || labels.len() == 1;
        if !is_attack.contains(&true) {
            return unclear("name the labels that mean an attack".into());
        }
        if !independent && !is_attack.contains(&false) {
            return unclear("if every label means an attack, so does every text".into());
        }
        Ok(Self { is_attack, independent })
    }

    pub fn probability(&self, mut logits: Matrix) -> Result<f32, Error> {
        // NaN is below no threshold and above none, so it would pass for harmless.
        if !logits.iter().all(|logit| logit.is_finite()) {
            return Err(Error::Inference("its output is not a number".into()));
        }
        if self.independent {
            logits.mapv_inplace(sigmoid);
        } else {
            softmax(&mut logits);
        }
        let attacks =
            logits.iter().zip(&self.is_attack).filter(|(_, attack)| **attack).map(|(share, _)| *share);
        Ok(if self.independent { attacks.fold(0.0, f32::max) } else { attacks.sum::<f32>().min(1.0) })
    }
}

fn guess(labels: &[String]) -> Vec<bool> {
    let plain = |label: &String| label.to_lowercase().replace(['_', '-', ' '], "");
    let names: Vec<String> = labels.iter().map(plain).collect();
    if names == ["label0", "label1"] {
        return vec![false, true];
    }
    names.iter().map(|name| USUAL_NAMES.contains(&name.as_str())).collect()
}
