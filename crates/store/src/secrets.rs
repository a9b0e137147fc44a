//! The store's one secret, and the keys that come from it.

use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::{Aes256Gcm, Nonce};
use ed25519_dalek::SigningKey;

use crate::Error;

const SEED_BYTES: usize = 24;

pub(crate) struct Secrets {
    sealing: [u8; 32],
    naming: [u8; 32],
    pub(crate) signing: SigningKey,
}

/// Random bytes from one system call. It lives for one transaction, so a forked process never shares it.
pub(crate) struct Randomness(blake3::OutputReader);

impl Secrets {
    pub(crate) fn new(master: &[u8; 32]) -> Self {
        Self {
            sealing: blake3::derive_key("toolbooth 1 sealing", master),
            naming: blake3::derive_key("toolbooth 1 naming", master),
            signing: SigningKey::from_bytes(&blake3::derive_key("toolbooth 1 signing", master)),
        }
    }

    pub(crate) fn pseudonym(&self, text: &str) -> u128 {
        pseudonym(&self.naming, text)
    }

    /// Encrypts under a key of its own, made from the store's secret and a random seed that leads the result.
    /// Once the seed is gone, so is the key. `place` ties the result to where it is kept.
    pub(crate) fn seal(
        &self,
        plain: &[u8],
        place: &[u8],
        randomness: &mut Randomness,
    ) -> Result<Vec<u8>, Error> {
        let seed: [u8; SEED_BYTES] = randomness.bytes();
        let sealed = self.cipher(&seed).encrypt(&Nonce::default(), Payload { msg: plain, aad: place });
        Ok([&seed[..], &sealed.map_err(|_| Error::BadRequest("a payload is too large to encrypt".into()))?]
            .concat())
    }

    pub(crate) fn open(&self, sealed: &[u8], place: &[u8]) -> Result<Vec<u8>, Error> {
        let open =
            |(seed, msg)| self.cipher(seed).decrypt(&Nonce::default(), Payload { msg, aad: place }).ok();
        let plain = sealed.split_at_checked(SEED_BYTES).and_then(open);
        plain.ok_or_else(|| Error::Tampered("stored data was altered, or the key is another store's".into()))
    }

    fn cipher(&self, seed: &[u8]) -> Aes256Gcm {
        Aes256Gcm::new(&(*blake3::keyed_hash(&self.sealing, seed).as_bytes()).into())
    }
}

impl Randomness {
    pub(crate) fn new() -> Result<Self, Error> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(Self(blake3::Hasher::new_keyed(&key).finalize_xof()))
    }

    pub(crate) fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.fill(&mut bytes);
        bytes
    }
}

pub(crate) fn pseudonym(key: &[u8; 32], text: &str) -> u128 {
    u128::from_be_bytes(
        blake3::keyed_hash(key, text.as_bytes()).as_bytes().first_chunk().copied().unwrap_or_default(),
    )
}
