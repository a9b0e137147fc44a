//! Revealing masked values: to a cleared person, for one record and its session, for a while, and on the record.

use axum::http::StatusCode;
use axum::response::Redirect;
use jiff::SignedDuration;
use maud::{Markup, html};
use toolbooth::store::Keep;
use toolbooth::{Booth, Level};

use super::access::{Posted, Viewer};
use super::{Problem, back_to, layout};
use crate::masks::{self, Masks};

const DOCUMENTS: &str = "console-reveal";
const LIFETIME: SignedDuration = SignedDuration::from_mins(5);

/// What a viewer sees of the pages about one record.
pub(super) struct Sight<'a> {
    pub(super) masks: Masks,
    viewer: &'a Viewer,
    record: String,
    clearance: Vec<Level>,
    is_revealed: bool,
}

impl<'a> Sight<'a> {
    pub(super) fn of(viewer: &'a Viewer, booth: &Booth, record: &str) -> Result<Self, Problem> {
        let clearance = masks::clearance(booth.policy(), &viewer.identity);
        let mut visible: Vec<Level> =
            booth.store().document(DOCUMENTS, &key(viewer, record))?.unwrap_or_default();
        // The policy may have changed since.
        visible.retain(|level| clearance.contains(level));
        let masks = viewer.masks(booth, &visible);
        Ok(Self { masks, viewer, record: record.to_owned(), clearance, is_revealed: !visible.is_empty() })
    }

    /// The button that reveals or masks again, where `shown` gives it anything to do. It leads `back`.
    pub(super) fn control(&self, shown: &Markup, back: &str) -> Markup {
        let has_masks = shown.0.contains("<span class=\"mask\"");
        let action = if self.is_revealed { "/console/mask" } else { "/console/reveal" };
        html! {
            @if has_masks && self.clearance.is_empty() {
                p.reveal.muted { "Your role is not cleared to reveal masked values." }
            } @else if has_masks || self.is_revealed {
                form.reveal method="post" action=(action) {
                    (self.viewer.token())
                    input type="hidden" name="record" value=(self.record);
                    input type="hidden" name="back" value=(back);
                    button data-key="v" { @if self.is_revealed { "Mask again" } @else { "Reveal" } (layout::key("V")) }
                    small.muted {
                        @if !self.is_revealed { "Goes on the record" }
                        @else if has_masks { "The rest is above your clearance" }
                        @else { "Revealed, on the record" }
                    }
                }
            }
        }
    }
}

pub(super) async fn reveal(Posted(viewer, form): Posted) -> Result<Redirect, Problem> {
    let back = back_to(form.get("back"));
    viewer
        .work(move |viewer, booth| {
            let levels = masks::clearance(booth.policy(), &viewer.identity);
            if levels.is_empty() {
                return Err(Problem::new(
                    StatusCode::FORBIDDEN,
                    "Your role is not cleared for personal data.",
                ));
            }
            let record = booth.store().record(form.get("record"))?.0.header.id;
            // One transaction, so that nothing is revealed unless that is recorded.
            Ok(booth.store().edit(|edit| {
                edit.log(masks::reveal(&viewer.identity, &levels, Some(&record)))?;
                edit.put(DOCUMENTS, &key(viewer, &record), &levels, &Keep::until(crate::from_now(LIFETIME)))
            })?)
        })
        .await?;
    Ok(back)
}

pub(super) async fn mask(Posted(viewer, form): Posted) -> Result<Redirect, Problem> {
    let (back, key) = (back_to(form.get("back")), key(&viewer, form.get("record")));
    viewer.work(move |_, booth| Ok(booth.store().delete_document(DOCUMENTS, &key)?)).await?;
    Ok(back)
}

fn key(viewer: &Viewer, record: &str) -> String {
    viewer.seal(&format!("reveal/{record}")).to_string()
}
