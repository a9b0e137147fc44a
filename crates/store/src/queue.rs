//! The review queue, as reviewers use it.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use toolbooth_engine::Decision;
use toolbooth_engine::review::{Answer, Status, Ticket};

use crate::backend::{Tables, Tickets};
use crate::log::record::{Actor, Draft, Kind};
use crate::{Change, Error, Store};

impl Store {
    /// The tickets that wait for a person, or all of them, oldest first.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn tickets(&self, only_pending: bool) -> Result<Vec<Ticket>, Error> {
        let which =
            if only_pending { Tickets::Pending } else { Tickets::After { number: 0, limit: usize::MAX } };
        let tickets = self.backend.look(|tables| tables.tickets(which))?;
        Ok(tickets
            .into_iter()
            .map(|(_, ticket)| as_of_now(ticket))
            .filter(|ticket| !only_pending || ticket.status == Status::Pending)
            .collect())
    }

    /// The newest tickets of any status, newest first.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn recent_tickets(&self, limit: usize) -> Result<Vec<Ticket>, Error> {
        let tickets = self.backend.look_if_any(|tables| tables.tickets(Tickets::Newest(limit)))?;
        Ok(tickets.into_iter().map(|(_, ticket)| as_of_now(ticket)).collect())
    }

    /// The tickets that were created after `cursor`, in order and each with its own cursor. The start is 0.
    /// None is ever skipped.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn tickets_after(&self, cursor: u64, limit: usize) -> Result<Vec<(u64, Ticket)>, Error> {
        let tickets =
            self.backend.look_if_any(|tables| tables.tickets(Tickets::After { number: cursor, limit }))?;
        Ok(tickets.into_iter().map(|(number, ticket)| (number, as_of_now(ticket))).collect())
    }

    /// The cursor of the newest ticket.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn ticket_cursor(&self) -> Result<u64, Error> {
        let newest = self.backend.look_if_any(|tables| tables.tickets(Tickets::Newest(1)))?;
        Ok(newest.first().map_or(0, |(number, _)| *number))
    }

    /// Waits until a ticket is no longer pending, or the time is up, and returns it as it then stands.
    ///
    /// # Errors
    /// If there is none with this id, or the store does not answer.
    pub fn wait_for_answer(&self, id: &str, timeout: Duration) -> Result<Ticket, Error> {
        let (wake, woken) = mpsc::sync_channel(1);
        // A full channel already holds a call to look again.
        let _watch = self.watch(move |change| {
            if change == Change::Tickets {
                let _ = wake.try_send(());
            }
        });
        let started = Instant::now();
        loop {
            let (ticket, left) = (self.ticket(id)?, timeout.saturating_sub(started.elapsed()));
            if ticket.status != Status::Pending || left.is_zero() {
                return Ok(ticket);
            }
            let lapses_in =
                ticket.expires_at.map(|time| Timestamp::now().duration_until(time).unsigned_abs());
            let _ = woken.recv_timeout(lapses_in.map_or(left, |lapses_in| lapses_in.min(left)));
        }
    }

    /// One ticket.
    ///
    /// # Errors
    /// If there is none with this id, or the store does not answer.
    pub fn ticket(&self, id: &str) -> Result<Ticket, Error> {
        self.backend.look(|tables| find(tables, id)).map(as_of_now)
    }

    /// Takes a reviewer's answer, on the record, and returns the ticket as it then stands.
    ///
    /// # Errors
    /// If the ticket does not allow it, or the store does not answer.
    pub fn answer(&self, id: &str, answer: Answer) -> Result<Ticket, Error> {
        self.backend.change(false, |tables| {
            let mut ticket = find(tables, id)?;
            let mut draft = Draft::new(Kind::Review, Some(answer.reviewer.trim()));
            let review = ticket.answer(answer, draft.header.time)?;
            draft.header.decision = Some(if review.approved { Decision::Approved } else { Decision::Denied });
            draft.header.approval_id = Some(ticket.id.clone());
            draft.header.link = Some(ticket.record.clone());
            draft.header.milliseconds_to_review = Some((review.seconds_to_review * 1000.0).round() as u64);
            draft.who.principal = Some(Actor { id: ticket.principal.clone(), role: None });
            (draft.who.session, draft.who.tool) = (ticket.session.clone(), ticket.tool.clone());
            draft.notes.insert("review".into(), serde_json::to_value(&review)?);
            draft.notes.insert("reuse".into(), serde_json::to_value(ticket.reuse)?);
            draft
                .notes
                .extend(ticket.edited_arguments.clone().map(|edited| ("edited_arguments".into(), edited)));
            tables.save_ticket(&ticket, false)?;
            tables.append(draft)?;
            Ok(ticket)
        })
    }
}

pub(crate) fn find(tables: &mut dyn Tables, id: &str) -> Result<Ticket, Error> {
    tables.ticket(id.trim())?.ok_or_else(|| Error::NotFound { what: "ticket", id: id.to_owned() })
}

pub(crate) fn as_of_now(ticket: Ticket) -> Ticket {
    Ticket { status: ticket.status_at(Timestamp::now()), ..ticket }
}
