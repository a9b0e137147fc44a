//! A call through every gate.

use serde_json::Value;

use super::{Attempt, Case};
use crate::gates::review::Submission;
use crate::gates::{
    authorize, business, flow, judge, justification, limits, minimize, placeholder, restricted, screen,
};
use crate::policy::Plan;
use crate::policy::file::FlowMode;
use crate::review::TicketKind;
use crate::state::history::{self, CallNote};
use crate::{Call, Decision, Injection, ReasonCode, json};

pub(super) fn decide(case: &mut Case<'_>, plan: Option<&Plan>, sent: &Call, injection: Option<&Injection>) {
    let earlier = sent.call_id.as_deref().and_then(|id| history::call_with_id(&mut case.state, id));
    let is_duplicate = earlier.is_some_and(|(_, call)| call.decision == Decision::Approved);
    if is_duplicate {
        case.object(ReasonCode::DuplicateCall, "a call with this `call_id` was approved before".to_owned());
    }
    screen::check_marks(case);
    if case.session.marks.data_subject_request {
        super::input::object_to_request(
            case,
            "the session's last input is a data-subject request".to_owned(),
        );
    }

    let mut note = CallNote::new(&sent.tool, &case.verdict.id);
    let judged = match plan {
        Some(plan) => pass_gates(case, plan, sent, injection, &mut note),
        None => {
            let imitation = case
                .policy
                .written
                .imitated(&sent.tool)
                .map(|known| format!(", though it looks like `{known}`"));
            let reason = format!(
                "`{}` is not in the catalog{}",
                sent.tool.escape_debug(),
                imitation.unwrap_or_default()
            );
            case.object(ReasonCode::UnknownTool, reason);
            None
        }
    };

    note.decision = case.decision();
    note.is_self_reported = case.event.principal.is_self_reported();
    let call_id = sent.call_id.as_deref().filter(|_| !is_duplicate);
    history::note_call(
        &mut case.state,
        case.session.calls,
        note,
        call_id,
        judged.as_ref().unwrap_or(&sent.arguments),
    );
    case.session.calls += 1;
    case.verdict.arguments = judged;
}

/// Returns the arguments that were judged, where they differ from those sent.
fn pass_gates(
    case: &mut Case<'_>,
    plan: &Plan,
    sent: &Call,
    injection: Option<&Injection>,
    note: &mut CallNote,
) -> Option<Value> {
    let tool = &plan.tool;
    let mut restored = placeholder::restore(case, &sent.arguments, &tool.accepts_pii);
    let submission =
        Submission::new(case, TicketKind::Call, restored.arguments.as_ref().unwrap_or(&sent.arguments));
    let mut injection = injection.cloned();
    case.restored = std::mem::take(&mut restored.values);
    if let Some(edited) = submission.edited_arguments() {
        restored = placeholder::restore(case, edited, &tool.accepts_pii);
        restored.arguments.get_or_insert_with(|| edited.clone());
        case.restored.append(&mut restored.values);
        injection = screen::arguments(edited).filter(|_| tool.file.screen_arguments != Some(false));
    }
    let arguments = restored.arguments.as_ref().unwrap_or(&sent.arguments);

    let call = Attempt::new(case, &sent.tool, plan, arguments);
    if let Some(argument) = restored.left_in.as_deref().filter(|_| !call.is_read) {
        let problem = format!("`{}` holds a placeholder that is not restored there", json::excerpt(argument));
        let message =
            format!("The argument {problem}, so it would be written as it is. Leave the masked value out.");
        case.object(ReasonCode::InvalidArguments, problem).message = Some(message);
    }
    let allowing = authorize::check(case, &call);
    note.fields = minimize::check(case, &call, sent);
    note.subjects = case.subjects.iter().cloned().collect();
    justification::check(case, tool.justification, sent.justification.as_ref(), &note.fields);
    business::check(case, &call);
    let reservations = limits::check(case, &call);
    restricted::check_call(case, &call);
    let is_tainted =
        !case.session.untrusted_sources.is_empty() || case.session.marks.flagged_result.is_some();
    let aims = if is_tainted { flow::aims(case, &call) } else { Vec::new() };
    screen::check_call(case, &call, injection.as_ref(), call.is_read && aims.is_empty());
    flow::check(case, &call, &aims);
    judge::consult(case, Some(&call), &submission);
    if !crate::gates::pinned::holds(case, &sent.tool) {
        submission.settle(case, Some(arguments), None);
    }
    if case.policy.explains {
        crate::explain::rules(case, &call);
    }

    note.fields.retain(|field| tool.declares(field));
    case.notes.extend((!note.fields.is_empty()).then(|| ("fields".to_owned(), note.fields.clone().into())));
    note.is_trusted = tool.trusted_when.as_ref().is_some_and(|when| case.test(when, &call) == Ok(true));
    if case.decision() == Decision::Approved {
        limits::spend(case, reservations);
        note.is_early =
            case.policy.written.flow != FlowMode::Off && case.session.untrusted_sources.is_empty();
        case.verdict.minimization_applied = tool.is_minimized().then_some(true);
        if let Some(rule) = allowing {
            case.verdict.reason = ["the rule `", &rule, "` allows `", &sent.tool, "`"].concat();
            case.verdict.policy_rule_cited = Some(rule);
        }
    }
    restored.arguments.filter(|arguments| *arguments != sent.arguments)
}
