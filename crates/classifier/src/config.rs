//! Reads `config.json`, under the names that each architecture gives to its settings.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::layers::Activation;
use crate::source::read_json;

/// Attention costs the square of the length, and guards are mostly trained on no more than this.
const MAX_TOKENS: usize = 512;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    Bert,
    DistilBert,
    #[serde(alias = "xlm-roberta")]
    Roberta,
    /// Version 3 differs only in its training, and goes by the same name.
    #[serde(rename = "deberta-v2")]
    Deberta,
    ModernBert,
}

#[derive(Deserialize)]
pub struct Config {
    pub model_type: Architecture,
    #[serde(alias = "dim")]
    pub hidden_size: usize,
    #[serde(alias = "n_layers")]
    pub num_hidden_layers: usize,
    #[serde(alias = "n_heads")]
    pub num_attention_heads: NonZeroUsize,
    pub max_position_embeddings: usize,
    #[serde(default)]
    pub type_vocab_size: usize,
    pad_token_id: Option<usize>,
    id2label: Option<BTreeMap<usize, String>>,
    problem_type: Option<String>,
    position_embedding_type: Option<String>,
    #[serde(default)]
    is_decoder: bool,
    /// The whole file, for the settings that only one architecture has.
    #[serde(skip)]
    settings: Value,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let settings: Value = read_json(path)?;
        check_architecture(&settings)?;
        let config = Self::deserialize(&settings).map_err(|error| Error::file(path, error))?;
        if config.hidden_size == 0 || config.hidden_size % config.num_attention_heads != 0 {
            return Err(Error::file(path, "the hidden size is not a multiple of the number of heads"));
        }
        let is_bert = matches!(config.model_type, Architecture::Bert | Architecture::Roberta);
        let is_relative = config.position_embedding_type.as_ref().is_some_and(|kind| kind != "absolute");
        if is_bert && (is_relative || config.is_decoder) {
            return Err(Error::Unsupported("BERT as a decoder, or without absolute positions".into()));
        }
        Ok(Self { settings, ..config })
    }

    /// The settings that only one architecture has.
    pub fn extra<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        T::deserialize(&self.settings).map_err(|error| Error::Unsupported(format!("in config.json, {error}")))
    }

    pub fn labels(&self) -> Result<Vec<String>, Error> {
        match &self.id2label {
            // transformers leaves out the default.
            None => Ok(vec!["LABEL_0".into(), "LABEL_1".into()]),
            Some(names) if names.keys().copied().eq(0..names.len()) => Ok(names.values().cloned().collect()),
            Some(_) => Err(Error::Unsupported("id2label is not numbered from 0 without gaps".into())),
        }
    }

    pub fn is_multi_label(&self) -> bool {
        self.problem_type.as_deref() == Some("multi_label_classification")
    }

    /// RoBERTa numbers its positions from just after the padding token.
    pub fn first_position(&self) -> usize {
        match self.model_type {
            Architecture::Roberta => self.pad_token_id.unwrap_or(1).saturating_add(1),
            _ => 0,
        }
    }

    pub fn max_tokens(&self) -> usize {
        self.max_position_embeddings.saturating_sub(self.first_position()).min(MAX_TOKENS)
    }

    pub fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    pub fn activation(&self) -> Result<Activation, Error> {
        let key = match self.model_type {
            Architecture::DistilBert => "activation",
            Architecture::ModernBert => "hidden_activation",
            _ => "hidden_act",
        };
        self.settings.get(key).map_or(Ok(Activation::Gelu), |name| {
            Activation::deserialize(name).map_err(|_| Error::Unsupported(format!("the activation {name}")))
        })
    }

    /// What layer normalisation adds to the variance.
    pub fn epsilon(&self) -> f32 {
        let (key, default) = match self.model_type {
            Architecture::DistilBert => return 1e-12,
            Architecture::Bert | Architecture::Roberta => ("layer_norm_eps", 1e-12),
            Architecture::Deberta => ("layer_norm_eps", 1e-7),
            Architecture::ModernBert => ("norm_eps", 1e-5),
        };
        self.settings.get(key).and_then(Value::as_f64).unwrap_or(default) as f32
    }
}

fn check_architecture(settings: &Value) -> Result<(), Error> {
    let model_type = settings.get("model_type").unwrap_or(&Value::Null);
    if Architecture::deserialize(model_type).is_err() {
        return Err(Error::Unsupported(format!(
            "its model_type is {model_type}, not bert, distilbert, roberta, xlm-roberta, deberta-v2 or modernbert"
        )));
    }
    // A token classifier has weights of the same names and shapes, and would give nonsense.
    match settings.pointer("/architectures/0").and_then(Value::as_str) {
        Some(class) if !class.ends_with("ForSequenceClassification") => {
            Err(Error::Unsupported(format!("{class} is not a sequence classifier")))
        }
        _ => Ok(()),
    }
}
