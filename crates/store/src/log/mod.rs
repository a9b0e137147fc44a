//! The log's formats, which know nothing of any database: records, the Merkle tree, checkpoints, exports.

pub(crate) mod checkpoint;
pub(crate) mod export;
pub(crate) mod record;
pub(crate) mod tree;
