//! Being woken when tickets or documents change, in this process or another.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::db::{Database, Source};
use crate::{Store, lock};

/// How long the listening thread waits before it connects again, or looks whether anyone still watches.
const PAUSE: Duration = Duration::from_millis(250);

/// What may have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// A ticket was opened, answered or used.
    Tickets,
    /// A document that no session owns was put or deleted.
    Documents,
}

/// Keeps a callback of [`Store::watch`] in force until it is dropped.
#[must_use = "the watch ends when this is dropped"]
pub struct Watch {
    watchers: Arc<Watchers>,
    callback: Callback,
}

type Callback = Arc<dyn Fn(Change) + Send + Sync>;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Changes {
    pub(crate) tickets: bool,
    pub(crate) documents: bool,
}

#[derive(Default)]
pub(crate) struct Watchers(Mutex<Listed>);

#[derive(Default)]
struct Listed {
    callbacks: Vec<Callback>,
    is_listening: bool,
}

impl Store {
    /// Calls `wake` after each change, on some thread of the store's, so it should only signal. It can also be
    /// called when nothing has changed, as after a lost connection.
    pub fn watch(&self, wake: impl Fn(Change) + Send + Sync + 'static) -> Watch {
        let watch = Watch { watchers: Arc::clone(&self.backend.watchers), callback: Arc::new(wake) };
        let mut listed = lock(&self.backend.watchers.0);
        listed.callbacks.push(Arc::clone(&watch.callback));
        if let Some(source) = self.backend.source().ok().filter(|_| !listed.is_listening) {
            let (watchers, source) = (Arc::clone(&watch.watchers), source.clone());
            let thread = std::thread::Builder::new().name("toolbooth-watch".into());
            listed.is_listening = thread.spawn(move || watchers.listen(&source)).is_ok();
        }
        watch
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&self.watchers.0).callbacks.retain(|each| !Arc::ptr_eq(each, &self.callback));
    }
}

impl Change {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Tickets => "tickets",
            Self::Documents => "documents",
        }
    }
}

impl Changes {
    pub(crate) const ALL: Self = Self { tickets: true, documents: true };

    pub(crate) fn each(self) -> impl Iterator<Item = Change> {
        self.tickets.then_some(Change::Tickets).into_iter().chain(self.documents.then_some(Change::Documents))
    }
}

impl Watchers {
    pub(crate) fn tell(&self, changes: Changes) {
        for change in changes.each() {
            let callbacks = lock(&self.0).callbacks.clone();
            callbacks.iter().for_each(|wake| wake(change));
        }
    }

    /// Passes on what other processes change, for as long as anyone watches.
    fn listen(&self, source: &Source) {
        let mut database = None;
        while self.is_wanted() {
            database = database.or_else(|| Database::open(source, false).ok());
            match database.as_ref().map(|database| database.sql.await_changes(PAUSE)) {
                Some(Ok(changes)) => self.tell(changes),
                _ => {
                    // Nothing that was cached can be trusted while changes go unheard.
                    self.tell(Changes { tickets: false, documents: database.take().is_some() });
                    std::thread::sleep(PAUSE);
                }
            }
        }
    }

    fn is_wanted(&self) -> bool {
        let mut listed = lock(&self.0);
        listed.is_listening = !listed.callbacks.is_empty();
        listed.is_listening
    }
}
