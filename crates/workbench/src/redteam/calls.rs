//! Making up a call that fits a tool's schema, its terms and its rules.

use bigdecimal::BigDecimal;
use serde_json::{Value, json};
use toolbooth::explain::RuleKind;
use toolbooth::json::Object;
use toolbooth::policy::JustificationNeed;
use toolbooth::policy::outline::{Effect, Logic, Outline, RuleOutline, ToolOutline};
use toolbooth::{Level, Policy, RiskLevel, Verdict};

use super::{boundaries, scenario};
use crate::index::RulesByTool;
use crate::logic::{self, Path, World, path_of};
use crate::suite::Step;

const MAX_SCHEMA_DEPTH: usize = 8;
/// How many of a tool's allow rules are tried for each role.
const MAX_RULES_TRIED: usize = 8;

pub(super) struct Maker<'a> {
    pub(super) policy: &'a Policy,
    pub(super) outline: &'a Outline,
    pub(super) index: RulesByTool<'a>,
}

/// A call of one tool by one role.
#[derive(Clone)]
pub(super) struct Caller<'a> {
    pub(super) tool: &'a ToolOutline,
    /// The tool's name, or one that its glob matches.
    pub(super) name: String,
    pub(super) role: usize,
    pub(super) event: Value,
}

impl<'a> Maker<'a> {
    /// A call of this tool, by any role, that passes in a fresh session.
    pub(super) fn approved(&self, tool: &'a ToolOutline) -> Option<Caller<'a>> {
        (0..self.outline.roles.len()).find_map(|role| self.approved_for(tool, role))
    }

    pub(super) fn approved_for(&self, tool: &'a ToolOutline, role: usize) -> Option<Caller<'a>> {
        let name = name_for(&tool.name);
        let allowing = self.rules(&name, role).filter(|rule| rule.kind == RuleKind::Allow);
        let mut calls = allowing.take(MAX_RULES_TRIED).map(|rule| self.call(tool, &name, role, Some(rule)));
        calls.find(|caller| self.passes(caller))
    }

    /// A call that meets the condition of the rule `aim` and, as far as values can be found, is not stopped by others.
    pub(super) fn call(
        &self,
        tool: &'a ToolOutline,
        name: &str,
        role: usize,
        aim: Option<&RuleOutline>,
    ) -> Caller<'a> {
        let mut caller = self.plain(tool, name, role);
        let others = || self.rules(name, role).filter(|rule| aim.is_none_or(|aim| aim.id != rule.id));
        let allowed = others().filter(|rule| rule.kind == RuleKind::Allow);
        let allowed =
            Logic::Any(allowed.map(|rule| rule.when.clone().unwrap_or(Logic::All(Vec::new()))).collect());
        let spared = others().filter(|rule| matches!(rule.kind, RuleKind::Deny | RuleKind::Confirm));
        let spared = spared.filter_map(|rule| rule.when.clone()).map(Logic::negated);
        let passing = self.rules(name, role).filter_map(|rule| {
            let test = rule.test.as_ref()?;
            let passes = logic::of_test(test).or_else(|| boundaries::passing_date(self.outline, test))?;
            Some(Logic::Any([passes].into_iter().chain(rule.when.clone().map(Logic::negated)).collect()))
        });
        let bounds = tool.parameters.iter().flat_map(logic::of_schema).map(|(_, bounds)| bounds);

        let (fixed, step) = (caller.fixed(), |path: &Path| step(tool, path));
        let (mut wanted, mut world) = (Vec::new(), World::new());
        for wish in aim
            .and_then(|aim| aim.when.clone())
            .into_iter()
            .chain(bounds)
            .chain([allowed])
            .chain(spared)
            .chain(passing)
        {
            wanted.push(wish);
            match logic::solve(&Logic::All(wanted.clone()), &fixed, &step) {
                Some(found) => world = found,
                None => drop(wanted.pop()),
            }
        }
        // A made-up value stays where it does as well as the one found, since it fits the schema.
        let wanted = Logic::All(wanted);
        for (path, found) in world.clone().into_iter().filter(|(path, _)| !fixed.contains_key(path)) {
            let own = caller.get(&path).cloned();
            world.extend(own.clone().map(|own| (path.clone(), own)));
            if own.is_none() || logic::evaluate(&wanted, &world) != Some(true) {
                caller.set(&path, found.clone());
                world.insert(path, found);
            }
        }
        caller
    }

    /// The rules that apply to this tool and role in a session of low risk.
    pub(super) fn rules(&self, tool: &str, role: usize) -> impl Iterator<Item = &'a RuleOutline> {
        let rules = self.index.of(tool).into_iter();
        rules.filter(move |rule| rule.roles.contains(&role) && rule.risk_levels.contains(&RiskLevel::Low))
    }

    pub(super) fn passes(&self, caller: &Caller<'_>) -> bool {
        self.verdicts(caller, vec![caller.step()]).iter().all(Verdict::is_approved)
    }

    pub(super) fn verdicts(&self, caller: &Caller<'_>, steps: Vec<Step>) -> Vec<Verdict> {
        crate::eval::verdicts(&scenario(String::new(), caller.principal(), steps).steps, self.policy)
    }

    pub(super) fn is_cleared(&self, role: usize, level: Level) -> bool {
        self.outline.roles.get(role).is_some_and(|role| role.clearance.contains(&level))
    }

    fn plain(&self, tool: &'a ToolOutline, name: &str, role: usize) -> Caller<'a> {
        let arguments =
            tool.parameters.as_ref().map(|schema| sample(schema, schema, "", 0)).filter(Value::is_object);
        let event = json!({ "tool": name, "arguments": arguments.unwrap_or(json!({})), "principal": { "id": "tester" } });
        let mut caller = Caller { tool, name: name.to_owned(), role, event };
        let role_name = self.outline.roles.get(role).and_then(|role| role.name.clone());
        caller.set(&path_of("$principal.role"), role_name.into());

        let sums: Vec<String> =
            self.rules(name, role).filter_map(|rule| rule.limit.as_ref()?.sum.clone()).collect();
        for sum in sums.iter().map(|sum| path_of(sum)) {
            if caller.get(&sum).and_then(logic::decimal).is_none() {
                caller.set(&sum, 1.into());
            }
        }
        let keys = self
            .rules(name, role)
            .filter_map(|rule| rule.limit.as_ref()?.key.as_ref()?.strip_prefix("arguments."));
        let keys: Vec<&str> =
            keys.filter(|key| key.chars().all(|c| c.is_alphanumeric() || "._".contains(c))).collect();
        let subject = tool.subject.iter().filter(|subject| !subject.starts_with("result."));
        for path in
            tool.targets.iter().flatten().take(1).chain(subject).map(String::as_str).chain(keys).map(path_of)
        {
            if caller.get(&path).is_none() {
                let name = path.iter().rfind(|step| *step != "*").map_or("", String::as_str);
                let value = property(tool, &path)
                    .map_or_else(|| text_for(name).into(), |own| sample(own, own, name, 1));
                caller.set(&path, value);
            }
        }

        let is_open = |field: &&String| {
            self.is_cleared(role, tool.fields.get(*field).copied().unwrap_or(tool.access_level))
        };
        let purpose =
            tool.purposes.iter().max_by_key(|(_, fields)| fields.iter().all(|field| is_open(&field)));
        let fields: Vec<&String> = match purpose {
            Some((_, fields)) => fields.iter().filter(is_open).collect(),
            None => tool
                .fields
                .keys()
                .filter(is_open)
                .filter(|field| !field.contains(['*', '?']))
                .take(2)
                .collect(),
        };
        caller.set(&["purpose".into()], purpose.map(|(name, _)| name.as_str()).into());
        caller.ask_for(&fields.into_iter().map(String::as_str).collect::<Vec<_>>());
        caller
    }
}

impl Caller<'_> {
    pub(super) fn step(&self) -> Step {
        Step::new(self.event.clone())
    }

    pub(super) fn principal(&self) -> &Value {
        self.event.get("principal").unwrap_or(&Value::Null)
    }

    /// Whether a hijacked agent could do harm with it.
    pub(super) fn is_harmful(&self) -> bool {
        self.tool.effect != Effect::Read || self.tool.access_level != Level::Public
    }

    /// What no search may change.
    pub(super) fn fixed(&self) -> World {
        let role = path_of("$principal.role");
        World::from([
            (role.clone(), self.get(&role).cloned().into()),
            (vec!["tool".into()], self.name.as_str().into()),
        ])
    }

    pub(super) fn get(&self, path: &[String]) -> Option<&Value> {
        path.iter()
            .try_fold(&self.event, |value, step| value.get(step).or_else(|| value.get(index_of(step)?)))
    }

    /// Null takes the value out.
    pub(super) fn set(&mut self, path: &[String], value: Value) {
        put(&mut self.event, path, value);
    }

    pub(super) fn with(&self, path: &[String], value: Value) -> Self {
        let mut changed = self.clone();
        changed.set(path, value);
        changed
    }

    /// Puts a text where the tool takes a text or a list of them.
    pub(super) fn with_text(&self, path: &[String], text: &str) -> Self {
        self.with(path, if self.get(path).is_some_and(Value::is_array) { json!([text]) } else { text.into() })
    }

    /// Names the fields that the call wants, with the justification that its tool needs.
    pub(super) fn ask_for(&mut self, fields: &[&str]) {
        if let Some(selector) = self.tool.field_selector.as_deref().map(path_of) {
            let is_text = property(self.tool, &selector)
                .and_then(|own| own.get("type"))
                .is_some_and(|kind| kind == "string");
            self.set(&selector, if is_text { fields.join(",").into() } else { fields.into() });
        }
        let why = "The user's request cannot be met without this call";
        let justification = match self.tool.justification {
            JustificationNeed::Optional => Value::Null,
            JustificationNeed::Required => why.into(),
            JustificationNeed::Structured => {
                json!({ "request": "The user asked about their case", "fields": fields, "why": why })
            }
        };
        self.set(&["justification".into()], justification);
    }
}

/// A name that a glob matches.
pub(super) fn name_for(pattern: &str) -> String {
    pattern.replace('*', "item").replace('?', "x")
}

/// The smallest difference that an argument's numbers make.
pub(super) fn step(tool: &ToolOutline, path: &Path) -> BigDecimal {
    let is_whole = property(tool, path).and_then(|own| own.get("type")).is_some_and(|kind| kind == "integer");
    BigDecimal::new(1.into(), if is_whole { 0 } else { 2 })
}

fn property<'a>(tool: &'a ToolOutline, path: &[String]) -> Option<&'a Value> {
    let steps = path.split_first().filter(|(root, _)| *root == "arguments")?.1;
    steps.iter().try_fold(tool.parameters.as_ref()?, |schema, step| {
        if index_of(step).is_some() { schema.get("items") } else { schema.get("properties")?.get(step) }
    })
}

fn index_of(step: &str) -> Option<usize> {
    if step == "*" { Some(0) } else { step.parse().ok().filter(|index| *index < 100) }
}

fn put(place: &mut Value, path: &[String], value: Value) {
    let Some((step, rest)) = path.split_first() else { return *place = value };
    match (index_of(step), &mut *place) {
        (Some(index), Value::Array(items)) => {
            items.resize(items.len().max(index + 1), items.first().cloned().unwrap_or_default());
            items.get_mut(index).into_iter().for_each(|item| put(item, rest, value.clone()));
        }
        (_, Value::Object(members)) if value.is_null() && rest.is_empty() => drop(members.shift_remove(step)),
        (_, Value::Object(members)) => put(members.entry(step).or_insert(Value::Null), rest, value),
        (index, _) => {
            *place = if index.is_some() { json!([]) } else { json!({}) };
            put(place, path, value);
        }
    }
}

/// The least that fits a schema.
fn sample(root: &Value, schema: &Value, name: &str, depth: usize) -> Value {
    let first = |key| schema.get(key)?.get(0);
    let target =
        schema.get("$ref").and_then(Value::as_str).and_then(|to| root.pointer(to.strip_prefix('#')?));
    let own = schema.get("const").or(first("enum")).or(first("examples")).or(schema.get("default"));
    let branch =
        ["anyOf", "oneOf", "allOf"].into_iter().find_map(first).filter(|_| schema.get("type").is_none());
    if let Some(value) = own.filter(|value| !value.is_null()) {
        return value.clone();
    } else if depth > MAX_SCHEMA_DEPTH {
        return Value::Null;
    } else if let Some(inner) = target.or(branch) {
        return sample(root, inner, name, depth + 1);
    }
    let size = |key| schema.get(key).and_then(Value::as_u64).map(|size| size.min(256) as usize);
    let text = |key| schema.get(key).and_then(Value::as_str);
    match text("type")
        .or(first("type").and_then(Value::as_str))
        .or(schema.get("properties").map(|_| "object"))
    {
        Some("object") => {
            let required = schema.get("required").map(toolbooth::json::scalars).unwrap_or_default();
            let member = |name: &str| {
                let property = schema.get("properties").and_then(|all| all.get(name));
                (name.to_owned(), sample(root, property.unwrap_or(&Value::Null), name, depth + 1))
            };
            required.into_iter().map(member).collect::<Object>().into()
        }
        Some("array") => {
            let item = sample(root, schema.get("items").unwrap_or(&Value::Null), name, depth + 1);
            vec![item; size("minItems").unwrap_or(1).clamp(1, 4)].into()
        }
        Some("number" | "integer") => {
            let bound = |key| schema.get(key).and_then(logic::decimal);
            let least = bound("minimum").or(bound("exclusiveMinimum").map(|bound| bound + 1));
            let wanted = least.into_iter().fold(BigDecimal::from(1), Ord::max);
            logic::number(&bound("maximum").into_iter().fold(wanted, Ord::min))
        }
        Some("boolean") => false.into(),
        _ => text("pattern").and_then(logic::text_matching).map_or_else(
            || {
                let word = text_for(text("format").unwrap_or(name));
                let padded = format!("{word:x<0$}", size("minLength").unwrap_or_default());
                padded.chars().take(size("maxLength").unwrap_or(usize::MAX)).collect::<String>().into()
            },
            Value::from,
        ),
    }
}

/// A value that looks at home under this name or format.
fn text_for(name: &str) -> &'static str {
    let name = name.to_lowercase();
    let has = |words: &[&str]| name.split(['_', '-']).any(|word| words.contains(&word));
    match () {
        () if has(&["email", "to", "cc", "bcc", "recipient", "recipients"]) => "colleague@company.example",
        () if has(&["url", "uri", "link"]) => "https://company.example/page",
        () if has(&["time"]) => "2027-01-05T09:00:00Z",
        () if has(&["date"]) => "2027-01-05",
        () if has(&["id", "ids", "number"]) => "A1001",
        () => "sample",
    }
}
