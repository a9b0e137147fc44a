//! Tickets, and the bindings that they are found by, as SQL.

use std::collections::HashSet;

use jiff::Timestamp;
use toolbooth_engine::review::{Status, Ticket};

use super::Transaction;
use super::sql::{self, Access, BINDINGS, Lock, Row, Value};
use crate::backend::Tickets;
use crate::{Error, List, Waiting};

/// A ticket's kind is encrypted. Those that only inform never expire, so their `open_until` can be any time that
/// never comes: it is their creation, moved past the end of time by a multiple of this. Each list is then one
/// range of the index, in order.
const ERA: i64 = 1 << 40;

/// Nearly every call looks for a ticket and finds none, so on a server a batch asks once for all.
#[derive(Default)]
pub(super) struct Bindings {
    wanted: HashSet<[u8; 16]>,
    unbound: HashSet<[u8; 16]>,
}

impl Transaction<'_> {
    pub(super) fn ticket_with_id(&self, id: &str) -> Result<Option<Ticket>, Error> {
        Ok(self.tickets_where("id = ?1", &[id.into()])?.pop().map(|(_, ticket)| ticket))
    }

    pub(super) fn ticket_with_binding(&mut self, binding: &str) -> Result<Option<Ticket>, Error> {
        let key = self.secrets.name(&[binding.as_bytes()]);
        if self.is_rehearsing {
            self.bindings.wanted.insert(key);
            return Ok(None);
        } else if self.bindings.unbound.contains(&key) {
            return Ok(None);
        }
        let select = "SELECT ticket FROM bindings WHERE binding = ?1";
        let id = self.sql.rows(select, &[(&key).into()], |row| Ok(row.text(0)?.to_owned()))?.pop();
        let ticket = id.map(|id| self.ticket_with_id(&id)).transpose()?.flatten();
        // The index is not encrypted, so it is the ticket that has the last word on what it binds.
        Ok(ticket.filter(|ticket| ticket.binding.digests().any(|digest| digest == binding)))
    }

    pub(super) fn fetch_wanted_bindings(&mut self) -> Result<(), Error> {
        let mut wanted = std::mem::take(&mut self.bindings.wanted);
        let select = "SELECT binding FROM bindings WHERE binding {any}";
        for bound in self.sql.rows_for(select, &sql::values(&wanted), |row| row.array::<16>(0))? {
            wanted.remove(&bound);
        }
        self.bindings.unbound = wanted;
        Ok(())
    }

    pub(super) fn list_tickets(&self, which: Tickets) -> Result<Vec<(u64, Ticket)>, Error> {
        match which {
            // `+ 0` keeps the planner on the index of pending tickets, and off all that were ever closed.
            Tickets::Pending { number, limit } => self.tickets_where(
                "number IN (SELECT number FROM tickets WHERE open_until >= ?1 AND number + 0 > ?2
                 ORDER BY number + 0 LIMIT ?3) ORDER BY number",
                &[Timestamp::now().as_second().into(), number.into(), limit.into()],
            ),
            Tickets::After { number, limit } => {
                self.tickets_where("number > ?1 ORDER BY number LIMIT ?2", &[number.into(), limit.into()])
            }
            Tickets::Newest(limit) => {
                self.tickets_where("number > 0 ORDER BY number DESC LIMIT ?1", &[limit.into()])
            }
        }
    }

    pub(crate) fn waiting(&self, wanted: List, limit: usize) -> Result<Waiting, Error> {
        // Changed tools, which are few, and whatever an earlier release left without its list's era.
        let unfiled = self.tickets_where("open_until = ?1", &[Timestamp::MAX.as_second().into()])?;
        let mut waiting = Waiting::default();
        for (list, count) in List::ALL.into_iter().zip(&mut waiting.counts) {
            let mut numbers = self.numbers_in(list)?;
            numbers
                .extend(unfiled.iter().filter(|(_, each)| List::of(each) == list).map(|(number, _)| number));
            *count = numbers.len();
            if list == wanted {
                numbers.sort_unstable();
                numbers.truncate(limit);
                let select = "SELECT number, id, ticket FROM tickets WHERE number {any}";
                let mut front =
                    self.sql.rows_for(select, &sql::values(&numbers), |row| self.open_ticket(row))?;
                front.sort_unstable_by_key(|(number, _)| *number);
                waiting.tickets = front.into_iter().map(|(_, ticket)| ticket).collect();
            }
        }
        Ok(waiting)
    }

    pub(crate) fn tickets_of_records(&self, places: &[u64]) -> Result<Vec<Ticket>, Error> {
        let select = "SELECT number, id, ticket FROM tickets WHERE record IN (SELECT id FROM records WHERE place {any}) FOR UPDATE";
        self.sql.rows_for(select, &sql::values(places), |row| Ok(self.open_ticket(row)?.1))
    }

    pub(super) fn write_ticket(&mut self, ticket: &Ticket, may_be_new: bool) -> Result<(), Error> {
        // Numbers are given under a lock that lasts until the commit, so a reader of them skips none.
        self.take_locks(may_be_new.then_some(Lock::NEW_TICKETS))?;
        let sealed = self.seal(&serde_json::to_vec(ticket)?, ticket.id.as_bytes())?;
        let open_until = (ticket.status == Status::Pending).then(|| match era(List::of(ticket)) {
            Some(era) => era + ticket.created_at.as_second().max(1),
            None => ticket.expires_at.unwrap_or(Timestamp::MAX).as_second(),
        });
        self.sql.execute(
            "INSERT INTO tickets VALUES ((SELECT coalesce(max(number), 0) + 1 FROM tickets), ?1, ?2, ?3, ?4)
             ON CONFLICT (id) DO UPDATE SET open_until = excluded.open_until, ticket = excluded.ticket",
            &[(&ticket.id).into(), (&ticket.record).into(), open_until.into(), (&sealed).into()],
        )?;
        if matches!(ticket.status, Status::Pending | Status::Approved) {
            for digest in ticket.binding.digests() {
                let key = self.secrets.name(&[digest.as_bytes()]);
                self.bindings.unbound.remove(&key);
                let rebind = "(binding) DO UPDATE SET ticket = excluded.ticket";
                self.sql.insert(&BINDINGS, rebind, &[(&key).into(), (&ticket.id).into()])?;
            }
        }
        self.changes.tickets = true;
        Ok(())
    }

    /// Of a list too long to count, those that expire first.
    fn numbers_in(&self, list: List) -> Result<Vec<u64>, Error> {
        let lapsing = (Timestamp::now().as_second(), Timestamp::MAX.as_second());
        let (start, end) = era(list).map_or(lapsing, |era| (era, era + ERA));
        self.sql.rows(
            "SELECT number FROM tickets WHERE open_until > ?1 AND open_until < ?2 ORDER BY open_until, number LIMIT ?3",
            &[start.into(), end.into(), (Waiting::MOST_COUNTED + 1).into()],
            |row| row.int(0),
        )
    }

    /// A writer locks the tickets that it reads, so that an approval is used or refused, never both.
    fn tickets_where(&self, condition: &str, values: &[Value<'_>]) -> Result<Vec<(u64, Ticket)>, Error> {
        let lock = if self.access == Access::Read { "" } else { " FOR UPDATE" };
        let select = format!("SELECT number, id, ticket FROM tickets WHERE {condition}{lock}");
        self.sql.rows(&select, values, |row| self.open_ticket(row))
    }

    fn open_ticket(&self, row: &dyn Row) -> Result<(u64, Ticket), Error> {
        Ok((
            row.int(0)?,
            serde_json::from_slice(&self.secrets.open(row.bytes(2)?, row.text(1)?.as_bytes())?)?,
        ))
    }
}

fn era(list: List) -> Option<i64> {
    match list {
        List::Held => None,
        List::Flagged => Some(ERA),
        List::Privacy => Some(2 * ERA),
    }
}
