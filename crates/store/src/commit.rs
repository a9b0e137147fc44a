//! Deciding events and recording them, inside a transaction.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use toolbooth_engine::judge::{Opinion, Question};
use toolbooth_engine::review::Ticket;
use toolbooth_engine::state::{Row, Snapshot, Stored, Unavailable};
use toolbooth_engine::{Body, Decided, Effects, Event, Moment, Policy, Prepared, ReasonCode, Step, Verdict};
use uuid::Uuid;

use crate::Error;
use crate::backend::Tables;
use crate::log::record::{Actor, Draft, Header, Who};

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

/// The verdicts on the first entries of a list, and the questions about the next.
pub(crate) type Advance = (Vec<Verdict>, Vec<Vec<Question>>);

/// How many events the judge is asked about at once.
const MAX_ASKED_TOGETHER: usize = 8;

/// A new id. Ids sort by time.
pub fn new_id() -> String {
    // Random bits cost a system call, so the ids of one millisecond count on from its first.
    static LAST: Mutex<u128> = Mutex::new(0);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    let is_same_millisecond = u128::try_from(Timestamp::now().as_millisecond()) == Ok(*last >> 80);
    *last = if is_same_millisecond { *last + 1 } else { Uuid::now_v7().as_u128() };
    Uuid::from_u128(*last).hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned()
}

/// Decides and records each list in order, as far as its first entry that needs the judge.
pub(crate) fn decide_all(tables: &mut dyn Tables, lists: &[Vec<Entry>]) -> Result<Vec<Advance>, Error> {
    if tables.keeps_log() {
        let entries = || lists.iter().flatten();
        tables.hold(&entries().filter_map(Entry::prepared).map(Prepared::session_key).collect::<Vec<_>>())?;
        tables.prefetch(&|tables| entries().for_each(|entry| drop(step(tables, entry, Timestamp::now()))))?;
    }
    lists.iter().map(|entries| advance(tables, entries)).collect()
}

/// Shows `read` the state of one session.
pub(crate) fn view<T>(
    tables: &mut dyn Tables,
    session: &str,
    read: impl FnOnce(&dyn Snapshot) -> T,
) -> Result<T, Error> {
    let view = SessionView { tables: RefCell::new(tables), session, failure: RefCell::default() };
    let value = read(&view);
    view.failure.into_inner().map_or(Ok(value), Err)
}

/// Denies entries that could not be recorded.
pub(crate) fn deny_all(entries: &[Entry], cause: &str) -> Advance {
    let denial = |entry| unavailable(entry, new_id(), format!("the store did not answer: {cause}"));
    (entries.iter().map(denial).collect(), Vec::new())
}

impl Progress {
    pub(crate) fn new(mut entries: Vec<Entry>, (verdicts, questions): Advance, is_recorded: bool) -> Self {
        let rest = entries.split_off(verdicts.len());
        let committed = entries.into_iter().zip(verdicts).map(|(entry, verdict)| Committed {
            verdict,
            event: entry.into_event(),
            is_recorded,
        });
        Self { committed: committed.collect(), questions, rest }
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

fn advance(tables: &mut dyn Tables, entries: &[Entry]) -> Result<Advance, Error> {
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
        match step(tables, entry, now)? {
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

fn step(tables: &mut dyn Tables, entry: &Entry, now: Timestamp) -> Result<Step, Error> {
    let id = new_id();
    let mut effects = Effects::default();
    let cause = match entry {
        Entry::Refused { sent, .. } => {
            effects.notes.insert("sent".to_owned(), sent.as_str().into());
            String::new()
        }
        Entry::Prepared(prepared, opinion) => {
            let decide = |snapshot: &dyn Snapshot| {
                let moment = Moment { id: &id, now };
                catch_unwind(AssertUnwindSafe(|| {
                    toolbooth_engine::decide(prepared, snapshot, opinion, moment)
                }))
            };
            match view(tables, prepared.session_key(), decide)? {
                Ok(Ok(step)) => return Ok(step),
                Ok(Err(Unavailable(cause))) => cause,
                Err(_) => "a gate panicked".to_owned(),
            }
        }
    };
    Ok(Step::Done(Box::new(Decided { verdict: unavailable(entry, id, cause), effects })))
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
    effects.tickets.iter().try_for_each(|ticket| tables.save_ticket(ticket, true))?;
    if tables.keeps_log() {
        let mut draft = draft(entry.event(), &verdict, effects, now);
        if let Entry::Prepared(_, opinion) = entry {
            draft.header.model.clone_from(&opinion.model);
        }
        let keep_until = entry.policy().retention().and_then(|retention| now.checked_add(retention).ok());
        tables.append(Draft { session, keep_until, ..draft })?;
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
    tables: RefCell<&'a mut dyn Tables>,
    session: &'a str,
    /// A failure of the database ends the whole transaction. One bad row denies only the event that needs it.
    failure: RefCell<Option<Error>>,
}

impl SessionView<'_> {
    fn note(&self, error: Error) -> Unavailable {
        let cause = Unavailable(error.to_string());
        if !matches!(error, Error::Tampered(_) | Error::Json(_)) {
            self.failure.borrow_mut().get_or_insert(error);
        }
        cause
    }
}

impl Snapshot for SessionView<'_> {
    fn read(&self, row: &Row) -> Result<Stored, Unavailable> {
        self.tables.borrow_mut().read(self.session, row).map_err(|error| self.note(error))
    }

    fn ticket(&self, binding: &str) -> Result<Option<Ticket>, Unavailable> {
        self.tables.borrow_mut().ticket_bound_to(binding).map_err(|error| self.note(error))
    }

    fn pseudonym(&self, text: &str) -> u128 {
        crate::secrets::pseudonym(&self.tables.borrow().naming_key(), text)
    }
}
