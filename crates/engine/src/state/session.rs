//! The part of a session that every event reads.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use toolbooth_detect::action::Actions;

use super::Row;
use crate::{Event, RiskLevel};

/// A session ends when it has been idle for this long.
pub const SESSION_IDLE_LIMIT: SignedDuration = SignedDuration::from_hours(24);

/// Whose session it is. Each principal has its own, whatever they are named.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Owner {
    /// The principal's id.
    pub principal: String,
    /// The session's name, unless it is the principal's default one.
    pub session: Option<String>,
}

/// A session's standing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// The time of its first event.
    pub started: Timestamp,
    /// The time of its last event.
    pub last_seen: Timestamp,
    /// The highest level that any of its events had.
    pub risk_level: RiskLevel,
    /// What holds its calls back.
    #[serde(skip_serializing_if = "is_default")]
    pub marks: Marks,
    /// The first few tools from which it read untrusted content.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub untrusted_sources: Vec<String>,
    /// How many calls it has proposed.
    pub calls: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) intent: Intent,
    /// Whether any restricted value has been noted, and so must be looked for.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_restricted_values: bool,
}

/// What holds a session's calls back until it is lifted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    /// An input was flagged, and no clean one has followed.
    pub flagged_input: bool,
    /// An input was doubtful, and no clean one has followed.
    pub doubtful_input: bool,
    /// The last input was a data-subject request.
    pub data_subject_request: bool,
    /// The tool whose result was flagged.
    pub flagged_result: Option<String>,
    /// The tools that an input offered with a flagged description.
    pub flagged_tools: Vec<String>,
    /// The judge twice gave an invalid answer.
    pub judge_failed: bool,
}

/// Who has asked for which kinds of action.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Intent {
    /// Whether the user's words reach us at all. Behind an MCP proxy they do not.
    pub(crate) has_input: bool,
    /// Whether any input was more than a question.
    pub(crate) has_task: bool,
    pub(crate) asked: Actions,
    /// What the agent's last reply spoke of, which a "yes" takes up.
    pub(crate) proposed: Actions,
    /// What untrusted text told its reader to do.
    pub(crate) instructed: Actions,
    /// What else it may have meant.
    pub(crate) hinted: Actions,
    /// The kinds for which some of that text is no longer kept.
    pub(crate) forgotten: Actions,
    pub(crate) links_followed: u32,
}

impl Owner {
    /// The owner of the session that `event` belongs to.
    pub fn of(event: &Event) -> Self {
        Self { principal: event.principal.id().to_owned(), session: event.session.clone() }
    }

    /// The row that holds it.
    pub fn row() -> Row {
        Row::personal("owner")
    }

    /// A text that no other owner shares.
    pub fn key(&self) -> String {
        let Self { principal, session } = self;
        let separator = if session.is_some() { "/" } else { "" };
        format!("{}:{principal}{separator}{}", principal.len(), session.as_deref().unwrap_or_default())
    }
}

impl Session {
    /// The row that holds it.
    pub fn row() -> Row {
        Row::session("session")
    }

    /// Whether it has been idle for too long.
    pub fn has_ended(&self, now: Timestamp) -> bool {
        now.duration_since(self.last_seen) >= SESSION_IDLE_LIMIT
    }

    /// Lifts its marks. Its risk level stays, and what it read stays untrusted.
    pub fn clear(&mut self) -> Marks {
        self.intent.instructed = Actions::default();
        self.intent.hinted = Actions::default();
        self.intent.forgotten = Actions::default();
        std::mem::take(&mut self.marks)
    }
}

impl Marks {
    /// The marks that are set, by name.
    pub fn names(&self) -> Vec<&'static str> {
        let marks = [
            (self.flagged_input, "flagged_input"),
            (self.doubtful_input, "doubtful_input"),
            (self.data_subject_request, "data_subject_request"),
            (self.flagged_result.is_some(), "flagged_result"),
            (!self.flagged_tools.is_empty(), "flagged_tools"),
            (self.judge_failed, "judge_failed"),
        ];
        marks.into_iter().filter_map(|(is_set, name)| is_set.then_some(name)).collect()
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
