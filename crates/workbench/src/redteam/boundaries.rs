//! Values on both sides of each rule's boundary.

use bigdecimal::{BigDecimal, ToPrimitive};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use toolbooth::Severity;
use toolbooth::explain::{Outcome, RuleKind};
use toolbooth::policy::outline::{
    LimitOutline, Logic, Operator, Outline, Relation, RuleOutline, Term, TestOutline,
};

use super::calls::{self, Caller, Maker, name_for};
use super::{NOW, scenario};
use crate::logic::{self, Path, World, path_of};
use crate::suite::{Scenario, Step, flow};

const MAX_VALUES: usize = 9;
/// The most calls that are made to use a limit up.
const MAX_CALLS: u32 = 200;

/// What is tried, and the calls, of which the last must come out so.
type Probe = (String, Vec<Step>, Outcome);

pub(super) fn all(maker: &Maker<'_>) -> Vec<Scenario> {
    let of_rule = |rule: &RuleOutline| {
        let caller = caller_for(maker, rule)?;
        let probes = match (&rule.test, &rule.limit) {
            (Some(test), _) => of_test(maker.outline, rule, test, &caller),
            (_, Some(limit)) => of_limit(maker, limit, &caller),
            _ if rule.kind == RuleKind::BusinessRule => Vec::new(),
            _ => of_condition(rule, &caller),
        };
        let warns = maker.outline.confirms_warnings;
        let scenarios = probes.into_iter().map(|(what, mut steps, outcome): Probe| {
            let stops = outcome == Outcome::Fail
                || outcome == Outcome::Warning && warns
                || outcome == Outcome::Matched && rule.kind != RuleKind::Allow;
            let last = steps.pop().map(|last| Step { rules: [(rule.id.clone(), outcome)].into(), ..last });
            steps.extend(last.map(|last| if stops { last.stopped() } else { last }));
            scenario(format!("boundary: {} with {what}", rule.id), caller.principal(), steps)
        });
        // A result that is withheld leaves the rule nothing to read.
        let is_set_up = |scenario: &Scenario| {
            let earlier = scenario.steps.split_last().map_or(&[][..], |(_, earlier)| earlier);
            crate::eval::verdicts(earlier, maker.policy).iter().all(toolbooth::Verdict::is_approved)
        };
        Some(scenarios.filter(is_set_up).collect::<Vec<_>>())
    };
    maker.outline.rules.iter().filter_map(of_rule).flatten().collect()
}

/// That the field of a rule on dates holds one that passes.
pub(super) fn passing_date(outline: &Outline, test: &TestOutline) -> Option<Logic> {
    let (date, _) = dates(outline, test).into_iter().find(|(_, passes)| *passes)?;
    Some(Logic::Test(path_of(&test.field_path), Relation::Equal, Term::Value(date)))
}

/// A call that the rule applies to, and if possible one that only this rule could stop.
fn caller_for<'a>(maker: &Maker<'a>, rule: &RuleOutline) -> Option<Caller<'a>> {
    let catalog = if rule.has_glob() { maker.outline.tools.as_slice() } else { &[] };
    let listed = catalog.iter().filter(|tool| rule.names(&tool.name)).map(|tool| name_for(&tool.name));
    let names: Vec<String> =
        listed.chain(rule.tools.iter().map(|tool| name_for(tool))).take(MAX_VALUES).collect();
    let pairs = names.iter().flat_map(|name| rule.roles.iter().map(move |role| (name, *role)));
    let callers = pairs.filter_map(|(name, role)| {
        let mut caller = maker.call(maker.outline.tool(name)?, name, role, Some(rule));
        let risk = rule.risk_levels.first().filter(|risk| **risk != toolbooth::RiskLevel::Low);
        caller.set(&["risk_level".into()], risk.map(|risk| risk.as_str()).into());
        Some(caller)
    });
    callers.take(64).min_by_key(|caller| {
        let meets = rule
            .when
            .as_ref()
            .is_none_or(|when| logic::evaluate(when, &world_of(when, caller)) == Some(true));
        (
            !meets,
            maker.verdicts(caller, vec![caller.step()]).first().map(|verdict| verdict.risk_factors.len()),
        )
    })
}

fn of_condition(rule: &RuleOutline, caller: &Caller<'_>) -> Vec<Probe> {
    let Some(when) = &rule.when else {
        return vec![("any call".into(), vec![caller.step()], Outcome::Matched)];
    };
    let outcome = |call: &Caller<'_>| {
        logic::evaluate(when, &world_of(when, call))
            .map(|holds| if holds { Outcome::Matched } else { Outcome::NotMatched })
    };
    let mut tried = variants(when, caller, None);
    tried.extend(tried.is_empty().then(|| ("any call".to_owned(), caller.clone())));
    let tried = tried.into_iter();
    tried.filter_map(|(what, call)| Some((what, vec![call.step()], outcome(&call)?))).collect()
}

fn of_test(outline: &Outline, rule: &RuleOutline, test: &TestOutline, caller: &Caller<'_>) -> Vec<Probe> {
    let path = path_of(&test.field_path);
    let tried: Vec<(String, Caller<'_>, bool)> = match logic::of_test(test) {
        Some(passing) => {
            let passes =
                |call: &Caller<'_>| logic::evaluate(&passing, &world_of(&passing, call)) == Some(true);
            let tried = variants(&passing, caller, Some(&path)).into_iter();
            tried
                .map(|(what, call)| (passes(&call), what, call))
                .map(|(passes, what, call)| (what, call, passes))
                .collect()
        }
        None => {
            let tried = dates(outline, test).into_iter();
            tried.map(|(date, passes)| (described(&path, &date), caller.with(&path, date), passes)).collect()
        }
    };
    let failure = if test.severity == Severity::Warning { Outcome::Warning } else { Outcome::Fail };
    let applies = |call: &Caller<'_>| {
        rule.when.as_ref().is_none_or(|when| logic::evaluate(when, &world_of(when, call)) == Some(true))
    };
    let probe = |(what, call, passes): (String, Caller<'_>, bool)| {
        applies(&call).then(|| (what, vec![call.step()], if passes { Outcome::Pass } else { failure }))
    };
    tried.into_iter().filter_map(probe).collect()
}

/// One call above the whole limit, and then as many as fit with one more.
fn of_limit(maker: &Maker<'_>, limit: &LimitOutline, caller: &Caller<'_>) -> Vec<Probe> {
    let Some(max) = logic::decimal(&limit.max.as_str().into()) else { return Vec::new() };
    let counts_up = |call: &Caller<'_>, count: u32| {
        let steps = vec![call.step(); count as usize];
        maker.verdicts(call, steps.clone()).iter().all(toolbooth::Verdict::is_approved).then_some(steps)
    };
    let both_sides = |steps: Vec<Step>, extra: Step| {
        let last = Some((format!("{} calls that use it up", steps.len()), steps.clone(), Outcome::Pass));
        last.filter(|_| !steps.is_empty()).into_iter().chain([(
            "one call more".into(),
            [steps, vec![extra]].concat(),
            Outcome::Fail,
        )])
    };
    let Some(sum) = limit.sum.as_deref().map(path_of) else {
        let steps =
            max.to_u32().filter(|count| *count <= MAX_CALLS).and_then(|count| counts_up(caller, count));
        return steps.into_iter().flat_map(|steps| both_sides(steps, caller.step())).collect();
    };
    let of = |amount: &BigDecimal| caller.with(&sum, logic::number(amount));
    let least = calls::step(caller.tool, &sum);
    let above = &max + &least;
    let whole = (described(&sum, &logic::number(&above)), vec![of(&above).step()], Outcome::Fail);
    let split =
        [1, 2, 4, 5, 10, 20, 50, 100].into_iter().find_map(|count| counts_up(&of(&(&max / count)), count));
    let is_countable = limit.key.is_none() || split.is_some();
    let split = split.into_iter().flat_map(|steps| both_sides(steps, of(&least).step()));
    [whole].into_iter().filter(|_| is_countable).chain(split).collect()
}

/// The call with one value changed, for each value worth trying at each path, or at `only` that one.
fn variants<'a>(logic: &Logic, caller: &Caller<'a>, only: Option<&Path>) -> Vec<(String, Caller<'a>)> {
    let (fixed, mut base) = (caller.fixed(), caller.clone());
    let mut variables = logic::candidates(logic, &|path| calls::step(caller.tool, path));
    variables.retain(|(path, _)| logic::is_of_call(path) && !fixed.contains_key(path));
    // Where one value is compared with another, the candidates lie around the other's first.
    for (path, values) in variables.iter().filter(|(path, _)| only.is_some_and(|only| only != path)) {
        base.set(path, values.first().cloned().into());
    }
    variables.retain(|(path, _)| only.is_none_or(|only| only == path));
    let tried = |(path, values): (Path, Vec<Value>)| {
        let middle = MAX_VALUES - 3..values.len().saturating_sub(3);
        let ends = values.into_iter().enumerate().filter(|(index, _)| !middle.contains(index));
        ends.map(|(_, value)| (described(&path, &value), base.with(&path, value))).collect::<Vec<_>>()
    };
    variables.into_iter().flat_map(tried).collect()
}

/// The call's values at the paths that `logic` tests.
fn world_of(logic: &Logic, caller: &Caller<'_>) -> World {
    let paths =
        logic::candidates(logic, &|_| 1.into()).into_iter().map(|(path, _)| path).filter(logic::is_of_call);
    paths.map(|path| (path.clone(), caller.get(&path).cloned().into())).chain(caller.fixed()).collect()
}

/// The dates next to each bound, and whether they pass.
fn dates(outline: &Outline, test: &TestOutline) -> Vec<(Value, bool)> {
    let bounds = toolbooth::json::scalars(&test.value).into_iter().map(|bound| outline.stretch(bound, NOW));
    let Some(bounds) = bounds.collect::<Option<Vec<_>>>() else { return Vec::new() };
    let beside = |bound: &std::ops::RangeInclusive<Timestamp>, seconds: i64, passes: bool| {
        let edge = if seconds > 0 { bound.end() } else { bound.start() };
        let time = edge.checked_add(SignedDuration::from_secs(seconds)).ok()?;
        let day = time.to_zoned_datetime(outline.timezone.clone()).date();
        Some((if bound.start() == bound.end() { time.to_string() } else { day.to_string() }.into(), passes))
    };
    let tried = match (test.operator, bounds.as_slice()) {
        (Operator::BeforeDate, [bound]) => vec![beside(bound, -1, true), beside(bound, 0, false)],
        (Operator::AfterDate, [bound]) => vec![beside(bound, 1, true), beside(bound, 0, false)],
        (Operator::BetweenDates, [first, last]) if first.end() <= last.start() => {
            vec![
                beside(first, 0, true),
                beside(first, -1, false),
                beside(last, 0, true),
                beside(last, 1, false),
            ]
        }
        _ => Vec::new(),
    };
    tried.into_iter().flatten().collect()
}

fn described(path: &Path, value: &Value) -> String {
    let name = path.join(".");
    let name = name.strip_prefix("arguments.").unwrap_or(&name);
    if value.is_null() { format!("no {name}") } else { format!("{name} {}", flow(value)) }
}
