//! The audit log, the review queue, session state and counters.
//!
//! A [`Store`] decides each event inside the transaction that records it, so limits and approvals are exact
//! however many threads or processes share it. The same logic runs over SQLite and, for dry runs, over memory.

mod audit;
mod commit;
mod erase;
mod error;
mod gap;
mod log;
mod memory;
mod queue;
mod secrets;
mod sessions;
mod sqlite;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use toolbooth_engine::review::Ticket;
use toolbooth_engine::state::{Row, Stored};
use toolbooth_engine::{Effects, Policy};

pub use audit::{Filter, Outcome};
pub use commit::{Committed, Entry, Progress, new_id};
pub use erase::{Erasure, Selection};
pub use error::Error;
pub use log::checkpoint::PublicKey;
pub use log::export::{Verified, verify_export};
pub use log::record::{Actor, Detail, Header, Kind, Record, Who};
pub use sessions::SessionSummary;

use log::record::Draft;
use memory::Memory;
use sqlite::{Database, Files};

/// Where verdicts are recorded and state is kept.
pub struct Store {
    backend: Mutex<Backend>,
    /// Work that whoever holds the backend next will commit, all together.
    waiting: Mutex<Vec<commit::Job>>,
    files: Option<Files>,
    gaps: gap::Gaps,
}

enum Backend {
    Memory(Box<Memory>),
    /// Empty until it is first used, and again after a failure, so that an outage ends by itself.
    Sqlite(Option<Box<Database>>),
}

/// What deciding and reviewing need of a backend, inside one transaction.
trait Tables {
    fn pseudonym(&self, text: &str) -> u128;
    fn read(&self, session: &str, row: &Row) -> Result<Stored, Error>;
    /// Writes a decision's rows, and returns the number under which the log knows the session.
    fn write(
        &mut self,
        session: &str,
        effects: &mut Effects,
        now: jiff::Timestamp,
    ) -> Result<Option<u64>, Error>;
    fn ticket(&self, id: &str) -> Result<Option<Ticket>, Error>;
    fn ticket_bound_to(&self, binding: &str) -> Result<Option<Ticket>, Error>;
    fn tickets(&self, only_pending: bool) -> Result<Vec<Ticket>, Error>;
    fn save_ticket(&mut self, ticket: &Ticket) -> Result<(), Error>;
    fn keeps_log(&self) -> bool;
    fn append(&mut self, draft: Draft<'_>) -> Result<(), Error>;
}

impl Store {
    /// The SQLite store at `path`, or in it if it is a folder. It is created when first written to. While it
    /// cannot be opened, every event is denied.
    pub fn at(path: impl AsRef<Path>) -> Self {
        Self::over(Files::new(path.as_ref(), None))
    }

    /// Like [`Store::at`], with the key and the signed head kept in a folder of their own.
    pub fn with_keys_in(path: impl AsRef<Path>, folder: impl AsRef<Path>) -> Self {
        Self::over(Files::new(path.as_ref(), Some(folder.as_ref())))
    }

    /// A store for dry runs, which keeps state in memory, keeps no log, and honours an event's `time`.
    pub fn in_memory() -> Self {
        Self {
            backend: Mutex::new(Backend::Memory(Box::new(Memory::new()))),
            waiting: Mutex::default(),
            files: None,
            gaps: gap::Gaps::new(None),
        }
    }

    /// The database file, unless the store is in memory.
    pub fn path(&self) -> Option<&PathBuf> {
        self.files.as_ref().map(|files| &files.database)
    }

    /// Opens the store now, creating it if need be, so that a fault shows before the first event.
    ///
    /// # Errors
    /// If it cannot be opened or written to.
    pub fn ensure(&self) -> Result<(), Error> {
        self.transact(&mut self.backend(), true, |_| Ok(()))
    }

    fn over(files: Files) -> Self {
        let gaps = gap::Gaps::new(Some(files.gaps.clone()));
        Self {
            backend: Mutex::new(Backend::Sqlite(None)),
            waiting: Mutex::default(),
            files: Some(files),
            gaps,
        }
    }

    /// A panic cannot leave a backend half changed: its transaction rolls back.
    fn backend(&self) -> MutexGuard<'_, Backend> {
        self.backend.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn transact<T>(
        &self,
        backend: &mut Backend,
        may_create: bool,
        work: impl FnOnce(&mut dyn Tables) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let slot = match backend {
            Backend::Memory(memory) => return work(&mut **memory),
            Backend::Sqlite(slot) => slot,
        };
        let mut database = slot.take().map_or_else(|| self.open(may_create).map(Box::new), Ok)?;
        let outcome = database.write(|transaction| work(transaction));
        *slot = outcome.is_ok().then_some(database);
        outcome
    }

    /// Reads without taking the lock that writers need.
    fn look<T>(&self, read: impl FnOnce(&dyn Tables) -> Result<T, Error>) -> Result<T, Error> {
        match &mut *self.backend() {
            Backend::Memory(memory) => read(&**memory),
            Backend::Sqlite(Some(database)) => database.read(|transaction| read(transaction)),
            Backend::Sqlite(None) => self.open(false)?.read(|transaction| read(transaction)),
        }
    }

    /// A connection of its own, so that a long read holds up no decision.
    fn open(&self, may_create: bool) -> Result<Database, Error> {
        Database::open(self.files.as_ref().ok_or(Error::NoLog)?, may_create)
    }
}

fn keep_until(policy: &Policy, now: jiff::Timestamp) -> Option<jiff::Timestamp> {
    policy.retention().and_then(|retention| now.checked_add(retention).ok())
}
