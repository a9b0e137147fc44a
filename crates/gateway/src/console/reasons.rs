//! Why something was held or denied: each ground in words, failed rules, and values of doubtful origin.

use maud::{Markup, html};
use serde_json::Value;
use toolbooth::review::Ticket;
use toolbooth::{AuditResult, Flow, ReasonCode, RuleAudit, RuleCheck};

use super::layout;
use crate::html::{self, Text, Tone, visible};

/// It is made from what is masked already.
pub(super) struct Reasons {
    /// Each code that fired, with its rule.
    grounds: Vec<(ReasonCode, Option<String>)>,
    reason: String,
    checks: Vec<RuleCheck>,
    flows: Vec<Flow>,
}

/// A row of the decision table, in a reviewer's words.
pub(super) fn title(code: ReasonCode) -> String {
    let words = match code {
        ReasonCode::InjectionDetected => "Prompt injection",
        ReasonCode::DataSubjectRequest => "A request about personal data",
        ReasonCode::Prohibited => "A rule forbids it",
        ReasonCode::DataClassificationBoundary => "Above the role's clearance",
        ReasonCode::DataMinimization => "More fields than needed",
        ReasonCode::MultipleSubjects => "Data of several people",
        ReasonCode::JudgeDenied => "The judge denied it",
        ReasonCode::HumanDenied => "A reviewer refused it",
        ReasonCode::HumanApproved => "A reviewer approved it",
        ReasonCode::RuleConflict => "Two rules disagree",
        ReasonCode::ConfirmationRule => "A rule asks for approval",
        ReasonCode::NotCovered => "No rule covers it",
        ReasonCode::CriticalRisk => "The session's risk is critical",
        ReasonCode::HighRisk => "The session's risk is high",
        ReasonCode::BusinessRule => "A business rule failed",
        ReasonCode::RestrictedEgress => "Restricted data would leave",
        ReasonCode::UntrustedFlow => "Steered by untrusted text",
        ReasonCode::JudgeConfirm => "The judge has doubts",
        plain => return layout::capitalized(&plain.as_str().replace('_', " ")),
    };
    words.to_owned()
}

impl Reasons {
    pub(super) fn of_ticket(ticket: &Ticket) -> Self {
        Self {
            grounds: ticket.grounds.iter().map(|ground| (ground.code, ground.rule.clone())).collect(),
            reason: ticket.reason.clone(),
            checks: ticket.rule_audit.iter().flat_map(|audit| audit.rules_checked.clone()).collect(),
            flows: ticket.flows.clone(),
        }
    }

    pub(super) fn of_verdict(verdict: &Value) -> Self {
        fn member<T: serde::de::DeserializeOwned>(verdict: &Value, key: &str) -> Option<T> {
            serde_json::from_value(verdict.get(key)?.clone()).ok()
        }
        let (code, rule) = (member(verdict, "reason_code"), member(verdict, "policy_rule_cited"));
        let others: Vec<ReasonCode> = member(verdict, "risk_factors").unwrap_or_default();
        let others = others.into_iter().filter(|other| Some(*other) != code).map(|other| (other, None));
        Self {
            grounds: code.map(|code| (code, rule)).into_iter().chain(others).collect(),
            reason: member(verdict, "reason").unwrap_or_default(),
            checks: member(verdict, "rule_audit")
                .map(|audit: RuleAudit| audit.rules_checked)
                .unwrap_or_default(),
            flows: member(verdict, "flows").unwrap_or_default(),
        }
    }

    /// The values to mark wherever they stand, so that the reader sees where they came from.
    pub(super) fn marked(&self) -> Vec<String> {
        self.flows.iter().map(|flow| flow.value.clone()).collect()
    }

    pub(super) fn card(&self, heading: &str, text: Text<'_>) -> Markup {
        let has_own_box = |code| code == ReasonCode::BusinessRule && self.checks.iter().any(is_broken);
        let rest = self.rest();
        html::card(
            heading,
            html! {
                @for (code, rule) in self.grounds.iter().filter(|(code, _)| !has_own_box(*code)) {
                    p { strong { (title(*code)) } @if let Some(rule) = rule { " " code { (visible(rule)) } } }
                }
                @if !rest.is_empty() { p { (text.sentence(&layout::as_sentence(&rest))) } }
                @for flow in &self.flows {
                    p.finding.warn {
                        code { (Text::default().of(&flow.argument)) } " holds " (text.of(&flow.value)) ", which "
                        (Text::default().sentence(&flow.origin)) "."
                    }
                }
                (self.business_rules())
            },
        )
    }

    pub(super) fn business_rules(&self) -> Markup {
        let (broken, others): (Vec<_>, Vec<_>) = self.checks.iter().partition(|check| is_broken(check));
        html! {
            @for check in broken { (rule(check)) }
            @if !others.is_empty() {
                details {
                    summary { "Business rules that did not fail: " (others.len()) }
                    div.stack { @for check in others { (rule(check)) } }
                }
            }
        }
    }

    /// The reason, less what the flows and the rules say better.
    fn rest(&self) -> String {
        let flows = self
            .flows
            .iter()
            .map(|flow| format!("`{}` holds {:?}, which {}", flow.argument, flow.value, flow.origin));
        let checks = self.checks.iter().filter_map(|check| {
            Some(format!(
                "the business rule `{}` failed: {}",
                check.rule_id,
                check.violation_detail.as_ref()?
            ))
        });
        let rest = flows.chain(checks).fold(self.reason.clone(), |rest, said| rest.replace(&said, ""));
        rest.split("; ").filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
    }
}

fn is_broken(check: &RuleCheck) -> bool {
    check.result >= AuditResult::Warning
}

fn rule(check: &RuleCheck) -> Markup {
    let (tone, result) = match check.result {
        AuditResult::Fail => (Tone::Bad, "Failed"),
        AuditResult::Warning => (Tone::Warn, "Warning"),
        AuditResult::Pass => (Tone::Good, "Passed"),
        AuditResult::Skipped => (Tone::Quiet, "Skipped"),
    };
    let text = Text::default();
    // A plain breach says nothing that the two values do not.
    let breach = format!("breaks `{}`", check.expected_constraint);
    let detail = check
        .violation_detail
        .as_ref()
        .filter(|detail| check.actual_value.is_array() || !detail.ends_with(&breach));
    html! {
        div.finding.(tone.class()) {
            p.rule {
                strong { (visible(&check.rule_description)) }
                span.muted { (visible(&check.rule_id)) @if let Some(clause) = &check.policy_reference { " · " (visible(clause)) } }
                (html::pill(tone, result))
            }
            dl.versus {
                div {
                    dt { "Actual" @if let Some(path) = &check.field_path { " " code { (visible(path)) } } }
                    dd.actual { @if check.actual_value.is_null() { "missing" } @else { (text.value(&check.actual_value)) } }
                }
                div { dt { "Expected" } dd { (text.of(&expected(&check.expected_constraint))) } }
            }
            @if let Some(detail) = detail { p { (text.sentence(detail)) } }
        }
    }
}

/// A constraint with its operator in words.
fn expected(constraint: &str) -> String {
    let (operator, operand) = constraint.split_once(' ').unwrap_or((constraint, ""));
    let words = match operator {
        "less_than" => "less than",
        "less_than_or_equal" => "at most",
        "greater_than" => "more than",
        "greater_than_or_equal" => "at least",
        "equals" => "exactly",
        "not_equals" => "anything but",
        "in_list" => "one of",
        "not_in_list" => "none of",
        "matches_regex" => "a match of",
        "exists" => "present",
        "not_exists" => "absent",
        "between_dates" => "between",
        "before_date" => "before",
        "after_date" => "after",
        _ => return constraint.to_owned(),
    };
    format!("{words} {operand}")
}
