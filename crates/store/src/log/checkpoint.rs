//! Checkpoints as C2SP signed notes: the log's name, size and root, signed with Ed25519.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};

use super::tree::{Hash, Tree};
use crate::Error;

/// The signed-note identifier of Ed25519.
const ALGORITHM: u8 = 1;

/// What a checkpoint says. The last three members are its extension lines.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Checkpoint {
    pub(crate) chain: u64,
    pub(crate) size: u64,
    pub(crate) root: Hash,
    /// If there are several chains, the size of each as the signer saw it. This binds them together.
    pub(crate) sizes: Vec<u64>,
    /// When a restored backup was last accepted, in milliseconds. Heads from before then are void.
    pub(crate) recovered: u64,
    /// The digest of the export that it ends.
    pub(crate) export: Option<String>,
}

pub(crate) struct Signer {
    key: SigningKey,
    pub(crate) public: PublicKey,
}

/// The key that verifies a log, written as a C2SP verifier key: `name+id+key`.
#[derive(Clone, Debug, PartialEq)]
pub struct PublicKey {
    name: String,
    key: VerifyingKey,
}

impl Checkpoint {
    pub(crate) fn of(chain: u64, tree: &Tree) -> Self {
        Self { chain, size: tree.size(), root: tree.root(), ..Self::default() }
    }

    /// Each chain that it knows of, and how many records that has at least.
    pub(crate) fn known_sizes(&self) -> impl Iterator<Item = (u64, u64)> {
        (0..).zip(self.sizes.iter().copied()).chain([(self.chain, self.size)])
    }

    /// Rises from each checkpoint to the next.
    pub(crate) fn age(&self) -> (u64, u64) {
        (self.recovered, self.sizes.iter().fold(0, |sum, size| size.saturating_add(sum)).max(self.size))
    }

    pub(crate) fn sign(&self, Signer { key, public }: &Signer) -> String {
        let chain = if self.chain == 0 { String::new() } else { format!("/{}", self.chain) };
        let mut text = format!("{}{chain}\n{}\n{}\n", public.name, self.size, BASE64.encode(self.root));
        if !self.sizes.is_empty() {
            text +=
                &format!("chains{}\n", self.sizes.iter().map(|size| format!(" {size}")).collect::<String>());
        }
        text.extend((self.recovered > 0).then(|| format!("recovered {}\n", self.recovered)));
        text.extend(self.export.as_ref().map(|digest| format!("export {digest}\n")));
        let signature = [&public.id()[..], &key.sign(text.as_bytes()).to_bytes()].concat();
        format!("{text}\n\u{2014} {} {}\n", public.name, BASE64.encode(signature))
    }

    /// What a note says, whoever signed it.
    pub(crate) fn read(note: &str) -> Option<Self> {
        let mut lines = note.lines().take_while(|line| !line.is_empty());
        let mut checkpoint = Self {
            chain: lines.next()?.split('/').nth(2).map_or(Ok(0), str::parse).ok()?,
            size: lines.next()?.parse().ok()?,
            root: BASE64.decode(lines.next()?).ok()?.try_into().ok()?,
            ..Self::default()
        };
        for line in lines {
            match line.split_once(' ')? {
                ("chains", sizes) => {
                    checkpoint.sizes =
                        sizes.split(' ').map(|size| size.parse().ok()).collect::<Option<_>>()?;
                }
                ("recovered", time) => checkpoint.recovered = time.parse().ok()?,
                ("export", digest) => checkpoint.export = Some(digest.to_owned()),
                _ => {}
            }
        }
        Some(checkpoint)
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
        // A witness may add its own signature, but no other text may ride along unsigned.
        let is_signature = |line: &str| {
            let parts = line.strip_prefix("\u{2014} ").and_then(|rest| rest.split_once(' '));
            parts.is_some_and(|(_, signature)| BASE64.decode(signature).is_ok())
        };
        signatures.lines().find_map(verifies).filter(|()| signatures.lines().skip(1).all(is_signature))?;
        Self::read(text).filter(|_| key.is_named_in(text))
    }
}

impl Signer {
    pub(crate) fn new(key: SigningKey) -> Self {
        let public = key.verifying_key();
        let name =
            format!("toolbooth/{}", hex::encode(public.as_bytes().first_chunk::<8>().unwrap_or(&[0; 8])));
        Self { key, public: PublicKey { name, key: public } }
    }
}

impl PublicKey {
    /// Whether `note` claims to be of this key's log.
    pub(crate) fn is_named_in(&self, note: &str) -> bool {
        note.strip_prefix(&self.name).is_some_and(|rest| rest.starts_with(['\n', '/']))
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
