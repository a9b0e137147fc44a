//! The audit log, the review queue, session state, counters and documents.
//!
//! A [`Store`] decides each event inside the transaction that records it, so limits and approvals are exact
//! however many threads, processes or machines share it. The same logic runs over SQLite, over PostgreSQL and,
//! for dry runs, over memory.
//!
//! Methods block unless they say otherwise, so asynchronous code calls them from a thread that may.

mod audit;
mod backend;
mod commit;
mod db;
mod documents;
mod erase;
mod error;
mod files;
mod gap;
mod head;
mod log;
mod memory;
mod postgres;
mod queue;
mod search;
mod secrets;
mod sessions;
mod sqlite;
mod statistics;
mod upkeep;
mod watch;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use audit::Health;
pub use commit::{Committed, Entry, Progress, new_id};
pub use documents::{Action, Edit, Keep};
pub use erase::{Erasure, Selection};
pub use error::Error;
pub use log::checkpoint::PublicKey;
pub use log::export::{Verified, verify_export};
pub use log::record::{Actor, Detail, Header, Kind, Record, Who};
pub use queue::{List, Waiting};
pub use search::{Filter, Outcome, Page, Replayed};
pub use sessions::SessionSummary;
pub use statistics::{Period, ReviewTimes, RuleCount, Statistics};
pub use toolbooth_engine::state::Owner;
pub use watch::{Change, Watch};

use toolbooth_engine::state::{Snapshot, Unavailable};

use backend::Backend;
use db::{Location, Source};
use files::Files;

/// Where verdicts are recorded and state is kept. Dropping it finishes the commits that wait.
pub struct Store {
    backend: Arc<Backend>,
    writers: writer::Threads,
}

impl Store {
    /// The SQLite store at `path`, or in it if it is a folder. It is created when first written to. While it
    /// cannot be opened, every event is denied.
    pub fn at(path: impl AsRef<Path>) -> Self {
        Self::on_sqlite(path.as_ref(), None)
    }

    /// Like [`Store::at`], with the key and the signed head kept in a folder of their own.
    pub fn with_keys_in(path: impl AsRef<Path>, folder: impl AsRef<Path>) -> Self {
        Self::on_sqlite(path.as_ref(), Some(folder.as_ref()))
    }

    /// The store that a path or a URL names, or for `None` the one in the user's data folder, with its key and
    /// signed head in the folder `keys`. Nothing is opened until it is used.
    ///
    /// # Errors
    /// If the URL is not understood, or a path that does not exist yet is plainly a slip.
    pub fn open<'a>(location: impl Into<Option<&'a str>>, keys: Option<&Path>) -> Result<Self, Error> {
        keys.map(files::refuse_slip).transpose()?;
        let Some(location) = location.into() else {
            return Ok(Self::on_sqlite(&files::data_folder()?.join("toolbooth.db"), keys));
        };
        let on_sqlite = |path: &Path| files::refuse_slip(path).map(|()| Self::on_sqlite(path, keys));
        match location.split_once("://") {
            None => on_sqlite(location.as_ref()),
            Some(("sqlite", path)) => on_sqlite(path.as_ref()),
            Some(("postgres" | "postgresql", _)) => {
                let url = postgres::Url::parse(location)?;
                let usual = || files::data_folder().map(|data| data.join("postgres").join(url.folder_name()));
                let files = Files::beside(
                    &keys.map(Path::to_owned).map_or_else(usual, Ok)?.join(url.file_name()),
                    None,
                );
                Ok(Self::over(Some(Source { location: Location::Postgres(Box::new(url)), files })))
            }
            Some((scheme, _)) => Err(Error::BadRequest(format!(
                "a `{scheme}` store is not supported; give the path of a SQLite file, or a postgres:// URL"
            ))),
        }
    }

    /// A store for dry runs, which keeps state in memory, keeps no log, and honours an event's `time`.
    pub fn in_memory() -> Self {
        Self::over(None)
    }

    /// The database file of a SQLite store.
    pub fn path(&self) -> Option<&PathBuf> {
        match &self.backend.source().ok()?.location {
            Location::Sqlite(path) => Some(path),
            Location::Postgres(_) => None,
        }
    }

    /// The file that holds its secrets, unless it is in memory.
    pub fn key_file(&self) -> Option<&Path> {
        self.backend.source().ok().map(|source| &*source.files.key)
    }

    /// Where it is, for messages: a path, or a URL without its password.
    pub fn location(&self) -> String {
        self.backend.source().map_or_else(|_| "memory".to_owned(), |source| source.location.to_string())
    }

    /// Opens the store now, creating it if need be, so that a fault shows before the first event.
    ///
    /// # Errors
    /// If it cannot be opened or written to.
    pub fn ensure(&self) -> Result<(), Error> {
        self.backend.change(true, |tables| tables.hold(&[]))?;
        self.backend.sweep()
    }

    /// Starts to open an existing store on another thread, for a short-lived process that has other work to do
    /// first. A fault shows at the first event, as it would have.
    pub fn open_meanwhile(&self) {
        let backend = Arc::clone(&self.backend);
        drop(
            std::thread::Builder::new()
                .spawn(move || backend.pool().map(|pool| pool.writer().connect()).is_ok()),
        );
    }

    /// The function that gives this store's pseudonyms, from which its placeholders and subject tags come.
    ///
    /// # Errors
    /// If the store cannot be opened.
    pub fn pseudonyms(&self) -> Result<impl Fn(&str) -> u128 + Send + Sync + use<>, Error> {
        let key = self.backend.look(|tables| Ok(tables.naming_key()))?;
        Ok(move |text: &str| secrets::pseudonym(&key, text))
    }

    /// Lets `read` see a session's state, and changes nothing. `session` is an [`Owner::key`].
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn peek<T>(
        &self,
        session: &str,
        read: impl FnOnce(&dyn Snapshot) -> Result<T, Unavailable>,
    ) -> Result<T, Error> {
        self.backend.look(|tables| {
            commit::view(tables, session, read)?
                .map_err(|Unavailable(cause)| std::io::Error::other(cause).into())
        })
    }

    fn on_sqlite(path: &Path, keys: Option<&Path>) -> Self {
        let is_folder = path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
        let database = if is_folder { path.join("toolbooth.db") } else { path.to_owned() };
        let files = Files::beside(&database, keys);
        Self::over(Some(Source { location: Location::Sqlite(database), files }))
    }

    fn over(source: Option<Source>) -> Self {
        Self { backend: Arc::new(Backend::new(source)), writers: writer::Threads::default() }
    }
}

/// No state behind these locks is left half changed by a panic: transactions roll back.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
