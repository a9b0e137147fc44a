//! A record as a scenario, with its personal data replaced.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};
use toolbooth::conceal::{Source, StandIns};
use toolbooth::store::{Filter, Kind, Record};
use toolbooth::{Decision, Level, Policy, ReasonCode, Store, Verdict};
use toolbooth_engine::state::SESSION_IDLE_LIMIT;

use crate::Error;
use crate::suite::{Scenario, Step, Suite};

/// How many of the session's earlier events come along.
const MAX_EARLIER: usize = 200;

/// A suite of one scenario.
#[derive(Clone, Debug)]
pub struct Case {
    /// The record's event, after those of its session that its verdict needs.
    pub suite: Suite,
    /// What its reader should know.
    pub caveats: Vec<String>,
}

/// The scenario expects `expected`, or else the verdict that was given. `policy` says which fields are personal.
/// An event that it stops in the same way without the earlier ones stands alone.
///
/// # Errors
/// If `id` is not a decision, it was erased, or the store does not answer.
pub fn of_record(
    store: &Store,
    policy: Option<&Policy>,
    id: &str,
    expected: Option<Decision>,
) -> Result<Case, Error> {
    let (record, ..) = store.record(id)?;
    let header = record.header.clone();
    if header.kind != Kind::Decision || header.event_type.is_none() {
        return Err(Error::BadRequest("this record is not of an event that could be read".into()));
    } else if record.detail.is_none() {
        return Err(Error::BadRequest("this record's event was erased".into()));
    }
    let mut caveats = Vec::new();
    let mut events = Vec::new();
    for record in earlier(store, &record)?.into_iter().chain([record]) {
        match sent(store, record) {
            Some(event) => events.push(event),
            None if caveats.is_empty() => {
                caveats.push("some earlier events of the session were erased".to_owned())
            }
            None => {}
        }
    }
    let Some((_, given)) = events.last().cloned() else {
        return Err(Error::BadRequest("this record cannot be read".into()));
    };
    let blank = || "{ tools: {}, rules: [] }".parse::<Policy>().map_err(toolbooth::LoadError::from);
    let mut steps = replaced(&policy.cloned().map_or_else(blank, Ok)?, events);

    // No reviewer answers in a scenario, so there the event is held.
    let is_reviewed = matches!(given.reason_code, ReasonCode::HumanApproved | ReasonCode::HumanDenied);
    let holding = given.risk_factors.iter().find(|code| **code > ReasonCode::HumanApproved);
    let (decision, code) = match holding.filter(|_| is_reviewed) {
        Some(code) => (Decision::RequiresConfirmation, *code),
        None => (given.decision, given.reason_code),
    };
    match policy.map(|policy| policy.with_only_duty(None)) {
        None => caveats.push(
            "without a policy, only what the detectors find and whole restricted results are replaced"
                .to_owned(),
        ),
        Some(policy) => {
            let last = |steps: &[Step]| {
                crate::eval::verdicts(steps, &policy)
                    .pop()
                    .map(|verdict| (verdict.decision, verdict.reason_code))
            };
            let alone = steps.last().cloned().into_iter().collect::<Vec<_>>();
            // What led up to an event can matter to another decision than the one that it got.
            if expected.is_none() && decision != Decision::Approved && last(&alone) == Some((decision, code))
            {
                steps = alone;
            } else if last(&steps) != Some((decision, code)) {
                caveats.push(format!(
                    "the scenario does not give `{code}` as the record did: that took another policy, a judge, \
                     another session's calls, or a value that was replaced"
                ));
            }
        }
    }
    let checked = steps.pop().map(|step| match expected {
        Some(expected) => step.expecting("decision", expected.as_str()),
        None => step.expecting("decision", decision.as_str()).expecting("reason_code", code.as_str()),
    });
    let what = checked.as_ref().and_then(|step| step.event.get("tool").or(step.event.get("type"))?.as_str());
    let name = format!("{} as in record {}", what.unwrap_or("an event"), header.id);
    steps.extend(checked);
    let scenarios = vec![Scenario { name, policy: None, steps }];
    Ok(Case { suite: Suite { name: String::new(), policy: None, scenarios }, caveats })
}

/// The events of its session before `record`, back to the session's start.
fn earlier(store: &Store, record: &Record) -> Result<VecDeque<Record>, Error> {
    let who = record.who.clone().unwrap_or_default();
    let filter = Filter {
        principal: who.principal.map(|principal| principal.id),
        session: who.session.clone(),
        kind: Some(Kind::Decision),
        until: record.header.time.checked_add(jiff::SignedDuration::from_secs(1)).ok(),
        with_detail: true,
        ..Filter::default()
    };
    let (mut kept, mut is_past) = (VecDeque::<Record>::new(), false);
    store.each_record(&filter, |next| {
        let is_own = next.who.as_ref().is_some_and(|own| own.session == who.session);
        if is_past || !is_own || next.header.reason_code == Some(ReasonCode::GuardUnavailable) {
            return Ok(());
        }
        if kept
            .back()
            .is_some_and(|last| next.header.time.duration_since(last.header.time) >= SESSION_IDLE_LIMIT)
        {
            kept.clear();
        }
        is_past = next.header.id == record.header.id;
        kept.extend(Some(next).filter(|_| !is_past));
        if kept.len() > MAX_EARLIER {
            kept.pop_front();
        }
        Ok(())
    })?;
    Ok(kept)
}

/// The event at its time, and its verdict. Placeholders mean nothing in another store, so a call has its real values.
fn sent(store: &Store, record: Record) -> Option<(Value, Verdict)> {
    let detail = record.detail?;
    let (mut event, verdict): (Value, Verdict) =
        (detail.event?, serde_json::from_value(detail.verdict?).ok()?);
    let held = || store.ticket(verdict.approval_id.as_ref()?).ok()?.arguments;
    let restored = verdict.arguments.clone().filter(|_| !verdict.is_edited).or_else(held);
    let members = event.as_object_mut()?;
    members.extend(
        restored
            .filter(|_| members.contains_key("arguments"))
            .map(|arguments| ("arguments".into(), arguments)),
    );
    let defaults = json!({ "type": "call", "risk_level": "low", "select": false, "is_error": false });
    members.retain(|key, value| {
        !["session", "trace_id"].contains(&key.as_str()) && defaults.get(key) != Some(value)
    });
    members.insert("time".into(), format!("{:.0}", record.header.time).into());
    Some((event, verdict))
}

fn replaced(policy: &Policy, mut events: Vec<(Value, Verdict)>) -> Vec<Step> {
    let mut stand_ins = StandIns::new(policy);
    let mut call_ids = HashMap::new();
    for is_learning in [true, false] {
        for (event, verdict) in &mut events {
            let tool = event.get("tool").and_then(Value::as_str).unwrap_or_default().to_owned();
            for (key, value) in event.as_object_mut().into_iter().flatten() {
                let source = match key.as_str() {
                    "arguments" => Source::Arguments(&tool),
                    "content" | "attachments" => {
                        Source::Result(&tool, verdict.data_sensitivity.unwrap_or(Level::Public))
                    }
                    "text" | "justification" | "purpose" | "principal" | "context" | "tools" => Source::Other,
                    "call_id" if is_learning => {
                        let next = format!("k{}", call_ids.len() + 1);
                        *value = call_ids.entry(value.to_string()).or_insert(next).as_str().into();
                        continue;
                    }
                    _ => continue,
                };
                if is_learning {
                    value
                        .get("id")
                        .filter(|id| key == "principal" && *id != "anonymous")
                        .into_iter()
                        .for_each(|id| stand_ins.add("user", id));
                    stand_ins.learn(source, value);
                } else {
                    // An id can be the same word as a role, which the policy must still know.
                    let role = value.get("role").filter(|_| key == "principal").cloned();
                    *value = stand_ins.replace(source, value);
                    value.as_object_mut().into_iter().for_each(|members| {
                        members.extend(role.clone().map(|role| ("role".to_owned(), role)))
                    });
                }
            }
        }
    }
    events.into_iter().map(|(event, _)| Step::new(event)).collect()
}
