//! What the trainer needs from inside the screen, so that it sees text exactly as the screen does.

use std::ops::Range;

use serde::Serialize;

use super::fold::Folded;
pub use super::lexicon::Lexicon;
pub use super::model::Model;
pub use super::reading::Vocabulary;
use super::reading::{FACTS, Reading};
use super::{Channel, Screening, pipeline, sentences, tokens};

/// One sentence, as the model receives it.
#[derive(Serialize)]
pub struct Encoded {
    /// Where it lies in the text, in bytes.
    pub range: Range<usize>,
    /// How it sits among the others.
    pub facts: [f32; FACTS],
    /// Each token's row times eight, plus its shape.
    pub tokens: Vec<u32>,
}

/// Screens `text` with other weights than the built-in ones.
pub fn screen_with(model: &Model, text: &str, channel: Channel) -> Screening {
    pipeline::screen(model, text, channel)
}

/// The form under which the lexicon lists `word`, if it is one word or one mark.
pub fn lexicon_form(word: &str) -> Option<String> {
    let form = Folded::new(word).text.to_ascii_lowercase();
    let is_mark =
        form.chars().count() == 1 && !form.contains(|c: char| c.is_ascii_digit() || c.is_whitespace());
    (is_mark || !form.is_empty() && form.chars().all(tokens::is_letter)).then_some(form)
}

/// The sentences of `text`.
pub fn encode(text: &str, vocabulary: Vocabulary) -> Vec<Encoded> {
    let folded = Folded::new(text);
    let sentences = sentences::split(&folded.text);
    let reading = Reading::new(&folded.text, &sentences, vocabulary);
    let encode = |(index, sentence): (usize, &sentences::Sentence)| Encoded {
        range: folded.origin(&sentence.range),
        facts: reading.facts(index),
        tokens: reading.tokens(index).iter().map(|token| token.row * 8 + token.shape as u32).collect(),
    };
    sentences.iter().enumerate().map(encode).collect()
}
