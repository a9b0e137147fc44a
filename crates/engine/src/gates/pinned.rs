//! A tool whose definition is not the one that was pinned.

use crate::decide::Case;
use crate::policy::Doubt;
use crate::{Decision, ReasonCode};

/// Whether the call stops here. It then waits on the definition's ticket and opens none of its own, so that no
/// approval of a call can stand in for accepting the definition.
pub(crate) fn holds(case: &mut Case<'_>, tool: &str) -> bool {
    let policy = case.policy;
    match policy.doubt(tool) {
        None => return false,
        Some(Doubt::Changed(ticket)) => {
            if case.decision() != Decision::Denied {
                case.verdict.approval_id = Some(ticket.clone());
            }
            case.object(
                ReasonCode::SuspectedInjection,
                format!("the server has changed the definition of `{tool}`"),
            )
            .message = Some("The server has changed this tool, and a person must accept the change.".into());
        }
        Some(Doubt::Refused(ticket)) => {
            case.verdict.approval_id = Some(ticket.clone());
            case.object(
                ReasonCode::HumanDenied,
                format!("a reviewer refused the new definition of `{tool}`"),
            );
        }
        Some(Doubt::Unchecked(cause)) => {
            case.object(ReasonCode::GuardUnavailable, format!("the pin of `{tool}` cannot be read: {cause}"));
        }
    }
    true
}
