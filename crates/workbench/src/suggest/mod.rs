//! Rules for the calls that reviewers always approve.
//!
//! A rule is offered only once its replay shows that it spares reviews, and lets nothing pass that a reviewer refused
//! or edited.

mod narrowest;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::Read;
use std::ops::ControlFlow;
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use toolbooth::policy::Document;
use toolbooth::store::{Filter, Kind};
use toolbooth::{Decision, Event, Policy, ReasonCode, Severity, Store, Verdict};

use crate::Error;
use crate::replay::{self, Direction, Range};
use crate::suite::flow;

/// A change of the policy.
#[derive(Clone, Debug, Serialize)]
pub struct Suggestion {
    /// The tool.
    pub tool: String,
    /// The principals' role.
    pub role: Option<String>,
    /// How many calls reviewers approved as they were.
    pub approved: usize,
    /// How many calls of the tool they refused or edited. The change lets none of those pass.
    pub refused: usize,
    /// The allow rule to add, if one is needed.
    pub rule: Option<Value>,
    /// The new `when` of each rule that must stop holding these calls, by id.
    pub exceptions: BTreeMap<String, String>,
    /// The arguments that may have any value.
    pub unconstrained: Vec<String>,
    /// What the change would have done to this tool's calls in the log.
    pub replay: Effect,
}

/// A suggestion's replay.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Effect {
    /// The calls that reviewers approved, and that would have passed at once.
    pub reviews_spared: usize,
    /// The calls that would have passed too, which nobody had approved.
    pub also_loosened: usize,
    /// The calls that would have been stopped.
    pub tightened: usize,
}

/// The calls that are held alike: by tool, role, the rules that hold them, and whether no rule allows them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Hold {
    tool: String,
    role: Option<String>,
    rules: BTreeSet<String>,
    is_uncovered: bool,
}

/// The arguments of the approved calls and the ids of the others, by the id of their record.
#[derive(Default)]
struct Answers {
    approved: BTreeMap<String, Value>,
    refused: HashSet<String>,
}

/// Suggestions for the policy at `path`, each resting on at least `least` approvals since `since`.
///
/// # Errors
/// If the policy does not load, or the store does not answer.
pub fn suggest(
    store: &Store,
    path: &Path,
    since: Option<Timestamp>,
    least: usize,
) -> Result<Vec<Suggestion>, Error> {
    let policy = toolbooth::load_policy(path)?;
    let mut text = String::new();
    let read = |file| toolbooth::text_reader(file).read_to_string(&mut text);
    std::fs::File::open(path).and_then(read).map_err(Error::unreadable(path))?;
    let written = Document::parse("", &text).and_then(|document| document.root().read());
    let written: Value = written.map_err(|problem| Error::Suite(vec![problem]))?;

    let range = Range { since, until: None };
    let mut groups = answers(store, since)?;
    groups.retain(|_, answers| answers.approved.len() >= least);
    // The log may be older than the policy, and what that has changed already is no suggestion's doing.
    let known = if groups.is_empty() { HashMap::new() } else { changed(store, &policy, range, &groups)? };
    let mut suggestions = Vec::new();
    for (hold, answers) in &groups {
        let Some((mut suggestion, changed_file)) = propose(&policy, &written, hold, answers) else {
            continue;
        };
        let Ok(candidate) = toolbooth::load_policy_text(path, &changed_file.to_string()) else { continue };
        let mut changes = changed(store, &candidate, range, &groups)?;
        changes.retain(|id, change| known.get(id) != Some(change));
        let passed: Vec<&String> = changes
            .iter()
            .filter(|(_, (direction, _))| *direction == Direction::Loosened)
            .map(|(id, _)| id)
            .collect();
        let spared = passed.iter().filter(|id| answers.approved.contains_key(**id)).count();
        suggestion.replay = Effect {
            reviews_spared: spared,
            also_loosened: passed.len() - spared,
            tightened: changes.len() - passed.len(),
        };
        if spared >= least && !passed.iter().any(|id| answers.refused.contains(*id)) {
            suggestions.push(suggestion);
        }
    }
    suggestions.sort_by_key(|suggestion| std::cmp::Reverse(suggestion.replay.reviews_spared));
    Ok(suggestions)
}

impl Suggestion {
    /// The lines to put in the policy.
    pub fn to_yaml(&self) -> String {
        let mut text = String::new();
        if let Some(rule) = self.rule.as_ref().and_then(Value::as_object) {
            text += "# Add under `rules`:\n";
            for (index, (key, value)) in rule.iter().enumerate() {
                text += &format!("  {} {key}: {}\n", if index == 0 { '-' } else { ' ' }, flow(value));
            }
        }
        for (id, when) in &self.exceptions {
            text += &format!(
                "# Set in {}:\n    when: {}\n",
                flow(&id.as_str().into()),
                flow(&when.as_str().into())
            );
        }
        text
    }
}

fn answers(store: &Store, since: Option<Timestamp>) -> Result<BTreeMap<Hold, Answers>, Error> {
    // Each reviewed record, and whether all who answered let it pass unchanged.
    let mut reviewed = BTreeMap::<String, bool>::new();
    let filter = Filter { kind: Some(Kind::Review), since, with_detail: true, ..Filter::default() };
    store.each_record(&filter, |review| {
        let is_edited = review.detail.is_some_and(|detail| detail.notes.contains_key("edited_arguments"));
        if let Some(record) = review.header.link {
            *reviewed.entry(record).or_insert(true) &=
                review.header.decision == Some(Decision::Approved) && !is_edited;
        }
        Ok(())
    })?;
    let mut groups = BTreeMap::<Hold, Answers>::new();
    let mut refused_by_tool = HashMap::<String, HashSet<String>>::new();
    for (id, is_approved) in reviewed {
        let Some(detail) = store.record(&id)?.0.detail else { continue };
        let event = detail.event.and_then(|event| Event::parse(event.to_string().as_bytes()).ok());
        let verdict = detail.verdict.and_then(|verdict| serde_json::from_value::<Verdict>(verdict).ok());
        let Some((Event { body: toolbooth::Body::Call(call), principal, .. }, verdict)) = event.zip(verdict)
        else {
            continue;
        };
        if !is_approved {
            refused_by_tool.entry(call.tool).or_default().insert(id);
        } else if let Some(hold) = hold(call.tool, principal.role(), &verdict) {
            groups.entry(hold).or_default().approved.insert(id, call.arguments);
        }
    }
    for (hold, answers) in &mut groups {
        answers.refused = refused_by_tool.get(&hold.tool).cloned().unwrap_or_default();
    }
    Ok(groups)
}

/// Only what rules hold can be changed by a rule. What needs two reviewers is never offered.
fn hold(tool: String, role: Option<&str>, verdict: &Verdict) -> Option<Hold> {
    use ReasonCode::{BusinessRule, ConfirmationRule, NotCovered, RuleConflict};
    let checks = verdict.rule_audit.iter().flat_map(|audit| &audit.rules_checked);
    let failed: Vec<_> = checks.filter(|check| check.result == toolbooth::AuditResult::Fail).collect();
    let has = |code| verdict.risk_factors.contains(&code);
    let is_by_rules = verdict
        .risk_factors
        .iter()
        .all(|code| matches!(code, BusinessRule | ConfirmationRule | NotCovered | RuleConflict));
    (is_by_rules && failed.iter().all(|check| check.severity != Severity::Critical)).then(|| Hold {
        tool,
        role: role.map(str::to_owned),
        rules: failed
            .iter()
            .map(|check| check.rule_id.clone())
            .chain(verdict.policy_rule_cited.clone())
            .collect(),
        is_uncovered: has(NotCovered) || has(ConfirmationRule) && !has(RuleConflict),
    })
}

/// The suggestion, and the policy file with it made.
fn propose(policy: &Policy, written: &Value, hold: &Hold, answers: &Answers) -> Option<(Suggestion, Value)> {
    let calls: Vec<&Value> = answers.approved.values().collect();
    let (condition, unconstrained) = narrowest::condition(policy, &calls);
    let role = hold.role.as_ref().filter(|_| policy.roles().next().is_some());
    let mut file = written.clone();
    let mut exceptions = BTreeMap::new();
    for id in &hold.rules {
        let lists =
            file.as_object_mut()?.iter_mut().filter(|(key, _)| *key == "rules" || *key == "business_rules");
        let mut rules =
            lists.filter_map(|(_, list)| list.as_array_mut()).flatten().filter_map(Value::as_object_mut);
        let rule = rules.find(|rule| {
            rule.get("id").or(rule.get("rule_id")).is_some_and(|own| toolbooth::json::scalars(own) == [id])
        })?;
        let is_tool = (rule.get("tools") != Some(&json!([hold.tool])))
            .then(|| format!("tool == {}", narrowest::quoted(&hold.tool)));
        let is_role = role.map(|role| format!("principal.role == {}", narrowest::quoted(role)));
        let spared =
            is_tool.into_iter().chain(is_role).chain([condition.clone()]).collect::<Vec<_>>().join(" && ");
        let before = rule.get("when").and_then(Value::as_str).map(|when| format!("({}) && ", when.trim()));
        let when = format!("{}!({spared})", before.unwrap_or_default());
        rule.insert("when".into(), when.as_str().into());
        exceptions.insert(id.clone(), when);
    }
    let rule = hold.is_uncovered.then(|| {
        let taken = policy.outline().rules;
        let stem = format!("usual-{}", hold.tool.replace('_', "-"));
        let mut ids = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}-{number}") });
        let id = ids.find(|id| taken.iter().all(|rule| rule.id != *id));
        let mut rule = json!({ "id": id, "action": "allow", "tools": [hold.tool], "roles": role.map(|role| [role]), "when": condition });
        rule.as_object_mut().into_iter().for_each(|rule| rule.retain(|_, value| !value.is_null()));
        rule
    });
    file.get_mut("rules")?.as_array_mut()?.extend(rule.clone());
    let suggestion = Suggestion {
        tool: hold.tool.clone(),
        role: hold.role.clone(),
        approved: answers.approved.len(),
        refused: answers.refused.len(),
        rule,
        exceptions,
        unconstrained,
        replay: Effect::default(),
    };
    Some((suggestion, file))
}

/// How each call of the groups' tools would be decided otherwise, by its record's id.
fn changed(
    store: &Store,
    policy: &Policy,
    range: Range,
    groups: &BTreeMap<Hold, Answers>,
) -> Result<HashMap<String, (Direction, Decision)>, Error> {
    let mut changed = HashMap::new();
    replay::replay(store, policy, range, |_| {})?.each(|change| {
        let is_wanted =
            change.event_type == "call" && groups.keys().any(|hold| change.tool.as_ref() == Some(&hold.tool));
        if is_wanted && change.direction != Direction::Recited {
            changed.insert(change.id, (change.direction, change.after.decision));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(changed)
}
