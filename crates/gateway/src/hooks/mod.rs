//! The hooks of coding agents: Claude Code, Codex, Cursor and Gemini CLI.
//!
//! A host starts a process for each prompt, call and result, and writes one JSON object to it. [`Request`] reads
//! that, [`answer`] has it judged, and [`Reply::encode`] words the verdict as that host understands it. Every
//! host runs the call when its hook fails or says something unknown, so each has its own encoder.

mod question;
mod reply;
mod request;
pub mod settings;
mod surroundings;

use serde_json::Value;
use toolbooth::{Body, Booth, Event, ReasonCode, Verdict};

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
}

/// Judges a request. `template` gives the event its principal, risk level and context.
pub fn answer(booth: &Booth, request: &Request, template: Event) -> (Verdict, Reply) {
    let mut event = Event { session: request.session.clone(), body: request.body.clone(), ..template };
    if let (Body::Result(result), true) = (&event.body, request.can_ask) {
        // The result is judged whether or not this succeeds, and fails too if the store is down.
        drop(question::note_confirmation(booth, request, &event, result));
    }
    let mut verdict = booth.check(event.clone());
    // A host never runs one id twice, but it does show one call to each hook that is installed.
    if let (ReasonCode::DuplicateCall, Body::Call(call)) = (verdict.reason_code, &mut event.body) {
        call.call_id = None;
        verdict = booth.check(event.clone());
    }
    let ticket = verdict.approval_id.as_deref().filter(|_| verdict.user_may_confirm && request.can_ask);
    let question = ticket.and_then(|id| question::ask(booth, &event, &verdict, id).ok());
    let reply = Reply::to(request, &verdict, question);
    (verdict, reply)
}

fn text<'a>(payload: &'a Value, key: &str) -> Option<&'a str> {
    payload.get(key)?.as_str().filter(|text| !text.is_empty())
}
