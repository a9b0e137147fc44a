//! State, tickets and appends as SQL.

use jiff::Timestamp;
use rusqlite::OptionalExtension;
use toolbooth_engine::Effects;
use toolbooth_engine::review::{Status, Ticket};
use toolbooth_engine::state::{Row, Scope, Stored, Write};

use super::Transaction;
use crate::log::record::Draft;
use crate::{Error, Tables};

pub(crate) type SessionId = [u8; 16];

impl Transaction<'_> {
    pub(crate) fn session_id(&self, session: &str) -> SessionId {
        self.pseudonym(&format!("session/{session}")).to_be_bytes()
    }

    pub(crate) fn read_row(&self, session: &SessionId, row: &Row) -> Result<Stored, Error> {
        let (session, key) = self.address(session, row);
        let mut select = self.sql.prepare_cached("SELECT value FROM state WHERE session = ? AND key = ?")?;
        Ok(match select.query_one((session, key), |found| found.get::<_, Option<Vec<u8>>>(0)).optional()? {
            None => Stored::Absent,
            Some(None) => Stored::Erased,
            Some(Some(sealed)) => Stored::Present(self.secrets.open(&sealed, &key)?),
        })
    }

    pub(crate) fn write_rows(&mut self, session: &SessionId, rows: &[Write]) -> Result<(), Error> {
        let mut put = self.sql.prepare_cached("INSERT OR REPLACE INTO state VALUES (?, ?, ?, ?)")?;
        let mut delete = self.sql.prepare_cached("DELETE FROM state WHERE session = ? AND key = ?")?;
        let mut addressed: Vec<_> =
            rows.iter().map(|(row, value)| (self.address(session, row), row.scope, value)).collect();
        // In key order, so that a large result touches each page once.
        addressed.sort_unstable_by_key(|(address, ..)| *address);
        for ((session, key), scope, value) in addressed {
            match value {
                Some(value) => put.execute((
                    session,
                    key,
                    scope == Scope::Personal,
                    self.secrets.seal(value, &key, &mut self.randomness)?,
                ))?,
                None => delete.execute((session, key))?,
            };
        }
        Ok(())
    }

    pub(crate) fn end_session(&self, session: &[u8]) -> Result<(), Error> {
        self.sql.prepare_cached("DELETE FROM state WHERE session = ?")?.execute([session])?;
        self.sql.prepare_cached("DELETE FROM sessions WHERE id = ?")?.execute([session])?;
        Ok(())
    }

    pub(crate) fn tickets_where(
        &self,
        condition: &str,
        value: impl rusqlite::ToSql,
    ) -> Result<Vec<Ticket>, Error> {
        let mut select = self
            .sql
            .prepare_cached(&format!("SELECT id, ticket FROM tickets WHERE {condition} ORDER BY +rowid"))?;
        let rows = select.query_map([value], |row| <(String, Vec<u8>)>::try_from(row))?;
        let open = |(id, sealed): (String, Vec<u8>)| {
            Ok(serde_json::from_slice(&self.secrets.open(&sealed, id.as_bytes())?)?)
        };
        rows.map(|row| open(row?)).collect()
    }

    /// The key is a hash of the session too, so a value cannot be moved to another.
    fn address<'s>(&self, session: &'s SessionId, row: &Row) -> (&'s [u8], [u8; 16]) {
        let session: &[u8] = if row.scope == Scope::Shared { &[] } else { session };
        (session, self.pseudonym(&format!("row/{}/{}", hex::encode(session), row.key)).to_be_bytes())
    }
}

impl Tables for Transaction<'_> {
    fn pseudonym(&self, text: &str) -> u128 {
        self.secrets.pseudonym(text)
    }

    fn read(&self, session: &str, row: &Row) -> Result<Stored, Error> {
        self.read_row(&self.session_id(session), row)
    }

    fn write(&mut self, session: &str, effects: &mut Effects, now: Timestamp) -> Result<Option<u64>, Error> {
        let session = self.session_id(session);
        if effects.starts_session {
            self.end_session(&session)?;
        }
        self.write_rows(&session, &effects.writes)?;
        let touch = "INSERT INTO sessions VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET last_seen = excluded.last_seen RETURNING first_seq";
        let values = (session, self.tree.size() + 1, now.as_second());
        Ok(Some(self.sql.prepare_cached(touch)?.query_one(values, |row| row.get(0))?))
    }

    fn ticket(&self, id: &str) -> Result<Option<Ticket>, Error> {
        Ok(self.tickets_where("id = ?", id)?.pop())
    }

    fn ticket_bound_to(&self, binding: &str) -> Result<Option<Ticket>, Error> {
        let ticket = self
            .tickets_where(
                "id = (SELECT ticket FROM bindings WHERE binding = ?)",
                self.pseudonym(binding).to_be_bytes(),
            )?
            .pop();
        // The index is not encrypted, so it is the ticket that has the last word on what it binds.
        Ok(ticket.filter(|ticket| ticket.binding.digests().any(|digest| digest == binding)))
    }

    fn tickets(&self, only_pending: bool) -> Result<Vec<Ticket>, Error> {
        if only_pending {
            self.tickets_where("open_until >= ?", Timestamp::now().as_second())
        } else {
            self.tickets_where("?", true)
        }
    }

    fn save_ticket(&mut self, ticket: &Ticket) -> Result<(), Error> {
        let sealed =
            self.secrets.seal(&serde_json::to_vec(ticket)?, ticket.id.as_bytes(), &mut self.randomness)?;
        let open_until = (ticket.status == Status::Pending)
            .then(|| ticket.expires_at.unwrap_or(Timestamp::MAX).as_second());
        let save = "INSERT INTO tickets VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET open_until = excluded.open_until, ticket = excluded.ticket";
        self.sql.prepare_cached(save)?.execute((&ticket.id, &ticket.record, open_until, sealed))?;
        let mut bind = self.sql.prepare_cached("INSERT OR REPLACE INTO bindings VALUES (?, ?)")?;
        for digest in ticket
            .binding
            .digests()
            .filter(|_| ticket.status == Status::Pending || ticket.status == Status::Approved)
        {
            bind.execute((self.pseudonym(digest).to_be_bytes(), &ticket.id))?;
        }
        Ok(())
    }

    fn keeps_log(&self) -> bool {
        true
    }

    fn append(&mut self, draft: Draft<'_>) -> Result<(), Error> {
        self.append_record(draft)
    }
}
