//! Exporting and verifying the log, and accepting a restored backup.

use std::io::Write;

use jiff::Timestamp;
use serde::Serialize;

use crate::backend::Tables;
use crate::db::Transaction;
use crate::db::chains::{self, Chain, Chains};
use crate::db::records::{self, Raw};
use crate::db::sql::Access;
use crate::erase::extend_runs;
use crate::log::checkpoint::{Checkpoint, PublicKey};
use crate::log::export::{Checker, Exporter, Verified};
use crate::log::index::{self, BLOCK, Summary};
use crate::log::record::{self, Draft, Kind, place};
use crate::{Error, Store, lock};

/// How a store stands that answers, and whose checkpoints are good.
#[derive(Clone, Debug, Serialize)]
pub struct Health {
    /// How many records the checkpoints cover.
    pub records: u64,
    /// When the last was signed, to the second.
    pub last_record_at: Option<Timestamp>,
    /// The key that signed them.
    pub public_key: String,
    /// How many tickets wait for a person.
    pub pending_tickets: u64,
}

/// What verifying passes by, in order.
enum Passed<'a> {
    Record(&'a Raw),
    /// The checkpoint of a chain that is not the last.
    Checkpoint(&'a str),
}

impl Store {
    /// Writes the whole log as JSON Lines that verify with the public key alone. What events and verdicts
    /// said is left out unless `with_detail`. A log that does not verify gets no last checkpoint.
    ///
    /// # Errors
    /// If the log does not verify, or `out` fails.
    pub fn export(&self, out: impl Write, with_detail: bool) -> Result<(), Error> {
        self.backend.read(|transaction| {
            let mut exporter = Exporter::new(out);
            let (_, last) = verify(transaction, |passed| match passed {
                Passed::Checkpoint(note) => exporter.end_chain(note),
                Passed::Record(Raw { header, who, detail, .. }) => {
                    let parts =
                        [Some(header.as_bytes()), who.as_deref(), detail.as_deref().filter(|_| with_detail)];
                    exporter.record(parts.into_iter().flatten())
                }
            })?;
            exporter.finish(last, &transaction.secrets.signer)
        })
    }

    /// Checks every record against the signed checkpoints, and those against each other and the head outside
    /// the database.
    ///
    /// # Errors
    /// On any edit, gap, reordering, cut end, missing chain or rolled-back store.
    pub fn verify(&self) -> Result<Verified, Error> {
        self.backend.read(|transaction| Ok(verify(transaction, |_| Ok(()))?.0))
    }

    /// A quick check that the store can decide: it answers, its checkpoints are signed and not behind the head,
    /// and it takes writes. It reads no record.
    ///
    /// # Errors
    /// With the reason why it cannot.
    pub fn health(&self) -> Result<Health, Error> {
        // A node that is not ready gets no events, so no commit would show that it can write again.
        if lock(&self.backend.failure).is_some() {
            self.commit(Vec::new());
            lock(&self.backend.failure).clone().map_or(Ok(()), |cause| Err(std::io::Error::other(cause)))?;
        }
        self.backend.read(|transaction| {
            let Chains { all, .. } = transaction.sound_chains()?;
            let pending = "SELECT count(*) FROM tickets WHERE open_until > ?1";
            let pending =
                transaction.sql.rows(pending, &[Timestamp::now().as_second().into()], |row| row.int(0))?;
            let last =
                all.iter().filter(|chain| chain.checkpoint.size > 0).map(|chain| chain.signed_at).max();
            Ok(Health {
                records: all.iter().map(|chain| chain.checkpoint.size).sum(),
                last_record_at: last.and_then(|second| Timestamp::from_second(second).ok()),
                public_key: transaction.secrets.signer.public.to_string(),
                pending_tickets: pending.into_iter().sum(),
            })
        })
    }

    /// The key that verifies this log and its exports.
    ///
    /// # Errors
    /// If the store cannot be opened.
    pub fn public_key(&self) -> Result<PublicKey, Error> {
        self.backend.read(|transaction| Ok(transaction.secrets.signer.public.clone()))
    }

    /// Accepts a store that is older than its signed head, as after restoring a backup, and records the loss.
    ///
    /// # Errors
    /// If the store is not behind its head, or does not answer.
    pub fn recover(&self, person: &str) -> Result<(), Error> {
        toolbooth_engine::review::check_reviewer(person, "")?;
        self.backend.write(Access::Recovery, false, |transaction| {
            let abandoned = transaction.chain()?.abandoned_head.take();
            let mut draft = Draft::new(Kind::Recovery, Some(person.trim()));
            draft.header.abandoned_head = Some(
                abandoned.ok_or_else(|| Error::BadRequest("the store agrees with its signed head".into()))?,
            );
            transaction.append(draft)
        })
    }
}

/// Returns the last chain's checkpoint too.
fn verify(
    transaction: &mut Transaction<'_>,
    mut pass: impl FnMut(Passed<'_>) -> Result<(), Error>,
) -> Result<(Verified, Checkpoint), Error> {
    let Chains { all, head, .. } = transaction.sound_chains()?;
    let (mut log, mut gone) = (Checker::default(), [Gone::default(), Gone::default()]);
    let mut chains = all.into_iter().peekable();
    // Reading one fails, since no place is negative.
    transaction.records_where("place < 0 LIMIT 1", &[], false)?;
    let mut start = 0;
    while let Some(Chain { note, checkpoint, .. }) = chains.next() {
        // Every place belongs to some chain's turn, so a record outside all chains is met too.
        let end = chains.peek().map_or(u64::MAX, |next| place(next.checkpoint.chain, 0));
        let mut block = Vec::new();
        transaction.each_record(start..=end, |raw| {
            let header = log.push(&raw.header, raw.who.as_deref(), raw.detail.as_deref())?;
            let terms = index::terms_of(&header, raw.parse_who()?.as_ref(), transaction.secrets);
            let columns = (header.place(), &header.id, &header.link, header.time.as_microsecond(), &terms);
            if columns != (raw.place, &raw.id, &raw.link, raw.time, &raw.terms) {
                return Err(record::edited(header.place()));
            }
            let [who, detail] = &mut gone;
            who.note(raw.place, raw.who.is_none(), &header.erased_who);
            detail.note(raw.place, raw.detail.is_none(), &header.erased);
            if let Some(head) = head.as_ref().filter(|head| place(head.chain, head.size) == raw.place)
                && head.root != log.tree.root()
            {
                return Err(chains::rolled_back(head.chain, checkpoint.size, head.size));
            }
            block.push((raw.time, terms));
            if block.len() as u64 == BLOCK {
                check_summary(transaction, raw.place, &Summary::of(&std::mem::take(&mut block)))?;
            }
            pass(Passed::Record(&raw))
        })?;
        log.end_chain(&note, &transaction.secrets.signer.public)?;
        if chains.peek().is_none() {
            return match gone.into_iter().filter_map(Gone::first_unexplained).min() {
                Some(place) => Err(Error::Tampered(format!(
                    "the contents of {} are gone, and no erasure is on record",
                    record::describe(place)
                ))),
                None => Ok((log.verified, checkpoint)),
            };
        }
        pass(Passed::Checkpoint(&note))?;
        start = end + 1;
    }
    Err(chains::altered())
}

/// An edited index would hide records from searches.
fn check_summary(transaction: &Transaction<'_>, last: u64, expected: &Summary) -> Result<(), Error> {
    let stored =
        records::summary_where(transaction.sql, "first_place = ?1", &[records::block_of(last).into()])?;
    if stored.is_some_and(|(_, stored)| stored == *expected) {
        return Ok(());
    }
    Err(Error::Tampered(format!("the index up to {} was edited", record::describe(last))))
}

/// The runs of records that lack one of their parts, and those that erasures account for.
#[derive(Default)]
struct Gone {
    missing: Vec<(u64, u64)>,
    erased: Vec<(u64, u64)>,
}

impl Gone {
    fn note(&mut self, place: u64, is_missing: bool, erased: &[(u64, u64)]) {
        is_missing.then_some((place, place)).into_iter().for_each(|run| extend_runs(&mut self.missing, run));
        erased.iter().for_each(|run| extend_runs(&mut self.erased, *run));
    }

    fn first_unexplained(mut self) -> Option<u64> {
        self.erased.sort_unstable();
        let mut erased = Vec::new();
        self.erased.into_iter().for_each(|run| extend_runs(&mut erased, run));
        self.missing.into_iter().find_map(|(first, last)| {
            let before = erased.partition_point(|(start, _)| *start <= first).checked_sub(1);
            let end =
                before.and_then(|index| erased.get(index)).map(|(_, end)| *end).filter(|end| *end >= first);
            end.map_or(Some(first), |end| (end < last).then(|| end + 1))
        })
    }
}
