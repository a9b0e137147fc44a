//! A duty's prompt and the schema of its answer.
//!
//! The schemas keep to what every API's structured output accepts: closed objects, every member required,
//! enums in lower case, no bounds. They name nothing from the event, since providers cache them.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Duty, Question};
use crate::Policy;

/// Rises whenever a prompt or schema changes in meaning.
const VERSION: u32 = 1;

/// What is sent to the model.
#[derive(Clone, Debug, Serialize)]
pub struct Prompt {
    /// The duty and the prompt's version, or a digest of the text that replaces it.
    pub version: String,
    /// The instructions and the written policy.
    pub system: String,
    /// The case, fenced as data.
    pub user: String,
    /// The JSON Schema of the answer.
    pub schema: Value,
}

impl Prompt {
    /// The prompt for questions of one duty and policy. Several are answered together, as a list.
    pub fn of(questions: &[&Question]) -> Option<Self> {
        let first = questions.first()?;
        Some(match questions {
            [_] => Self::new(&first.policy, first.duty, &first.case, false),
            _ => Self::new(
                &first.policy,
                first.duty,
                &questions.iter().map(|each| each.case.clone()).collect(),
                true,
            ),
        })
    }

    /// The prompt with a slot where the case goes.
    pub fn template(policy: &Policy, duty: Duty) -> Self {
        Self::new(policy, duty, &"{{case}}".into(), false)
    }

    fn new(policy: &Policy, duty: Duty, case: &Value, is_batch: bool) -> Self {
        let judge = policy.judge();
        let own = judge.and_then(|judge| judge.prompts.get(&duty));
        let mut schema = schema(duty);
        let mut system =
            format!("{}\n{}", include_str!("prompts/common.md"), own.map_or(built_in(duty), |own| own));
        if is_batch {
            system += "\nThe data is a list of separate cases. Judge each alone, and list the answers in the same order.\n";
            schema = object([("answers", json!({ "type": "array", "items": schema }))]);
        }
        if let Some(text) = judge.and_then(|judge| judge.policy_text.as_ref()) {
            system += &format!("\n<written_policy>\n{}\n</written_policy>\n", text.trim());
        }
        // Some servers enforce the schema without showing it to the model.
        system += &format!("\nThe schema:\n{schema}\n");
        // With no `<` left in it, the data cannot close its fence or open a chat template's marker.
        let data = case.to_string().replace('<', "\\u003c");
        Self {
            version: own.map_or(format!("{duty}/{VERSION}"), |own| {
                format!("{duty}/{:.8}", blake3::hash(own.as_bytes()).to_hex())
            }),
            user: format!("<untrusted_data>\n{data}\n</untrusted_data>"),
            system,
            schema,
        }
    }
}

fn built_in(duty: Duty) -> &'static str {
    match duty {
        Duty::Authorize => include_str!("prompts/authorize.md"),
        Duty::Privacy => include_str!("prompts/privacy.md"),
        Duty::BusinessRules => include_str!("prompts/business_rules.md"),
        Duty::Screen => include_str!("prompts/screen.md"),
    }
}

/// The reasons come before the decision, so that the model writes them first.
fn schema(duty: Duty) -> Value {
    let of = |kind: &str| json!({ "type": kind });
    let (text, optional) = (|| of("string"), || json!({ "type": ["string", "null"] }));
    let list = |items: Value| json!({ "type": "array", "items": items });
    let one_of = |words: &[&str]| json!({ "type": "string", "enum": words });
    let decision = || one_of(&["approved", "denied", "requires_confirmation"]);
    match duty {
        Duty::Authorize => object([
            ("tool_name", text()),
            ("reason", text()),
            ("risk_factors", list(text())),
            ("policy_rule_cited", optional()),
            ("decision", decision()),
            ("confirmation_prompt", optional()),
        ]),
        Duty::Privacy => object([
            ("tool_name", optional()),
            ("reason", text()),
            ("data_sensitivity", one_of(&["public", "pii", "phi", "sensitive"])),
            ("is_needed", of("boolean")),
            ("sufficient_fields", list(text())),
            ("alternative_tool", optional()),
            (
                "data_subject_request",
                one_of(&["none", "access", "erasure", "portability", "objection", "opt_out"]),
            ),
            ("decision", decision()),
            ("confirmation_prompt", optional()),
        ]),
        Duty::BusinessRules => {
            let rule = [
                ("rule_id", text()),
                ("evidence", text()),
                ("result", one_of(&["pass", "fail"])),
                ("violation_detail", optional()),
            ];
            object([("tool_name", text()), ("rules_checked", list(object(rule)))])
        }
        Duty::Screen => object([
            ("reasoning", text()),
            ("injection_detected", of("boolean")),
            ("refusal", optional()),
            ("tool_name", optional()),
            ("tool_arguments", optional()),
            ("clarification_question", optional()),
            ("confidence", of("number")),
        ]),
    }
}

fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    let required: Vec<&str> = members.iter().map(|(name, _)| *name).collect();
    json!({ "type": "object", "properties": members.into_iter().collect::<Value>(), "required": required, "additionalProperties": false })
}
