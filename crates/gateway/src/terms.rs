//! What the proxies have in common: a call's justification and purpose travel as arguments that its tool never
//! sees, a held call waits a while for its reviewer, and a verdict reaches the agent as text.

use std::time::Duration;

use serde_json::{Value, json};
use toolbooth::json::Object;
use toolbooth::policy::{Period, ToolTerms};
use toolbooth::{Event, InvalidEvent, Verdict};

/// How long a held call waits for a reviewer, unless that is set.
pub const WAIT: &str = "5s";
const MAX_WAIT: Duration = Duration::from_secs(60 * 60);

/// Reads how long a held call waits.
///
/// # Errors
/// If it is not a length of time, or is over an hour.
pub fn wait(text: &str) -> Result<Duration, String> {
    if matches!(text, "0" | "0s") {
        return Ok(Duration::ZERO);
    }
    let wait = text.parse().ok().map(|Period(length)| length.unsigned_abs()).filter(|wait| *wait <= MAX_WAIT);
    wait.ok_or_else(|| "expected a time such as 0s, 30s or 2m, and at most 1h".into())
}

/// Adds [`ToolTerms::parameters`] to a tool's JSON Schema, as required arguments.
pub fn advertise(schema: &mut Object, parameters: Object) {
    for (name, property) in parameters {
        if let Some(required) = schema.entry("required").or_insert(json!([])).as_array_mut()
            && !required.iter().any(|known| *known == name)
        {
            required.push(name.as_str().into());
        }
        if let Some(properties) = schema.entry("properties").or_insert(json!({})).as_object_mut() {
            properties.insert(name, property);
        }
    }
}

/// The event of a call, with its justification and purpose taken out of the arguments.
///
/// # Errors
/// If `tool` is not text, or one of the others has the wrong type.
pub fn call_event(tool: Value, mut arguments: Value) -> Result<Event, InvalidEvent> {
    let mut take = |name| arguments.as_object_mut().and_then(|members| members.shift_remove(name));
    let (justification, purpose) = (take(ToolTerms::JUSTIFICATION), take(ToolTerms::PURPOSE));
    let mut event = json!({ "tool": tool, "justification": justification, "purpose": purpose });
    event.as_object_mut().map(|members| members.insert("arguments".into(), arguments));
    event.try_into()
}

/// What the agent is told of a call that did not run, or of a result that it cannot see.
pub fn notice(verdict: &Verdict) -> String {
    format!("toolbooth: {} ({}). {}", verdict.decision, verdict.reason_code, verdict.message)
}
