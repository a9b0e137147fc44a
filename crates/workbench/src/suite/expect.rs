//! Holding a verdict against what a step expects.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbooth::explain::Outcome;
use toolbooth::{AuditResult, Decision, ReasonCode, RuleCheck, Severity, Verdict};

use super::{Step, text_of};
use crate::logic::decimal;

/// One thing in which a verdict is not as expected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    /// A dotted path into the verdict; or `hides`, `keeps` or `rules.ID`.
    pub path: String,
    /// What the step says.
    pub expected: Value,
    /// What came.
    pub actual: Value,
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { path, expected, actual } = self;
        let (wanted, actual) = (super::flow(expected), super::flow(actual));
        match (path.as_str(), expected) {
            ("hides", _) => write!(formatter, "{wanted} should be hidden, but is in {actual}"),
            ("keeps", _) => write!(formatter, "{wanted} should be kept, but is not in {actual}"),
            ("decision" | "reason_code", Value::Array(_)) => {
                write!(
                    formatter,
                    "{path}: expected {}, got {actual}",
                    toolbooth::json::scalars(expected).join(" or ")
                )
            }
            _ => write!(formatter, "{path}: expected {wanted}, got {actual}"),
        }
    }
}

impl Step {
    /// All that is not as expected. The verdict must have its explanation if the step has `rules`.
    pub fn mismatches(&self, verdict: &Verdict) -> Vec<Mismatch> {
        let mut found = Vec::new();
        if !self.checks_something() {
            return found;
        }
        let actual = serde_json::to_value(verdict).unwrap_or_default();
        for (key, expected) in &self.expect {
            let actual = actual.get(key).unwrap_or(&Value::Null);
            let is_named = |word| actual.as_str().is_some_and(|actual| actual.eq_ignore_ascii_case(word));
            if key != "decision" && key != "reason_code" {
                compare(key, expected, actual, &mut found);
            } else if !self.words(key).into_iter().any(is_named) {
                found.push(Mismatch {
                    path: key.clone(),
                    expected: expected.clone(),
                    actual: actual.clone(),
                });
            }
        }
        for (id, expected) in &self.rules {
            let mut parts = verdict.explanation.iter().flat_map(|explanation| &explanation.rules);
            let outcome = parts.find(|part| part.id == *id).map(|part| part.outcome);
            if outcome != Some(*expected) {
                let (expected, actual) = (expected.as_str().into(), outcome.map(Outcome::as_str).into());
                found.push(Mismatch { path: format!("rules.{id}"), expected, actual });
            }
        }
        if !(self.hides.is_empty() && self.keeps.is_empty()) {
            found.extend(self.exposure(&actual));
        }
        found
    }

    /// The decision that it expects, if it says. Of several, that which is nearest to the one given.
    pub(crate) fn expected_decision(&self, verdict: &Verdict) -> Option<Decision> {
        let named = self.words("decision").into_iter().filter_map(|word| word.parse().ok());
        let implied =
            self.words("reason_code").into_iter().filter_map(|word| word.parse().ok()).map(|code| {
                if code == verdict.reason_code { verdict.decision } else { ReasonCode::decision(code) }
            });
        let distance = |decision: &Decision| (*decision as u8).abs_diff(verdict.decision as u8);
        named.min_by_key(distance).or_else(|| implied.min_by_key(distance))
    }

    /// Whether it says or implies that the business rule `id`, which is among those checked, is broken.
    pub(crate) fn expects_violation(&self, id: &str, checks: &[RuleCheck]) -> Option<bool> {
        let (place, check) = checks.iter().enumerate().find(|(_, check)| check.rule_id == id)?;
        let audit = |key: &str| self.expect.get("rule_audit")?.get(key);
        let listed = audit("rules_checked").and_then(Value::as_array).and_then(|listed| {
            let named = listed.iter().find(|item| item.get("rule_id").is_some_and(|own| own == id));
            let item = named.or(listed.get(place).filter(|item| item.get("rule_id").is_none()))?;
            item.get("result")?.as_str()?.parse().ok()
        });
        if let Some(outcome) = self.rules.get(id).copied().or(listed) {
            return Some(matches!(outcome, Outcome::Fail | Outcome::Warning));
        } else if self.expect.get("policy_rule_cited").is_some_and(|cited| cited == id) {
            return Some(true);
        }
        // What it says of all blockers, or of all warnings, settles each where it means none of them or all.
        let is_warning = |check: &RuleCheck| check.severity == Severity::Warning;
        let peers = checks
            .iter()
            .filter(|peer| is_warning(peer) == is_warning(check) && peer.result != AuditResult::Skipped);
        let overall = audit("overall_result").and_then(Value::as_str).and_then(|word| word.parse().ok());
        let (counter, own) = if is_warning(check) {
            ("warning_count", AuditResult::Warning)
        } else {
            ("blocker_count", AuditResult::Fail)
        };
        let codes = self.words("reason_code");
        let is_approved = self.words("decision") == ["approved"] || codes == ["permitted"];
        let least = match audit(counter).and_then(Value::as_u64) {
            Some(0) => return Some(false),
            Some(count) => count,
            None if overall.is_some_and(|overall| overall < own) || is_approved && !is_warning(check) => {
                return Some(false);
            }
            None if overall == Some(own) || codes == ["business_rule"] && !is_warning(check) => 1,
            None => return None,
        };
        (peers.count() as u64 <= least).then_some(check.result != AuditResult::Skipped)
    }

    fn words(&self, key: &str) -> Vec<&str> {
        self.expect.get(key).map(toolbooth::json::scalars).unwrap_or_default()
    }

    /// What is passed on is the verdict's content, text or arguments, or else the event's own.
    fn exposure(&self, verdict: &Value) -> Vec<Mismatch> {
        let part = |key| verdict.get(key).or(self.event.get(key));
        let parts: Vec<&Value> =
            ["content", "text", "arguments", "attachments"].into_iter().filter_map(part).collect();
        let whole = parts.iter().map(|part| text_of(part)).collect::<Vec<_>>().join(" ");
        // As JSON, a text with a quote or a line break in it is spelt otherwise.
        let holds = |text: &String| {
            whole.contains(text)
                || parts
                    .iter()
                    .flat_map(|part| toolbooth::json::scalars(part))
                    .any(|part| part.contains(text))
        };
        let shown = self.hides.iter().filter(|text| holds(text)).map(|text| ("hides", text));
        let lost = self.keeps.iter().filter(|text| !holds(text)).map(|text| ("keeps", text));
        let mismatch = |(path, text): (&str, &String)| Mismatch {
            path: path.to_owned(),
            expected: text.as_str().into(),
            actual: whole.as_str().into(),
        };
        shown.chain(lost).map(mismatch).collect()
    }
}

/// Objects match by the keys given, and lists item by item.
fn compare(path: &str, expected: &Value, actual: &Value, found: &mut Vec<Mismatch>) {
    match (expected, actual) {
        (Value::Object(members), Value::Object(others)) => {
            for (key, member) in members {
                compare(&format!("{path}.{key}"), member, others.get(key).unwrap_or(&Value::Null), found);
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (index, (item, other)) in items.iter().zip(others).enumerate() {
                compare(&format!("{path}.{index}"), item, other, found);
            }
        }
        (Value::Number(_), Value::Number(_))
            if decimal(expected).is_some_and(|exact| Some(exact) == decimal(actual)) => {}
        _ if expected == actual => {}
        _ => {
            found.push(Mismatch { path: path.to_owned(), expected: expected.clone(), actual: actual.clone() })
        }
    }
}
