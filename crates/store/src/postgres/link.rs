//! One connection, driven by the thread that uses it.
//!
//! Statements whose answers nobody needs are held back and sent with the next that someone does, so a
//! transaction takes few round trips.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use bytes::BytesMut;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{AsyncMessage, Client, Socket, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Url, describe};
use crate::Error;
use crate::db::sql::{Row, Value};
use crate::watch::Changes;

/// A server that says nothing for this long counts as down. It is longer than any wait for a lock.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_HELD_BACK: usize = 256;

type Connection = tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;
type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct Link {
    client: Client,
    driver: Driver,
    statements: HashMap<String, Statement>,
    held_back: Vec<(Statement, Vec<Parameter>)>,
}

struct Driver {
    connection: Connection,
    runtime: OwnRuntime,
    timeout: Duration,
    heard: Changes,
    /// After any failure the transaction is lost, and PostgreSQL would answer its COMMIT with a quiet rollback.
    has_failed: bool,
}

struct OwnRuntime(Option<Runtime>);

#[derive(Debug)]
pub(super) enum Parameter {
    Null,
    Int(i64),
    Text(String),
    Bytes(Vec<u8>),
    Array(Vec<Parameter>),
}

impl Link {
    pub(super) fn connect(url: &Url) -> Result<Self, Error> {
        let runtime = OwnRuntime(Some(Builder::new_current_thread().enable_all().build()?));
        let (client, connection) = first_that_answers(url, &runtime)?;
        let driver = Driver {
            connection,
            runtime,
            timeout: ANSWER_TIMEOUT,
            heard: Changes::default(),
            has_failed: false,
        };
        Ok(Self { client, driver, statements: HashMap::new(), held_back: Vec::new() })
    }

    pub(super) fn set_timeout(&mut self, timeout: Duration) {
        self.driver.timeout = timeout;
    }

    /// Runs statements that have no parameters.
    pub(super) fn script(&mut self, statements: &str) -> Result<(), Error> {
        self.flush()?;
        self.driver.run(self.client.batch_execute(statements))
    }

    pub(super) fn hold_back(&mut self, statement: &str, parameters: Vec<Parameter>) -> Result<(), Error> {
        if self.held_back.len() >= MAX_HELD_BACK {
            self.flush()?;
        }
        let prepared = match self.statements.get(statement) {
            Some(prepared) => prepared.clone(),
            None => {
                let text = statement.replace('?', "$").replace("{any}", "= ANY($1)");
                let prepared = self.driver.run(self.client.prepare(&text))?;
                self.statements.entry(statement.to_owned()).or_insert(prepared).clone()
            }
        };
        self.held_back.push((prepared, parameters));
        Ok(())
    }

    /// Sends all that was held back at once, and returns the rows of the last.
    pub(super) fn flush(&mut self) -> Result<Vec<tokio_postgres::Row>, Error> {
        let (client, statements) = (&self.client, std::mem::take(&mut self.held_back));
        let send = async |(statement, parameters): &(Statement, Vec<Parameter>)| {
            client.query(statement, &parameters.iter().map(|each| each as _).collect::<Vec<_>>()).await
        };
        self.driver.run(async {
            let mut answers: Vec<_> = statements.iter().map(|each| Box::pin(send(each))).collect();
            // A query is sent when it is first polled. One that ends by then was not, so nothing may follow it.
            for answer in &mut answers {
                if let Poll::Ready(unsent) =
                    poll_fn(|context| Poll::Ready(answer.as_mut().poll(context))).await
                {
                    return unsent;
                }
            }
            let mut rows = Vec::new();
            for answer in answers {
                rows = answer.await?;
            }
            Ok(rows)
        })
    }

    /// What has been notified, after waiting this long for anything.
    pub(super) fn listen(&mut self, at_most: Duration) -> Result<Changes, Error> {
        let Driver { connection, runtime, heard, .. } = &mut self.driver;
        let listen = poll_fn(|context| match pump(connection, heard, context) {
            Ok(()) if *heard == Changes::default() => Poll::Pending,
            outcome => Poll::Ready(outcome),
        });
        runtime.wait(at_most, listen).unwrap_or(Ok(())).map(|()| std::mem::take(heard))
    }
}

impl Driver {
    fn run<T: Send>(
        &mut self,
        work: impl Future<Output = Result<T, tokio_postgres::Error>> + Send,
    ) -> Result<T, Error> {
        if std::mem::replace(&mut self.has_failed, true) {
            return Err(Error::Postgres("an earlier statement failed".into()));
        }
        let (mut work, Self { connection, runtime, timeout, heard, .. }) = (pin!(work), &mut *self);
        let value = runtime.wait(
            *timeout,
            poll_fn(|context| {
                if let Poll::Ready(outcome) = work.as_mut().poll(context) {
                    return Poll::Ready(outcome.map_err(Error::from));
                }
                let pumped = pump(connection, heard, context);
                match work.as_mut().poll(context) {
                    Poll::Pending => pumped.map_or_else(|error| Poll::Ready(Err(error)), |()| Poll::Pending),
                    ready => ready.map_err(Error::from),
                }
            }),
        )??;
        self.has_failed = false;
        Ok(value)
    }
}

/// A server with another behind it has its `connect_timeout` for the whole handshake, as in libpq.
fn first_that_answers(url: &Url, runtime: &OwnRuntime) -> Result<(Client, Connection), Error> {
    let (tls, mut servers, mut failures) = (url.tls()?, url.servers().peekable(), Vec::new());
    while let Some(server) = servers.next() {
        let own = server.0.get_connect_timeout().copied().unwrap_or_default();
        let timeout = if servers.peek().is_some() { own } else { own.max(ANSWER_TIMEOUT) };
        let cause = match runtime.wait(timeout, server.0.connect(tls.clone())) {
            Ok(Ok(connected)) => return Ok(connected),
            Ok(Err(error)) => describe(&error),
            Err(_) => format!("no answer within {} s", timeout.as_secs()),
        };
        let advice = if cause.contains("UnknownIssuer") {
            "; name its authority's PEM file as `sslrootcert`"
        } else if cause.contains("invalid peer certificate") {
            "; the server's certificate needs the host as a subjectAltName, and must not be an authority's"
        } else {
            ""
        };
        failures.push(format!("{server}: {cause}{advice}"));
    }
    Err(Error::Postgres(failures.join("; ")))
}

/// Lets the connection write and read what it can.
fn pump(
    connection: &mut Connection,
    heard: &mut Changes,
    context: &mut std::task::Context<'_>,
) -> Result<(), Error> {
    while let Poll::Ready(message) = connection.poll_message(context) {
        let message = message.ok_or_else(|| Error::Postgres("the connection is closed".into()))??;
        if let AsyncMessage::Notification(notification) = message {
            heard.tickets |= notification.payload() == "tickets";
            heard.documents |= notification.payload() == "documents";
        }
    }
    Ok(())
}

impl OwnRuntime {
    fn wait<T: Send>(&self, timeout: Duration, work: impl Future<Output = T> + Send) -> Result<T, Error> {
        let wait = || self.0.as_ref()?.block_on(async { tokio::time::timeout(timeout, work).await.ok() });
        // Tokio panics if one runtime blocks a thread of another's.
        let outcome = match Handle::try_current() {
            Ok(_) => std::thread::scope(|scope| {
                std::thread::Builder::new().spawn_scoped(scope, wait).ok()?.join().ok()?
            }),
            Err(_) => wait(),
        };
        outcome.ok_or_else(|| Error::Postgres(format!("no answer within {} s", timeout.as_secs())))
    }
}

impl Drop for OwnRuntime {
    /// A plain drop would panic in asynchronous code.
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) {
            Self::Deadlock
        } else {
            Self::Postgres(describe(&error))
        }
    }
}

impl From<&Value<'_>> for Parameter {
    fn from(value: &Value<'_>) -> Self {
        match *value {
            Value::Null => Self::Null,
            Value::Int(number) => Self::Int(number),
            // PostgreSQL's text cannot hold a NUL.
            Value::Text(text) if text.contains('\0') => Self::Text(text.replace('\0', "\u{fffd}")),
            Value::Text(text) => Self::Text(text.to_owned()),
            Value::Bytes(bytes) => Self::Bytes(bytes.to_vec()),
        }
    }
}

impl ToSql for Parameter {
    fn to_sql(&self, of: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(number) => number.to_sql_checked(of, out),
            Self::Text(text) => text.to_sql_checked(of, out),
            Self::Bytes(bytes) => bytes.to_sql_checked(of, out),
            Self::Array(items) => items.to_sql_checked(of, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(of: &Type, raw: &'a [u8]) -> Result<Self, Failure> {
        Ok(match *of {
            Type::INT8 => Self::Int(i64::from_sql(of, raw)?),
            Type::TEXT => Self::Text(str::from_utf8(raw)?),
            _ => Self::Bytes(raw),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Failure> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl Row for tokio_postgres::Row {
    fn value(&self, column: usize) -> Result<Value<'_>, Error> {
        Ok(self.try_get(column)?)
    }
}
