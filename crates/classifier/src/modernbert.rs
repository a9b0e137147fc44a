//! ModernBERT: rotary positions, gated feed-forward layers, and attention that is local in most layers.

use std::collections::HashMap;

use ndarray::Axis;
use serde::Deserialize;

use crate::config::Config;
use crate::layers::{Activation, Attention, Embedding, Linear, Matrix, Norm, columns, first_row};
use crate::weights::Weights;
use crate::{Error, Network};

pub struct ModernBert {
    words: Embedding,
    embedding_norm: Norm,
    layers: Vec<Layer>,
    final_norm: Norm,
    pooling: Pooling,
    head: Linear,
    head_activation: Activation,
    head_norm: Norm,
    classifier: Linear,
}

impl ModernBert {
    pub fn load(config: &Config, weights: &Weights) -> Result<Self, Error> {
        let settings: Settings = config.extra()?;
        if !config.head_size().is_multiple_of(2) {
            return Err(Error::Unsupported("rotary positions with an odd head size".into()));
        }
        Ok(Self {
            words: Embedding::load(weights, "model.embeddings.tok_embeddings", config)?,
            embedding_norm: Norm::load(weights, "model.embeddings.norm", config)?,
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(config, weights, &settings, index))
                .collect::<Result<_, _>>()?,
            final_norm: Norm::load(weights, "model.final_norm", config)?,
            pooling: settings.classifier_pooling,
            head: Linear::square(weights, "head.dense", config)?,
            head_activation: settings.classifier_activation,
            head_norm: Norm::load(weights, "head.norm", config)?,
            classifier: Linear::load(
                weights,
                "classifier",
                &[config.hidden_size],
                Some(config.labels()?.len()),
            )?,
        })
    }
}

impl Network for ModernBert {
    fn logits(&self, tokens: &[u32]) -> Result<Matrix, Error> {
        let embedded =
            self.embedding_norm.apply(self.words.look_up(tokens.iter().map(|token| *token as usize))?);
        let states =
            self.final_norm.apply(self.layers.iter().fold(embedded, |states, layer| layer.apply(states)));
        let pooled = match self.pooling {
            Pooling::Cls => first_row(&states),
            Pooling::Mean => states.sum_axis(Axis(0)).insert_axis(Axis(0)) / tokens.len() as f32,
        };
        Ok(self.classifier.apply(&self.head_norm.apply(self.head_activation.apply(self.head.apply(&pooled)))))
    }
}

struct Layer {
    /// The first layer has none, as the embeddings were just normalised.
    attention_norm: Option<Norm>,
    query_key_value: Linear,
    head_size: usize,
    rotary_base: f32,
    /// How far a token sees in each direction, if there is a limit.
    reach: Option<usize>,
    attention_output: Linear,
    feed_forward_norm: Norm,
    expand: Linear,
    activation: Activation,
    contract: Linear,
}

impl Layer {
    fn load(config: &Config, weights: &Weights, settings: &Settings, index: usize) -> Result<Self, Error> {
        let full = |part: &str| format!("model.layers.{index}.{part}");
        let norm = |part: &str| Norm::load(weights, &full(part), config);
        let linear =
            |part: &str, inputs, outputs| Linear::load(weights, &full(part), &[inputs], Some(outputs));
        let (size, inner) = (config.hidden_size, settings.intermediate_size);
        let kind = settings.kind(index);
        Ok(Self {
            attention_norm: (index > 0).then(|| norm("attn_norm")).transpose()?,
            query_key_value: linear("attn.Wqkv", size, size.saturating_mul(3))?,
            head_size: config.head_size(),
            rotary_base: settings.rotary_base(kind)?,
            reach: (kind == Kind::SlidingAttention).then_some(settings.local_attention / 2),
            attention_output: linear("attn.Wo", size, size)?,
            feed_forward_norm: norm("mlp_norm")?,
            expand: linear("mlp.Wi", size, inner.saturating_mul(2))?,
            activation: config.activation()?,
            contract: linear("mlp.Wo", inner, size)?,
        })
    }

    fn apply(&self, mut states: Matrix) -> Matrix {
        let projected = match &self.attention_norm {
            Some(norm) => self.query_key_value.apply(&norm.apply(states.clone())),
            None => self.query_key_value.apply(&states),
        };
        let [queries, keys, values] = split(&projected);
        let attention = Attention {
            queries: self.rotate(&queries),
            keys: self.rotate(&keys),
            values,
            head_size: self.head_size,
        };
        let mixed = attention.apply(|_, scores| {
            let Some(reach) = self.reach else { return };
            let distant = scores.indexed_iter_mut().filter(|((query, key), _)| query.abs_diff(*key) > reach);
            distant.for_each(|(_, score)| *score = f32::NEG_INFINITY);
        });
        states += &self.attention_output.apply(&mixed);

        let [input, gate] = split(&self.expand.apply(&self.feed_forward_norm.apply(states.clone())));
        states + &self.contract.apply(&(self.activation.apply(input) * &gate))
    }

    /// Pairs the two halves of each head, and turns each pair by an angle that grows with the position.
    fn rotate(&self, states: &Matrix) -> Matrix {
        let half = self.head_size / 2;
        let turns = ndarray::Array2::from_shape_fn((states.nrows(), half), |(position, pair)| {
            (position as f32 * self.rotary_base.powf(pair as f32 / half as f32).recip()).sin_cos()
        });
        let mut rotated = states.clone();
        for (mut row, turns) in rotated.rows_mut().into_iter().zip(turns.rows()) {
            for head in row.exact_chunks_mut(self.head_size) {
                let (xs, ys) = head.split_at(Axis(0), half);
                for ((x, y), (sin, cos)) in xs.into_iter().zip(ys).zip(turns) {
                    (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
                }
            }
        }
        rotated
    }
}

/// Divides the columns into equal parts.
fn split<const PARTS: usize>(matrix: &Matrix) -> [Matrix; PARTS] {
    let width = matrix.ncols() / PARTS;
    std::array::from_fn(|part| columns(matrix, &(part * width..(part + 1) * width)).to_owned())
}

#[derive(Deserialize)]
#[serde(default)]
struct Settings {
    intermediate_size: usize,
    local_attention: usize,
    classifier_pooling: Pooling,
    classifier_activation: Activation,
    // transformers 5 writes these two, and transformers 4 the three after them.
    layer_types: Option<Vec<Kind>>,
    rope_parameters: Option<HashMap<Kind, Rotary>>,
    global_attn_every_n_layers: usize,
    global_rope_theta: f32,
    local_rope_theta: Option<f32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            intermediate_size: 1152,
            local_attention: 128,
            classifier_pooling: Pooling::Cls,
            classifier_activation: Activation::Gelu,
            layer_types: None,
            rope_parameters: None,
            global_attn_every_n_layers: 3,
            global_rope_theta: 160_000.0,
            local_rope_theta: Some(10_000.0),
        }
    }
}

impl Settings {
    fn kind(&self, layer: usize) -> Kind {
        match self.layer_types.as_ref().and_then(|kinds| kinds.get(layer)) {
            Some(kind) => *kind,
            None if layer.is_multiple_of(self.global_attn_every_n_layers) => Kind::FullAttention,
            None => Kind::SlidingAttention,
        }
    }

    fn rotary_base(&self, kind: Kind) -> Result<f32, Error> {
        match (self.rope_parameters.as_ref().and_then(|all| all.get(&kind)), kind) {
            (Some(Rotary { rope_type: Some(scaling), .. }), _) if scaling != "default" => {
                Err(Error::Unsupported(format!("rotary positions of the type {scaling}")))
            }
            (Some(rotary), _) => Ok(rotary.rope_theta),
            (None, Kind::FullAttention) => Ok(self.global_rope_theta),
            (None, Kind::SlidingAttention) => Ok(self.local_rope_theta.unwrap_or(self.global_rope_theta)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    FullAttention,
    SlidingAttention,
}

#[derive(Deserialize)]
struct Rotary {
    rope_theta: f32,
    rope_type: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Pooling {
    Cls,
    Mean,
}
