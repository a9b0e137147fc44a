//! Writing records with their index and counts, reading them back, and erasing their contents.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Transaction;
use super::sql::{self, BLOCKS, Lock, RECORDS, Row, Sql, Value};
use crate::Error;
use crate::log::index::{self, BLOCK, Summary};
use crate::log::record::{self, Detail, Draft, Header, Kind, Record, Who, chain_and_seq, to_hex};
use crate::statistics::Counts;

/// How many records are read at a time. A detail above 64 KiB is read by itself, so memory stays bounded.
pub(crate) const PAGE: usize = 256;
const COLUMNS: &str = "place, id, link, session, time, terms, header, who";
const SMALL_DETAIL: &str =
    "CASE WHEN length(detail) <= 65536 THEN detail END, CAST(length(detail) AS BIGINT)";

/// A record's parts as the bytes that were hashed, and the columns that it is found by.
pub(crate) struct Raw {
    pub(crate) place: u64,
    pub(crate) id: String,
    pub(crate) link: Option<String>,
    pub(crate) session: Option<u64>,
    pub(crate) time: i64,
    pub(crate) terms: Vec<u8>,
    pub(crate) header: String,
    pub(crate) who: Option<Vec<u8>>,
    pub(crate) detail: Option<Vec<u8>>,
    /// Whether the detail waits for [`Transaction::complete`].
    is_partial: bool,
}

/// The records of a transaction, encrypted and not yet written.
#[derive(Default)]
pub(super) struct Batch {
    records: Vec<(Raw, Option<i64>)>,
    counts: Counts,
}

impl Raw {
    pub(crate) fn parse(&self) -> Result<Record, Error> {
        self.parse_with(serde_json::from_str(&self.header)?)
    }

    pub(crate) fn parse_with(&self, header: Header) -> Result<Record, Error> {
        Ok(Record {
            header,
            who: self.parse_who()?,
            detail: self.detail.as_deref().map(serde_json::from_slice).transpose()?,
        })
    }

    pub(crate) fn parse_who(&self) -> Result<Option<Who>, Error> {
        Ok(self.who.as_deref().map(serde_json::from_slice).transpose()?)
    }
}

impl Transaction<'_> {
    pub(super) fn append_record(&mut self, draft: Draft<'_>) -> Result<(), Error> {
        let Draft { mut header, mut who, event, verdict, subjects, notes, session, keep_until } = draft;
        let mut keep_until = keep_until.map(|time| time.as_second());
        // A review or an action comes with no policy at hand, and is kept as long as what it is about.
        if let Some(link) = header.link.as_ref().filter(|_| header.kind != Kind::Decision) {
            let select = "SELECT keep_until FROM records WHERE id = ?1";
            keep_until =
                self.sql.rows(select, &[link.into()], |row| row.maybe(0, <dyn Row>::signed))?.pop().flatten();
        }
        let terms = index::terms_of(&header, Some(&who), self.secrets);
        who.who_salt = to_hex(&self.randomness.bytes::<16>());
        let detail_salt = to_hex(&self.randomness.bytes::<16>());
        let (who, detail) =
            (to_json(&who)?, to_json(&Detail { detail_salt, event, verdict, subjects, notes })?);
        (header.who_digest, header.detail_digest) =
            (record::digest(who.as_bytes()), record::digest(detail.as_bytes()));

        let chain = self.chain()?;
        let place = chain.next_place();
        (header.chain, header.seq) = chain_and_seq(place);
        let leaf = to_json(&header)?;
        chain.tree.push(leaf.as_bytes());
        self.new_records.counts.add(&header);
        let Header { id, link, time, .. } = header;
        let who = Some(self.seal(who.as_bytes(), &place.to_be_bytes())?);
        let detail = Some(self.seal(detail.as_bytes(), &place.to_be_bytes())?);
        let time = time.as_microsecond();
        let raw = Raw { place, id, link, session, time, terms, header: leaf, who, detail, is_partial: false };
        self.new_records.records.push((raw, keep_until));
        Ok(())
    }

    /// Writes what was appended, and returns whether there was any.
    pub(super) fn write_records(&mut self) -> Result<bool, Error> {
        let Batch { records, counts } = std::mem::take(&mut self.new_records);
        let Some((first, _)) = records.first() else { return Ok(false) };
        let values = records.iter().flat_map(|(raw, keep_until)| -> [Value<'_>; 10] {
            let Raw { place, id, link, session, time, terms, header, who, detail, .. } = raw;
            [
                place.into(),
                id.into(),
                link.as_ref().into(),
                (*session).into(),
                (*time).into(),
                (*keep_until).into(),
                terms.into(),
                header.into(),
                who.as_ref().into(),
                detail.as_ref().into(),
            ]
        });
        self.sql.insert(&RECORDS, "", &values.collect::<Vec<_>>())?;
        counts.write(self.sql, chain_and_seq(first.place).0)?;
        let mut ends_of_blocks = records.iter().map(|(raw, _)| raw.place).filter(|place| place % BLOCK == 0);
        ends_of_blocks.try_for_each(|last| write_summary(self.sql, block_of(last))).map(|()| true)
    }

    /// Visits the whole records at these places, in order.
    pub(crate) fn each_record(
        &self,
        places: RangeInclusive<u64>,
        mut visit: impl FnMut(Raw) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut next, last) = places.into_inner();
        loop {
            let page = self.page_of_records(next..=last, true)?;
            let Some(end) = page.last().map(|raw| raw.place) else { return Ok(()) };
            page.into_iter().try_for_each(|raw| visit(self.complete(raw)?))?;
            next = end + 1;
        }
    }

    /// The first records at these places, which may be partial.
    pub(crate) fn page_of_records(
        &self,
        places: RangeInclusive<u64>,
        with_detail: bool,
    ) -> Result<Vec<Raw>, Error> {
        let select = select("place BETWEEN ?1 AND ?2 ORDER BY place LIMIT ?3", with_detail);
        self.sql.rows(&select, &[places.start().into(), places.end().into(), PAGE.into()], |row| {
            self.open_record(row)
        })
    }

    /// The records at these places, in order, which may be partial.
    pub(crate) fn records_at(&self, places: &[u64], with_detail: bool) -> Result<Vec<Raw>, Error> {
        let select = select("place {any}", with_detail);
        let mut records = self.sql.rows_for(&select, &sql::values(places), |row| self.open_record(row))?;
        records.sort_unstable_by_key(|raw| raw.place);
        Ok(records)
    }

    pub(crate) fn records_where(
        &self,
        condition: &str,
        values: &[Value<'_>],
        with_detail: bool,
    ) -> Result<Vec<Raw>, Error> {
        let records = self.sql.rows(&select(condition, with_detail), values, |row| self.open_record(row))?;
        records.into_iter().map(|raw| self.complete(raw)).collect()
    }

    /// Adds a detail that was too large for its page.
    pub(crate) fn complete(&self, mut raw: Raw) -> Result<Raw, Error> {
        if std::mem::take(&mut raw.is_partial) {
            let open = |row: &dyn Row| self.open_part(row, 0, raw.place);
            let select = "SELECT detail FROM records WHERE place = ?1";
            raw.detail = self.sql.rows(select, &[raw.place.into()], open)?.pop().flatten();
        }
        Ok(raw)
    }

    /// Erases the detail of records, and with `who_too` who acted, in the index as well.
    pub(crate) fn erase_records(&mut self, places: &[u64], who_too: bool) -> Result<(), Error> {
        if !who_too {
            return self
                .sql
                .execute_for("UPDATE records SET detail = NULL WHERE place {any}", &sql::values(places));
        }
        let read = |row: &dyn Row| Ok((row.int(0)?, serde_json::from_str::<Header>(row.text(1)?)?));
        let select = "SELECT place, header FROM records WHERE place {any}";
        for (place, header) in self.sql.rows_for(select, &sql::values(places), read)? {
            let erase = "UPDATE records SET keep_until = NULL, who = NULL, detail = NULL, terms = ?1 WHERE place = ?2";
            self.sql
                .execute(erase, &[(&index::terms_of(&header, None, self.secrets)).into(), place.into()])?;
        }
        let blocks: BTreeSet<u64> = places.iter().map(|place| block_of(*place)).collect();
        blocks.into_iter().try_for_each(|first| write_summary(self.sql, first))
    }

    fn open_record(&self, row: &dyn Row) -> Result<Raw, Error> {
        let place = row.int(0)?;
        let detail = self.open_part(row, 8, place)?;
        Ok(Raw {
            place,
            id: row.text(1)?.to_owned(),
            link: row.maybe(2, <dyn Row>::text)?.map(str::to_owned),
            session: row.maybe(3, <dyn Row>::int)?,
            time: row.signed(4)?,
            terms: row.bytes(5)?.to_vec(),
            header: row.text(6)?.to_owned(),
            who: self.open_part(row, 7, place)?,
            is_partial: detail.is_none() && row.maybe(9, <dyn Row>::int)?.is_some(),
            detail,
        })
    }

    fn open_part(&self, row: &dyn Row, column: usize, place: u64) -> Result<Option<Vec<u8>>, Error> {
        let opened = row
            .maybe(column, <dyn Row>::bytes)?
            .map(|sealed| self.secrets.open(sealed, &place.to_be_bytes()));
        opened.transpose().map_err(|_| record::edited(place))
    }
}

/// The first place of the block that `place` is in.
pub(crate) fn block_of(place: u64) -> u64 {
    place.saturating_sub(1) / BLOCK * BLOCK + 1
}

/// The time and the terms of each record in the block that starts at `first`.
pub(crate) fn block_members(sql: &dyn Sql, first: u64) -> Result<Vec<(i64, Vec<u8>)>, Error> {
    let select = "SELECT time, terms FROM records WHERE place BETWEEN ?1 AND ?2 ORDER BY place";
    sql.rows(select, &[first.into(), (first + BLOCK - 1).into()], |row| {
        Ok((row.signed(0)?, row.bytes(1)?.to_vec()))
    })
}

/// Summarises a block, if it is full.
pub(crate) fn write_summary(sql: &dyn Sql, first: u64) -> Result<(), Error> {
    // One writer can fill a block while another erases in it. The second must see what the first did.
    sql.lock(&[Lock::of(&first.to_le_bytes())])?;
    let records = block_members(sql, first)?;
    if records.len() as u64 != BLOCK {
        return Ok(());
    }
    let Summary { earliest, latest, terms, members } = Summary::of(&records);
    sql.insert(
        &BLOCKS,
        "(first_place) DO UPDATE SET terms = excluded.terms, members = excluded.members",
        &[first.into(), earliest.into(), latest.into(), (&terms).into(), (&members).into()],
    )
}

/// The first summary that `condition` selects, and the place where its block starts.
pub(crate) fn summary_where(
    sql: &dyn Sql,
    condition: &str,
    values: &[Value<'_>],
) -> Result<Option<(u64, Summary)>, Error> {
    let select =
        format!("SELECT first_place, earliest, latest, terms, members FROM blocks WHERE {condition} LIMIT 1");
    let read = |row: &dyn Row| {
        let (terms, members) = (row.bytes(3)?.to_vec(), row.bytes(4)?.to_vec());
        Ok((row.int(0)?, Summary { earliest: row.signed(1)?, latest: row.signed(2)?, terms, members }))
    };
    Ok(sql.rows(&select, values, read)?.pop())
}

fn select(condition: &str, with_detail: bool) -> String {
    let detail = if with_detail { SMALL_DETAIL } else { "NULL, NULL" };
    format!("SELECT {COLUMNS}, {detail} FROM records WHERE {condition}")
}

/// With room for a usual record, so that it is not copied as it grows.
fn to_json(part: &impl serde::Serialize) -> Result<String, Error> {
    let mut bytes = Vec::with_capacity(1_024);
    serde_json::to_writer(&mut bytes, part)?;
    String::from_utf8(bytes).map_err(|_| sql::wrong_type())
}
