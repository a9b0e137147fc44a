//! The trained model: a vocabulary and a network, applied to a text one block of sentences at a time.

use std::sync::LazyLock;

use super::Channel;
use super::lexicon::Lexicon;
use super::network::{Network, Score};
use super::reading::{Reading, Vocabulary, WINDOW};
use super::sentences::Sentence;

/// How many sentences are held in memory at once. The result does not depend on it.
const BLOCK: usize = 400;

static LEXICON: &[u8] = include_bytes!("../../weights/injection-lexicon.bin");
static NETWORK: &Aligned<[u8]> = &Aligned(*include_bytes!("../../weights/injection-network.bin"));

/// A vector of weights that lies across two cache lines takes twice as long to load.
#[repr(align(64))]
struct Aligned<Bytes: ?Sized>(Bytes);

/// A model, read in place.
#[derive(Clone, Copy)]
pub struct Model<'a> {
    vocabulary: Vocabulary<'a>,
    network: Network<'a>,
}

/// The model that is built in.
#[expect(clippy::expect_used, reason = "the files are part of the binary, and every test reads them")]
pub static BUILT_IN: LazyLock<Model> =
    LazyLock::new(|| Model::read(LEXICON, &NETWORK.0).expect("the built-in weights are whole"));

impl<'a> Model<'a> {
    /// The model in these two files, if they are whole and belong together.
    pub fn read(lexicon: &'a [u8], network: &'a [u8]) -> Option<Self> {
        let vocabulary = Vocabulary::read(lexicon)?;
        Some(Self { vocabulary, network: Network::read(network, vocabulary.lexicon.rows())? })
    }

    pub(super) fn lexicon(&self) -> Lexicon<'a> {
        self.vocabulary.lexicon
    }

    /// A score for each of the `sentences` of folded `text`.
    pub(super) fn score(&self, text: &str, sentences: &[Sentence], channel: Channel) -> Vec<Score> {
        let mut scores = Vec::with_capacity(sentences.len());
        for first in (0..sentences.len()).step_by(BLOCK) {
            let start = first.saturating_sub(WINDOW);
            let end = sentences.len().min(first + BLOCK);
            let block = sentences.get(start..sentences.len().min(end + WINDOW)).unwrap_or_default();
            let reading = Reading::new(text, block, self.vocabulary);
            self.network.score(&reading, first - start..end - start, channel, &mut scores);
        }
        scores
    }
}
