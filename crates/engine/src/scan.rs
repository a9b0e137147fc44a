//! The detectors over a text that belongs to no session.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use toolbooth_detect::dsr;
use toolbooth_detect::injection;
pub use toolbooth_detect::injection::Channel;

use crate::content::walk::{self, LeafKind};
use crate::gates::mask::{self, Detector};
use crate::gates::screen;
use crate::policy::Role;
use crate::policy::scalars::Screening;
use crate::{Injection, Policy, RiskLevel};

words! {
    /// One of the three detectors.
    pub Only { Injection = "injection", Pii = "pii", Dsr = "dsr" }
}

/// What was found in a text. Offsets are in code points.
#[derive(Debug, Default, Serialize)]
pub struct Scan {
    /// Whether screening flags it.
    pub injection_detected: bool,
    /// How likely screening holds an injection to be.
    pub confidence: f32,
    /// The flagged passages.
    pub injections: Vec<Injection>,
    /// Whether it is a data-subject request.
    pub dsr: bool,
    /// Of which kind.
    pub dsr_kind: Option<dsr::Kind>,
    /// The personal data in it.
    pub pii: Vec<PersonalData>,
}

/// A personal value in a text.
#[derive(Debug, Serialize)]
pub struct PersonalData {
    /// Where it starts.
    pub start: usize,
    /// Where it ends.
    pub end: usize,
    /// What it is.
    #[serde(rename = "type")]
    pub kind: String,
}

impl Scan {
    /// Scans `text`. A policy adds its own types, its classifier and its level of screening, unless that is
    /// `off`.
    ///
    /// # Errors
    /// If the classifier does not answer.
    pub fn of(
        text: &str,
        channel: Channel,
        only: Option<Only>,
        policy: Option<&Policy>,
    ) -> Result<Self, String> {
        let runs = |detector| only.is_none_or(|only| only == detector);
        let mut scan = Self::default();
        if runs(Only::Injection) {
            let level =
                policy.map(|policy| policy.written.screening).filter(|level: &Screening| level.is_on());
            let threshold = level.unwrap_or_default().threshold(RiskLevel::Low).unwrap_or_default();
            let own = || Ok(injection::screen(text, channel));
            let screening = policy.map_or_else(own, |policy| screen::text(&policy.written, text, channel))?;
            let mut offset = code_points(text);
            (scan.injection_detected, scan.confidence) =
                (screening.confidence >= threshold, screening.confidence);
            for finding in screening.findings.into_iter().filter(|finding| finding.confidence >= threshold) {
                let (start, end) = (offset(finding.range.start), offset(finding.range.end));
                scan.injections.push(Injection {
                    category: finding.category,
                    confidence: finding.confidence,
                    path: String::new(),
                    start,
                    end,
                });
            }
        }
        if runs(Only::Dsr) && (channel == Channel::User || only.is_some()) {
            scan.dsr_kind = dsr::classify(text);
            scan.dsr = scan.dsr_kind.is_some();
        }
        if runs(Only::Pii) {
            let detector =
                Detector::new(policy.map_or(&[], |policy| &policy.written.privacy.types), |_, _| true);
            let mut offset = code_points(text);
            let found = detector.find(None, text).into_iter();
            scan.pii = found
                .map(|(range, kind)| PersonalData {
                    start: offset(range.start),
                    end: offset(range.end),
                    kind,
                })
                .collect();
        }
        Ok(scan)
    }

    /// Whether nothing was found.
    pub fn is_clean(&self) -> bool {
        !self.injection_detected && !self.dsr && self.pii.is_empty()
    }
}

/// `value` with what `role` may not see, and what is flagged, taken out for good, if there is any. It is for what
/// a server says beside its results, such as progress and descriptions, which belongs to no call.
pub fn redact(policy: &Policy, role: Option<&str>, value: &Value) -> Option<Value> {
    let role = policy.written.roles.get(role).unwrap_or(Role::none());
    let detector = Detector::new(&policy.written.privacy.types, |_, level| !role.clearance.allows(level));
    let threshold = policy.written.screening.threshold(RiskLevel::Low);
    walk::rewrite(value, &mut |leaf| {
        let masks = detector.find(leaf.path.last().map(String::as_str), leaf.text).into_iter();
        let mut edits: Vec<_> =
            masks.map(|(range, label)| (range, format!("[{}]", label.to_uppercase()))).collect();
        if matches!(leaf.kind, LeafKind::Number | LeafKind::Truth) {
            return edits.pop().map(|_| (0..leaf.text.len(), "null".to_owned())).into_iter().collect();
        }
        let findings = threshold.into_iter().flat_map(|least| {
            screen::leaf(leaf, Channel::ToolDescription)
                .into_iter()
                .filter(move |finding| finding.confidence >= least)
        });
        edits.extend(findings.map(|finding| (finding.range, screen::CUT_NOTICE.to_owned())));
        mask::merged(edits)
    })
}

/// Values to look for, as whole words in any letter case.
#[derive(Debug, Default)]
pub struct Mentions(BTreeSet<String>);

impl Mentions {
    /// An identifier, unless it is so short or plain that it would turn up by chance, like `7` or `ana`.
    pub fn of_identifier(identifier: &str) -> Self {
        let identifier = identifier.trim();
        let is_distinctive =
            identifier.contains('@') || identifier.len() >= 7 && !identifier.chars().all(char::is_alphabetic);
        Self(is_distinctive.then(|| identifier.to_lowercase()).into_iter().collect())
    }

    /// Adds the personal data that the detector finds in `value`.
    pub fn add_personal_data(&mut self, value: &Value) {
        let detector = Detector::new(&[], |_, _| true);
        walk::read(value, |leaf| {
            let found = detector.find(leaf.path.last().map(String::as_str), leaf.text).into_iter();
            self.0.extend(found.filter_map(|(range, _)| leaf.text.get(range)).map(str::to_lowercase));
        });
    }

    /// Whether any of them stands in `value`.
    pub fn occur_in(&self, value: &Value) -> bool {
        let mut is_found = false;
        if !self.0.is_empty() {
            walk::read(value, |leaf| {
                let text = leaf.text.to_lowercase();
                is_found |= self
                    .0
                    .iter()
                    .any(|wanted| toolbooth_detect::words::contains_whole(&text, wanted, "._-@"));
            });
        }
        is_found
    }
}

/// Turns byte offsets into code points, counting only from the one before.
fn code_points(text: &str) -> impl FnMut(usize) -> usize {
    let (mut bytes, mut points) = (0, 0);
    move |offset| {
        let between =
            text.get(bytes.min(offset)..bytes.max(offset)).map_or(0, |passed| passed.chars().count());
        points = if offset >= bytes { points + between } else { points - between };
        bytes = offset;
        points
    }
}
