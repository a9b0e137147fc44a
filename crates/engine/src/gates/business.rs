//! Holding a call that breaks a business rule.

use crate::business::Facts;
use crate::decide::{Attempt, Case, Objection};
use crate::policy::file::OnWarning;
use crate::{AuditResult, ReasonCode, RuleAudit, RuleCheck, Severity};

pub(crate) fn check(case: &mut Case<'_>, call: &Attempt<'_>) {
    let mut checks = Vec::with_capacity(call.plan.business_rules.len());
    for rule in &call.plan.business_rules {
        let applies = rule.when.as_ref().map_or(Ok(true), |when| case.test(when, call));
        let facts =
            Facts { fields: case.fields(call.arguments), now: case.now, zone: &case.policy.written.timezone };
        let check = rule.check(facts, &applies);
        case.prose_rules.extend((rule.comparison.is_none() && applies == Ok(true)).then(|| rule.id.clone()));
        object_to(case, &check);
        checks.push(check);
    }
    if !checks.is_empty() {
        case.verdict.rule_audit = Some(RuleAudit::new(&case.verdict.id, case.now, call.tool, checks));
    }
}

pub(crate) fn object_to<'c>(case: &'c mut Case<'_>, check: &RuleCheck) -> Option<&'c mut Objection> {
    let holds = match check.result {
        AuditResult::Fail => true,
        AuditResult::Warning => case.policy.written.on_warning == OnWarning::Confirm,
        AuditResult::Pass | AuditResult::Skipped => false,
    };
    let detail = check.violation_detail.as_ref().filter(|_| holds)?;
    let objection = case
        .object(ReasonCode::BusinessRule, format!("the business rule `{}` failed: {detail}", check.rule_id));
    objection.rule = Some(check.rule_id.clone());
    objection.reviewers = if check.severity == Severity::Critical { 2 } else { 1 };
    Some(objection)
}
