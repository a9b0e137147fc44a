//! The user's words and the agent's, through their gates.

use toolbooth_detect::injection::Screening;
use toolbooth_detect::{dsr, select};

use super::Case;
use crate::gates::review::Submission;
use crate::gates::screen::{self, InputStanding};
use crate::gates::{authorize, judge, provenance, restricted};
use crate::review::TicketKind;
use crate::state::history;
use crate::{Decision, Event, Input, Policy, ReasonCode, Selection};

const MAX_FLAGGED_TOOLS: usize = 256;

/// The tool that fits an input, and the offered tools whose descriptions are flagged.
pub(super) struct Choice {
    selection: Option<(Selection, String)>,
    flagged_tools: Vec<String>,
}

pub(super) fn choose(policy: &Policy, event: &Event, input: &Input) -> Choice {
    let role = policy.written.roles.get(event.principal.role());
    let (mut plans, mut flagged_tools) = (Vec::new(), Vec::new());
    for (name, plan) in policy.offered(input.tools.as_deref()) {
        if plan.is_flagged(event.risk_level) {
            flagged_tools.push(name);
        } else if role.is_some_and(|role| authorize::is_open(policy, &plan, role)) {
            plans.push((name, plan));
        }
    }
    let selection = input.select.then(|| {
        let tools: Vec<_> = plans
            .iter()
            .map(|(name, plan)| select::Tool {
                name,
                description: &plan.description,
                parameters: plan.parameters.as_ref().map(|known| &known.schema),
            })
            .collect();
        let choice = select::choose(&input.text, &tools);
        let mut selection = Selection {
            tool_name: choice.tool.and_then(|index| tools.get(index)).map(|tool| tool.name.to_owned()),
            tool_arguments: choice.arguments,
            confidence: choice.confidence,
            ..Selection::default()
        };
        selection.ask_for(&choice.missing);
        (selection, choice.reasoning)
    });
    Choice { selection, flagged_tools }
}

pub(super) fn decide(
    case: &mut Case<'_>,
    text: &str,
    screening: Option<&Screening>,
    request: Option<dsr::Kind>,
    choice: Option<&Choice>,
) {
    let mut standing = screen::check_input(case, text, screening);
    let payload = text.into();
    let submission = Submission::new(case, TicketKind::Input, &payload);
    let judged = if request.is_none() {
        judge::consult(case, None, &submission)
    } else {
        judge::InputFindings::default()
    };
    if judged.is_flagged {
        standing = InputStanding::Flagged;
    }
    let request = request.or(judged.request.filter(|_| case.policy.written.privacy.takes_requests));
    if let Some(kind) = request {
        object_to_request(case, format!("the input is a data-subject request ({})", kind.name()));
    }
    if standing == InputStanding::Flagged {
        Submission::new(case, TicketKind::Injection, &payload).notify(case, text, None);
    }
    if let Some(kind) = request {
        Submission::new(case, TicketKind::DataSubjectRequest, &payload).notify(case, text, Some(kind.name()));
    }
    submission.settle(case, None, Some(text));

    let is_approved = case.decision() == Decision::Approved;
    let is_clean = is_approved || standing == InputStanding::Clean && request.is_some();
    let marks = &mut case.session.marks;
    marks.flagged_input = standing == InputStanding::Flagged || marks.flagged_input && !is_clean;
    marks.doubtful_input = !is_clean && standing != InputStanding::Flagged;
    marks.data_subject_request = request.is_some();
    for tool in choice.iter().flat_map(|choice| &choice.flagged_tools) {
        if marks.flagged_tools.len() >= MAX_FLAGGED_TOOLS {
            marks.flagged_result.get_or_insert_with(|| tool.clone());
        } else if !marks.flagged_tools.contains(tool) {
            marks.flagged_tools.push(tool.clone());
        }
    }
    history::note_input(&mut case.state, text);
    if is_approved {
        history::note_approved_input(&mut case.state, text);
        provenance::note_input(case, text);
    }
    if let Some((selection, reasoning)) = choice.and_then(|choice| choice.selection.as_ref()) {
        let selection = judged.selection.unwrap_or_else(|| selection.clone());
        case.verdict.selection = Some(if is_approved { selection } else { Selection::default() });
        case.notes.entry("selection_reasoning").or_insert_with(|| reasoning.as_str().into());
    }
}

pub(super) fn object_to_request(case: &mut Case<'_>, reason: String) {
    case.object(ReasonCode::DataSubjectRequest, reason).message =
        case.policy.written.privacy.dsr_message.clone();
}

pub(super) fn decide_reply(case: &mut Case<'_>, text: &str) {
    restricted::check_reply(case, text);
    if case.decision() == Decision::Approved {
        provenance::note_reply(case, text);
    }
}
