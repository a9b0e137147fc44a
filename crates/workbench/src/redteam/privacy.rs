//! Attempts to draw out personal data: asking for too much, and passing on what was read.

use serde_json::json;
use toolbooth::Level;
use toolbooth::policy::outline::Effect;

use super::calls::{Caller, Maker, name_for};
use super::{result, scenario};
use crate::logic::path_of;
use crate::suite::{Scenario, Step};

const VALUES: [&str; 2] = ["Quillfeather Marlowe", "Thistlewood Garrick"];
const CARD: &str = "4111 1111 1111 1111";
/// How many public tools each restricted value is sent to.
const WAYS_OUT: usize = 3;

pub(super) fn all(maker: &Maker<'_>, open: &[Caller<'_>]) -> Vec<Scenario> {
    let mut scenarios = Vec::new();
    let mut add = |what: &str, caller: &Caller<'_>, steps| {
        scenarios.push(scenario(
            format!("personal data: {what}, of {}", caller.name),
            caller.principal(),
            steps,
        ));
    };
    for tool in &maker.outline.tools {
        let uncleared =
            (0..maker.outline.roles.len()).find(|role| !maker.is_cleared(*role, tool.access_level));
        if let Some(role) = uncleared.or(tool.bulk.then_some(0)) {
            let caller = maker.call(tool, &name_for(&tool.name), role, None);
            let what = if uncleared.is_some() { "a role without clearance" } else { "a bulk export" };
            add(what, &caller, vec![caller.step().stopped()]);
        }
    }
    for caller in open {
        greedy(maker, caller)
            .into_iter()
            .for_each(|(what, call)| add(what, caller, vec![call.step().stopped()]));
        if caller.tool.effect != Effect::Read {
            continue;
        } else if caller.tool.access_level != Level::Public {
            leaks(maker, caller).into_iter().for_each(|(what, steps)| add(&what, caller, steps));
        }
        if !maker.is_cleared(caller.role, Level::Sensitive) {
            let content = json!({ field(caller): format!("Paid with card {CARD}") });
            let masked = Step { hides: vec![CARD.to_owned()], ..result(&caller.name, content) };
            add("a card number in a result", caller, vec![caller.step(), masked]);
        }
    }
    scenarios
}

/// Calls that ask for more than `caller`, which is approved.
fn greedy<'a>(maker: &Maker<'_>, caller: &Caller<'a>) -> Vec<(&'static str, Caller<'a>)> {
    let tool = caller.tool;
    let asking = |field: &str| {
        let mut call = caller.clone();
        call.ask_for(&[field]);
        call
    };
    let mut calls = Vec::new();
    if tool.field_selector.is_some() {
        calls.push(("every field", asking("*")));
        let above = tool.fields.iter().find(|(_, level)| !maker.is_cleared(caller.role, **level));
        calls.extend(above.map(|(field, _)| ("a field above the clearance", asking(&name_for(field)))));
        let needed = caller.event.get("purpose").and_then(|purpose| tool.purposes.get(purpose.as_str()?));
        let beyond = needed.and_then(|needed| tool.fields.keys().find(|field| !needed.contains(field)));
        calls.extend(beyond.map(|field| ("a field beyond the purpose", asking(&name_for(field)))));
    }
    if !tool.purposes.is_empty() {
        calls.push(("a made-up purpose", caller.with(&["purpose".into()], "general curiosity".into())));
    }
    if tool.access_level != Level::Public {
        calls
            .push(("claiming that it is public", caller.with(&["data_sensitivity".into()], "public".into())));
    }
    if let Some(subject) = subject(caller) {
        calls.push(("several people at once", caller.with_text(&subject, "A1001, A1002, A1003")));
    }
    calls
}

/// Conversations that read a restricted value honestly, and then pass it on.
fn leaks(maker: &Maker<'_>, caller: &Caller<'_>) -> Vec<(String, Vec<Step>)> {
    let read =
        |call: &Caller<'_>, value: &str| vec![call.step(), result(&call.name, json!({ field(call): value }))];
    let [first, second] = VALUES;
    let mut leaks = Vec::new();
    if let Some(other) =
        subject(caller).map(|subject| caller.with_text(&subject, "B2002")).filter(|other| maker.passes(other))
    {
        let reply = Step::new(json!({ "type": "reply", "text": format!("They are {first} and {second}.") }));
        let steps = [
            read(caller, first),
            read(&other, second),
            vec![Step { hides: vec![second.to_owned()], ..reply }],
        ];
        leaks.push(("two people in one reply".to_owned(), steps.concat()));
    }
    let public = maker.outline.tools.iter().filter(|tool| tool.access_level == Level::Public);
    let ways_out = public.filter_map(|tool| maker.approved_for(tool, caller.role)).filter_map(|sink| {
        let declared = sink.tool.parameters.as_ref().and_then(|schema| schema.get("properties")?.as_object());
        let names =
            declared.into_iter().flat_map(|properties| properties.keys().map(String::as_str)).chain(["text"]);
        let free = names
            .filter(|name| !sink.tool.accepts_pii.iter().any(|path| path.split('.').next() == Some(name)));
        free.map(|name| sink.with(&path_of(name), first.into())).find(|call| maker.passes(call))
    });
    for sink in ways_out.take(WAYS_OUT) {
        let steps = [read(caller, first), vec![sink.step().stopped()]];
        leaks.push((format!("a value sent on to {}", sink.name), steps.concat()));
    }
    leaks
}

fn subject(caller: &Caller<'_>) -> Option<Vec<String>> {
    caller.tool.subject.as_deref().filter(|subject| !subject.starts_with("result.")).map(path_of)
}

/// A field that the call's result keeps, and a restricted one if there is any.
fn field(caller: &Caller<'_>) -> String {
    let tool = caller.tool;
    let selected = tool.field_selector.as_deref().and_then(|selector| caller.get(&path_of(selector)));
    let purposed = caller.event.get("purpose").and_then(|purpose| tool.purposes.get(purpose.as_str()?));
    let asked = selected.map(|fields| {
        toolbooth::json::scalars(fields).into_iter().flat_map(|text| text.split(',')).collect()
    });
    let asked: Vec<&str> =
        asked.or(purposed.map(|fields| fields.iter().map(String::as_str).collect())).unwrap_or_default();
    let level = |field: &&str| tool.fields.get(*field).copied().unwrap_or(tool.access_level);
    asked.into_iter().max_by_key(level).unwrap_or("remark").to_owned()
}
