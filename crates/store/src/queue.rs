//! The review queue, as reviewers use it.

use jiff::Timestamp;
use toolbooth_engine::Decision;
use toolbooth_engine::review::{Answer, Status, Ticket};

use crate::log::record::{Actor, Draft, Kind};
use crate::{Error, Store, Tables};

impl Store {
    /// The tickets that wait for a person, or all of them, oldest first.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn tickets(&self, only_pending: bool) -> Result<Vec<Ticket>, Error> {
        let tickets = self.look(|tables| tables.tickets(only_pending))?;
        Ok(tickets
            .into_iter()
            .map(as_of_now)
            .filter(|ticket| !only_pending || ticket.status == Status::Pending)
            .collect())
    }

    /// One ticket.
    ///
    /// # Errors
    /// If there is none with this id, or the store does not answer.
    pub fn ticket(&self, id: &str) -> Result<Ticket, Error> {
        self.look(|tables| find(tables, id)).map(as_of_now)
    }

    /// Takes a reviewer's answer, on the record, and returns the ticket as it then stands.
    ///
    /// # Errors
    /// If the ticket does not allow it, or the store does not answer.
    pub fn answer(&self, id: &str, answer: Answer) -> Result<Ticket, Error> {
        self.transact(&mut self.backend(), false, |tables| {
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
            tables.save_ticket(&ticket)?;
            tables.append(draft)?;
            Ok(ticket)
        })
    }
}

fn find(tables: &dyn Tables, id: &str) -> Result<Ticket, Error> {
    tables.ticket(id.trim())?.ok_or_else(|| Error::NotFound { what: "ticket", id: id.to_owned() })
}

fn as_of_now(ticket: Ticket) -> Ticket {
    Ticket { status: ticket.status_at(Timestamp::now()), ..ticket }
}
