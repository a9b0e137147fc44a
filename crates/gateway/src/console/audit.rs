//! Searching the log.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use toolbooth::ReasonCode;
use toolbooth::store::{Filter, Kind, Outcome, Record};

use super::access::{Fields, Viewer};
use super::layout::{self, Section};
use super::{Console, Problem, address, conversation, reasons};
use crate::html::{self, Text, Tone, visible};
use crate::masks::Masks;
use crate::serve::Permission;

const PAGE_LENGTH: usize = 50;

const DECISIONS: [(&str, &str); 4] =
    [("", "Any"), ("approved", "Approved"), ("requires_confirmation", "Held"), ("denied", "Denied")];
const KINDS: [(&str, &str); 8] = [
    ("", "Anything"),
    ("input", "Inputs"),
    ("call", "Calls"),
    ("result", "Results"),
    ("reply", "Replies"),
    ("review", "Reviews"),
    ("revealed", "Reveals"),
    ("admin", "Administration"),
];
/// Each field's name, label and type.
const FIELDS: [(&str, &str, &str); 8] = [
    ("tool", "Tool", "text"),
    ("principal", "Principal", "text"),
    ("session", "Session", "text"),
    ("rule", "Rule", "text"),
    ("code", "Reason code", "text"),
    ("from", "From (UTC)", "date"),
    ("to", "To (UTC)", "date"),
    ("id", "Record or ticket id", "text"),
];
/// The others are folded away until one is used.
const USUAL_FIELDS: usize = 3;

pub(super) async fn page(State(console): State<Console>, viewer: Viewer) -> Result<Response, Problem> {
    viewer.require(Permission::ReadAudit)?;
    viewer
        .work(move |viewer, booth| {
            let query = &viewer.query;
            if let Some(id) = query.given("id") {
                let record = booth.store().ticket(&id).map_or(id, |ticket| ticket.record);
                let found = booth.store().record(&record)?.0.header.id;
                return Ok(Redirect::to(&format!("/console/audit/{found}")).into_response());
            }
            let (status, found) = match filter(query) {
                Ok(filter) => {
                    let page = booth.store().search(&filter, query.given("after").as_deref())?;
                    (StatusCode::OK, results(query, page.records, page.next, &viewer.masks(booth, &[])))
                }
                Err(problem) => {
                    let problem = Text::default().sentence(&layout::as_sentence(&problem));
                    (StatusCode::BAD_REQUEST, layout::notice(Tone::Bad, problem))
                }
            };
            let body = html! {
                (layout::heading(html! { "Audit" }, html! { "Every decision, newest first." }, console.verification.render(viewer)))
                (search_form(query))
                (found)
            };
            Ok((status, layout::page(viewer, Section::Audit, "Audit", body)).into_response())
        })
        .await
}

pub(super) fn table(records: impl Iterator<Item = (Record, Option<Outcome>)>, masks: &Masks) -> Markup {
    html! {
        div.records {
            (html::table("Records", &["Time", "What", "Decision", "Why", "Who", "Session"], html! {
                @for (record, outcome) in records { (row(&masks.record(record), outcome)) }
            }))
        }
    }
}

pub(super) fn outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Ok => "It ran",
        Outcome::Failed => "It failed",
        Outcome::Unknown => "No result came",
    }
}

fn row(record: &Record, ending: Option<Outcome>) -> Markup {
    let (header, who, text) = (&record.header, record.who.clone().unwrap_or_default(), Text::default());
    let own_page = format!("/console/audit/{}", header.id);
    html! {
        tr {
            td.when { (html::time(header.time)) }
            td.what {
                a href=(own_page) { (conversation::what(record)) @if let Some(tool) = &who.tool { " " strong { (text.of(tool)) } } }
            }
            td.decision { (conversation::badge(record)) }
            td.why {
                @if let Some(code) = header.reason_code.filter(|code| *code != ReasonCode::Permitted) { (reasons::title(code)) " " }
                @if let Some(rule) = &header.policy_rule_cited { code { (visible(rule)) } " " }
                @if let Some(ending) = ending.filter(|ending| *ending != Outcome::Ok) { span.muted { (outcome(ending)) } }
                @if let Some(time) = header.milliseconds_to_review { span.muted { "after " (html::duration(time as f64 / 1000.0)) } }
            }
            td.who {
                @if let Some(reviewer) = &who.reviewer { (visible(reviewer)) }
                @else if let Some(principal) = &who.principal { (text.of(&principal.id)) }
            }
            td.session {
                @if who.principal.is_some() {
                    a href={ (own_page) "/session#" (header.id) } { (text.of(who.session.as_deref().unwrap_or("default"))) }
                }
            }
        }
    }
}

fn results(
    query: &Fields,
    records: Vec<(Record, Option<Outcome>)>,
    next: Option<String>,
    masks: &Masks,
) -> Markup {
    let names = ["decision", "what"].into_iter().chain(FIELDS.map(|(name, ..)| name));
    let same: Vec<(&str, &str)> = names.map(|name| (name, query.get(name))).collect();
    let at = |cursor: &str| address("/console/audit", &[same.as_slice(), &[("after", cursor)]].concat());
    html! {
        section.card {
            @if records.is_empty() { p.muted { "No record matches." } } @else { (table(records.into_iter(), masks)) }
        }
        p.buttons {
            @if query.given("after").is_some() { a.button href=(at("")) { "Newest" } }
            @if let Some(next) = next { a.button href=(at(&next)) rel="next" { "Older" } }
        }
    }
}

fn search_form(query: &Fields) -> Markup {
    let field = |(name, label, kind): &(&str, &str, &str)| {
        html! {
            label { (label) input type=(kind) name=(name) value=(query.get(name)) autocapitalize="off" spellcheck="false"; }
        }
    };
    let (usual, others) = FIELDS.split_at(USUAL_FIELDS);
    html! {
        form.search role="search" action="/console/audit" {
            div.fields {
                label { "Decision" (layout::select("decision", &DECISIONS, query.get("decision"))) }
                label { "What" (layout::select("what", &KINDS, query.get("what"))) }
                @for each in usual { (field(each)) }
                button.primary { "Search" }
            }
            details open[others.iter().any(|(name, ..)| query.given(name).is_some())] {
                summary { "More filters" }
                div.fields { @for each in others { (field(each)) } }
            }
        }
    }
}

fn filter(query: &Fields) -> Result<Filter, String> {
    let mut filter = Filter {
        tool: query.given("tool"),
        principal: query.given("principal"),
        session: query.given("session"),
        rule: query.given("rule"),
        decision: query.given("decision").map(|word| word.parse()).transpose()?,
        reason_code: query.given("code").map(|word| word.parse()).transpose()?,
        since: query.given("from").map(|day| midnight(&day, 0)).transpose()?,
        until: query.given("to").map(|day| midnight(&day, 1)).transpose()?,
        limit: Some(PAGE_LENGTH),
        ..Filter::default()
    };
    match query.get("what") {
        "review" => filter.kind = Some(Kind::Review),
        "admin" => filter.kind = Some(Kind::Admin),
        "revealed" => filter.action = query.given("what"),
        _ => filter.event_type = query.given("what"),
    }
    Ok(filter)
}

fn midnight(day: &str, days_later: i64) -> Result<Timestamp, String> {
    let start = day.parse::<Date>().and_then(|day| day.checked_add(jiff::Span::new().days(days_later)));
    let start = start.and_then(|day| day.to_zoned_datetime(TimeZone::UTC));
    start.map(|start| start.timestamp()).map_err(|_| format!("`{day}` is not a date such as 2027-01-31"))
}
