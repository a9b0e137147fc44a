//! One record of the log, and the timeline of its session.

use axum::extract::Path;
use maud::{Markup, html};
use toolbooth::Booth;
use toolbooth::store::{Outcome, Record};

use super::access::Viewer;
use super::conversation::{self, Turn};
use super::layout::{self, Page, Section};
use super::reasons::Reasons;
use super::reveal::Sight;
use super::{Problem, address, audit};
use crate::html::{self, Text, visible};
use crate::masks;
use crate::serve::Permission;

const TIMELINE_LENGTH: usize = 200;

pub(super) async fn page(viewer: Viewer, Path(id): Path<String>) -> Result<Page, Problem> {
    viewer.require(Permission::ReadAudit)?;
    viewer
        .work(move |viewer, booth| {
            Ok(layout::page(
                viewer,
                Section::Audit,
                "Record",
                html! { div.stack.narrow { (detail(viewer, booth, &id)?) } },
            ))
        })
        .await
}

/// The newest records of the session, or with `back` those that end with this one.
pub(super) async fn timeline(viewer: Viewer, Path(id): Path<String>) -> Result<Page, Problem> {
    viewer.require(Permission::ReadAudit)?;
    viewer
        .work(move |viewer, booth| {
            let (record, ..) = booth.store().record(&id)?;
            let mut sight = Sight::of(viewer, booth, &record.header.id)?;
            let is_back = viewer.query.given("back").is_some();
            let mut records = masks::session_of(booth.store(), &record, is_back)?;
            sight.masks.learn(&records);
            let shown = records.split_off(records.len().saturating_sub(TIMELINE_LENGTH));
            let turns: Vec<Turn> = shown.into_iter().map(|record| Turn::new(record, &sight.masks)).collect();
            let marked: Vec<String> = turns.iter().flat_map(|turn| Reasons::of_verdict(turn.verdict()).marked()).collect();
            let anchor = Turn::new(record, &sight.masks);
            let session_page = |record: &Record| format!("/console/audit/{}/session", record.header.id);
            let body = html! {
                section.card {
                    @if let Some(before) = records.last() { a href=(address(&session_page(before), &[("back", "1")])) { "Earlier" } }
                    ol.conversation { @for turn in &turns { (turn.render(&marked, true)) } }
                    @if is_back { a href=(session_page(&anchor.record)) { "Newest" } }
                }
            };
            let control = sight.control(&html! { (anchor.owner()) (body) }, &viewer.address);
            let heading = layout::heading(html! { "Session timeline" }, anchor.owner(), control);
            Ok(layout::page(viewer, Section::Audit, "Session timeline", html! { div.stack.narrow { (heading) (body) } }))
        })
        .await
}

pub(super) fn detail(viewer: &Viewer, booth: &Booth, id: &str) -> Result<Markup, Problem> {
    let (record, outcome, linked) = booth.store().record(id)?;
    let mut sight = Sight::of(viewer, booth, &record.header.id)?;
    let mut earlier = masks::session_of(booth.store(), &record, true)?;
    sight.masks.learn(&earlier);
    earlier.pop();
    let turn = Turn::new(record, &sight.masks);
    let (header, who) = (&turn.record.header, turn.record.who.as_ref());
    let reasons = Reasons::of_verdict(turn.verdict());
    let marked = [reasons.marked(), turn.flagged.clone()].concat();
    let text = Text { marked: &marked };
    let own_page = format!("/console/audit/{}", header.id);
    let has_session = who.is_some_and(|who| who.principal.is_some());
    let said = turn.said(text, usize::MAX);
    let body = html! {
        @if !said.0.is_empty() { (html::card(if turn.verdict().is_null() { "Details" } else { "What was sent" }, html! { div.request { (said) } (turn.grounds_given(text)) })) }
        @if !turn.verdict().is_null() { (reasons.card("Why", text)) }
        @if !linked.is_empty() {
            (html::card("What followed", audit::table(linked.into_iter().map(|record| (record, None)), &sight.masks)))
        }
        (conversation::before(viewer, &own_page, earlier, &sight.masks, &marked))
        (html::card("The record", entry(&turn.record, outcome)))
    };
    let title = html! { (conversation::what(&turn.record)) @if let Some(tool) = turn.tool() { " of " (Text::default().of(tool)) } };
    let facts = html! {
        @if header.decision.is_some() { span { (conversation::badge(&turn.record)) } }
        @if let Some(reviewer) = who.and_then(|who| who.reviewer.as_ref()) { span { "by " strong { (visible(reviewer)) } } }
        (turn.owner())
        span { (html::time(header.time)) }
        @if let Some(ticket) = &header.approval_id { a href={ "/console/tickets/" (ticket) } { "Ticket" } }
        @if has_session { a href={ (own_page) "/session#" (header.id) } { "Timeline" } }
    };
    Ok(
        html! { (layout::heading(title, facts.clone(), sight.control(&html! { (facts) (body) }, &viewer.address))) (body) },
    )
}

fn entry(record: &Record, outcome: Option<Outcome>) -> Markup {
    let (header, text) = (&record.header, Text::default());
    let row = |name: &str, value: Option<Markup>| html! { @if let Some(value) = value { div { dt { (name) } dd { (value) } } } };
    let code = |value: Option<&str>| value.map(|value| html! { code { (text.of(value)) } });
    html! {
        dl.members {
            (row("Id", code(Some(&header.id))))
            (row("Place in the log", Some(html! { (html::count(header.seq)) @if header.chain > 0 { " of chain " (header.chain) } })))
            (row("About", header.link.as_ref().map(|link| html! { a href={ "/console/audit/" (link) } { (link) } })))
            (row("Outcome", outcome.map(|outcome| html! { (audit::outcome(outcome)) })))
            (row("Time to review", header.milliseconds_to_review.map(|time| html! { (html::duration(time as f64 / 1000.0)) })))
            (row("Risk level", header.risk_level.map(|level| html! { (level) })))
            (row("Policy version", code(header.policy_version.as_deref())))
            (row("Policy digest", code(header.policy_digest.as_deref())))
            (row("Judge", code(header.model.as_deref())))
            (row("Trace", code(record.who.as_ref().and_then(|who| who.trace_id.as_deref()))))
        }
        details { summary { "As JSON" } pre { (text.of(&format!("{:#}", serde_json::json!(record)))) } }
    }
}
