//! Tickets of the review queue, and the rules by which reviewers answer them.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Flow, ReasonCode, RuleAudit, json};

/// Long enough that an agent cannot nag, and short enough that its user can change their mind.
const USERS_REFUSAL_HOLDS: SignedDuration = SignedDuration::from_mins(1);

words! {
    /// What a ticket is about.
    pub TicketKind {
        Call = "call",
        Input = "input",
        Result = "result",
        Reply = "reply",
        Injection = "injection",
        DataSubjectRequest = "data_subject_request",
        ToolDefinition = "tool_definition",
    }
}

words! {
    /// Where a ticket stands. One that nobody answered in time is `expired`, never `denied`.
    pub Status {
        Pending = "pending",
        Approved = "approved",
        Denied = "denied",
        Used = "used",
        Expired = "expired",
        Superseded = "superseded",
    }
}

/// Something that waits for a person, or that a person has answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    /// The `approval_id` of its verdicts.
    pub id: String,
    /// What it is about.
    pub kind: TicketKind,
    /// As last written; [`Ticket::status_at`] also knows of expiry.
    pub status: Status,
    /// The id of the record that opened it.
    pub record: String,
    /// The principal's id.
    pub principal: String,
    /// The session's name.
    pub session: Option<String>,
    /// The tool of a call or result.
    pub tool: Option<String>,
    /// A call's arguments, with placeholders restored.
    pub arguments: Option<Value>,
    /// The arguments that a reviewer put in their place.
    pub edited_arguments: Option<Value>,
    /// The start of an input or reply.
    pub text: Option<String>,
    /// The code that decided.
    pub reason_code: ReasonCode,
    /// Why it was opened.
    pub reason: String,
    /// Every code that fired, with its rule. An approval covers these and no others.
    pub grounds: Vec<Ground>,
    /// The business rules' results.
    pub rule_audit: Option<RuleAudit>,
    /// Which value came from where.
    pub flows: Vec<Flow>,
    /// What a data-subject request asks for.
    pub request_kind: Option<String>,
    /// When a data-subject request must be answered by.
    pub due_at: Option<Timestamp>,
    /// When it was opened.
    pub created_at: Timestamp,
    /// When it, or its answer, lapses. Tickets that only inform never do.
    pub expires_at: Option<Timestamp>,
    /// How many different reviewers must approve.
    pub reviewers_needed: usize,
    /// Whether the agent's own user may answer it too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub user_may_confirm: bool,
    /// The answers that stand.
    pub reviews: Vec<Review>,
    /// Whether an approval covers identical calls too.
    pub reuse: Reuse,
    /// What the ticket is found by.
    pub binding: Binding,
    /// How long an answer holds.
    pub lifetime: SignedDuration,
}

/// One cause for holding an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ground {
    /// The row of the decision table.
    pub code: ReasonCode,
    /// The rule behind it.
    pub rule: Option<String>,
    /// Whether it was the judge who raised it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_judge: bool,
}

/// Ties a ticket to a principal, session, tool, policy and exact arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binding {
    /// A digest of all but the arguments.
    pub(crate) context: String,
    /// A digest of the event as it was sent.
    pub(crate) sent: String,
    /// A digest of the call as a reviewer edited it.
    pub(crate) edited: Option<String>,
}

/// How often an approval can be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reuse {
    /// Once.
    #[default]
    Once,
    /// By identical calls, for this long.
    For(SignedDuration),
    /// By identical calls, until the session ends.
    Session,
}

impl std::str::FromStr for Reuse {
    type Err = String;

    /// Reads `session`, or a length of time.
    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("session") {
            Ok(Self::Session)
        } else {
            text.parse().map(|crate::policy::Period(length)| Self::For(length))
        }
    }
}

/// A reviewer's answer.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// Who answers.
    pub reviewer: String,
    /// Whether they approve.
    pub approves: bool,
    /// Arguments to run in place of those sent. They are judged afresh.
    pub arguments: Option<Value>,
    /// Whether identical calls pass too.
    pub reuse: Reuse,
    /// Why, for the record.
    pub note: Option<String>,
    /// Whether it is the principal's own answer, which only a ticket with `user_may_confirm` takes.
    pub by_user: bool,
}

/// An answer that was given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    /// Who gave it.
    pub reviewer: String,
    /// Whether it was an approval.
    pub approved: bool,
    /// When.
    pub time: Timestamp,
    /// How long the ticket had waited.
    pub seconds_to_review: f64,
    /// Why.
    pub note: Option<String>,
    /// Whether it came from the agent's own user.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_user: bool,
}

/// Why an answer is not taken.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each says it in its message")]
pub enum Refusal {
    #[error("the ticket is {0}, not pending")]
    NotPending(Status),
    #[error("a reviewer needs a name")]
    Nameless,
    #[error("nobody can review their own request")]
    OwnRequest,
    #[error("this reviewer has approved already; the second must be someone else")]
    SameReviewer,
    #[error("only a call's arguments can be edited, and they must be a JSON object")]
    NotArguments,
    #[error("this needs a reviewer; a user can only confirm their own call, where a rule says `by: user`")]
    NotForUser,
}

impl Answer {
    /// An approval for one use.
    pub fn approve(reviewer: impl Into<String>) -> Self {
        Self { reviewer: reviewer.into(), approves: true, ..Self::default() }
    }

    /// A refusal.
    pub fn deny(reviewer: impl Into<String>) -> Self {
        Self { reviewer: reviewer.into(), ..Self::default() }
    }
}

impl Ticket {
    /// Where it stands at this time.
    pub fn status_at(&self, now: Timestamp) -> Status {
        let is_open = matches!(self.status, Status::Pending | Status::Approved);
        if is_open && self.has_lapsed(now) { Status::Expired } else { self.status }
    }

    /// Takes a reviewer's answer. An approval that has not been used can still be denied.
    ///
    /// # Errors
    /// If the ticket or the reviewer does not allow it. The ticket is then unchanged.
    pub fn answer(&mut self, answer: Answer, now: Timestamp) -> Result<Review, Refusal> {
        let is_reviewer = |name: &str| is_same_person(name, &answer.reviewer);
        let edit = answer
            .arguments
            .filter(|edit| Some(edit) != self.edited_arguments.as_ref().or(self.arguments.as_ref()));
        match self.status_at(now) {
            Status::Pending => {}
            // A definition is pinned once it is approved, so a refusal would only seem to undo that.
            Status::Approved if !answer.approves && self.kind != TicketKind::ToolDefinition => {}
            status => return Err(Refusal::NotPending(status)),
        }
        if !answer.by_user {
            check_reviewer(&answer.reviewer, &self.principal)?;
        } else if !self.user_may_confirm
            || answer.reviewer != self.principal
            || edit.is_some()
            || self.edited_arguments.is_some()
            || answer.reuse != Reuse::Once
        {
            return Err(Refusal::NotForUser);
        }
        if answer.approves
            && edit.is_none()
            && self.reviews.iter().any(|review| is_reviewer(&review.reviewer))
        {
            return Err(Refusal::SameReviewer);
        }
        if let Some(edit) = edit.filter(|_| answer.approves) {
            if self.kind != TicketKind::Call || !edit.is_object() || json::check(&edit, 1).is_err() {
                return Err(Refusal::NotArguments);
            }
            self.binding.edited = Some(Binding::digest(&self.binding.context, &edit));
            self.edited_arguments = Some(edit);
            // Whoever approved before did not see these arguments.
            self.reviews.clear();
        }
        self.reuse = if self.reviews.is_empty() { answer.reuse } else { self.reuse.min(answer.reuse) };
        let review = Review {
            reviewer: answer.reviewer.trim().to_owned(),
            approved: answer.approves,
            time: now,
            seconds_to_review: now.duration_since(self.created_at).as_millis() as f64 / 1000.0,
            note: answer.note,
            by_user: answer.by_user,
        };
        self.reviews.push(review.clone());
        if !answer.approves || self.reviews.len() >= self.reviewers_needed {
            self.status = if answer.approves { Status::Approved } else { Status::Denied };
            let holds_for = match self.reuse {
                Reuse::For(period) if answer.approves => period,
                _ if answer.by_user && !answer.approves => USERS_REFUSAL_HOLDS.min(self.lifetime),
                _ => self.lifetime,
            };
            self.expires_at = self.expires_at.map(|_| later(now, holds_for));
        }
        Ok(review)
    }

    /// Takes out what the event said, and with `principal_too` who said it. What cannot be seen cannot be
    /// approved, but a refusal stands, and a data-subject request still waits for its answer.
    pub fn erase(&mut self, principal_too: bool) {
        (self.arguments, self.edited_arguments, self.text, self.rule_audit) = (None, None, None, None);
        self.reason = "erased".to_owned();
        self.flows.clear();
        self.reviews.iter_mut().for_each(|review| review.note = None);
        if principal_too {
            (self.principal, self.session) = ("(erased)".to_owned(), None);
        }
        if self.expires_at.is_some() && matches!(self.status, Status::Pending | Status::Approved) {
            self.status = Status::Superseded;
        }
    }

    pub(crate) fn has_lapsed(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|expiry| now >= expiry)
    }
}

impl Binding {
    /// The digests that the ticket is found by.
    pub fn digests(&self) -> impl Iterator<Item = &str> {
        [&self.sent].into_iter().chain(&self.edited).map(String::as_str)
    }

    pub(crate) fn new(context: &[Option<&str>], payload: &Value) -> Self {
        let context = digest_of(|bytes| {
            for part in context {
                json::spell_text(bytes, u8::from(part.is_some()), part.unwrap_or_default());
            }
        });
        Self { sent: Self::digest(&context, payload), context, edited: None }
    }

    fn digest(context: &str, payload: &Value) -> String {
        digest_of(|bytes| {
            bytes.extend_from_slice(context.as_bytes());
            json::spell(bytes, payload);
        })
    }
}

fn digest_of(spell: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut bytes = Vec::with_capacity(512);
    spell(&mut bytes);
    blake3::hash(&bytes).to_hex().as_str().to_owned()
}

/// Checks that someone may speak for a principal's request.
///
/// # Errors
/// If they have no name, or are the principal.
pub fn check_reviewer(reviewer: &str, principal: &str) -> Result<(), Refusal> {
    match reviewer {
        _ if reviewer.trim().is_empty() => Err(Refusal::Nameless),
        _ if is_same_person(reviewer, principal) => Err(Refusal::OwnRequest),
        _ => Ok(()),
    }
}

fn is_same_person(a: &str, b: &str) -> bool {
    a.trim().to_lowercase() == b.trim().to_lowercase()
}

pub(crate) fn later(now: Timestamp, period: SignedDuration) -> Timestamp {
    now.checked_add(period).unwrap_or(Timestamp::MAX)
}
