//! What a policy knows of tools whose definitions are pinned, and the ticket that a change opens.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::Policy;
use crate::review::{Binding, Ground, Reuse, Status, Ticket, TicketKind};
use crate::{ReasonCode, json};

/// Why a tool that a server lists is not known to be as it was pinned.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// It has changed, and the ticket with this id waits for a person.
    Changed(String),
    /// It has changed, and a person refused the ticket with this id.
    Refused(String),
    /// Its pin could not be read, for this cause.
    Unchecked(String),
}

impl Policy {
    /// Whether this tool's definition is pinned, which it is unless `mcp.unpinned` names it.
    pub fn pins(&self, tool: &str) -> bool {
        !self.written.mcp.unpinned.iter().any(|glob| WildMatch::new(glob).matches(tool))
    }

    /// This policy, under which no call of these tools passes.
    #[must_use]
    pub fn with_doubts(&self, doubts: HashMap<String, Doubt>) -> Self {
        let shadow = self.shadow().map(|shadow| Arc::new(shadow.with_doubts(doubts.clone())));
        Self { doubts: Arc::new(doubts), shadow, ..self.clone() }
    }

    /// Why no call of this tool passes, if its pin is the cause.
    pub fn doubt(&self, tool: &str) -> Option<&Doubt> {
        self.doubts.get(tool)
    }
}

impl Ticket {
    /// A ticket that asks whether `server` may change a tool from `was` to `now`. It never expires.
    pub fn of_changed_tool(
        (server, tool): (&str, &str),
        (was, now): (&Value, &Value),
        record: String,
        time: Timestamp,
    ) -> Self {
        let parts = [was, now].into_iter().filter_map(Value::as_object).flat_map(|parts| parts.keys());
        let mut changed: Vec<&str> =
            parts.filter(|part| was.get(part) != now.get(part)).map(|part| &**part).collect();
        changed.sort_unstable();
        changed.dedup();
        let code = ReasonCode::SuspectedInjection;
        Self {
            id: format!("ap_{:.16}", blake3::hash(record.as_bytes()).to_hex().as_str()),
            kind: TicketKind::ToolDefinition,
            status: Status::Pending,
            binding: Binding::new(&[Some(TicketKind::ToolDefinition.as_str()), Some(&record)], now),
            record,
            principal: server.to_owned(),
            session: None,
            tool: Some(tool.to_owned()),
            arguments: Some(json!({ "server": server, "was": was, "now": now })),
            edited_arguments: None,
            text: None,
            reason_code: code,
            reason: format!("the server changed the {} of `{}`", changed.join(" and "), json::excerpt(tool)),
            grounds: vec![Ground { code, rule: None, by_judge: false }],
            rule_audit: None,
            flows: Vec::new(),
            request_kind: None,
            due_at: None,
            created_at: time,
            expires_at: None,
            reviewers_needed: 1,
            user_may_confirm: false,
            reviews: Vec::new(),
            reuse: Reuse::Once,
            lifetime: SignedDuration::ZERO,
        }
    }
}
