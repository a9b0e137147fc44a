//! What the judge is told of an event: no more than its duty needs, and masked unless it is cleared.

use serde_json::{Value, json};

use super::mask::{self, Detector};
use super::{authorize, placeholder, restricted};
use crate::content::walk::{self, LeafKind};
use crate::decide::{Attempt, Case};
use crate::judge::{Duty, Expected, Question};
use crate::policy::file::Effect;
use crate::state::history::{self, Kept};
use crate::{Body, Decision, Level, Policy, RiskLevel};

const EARLIER_CALLS: usize = 10;
/// How much of an earlier call's arguments or result is shown.
const EARLIER_BYTES: usize = 800;

pub(crate) fn question(case: &mut Case<'_>, duty: Duty, call: Option<&Attempt<'_>>) -> Question {
    let policy = case.policy;
    let mut expected = Expected { tool: call.map(|call| call.tool.to_owned()), ..Expected::default() };
    let mut said = json!({ "earlier_inputs": history::recent_inputs(&mut case.state) });
    let event = match (&case.event.body, call) {
        (Body::Call(sent), Some(call)) => (
            "call",
            json!({ "tool": call.tool, "arguments": call.arguments, "justification": sent.justification, "purpose": sent.purpose }),
        ),
        (Body::Input(input), _) => ("input", input.text.as_str().into()),
        _ => ("input", Value::Null),
    };
    add(&mut said, event);

    let mut facts = json!({ "role": case.event.principal.role(), "risk_level": case.session.risk_level });
    if let Some(call) = call {
        let file = &call.plan.tool.file;
        add(
            &mut facts,
            (
                "tool",
                json!({ "name": call.tool, "description": call.plan.description, "effect": file.effect, "level": file.access_level }),
            ),
        );
    }
    add(
        &mut facts,
        match (duty, call) {
            (Duty::Authorize, Some(call)) => ("rules", rules(case, call, &mut expected)),
            (Duty::BusinessRules, Some(call)) => {
                let is_due = |id: &String| case.prose_rules.contains(id);
                let due = call.plan.business_rules.iter().filter(|rule| is_due(&rule.id));
                expected.rules.clone_from(&case.prose_rules);
                ("rules", due.map(|rule| json!({ "rule_id": rule.id, "rule": rule.description })).collect())
            }
            (Duty::Privacy, None) => ("catalog", json!([])),
            _ => ("catalog", catalog(case, policy, duty, &mut expected)),
        },
    );

    let earlier = history::last_calls(&mut case.state, case.session.calls, EARLIER_CALLS);
    let cache_key = call.filter(|call| is_low_risk(call)).map(|call| {
        // Another approved call of this same tool changes nothing that matters.
        let mut decisions: Vec<_> = earlier
            .iter()
            .map(|past| (&*past.tool, past.decision))
            .filter(|each| *each != (call.tool, Decision::Approved))
            .collect();
        decisions.sort_unstable();
        decisions.dedup();
        let state = json!([decisions, case.session.marks, case.session.untrusted_sources]);
        *blake3::hash(
            json!([duty, policy.digest(), case.event.principal, said, facts, state]).to_string().as_bytes(),
        )
        .as_bytes()
    });
    let mut hide = |value: &Value| {
        if policy.judge().is_some_and(|judge| judge.is_cleared) {
            value.clone()
        } else {
            masked(case, value, &mut expected.masked)
        }
    };
    let earlier = earlier.iter().map(|past| {
        let mut shown = |kept: &Kept| match kept {
            Kept::Value(Value::Null) | Kept::Dropped => Value::Null,
            // Masked before it is cut short, so that no value is cut in two and missed.
            Kept::Value(value) => Some(hide(value).to_string()).and_then(|text| text.get(..text.floor_char_boundary(EARLIER_BYTES)).map(Value::from)).unwrap_or_default(),
        };
        let result = if duty == Duty::BusinessRules { shown(&past.result) } else { Value::Null };
        json!({ "tool": past.tool, "arguments": shown(&past.arguments), "decision": past.decision, "result": result })
    });
    add(&mut facts, ("earlier_calls", earlier.collect()));
    if let Value::Object(said) = hide(&said) {
        said.into_iter().for_each(|(key, value)| add(&mut facts, (&key, value)));
    }
    Question { duty, cache_key, case: facts, expected, policy: policy.clone() }
}

fn rules(case: &Case<'_>, call: &Attempt<'_>, expected: &mut Expected) -> Value {
    let plan = call.plan;
    let access = plan.rules(case.role).map(|rule| {
        (&rule.id, json!({ "id": rule.id, "action": rule.action, "when": rule.when.as_ref().map(|when| when.source()), "description": rule.description }))
    });
    let business = plan
        .business_rules
        .iter()
        .map(|rule| (&rule.id, json!({ "id": rule.id, "description": rule.description })));
    let (ids, rules): (Vec<&String>, Vec<Value>) = access.chain(business).unzip();
    expected.rules = ids.into_iter().cloned().collect();
    rules.into()
}

/// The tools that this role can use, but for those whose descriptions are flagged.
fn catalog(case: &Case<'_>, policy: &Policy, duty: Duty, expected: &mut Expected) -> Value {
    let offered = if let Body::Input(input) = &case.event.body { input.tools.as_deref() } else { None };
    let mut catalog = Vec::new();
    for (name, plan) in policy.offered(offered) {
        if authorize::is_open(policy, &plan, case.role) && !plan.is_flagged(case.session.risk_level) {
            let file = &plan.tool.file;
            catalog.push(match duty {
                Duty::Screen => json!({ "name": name, "description": plan.description, "parameters": plan.parameters.as_ref().map(|known| &known.schema) }),
                _ => json!({ "name": name, "description": plan.description, "level": file.access_level, "fields": file.fields, "purposes": file.purposes }),
            });
            expected.tools.push(name);
        }
    }
    catalog.into()
}

fn masked(case: &mut Case<'_>, value: &Value, table: &mut Vec<(String, String)>) -> Value {
    let detector = Detector::new(&case.policy.written.privacy.types, |_, _| true);
    let restored = case.restored.clone();
    let edited = walk::rewrite(value, &mut |leaf| {
        let mut masks = detector
            .find(leaf.path.last().map(String::as_str).filter(|_| leaf.kind != LeafKind::Key), leaf.text);
        masks.extend(restricted::find_all(case, leaf.text));
        masks.extend(
            restored
                .iter()
                .flat_map(|(value, _)| leaf.text.match_indices(value))
                .map(|(at, value)| (at..at + value.len(), "value".to_owned())),
        );
        let mut masks = mask::merged(masks);
        if matches!(leaf.kind, LeafKind::Number | LeafKind::Truth) {
            masks = masks.pop().map(|(_, label)| (0..leaf.text.len(), label)).into_iter().collect();
        }
        let hide = |(range, label): mask::Mask| {
            let value = leaf.text.get(range.clone()).unwrap_or_default();
            let placeholder = placeholder::issue(case, &label, value, leaf.kind);
            table.push((placeholder.clone(), value.to_owned()));
            (range, placeholder)
        };
        masks.into_iter().map(hide).collect()
    });
    edited.unwrap_or_else(|| value.clone())
}

fn is_low_risk(call: &Attempt<'_>) -> bool {
    let file = &call.plan.tool.file;
    file.risk.map_or(file.effect == Effect::Read && file.access_level == Level::Public, |risk| {
        risk == RiskLevel::Low
    })
}

fn add(object: &mut Value, (key, value): (&str, Value)) {
    object.as_object_mut().map(|members| members.insert(key.to_owned(), value));
}
