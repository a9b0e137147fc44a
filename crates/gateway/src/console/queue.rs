//! The lists of what waits for a person, and their live changes.

use std::time::Duration;

use maud::{Markup, html};
use toolbooth::review::{Ticket, TicketKind};
use toolbooth::{AuditResult, Booth};

use super::access::Viewer;
use super::layout::{self, Page, Section};
use super::{Problem, address, reasons, ticket};
use crate::html::{self, Text, visible};
use crate::masks::Masks;

const MOST_ROWS: usize = 200;
/// Shorter than the idle time that proxies commonly allow.
const PATIENCE: Duration = Duration::from_secs(25);

/// Tickets that only inform have lists of their own, so that a flood of them buries no held call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum List {
    Held,
    Flagged,
    Privacy,
}

const LISTS: [(List, &str, &str); 3] =
    [(List::Held, "", "Held"), (List::Flagged, "flagged", "Flagged"), (List::Privacy, "privacy", "Privacy")];

/// One list, and the size of each.
pub(super) struct Queue {
    list: List,
    /// Oldest first.
    pub(super) tickets: Vec<Ticket>,
    counts: [usize; 3],
}

impl List {
    pub(super) fn of(ticket: &Ticket) -> Self {
        match ticket.kind {
            TicketKind::Injection => Self::Flagged,
            TicketKind::DataSubjectRequest => Self::Privacy,
            _ => Self::Held,
        }
    }

    pub(super) fn word(self) -> &'static str {
        LISTS.into_iter().find(|(list, ..)| *list == self).map_or("", |(_, word, _)| word)
    }

    fn named(word: &str) -> Self {
        LISTS.into_iter().find(|(_, known, _)| *known == word).map_or(Self::Held, |(list, ..)| list)
    }
}

/// A list, with its oldest ticket open beside it where there is room.
pub(super) async fn page(viewer: Viewer) -> Result<Page, Problem> {
    viewer
        .work(|viewer, booth| {
            let queue = Queue::load(booth, List::named(viewer.query.get("list")))?;
            let first = queue.tickets.first();
            let detail = match first {
                Some(first) => ticket::detail(viewer, booth, first.clone(), None)?,
                None => html! {
                    div.card.empty #content {
                        h1 { "No ticket is open" }
                        p.muted { "New tickets appear in the list as they come. Choose one, or press " kbd { "j" } "." }
                    }
                },
            };
            Ok(queue.beside(viewer, booth, first, "list", detail))
        })
        .await
}

/// The list, once it differs from the `version` that the page has, or after a while.
pub(super) async fn changes(viewer: Viewer) -> Result<Page, Problem> {
    let render = |viewer: &Viewer, booth: &Booth| -> Result<_, Problem> {
        let queue = Queue::load(booth, List::named(viewer.query.get("list")))?;
        let open = viewer.query.given("open").map(|id| booth.store().ticket(&id)).transpose()?;
        Ok((queue.version(open.as_ref()), queue.render(viewer, booth, open.as_ref())))
    };
    let mut changes = viewer.service.ticket_changes();
    changes.mark_unchanged();
    let (version, mut list) = viewer.work(render).await?;
    if version == viewer.query.get("version") {
        let change = tokio::time::timeout(PATIENCE, changes.changed());
        if let Some(Ok(_)) = viewer.service.stopping().run_until_cancelled(change).await {
            viewer.confirm().await?;
            list = viewer.work(render).await?.1;
        }
    }
    Ok(axum::response::Html(list.into_string()))
}

impl Queue {
    pub(super) fn load(booth: &Booth, list: List) -> Result<Self, Problem> {
        let mut tickets = booth.store().tickets(true)?;
        let counts = LISTS.map(|(list, ..)| tickets.iter().filter(|ticket| List::of(ticket) == list).count());
        tickets.retain(|ticket| List::of(ticket) == list);
        Ok(Self { list, tickets, counts })
    }

    /// The page of this list and `detail`. A phone shows only the one that `front` names.
    pub(super) fn beside(
        &self,
        viewer: &Viewer,
        booth: &Booth,
        open: Option<&Ticket>,
        front: &str,
        detail: Markup,
    ) -> Page {
        layout::page(
            viewer,
            Section::Queue,
            "Queue",
            html! {
                div.split data-front=(front) {
                (ticket::answered(viewer, booth))
                    (self.render(viewer, booth, open))
                    div.detail.stack { (detail) }
                }
            },
        )
    }

    fn render(&self, viewer: &Viewer, booth: &Booth, open: Option<&Ticket>) -> Markup {
        let masks = viewer.masks(booth, &[]);
        let open_id = open.map_or("", |open| &open.id);
        let changes = address("/console/changes", &[("list", self.list.word()), ("open", open_id)]);
        let more = self.tickets.len().saturating_sub(MOST_ROWS);
        html! {
            nav.queue #queue aria-label="Tickets" data-changes=(changes) data-version=(self.version(open))
                data-open=(open.map(state).unwrap_or_default()) data-waiting=(self.counts.iter().sum::<usize>()) {
                h1.unspoken.narrow-only { "Queue" }
                div.tabs {
                    @for ((list, word, name), count) in LISTS.into_iter().zip(self.counts) {
                        a href=(address("/console", &[("list", word)])) aria-current=[(list == self.list).then_some("true")] {
                            (name) " " b data-part=(name) { (html::count(count as u64)) }
                        }
                    }
                }
                ol.rows {
                    @for ticket in self.tickets.iter().take(MOST_ROWS) { (row(ticket, &masks, ticket.id == open_id)) }
                }
                p.status {
                    span data-part="more" { @if more > 0 { (html::count(more as u64)) " more wait behind these" } }
                    span #connection role="status" {}
                }
            }
        }
    }

    fn version(&self, open: Option<&Ticket>) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{:?}", self.counts).as_bytes());
        for ticket in self.tickets.iter().take(MOST_ROWS).chain(open) {
            hasher.update(ticket.id.as_bytes()).update(state(ticket).as_bytes());
        }
        hasher.finalize().to_hex().chars().take(16).collect()
    }
}

/// It changes with each answer.
fn state(ticket: &Ticket) -> String {
    format!("{} {}", ticket.status, ticket.reviews.last().map_or(0, |review| review.time.as_microsecond()))
}

/// A row has nothing that the agent wrote: masking that takes the whole session.
fn row(ticket: &Ticket, masks: &Masks, is_open: bool) -> Markup {
    let text = |text: &str| Text::default().of(&masks.concealer().text(text));
    let mut checks = ticket.rule_audit.iter().flat_map(|audit| &audit.rules_checked);
    let why = checks
        .find(|check| check.result == AuditResult::Fail && !check.rule_description.is_empty())
        .map_or_else(|| reasons::title(ticket.reason_code), |check| check.rule_description.clone());
    html! {
        li id=(ticket.id) {
            a href={ "/console/tickets/" (ticket.id) } aria-current=[is_open.then_some("true")] {
                strong { (text(&ticket::title(ticket))) }
                (layout::relative(ticket.created_at))
                span.why { (visible(&why)) }
                span.who { (text(&ticket.principal)) }
                span.tally {
                    @if ticket.reviewers_needed > 1 { (ticket.reviews.len()) " of " (ticket.reviewers_needed) " approvals" }
                    @if let Some(due) = ticket.due_at { "due " (layout::relative(due)) }
                }
            }
        }
    }
}
