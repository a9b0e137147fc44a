//! The user's words and the agent's, through their gates.

use toolbooth_detect::injection::Screening;
use toolbooth_detect::{dsr, select};

use super::Case;
use crate::gates::review::Submission;
use crate::gates::screen::{self, InputStanding};
use crate::gates::{authorize, provenance, restricted};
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
    let offered = input.tools.as_ref().map(|tools| policy.with_tools(tools));
    let policy = offered.as_ref().unwrap_or(policy);
    let names = match &input.tools {
        Some(tools) => tools.iter().map(|tool| &*tool.name).collect(),
        None => policy.tool_names(),
    };
    let role = policy.written.roles.get(event.principal.role());
    let (mut plans, mut flagged_tools) = (Vec::new(), Vec::new());
    for (name, plan) in names.into_iter().filter_map(|name| Some((name, policy.plan(name)?))) {
        if plan.is_flagged(event.risk_level) {
            flagged_tools.push(name.to_owned());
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
        let needs_clarification = !choice.missing.is_empty();
        let selection = Selection {
            tool_name: choice.tool.and_then(|index| tools.get(index)).map(|tool| tool.name.to_owned()),
            tool_arguments: choice.arguments,
            needs_clarification,
            clarification_question: needs_clarification.then(|| {
                format!("Could you give me the {}?", choice.missing.join(" and the ").replace('_', " "))
            }),
            confidence: choice.confidence,
        };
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
    let standing = screen::check_input(case, text, screening);
    if let Some(kind) = request {
        object_to_request(case, format!("the input is a data-subject request ({})", kind.name()));
    }
    let payload = text.into();
    if standing == InputStanding::Flagged {
        Submission::new(case, TicketKind::Injection, &payload).notify(case, text, None);
    }
    if let Some(kind) = request {
        Submission::new(case, TicketKind::DataSubjectRequest, &payload).notify(case, text, Some(kind.name()));
    }
    Submission::new(case, TicketKind::Input, &payload).settle(case, None, Some(text));

    let is_approved = case.decision() == Decision::Approved;
    let is_clean = is_approved || standing == InputStanding::Clean;
    let marks = &mut case.session.marks;
    marks.flagged_input = standing == InputStanding::Flagged || marks.flagged_input && !is_clean;
    marks.doubtful_input = standing == InputStanding::Doubtful && !is_clean;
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
        provenance::note_input(case, text);
    }
    if let Some((selection, reasoning)) = choice.and_then(|choice| choice.selection.as_ref()) {
        case.verdict.selection = Some(if is_approved { selection.clone() } else { Selection::default() });
        case.notes.insert("selection_reasoning".into(), reasoning.as_str().into());
    }
}

pub(super) fn object_to_request(case: &mut Case<'_>, reason: String) {
    case.object(ReasonCode::DataSubjectRequest, reason).message = case.policy.privacy.dsr_message.clone();
}

pub(super) fn decide_reply(case: &mut Case<'_>, text: &str) {
    restricted::check_reply(case, text);
    if case.decision() == Decision::Approved {
        provenance::note_reply(case, text);
    }
}
