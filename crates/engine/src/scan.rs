//! The detectors over a text that belongs to no session.

use serde::Serialize;
use toolbooth_detect::dsr;
use toolbooth_detect::injection;
pub use toolbooth_detect::injection::Channel;

use crate::gates::mask::Detector;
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
    /// The kind of data-subject request that it is.
    pub dsr: Option<dsr::Kind>,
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
    /// Scans `text`. A policy adds its own types and its level of screening, unless that is `off`.
    pub fn of(text: &str, channel: Channel, only: Option<Only>, policy: Option<&Policy>) -> Self {
        let runs = |detector| only.is_none_or(|only| only == detector);
        let mut scan = Self::default();
        if runs(Only::Injection) {
            let level = policy.map(|policy| policy.written.screening).filter(|level: &Screening| level.is_on());
            let threshold = level.unwrap_or_default().threshold(RiskLevel::Low).unwrap_or_default();
            let screening = injection::screen(text, channel);
            let mut offset = code_points(text);
            (scan.injection_detected, scan.confidence) = (screening.confidence >= threshold, screening.confidence);
            for finding in screening.findings.into_iter().filter(|finding| finding.confidence >= threshold) {
                let (start, end) = (offset(finding.range.start), offset(finding.range.end));
                scan.injections.push(Injection { category: finding.category, confidence: finding.confidence, path: String::new(), start, end });
            }
        }
        if runs(Only::Dsr) && (channel == Channel::User || only.is_some()) {
            scan.dsr = dsr::classify(text);
        }
        if runs(Only::Pii) {
            let detector = Detector::new(policy.map_or(&[], |policy| &policy.written.privacy.types), |_, _| true);
            let mut offset = code_points(text);
            let found = detector.find(None, text).into_iter();
            scan.pii = found.map(|(range, kind)| PersonalData { start: offset(range.start), end: offset(range.end), kind }).collect();
        }
        scan
    }

    /// Whether nothing was found.
    pub fn is_clean(&self) -> bool {
        !self.injection_detected && self.dsr.is_none() && self.pii.is_empty()
    }
}

/// Turns rising byte offsets into code points, reading the text once.
fn code_points(text: &str) -> impl FnMut(usize) -> usize {
    let (mut bytes, mut points) = (0, 0);
    move |offset| {
        points += text.get(bytes..offset).map_or(0, |passed| passed.chars().count());
        bytes = offset;
        points
    }
}
