//! One ticket: what the agent wants, why it waits, and what came before.

use axum::extract::Path;
use maud::{Markup, html};
use serde_json::Value;
use toolbooth::Booth;
use toolbooth::review::{Status, Ticket, TicketKind};
use toolbooth::store::{List, Record};

use super::access::Viewer;
use super::conversation::{self, Turn};
use super::edit::{self, Attempt};
use super::layout::{self, Page};
use super::queue::{self, Queue};
use super::reasons::Reasons;
use super::reveal::Sight;
use super::{Problem, answer};
use crate::html::{self, Text, Tone, visible};
use crate::masks;
use crate::serve::Permission;

/// A ticket as it is stored, with its session and masks that have learnt both.
pub(super) struct Opened<'a> {
    pub(super) ticket: Ticket,
    pub(super) sight: Sight<'a>,
    record: Record,
    earlier: Vec<Record>,
}

pub(super) async fn page(viewer: Viewer, Path(id): Path<String>) -> Result<Page, Problem> {
    viewer.work(move |viewer, booth| render(viewer, booth, &id, None)).await
}

pub(super) async fn edit_page(viewer: Viewer, Path(id): Path<String>) -> Result<Page, Problem> {
    viewer.require(Permission::Review)?;
    viewer.work(move |viewer, booth| render(viewer, booth, &id, Some(&Attempt::default()))).await
}

/// With `editing`, the arguments are a form.
pub(super) fn render(
    viewer: &Viewer,
    booth: &Booth,
    id: &str,
    editing: Option<&Attempt>,
) -> Result<Page, Problem> {
    let ticket = booth.store().ticket(id)?;
    let detail = detail(viewer, booth, ticket.clone(), editing)?;
    Ok(Queue::load(booth, List::of(&ticket))?.beside(viewer, booth, Some(&ticket), "detail", detail))
}

impl<'a> Opened<'a> {
    pub(super) fn new(viewer: &'a Viewer, booth: &Booth, ticket: Ticket) -> Result<Self, Problem> {
        let (record, ..) = booth.store().record(&ticket.record)?;
        let mut sight = Sight::of(viewer, booth, &ticket.record)?;
        let mut earlier = masks::session_of(booth.store(), &record, true)?;
        sight.masks.learn(&earlier);
        sight.masks.learn_ticket(&ticket);
        earlier.pop();
        Ok(Self { ticket, sight, record, earlier })
    }
}

pub(super) fn detail(
    viewer: &Viewer,
    booth: &Booth,
    ticket: Ticket,
    editing: Option<&Attempt>,
) -> Result<Markup, Problem> {
    let Opened { ticket: stored, sight, record, earlier } = Opened::new(viewer, booth, ticket)?;
    let ticket = sight.masks.ticket(stored.clone());
    let held = Turn::new(record, &sight.masks);
    let reasons = Reasons::of_ticket(&ticket);
    let marked = [reasons.marked(), held.flagged.clone()].concat();
    let text = Text { marked: &marked };
    let own_page = format!("/console/tickets/{}", ticket.id);
    let editing = editing.filter(|_| answer::may_edit(viewer, &stored));
    let body = html! {
        @if let Some(attempt) = editing { (edit::form(viewer, &stored, &sight.masks, attempt)) }
        @else { (request(&ticket, &held, text)) }
        (reasons.card(if List::of(&ticket) == List::Held { "Why it was held" } else { "Why it was stopped" }, text))
        (reviews(&ticket))
        (conversation::before(viewer, &own_page, earlier, &sight.masks, &marked))
    };
    let facts = html! {
        span { (status(&ticket)) }
        (held.owner())
        span { "opened " (layout::relative(ticket.created_at)) }
        @if let Some(expiry) = ticket.expires_at.filter(|_| matches!(ticket.status, Status::Pending | Status::Approved)) {
            span { "expires " (layout::relative(expiry)) }
        }
    };
    // The page of a list opens whichever ticket is the oldest by then.
    let back = if viewer.address.starts_with(&own_page) { &viewer.address } else { &own_page };
    Ok(html! {
        a.narrow-only href=(super::address("/console", &[("list", queue::word(List::of(&ticket)))])) { "← All tickets" }
        (layout::heading(Text::default().of(&title(&ticket)), facts.clone(), sight.control(&html! { (facts) (body) }, back)))
        (body)
        p.facts {
            span { "Ticket " code { (ticket.id) } }
            @if viewer.may(Permission::ReadAudit) {
                a href={ "/console/audit/" (ticket.record) } { "Its record" }
                a href={ "/console/audit/" (ticket.record) "/session" } { "The session's timeline" }
            }
        }
        @if editing.is_none() { (answer::bar(viewer, &stored)) }
    })
}

pub(super) fn title(ticket: &Ticket) -> String {
    let tool = ticket.tool.as_deref().unwrap_or_default();
    match ticket.kind {
        TicketKind::Call => tool.to_owned(),
        TicketKind::Result => format!("Result of {tool}"),
        TicketKind::ToolDefinition => format!("Change to {tool}"),
        TicketKind::Input => "Doubtful input".to_owned(),
        TicketKind::Reply => "Reply".to_owned(),
        TicketKind::Injection => "Flagged input".to_owned(),
        TicketKind::DataSubjectRequest => {
            let kind = ticket.request_kind.as_deref().unwrap_or("data-subject");
            format!("{} request", layout::capitalized(&kind.replace('_', " ")))
        }
    }
}

/// What became of the ticket that the viewer has just answered.
pub(super) fn answered(viewer: &Viewer, booth: &Booth) -> Markup {
    let ticket = viewer.query.given("answered").and_then(|id| booth.store().ticket(&id).ok());
    html! {
        @if let Some(ticket) = ticket {
            div.answered role="status" {
                (status(&ticket))
                span { (Text::default().of(&viewer.masks(booth, &[]).concealer().text(&title(&ticket)))) }
                a href={ "/console/tickets/" (ticket.id) } { "Open it again" }
            }
        }
    }
}

fn status(ticket: &Ticket) -> Markup {
    let (tone, word) = match ticket.status {
        Status::Pending if ticket.reviewers_needed > 1 => {
            let tally = format!("{} of {} approvals", ticket.reviews.len(), ticket.reviewers_needed);
            return html::pill(Tone::Warn, &tally);
        }
        Status::Pending => (Tone::Warn, "Waiting"),
        _ if List::of(ticket) != List::Held => (Tone::Quiet, "Closed"),
        Status::Approved => (Tone::Good, "Approved"),
        Status::Used => (Tone::Good, "Approved and used"),
        Status::Denied => (Tone::Bad, "Refused"),
        Status::Expired => (Tone::Quiet, "Expired"),
        Status::Superseded => (Tone::Quiet, "Superseded"),
    };
    html::pill(tone, word)
}

/// What is to be approved is always shown whole.
fn request(ticket: &Ticket, held: &Turn, text: Text<'_>) -> Markup {
    let heading = match ticket.kind {
        TicketKind::Call => "What the agent wants to run",
        TicketKind::Result => "What the agent would see",
        TicketKind::Reply => "What the agent would say",
        TicketKind::ToolDefinition => "What the tool was, and is now",
        _ => "What the user wrote",
    };
    let arguments = |arguments: &Value| {
        html! {
            @if arguments.as_object().is_some_and(|members| members.is_empty()) { p.muted { "It has no arguments." } }
            @else { div.request { (text.value(arguments)) } }
        }
    };
    html::card(
        heading,
        html! {
            @match (&ticket.edited_arguments, &ticket.arguments) {
                (Some(edited), sent) => {
                    p { (html::pill(Tone::Accent, "As a reviewer edited it")) }
                    (arguments(edited))
                    details { summary { "As the agent sent it" } (arguments(sent.as_ref().unwrap_or(&Value::Null))) }
                },
                (None, Some(sent)) => (arguments(sent)),
                (None, None) => div.request { (held.said(text, usize::MAX)) },
            }
            (held.grounds_given(text))
            @if let Some(due) = ticket.due_at {
                p.muted {
                    "It must be answered by " (html::time(due)) ". " code { "toolbooth audit export --subject S" }
                    " lists what the log holds of a person, and " code { "toolbooth audit erase --subject S" } " erases it."
                }
            }
        },
    )
}

fn reviews(ticket: &Ticket) -> Markup {
    let (approved, refused) = answer::words(ticket.kind).done;
    html! {
        @if !ticket.reviews.is_empty() {
            (html::card("Answers", html! {
                @for review in &ticket.reviews {
                    p {
                        strong { (visible(&review.reviewer)) } " " (if review.approved { approved } else { refused }) " "
                        (layout::relative(review.time))
                        @if let Some(note) = &review.note { ": " (Text::default().of(note)) }
                    }
                }
            }))
        }
    }
}
