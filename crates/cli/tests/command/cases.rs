//! Every `*.cases.yaml`, through `check`. The format is described at the top of `support.cases.yaml`.

use std::path::Path;

use serde_json::{Value, json};

use crate::{Scratch, files_ending};

#[test]
fn every_scenario_passes_in_a_dry_run() {
    assert!(run_all("check --dry-run --json", |_| true) > 300);
}

/// A real store goes by its own clock.
#[test]
fn every_scenario_without_a_time_passes_on_sqlite() {
    assert!(
        run_all("check --json", |events| events.iter().all(|event| !event.to_string().contains("\"time\"")))
            > 250
    );
}

/// Returns how many scenarios ran.
fn run_all(command: &str, is_wanted: fn(&[Value]) -> bool) -> usize {
    let (mut failures, mut count) = (Vec::new(), 0);
    for file in files_ending(".cases.yaml") {
        let options = serde_saphyr::options! { strict_booleans: true, budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false } };
        let suite: Value =
            serde_saphyr::from_str_with_options(&std::fs::read_to_string(&file).unwrap(), options).unwrap();
        for scenario in suite["scenarios"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|scenario| is_wanted(scenario["events"].as_array().unwrap()))
        {
            let setting = |key| scenario.get(key).or(suite.get(key));
            let policy = file.with_file_name(setting("policy").unwrap().as_str().unwrap());
            let problems =
                run(command, &policy, setting("principal"), scenario["events"].as_array().unwrap());
            failures.extend(
                problems
                    .into_iter()
                    .map(|problem| format!("{}: {}: {problem}", file.display(), scenario["name"])),
            );
            count += 1;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    count
}

fn run(command: &str, policy: &Path, principal: Option<&Value>, steps: &[Value]) -> Vec<String> {
    let line = |step: &Value| {
        let mut event = step.as_object().unwrap().clone();
        event.retain(|key, _| !["expect", "hides", "keeps"].contains(&&**key));
        event.entry("principal").or_insert(json!(principal));
        step["raw"].as_str().map_or_else(|| json!(event).to_string(), str::to_owned) + "\n"
    };
    let scratch = Scratch::new("");
    let mut child = scratch.command(command);
    scratch.write("events", steps.iter().map(line).collect::<String>());
    let output = child.arg("events").arg("--policy").arg(policy).output().unwrap();
    let verdicts: Vec<Value> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect();
    assert_eq!(verdicts.len(), steps.len(), "{}", String::from_utf8_lossy(&output.stderr));

    let is_right = |step: &Value, verdict: &Value| {
        let passed = [verdict, step]
            .into_iter()
            .find_map(|side| side.get("content").or(side.get("text")))
            .unwrap_or(&Value::Null);
        let passed = passed.as_str().map_or_else(|| passed.to_string(), str::to_owned);
        let texts =
            |key| step[key].as_array().into_iter().flatten().map(|text: &Value| text.as_str().unwrap());
        step.get("expect").is_none_or(|expected| is_part(expected, verdict))
            && texts("keeps").all(|text| passed.contains(text))
            && !texts("hides").any(|text| passed.contains(text))
    };
    let wrong = steps.iter().zip(&verdicts).filter(|(step, verdict)| !is_right(step, verdict));
    wrong.map(|(step, verdict)| format!("\n  {step}\n  gave {verdict}")).collect()
}

fn is_part(expected: &Value, actual: &Value) -> bool {
    match (expected, actual) {
        (Value::Object(members), Value::Object(_)) => {
            members.iter().all(|(key, member)| is_part(member, &actual[key]))
        }
        (Value::Array(items), Value::Array(others)) => {
            items.len() == others.len() && items.iter().zip(others).all(|(a, b)| is_part(a, b))
        }
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        _ => expected == actual,
    }
}
