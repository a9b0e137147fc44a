//! The state that decisions read and change, as rows under keys.
//!
//! An event reads only the rows that it needs, so it costs the same however long its session is. The store
//! sees opaque keys and bytes.

pub(crate) mod history;
mod session;
mod user_text;

use foldhash::{HashMap, HashMapExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use session::{Marks, Owner, SESSION_IDLE_LIMIT, Session};
pub(crate) use user_text::UserText;

use crate::review::Ticket;

/// The state as one transaction sees it, for the session of the event being decided.
pub trait Snapshot {
    /// A row.
    ///
    /// # Errors
    /// If the store does not answer.
    fn read(&self, row: &Row) -> Result<Stored, Unavailable>;

    /// The newest ticket with this binding, as sent or as edited.
    ///
    /// # Errors
    /// If the store does not answer.
    fn ticket(&self, binding: &str) -> Result<Option<Ticket>, Unavailable>;

    /// A stable stand-in for `text` that only this store can compute.
    fn pseudonym(&self, text: &str) -> u128;
}

/// The store did not answer.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

/// The address of a row. Its key may hold personal data, so a store must not keep it in the clear.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    /// Who shares it.
    pub scope: Scope,
    /// Unique in its scope.
    pub key: String,
}

/// Who shares a row, and what becomes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// One session's, with no personal value in it. It ends with the session.
    Session,
    /// One session's, and erased with any subject that the session touched.
    Personal,
    /// Every session's.
    Shared,
}

/// A row and its new bytes, or none to delete it.
pub type Write = (Row, Option<Vec<u8>>);

/// What stands in a row.
#[derive(Clone, Debug)]
pub enum Stored {
    /// Nothing was written.
    Absent,
    /// What was written has been erased.
    Erased,
    /// What was written.
    Present(Vec<u8>),
}

impl Row {
    pub(crate) fn session(key: impl Into<String>) -> Self {
        Self { scope: Scope::Session, key: key.into() }
    }

    pub(crate) fn personal(key: impl Into<String>) -> Self {
        Self { scope: Scope::Personal, key: key.into() }
    }
}

/// A snapshot with one decision's changes laid over it.
///
/// A failed read yields nothing and is remembered: the decision is then thrown away whole.
pub(crate) struct State<'a> {
    snapshot: &'a dyn Snapshot,
    writes: HashMap<Row, Option<Vec<u8>>>,
    /// Whether the session's stored rows belong to a session that has ended.
    pub(crate) is_new_session: bool,
    failure: Option<Unavailable>,
}

impl<'a> State<'a> {
    pub(crate) fn new(snapshot: &'a dyn Snapshot) -> Self {
        Self { snapshot, writes: HashMap::with_capacity(7), is_new_session: false, failure: None }
    }

    pub(crate) fn get<T: DeserializeOwned>(&mut self, row: &Row) -> Option<T> {
        self.get_unless_erased(row).flatten()
    }

    /// The outer `None` is a row that was erased, the inner one a row that was never written.
    pub(crate) fn get_unless_erased<T: DeserializeOwned>(&mut self, row: &Row) -> Option<Option<T>> {
        let parsed = match self.writes.get(row) {
            Some(written) => written.as_deref().map(serde_json::from_slice),
            None if self.is_new_session && row.scope != Scope::Shared => None,
            None => match self.remember(self.snapshot.read(row))? {
                Stored::Absent => None,
                Stored::Erased => return None,
                Stored::Present(bytes) => Some(serde_json::from_slice(&bytes)),
            },
        };
        self.remember(parsed.transpose().map_err(|_| Unavailable("a row of the state cannot be read".into())))
    }

    pub(crate) fn has(&mut self, row: &Row) -> bool {
        self.get::<serde::de::IgnoredAny>(row).is_some()
    }

    pub(crate) fn put<T: Serialize + ?Sized>(&mut self, row: Row, value: &T) {
        let bytes = self.remember(serde_json::to_vec(value).map_err(|error| Unavailable(error.to_string())));
        self.writes.insert(row, bytes);
    }

    pub(crate) fn remove(&mut self, row: Row) {
        self.writes.insert(row, None);
    }

    pub(crate) fn ticket(&mut self, binding: &str) -> Option<Ticket> {
        self.remember(self.snapshot.ticket(binding)).flatten()
    }

    pub(crate) fn pseudonym(&self, text: &str) -> u128 {
        self.snapshot.pseudonym(text)
    }

    pub(crate) fn into_writes(self) -> Result<Vec<Write>, Unavailable> {
        self.failure.map_or_else(|| Ok(self.writes.into_iter().collect()), Err)
    }

    fn remember<T>(&mut self, outcome: Result<T, Unavailable>) -> Option<T> {
        outcome.map_err(|failure| self.failure = Some(failure)).ok()
    }
}
