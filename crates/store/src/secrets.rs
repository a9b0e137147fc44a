//! The store's secrets, and the keys that come from them.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ed25519_dalek::SigningKey;

use crate::log::checkpoint::Signer;
use crate::{Error, PublicKey};

const SEED_BYTES: usize = 24;
const TAG_BYTES: usize = 16;

pub(crate) type Master = [u8; 32];

pub(crate) struct Secrets {
    /// From the first secret, for good: what is stored under a pseudonym cannot be found under another.
    pub(crate) naming: [u8; 32],
    sealing: [u8; 32],
    pub(crate) signer: Signer,
    /// What earlier secrets sealed and signed with, newest first.
    retired: Vec<([u8; 32], PublicKey)>,
}

/// Random bytes from one system call. It lives for one transaction, so a forked process never shares it.
pub(crate) struct Randomness {
    stream: blake3::OutputReader,
    pool: [u8; 512],
    used: usize,
}

impl Secrets {
    /// The keys of a store whose secrets these have been, in this order.
    pub(crate) fn new(masters: &[Master]) -> Result<Self, Error> {
        let (Some(first), Some((last, earlier))) = (masters.first(), masters.split_last()) else {
            return Err(Error::Tampered("the store has no key".into()));
        };
        let sealing = |master: &Master| blake3::derive_key("toolbooth 1 sealing", master);
        Ok(Self {
            naming: blake3::derive_key("toolbooth 1 naming", first),
            sealing: sealing(last),
            signer: signer(last),
            retired: earlier.iter().rev().map(|master| (sealing(master), signer(master).public)).collect(),
        })
    }

    /// The keys up to the one that `note` names. Later ones wait for a rotation.
    pub(crate) fn for_checkpoint(masters: &[Master], note: &str) -> Option<Self> {
        let mut each = (1..=masters.len()).rev().filter_map(|count| Self::new(masters.get(..count)?).ok());
        each.find(|secrets| secrets.signer.public.is_named_in(note))
    }

    /// The key that signs, and then those that did.
    pub(crate) fn public_keys(&self) -> impl Iterator<Item = &PublicKey> {
        [&self.signer.public].into_iter().chain(self.retired.iter().map(|(_, key)| key))
    }

    pub(crate) fn pseudonym(&self, text: &str) -> u128 {
        pseudonym(&self.naming, text)
    }

    /// The pseudonym of the text that the parts make together.
    pub(crate) fn name(&self, parts: &[&[u8]]) -> [u8; 16] {
        blake3::keyed_hash(&self.naming, &parts.concat())
            .as_bytes()
            .first_chunk()
            .copied()
            .unwrap_or_default()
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
        let mut sealed = Vec::with_capacity(SEED_BYTES + plain.len() + TAG_BYTES);
        sealed.extend_from_slice(&seed);
        sealed.extend_from_slice(plain);
        let tag =
            cipher(&self.sealing, &seed).zip(sealed.get_mut(SEED_BYTES..)).and_then(|(cipher, text)| {
                cipher.seal_in_place_separate_tag(nonce(), Aad::from(place), text).ok()
            });
        let tag = tag.ok_or_else(|| Error::BadRequest("a payload is too large to encrypt".into()))?;
        sealed.extend_from_slice(tag.as_ref());
        Ok(sealed)
    }

    pub(crate) fn open(&self, sealed: &[u8], place: &[u8]) -> Result<Vec<u8>, Error> {
        let open = |sealing| {
            let (seed, text) = sealed.split_at_checked(SEED_BYTES)?;
            let mut text = text.to_vec();
            let length =
                cipher(sealing, seed)?.open_in_place(nonce(), Aad::from(place), &mut text).ok()?.len();
            text.truncate(length);
            Some(text)
        };
        let plain = [&self.sealing].into_iter().chain(self.retired.iter().map(|(key, _)| key)).find_map(open);
        plain.ok_or_else(|| Error::Tampered("stored data was altered, or the key is another store's".into()))
    }
}

impl Randomness {
    pub(crate) fn new() -> Result<Self, Error> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(Self { stream: blake3::Hasher::new_keyed(&key).finalize_xof(), pool: [0; _], used: usize::MAX })
    }

    pub(crate) fn bytes<const N: usize>(&mut self) -> [u8; N] {
        const { assert!(N <= 512) };
        loop {
            if let Some(bytes) = self.pool.get(self.used..).and_then(<[u8]>::first_chunk) {
                self.used += N;
                return *bytes;
            }
            self.stream.fill(&mut self.pool);
            self.used = 0;
        }
    }
}

pub(crate) fn pseudonym(key: &[u8; 32], text: &str) -> u128 {
    u128::from_be_bytes(
        blake3::keyed_hash(key, text.as_bytes()).as_bytes().first_chunk().copied().unwrap_or_default(),
    )
}

fn signer(master: &Master) -> Signer {
    Signer::new(SigningKey::from_bytes(&blake3::derive_key("toolbooth 1 signing", master)))
}

fn cipher(sealing: &[u8; 32], seed: &[u8]) -> Option<LessSafeKey> {
    UnboundKey::new(&AES_256_GCM, blake3::keyed_hash(sealing, seed).as_bytes()).ok().map(LessSafeKey::new)
}

/// Each key encrypts once, so one nonce serves all.
fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; 12])
}
