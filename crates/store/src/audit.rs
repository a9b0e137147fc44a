//! Reading, exporting and verifying the log.

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::ControlFlow;

use jiff::Timestamp;
use serde::Serialize;
use toolbooth_engine::Decision;

use crate::log::checkpoint::{Checkpoint, PublicKey};
use crate::log::export::{Chain, Exporter, Verified};
use crate::log::record::{Draft, Kind, Record};
use crate::sqlite::records::Raw;
use crate::sqlite::{self, Database, Transaction};
use crate::{Error, Store, Tables};

/// Which records to list. Each condition that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The session's name.
    pub session: Option<String>,
    /// The principal's id.
    pub principal: Option<String>,
    /// The tool.
    pub tool: Option<String>,
    /// The decision.
    pub decision: Option<Decision>,
    /// The earliest time.
    pub since: Option<Timestamp>,
    /// Only this many, the newest.
    pub limit: Option<usize>,
}

/// What became of an approved call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Its result came, and it succeeded.
    Ok,
    /// Its result came, and it failed.
    Failed,
    /// No result came. It may or may not have run, and is never run again.
    Unknown,
}

impl Store {
    /// Visits the records that pass `filter`, oldest first, without their detail.
    ///
    /// # Errors
    /// If the store does not answer, or `visit` fails.
    pub fn list(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Record, Option<Outcome>) -> std::io::Result<()>,
    ) -> Result<(), Error> {
        self.open(false)?.read(|transaction| {
            let mut first = 0;
            if let Some(mut wanted) = filter.limit {
                first = i64::MAX.unsigned_abs();
                transaction.each_record("? ORDER BY seq DESC", wanted > 0, false, |raw| {
                    first = raw.seq;
                    wanted -= usize::from(filter.passes(&raw.parse()?));
                    Ok(if wanted == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
                })?;
            }
            transaction.each_record("seq >= ? ORDER BY seq", first, false, |raw| {
                let record = raw.parse()?;
                if filter.passes(&record) {
                    let outcome = outcome(transaction, &record)?;
                    visit(record, outcome)?;
                }
                Ok(ControlFlow::Continue(()))
            })
        })
    }

    /// A whole record, its outcome, and the reviews and results that link to it.
    ///
    /// # Errors
    /// If there is none with this id, or the store does not answer.
    pub fn record(&self, id: &str) -> Result<(Record, Option<Outcome>, Vec<Record>), Error> {
        self.open(false)?.read(|transaction| {
            let record = transaction.records_where("id = ?", id.trim(), true)?.pop();
            let record = record.ok_or_else(|| Error::NotFound { what: "record", id: id.to_owned() })?;
            let linked = transaction.records_where("link = ? ORDER BY seq", &record.header.id, false)?;
            let outcome = outcome(transaction, &record)?;
            Ok((record, outcome, linked))
        })
    }

    /// Writes the whole log as JSON Lines that verify with the public key alone. What events and verdicts
    /// said is left out unless `with_detail`. A log that does not verify gets no checkpoint.
    ///
    /// # Errors
    /// If the log does not verify, or `out` fails.
    pub fn export(&self, out: impl Write, with_detail: bool) -> Result<(), Error> {
        let mut database = self.open(false)?;
        let mut exporter = Exporter::new(out);
        let chain = verify(&mut database, |raw| {
            let parts = [
                Some(raw.header.as_bytes()),
                raw.who.as_deref(),
                raw.detail.as_deref().filter(|_| with_detail),
            ];
            exporter.record(parts.into_iter().flatten())
        })?;
        database.read(|transaction| exporter.finish(&chain.tree, &transaction.secrets.signing))
    }

    /// Checks every record against the signed checkpoint, and that against the head outside the database.
    ///
    /// # Errors
    /// On any edit, gap, reordering, cut end or rolled-back store.
    pub fn verify(&self) -> Result<Verified, Error> {
        verify(&mut self.open(false)?, |_| Ok(())).map(|chain| chain.verified)
    }

    /// The key that verifies this log and its exports.
    ///
    /// # Errors
    /// If the store cannot be opened.
    pub fn public_key(&self) -> Result<PublicKey, Error> {
        Ok(self.open(false)?.public_key())
    }

    /// Accepts a store that is older than its signed head, as after restoring a backup, and records the loss.
    ///
    /// # Errors
    /// If the store is not behind its head, or does not answer.
    pub fn recover(&self, person: &str) -> Result<(), Error> {
        toolbooth_engine::review::check_reviewer(person, "")?;
        self.open(false)?.write_over_head(true, |transaction, abandoned| {
            let mut draft = Draft::new(Kind::Recovery, Some(person.trim()));
            draft.header.abandoned_head = Some(
                abandoned.ok_or_else(|| Error::BadRequest("the store agrees with its signed head".into()))?,
            );
            transaction.append(draft)
        })
    }
}

impl Filter {
    fn passes(&self, Record { header, who, .. }: &Record) -> bool {
        let who = who.as_ref();
        let is =
            |wanted: &Option<String>, found: Option<&String>| wanted.is_none() || wanted.as_ref() == found;
        is(&self.session, who.and_then(|who| who.session.as_ref()))
            && is(&self.principal, who.and_then(|who| Some(&who.principal.as_ref()?.id)))
            && is(&self.tool, who.and_then(|who| who.tool.as_ref()))
            && self.decision.is_none_or(|decision| header.decision == Some(decision))
            && self.since.is_none_or(|since| header.time >= since)
    }
}

fn outcome(transaction: &Transaction<'_>, Record { header, .. }: &Record) -> Result<Option<Outcome>, Error> {
    if header.event_type.as_deref() != Some("call") || header.decision != Some(Decision::Approved) {
        return Ok(None);
    }
    let results = transaction.records_where("link = ? ORDER BY seq", &header.id, false)?;
    Ok(Some(match results.iter().find_map(|result| result.header.ok) {
        Some(true) => Outcome::Ok,
        Some(false) => Outcome::Failed,
        None => Outcome::Unknown,
    }))
}

fn verify(database: &mut Database, mut visit: impl FnMut(&Raw) -> Result<(), Error>) -> Result<Chain, Error> {
    // The head is read first: it follows the database, so it can then only be older than our view.
    let (head, key) = (database.head()?, database.public_key());
    database.read(|transaction| {
        let mut chain = Chain::default();
        let mut includes_head = head == Checkpoint::of(&chain.tree);
        // The records whose `who` and whose `detail` is gone, until an erasure accounts for it.
        let mut missing = [BTreeSet::new(), BTreeSet::new()];
        transaction.each_record("? ORDER BY seq", true, true, |raw| {
            let header = chain.push(&raw.header, raw.who.as_deref(), raw.detail.as_deref())?;
            if (raw.seq, &raw.id, &raw.link) != (header.seq, &header.id, &header.link) {
                return Err(Error::Tampered(format!("record {} was edited", header.seq)));
            }
            for (missing, (part, erased)) in
                missing.iter_mut().zip([(&raw.who, &header.erased_who), (&raw.detail, &header.erased)])
            {
                missing.extend(part.is_none().then_some(raw.seq));
                erased.iter().for_each(|&(first, last)| {
                    missing.extract_if(first..=last.max(first), |_| true).for_each(drop)
                });
            }
            includes_head |= raw.seq == head.size && head.root == chain.tree.root();
            visit(&raw).map(ControlFlow::Continue)
        })?;
        let (note, subtrees) = sqlite::stored_tree(transaction.sql)?;
        chain.check(&note, &key)?;
        if subtrees != chain.tree.as_bytes() {
            return Err(Error::Tampered("the log's tree was edited".into()));
        } else if let Some(seq) = missing.iter().flatten().min() {
            return Err(Error::Tampered(format!(
                "the contents of record {seq} are gone, and no erasure is on record"
            )));
        }
        if includes_head { Ok(chain) } else { Err(sqlite::rolled_back(&head, chain.tree.size())) }
    })
}
