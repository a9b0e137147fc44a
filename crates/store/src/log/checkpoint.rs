//! Checkpoints as C2SP signed notes: the log's name, size and root, signed with Ed25519.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};

use super::tree::{Hash, Tree};
use crate::Error;

/// The signed-note identifier of Ed25519.
const ALGORITHM: u8 = 1;

/// What a checkpoint says.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Checkpoint {
    pub(crate) size: u64,
    pub(crate) root: Hash,
    pub(crate) extension: Option<String>,
}

/// The key that verifies a log, written as a C2SP verifier key: `name+id+key`.
#[derive(Clone, Debug, PartialEq)]
pub struct PublicKey {
    name: String,
    key: VerifyingKey,
}

impl Checkpoint {
    pub(crate) fn of(tree: &Tree) -> Self {
        Self { size: tree.size(), root: tree.root(), extension: None }
    }

    pub(crate) fn sign(&self, key: &SigningKey) -> String {
        let public = PublicKey::of(key);
        let extension = self.extension.as_ref().map(|line| format!("{line}\n")).unwrap_or_default();
        let text = format!("{}\n{}\n{}\n{extension}", public.name, self.size, BASE64.encode(self.root));
        let signature = [&public.id()[..], &key.sign(text.as_bytes()).to_bytes()].concat();
        format!("{text}\n\u{2014} {} {}\n", public.name, BASE64.encode(signature))
    }

    /// Reads a note that `key` signed. Other signatures, such as a witness's, are ignored.
    pub(crate) fn verify(note: &str, key: &PublicKey) -> Option<Self> {
        let (text, signatures) = note.split_at_checked(note.rfind("\n\n")? + 1)?;
        let verifies = |line: &str| {
            let (name, signature) = line.strip_prefix("\u{2014} ")?.split_once(' ')?;
            let signature = BASE64.decode(signature).ok()?;
            let signature =
                Signature::from_slice(signature.strip_prefix(&key.id()).filter(|_| name == key.name)?)
                    .ok()?;
            key.key.verify_strict(text.as_bytes(), &signature).ok()
        };
        signatures.lines().find_map(verifies)?;
        let mut lines = text.lines();
        lines.next().filter(|origin| *origin == key.name)?;
        let size = lines.next()?.parse().ok()?;
        let root = BASE64.decode(lines.next()?).ok()?.try_into().ok()?;
        Some(Self { size, root, extension: lines.next().map(str::to_owned) })
    }
}

impl PublicKey {
    pub(crate) fn of(key: &SigningKey) -> Self {
        let key = key.verifying_key();
        Self {
            name: format!("toolbooth/{}", hex::encode(key.as_bytes().first_chunk::<8>().unwrap_or(&[0; 8]))),
            key,
        }
    }

    fn id(&self) -> [u8; 4] {
        let digest = Sha256::new_with_prefix(&self.name)
            .chain_update([b'\n', ALGORITHM])
            .chain_update(self.key)
            .finalize();
        digest.first_chunk().copied().unwrap_or_default()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = BASE64.encode([&[ALGORITHM][..], self.key.as_bytes()].concat());
        write!(formatter, "{}+{}+{key}", self.name, hex::encode(self.id()))
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (name, rest) = text.trim().split_once('+')?;
            let (id, key) = rest.split_once('+')?;
            let key = VerifyingKey::try_from(BASE64.decode(key).ok()?.strip_prefix(&[ALGORITHM])?).ok()?;
            Some(Self { name: name.to_owned(), key }).filter(|key| hex::encode(key.id()) == id)
        };
        parse().ok_or_else(|| {
            Error::BadRequest("this is not a public key as `toolbooth audit key` prints it".into())
        })
    }
}
