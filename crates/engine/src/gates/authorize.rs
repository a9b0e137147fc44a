//! Whether this principal may make this call: the schema, the rules, and the session's risk.

use crate::decide::{Attempt, Case};
use crate::policy::file::{OnConflict, RuleAction, Uncovered};
use crate::policy::{Plan, Role, Rule};
use crate::{Decision, Policy, ReasonCode, RiskLevel};

/// Returns the smallest id among the allow rules that match.
pub(crate) fn check(case: &mut Case<'_>, call: &Attempt<'_>) -> Option<String> {
    if let Some(violation) =
        call.plan.parameters.as_ref().and_then(|schema| schema.violations(call.arguments))
    {
        let message = format!("The arguments are not valid: {violation}. Correct them and try again.");
        case.object(ReasonCode::InvalidArguments, format!("the arguments break the schema: {violation}"))
            .message = Some(message);
    }

    let risk = case.session.risk_level;
    let mut rules: Vec<&Rule> = call.plan.rules(case.role).filter(|rule| rule.applies_at(risk)).collect();
    rules.sort_unstable_by_key(|rule| &rule.id);
    rules.dedup_by_key(|rule| &rule.id);
    let (mut allowing, mut restricting) = (Vec::new(), Vec::new());
    for rule in rules {
        match (rule.when.as_ref().map_or(Ok(true), |when| case.test(when, call)), rule.action) {
            (Ok(true), RuleAction::Allow) => allowing.push(rule),
            (Ok(true), RuleAction::Deny | RuleAction::Confirm) => restricting.push(rule),
            (Ok(false), _) | (Err(_), RuleAction::Allow) => {}
            (Err(cause), action) => {
                let code = if action == RuleAction::Deny {
                    ReasonCode::RuleError
                } else {
                    ReasonCode::ConfirmationRule
                };
                let objection =
                    case.object(code, format!("the rule `{}` cannot be evaluated: {cause}", rule.id));
                (objection.rule, objection.message) = (Some(rule.id.clone()), rule.message.clone());
            }
        }
    }

    for rule in &restricting {
        restrict(case, call, rule, allowing.first().copied());
    }
    if allowing.is_empty() && restricting.is_empty() {
        let is_denied = case.policy.written.uncovered == Uncovered::Deny;
        let objection =
            case.object(ReasonCode::NotCovered, format!("no rule covers this call of `{}`", call.tool));
        objection.decision = if is_denied { Decision::Denied } else { Decision::RequiresConfirmation };
    }
    if risk == RiskLevel::Critical && !call.is_read {
        case.object(
            ReasonCode::CriticalRisk,
            format!("the session's risk is critical, and `{}` is not a read", call.tool),
        );
    }
    if risk >= RiskLevel::High && !allowing.iter().any(|rule| rule.preauthorized) {
        case.object(
            ReasonCode::HighRisk,
            format!("the session's risk is {risk}, and no rule preauthorizes this call"),
        );
    }
    allowing.first().map(|rule| rule.id.clone())
}

/// Whether any call of this tool by this role could be anything but denied.
pub(crate) fn is_open(policy: &Policy, plan: &Plan, role: &Role) -> bool {
    let policy = &policy.written;
    let has = |action| plan.rules(role).any(|rule| rule.action == action);
    let is_barred = plan.rules(role).any(|rule| rule.action == RuleAction::Deny && rule.is_unconditional())
        && !(policy.on_conflict == OnConflict::Confirm && has(RuleAction::Allow));
    let is_covered =
        policy.uncovered == Uncovered::Confirm || has(RuleAction::Allow) || has(RuleAction::Confirm);
    role.clearance.allows(plan.tool.file.access_level) && is_covered && !is_barred
}

fn restrict(case: &mut Case<'_>, call: &Attempt<'_>, rule: &Rule, allowing: Option<&Rule>) {
    let is_deny = rule.action == RuleAction::Deny;
    let conflict = allowing.filter(|_| !is_deny || case.policy.written.on_conflict == OnConflict::Confirm);
    let why = rule.description.as_ref().map(|description| format!(" ({description})")).unwrap_or_default();
    let does = format!(
        "the rule `{}` {} `{}`{why}",
        rule.id,
        if is_deny { "forbids" } else { "asks to confirm" },
        call.tool
    );
    let mut object = |code, reason| {
        let objection = case.object(code, reason);
        objection.rule = Some(rule.id.clone());
        objection.message.clone_from(&rule.message);
        objection.user_may_confirm = rule.by_user && !is_deny;
    };
    if let Some(allowing) = conflict {
        object(ReasonCode::RuleConflict, format!("{does}, while the rule `{}` allows it", allowing.id));
    }
    match (is_deny, conflict) {
        (true, None) => object(ReasonCode::Prohibited, does),
        (true, Some(_)) => {}
        (false, _) => object(ReasonCode::ConfirmationRule, does),
    }
}
