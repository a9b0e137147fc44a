//! The engine's rows and their sessions, as one transaction reads, locks and changes them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use toolbooth_engine::state::{Owner, Row, SESSION_IDLE_LIMIT, Scope, Stored};

use super::recent::Recent;
use super::sql::{self, Lock, SESSIONS, STATE};
use super::{Transaction, range_of};
use crate::Error;
use crate::log::record::to_hex;

pub(crate) type SessionId = [u8; 16];
/// A row's session (zeros if it is shared), its neighbourhood (8 bytes) and its own pseudonym.
type Address = [u8; 40];

const NEIGHBOURHOOD_END: usize = 24;
/// A session's end is noted to the hour, so that its index entry seldom changes.
const HOUR: i64 = 3_600;

#[derive(Default)]
pub(super) struct State {
    ids: HashMap<String, SessionId>,
    sessions: BTreeMap<SessionId, Held>,
    rows: BTreeMap<Address, Cached>,
    locks: BTreeSet<Lock>,
    /// What a rehearsal found missing.
    wanted: Vec<(Address, Option<Lock>)>,
    last_fetched: Option<Address>,
    has_scattered_counters: bool,
    /// Whether something changed that is not gathered here.
    pub(super) has_changed: bool,
}

struct Held {
    recent: Recent,
    first_place: Option<u64>,
    ends_by: i64,
    is_changed: bool,
    /// Whether `first_place` and `ends_by` are as stored.
    is_listed: bool,
}

struct Cached {
    stored: Stored,
    /// The scope of a row that is to be written.
    changed: Option<Scope>,
}

impl State {
    pub(super) fn new(has_scattered_counters: bool) -> Self {
        Self { has_scattered_counters, ..Self::default() }
    }
}

impl Held {
    fn new() -> Self {
        Self { recent: Recent::new(), first_place: None, ends_by: 0, is_changed: false, is_listed: false }
    }
}

impl Transaction<'_> {
    pub(super) fn session_id(&mut self, name: &str) -> SessionId {
        if let Some(id) = self.state.ids.get(name) {
            return *id;
        }
        let id = self.secrets.name(&[b"session/", name.as_bytes()]);
        self.state.ids.insert(name.to_owned(), id);
        id
    }

    /// Locks and reads sessions. One that cannot be decrypted is left out, and fails when it is used.
    pub(crate) fn load_sessions(&mut self, ids: &[SessionId]) -> Result<(), Error> {
        let ids: BTreeSet<_> = ids.iter().filter(|id| !self.state.sessions.contains_key(*id)).collect();
        self.take_locks(ids.iter().map(|id| Lock::of(*id)))?;
        self.state.sessions.extend(ids.iter().map(|id| (**id, Held::new())));
        let select = "SELECT id, first_place, ends_by, recent FROM sessions WHERE id {any}";
        let loaded = self.sql.query_for(select, &sql::values(ids.iter().copied()), &mut |row| {
            let id = row.array(0)?;
            let opened = row.maybe(3, <dyn sql::Row>::bytes)?.map(|sealed| self.secrets.open(sealed, &id));
            let Ok(opened) = opened.transpose() else {
                self.state.sessions.remove(&id);
                return Ok(());
            };
            let recent = opened.map_or_else(Recent::of_format_1, Recent::from_bytes);
            let (first_place, ends_by) = (row.maybe(1, <dyn sql::Row>::int)?, row.signed(2)?);
            self.state
                .sessions
                .insert(id, Held { recent, first_place, ends_by, is_changed: false, is_listed: true });
            Ok(())
        });
        loaded.inspect_err(|_| self.state.sessions.retain(|id, _| !ids.contains(id)))
    }

    pub(super) fn read_row(&mut self, session: SessionId, row: &Row) -> Result<Stored, Error> {
        if row.scope != Scope::Shared
            && let Some(stored) = self.held(session)?.recent.get(row)
        {
            return Ok(stored);
        }
        let address = self.address(session, row)?;
        if !self.state.rows.contains_key(&address) {
            self.state.wanted.push((address, self.lock_of(row)));
            if !self.is_rehearsing {
                self.fetch_wanted_rows()?;
            }
        }
        let stored = self.state.rows.get(&address).map(|cached| cached.stored.clone());
        stored.or(self.is_rehearsing.then_some(Stored::Absent)).ok_or_else(unreadable)
    }

    pub(crate) fn read_json<T: DeserializeOwned>(
        &mut self,
        session: SessionId,
        row: &Row,
    ) -> Result<Option<T>, Error> {
        match self.read_row(session, row)? {
            Stored::Present(bytes) => Ok(Some(serde_json::from_slice(&bytes)?)),
            Stored::Absent | Stored::Erased => Ok(None),
        }
    }

    pub(crate) fn write_row(
        &mut self,
        session: SessionId,
        row: &Row,
        value: Option<Vec<u8>>,
    ) -> Result<(), Error> {
        if row.scope == Scope::Shared {
            self.take_locks(self.lock_of(row))?;
            return self
                .write_to_table(session, [(row.clone(), value.map_or(Stored::Absent, Stored::Present))]);
        }
        let held = self.held(session)?;
        held.is_changed = true;
        let leaving = held.recent.put(row, value);
        self.write_to_table(session, leaving)
    }

    /// Keeps a session from ending for now, and returns the place of its first record.
    pub(super) fn touch_session(
        &mut self,
        session: SessionId,
        place: Option<u64>,
        now: Timestamp,
    ) -> Result<Option<u64>, Error> {
        let held = self.held(session)?;
        let ends_by = ((now.as_second() + SESSION_IDLE_LIMIT.as_secs()) / HOUR + 1) * HOUR;
        let listed = (held.first_place.or(place), held.ends_by.max(ends_by));
        held.is_listed &= listed == (held.first_place, held.ends_by);
        (held.first_place, held.ends_by) = listed;
        held.is_changed |= !held.is_listed;
        Ok(held.first_place)
    }

    /// Drops what an earlier session of the same name left. Documents put before its first event stay.
    pub(super) fn restart_session(&mut self, session: SessionId) -> Result<(), Error> {
        if self.held(session)?.first_place.is_some() { self.drop_session(session) } else { Ok(()) }
    }

    pub(crate) fn drop_sessions_if_ended(&mut self, ids: &[SessionId], now: i64) -> Result<(), Error> {
        self.load_sessions(ids)?;
        for id in ids {
            if self.state.sessions.get(id).is_none_or(|held| held.ends_by < now) {
                self.drop_session(*id)?;
            }
        }
        Ok(())
    }

    /// Erases a session's personal rows and its documents. Who owns it stays, unless `owner_too`.
    pub(crate) fn erase_session(&mut self, session: SessionId, owner_too: bool) -> Result<(), Error> {
        let owner = self.read_row(session, &Owner::row())?;
        let [first, last] = range_of::<40>(&session);
        let erase = "UPDATE state SET value = NULL WHERE address BETWEEN ?1 AND ?2 AND is_personal = 1";
        self.sql.execute(erase, &[(&first).into(), (&last).into()])?;
        self.sql.execute("DELETE FROM documents WHERE session = ?1", &[(&session).into()])?;
        let held = self.held(session)?;
        held.is_changed = true;
        let rows = held.recent.erase();
        self.write_to_table(session, rows)?;
        match owner {
            Stored::Present(owner) if !owner_too => self.write_row(session, &Owner::row(), Some(owner)),
            _ => Ok(()),
        }
    }

    /// Lets a reader that goes through many sessions stay small.
    pub(crate) fn forget_state(&mut self) {
        self.state = State::new(self.state.has_scattered_counters);
    }

    /// Locks and reads the rows that were found missing. One that cannot be decrypted is left out.
    pub(super) fn fetch_wanted_rows(&mut self) -> Result<(), Error> {
        let wanted = std::mem::take(&mut self.state.wanted);
        self.take_locks(wanted.iter().filter_map(|(_, lock)| *lock))?;
        let addresses: BTreeSet<_> = wanted.iter().map(|(address, _)| address).collect();
        let mut fetched: BTreeMap<_, _> =
            addresses.iter().map(|address| (**address, Some(Stored::Absent))).collect();
        let mut keep = |row: &dyn sql::Row| {
            let address: Address = row.array(0)?;
            let opened = row
                .maybe(1, <dyn sql::Row>::bytes)?
                .map(|sealed| self.secrets.open(sealed, own_part(&address)));
            fetched.insert(
                address,
                opened.transpose().ok().map(|value| value.map_or(Stored::Erased, Stored::Present)),
            );
            Ok(())
        };
        // A window that slides reads its entries one after another, which would be a round trip for each.
        let last = std::mem::replace(&mut self.state.last_fetched, addresses.last().map(|address| **address));
        let near = last.as_ref().and_then(neighbourhood);
        match wanted.as_slice() {
            [(address, Some(_))] if near.is_some() && near == neighbourhood(address) => {
                let [first, last] = range_of::<40>(near.unwrap_or_default());
                let select = "SELECT address, value FROM state WHERE address BETWEEN ?1 AND ?2";
                self.sql.query(select, &[(&first).into(), (&last).into()], &mut keep)?;
            }
            _ => {
                let select = "SELECT address, value FROM state WHERE address {any}";
                self.sql.query_for(select, &sql::values(addresses), &mut keep)?;
            }
        }
        for (address, stored) in fetched.into_iter().filter_map(|(address, stored)| Some((address, stored?)))
        {
            self.state.rows.entry(address).or_insert(Cached { stored, changed: None });
        }
        Ok(())
    }

    /// Writes what was gathered, in the order of its keys, and returns whether anything changed.
    pub(super) fn write_state(&mut self) -> Result<bool, Error> {
        let State { sessions, rows, has_changed, .. } = std::mem::take(&mut self.state);
        let (mut packs, mut put, mut deleted) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
        for (id, held) in sessions.iter().filter(|(_, held)| held.is_changed) {
            // A server writes each version of a row anew, so there padding would only cost.
            let padded = (!self.sql.is_server()).then(|| held.recent.padded());
            let sealed = self.seal(padded.as_deref().unwrap_or(held.recent.as_bytes()), id)?;
            let [unlisted, listed] = &mut packs;
            if held.is_listed { listed } else { unlisted }.push((id, held, sealed));
        }
        let updates = [
            "(id) DO UPDATE SET first_place = excluded.first_place, ends_by = excluded.ends_by, recent = excluded.recent",
            "(id) DO UPDATE SET recent = excluded.recent",
        ];
        for (packs, update) in packs.iter().zip(updates) {
            let values = packs.iter().flat_map(|(id, held, sealed)| {
                [(*id).into(), held.first_place.into(), held.ends_by.into(), sealed.into()]
            });
            self.sql.insert(&SESSIONS, update, &values.collect::<Vec<_>>())?;
        }
        for (address, Cached { stored, changed }) in &rows {
            match (stored, changed.map(|scope| scope == Scope::Personal)) {
                (_, None) => {}
                (Stored::Absent, _) => deleted.push(address),
                (Stored::Erased, Some(is_personal)) => put.push((address, is_personal, None)),
                (Stored::Present(value), Some(is_personal)) => {
                    put.push((address, is_personal, Some(self.seal(value, own_part(address))?)));
                }
            }
        }
        let values = put.iter().flat_map(|(address, is_personal, sealed)| {
            [(*address).into(), (*is_personal).into(), sealed.as_ref().into()]
        });
        let replace = "(address) DO UPDATE SET is_personal = excluded.is_personal, value = excluded.value";
        self.sql.insert(&STATE, replace, &values.collect::<Vec<_>>())?;
        self.sql
            .execute_for("DELETE FROM state WHERE address {any}", &sql::values(deleted.iter().copied()))?;
        Ok(has_changed || packs.iter().any(|packs| !packs.is_empty()) || put.len() + deleted.len() > 0)
    }

    /// Every writer takes its sessions and then its counters, each in order, so they seldom wait in a circle.
    pub(super) fn take_locks(&mut self, locks: impl IntoIterator<Item = Lock>) -> Result<(), Error> {
        if !self.sql.is_server() {
            return Ok(());
        }
        let mut new: Vec<Lock> = locks.into_iter().filter(|lock| self.state.locks.insert(*lock)).collect();
        new.sort_unstable();
        self.lock(&new)
    }

    fn held(&mut self, session: SessionId) -> Result<&mut Held, Error> {
        if !self.state.sessions.contains_key(&session) && !self.is_rehearsing {
            self.load_sessions(&[session])?;
        }
        self.state.sessions.get_mut(&session).ok_or_else(unreadable)
    }

    fn drop_session(&mut self, session: SessionId) -> Result<(), Error> {
        let [first, last] = range_of::<40>(&session);
        self.sql.execute(
            "DELETE FROM state WHERE address BETWEEN ?1 AND ?2",
            &[(&first).into(), (&last).into()],
        )?;
        self.sql.execute("DELETE FROM documents WHERE session = ?1", &[(&session).into()])?;
        self.sql.execute("DELETE FROM sessions WHERE id = ?1", &[(&session).into()])?;
        self.state.rows.extract_if(first..=last, |_, _| true).for_each(drop);
        self.state.sessions.insert(session, Held::new());
        self.state.has_changed = true;
        Ok(())
    }

    fn write_to_table(
        &mut self,
        session: SessionId,
        rows: impl IntoIterator<Item = (Row, Stored)>,
    ) -> Result<(), Error> {
        for (row, stored) in rows {
            let address = self.address(session, &row)?;
            self.state.rows.insert(address, Cached { stored, changed: Some(row.scope) });
        }
        Ok(())
    }

    /// Rows `K/N` whose numbers differ only in the last two digits are neighbours, so that those which are
    /// written in turn share a page. The pseudonyms include the session, so a value cannot be moved to another.
    fn address(&mut self, session: SessionId, row: &Row) -> Result<Address, Error> {
        let (session, name, is_scattered) = match row.scope {
            Scope::Shared => (SessionId::default(), String::new(), self.state.has_scattered_counters),
            _ => (session, to_hex(&session), self.held(session)?.recent.is_scattered()),
        };
        let near = numbered(&row.key).filter(|_| !is_scattered).map(|(stem, number)| {
            let hundreds = number.get(..number.len().saturating_sub(2)).unwrap_or_default();
            self.secrets.name(&[b"near/", name.as_bytes(), stem.as_bytes(), b"/", hundreds.as_bytes()])
        });
        let own = self.secrets.name(&[b"row/", name.as_bytes(), b"/", row.key.as_bytes()]);
        let mut bytes = session.into_iter().chain(near.unwrap_or_default().into_iter().take(8)).chain(own);
        Ok(std::array::from_fn(|_| bytes.next().unwrap_or_default()))
    }

    /// A session's rows are under its lock. The shared rows `K/N` are under that of `K`, as a counter's entries.
    fn lock_of(&self, row: &Row) -> Option<Lock> {
        (row.scope == Scope::Shared && self.sql.is_server()).then(|| {
            let stem = numbered(&row.key).map_or(&*row.key, |(stem, _)| stem);
            Lock::of(&self.secrets.name(&[b"lock/", stem.as_bytes()]))
        })
    }
}

fn numbered(key: &str) -> Option<(&str, &str)> {
    key.rsplit_once('/').filter(|(_, number)| number.bytes().all(|byte| byte.is_ascii_digit()))
}

fn neighbourhood(address: &Address) -> Option<&[u8]> {
    address.get(..NEIGHBOURHOOD_END).filter(|start| !start.ends_with(&[0; 8]))
}

fn own_part(address: &Address) -> &[u8] {
    address.get(NEIGHBOURHOOD_END..).unwrap_or_default()
}

fn unreadable() -> Error {
    Error::Tampered("stored data was altered, or the key is another store's".into())
}
