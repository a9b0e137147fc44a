//! Pins: the definition that each of a server's tools had when it was first seen, or was last accepted with.
//!
//! A change opens a ticket in the review queue, and no call of the tool passes until someone approves that.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbooth_engine::ToolDefinition;
use toolbooth_engine::policy::Doubt;
use toolbooth_engine::review::{Status, Ticket, check_reviewer};
use toolbooth_store::{Action, Edit, Error, Keep, Store};

use crate::Booth;

const KIND: &str = "tool-pin";
/// How many accepted definitions, and how many changes, a pin keeps. A server may list a tool a little
/// differently for each revision of its protocol, so there can be several of both.
const MAX_KEPT: usize = 4;

/// A tool as a server lists it.
#[derive(Clone, Debug)]
pub struct Listed {
    /// What calls are judged by.
    pub definition: ToolDefinition,
    /// What must not change: an object of the parts that an agent or its host reads.
    pub pinned: Value,
}

/// What is known of one tool of one server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    /// The server's name.
    pub server: String,
    /// The tool's name.
    pub tool: String,
    /// When it was first seen, or last accepted.
    pub pinned_at: Timestamp,
    /// The definitions that pass, the newest last.
    pub accepted: Vec<Value>,
    /// Those that wait for a person, or were refused.
    pub changes: Vec<Change>,
}

/// A definition that nobody has accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    /// The definition.
    pub definition: Value,
    /// Its ticket.
    pub approval_id: String,
    /// Whether a reviewer refused it.
    pub is_refused: bool,
}

/// The pins of one server, or of one of its tools.
#[derive(Clone, Copy, Debug)]
pub struct Which<'a> {
    /// The server's name.
    pub server: &'a str,
    /// Absent: all its tools.
    pub tool: Option<&'a str>,
}

impl Booth {
    /// This booth, with the tools that `server` lists added to its catalog. Those that are new are pinned. Those
    /// that have changed get a ticket, and their calls are held; [`crate::Policy::doubt`] tells which.
    #[must_use]
    pub fn with_pinned_tools(&self, server: &str, tools: &[Listed]) -> Self {
        let pinned: Vec<_> = tools.iter().filter(|tool| self.policy().pins(&tool.definition.name)).collect();
        let doubts = match &*pinned {
            [] => HashMap::new(),
            _ => self.store().edit(|edit| compare(edit, server, &pinned)).unwrap_or_else(|cause| {
                let doubt = Doubt::Unchecked(cause.to_string());
                pinned.iter().map(|tool| (tool.definition.name.clone(), doubt.clone())).collect()
            }),
        };
        let definitions: Vec<_> = tools.iter().map(|tool| tool.definition.clone()).collect();
        self.with_tools(&definitions).with_doubts(doubts)
    }
}

/// Every pin, by server and tool.
///
/// # Errors
/// If the store does not answer.
pub fn list(store: &Store) -> Result<Vec<Pin>, Error> {
    let settled = |(_, mut pin): (String, Pin)| pin.settle(|id| store.ticket(id)).map(|_| pin);
    store.documents(KIND)?.into_iter().map(settled).collect()
}

/// Accepts every change that waits or was refused, on the record. Returns the pins that had any.
///
/// # Errors
/// If there is no such pin, the reviewer has no name, or the store does not answer.
pub fn accept(store: &Store, which: Which<'_>, reviewer: &str) -> Result<Vec<Pin>, Error> {
    store.edit(|edit| {
        let mut pins = choose(edit, which, reviewer)?;
        pins.retain(|pin| !pin.changes.is_empty());
        for pin in &mut pins {
            for change in std::mem::take(&mut pin.changes) {
                let record = close(edit, &change, Status::Approved)?;
                edit.log(action("tool_accepted", pin).by(reviewer.trim()).about(record))?;
                pin.admit(change.definition);
            }
            pin.save(edit)?;
        }
        Ok(pins)
    })
}

/// Removes pins, on the record, so that the next definition seen is pinned. Returns them.
///
/// # Errors
/// If there is no such pin, the reviewer has no name, or the store does not answer.
pub fn forget(store: &Store, which: Which<'_>, reviewer: &str) -> Result<Vec<Pin>, Error> {
    store.edit(|edit| {
        let pins = choose(edit, which, reviewer)?;
        for pin in &pins {
            pin.changes.iter().try_for_each(|change| close(edit, change, Status::Superseded).map(drop))?;
            edit.delete(KIND, &key(&pin.server, &pin.tool))?;
            edit.log(action("tool_unpinned", pin).by(reviewer.trim()))?;
        }
        Ok(pins)
    })
}

fn compare(edit: &mut Edit<'_>, server: &str, tools: &[&Listed]) -> Result<HashMap<String, Doubt>, Error> {
    let (mut doubts, mut new) = (HashMap::new(), Vec::new());
    for Listed { definition: ToolDefinition { name, .. }, pinned } in tools {
        let Some(mut pin) = edit.get::<Pin>(KIND, &key(server, name))? else {
            let (server, tool, accepted) = (server.to_owned(), name.clone(), vec![pinned.clone()]);
            Pin { server, tool, pinned_at: Timestamp::now(), accepted, changes: Vec::new() }.save(edit)?;
            new.push(name.as_str());
            continue;
        };
        if pin.settle(|id| edit.ticket(id))? {
            pin.save(edit)?;
        }
        if pin.accepted.contains(pinned) {
            continue;
        }
        let doubt = match pin.changes.iter().find(|change| change.definition == *pinned) {
            Some(change) if change.is_refused => Doubt::Refused(change.approval_id.clone()),
            Some(change) => Doubt::Changed(change.approval_id.clone()),
            None => Doubt::Changed(pin.open_ticket(edit, pinned)?),
        };
        doubts.insert(name.clone(), doubt);
    }
    if !new.is_empty() {
        edit.log(Action::new("tools_pinned").note("server", server).note("tools", new))?;
    }
    Ok(doubts)
}

impl Pin {
    /// Takes in what reviewers have answered in the queue, and returns whether there was any news.
    fn settle(&mut self, mut ticket: impl FnMut(&str) -> Result<Ticket, Error>) -> Result<bool, Error> {
        let mut has_news = false;
        for change in std::mem::take(&mut self.changes) {
            let status = ticket(&change.approval_id)?.status;
            let is_refused = status == Status::Denied;
            has_news |= status == Status::Approved || is_refused != change.is_refused;
            match status {
                Status::Approved => self.admit(change.definition),
                _ => self.changes.push(Change { is_refused, ..change }),
            }
        }
        Ok(has_news)
    }

    fn admit(&mut self, definition: Value) {
        self.accepted.drain(..self.accepted.len().saturating_sub(MAX_KEPT - 1));
        self.accepted.push(definition);
        self.pinned_at = Timestamp::now();
    }

    fn open_ticket(&mut self, edit: &mut Edit<'_>, now: &Value) -> Result<String, Error> {
        if self.changes.len() >= MAX_KEPT {
            close(edit, &self.changes.remove(0), Status::Superseded)?;
        }
        let was = self.accepted.last().unwrap_or(&Value::Null);
        let record =
            edit.log(action("tool_changed", self).note("was", was.clone()).note("now", now.clone()))?;
        let ticket =
            Ticket::of_changed_tool((&self.server, &self.tool), (was, now), record, Timestamp::now());
        edit.put_ticket(&ticket)?;
        self.changes.push(Change {
            definition: now.clone(),
            approval_id: ticket.id.clone(),
            is_refused: false,
        });
        self.save(edit).map(|()| ticket.id)
    }

    fn save(&self, edit: &mut Edit<'_>) -> Result<(), Error> {
        edit.put(KIND, &key(&self.server, &self.tool), self, &Keep::default())
    }
}

fn choose(edit: &mut Edit<'_>, Which { server, tool }: Which<'_>, reviewer: &str) -> Result<Vec<Pin>, Error> {
    check_reviewer(reviewer, server)?;
    let all = edit.list::<Pin>(KIND)?.into_iter().map(|(_, pin)| pin);
    let mut pins: Vec<_> =
        all.filter(|pin| pin.server == server && tool.is_none_or(|tool| pin.tool == tool)).collect();
    if pins.is_empty() {
        return Err(Error::NotFound { what: "pin of", id: format!("{server} {}", tool.unwrap_or("*")) });
    }
    pins.iter_mut().try_for_each(|pin| pin.settle(|id| edit.ticket(id)).map(drop))?;
    Ok(pins)
}

/// Takes a change's ticket out of the queue, and returns the record that opened it.
fn close(edit: &mut Edit<'_>, change: &Change, status: Status) -> Result<String, Error> {
    let ticket = Ticket { status, ..edit.ticket(&change.approval_id)? };
    edit.put_ticket(&ticket).map(|()| ticket.record)
}

fn action(name: &str, pin: &Pin) -> Action {
    Action::new(name).note("server", pin.server.as_str()).note("tool", pin.tool.as_str())
}

fn key(server: &str, tool: &str) -> String {
    format!("{server}\n{tool}")
}
