//! Whether the log verifies. That reads every record, so it runs apart from requests, and its answer is kept.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{Html, Redirect};
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use parking_lot::{Mutex, MutexGuard};
use toolbooth::store::{Error, Verified};

use super::access::{Posted, Viewer};
use super::layout::{self, Page};
use super::{Console, Problem};
use crate::html::{self, Tone, visible};
use crate::serve::{Permission, Service};

/// An older answer is renewed when someone looks.
const FRESH_FOR: SignedDuration = SignedDuration::from_hours(1);

#[derive(Default)]
pub(super) struct Verification(Mutex<Progress>);

#[derive(Default)]
struct Progress {
    is_running: bool,
    last: Option<(Timestamp, Result<Verified, Error>)>,
}

pub(super) async fn state(State(console): State<Console>, viewer: Viewer) -> Result<Page, Problem> {
    viewer.require(Permission::ReadAudit)?;
    Ok(Html(console.verification.render(&viewer).into_string()))
}

pub(super) async fn start(
    State(console): State<Console>,
    Posted(viewer, _): Posted,
) -> Result<Redirect, Problem> {
    viewer.require(Permission::ReadAudit)?;
    console.verification.start(&console.service);
    Ok(Redirect::to("/console/audit"))
}

impl Verification {
    pub(super) fn render(self: &Arc<Self>, viewer: &Viewer) -> Markup {
        let is_stale = |(time, _): &(Timestamp, _)| Timestamp::now().duration_since(*time) > FRESH_FOR;
        if self.progress().last.as_ref().is_none_or(is_stale) {
            self.start(&viewer.service);
        }
        let progress = self.progress();
        html! {
            form.verification #verification method="post" action="/console/verification" data-running[progress.is_running] {
                (viewer.token())
                p role="status" {
                    @match &progress.last {
                        Some((_, Err(cause))) if cause.is_tampering() => {
                            (html::pill(Tone::Bad, "The log does not verify")) " " (visible(&cause.to_string()))
                        },
                        Some((time, Err(_))) if !progress.is_running => {
                            (html::pill(Tone::Warn, "The log could not be read")) " " span.muted { (layout::relative(*time)) }
                        },
                        Some((time, Ok(verified))) if !progress.is_running => {
                            (html::pill(Tone::Good, "The log verifies")) " "
                            span.muted { (summary(verified)) ", checked " (layout::relative(*time)) }
                        },
                        _ => (html::pill(Tone::Quiet, "Verifying the log…")),
                    }
                }
                button disabled[progress.is_running] { "Verify now" }
            }
        }
    }

    /// It has a thread of its own, since shutdown waits for the runtime's.
    fn start(self: &Arc<Self>, service: &Service) {
        if std::mem::replace(&mut self.progress().is_running, true) {
            return;
        }
        let (shared, booth) = (self.clone(), service.booth());
        let verify = move || shared.finish(booth.store().verify());
        if let Err(cause) = std::thread::Builder::new().name("verify".to_owned()).spawn(verify) {
            self.finish(Err(cause.into()));
        }
    }

    fn finish(&self, outcome: Result<Verified, Error>) {
        if let Err(cause) = &outcome {
            tracing::error!(%cause, "the log was not verified");
        }
        *self.progress() = Progress { is_running: false, last: Some((Timestamp::now(), outcome)) };
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.0.lock()
    }
}

fn summary(verified: &Verified) -> String {
    let notable = [
        (verified.erasures, "erasures"),
        (verified.missed_verdicts, "denials during outages"),
        (verified.recoveries, "recoveries from a backup"),
    ];
    let notable =
        notable.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {what}: {count}"));
    format!("{} records{}", html::count(verified.records), notable.collect::<String>())
}
