//! What DeBERTa adds to BERT: attention to the distance between tokens and, in version 2, a convolution.

use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::config::Config;
use crate::layers::{Activation, Attention, Linear, Matrix, Norm, columns};
use crate::weights::Weights;

#[derive(Deserialize)]
#[serde(default)]
pub struct Settings {
    pub position_biased_input: bool,
    pub pooler_hidden_act: Activation,
    relative_attention: bool,
    /// A list of terms, or one string with `|` between them.
    pos_att_type: Value,
    share_att_key: bool,
    norm_rel_ebd: String,
    /// Unset if not positive, like the next.
    position_buckets: i32,
    max_relative_positions: i32,
    conv_kernel_size: usize,
    conv_act: Activation,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            position_biased_input: true,
            pooler_hidden_act: Activation::Gelu,
            relative_attention: false,
            pos_att_type: Value::Null,
            share_att_key: false,
            norm_rel_ebd: String::new(),
            position_buckets: -1,
            max_relative_positions: -1,
            conv_kernel_size: 0,
            conv_act: Activation::Tanh,
        }
    }
}

/// One layer's keys and queries for distances, with a row for each bucket of them.
pub struct RelativePositions {
    keys: Option<Matrix>,
    queries: Option<Matrix>,
    buckets: Buckets,
    /// Offsets the growth of a score with the number of its terms.
    scale: f32,
}

impl RelativePositions {
    pub fn load(
        config: &Config,
        weights: &Weights,
        settings: &Settings,
        name: &str,
        query: &Linear,
        key: &Linear,
    ) -> Result<Self, Error> {
        let positive = |number: i32| usize::try_from(number).ok().filter(|number| *number > 0);
        let farthest = positive(settings.max_relative_positions).unwrap_or(config.max_position_embeddings);
        let count = positive(settings.position_buckets);
        let buckets = Buckets { span: count.unwrap_or(farthest), farthest, logarithmic: count.is_some() };

        let terms = settings.pos_att_type.to_string().to_lowercase();
        let project = |term: &str, shared: &Linear, own: &str| -> Result<Option<Matrix>, Error> {
            if !settings.relative_attention || !terms.contains(term) {
                return Ok(None);
            }
            let rows = Some(buckets.span.saturating_mul(2));
            let mut table =
                weights.matrix("deberta.encoder.rel_embeddings.weight", rows, &[config.hidden_size])?;
            if settings.norm_rel_ebd.to_lowercase().contains("layer_norm") {
                table = Norm::load(weights, "deberta.encoder.LayerNorm", config)?.apply(table);
            }
            Ok(Some(if settings.share_att_key {
                shared.apply(&table)
            } else {
                Linear::square(weights, &format!("{name}.{own}"), config)?.apply(&table)
            }))
        };
        let term_count = 1 + u8::from(terms.contains("c2p")) + u8::from(terms.contains("p2c"));
        Ok(Self {
            keys: project("c2p", key, "pos_key_proj")?,
            queries: project("p2c", query, "pos_query_proj")?,
            buckets,
            scale: f32::from(term_count).sqrt().recip(),
        })
    }

    pub fn attend(&self, attention: &Attention) -> Matrix {
        let length = attention.queries.nrows();
        // For every distance from a key to a query, in rising order.
        let rows: Vec<usize> =
            (0..2 * length - 1).map(|index| self.buckets.row(index as f32 - (length - 1) as f32)).collect();
        attention.apply(|head, scores| {
            if let Some(keys) = &self.keys {
                let terms = columns(&attention.queries, head).dot(&columns(keys, head).t());
                for (query, (scores, terms)) in scores.rows_mut().into_iter().zip(terms.rows()).enumerate() {
                    for (score, row) in scores.into_iter().zip(rows.iter().skip(query).take(length).rev()) {
                        *score += terms.get(*row).unwrap_or(&f32::NAN);
                    }
                }
            }
            if let Some(queries) = &self.queries {
                let terms = columns(&attention.keys, head).dot(&columns(queries, head).t());
                for (key, (scores, terms)) in scores.columns_mut().into_iter().zip(terms.rows()).enumerate() {
                    for (score, row) in scores.into_iter().zip(rows.iter().skip(length - 1 - key)) {
                        *score += terms.get(*row).unwrap_or(&f32::NAN);
                    }
                }
            }
            *scores *= self.scale;
        })
    }
}

/// Mixes each token's embedding with its neighbours', and adds that to the first layer's output.
pub struct Convolution {
    kernel: Linear,
    width: usize,
    activation: Activation,
    norm: Norm,
}

impl Convolution {
    pub fn load(config: &Config, weights: &Weights, settings: &Settings) -> Result<Option<Self>, Error> {
        let (width, size) = (settings.conv_kernel_size, config.hidden_size);
        if width == 0 {
            return Ok(None);
        }
        Ok(Some(Self {
            kernel: Linear::load(weights, "deberta.encoder.conv.conv", &[size, width], Some(size))?,
            width,
            activation: settings.conv_act,
            norm: Norm::load(weights, "deberta.encoder.conv.LayerNorm", config)?,
        }))
    }

    pub fn apply(&self, embeddings: &Matrix, output: Matrix) -> Matrix {
        let shape = (embeddings.nrows(), embeddings.ncols() * self.width);
        let neighbourhoods = Matrix::from_shape_fn(shape, |(token, column)| {
            let neighbour = (token + column % self.width).checked_sub(self.width / 2);
            neighbour.and_then(|row| embeddings.get((row, column / self.width))).copied().unwrap_or(0.0)
        });
        self.norm.apply(output + &self.activation.apply(self.kernel.apply(&neighbourhoods)))
    }
}

/// Short distances have a bucket each; long ones may share buckets that grow logarithmically.
struct Buckets {
    /// The number of buckets in each direction.
    span: usize,
    farthest: usize,
    logarithmic: bool,
}

impl Buckets {
    fn row(&self, distance: f32) -> usize {
        let exact = (self.span / 2) as f32;
        let mut bucket = distance.abs();
        if self.logarithmic && bucket > exact {
            let share = (bucket / exact).ln() / ((self.farthest as f32 - 1.0) / exact).ln();
            bucket = (share * (exact - 1.0)).ceil() + exact;
        }
        // The cast stops at zero.
        let row = (bucket.copysign(distance) + self.span as f32) as usize;
        row.min(self.span.saturating_mul(2).saturating_sub(1))
    }
}
