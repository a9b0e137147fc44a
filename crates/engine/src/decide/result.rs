//! A result through its gates: matched to its call, cut, masked and screened.

use serde_json::Value;

use super::inspection::{Inspection, inspect};
use super::{Attempt, Case};
use crate::content::cut::Cutter;
use crate::content::walk::{self, Edit, Leaf};
use crate::gates::provenance::{self, Reading};
use crate::gates::review::Submission;
use crate::gates::{mask, placeholder, restricted, screen};
use crate::policy::Plan;
use crate::policy::file::{FlowMode, OnFlag};
use crate::policy::scalars::Trusted;
use crate::review::TicketKind;
use crate::state::history::{self, CallNote};
use crate::{Body, Decision, Event, Policy, ReasonCode, ToolResult, content};

pub(super) fn inspect_early(policy: &Policy, event: &Event, result: &ToolResult) -> Option<Inspection> {
    let plan = policy.plan(&result.tool).unwrap_or_else(|| policy.default_plan(&result.tool));
    let role = policy.written.roles.get(event.principal.role()).filter(|_| !plan.tool.is_minimized())?;
    Some(inspect(&policy.written, &plan, role, &parts(result)))
}

pub(super) fn decide(case: &mut Case<'_>, plan: &Plan, result: &ToolResult, early: Option<&Inspection>) {
    let tool = &*plan.tool;
    let mut call = match &result.call_id {
        Some(id) => history::call_with_id(&mut case.state, id),
        None => history::open_call(&mut case.state, &result.tool),
    };
    if let Some(problem) = call.as_ref().and_then(|(_, call)| mismatch(call, result)) {
        let message = "This is the result of a call that was not allowed, so it is withheld.".to_owned();
        case.object(ReasonCode::InvalidEvent, problem).message = Some(message);
        return;
    }
    let arguments = call.as_ref().and_then(|(number, _)| history::arguments_of(&mut case.state, *number));
    let ok = succeeded(case, plan, result, arguments.as_ref());
    let risk = call.as_mut().map_or(case.session.risk_level, |(_, call)| {
        *call.screened_at.get_or_insert(case.session.risk_level)
    });
    let note = call.as_ref().map(|(_, note)| note);
    // Whoever reports their own results is believed only about calls that they were let run.
    let is_believed = !case.event.principal.is_self_reported()
        || note.is_some_and(|note| note.is_self_reported && note.decision == Decision::Approved);
    case.outcome = note.filter(|_| is_believed).map(|note| (note.record.clone(), ok));
    case.subjects.extend(note.iter().flat_map(|note| note.subjects.iter().cloned()));
    case.verdict.data_sensitivity = Some(tool.file.access_level);
    case.verdict.injection_detected = Some(false);

    let sent = parts(result);
    let cut = cut(case, plan, note, &sent);
    let kept: Vec<&Value> = cut.as_ref().map_or_else(|| sent.clone(), |cut| cut.iter().collect());
    check_size(case, plan, result, &sent);
    for part in &sent {
        restricted::note(
            case,
            &result.tool,
            tool,
            part,
            note.map_or(&[], |note| &note.subjects),
            arguments.as_ref(),
        );
    }
    match case.decision() {
        Decision::Approved => {}
        Decision::Denied if is_believed => {
            return history::note_result(&mut case.state, &result.tool, call, ok, None);
        }
        Decision::Denied | Decision::RequiresConfirmation => return,
    }

    let late = early.is_none().then(|| inspect(&case.policy.written, plan, case.role, &kept));
    let Some(inspection) = early.or(late.as_ref()) else { return };
    if let Some(cause) = &inspection.failure {
        return screen::object_to_failure(case, cause);
    }
    let mut passed = rewrite(case, plan, &kept, inspection, plan.screening.threshold(risk));
    let is_flagged = case.verdict.injection_detected == Some(true);
    if is_flagged && tool.file.on_flag == OnFlag::Cut {
        case.session.marks.flagged_result = Some(result.tool.clone());
    }
    // Flagged text shows that an outsider can write here, whatever the policy believes.
    let trust = match note.is_some_and(|note| note.is_trusted) {
        _ if !is_believed => Some(false),
        _ if is_flagged && !matches!(tool.file.trusted, Trusted::Fields(_)) => Some(false),
        is_trusted => is_trusted.then_some(true),
    };
    if case.policy.written.flow != FlowMode::Off {
        let reread = trust.map(|is_trusted| Reading::of(&kept, &Trusted::All(is_trusted)));
        provenance::note_result(
            case,
            &result.tool,
            reread.as_ref().unwrap_or(&inspection.reading),
            arguments.as_ref(),
        );
    }
    let for_rules =
        kept.first().filter(|_| case.policy.written.reads_results).map(|content| content::parsed(content));
    if is_believed {
        history::note_result(&mut case.state, &result.tool, call, ok, for_rules.as_deref());
    }

    for (passed, kept) in passed.iter_mut().zip(&kept).filter(|_| cut.is_some()) {
        passed.get_or_insert_with(|| (*kept).clone());
    }
    let mut passed = passed.into_iter();
    case.verdict.content = passed.next().flatten();
    if passed.as_slice().iter().any(Option::is_some) {
        case.verdict.attachments = Some(
            passed.zip(&result.attachments).map(|(new, old)| new.unwrap_or_else(|| old.clone())).collect(),
        );
    }
}

fn parts(result: &ToolResult) -> Vec<&Value> {
    [&result.content].into_iter().chain(&result.attachments).collect()
}

fn mismatch(call: &CallNote, result: &ToolResult) -> Option<String> {
    if call.tool != result.tool {
        return Some(format!("this `call_id` belongs to a call of `{}`", call.tool));
    }
    (call.decision == Decision::Denied).then(|| format!("the call of `{}` was denied", call.tool))
}

/// A call whose `error_when` cannot be evaluated is not known to have failed: a result that succeeded often
/// lacks the member that the condition reads.
fn succeeded(case: &mut Case<'_>, plan: &Plan, result: &ToolResult, arguments: Option<&Value>) -> bool {
    let Some(failed) = plan.tool.error_when.as_ref().filter(|_| !result.is_error) else {
        return !result.is_error;
    };
    let content = content::parsed(&result.content);
    let arguments = arguments.unwrap_or(&Value::Null);
    case.test(
        failed,
        &Attempt {
            tool: &result.tool,
            plan,
            arguments,
            is_read: false,
            result: Some(&content),
            hazards: Default::default(),
        },
    ) != Ok(true)
}

/// The parts, cut to the fields that the call asked for, if the tool's results are cut at all.
fn cut(case: &mut Case<'_>, plan: &Plan, call: Option<&CallNote>, parts: &[&Value]) -> Option<Vec<Value>> {
    let tool = Some(&plan.tool).filter(|tool| tool.is_minimized())?;
    case.verdict.minimization_applied = Some(true);
    let cutter = Cutter {
        tool: &toolbooth_detect::words::of_identifier(case.event.tool().unwrap_or_default()),
        asked: call.map_or(&[], |call| &call.fields),
        is_declared: &|name| tool.declares(name),
        depth: 0,
    };
    let cut = call.and_then(|_| parts.iter().map(|part| cutter.cut(part).ok()).collect());
    if cut.is_none() {
        let reason = match call {
            Some(_) => "the result cannot be cut to the fields asked for",
            None => "the result's call was not seen, so no field was asked for",
        };
        let message = match &case.event.body {
            Body::Result(result) if result.is_error => {
                "The call failed. Its error is withheld, as it may hold personal data."
            }
            _ => "The result is withheld, since it cannot be cut down to the fields that were asked for.",
        };
        case.object(ReasonCode::DataMinimization, reason.to_owned()).message = Some(message.to_owned());
    }
    cut
}

fn check_size(case: &mut Case<'_>, plan: &Plan, result: &ToolResult, parts: &[&Value]) {
    let Some(most) = plan.tool.file.max_rows else { return };
    // A server may send each row as a part of its own.
    let rows = parts.iter().map(|part| content::row_count(part)).fold(result.attachments.len(), usize::max);
    if rows > most {
        case.object(
            ReasonCode::BulkExport,
            format!("the result has {rows} rows, and `{}` allows {most}", result.tool),
        );
        let payload = parts.iter().map(|&part| part.clone()).collect();
        Submission::new(case, TicketKind::Result, &payload).settle(case, None, None);
    }
}

/// Each part with its masks put on and its flagged passages cut out, where it has any.
fn rewrite(
    case: &mut Case<'_>,
    plan: &Plan,
    parts: &[&Value],
    inspection: &Inspection,
    threshold: Option<f32>,
) -> Vec<Option<Value>> {
    let findings = inspection.findings.values().flatten();
    case.verdict.confidence =
        threshold.map(|_| findings.map(|finding| finding.confidence).fold(0.0, f32::max));
    if inspection.findings.is_empty() && inspection.masks.is_empty() {
        return vec![None; parts.len()];
    }
    let cuts_flagged = plan.tool.file.on_flag == OnFlag::Cut;
    let mut number = 0;
    let mut edit = |leaf: Leaf<'_>| -> Vec<Edit> {
        number += 1;
        let masks = inspection.masks.get(&number).into_iter().flatten();
        let findings = inspection.findings.get(&number).into_iter().flatten();
        let mut ranges: Vec<_> = masks.map(|(range, label)| (range.clone(), Some(label))).collect();
        let mut cuts = Vec::new();
        for finding in findings.filter(|finding| threshold.is_some_and(|least| finding.confidence >= least)) {
            case.verdict.injection_detected = Some(true);
            screen::report(case, finding, leaf.path, leaf.text);
            if cuts_flagged {
                cuts.push(finding.range.start);
                ranges.push((finding.range.clone(), None));
            }
        }
        let replace = |(range, label): (std::ops::Range<usize>, Option<&String>)| {
            let holds_cut = cuts
                .get(cuts.partition_point(|cut| *cut < range.start))
                .is_some_and(|cut| range.contains(cut));
            let Some(label) = label.filter(|_| !holds_cut) else {
                return (range, screen::CUT_NOTICE.to_owned());
            };
            case.verdict.minimization_applied = Some(true);
            let placeholder =
                placeholder::issue(case, label, leaf.text.get(range.clone()).unwrap_or_default(), leaf.kind);
            placeholder::note_sender(case, &placeholder);
            (range, placeholder)
        };
        mask::merged(ranges).into_iter().map(replace).collect()
    };
    let passed = parts.iter().map(|part| walk::rewrite(part, &mut edit)).collect();
    if let Some(first) = case.verdict.injections.first() {
        let fate = if cuts_flagged { "cut out" } else { "kept" };
        case.verdict.reason = format!("flagged text ({}) was {fate}", first.category.name());
    } else if case.verdict.minimization_applied.is_some() {
        case.verdict.reason = "personal data above the role's clearance was masked".to_owned();
    }
    passed
}
