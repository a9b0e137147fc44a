//! Catalogs that leave an agent more than their author meant.

use toolbooth::explain::RuleKind;
use toolbooth::policy::Diagnostic;
use toolbooth::policy::outline::{Effect, FlowMode, Outline, RuleOutline, ToolOutline};
use toolbooth::{Level, Policy, RiskLevel};

use crate::index::RulesByTool;

/// Words in the name of a tool that reaches any address that it is given.
const FETCHING: [&str; 8] = ["fetch", "http", "url", "web", "browse", "curl", "download", "navigate"];

pub(super) fn check(policy: &Policy, outline: &Outline, index: &RulesByTool<'_>) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for tool in &outline.tools {
        let rules = index.of(&tool.name);
        let faults = [misdeclared(tool), unguarded(tool, &rules), way_out(policy, outline, tool, &rules)];
        let warning =
            |(problem, help): (String, String)| Some(tool.place.clone()?.warning(problem).help(help));
        warnings.extend(faults.into_iter().flatten().filter_map(warning));
    }
    warnings
}

fn misdeclared(tool: &ToolOutline) -> Option<(String, String)> {
    let name = &tool.name;
    if tool.effect == Effect::Read && tool.seems_to_delete {
        let help = "reads pass flow control, and sessions of critical risk; write `effect: destructive`";
        return Some((
            format!("`{name}` is declared a read, but its name says that it deletes"),
            help.into(),
        ));
    }
    (tool.is_trusted && fetches(tool)).then(|| {
        let help =
            "whoever writes a page could then choose where the agent sends things; leave `trusted` out";
        (format!("`{name}` fetches from any address, and its results are trusted"), help.into())
    })
}

/// A rule that names a destructive tool is a choice. A glob that takes it in is more often an oversight.
fn unguarded(tool: &ToolOutline, rules: &[&RuleOutline]) -> Option<(String, String)> {
    if tool.effect != Effect::Destructive {
        return None;
    }
    let is_blanket = |rule: &&RuleOutline| {
        rule.kind == RuleKind::Allow && rule.when.is_none() && !rule.tools.contains(&tool.name)
    };
    rules.first().filter(|_| rules.iter().all(is_blanket)).map(|rule| {
        let problem = format!(
            "`{}` is destructive, and a glob of the rule `{}` allows every call of it",
            tool.name, rule.id
        );
        (problem, "add a confirm rule or a limit, or name the tool in the rule if that is meant".into())
    })
}

/// Private data, text that outsiders write and a way out are together all that planted text needs.
fn way_out(
    policy: &Policy,
    outline: &Outline,
    tool: &ToolOutline,
    rules: &[&RuleOutline],
) -> Option<(String, String)> {
    if !(fetches(tool) || tool.seems_to_send && tool.effect != Effect::Read) {
        return None;
    }
    let help = match (&tool.targets, tool.grounded_when.as_deref()) {
        _ if outline.flow == FlowMode::Off => "turn `flow` on, or add a confirm rule for it",
        (Some(targets), _) if targets.is_empty() => {
            "`targets: []` exempts it from flow control; list the arguments that say where it sends"
        }
        (_, Some("true")) => "`grounded_when` exempts every call of it from flow control; narrow that",
        // An address is checked wherever it stands, but a channel or a user's name only in `targets`.
        (None, _) if outline.flow == FlowMode::Standard && !fetches(tool) => {
            "list the arguments that say where it sends under `targets`, so that flow control checks them"
        }
        _ => return None,
    };
    outline.roles.iter().enumerate().find_map(|(index, role)| {
        let applies =
            |rule: &&RuleOutline| rule.roles.contains(&index) && rule.risk_levels.contains(&RiskLevel::Low);
        let unconditional = || rules.iter().copied().filter(applies).filter(|rule| rule.when.is_none());
        let is_open = unconditional().any(|rule| rule.kind == RuleKind::Allow)
            && !unconditional().any(|rule| matches!(rule.kind, RuleKind::Deny | RuleKind::Confirm))
            && role.clearance.contains(&tool.access_level);
        let usable = || {
            let is_usable = |other: &&ToolOutline| policy.terms(role.name.as_deref(), &other.name).is_some();
            outline
                .tools
                .iter()
                .filter(move |other| is_open && other.effect == Effect::Read)
                .filter(is_usable)
        };
        let is_private = |level: &Level| *level != Level::Public && role.clearance.contains(level);
        let private =
            usable().find(|other| other.fields.values().chain([&other.access_level]).any(is_private))?;
        let untrusted = usable().filter(|other| !other.is_trusted).min_by_key(|other| other.access_level)?;
        let whose = role.name.as_ref().map(|name| format!(", for the role `{name}`")).unwrap_or_default();
        let problem = format!(
            "`{}` is an open way out, beside the private data of `{}` and the untrusted text of `{}`{whose}",
            tool.name, private.name, untrusted.name
        );
        Some((problem, help.to_owned()))
    })
}

fn fetches(tool: &ToolOutline) -> bool {
    let name = tool.name.to_lowercase();
    let takes_url =
        tool.parameters.as_ref().is_some_and(|schema| schema.pointer("/properties/url").is_some());
    let mut words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    // `fetch_order` reaches one place, and `fetch` any.
    takes_url
        || words.clone().any(|word| word != "fetch" && FETCHING.contains(&word))
        || words.all(|word| word == "fetch")
}
