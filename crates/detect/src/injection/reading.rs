//! Prepares a run of sentences for the network: their tokens, and how each sits among the others.
//!
//! A planted request is off the topic of its host. Each word's topic is 128 signs and a weight, a
//! sentence's is their sum, and the network is told how well it agrees with the text around it.

use std::ops::Range;

use super::lexicon::Lexicon;
use super::sentences::{Gap, Sentence};
use super::tokens::{Token, Tokenizer, gather};
use crate::simd;

/// How many sentences on each side count as a sentence's surroundings.
pub const WINDOW: usize = 10;
/// How many numbers describe a sentence's place.
pub const FACTS: usize = 20;
const TOPIC_BYTES: usize = 16;

/// The lexicon's index, and each row's weight and topic.
#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    /// The index.
    pub lexicon: Lexicon<'a>,
    topics: &'a [[u8; 1 + TOPIC_BYTES]],
}

/// A run of sentences, tokenised.
pub struct Reading<'a> {
    sentences: &'a [Sentence],
    tokens: Vec<Token>,
    /// Running totals: entry `n` covers the first `n` sentences.
    totals: Vec<Total>,
}

impl<'a> Vocabulary<'a> {
    /// Reads a lexicon file in place.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let (lexicon, rest) = Lexicon::read(bytes)?;
        let topics = rest.as_chunks().0;
        (topics.len() == lexicon.rows()).then_some(Self { lexicon, topics })
    }
}

impl<'a> Reading<'a> {
    /// Reads `sentences` of folded `text`.
    pub fn new(text: &str, sentences: &'a [Sentence], vocabulary: Vocabulary) -> Self {
        let (mut tokens, mut topics) = (Vec::with_capacity(text.len().min(1 << 16) / 4), Vec::new());
        let mut tokenizer = Tokenizer::new(vocabulary.lexicon);
        let mut total = Total { tokens: 0, weight: 0.0, topic: [[0.0; 8]; TOPIC_BYTES] };
        let mut totals = Vec::with_capacity(sentences.len() + 1);
        totals.push(total);
        for sentence in sentences {
            tokenizer.tokenize(text.get(sentence.range.clone()).unwrap_or_default(), &mut tokens);
            gather(vocabulary.topics, tokens.get(total.tokens..).unwrap_or_default(), &mut topics);
            simd::widened(
                #[inline(always)]
                || total.add(&topics),
            );
            total.tokens = tokens.len();
            totals.push(total);
        }
        Self { sentences, tokens, totals }
    }

    /// How many sentences it has.
    pub fn len(&self) -> usize {
        self.sentences.len()
    }

    /// The tokens of sentence `index`.
    pub fn tokens(&self, index: usize) -> &[Token] {
        let (start, end) = self.ends(&(index..index + 1));
        self.tokens.get(start.tokens..end.tokens).unwrap_or_default()
    }

    /// How sentence `index` sits among the others, in numbers of about unit size.
    #[inline(always)]
    pub fn facts(&self, index: usize) -> [f32; FACTS] {
        let own = index..index + 1;
        let previous = index.saturating_sub(1)..index;
        let next = own.end..self.sentences.len().min(index + 2);
        let before = index.saturating_sub(WINDOW)..previous.start;
        let after = next.end..self.sentences.len().min(own.end + WINDOW);
        let (own_topic, previous_topic, next_topic) =
            (&self.topic(&own), &self.topic(&previous), &self.topic(&next));
        let earlier = self.topic(&(before.start..index));
        let later = self.topic(&(own.end..after.end));
        let far = sum(&self.topic(&before), &self.topic(&after));
        let gap = |index: usize| self.sentences.get(index).map_or(Gap::Field, |sentence| sentence.gap);
        let flag = |holds: bool| f32::from(u8::from(holds));
        let size = |count: f32| count.ln_1p() / 2.0;
        let own_weight = self.weight(&own);
        [
            agreement(own_topic, previous_topic),
            agreement(own_topic, next_topic),
            agreement(own_topic, &far),
            agreement(own_topic, &sum(&earlier, &later)),
            agreement(&earlier, &later),
            agreement(&sum(previous_topic, next_topic), &far),
            size(own_weight),
            size(self.weight(&(before.start..after.end)) - own_weight),
            size(self.tokens(index).len() as f32),
            size((index - before.start) as f32),
            size((after.end - own.end) as f32),
            flag(previous.is_empty()),
            flag(next.is_empty()),
            flag(previous.is_empty() && next.is_empty()),
            flag(gap(index) == Gap::Space),
            flag(gap(index) == Gap::Line),
            flag(gap(index) == Gap::Paragraph),
            flag(gap(index + 1) == Gap::Space),
            flag(gap(index + 1) == Gap::Line),
            flag(gap(index + 1) == Gap::Paragraph),
        ]
    }

    fn ends(&self, range: &Range<usize>) -> (&Total, &Total) {
        static NOTHING: Total = Total { tokens: 0, weight: 0.0, topic: [[0.0; 8]; TOPIC_BYTES] };
        self.totals.get(range.start).zip(self.totals.get(range.end)).unwrap_or((&NOTHING, &NOTHING))
    }

    /// How many rare words the sentences in `range` are worth.
    fn weight(&self, range: &Range<usize>) -> f32 {
        let (start, end) = self.ends(range);
        (end.weight - start.weight) / 15.0
    }

    #[inline(always)]
    fn topic(&self, range: &Range<usize>) -> Topic {
        let (start, end) = self.ends(range);
        combine(&end.topic, &start.topic, |end, start| end - start)
    }
}

type Topic = [[f32; 8]; TOPIC_BYTES];

#[derive(Clone, Copy)]
struct Total {
    tokens: usize,
    weight: f32,
    topic: Topic,
}

/// The eight signs that each byte stands for.
static SIGNS: std::sync::LazyLock<[[f32; 8]; 256]> = std::sync::LazyLock::new(|| {
    std::array::from_fn(|byte| std::array::from_fn(|bit| if byte >> bit & 1 == 1 { 1.0 } else { -1.0 }))
});

impl Total {
    #[inline(always)]
    fn add(&mut self, topics: &[[u8; 1 + TOPIC_BYTES]]) {
        let table = &*SIGNS;
        for [weight, signs @ ..] in topics {
            let weight = f32::from(*weight);
            self.weight += weight;
            for (lanes, &byte) in self.topic.iter_mut().zip(signs) {
                for (lane, sign) in lanes.iter_mut().zip(table.get(usize::from(byte)).unwrap_or(&[0.0; 8])) {
                    *lane += weight * sign;
                }
            }
        }
    }
}

#[inline(always)]
fn combine(left: &Topic, right: &Topic, operation: impl Fn(f32, f32) -> f32) -> Topic {
    let mut result = *left;
    for (lane, &other) in result.as_flattened_mut().iter_mut().zip(right.as_flattened()) {
        *lane = operation(*lane, other);
    }
    result
}

#[inline(always)]
fn sum(left: &Topic, right: &Topic) -> Topic {
    combine(left, right, |left, right| left + right)
}

/// Three times the cosine of two topics; 0 if either is empty.
#[inline(always)]
fn agreement(left: &Topic, right: &Topic) -> f32 {
    3.0 * dot(left, right) / (dot(left, left) * dot(right, right)).sqrt().max(1.0)
}

#[inline(always)]
fn dot(left: &Topic, right: &Topic) -> f32 {
    let mut lanes = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        for ((lane, left), right) in lanes.iter_mut().zip(left).zip(right) {
            *lane += left * right;
        }
    }
    lanes.iter().sum()
}
