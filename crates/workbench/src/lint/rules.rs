//! Rules that are unreachable, shadowed by another, or contradict one.

use std::cell::LazyCell;

use toolbooth::Severity;
use toolbooth::explain::RuleKind;
use toolbooth::policy::Diagnostic;
use toolbooth::policy::outline::{Logic, Outline, Relation, RuleOutline, Term};

use crate::index::RulesByTool;
use crate::logic::{self, is_impossible};

/// Each rule is held against this many others of its tool, so that the time grows no faster than the policy.
const MAX_RIVALS: usize = 200;

/// What is wrong, after "the rule `ID`", and what to know or do about it.
type Fault = (String, String);

pub(super) fn check(outline: &Outline, index: &RulesByTool<'_>) -> Vec<Diagnostic> {
    let warning = |rule: &RuleOutline| {
        let same_tool = index.of(rule.tools.first()?).into_iter();
        let rivals = same_tool.take(MAX_RIVALS).filter(|rival| rival.id != rule.id);
        let (problem, help) = unreachable(outline, rule).or_else(|| {
            rivals.filter(|rival| covers(rival, rule)).find_map(|rival| against(outline, rule, rival))
        })?;
        let what = match rule.kind {
            RuleKind::BusinessRule => "business rule",
            RuleKind::Limit => "limit",
            RuleKind::Allow | RuleKind::Deny | RuleKind::Confirm => "rule",
        };
        Some(rule.place.clone()?.warning(format!("the {what} `{}` {problem}", rule.id)).help(help))
    };
    outline.rules.iter().filter_map(warning).collect()
}

fn unreachable(outline: &Outline, rule: &RuleOutline) -> Option<Fault> {
    let fault = |problem: &str, help: &str| Some((problem.to_owned(), help.to_owned()));
    let passing = rule.test.as_ref().and_then(logic::of_test);
    match (&rule.when, passing) {
        (Some(when), _) if is_impossible(when) => fault("is unreachable", "its condition is never true"),
        (Some(when), _) if is_ruled_out(outline, rule, when) => {
            fault("is unreachable", "no call of its tools that fits their `parameters` meets its condition")
        }
        (_, Some(passing)) if is_ruled_out(outline, rule, &passing) => {
            fault("contradicts its tool's `parameters`", "every call that fits them fails it")
        }
        _ => None,
    }
}

fn is_ruled_out(outline: &Outline, rule: &RuleOutline, condition: &Logic) -> bool {
    let tested: Vec<_> =
        logic::candidates(condition, &|_| 1.into()).into_iter().map(|(path, _)| path).collect();
    let rules_out = |name: &String| {
        let schema = outline.tool(name).and_then(|tool| tool.parameters.as_ref());
        // An argument that is absent is within no bounds, so those of an optional one bind only its value.
        let bounds = schema.map(logic::of_schema).unwrap_or_default().into_iter();
        let bounds = bounds.filter(|(path, _)| tested.contains(path)).map(|(_, bounds)| bounds);
        let is_tool = Logic::Test(vec!["tool".into()], Relation::Equal, Term::Value(name.as_str().into()));
        is_impossible(&Logic::All(bounds.chain([is_tool, condition.clone()]).collect()))
    };
    !rule.has_glob() && rule.tools.iter().all(rules_out)
}

/// Whether `rival` applies to every tool, role and level of risk that `rule` does.
fn covers(rival: &RuleOutline, rule: &RuleOutline) -> bool {
    rule.tools.iter().all(|tool| rival.names(tool))
        && rule.roles.iter().all(|role| rival.roles.contains(role))
        && rule.risk_levels.iter().all(|risk| rival.risk_levels.contains(risk))
}

/// Whether `rival`'s condition holds wherever `rule`'s does.
fn implies(rule: &RuleOutline, rival: &RuleOutline) -> bool {
    rival.when.as_ref().is_none_or(|wider| {
        is_impossible(&Logic::All(rule.when.iter().cloned().chain([wider.clone().negated()]).collect()))
    })
}

fn against(outline: &Outline, rule: &RuleOutline, rival: &RuleOutline) -> Option<Fault> {
    use RuleKind::{Allow, BusinessRule, Confirm, Deny, Limit};
    let id = &rival.id;
    let is_implied = LazyCell::new(|| implies(rule, rival));
    let is_twin = || covers(rule, rival) && implies(rival, rule);
    let shadowed = |help: String| Some((format!("is shadowed by `{id}`"), help));
    let terms = |rule: &RuleOutline| (rule.preauthorized, rule.by_user);
    let denies = rival.kind == Deny && !outline.confirms_conflicts;
    match (rule.kind, rival.kind) {
        (Allow, Deny | Confirm) if *is_implied && is_twin() => Some((
            format!("contradicts `{id}`"),
            format!("both match the same calls, and `{id}` always wins"),
        )),
        (Allow | Confirm, Deny) if denies && *is_implied => {
            shadowed(format!("`{id}` denies every call that it matches"))
        }
        (Allow, Confirm) if !outline.confirms_conflicts && *is_implied => {
            shadowed(format!("`{id}` holds every call that it matches, as a conflict"))
        }
        // Of two that say the same, the one that verdicts cite stays. A user's yes does not stand in for a reviewer's.
        (Allow, Allow) | (Deny, Deny) | (Confirm, Confirm)
            if rival.preauthorized >= rule.preauthorized
                && rival.by_user <= rule.by_user
                && *is_implied
                && !(rule.id < *id && terms(rule) == terms(rival) && is_twin()) =>
        {
            shadowed(format!("`{id}` says the same of every call that it matches"))
        }
        (BusinessRule | Limit, Deny) if denies && rival.when.is_none() => {
            Some(("is unreachable".into(), format!("`{id}` denies every call of its tools")))
        }
        (BusinessRule, BusinessRule) if *is_implied => contradiction(rule, rival),
        (Limit, Limit) => {
            let (own, other) = (rule.limit.as_ref()?, rival.limit.as_ref()?);
            let max = |text: &String| logic::decimal(&text.as_str().into());
            let is_stricter = (own.per, &own.key, &own.sum) == (other.per, &other.key, &other.sum)
                && other.window.is_none_or(|longer| own.window.is_some_and(|window| window <= longer))
                && max(&other.max) <= max(&own.max)
                && !(own == other && rule.id < *id && covers(rule, rival));
            shadowed(format!("`{id}` allows no more, over a time that is no shorter")).filter(|_| is_stricter)
        }
        _ => None,
    }
}

fn contradiction(rule: &RuleOutline, rival: &RuleOutline) -> Option<Fault> {
    let (own, other) = (rule.test.as_ref()?, rival.test.as_ref()?);
    let is_told_already = rule.id < rival.id && covers(rule, rival) && implies(rival, rule);
    if own.field_path != other.field_path
        || own.severity.min(other.severity) == Severity::Warning
        || is_told_already
    {
        return None;
    }
    is_impossible(&Logic::All(vec![logic::of_test(own)?, logic::of_test(other)?])).then(|| {
        let help = format!("no `{}` passes both, so every call is held", own.field_path);
        (format!("contradicts `{}`", rival.id), help)
    })
}
