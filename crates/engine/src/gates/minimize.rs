//! What data a call asks for: its clearance, its purpose, its fields, and whose it is.

use serde_json::Value;

use crate::decide::{Attempt, Case};
use crate::policy::{Subject, Tool};
use crate::{Call, ReasonCode, json};

/// Returns the fields that the call asks for.
pub(crate) fn check(case: &mut Case<'_>, call: &Attempt<'_>, sent: &Call) -> Vec<String> {
    let tool = &*call.plan.tool;
    let level = tool.file.access_level;
    let fields =
        if tool.is_minimized() { fields_asked(case, call, sent.purpose.as_deref()) } else { Vec::new() };

    let clearance = case.role.clearance;
    if !clearance.allows(level) {
        let reason = format!("`{}` is {level}, which the role is not cleared for", call.tool);
        case.object(ReasonCode::DataClassificationBoundary, reason);
    }
    let levels = fields.iter().filter_map(|field| Some((json::excerpt(field), tool.field_level(field)?)));
    if let Some((field, level)) = levels.clone().find(|(_, level)| !clearance.allows(*level)) {
        let reason = format!("the field `{field}` is {level}, which the role is not cleared for");
        let message =
            format!("This role is not cleared for the field `{field}`. Leave it out, or tell the user.");
        case.object(ReasonCode::DataClassificationBoundary, reason).message = Some(message);
    }
    case.verdict.data_sensitivity = levels.map(|(_, level)| level).chain([level]).max();
    if let Some(claimed) = sent.data_sensitivity.filter(|claimed| *claimed != level) {
        let reason = format!("the call claims {claimed} data, but `{}` is {level}", call.tool);
        let message =
            format!("This tool's data is `{level}`. Send the call again with that `data_sensitivity`.");
        case.object(ReasonCode::SensitivityMismatch, reason).message = Some(message);
    }

    let subjects = subjects_named(case, call);
    if tool.file.bulk {
        case.object(ReasonCode::BulkExport, format!("`{}` exports data in bulk", call.tool));
    } else if subjects.len() > 1 || subjects.iter().any(|subject| subject == "*") {
        case.object(ReasonCode::BulkExport, "the call asks for the data of several people".to_owned());
    }
    subjects.iter().for_each(|subject| drop(case.touch(subject)));
    fields
}

/// The people whose data the call's `subject` argument names.
fn subjects_named(case: &Case<'_>, call: &Attempt<'_>) -> Vec<String> {
    let Some(Subject::Argument(path)) = &call.plan.tool.subject else { return Vec::new() };
    let mut subjects = Vec::new();
    path.find(case.fields(call.arguments))
        .into_iter()
        .flatten()
        .for_each(|value| people(value, &mut subjects));
    subjects.sort_unstable();
    subjects.dedup();
    subjects
}

fn people(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| people(item, found)),
        // `{"in": [...]}` lists people, while `{"first": "Bo", "last": "Lind"}` names one.
        Value::Object(members) if members.len() == 1 || members.values().any(Value::is_array) => {
            members.values().for_each(|member| people(member, found));
        }
        _ => {
            let text = json::scalar_text(value).map_or_else(|| value.to_string(), str::to_owned);
            // "c1, c2" is two people, "Lind, Bo" is one, and so is a number written in groups.
            let is_spaced_list = text.split_whitespace().all(|part| part.starts_with(char::is_alphabetic));
            let parts = text
                .split(|c| c == ',' || c == ';' || c == ' ' && is_spaced_list)
                .map(str::trim)
                .filter(|part| !part.is_empty());
            let are_ids = !value.is_object()
                && parts.clone().all(|part| part.contains(|c: char| c == '@' || c.is_ascii_digit()));
            found.extend(if are_ids { parts.map(str::to_owned).collect() } else { vec![text] });
        }
    }
}

fn fields_asked(case: &mut Case<'_>, call: &Attempt<'_>, purpose: Option<&str>) -> Vec<String> {
    let tool = &*call.plan.tool;
    let allowed = purpose.and_then(|purpose| tool.file.purposes.get(purpose));
    let selectors = tool.field_selector.iter().flat_map(|path| path.find(case.fields(call.arguments)));
    let selected: Vec<&Value> = selectors.flatten().collect();
    let fields: Vec<String> = if selected.is_empty() {
        allowed.cloned().unwrap_or_default()
    } else {
        selected.into_iter().flat_map(field_names).collect()
    };
    if let Some(problem) = excess(tool, &fields, allowed) {
        let mut message = format!("The call {problem}.");
        if !tool.file.purposes.is_empty() {
            let purposes =
                tool.file.purposes.iter().map(|(name, fields)| format!("`{name}` ({})", fields.join(", ")));
            message +=
                &format!(" The purposes, with their fields: {}.", purposes.collect::<Vec<_>>().join("; "));
        } else if let Some(selector) = &tool.field_selector {
            let declared: Vec<&str> = tool.file.fields.keys().map(String::as_str).collect();
            message += &format!(" List only those needed in `{selector}`, out of: {}.", declared.join(", "));
        }
        case.object(ReasonCode::DataMinimization, format!("the call {problem}")).message = Some(message);
    }
    fields
}

fn field_names(selector: &Value) -> Vec<String> {
    match selector {
        Value::String(names) => names.split(',').map(|name| name.trim().to_owned()).collect(),
        Value::Array(names) => {
            names.iter().map(|name| name.as_str().map_or_else(|| name.to_string(), str::to_owned)).collect()
        }
        other => vec![other.to_string()],
    }
}

fn excess(tool: &Tool, fields: &[String], allowed: Option<&Vec<String>>) -> Option<String> {
    if allowed.is_none() && !tool.file.purposes.is_empty() {
        return Some("names none of the tool's purposes".into());
    } else if fields.iter().all(String::is_empty) || fields.iter().any(|field| field == "*") {
        return Some("does not say which fields it needs".into());
    }
    fields.iter().find_map(|field| {
        let name = json::excerpt(field);
        if !tool.declares(field) {
            return Some(format!("asks for `{name}`, which is not a declared field"));
        }
        allowed
            .filter(|allowed| !allowed.contains(field))
            .map(|_| format!("asks for `{name}`, which its purpose does not need"))
    })
}
