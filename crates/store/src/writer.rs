//! Group commit: callers who arrive together share one transaction and one wait for the disk.
//!
//! A caller that blocks commits for all who wait, so a lone one changes no thread. Callers that do not block
//! are served by writer threads, which start with the first of them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::backend::{Backend, Tables, Writer};
use crate::commit::{self, Advance};
use crate::db::Written;
use crate::db::sql::Access;
use crate::log::record::{Draft, Kind};
use crate::{Entry, Error, Progress, Store, lock};

/// Past this many lists of entries, further ones are denied.
const MAX_WAITING: usize = 16_384;
/// A transaction takes no further list once it has this many entries.
const FULL_BATCH: usize = 512;
/// One decides while the other waits for the disk.
const THREADS: usize = 2;
const MAX_ATTEMPTS: usize = 4;
/// A failure that took this long was a time-out.
const SLOW_FAILURE: Duration = Duration::from_secs(4);

type Done = Box<dyn FnOnce(Progress) + Send>;

#[derive(Default)]
pub(crate) struct Queue {
    waiting: Mutex<Waiting>,
    arrived: Condvar,
}

#[derive(Default)]
struct Waiting {
    jobs: VecDeque<(Vec<Entry>, Done)>,
    idle_threads: usize,
    is_closing: bool,
}

#[derive(Default)]
pub(crate) struct Threads(OnceLock<Vec<JoinHandle<()>>>);

impl Store {
    /// Decides the entries in order and records them, as far as the first that needs the judge. It returns once
    /// they are on disk. If they cannot be written, all are denied, and the gap is logged when the store is back.
    pub fn commit(&self, entries: Vec<Entry>) -> Progress {
        let backend = &self.backend;
        if backend.pool().is_err() {
            let lists = vec![entries];
            let outcome = guarded(|| backend.change(true, |tables| commit::decide_all(tables, &lists)));
            return backend.conclude(lists, outcome).next().unwrap_or_default();
        }
        let (reply, answer) = mpsc::sync_channel(1);
        backend.enqueue(entries, Box::new(move |progress| drop(reply.send(progress))), false);
        loop {
            if let Ok(progress) = answer.try_recv() {
                return progress;
            } else if !backend.commit_waiting() {
                return answer.recv().unwrap_or_default();
            }
        }
    }

    /// Like [`Store::commit`], but it returns at once. `done` runs on the thread that wrote the entries, so it
    /// should only pass its argument on. Of lists that wait at the same time, any may be decided first.
    pub fn commit_later(&self, entries: Vec<Entry>, done: impl FnOnce(Progress) + Send + 'static) {
        let start = |_| {
            let backend = Arc::clone(&self.backend);
            std::thread::Builder::new().name("toolbooth-store".into()).spawn(move || backend.serve()).ok()
        };
        let threads = || (0..THREADS).filter_map(start).collect();
        if self.backend.pool().is_err() || self.writers.0.get_or_init(threads).is_empty() {
            done(self.commit(entries));
        } else {
            self.backend.enqueue(entries, Box::new(done), true);
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        let Some(threads) = self.writers.0.take() else { return };
        lock(&self.backend.queue.waiting).is_closing = true;
        self.backend.queue.arrived.notify_all();
        // A callback can hold the last handle on its store.
        let others = threads.into_iter().filter(|each| each.thread().id() != std::thread::current().id());
        others.for_each(|thread| drop(thread.join()));
    }
}

impl Backend {
    fn enqueue(&self, entries: Vec<Entry>, done: Done, wakes_a_thread: bool) {
        let mut waiting = lock(&self.queue.waiting);
        if waiting.jobs.len() >= MAX_WAITING {
            drop(waiting);
            let cause = format!("more than {MAX_WAITING} requests wait for it");
            return done(self.deny(entries, &cause));
        }
        waiting.jobs.push_back((entries, done));
        let wakes = wakes_a_thread && waiting.idle_threads > 0;
        drop(waiting);
        if wakes {
            self.queue.arrived.notify_one();
        }
    }

    fn serve(&self) {
        loop {
            let mut waiting = lock(&self.queue.waiting);
            waiting.idle_threads += 1;
            let has_no_work = |waiting: &mut Waiting| waiting.jobs.is_empty() && !waiting.is_closing;
            waiting =
                self.queue.arrived.wait_while(waiting, has_no_work).unwrap_or_else(PoisonError::into_inner);
            waiting.idle_threads -= 1;
            if waiting.jobs.is_empty() {
                return;
            }
            drop(waiting);
            self.commit_waiting();
        }
    }

    /// Commits a batch of what waits, and returns whether there was any.
    fn commit_waiting(&self) -> bool {
        let Ok(pool) = self.pool() else { return false };
        let mut writer = pool.any_writer();
        let (mut lists, mut callbacks) = self.queue.take(FULL_BATCH);
        if lists.is_empty() {
            return false;
        }

        let (started, mut missed) = (Instant::now(), Vec::new());
        let outcome = guarded(|| {
            let (advanced, written) = self.write_batch(&mut writer, &lists, &mut missed)?;
            drop(writer);
            self.settle(written).map(|()| advanced)
        });
        *lock(&self.failure) = outcome.as_ref().err().cloned();
        if outcome.is_err() {
            self.gaps.put_back(missed);
            // Else those who came meanwhile would sit out one time-out after another.
            if started.elapsed() > SLOW_FAILURE {
                let (mut more_lists, mut more_callbacks) = self.queue.take(usize::MAX);
                lists.append(&mut more_lists);
                callbacks.append(&mut more_callbacks);
            }
        }
        for (progress, done) in self.conclude(lists, outcome).zip(callbacks) {
            // One caller's panic must not cost the others their verdicts.
            drop(catch_unwind(AssertUnwindSafe(|| done(progress))));
        }
        if self.is_sweep_due.swap(false, Ordering::Relaxed) {
            // What a sweep leaves is found by the next.
            drop(guarded(|| self.sweep()));
        }
        true
    }

    fn conclude(
        &self,
        lists: Vec<Vec<Entry>>,
        outcome: Result<Vec<Advance>, String>,
    ) -> impl Iterator<Item = Progress> {
        let mut outcome = outcome.map(Vec::into_iter);
        lists.into_iter().map(move |entries| match &mut outcome {
            Ok(advanced) => Progress::new(entries, advanced.next().unwrap_or_default(), true),
            Err(cause) => self.deny(entries, cause),
        })
    }

    fn deny(&self, entries: Vec<Entry>, cause: &str) -> Progress {
        let denials = commit::deny_all(&entries, cause);
        self.gaps.note(denials.0.iter().map(|verdict| &*verdict.id));
        Progress::new(entries, denials, false)
    }

    /// Tries again only where nothing can have been committed: after a deadlock, or when a connection that had
    /// been idle turns out to be closed, or to hold a key that has since been rotated.
    fn write_batch(
        &self,
        writer: &mut Writer<'_>,
        lists: &[Vec<Entry>],
        missed: &mut Vec<String>,
    ) -> Result<(Vec<Advance>, Written), Error> {
        let mut attempts = 0;
        loop {
            let (was_connected, started, mut is_decided) = (writer.is_connected(), Instant::now(), false);
            let outcome = writer.run(Access::Write, true, |transaction| {
                missed.extend(self.gaps.take());
                if !missed.is_empty() {
                    let mut gap = Draft::new(Kind::Gap, None);
                    gap.header.missed.clone_from(missed);
                    transaction.append(gap)?;
                }
                commit::decide_all(transaction, lists).inspect(|_| is_decided = true)
            });
            attempts += 1;
            let is_stale = was_connected && !is_decided && started.elapsed() < SLOW_FAILURE;
            match outcome {
                Err(error) if attempts < MAX_ATTEMPTS && (is_stale || matches!(error, Error::Deadlock)) => {}
                outcome => return outcome,
            }
        }
    }
}

impl Queue {
    /// The lists that have waited longest, until they have this many entries, and their callbacks.
    fn take(&self, enough: usize) -> (Vec<Vec<Entry>>, Vec<Done>) {
        let (mut waiting, mut count) = (lock(&self.waiting), 0);
        std::iter::from_fn(|| {
            waiting.jobs.pop_front_if(|_| count < enough).inspect(|(entries, _)| count += entries.len())
        })
        .unzip()
    }
}

fn guarded<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(_) => Err("it panicked".to_owned()),
    }
}
