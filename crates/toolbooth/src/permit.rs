//! Leave to run one call, once.

use serde_json::Value;
use toolbooth_engine::{Body, Event, ToolResult, Verdict};

use crate::Booth;

/// The answer to a call that is to be run here.
#[must_use]
#[expect(clippy::large_enum_variant, reason = "it is matched at once, never stored")]
pub enum Ruling {
    /// It may run.
    Approved(Permit),
    /// It waits for a person. Once they approve, the same call passes.
    Held(Verdict),
    /// It may not run.
    Denied(Verdict),
}

/// Leave to run a call. It owns the arguments that were judged, and using it uses it up.
///
/// ```compile_fail
/// fn run_twice(permit: toolbooth::Permit) {
///     permit.start();
///     permit.start();
/// }
/// ```
///
/// ```compile_fail
/// fn copy(permit: &toolbooth::Permit) -> toolbooth::Permit {
///     permit.clone()
/// }
/// ```
#[must_use = "a permit that is dropped is listed in the log with an unknown outcome"]
pub struct Permit {
    verdict: Verdict,
    arguments: Value,
    running: Running,
}

/// A call that has started, and whose result must be judged before the agent sees it.
#[must_use = "the call's outcome stays unknown until it is finished"]
pub struct Running {
    booth: Booth,
    /// The call's event, which its result inherits all but the body from.
    event: Event,
    tool: String,
    call_id: Option<String>,
}

/// A result after the gates.
#[derive(Debug)]
#[must_use]
pub struct Passed {
    /// What the agent may see: the result, cut and masked, or else the verdict's message.
    pub content: Value,
    /// The same for its attachments. There are none if the result is withheld.
    pub attachments: Vec<Value>,
    /// The verdict on the result.
    pub verdict: Verdict,
}

impl Ruling {
    /// The verdict, whichever it is.
    pub fn verdict(&self) -> &Verdict {
        match self {
            Self::Approved(Permit { verdict, .. }) | Self::Held(verdict) | Self::Denied(verdict) => verdict,
        }
    }
}

impl Permit {
    pub(crate) fn issue(booth: &Booth, mut verdict: Verdict, event: Option<Event>) -> Ruling {
        let Some(mut event) = event else { return Ruling::Denied(verdict) };
        let Body::Call(call) = &mut event.body else { return Ruling::Denied(verdict) };
        let sent = call.arguments.take();
        let (tool, call_id) = (call.tool.clone(), call.call_id.take());
        let arguments = verdict.arguments.take().unwrap_or(sent);
        Ruling::Approved(Self {
            verdict,
            arguments,
            running: Running { booth: booth.clone(), event, tool, call_id },
        })
    }

    /// The verdict that it came with.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// The tool.
    pub fn tool(&self) -> &str {
        &self.running.tool
    }

    /// Runs `tool` on the approved arguments, and judges what it returns. An `Err` is a failed call.
    pub fn run(self, tool: impl FnOnce(Value) -> Result<Value, String>) -> Passed {
        let (arguments, running) = self.start();
        match tool(arguments) {
            Ok(content) => running.finish(content, Vec::new(), false),
            Err(error) => running.finish(error.into(), Vec::new(), true),
        }
    }

    /// Gives up the approved arguments, for a tool that runs elsewhere or asynchronously. They may hold
    /// values that the agent must not see.
    pub fn start(self) -> (Value, Running) {
        (self.arguments, self.running)
    }
}

impl Running {
    /// Judges the call's result.
    pub fn finish(self, content: Value, attachments: Vec<Value>, is_error: bool) -> Passed {
        let result = ToolResult { tool: self.tool, call_id: self.call_id, content, attachments, is_error };
        self.booth.pass(Event { body: Body::Result(result), ..self.event })
    }
}

impl Booth {
    /// Judges a result, and returns what the agent may see of it.
    pub fn pass(&self, result: Event) -> Passed {
        let committed = self.check_keeping_event(result);
        let mut verdict = committed.verdict;
        match committed.event.map(|event| event.body) {
            Some(Body::Result(sent)) if verdict.is_approved() => Passed {
                content: verdict.content.take().unwrap_or(sent.content),
                attachments: verdict.attachments.take().unwrap_or(sent.attachments),
                verdict,
            },
            _ => Passed { content: verdict.message.as_str().into(), attachments: Vec::new(), verdict },
        }
    }
}
