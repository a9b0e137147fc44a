//! Listing sessions, and lifting their marks.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use toolbooth_engine::RiskLevel;
use toolbooth_engine::state::{Owner, Row, Session, Stored};

use crate::log::record::{Actor, Draft, Kind};
use crate::sqlite::Transaction;
use crate::{Error, Store, Tables};

/// A session that has not ended.
#[derive(Clone, Debug, Serialize)]
pub struct SessionSummary {
    /// Unique in the store, where a name is unique only to its principal.
    pub id: String,
    /// Its name, unless it is the principal's default one.
    pub session: Option<String>,
    /// Its principal's id, unless that was erased.
    pub principal: Option<String>,
    /// Its risk level.
    pub risk_level: RiskLevel,
    /// What holds its calls back.
    pub marks: Vec<&'static str>,
    /// Whether it has read untrusted content.
    pub untrusted: bool,
    /// How many calls it has proposed.
    pub calls: u64,
    /// The time of its last event.
    pub last_seen: Timestamp,
}

impl Store {
    /// The sessions that have not ended, the most recent last.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn sessions(&self) -> Result<Vec<SessionSummary>, Error> {
        self.open(false)?
            .read(|transaction| Ok(live(transaction)?.into_iter().map(|(_, _, summary)| summary).collect()))
    }

    /// Lifts the marks of a session, on the record. `id` is its id, or a name that only one principal uses.
    /// Returns the session as it was.
    ///
    /// # Errors
    /// If that is not exactly one session, if `reviewer` is its principal, or if the store does not answer.
    pub fn clear_session(&self, id: &str, reviewer: &str) -> Result<SessionSummary, Error> {
        self.open(false)?.write(|transaction| {
            let mut found = live(transaction)?;
            found.retain(|(_, _, each)| {
                each.id == id
                    || each.session.as_ref().or(each.principal.as_ref()).is_some_and(|name| name == id)
            });
            if found.len() > 1 {
                return Err(Error::BadRequest(format!(
                    "{} sessions are named `{id}`; give the id that `sessions list` shows",
                    found.len()
                )));
            }
            let (key, mut session, summary) =
                found.pop().ok_or_else(|| Error::NotFound { what: "session", id: id.to_owned() })?;
            toolbooth_engine::review::check_reviewer(
                reviewer,
                summary.principal.as_deref().unwrap_or_default(),
            )?;
            session.clear();
            transaction.write_rows(&key, &[(Session::row(), Some(serde_json::to_vec(&session)?))])?;
            let mut draft = Draft::new(Kind::SessionCleared, Some(reviewer.trim()));
            draft.who.principal = summary.principal.clone().map(|id| Actor { id, role: None });
            draft.who.session.clone_from(&summary.session);
            draft.notes.insert("marks".into(), summary.marks.clone().into());
            transaction.append(draft).map(|()| summary)
        })
    }
}

fn live(transaction: &Transaction<'_>) -> Result<Vec<([u8; 16], Session, SessionSummary)>, Error> {
    let mut select = transaction.sql.prepare("SELECT id FROM sessions ORDER BY last_seen, first_seq")?;
    let mut sessions = Vec::new();
    for key in select.query_map([], |row| row.get(0))? {
        let key = key?;
        let session = read::<Session>(transaction, &key, &Session::row())?;
        let Some(session) = session.filter(|session| !session.has_ended(Timestamp::now())) else { continue };
        let (principal, name) = read::<Owner>(transaction, &key, &Owner::row())?
            .map(|owner| (owner.principal, owner.session))
            .unzip();
        let summary = SessionSummary {
            id: format!("se_{:016x}", u128::from_be_bytes(key) >> 64),
            session: name.flatten(),
            principal,
            risk_level: session.risk_level,
            marks: session.marks.names(),
            untrusted: !session.untrusted_sources.is_empty(),
            calls: session.calls,
            last_seen: session.last_seen,
        };
        sessions.push((key, session, summary));
    }
    Ok(sessions)
}

pub(crate) fn read<T: DeserializeOwned>(
    transaction: &Transaction<'_>,
    session: &[u8; 16],
    row: &Row,
) -> Result<Option<T>, Error> {
    match transaction.read_row(session, row)? {
        Stored::Present(bytes) => Ok(Some(serde_json::from_slice(&bytes)?)),
        Stored::Absent | Stored::Erased => Ok(None),
    }
}
