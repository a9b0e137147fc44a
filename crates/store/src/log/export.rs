//! Exports: a line for each record, and a checkpoint after each chain. The last also signs the export itself.

use std::io::{BufRead, Write};

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use toolbooth_engine::json::Object;

use super::checkpoint::{Checkpoint, PublicKey, Signer};
use super::record::{self, DETAIL_KEYS, Header, Kind, WHO_KEYS};
use super::tree::Tree;
use crate::Error;

/// What a log that verifies holds.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verified {
    /// How many records.
    pub records: u64,
    /// How many erasures are among them.
    pub erasures: u64,
    /// How many verdicts were given while the store was down.
    pub missed_verdicts: u64,
    /// How many times an older copy of the store was accepted.
    pub recoveries: u64,
    /// How many chains hold them.
    pub chains: u64,
    /// The checkpoint that covers them, or the last chain of them.
    pub checkpoint: String,
    /// The key that signed it.
    pub public_key: String,
}

/// Checks an export against the log's public key, with no store.
///
/// # Errors
/// [`Error::Tampered`], on any edit, gap, reordering or cut end.
pub fn verify_export(export: impl BufRead, key: &PublicKey) -> Result<Verified, Error> {
    let mut log = Checker::default();
    let mut lines_digest = Sha256::new();
    let mut has_ended = false;
    for (line, number) in export.split(b'\n').zip(1..) {
        let line = line?;
        let broken = |problem: &str| Error::Tampered(format!("line {number} {problem}"));
        let line = line.trim_ascii();
        if line.is_empty() {
            continue;
        } else if has_ended {
            return Err(broken("follows the checkpoint"));
        }
        let mut members: Object = serde_json::from_slice(line).map_err(|_| broken("is not a JSON object"))?;
        if members.get("kind").is_some_and(|kind| kind == "checkpoint") {
            let text = members.get("checkpoint").and_then(Value::as_str).unwrap_or_default();
            if checkpoint_line(text).as_bytes() != line {
                return Err(broken("was edited"));
            }
            if let Some(digest) = log.end_chain(text, key)?.export {
                if digest != hex::encode(lines_digest.clone().finalize()) {
                    return Err(Error::Tampered("the export was edited after it was signed".into()));
                }
                has_ended = true;
            }
            lines_digest.update(line);
            continue;
        }
        lines_digest.update(line);
        let [who, detail] = [&WHO_KEYS[..], &DETAIL_KEYS[..]].map(|keys| {
            let part: Object = keys.iter().filter_map(|&key| members.shift_remove_entry(key)).collect();
            (!part.is_empty()).then(|| Value::Object(part).to_string())
        });
        log.push(
            &Value::Object(members).to_string(),
            who.as_ref().map(String::as_bytes),
            detail.as_ref().map(String::as_bytes),
        )?;
    }
    has_ended
        .then_some(log.verified)
        .ok_or_else(|| Error::Tampered("the export's end is cut: it has no checkpoint".into()))
}

/// Records, checked one by one and hashed into the tree of their chain.
#[derive(Default)]
pub(crate) struct Checker {
    pub(crate) tree: Tree,
    pub(crate) verified: Verified,
}

impl Checker {
    pub(crate) fn push(
        &mut self,
        leaf: &str,
        who: Option<&[u8]>,
        detail: Option<&[u8]>,
    ) -> Result<Header, Error> {
        let seq = self.tree.size() + 1;
        let header: Header = serde_json::from_str(leaf).map_err(|_| record::edited(seq))?;
        if header.seq != seq {
            let found = record::describe(header.place());
            return Err(Error::Tampered(format!("{found} stands where record {seq} should")));
        }
        let parts = [(who, &header.who_digest), (detail, &header.detail_digest)];
        if parts.into_iter().any(|(part, digest)| part.is_some_and(|part| record::digest(part) != *digest)) {
            return Err(record::edited(header.place()));
        }
        self.tree.push(leaf.as_bytes());
        self.verified.records += 1;
        self.verified.erasures += u64::from(header.kind == Kind::Erasure);
        self.verified.recoveries += u64::from(header.kind == Kind::Recovery);
        self.verified.missed_verdicts += header.missed.len() as u64;
        Ok(header)
    }

    /// Checks that `note` covers exactly the records since the last one, and starts the next chain.
    pub(crate) fn end_chain(&mut self, note: &str, key: &PublicKey) -> Result<Checkpoint, Error> {
        let checkpoint = Checkpoint::verify(note, key)
            .ok_or_else(|| Error::Tampered(format!("the checkpoint is not signed by {key}")))?;
        let (signed, found) = (checkpoint.size, self.tree.size());
        if signed != found {
            return Err(Error::Tampered(format!(
                "the checkpoint covers {signed} records, and there are {found}"
            )));
        } else if checkpoint.root != self.tree.root() {
            return Err(Error::Tampered(
                "a record was edited: the records do not hash to the checkpoint".into(),
            ));
        }
        (self.verified.checkpoint, self.verified.public_key) = (note.to_owned(), key.to_string());
        self.verified.chains += 1;
        self.tree = Tree::default();
        Ok(checkpoint)
    }
}

pub(crate) struct Exporter<W> {
    out: W,
    lines_digest: Sha256,
}

impl<W: Write> Exporter<W> {
    pub(crate) fn new(out: W) -> Self {
        Self { out, lines_digest: Sha256::new() }
    }

    /// Joins the parts, each a JSON object, without touching their bytes.
    pub(crate) fn record<'a>(&mut self, parts: impl Iterator<Item = &'a [u8]>) -> Result<(), Error> {
        let insides: Vec<&[u8]> = parts.filter_map(|part| part.get(1..part.len().checked_sub(1)?)).collect();
        self.line(&[&b"{"[..], &insides.join(&b','), b"}"].concat())
    }

    pub(crate) fn end_chain(&mut self, note: &str) -> Result<(), Error> {
        self.line(checkpoint_line(note).as_bytes())
    }

    /// Ends the last chain, and the export.
    pub(crate) fn finish(mut self, last: Checkpoint, signer: &Signer) -> Result<(), Error> {
        let export = Some(hex::encode(self.lines_digest.clone().finalize()));
        self.end_chain(&Checkpoint { export, ..last }.sign(signer))?;
        Ok(self.out.flush()?)
    }

    fn line(&mut self, line: &[u8]) -> Result<(), Error> {
        self.lines_digest.update(line);
        self.out.write_all(line)?;
        Ok(self.out.write_all(b"\n")?)
    }
}

fn checkpoint_line(note: &str) -> String {
    serde_json::json!({ "kind": "checkpoint", "checkpoint": note }).to_string()
}
