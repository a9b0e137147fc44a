//! Business rules: typed tests of a call's fields, each reported in the `rule_audit`.

mod dates;
mod operator;
mod path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use operator::{Operator, Test};
pub(crate) use path::{FieldPath, Fields};

use crate::condition::Condition;
use crate::{Severity, json};

pub(crate) struct BusinessRule {
    pub(crate) id: String,
    pub(crate) description: String,
    pub(crate) path: FieldPath,
    pub(crate) test: Test,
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
    /// `applies` is the value of the rule's `when`.
    pub(crate) fn check(&self, facts: Facts<'_>, applies: Result<bool, String>) -> RuleCheck {
        let found = self.path.find(facts.fields);
        let violation = match &applies {
            Ok(false) => None,
            Ok(true) => self.test.apply(&found, facts).err().map(|(value, problem)| match value {
                Some(value) => {
                    format!("`{}` is {}, which {problem}", self.path, json::excerpt(&value.to_string()))
                }
                None => format!("`{}` {problem}", self.path),
            }),
            Err(cause) => Some(format!("its `when` cannot be evaluated: {cause}")),
        };
        let is_present = found.iter().any(Option::is_some);
        let mut values = found.into_iter().map(|value| value.cloned().unwrap_or_default());
        RuleCheck {
            rule_id: self.id.clone(),
            rule_description: self.description.clone(),
            field_path: Some(self.path.to_string()),
            actual_value: if self.path.has_wildcard() && is_present {
                values.collect()
            } else {
                values.next().unwrap_or_default()
            },
            expected_constraint: self.test.describe(facts.fields),
            result: match (&violation, self.severity) {
                (None, _) if applies == Ok(false) => AuditResult::Skipped,
                (None, _) => AuditResult::Pass,
                (Some(_), Severity::Warning) => AuditResult::Warning,
                (Some(_), Severity::Blocker | Severity::Critical) => AuditResult::Fail,
            },
            severity: self.severity,
            policy_reference: self.reference.clone(),
            violation_detail: violation,
        }
    }
}

impl RuleAudit {
    pub(crate) fn new(id: &str, now: Timestamp, tool: &str, rules_checked: Vec<RuleCheck>) -> Self {
        let count = |result| rules_checked.iter().filter(|check| check.result == result).count();
        let (blocker_count, warning_count) = (count(AuditResult::Fail), count(AuditResult::Warning));
        let (passed, skipped) = (count(AuditResult::Pass), count(AuditResult::Skipped));
        Self {
            audit_id: id.to_owned(),
            timestamp: now,
            tool_name: tool.to_owned(),
            overall_result: rules_checked.iter().map(|check| check.result).fold(AuditResult::Pass, Ord::max),
            blocker_count,
            warning_count,
            human_review_required: blocker_count > 0,
            summary: format!(
                "{passed} passed, {blocker_count} failed, {warning_count} warned, {skipped} skipped"
            ),
            rules_checked,
        }
    }
}
