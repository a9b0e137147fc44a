//! From an event to its verdict, in two steps, so that detectors never run under a lock that they do not need.

mod authorization;
mod call;
mod case;
mod input;
mod inspection;
mod result;

use jiff::Timestamp;
use toolbooth_detect::dsr;
use toolbooth_detect::injection::{Channel, Screening};

pub(crate) use case::{Attempt, Case, Objection};

use crate::gates::screen;
use crate::judge::{Opinion, Question};
use crate::policy::file::Effect;
use crate::review::Ticket;
use crate::shadow::Shadow;
use crate::state::{Owner, Snapshot, Unavailable, Write};
use crate::{Body, Event, Injection, InvalidEvent, Policy, RiskLevel, Verdict};

/// An event, with what the detectors found in it.
pub struct Prepared {
    policy: Policy,
    event: Event,
    owner_key: String,
    findings: Findings,
    shadow: Option<Box<Shadow>>,
}

enum Findings {
    Input {
        screening: Result<Option<Screening>, String>,
        request: Option<dsr::Kind>,
        choice: Option<input::Choice>,
    },
    Call {
        injection: Option<Injection>,
    },
    /// A result that will be cut is inspected after that.
    Result(Option<inspection::Inspection>),
    Reply,
}

/// What the engine cannot know by itself.
#[derive(Clone, Copy, Debug)]
pub struct Moment<'a> {
    /// A new, unique id for the verdict.
    pub id: &'a str,
    /// The time.
    pub now: Timestamp,
}

/// How far a decision got.
#[derive(Debug)]
pub enum Step {
    /// There is a verdict.
    Done(Box<Decided>),
    /// The judge must answer these first. Ask outside any lock, and decide again with its opinion.
    Ask(Vec<Question>),
}

/// A verdict, which holds only once its effects are committed.
#[derive(Debug)]
pub struct Decided {
    /// The answer.
    pub verdict: Verdict,
    /// What the store must do with it, all or nothing.
    pub effects: Effects,
}

/// The changes that a verdict makes.
#[derive(Debug, Default)]
pub struct Effects {
    /// Whether the session starts here, so that any rows left under its name must go first.
    pub starts_session: bool,
    /// The rows to change.
    pub writes: Vec<Write>,
    /// The tickets to add or replace, in order.
    pub tickets: Vec<Ticket>,
    /// The [`subject_tag`]s of the people whose data the event touches.
    pub subjects: Vec<String>,
    /// The session's risk level.
    pub risk_level: RiskLevel,
    /// For a result: the record of its call, and whether that succeeded.
    pub outcome: Option<(String, bool)>,
    /// What only the log is told.
    pub notes: crate::json::Object,
}

impl Prepared {
    /// The event.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// The event, once it has been decided.
    pub fn into_event(self) -> Event {
        self.event
    }

    /// The policy that it was prepared under.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Whether this and `next` are reads of one session, so that neither depends on the other and the judge
    /// can be asked about both at once.
    pub fn is_independent_of(&self, next: &Self) -> bool {
        let is_read = |each: &Self| match &each.event.body {
            Body::Call(call) => {
                each.policy.plan(&call.tool).is_some_and(|plan| plan.tool.file.effect == Effect::Read)
            }
            _ => false,
        };
        self.owner_key == next.owner_key
            && self.event.risk_level == next.event.risk_level
            && is_read(self)
            && is_read(next)
    }

    /// The [`Owner::key`] of its session, whose rows [`decide`] will read.
    pub fn session_key(&self) -> &str {
        &self.owner_key
    }
}

/// Runs the detectors over an event. It reads no state.
///
/// # Errors
/// If the event is past a limit.
pub fn prepare(policy: &Policy, event: Event) -> Result<Prepared, InvalidEvent> {
    event.check()?;
    let findings = match &event.body {
        Body::Input(input) => Findings::Input {
            screening: policy
                .written
                .screening
                .is_on()
                .then(|| screen::text(&policy.written, &input.text, Channel::User))
                .transpose(),
            request: policy.written.privacy.takes_requests.then(|| dsr::classify(&input.text)).flatten(),
            choice: (input.select || input.tools.is_some()).then(|| input::choose(policy, &event, input)),
        },
        Body::Call(call) => {
            let is_screened = policy
                .plan(&call.tool)
                .is_some_and(|plan| plan.screening.is_on() && plan.tool.file.screen_arguments != Some(false));
            Findings::Call { injection: is_screened.then(|| screen::arguments(&call.arguments)).flatten() }
        }
        Body::Result(result) => Findings::Result(result::inspect_early(policy, &event, result)),
        Body::Reply(_) => Findings::Reply,
    };
    let shadow = policy.shadow().map(|shadow| Shadow::prepare(shadow, &event));
    Ok(Prepared { policy: policy.clone(), owner_key: Owner::of(&event).key(), event, findings, shadow })
}

/// Lets every gate judge a prepared event. The strictest answer wins.
///
/// # Errors
/// If the snapshot cannot be read. There is then no verdict but `guard_unavailable`.
pub fn decide(
    prepared: &Prepared,
    snapshot: &dyn Snapshot,
    opinion: &Opinion,
    moment: Moment<'_>,
) -> Result<Step, Unavailable> {
    let Prepared { policy, event, owner_key, findings, .. } = prepared;
    let plan = event.tool().and_then(|tool| policy.plan(tool));
    let mut case = Case::open(policy, event, owner_key, snapshot, opinion, moment);
    let is_admitted = policy.admits(event.principal.role());
    match (&event.body, findings) {
        (Body::Call(call), Findings::Call { injection }) => {
            call::decide(&mut case, plan.as_deref(), call, injection.as_ref())
        }
        (Body::Input(input), Findings::Input { screening, request, choice }) if is_admitted => {
            match screening {
                Ok(screening) => {
                    input::decide(&mut case, &input.text, screening.as_ref(), *request, choice.as_ref())
                }
                Err(cause) => screen::object_to_failure(&mut case, cause),
            }
        }
        (Body::Result(result), Findings::Result(early)) if is_admitted => {
            result::decide(
                &mut case,
                &plan.unwrap_or_else(|| policy.default_plan(&result.tool)),
                result,
                early.as_ref(),
            );
        }
        (Body::Reply(reply), _) if is_admitted => input::decide_reply(&mut case, &reply.text),
        _ => {}
    }
    let mut step = case.close()?;
    if let (Some(shadow), Step::Done(decided)) = (&prepared.shadow, &mut step) {
        shadow.follow(snapshot, decided, moment);
    }
    Ok(step)
}

/// The name under which records and sessions are tied to a person, without naming them.
pub fn subject_tag(subject: &str, pseudonym: impl FnOnce(&str) -> u128) -> String {
    format!("{:032x}", pseudonym(&format!("subject/{}", subject.trim().to_lowercase())))
}
