//! A commented policy for a list of tools.

use serde_json::Value;
use toolbooth::Level;

use super::guess::{Effect, Tool};
use crate::output;

const HEAD: &str = "\
# A draft. Effects, targets and levels are guessed from names and descriptions, so read each one.
# Reads pass and all else waits for a person. To let a call through, take its tool out of the confirm rule
# and allow it, with a condition if you like:
#
#   - { id: small-refunds, action: allow, tools: [refund], when: arguments.amount <= 100 }
version: draft-1

default: confirm # a call that no rule covers, such as one of a tool that is added later
";

const STRICT: &str = "\
on_conflict: confirm # an allow and a deny rule both match
on_warning: confirm # a business rule warns
justification: structured # every call says what was asked, which fields it needs, and why
";

const ROLES: &str = "
# Without `roles` nobody is cleared for `phi` or `sensitive`, so those tools are denied. With them, each
# caller needs a role.
# roles:
#   staff: { clearance: [pii, phi, sensitive] }
";

const KEYS: &str = "
# effect:       read, write or destructive
# access_level: the data that it returns. Above public, a call needs a justification
# targets:      arguments that say where something goes. After untrusted text, they must come from the user
# accepts_pii:  arguments in which a masked value is restored
tools:
";

type Covers = fn(&Tool) -> bool;

pub(super) fn write(tools: &[Tool], is_strict: bool) -> String {
    let needs_roles = tools.iter().any(|tool| matches!(tool.level, Level::Phi | Level::Sensitive));
    let mut text =
        [HEAD, if is_strict { STRICT } else { "" }, if needs_roles { ROLES } else { "" }, KEYS].concat();
    text.extend(tools.iter().map(entry));
    text += "\nrules:\n";
    let read_only = "sql(arguments.sql).read_only";
    let rules: [(&str, String, Covers); 5] = [
        ("reads", "action: allow".into(), |tool| tool.effect == Effect::Read),
        (
            "writes",
            "action: confirm\n    by: user # the agent's own user, where it can be asked".into(),
            |tool| tool.effect == Effect::Write && !tool.takes_sql,
        ),
        ("deletions", "action: confirm # a reviewer: `toolbooth approvals list`".into(), |tool| {
            tool.effect == Effect::Destructive && !tool.takes_sql
        }),
        ("sql-reads", format!("action: allow\n    when: {read_only}"), |tool| tool.takes_sql),
        ("sql-changes", format!("action: confirm\n    when: \"!{read_only}\""), |tool| tool.takes_sql),
    ];
    for (id, terms, covers) in rules {
        let names: Vec<String> = tools
            .iter()
            .filter(|tool| covers(tool))
            .map(|tool| format!("      - {}\n", word(&tool.name)))
            .collect();
        if !names.is_empty() {
            text += &format!("  - id: {id}\n    {terms}\n    tools:\n{}", names.concat());
        }
    }
    text
}

fn entry(tool: &Tool) -> String {
    let list = |names: &[String]| {
        (!names.is_empty())
            .then(|| format!("[{}]", names.iter().map(|name| word(name)).collect::<Vec<_>>().join(", ")))
    };
    let effect = match tool.effect {
        Effect::Read => "read",
        Effect::Write => "write",
        Effect::Destructive => "destructive",
    };
    let description = Some(output::shorten(&tool.description, 200)).filter(|text| !text.is_empty());
    let keys = [
        ("description", description.map(|text| quoted(&text.into()))),
        ("effect", Some(effect.to_owned())),
        ("read_when", tool.takes_sql.then(|| "sql(arguments.sql).read_only".to_owned())),
        ("access_level", (tool.level != Level::Public).then(|| tool.level.to_string())),
        ("subject", tool.subject.as_deref().map(word)),
        ("bulk", tool.is_bulk.then(|| "true".to_owned())),
        ("targets", list(&tool.targets)),
        ("accepts_pii", list(&tool.addresses)),
        ("parameters", tool.parameters.as_ref().map(quoted)),
    ];
    let lines = keys.into_iter().filter_map(|(key, value)| Some(format!("    {key}: {}\n", value?)));
    format!("  {}:\n{}", word(&tool.name), lines.collect::<String>())
}

/// A name, in quotes unless YAML is sure to read it as text.
fn word(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        && !["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf"]
            .contains(&&*name.to_lowercase());
    if is_plain { name.to_owned() } else { quoted(&name.into()) }
}

/// JSON is YAML, but for the characters that YAML takes for a line's end or does not allow.
fn quoted(value: &Value) -> String {
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", c as u32)
        }
        _ => c.to_string(),
    };
    value.to_string().chars().map(escape).collect()
}
