//! The design's invariants, over generated policies and events. That every front agrees is held in the
//! command's tests, and that the judge only tightens in `judge.rs`.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use toolbooth::{Decision, Policy, Principal, Ruling};

use crate::{check, dry, model, seeded};

const SUPPORT: &str = include_str!("../../../../tests/cases/support.policy.yaml");

fn verdicts(
    policy: &model::Policy,
    calls: &[model::Call],
) -> Vec<(&'static str, &'static str, Option<String>)> {
    let booth = dry(&policy.text());
    let verdicts = calls.iter().map(|call| check(&booth, call.event()));
    verdicts
        .map(|verdict| (verdict.decision.as_str(), verdict.reason_code.as_str(), verdict.policy_rule_cited))
        .collect()
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "\\PC{0,12}".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            vec(("\\PC{0,4}", inner), 0..4).prop_map(Value::from_iter)
        ]
    })
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_engine_agrees_with_a_plain_model(policy in model::policy(), calls in vec(model::call(), 1..12)) {
        prop_assert_eq!(verdicts(&policy, &calls), policy.judge(&calls));
    }

    #[test]
    fn authorization_alone_is_the_verdict_unless_another_gate_tightens(policy in model::policy(), call in model::call()) {
        let booth = dry(&policy.text());
        let alone = booth.policy().authorization(&call.event().try_into().unwrap(), jiff::Timestamp::now()).unwrap();
        let verdict = check(&booth, call.event());
        let others = ["data_classification_boundary", "limit_exceeded", "business_rule", "rule_error"];
        prop_assert!(alone == verdict.decision || alone < verdict.decision && others.contains(&verdict.reason_code.as_str()));
    }

    #[test]
    fn rule_order_is_irrelevant(
        (policy, shuffled) in model::policy().prop_flat_map(|policy| (Just(policy.clone()), Just(policy.rules).prop_shuffle())),
        calls in vec(model::call(), 1..8),
    ) {
        let mut reordered = policy.clone();
        reordered.rules = shuffled;
        prop_assert_eq!(verdicts(&policy, &calls), verdicts(&reordered, &calls));
    }

    #[test]
    fn a_new_deny_rule_never_loosens(policy in model::policy(), mut rule in model::rule(), call in model::call()) {
        let before = check(&dry(&policy.text()), call.event()).decision;
        let mut stricter = policy;
        rule.action = "deny";
        stricter.rules.push(rule);
        prop_assert!(check(&dry(&stricter.text()), call.event()).decision >= before);
    }

    #[test]
    fn a_permit_owns_exactly_the_arguments_judged(value in any_json()) {
        let booth = dry("{tools: {t: {}}, screening: off, rules: [{id: all, action: allow, tools: [t]}]}");
        let arguments = json!({ "value": value });
        let ruling = booth.session(Principal::new("p"), "s").call("t", arguments.clone());
        let started = if let Ruling::Approved(permit) = ruling { Some(permit.start().0) } else { None };
        prop_assert_eq!(started, Some(arguments));
    }

    #[test]
    fn a_rule_that_errors_never_approves(value in any_json(), gate in 0..5_usize) {
        prop_assume!(!value.is_number() && value.as_str().is_none_or(|text| text.parse::<f64>().is_err()));
        let all = "{id: all, action: allow, tools: [t]}";
        let policy = [
            "rules: [{id: a, action: allow, tools: [t], when: '!(arguments.n > 5)'}]".to_owned(),
            format!("rules: [{all}, {{id: d, action: deny, tools: [t], when: arguments.n > 5}}]"),
            format!("rules: [{all}, {{id: c, action: confirm, tools: [t], when: arguments.n > 5}}]"),
            format!("rules: [{all}]\nlimits: [{{id: l, tools: [t], sum: n, max: 5}}]"),
            format!("rules: [{all}]\nbusiness_rules: [{{rule_id: b, field_path: n, operator: not_equals, value: 5}}]"),
        ];
        let verdict = check(&dry(&format!("tools: {{t: {{}}}}\n{}", policy[gate])), json!({ "tool": "t", "arguments": { "n": value } }));
        prop_assert_ne!(verdict.decision, Decision::Approved);
    }

    /// A panic would show as `guard_unavailable`.
    #[test]
    fn no_event_breaks_the_engine(events in vec((0..4_usize, 0..4_usize, any_json(), "\\PC{0,60}"), 1..6)) {
        let booth = dry(SUPPORT);
        for (kind, tool, value, text) in events {
            let tool = ["get_customer", "refund", "send_email", "get_order"][tool];
            let mut event = [
                json!({ "type": "input", "text": text, "select": true }),
                json!({ "type": "reply", "text": text }),
                json!({ "tool": tool, "arguments": { "amount": value, "to": text, "fields": value, "customer_id": value } }),
                json!({ "type": "result", "tool": tool, "content": [value.to_string(), format!("name,{text}\n{value},{text}\n"), value] }),
            ][kind].clone();
            event["principal"] = json!({ "id": "p", "role": "guest" });
            let verdict = check(&booth, event);
            prop_assert!(!["guard_unavailable", "invalid_event"].contains(&verdict.reason_code.as_str()) || kind == 3 && verdict.reason.contains("denied"), "{}", verdict.reason);
            prop_assert_eq!(verdict.confirmation_prompt.is_some(), verdict.decision == Decision::RequiresConfirmation);
        }
    }
}

/// Each name of the support policy, misspelt in turn, is a load error on its own line.
#[test]
fn no_misspelt_name_loads() {
    let names = [
        "clearance",
        "inherits",
        "effect",
        "access_level",
        "field_selector",
        "purposes",
        "trusted",
        "targets",
        "accepts_pii",
        "preauthorized",
        "action",
        "roles",
        "when",
        "field_path",
        "operator",
        "severity",
        "window",
        "dsr_message",
        "required",
        "allow",
        "confirm",
        "blocker",
        "not_in_list",
        "destructive",
        "arguments",
        "last_result",
        "endsWith",
    ];
    let references = [
        "[get_admin_log",
        "[manager",
        "[support",
        "[refund",
        "last_result.verify_identity",
        "field_path: amount",
        "sum: amount",
        "$principal",
    ];
    let mut tried = 0;
    for (at, name) in names.iter().chain(&references).flat_map(|name| SUPPORT.match_indices(name)) {
        let (before, after) = SUPPORT.split_at(at + name.len());
        if after.starts_with(|c: char| c.is_alphanumeric() || c == '_')
            || before.rsplit('\n').next().unwrap().contains("# ")
        {
            continue;
        }
        let errors =
            format!("{before}x{after}").parse::<Policy>().err().map(|invalid| invalid.0).unwrap_or_default();
        let line = before.lines().count();
        assert!(
            errors.iter().any(|error| error.place.line() == line && error.help.is_some()),
            "`{name}x` on line {line}: {errors:?}"
        );
        tried += 1;
    }
    assert!(tried > 60, "only {tried} names were tried");
}
