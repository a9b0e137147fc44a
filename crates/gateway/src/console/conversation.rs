//! A session's records as a conversation, with flagged passages and doubtful values marked.

use maud::{Markup, html};
use serde_json::Value;
use toolbooth::scan::{Channel, Only, Scan};
use toolbooth::store::{Kind, Record};
use toolbooth::{Decision, Injection, json};

use super::access::Viewer;
use super::{address, layout, reasons};
use crate::html::{self, Text, Tone, visible};
use crate::masks::Masks;

/// How many earlier records a ticket shows until more are asked for.
const RECENT: usize = 12;
/// How much of each is shown, roughly in characters.
const TURN_LENGTH: usize = 20_000;

/// A record with its masks on.
pub(super) struct Turn {
    pub(super) record: Record,
    /// The passages that screening flagged, masked like the record.
    pub(super) flagged: Vec<String>,
}

/// The card of what came before, on the page at `own_page`.
pub(super) fn before(
    viewer: &Viewer,
    own_page: &str,
    mut earlier: Vec<Record>,
    masks: &Masks,
    marked: &[String],
) -> Markup {
    if earlier.is_empty() {
        return html! {};
    }
    let left_out =
        if viewer.query.get("earlier") == "all" { 0 } else { earlier.len().saturating_sub(RECENT) };
    let turns: Vec<Turn> = earlier.drain(left_out..).map(|record| Turn::new(record, masks)).collect();
    html::card(
        "What came before",
        html! {
            @if left_out > 0 { a href=(address(own_page, &[("earlier", "all")])) { "Show " (left_out) " earlier" } }
            ol.conversation { @for turn in &turns { (turn.render(marked, false)) } }
        },
    )
}

/// What a record is of, in a word or two.
pub(super) fn what(record: &Record) -> String {
    let header = &record.header;
    let word = match header.kind {
        Kind::Decision => header.event_type.clone().unwrap_or_else(|| "unreadable event".to_owned()),
        kind => header
            .action
            .clone()
            .or_else(|| Some(serde_json::json!(kind).as_str()?.to_owned()))
            .unwrap_or_default(),
    };
    layout::capitalized(&word.replace('_', " "))
}

/// A record's decision, or its reviewer's.
pub(super) fn badge(record: &Record) -> Markup {
    match (record.header.kind, record.header.decision) {
        (Kind::Review, Some(Decision::Denied)) => html::pill(Tone::Bad, "Refused"),
        (_, Some(decision)) => html::badge(decision),
        (_, None) => html! {},
    }
}

impl Turn {
    pub(super) fn new(record: Record, masks: &Masks) -> Self {
        let flagged = flagged(&record).iter().map(|passage| masks.concealer().text(passage)).collect();
        Self { record: masks.record(record), flagged }
    }

    pub(super) fn verdict(&self) -> &Value {
        self.record.detail.as_ref().and_then(|detail| detail.verdict.as_ref()).unwrap_or(&Value::Null)
    }

    pub(super) fn tool(&self) -> Option<&str> {
        self.record.who.as_ref()?.tool.as_deref()
    }

    /// The principal and the session, as facts under a heading.
    pub(super) fn owner(&self) -> Markup {
        let (who, text) = (self.record.who.as_ref(), Text::default());
        html! {
            @if let Some(principal) = who.and_then(|who| who.principal.as_ref()) {
                span { "for " strong { (text.of(&principal.id)) } @if let Some(role) = &principal.role { " (" (text.of(role)) ")" } }
            }
            @if let Some(session) = who.and_then(|who| who.session.as_ref()) { span { "session " (text.of(session)) } }
        }
    }

    /// The text, arguments or content, cut after about `length` characters.
    pub(super) fn said(&self, text: Text<'_>, length: usize) -> Markup {
        let Some(detail) = &self.record.detail else {
            return html! { span.muted { "Its contents were erased." } };
        };
        let parts =
            ["text", "arguments", "content", "attachments"].into_iter().filter_map(|key| self.event(key));
        let note =
            detail.notes.get("review").and_then(|review| review.get("note")).or(detail.notes.get("sent"));
        let parts =
            parts.chain(detail.notes.get("edited_arguments")).chain(note).filter(|part| !part.is_null());
        let is_act =
            !matches!(self.record.header.kind, Kind::Decision | Kind::Review) && !detail.notes.is_empty();
        let notes = is_act.then(|| Value::Object(detail.notes.clone()));
        let mut room = length;
        html! {
            @for part in parts.chain(&notes) {
                @if part.as_object().is_some_and(json::Object::is_empty) { span.muted { "(empty)" } }
                @else { (text.value(&clipped(part, &mut room))) }
            }
            @if room == 0 { p.muted { "The rest is too long to show here." } }
        }
    }

    /// The purpose and justification of a call, which are the agent's own claims.
    pub(super) fn grounds_given(&self, text: Text<'_>) -> Markup {
        let claims = ["purpose", "justification"].into_iter().filter_map(|key| Some((key, self.event(key)?)));
        let claims: Vec<_> = claims.collect();
        html! {
            @if !claims.is_empty() {
                dl.members.claims { @for (key, claim) in claims { div { dt { "Its " (key) } dd { (text.value(claim)) } } } }
            }
        }
    }

    /// An item of a conversation. With `is_linked`, it leads to its record.
    pub(super) fn render(&self, marked: &[String], is_linked: bool) -> Markup {
        let marked = [marked, &self.flagged].concat();
        let header = &self.record.header;
        let reviewer = self.record.who.as_ref().and_then(|who| who.reviewer.as_deref());
        let (class, speaker) = match header.event_type.as_deref() {
            Some("input") => ("user", "User".to_owned()),
            Some("reply") => ("agent", "Agent".to_owned()),
            Some("call") => ("agent", "Agent calls".to_owned()),
            Some("result") => ("tool", "Result of".to_owned()),
            _ => ("person", what(&self.record)),
        };
        let is_changed = ["content", "text"].iter().any(|key| self.verdict().get(key).is_some());
        let is_approved = header.decision == Some(Decision::Approved);
        let said = self.said(Text { marked: &marked }, TURN_LENGTH);
        html! {
            li.(class) id=(header.id) {
                p.speaker {
                    strong { (speaker) }
                    @if let Some(reviewer) = reviewer { span { "by " (visible(reviewer)) } }
                    @else if let Some(tool) = self.tool() { code { (Text::default().of(tool)) } }
                    @if !is_approved || reviewer.is_some() { (badge(&self.record)) }
                    @if let Some(code) = header.reason_code.filter(|code| *code != toolbooth::ReasonCode::Permitted) {
                        span.muted { (reasons::title(code)) }
                    }
                    @if header.ok == Some(false) { (html::pill(Tone::Quiet, "Failed")) }
                    @if is_approved && !self.flagged.is_empty() { (html::pill(Tone::Warn, "Flagged")) }
                    @if is_approved && is_changed { span.muted { "passed on cut or masked" } }
                    span.when {
                        @if is_linked { a href={ "/console/audit/" (header.id) } { (html::time(header.time)) } }
                        @else { (layout::relative(header.time)) }
                    }
                }
                @if !said.0.is_empty() { div.said { (said) } }
            }
        }
    }

    fn event(&self, key: &str) -> Option<&Value> {
        self.record.detail.as_ref()?.event.as_ref()?.get(key)
    }
}

/// A verdict places a passage by a path that every item of a list shares, so results are screened again.
fn flagged(record: &Record) -> Vec<String> {
    let Some((event, verdict)) =
        record.detail.as_ref().and_then(|detail| detail.event.as_ref().zip(detail.verdict.as_ref()))
    else {
        return Vec::new();
    };
    let Some(injections) = verdict.get("injections") else { return Vec::new() };
    let passages = |text: &str, found: Vec<Injection>| -> Vec<String> {
        found.iter().map(|found| text.chars().take(found.end).skip(found.start).collect()).collect()
    };
    if let Some(text) = event.get("text").and_then(Value::as_str) {
        return passages(text, serde_json::from_value(injections.clone()).unwrap_or_default());
    }
    let parts = [
        ("arguments", Channel::Arguments),
        ("content", Channel::ToolResult),
        ("attachments", Channel::ToolResult),
    ];
    let texts = parts.into_iter().flat_map(|(key, channel)| {
        event.get(key).map(json::scalars).unwrap_or_default().into_iter().map(move |text| (text, channel))
    });
    let screen = |(text, channel)| {
        Some(passages(text, Scan::of(text, channel, Some(Only::Injection), None).ok()?.injections))
    };
    texts.filter_map(screen).flatten().collect()
}

/// As much of `value` as fits the `room` that is left.
fn clipped(value: &Value, room: &mut usize) -> Value {
    const PER_VALUE: usize = 20;
    *room = room.saturating_sub(PER_VALUE);
    match value {
        Value::String(text) => {
            let kept = text.get(..text.floor_char_boundary(*room)).unwrap_or_default();
            *room = if kept.len() < text.len() { 0 } else { *room - kept.len() };
            kept.into()
        }
        Value::Array(items) => {
            items.iter().map_while(|item| (*room > 0).then(|| clipped(item, room))).collect()
        }
        Value::Object(members) => members
            .iter()
            .map_while(|(key, member)| (*room > 0).then(|| (key.clone(), clipped(member, room))))
            .collect(),
        scalar => scalar.clone(),
    }
}
