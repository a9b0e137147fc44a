//! What all threads of a store share: its connections, and the transactions that run on them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use jiff::Timestamp;
use toolbooth_engine::Effects;
use toolbooth_engine::review::Ticket;
use toolbooth_engine::state::{Row, Stored};

use crate::db::sql::Access;
use crate::db::{Database, Location, Source, Transaction, Written};
use crate::gap::Gaps;
use crate::log::record::Draft;
use crate::memory::Memory;
use crate::watch::Watchers;
use crate::{Error, Keep, lock, writer};

/// How many connections read at once, and how long a further reader waits before it opens its own.
const READERS: usize = 8;
const READER_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Backend {
    medium: Medium,
    pub(crate) queue: writer::Queue,
    pub(crate) watchers: Arc<Watchers>,
    pub(crate) gaps: Gaps,
    /// Why the last commit failed, if it did.
    pub(crate) failure: Mutex<Option<String>>,
    pub(crate) is_sweep_due: AtomicBool,
}

enum Medium {
    Memory(Box<Mutex<Memory>>),
    Database(Box<Pool>),
}

/// Connections are opened when first needed, and again after a failure, so that an outage ends by itself.
pub(crate) struct Pool {
    source: Source,
    /// Held while waiting for the writer, so that a busy thread cannot take it again and again.
    turn: Mutex<()>,
    writer: Mutex<Option<Database>>,
    second_writer: Mutex<Option<Database>>,
    readers: Mutex<Readers>,
    reader_returned: Condvar,
}

#[derive(Default)]
struct Readers {
    idle: Vec<Database>,
    busy: usize,
}

/// A connection that writes, which one thread has at a time.
pub(crate) struct Writer<'a> {
    source: &'a Source,
    slot: MutexGuard<'a, Option<Database>>,
}

/// Which tickets to read.
#[derive(Clone, Copy)]
pub(crate) enum Tickets {
    /// At least those that are pending and were created after this one, oldest first.
    Pending { number: u64, limit: usize },
    /// Those created after this one, oldest first.
    After { number: u64, limit: usize },
    /// Newest first.
    Newest(usize),
}

/// What deciding, reviewing and documents need of memory or a database, inside one transaction.
pub(crate) trait Tables {
    fn naming_key(&self) -> [u8; 32];
    fn keeps_log(&self) -> bool;
    /// Takes these sessions, and a place in the log, until the transaction ends.
    fn hold(&mut self, sessions: &[&str]) -> Result<(), Error>;
    /// Where each read is a round trip, calls `rehearse` to learn what will be read, and fetches it at once.
    fn prefetch(&mut self, rehearse: &dyn Fn(&mut dyn Tables)) -> Result<(), Error>;
    fn read(&mut self, session: &str, row: &Row) -> Result<Stored, Error>;
    /// Writes a decision's rows, and returns the number under which the log knows the session.
    fn write(&mut self, session: &str, effects: &mut Effects, now: Timestamp) -> Result<Option<u64>, Error>;
    fn append(&mut self, draft: Draft<'_>) -> Result<(), Error>;

    fn ticket(&mut self, id: &str) -> Result<Option<Ticket>, Error>;
    fn ticket_bound_to(&mut self, binding: &str) -> Result<Option<Ticket>, Error>;
    /// Each with its number, which rises in the order in which they were committed.
    fn tickets(&mut self, which: Tickets) -> Result<Vec<(u64, Ticket)>, Error>;
    fn save_ticket(&mut self, ticket: &Ticket, may_be_new: bool) -> Result<(), Error>;

    fn document(&mut self, kind: &str, key: &str) -> Result<Option<Vec<u8>>, Error>;
    fn documents(&mut self, kind: &str) -> Result<Vec<(String, Vec<u8>)>, Error>;
    fn save_document(&mut self, kind: &str, key: &str, new: Option<(Vec<u8>, Keep)>) -> Result<(), Error>;
}

impl Backend {
    pub(crate) fn new(source: Option<Source>) -> Self {
        Self {
            gaps: Gaps::new(source.as_ref().map(|source| source.files.gaps.clone())),
            medium: match source {
                None => Medium::Memory(Box::new(Mutex::new(Memory::new()))),
                Some(source) => Medium::Database(Box::new(Pool {
                    source,
                    turn: Mutex::default(),
                    writer: Mutex::default(),
                    second_writer: Mutex::default(),
                    readers: Mutex::default(),
                    reader_returned: Condvar::new(),
                })),
            },
            queue: writer::Queue::default(),
            watchers: Arc::default(),
            failure: Mutex::default(),
            is_sweep_due: AtomicBool::new(false),
        }
    }

    pub(crate) fn pool(&self) -> Result<&Pool, Error> {
        match &self.medium {
            Medium::Memory(_) => Err(Error::NoLog),
            Medium::Database(pool) => Ok(pool),
        }
    }

    pub(crate) fn source(&self) -> Result<&Source, Error> {
        self.pool().map(|pool| &pool.source)
    }

    /// Runs `work` in a transaction of its own.
    pub(crate) fn change<T>(
        &self,
        may_create: bool,
        work: impl FnOnce(&mut dyn Tables) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Medium::Memory(memory) = &self.medium else {
            return self.write(Access::Write, may_create, |transaction| work(transaction));
        };
        let mut memory = lock(memory);
        let value = work(&mut *memory);
        let changes = std::mem::take(&mut memory.changes);
        drop(memory);
        self.watchers.tell(changes);
        value
    }

    /// Reads without taking the lock that writers need.
    pub(crate) fn look<T>(&self, read: impl FnOnce(&mut dyn Tables) -> Result<T, Error>) -> Result<T, Error> {
        match &self.medium {
            Medium::Memory(memory) => read(&mut *lock(memory)),
            Medium::Database(_) => self.read(|transaction| read(transaction)),
        }
    }

    /// Like [`Backend::look`], where a store that does not exist yet is empty.
    pub(crate) fn look_if_any<T: Default>(
        &self,
        read: impl FnOnce(&mut dyn Tables) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.look(read).or_else(|error| matches!(error, Error::NoStore(_)).then(T::default).ok_or(error))
    }

    pub(crate) fn write<T>(
        &self,
        access: Access,
        may_create: bool,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut writer = self.pool()?.writer();
        writer.slot.take_if(|database| !database.is_current());
        let (value, written) = writer.run(access, may_create, work)?;
        drop(writer);
        self.settle(written).map(|()| value)
    }

    /// Waits until a transaction is on disk, and tells those who watch. The next can start meanwhile.
    pub(crate) fn settle(&self, written: Written) -> Result<(), Error> {
        written.make_durable(&self.source()?.files)?;
        self.is_sweep_due.fetch_or(written.starts_minute, Ordering::Relaxed);
        self.watchers.tell(written.changes);
        Ok(())
    }

    /// Runs `work` on one unchanging view, on a connection of its own, so that it holds up no decision.
    pub(crate) fn read<T>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let pool = self.pool()?;
        let mut lease = pool.reader();
        let idle = lease.database.take().filter(Database::is_current);
        let mut database = idle.map_or_else(|| Database::open(&pool.source, false), Ok)?;
        let outcome = database.read(work);
        lease.database = outcome.as_ref().err().is_none_or(Error::is_refusal).then_some(database);
        outcome
    }

    /// Drops a share of what has ended or expired. If more is left, the next commit goes on with it.
    pub(crate) fn sweep(&self) -> Result<(), Error> {
        if self.pool().is_ok() {
            let is_done = self.write(Access::Write, false, crate::erase::sweep)?;
            self.is_sweep_due.store(!is_done, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Pool {
    pub(crate) fn writer(&self) -> Writer<'_> {
        let _turn = lock(&self.turn);
        Writer { source: &self.source, slot: lock(&self.writer) }
    }

    /// With a server there are two, so that one batch is decided here while another is written there.
    pub(crate) fn any_writer(&self) -> Writer<'_> {
        let is_server = matches!(self.source.location, Location::Postgres(_));
        let second =
            (is_server && self.writer.try_lock().is_err()).then(|| self.second_writer.try_lock().ok());
        second.flatten().map_or_else(|| self.writer(), |slot| Writer { source: &self.source, slot })
    }

    fn reader(&self) -> Lease<'_> {
        let is_full = |readers: &mut Readers| readers.busy >= READERS;
        let waited = self.reader_returned.wait_timeout_while(lock(&self.readers), READER_PATIENCE, is_full);
        let (mut readers, _) = waited.unwrap_or_else(std::sync::PoisonError::into_inner);
        readers.busy += 1;
        Lease { pool: self, database: readers.idle.pop() }
    }
}

impl Writer<'_> {
    pub(crate) fn is_connected(&self) -> bool {
        self.slot.is_some()
    }

    pub(crate) fn connect(&mut self) {
        *self.slot = self.slot.take().or_else(|| Database::open(self.source, false).ok());
    }

    pub(crate) fn run<T>(
        &mut self,
        access: Access,
        may_create: bool,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<(T, Written), Error> {
        let mut database = self.slot.take().map_or_else(|| Database::open(self.source, may_create), Ok)?;
        let outcome = database.write(access, work);
        *self.slot = outcome.as_ref().err().is_none_or(Error::is_refusal).then_some(database);
        outcome
    }
}

struct Lease<'a> {
    pool: &'a Pool,
    database: Option<Database>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut readers = lock(&self.pool.readers);
        readers.busy -= 1;
        if readers.idle.len() < READERS {
            readers.idle.extend(self.database.take());
        }
        self.pool.reader_returned.notify_one();
    }
}
