//! The store over any SQL database: one connection, and the transaction around every read and change.

pub(crate) mod chains;
mod documents;
mod recent;
pub(crate) mod records;
pub(crate) mod scan;
pub(crate) mod sql;
mod state;
mod tickets;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use toolbooth_engine::Effects;
use toolbooth_engine::review::Ticket;
use toolbooth_engine::state::{Row, Stored};

use crate::backend::{Tables, Tickets};
use crate::files::Files;
use crate::log::record::Draft;
use crate::secrets::{Randomness, Secrets};
use crate::watch::Changes;
use crate::{Error, Keep, head, postgres, sqlite};
use sql::{Access, Sql};
pub(crate) use state::SessionId;

/// The format that this version writes.
pub(crate) const FORMAT: i32 = 2;
/// How long a writer waits for another before its events are denied.
pub(crate) const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

/// All that is needed to open a store.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) location: Location,
    pub(crate) files: Files,
}

#[derive(Clone)]
pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres(Box<postgres::Url>),
}

pub(crate) struct Database {
    pub(crate) sql: Box<dyn Sql>,
    secrets: Secrets,
    files: Files,
    trusted: chains::Trusted,
    /// Whether the store has counters from format 1, which keep the addresses that they had.
    has_scattered_counters: bool,
}

/// One transaction. Most changes are gathered in memory, and written together when it commits.
pub(crate) struct Transaction<'a> {
    pub(crate) sql: &'a dyn Sql,
    pub(crate) secrets: &'a Secrets,
    pub(crate) files: &'a Files,
    access: Access,
    trusted: &'a mut chains::Trusted,
    randomness: Randomness,
    /// The chain that it appends to, once it has taken one.
    chain: Option<chains::Claimed>,
    new_records: records::Batch,
    state: state::State,
    bindings: tickets::Bindings,
    /// Whether reads are only noted, to be fetched together.
    is_rehearsing: bool,
    changes: Changes,
}

/// What is left to do when a transaction has committed.
pub(crate) struct Written {
    journal: Option<Arc<File>>,
    /// The checkpoint that it signed.
    note: Option<String>,
    is_recovery: bool,
    pub(crate) changes: Changes,
    /// Whether it is the first on its chain in this minute.
    pub(crate) starts_minute: bool,
}

impl Database {
    pub(crate) fn open(Source { location, files }: &Source, may_create: bool) -> Result<Self, Error> {
        let sql: Box<dyn Sql> = match location {
            Location::Sqlite(path) => Box::new(sqlite::open(path, files, may_create)?),
            Location::Postgres(url) => Box::new(postgres::format::open(url, files, may_create)?),
        };
        let about = "SELECT checkpoint, (SELECT value FROM meta WHERE name = 'scattered_counters') FROM chains ORDER BY chain LIMIT 1";
        let about = sql.rows(about, &[], |row| Ok((row.text(0)?.to_owned(), row.int(1)? > 0)))?.pop();
        let (note, has_scattered_counters) = about.ok_or_else(chains::altered)?;
        let secrets = Secrets::for_checkpoint(&files.read_keys()?, &note).ok_or_else(|| {
            Error::Tampered(format!(
                "the log's checkpoint was altered, or {} is another store's key, or from before a rotation",
                files.key.display()
            ))
        })?;
        Ok(Self { sql, secrets, files: files.clone(), trusted: Vec::new(), has_scattered_counters })
    }

    /// Whether the connection still works, and the store still has the key that it had.
    pub(crate) fn is_current(&self) -> bool {
        let is_ours = |row: &dyn sql::Row| Ok(self.secrets.signer.public.is_named_in(row.text(0)?));
        self.sql
            .rows("SELECT checkpoint FROM chains WHERE chain = 0", &[], is_ours)
            .is_ok_and(|is| is == [true])
    }

    pub(crate) fn read<T>(
        &mut self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let value = work(&mut self.begin(Access::Read)?);
        let ended = self.sql.rollback();
        value.and_then(|value| ended.map(|()| value))
    }

    /// Runs `work`, signs what it appended, and commits.
    pub(crate) fn write<T>(
        &mut self,
        access: Access,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<(T, Written), Error> {
        let mut transaction = self.begin(access)?;
        match work(&mut transaction) {
            Ok(value) => transaction.commit().map(|written| (value, written)),
            Err(error) if error.is_refusal() => transaction.sql.rollback().and(Err(error)),
            // The connection is closed after any other error, which rolls back too.
            Err(error) => Err(error),
        }
    }

    fn begin(&mut self, access: Access) -> Result<Transaction<'_>, Error> {
        let randomness = Randomness::new()?;
        self.sql.begin(access)?;
        Ok(Transaction {
            sql: &*self.sql,
            secrets: &self.secrets,
            files: &self.files,
            access,
            trusted: &mut self.trusted,
            randomness,
            chain: None,
            new_records: records::Batch::default(),
            state: state::State::new(self.has_scattered_counters),
            bindings: tickets::Bindings::default(),
            is_rehearsing: false,
            changes: Changes::default(),
        })
    }
}

impl Transaction<'_> {
    /// Has the commit wait for the disk, after a change that was made directly.
    pub(crate) fn note_change(&mut self) {
        self.state.has_changed = true;
    }

    fn commit(mut self) -> Result<Written, Error> {
        let has_changed = self.write_state()? || self.changes != Changes::default();
        let starts_minute = self.chain.as_ref().is_some_and(chains::Claimed::starts_minute);
        let note = if self.write_records()? { Some(self.sign_chain()?) } else { None };
        let journal = self.sql.commit(self.changes)?.filter(|_| has_changed || note.is_some());
        Ok(Written {
            journal,
            note,
            is_recovery: self.access == Access::Recovery,
            changes: self.changes,
            starts_minute,
        })
    }

    /// Readers lock nothing.
    fn lock(&self, locks: &[sql::Lock]) -> Result<(), Error> {
        if self.access == Access::Write && !locks.is_empty() { self.sql.lock(locks) } else { Ok(()) }
    }

    fn seal(&mut self, plain: &[u8], place: &[u8]) -> Result<Vec<u8>, Error> {
        self.secrets.seal(plain, place, &mut self.randomness)
    }
}

impl Written {
    pub(crate) fn make_durable(&self, files: &Files) -> Result<(), Error> {
        self.journal.iter().try_for_each(|journal| journal.sync_data())?;
        let advanced =
            self.note.iter().try_for_each(|note| head::advance(&files.head, note, self.is_recovery));
        // The records are safe, so the verdicts stand. A head that lags is caught up by the next commit.
        if self.is_recovery { advanced } else { Ok(()) }
    }
}

impl Tables for Transaction<'_> {
    fn naming_key(&self) -> [u8; 32] {
        self.secrets.naming
    }

    fn keeps_log(&self) -> bool {
        true
    }

    fn hold(&mut self, sessions: &[&str]) -> Result<(), Error> {
        let ids: Vec<_> = sessions.iter().map(|name| self.session_id(name)).collect();
        self.load_sessions(&ids)?;
        self.chain().map(drop)
    }

    fn prefetch(&mut self, rehearse: &dyn Fn(&mut dyn Tables)) -> Result<(), Error> {
        if !self.sql.is_server() {
            return Ok(());
        }
        self.is_rehearsing = true;
        rehearse(self);
        self.is_rehearsing = false;
        self.fetch_wanted_bindings()?;
        self.fetch_wanted_rows()
    }

    fn read(&mut self, session: &str, row: &Row) -> Result<Stored, Error> {
        let session = self.session_id(session);
        self.read_row(session, row)
    }

    fn write(&mut self, session: &str, effects: &mut Effects, now: Timestamp) -> Result<Option<u64>, Error> {
        let session = self.session_id(session);
        if effects.starts_session {
            self.restart_session(session)?;
        }
        effects.writes.drain(..).try_for_each(|(row, value)| self.write_row(session, &row, value))?;
        let place = self.chain()?.next_place();
        self.touch_session(session, Some(place), now)
    }

    fn append(&mut self, draft: Draft<'_>) -> Result<(), Error> {
        self.append_record(draft)
    }

    fn ticket(&mut self, id: &str) -> Result<Option<Ticket>, Error> {
        self.ticket_with_id(id)
    }

    fn ticket_bound_to(&mut self, binding: &str) -> Result<Option<Ticket>, Error> {
        self.ticket_with_binding(binding)
    }

    fn tickets(&mut self, which: Tickets) -> Result<Vec<(u64, Ticket)>, Error> {
        self.list_tickets(which)
    }

    fn save_ticket(&mut self, ticket: &Ticket, may_be_new: bool) -> Result<(), Error> {
        self.write_ticket(ticket, may_be_new)
    }

    fn document(&mut self, kind: &str, key: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.read_documents(kind, Some(key))?.pop().map(|(_, value)| value))
    }

    fn documents(&mut self, kind: &str) -> Result<Vec<(String, Vec<u8>)>, Error> {
        self.read_documents(kind, None)
    }

    fn save_document(&mut self, kind: &str, key: &str, new: Option<(Vec<u8>, Keep)>) -> Result<(), Error> {
        self.write_document(kind, key, new)
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(formatter),
            Self::Postgres(url) => url.fmt(formatter),
        }
    }
}

/// The first and the last key of `N` bytes that start with `prefix`.
fn range_of<const N: usize>(prefix: &[u8]) -> [[u8; N]; 2] {
    [0, u8::MAX].map(|fill| std::array::from_fn(|index| prefix.get(index).copied().unwrap_or(fill)))
}
