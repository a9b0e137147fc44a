//! Fits the model: logistic regression on each text's best anchor, by stochastic gradient descent.

use crate::features::{anchors, extract};
use crate::lexicon::{Role, Token};
use crate::model::{ROWS, WIDTH, row};

pub struct Example {
    pub tokens: Vec<Token>,
    pub kind: Option<usize>,
}

const EPOCHS: usize = 60;
const RATE: f32 = 0.03;
const DECAY: f32 = 0.002;
/// The share of cues that are hidden in each pass, as if the lexicon lacked the word.
const DROPOUT: f32 = 0.2;
/// The share of texts that are run into another, as when a request is one clause of a message.
const RUN_ON: f32 = 0.3;
const ASIDE_TOKENS: usize = 30;
/// Steps of a stored weight in one unit of log-odds.
const SCALE: f32 = 48.0;

/// The weights, in the form that the detector reads.
pub fn train(examples: &[&Example]) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut table = Table(vec![[0.0; WIDTH]; ROWS]);
    let is_aside = |example: &&&Example| example.kind.is_none() && anchors(&example.tokens).next().is_none();
    let asides: Vec<_> =
        examples.iter().filter(is_aside).filter(|aside| aside.tokens.len() <= ASIDE_TOKENS).collect();
    let mut order: Vec<_> = examples.iter().filter(|example| !is_aside(example)).collect();
    for epoch in 0..EPOCHS {
        random.shuffle(&mut order);
        let rate = RATE * (1.0 - epoch as f32 / EPOCHS as f32);
        for example in &order {
            let aside = random.choice(&asides).map_or(&[][..], |aside| &aside.tokens);
            table.step(&vary(&example.tokens, aside, &mut random), example.kind, rate);
        }
    }
    table.0.as_flattened().iter().map(|weight| ((weight * SCALE).round() as i8).cast_unsigned()).collect()
}

fn vary(tokens: &[Token], aside: &[Token], random: &mut fastrand::Rng) -> Vec<Token> {
    let hide = |&token: &Token| {
        if matches!(token.role, Role::Cue | Role::Distractor | Role::Preposition) && random.f32() < DROPOUT {
            Token::UNKNOWN
        } else {
            token
        }
    };
    let own: Vec<Token> = tokens.iter().map(hide).collect();
    if random.f32() >= RUN_ON {
        return own;
    }
    let (mut first, second) = if random.bool() { (own, aside.to_vec()) } else { (aside.to_vec(), own) };
    if random.bool() {
        first.pop_if(|token| token.role == Role::End);
    }
    [first, second].concat()
}

struct Table(Vec<[f32; WIDTH]>);

impl Table {
    fn step(&mut self, tokens: &[Token], kind: Option<usize>, rate: f32) {
        let scored = anchors(tokens).map(|at| {
            let mut rows = Vec::new();
            extract(tokens, at, |feature| rows.push(row(feature)));
            (self.scores(&rows), rows)
        });
        let Some((scores, rows)) = scored.max_by(|([a, ..], _), ([b, ..], _)| a.total_cmp(b)) else { return };
        let gradient = gradient(scores, kind);
        for row in rows {
            for (weight, slope) in self.0.get_mut(row).into_iter().flatten().zip(gradient) {
                *weight -= rate * (slope + DECAY * *weight);
            }
        }
    }

    fn scores(&self, rows: &[usize]) -> [f32; WIDTH] {
        let mut scores = [0.0; WIDTH];
        for weights in rows.iter().filter_map(|&row| self.0.get(row)) {
            scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight);
        }
        scores
    }
}

/// Of the logistic loss for "is a request", and for a request also of the softmax loss over the kinds.
fn gradient([request, kinds @ ..]: [f32; WIDTH], kind: Option<usize>) -> [f32; WIDTH] {
    let mut gradient = [0.0; WIDTH];
    let [for_request, for_kinds @ ..] = &mut gradient;
    *for_request = 1.0 / (1.0 + (-request).exp()) - f32::from(kind.is_some());
    if let Some(kind) = kind {
        let total: f32 = kinds.iter().map(|score| score.exp()).sum();
        for (index, (slope, score)) in for_kinds.iter_mut().zip(kinds).enumerate() {
            *slope = score.exp() / total - f32::from(index == kind);
        }
    }
    gradient
}
