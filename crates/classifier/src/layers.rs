//! The parts that every architecture is built from. A matrix of states has one row for each token.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, Slice};
use serde::Deserialize;

use crate::Error;
use crate::config::Config;
use crate::weights::Weights;

pub type Matrix = Array2<f32>;

/// A table with a row for each token or position.
pub struct Embedding(Matrix);

impl Embedding {
    pub fn load(weights: &Weights, name: &str, config: &Config) -> Result<Self, Error> {
        weights.matrix(&format!("{name}.weight"), None, &[config.hidden_size]).map(Self)
    }

    pub fn look_up(&self, rows: impl Iterator<Item = usize>) -> Result<Matrix, Error> {
        let rows: Vec<usize> = rows.collect();
        match rows.iter().find(|row| **row >= self.0.nrows()) {
            Some(row) => Err(Error::Inference(format!("the weights have no token or position {row}"))),
            None => Ok(self.0.select(Axis(0), &rows)),
        }
    }
}

pub struct Linear {
    weight: Matrix,
    bias: Option<Array1<f32>>,
}

impl Linear {
    /// Takes any number of outputs if none is given.
    pub fn load(
        weights: &Weights,
        name: &str,
        inputs: &[usize],
        outputs: Option<usize>,
    ) -> Result<Self, Error> {
        let weight = weights.matrix(&format!("{name}.weight"), outputs, inputs)?;
        let bias = optional_vector(weights, &format!("{name}.bias"), weight.nrows())?;
        Ok(Self { weight, bias })
    }

    pub fn square(weights: &Weights, name: &str, config: &Config) -> Result<Self, Error> {
        Self::load(weights, name, &[config.hidden_size], Some(config.hidden_size))
    }

    pub fn outputs(&self) -> usize {
        self.weight.nrows()
    }

    pub fn apply(&self, states: &Matrix) -> Matrix {
        let product = states.dot(&self.weight.t());
        match &self.bias {
            Some(bias) => product + bias,
            None => product,
        }
    }
}

/// Layer normalisation.
pub struct Norm {
    weight: Array1<f32>,
    bias: Option<Array1<f32>>,
    epsilon: f32,
}

impl Norm {
    pub fn load(weights: &Weights, name: &str, config: &Config) -> Result<Self, Error> {
        // Models that began in TensorFlow keep its names.
        let (weight, bias) =
            if weights.has(&format!("{name}.gamma")) { ("gamma", "beta") } else { ("weight", "bias") };
        Ok(Self {
            weight: weights.vector(&format!("{name}.{weight}"), config.hidden_size)?,
            bias: optional_vector(weights, &format!("{name}.{bias}"), config.hidden_size)?,
            epsilon: config.epsilon(),
        })
    }

    pub fn apply(&self, mut states: Matrix) -> Matrix {
        let width = states.ncols() as f32;
        for mut row in states.rows_mut() {
            row -= row.sum() / width;
            row /= (row.dot(&row) / width + self.epsilon).sqrt();
            row *= &self.weight;
            if let Some(bias) = &self.bias {
                row += bias;
            }
        }
        states
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Gelu,
    #[serde(alias = "gelu_pytorch_tanh", alias = "gelu_fast")]
    GeluNew,
    Relu,
    #[serde(alias = "swish")]
    Silu,
    Tanh,
}

impl Activation {
    pub fn apply(self, states: Matrix) -> Matrix {
        states.mapv_into(|x| match self {
            Self::Gelu => 0.5 * x * (1.0 + libm::erff(x * FRAC_1_SQRT_2)),
            Self::GeluNew => 0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044_715 * x * x * x)).tanh()),
            // Unlike `max`, this keeps NaN for the final check to find.
            Self::Relu => x.clamp(0.0, f32::INFINITY),
            Self::Silu => x * sigmoid(x),
            Self::Tanh => x.tanh(),
        })
    }
}

/// The inputs of multi-head self-attention. Each head has `head_size` adjacent columns.
pub struct Attention {
    pub queries: Matrix,
    pub keys: Matrix,
    pub values: Matrix,
    pub head_size: usize,
}

impl Attention {
    /// `adjust` may change each head's scores, given its columns, before they are scaled.
    pub fn apply(&self, adjust: impl Fn(&Range<usize>, &mut Matrix)) -> Matrix {
        let mut mixed = Matrix::zeros(self.values.dim());
        for start in (0..mixed.ncols()).step_by(self.head_size) {
            let head = start..start + self.head_size;
            let mut scores = columns(&self.queries, &head).dot(&columns(&self.keys, &head).t());
            adjust(&head, &mut scores);
            scores *= (self.head_size as f32).sqrt().recip();
            softmax(&mut scores);
            let values = scores.dot(&columns(&self.values, &head));
            mixed.slice_axis_mut(Axis(1), Slice::from(head)).assign(&values);
        }
        mixed
    }
}

pub fn columns<'a>(matrix: &'a Matrix, range: &Range<usize>) -> ArrayView2<'a, f32> {
    matrix.slice_axis(Axis(1), Slice::from(range.clone()))
}

pub fn first_row(states: &Matrix) -> Matrix {
    states.select(Axis(0), &[0])
}

pub fn softmax(scores: &mut Matrix) {
    for mut row in scores.rows_mut() {
        let highest = row.fold(f32::NEG_INFINITY, |highest, score| highest.max(*score));
        // Tiny weights become zero, as arithmetic on subnormal numbers is many times slower.
        row.mapv_inplace(|score| if score - highest < -50.0 { 0.0 } else { (score - highest).exp() });
        row /= row.sum();
    }
}

pub fn sigmoid(x: f32) -> f32 {
    (1.0 + (-x).exp()).recip()
}

fn optional_vector(weights: &Weights, name: &str, length: usize) -> Result<Option<Array1<f32>>, Error> {
    weights.has(name).then(|| weights.vector(name, length)).transpose()
}
