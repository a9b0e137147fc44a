//! The gate itself: a policy and a store.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use toolbooth_engine::judge::{Duty, Opinion, Prompt};
use toolbooth_engine::{
    Body, Decision, Event, InvalidEvent, Policy, Principal, ReasonCode, ToolDefinition, Verdict,
};
use toolbooth_store::{Committed, Entry, Progress, Store};

use crate::judge::Harness;
use crate::observe::{self, Observer};
use crate::{LoadError, Permit, Ruling, Session};

/// How much of an unreadable event its record keeps.
const MAX_SENT_BYTES: usize = 4 << 10;

/// Judges events by one policy and records them in one store. Clones are cheap, and share both.
///
/// Judging never fails: whatever goes wrong, the verdict is a denial that names the cause.
#[derive(Clone)]
pub struct Booth {
    policy: Policy,
    store: Arc<Store>,
    judge: Option<Arc<Harness>>,
    pub(crate) observer: Option<Observer>,
}

/// An event as a front received it.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly all are events, and each is moved once")]
pub enum Submitted {
    /// One that the front has read.
    Event(Event),
    /// JSON text.
    Json(Vec<u8>),
    /// Something that the front could not make an event of: why not, and what was sent.
    Invalid(InvalidEvent, Vec<u8>),
}

impl From<Event> for Submitted {
    fn from(event: Event) -> Self {
        Self::Event(event)
    }
}

impl Booth {
    /// A booth over a loaded policy.
    pub fn new(policy: Policy, store: Store) -> Self {
        Self {
            judge: policy.judge().map(|judge| Arc::new(Harness::new(judge))),
            policy,
            store: Arc::new(store),
            observer: None,
        }
    }

    /// A booth over a policy file and a SQLite store.
    ///
    /// # Errors
    /// If the policy does not load.
    pub fn open(policy: impl AsRef<Path>, store: impl AsRef<Path>) -> Result<Self, LoadError> {
        Ok(Self::new(crate::load_policy(policy)?, Store::at(store)))
    }

    /// This booth and its store, under another policy.
    #[must_use]
    pub fn with_policy(&self, policy: Policy) -> Self {
        Self { judge: policy.judge().map(|judge| Arc::new(Harness::new(judge))), policy, ..self.clone() }
    }

    /// This booth, with the tools that a server lists added to its catalog.
    #[must_use]
    pub fn with_tools(&self, tools: &[ToolDefinition]) -> Self {
        Self { policy: self.policy.with_tools(tools), ..self.clone() }
    }

    /// This booth, with `shadow` judging each event beside its policy. Where the two differ, the record says so;
    /// no verdict changes.
    #[must_use]
    pub fn with_shadow(&self, shadow: &Policy) -> Self {
        Self { policy: self.policy.with_shadow(shadow), ..self.clone() }
    }

    pub(crate) fn with_doubts(self, doubts: std::collections::HashMap<String, crate::policy::Doubt>) -> Self {
        Self { policy: self.policy.with_doubts(doubts), ..self }
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The store, which has the review queue, the sessions and the log.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// A handle on one conversation.
    pub fn session(&self, principal: Principal, name: impl Into<String>) -> Session {
        Session::new(self.clone(), principal, Some(name.into()))
    }

    /// Judges an event of any type.
    pub fn check(&self, event: Event) -> Verdict {
        self.check_keeping_event(event).verdict
    }

    /// Judges an event that is given as JSON text.
    pub fn check_json(&self, event: &[u8]) -> Verdict {
        self.commit_one(self.prepare(Event::parse(event), event)).verdict
    }

    /// Judges events, given as JSON texts, in order and with one write to disk.
    pub fn check_all<'a>(&self, events: impl IntoIterator<Item = &'a [u8]>) -> Vec<Verdict> {
        let entries = events.into_iter().map(|event| self.prepare(Event::parse(event), event)).collect();
        self.commit(entries).into_iter().map(|committed| committed.verdict).collect()
    }

    /// Judges events in order, without waiting for the disk or the judge. The detectors run on this thread.
    ///
    /// `done` gets a verdict for each, once they are on disk. It runs on the thread that writes, so it should
    /// only pass them on. Of calls that overlap, any may be judged first.
    pub fn check_later(&self, events: Vec<Submitted>, done: impl FnOnce(Vec<Verdict>) + Send + 'static) {
        let prepare = |submitted| match submitted {
            Submitted::Event(event) => self.prepare(Ok(event), b""),
            Submitted::Json(text) => self.prepare(Event::parse(&text), &text),
            Submitted::Invalid(cause, sent) => self.prepare(Err(cause), &sent),
        };
        let (observer, start) = (self.observer.clone(), Instant::now());
        let done = move |committed: Vec<Committed>| {
            observe::tell(observer.as_ref(), &committed, start);
            done(committed.into_iter().map(|each| each.verdict).collect());
        };
        let with_judge = self.judge.is_some().then(|| self.clone());
        self.store.commit_later(events.into_iter().map(prepare).collect(), move |progress| match with_judge
            .filter(|_| !progress.rest.is_empty())
        {
            Some(booth) => on_a_thread(move || done(booth.finish(progress))),
            None => done(report_unrecorded(progress.committed)),
        });
    }

    /// Denies, on the record, something that a front could not make an event of.
    pub fn refuse(&self, cause: InvalidEvent, sent: &[u8]) -> Verdict {
        self.commit_one(self.prepare(Err(cause), sent)).verdict
    }

    /// Judges a call that is to be run here. This is the only source of a [`Permit`].
    pub fn authorize(&self, mut event: Event) -> Ruling {
        let Body::Call(call) = &mut event.body else {
            return Ruling::Denied(self.refuse(InvalidEvent("only a call can be authorized".into()), b""));
        };
        call.call_id.get_or_insert_with(toolbooth_store::new_id);
        let Committed { verdict, event, .. } = self.check_keeping_event(event);
        match verdict.decision {
            Decision::Approved => Permit::issue(self, verdict, event),
            Decision::RequiresConfirmation => Ruling::Held(verdict),
            Decision::Denied => Ruling::Denied(verdict),
        }
    }

    /// What a judge with this duty would be asked about `event`, after the `earlier` ones. They are judged in
    /// memory, and no model is called.
    ///
    /// # Errors
    /// With the verdict's reason, if code denies the event or the duty is not about it.
    pub fn preview(policy: &Policy, duty: Duty, earlier: &[Vec<u8>], event: &[u8]) -> Result<Prompt, String> {
        let mut booth = Self::new(policy.with_only_duty(None), Store::in_memory());
        booth.check_all(earlier.iter().map(Vec::as_slice));
        booth.policy = policy.with_only_duty(Some(duty));
        let Progress { questions, mut committed, .. } =
            booth.store.commit(vec![booth.prepare(Event::parse(event), event)]);
        let prompt = Prompt::of(&questions.iter().flatten().collect::<Vec<_>>());
        prompt.ok_or_else(|| committed.pop().map(|decided| decided.verdict.reason).unwrap_or_default())
    }

    /// The denial for an event about which the store gave no answer. It is not recorded.
    pub fn unanswered(&self) -> Verdict {
        let reason = "the store gave no answer".to_owned();
        Verdict::new(toolbooth_store::new_id(), &self.policy, ReasonCode::GuardUnavailable, reason)
    }

    pub(crate) fn check_keeping_event(&self, event: Event) -> Committed {
        self.commit_one(self.prepare(Ok(event), b""))
    }

    fn prepare(&self, event: Result<Event, InvalidEvent>, sent: &[u8]) -> Entry {
        let (code, reason) =
            match catch_unwind(AssertUnwindSafe(|| toolbooth_engine::prepare(&self.policy, event?))) {
                Ok(Ok(prepared)) => return Entry::Prepared(Box::new(prepared), Opinion::default()),
                Ok(Err(InvalidEvent(cause))) => (ReasonCode::InvalidEvent, cause),
                Err(_) => (ReasonCode::GuardUnavailable, "a detector panicked".to_owned()),
            };
        let sent = String::from_utf8_lossy(sent.get(..MAX_SENT_BYTES).unwrap_or(sent)).into_owned();
        Entry::Refused { policy: self.policy.clone(), code, reason, sent }
    }

    fn commit_one(&self, entry: Entry) -> Committed {
        let unanswered = || Committed { verdict: self.unanswered(), event: None, is_recorded: false };
        self.commit(vec![entry]).pop().unwrap_or_else(unanswered)
    }

    fn commit(&self, entries: Vec<Entry>) -> Vec<Committed> {
        let start = Instant::now();
        let committed = self.finish(self.store.commit(entries));
        observe::tell(self.observer.as_ref(), &committed, start);
        committed
    }

    /// The judge is asked between transactions. Each round answers a duty for good, so the rounds end.
    fn finish(&self, Progress { mut committed, mut questions, mut rest }: Progress) -> Vec<Committed> {
        while let Some(judge) = self.judge.as_ref().filter(|_| !rest.is_empty()) {
            let opinions = rest.iter_mut().filter_map(|entry| {
                if let Entry::Prepared(_, opinion) = entry { Some(opinion) } else { None }
            });
            judge.ask(&mut questions.iter().map(Vec::as_slice).zip(opinions).collect::<Vec<_>>());
            let mut next = self.store.commit(rest);
            committed.append(&mut next.committed);
            (questions, rest) = (next.questions, next.rest);
        }
        report_unrecorded(committed)
    }
}

fn report_unrecorded(committed: Vec<Committed>) -> Vec<Committed> {
    for Committed { verdict, .. } in committed.iter().filter(|each| !each.is_recorded) {
        // The reason for an invalid event can quote it, and this line is not encrypted.
        let reason = Some(&verdict.reason).filter(|_| verdict.reason_code == ReasonCode::GuardUnavailable);
        let line = serde_json::json!({
            "unrecorded": true, "id": verdict.id, "decision": verdict.decision, "reason_code": verdict.reason_code, "reason": reason,
        });
        // There is nowhere left to report to if this fails too.
        let _ = writeln!(std::io::stderr(), "{line}");
    }
    committed
}

/// Runs `work` on a new thread, or on this one if there can be no more.
fn on_a_thread(work: impl FnOnce() + Send + 'static) {
    let (hand_over, handed) = std::sync::mpsc::channel::<Box<dyn FnOnce() + Send>>();
    // A thread that does not start drops its end, and the work comes back.
    drop(std::thread::Builder::new().spawn(move || handed.recv().map(|work| work()).is_ok()));
    if let Err(std::sync::mpsc::SendError(work)) = hand_over.send(Box::new(work)) {
        work();
    }
}
