//! Tickets and records as one caller may see them, with the console's masks.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use serde::Deserialize;
use toolbooth::review::Ticket;
use toolbooth::store::{self, Record};
use toolbooth::{Booth, Level, conceal};
use utoipa::IntoParams;

use crate::masks::{self, Masks};
use crate::serve::{ApiError, Identity, Permission, Service};

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Revealing {
    /// Show the personal values that the key's role is cleared for. That is recorded.
    pub(super) reveal: Option<bool>,
}

pub(super) struct View {
    pub(super) identity: Identity,
    visible: Vec<Level>,
    key: [u8; 32],
    /// By principal and session, for a page of tickets.
    learnt: HashMap<(String, Option<String>), Masks>,
}

impl View {
    pub(super) fn new(service: &Service, identity: Identity, reveal: Option<bool>) -> Result<Self, ApiError> {
        let mut visible = Vec::new();
        if reveal == Some(true) {
            identity.require(Permission::Review).or_else(|_| identity.require(Permission::ReadAudit))?;
            visible = masks::clearance(service.booth().policy(), &identity);
            if visible.iter().all(|level| *level == Level::Public) {
                return Err(ApiError::forbidden("this key's role is not cleared for personal values"));
            }
        }
        Ok(Self { identity, visible, key: service.shared.mask_key, learnt: HashMap::new() })
    }

    /// Whether nothing is masked. It is refused where only a part was revealed.
    pub(super) fn is_whole(&self) -> Result<bool, ApiError> {
        let is_whole =
            conceal::LEVELS.iter().all(|level| *level == Level::Public || self.visible.contains(level));
        if is_whole || self.visible.is_empty() {
            return Ok(is_whole);
        }
        Err(ApiError::forbidden(
            "an export cannot be masked in part, so this needs clearance for every level",
        ))
    }

    /// Records a reveal, if this is one, before anything of it is shown.
    pub(super) fn note(&self, booth: &Booth, about: Option<&str>) -> Result<(), store::Error> {
        if !self.visible.is_empty() {
            booth.store().log(masks::reveal(&self.identity, &self.visible, about))?;
        }
        Ok(())
    }

    pub(super) fn ticket(&mut self, booth: &Booth, ticket: Ticket) -> Result<Ticket, store::Error> {
        self.note(booth, Some(&ticket.record))?;
        let fresh = self.masks(booth);
        let masks = match self.learnt.entry((ticket.principal.clone(), ticket.session.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let masks = place.insert(fresh);
                match booth.store().record(&ticket.record) {
                    Ok((record, ..)) => masks.learn(&masks::session_of(booth.store(), &record, false)?),
                    Err(store::Error::NotFound { .. } | store::Error::NoLog) => {}
                    Err(cause) => return Err(cause),
                }
                masks
            }
        };
        masks.learn_ticket(&ticket);
        Ok(masks.ticket(ticket))
    }

    /// Masks that know the values of this record's session, as far as the record.
    pub(super) fn masks_for(&self, booth: &Booth, record: &Record) -> Result<Masks, store::Error> {
        let mut masks = self.masks(booth);
        masks.learn(&masks::session_of(booth.store(), record, true)?);
        Ok(masks)
    }

    pub(super) fn masks(&self, booth: &Booth) -> Masks {
        Masks::new(booth.policy(), &self.visible, self.key)
    }
}
