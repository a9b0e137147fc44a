//! The review queue, as reviewers use it.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use toolbooth_engine::Decision;
use toolbooth_engine::review::{Answer, Status, Ticket, TicketKind};

use crate::backend::{Tables, Tickets};
use crate::log::record::{Actor, Draft, Kind};
use crate::{Change, Error, Store};

/// Tickets that only inform have lists of their own, so that a flood of them buries no held call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    /// Held events, and changed tools.
    Held,
    /// Flagged inputs.
    Flagged,
    /// Data-subject requests.
    Privacy,
}

/// The front of one list, and the length of each.
#[derive(Debug, Default)]
pub struct Waiting {
    /// Oldest first.
    pub tickets: Vec<Ticket>,
    /// In the order of [`List::ALL`]. Past [`Waiting::MOST_COUNTED`], a count says only that it is past.
    pub counts: [usize; 3],
}

impl List {
    /// Every list.
    pub const ALL: [Self; 3] = [Self::Held, Self::Flagged, Self::Privacy];

    /// The list in which a ticket waits.
    pub fn of(ticket: &Ticket) -> Self {
        match ticket.kind {
            TicketKind::Injection => Self::Flagged,
            TicketKind::DataSubjectRequest => Self::Privacy,
            _ => Self::Held,
        }
    }
}

impl Waiting {
    /// How far a list is counted.
    pub const MOST_COUNTED: usize = 1000;
}

impl Store {
    /// The tickets that wait for a person, or all of them, oldest first.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn tickets(&self, only_pending: bool) -> Result<Vec<Ticket>, Error> {
        let (number, limit) = (0, usize::MAX);
        let which =
            if only_pending { Tickets::Pending { number, limit } } else { Tickets::After { number, limit } };
        let tickets = self.backend.look(|tables| tables.tickets(which))?;
        Ok(tickets
            .into_iter()
            .map(|(_, ticket)| as_of_now(ticket))
            .filter(|ticket| !only_pending || ticket.status == Status::Pending)
            .collect())
    }

    /// The first `limit` tickets of a list, at a cost that does not grow with the queue.
    ///
    /// # Errors
    /// If the store is in memory, or does not answer.
    pub fn waiting(&self, list: List, limit: usize) -> Result<Waiting, Error> {
        self.backend.read(|transaction| transaction.waiting(list, limit))
    }

    /// As [`Store::tickets_after`], but only those that wait for a person, or have only just expired.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn pending_after(&self, cursor: u64, limit: usize) -> Result<Vec<(u64, Ticket)>, Error> {
        self.numbered(Tickets::Pending { number: cursor, limit })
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
        self.numbered(Tickets::After { number: cursor, limit })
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

    fn numbered(&self, which: Tickets) -> Result<Vec<(u64, Ticket)>, Error> {
        let tickets = self.backend.look_if_any(|tables| tables.tickets(which))?;
        Ok(tickets.into_iter().map(|(number, ticket)| (number, as_of_now(ticket))).collect())
    }
}

pub(crate) fn find(tables: &mut dyn Tables, id: &str) -> Result<Ticket, Error> {
    tables.ticket(id.trim())?.ok_or_else(|| Error::NotFound { what: "ticket", id: id.to_owned() })
}

pub(crate) fn as_of_now(ticket: Ticket) -> Ticket {
    Ticket { status: ticket.status_at(Timestamp::now()), ..ticket }
}
