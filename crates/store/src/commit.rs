//! Deciding and recording in one transaction, which concurrent callers share.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{PoisonError, mpsc};

use jiff::Timestamp;
use toolbooth_engine::review::Ticket;
use toolbooth_engine::state::{Row, Snapshot, Stored, Unavailable};
use toolbooth_engine::{Body, Decided, Effects, Event, Moment, Policy, Prepared, ReasonCode, Verdict};

use crate::log::record::{Actor, Draft, Header, Kind, Who};
use crate::{Backend, Error, Store, Tables};

/// Something to decide and record.
pub enum Entry {
    /// An event that is ready for the gates.
    Prepared(Box<Prepared>),
    /// Something that never reached them, and is denied.
    Refused {
        /// The policy in force.
        policy: Policy,
        /// `invalid_event` or `guard_unavailable`.
        code: ReasonCode,
        /// The cause.
        reason: String,
        /// The start of what was sent.
        sent: String,
    },
}

/// What became of an entry.
pub struct Committed {
    /// The verdict.
    pub verdict: Verdict,
    /// The event, if it could be read.
    pub event: Option<Event>,
    /// Whether the verdict is in the log. If not, it is `guard_unavailable`.
    pub is_recorded: bool,
}

pub(crate) struct Job {
    entries: Vec<Entry>,
    reply: mpsc::SyncSender<Vec<Committed>>,
}

/// A new id. Ids sort by time.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

impl Store {
    /// Decides the entries in order and records them. It returns once they are on disk, with one answer for
    /// each. If they cannot be written, each is denied, and the gap is logged when the store is back.
    pub fn commit(&self, entries: Vec<Entry>) -> Vec<Committed> {
        if self.files.is_none() {
            return self.commit_together(&mut self.backend(), entries);
        }
        let (reply, answers) = mpsc::sync_channel(1);
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner).push(Job { entries, reply });
        let mut backend = self.backend();
        if let Ok(answers) = answers.try_recv() {
            return answers;
        }
        let mut jobs = std::mem::take(&mut *self.waiting.lock().unwrap_or_else(PoisonError::into_inner));
        let counts: Vec<usize> = jobs.iter().map(|job| job.entries.len()).collect();
        let entries = jobs.iter_mut().flat_map(|job| std::mem::take(&mut job.entries)).collect();
        let mut committed = self.commit_together(&mut backend, entries).into_iter();
        for (job, count) in jobs.into_iter().zip(counts) {
            // Its caller is waiting for the backend, and so still listens.
            let _ = job.reply.send(committed.by_ref().take(count).collect());
        }
        answers.try_recv().unwrap_or_default()
    }

    fn commit_together(&self, backend: &mut Backend, entries: Vec<Entry>) -> Vec<Committed> {
        let mut missed = Vec::new();
        let work = |tables: &mut dyn Tables| {
            missed = if tables.keeps_log() { self.gaps.take() } else { Vec::new() };
            if !missed.is_empty() {
                let mut gap = Draft::new(Kind::Gap, None);
                gap.header.missed.clone_from(&missed);
                tables.append(gap)?;
            }
            entries.iter().map(|entry| record(tables, entry)).collect::<Result<Vec<_>, _>>()
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| self.transact(backend, true, work)));
        let outcome = outcome.map_or_else(
            |_| Err("it panicked".to_owned()),
            |outcome| outcome.map_err(|error| error.to_string()),
        );
        let is_recorded = outcome.is_ok();
        let verdicts = outcome.unwrap_or_else(|cause| {
            self.gaps.put_back(missed);
            let denial = |entry| unavailable(entry, new_id(), format!("the store did not answer: {cause}"));
            entries.iter().map(denial).inspect(|verdict| self.gaps.note(&verdict.id)).collect()
        });
        let event = |entry| match entry {
            Entry::Prepared(prepared) => Some(prepared.into_event()),
            Entry::Refused { .. } => None,
        };
        entries
            .into_iter()
            .zip(verdicts)
            .map(|(entry, verdict)| Committed { verdict, event: event(entry), is_recorded })
            .collect()
    }
}

impl Entry {
    fn policy(&self) -> &Policy {
        match self {
            Self::Prepared(prepared) => prepared.policy(),
            Self::Refused { policy, .. } => policy,
        }
    }

    fn event(&self) -> Option<&Event> {
        match self {
            Self::Prepared(prepared) => Some(prepared.event()),
            Self::Refused { .. } => None,
        }
    }
}

fn record(tables: &mut dyn Tables, entry: &Entry) -> Result<Verdict, Error> {
    let id = new_id();
    let claimed_time = entry.event().and_then(|event| event.time).filter(|_| !tables.keeps_log());
    let now = claimed_time.unwrap_or_else(Timestamp::now);
    let (verdict, effects, session) = match entry {
        Entry::Refused { policy, code, reason, sent } => {
            let effects = Effects {
                notes: [("sent".to_owned(), sent.as_str().into())].into_iter().collect(),
                ..Effects::default()
            };
            (Verdict::new(id, policy, *code, reason.clone()), effects, None)
        }
        Entry::Prepared(prepared) => {
            let snapshot = SessionView { tables, session: prepared.session_key() };
            let decided = catch_unwind(AssertUnwindSafe(|| {
                toolbooth_engine::decide(prepared, &snapshot, Moment { id: &id, now })
            }));
            match decided.unwrap_or_else(|_| Err(Unavailable("a gate panicked".into()))) {
                Ok(Decided { verdict, mut effects }) => {
                    let session = tables.write(prepared.session_key(), &mut effects, now)?;
                    effects.tickets.iter().try_for_each(|ticket| tables.save_ticket(ticket))?;
                    (verdict, effects, session)
                }
                Err(cause) => (unavailable(entry, id, cause.to_string()), Effects::default(), None),
            }
        }
    };
    if tables.keeps_log() {
        let keep_until = crate::keep_until(entry.policy(), now);
        tables.append(Draft { session, keep_until, ..draft(entry.event(), &verdict, effects, now) })?;
    }
    Ok(verdict)
}

fn draft<'a>(event: Option<&'a Event>, verdict: &'a Verdict, effects: Effects, time: Timestamp) -> Draft<'a> {
    let (link, ok) = effects.outcome.unzip();
    let header = Header {
        id: verdict.id.clone(),
        time,
        event_type: event.map(|event| event.type_name().to_owned()),
        decision: Some(verdict.decision),
        reason_code: Some(verdict.reason_code),
        policy_rule_cited: verdict.policy_rule_cited.clone(),
        risk_factors: verdict.risk_factors.clone(),
        risk_level: event.map(|event| event.risk_level.max(effects.risk_level)),
        policy_version: Some(verdict.policy_version.clone()),
        policy_digest: Some(verdict.policy_digest.clone()),
        approval_id: verdict.approval_id.clone(),
        link,
        ok,
        ..Header::default()
    };
    let who = event.map(|event| Who {
        principal: Some(Actor {
            id: event.principal.id().to_owned(),
            role: event.principal.role().map(str::to_owned),
        }),
        session: event.session.clone(),
        trace_id: event.trace_id.clone(),
        tool: event.tool().map(str::to_owned),
        purpose: if let Body::Call(call) = &event.body { call.purpose.clone() } else { None },
        ..Who::default()
    });
    Draft {
        header,
        who: who.unwrap_or_default(),
        event,
        verdict: Some(verdict),
        subjects: effects.subjects,
        notes: effects.notes,
        ..Draft::default()
    }
}

fn unavailable(entry: &Entry, id: String, reason: String) -> Verdict {
    let mut verdict = match entry {
        Entry::Refused { policy, code, reason, .. } => Verdict::new(id, policy, *code, reason.clone()),
        Entry::Prepared(prepared) => {
            Verdict::new(id, prepared.policy(), ReasonCode::GuardUnavailable, reason)
        }
    };
    entry.event().into_iter().for_each(|event| verdict.withhold(event));
    verdict
}

struct SessionView<'a> {
    tables: &'a dyn Tables,
    session: &'a str,
}

impl Snapshot for SessionView<'_> {
    fn read(&self, row: &Row) -> Result<Stored, Unavailable> {
        self.tables.read(self.session, row).map_err(|error| Unavailable(error.to_string()))
    }

    fn ticket(&self, binding: &str) -> Result<Option<Ticket>, Unavailable> {
        self.tables.ticket_bound_to(binding).map_err(|error| Unavailable(error.to_string()))
    }

    fn pseudonym(&self, text: &str) -> u128 {
        self.tables.pseudonym(text)
    }
}
