//! Listing sessions, and lifting their marks.

use jiff::Timestamp;
use serde::Serialize;
use toolbooth_engine::RiskLevel;
use toolbooth_engine::state::{Owner, Session};

use crate::backend::Tables;
use crate::db::sql::Access;
use crate::db::{SessionId, Transaction};
use crate::log::record::{Actor, Draft, Kind};
use crate::{Error, Store};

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
        Ok(self.backend.read(live)?.into_iter().map(|(_, summary)| summary).collect())
    }

    /// Lifts the marks of a session, on the record. `id` is its id, or a name that only one principal uses.
    /// Returns the session as it was.
    ///
    /// # Errors
    /// If that is not exactly one session, if `reviewer` is its principal, or if the store does not answer.
    pub fn clear_session(&self, id: &str, reviewer: &str) -> Result<SessionSummary, Error> {
        let mut found = self.backend.read(live)?;
        found.retain(|(_, each)| {
            each.id == id || each.session.as_ref().or(each.principal.as_ref()).is_some_and(|name| name == id)
        });
        if found.len() > 1 {
            return Err(Error::BadRequest(format!(
                "{} sessions are named `{id}`; give the id that `sessions list` shows",
                found.len()
            )));
        }
        let not_found = || Error::NotFound { what: "session", id: id.to_owned() };
        let (key, _) = found.pop().ok_or_else(not_found)?;
        self.backend.write(Access::Write, false, |transaction| {
            let (mut session, summary) = summarize(transaction, key)?.ok_or_else(not_found)?;
            toolbooth_engine::review::check_reviewer(
                reviewer,
                summary.principal.as_deref().unwrap_or_default(),
            )?;
            session.clear();
            transaction.write_row(key, &Session::row(), Some(serde_json::to_vec(&session)?))?;
            let shadow_row = toolbooth_engine::shadow::session_row();
            if let Some(mut shadow) = transaction.read_json::<Session>(key, &shadow_row)? {
                shadow.clear();
                transaction.write_row(key, &shadow_row, Some(serde_json::to_vec(&shadow)?))?;
            }
            let mut draft = Draft::new(Kind::SessionCleared, Some(reviewer.trim()));
            draft.who.principal = summary.principal.clone().map(|id| Actor { id, role: None });
            draft.who.session.clone_from(&summary.session);
            draft.notes.insert("marks".into(), summary.marks.clone().into());
            transaction.append(draft).map(|()| summary)
        })
    }
}

fn live(transaction: &mut Transaction<'_>) -> Result<Vec<(SessionId, SessionSummary)>, Error> {
    let mut sessions = Vec::new();
    for keys in transaction.sql.rows("SELECT id FROM sessions", &[], |row| row.array(0))?.chunks(256) {
        transaction.load_sessions(keys)?;
        for &key in keys {
            sessions.extend(summarize(transaction, key)?.map(|(_, summary)| (key, summary)));
        }
        transaction.forget_state();
    }
    sessions.sort_by_key(|(_, summary)| summary.last_seen);
    Ok(sessions)
}

fn summarize(
    transaction: &mut Transaction<'_>,
    key: SessionId,
) -> Result<Option<(Session, SessionSummary)>, Error> {
    let session = transaction.read_json::<Session>(key, &Session::row())?;
    let Some(session) = session.filter(|session| !session.has_ended(Timestamp::now())) else {
        return Ok(None);
    };
    let owner = transaction.read_json::<Owner>(key, &Owner::row())?;
    let (principal, name) = owner.map(|owner| (owner.principal, owner.session)).unzip();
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
    Ok(Some((session, summary)))
}
