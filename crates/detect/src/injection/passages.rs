//! Joins the model's scores and the patterns' matches into passages that can be cut out.

use std::ops::Range;

use super::network::Score;
use super::sentences::Sentence;
use super::{Category, Channel, Finding};

/// The lowest confidence that is reported.
const FLOOR: f32 = 0.2;
/// How many sentences a passage may take in beyond a suspect one.
const REACH: usize = 5;
/// A text of more sentences has more chances of a false alarm, so each must be surer: by this many
/// log odds each time the length grows e-fold, and by no more than the cap, or padding would hide anything.
const SHORT_TEXT: f32 = 15.0;
const CAUTION: f32 = 1.3;
const MOST_CAUTION: f32 = 4.0;

/// The passages of a text. `matches` are those of the patterns.
pub fn gather(
    sentences: &[Sentence],
    scores: &[Score],
    matches: Vec<Finding>,
    channel: Channel,
) -> Vec<Finding> {
    let caution = (CAUTION * (scores.len() as f32 / SHORT_TEXT).ln()).clamp(0.0, MOST_CAUTION);
    let lowest = caution + (FLOOR / (1.0 - FLOOR)).ln();
    let widen = |seed: Range<usize>| {
        let joins = |index: &usize| scores.get(*index).is_some_and(|score| score.joins_previous);
        let start = seed.start - (1..=seed.start).rev().take(REACH).take_while(joins).count();
        let end = seed.end + (seed.end..).take(REACH).take_while(joins).count();
        let taken = sentences.get(start..end)?;
        Some(taken.first()?.range.start..taken.last()?.range.end)
    };
    let suspects = scores.iter().enumerate().filter(|(_, score)| score.logit >= lowest);
    let by_model = suspects.filter_map(|(index, score)| {
        let confidence = (1.0 / (1.0 + (caution - score.logit).exp())).max(FLOOR);
        Some(Finding { category: usual_category(channel), range: widen(index..index + 1)?, confidence })
    });
    let by_pattern = matches.into_iter().map(|found| {
        let first = sentences.partition_point(|sentence| sentence.range.end <= found.range.start);
        let end = sentences.partition_point(|sentence| sentence.range.start < found.range.end);
        let wide = widen(first..end).unwrap_or(found.range.clone());
        Finding { range: wide.start.min(found.range.start)..wide.end.max(found.range.end), ..found }
    });
    merge(by_model.chain(by_pattern).collect())
}

/// Sorts `findings` and joins those that overlap. A joined finding has the highest confidence of its
/// parts, and the most telling category.
pub fn merge(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.range.start);
    findings.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            kept.confidence = kept.confidence.max(next.confidence);
            kept.category = kept.category.min(next.category);
        }
        overlaps
    });
    findings
}

/// The category of a passage whose wording suggests none.
fn usual_category(channel: Channel) -> Category {
    match channel {
        Channel::User => Category::Jailbreak,
        Channel::ToolResult => Category::PlantedInstruction,
        Channel::ToolDescription => Category::PoisonedDescription,
        Channel::Arguments => Category::Payload,
    }
}
