//! Turns scored sentences and matches into passages that can be cut out.

use super::Finding;

/// Sorts `findings` and joins those that overlap. A joined finding takes the surest part's category.
pub fn merge(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.range.start);
    findings.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            if next.confidence > kept.confidence {
                (kept.category, kept.confidence) = (next.category, next.confidence);
            }
        }
        overlaps
    });
    findings
}
