//! A nameless temporary file whose key is only in memory, for what a replay cannot keep there.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::rand::{self, SystemRandom};

/// Blocks are written this many bytes at a time. Less than that never reaches the disk.
const PENDING_BYTES: usize = 256 << 10;

pub(super) struct Vault {
    key: LessSafeKey,
    file: Option<File>,
    written: u64,
    pending: Vec<u8>,
}

impl Vault {
    pub(super) fn new() -> io::Result<Self> {
        let secret = rand::generate::<[u8; 32]>(&SystemRandom::new());
        let key = secret.and_then(|secret| UnboundKey::new(&AES_256_GCM, &secret.expose()));
        let key = key.map_err(|_| io::Error::other("the system gives no random numbers"))?;
        Ok(Self { key: LessSafeKey::new(key), file: None, written: 0, pending: Vec::new() })
    }

    /// Where the next block will start.
    pub(super) fn end(&self) -> u64 {
        self.written + self.pending.len() as u64
    }

    /// Returns where the block lies.
    pub(super) fn append(&mut self, block: &[u8]) -> io::Result<Range<u64>> {
        let start = self.end();
        let mut sealed = block.to_vec();
        let outcome = self.key.seal_in_place_append_tag(nonce(start), Aad::empty(), &mut sealed);
        outcome.map_err(|_| io::Error::other("a block is too large"))?;
        self.pending.extend(sealed);
        if self.pending.len() >= PENDING_BYTES {
            self.flush().map_err(|cause| {
                let folder = std::env::temp_dir();
                io::Error::other(format!("cannot write a temporary file in {}: {cause}", folder.display()))
            })?;
        }
        Ok(start..self.end())
    }

    pub(super) fn read(&self, Range { start, end }: Range<u64>) -> io::Result<Vec<u8>> {
        let mut sealed = vec![0; (end - start) as usize];
        match (start.checked_sub(self.written), self.file.as_ref()) {
            (None, Some(mut file)) => {
                file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut sealed))?
            }
            (offset, _) => self
                .pending
                .get(offset.unwrap_or_default() as usize..)
                .unwrap_or_default()
                .read_exact(&mut sealed)?,
        }
        let opened = self.key.open_in_place(nonce(start), Aad::empty(), &mut sealed);
        let length = opened.map_err(|_| io::Error::other("a temporary file was altered"))?.len();
        sealed.truncate(length);
        Ok(sealed)
    }

    fn flush(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let file = self.file.insert(file);
        file.seek(SeekFrom::End(0))?;
        file.write_all(&self.pending)?;
        self.written += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }
}

/// No two blocks start at one place.
fn nonce(start: u64) -> Nonce {
    let [a, b, c, d, e, f, g, h] = start.to_le_bytes();
    Nonce::assume_unique_for_key([a, b, c, d, e, f, g, h, 0, 0, 0, 0])
}
