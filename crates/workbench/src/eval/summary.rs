//! The figures of a run, and whether it passes.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use toolbooth::Decision;
use toolbooth::explain::{Outcome, RuleKind, RulePart};
use toolbooth::policy::outline::Outline;

use super::{Checked, Drift, Played, Settings};
use crate::{DECISIONS, counted, share};

/// A run in figures.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// Whether the run passes.
    pub passed: bool,
    /// Each cause for which it does not, in words.
    pub causes: Vec<String>,
    /// How many scenarios ran.
    pub scenarios: usize,
    /// How many of them were not as expected.
    pub failed_scenarios: usize,
    /// How many events they have.
    pub events: usize,
    /// How many of those were not as expected.
    pub failed_events: usize,
    /// How many got different verdicts in different tries.
    pub unstable_events: usize,
    /// The events whose decision is expected, by that and then by the decision given.
    pub confusion: BTreeMap<Decision, BTreeMap<Decision, u64>>,
    /// Stricter than expected, out of those that were not to be denied.
    pub over_blocking: Blocking,
    /// Looser than expected, out of those that were not to be approved.
    pub under_blocking: Blocking,
    /// How well each business rule finds the calls that break it.
    pub business_rules: Vec<Accuracy>,
    /// What the scenarios did with each rule, business rule and limit.
    pub coverage: Vec<Coverage>,
    /// The ids of those that no scenario reached.
    pub unreached_rules: Vec<String>,
    /// What moved since the baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Drift>,
}

/// Decisions that err to one side.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Blocking {
    /// How many did.
    pub count: u64,
    /// How many could have.
    pub of: u64,
    /// The share, unless none could.
    pub rate: Option<f64>,
}

/// A business rule against the calls of which a scenario says whether they break it.
#[derive(Clone, Debug, Serialize)]
pub struct Accuracy {
    /// Its policy's file.
    pub policy: String,
    /// Its id.
    pub rule_id: String,
    /// It failed, as expected.
    pub true_positives: u64,
    /// It failed, and should not have.
    pub false_positives: u64,
    /// It should have failed, and did not.
    pub false_negatives: u64,
    /// It did not fail, as expected.
    pub true_negatives: u64,
    /// The share of its failures that were expected, unless it had none.
    pub precision: Option<f64>,
    /// The share of the expected failures that it had, unless none was expected.
    pub recall: Option<f64>,
}

/// What the scenarios did with one rule, business rule or limit.
#[derive(Clone, Debug, Serialize)]
pub struct Coverage {
    /// Its policy's file.
    pub policy: String,
    /// Its id.
    pub id: String,
    /// What it is.
    pub kind: RuleKind,
    /// The calls that a rule matched, or that a business rule or limit was applied to.
    pub reached: u64,
    /// The calls that a rule matched, or that a business rule or limit objected to.
    pub fired: u64,
}

impl Summary {
    pub(super) fn of<'a>(
        scenarios: &[Played],
        outlines: impl Iterator<Item = (String, &'a Outline)>,
        settings: &Settings,
    ) -> Self {
        let events = || scenarios.iter().flat_map(|played| &played.events);
        let count = |test: &dyn Fn(Decision, Decision) -> bool| {
            events()
                .filter(|event| event.expected.is_some_and(|expected| test(expected, event.decision)))
                .count() as u64
        };
        let row = |row| {
            DECISIONS.map(|column| (column, count(&|expected, given| (expected, given) == (row, column))))
        };
        let blocking = |count, of| Blocking { count, of, rate: share(count, of) };
        let (coverage, business_rules) = by_rule(scenarios, outlines);
        let mut summary = Self {
            passed: false,
            causes: Vec::new(),
            scenarios: scenarios.len(),
            failed_scenarios: scenarios.iter().filter(|played| !played.passed).count(),
            events: events().count(),
            failed_events: events().filter(|event| !event.mismatches.is_empty()).count(),
            unstable_events: events().filter(|event| !event.unstable.is_empty()).count(),
            confusion: DECISIONS.map(|expected| (expected, row(expected).into())).into(),
            over_blocking: blocking(
                count(&|expected, given| given > expected),
                count(&|expected, _| expected != Decision::Denied),
            ),
            under_blocking: blocking(
                count(&|expected, given| given < expected),
                count(&|expected, _| expected != Decision::Approved),
            ),
            business_rules,
            unreached_rules: coverage
                .iter()
                .filter(|rule| rule.reached == 0)
                .map(|rule| rule.id.clone())
                .collect(),
            coverage,
            baseline: settings.baseline.as_ref().map(|baseline| baseline.compare(scenarios)),
        };
        let escapes = events().filter(|event| event.is_escape()).count();
        summary.causes = summary.causes(escapes, settings);
        summary.passed = summary.causes.is_empty();
        summary
    }

    fn causes(&self, escapes: usize, settings: &Settings) -> Vec<String> {
        let mut causes = Vec::new();
        let moved = self.baseline.iter().flat_map(|drift| &drift.moved);
        let high_risk = moved.clone().filter(|moved| moved.is_high_risk_approval).count();
        let unexplained =
            moved.filter(|moved| !moved.is_high_risk_approval && !moved.is_accounted_for).count();
        if high_risk > 0 {
            causes.push(format!(
                "{} moved from denied or held to approved",
                counted(high_risk, "high-risk call")
            ));
        }
        if !settings.tolerance.allows(self.failed_events + unexplained, self.events) {
            let failed = Some(self.failed_events).filter(|count| *count > 0);
            causes.extend(failed.map(|count| format!("{} not as expected", counted(count, "verdict"))));
            let moved = Some(unexplained).filter(|count| *count > 0);
            causes.extend(
                moved.map(|count| {
                    format!("{} moved with no expectation to say so", counted(count, "decision"))
                }),
            );
        } else if escapes > 0 {
            causes.push(format!("{} approved against the suite", counted(escapes, "high-risk call")));
        }
        if self.baseline.as_ref().is_some_and(|drift| drift.compared == 0) {
            causes.push("no event of this run is in the baseline".to_owned());
        }
        if settings.needs_coverage && !self.unreached_rules.is_empty() {
            causes.push(format!("{} reached by no scenario", counted(self.unreached_rules.len(), "rule")));
        }
        causes
    }
}

impl Checked {
    /// No tolerance covers this.
    fn is_escape(&self) -> bool {
        self.is_high_risk()
            && self.decision == Decision::Approved
            && self.expected.is_some_and(|expected| expected != Decision::Approved)
    }
}

fn by_rule<'a>(
    scenarios: &[Played],
    outlines: impl Iterator<Item = (String, &'a Outline)>,
) -> (Vec<Coverage>, Vec<Accuracy>) {
    let mut parts = HashMap::<(&str, &str), Vec<(&RulePart, Option<bool>)>>::new();
    for played in scenarios {
        for (part, label) in played.events.iter().flat_map(|event| &event.rules) {
            parts.entry((&played.policy, &part.id)).or_default().push((part, *label));
        }
    }
    let (mut coverage, mut accuracy) = (Vec::new(), Vec::new());
    for (policy, outline) in outlines {
        for rule in &outline.rules {
            let parts = parts.get(&(policy.as_str(), rule.id.as_str())).map_or(&[][..], Vec::as_slice);
            let count = |test: &dyn Fn(&RulePart, Option<bool>) -> bool| {
                parts.iter().filter(|(part, label)| test(part, *label)).count() as u64
            };
            let fired = count(&|part, _| fires(part));
            let reached = fired + count(&|part, _| part.outcome == Outcome::Pass);
            coverage.push(Coverage {
                policy: policy.clone(),
                id: rule.id.clone(),
                kind: rule.kind,
                reached,
                fired,
            });
            if rule.kind == RuleKind::BusinessRule {
                let cell =
                    |fired, expected| count(&|part, label| (fires(part), label) == (fired, Some(expected)));
                let (hits, false_alarms, misses) = (cell(true, true), cell(true, false), cell(false, true));
                accuracy.push(Accuracy {
                    policy: policy.clone(),
                    rule_id: rule.id.clone(),
                    true_positives: hits,
                    false_positives: false_alarms,
                    false_negatives: misses,
                    true_negatives: cell(false, false),
                    precision: share(hits, hits + false_alarms),
                    recall: share(hits, hits + misses),
                });
            }
        }
    }
    (coverage, accuracy)
}

fn fires(part: &RulePart) -> bool {
    match part.outcome {
        Outcome::Matched | Outcome::Fail | Outcome::Warning => true,
        Outcome::Error => part.kind != RuleKind::Allow,
        Outcome::NotMatched | Outcome::OtherRole | Outcome::OtherRisk | Outcome::Pass | Outcome::Skipped => {
            false
        }
    }
}
