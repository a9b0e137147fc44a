//! Reading the log: one record, pages of them, or all in order.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolbooth_engine::{Decision, ReasonCode};

use crate::db::records::Raw;
use crate::db::scan::{Order, Scan};
use crate::db::{Transaction, sql};
use crate::log::record::{Header, Kind, Record, chain_and_seq};
use crate::{Error, Store};

const DEFAULT_PAGE: usize = 50;
const MAX_PAGE: usize = 1_000;
/// How many records' outcomes are looked up together.
const OUTCOMES_AT_ONCE: usize = 32;

/// Which records to read. Each condition that is set must hold.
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
    /// The code that decided.
    pub reason_code: Option<ReasonCode>,
    /// The rule that was cited.
    pub rule: Option<String>,
    /// The event's type.
    pub event_type: Option<String>,
    /// What the record is of.
    pub kind: Option<Kind>,
    /// The action of an administrative record.
    pub action: Option<String>,
    /// The earliest time.
    pub since: Option<Timestamp>,
    /// The first time that is too late.
    pub until: Option<Timestamp>,
    /// Only this many, the newest.
    pub limit: Option<usize>,
    /// Whether to read what events and verdicts said.
    pub with_detail: bool,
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

/// A part of what a search found.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// Newest first.
    pub records: Vec<(Record, Option<Outcome>)>,
    /// The cursor of the next page, if there is one. It is safe in a URL.
    pub next: Option<String>,
}

/// A record of which only as much is parsed as a replay needs.
pub struct Replayed<'a> {
    /// What was decided, and when.
    pub header: &'a Header,
    /// The event as JSON text, unless it was erased or there was none.
    pub event: Option<&'a [u8]>,
    /// The whole [`Detail`](crate::Detail) as JSON text, unless it was erased.
    pub detail: Option<&'a [u8]>,
    raw: &'a Raw,
}

impl Store {
    /// A page of the records that pass `filter`, newest first. Its `limit` is the size of a page: 50 unless
    /// set, and at most 1,000. `after` is the cursor that the page before gave.
    ///
    /// # Errors
    /// If that is no cursor, or the store does not answer.
    pub fn search(&self, filter: &Filter, after: Option<&str>) -> Result<Page, Error> {
        let resumed = after.map(|cursor| cursor.split('-').map(str::parse).collect::<Result<Vec<u64>, _>>());
        let resumed =
            resumed.transpose().map_err(|_| Error::BadRequest("this is not a search's cursor".into()))?;
        let size = filter.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE);
        let filter = Filter { limit: Some(size), ..filter.clone() };
        self.backend.read(|transaction| {
            let mut scan =
                Scan::new(transaction, &filter, Order::NewestFirst, |chain, all| match &resumed {
                    Some(places) => {
                        all.start
                            ..in_chain(places, chain).map_or(0, |place| all.end.min(place.saturating_add(1)))
                    }
                    None => all,
                })?;
            let records = with_outcomes(transaction, take(&mut scan, size)?)?;
            let next: Vec<String> = scan.upcoming()?.iter().map(u64::to_string).collect();
            Ok(Page { records, next: (!next.is_empty()).then(|| next.join("-")) })
        })
    }

    /// Visits the records that pass `filter`, oldest first, each with its outcome.
    ///
    /// # Errors
    /// If the store does not answer, or `visit` fails.
    pub fn list(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Record, Option<Outcome>) -> std::io::Result<()>,
    ) -> Result<(), Error> {
        self.backend.read(|transaction| {
            let mut scan = oldest_first(transaction, filter)?;
            loop {
                let records = with_outcomes(transaction, take(&mut scan, OUTCOMES_AT_ONCE)?)?;
                if records.is_empty() {
                    return Ok(());
                }
                records.into_iter().try_for_each(|(record, outcome)| visit(record, outcome))?;
            }
        })
    }

    /// Like [`Store::list`], without looking up outcomes.
    ///
    /// # Errors
    /// If the store does not answer, or `visit` fails.
    pub fn each_record(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Record) -> std::io::Result<()>,
    ) -> Result<(), Error> {
        self.each_raw(filter, |header, raw| Ok(visit(raw.parse_with(header)?)?))
    }

    /// Visits the records that pass `filter`, oldest first, each with its event, in constant memory.
    ///
    /// # Errors
    /// If the store does not answer, or `visit` fails.
    pub fn each_decision(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Replayed<'_>) -> std::io::Result<()>,
    ) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct OnlyEvent<'a> {
            #[serde(borrow)]
            event: Option<&'a RawValue>,
        }
        self.each_raw(&Filter { with_detail: true, ..filter.clone() }, |header, raw| {
            let detail: Option<OnlyEvent<'_>> =
                raw.detail.as_deref().map(serde_json::from_slice).transpose()?;
            let event = detail.and_then(|detail| detail.event).map(|event| event.get().as_bytes());
            Ok(visit(Replayed { header: &header, event, detail: raw.detail.as_deref(), raw })?)
        })
    }

    /// A whole record, its outcome, and the reviews, results and actions that link to it.
    ///
    /// # Errors
    /// If there is none with this id, or the store does not answer.
    pub fn record(&self, id: &str) -> Result<(Record, Option<Outcome>, Vec<Record>), Error> {
        self.backend.read(|transaction| {
            let wanted = [id.trim().into()];
            let found = transaction.records_where("id = ?1", &wanted, true)?;
            let found =
                with_outcomes(transaction, found.iter().map(Raw::parse).collect::<Result<_, _>>()?)?.pop();
            let (record, outcome) =
                found.ok_or_else(|| Error::NotFound { what: "record", id: id.to_owned() })?;
            let linked = transaction.records_where("link = ?1 ORDER BY time, place", &wanted, false)?;
            Ok((record, outcome, linked.iter().map(Raw::parse).collect::<Result<_, _>>()?))
        })
    }

    fn each_raw(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Header, &Raw) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.backend.read(|transaction| {
            let mut scan = oldest_first(transaction, filter)?;
            while let Some((header, raw)) = scan.next()? {
                visit(header, &raw)?;
            }
            Ok(())
        })
    }
}

impl Replayed<'_> {
    /// The whole record.
    ///
    /// # Errors
    /// If it cannot be read.
    pub fn record(&self) -> Result<Record, Error> {
        self.raw.parse_with(self.header.clone())
    }
}

impl Filter {
    /// The index has only short hashes, so each record that it finds is checked.
    pub(crate) fn passes(&self, header: &Header, raw: &Raw) -> Result<bool, Error> {
        let needs_who = [&self.session, &self.principal, &self.tool].iter().any(|wanted| wanted.is_some());
        let who = needs_who.then(|| raw.parse_who()).transpose()?.flatten().unwrap_or_default();
        let is = |wanted: &Option<String>, found: &Option<String>| wanted.is_none() || wanted == found;
        Ok(is(&self.session, &who.session)
            && is(&self.principal, &who.principal.map(|principal| principal.id))
            && is(&self.tool, &who.tool)
            && is(&self.rule, &header.policy_rule_cited)
            && is(&self.event_type, &header.event_type)
            && is(&self.action, &header.action)
            && self.decision.is_none_or(|decision| header.decision == Some(decision))
            && self.reason_code.is_none_or(|code| header.reason_code == Some(code))
            && self.kind.is_none_or(|kind| header.kind == kind)
            && self.since.is_none_or(|since| header.time >= since)
            && self.until.is_none_or(|until| header.time < until))
    }
}

/// With a limit, it first looks back to where the newest that many start.
fn oldest_first<'a>(transaction: &'a Transaction<'a>, filter: &'a Filter) -> Result<Scan<'a>, Error> {
    let mut left_out = Vec::new();
    if let Some(limit) = filter.limit {
        let headers = Filter { with_detail: false, ..filter.clone() };
        let mut back = Scan::new(transaction, &headers, Order::NewestFirst, |_, all| all)?;
        let mut count = 0;
        while count < limit && back.next()?.is_some() {
            count += 1;
        }
        left_out = back.upcoming()?;
    }
    Scan::new(transaction, filter, Order::OldestFirst, |chain, all| {
        in_chain(&left_out, chain).map_or(all.start, |place| place + 1)..all.end
    })
}

fn in_chain(places: &[u64], chain: u64) -> Option<u64> {
    places.iter().copied().find(|place| chain_and_seq(*place).0 == chain)
}

fn take(scan: &mut Scan<'_>, count: usize) -> Result<Vec<Record>, Error> {
    let found = std::iter::from_fn(|| scan.next().transpose()).take(count);
    found.map(|found| found.and_then(|(header, raw)| raw.parse_with(header))).collect()
}

fn with_outcomes(
    transaction: &Transaction<'_>,
    records: Vec<Record>,
) -> Result<Vec<(Record, Option<Outcome>)>, Error> {
    let may_run = |header: &Header| {
        header.event_type.as_deref() == Some("call") && header.decision == Some(Decision::Approved)
    };
    let calls = sql::values(
        records.iter().map(|record| &record.header).filter(|header| may_run(header)).map(|call| &call.id),
    );
    let read = |row: &dyn sql::Row| Ok(serde_json::from_str::<Header>(row.text(0)?)?);
    let mut results =
        transaction.sql.rows_for("SELECT header FROM records WHERE link {any}", &calls, read)?;
    // The first result stands, so it is the last to enter the map.
    results.sort_by_key(|result| std::cmp::Reverse(result.time));
    let succeeded: HashMap<String, bool> =
        results.into_iter().filter_map(|result| result.link.zip(result.ok)).collect();
    let outcome = |header: &Header| match succeeded.get(&header.id) {
        Some(true) => Outcome::Ok,
        Some(false) => Outcome::Failed,
        None => Outcome::Unknown,
    };
    let with_outcome = |record: Record| {
        let outcome = may_run(&record.header).then(|| outcome(&record.header));
        (record, outcome)
    };
    Ok(records.into_iter().map(with_outcome).collect())
}
