//! The sessions and counters of the policy being replayed.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};
use std::io;

use foldhash::quality::RandomState;
use jiff::Timestamp;
use toolbooth::review::Ticket;
use toolbooth_engine::Effects;
use toolbooth_engine::state::{Row, SESSION_IDLE_LIMIT, Scope, Snapshot, Stored, Unavailable};

use super::rows::Rows;

pub(super) struct State {
    rows: RefCell<Rows>,
    hashers: [RandomState; 2],
    /// When each run of the rows was written, by the log's clock.
    run_times: Vec<Timestamp>,
    sessions_started: u64,
    /// The store's own, so that placeholders are those that the log's calls hold.
    pseudonyms: Box<dyn Fn(&str) -> u128 + Send>,
}

/// The state as one event sees it.
pub(super) struct View<'a> {
    state: &'a State,
    pub(super) session: Option<Session>,
}

/// One session, from its start to its end. The next under its name has another number, and so none of its rows.
#[derive(Clone, Copy)]
pub(super) struct Session {
    number: u64,
    first_run: u64,
}

impl State {
    pub(super) fn new(memory: usize, pseudonyms: Box<dyn Fn(&str) -> u128 + Send>) -> io::Result<Self> {
        let rows = RefCell::new(Rows::new(memory)?);
        Ok(Self { rows, hashers: Default::default(), run_times: Vec::new(), sessions_started: 0, pseudonyms })
    }

    pub(super) fn view(&self, owner: &str, now: Timestamp) -> io::Result<View<'_>> {
        // A session is in each run during which it was active, so one that is in no recent run has ended.
        let first_run =
            self.run_times.partition_point(|time| now.duration_since(*time) >= SESSION_IDLE_LIMIT);
        let entry = self.rows.borrow_mut().get(self.key(owner), first_run)?;
        let session = entry.and_then(|entry| Some(u128::from_le_bytes(entry.try_into().ok()?)));
        Ok(View {
            state: self,
            session: session.map(|both| Session { number: both as u64, first_run: (both >> 64) as u64 }),
        })
    }

    pub(super) fn commit(
        &mut self,
        owner: &str,
        mut session: Option<Session>,
        effects: Effects,
        now: Timestamp,
    ) -> io::Result<()> {
        if effects.starts_session {
            self.sessions_started += 1;
            let started =
                Session { number: self.sessions_started, first_run: self.rows.get_mut().runs() as u64 };
            let (key, entry) =
                (self.key(owner), u128::from(started.first_run) << 64 | u128::from(started.number));
            self.rows.get_mut().put(key, entry.to_le_bytes().into());
            session = Some(started);
        }
        for (row, value) in effects.writes {
            if let Some((key, _)) = self.locate(session, &row) {
                self.rows.get_mut().put(key, value.unwrap_or_default());
            }
        }
        if self.rows.get_mut().make_room()? {
            self.run_times.push(self.run_times.last().map_or(now, |last| now.max(*last)));
        }
        Ok(())
    }

    /// A row's key, and the first run that can hold it.
    fn locate(&self, session: Option<Session>, row: &Row) -> Option<(u128, usize)> {
        let shared = Session { number: 0, first_run: 0 };
        let Session { number, first_run } = if row.scope == Scope::Shared { shared } else { session? };
        Some((self.key((number, row)), first_run as usize))
    }

    fn key(&self, name: impl Hash) -> u128 {
        self.hashers.iter().fold(0, |key, hasher| key << 64 | u128::from(hasher.hash_one(&name)))
    }
}

impl Snapshot for View<'_> {
    fn read(&self, row: &Row) -> Result<Stored, Unavailable> {
        let Some((key, first_run)) = self.state.locate(self.session, row) else { return Ok(Stored::Absent) };
        let value = self
            .state
            .rows
            .borrow_mut()
            .get(key, first_run)
            .map_err(|cause| Unavailable(cause.to_string()))?;
        Ok(value.map_or(Stored::Absent, Stored::Present))
    }

    fn ticket(&self, _: &str) -> Result<Option<Ticket>, Unavailable> {
        Ok(None)
    }

    fn pseudonym(&self, text: &str) -> u128 {
        (self.state.pseudonyms)(text)
    }
}
