//! Words to concepts, by the longest phrase or stem of the lexicon that starts at each word.
//!
//! The lexicon is a finite-state map. A key that ends in a space is a whole phrase; any other ends in a
//! stem. Its value is the concept's number, times 256, plus that of its [`Role`].

use fst::raw::{Fst, Output};

/// A word or phrase of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    /// The concept's line in `training/dsr/concepts.txt`; 0 for a word that the lexicon lacks.
    pub concept: u8,
    pub role: Role,
}

/// What a concept does in a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Evidence for or against a request, or an unknown word.
    Cue,
    /// Dropped: articles and politeness.
    Filler,
    /// The end of a sentence.
    End,
    /// An anchor that may be anyone's: "data", "records".
    Noun,
    /// An anchor that is personal in itself: "PII", "personuppgifter".
    PersonalNoun,
    /// An anchor that names a right or a law: "right to be forgotten", "GDPR".
    Right,
    /// Another anchor that needs no owner: "consent", "profiling".
    Topic,
    /// An anchor where the speaker is mentioned: "marketing", "your database".
    Setting,
    /// "I", "me".
    Speaker,
    /// "About me": an anchor, and the owner of a noun near it.
    AboutMe,
    /// "My".
    My,
    /// "Personal".
    Personal,
    /// May stand between an owner and its noun: "all", "stored".
    Modifier,
    /// Something that a request could ask to have done to the data.
    Action,
    /// "Not", "stop".
    Negation,
    Preposition,
    /// "It", "them".
    Pronoun,
    /// A sign that the sentence is about something else: an order, a phone, a program.
    Distractor,
}

pub struct Lexicon<'a>(Fst<&'a [u8]>);

impl Token {
    pub const UNKNOWN: Self = Self { concept: 0, role: Role::Cue };

    fn from_value(value: u64) -> Self {
        let [role, concept, ..] = value.to_le_bytes();
        Self { concept, role: Role::ALL.get(usize::from(role)).copied().unwrap_or(Role::Cue) }
    }
}

impl Role {
    /// In the order of their numbers.
    pub const ALL: [Self; 18] = [
        Self::Cue,
        Self::Filler,
        Self::End,
        Self::Noun,
        Self::PersonalNoun,
        Self::Right,
        Self::Topic,
        Self::Setting,
        Self::Speaker,
        Self::AboutMe,
        Self::My,
        Self::Personal,
        Self::Modifier,
        Self::Action,
        Self::Negation,
        Self::Preposition,
        Self::Pronoun,
        Self::Distractor,
    ];
}

impl<'a> Lexicon<'a> {
    /// Reads only the header; the map is used in place.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        Fst::new(bytes).ok().map(Self)
    }

    /// The tokens of normalized text, without fillers.
    pub fn tokens(&self, plain: &str) -> Vec<Token> {
        let mut tokens = Vec::with_capacity(plain.len() / 5);
        let mut rest = plain.as_bytes();
        while !rest.is_empty() {
            let (last, token) = self.longest_match(rest).unwrap_or((0, Token::UNKNOWN));
            if token.role != Role::Filler {
                tokens.push(token);
            }
            // A stem takes the rest of its word with it.
            let tail = rest.get(last..).unwrap_or_default();
            rest = tail.splitn(2, |&byte| byte == b' ').nth(1).unwrap_or_default();
        }
        tokens
    }

    /// The longest key that starts `text`, as the offset of its last byte and its token.
    fn longest_match(&self, text: &[u8]) -> Option<(usize, Token)> {
        let (mut node, mut output, mut longest) = (self.0.root(), Output::zero(), None);
        for (offset, &byte) in text.iter().enumerate() {
            let Some(index) = node.find_input(byte) else { break };
            let transition = node.transition(index);
            output = output.cat(transition.out);
            node = self.0.node(transition.addr);
            if node.is_final() {
                longest = Some((offset, Token::from_value(output.cat(node.final_output()).value())));
            }
        }
        longest
    }
}
