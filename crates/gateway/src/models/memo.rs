//! What has been judged in a session, and what the model was shown in its place.
//!
//! The store has it as numbered pages that the session owns, so it is the same on every node and after a
//! restart, and goes when the session ends or is erased. A process keeps the pages that it has read.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbooth::Store;
use toolbooth::store::{Edit, Error, Keep, Owner};

use super::dialect::Stored;
use super::key::Key;
use super::quotes;
use super::tools::Offer;

const PAGE: &str = "model-memo-page";
/// A memo must not outlast what the engine knows of its turns, and a session ends after 24 hours.
const GOOD_FOR: SignedDuration = SignedDuration::from_mins(24 * 60 - 5);
const MAX_KEPT_BYTES: usize = 64 << 20;
const KEPT_FOR: Duration = Duration::from_secs(15 * 60);
const SWEEP_EVERY: Duration = Duration::from_secs(5);
/// Roughly what a memo takes before it has any page.
const EMPTY_BYTES: usize = 1 << 10;

/// One session's pages, read together.
#[derive(Default)]
pub(super) struct Memo {
    pub(super) head: Head,
    pub(super) turns: HashMap<Key, Seen>,
    /// By the provider's id, oldest first: some servers use one id for every call.
    pub(super) calls: HashMap<String, Vec<Proposed>>,
    pub(super) offers: HashMap<Key, Offer>,
    pub(super) stored: HashMap<String, Stored>,
    bytes: usize,
}

/// Where a session stands.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Head {
    /// Tells these pages from those of a session of the same name that has ended.
    epoch: Key,
    pages: u64,
    /// When a turn was last judged.
    pub(super) judged_at: Option<Timestamp>,
    /// The conversation up to the last input that was judged.
    pub(super) last_input: Option<Key>,
    /// Names its last answer, until a request takes that up.
    pub(super) open: Option<Key>,
    /// Whether a tool has run, so that its turns cannot simply be judged again in another session.
    pub(super) has_acted: bool,
}

/// What one request or answer adds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Page {
    pub(super) turns: Vec<(Key, Seen)>,
    pub(super) calls: Vec<(String, Proposed)>,
    pub(super) offers: Vec<(Key, Offer)>,
    pub(super) stored: Vec<(String, Stored)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Seen {
    pub(super) author: Author,
    pub(super) change: Option<Change>,
    /// For a result: the `call_id` of its event.
    pub(super) call: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Author {
    User,
    Model,
    #[default]
    Outsider,
}

/// What the model is shown in place of a turn.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    Parts(Vec<Value>),
    /// One that `is_held` may yet pass, if it is sent again.
    Withheld {
        message: String,
        is_held: bool,
    },
    /// Words after its own, which the client never had.
    Aside(String),
}

/// A call of the model's, released or not.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Proposed {
    pub(super) tool: String,
    /// The `call_id` of its event.
    pub(super) call_id: String,
    /// The arguments that the client got.
    pub(super) arguments: Key,
    /// Those that the model wrote, if they differ.
    pub(super) written: Option<Value>,
    /// What the model must be told beside the result, since a reviewer changed the call.
    pub(super) notice: Option<String>,
}

/// The memos of the sessions that this process has served lately.
#[derive(Default)]
pub(super) struct Memos(Mutex<Shelf>);

#[derive(Default)]
struct Shelf {
    kept: HashMap<String, (Arc<Kept>, Instant)>,
    swept: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Kept {
    memo: Mutex<Memo>,
    bytes: AtomicUsize,
}

impl Memos {
    pub(super) fn of(&self, owner: &Owner) -> Arc<Kept> {
        let (mut shelf, now) = (self.0.lock(), Instant::now());
        if shelf.swept.is_none_or(|swept| now - swept >= SWEEP_EVERY) {
            shelf.sweep(now);
        }
        let (kept, used) = shelf.kept.entry(owner.key()).or_insert_with(|| (Arc::default(), now));
        *used = now;
        kept.clone()
    }
}

impl Shelf {
    fn sweep(&mut self, now: Instant) {
        self.swept = Some(now);
        let mut newest_first: Vec<_> = self.kept.drain().collect();
        newest_first.sort_unstable_by_key(|(_, (_, used))| std::cmp::Reverse(*used));
        let mut bytes = 0;
        self.kept.extend(newest_first.into_iter().filter(|(_, (kept, used))| {
            bytes += EMPTY_BYTES + kept.bytes.load(Ordering::Relaxed);
            Arc::strong_count(kept) > 1 || bytes <= MAX_KEPT_BYTES && now - *used < KEPT_FOR
        }));
    }
}

impl Kept {
    /// The memo as the store has it now. Other requests of the session wait while it is held.
    pub(super) fn read(&self, store: &Store, owner: &Owner) -> Result<MutexGuard<'_, Memo>, Error> {
        let mut memo = self.memo.lock();
        let is_good =
            |head: &Head| head.judged_at.is_none_or(|time| Timestamp::now().duration_since(time) < GOOD_FOR);
        let head = store.document(&head_kind(owner), "")?.filter(is_good).unwrap_or_default();
        if head.epoch != memo.head.epoch || head.pages < memo.head.pages {
            *memo = Memo::default();
            memo.head.epoch = head.epoch;
        }
        while memo.head.pages < head.pages {
            let name = page_name(head.epoch, memo.head.pages);
            let page = store.document(PAGE, &name)?;
            memo.add(page.ok_or(Error::NotFound { what: "page of a conversation", id: name })?);
        }
        memo.head = head;
        self.bytes.store(memo.bytes, Ordering::Relaxed);
        Ok(memo)
    }
}

impl Memo {
    /// The call that a client sends back. `arguments` is asked only where its id is not enough.
    pub(super) fn call(&self, id: &str, tool: &str, arguments: impl FnOnce() -> Key) -> Option<&Proposed> {
        let calls = self.calls.get(id)?;
        let of_tool = || calls.iter().rev().filter(|call| call.tool == tool);
        let arguments = (calls.len() > 1).then(arguments);
        of_tool().find(|call| Some(call.arguments) == arguments).or_else(|| of_tool().next())
    }

    /// Whether each line of this text stood in an input.
    pub(super) fn has_lines(&self, text: &str) -> bool {
        quotes::lines(text).all(|line| self.turns.contains_key(&quotes::key(line)))
    }

    fn add(&mut self, page: Page) {
        let mut counter = Counter(0);
        self.bytes += serde_json::to_writer(&mut counter, &page).map_or(0, |()| 2 * counter.0);
        self.head.pages += 1;
        self.turns.extend(page.turns);
        page.calls.into_iter().for_each(|(id, call)| self.calls.entry(id).or_default().push(call));
        self.offers.extend(page.offers);
        self.stored.extend(page.stored);
    }
}

impl Page {
    pub(super) fn is_empty(&self) -> bool {
        self.turns.is_empty() && self.calls.is_empty() && self.offers.is_empty() && self.stored.is_empty()
    }

    /// Adds it to the session's memo, and returns the head as `update` leaves it.
    pub(super) fn append(
        &self,
        edit: &mut Edit<'_>,
        owner: &Owner,
        update: impl FnOnce(&mut Head),
    ) -> Result<Head, Error> {
        let (kind, keep) = (head_kind(owner), Keep::with_session(owner.clone()));
        let mut head =
            edit.get(&kind, "")?.unwrap_or_else(|| Head { epoch: Key::random(), ..Head::default() });
        if !self.is_empty() {
            edit.put(PAGE, &page_name(head.epoch, head.pages), self, &keep)?;
            head.pages += 1;
        }
        update(&mut head);
        edit.put(&kind, "", &head, &keep).map(|()| head)
    }
}

/// Edits of one kind of document take turns, so each head is a kind of its own.
fn head_kind(owner: &Owner) -> String {
    format!("model-memo/{}", Key::of("owner").text(&owner.key()).end())
}

fn page_name(epoch: Key, number: u64) -> String {
    format!("{epoch}/{number}")
}

struct Counter(usize);

impl std::io::Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
