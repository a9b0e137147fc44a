//! Setting up a store on PostgreSQL, empty or as a copy. It is one transaction under a lock, so nodes that start
//! together set it up once, and a crash leaves nothing behind.

use super::link::Parameter;
use super::{Postgres, Url};
use crate::db::sql::{self, Access, Sql, Value};
use crate::db::{FORMAT, chains};
use crate::files::Files;
use crate::log::checkpoint::Checkpoint;
use crate::watch::Changes;
use crate::{Error, head};

/// How much of a table is sent at a time.
const COPIED_BYTES: usize = 4 << 20;

pub(crate) fn open(url: &Url, files: &Files, may_create: bool) -> Result<Postgres, Error> {
    let postgres = Postgres::connect(url)?;
    if !is_set_up(&postgres, url)? {
        if !may_create {
            return Err(Error::NoStore(url.to_string().into()));
        }
        // A database that is being restored is empty for a while, and must be left so.
        let has_history = Checkpoint::read(&head::read(&files.head)?).is_some_and(|head| head.size > 0);
        if let Some(empty) = Empty::take(&postgres, url)? {
            if has_history {
                return Err(Error::Tampered(format!(
                    "{url} is empty, and records of it were signed; restore it, or remove {} to start afresh",
                    files.head.display()
                )));
            }
            empty.create_tables()?;
            chains::start_log(&postgres, files)?;
        }
        postgres.commit(Changes::default())?;
    }
    Ok(postgres)
}

/// Creates a store at `url` from what `fill` copies into it.
pub(crate) fn create(url: &Url, fill: impl FnOnce(&Empty<'_>) -> Result<(), Error>) -> Result<(), Error> {
    let postgres = Postgres::connect(url)?;
    let empty = Empty::take(&postgres, url)?
        .ok_or_else(|| Error::BadRequest(format!("{url} has a store already")))?;
    empty.create_tables()?;
    postgres.execute("SET LOCAL idle_in_transaction_session_timeout = 0", &[])?;
    fill(&empty)?;
    postgres.commit(Changes::default()).map(drop)
}

/// A database that has no store, and that nobody else can give one.
pub(crate) struct Empty<'a>(&'a Postgres);

impl<'a> Empty<'a> {
    /// Copies every table of a store of this format.
    pub(crate) fn copy(&self, source: &dyn Sql) -> Result<(), Error> {
        for table in sql::TABLES {
            let no_rows = || table.columns.chars().map(|_| Vec::new()).collect::<Vec<_>>();
            let (mut columns, mut bytes) = (no_rows(), 0);
            let send = |columns| {
                self.0.insert_columns(table, "", columns)?;
                self.0.link.borrow_mut().flush().map(drop)
            };
            source.query(&format!("SELECT * FROM {}", table.name), &[], &mut |row| {
                for (index, column) in columns.iter_mut().enumerate() {
                    let value = row.value(index)?;
                    bytes += if let Value::Bytes(value) = value { value.len() } else { 100 };
                    column.push(Parameter::from(&value));
                }
                if bytes > COPIED_BYTES {
                    bytes = 0;
                    send(std::mem::replace(&mut columns, no_rows()))?;
                }
                Ok(())
            })?;
            send(columns)?;
        }
        source.query("SELECT value FROM meta WHERE name = 'scattered_counters'", &[], &mut |row| {
            self.0.execute("UPDATE meta SET value = ?1 WHERE name = 'scattered_counters'", &[row.value(0)?])
        })
    }

    /// Starts a transaction with no other writer, in either case.
    fn take(postgres: &'a Postgres, url: &Url) -> Result<Option<Self>, Error> {
        postgres.begin(Access::Exclusive)?;
        Ok((!is_set_up(postgres, url)?).then_some(Self(postgres)))
    }

    fn create_tables(&self) -> Result<(), Error> {
        // A role that may not create schemas can be given this one.
        let has_schema =
            !<dyn Sql>::rows(self.0, "SELECT 1 FROM pg_namespace WHERE nspname = 'toolbooth'", &[], |_| {
                Ok(())
            })?
            .is_empty();
        let schema = if has_schema { "" } else { "CREATE SCHEMA toolbooth;" };
        self.0.link.borrow_mut().script(&format!("{schema} {}", include_str!("schema.sql")))
    }
}

fn is_set_up(postgres: &dyn Sql, url: &Url) -> Result<bool, Error> {
    let tables = "SELECT relname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE nspname = 'toolbooth' AND relname IN ('meta', 'records')";
    let tables = postgres.rows(tables, &[], |row| Ok(row.text(0)?.to_owned()))?;
    let format = "SELECT value FROM toolbooth.meta WHERE name = 'format'";
    let read = || postgres.rows(format, &[], |row| Ok(i32::try_from(row.int(0)?).unwrap_or(i32::MAX)));
    match tables.iter().any(|name| name == "meta").then(read).transpose()?.as_deref() {
        None if tables.is_empty() => Ok(false),
        Some([FORMAT]) => Ok(true),
        Some(&[found]) if found > FORMAT => Err(Error::NewerFormat { found, known: FORMAT }),
        _ => Err(Error::NotAStore(url.to_string().into())),
    }
}
