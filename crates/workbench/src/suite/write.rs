//! A suite as YAML that a person can go on editing.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Step, Suite};

impl Suite {
    /// The same as [`Suite::to_yaml`], in JSON.
    pub fn to_json(&self) -> Value {
        let events = |steps: &[Step]| steps.iter().map(|step| written(step, false)).collect::<Value>();
        let scenarios =
            self.scenarios.iter().map(|each| json!({ "name": each.name, "events": events(&each.steps) }));
        json!({ "scenarios": scenarios.collect::<Value>() })
    }

    /// The file that [`Suite::load`] would read this from, with one event to a line. It names no policy.
    pub fn to_yaml(&self) -> String {
        let mut text = "scenarios:\n".to_owned();
        for scenario in &self.scenarios {
            let first = scenario.steps.first().and_then(|step| step.event.get("principal"));
            let shared =
                first.filter(|_| scenario.steps.iter().all(|step| step.event.get("principal") == first));
            text += &format!("  - name: {}\n", flow(&scenario.name.as_str().into()));
            text.extend(shared.map(|principal| format!("    principal: {}\n", flow(principal))));
            text += "    events:\n";
            for step in &scenario.steps {
                text += &format!("      - {}\n", flow(&written(step, shared.is_some())));
            }
        }
        text
    }
}

/// A value as YAML on one line.
pub(crate) fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(members) if !members.is_empty() => {
            let members: Vec<_> =
                members.iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value))).collect();
            format!("{{ {} }}", members.join(", "))
        }
        other => other.to_string(),
    }
}

fn written(step: &Step, shares_principal: bool) -> Value {
    let mut written = step
        .event
        .as_object()
        .cloned()
        .unwrap_or_else(|| [("raw".into(), step.event.clone())].into_iter().collect());
    written.retain(|key, _| key != "principal" || !shares_principal);
    let checks = [
        ("expect", step.expect.is_empty(), json!(step.expect)),
        ("rules", step.rules.is_empty(), json!(step.rules)),
        ("hides", step.hides.is_empty(), json!(step.hides)),
        ("keeps", step.keeps.is_empty(), json!(step.keeps)),
    ];
    written.extend(
        checks.into_iter().filter(|(_, is_empty, _)| !is_empty).map(|(key, _, value)| (key.into(), value)),
    );
    written.into()
}

/// Only a plain word goes unquoted. What a reader could not see, or a terminal would obey, is written as an escape.
fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let is_special = ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf", "infinity"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text));
    if is_word && !is_special {
        return text.to_owned();
    }
    let mut quoted = "\"".to_owned();
    for c in text.chars() {
        // Writing to a string cannot fail.
        let _ = match c {
            '"' | '\\' | '\n' | '\t' => write!(quoted, "{}", c.escape_default()),
            _ if c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric() => quoted.write_char(c),
            '\0'..='\u{ffff}' => write!(quoted, "\\u{:04x}", u32::from(c)),
            _ => write!(quoted, "\\U{:08x}", u32::from(c)),
        };
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use toolbooth::policy::Document;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn any_text_is_read_back_as_it_was(text in "(?s).{0,12}|[a-zA-Z0-9_.:#~-]{0,5}") {
            let value = json!({ &text: [text, 1.50, null] });
            prop_assert_eq!(Document::parse("suite", &flow(&value)).unwrap().root().read::<Value>().unwrap(), value);
        }
    }
}
