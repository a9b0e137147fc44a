//! A held call that the host puts to its user, and the record of their yes.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use toolbooth::store::{self, Keep, Owner};
use toolbooth::{Body, Booth, Call, Event, ToolResult, Verdict};

use super::Request;

/// The kind of document that holds the ticket of a call which a host was told to ask about.
const QUESTIONS: &str = "hook-question";

pub(super) struct Question {
    /// Why the call is held. That another rule would allow it is of no help to whoever is asked.
    pub(super) text: String,
    /// As the call would run. After a yes the host runs it at once, so its placeholders are restored now.
    pub(super) arguments: Value,
}

/// Notes that the user is asked about the ticket with this id.
pub(super) fn ask(
    booth: &Booth,
    event: &Event,
    verdict: &Verdict,
    id: &str,
) -> Result<Question, store::Error> {
    let ticket = booth.store().ticket(id)?;
    let arguments = ticket.arguments.unwrap_or_default();
    let keep = Keep { until: ticket.expires_at, session: Some(Owner::of(event)) };
    booth.store().put_document(QUESTIONS, &key(event, &arguments), &id, &keep)?;

    let tool = event.tool().unwrap_or_default();
    // The ticket may be that of an earlier try, which another rule held.
    let rules = ticket.grounds.iter().map(|ground| &ground.rule).chain([&verdict.policy_rule_cited]);
    let causes = rules.flatten().collect::<BTreeSet<_>>().into_iter().map(|rule| {
        let why = booth.policy().description_of(rule).map(|why| format!(" ({why})")).unwrap_or_default();
        format!("the rule `{rule}` asks to confirm `{tool}`{why}")
    });
    Ok(Question { text: format!("toolbooth: {}.", causes.collect::<Vec<_>>().join("; ")), arguments })
}

/// A host does not tell a hook what its user answered. A call that was asked about and has a result was confirmed.
pub(super) fn note_confirmation(
    booth: &Booth,
    request: &Request,
    event: &Event,
    result: &ToolResult,
) -> Result<(), store::Error> {
    let key = key(event, &request.arguments);
    let Some(id) = booth.store().document::<String>(QUESTIONS, &key)? else { return Ok(()) };
    booth.store().delete_document(QUESTIONS, &key)?;
    booth.confirm(&id, &event.principal, true)?;
    // Judging the call again uses the approval up, and counts it against its limits.
    let call = Call { call_id: result.call_id.clone(), ..Call::new(&result.tool, request.arguments.clone()) };
    drop(booth.check(Event { body: Body::Call(call), ..event.clone() }));
    Ok(())
}

/// Gemini gives calls no id, so a call is known by what it is.
fn key(event: &Event, arguments: &Value) -> String {
    let mut call = json!([event.principal.id(), event.session, event.tool(), arguments]);
    call.sort_all_objects();
    blake3::hash(call.to_string().as_bytes()).to_hex().to_string()
}
