//! The backend of dry runs.

use std::collections::HashMap;

use jiff::Timestamp;
use toolbooth_engine::Effects;
use toolbooth_engine::review::{Status, Ticket};
use toolbooth_engine::state::{Row, Scope, Stored};

use crate::log::record::Draft;
use crate::{Error, Tables, secrets};

#[derive(Default)]
pub(crate) struct Memory {
    sessions: HashMap<String, HashMap<Row, Vec<u8>>>,
    shared: HashMap<Row, Vec<u8>>,
    tickets: HashMap<String, Ticket>,
    ticket_ids: HashMap<String, String>,
    key: [u8; 32],
}

impl Memory {
    pub(crate) fn new() -> Self {
        Self { key: *blake3::hash(crate::new_id().as_bytes()).as_bytes(), ..Self::default() }
    }
}

impl Tables for Memory {
    fn pseudonym(&self, text: &str) -> u128 {
        secrets::pseudonym(&self.key, text)
    }

    fn read(&self, session: &str, row: &Row) -> Result<Stored, Error> {
        let rows = if row.scope == Scope::Shared { Some(&self.shared) } else { self.sessions.get(session) };
        Ok(rows.and_then(|rows| rows.get(row)).cloned().map_or(Stored::Absent, Stored::Present))
    }

    fn write(&mut self, session: &str, effects: &mut Effects, _: Timestamp) -> Result<Option<u64>, Error> {
        if effects.starts_session {
            self.sessions.insert(session.to_owned(), HashMap::new());
        }
        let Some(own) = self.sessions.get_mut(session) else { return Ok(None) };
        for (row, value) in effects.writes.drain(..) {
            let rows = if row.scope == Scope::Shared { &mut self.shared } else { &mut *own };
            match value {
                Some(value) => rows.insert(row, value),
                None => rows.remove(&row),
            };
        }
        Ok(None)
    }

    fn ticket(&self, id: &str) -> Result<Option<Ticket>, Error> {
        Ok(self.tickets.get(id).cloned())
    }

    fn ticket_bound_to(&self, binding: &str) -> Result<Option<Ticket>, Error> {
        let ticket = self.ticket_ids.get(binding).and_then(|id| self.tickets.get(id));
        Ok(ticket.filter(|ticket| ticket.binding.digests().any(|digest| digest == binding)).cloned())
    }

    fn tickets(&self, only_pending: bool) -> Result<Vec<Ticket>, Error> {
        let mut tickets: Vec<Ticket> = self
            .tickets
            .values()
            .filter(|ticket| !only_pending || ticket.status == Status::Pending)
            .cloned()
            .collect();
        tickets.sort_by(|a, b| a.record.cmp(&b.record));
        Ok(tickets)
    }

    fn save_ticket(&mut self, ticket: &Ticket) -> Result<(), Error> {
        self.ticket_ids.extend(ticket.binding.digests().map(|digest| (digest.to_owned(), ticket.id.clone())));
        self.tickets.insert(ticket.id.clone(), ticket.clone());
        Ok(())
    }

    fn keeps_log(&self) -> bool {
        false
    }

    fn append(&mut self, _: Draft<'_>) -> Result<(), Error> {
        Ok(())
    }
}
