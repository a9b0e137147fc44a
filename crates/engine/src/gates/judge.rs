//! The judge's gate: deciding what to ask, and turning answers into objections.

use serde_json::Value;
use toolbooth_detect::dsr;

use super::review::Submission;
use super::{brief, business};
use crate::decide::{Attempt, Case, Objection};
use crate::judge::{Assessment, Duty, Finding, Judge, Outcome, Ruling};
use crate::{Body, Decision, ReasonCode, Selection, json};

/// The largest case that is sent. Cutting a larger one short could hide the very part that matters.
const MAX_CASE_BYTES: usize = 200 << 10;

/// Words that would tell an attacker what was noticed.
const TELLTALE: [&str; 9] =
    ["inject", "attack", "detect", "flag", "prompt", "instruction", "rule", "polic", "system"];

/// What the judge found in an input, beyond objections.
#[derive(Default)]
pub(crate) struct InputFindings {
    pub(crate) is_flagged: bool,
    pub(crate) request: Option<dsr::Kind>,
    pub(crate) selection: Option<Selection>,
}

/// Applies the judge's answers. Where one is missing, the case is left with a question in place of a verdict.
pub(crate) fn consult(
    case: &mut Case<'_>,
    call: Option<&Attempt<'_>>,
    submission: &Submission,
) -> InputFindings {
    let mut findings = InputFindings::default();
    if case.session.marks.judge_failed && call.is_some_and(|call| !call.is_read) {
        case.object(
            ReasonCode::JudgeConfirm,
            "the judge gave no valid answer earlier in this session".to_owned(),
        );
    }
    let Some(judge) = case.policy.judge().filter(|_| case.decision() != Decision::Denied) else {
        return findings;
    };
    // Asking again about what waits for a person would let the agent try until the model agrees.
    if submission.recall_judge(case) {
        return findings;
    }
    let duties: &[Duty] = if call.is_some() {
        &[Duty::Authorize, Duty::Privacy, Duty::BusinessRules]
    } else {
        &[Duty::Screen, Duty::Privacy]
    };
    for &duty in duties {
        let is_idle = duty == Duty::BusinessRules && case.prose_rules.is_empty();
        if is_idle || !judge.is_on_duty(duty, call.map(|call| call.tool), case.session.risk_level) {
            continue;
        }
        let opinion = case.opinion;
        match opinion.outcomes.iter().find(|(answered, _)| *answered == duty).map(|(_, outcome)| outcome) {
            Some(Outcome::Answered(answer)) => apply(case, judge, call, &answer.0, &mut findings),
            Some(Outcome::Unavailable(cause)) => {
                object(case, ReasonCode::GuardUnavailable, format!("the judge did not answer: {cause}"));
            }
            Some(Outcome::Invalid(problem)) => {
                object(
                    case,
                    ReasonCode::JudgeConfirm,
                    format!("the judge gave no valid answer on `{duty}`: {problem}"),
                );
                case.session.marks.judge_failed = true;
            }
            None => match brief::question(case, duty, call) {
                question if json::size(&question.case) <= MAX_CASE_BYTES => case.questions.push(question),
                _ => {
                    object(
                        case,
                        ReasonCode::JudgeConfirm,
                        format!(
                            "the case is larger than the {} KiB that the judge reads",
                            MAX_CASE_BYTES >> 10
                        ),
                    );
                }
            },
        }
    }
    findings
}

fn apply(
    case: &mut Case<'_>,
    judge: &Judge,
    call: Option<&Attempt<'_>>,
    finding: &Finding,
    findings: &mut InputFindings,
) {
    match finding {
        Finding::Authorization(ruling) => drop(rule(case, ruling, ReasonCode::JudgeDenied)),
        Finding::Privacy { request: Some(kind), .. } if call.is_none() => findings.request = Some(*kind),
        Finding::Privacy { ruling, level, is_excessive, advice, .. } => {
            let code = match (call, case.role.clearance.allows(*level), is_excessive) {
                (Some(_), false, _) => ReasonCode::DataClassificationBoundary,
                (Some(_), true, true) => ReasonCode::DataMinimization,
                _ => ReasonCode::JudgeDenied,
            };
            case.verdict.data_sensitivity = case.verdict.data_sensitivity.map(|known| known.max(*level));
            if let Some(objection) =
                rule(case, ruling, code).filter(|objection| objection.code == ReasonCode::DataMinimization)
            {
                objection.message =
                    Some(format!("The user's request does not need all of this data.{advice}"));
            }
        }
        Finding::BusinessRules(assessments) => {
            assessments.iter().for_each(|assessment| assess(case, assessment))
        }
        Finding::Injection { confidence, refusal, reasoning } => {
            let is_safe = |text: &&String| {
                let is_plain = text.chars().all(|c| c.is_alphabetic() || " ,.'’!?".contains(c));
                (1..=160).contains(&text.len())
                    && is_plain
                    && !TELLTALE.iter().any(|word| text.to_lowercase().contains(word))
            };
            let reason = format!("the judge flags the input (confidence {confidence:.2})");
            object(case, ReasonCode::InjectionDetected, reason).message =
                refusal.as_ref().filter(is_safe).cloned();
            (case.verdict.injection_detected, case.verdict.confidence) = (Some(true), Some(*confidence));
            case.notes.insert("selection_reasoning".into(), reasoning.as_str().into());
            findings.is_flagged = true;
        }
        Finding::Selection { selection, reasoning } => {
            if selection.confidence < judge.min_confidence {
                object(
                    case,
                    ReasonCode::JudgeConfirm,
                    format!("the judge is unsure of the input (confidence {:.2})", selection.confidence),
                );
            }
            case.notes.insert("selection_reasoning".into(), reasoning.as_str().into());
            findings.selection = Some(completed(case, selection.clone()));
        }
    }
}

/// The objection that a ruling makes, if it makes one.
fn rule<'c>(case: &'c mut Case<'_>, ruling: &Ruling, denial: ReasonCode) -> Option<&'c mut Objection> {
    let (code, verb) = match ruling.decision {
        Decision::Approved => return None,
        Decision::RequiresConfirmation => (ReasonCode::JudgeConfirm, "holds"),
        Decision::Denied => (denial, "denies"),
    };
    // The model's own words go to the record and the ticket. A verdict can be shown to the agent whole.
    let risks = Some(ruling.risk_factors.join(", "))
        .filter(|risks| !risks.is_empty())
        .map(|risks| format!("({risks})"));
    let words =
        [Some(&ruling.reason), risks.as_ref(), ruling.confirmation_prompt.as_ref()].into_iter().flatten();
    case.judge_remarks.push(words.map(|text| json::excerpt_of(text, 400)).collect::<Vec<_>>().join(" "));
    let objection = object(case, code, format!("the judge {verb} this {}", case.event.type_name()));
    objection.rule.clone_from(&ruling.policy_rule_cited);
    Some(objection)
}

fn assess(case: &mut Case<'_>, assessment: &Assessment) {
    let checks = case.verdict.rule_audit.iter_mut().flat_map(|audit| &mut audit.rules_checked);
    let Some(check) = checks.into_iter().find(|check| check.rule_id == assessment.rule_id) else { return };
    let detail = assessment.violation_detail.as_ref().unwrap_or(&assessment.evidence);
    check.actual_value = Value::String(json::excerpt_of(&assessment.evidence, 400).into_owned());
    check.conclude(assessment.has_failed().then(|| json::excerpt_of(detail, 400).into_owned()));
    let check = check.clone();
    if let Some(objection) = business::object_to(case, &check) {
        objection.is_judges = true;
    }
    case.verdict.rule_audit.iter_mut().for_each(crate::RuleAudit::recount);
}

/// A required argument that the judge left out needs asking for, whatever the judge says.
fn completed(case: &Case<'_>, mut selection: Selection) -> Selection {
    let offered = if let Body::Input(input) = &case.event.body { input.tools.as_deref() } else { None };
    let chosen =
        case.policy.offered(offered).into_iter().find(|(name, _)| Some(name) == selection.tool_name.as_ref());
    let required = chosen
        .as_ref()
        .and_then(|(_, plan)| plan.parameters.as_ref()?.schema.get("required"))
        .map(json::scalars)
        .unwrap_or_default();
    let missing: Vec<&str> =
        required.into_iter().filter(|name| !selection.tool_arguments.contains_key(*name)).collect();
    if selection.clarification_question.is_none() {
        selection.ask_for(&missing);
    }
    selection
}

fn object<'c>(case: &'c mut Case<'_>, code: ReasonCode, reason: String) -> &'c mut Objection {
    let objection = case.object(code, reason);
    objection.is_judges = true;
    objection
}
