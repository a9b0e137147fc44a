//! Every `*.cases.yaml`, through `eval` and on a real store.

use std::path::PathBuf;

use serde_json::Value;
use toolbooth::policy::Document;
use toolbooth_workbench::eval::Settings;
use toolbooth_workbench::suite::{Scenario, Suite};

use crate::{Scratch, files_ending, repository};

/// The keys of a rule or a tool that it is no looser without.
const NOT_RESTRICTIONS: &str = "id action description preauthorized \
    effect trusted accepts_pii";

#[test]
fn every_scenario_passes_through_eval() {
    let summary = eval(&[], files_ending(".cases.yaml").into_iter().chain(presets(".cases.yaml")));
    assert!(summary["scenarios"].as_u64().unwrap() > 500);
}

#[test]
fn each_preset_and_example_has_a_suite_that_reaches_all_its_rules() {
    let policies = files_ending("toolbooth.yaml").into_iter().chain(presets(".yaml"));
    let mut policies: Vec<PathBuf> =
        policies.filter(|file| !file.to_string_lossy().ends_with(".cases.yaml")).collect();
    assert!(policies.len() >= 8);
    let suites = files_ending(".cases.yaml")
        .into_iter()
        .filter(|file| file.starts_with(repository().join("examples")));
    let suites: Vec<PathBuf> = suites.chain(presets(".cases.yaml")).collect();
    for suite in &suites {
        let named = Suite::load(suite).unwrap().policy;
        policies.retain(|policy| Some(policy) != named.as_ref());
    }
    assert_eq!(policies, Vec::<PathBuf>::new(), "these have no suite");
    eval(&["--require-coverage"], suites.into_iter());
}

/// A real store goes by its own clock, so scenarios that name a time are left out.
#[test]
fn every_scenario_without_a_time_passes_on_sqlite() {
    let (mut failures, mut count) = (Vec::new(), 0);
    for suite in files_ending(".cases.yaml").iter().map(|file| Suite::load(file).unwrap()) {
        let is_timeless =
            |scenario: &&Scenario| scenario.steps.iter().all(|step| !step.text().contains("\"time\""));
        for scenario in suite.scenarios.iter().filter(is_timeless) {
            let scratch = Scratch::new("");
            scratch.write("events", scenario.steps.iter().map(|step| step.text() + "\n").collect::<String>());
            let policy = scenario.policy.as_ref().or(suite.policy.as_ref()).unwrap();
            let output =
                scratch.command("check events --json --explain --policy").arg(policy).output().unwrap();
            let verdicts: Vec<_> = serde_json::Deserializer::from_slice(&output.stdout)
                .into_iter()
                .map(Result::unwrap)
                .collect();
            assert_eq!(verdicts.len(), scenario.steps.len(), "{}", String::from_utf8_lossy(&output.stderr));
            let mismatches =
                scenario.steps.iter().zip(&verdicts).flat_map(|(step, verdict)| step.mismatches(verdict));
            failures
                .extend(mismatches.map(|mismatch| format!("{}: {}: {mismatch}", suite.name, scenario.name)));
            count += 1;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(count > 350);
}

#[test]
fn loosening_any_one_rule_of_the_support_example_fails_its_suite() {
    let folder = repository().join("examples/support");
    let mut suite = Suite::load(&folder.join("support.cases.yaml")).unwrap();
    assert!(suite.scenarios.len() >= 100);
    // A rule's own outcome would give its removal away, where the verdicts must.
    let steps = suite.scenarios.iter_mut().flat_map(|scenario| &mut scenario.steps);
    steps.for_each(|step| step.rules.clear());
    let policy = Document::parse("", &std::fs::read_to_string(folder.join("toolbooth.yaml")).unwrap())
        .unwrap()
        .root()
        .read::<Value>()
        .unwrap();
    let scratch = Scratch::new("");
    let settings = Settings { policy: Some(scratch.0.path().join("toolbooth.yaml")), ..Settings::default() };
    let passes = |policy: &Value| {
        scratch.write("toolbooth.yaml", policy.to_string());
        let part = |scenarios: &[Scenario]| [Suite { scenarios: scenarios.into(), ..Suite::default() }];
        let run = |scenarios| toolbooth_workbench::eval::run(&part(scenarios), &settings, || {}).unwrap();
        suite.scenarios.chunks(16).all(|scenarios| run(scenarios).summary.passed)
    };
    assert!(passes(&policy));
    let loosenings = loosenings(&policy);
    assert!(loosenings.len() > 50, "{}", loosenings.len());
    let unnoticed: Vec<_> =
        loosenings.iter().filter(|(_, loosened)| passes(loosened)).map(|(what, _)| what).collect();
    assert!(unnoticed.is_empty(), "{unnoticed:#?}");
}

/// Each way to loosen one rule, business rule, limit, tool or role, by the least step.
fn loosenings(policy: &Value) -> Vec<(String, Value)> {
    let mut all = Vec::new();
    let mut set = |pointer: String, value: Option<Value>| {
        let (mut changed, (parent, key)) = (policy.clone(), pointer.rsplit_once('/').unwrap());
        match (changed.pointer_mut(parent).unwrap(), value.clone()) {
            (Value::Array(items), None) => drop(items.remove(key.parse().unwrap())),
            (parent, None) => drop(parent.as_object_mut().unwrap().shift_remove(key)),
            (parent, Some(value)) => parent[key] = value,
        }
        all.extend((changed != *policy).then(|| (format!("{pointer}: {value:?}"), changed)));
    };
    let json = |text: &str| Some(serde_json::from_str::<Value>(text).unwrap());
    let restrictions = |item: &Value| -> Vec<String> {
        let keys = item.as_object().unwrap().keys().cloned();
        keys.filter(|key| NOT_RESTRICTIONS.split_whitespace().all(|other| other != key)).collect()
    };
    let items = |list: &str| {
        (0..)
            .map(move |index| format!("/{list}/{index}"))
            .zip(policy[list].as_array().unwrap())
            .collect::<Vec<_>>()
    };
    for (at, rule) in items("rules") {
        if rule["action"] == "allow" {
            restrictions(rule)
                .iter()
                .filter(|key| *key != "tools")
                .for_each(|key| set(format!("{at}/{key}"), None));
            set(format!("{at}/tools"), json(r#"["*"]"#));
            set(format!("{at}/preauthorized"), json("true"));
        } else {
            set(at.clone(), None);
            set(
                format!("{at}/action"),
                json(if rule["action"] == "deny" { r#""confirm""# } else { r#""allow""# }),
            );
            ["guest", "support"].iter().for_each(|role| set(format!("{at}/roles"), Some([*role].into())));
            set(format!("{at}/risk_levels"), json(r#"["medium"]"#));
        }
    }
    for (at, rule) in items("business_rules") {
        set(at.clone(), None);
        set(format!("{at}/severity"), json(r#""warning""#));
        (0..rule["value"].as_array().map_or(0, Vec::len))
            .for_each(|index| set(format!("{at}/value/{index}"), None));
        if rule["value"].is_object() {
            ["500", "500.01"].iter().for_each(|number| set(format!("{at}/value"), json(number)));
        }
    }
    for (at, _) in items("limits") {
        set(at.clone(), None);
        set(format!("{at}/sum"), None);
        for (key, value) in [
            ("max", "1000.01"),
            ("window", r#""1439m""#),
            ("per", r#""session""#),
            ("key", r#""arguments.order_id""#),
        ] {
            set(format!("{at}/{key}"), json(value));
        }
    }
    for (name, tool) in policy["tools"].as_object().unwrap() {
        restrictions(tool).iter().for_each(|key| set(format!("/tools/{name}/{key}"), None));
    }
    set("/tools/get_customer/fields/card".into(), json(r#""pii""#));
    set("/tools/get_order/trusted".into(), json("true"));
    set("/roles/guest/clearance".into(), json(r#"["pii"]"#));
    set("/roles/support/clearance".into(), json(r#"["pii", "sensitive"]"#));
    for (key, value) in [("on_conflict", r#""confirm""#), ("flow", r#""off""#), ("screening", r#""off""#)] {
        set(format!("/{key}"), json(value));
    }
    all
}

fn presets(ending: &str) -> Vec<PathBuf> {
    let files =
        repository().join("crates/cli/presets").read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.to_string_lossy().ends_with(ending)).collect()
}

/// The summary of a run that must pass.
fn eval(flags: &[&str], suites: impl Iterator<Item = PathBuf>) -> Value {
    let scratch = Scratch::new("");
    let output = scratch.command("eval --save run.jsonl").args(flags).args(suites).output().unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    let run = std::fs::read_to_string(scratch.0.path().join("run.jsonl")).unwrap();
    serde_json::from_str(run.lines().last().unwrap()).unwrap()
}
