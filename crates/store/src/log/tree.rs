//! An RFC 6962 Merkle tree that is only ever appended to.

use sha2::{Digest, Sha256};

pub(crate) type Hash = [u8; 32];

/// The roots of the tree's complete subtrees, largest first: all that appending needs.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Tree {
    size: u64,
    subtrees: Vec<Hash>,
}

impl Tree {
    pub(crate) fn from_bytes(size: u64, bytes: &[u8]) -> Option<Self> {
        let (subtrees, rest) = bytes.as_chunks();
        (rest.is_empty() && subtrees.len() == size.count_ones() as usize)
            .then(|| Self { size, subtrees: subtrees.to_vec() })
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.subtrees.as_flattened()
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn push(&mut self, leaf: &[u8]) {
        let merged = self.subtrees.len() - self.size.trailing_ones() as usize;
        let leaf = Sha256::new_with_prefix([0]).chain_update(leaf).finalize().into();
        let subtree = self.subtrees.drain(merged..).rev().fold(leaf, parent);
        self.subtrees.push(subtree);
        self.size += 1;
    }

    pub(crate) fn root(&self) -> Hash {
        self.subtrees.iter().copied().rev().reduce(parent).unwrap_or_else(|| Sha256::digest([]).into())
    }
}

fn parent(right: Hash, left: Hash) -> Hash {
    Sha256::new_with_prefix([1]).chain_update(left).chain_update(right).finalize().into()
}
