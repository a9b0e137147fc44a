//! What the store needs of a database.
//!
//! Statements are written once, with parameters as `?1`. `{any}` stands for "equals one of the values", and
//! `FOR UPDATE` is dropped where a writer has the whole database to itself.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use crate::Error;
use crate::watch::Changes;

pub(crate) type Visit<'a> = &'a mut dyn FnMut(&dyn Row) -> Result<(), Error>;

pub(crate) trait Sql: Send {
    /// Whether it is a server, which many machines write to at once.
    fn is_server(&self) -> bool;
    fn begin(&self, access: Access) -> Result<(), Error>;
    /// Commits, and lets other processes know of `changes`. Returns a file that must still be synced.
    fn commit(&self, changes: Changes) -> Result<Option<Arc<File>>, Error>;
    fn rollback(&self) -> Result<(), Error>;
    /// Takes these locks, in this order, until the transaction ends.
    fn lock(&self, locks: &[Lock]) -> Result<(), Error>;
    /// Takes a chain of the log that no other writer has, until the transaction ends.
    fn claim_chain(&self) -> Result<u64, Error>;

    fn query(&self, statement: &str, values: &[Value<'_>], visit: Visit<'_>) -> Result<(), Error>;
    /// A query with `{any}`.
    fn query_for(&self, statement: &str, any: &[Value<'_>], visit: Visit<'_>) -> Result<(), Error>;
    /// This and the next two may be sent with the next query or the commit, and fail only then.
    fn execute(&self, statement: &str, values: &[Value<'_>]) -> Result<(), Error>;
    /// A change with `{any}`.
    fn execute_for(&self, statement: &str, any: &[Value<'_>]) -> Result<(), Error>;
    /// Inserts rows, whose values follow each other. No two have the same key.
    fn insert(&self, table: &Table, on_conflict: &str, values: &[Value<'_>]) -> Result<(), Error>;

    /// Waits for what other connections change. The first call returns at once, with everything.
    fn await_changes(&self, at_most: Duration) -> Result<Changes, Error>;
    /// Gets rid of the old copies of what was erased, as far as the database lets us.
    fn scrub(&self) -> Result<(), Error>;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// One unchanging view.
    Read,
    /// Beside other writers, where the database allows that.
    Write,
    /// With no other writer.
    Exclusive,
    /// Exclusive, on a store that is behind its signed head.
    Recovery,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lock(pub(crate) i64);

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Null,
    Int(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

pub(crate) trait Row {
    fn value(&self, column: usize) -> Result<Value<'_>, Error>;
}

pub(crate) struct Table {
    pub(crate) name: &'static str,
    /// A letter for each column: `i` for an integer, `t` for text, `b` for bytes.
    pub(crate) columns: &'static str,
}

pub(crate) const RECORDS: Table = Table { name: "records", columns: "ittiiibtbb" };
pub(crate) const BLOCKS: Table = Table { name: "blocks", columns: "iiibb" };
pub(crate) const CHAINS: Table = Table { name: "chains", columns: "itbi" };
pub(crate) const COUNTS: Table = Table { name: "counts", columns: "iitttiii" };
pub(crate) const SESSIONS: Table = Table { name: "sessions", columns: "biib" };
pub(crate) const STATE: Table = Table { name: "state", columns: "bib" };
pub(crate) const BINDINGS: Table = Table { name: "bindings", columns: "bt" };
pub(crate) const DOCUMENTS: Table = Table { name: "documents", columns: "bbib" };
const TICKETS: Table = Table { name: "tickets", columns: "ittib" };
pub(crate) const TABLES: [&Table; 9] =
    [&RECORDS, &BLOCKS, &CHAINS, &COUNTS, &SESSIONS, &STATE, &BINDINGS, &DOCUMENTS, &TICKETS];

impl Lock {
    pub(crate) const SWEEP: Self = Self(i64::from_be_bytes(*b"tlbo-swp"));
    pub(crate) const NEW_TICKETS: Self = Self(i64::from_be_bytes(*b"tlbo-tkt"));

    pub(crate) fn of(pseudonym: &[u8]) -> Self {
        Self(i64::from_be_bytes(pseudonym.first_chunk().copied().unwrap_or_default()))
    }
}

impl dyn Sql + '_ {
    pub(crate) fn rows<T>(
        &self,
        statement: &str,
        values: &[Value<'_>],
        mut read: impl FnMut(&dyn Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut rows = Vec::new();
        self.query(statement, values, &mut |row| read(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    pub(crate) fn rows_for<T>(
        &self,
        statement: &str,
        any: &[Value<'_>],
        mut read: impl FnMut(&dyn Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut rows = Vec::new();
        self.query_for(statement, any, &mut |row| read(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }
}

impl dyn Row + '_ {
    pub(crate) fn signed(&self, column: usize) -> Result<i64, Error> {
        if let Value::Int(number) = self.value(column)? { Ok(number) } else { Err(wrong_type()) }
    }

    pub(crate) fn int(&self, column: usize) -> Result<u64, Error> {
        self.signed(column)?.try_into().map_err(|_| wrong_type())
    }

    pub(crate) fn text(&self, column: usize) -> Result<&str, Error> {
        if let Value::Text(text) = self.value(column)? { Ok(text) } else { Err(wrong_type()) }
    }

    pub(crate) fn bytes(&self, column: usize) -> Result<&[u8], Error> {
        if let Value::Bytes(bytes) = self.value(column)? { Ok(bytes) } else { Err(wrong_type()) }
    }

    pub(crate) fn array<const N: usize>(&self, column: usize) -> Result<[u8; N], Error> {
        self.bytes(column)?.try_into().map_err(|_| wrong_type())
    }

    /// What `read` gives, unless the column is null.
    pub(crate) fn maybe<'r, T>(
        &'r self,
        column: usize,
        read: impl FnOnce(&'r Self, usize) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        if let Value::Null = self.value(column)? { Ok(None) } else { read(self, column).map(Some) }
    }
}

pub(crate) fn values<'a, T>(all: impl IntoIterator<Item = T>) -> Vec<Value<'a>>
where
    Value<'a>: From<T>,
{
    all.into_iter().map(Value::from).collect()
}

pub(crate) fn wrong_type() -> Error {
    Error::Tampered("a stored value is not of its column's type".into())
}

macro_rules! value_from {
    ($($type:ty => $convert:expr,)+) => {
        $(impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                ($convert)(value)
            }
        })+
    };
}

value_from! {
    i64 => Value::Int,
    u64 => |number| Value::Int(i64::try_from(number).unwrap_or(i64::MAX)),
    &'a u64 => |number: &u64| Value::from(*number),
    usize => |number| Value::from(number as u64),
    bool => |flag| Value::Int(i64::from(flag)),
    &'a str => Value::Text,
    &'a String => |text: &'a String| Value::Text(text),
    &'a [u8] => Value::Bytes,
    &'a Vec<u8> => |bytes: &'a Vec<u8>| Value::Bytes(bytes),
}

impl<'a, const N: usize> From<&'a [u8; N]> for Value<'a> {
    fn from(bytes: &'a [u8; N]) -> Self {
        Self::Bytes(bytes)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
