//! MCP's tool lists and calls, to the catalog and events and back.

use serde_json::{Value, json};
use toolbooth::json::Object;
use toolbooth::policy::{JustificationNeed, ToolTerms};
use toolbooth::{Event, InvalidEvent, ToolDefinition, Verdict};

use super::message::has_twin;

/// MCP has no place for these, so they travel as arguments that the server never sees.
const JUSTIFICATION: &str = "_justification";
const PURPOSE: &str = "_purpose";

pub(super) fn definition(tool: &Value) -> Option<ToolDefinition> {
    let texts = [tool.get("description"), tool.get("title"), tool.pointer("/annotations/title")];
    let output = tool.get("outputSchema").map(toolbooth::json::scalars).unwrap_or_default();
    let sentences = output.into_iter().filter(|text| text.contains(' '));
    Some(ToolDefinition {
        name: tool.get("name")?.as_str()?.to_owned(),
        description: texts
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .chain(sentences)
            .collect::<Vec<_>>()
            .join("\n"),
        parameters: tool.get("inputSchema").filter(|schema| !schema.is_null()).cloned(),
    })
}

/// Adds what the policy asks of a call to the tool as the agent sees it.
pub(super) fn advertise(tool: &mut Value, terms: &ToolTerms) {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let justification = match terms.justification {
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
    let purpose =
        json!({ "type": "string", "enum": terms.purposes, "description": "What the data is needed for." });
    let Some(tool) = tool.as_object_mut() else { return };
    if terms.is_minimized {
        // A result that is cut to a few fields no longer has those that the schema requires.
        tool.shift_remove("outputSchema");
    }
    let Some(schema) = tool.get_mut("inputSchema").and_then(Value::as_object_mut) else { return };
    for (name, property) in
        [(JUSTIFICATION, justification), (PURPOSE, (!terms.purposes.is_empty()).then_some(purpose))]
    {
        let Some(property) = property else { continue };
        if let Some(properties) = schema.entry("properties").or_insert(json!({})).as_object_mut() {
            properties.insert(name.to_owned(), property);
        }
        if let Some(required) = schema.entry("required").or_insert(json!([])).as_array_mut() {
            required.push(name.into());
        }
    }
}

/// The event of a `tools/call`, whose arguments are taken out of `params`.
pub(super) fn call_event(params: &mut Object) -> Result<Event, InvalidEvent> {
    if has_twin(params, "name") || has_twin(params, "arguments") {
        return Err(InvalidEvent(
            "the call has a second `name` or `arguments`, in another letter case".into(),
        ));
    }
    let mut arguments = params.get_mut("arguments").map(Value::take).unwrap_or_default();
    let mut take = |name| arguments.as_object_mut().and_then(|members| members.shift_remove(name));
    let mut event =
        json!({ "tool": params.get("name"), "justification": take(JUSTIFICATION), "purpose": take(PURPOSE) });
    event.as_object_mut().map(|members| members.insert("arguments".into(), arguments));
    event.try_into()
}

/// A result that tells the agent why its call did not run, or why it cannot see what came back.
pub(super) fn refusal(id: &Value, verdict: &Verdict, is_modern: bool) -> Value {
    let text = format!("toolbooth: {} ({}). {}", verdict.decision, verdict.reason_code, verdict.message);
    let about = json!({ "id": verdict.id, "decision": verdict.decision, "reason_code": verdict.reason_code, "approval_id": verdict.approval_id });
    let mut result = json!({ "content": [{ "type": "text", "text": text }], "isError": true, "_meta": { "toolbooth/verdict": about } });
    if let Some(result) = result.as_object_mut().filter(|_| is_modern) {
        result.insert("resultType".into(), "complete".into());
    }
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}
