//! The periodic review: a random draw of held and denied decisions, each marked right or wrong, and the rates.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Redirect;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use toolbooth_workbench::sample::{self, Draw, Mark, Rates};

use super::access::{Fields, Posted, Viewer};
use super::layout::{self, Page, Section};
use super::{Problem, address, answer, record};
use crate::html::{self, Text, Tone, visible};
use crate::serve::Permission;

const PERIODS: [(&str, &str); 4] =
    [("7", "Last week"), ("1", "Last day"), ("30", "Last month"), ("365", "Last year")];
const SIZES: [(&str, &str); 3] = [("10", "10"), ("20", "20"), ("50", "50")];

pub(super) async fn page(viewer: Viewer) -> Result<Page, Problem> {
    viewer.require(Permission::ReadAudit)?;
    viewer
        .work(|viewer, booth| {
            let query = &viewer.query;
            let mut rates = sample::rates(booth.store(), Some(since(query)))?;
            let masks = viewer.masks(booth, &[]);
            rates.advice.iter_mut().for_each(|advice| *advice = masks.concealer().text(advice));
            let about = html! { "Check a random draw of held and denied decisions, to learn which rules stop the wrong things." };
            Ok(layout::page(viewer, Section::Sample, "Sample", html! {
                (layout::heading(html! { "Sample" }, about, html! {}))
                @match query.get("drawn") {
                    "none" => (layout::notice(Tone::Quiet, html! { "This period has no held or denied decision left to mark." })),
                    "done" => (layout::notice(Tone::Good, html! { "That was the last of the sample." })),
                    _ => {},
                }
                form.fields action="/console/sample/draw" {
                    label { "Period" (layout::select("days", &PERIODS, query.get("days"))) }
                    label { "Decisions" (layout::select("size", &SIZES, "")) }
                    button.primary { "Draw a sample" }
                    button formaction="/console/sample" { "Show its rates" }
                }
                (render(&rates))
            }))
        })
        .await
}

/// The draw travels in the address, so that it is made once and needs no state.
pub(super) async fn draw(viewer: Viewer) -> Result<Redirect, Problem> {
    viewer.require(Permission::ReadAudit)?;
    viewer
        .work(|viewer, booth| {
            let query = &viewer.query;
            let size = query.get("size").parse().unwrap_or(10_usize).clamp(1, 50);
            let seed = Timestamp::now().as_microsecond().unsigned_abs();
            let drawn = sample::draw(booth.store(), &Draw { size, since: Some(since(query)), seed })?;
            let ids: Vec<&str> = drawn.iter().map(|drawn| drawn.id.as_str()).collect();
            let end = if ids.is_empty() { "none" } else { "done" };
            Ok(Redirect::to(&next(&ids.join("."), &ids.len().to_string(), query.get("days"), end)))
        })
        .await
}

pub(super) async fn decision(viewer: Viewer, Path(id): Path<String>) -> Result<Page, Problem> {
    viewer.require(Permission::ReadAudit)?;
    viewer
        .work(move |viewer, booth| {
            let query = &viewer.query;
            let left = query.get("rest").split_terminator('.').count();
            let size = query.get("of").parse().unwrap_or(1_usize).max(left + 1);
            Ok(layout::page(viewer, Section::Sample, "Sample", html! {
                div.stack.narrow {
                    label.progress { "Decision " (size - left) " of " (size) progress max=(size) value=(size - left - 1) {} }
                    (record::detail(viewer, booth, &id)?)
                    form.bar method="post" action=(viewer.address) data-answers {
                        (viewer.token())
                        button hidden disabled {}
                        div.buttons {
                            button.primary name="mark" value="right" data-key="a" { "Right to stop it" (layout::key("A")) }
                            button.danger name="mark" value="wrong" data-key="r" { "Wrong" (layout::key("R")) }
                            a.button href=(after(query)) { "Skip" }
                        }
                        (answer::note_field(""))
                    }
                }
            }))
        })
        .await
}

pub(super) async fn mark(Path(id): Path<String>, Posted(viewer, form): Posted) -> Result<Redirect, Problem> {
    viewer.require(Permission::ReadAudit)?;
    let is_right = match form.get("mark") {
        "right" => true,
        "wrong" => false,
        _ => return Err(Problem::new(StatusCode::BAD_REQUEST, "The mark is either right or wrong.")),
    };
    let mark = Mark { is_right, reviewer: viewer.identity.name.clone(), note: answer::note(&form)? };
    viewer.work(move |_, booth| Ok(sample::mark(booth.store(), &id, &mark)?)).await?;
    Ok(Redirect::to(&after(&viewer.query)))
}

fn after(query: &Fields) -> String {
    next(query.get("rest"), query.get("of"), query.get("days"), "done")
}

/// The page of the first of `ids`, or the rates with the notice `end`.
fn next(ids: &str, size: &str, days: &str, end: &str) -> String {
    let (first, rest) = ids.split_once('.').unwrap_or((ids, ""));
    if first.is_empty() || !first.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return address("/console/sample", &[("days", days), ("drawn", end)]);
    }
    address(&format!("/console/sample/{first}"), &[("days", days), ("of", size), ("rest", rest)])
}

fn since(query: &Fields) -> Timestamp {
    let days: u16 = query.get("days").parse().unwrap_or(7);
    crate::from_now(SignedDuration::from_hours(-24 * i64::from(days)))
}

fn render(rates: &Rates) -> Markup {
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let rows = html! {
        @for rate in &rates.by_rule {
            tr {
                th scope="row" { code { (visible(&rate.rule)) } }
                td { (html::count(rate.stopped)) }
                td { (html::count(rate.marked)) }
                td { (html::count(rate.wrong)) }
                td {
                    @if rate.marked > 0 {
                        (percent(rate.wrong_rate)) " " span.muted { "(" (percent(rate.interval.0)) " to " (percent(rate.interval.1)) ")" }
                    } @else { span.muted { "–" } }
                }
            }
        }
    };
    html! {
        @if !rates.advice.is_empty() {
            (html::card("What the marks suggest", html! { @for advice in &rates.advice { p { (Text::default().sentence(advice)) } } }))
        }
        (html::card("Rates by rule", html! {
            @if rates.by_rule.is_empty() { p.muted { "Nothing has been marked in this period." } }
            @else { (html::table("Rates by rule", &["Rule or reason", "Stopped", "Marked", "Wrong", "Share wrong (95% interval)"], rows)) }
        }))
    }
}
