//! Rules that load, but can never decide a call.

use foldhash::{HashMap, HashMapExt};

use super::diagnostic::Diagnostic;
use super::file::{OnConflict, RuleAction};
use super::names::is_glob;
use super::{Role, Rule, Written};

pub(super) fn rules_that_never_decide(policy: &Written) -> Vec<Diagnostic> {
    let mut rivals = HashMap::new();
    let mut warnings = Vec::new();
    for rule in policy.rules.all() {
        let mut causes = Vec::new();
        for tool in &rule.tools {
            // A glob is matched as if it were a name, which finds the rules whose globs are at least as wide.
            let rivals = rivals.entry(tool).or_insert_with(|| {
                let mut unconditional = policy.rules.of(tool);
                unconditional.retain(|rival| rival.is_unconditional());
                unconditional
            });
            let mut rivals =
                rivals.iter().filter(|rival| rival.id != rule.id && covers_roles(policy, rival, rule));
            causes.push(
                rivals
                    .find_map(|rival| overrides(policy, rival, rule))
                    .or_else(|| uncleared(policy, rule, tool)),
            );
        }
        if let Some(cause) = causes.into_iter().collect::<Option<Vec<_>>>().and_then(|mut all| all.pop()) {
            warnings.push(
                rule.place.clone().warning(format!("the rule `{}` never decides", rule.id)).help(cause),
            );
        }
    }
    warnings
}

fn overrides(policy: &Written, rival: &Rule, rule: &Rule) -> Option<String> {
    let id = &rival.id;
    match (rival.action, rule.action) {
        (RuleAction::Deny, RuleAction::Allow | RuleAction::Confirm)
            if policy.on_conflict == OnConflict::Deny =>
        {
            Some(format!("`{id}` denies every call that it matches"))
        }
        (RuleAction::Confirm, RuleAction::Allow) if policy.on_conflict == OnConflict::Deny => {
            Some(format!("`{id}` holds every call that it matches, as a conflict"))
        }
        (RuleAction::Allow, RuleAction::Allow)
            if rule.when.is_some() && rival.preauthorized >= rule.preauthorized =>
        {
            Some(format!(
                "`{id}` allows these calls whatever the condition says; to restrict, write a deny or confirm rule"
            ))
        }
        _ => None,
    }
}

fn uncleared(policy: &Written, rule: &Rule, tool: &str) -> Option<String> {
    let level = policy.catalog.entry(tool).filter(|_| !is_glob(tool))?.file.access_level;
    let is_cleared = || roles_of(policy, rule).any(|role| role.clearance.allows(level));
    (rule.action != RuleAction::Deny && !is_cleared())
        .then(|| format!("`{tool}` is `{level}`, and none of the rule's roles is cleared for that"))
}

fn covers_roles(policy: &Written, rival: &Rule, rule: &Rule) -> bool {
    rival.roles.is_none() || roles_of(policy, rule).all(|role| rival.is_for(role))
}

fn roles_of<'a>(policy: &'a Written, rule: &'a Rule) -> impl Iterator<Item = &'a Role> {
    let named = policy.roles.named().into_iter().flat_map(|roles| roles.values());
    policy.roles.get(None).into_iter().chain(named).filter(move |role| rule.is_for(role))
}
