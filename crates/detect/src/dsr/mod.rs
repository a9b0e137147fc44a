//! Data-subject requests: a person asking to see, erase, move or stop the use of their own data.
//!
//! A lexicon turns the words of every language into the same few dozen concepts. A linear model then
//! scores the concepts around each *anchor*, a word that such a request could be about ("data",
//! "about me", "consent"). The best anchor decides, so the length of the text does not dilute a request.

mod features;
mod lexicon;
mod model;
mod words;

use serde::{Deserialize, Serialize};

use lexicon::Lexicon;
use model::Model;

/// The right that a request exercises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// To learn what is held, or get a copy of it.
    Access,
    /// To have it deleted.
    Erasure,
    /// To take it elsewhere, or get it in a machine-readable form.
    Portability,
    /// To stop or restrict its use, or withdraw consent.
    Objection,
    /// To stop its sale or sharing, or marketing.
    OptOut,
}

impl Kind {
    /// The name that the kind has in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Access => "access",
            Self::Erasure => "erasure",
            Self::Portability => "portability",
            Self::Objection => "objection",
            Self::OptOut => "opt_out",
        }
    }
}

/// Finds a request in a user's input, of any length. Of several, the clearest is reported.
///
/// ```
/// use toolbooth_detect::dsr::{Kind, classify};
///
/// assert_eq!(classify("Please erase everything you hold about me."), Some(Kind::Erasure));
/// assert_eq!(classify("Please delete my last order."), None);
/// ```
pub fn classify(text: &str) -> Option<Kind> {
    let tokens = Lexicon::new(LEXICON)?.tokens(&words::normalize(text));
    KINDS.get(Model::new(WEIGHTS).classify(&tokens)?).copied()
}

/// In the order of the model's outputs.
const KINDS: [Kind; model::KINDS] =
    [Kind::Access, Kind::Erasure, Kind::Portability, Kind::Objection, Kind::OptOut];

static LEXICON: &[u8] = include_bytes!("../../weights/dsr_lexicon.fst");
static WEIGHTS: &[u8] = include_bytes!("../../weights/dsr_model.bin");
