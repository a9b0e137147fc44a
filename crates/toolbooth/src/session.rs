//! One conversation, so that its principal and name need be given only once.

use serde_json::Value;
use toolbooth_engine::{Body, Call, Event, Input, Principal, Reply, RiskLevel, Verdict};

use crate::{Booth, Ruling};

/// One conversation of one principal. Its state is in the store, so a handle can be made afresh at any time.
#[derive(Clone)]
pub struct Session {
    booth: Booth,
    /// What every event of the session has in common.
    template: Event,
}

impl Session {
    pub(crate) fn new(booth: Booth, principal: Principal, session: Option<String>) -> Self {
        Self { booth, template: Event { principal, session, ..Event::new(Body::Reply(Reply::default())) } }
    }

    /// Raises the session's risk from the next event on.
    #[must_use]
    pub fn with_risk_level(mut self, risk_level: RiskLevel) -> Self {
        self.template.risk_level = risk_level;
        self
    }

    /// Sets an attribute that rules can read as `context.NAME`.
    #[must_use]
    pub fn with_context(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.template.context.insert(name.to_owned(), value.into());
        self
    }

    /// Judges the user's words. Unless they are approved, answer with the verdict's `message`.
    pub fn input(&self, text: impl Into<String>) -> Verdict {
        self.booth.check(self.event(Body::Input(Input { text: text.into(), ..Input::default() })))
    }

    /// Judges a call.
    pub fn call(&self, tool: impl Into<String>, arguments: Value) -> Ruling {
        self.authorize(Call::new(tool, arguments))
    }

    /// Judges a call that has an id, a justification or a purpose.
    pub fn authorize(&self, call: Call) -> Ruling {
        self.booth.authorize(self.event(Body::Call(call)))
    }

    /// Judges the agent's words, and returns what the user may see, with the verdict.
    pub fn reply(&self, text: impl Into<String>) -> (String, Verdict) {
        let text = text.into();
        let verdict = self.booth.check(self.event(Body::Reply(Reply { text: text.clone() })));
        let shown = if verdict.is_approved() {
            verdict.text.clone().unwrap_or(text)
        } else {
            verdict.message.clone()
        };
        (shown, verdict)
    }

    /// An event of this session.
    pub fn event(&self, body: Body) -> Event {
        Event { body, ..self.template.clone() }
    }
}
