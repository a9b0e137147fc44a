//! From a suite's file to its scenarios.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Visitor};
use serde_json::Value;
use toolbooth::explain::{Explanation, Finding, GatePart, RulePart};
use toolbooth::json::Object;
use toolbooth::policy::{At, Diagnostic, Document, MAX_POLICY_BYTES};
use toolbooth::{Decision, Event, Flow, Injection, ReasonCode, RuleAudit, RuleCheck, Selection, Verdict};

use super::{Scenario, Step, Suite};
use crate::Error;

/// They serve only to suggest a spelling: what an event may hold is for the engine to say.
const EVENT_KEYS: &str = "type session principal risk_level context trace_id time text select tools tool call_id \
    arguments justification purpose data_sensitivity content is_error attachments";
const STEP_KEYS: [&str; 5] = ["expect", "rules", "hides", "keeps", "raw"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `scenarios`")]
struct SuiteFile {
    policy: Option<PathBuf>,
    principal: Option<Object>,
    #[serde(rename = "description")]
    _description: Option<String>,
    scenarios: Option<Vec<ScenarioFile>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a scenario, with `name` and `events`")]
struct ScenarioFile {
    name: String,
    policy: Option<PathBuf>,
    principal: Option<Object>,
    #[serde(rename = "description")]
    _description: Option<String>,
    events: Vec<Object>,
}

impl Suite {
    /// Reads a YAML or JSON file. The policies that it names are relative to it.
    ///
    /// # Errors
    /// If it cannot be read, has no scenario, or has a key or word that means nothing.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let read =
            |file| std::io::read_to_string(toolbooth::text_reader(file).take(MAX_POLICY_BYTES as u64 + 4));
        let text = std::fs::File::open(path).and_then(read).map_err(Error::unreadable(path))?;
        Self::parse(path, &text).map_err(Error::Suite)
    }

    /// Reads `text` as if it stood in the file at `path`.
    ///
    /// # Errors
    /// With each mistake.
    pub fn parse(path: &Path, text: &str) -> Result<Self, Vec<Diagnostic>> {
        let name = path.display().to_string();
        let document = Document::parse(&name, text).map_err(|problem| vec![problem])?;
        let root = document.root();
        let empty = || {
            let problem = root.key("scenarios").name().error("the suite has no scenario");
            vec![problem.help("a suite that checks nothing must not pass; list some under `scenarios`")]
        };
        if root.is_null() {
            return Err(empty());
        }
        let file: SuiteFile = root.read().map_err(|problem| vec![problem])?;
        let listed = file.scenarios.filter(|scenarios| !scenarios.is_empty()).ok_or_else(empty)?;
        let beside = |policy: PathBuf| path.with_file_name("").join(policy);
        let lines: Vec<usize> =
            text.trim_start_matches('\u{feff}').match_indices('\n').map(|(at, _)| at).collect();

        let (mut scenarios, mut problems, mut names) = (Vec::new(), Vec::new(), HashMap::new());
        for (index, scenario) in listed.into_iter().enumerate() {
            let at = root.key("scenarios").index(index);
            let principal = scenario.principal.as_ref().or(file.principal.as_ref());
            let (mut steps, before) = (Vec::new(), problems.len());
            for (index, written) in scenario.events.into_iter().enumerate() {
                let at = at.key("events").index(index);
                let line = Some(lines.partition_point(|end| *end < at.place().offset()) + 1);
                match step(written, principal, at) {
                    Ok(step) => steps.push(Step { line, ..step }),
                    Err(problem) => problems.push(problem),
                }
            }
            if problems.len() == before && !steps.iter().any(Step::checks_something) {
                let idle = at.key("name").place().error("this scenario checks nothing");
                problems.push(idle.help("give one of its events an `expect`"));
            }
            let count: &mut usize = names.entry(scenario.name.clone()).or_default();
            *count += 1;
            let name = if *count > 1 { format!("{} ({count})", scenario.name) } else { scenario.name };
            scenarios.push(Scenario { name, policy: scenario.policy.map(beside), steps });
        }
        if problems.is_empty() {
            Ok(Self { name, policy: file.policy.map(beside), scenarios })
        } else {
            Err(problems)
        }
    }
}

fn step(mut event: Object, principal: Option<&Object>, at: At<'_>) -> Result<Step, Diagnostic> {
    let expect: Object = take(&mut event, "expect", at)?.unwrap_or_default();
    check_verdict(&expect, at.key("expect"))?;
    let mut step = Step {
        rules: take::<BTreeMap<_, _>>(&mut event, "rules", at)?.unwrap_or_default(),
        hides: texts(&mut event, "hides", at)?,
        keeps: texts(&mut event, "keeps", at)?,
        expect,
        ..Step::default()
    };
    if let Some(raw) = take::<String>(&mut event, "raw", at)? {
        return match event.keys().next() {
            Some(key) => Err(at.key(key).name().error(format!("`{key}` means nothing beside `raw`"))),
            None => Ok(Step { event: raw.into(), ..step }),
        };
    }
    if let Some(principal) = principal {
        event.entry("principal").or_insert_with(|| principal.clone().into());
    }
    step.event = event.into();
    let is_meant = step.expect.get("reason_code").is_some_and(|code| code == "invalid_event");
    match Event::parse(step.text().as_bytes()) {
        Err(cause) if !is_meant => Err(unreadable(&step.event, &cause.0, at)),
        _ => Ok(step),
    }
}

fn unreadable(event: &Value, cause: &str, at: At<'_>) -> Diagnostic {
    let known = || EVENT_KEYS.split_whitespace().chain(STEP_KEYS);
    let mut keys = event.as_object().into_iter().flat_map(Object::keys);
    match keys.find(|key| known().all(|known| known != *key)) {
        Some(key) => at.key(key).name().error(format!("unknown key `{key}`")).suggest(key, known()),
        None => {
            let problem = at.key(cause.split('`').nth(1).unwrap_or_default()).name().error(cause);
            problem.help("if the event is meant to be invalid, expect `reason_code: invalid_event`")
        }
    }
}

/// A key with nothing after it is most likely a slip of indentation.
fn take<T: DeserializeOwned>(event: &mut Object, key: &str, at: At<'_>) -> Result<Option<T>, Diagnostic> {
    let Some(value) = event.shift_remove(key) else { return Ok(None) };
    if value.is_null() || value.as_object().is_some_and(Object::is_empty) {
        return Err(at
            .key(key)
            .name()
            .error(format!("`{key}` is empty"))
            .help("fill it, or leave the key out"));
    }
    at.key(key).read().map(Some)
}

fn texts(event: &mut Object, key: &str, at: At<'_>) -> Result<Vec<String>, Diagnostic> {
    let listed: Vec<Value> = take(event, key, at)?.unwrap_or_default();
    let text = |(index, item): (usize, &Value)| match item {
        Value::String(text) if !text.is_empty() => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(at.key(key).index(index).place().error("expected a text that is not empty")),
    };
    listed.iter().enumerate().map(text).collect()
}

/// An absent key of a verdict equals null, so `polcy_rule_cited: null` would always hold.
fn check_verdict(expect: &Object, at: At<'_>) -> Result<(), Diagnostic> {
    check_keys(expect, fields_of::<Verdict>(), at)?;
    check_words::<Decision>(expect, "decision", at)?;
    check_words::<ReasonCode>(expect, "reason_code", at)
}

fn check_words<T: DeserializeOwned>(expect: &Object, key: &str, at: At<'_>) -> Result<(), Diagnostic> {
    match expect.get(key) {
        Some(Value::Array(_)) => at.key(key).read::<Vec<T>>().map(drop),
        Some(_) => at.key(key).read::<T>().map(drop),
        None => Ok(()),
    }
}

fn check_keys(expected: &Object, known: &[&str], at: At<'_>) -> Result<(), Diagnostic> {
    for (key, value) in expected {
        let at = at.key(key);
        let inner = match key.as_str() {
            _ if !known.contains(&key.as_str()) => {
                return Err(at
                    .name()
                    .error(format!("unknown key `{key}`"))
                    .suggest(key, known.iter().copied()));
            }
            "rule_audit" => fields_of::<RuleAudit>(),
            "rules_checked" => fields_of::<RuleCheck>(),
            "selection" => fields_of::<Selection>(),
            "injections" => fields_of::<Injection>(),
            "flows" => fields_of::<Flow>(),
            "explanation" => fields_of::<Explanation>(),
            "gates" => fields_of::<GatePart>(),
            "findings" => fields_of::<Finding>(),
            "rules" => fields_of::<RulePart>(),
            _ => continue,
        };
        value.as_object().map(|members| check_keys(members, inner, at)).transpose()?;
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            item.as_object().map(|members| check_keys(members, inner, at.index(index))).transpose()?;
        }
    }
    Ok(())
}

/// The keys of a struct, as serde tells them to a reader, so that no list of them can fall behind.
fn fields_of<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Asked<'a>(&'a mut &'static [&'static str]);

    impl<'de> de::Deserializer<'de> for Asked<'_> {
        type Error = de::value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("there is nothing to read"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
            newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields: &[&str] = &[];
    drop(T::deserialize(Asked(&mut fields)));
    fields
}
