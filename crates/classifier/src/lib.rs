//! Runs a Hugging Face sequence classifier on the CPU, as a second opinion on prompt injection.
//!
//! BERT, DistilBERT, RoBERTa, XLM-RoBERTa, DeBERTa-v2 and -v3, and ModernBERT are supported. A model needs
//! `config.json`, `model.safetensors`, and `tokenizer.json` or a WordPiece `vocab.txt`. No code of the
//! model's is run.

mod bert;
mod config;
mod deberta;
mod error;
mod hub;
mod labels;
mod layers;
mod modernbert;
mod source;
mod weights;
mod windows;

use std::ops::Range;

pub use error::Error;

use bert::Bert;
use config::{Architecture, Config};
use labels::AttackLabels;
use modernbert::ModernBert;
use source::Source;
use weights::Weights;
use windows::Splitter;

/// A loaded model, which threads can share.
pub struct Classifier {
    splitter: Splitter,
    network: Box<dyn Network>,
    labels: AttackLabels,
}

impl Classifier {
    /// Loads a model from a folder or, if there is no such folder, by its name on the Hugging Face hub.
    ///
    /// Files are downloaded once, into the cache that Python's `huggingface_hub` uses, and are not checked
    /// for updates. `HF_HOME`, `HF_HUB_CACHE`, `HF_ENDPOINT`, `HF_TOKEN` and `HF_HUB_OFFLINE` are honoured.
    ///
    /// `labels` names the model's labels that mean an attack, in any letter case. If it is empty, they are
    /// guessed from the usual names, and loading fails if that is unclear.
    pub fn load(model: &str, labels: &[String]) -> Result<Self, Error> {
        let source = Source::find(model)?;
        let config = Config::read(&source.require("config.json")?)?;
        // The weights come last, so that a mistake is reported before the long download.
        let labels = AttackLabels::choose(&config.labels()?, labels, config.is_multi_label())?;
        let splitter = Splitter::load(&source, config.max_tokens())?;
        let weights = Weights::open(&source.require("model.safetensors")?)?;
        let network: Box<dyn Network> = match config.model_type {
            Architecture::ModernBert => Box::new(ModernBert::load(&config, &weights)?),
            _ => Box::new(Bert::load(&config, &weights)?),
        };
        Ok(Self { splitter, network, labels })
    }

    /// Reads the whole text in overlapping windows of at most 512 tokens, and gives each window's byte range
    /// and probability of an attack.
    ///
    /// The ranges cover the text and lie on character boundaries. A text without any token has no window.
    /// The work is done on the calling thread, and takes about a second for a full window of DistilBERT.
    pub fn score(&self, text: &str) -> Result<Vec<(Range<usize>, f32)>, Error> {
        let windows = self.splitter.split(text)?.into_iter();
        windows
            .map(|window| Ok((window.bytes, self.labels.probability(self.network.logits(&window.tokens)?)?)))
            .collect()
    }
}

trait Network: Send + Sync {
    /// One row, with a column for each label. `tokens` is not empty.
    fn logits(&self, tokens: &[u32]) -> Result<layers::Matrix, Error>;
}
