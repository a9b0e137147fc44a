//! The log's formats, which know nothing of any database: records, the Merkle tree, checkpoints, exports,
//! and the index that searches use.

pub(crate) mod checkpoint;
pub(crate) mod export;
pub(crate) mod index;
pub(crate) mod record;
pub(crate) mod tree;
