//! Business rules: typed tests of a call's fields, each reported in the `rule_audit`.

pub(crate) mod dates;
mod operator;
mod path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use operator::Operator;
pub(crate) use operator::Test;
pub(crate) use path::{FieldPath, Fields};

use crate::condition::Condition;
use crate::{Severity, json};

pub(crate) struct BusinessRule {
    pub(crate) id: String,
    pub(crate) description: String,
    /// Absent in a prose rule, which the judge reads.
    pub(crate) comparison: Option<(FieldPath, Test)>,
    pub(crate) when: Option<Condition>,
    pub(crate) severity: Severity,
    pub(crate) reference: Option<String>,
}

/// What a test may read.
#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub(crate) fields: Fields<'a>,
    pub(crate) now: Timestamp,
    pub(crate) zone: &'a TimeZone,
}

words! {
    /// How a business rule, or all of a call's, came out.
    pub AuditResult { Skipped = "skipped", Pass = "pass", Warning = "warning", Fail = "fail" }
}

/// Every business rule of a call, with its result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleAudit {
    /// The verdict's id.
    pub audit_id: String,
    /// When the rules were checked.
    pub timestamp: Timestamp,
    /// The tool.
    pub tool_name: String,
    /// `fail` if a blocker failed, else `warning` if one was raised, else `pass`.
    pub overall_result: AuditResult,
    /// This tool's rules, in the file's order.
    pub rules_checked: Vec<RuleCheck>,
    /// How many blockers failed.
    pub blocker_count: usize,
    /// How many warnings were raised.
    pub warning_count: usize,
    /// Whether a blocker failed.
    pub human_review_required: bool,
    /// The counts, in a sentence.
    pub summary: String,
}

/// One business rule's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleCheck {
    /// The rule's id.
    pub rule_id: String,
    /// The rule in words.
    pub rule_description: String,
    /// What was tested.
    pub field_path: Option<String>,
    /// What stood there; a list, where the path holds a `*`.
    pub actual_value: Value,
    /// What had to.
    pub expected_constraint: String,
    /// The result.
    pub result: AuditResult,
    /// The rule's severity.
    pub severity: Severity,
    /// The clause that the rule enforces.
    pub policy_reference: Option<String>,
    /// What was wrong.
    pub violation_detail: Option<String>,
}

impl BusinessRule {
    /// `applies` is the value of the rule's `when`. A prose rule is `skipped` until the judge has read it.
    pub(crate) fn check(&self, facts: Facts<'_>, applies: &Result<bool, String>) -> RuleCheck {
        let mut check = RuleCheck {
            rule_id: self.id.clone(),
            rule_description: self.description.clone(),
            field_path: None,
            actual_value: Value::Null,
            expected_constraint: String::new(),
            result: AuditResult::Skipped,
            severity: self.severity,
            policy_reference: self.reference.clone(),
            violation_detail: None,
        };
        match &self.comparison {
            None => check.expected_constraint.clone_from(&self.description),
            Some((path, test)) => {
                let found = path.find(facts.fields);
                if *applies == Ok(true) {
                    check.conclude(test.apply(&found, facts).err().map(|(value, problem)| match value {
                        Some(value) => {
                            format!("`{path}` is {}, which {problem}", json::excerpt(&value.to_string()))
                        }
                        None => format!("`{path}` {problem}"),
                    }));
                }
                let is_list = path.has_wildcard() && found.iter().any(Option::is_some);
                let mut values = found.into_iter().map(|value| value.cloned().unwrap_or_default());
                check.actual_value =
                    if is_list { values.collect() } else { values.next().unwrap_or_default() };
                (check.field_path, check.expected_constraint) =
                    (Some(path.to_string()), test.describe(facts.fields));
            }
        }
        if let Err(cause) = applies {
            check.conclude(Some(format!("its `when` cannot be evaluated: {cause}")));
        }
        check
    }
}

impl RuleCheck {
    pub(crate) fn conclude(&mut self, violation: Option<String>) {
        self.result = match (&violation, self.severity) {
            (None, _) => AuditResult::Pass,
            (Some(_), Severity::Warning) => AuditResult::Warning,
            (Some(_), Severity::Blocker | Severity::Critical) => AuditResult::Fail,
        };
        self.violation_detail = violation;
    }
}

impl RuleAudit {
    pub(crate) fn new(id: &str, now: Timestamp, tool: &str, rules_checked: Vec<RuleCheck>) -> Self {
        let mut audit = Self {
            audit_id: id.to_owned(),
            timestamp: now,
            tool_name: tool.to_owned(),
            overall_result: AuditResult::Pass,
            rules_checked,
            blocker_count: 0,
            warning_count: 0,
            human_review_required: false,
            summary: String::new(),
        };
        audit.recount();
        audit
    }

    /// Works out the counts and the overall result from the rules' own.
    pub(crate) fn recount(&mut self) {
        let results = self.rules_checked.iter().map(|check| check.result);
        let count = |result| results.clone().filter(|each| *each == result).count();
        let [passed, failed, warned, skipped] =
            [AuditResult::Pass, AuditResult::Fail, AuditResult::Warning, AuditResult::Skipped].map(count);
        self.overall_result = results.fold(AuditResult::Pass, Ord::max);
        (self.blocker_count, self.warning_count, self.human_review_required) = (failed, warned, failed > 0);
        self.summary = format!("{passed} passed, {failed} failed, {warned} warned, {skipped} skipped");
    }
}
