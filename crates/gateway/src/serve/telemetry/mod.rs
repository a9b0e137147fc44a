//! What the service tells of its work: logs, metrics and traces. None holds a principal, a session or anything
//! that an event said; a verdict's id leads to those in the log.

mod metrics;
mod requests;
mod traces;

use toolbooth::{Decision, Observed, ReasonCode};

pub(super) use metrics::Metrics;
pub(super) use traces::Traces;

pub(super) struct Telemetry {
    pub(super) metrics: Metrics,
    pub(super) traces: Option<Traces>,
}

impl Telemetry {
    /// Tells of a verdict, whichever front asked for it.
    pub(super) fn observe(&self, observed: &Observed<'_>) {
        let Observed { event, verdict, .. } = observed;
        let kind = event.map_or("invalid", |event| event.type_name());
        let is_known = !verdict.risk_factors.contains(&ReasonCode::UnknownTool);
        let tool = event.and_then(|event| event.tool()).filter(|_| is_known).and_then(plain_name);
        self.metrics.count_verdict(kind, observed);
        if let Some(traces) = &self.traces {
            traces.record(kind, tool, observed);
        }
        macro_rules! log {
            ($level:ident, $message:literal) => {
                tracing::$level!(
                    id = verdict.id,
                    event = kind,
                    tool,
                    decision = verdict.decision.as_str(),
                    reason_code = verdict.reason_code.as_str(),
                    rule = verdict.policy_rule_cited,
                    approval_id = verdict.approval_id,
                    trace_id = event.and_then(traces::trace_of).map(|(trace, ..)| trace),
                    $message
                )
            };
        }
        match verdict.decision {
            Decision::Denied => log!(warn, "denied"),
            Decision::RequiresConfirmation => log!(warn, "held"),
            Decision::Approved if verdict.injection_detected == Some(true) => log!(warn, "flagged"),
            Decision::Approved => log!(debug, "approved"),
        }
    }
}

/// A tool's name, if it is plainly one. Under a glob the agent chooses it, and could put anything there.
pub(super) fn plain_name(name: &str) -> Option<&str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./:".contains(&byte);
    let digits = name.bytes().filter(u8::is_ascii_digit).count();
    (name.len() <= 128 && name.bytes().all(is_plain) && digits < 7 && !name.contains("//")).then_some(name)
}
