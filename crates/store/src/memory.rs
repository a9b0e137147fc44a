//! The backend of dry runs.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use jiff::Timestamp;
use toolbooth_engine::Effects;
use toolbooth_engine::review::{Status, Ticket};
use toolbooth_engine::state::{Row, Scope, Stored};

use crate::backend::{Tables, Tickets};
use crate::log::record::Draft;
use crate::watch::Changes;
use crate::{Error, Keep};

#[derive(Default)]
pub(crate) struct Memory {
    sessions: HashMap<String, HashMap<Row, Vec<u8>>>,
    shared: HashMap<Row, Vec<u8>>,
    tickets: Vec<Ticket>,
    /// Where each ticket stands in that list, by its id and by its bindings.
    by_id: HashMap<String, usize>,
    by_binding: HashMap<String, usize>,
    documents: HashMap<String, BTreeMap<String, (Vec<u8>, Keep)>>,
    key: [u8; 32],
    pub(crate) changes: Changes,
}

impl Memory {
    pub(crate) fn new() -> Self {
        Self { key: *blake3::hash(crate::new_id().as_bytes()).as_bytes(), ..Self::default() }
    }
}

impl Tables for Memory {
    fn naming_key(&self) -> [u8; 32] {
        self.key
    }

    fn hold(&mut self, _: &[&str]) -> Result<(), Error> {
        Ok(())
    }

    fn prefetch(&mut self, _: &dyn Fn(&mut dyn Tables)) -> Result<(), Error> {
        Ok(())
    }

    fn read(&mut self, session: &str, row: &Row) -> Result<Stored, Error> {
        let rows = if row.scope == Scope::Shared { Some(&self.shared) } else { self.sessions.get(session) };
        Ok(rows.and_then(|rows| rows.get(row)).cloned().map_or(Stored::Absent, Stored::Present))
    }

    fn write(&mut self, session: &str, effects: &mut Effects, _: Timestamp) -> Result<Option<u64>, Error> {
        if effects.starts_session && self.sessions.insert(session.to_owned(), HashMap::new()).is_some() {
            let is_its = |keep: &Keep| keep.session.as_ref().is_some_and(|owner| owner.key() == session);
            self.documents.values_mut().for_each(|kind| kind.retain(|_, (_, keep)| !is_its(keep)));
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

    fn ticket(&mut self, id: &str) -> Result<Option<Ticket>, Error> {
        Ok(self.by_id.get(id).and_then(|&index| self.tickets.get(index)).cloned())
    }

    fn ticket_bound_to(&mut self, binding: &str) -> Result<Option<Ticket>, Error> {
        let ticket = self.by_binding.get(binding).and_then(|&index| self.tickets.get(index));
        Ok(ticket.filter(|ticket| ticket.binding.digests().any(|digest| digest == binding)).cloned())
    }

    fn tickets(&mut self, which: Tickets) -> Result<Vec<(u64, Ticket)>, Error> {
        let all = self.tickets.iter().enumerate();
        let numbered = |(index, ticket): (usize, &Ticket)| (index as u64 + 1, ticket.clone());
        Ok(match which {
            Tickets::Pending { number, limit } => {
                let pending = all.skip(number as usize).filter(|(_, each)| each.status == Status::Pending);
                pending.take(limit).map(numbered).collect()
            }
            Tickets::After { number, limit } => all.skip(number as usize).take(limit).map(numbered).collect(),
            Tickets::Newest(limit) => all.rev().take(limit).map(numbered).collect(),
        })
    }

    fn save_ticket(&mut self, ticket: &Ticket, _: bool) -> Result<(), Error> {
        let index = *self.by_id.entry(ticket.id.clone()).or_insert(self.tickets.len());
        self.by_binding.extend(ticket.binding.digests().map(|digest| (digest.to_owned(), index)));
        match self.tickets.get_mut(index) {
            Some(old) => old.clone_from(ticket),
            None => self.tickets.push(ticket.clone()),
        }
        self.changes.tickets = true;
        Ok(())
    }

    fn document(&mut self, kind: &str, key: &str) -> Result<Option<Vec<u8>>, Error> {
        let found = self.documents.get(kind).and_then(|kind| kind.get(key));
        Ok(found.filter(|(_, keep)| !keep.has_expired()).map(|(value, _)| value.clone()))
    }

    fn documents(&mut self, kind: &str) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let live =
            self.documents.get(kind).into_iter().flatten().filter(|(_, (_, keep))| !keep.has_expired());
        Ok(live.map(|(key, (value, _))| (key.clone(), value.clone())).collect())
    }

    fn save_document(&mut self, kind: &str, key: &str, new: Option<(Vec<u8>, Keep)>) -> Result<(), Error> {
        self.changes.documents |= new.as_ref().is_none_or(|(_, keep)| keep.session.is_none());
        let kind = self.documents.entry(kind.to_owned()).or_default();
        match new {
            Some(new) => kind.insert(key.to_owned(), new),
            None => kind.remove(key),
        };
        Ok(())
    }

    fn keeps_log(&self) -> bool {
        false
    }

    fn append(&mut self, _: Draft<'_>) -> Result<(), Error> {
        Ok(())
    }
}
