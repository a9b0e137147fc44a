//! BERT and the architectures that share its layers: DistilBERT, RoBERTa, XLM-RoBERTa and DeBERTa.

use crate::config::{Architecture, Config};
use crate::deberta::{self, Convolution, RelativePositions};
use crate::layers::{Activation, Attention, Embedding, Linear, Matrix, Norm, first_row};
use crate::weights::Weights;
use crate::{Error, Network};

pub struct Bert {
    words: Embedding,
    positions: Option<Embedding>,
    first_position: usize,
    /// The one row that marks every token as part of the first segment.
    segment: Option<Matrix>,
    norm: Norm,
    layers: Vec<Layer>,
    convolution: Option<Convolution>,
    pooler: Linear,
    pooler_activation: Activation,
    classifier: Linear,
}

impl Bert {
    pub fn load(config: &Config, weights: &Weights) -> Result<Self, Error> {
        let deberta: Option<deberta::Settings> =
            (config.model_type == Architecture::Deberta).then(|| config.extra()).transpose()?;
        let deberta = deberta.as_ref();
        let (root, pooler, pooler_activation, classifier) = match (config.model_type, deberta) {
            (_, Some(settings)) => ("deberta", "pooler.dense", settings.pooler_hidden_act, "classifier"),
            (Architecture::DistilBert, _) => ("distilbert", "pre_classifier", Activation::Relu, "classifier"),
            (Architecture::Roberta, _) => {
                ("roberta", "classifier.dense", Activation::Tanh, "classifier.out_proj")
            }
            _ => ("bert", "bert.pooler.dense", Activation::Tanh, "classifier"),
        };
        let table =
            |kind: &str| Embedding::load(weights, &format!("{root}.embeddings.{kind}_embeddings"), config);
        let has_positions = deberta.is_none_or(|settings| settings.position_biased_input);
        let has_segments = config.model_type != Architecture::DistilBert && config.type_vocab_size > 0;
        Ok(Self {
            words: table("word")?,
            positions: has_positions.then(|| table("position")).transpose()?,
            first_position: config.first_position(),
            segment: has_segments.then(|| table("token_type")?.look_up(0..1)).transpose()?,
            norm: Norm::load(weights, &format!("{root}.embeddings.LayerNorm"), config)?,
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(config, weights, root, index, deberta))
                .collect::<Result<_, _>>()?,
            convolution: deberta.map_or(Ok(None), |settings| Convolution::load(config, weights, settings))?,
            pooler: Linear::square(weights, pooler, config)?,
            pooler_activation,
            classifier: Linear::load(
                weights,
                classifier,
                &[config.hidden_size],
                Some(config.labels()?.len()),
            )?,
        })
    }

    fn embed(&self, tokens: &[u32]) -> Result<Matrix, Error> {
        let mut states = self.words.look_up(tokens.iter().map(|token| *token as usize))?;
        if let Some(positions) = &self.positions {
            states += &positions.look_up((self.first_position..).take(tokens.len()))?;
        }
        if let Some(segment) = &self.segment {
            states += segment;
        }
        Ok(self.norm.apply(states))
    }
}

impl Network for Bert {
    fn logits(&self, tokens: &[u32]) -> Result<Matrix, Error> {
        let mut states = self.embed(tokens)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let output = layer.apply(&states);
            states = match &self.convolution {
                Some(convolution) if index == 0 => convolution.apply(&states, output),
                _ => output,
            };
        }
        Ok(self.classifier.apply(&self.pooler_activation.apply(self.pooler.apply(&first_row(&states)))))
    }
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    head_size: usize,
    relative_positions: Option<RelativePositions>,
    attention_output: Linear,
    attention_norm: Norm,
    expand: Linear,
    activation: Activation,
    contract: Linear,
    output_norm: Norm,
}

impl Layer {
    fn load(
        config: &Config,
        weights: &Weights,
        root: &str,
        index: usize,
        deberta: Option<&deberta::Settings>,
    ) -> Result<Self, Error> {
        let names = match config.model_type {
            Architecture::DistilBert => DISTILBERT,
            Architecture::Deberta => DEBERTA,
            _ => BERT,
        };
        let full = |part: &str| format!("{root}.{}.layer.{index}.{part}", names.encoder);
        let square = |part: &str| Linear::square(weights, &full(part), config);
        let (query, key) = (square(names.query)?, square(names.key)?);
        let expand = Linear::load(weights, &full(names.expand), &[config.hidden_size], None)?;
        Ok(Self {
            relative_positions: deberta
                .map(|settings| {
                    RelativePositions::load(config, weights, settings, &full("attention.self"), &query, &key)
                })
                .transpose()?,
            query,
            key,
            value: square(names.value)?,
            head_size: config.head_size(),
            attention_output: square(names.attention_output)?,
            attention_norm: Norm::load(weights, &full(names.attention_norm), config)?,
            contract: Linear::load(
                weights,
                &full(names.contract),
                &[expand.outputs()],
                Some(config.hidden_size),
            )?,
            expand,
            activation: config.activation()?,
            output_norm: Norm::load(weights, &full(names.output_norm), config)?,
        })
    }

    fn apply(&self, states: &Matrix) -> Matrix {
        let attention = Attention {
            queries: self.query.apply(states),
            keys: self.key.apply(states),
            values: self.value.apply(states),
            head_size: self.head_size,
        };
        let mixed = match &self.relative_positions {
            Some(positions) => positions.attend(&attention),
            None => attention.apply(|_, _| {}),
        };
        let states = self.attention_norm.apply(self.attention_output.apply(&mixed) + states);
        let expanded = self.activation.apply(self.expand.apply(&states));
        self.output_norm.apply(self.contract.apply(&expanded) + &states)
    }
}

/// What an architecture calls the parts of a layer.
struct Names {
    encoder: &'static str,
    query: &'static str,
    key: &'static str,
    value: &'static str,
    attention_output: &'static str,
    attention_norm: &'static str,
    expand: &'static str,
    contract: &'static str,
    output_norm: &'static str,
}

const BERT: Names = Names {
    encoder: "encoder",
    query: "attention.self.query",
    key: "attention.self.key",
    value: "attention.self.value",
    attention_output: "attention.output.dense",
    attention_norm: "attention.output.LayerNorm",
    expand: "intermediate.dense",
    contract: "output.dense",
    output_norm: "output.LayerNorm",
};

const DEBERTA: Names = Names {
    query: "attention.self.query_proj",
    key: "attention.self.key_proj",
    value: "attention.self.value_proj",
    ..BERT
};

const DISTILBERT: Names = Names {
    encoder: "transformer",
    query: "attention.q_lin",
    key: "attention.k_lin",
    value: "attention.v_lin",
    attention_output: "attention.out_lin",
    attention_norm: "sa_layer_norm",
    expand: "ffn.lin1",
    contract: "ffn.lin2",
    output_norm: "output_layer_norm",
};
