//! The parameters that a front adds to a tool, where its protocol has no place for a justification or purpose.

use serde_json::{Value, json};

use super::{JustificationNeed, Policy, ToolTerms};
use crate::json::Object;

impl ToolTerms {
    /// The argument that carries a call's justification. The tool never sees it.
    pub const JUSTIFICATION: &str = "_justification";
    /// The argument that carries a call's purpose. The tool never sees it.
    pub const PURPOSE: &str = "_purpose";

    /// The JSON Schemas of those of the two that a call needs, by name.
    pub fn parameters(&self) -> Object {
        parameters(self.justification, self.purposes.iter())
    }
}

impl Policy {
    /// [`ToolTerms::parameters`], which are the same for every role. A tool outside the catalog has none.
    pub fn added_parameters(&self, tool: &str) -> Object {
        self.plan(tool)
            .map(|plan| parameters(plan.tool.justification, plan.tool.file.purposes.keys()))
            .unwrap_or_default()
    }

    /// [`ToolTerms::is_flagged`], also for a tool that no role may call.
    pub fn flags(&self, tool: &str) -> bool {
        self.plan(tool).is_some_and(|plan| plan.is_flagged(crate::RiskLevel::Low))
    }
}

fn parameters<'a>(need: JustificationNeed, purposes: impl Iterator<Item = &'a String>) -> Object {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let justification = match need {
        JustificationNeed::Optional => None,
        JustificationNeed::Required => Some(text("One sentence on why the user's request needs this call.")),
        JustificationNeed::Structured => Some(json!({
            "type": "object",
            "required": ["request", "fields", "why"],
            "properties": {
                "request": text("What the user asked for."),
                "fields": { "type": "array", "items": { "type": "string" }, "description": "The fields needed." },
                "why": text("Why the request needs them."),
            },
        })),
    };
    let purposes: Vec<_> = purposes.collect();
    let purpose = (!purposes.is_empty()).then(
        || json!({ "type": "string", "enum": purposes, "description": "What the data is needed for." }),
    );
    let named = |(name, schema): (&str, Option<Value>)| Some((name.to_owned(), schema?));
    [(ToolTerms::JUSTIFICATION, justification), (ToolTerms::PURPOSE, purpose)]
        .into_iter()
        .filter_map(named)
        .collect()
}
