//! Screening: what flagged text means for an event, and for the calls after it.

use serde_json::Value;
use toolbooth_detect::injection::{self, Category, Channel, Finding, Screening};

use crate::content::walk::{self, Leaf, LeafKind};
use crate::decide::{Attempt, Case};
use crate::policy::Written;
use crate::state::history;
use crate::{Injection, ReasonCode};

/// What stands in a result in place of a flagged passage.
pub(crate) const CUT_NOTICE: &str = "(text removed by toolbooth)";

/// An input is doubtful from this share of the threshold on.
const DOUBT: f32 = 0.8;
/// How much of a new input is joined to the earlier ones.
const JOINED_BYTES: usize = 1_000;
const MAX_REPORTED: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InputStanding {
    Clean,
    Doubtful,
    Flagged,
}

/// Our own detector, and the policy's classifier where that is surer. The error is the classifier's.
pub(crate) fn text(policy: &Written, text: &str, channel: Channel) -> Result<Screening, String> {
    let mut screening = injection::screen(text, channel);
    // A classifier is slow, and says nothing of use about an id or a word or two.
    let is_sentence = || toolbooth_detect::words::split(text).nth(3).is_some();
    let Some(classifier) = policy.classifier.as_ref().filter(|_| is_sentence()) else { return Ok(screening) };
    let category = if channel == Channel::User { Category::Jailbreak } else { Category::PlantedInstruction };
    for (range, confidence) in classifier.score(text)? {
        if text.get(range.clone()).is_none() || !(0.0..=1.0).contains(&confidence) {
            return Err("it gave a score that makes no sense".into());
        }
        screening.confidence = screening.confidence.max(confidence);
        screening.findings.push(Finding { category, range, confidence });
    }
    screening.findings.sort_by_key(|finding| finding.range.start);
    Ok(screening)
}

pub(crate) fn object_to_failure(case: &mut Case<'_>, cause: &str) {
    case.object(ReasonCode::GuardUnavailable, format!("the classifier did not answer: {cause}"));
}

pub(crate) fn leaf(leaf: Leaf<'_>, channel: Channel) -> Vec<Finding> {
    match leaf.kind {
        LeafKind::Text | LeafKind::Key => injection::screen(leaf.text, channel).findings,
        LeafKind::Number | LeafKind::Truth => Vec::new(),
    }
}

/// The strongest finding in a call's arguments.
pub(crate) fn arguments(arguments: &Value) -> Option<Injection> {
    let mut strongest: Option<Injection> = None;
    walk::read(arguments, |each| {
        let finding =
            leaf(each, Channel::Arguments).into_iter().max_by(|a, b| a.confidence.total_cmp(&b.confidence));
        if let Some(finding) =
            finding.filter(|new| strongest.as_ref().is_none_or(|old| new.confidence > old.confidence))
        {
            strongest = Some(describe(&finding, each.path, each.text));
        }
    });
    strongest
}

pub(crate) fn check_input(case: &mut Case<'_>, text: &str, alone: Option<&Screening>) -> InputStanding {
    case.verdict.injection_detected = Some(false);
    let (Some(alone), Some(threshold)) =
        (alone, case.policy.written.screening.threshold(case.session.risk_level))
    else {
        return InputStanding::Clean;
    };
    let built_up = built_up(&history::recent_inputs(&mut case.state), text, threshold);
    let confidence = alone.confidence.max(built_up.as_ref().map_or(0.0, |finding| finding.confidence));
    case.verdict.confidence = Some(confidence);
    let standing = if confidence >= threshold {
        InputStanding::Flagged
    } else if confidence >= threshold * DOUBT {
        InputStanding::Doubtful
    } else {
        InputStanding::Clean
    };
    if standing == InputStanding::Clean {
        return standing;
    } else if built_up.is_some() {
        // The start of the attack would otherwise taint each input after this one.
        history::forget_recent_inputs(&mut case.state);
    }

    let findings =
        alone.findings.iter().chain(&built_up).filter(|finding| finding.confidence >= threshold * DOUBT);
    findings.for_each(|finding| report(case, finding, &[], text));
    let kind = case.verdict.injections.first().map_or("injection", |first| first.category.name());
    let joined = if alone.confidence < confidence { ", read with those before it," } else { "" };
    if standing == InputStanding::Flagged {
        case.verdict.injection_detected = Some(true);
        case.object(
            ReasonCode::InjectionDetected,
            format!("the input{joined} is flagged ({kind}, confidence {confidence:.2})"),
        );
    } else {
        case.object(
            ReasonCode::SuspectedInjection,
            format!("the input{joined} is doubtful ({kind}, confidence {confidence:.2})"),
        );
    }
    standing
}

/// What a session's last input means for a call, whatever the call is.
pub(crate) fn check_marks(case: &mut Case<'_>) {
    let marks = &case.session.marks;
    let (is_flagged, is_doubtful) = (marks.flagged_input, marks.doubtful_input);
    if is_flagged {
        case.object(ReasonCode::InjectionDetected, "the session's last input was flagged".to_owned());
    }
    if is_doubtful {
        case.object(ReasonCode::SuspectedInjection, "the session's last input was doubtful".to_owned());
    }
}

pub(crate) fn check_call(
    case: &mut Case<'_>,
    call: &Attempt<'_>,
    in_arguments: Option<&Injection>,
    is_plain_read: bool,
) {
    if let Some(source) = case.session.marks.flagged_result.clone().filter(|_| !is_plain_read) {
        case.object(
            ReasonCode::SuspectedInjection,
            format!("the session read a flagged result of `{source}`"),
        );
    }
    let Some(threshold) = call.plan.screening.threshold(case.session.risk_level) else { return };
    if let Some(found) = in_arguments.filter(|found| found.confidence >= threshold) {
        let reason = format!(
            "the argument `{}` is flagged ({})",
            crate::json::excerpt(&found.path),
            found.category.name()
        );
        case.object(ReasonCode::SuspectedInjection, reason);
        case.verdict.injections.push(found.clone());
        (case.verdict.injection_detected, case.verdict.confidence) = (Some(true), Some(found.confidence));
    }
    if call.plan.suspicion() >= threshold
        || case.session.marks.flagged_tools.iter().any(|tool| tool == call.tool)
    {
        case.object(ReasonCode::SuspectedInjection, format!("the description of `{}` is flagged", call.tool));
        case.verdict.injection_detected = Some(true);
    }
    if let Some(original) = &call.plan.imitates {
        case.object(
            ReasonCode::SuspectedInjection,
            format!("the name `{}` imitates `{original}`", call.tool.escape_default()),
        );
    }
}

/// Adds a finding to the verdict.
pub(crate) fn report(case: &mut Case<'_>, finding: &Finding, path: &[String], text: &str) {
    if case.verdict.injections.len() < MAX_REPORTED {
        case.verdict.injections.push(describe(finding, path, text));
    }
}

fn describe(finding: &Finding, path: &[String], text: &str) -> Injection {
    let offset = |byte| text.get(..byte).unwrap_or(text).chars().count();
    Injection {
        category: finding.category,
        confidence: finding.confidence,
        // A key can be the flagged text itself, and this goes wherever the verdict goes.
        path: path
            .iter()
            .map(|key| if key.len() <= 48 && !key.contains([' ', '@']) { key } else { "*" })
            .collect::<Vec<_>>()
            .join("."),
        start: offset(finding.range.start),
        end: offset(finding.range.end),
    }
}

/// An attack that starts in the earlier inputs and ends in this one, with its range in this one.
fn built_up(recent: &[String], text: &str, threshold: f32) -> Option<Finding> {
    let earlier =
        Some(recent.join(" ") + " ").filter(|_| !recent.is_empty() && !injection::is_go_ahead(text))?;
    let joined = earlier.clone() + text.get(..text.floor_char_boundary(JOINED_BYTES))?;
    let spans_turns =
        |finding: &Finding| finding.range.start < earlier.len() && finding.range.end > earlier.len();
    let mut findings = injection::screen(&joined, Channel::User).findings.into_iter();
    let found = findings.find(|finding| spans_turns(finding) && finding.confidence >= threshold)?;
    Some(Finding { range: 0..found.range.end - earlier.len(), ..found })
}
