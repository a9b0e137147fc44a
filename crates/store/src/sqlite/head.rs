//! The signed head: a copy of the newest checkpoint, outside the database, which shows a rolled-back store.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::PathBuf;

use crate::Error;
use crate::log::checkpoint::{Checkpoint, PublicKey};
use crate::log::tree::Tree;

pub(super) struct Head {
    path: PathBuf,
}

impl Head {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path }
    }

    pub(super) fn read(&self) -> Result<String, Error> {
        let read = || {
            File::open(&self.path)
                .and_then(|file| file.lock_shared().and_then(|()| std::io::read_to_string(file)))
        };
        read().map_err(|cause| {
            Error::RolledBack(format!("the signed head {} cannot be read: {cause}", self.path.display()))
        })
    }

    /// Checks that the database, whose checkpoint is `note`, has not fallen behind. Appending to one that has
    /// would sign a second history, and hide the loss.
    pub(super) fn check(&self, note: &str, tree: &Tree, key: &PublicKey) -> Result<(), Error> {
        let head = self.read()?;
        if head == note {
            return Ok(());
        }
        let head = verify(&head, key)?;
        if head.size < tree.size() || head == Checkpoint::of(tree) {
            Ok(())
        } else {
            Err(rolled_back(&head, tree.size()))
        }
    }

    /// It is rewritten in place, within one disk sector, and need not be synced: a head that lags is harmless.
    pub(super) fn advance(&self, note: &str, size: u64, is_recovery: bool) -> Result<(), Error> {
        let advance = || {
            let mut file = super::private_file().create(is_recovery).open(&self.path)?;
            file.lock()?;
            let current =
                std::io::read_to_string(&file).ok().and_then(|old| old.lines().nth(1)?.parse::<u64>().ok());
            if is_recovery {
                file.set_len(0)?;
            } else if current.is_none_or(|current| current >= size) {
                return Ok(());
            }
            file.rewind().and_then(|()| file.write_all(note.as_bytes()))
        };
        advance().map_err(Error::at(&self.path))
    }
}

pub(super) fn verify(note: &str, key: &PublicKey) -> Result<Checkpoint, Error> {
    Checkpoint::verify(note, key)
        .ok_or_else(|| Error::RolledBack("the signed head is not signed by this store's key".into()))
}

pub(crate) fn rolled_back(head: &Checkpoint, size: u64) -> Error {
    Error::RolledBack(format!(
        "the store was rolled back: its {size} records do not include the {} that were signed",
        head.size
    ))
}
