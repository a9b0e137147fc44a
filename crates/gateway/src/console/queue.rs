//! The lists of what waits for a person, and their live changes.

use std::time::Duration;

use maud::{Markup, html};
use toolbooth::review::Ticket;
use toolbooth::store::{List, Waiting};
use toolbooth::{AuditResult, Booth};

use super::access::Viewer;
use super::layout::{self, Page, Section};
use super::{Problem, address, reasons, ticket};
use crate::html::{Text, visible};
use crate::masks::Masks;

const MOST_ROWS: usize = 200;
/// Shorter than the idle time that proxies commonly allow.
const PATIENCE: Duration = Duration::from_secs(25);

const LISTS: [(List, &str, &str); 3] =
    [(List::Held, "", "Held"), (List::Flagged, "flagged", "Flagged"), (List::Privacy, "privacy", "Privacy")];

/// The front of one list, and the length of each.
pub(super) struct Queue {
    list: List,
    /// Oldest first.
    pub(super) tickets: Vec<Ticket>,
    counts: [usize; 3],
}

/// The list's name in an address.
pub(super) fn word(list: List) -> &'static str {
    LISTS.into_iter().find(|(each, ..)| *each == list).map_or("", |(_, word, _)| word)
}

/// A list, with its oldest ticket open beside it where there is room.
pub(super) async fn page(viewer: Viewer) -> Result<Page, Problem> {
    viewer
        .work(|viewer, booth| {
            let queue = Queue::load(booth, asked_list(viewer))?;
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
        let queue = Queue::load(booth, asked_list(viewer))?;
        let open = viewer.query.given("open").map(|id| booth.store().ticket(&id)).transpose()?;
        Ok((queue.version(open.as_ref()), queue.render(viewer, booth, open.as_ref())))
    };
    let mut changes = viewer.service.ticket_changes();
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
        let Waiting { tickets, counts } = booth.store().waiting(list, MOST_ROWS)?;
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
        let changes = address("/console/changes", &[("list", word(self.list)), ("open", open_id)]);
        let length = List::ALL.into_iter().zip(self.counts).find(|(list, _)| *list == self.list);
        let length = length.map_or(0, |(_, count)| count);
        html! {
            nav.queue #queue aria-label="Tickets" data-changes=(changes) data-version=(self.version(open))
                data-open=(open.map(state).unwrap_or_default()) data-waiting=(counted(self.counts.iter().sum())) {
                h1.unspoken.narrow-only { "Queue" }
                div.tabs {
                    @for ((list, word, name), count) in LISTS.into_iter().zip(self.counts) {
                        a href=(address("/console", &[("list", word)])) aria-current=[(list == self.list).then_some("true")] {
                            (name) " " b data-part=(name) { (counted(count)) }
                        }
                    }
                }
                ol.rows {
                    @for ticket in &self.tickets { (row(ticket, &masks, ticket.id == open_id)) }
                }
                p.status {
                    span data-part="more" { @if length > MOST_ROWS { "The first " (MOST_ROWS) " of " (counted(length)) } }
                    span #connection role="status" {}
                }
            }
        }
    }

    fn version(&self, open: Option<&Ticket>) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{:?}", self.counts).as_bytes());
        for ticket in self.tickets.iter().chain(open) {
            hasher.update(ticket.id.as_bytes()).update(state(ticket).as_bytes());
        }
        hasher.finalize().to_hex().chars().take(16).collect()
    }
}

fn asked_list(viewer: &Viewer) -> List {
    let found = LISTS.into_iter().find(|(_, word, _)| *word == viewer.query.get("list"));
    found.map_or(List::Held, |(list, ..)| list)
}

/// Short enough for a tab.
fn counted(count: usize) -> String {
    if count < Waiting::MOST_COUNTED { count.to_string() } else { format!("{}+", Waiting::MOST_COUNTED - 1) }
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
