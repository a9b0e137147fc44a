//! What a tool's name, description and arguments suggest about it. Each guess errs towards asking.

use anyhow::Result;
use serde_json::{Value, json};
use toolbooth::{Level, Policy};
use toolbooth_detect::words::{self, is_one_of};

use crate::output::{self, Usage};

const READS: &str = "get list read search find fetch query lookup show describe view count check retrieve browse \
    status log diff tree info calculate export download";
const WRITES: &str = "create add update set put post send write edit insert save upload move rename copy run execute \
    exec eval start stop restart install apply submit publish deploy merge push commit checkout pay refund transfer \
    charge book approve assign invite share grant mark reply forward modify change in out";
const DESTROYS: &str = "delete remove drop destroy purge wipe erase truncate terminate kill cancel revoke reset clear \
    overwrite close";
/// Arguments that hold a program, which can do anything whatever the tool is called.
const PROGRAMS: &str = "command cmd script code sql statement";
const LINKS: &str = "url urls uri endpoint webhook link";
const ADDRESSES: &str = "to cc bcc recipient recipients email emails phone iban account payee participants";
const PLACES: &str = "channel path destination target repo";
const LEVELS: [(Level, &str); 3] = [
    (Level::Phi, "patient medical diagnosis prescription medication clinical ehr"),
    (Level::Sensitive, "password secret credential ssn salary payroll passport cvv"),
    (
        Level::Pii,
        "customer user contact employee person people profile member candidate guest email inbox address account",
    ),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Read,
    Write,
    Destructive,
}

pub(super) struct Tool {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) effect: Effect,
    pub(super) level: Level,
    pub(super) subject: Option<String>,
    pub(super) is_bulk: bool,
    pub(super) targets: Vec<String>,
    /// The targets that are a person's address.
    pub(super) addresses: Vec<String>,
    pub(super) takes_sql: bool,
    pub(super) parameters: Option<Value>,
}

/// `list` is a list of tools, or a request or response that holds one.
pub(super) fn all(list: &Value, keeps_schemas: bool) -> Result<Vec<Tool>> {
    let mut tools: Vec<Tool> = Vec::new();
    let mut names = std::collections::HashSet::new();
    for definition in definitions(list) {
        let name = definition.get("name").and_then(Value::as_str).unwrap_or_default();
        if name.is_empty() || name.contains(['*', '?']) || output::printable(name) != name {
            output::warn(&format!(
                "left out, for want of a plain name: {}",
                output::shorten(&definition.to_string(), 60)
            ));
        } else if names.insert(name) {
            tools.push(Tool::of(name, definition, keeps_schemas));
        }
    }
    if tools.is_empty() {
        return Err(Usage("there is no tool in that list; each needs a `name`".into()).into());
    }
    Ok(tools)
}

fn definitions(value: &Value) -> Vec<&Value> {
    let keys = ["result", "tools", "functions", "function", "functionDeclarations", "function_declarations"];
    match (value, keys.iter().find_map(|key| value.get(key))) {
        (Value::Array(items), _) => items.iter().flat_map(definitions).collect(),
        (_, Some(inside)) => definitions(inside),
        _ => vec![value],
    }
}

impl Tool {
    fn of(name: &str, definition: &Value, keeps_schema: bool) -> Self {
        let description = definition.get("description").and_then(Value::as_str).unwrap_or_default();
        let schema = ["parameters", "inputSchema", "input_schema"]
            .iter()
            .find_map(|key| definition.get(key))
            .filter(|schema| schema.is_object());
        let properties = schema.and_then(|schema| schema.get("properties")?.as_object());
        // Other characters mean something in a path.
        let is_plain =
            |name: &&String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        let arguments: Vec<&String> =
            properties.into_iter().flat_map(|all| all.keys()).filter(is_plain).collect();
        let ending_in = |list: &str| -> Vec<String> {
            let fits = |name: &str| {
                words::of_identifier(name.trim_end_matches("_id").trim_end_matches("_address"))
                    .last()
                    .is_some_and(|last| is_one_of(last, list))
            };
            arguments.iter().filter(|name| fits(name)).map(|name| (*name).clone()).collect()
        };

        let own = words::of_identifier(name);
        let told = words::of_identifier(description);
        let has = |words: &[String], list: &str| {
            words.iter().any(|word| {
                is_one_of(word, list) || word.strip_suffix('s').is_some_and(|one| is_one_of(one, list))
            })
        };
        let opening = told.get(..1).unwrap_or_default();
        let hint = |key: &str| definition.get("annotations").and_then(|all| all.get(key)?.as_bool());
        // In `get_commit` the verb is the first; in `find_and_replace` it is not the only one.
        let verb =
            own.iter().position(|word| [READS, WRITES, DESTROYS].iter().any(|list| is_one_of(word, list)));
        let is_compound =
            has(&own, "and or then") || own.last().is_some_and(|last| is_one_of(last, "in out"));
        let starts_reading = verb.and_then(|at| own.get(at)).map(|verb| is_one_of(verb, READS));
        let runs_program = arguments.iter().any(|name| is_one_of(name, PROGRAMS));
        let is_read = starts_reading.unwrap_or(hint("readOnlyHint") == Some(true))
            && hint("readOnlyHint") != Some(false)
            && !(is_compound || runs_program || has(opening, WRITES));
        let effect = if own.iter().any(|word| is_one_of(word, DESTROYS))
            || has(opening, DESTROYS)
            || hint("destructiveHint") == Some(true)
        {
            Effect::Destructive
        } else if is_read {
            Effect::Read
        } else {
            Effect::Write
        };

        let subject = arguments.iter().find(|name| {
            matches!(words::of_identifier(name).as_slice(), [who, id] if id == "id" && is_one_of(who, "patient customer user employee member"))
        });
        // A tool that sends is no source of personal data, whatever it is named for.
        let is_source = effect == Effect::Read || subject.is_some();
        let clues =
            [own.clone(), subject.map(|name| words::of_identifier(name)).unwrap_or_default()].concat();
        let is_told = |level, list| level != Level::Pii && has(&told, list);
        let level =
            LEVELS.iter().find(|(level, list)| is_source && (has(&clues, list) || is_told(*level, list)));
        let level = level.map_or(Level::Public, |(level, _)| *level);
        let addresses = if effect == Effect::Read { Vec::new() } else { ending_in(ADDRESSES) };
        let places = if effect == Effect::Read { Vec::new() } else { ending_in(PLACES) };
        let loads = |schema: &&Value| {
            let alone = json!({ "tools": { "tool": { "parameters": schema } }, "rules": [] });
            alone
                .to_string()
                .parse::<Policy>()
                .inspect_err(|_| {
                    output::warn(&format!("the schema of {name} cannot be used, and is left out"))
                })
                .is_ok()
        };
        Self {
            name: name.to_owned(),
            description: description.split_whitespace().collect::<Vec<_>>().join(" "),
            effect,
            level,
            subject: subject.filter(|_| level != Level::Public).map(|name| (*name).clone()),
            is_bulk: level != Level::Public && has(&own, "export dump all bulk"),
            // Without `targets`, every argument of a destructive tool is one.
            targets: if effect == Effect::Destructive {
                Vec::new()
            } else {
                [addresses.clone(), ending_in(LINKS), places].concat()
            },
            addresses,
            takes_sql: arguments.iter().any(|name| *name == "sql"),
            parameters: schema.filter(|_| keeps_schema).filter(loads).cloned(),
        }
    }
}
