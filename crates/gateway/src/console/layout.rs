//! The frame around every page, and the page that says what went wrong.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};
use toolbooth::store;

use super::access::Viewer;
use super::{address, asset_address};
use crate::html::{self, Tone, visible};
use crate::serve::{ApiError, Permission};

pub(super) type Page = Html<String>;

/// The parts of the console.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Queue,
    Audit,
    Insights,
    Sample,
    Playground,
}

const SECTIONS: [(Section, &str, &str, Permission); 5] = [
    (Section::Queue, "Queue", "/console", Permission::ReadTickets),
    (Section::Audit, "Audit", "/console/audit", Permission::ReadAudit),
    (Section::Insights, "Insights", "/console/insights", Permission::ReadAudit),
    (Section::Sample, "Sample", "/console/sample", Permission::ReadAudit),
    (Section::Playground, "Playground", "/console/playground", Permission::ReadTickets),
];

const SHORTCUTS: [(&[&str], &str); 8] = [
    (&["j", "k"], "Open the next or the previous ticket"),
    (&["a", "Enter"], "Approve, or mark as right"),
    (&["r", "Enter"], "Refuse, or mark as wrong"),
    (&["e"], "Edit the arguments"),
    (&["n"], "Write a note"),
    (&["v", "Enter"], "Reveal masked values"),
    (&["Ctrl", "Enter"], "Send the edit, or run the playground"),
    (&["Esc"], "Leave a field or a button"),
];

/// Why there is no page.
pub(super) enum Problem {
    /// Nobody is signed in. It holds the address to come back to.
    SignIn(String),
    Failed(StatusCode, String),
}

pub(super) fn page(viewer: &Viewer, section: Section, title: &str, body: Markup) -> Page {
    let identity = &viewer.identity;
    document(
        title,
        html! {
            a.skip href="#content" { "Skip to the content" }
            header.top {
                a.brand href="/console" { (brand()) }
                nav aria-label="Sections" {
                    @for (each, name, address, _) in SECTIONS.iter().filter(|(.., needed)| viewer.may(*needed)) {
                        a href=(address) aria-current=[(*each == section).then_some("page")] { (name) }
                    }
                }
                div.account {
                    button.plain.wide-only type="button" popovertarget="shortcuts" data-key="?" { "Shortcuts" }
                    span.muted { (visible(&identity.name)) }
                    form method="post" action="/console/sign-out" { (viewer.token()) button.plain { "Sign out" } }
                }
            }
            main.page { (body) }
            div #shortcuts popover role="dialog" aria-label="Keyboard shortcuts" {
                (html::card("Keyboard shortcuts", html! {
                    dl.members {
                        @for (keys, effect) in SHORTCUTS { div { dt { @for key in keys { kbd { (key) } " " } } dd { (effect) } } }
                    }
                    label.check { input #single-keys type="checkbox" checked; "Use single keys as shortcuts" }
                }))
            }
        },
    )
}

/// A small page for someone who may not be signed in.
pub(super) fn alone(title: &str, body: Markup) -> Page {
    document(
        title,
        html! { main.page.alone { p.brand { (brand()) } section.card { h1 { (title) } (body) } } },
    )
}

/// A page's title, with what goes under it and beside it.
pub(super) fn heading(title: Markup, below: Markup, beside: Markup) -> Markup {
    html! { header.heading #content tabindex="-1" { div { h1 { (title) } p.facts { (below) } } (beside) } }
}

pub(super) fn notice(tone: Tone, body: Markup) -> Markup {
    html! { div.notice.(tone.class()) role=(if tone == Tone::Bad { "alert" } else { "status" }) { (body) } }
}

/// A time, as how far it is from now. The script keeps it so.
pub(super) fn relative(time: Timestamp) -> Markup {
    let seconds = Timestamp::now().duration_since(time).as_secs_f64();
    let length = html::duration(seconds.abs());
    html! {
        time datetime=(format!("{time:.0}")) data-relative {
            @if seconds < 0.0 { "in " (length) } @else { (length) " ago" }
        }
    }
}

/// The key that goes with a control.
pub(super) fn key(letter: &str) -> Markup {
    html! { kbd aria-hidden="true" { (letter) } }
}

/// A list to choose from, in which each option is a value and its name.
pub(super) fn select(name: &str, options: &[(&str, &str)], chosen: &str) -> Markup {
    html! { select name=(name) { @for (value, text) in options { option value=(value) selected[*value == chosen] { (text) } } } }
}

/// A field of many lines. A parser drops one line end at its start.
pub(super) fn textarea(name: &str, text: &str, least_rows: usize) -> Markup {
    let rows = text.lines().map(|line| 1 + line.len() / 90).sum::<usize>().min(20).max(least_rows);
    html! { textarea name=(name) rows=(rows) spellcheck="false" autocapitalize="off" autocomplete="off" { "\n" (text) } }
}

fn brand() -> Markup {
    html! { img src=(asset_address("icon.svg")) alt="" width="24" height="24"; "toolbooth" }
}

fn document(title: &str, body: Markup) -> Page {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · toolbooth" }
                link rel="icon" href=(asset_address("icon.svg"));
                link rel="stylesheet" href=(asset_address("style.css"));
                link rel="stylesheet" href=(asset_address("console.css"));
                script type="module" blocking="render" src=(asset_address("console.js")) {}
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

impl Problem {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::Failed(status, message.into())
    }

    pub(super) fn no_page() -> Self {
        Self::new(StatusCode::NOT_FOUND, "There is no such page.")
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        Self::new(error.status, as_sentence(&error.message))
    }
}

impl From<store::Error> for Problem {
    fn from(error: store::Error) -> Self {
        ApiError::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        match self {
            Self::SignIn(next) => {
                let next = if next == "/console" { "" } else { &next };
                Redirect::to(&address("/console/sign-in", &[("next", next)])).into_response()
            }
            Self::Failed(status, message) => {
                let body = html! { p { (visible(&message)) } a href="/console" { "Back to the queue" } };
                (status, alone(status.canonical_reason().unwrap_or("Error"), body)).into_response()
            }
        }
    }
}

/// One of the library's messages, with a capital and a full stop.
pub(super) fn as_sentence(message: &str) -> String {
    format!("{}.", capitalized(message.trim_end_matches('.')))
}

pub(super) fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
