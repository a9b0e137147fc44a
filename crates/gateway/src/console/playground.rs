//! Trying events against the policy in force. They are judged in memory: nothing is recorded and nothing runs.

use axum::http::StatusCode;
use maud::{Markup, html};
use serde_json::json;
use serde_json::value::RawValue;
use toolbooth::explain::{Explanation, GatePart};
use toolbooth::{Booth, Decision, Event, Policy, Store, Verdict};

use super::Problem;
use super::access::{Posted, Viewer};
use super::layout::{self, Page, Section};
use super::reasons::Reasons;
use crate::html::{self, Text, Tone, visible};

const MOST_EVENTS: usize = 50;
const MAX_TEXT_BYTES: usize = 1 << 20;

pub(super) async fn page(viewer: Viewer) -> Page {
    let booth = viewer.service.booth();
    let hint = html! { div.card.empty { p.muted { "Each event's verdict will appear here, with what every gate said." } } };
    render(&viewer, booth.policy(), &example(booth.policy()), hint)
}

pub(super) async fn run(Posted(viewer, form): Posted) -> Result<(StatusCode, Page), Problem> {
    viewer
        .work(move |viewer, booth| {
            let text = form.exact("events").unwrap_or_default();
            let (status, answers) = match split(text) {
                Ok(events) => {
                    let dry = Booth::new(booth.policy().explaining(), Store::in_memory());
                    let verdicts = dry.check_all(events.iter().map(|event| event.get().as_bytes()));
                    let answers = html! { @for (event, verdict) in events.iter().zip(verdicts) { (answer(event, verdict)) } };
                    (StatusCode::OK, answers)
                }
                Err(problem) => (StatusCode::UNPROCESSABLE_ENTITY, layout::notice(Tone::Bad, visible(&problem))),
            };
            Ok((status, render(viewer, booth.policy(), text, answers)))
        })
        .await
}

fn render(viewer: &Viewer, policy: &Policy, events: &str, answers: Markup) -> Page {
    let about = html! {
        span { "Policy " code { (visible(policy.version())) } }
        span { "Nothing is recorded, and no tool runs." @if policy.judge().is_some() { " The judge is asked." } }
    };
    layout::page(
        viewer,
        Section::Playground,
        "Playground",
        html! {
            (layout::heading(html! { "Playground" }, about, html! {}))
            div.pair.playground {
                form.card method="post" action="/console/playground#verdicts" {
                    (viewer.token())
                    label { "Events, as JSON, in the order of a conversation" (layout::textarea("events", events, 14)) }
                    p.muted {
                        "An event's " code { "type" } " is " code { "input" } ", " code { "call" } ", " code { "result" }
                        " or " code { "reply" } ". Each run starts with no history."
                    }
                    p.buttons { button.primary data-sends { "Check" (layout::key("Ctrl ↵")) } }
                }
                div.stack #verdicts { (answers) }
            }
        },
    )
}

/// Two events that name a role and a tool of this policy.
fn example(policy: &Policy) -> String {
    let role = policy.roles().next().map(|role| format!(r#", "role": {}"#, json!(role))).unwrap_or_default();
    let principal = format!(r#""principal": {{"id": "someone"{role}}}"#);
    let tool = json!(policy.tool_names().last().unwrap_or(&"a_tool"));
    format!(
        r#"{{
  "type": "input",
  {principal},
  "text": "Please look into my order."
}}
{{
  "type": "call",
  {principal},
  "tool": {tool},
  "arguments": {{}}
}}
"#
    )
}

/// JSON documents in a row, of which a list holds several events.
fn split(text: &str) -> Result<Vec<&RawValue>, String> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(format!("The playground takes at most {} MiB of events.", MAX_TEXT_BYTES >> 20));
    }
    let mut events = Vec::new();
    for document in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter() {
        let document: &RawValue = document.map_err(|cause| format!("The JSON cannot be read: {cause}."))?;
        events.extend(serde_json::from_str(document.get()).unwrap_or_else(|_| vec![document]));
    }
    match events.len() {
        0 => Err("Write at least one event.".to_owned()),
        1..=MOST_EVENTS => Ok(events),
        _ => Err(format!("The playground takes at most {MOST_EVENTS} events.")),
    }
}

fn answer(sent: &RawValue, mut verdict: Verdict) -> Markup {
    let (event, text) = (Event::parse(sent.get().as_bytes()).ok(), Text::default());
    let explanation = verdict.explanation.take();
    let whole = json!(verdict);
    let passed_on = ["arguments", "content", "text"].into_iter().find_map(|key| whole.get(key));
    html! {
        section.card {
            h2.rule.verdict {
                (layout::capitalized(event.as_ref().map_or("unreadable event", Event::type_name)))
                @if let Some(tool) = event.as_ref().and_then(Event::tool) { code { (visible(tool)) } }
                (html::badge(verdict.decision))
            }
            @if verdict.is_approved() || explanation.is_none() { p { (text.sentence(&layout::as_sentence(&verdict.reason))) } }
            @if let Some(explanation) = &explanation { (gates(explanation)) }
            (Reasons::of_verdict(&whole).business_rules())
            dl.members {
                div { dt { "The agent is told" } dd { (text.of(&verdict.message)) } }
                @if let Some(value) = passed_on.filter(|_| verdict.is_approved()) { div { dt { "Passed on" } dd { (text.value(value)) } } }
            }
            details { summary { "The verdict as JSON" } pre { (visible(&format!("{whole:#}"))) } }
        }
    }
}

fn gates(Explanation { gates, rules }: &Explanation) -> Markup {
    let words = |word: String| word.replace('_', " ");
    let text = Text::default();
    let standing = |gate: &GatePart| match gate.decision {
        Decision::Approved => html::pill(Tone::Good, "Passed"),
        decision => html::badge(decision),
    };
    html! {
        (html::table("Gates", &["Gate", "Answer", "What it said"], html! {
            @for gate in gates {
                tr {
                    th scope="row" { (layout::capitalized(&words(gate.gate.to_string()))) }
                    td { (standing(gate)) }
                    td { @for finding in &gate.findings { p { (text.sentence(&finding.reason)) } } }
                }
            }
        }))
        @if !rules.is_empty() {
            details {
                summary { "Rules of this tool: " (rules.len()) }
                (html::table("Rules", &["Rule", "Kind", "Outcome"], html! {
                    @for rule in rules {
                        tr {
                            th scope="row" { code { (visible(&rule.id)) } }
                            td { (words(rule.kind.to_string())) }
                            td { (words(rule.outcome.to_string())) @if let Some(detail) = &rule.detail { ": " (text.sentence(detail)) } }
                        }
                    }
                }))
            }
        }
    }
}
