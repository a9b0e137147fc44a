//! Finding a person's records, erasing them, and erasing what has grown old.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use toolbooth_engine::scan::Mentions;

use crate::backend::Tables;
use crate::db::Transaction;
use crate::db::sql::{self, Access, Lock};
use crate::log::record::{Draft, Header, Kind, Record};
use crate::{Error, Store};

/// How much one transaction drops, so that no decision waits long behind it.
const SWEPT_SESSIONS: usize = 64;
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
        let mut erasure = Erasure { records: 0, sessions: 0 };
        let mut erase_all = |found: Found| {
            erasure.records += found.records.len();
            erasure.sessions += found.sessions.len();
            if is_dry_run {
                return Ok(());
            }
            self.backend.write(Access::Exclusive, false, |transaction| erase(transaction, &found, person))
        };
        match selection {
            Selection::Subject(subject) => {
                erase_all(self.backend.read(|transaction| of_subject(transaction, subject))?)?;
            }
            Selection::Before(time) => {
                let mut after = Some(0);
                while let Some(place) = after {
                    let (found, last) =
                        self.backend.read(|transaction| older_than(transaction, *time, place))?;
                    erase_all(found)?;
                    after = last;
                }
            }
        }
        if !is_dry_run {
            crate::db::Database::open(self.backend.source()?, false)?.sql.scrub()?;
        }
        Ok(erasure)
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
        self.backend.read(|transaction| {
            let places: Vec<u64> = of_subject(transaction, subject)?.records.into_keys().collect();
            let times = "SELECT time, place FROM records WHERE place {any}";
            let mut order = transaction
                .sql
                .rows_for(times, &sql::values(&places), |row| Ok((row.signed(0)?, row.int(1)?)))?;
            order.sort_unstable();
            for (_, place) in order {
                for raw in transaction.records_where("place = ?1", &[place.into()], true)? {
                    visit(raw.parse()?)?;
                }
            }
            Ok(())
        })
    }
}

/// Drops sessions that have ended, and documents and contents whose time is over. Returns whether that was all.
pub(crate) fn sweep(transaction: &mut Transaction<'_>) -> Result<bool, Error> {
    let (sql, now) = (transaction.sql, Timestamp::now().as_second());
    sql.lock(&[Lock::SWEEP])?;
    let ended = "SELECT id FROM sessions WHERE ends_by < ?1 LIMIT ?2";
    let ended = sql.rows(ended, &[now.into(), SWEPT_SESSIONS.into()], |row| row.array(0))?;
    transaction.drop_sessions_if_ended(&ended, now)?;

    let share = [now.into(), SWEPT_RECORDS.into()];
    let lapsed = sql
        .rows("SELECT id FROM documents WHERE expires_at < ?1 LIMIT ?2", &share, |row| row.array::<24>(0))?;
    for id in &lapsed {
        sql.execute("DELETE FROM documents WHERE id = ?1 AND expires_at < ?2", &[id.into(), now.into()])?;
    }

    let expired = "SELECT place FROM records WHERE keep_until < ?1 ORDER BY keep_until LIMIT ?2";
    let records = sql.rows(expired, &share, |row| Ok((row.int(0)?, true)))?.into_iter().collect();
    let found = Found { records, ..Found::default() };
    erase(transaction, &found, None)?;
    Ok(ended.len() < SWEPT_SESSIONS && lapsed.len().max(found.records.len()) < SWEPT_RECORDS)
}

fn erase(transaction: &mut Transaction<'_>, found: &Found, person: Option<&str>) -> Result<(), Error> {
    if found.records.is_empty() {
        return Ok(());
    }
    for principal_too in [false, true] {
        let places: Vec<u64> =
            found.records.iter().filter(|(_, too)| **too == principal_too).map(|(place, _)| *place).collect();
        for mut ticket in transaction.tickets_of_records(&places)? {
            ticket.erase(principal_too);
            transaction.save_ticket(&ticket, false)?;
        }
        transaction.erase_records(&places, principal_too)?;
    }
    if !found.sessions.is_empty() {
        let live = "SELECT id, first_place FROM sessions WHERE first_place IS NOT NULL";
        for (session, first) in transaction.sql.rows(live, &[], |row| Ok((row.array(0)?, row.int(1)?)))? {
            if found.sessions.contains(&first) {
                transaction.erase_session(session, found.records.get(&first) == Some(&true))?;
            }
        }
    }
    let mut draft = Draft::new(Kind::Erasure, person);
    draft.header.erased = runs(found.records.keys().copied());
    draft.header.erased_who =
        runs(found.records.iter().filter(|(_, principal_too)| **principal_too).map(|(place, _)| *place));
    transaction.append(draft)
}

/// The next few old records after a place, and the place to go on from.
fn older_than(
    transaction: &Transaction<'_>,
    time: Timestamp,
    after: u64,
) -> Result<(Found, Option<u64>), Error> {
    let old = "SELECT place, header FROM records WHERE place > ?1 AND time <= ?2 AND who IS NOT NULL ORDER BY place LIMIT ?3";
    let values = [after.into(), time.as_microsecond().into(), SWEPT_RECORDS.into()];
    let old = transaction
        .sql
        .rows(old, &values, |row| Ok((row.int(0)?, serde_json::from_str::<Header>(row.text(1)?)?)))?;
    let erasable = old.iter().filter(|(_, header)| header.time < time && header.kind != Kind::Erasure);
    let found = Found { records: erasable.map(|(place, _)| (*place, true)).collect(), ..Found::default() };
    Ok((found, old.last().map(|(place, _)| *place)))
}

/// A record touches a person if it is tagged with them, is theirs, or names them. In a session that did, so
/// does any untagged record that holds a personal value of those, and any untagged input or reply, since free
/// text can speak of someone without a value. A call, its review and its result go together.
fn of_subject(transaction: &Transaction<'_>, subject: &str) -> Result<Found, Error> {
    if subject.trim().is_empty() {
        return Err(Error::BadRequest("the subject is empty".into()));
    }
    let tag = toolbooth_engine::subject_tag(subject, |text| transaction.secrets.pseudonym(text));
    let named = Mentions::of_identifier(subject);
    let is_subject = |name: &String| name.trim().to_lowercase() == subject.trim().to_lowercase();
    let (mut found, mut values, mut calls) = (Found::default(), Mentions::default(), HashSet::new());
    transaction.each_record(0..=u64::MAX, |raw| {
        let record = raw.parse()?;
        let names = record.who.iter().flat_map(|who| {
            who.principal.iter().map(|actor| &actor.id).chain(&who.session).chain(&who.trace_id)
        });
        let is_own = record.who.iter().flat_map(|who| &who.principal).any(|actor| is_subject(&actor.id))
            || names.into_iter().any(|name| named.occur_in(&name.as_str().into()));
        let is_tagged = record.detail.as_ref().is_some_and(|detail| detail.subjects.contains(&tag));
        if is_own || is_tagged || said(&record).any(|part| named.occur_in(part)) {
            found.records.insert(raw.place, is_own);
            found.sessions.extend(raw.session);
            calls.insert(raw.link.unwrap_or(raw.id));
            said(&record).filter(|_| is_tagged).for_each(|part| values.add_personal_data(part));
        }
        Ok(())
    })?;
    if !found.sessions.is_empty() {
        transaction.each_record(0..=u64::MAX, |raw| {
            if raw.session.is_some_and(|session| found.sessions.contains(&session)) {
                let record = raw.parse()?;
                let is_text = matches!(record.header.event_type.as_deref(), Some("input" | "reply"));
                let is_untagged = record.detail.as_ref().is_some_and(|detail| detail.subjects.is_empty());
                if is_untagged && (is_text || said(&record).any(|part| values.occur_in(part))) {
                    calls.insert(raw.link.unwrap_or(raw.id));
                }
            }
            Ok(())
        })?;
    }
    let mut next: Vec<String> = calls.iter().cloned().collect();
    while let Some(call) = next.pop() {
        let kin = "SELECT place, id FROM records WHERE (id = ?1 OR link = ?1) AND detail IS NOT NULL";
        for (place, id) in
            transaction.sql.rows(kin, &[(&call).into()], |row| Ok((row.int(0)?, row.text(1)?.to_owned())))?
        {
            found.records.entry(place).or_insert(false);
            next.extend(calls.insert(id.clone()).then_some(id));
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
    let mut runs = Vec::new();
    rising.for_each(|place| extend_runs(&mut runs, (place, place)));
    runs
}

/// Adds a run that starts no earlier than the last, joining them if they meet.
pub(crate) fn extend_runs(runs: &mut Vec<(u64, u64)>, (first, last): (u64, u64)) {
    match runs.last_mut() {
        Some((start, end)) if (*start..=end.saturating_add(1)).contains(&first) => *end = last.max(*end),
        _ => runs.push((first, last)),
    }
}
