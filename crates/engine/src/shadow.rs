//! A second policy that judges live events beside the one in force, and only has its differences recorded.
//!
//! It runs after the verdict is settled, and can add nothing but a note and rows of its own. Whatever goes
//! wrong in it, a panic included, ends as a note too.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use crate::rehearse::{Direction, Given, Rehearsed, rehearse};
use crate::review::Ticket;
use crate::state::{Row, Session, Snapshot, Stored, Unavailable};
use crate::{Decided, Decision, Event, Moment, Policy, Prepared, ReasonCode};

/// The key, among a record's notes, of the shadow's [`Difference`].
pub const NOTE: &str = "shadow";
/// The key of why the shadow gave no verdict.
pub const FAILURE_NOTE: &str = "shadow_failure";

/// What the shadow policy said, where that is not what was enforced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    /// How it differs.
    pub direction: Direction,
    /// As in a verdict.
    pub decision: Decision,
    /// As in a verdict.
    pub reason_code: ReasonCode,
    /// As in a verdict.
    pub policy_rule_cited: Option<String>,
    /// As in a verdict.
    pub reason: String,
    /// The shadow policy's.
    pub policy_version: String,
    /// The shadow policy's.
    pub policy_digest: String,
}

/// The event as the shadow sees it, or nothing if its detectors failed.
pub(crate) struct Shadow(Option<Prepared>);

impl Shadow {
    #[cold]
    pub(crate) fn prepare(policy: &Policy, event: &Event) -> Box<Self> {
        let prepared = catch_unwind(AssertUnwindSafe(|| crate::prepare(policy, event.clone()).ok()));
        Box::new(Self(prepared.ok().flatten()))
    }

    #[cold]
    pub(crate) fn follow(&self, snapshot: &dyn Snapshot, decided: &mut Decided, moment: Moment<'_>) {
        let Decided { verdict, effects } = decided;
        if verdict.reason_code == ReasonCode::GuardUnavailable {
            return;
        }
        let attempt = || {
            let prepared = self.0.as_ref().ok_or_else(|| Unavailable("a detector failed".into()))?;
            rehearse(prepared, &Own(snapshot), Given::of(verdict), moment)
        };
        let outcome = catch_unwind(AssertUnwindSafe(attempt));
        let rehearsed = match outcome.unwrap_or_else(|_| Err(Unavailable("a gate panicked".into()))) {
            Ok(rehearsed) => rehearsed,
            Err(Unavailable(cause)) => return drop(effects.notes.insert(FAILURE_NOTE.into(), cause.into())),
        };
        let Rehearsed { verdict: said, direction, effects: own } = rehearsed;
        effects.writes.extend(own.writes.into_iter().map(|(row, bytes)| (own_row(&row), bytes)));
        // The note can quote a value that only the shadow knows to be somebody's.
        let more: Vec<_> = own.subjects.into_iter().filter(|tag| !effects.subjects.contains(tag)).collect();
        effects.subjects.extend(more);
        if let Some((said, direction)) = said.zip(direction) {
            let difference = Difference {
                direction,
                decision: said.decision,
                reason_code: said.reason_code,
                policy_rule_cited: said.policy_rule_cited,
                reason: said.reason,
                policy_version: said.policy_version,
                policy_digest: said.policy_digest,
            };
            effects.notes.extend(serde_json::to_value(difference).ok().map(|note| (NOTE.to_owned(), note)));
        }
    }
}

/// The row of the shadow's own [`Session`], whose marks are lifted along with those in force.
pub fn session_row() -> Row {
    own_row(&Session::row())
}

/// It has the scope of the row that it stands for, so it ends and is erased like that one.
fn own_row(row: &Row) -> Row {
    Row { scope: row.scope, key: format!("shadow/{}", row.key) }
}

struct Own<'a>(&'a dyn Snapshot);

impl Snapshot for Own<'_> {
    fn read(&self, row: &Row) -> Result<Stored, Unavailable> {
        self.0.read(&own_row(row))
    }

    fn ticket(&self, _: &str) -> Result<Option<Ticket>, Unavailable> {
        Ok(None)
    }

    fn pseudonym(&self, text: &str) -> u128 {
        self.0.pseudonym(text)
    }
}
