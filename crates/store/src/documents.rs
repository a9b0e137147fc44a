//! Encrypted documents for the fronts, and administrative records in the log.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toolbooth_engine::json::Object;
use toolbooth_engine::review::Ticket;
use toolbooth_engine::state::Owner;

use crate::backend::Tables;
use crate::log::record::{Draft, Kind};
use crate::{Error, Store};

/// How long a document is kept. The default is for good.
#[derive(Clone, Debug, Default)]
pub struct Keep {
    /// From this time it reads as absent.
    pub until: Option<Timestamp>,
    /// It goes when this session ends, or when a subject that the session touched is erased.
    pub session: Option<Owner>,
}

/// Something that an operator or a front did, for the log.
#[derive(Clone, Debug, Default)]
pub struct Action {
    /// What was done, such as `key_created`. It is kept in the clear.
    pub name: String,
    /// Who did it.
    pub person: Option<String>,
    /// The id of the record that it is about, with which it is kept and erased.
    pub link: Option<String>,
    /// Anything else. It is encrypted.
    pub notes: Object,
}

/// A document's value as JSON text, and how long it is kept.
pub(crate) type Kept = (Vec<u8>, Keep);

/// Documents and the log, inside one transaction. It sees its own changes.
pub struct Edit<'a> {
    tables: &'a mut dyn Tables,
    changes: BTreeMap<(String, String), Option<Kept>>,
    records: Vec<Draft<'static>>,
    tickets: Vec<Ticket>,
}

impl Store {
    /// The document of this kind and key.
    ///
    /// # Errors
    /// If it is not a `T`, or the store does not answer.
    pub fn document<T: DeserializeOwned>(&self, kind: &str, key: &str) -> Result<Option<T>, Error> {
        self.backend.look_if_any(|tables| Edit::new(tables).get(kind, key))
    }

    /// Every document of a kind, in the order of their keys.
    ///
    /// # Errors
    /// If one is not a `T`, or the store does not answer.
    pub fn documents<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<(String, T)>, Error> {
        self.backend.look_if_any(|tables| Edit::new(tables).list(kind))
    }

    /// Adds or replaces a document.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn put_document<T: Serialize + ?Sized>(
        &self,
        kind: &str,
        key: &str,
        value: &T,
        keep: &Keep,
    ) -> Result<(), Error> {
        self.edit(|edit| edit.put(kind, key, value, keep))
    }

    /// Deletes a document, and returns whether there was one.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn delete_document(&self, kind: &str, key: &str) -> Result<bool, Error> {
        self.edit(|edit| edit.delete(kind, key))
    }

    /// Puts an action on record, and returns the record's id.
    ///
    /// # Errors
    /// If the store does not answer.
    pub fn log(&self, action: Action) -> Result<String, Error> {
        self.edit(|edit| edit.log(action))
    }

    /// Runs `work` as one transaction, which changes nothing if it fails. No other edit changes what it has
    /// read until it ends. `work` must not use the store in any other way.
    ///
    /// # Errors
    /// If `work` fails, or the store does not answer.
    pub fn edit<R>(&self, work: impl FnOnce(&mut Edit<'_>) -> Result<R, Error>) -> Result<R, Error> {
        self.backend.change(true, |tables| {
            let mut edit = Edit::new(tables);
            let value = work(&mut edit)?;
            let Edit { tables, changes, records, tickets } = edit;
            changes.into_iter().try_for_each(|((kind, key), new)| tables.save_document(&kind, &key, new))?;
            tickets.iter().try_for_each(|ticket| tables.save_ticket(ticket, true))?;
            records.into_iter().try_for_each(|draft| tables.append(draft))?;
            Ok(value)
        })
    }
}

impl<'a> Edit<'a> {
    /// As [`Store::document`].
    pub fn get<T: DeserializeOwned>(&mut self, kind: &str, key: &str) -> Result<Option<T>, Error> {
        let bytes = match self.changes.get(&(kind.to_owned(), key.to_owned())) {
            Some(new) => new.as_ref().filter(|(_, keep)| !keep.has_expired()).map(|(bytes, _)| bytes.clone()),
            None => self.tables.document(kind, key)?,
        };
        Ok(bytes.as_deref().map(serde_json::from_slice).transpose()?)
    }

    /// As [`Store::documents`].
    pub fn list<T: DeserializeOwned>(&mut self, kind: &str) -> Result<Vec<(String, T)>, Error> {
        let mut all: BTreeMap<String, Vec<u8>> = self.tables.documents(kind)?.into_iter().collect();
        for ((_, key), new) in self.changes.iter().filter(|((changed, _), _)| changed == kind) {
            match new.as_ref().filter(|(_, keep)| !keep.has_expired()) {
                Some((bytes, _)) => all.insert(key.clone(), bytes.clone()),
                None => all.remove(key),
            };
        }
        all.into_iter().map(|(key, bytes)| Ok((key, serde_json::from_slice(&bytes)?))).collect()
    }

    /// As [`Store::put_document`].
    pub fn put<T: Serialize + ?Sized>(
        &mut self,
        kind: &str,
        key: &str,
        value: &T,
        keep: &Keep,
    ) -> Result<(), Error> {
        self.changes
            .insert((kind.to_owned(), key.to_owned()), Some((serde_json::to_vec(value)?, keep.clone())));
        Ok(())
    }

    /// As [`Store::delete_document`].
    pub fn delete(&mut self, kind: &str, key: &str) -> Result<bool, Error> {
        let existed = self.get::<serde::de::IgnoredAny>(kind, key)?.is_some();
        if existed {
            self.changes.insert((kind.to_owned(), key.to_owned()), None);
        }
        Ok(existed)
    }

    /// As [`Store::log`].
    pub fn log(&mut self, action: Action) -> Result<String, Error> {
        Ok(self.records.push_mut(action.into()).header.id.clone())
    }

    /// As [`Store::ticket`].
    pub fn ticket(&mut self, id: &str) -> Result<Ticket, Error> {
        let changed = self.tickets.iter().rfind(|ticket| ticket.id == id).cloned();
        changed.map_or_else(|| crate::queue::find(self.tables, id), Ok).map(crate::queue::as_of_now)
    }

    /// Adds a ticket to the queue, or replaces the one with its id.
    pub fn put_ticket(&mut self, ticket: &Ticket) -> Result<(), Error> {
        self.tickets.push(ticket.clone());
        Ok(())
    }

    fn new(tables: &'a mut dyn Tables) -> Self {
        Self { tables, changes: BTreeMap::new(), records: Vec::new(), tickets: Vec::new() }
    }
}

impl Keep {
    /// Until this time.
    pub fn until(time: Timestamp) -> Self {
        Self { until: Some(time), session: None }
    }

    /// For as long as this session.
    pub fn with_session(owner: Owner) -> Self {
        Self { until: None, session: Some(owner) }
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.until.is_some_and(|until| until <= Timestamp::now())
    }
}

impl Action {
    /// An action of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Done by this person.
    #[must_use]
    pub fn by(self, person: impl Into<String>) -> Self {
        Self { person: Some(person.into()), ..self }
    }

    /// About the record with this id.
    #[must_use]
    pub fn about(self, record: impl Into<String>) -> Self {
        Self { link: Some(record.into()), ..self }
    }

    /// With a further note.
    #[must_use]
    pub fn note(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.notes.insert(key.into(), value.into());
        self
    }
}

impl From<Action> for Draft<'_> {
    fn from(Action { name, person, link, notes }: Action) -> Self {
        let mut draft = Self::new(Kind::Admin, person.as_deref().map(str::trim));
        (draft.header.action, draft.header.link, draft.notes) = (Some(name), link, notes);
        draft
    }
}
