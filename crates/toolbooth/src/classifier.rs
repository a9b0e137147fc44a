//! A Hugging Face text classifier, as the engine's second opinion.

use std::ops::Range;

use toolbooth_engine::policy::Classifier;

/// A model reads a few kilobytes a second. Past this, an answer would take minutes.
const MAX_TEXT_BYTES: usize = 256 << 10;

pub(crate) struct Model(toolbooth_classifier::Classifier);

impl Model {
    pub(crate) fn load(model: &str, labels: &[String]) -> Result<Self, String> {
        toolbooth_classifier::Classifier::load(model, labels).map(Self).map_err(|cause| cause.to_string())
    }
}

impl Classifier for Model {
    fn score(&self, text: &str) -> Result<Vec<(Range<usize>, f32)>, String> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(format!("it reads texts of up to {} KiB", MAX_TEXT_BYTES >> 10));
        }
        self.0.score(text).map_err(|cause| cause.to_string())
    }
}
