//! A system prompt for the agent itself, so that it asks for data the way the policy wants.

use crate::policy::JustificationNeed;
use crate::{Decision, Level, Policy, ReasonCode};

/// The prompt for an agent with this role, or for any role.
pub fn assistant_prompt(policy: &Policy, role: Option<&str>) -> String {
    let mut tiers = String::new();
    for level in [Level::Public, Level::Pii, Level::Phi, Level::Sensitive] {
        let mut lines = String::new();
        for name in policy
            .tool_names()
            .into_iter()
            .filter(|name| role.is_none() || policy.terms(role, name).is_some())
        {
            let Some(plan) = policy.plan(name).filter(|plan| plan.tool.file.access_level == level) else {
                continue;
            };
            let file = &plan.tool.file;
            let purposes = file
                .purposes
                .iter()
                .map(|(purpose, fields)| format!("purpose `{purpose}`: {}", fields.join(", ")));
            let selector =
                file.field_selector.iter().map(|selector| format!("list the fields in `{selector}`"));
            let need = (plan.tool.justification != JustificationNeed::Optional)
                .then(|| "needs a justification".to_owned());
            let terms: Vec<String> = need.into_iter().chain(selector).chain(purposes).collect();
            lines += &if terms.is_empty() {
                format!("- `{name}`\n")
            } else {
                format!("- `{name}` ({})\n", terms.join("; "))
            };
        }
        if !lines.is_empty() {
            tiers += &format!("\nLevel `{level}`:\n{lines}");
        }
    }
    let message = policy
        .written
        .privacy
        .dsr_message
        .as_deref()
        .unwrap_or(ReasonCode::DataSubjectRequest.message(Decision::Denied));
    format!(include_str!("prompts/assistant.md"), tiers = tiers, message = message)
}
