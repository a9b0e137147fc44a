//! Turns a text into overlapping windows of tokens, each framed by the model's special tokens.

use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use tokenizers::Tokenizer;
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::processors::bert::BertProcessing;

use crate::Error;
use crate::source::{Source, read_json};

/// Neighbours share a quarter of a window, so any passage up to that long is seen whole.
const OVERLAP_DIVISOR: usize = 4;

pub struct Window {
    pub bytes: Range<usize>,
    pub tokens: Vec<u32>,
}

pub struct Splitter {
    tokenizer: Tokenizer,
    opening: Vec<u32>,
    closing: Vec<u32>,
    /// How many of the text's tokens fit in a window; at least one.
    capacity: usize,
}

impl Splitter {
    pub fn load(source: &Source, max_tokens: usize) -> Result<Self, Error> {
        let settings: Settings = match source.get("tokenizer_config.json")? {
            Some(path) => read_json(&path)?,
            None => Settings::default(),
        };
        let (tokenizer, path) = if let Some(path) = source.get("tokenizer.json")? {
            (Tokenizer::from_file(&path), path)
        } else if let Some(path) = source.get("vocab.txt")? {
            (word_piece(&path, &settings), path)
        } else {
            return Err(source.missing("tokenizer.json or vocab.txt"));
        };
        let max_tokens = settings.model_max_length.map_or(max_tokens, |limit| max_tokens.min(limit as usize));
        tokenizer
            .and_then(|tokenizer| Self::new(tokenizer, max_tokens))
            .map_err(|error| Error::file(&path, error))
    }

    pub fn split(&self, text: &str) -> Result<Vec<Window>, Error> {
        let encoding =
            self.tokenizer.encode(text, false).map_err(|error| Error::Inference(error.to_string()))?;
        let (tokens, offsets) = (encoding.get_ids(), encoding.get_offsets());
        let step = self.capacity - self.capacity / OVERLAP_DIVISOR;
        let mut windows: Vec<Window> = Vec::new();
        for first in (0..tokens.len()).step_by(step) {
            let after = tokens.len().min(first + self.capacity);
            // Text that has no token, such as white space, goes with the window before it.
            let start = offsets.get(first).filter(|_| first > 0).map_or(0, |(start, _)| *start);
            let last_end = offsets.get(after - 1).map_or(0, |(_, end)| *end);
            let end = offsets.get(after).map_or(text.len(), |(next_start, _)| last_end.max(*next_start));
            windows.push(Window {
                bytes: text.floor_char_boundary(start)..text.ceil_char_boundary(end),
                tokens: [&self.opening, tokens.get(first..after).unwrap_or_default(), &self.closing].concat(),
            });
            if after == tokens.len() {
                break;
            }
        }
        Ok(windows)
    }

    fn new(mut tokenizer: Tokenizer, max_tokens: usize) -> tokenizers::Result<Self> {
        // A tokenizer saved after training often cuts its input short, which would hide the rest.
        tokenizer.with_truncation(None)?.with_padding(None);
        // `[SEP]` or `</s>` in the text is split like any other text, not set aside as a special token.
        tokenizer.set_encode_special_tokens(true);

        let sample = tokenizer.encode("a", true)?;
        let marked = || sample.get_ids().iter().zip(sample.get_special_tokens_mask());
        let opening: Vec<u32> =
            marked().take_while(|(_, special)| **special == 1).map(|(id, _)| *id).collect();
        let rest = marked().skip(opening.len());
        let closing: Vec<u32> = rest.filter(|(_, special)| **special == 1).map(|(id, _)| *id).collect();
        match max_tokens.saturating_sub(opening.len() + closing.len()) {
            0 => Err(format!("a window of {max_tokens} tokens has no room for text").into()),
            capacity => Ok(Self { tokenizer, opening, closing, capacity }),
        }
    }
}

/// From `tokenizer_config.json`.
#[derive(Default, Deserialize)]
struct Settings {
    /// About 1e30 where there is no limit.
    model_max_length: Option<f64>,
    do_lower_case: Option<bool>,
    strip_accents: Option<bool>,
    tokenize_chinese_chars: Option<bool>,
}

/// Builds BERT's tokenizer, for older models that come with only a list of words.
fn word_piece(vocabulary: &Path, settings: &Settings) -> tokenizers::Result<Tokenizer> {
    let words = WordPiece::read_bytes(&std::fs::read(vocabulary)?)?;
    let special = |word: &str| match words.get(word) {
        Some(id) => Ok((word.to_owned(), *id)),
        None => Err(format!("it lacks {word}")),
    };
    let framing = BertProcessing::new(special("[SEP]")?, special("[CLS]")?);
    let normalizer = BertNormalizer::new(
        true,
        settings.tokenize_chinese_chars.unwrap_or(true),
        settings.strip_accents,
        settings.do_lower_case.unwrap_or(true),
    );
    let mut tokenizer = Tokenizer::new(WordPiece::builder().vocab(words).build()?);
    tokenizer.with_normalizer(Some(normalizer))?;
    tokenizer.with_pre_tokenizer(Some(BertPreTokenizer)).with_post_processor(Some(framing));
    Ok(tokenizer)
}
