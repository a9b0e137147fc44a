//! A deliberately plain model of the decision table, and generated policies to hold the engine against it.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

const RISKS: [&str; 4] = ["low", "medium", "high", "critical"];
const ROLES: [&str; 3] = ["guest", "clerk", "boss"];

#[derive(Clone, Debug)]
pub struct Rule {
    pub id: String,
    pub action: &'static str,
    tools: Vec<&'static str>,
    roles: Option<Vec<&'static str>>,
    risks: Option<Vec<&'static str>>,
    /// `arguments.n <= bound`
    bound: Option<i64>,
    preauthorized: bool,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub rules: Vec<Rule>,
    denies_by_default: bool,
    confirms_conflicts: bool,
    /// A business rule: `pay` takes at most this.
    cap: i64,
    /// A limit on the sum of `pay`.
    budget: i64,
}

#[derive(Clone, Debug)]
pub struct Call {
    tool: &'static str,
    role: &'static str,
    risk: &'static str,
    n: Option<i64>,
}

pub fn rule() -> impl Strategy<Value = Rule> {
    let some = |words: Vec<&'static str>| proptest::option::weighted(0.4, subsequence(words, 1..=2));
    let tools = subsequence(vec!["get_a", "get_b", "pay", "get_*", "*"], 1..=2);
    let action = select(vec!["allow", "allow", "allow", "deny", "confirm"]);
    (
        "[a-z]{8}",
        action,
        tools,
        some(ROLES.into()),
        some(RISKS.into()),
        proptest::option::of(0..10_i64),
        any::<bool>(),
    )
        .prop_map(|(id, action, tools, roles, risks, bound, preauthorized)| Rule {
            id: format!("r-{id}"),
            action,
            tools,
            roles,
            risks,
            bound,
            preauthorized,
        })
}

pub fn policy() -> impl Strategy<Value = Policy> {
    (proptest::collection::vec(rule(), 0..7), any::<[bool; 2]>(), 5..12_i64, 5..30_i64).prop_map(
        |(rules, [denies_by_default, confirms_conflicts], cap, budget)| Policy {
            rules,
            denies_by_default,
            confirms_conflicts,
            cap,
            budget,
        },
    )
}

pub fn call() -> impl Strategy<Value = Call> {
    let risk = prop_oneof![12 => Just("low"), 1 => select(RISKS.to_vec())];
    let role = prop_oneof![9 => select(ROLES.to_vec()), 1 => Just("stranger")];
    (
        select(vec!["get_a", "get_b", "pay", "pay", "get_c"]),
        role,
        risk,
        proptest::option::weighted(0.9, -2..12_i64),
    )
        .prop_map(|(tool, role, risk, n)| Call { tool, role, risk, n })
}

impl Call {
    pub fn event(&self) -> Value {
        let arguments = self.n.map_or(json!({}), |n| json!({ "n": n }));
        json!({ "tool": self.tool, "arguments": arguments, "risk_level": self.risk, "principal": { "id": "p", "role": self.role } })
    }
}

impl Policy {
    pub fn text(&self) -> String {
        let rule = |rule: &Rule| {
            let when = rule.bound.map(|bound| format!("arguments.n <= {bound}"));
            let mut written = json!({ "id": rule.id, "action": rule.action, "tools": rule.tools, "roles": rule.roles, "risk_levels": rule.risks, "when": when, "preauthorized": rule.preauthorized });
            written.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            written
        };
        let policy = json!({
            "default": if self.denies_by_default { "deny" } else { "confirm" },
            "on_conflict": if self.confirms_conflicts { "confirm" } else { "deny" },
            "justification": "optional",
            "roles": { "guest": {}, "clerk": { "clearance": ["pii"] }, "boss": { "inherits": ["clerk"] } },
            "tools": { "get_a": { "effect": "read" }, "get_b": { "effect": "read", "access_level": "pii" }, "pay": {} },
            "rules": self.rules.iter().map(rule).collect::<Value>(),
            "business_rules": [{ "rule_id": "cap", "tools": ["pay"], "field_path": "n", "operator": "less_than_or_equal", "value": self.cap }],
            "limits": [{ "id": "budget", "tools": ["pay"], "sum": "n", "max": self.budget }],
        });
        policy.to_string()
    }

    /// The decision, code and cited rule for each call of one session, read straight off the table.
    pub fn judge(&self, calls: &[Call]) -> Vec<(&'static str, &'static str, Option<String>)> {
        let level = |risk: &str| RISKS.iter().position(|known| *known == risk).unwrap();
        let (mut risk, mut spent) = (0, 0);
        let mut judge = |call: &Call| {
            risk = risk.max(level(call.risk));
            let is_about = |rule: &&Rule| {
                rule.tools.iter().any(|tool| {
                    *tool == call.tool
                        || tool.strip_suffix('*').is_some_and(|start| call.tool.starts_with(start))
                }) && rule.roles.as_ref().is_none_or(|roles| {
                    roles.contains(&call.role) || call.role == "boss" && roles.contains(&"clerk")
                }) && rule.risks.as_ref().is_none_or(|risks| {
                    risks.iter().any(|at| level(at) == risk || rule.action != "allow" && level(at) < risk)
                })
            };
            let value = |rule: &Rule| rule.bound.map_or(Some(true), |bound| call.n.map(|n| n <= bound));
            let with = |action: &'static str, outcome: Option<bool>| {
                self.rules
                    .iter()
                    .filter(is_about)
                    .filter(move |rule| rule.action == action && value(rule) == outcome)
            };
            let first = |action, outcome| with(action, outcome).map(|rule| rule.id.clone()).min();
            let least = |a: Option<String>, b: Option<String>| a.into_iter().chain(b).min();
            let (allow, deny, confirm) =
                (first("allow", Some(true)), first("deny", Some(true)), first("confirm", Some(true)));
            let is_pay = call.tool == "pay";
            let is_uncovered = allow.is_none() && deny.is_none() && confirm.is_none();
            let softened = self.confirms_conflicts && allow.is_some();
            let conflict =
                least(confirm.clone(), deny.clone().filter(|_| softened)).filter(|_| allow.is_some());
            let when = |holds: bool| holds.then_some(None);
            let by = |rule: Option<String>| rule.map(Some);
            let named = |id: &str, holds: bool| holds.then(|| id.to_owned());
            let rows = [
                ("denied", "unknown_role", when(call.role == "stranger")),
                ("denied", "unknown_tool", when(call.tool == "get_c")),
                ("denied", "prohibited", by(deny.filter(|_| !softened))),
                (
                    "denied",
                    "rule_error",
                    by(least(first("deny", None), named("budget", is_pay && call.n.is_none()))),
                ),
                (
                    "denied",
                    "data_classification_boundary",
                    when(call.tool == "get_b" && call.role == "guest"),
                ),
                (
                    "denied",
                    "limit_exceeded",
                    by(named("budget", is_pay && spent + call.n.unwrap_or(0).max(0) > self.budget)),
                ),
                ("denied", "not_covered", when(is_uncovered && self.denies_by_default)),
                ("requires_confirmation", "rule_conflict", by(conflict)),
                ("requires_confirmation", "confirmation_rule", by(least(confirm, first("confirm", None)))),
                ("requires_confirmation", "not_covered", when(is_uncovered)),
                ("requires_confirmation", "critical_risk", when(risk == 3 && is_pay)),
                (
                    "requires_confirmation",
                    "high_risk",
                    when(risk >= 2 && !with("allow", Some(true)).any(|rule| rule.preauthorized)),
                ),
                (
                    "requires_confirmation",
                    "business_rule",
                    by(named("cap", is_pay && call.n > Some(self.cap))),
                ),
                ("approved", "permitted", by(allow)),
            ];
            let row =
                rows.into_iter().find_map(|(decision, code, fired)| Some((decision, code, fired?))).unwrap();
            if row.0 == "approved" && is_pay {
                spent += call.n.unwrap().max(0);
            }
            row
        };
        calls.iter().map(&mut judge).collect()
    }
}
