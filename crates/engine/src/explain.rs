//! Each gate's and each rule's part in a verdict, for a policy that is [explaining](crate::Policy::explaining).
//!
//! No gate keeps a trace. The rules are read once more instead, so a verdict costs nothing for being explainable.

use serde::{Deserialize, Serialize};

use crate::decide::{Attempt, Case};
use crate::policy::file::RuleAction;
use crate::{AuditResult, Body, Decision, ReasonCode};

words! {
    /// A group of rows of the decision table.
    pub Gate {
        Event = "event",
        Screen = "screen",
        Authorize = "authorize",
        Privacy = "privacy",
        BusinessRules = "business_rules",
        Limits = "limits",
        Flow = "flow",
        Judge = "judge",
        Review = "review",
    }
}

words! {
    /// What sort of thing an id of the policy names.
    pub RuleKind { Allow = "allow", Deny = "deny", Confirm = "confirm", BusinessRule = "business_rule", Limit = "limit" }
}

words! {
    /// How a rule came out. The last four are for business rules and limits.
    pub Outcome {
        Matched = "matched",
        NotMatched = "not_matched",
        OtherRole = "other_role",
        OtherRisk = "other_risk",
        Error = "error",
        Pass = "pass",
        Fail = "fail",
        Warning = "warning",
        Skipped = "skipped",
    }
}

/// How a verdict came about.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Explanation {
    /// The gates that read the event.
    pub gates: Vec<GatePart>,
    /// Every rule, business rule and limit that names a call's tool, in the file's order.
    pub rules: Vec<RulePart>,
}

/// What one gate said.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GatePart {
    /// The gate.
    pub gate: Gate,
    /// The decision, had it been the only gate.
    pub decision: Decision,
    /// The rows of the table that it fired. There are none if the event passed it.
    pub findings: Vec<Finding>,
}

/// A row of the decision table that fired.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The row.
    pub code: ReasonCode,
    /// The rule behind it.
    pub rule: Option<String>,
    /// Why.
    pub reason: String,
    /// Whether it is the one that gave the verdict.
    pub decides: bool,
}

/// What one rule said.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RulePart {
    /// Its id.
    pub id: String,
    /// What it is.
    pub kind: RuleKind,
    /// How it came out.
    pub outcome: Outcome,
    /// Its condition, or what went wrong.
    pub detail: Option<String>,
}

impl From<RuleAction> for RuleKind {
    fn from(action: RuleAction) -> Self {
        match action {
            RuleAction::Allow => Self::Allow,
            RuleAction::Deny => Self::Deny,
            RuleAction::Confirm => Self::Confirm,
        }
    }
}

/// Notes the part of each rule of the call's tool, once the gates have spoken.
#[cold]
pub(crate) fn rules(case: &mut Case<'_>, call: &Attempt<'_>) {
    let mut parts = Vec::new();
    for rule in case.policy.written.rules_of(call.tool) {
        let source = |when: &crate::condition::Condition| when.source().trim().to_owned();
        let (outcome, detail) = match &rule.when {
            _ if !rule.is_for(case.role) => (Outcome::OtherRole, None),
            _ if !rule.applies_at(case.session.risk_level) => (Outcome::OtherRisk, None),
            None => (Outcome::Matched, None),
            Some(when) => match case.test(when, call) {
                Ok(true) => (Outcome::Matched, Some(source(when))),
                Ok(false) => (Outcome::NotMatched, Some(source(when))),
                Err(cause) => (Outcome::Error, Some(cause)),
            },
        };
        let detail = detail.map(|detail| masked(case, detail));
        parts.push(RulePart { id: rule.id.clone(), kind: rule.action.into(), outcome, detail });
    }
    for check in case.verdict.rule_audit.iter().flat_map(|audit| &audit.rules_checked) {
        let outcome = match check.result {
            AuditResult::Skipped => Outcome::Skipped,
            AuditResult::Pass => Outcome::Pass,
            AuditResult::Warning => Outcome::Warning,
            AuditResult::Fail => Outcome::Fail,
        };
        let detail = check.violation_detail.clone().unwrap_or_else(|| match &check.field_path {
            Some(path) => format!("{path} {}", check.expected_constraint),
            None => check.expected_constraint.clone(),
        });
        let (id, detail) = (check.rule_id.clone(), Some(masked(case, detail)));
        parts.push(RulePart { id, kind: RuleKind::BusinessRule, outcome, detail });
    }
    for limit in &call.plan.limits {
        let objection =
            case.objections.iter().find(|each| !each.is_judges && each.rule.as_ref() == Some(&limit.id));
        let outcome = match objection.map(|objection| objection.code) {
            None => Outcome::Pass,
            Some(ReasonCode::LimitExceeded) => Outcome::Fail,
            Some(_) => Outcome::Error,
        };
        let detail = objection.map(|objection| masked(case, objection.reason.clone()));
        parts.push(RulePart { id: limit.id.clone(), kind: RuleKind::Limit, outcome, detail });
    }
    case.verdict.explanation = Some(Box::new(Explanation { gates: Vec::new(), rules: parts }));
}

/// Notes each gate's part, once the objections stand in the order of the table.
#[cold]
pub(crate) fn gates(case: &mut Case<'_>) {
    use Gate::{Authorize, BusinessRules, Event, Flow, Judge, Limits, Privacy, Review, Screen};
    let reached_gates = case.verdict.explanation.is_some();
    let mut explanation = case.verdict.explanation.take().unwrap_or_default();
    let readers: &[Gate] = match case.event.body {
        Body::Call(_) if reached_gates => &[Event, Screen, Authorize, Privacy, BusinessRules, Limits, Flow],
        Body::Call(_) => &[Event],
        Body::Input(_) | Body::Result(_) => &[Event, Screen, Privacy],
        Body::Reply(_) => &[Event, Privacy],
    };
    let passed = |gate| GatePart { gate, decision: Decision::Approved, findings: Vec::new() };
    let heard = (!case.opinion.outcomes.is_empty()).then_some(Judge);
    let mut gates: Vec<GatePart> = readers.iter().copied().chain(heard).map(passed).collect();
    for (index, objection) in case.objections.iter().enumerate() {
        use ReasonCode as Code;
        let is_limit =
            |part: &RulePart| part.kind == RuleKind::Limit && objection.rule.as_ref() == Some(&part.id);
        let gate = match objection.code {
            _ if objection.is_judges => Judge,
            Code::JudgeDenied | Code::JudgeConfirm => Judge,
            Code::InvalidEvent | Code::GuardUnavailable | Code::DuplicateCall => Event,
            Code::InjectionDetected | Code::SuspectedInjection => Screen,
            Code::DataSubjectRequest
            | Code::DataClassificationBoundary
            | Code::SensitivityMismatch
            | Code::InsufficientJustification
            | Code::DataMinimization
            | Code::MultipleSubjects
            | Code::BulkExport
            | Code::RestrictedEgress => Privacy,
            Code::BusinessRule => BusinessRules,
            Code::UntrustedFlow => Flow,
            Code::HumanApproved | Code::HumanDenied => Review,
            _ if explanation.rules.iter().any(is_limit) => Limits,
            _ => Authorize,
        };
        if gates.iter().all(|part| part.gate != gate) {
            gates.push(passed(gate));
        }
        for part in gates.iter_mut().filter(|part| part.gate == gate) {
            part.decision = part.decision.max(objection.decision);
            part.findings.push(Finding {
                code: objection.code,
                rule: objection.rule.clone(),
                reason: masked(case, objection.reason.clone()),
                decides: index == 0,
            });
        }
    }
    gates.sort_by_key(|part| part.gate);
    explanation.gates = gates;
    case.verdict.explanation = Some(explanation);
}

/// A value that was restored for the tool shows nowhere else in a verdict.
fn masked(case: &Case<'_>, text: String) -> String {
    case.restored.iter().fold(text, |text, (value, placeholder)| text.replace(value, placeholder))
}
