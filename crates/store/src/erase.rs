//! Finding a person's records, erasing them, and erasing what has grown old.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::ControlFlow;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use toolbooth_engine::scan::Mentions;
use toolbooth_engine::state::{Owner, SESSION_IDLE_LIMIT};

use crate::log::record::{Draft, Kind, Record};
use crate::sqlite::Transaction;
use crate::{Error, Store, Tables, sessions};

/// How much one sweep does, so that no decision waits long behind it.
const SWEPT_SESSIONS: usize = 16;
const SWEPT_RECORDS: usize = 1_000;

/// Whose records, or which, to erase.
#[derive(Clone, Debug)]
pub enum Selection {
    /// Those that touch this person: a value of a tool's `subject`, a principal's id, or an e-mail address.
    Subject(String),
    /// Those written before this time.
    Before(Timestamp),
}

/// What an erasure covers.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Erasure {
    /// How many records lose their contents.
    pub records: usize,
    /// How many sessions they belong to.
    pub sessions: usize,
}

/// The records to erase, each with whether its principal goes too, and their sessions.
#[derive(Default)]
struct Found {
    records: BTreeMap<u64, bool>,
    sessions: BTreeSet<u64>,
}

impl Store {
    /// Erases the contents of records, with their tickets and what their sessions remember. The log still
    /// verifies. With `is_dry_run` it only counts them.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn erase(
        &self,
        selection: &Selection,
        person: Option<&str>,
        is_dry_run: bool,
    ) -> Result<Erasure, Error> {
        let mut database = self.open(false)?;
        let found = database.read(|transaction| match selection {
            Selection::Subject(subject) => of_subject(transaction, subject),
            Selection::Before(time) => older_than(transaction, *time),
        })?;
        if !is_dry_run {
            database.write(|transaction| erase(transaction, &found, person))?;
            database.scrub()?;
        }
        Ok(Erasure { records: found.records.len(), sessions: found.sessions.len() })
    }

    /// Visits the records that touch this person, oldest first.
    ///
    /// # Errors
    /// If the store does not answer, or `visit` fails.
    pub fn records_of(
        &self,
        subject: &str,
        mut visit: impl FnMut(Record) -> std::io::Result<()>,
    ) -> Result<(), Error> {
        self.open(false)?.read(|transaction| {
            for seq in of_subject(transaction, subject)?.records.into_keys() {
                transaction.records_where("seq = ?", seq, true)?.into_iter().try_for_each(&mut visit)?;
            }
            Ok(())
        })
    }
}

/// Drops sessions that have ended and contents whose retention is over. Returns whether nothing is left to do.
pub(crate) fn sweep(transaction: &mut Transaction<'_>) -> Result<bool, Error> {
    let now = Timestamp::now().as_second();
    let mut select = transaction.sql.prepare_cached("SELECT id FROM sessions WHERE last_seen < ? LIMIT ?")?;
    let ended = select.query_map((now - SESSION_IDLE_LIMIT.as_secs(), SWEPT_SESSIONS), |row| row.get(0))?;
    let ended: Vec<Vec<u8>> = ended.collect::<Result<_, _>>()?;
    ended.iter().try_for_each(|session| transaction.end_session(session))?;

    let mut select =
        transaction.sql.prepare_cached("SELECT seq FROM payloads WHERE keep_until < ? LIMIT ?")?;
    let expired = select.query_map((now, SWEPT_RECORDS), |row| Ok((row.get(0)?, true)))?;
    let found = Found { records: expired.collect::<Result<_, _>>()?, ..Found::default() };
    erase(transaction, &found, None)?;
    Ok(ended.len() < SWEPT_SESSIONS && found.records.len() < SWEPT_RECORDS)
}

fn erase(transaction: &mut Transaction<'_>, found: &Found, person: Option<&str>) -> Result<(), Error> {
    if found.records.is_empty() {
        return Ok(());
    }
    let sql = transaction.sql;
    for (&seq, &principal_too) in &found.records {
        let change = if principal_too {
            "DELETE FROM payloads WHERE seq = ?"
        } else {
            "UPDATE payloads SET detail = NULL WHERE seq = ?"
        };
        sql.prepare_cached(change)?.execute([seq])?;
        for mut ticket in transaction.tickets_where("record = (SELECT id FROM records WHERE seq = ?)", seq)? {
            ticket.erase(principal_too);
            transaction.save_ticket(&ticket)?;
        }
    }
    let live = sql
        .prepare("SELECT id, first_seq FROM sessions")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<Vec<([u8; 16], u64)>, _>>();
    for (session, first_seq) in live?.into_iter().filter(|(_, first_seq)| found.sessions.contains(first_seq))
    {
        let owner = sessions::read::<Owner>(transaction, &session, &Owner::row())?;
        sql.execute("UPDATE state SET value = NULL WHERE session = ? AND is_personal", [session])?;
        if let Some(owner) = owner.filter(|_| found.records.get(&first_seq) != Some(&true)) {
            transaction.write_rows(&session, &[(Owner::row(), Some(serde_json::to_vec(&owner)?))])?;
        }
    }
    let mut draft = Draft::new(Kind::Erasure, person);
    draft.header.erased = runs(found.records.keys().copied());
    draft.header.erased_who =
        runs(found.records.iter().filter(|(_, principal_too)| **principal_too).map(|(seq, _)| *seq));
    transaction.append(draft)
}

fn older_than(transaction: &Transaction<'_>, time: Timestamp) -> Result<Found, Error> {
    let mut found = Found::default();
    transaction.each_record("? AND who IS NOT NULL ORDER BY seq", true, false, |raw| {
        let header = raw.parse()?.header;
        if header.time < time && header.kind != Kind::Erasure {
            found.records.insert(raw.seq, true);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(found)
}

/// A record touches a person if it is tagged with them, is theirs, or names them. In a session that did, so
/// does any untagged record that holds a personal value of those, and any untagged input or reply, since free
/// text can speak of someone without a value. A call, its review and its result go together.
fn of_subject(transaction: &Transaction<'_>, subject: &str) -> Result<Found, Error> {
    if subject.trim().is_empty() {
        return Err(Error::BadRequest("the subject is empty".into()));
    }
    let tag = toolbooth_engine::subject_tag(subject, |text| transaction.pseudonym(text));
    let named = Mentions::of_identifier(subject);
    let is_subject = |name: &String| name.trim().to_lowercase() == subject.trim().to_lowercase();
    let (mut found, mut values, mut calls) = (Found::default(), Mentions::default(), HashSet::new());
    transaction.each_record("? AND who IS NOT NULL ORDER BY seq", true, true, |raw| {
        let record = raw.parse()?;
        let names = record.who.iter().flat_map(|who| {
            who.principal.iter().map(|actor| &actor.id).chain(&who.session).chain(&who.trace_id)
        });
        let is_own = record.who.iter().flat_map(|who| &who.principal).any(|actor| is_subject(&actor.id))
            || names.into_iter().any(|name| named.occur_in(&name.as_str().into()));
        let is_tagged = record.detail.as_ref().is_some_and(|detail| detail.subjects.contains(&tag));
        if is_own || is_tagged || said(&record).any(|part| named.occur_in(part)) {
            found.records.insert(raw.seq, is_own);
            found.sessions.extend(raw.session);
            calls.insert(raw.link.unwrap_or(raw.id));
            said(&record).filter(|_| is_tagged).for_each(|part| values.add_personal_data(part));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    transaction.each_record(
        "? AND detail IS NOT NULL AND session IS NOT NULL",
        !found.sessions.is_empty(),
        true,
        |raw| {
            if raw.session.is_some_and(|session| found.sessions.contains(&session)) {
                let record = raw.parse()?;
                let is_text = matches!(record.header.event_type.as_deref(), Some("input" | "reply"));
                let is_untagged = record.detail.as_ref().is_some_and(|detail| detail.subjects.is_empty());
                if is_untagged && (is_text || said(&record).any(|part| values.occur_in(part))) {
                    calls.insert(raw.link.unwrap_or(raw.id));
                }
            }
            Ok(ControlFlow::Continue(()))
        },
    )?;
    let mut select = transaction.sql.prepare("SELECT seq FROM records JOIN payloads USING (seq) WHERE (id = ?1 OR link = ?1) AND detail IS NOT NULL")?;
    for call in calls {
        for seq in select.query_map([call], |row| row.get(0))? {
            found.records.entry(seq?).or_insert(false);
        }
    }
    Ok(found)
}

/// The parts of a record that carry what people and tools said.
fn said(record: &Record) -> impl Iterator<Item = &Value> {
    const KEYS: [&str; 7] =
        ["text", "arguments", "justification", "content", "attachments", "context", "principal"];
    let detail = record.detail.iter();
    let sides = detail.clone().flat_map(|detail| detail.event.iter().chain(&detail.verdict));
    sides
        .flat_map(|side| KEYS.iter().filter_map(|key| side.get(key)))
        .chain(detail.flat_map(|detail| detail.notes.values()))
}

fn runs(rising: impl Iterator<Item = u64>) -> Vec<(u64, u64)> {
    let mut runs: Vec<(u64, u64)> = Vec::new();
    for seq in rising {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == seq => *last = seq,
            _ => runs.push((seq, seq)),
        }
    }
    runs
}
