//! MCP's tool lists and calls, to the catalog and events and back.

use serde_json::{Value, json};
use toolbooth::json::Object;
use toolbooth::pins::Listed;
use toolbooth::policy::ToolTerms;
use toolbooth::{Event, InvalidEvent, ToolDefinition, Verdict};

use super::message::{has_twin, put};
use crate::terms;

/// The parts of a tool that steer an agent or its host.
const PINNED: [&str; 5] = ["title", "description", "inputSchema", "outputSchema", "annotations"];

pub(super) fn listed(tool: &Value) -> Option<Listed> {
    let part = |name| tool.get(name).filter(|part| !part.is_null());
    let others = [part("title"), tool.pointer("/annotations/title"), part("outputSchema")];
    Some(Listed {
        definition: ToolDefinition {
            name: part("name")?.as_str()?.to_owned(),
            description: part("description").map(toolbooth::json::scalars).unwrap_or_default().join("\n"),
            remarks: others
                .into_iter()
                .flatten()
                .flat_map(toolbooth::json::scalars)
                .map(str::to_owned)
                .collect(),
            parameters: part("inputSchema").cloned(),
        },
        pinned: PINNED.into_iter().filter_map(|name| Some((name, part(name)?.clone()))).collect(),
    })
}

/// The members of a tool that [`listed`] does not hand to the catalog whole.
pub(super) fn unscreened(tool: &mut Value) -> impl Iterator<Item = &mut Value> {
    let is_screened = |key: &str| key == "name" || key != "annotations" && PINNED.contains(&key);
    let members = tool.as_object_mut().into_iter().flatten();
    members.filter(move |(key, _)| !is_screened(key)).map(|(_, member)| member)
}

/// Adds what the policy asks of a call to the tool as the agent sees it.
pub(super) fn advertise(tool: &mut Value, terms: &ToolTerms) {
    let Some(tool) = tool.as_object_mut() else { return };
    if terms.is_minimized {
        // A result that is cut to a few fields no longer has those that the schema requires.
        tool.shift_remove("outputSchema");
    }
    if let Some(schema) = tool.get_mut("inputSchema").and_then(Value::as_object_mut) {
        terms::advertise(schema, terms.parameters());
    }
}

/// The event of a `tools/call`, whose arguments are taken out of `params`.
pub(super) fn call_event(params: &mut Object) -> Result<Event, InvalidEvent> {
    if has_twin(params, "name") || has_twin(params, "arguments") {
        return Err(InvalidEvent(
            "the call has a second `name` or `arguments`, in another letter case".into(),
        ));
    }
    let arguments = params.get_mut("arguments").map(Value::take).unwrap_or_default();
    terms::call_event(params.get("name").cloned().unwrap_or_default(), arguments)
}

/// A result that tells the agent why its call did not run, or why it cannot see what came back.
pub(super) fn refusal(verdict: &Verdict, is_stateless: bool) -> Value {
    let content = json!([{ "type": "text", "text": terms::notice(verdict) }]);
    let mut result = json!({ "content": content, "isError": true, "_meta": about(verdict) });
    if is_stateless {
        put(&mut result, "resultType", "complete");
    }
    result
}

/// A verdict for programs, with nothing of the policy's terms.
pub(super) fn about(verdict: &Verdict) -> Value {
    let Verdict { id, decision, reason_code, approval_id, .. } = verdict;
    json!({ "toolbooth/verdict": { "id": id, "decision": decision, "reason_code": reason_code, "approval_id": approval_id } })
}
