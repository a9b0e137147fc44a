//! Digests, by which turns are known again when their history is sent anew.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Key([u8; 16]);

/// A [`Key`] in the making.
#[derive(Clone)]
pub(super) struct Digest(Vec<u8>);

impl Key {
    /// Keys of different kinds never meet.
    pub(super) fn of(kind: &str) -> Digest {
        Digest(Vec::with_capacity(256)).text(kind)
    }

    pub(super) fn random() -> Self {
        Self::of("random").text(&toolbooth::store::new_id()).end()
    }

    /// The key of this followed by `next`.
    pub(super) fn then(self, next: Self) -> Self {
        Self::of("").key(self).key(next).end()
    }
}

impl Digest {
    pub(super) fn text(mut self, text: &str) -> Self {
        self.0.extend_from_slice(&(text.len() as u64).to_le_bytes());
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    /// Adds text without its spacing or its ends, since clients trim, split and join what a model wrote.
    pub(super) fn words(mut self, text: &str) -> Self {
        self.0.reserve(text.len());
        self.0.extend(text.bytes().filter(|byte| *byte > b' '));
        self
    }

    /// Neither the order of keys nor the spelling of a number matters.
    pub(super) fn value(mut self, value: &Value) -> Self {
        toolbooth::json::spell(&mut self.0, value);
        self
    }

    pub(super) fn key(mut self, key: Key) -> Self {
        self.0.extend_from_slice(&key.0);
        self
    }

    pub(super) fn end(&self) -> Key {
        Key(blake3::hash(&self.0).as_bytes().first_chunk().copied().unwrap_or_default())
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for Key {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self)
    }
}
