//! PostgreSQL: many writers, kept apart by advisory locks that last until their transactions end.
//!
//! Writers run at READ COMMITTED and read only what they have locked, so they see all earlier changes to it.

pub(crate) mod format;
mod link;
mod url;

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use crate::Error;
use crate::db::PATIENCE;
use crate::db::sql::{Access, Lock, Sql, Table, Value, Visit};
use crate::watch::Changes;
use link::{ANSWER_TIMEOUT, Link, Parameter};
pub(crate) use url::Url;

/// Locks with two keys are apart from those with one. Ours are the chains, and -1 for the whole store.
const LOCK_CLASS: i32 = i32::from_be_bytes(*b"tlbo");
const MAX_CHAINS: i64 = 64;
/// Reports over a large log take longer than anything that a writer does.
const READ_TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) struct Postgres {
    link: RefCell<Link>,
    is_listening: Cell<bool>,
}

impl Postgres {
    fn connect(url: &Url) -> Result<Self, Error> {
        let mut link = Link::connect(url)?;
        // Plans are made once, maybe while the tables are empty, and must still suit them when they are large.
        // A node that freezes loses its locks. One that vanishes is noticed in 30 s and not the system's two hours,
        // also inside a statement or a reader's snapshot, where no other time-out holds.
        // A commit is on disk whatever the server's default.
        link.script(&format!(
            "SET search_path = toolbooth; SET lock_timeout = {}; SET idle_in_transaction_session_timeout = '30s';
             SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
             SET tcp_user_timeout = '30s';
             SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
             SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
            PATIENCE.as_millis()
        ))?;
        Ok(Self { link: RefCell::new(link), is_listening: Cell::new(false) })
    }

    fn ask(&self, statement: &str, parameters: Vec<Parameter>, visit: Visit<'_>) -> Result<(), Error> {
        self.link.borrow_mut().hold_back(statement, parameters)?;
        let rows = self.link.borrow_mut().flush()?;
        rows.iter().try_for_each(|row| visit(row))
    }

    /// Inserts rows that are given as an array for each column.
    fn insert_columns(
        &self,
        table: &Table,
        on_conflict: &str,
        columns: Vec<Vec<Parameter>>,
    ) -> Result<(), Error> {
        let array = |(number, letter)| match letter {
            'i' => format!("?{number}::bigint[]"),
            't' => format!("?{number}::text[]"),
            _ => format!("?{number}::bytea[]"),
        };
        let arrays = (1..).zip(table.columns.chars()).map(array).collect::<Vec<_>>().join(", ");
        let clause = if on_conflict.is_empty() { "" } else { "ON CONFLICT" };
        let insert =
            format!("INSERT INTO {} SELECT * FROM unnest({arrays}) {clause} {on_conflict}", table.name);
        self.link.borrow_mut().hold_back(&insert, columns.into_iter().map(Parameter::Array).collect())
    }

    fn end(&self, statement: &str) -> Result<(), Error> {
        self.query(statement, &[], &mut |_| Ok(()))?;
        self.link.borrow_mut().set_timeout(ANSWER_TIMEOUT);
        Ok(())
    }
}

impl Sql for Postgres {
    fn is_server(&self) -> bool {
        true
    }

    fn begin(&self, access: Access) -> Result<(), Error> {
        if access == Access::Read {
            self.link.borrow_mut().set_timeout(READ_TIMEOUT);
            self.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", &[])?;
            return self.execute("SET LOCAL idle_in_transaction_session_timeout = 0", &[]);
        }
        self.execute("BEGIN ISOLATION LEVEL READ COMMITTED", &[])?;
        let mode = if access == Access::Write { "_shared" } else { "" };
        self.execute(&format!("SELECT pg_advisory_xact_lock{mode}({LOCK_CLASS}, -1)"), &[])
    }

    fn commit(&self, changes: Changes) -> Result<Option<Arc<File>>, Error> {
        changes
            .each()
            .try_for_each(|change| self.execute(&format!("NOTIFY toolbooth, '{}'", change.name()), &[]))?;
        self.end("COMMIT").map(|()| None)
    }

    fn rollback(&self) -> Result<(), Error> {
        self.end("ROLLBACK")
    }

    fn lock(&self, locks: &[Lock]) -> Result<(), Error> {
        let keys: Vec<_> = locks.iter().map(|Lock(key)| Value::Int(*key)).collect();
        self.execute_for("SELECT count(pg_advisory_xact_lock(key)) FROM unnest(?1::bigint[]) AS key", &keys)
    }

    /// The lowest that is free, so that there are no more chains than writers at once.
    fn claim_chain(&self) -> Result<u64, Error> {
        let first_free = format!(
            "SELECT chain::bigint FROM generate_series(0, {MAX_CHAINS} - 1) AS chain
             WHERE pg_try_advisory_xact_lock({LOCK_CLASS}, chain) LIMIT 1"
        );
        let any = format!(
            "SELECT chain::bigint, pg_advisory_xact_lock({LOCK_CLASS}, chain) FROM mod(pg_backend_pid(), {MAX_CHAINS}) AS chain"
        );
        let claim =
            |statement| Ok::<_, Error>(<dyn Sql>::rows(self, statement, &[], |row| row.int(0))?.pop());
        match claim(&first_free)? {
            Some(chain) => Ok(chain),
            None => claim(&any)?.ok_or(Error::Deadlock),
        }
    }

    fn query(&self, statement: &str, values: &[Value<'_>], visit: Visit<'_>) -> Result<(), Error> {
        self.ask(statement, parameters(values), visit)
    }

    fn query_for(&self, statement: &str, any: &[Value<'_>], visit: Visit<'_>) -> Result<(), Error> {
        if any.is_empty() {
            Ok(())
        } else {
            self.ask(statement, vec![Parameter::Array(parameters(any))], visit)
        }
    }

    fn execute(&self, statement: &str, values: &[Value<'_>]) -> Result<(), Error> {
        self.link.borrow_mut().hold_back(statement, parameters(values))
    }

    fn execute_for(&self, statement: &str, any: &[Value<'_>]) -> Result<(), Error> {
        if any.is_empty() {
            return Ok(());
        }
        self.link.borrow_mut().hold_back(statement, vec![Parameter::Array(parameters(any))])
    }

    fn insert(&self, table: &Table, on_conflict: &str, values: &[Value<'_>]) -> Result<(), Error> {
        if values.is_empty() {
            return Ok(());
        }
        let width = table.columns.len();
        let column = |first| values.iter().skip(first).step_by(width).map(Parameter::from).collect();
        self.insert_columns(table, on_conflict, (0..width).map(column).collect())
    }

    fn await_changes(&self, at_most: Duration) -> Result<Changes, Error> {
        if self.is_listening.replace(true) {
            return self.link.borrow_mut().listen(at_most);
        }
        self.link.borrow_mut().script("LISTEN toolbooth").map(|()| Changes::ALL)
    }

    /// Old versions of rows go when the server vacuums and reuses their space.
    fn scrub(&self) -> Result<(), Error> {
        Ok(())
    }
}

fn parameters(values: &[Value<'_>]) -> Vec<Parameter> {
    values.iter().map(Parameter::from).collect()
}

/// Of the server's errors only the message and its hint, since the details quote rows.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(said), _) => match said.hint() {
            Some(hint) => format!("{} ({hint})", said.message()),
            None => said.message().to_owned(),
        },
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
