//! Writing records, and reading them back.

use std::ops::ControlFlow;

use rusqlite::OptionalExtension;

use super::Transaction;
use crate::Error;
use crate::log::record::{self, Detail, Draft, Record, Who};

/// A record's parts as the bytes that were hashed.
pub(crate) struct Raw {
    pub(crate) seq: u64,
    pub(crate) id: String,
    pub(crate) link: Option<String>,
    pub(crate) session: Option<u64>,
    pub(crate) header: String,
    pub(crate) who: Option<Vec<u8>>,
    pub(crate) detail: Option<Vec<u8>>,
}

impl Raw {
    pub(crate) fn parse(&self) -> Result<Record, Error> {
        Ok(Record {
            header: serde_json::from_str(&self.header)?,
            who: self.who.as_deref().map(serde_json::from_slice).transpose()?,
            detail: self.detail.as_deref().map(serde_json::from_slice).transpose()?,
        })
    }
}

impl Transaction<'_> {
    pub(super) fn append_record(&mut self, draft: Draft<'_>) -> Result<(), Error> {
        let Draft { mut header, who, event, verdict, subjects, notes, session, mut keep_until } = draft;
        let mut salt = || hex::encode(self.randomness.bytes::<16>());
        let who = serde_json::to_vec(&Who { who_salt: salt(), ..who })?;
        let detail = serde_json::to_vec(&Detail { detail_salt: salt(), event, verdict, subjects, notes })?;
        header.seq = self.tree.size() + 1;
        (header.who_digest, header.detail_digest) = (record::digest(&who), record::digest(&detail));
        let leaf = serde_json::to_string(&header)?;
        self.tree.push(leaf.as_bytes());

        // A review is given with no policy at hand, and is kept as long as what it reviews.
        if let Some(link) = header.link.as_ref().filter(|_| header.kind == record::Kind::Review) {
            let mut select = self
                .sql
                .prepare_cached("SELECT keep_until FROM records JOIN payloads USING (seq) WHERE id = ?")?;
            let seconds = select.query_one([link], |row| row.get(0)).optional()?.flatten();
            keep_until = seconds.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
        }
        let mut insert = self.sql.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?)")?;
        insert.execute((header.seq, &header.id, &header.link, session, leaf))?;
        let mut seal = |part: &[u8]| self.secrets.seal(part, &header.seq.to_be_bytes(), &mut self.randomness);
        let payload = (header.seq, keep_until.map(|time| time.as_second()), seal(&who)?, seal(&detail)?);
        self.sql.prepare_cached("INSERT INTO payloads VALUES (?, ?, ?, ?)")?.execute(payload)?;
        Ok(())
    }

    /// Visits the records that `tail`, which follows `WHERE`, selects.
    pub(crate) fn each_record(
        &self,
        tail: &str,
        value: impl rusqlite::ToSql,
        with_detail: bool,
        mut visit: impl FnMut(Raw) -> Result<ControlFlow<()>, Error>,
    ) -> Result<(), Error> {
        let detail = if with_detail { "detail" } else { "NULL" };
        let query = format!(
            "SELECT seq, id, link, session, header, who, {detail} FROM records LEFT JOIN payloads USING (seq) WHERE {tail}"
        );
        let mut select = self.sql.prepare_cached(&query)?;
        let mut rows = select.query([value])?;
        while let Some(row) = rows.next()? {
            let seq: u64 = row.get(0)?;
            let open = |column| -> Result<_, Error> {
                let opened = row
                    .get::<_, Option<Vec<u8>>>(column)?
                    .map(|sealed| self.secrets.open(&sealed, &seq.to_be_bytes()));
                opened.transpose().map_err(|_| Error::Tampered(format!("record {seq} was edited")))
            };
            let raw = Raw {
                seq,
                id: row.get(1)?,
                link: row.get(2)?,
                session: row.get(3)?,
                header: row.get(4)?,
                who: open(5)?,
                detail: open(6)?,
            };
            if visit(raw)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn records_where(
        &self,
        tail: &str,
        value: impl rusqlite::ToSql,
        with_detail: bool,
    ) -> Result<Vec<Record>, Error> {
        let mut records = Vec::new();
        self.each_record(tail, value, with_detail, |raw| {
            records.push(raw.parse()?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(records)
    }
}
