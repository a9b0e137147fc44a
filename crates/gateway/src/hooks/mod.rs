//! The hooks of coding agents: Claude Code, Codex, Cursor and Gemini CLI.
//!
//! A host starts a process for each prompt, call and result, and writes one JSON object to it. [`Request`] reads
//! that, [`answer`] has it judged, and [`Reply::encode`] words the verdict as that host understands it. Every
//! host runs the call when its hook fails or says something unknown, so each has its own encoder.

mod reply;
mod request;
pub mod settings;
mod surroundings;

use serde_json::{Value, json};
use toolbooth::store::{self, Keep, Owner};
use toolbooth::{Body, Booth, Call, Event, ReasonCode, ToolResult, Verdict};

pub use reply::Reply;
pub use request::Request;
pub use surroundings::Surroundings;

/// The kind of document that holds the ticket of a call which a host was told to ask about.
const QUESTIONS: &str = "hook-question";

/// A coding agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the product of that name")]
pub enum Host {
    ClaudeCode,
    Codex,
    Cursor,
    Gemini,
}

impl Host {
    /// Every host.
    pub const ALL: [Self; 4] = [Self::ClaudeCode, Self::Codex, Self::Cursor, Self::Gemini];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
            Self::Gemini => "gemini",
        }
    }
}

/// Judges a request. `template` gives the event its principal, risk level and context.
pub fn answer(booth: &Booth, request: &Request, template: Event) -> (Verdict, Reply) {
    let mut event = Event { session: request.session.clone(), body: request.body.clone(), ..template };
    if let (Body::Result(result), true) = (&event.body, request.can_ask) {
        // The result is judged whether or not this succeeds, and fails too if the store is down.
        drop(note_confirmation(booth, request, &event, result));
    }
    let mut verdict = booth.check(event.clone());
    // A host never runs one id twice, but it does show one call to each hook that is installed.
    if let (ReasonCode::DuplicateCall, Body::Call(call)) = (verdict.reason_code, &mut event.body) {
        call.call_id = None;
        verdict = booth.check(event.clone());
    }
    let ticket = verdict.approval_id.as_deref().filter(|_| verdict.user_may_confirm && request.can_ask);
    let confirmable = ticket.and_then(|id| note_question(booth, &event, id).ok());
    let reply = Reply::to(request, &verdict, confirmable);
    (verdict, reply)
}

/// Returns the call's arguments as they would run. After a yes the host runs it at once, so it needs its
/// placeholders restored now.
fn note_question(booth: &Booth, event: &Event, id: &str) -> Result<Value, store::Error> {
    let ticket = booth.store().ticket(id)?;
    let arguments = ticket.arguments.unwrap_or_default();
    let keep = Keep { until: ticket.expires_at, session: Some(Owner::of(event)) };
    booth.store().put_document(QUESTIONS, &question_key(event, &arguments), &id, &keep)?;
    Ok(arguments)
}

/// A host does not tell a hook what its user answered. A call that was asked about and has a result was confirmed.
fn note_confirmation(
    booth: &Booth,
    request: &Request,
    event: &Event,
    result: &ToolResult,
) -> Result<(), store::Error> {
    let key = question_key(event, &request.arguments);
    let Some(id) = booth.store().document::<String>(QUESTIONS, &key)? else { return Ok(()) };
    booth.store().delete_document(QUESTIONS, &key)?;
    booth.confirm(&id, &event.principal, true)?;
    // Judging the call again uses the approval up, and counts it against its limits.
    let call = Call { call_id: result.call_id.clone(), ..Call::new(&result.tool, request.arguments.clone()) };
    drop(booth.check(Event { body: Body::Call(call), ..event.clone() }));
    Ok(())
}

/// Gemini gives calls no id, so a call is known by what it is.
fn question_key(event: &Event, arguments: &Value) -> String {
    let mut call = json!([event.principal.id(), event.session, event.tool(), arguments]);
    call.sort_all_objects();
    blake3::hash(call.to_string().as_bytes()).to_hex().to_string()
}

fn text<'a>(payload: &'a Value, key: &str) -> Option<&'a str> {
    payload.get(key)?.as_str().filter(|text| !text.is_empty())
}
