//! The hooks of coding agents: Claude Code, Codex, Cursor and Gemini CLI.
//!
//! A host starts a process for each prompt, call and result, and writes one JSON object to it. [`Request`] reads
//! that, [`answer`] has it judged, and [`Reply::encode`] words the verdict as that host understands it. Every
//! host runs the call when its hook fails or says something unknown, so each has its own encoder.

mod reply;
mod request;
pub mod settings;
mod surroundings;

use serde_json::Value;
use toolbooth::{Body, Booth, Call, Event, ReasonCode, Verdict};

pub use reply::Reply;
pub use request::Request;
pub use surroundings::Surroundings;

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

    /// Whether it puts a hook's question to its user. The others would run the call.
    pub fn can_ask(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Gemini)
    }
}

/// Judges a request. `template` gives the event its principal, risk level and context.
pub fn answer(booth: &Booth, request: &Request, template: Event) -> (Verdict, Reply) {
    let mut event = Event { session: request.session.clone(), body: request.body.clone(), ..template };
    if matches!(event.body, Body::Result(_)) && request.host.can_ask() {
        note_confirmation(booth, request, &event);
    }
    let mut verdict = booth.check(event.clone());
    // A host never runs one id twice, but it does show one call to each hook that is installed.
    if let (ReasonCode::DuplicateCall, Body::Call(call)) = (verdict.reason_code, &mut event.body) {
        call.call_id = None;
        verdict = booth.check(event);
    }
    // Were the user to say yes, the host would run the call at once, so it needs its placeholders restored now.
    let ticket =
        verdict.approval_id.as_deref().filter(|_| verdict.user_may_confirm && request.host.can_ask());
    let confirmable = ticket.and_then(|id| booth.store().ticket(id).ok()?.arguments);
    let reply = Reply::to(request, &verdict, confirmable);
    (verdict, reply)
}

/// A host does not tell a hook what its user answered. A held call that has a result was confirmed.
fn note_confirmation(booth: &Booth, request: &Request, event: &Event) {
    let Body::Result(result) = &event.body else { return };
    let waiting = booth.store().tickets(true).unwrap_or_default();
    let Some(ticket) = waiting.into_iter().find(|ticket| {
        ticket.user_may_confirm
            && (&ticket.session, &*ticket.principal) == (&event.session, event.principal.id())
            && ticket.tool.as_ref() == Some(&result.tool)
            && ticket.arguments.as_ref() == Some(&request.arguments)
    }) else {
        return;
    };
    if booth.confirm(&ticket.id, &event.principal, true).is_ok() {
        // Judging the call again uses the approval up, and counts it against its limits.
        let call =
            Call { call_id: result.call_id.clone(), ..Call::new(&result.tool, request.arguments.clone()) };
        drop(booth.check(Event { body: Body::Call(call), ..event.clone() }));
    }
}

fn text<'a>(payload: &'a Value, key: &str) -> Option<&'a str> {
    payload.get(key)?.as_str().filter(|text| !text.is_empty())
}
