//! Deciding and recording in one transaction, which concurrent callers share.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{PoisonError, mpsc};

use jiff::Timestamp;
use toolbooth_engine::judge::{Opinion, Question};
use toolbooth_engine::review::Ticket;
use toolbooth_engine::state::{Row, Snapshot, Stored, Unavailable};
use toolbooth_engine::{Body, Decided, Effects, Event, Moment, Policy, Prepared, ReasonCode, Step, Verdict};

use crate::log::record::{Actor, Draft, Header, Kind, Who};
use crate::{Backend, Error, Store, Tables};

/// Something to decide and record.
pub enum Entry {
    /// An event that is ready for the gates, with what the judge has said of it so far.
    Prepared(Box<Prepared>, Opinion),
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

/// How far a list of entries got.
#[derive(Default)]
pub struct Progress {
    /// What became of the first entries.
    pub committed: Vec<Committed>,
    /// What the judge must answer about each of the next, which do not depend on one another.
    pub questions: Vec<Vec<Question>>,
    /// The entries that are not committed, in order. There are none unless there are questions.
    pub rest: Vec<Entry>,
}

pub(crate) struct Job {
    entries: Vec<Entry>,
    reply: mpsc::SyncSender<Progress>,
}

/// How many events the judge is asked about at once.
const MAX_ASKED_TOGETHER: usize = 8;

/// A new id. Ids sort by time.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

impl Store {
    /// Decides the entries in order and records them, as far as the first that needs the judge. It returns once
    /// they are on disk. If they cannot be written, all are denied, and the gap is logged when the store is back.
    pub fn commit(&self, entries: Vec<Entry>) -> Progress {
        if self.files.is_none() {
            return self.commit_together(&mut self.backend(), vec![entries]).pop().unwrap_or_default();
        }
        let (reply, answer) = mpsc::sync_channel(1);
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner).push(Job { entries, reply });
        let mut backend = self.backend();
        if let Ok(progress) = answer.try_recv() {
            return progress;
        }
        let jobs = std::mem::take(&mut *self.waiting.lock().unwrap_or_else(PoisonError::into_inner));
        let (lists, replies): (Vec<_>, Vec<_>) = jobs.into_iter().map(|job| (job.entries, job.reply)).unzip();
        for (progress, reply) in self.commit_together(&mut backend, lists).into_iter().zip(replies) {
            // Its caller is waiting for the backend, and so still listens.
            let _ = reply.send(progress);
        }
        answer.try_recv().unwrap_or_default()
    }

    fn commit_together(&self, backend: &mut Backend, lists: Vec<Vec<Entry>>) -> Vec<Progress> {
        let mut missed = Vec::new();
        let work = |tables: &mut dyn Tables| {
            missed = if tables.keeps_log() { self.gaps.take() } else { Vec::new() };
            if !missed.is_empty() {
                let mut gap = Draft::new(Kind::Gap, None);
                gap.header.missed.clone_from(&missed);
                tables.append(gap)?;
            }
            lists.iter().map(|entries| advance(tables, entries)).collect::<Result<Vec<_>, _>>()
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| self.transact(backend, true, work)));
        let outcome = outcome.map_or_else(
            |_| Err("it panicked".to_owned()),
            |outcome| outcome.map_err(|error| error.to_string()),
        );
        let is_recorded = outcome.is_ok();
        let advanced = outcome.unwrap_or_else(|cause| {
            self.gaps.put_back(missed);
            let denial = |entry| unavailable(entry, new_id(), format!("the store did not answer: {cause}"));
            let denials = |entries| {
                <[Entry]>::iter(entries).map(denial).inspect(|verdict| self.gaps.note(&verdict.id)).collect()
            };
            lists.iter().map(|entries| (denials(entries), Vec::new())).collect()
        });
        let progress = |(mut entries, (verdicts, questions)): (Vec<Entry>, (Vec<Verdict>, _))| {
            let rest = entries.split_off(verdicts.len());
            let committed = entries.into_iter().zip(verdicts).map(|(entry, verdict)| Committed {
                verdict,
                event: entry.into_event(),
                is_recorded,
            });
            Progress { committed: committed.collect(), questions, rest }
        };
        lists.into_iter().zip(advanced).map(progress).collect()
    }
}

impl Entry {
    fn policy(&self) -> &Policy {
        match self {
            Self::Prepared(prepared, _) => prepared.policy(),
            Self::Refused { policy, .. } => policy,
        }
    }

    fn prepared(&self) -> Option<&Prepared> {
        if let Self::Prepared(prepared, _) = self { Some(prepared) } else { None }
    }

    fn event(&self) -> Option<&Event> {
        self.prepared().map(Prepared::event)
    }

    fn into_event(self) -> Option<Event> {
        if let Self::Prepared(prepared, _) = self { Some(prepared.into_event()) } else { None }
    }
}

fn advance(tables: &mut dyn Tables, entries: &[Entry]) -> Result<(Vec<Verdict>, Vec<Vec<Question>>), Error> {
    let (mut verdicts, mut questions) = (Vec::with_capacity(entries.len()), Vec::new());
    let mut first_asked: Option<&Prepared> = None;
    for entry in entries {
        let is_independent =
            |first: &Prepared| entry.prepared().is_some_and(|next| first.is_independent_of(next));
        if questions.len() == MAX_ASKED_TOGETHER || !first_asked.is_none_or(is_independent) {
            break;
        }
        let claimed_time = entry.event().and_then(|event| event.time).filter(|_| !tables.keeps_log());
        let now = claimed_time.unwrap_or_else(Timestamp::now);
        match step(tables, entry, now) {
            Step::Ask(asked) => {
                questions.push(asked);
                first_asked = first_asked.or(entry.prepared());
            }
            Step::Done(_) if first_asked.is_some() => break,
            Step::Done(decided) => verdicts.push(record(tables, entry, *decided, now)?),
        }
    }
    Ok((verdicts, questions))
}

fn step(tables: &dyn Tables, entry: &Entry, now: Timestamp) -> Step {
    let id = new_id();
    let mut effects = Effects::default();
    let cause = match entry {
        Entry::Refused { sent, .. } => {
            effects.notes.insert("sent".to_owned(), sent.as_str().into());
            String::new()
        }
        Entry::Prepared(prepared, opinion) => {
            let snapshot = SessionView { tables, session: prepared.session_key() };
            let decide = || toolbooth_engine::decide(prepared, &snapshot, opinion, Moment { id: &id, now });
            match catch_unwind(AssertUnwindSafe(decide)) {
                Ok(Ok(step)) => return step,
                Ok(Err(Unavailable(cause))) => cause,
                Err(_) => "a gate panicked".to_owned(),
            }
        }
    };
    Step::Done(Box::new(Decided { verdict: unavailable(entry, id, cause), effects }))
}

fn record(
    tables: &mut dyn Tables,
    entry: &Entry,
    Decided { verdict, mut effects }: Decided,
    now: Timestamp,
) -> Result<Verdict, Error> {
    let changed_session = entry.prepared().map(Prepared::session_key).filter(|_| !effects.writes.is_empty());
    let session =
        changed_session.map(|session| tables.write(session, &mut effects, now)).transpose()?.flatten();
    effects.tickets.iter().try_for_each(|ticket| tables.save_ticket(ticket))?;
    if tables.keeps_log() {
        let mut draft = draft(entry.event(), &verdict, effects, now);
        if let Entry::Prepared(_, opinion) = entry {
            draft.header.model.clone_from(&opinion.model);
        }
        tables.append(Draft { session, keep_until: crate::keep_until(entry.policy(), now), ..draft })?;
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
        Entry::Prepared(prepared, _) => {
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
