//! `toolbooth check --explain`, for people.

use std::io;

use toolbooth::{Decision, Verdict};

use super::{line, word};
use crate::output::Listing;

pub(crate) fn print(listing: &mut Listing, verdict: &Verdict) -> io::Result<()> {
    let rule = verdict.policy_rule_cited.as_ref().map(|rule| format!(", by {rule}")).unwrap_or_default();
    let ticket = verdict.approval_id.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
    line(listing, format!("{}: {}{rule}{ticket}", verdict.decision, verdict.reason_code))?;
    let Some(explanation) = &verdict.explanation else {
        return line(listing, format!("  {}", verdict.reason)).and_then(|()| line(listing, ""));
    };
    listing.row(&(), || ["  GATE", "SAYS", "WHY"].map(str::to_owned))?;
    for part in &explanation.gates {
        let says = if part.decision == Decision::Approved { "pass" } else { word(part.decision) };
        let mut head = [format!("  {}", part.gate), says.to_owned()];
        let found = part.findings.iter().map(|finding| {
            format!("{}{}: {}", finding.code, if finding.decides { " (decides)" } else { "" }, finding.reason)
        });
        for why in found.chain(part.findings.is_empty().then(|| "-".to_owned())) {
            let [gate, says] = std::mem::take(&mut head);
            listing.row(&(), || [gate, says, why])?;
        }
    }
    if !explanation.rules.is_empty() {
        line(listing, "")?;
        listing.row(&(), || ["  RULE", "KIND", "OUTCOME", "DETAIL"].map(str::to_owned))?;
    }
    for part in &explanation.rules {
        let detail = part.detail.as_deref().unwrap_or("-").split_whitespace().collect::<Vec<_>>().join(" ");
        listing.row(&(), || {
            [format!("  {}", part.id), part.kind.to_string(), part.outcome.to_string(), detail]
        })?;
    }
    line(listing, "")
}
