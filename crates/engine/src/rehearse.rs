//! What another policy would have said of an event that has its verdict already. Replay and the shadow policy
//! both rest on it.
//!
//! The other policy keeps a state of its own, as if it had been in force. People are taken to answer as they
//! did, and what happened only because of the first verdict is left out: a call that was sent again after a hold,
//! where the other policy let it pass at once, and the result of a call that only one of the two denied.

use std::cell::RefCell;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::judge::Opinion;
use crate::review::{Answer, Ticket};
use crate::state::{Row, Snapshot, Stored, Unavailable};
use crate::{Body, Decided, Decision, Effects, Event, Moment, Prepared, ReasonCode, Step, Verdict, json};

words! {
    /// How a verdict differs, from what matters most. `recited` is the same decision for another reason.
    pub Direction { Loosened = "loosened", Tightened = "tightened", Recited = "recited" }
}

/// The verdict that an event got.
#[derive(Clone, Copy, Debug)]
pub struct Given<'a> {
    /// Its decision.
    pub decision: Decision,
    /// Its code.
    pub reason_code: ReasonCode,
    /// The rule that it cited.
    pub rule: Option<&'a str>,
    /// Its ticket.
    pub approval_id: Option<&'a str>,
    /// All of it. It is needed only for a result, a reply, and what a reviewer approved.
    pub whole: Option<&'a Verdict>,
}

/// What the other policy makes of an event.
#[derive(Debug)]
pub struct Rehearsed {
    /// Its verdict, unless the event would not have come.
    pub verdict: Option<Verdict>,
    /// How that differs from the one given, if it does.
    pub direction: Option<Direction>,
    /// The changes to its state. Its tickets are of no use, since nobody is asked.
    pub effects: Effects,
}

/// A call that was held, and that the other policy let pass.
#[derive(Serialize, Deserialize)]
struct Early {
    call_id: Option<String>,
}

impl<'a> Given<'a> {
    /// From a verdict at hand.
    pub fn of(verdict: &'a Verdict) -> Self {
        Self {
            decision: verdict.decision,
            reason_code: verdict.reason_code,
            rule: verdict.policy_rule_cited.as_deref(),
            approval_id: verdict.approval_id.as_deref(),
            whole: Some(verdict),
        }
    }
}

/// Decides an event that was prepared under a policy without a judge. The snapshot's tickets are not read.
///
/// # Errors
/// If the snapshot cannot be read, or the policy has a judge.
pub fn rehearse(
    prepared: &Prepared,
    snapshot: &dyn Snapshot,
    given: Given<'_>,
    moment: Moment<'_>,
) -> Result<Rehearsed, Unavailable> {
    let event = prepared.event();
    let held_row = || given.approval_id.map(|id| Row::session(format!("early/ticket/{id}")));
    let resent_row = |id: &str| Row::session(format!("early/call/{id}"));
    let left_out = |effects| Ok(Rehearsed { verdict: None, direction: None, effects });
    let mut renamed = None;
    match &event.body {
        Body::Call(call) => {
            if let Some(row) = held_row()
                && let Some(early) = read_early(snapshot, &row)?
            {
                let mut effects = Effects::default();
                if given.decision == Decision::Approved {
                    let alias = call.call_id.as_deref().map(|id| (resent_row(id), bytes(&early)));
                    effects.writes.extend([(row, None)].into_iter().chain(alias));
                }
                return left_out(effects);
            }
        }
        Body::Result(result) => {
            if let Some(id) = &result.call_id
                && let Some(Early { call_id }) = read_early(snapshot, &resent_row(id))?
            {
                let body = Body::Result(crate::ToolResult { call_id, ..result.clone() });
                renamed = crate::prepare(prepared.policy(), Event { body, ..event.clone() }).ok();
            }
        }
        Body::Input(_) | Body::Reply(_) => {}
    }

    let prepared = renamed.as_ref().unwrap_or(prepared);
    let answered = Answered { snapshot, ticket: RefCell::new(None) };
    let decide = || match crate::decide(prepared, &answered, &Opinion::default(), moment)? {
        Step::Done(decided) => Ok(*decided),
        Step::Ask(_) => Err(Unavailable("a rehearsal asks no judge".into())),
    };
    let mut decided = decide()?;
    if given.reason_code == ReasonCode::HumanApproved {
        // Edited arguments can raise other objections, which open a second ticket.
        for _ in 0..2 {
            let is_held = decided.verdict.decision == Decision::RequiresConfirmation;
            let Some(ticket) = decided.effects.tickets.pop().filter(|_| is_held) else { break };
            answered.ticket.replace(Some(approved(ticket, given, moment)));
            decided = decide()?;
        }
    }

    let Decided { verdict, mut effects } = decided;
    let is_orphan = |code| matches!(event.body, Body::Result(_)) && code == ReasonCode::InvalidEvent;
    if is_orphan(verdict.reason_code) != is_orphan(given.reason_code) {
        return left_out(effects);
    }
    if let (Body::Call(call), Decision::RequiresConfirmation, Decision::Approved) =
        (&event.body, given.decision, verdict.decision)
    {
        effects.writes.extend(held_row().map(|row| (row, bytes(&Early { call_id: call.call_id.clone() }))));
    }
    Ok(Rehearsed { direction: direction(event, given, &verdict), verdict: Some(verdict), effects })
}

fn direction(event: &Event, given: Given<'_>, verdict: &Verdict) -> Option<Direction> {
    match (given.reason_code, verdict.decision) {
        (ReasonCode::HumanDenied, Decision::RequiresConfirmation)
        | (ReasonCode::HumanApproved, Decision::Approved) => return None,
        (_, decision) if decision < given.decision => return Some(Direction::Loosened),
        (_, decision) if decision > given.decision => return Some(Direction::Tightened),
        _ => {}
    }
    let is_recited =
        (given.reason_code, given.rule) != (verdict.reason_code, verdict.policy_rule_cited.as_deref());
    let shown = given.whole.filter(|_| verdict.is_approved()).and_then(|was| exposure(event, was, verdict));
    shown.or(is_recited.then_some(Direction::Recited))
}

/// Whether more or less of a result or reply is passed on. Words are compared, as placeholders can differ.
fn exposure(event: &Event, was: &Verdict, now: &Verdict) -> Option<Direction> {
    if (&was.content, &was.attachments, &was.text) == (&now.content, &now.attachments, &now.text) {
        return None;
    }
    let sent = passed_words(event, None);
    let (was, now) = (passed_words(event, Some(was)), passed_words(event, Some(now)));
    let has_more = |a: &HashSet<&str>, b| a.difference(b).any(|word| sent.contains(word));
    if has_more(&now, &was) {
        Some(Direction::Loosened)
    } else {
        has_more(&was, &now).then_some(Direction::Tightened)
    }
}

fn passed_words<'a>(event: &'a Event, verdict: Option<&'a Verdict>) -> HashSet<&'a str> {
    let texts = match &event.body {
        Body::Result(result) => {
            let content = verdict.and_then(|verdict| verdict.content.as_ref()).unwrap_or(&result.content);
            let more =
                verdict.and_then(|verdict| verdict.attachments.as_ref()).unwrap_or(&result.attachments);
            [content].into_iter().chain(more).flat_map(json::scalars).collect()
        }
        Body::Reply(reply) => {
            vec![verdict.and_then(|verdict| verdict.text.as_deref()).unwrap_or(&reply.text)]
        }
        Body::Input(_) | Body::Call(_) => Vec::new(),
    };
    texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric())).collect()
}

/// The ticket, as the reviewers of the given verdict would have left it.
fn approved(mut ticket: Ticket, given: Given<'_>, moment: Moment<'_>) -> Ticket {
    let edited: Option<&Value> =
        given.whole.filter(|whole| whole.is_edited).and_then(|whole| whole.arguments.as_ref());
    for number in 0..ticket.reviewers_needed {
        // No principal can have this name.
        let reviewer = format!("reviewer {number} of {}", ticket.principal);
        // A refusal leaves the event held, which is then reported.
        let _ = ticket.answer(Answer { arguments: edited.cloned(), ..Answer::approve(reviewer) }, moment.now);
    }
    ticket
}

fn read_early(snapshot: &dyn Snapshot, row: &Row) -> Result<Option<Early>, Unavailable> {
    Ok(match snapshot.read(row)? {
        Stored::Present(bytes) => serde_json::from_slice(&bytes).ok(),
        Stored::Absent | Stored::Erased => None,
    })
}

fn bytes(early: &Early) -> Option<Vec<u8>> {
    serde_json::to_vec(early).ok()
}

/// A snapshot whose only ticket is the one that was just answered.
struct Answered<'a> {
    snapshot: &'a dyn Snapshot,
    ticket: RefCell<Option<Ticket>>,
}

impl Snapshot for Answered<'_> {
    fn read(&self, row: &Row) -> Result<Stored, Unavailable> {
        self.snapshot.read(row)
    }

    fn ticket(&self, binding: &str) -> Result<Option<Ticket>, Unavailable> {
        Ok(self.ticket.borrow().clone().filter(|ticket| ticket.binding.digests().any(|each| each == binding)))
    }

    fn pseudonym(&self, text: &str) -> u128 {
        self.snapshot.pseudonym(text)
    }
}
