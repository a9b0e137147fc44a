//! Answering a ticket. An answer counts only for the ticket, and the arguments, that its page showed.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use jiff::SignedDuration;
use maud::{Markup, html};
use serde_json::{Value, json};
use toolbooth::review::{Reuse, Status, Ticket, TicketKind, check_reviewer};
use toolbooth::store::List;
use toolbooth::{Answer, Booth};

use super::access::{Fields, Posted, Viewer};
use super::edit::{self, Attempt};
use super::queue::{self, Queue};
use super::ticket::{self, Opened};
use super::{Problem, address, layout};
use crate::serve::Permission;

const MAX_NOTE_CHARACTERS: usize = 2000;

/// What the two answers are called: on their buttons, and once they are given.
pub(super) struct Words {
    buttons: (&'static str, &'static str),
    pub(super) done: (&'static str, &'static str),
}

pub(super) fn words(kind: TicketKind) -> Words {
    let (buttons, done) = match kind {
        TicketKind::Injection => {
            (("False alarm", "An attack"), ("called it a false alarm", "called it an attack"))
        }
        TicketKind::DataSubjectRequest => (("Handled", "Not a request"), ("handled it", "dismissed it")),
        _ => (("Approve", "Refuse"), ("approved", "refused")),
    };
    Words { buttons, done }
}

pub(super) fn may_edit(viewer: &Viewer, ticket: &Ticket) -> bool {
    ticket.kind == TicketKind::Call
        && ticket.status == Status::Pending
        && arguments(ticket).is_some()
        && obstacle(viewer, ticket).is_none()
}

/// The arguments that an approval would now be for.
pub(super) fn arguments(ticket: &Ticket) -> Option<&Value> {
    ticket.edited_arguments.as_ref().or(ticket.arguments.as_ref())
}

/// The buttons under a ticket.
pub(super) fn bar(viewer: &Viewer, ticket: &Ticket) -> Markup {
    let (approve, refuse) = words(ticket.kind).buttons;
    let is_held = List::of(ticket) == List::Held && ticket.kind != TicketKind::ToolDefinition;
    let can_take_back = ticket.status == Status::Approved && is_held;
    let is_open = ticket.status == Status::Pending || can_take_back;
    let reuses = [("", "This once"), ("hour", "For an hour"), ("session", "For the session")];
    html! {
        @if let Some(obstacle) = obstacle(viewer, ticket).filter(|_| is_open) { p.bar.muted { (obstacle) } }
        @else if is_open {
            form.bar method="post" action={ "/console/tickets/" (ticket.id) "/answer" } data-answers {
                (hidden_fields(viewer, ticket))
                div.buttons {
                    @if can_take_back {
                        button.danger name="answer" value="refuse" data-key="r" { "Take the approval back" (layout::key("R")) }
                    } @else {
                        @if has_approved(viewer, ticket) { span.muted { "You approved. It needs someone else too." } }
                        @else { button.primary name="answer" value="approve" data-key="a" { (approve) (layout::key("A")) } }
                        @if may_edit(viewer, ticket) {
                            a.button href={ "/console/tickets/" (ticket.id) "/edit" } data-key="e" { "Edit" (layout::key("E")) }
                        }
                        button.danger name="answer" value="refuse" data-key="r" { (refuse) (layout::key("R")) }
                    }
                }
                (note_field(""))
                @if is_held && !can_take_back { label { span.unspoken { "Approve identical calls" } (layout::select("for", &reuses, "")) } }
                (stale_notice(ticket))
            }
        }
    }
}

/// The token, a seal over what the page shows, and a default button that keeps Enter in a field from answering.
pub(super) fn hidden_fields(viewer: &Viewer, ticket: &Ticket) -> Markup {
    html! { (viewer.token()) input type="hidden" name="seen" value=(seen(viewer, ticket)); button hidden disabled {} }
}

pub(super) fn note_field(note: &str) -> Markup {
    html! {
        input.note name="note" value=(note) aria-label="Note" placeholder="Add a note" autocomplete="off"
            maxlength=(MAX_NOTE_CHARACTERS) data-key="n";
    }
}

pub(super) fn note(form: &Fields) -> Result<Option<String>, Problem> {
    if form.get("note").chars().count() > MAX_NOTE_CHARACTERS {
        let message = format!("A note can have at most {MAX_NOTE_CHARACTERS} characters.");
        return Err(Problem::new(StatusCode::BAD_REQUEST, message));
    }
    Ok(form.given("note"))
}

/// The script lays this over the buttons, and so moves nothing.
pub(super) fn stale_notice(ticket: &Ticket) -> Markup {
    html! {
        p.stale role="alert" hidden {
            "This ticket has changed since you opened it. " a href={ "/console/tickets/" (ticket.id) } { "See how it stands" }
        }
    }
}

pub(super) async fn answer(
    Path(id): Path<String>,
    Posted(viewer, form): Posted,
) -> Result<Redirect, Problem> {
    viewer.require(Permission::Review)?;
    viewer
        .work(move |viewer, booth| {
            let ticket = as_seen(viewer, booth, &id, &form)?;
            let name = &viewer.identity.name;
            let reuse = match form.get("for") {
                "hour" => Reuse::For(SignedDuration::from_hours(1)),
                "session" => Reuse::Session,
                _ => Reuse::Once,
            };
            let answer = match form.get("answer") {
                // Naming the arguments keeps an edit that lands just now from riding on this approval.
                "approve" => {
                    Answer { arguments: arguments(&ticket).cloned(), reuse, ..Answer::approve(name) }
                }
                "refuse" => Answer::deny(name),
                _ => {
                    return Err(Problem::new(
                        StatusCode::BAD_REQUEST,
                        "The answer is either approve or refuse.",
                    ));
                }
            };
            give(viewer, booth, &ticket, Answer { note: note(&form)?, ..answer })
        })
        .await
}

pub(super) async fn edit(Path(id): Path<String>, Posted(viewer, form): Posted) -> Result<Response, Problem> {
    viewer.require(Permission::Review)?;
    viewer
        .work(move |viewer, booth| {
            let Opened { ticket, sight, .. } =
                Opened::new(viewer, booth, as_seen(viewer, booth, &id, &form)?)?;
            match edit::read(&ticket, &sight.masks, &form) {
                Ok(edited) => {
                    let approval = Answer::approve(&viewer.identity.name);
                    let answer = Answer { arguments: Some(edited), note: note(&form)?, ..approval };
                    Ok(give(viewer, booth, &ticket, answer)?.into_response())
                }
                Err(problem) => {
                    let page =
                        ticket::render(viewer, booth, &id, Some(&Attempt { form, problem: Some(problem) }))?;
                    Ok((StatusCode::UNPROCESSABLE_ENTITY, page).into_response())
                }
            }
        })
        .await
}

fn as_seen(viewer: &Viewer, booth: &Booth, id: &str, form: &Fields) -> Result<Ticket, Problem> {
    let ticket = booth.store().ticket(id)?;
    let message =
        "This ticket was answered, edited or closed after you opened it, so your answer was not taken.";
    let is_same = form.get("seen") == seen(viewer, &ticket);
    is_same.then_some(ticket).ok_or_else(|| Problem::new(StatusCode::CONFLICT, message))
}

fn seen(viewer: &Viewer, ticket: &Ticket) -> String {
    viewer.seal(&json!(["seen", ticket.id, ticket.status, arguments(ticket)]).to_string()).to_string()
}

/// Records the answer, and goes on to the next ticket that the viewer can answer.
fn give(viewer: &Viewer, booth: &Booth, ticket: &Ticket, answer: Answer) -> Result<Redirect, Problem> {
    booth.store().answer(&ticket.id, answer)?;
    let list = List::of(ticket);
    // The answer stands even if the queue cannot be read just now.
    let waiting = Queue::load(booth, list).map(|queue| queue.tickets).unwrap_or_default();
    let open = waiting.iter().filter(|next| obstacle(viewer, next).is_none() && !has_approved(viewer, next));
    let answered = ("answered", ticket.id.as_str());
    Ok(Redirect::to(&match open.min_by_key(|next| (next.created_at < ticket.created_at, next.created_at)) {
        Some(next) => address(&format!("/console/tickets/{}", next.id), &[answered]),
        None => address("/console", &[("list", queue::word(list)), answered]),
    }))
}

fn obstacle(viewer: &Viewer, ticket: &Ticket) -> Option<String> {
    if !viewer.may(Permission::Review) {
        return Some("You can read this ticket. Answering it takes the scope reviewer or admin.".to_owned());
    }
    check_reviewer(&viewer.identity.name, &ticket.principal)
        .err()
        .map(|refusal| layout::as_sentence(&refusal.to_string()))
}

fn has_approved(viewer: &Viewer, ticket: &Ticket) -> bool {
    ticket.reviews.iter().any(|review| check_reviewer(&viewer.identity.name, &review.reviewer).is_err())
}
