//! OpenAI's Responses.

mod events;

use std::collections::HashSet;

use serde_json::{Value, json};
use toolbooth::json;

use super::{
    Answer, Arguments, Call, Dialect, Ending, Frame, Framing, Part, Request, Stored, Turn, each, is_set,
    is_text, members, now, own_id, owned, qualified, remove, set, take_text, text_of, unversioned, word,
};

/// Keys that would carry turns or calls past us, and what to do instead.
const REFUSED: [(&str, &str); 3] = [
    ("background", "its answer would be fetched later, unjudged. Leave it out, and stream"),
    (
        "conversation",
        "it keeps turns at the provider, out of sight. Use `previous_response_id`, or send the history",
    ),
    ("prompt", "a stored prompt can bring tools and text that are not seen. Send its parts in the request"),
];
/// The members of a call that are not its arguments.
const FRAMING: [&str; 7] = ["type", "id", "call_id", "status", "caller", "execution", "created_by"];
const OWN_MESSAGE: &str = "msg_";

pub(in crate::models) struct Responses;

impl Dialect for Responses {
    fn request<'a>(&self, body: &'a mut Value) -> Result<Request<'a>, String> {
        if let Some((key, why)) = REFUSED.iter().find(|(key, _)| is_set(body, key)) {
            return Err(format!("`{key}` is refused, since {why}"));
        }
        let [input, tools, previous] = members(body, ["input", "tools", "previous_response_id"]);
        let mut request = Request { previous: previous.map(|id| owned(Some(id))), ..Request::default() };
        each(tools).for_each(|tool| add_tool(&mut request, "", tool));
        each(input).try_for_each(|item| add_item(&mut request, item))?;
        Ok(request)
    }

    fn call<'a>(&self, call: &'a mut Value) -> Call<'a> {
        let kind = word(call, "type").to_owned();
        let id = call_id(call).to_owned();
        let named = qualified(word(call, "namespace"), word(call, "name"));
        let tool = match kind.trim_end_matches("_call") {
            _ if !named.is_empty() => named,
            // One tool makes calls of two types.
            "video_metadata" => "video_read".to_owned(),
            tool => tool.to_owned(),
        };
        let is_cut_off = !matches!(word(call, "status"), "" | "completed");
        let arguments = match &*kind {
            "function_call" => call.get_mut("arguments").map(Arguments::Text),
            "custom_tool_call" => call.get_mut("input").map(Arguments::Free),
            "shell_call" | "local_shell_call" => call.get_mut("action").map(Arguments::Object),
            "apply_patch_call" => call.get_mut("operation").map(Arguments::Object),
            "tool_search_call" => call.get_mut("arguments").map(Arguments::Object),
            "mcp_approval_request" => {
                json::parse(word(call, "arguments").as_bytes()).ok().map(Arguments::Fixed)
            }
            _ => call.as_object().cloned().map(|mut rest| {
                rest.retain(|key, _| !FRAMING.contains(&&**key));
                Arguments::Fixed(rest.into())
            }),
        };
        Call { id, tool, arguments: arguments.unwrap_or(Arguments::Fixed(Value::Null)), is_cut_off }
    }

    fn take(&self, whole: &mut Value) -> Option<Answer> {
        let mut answer = Answer::default();
        note_ending(whole, &mut answer);
        let retained = Retained::of(whole);
        for item in whole.get_mut("output")?.as_array_mut()? {
            match retained.sort_of(item) {
                Item::Message => {
                    answer.parts.extend(texts(item).map(|(_, text)| Part::Text(take_text(Some(text)))))
                }
                Item::Call => answer.parts.push(Part::Call(item.clone())),
                Item::Hosted => answer.parts.push(hosted(item)),
                Item::Other => {}
            }
        }
        Some(answer)
    }

    fn put_back(&self, whole: &mut Value, answer: &Answer) {
        // Some servers add the SDK's own shortcut, which would be an unjudged copy.
        remove(whole, "output_text");
        let retained = Retained::of(whole);
        let Some(items) = whole.get_mut("output").and_then(Value::as_array_mut) else { return };
        let mut notice = (!answer.notice.is_empty()).then(|| own_message(&answer.notice));
        let mut parts = answer.parts.iter();
        for mut item in std::mem::take(items) {
            match retained.sort_of(&item) {
                Item::Message => {
                    for ((_, place), part) in texts(&mut item).zip(&mut parts) {
                        if let Part::Text(text) = part {
                            *place = text.as_str().into();
                        }
                    }
                }
                Item::Call => {
                    items.extend(notice.take());
                    let Some(Part::Call(call)) = parts.next() else { continue };
                    item.clone_from(call);
                }
                Item::Hosted => drop(parts.next()),
                Item::Other => {}
            }
            items.push(item);
        }
        items.extend(notice);
    }

    fn framing(&self) -> Box<dyn Framing> {
        Box::<events::Events>::default()
    }

    fn silence(&self, model: &Value) -> (Value, Vec<Frame>) {
        let usage = json!({
            "input_tokens": 0, "input_tokens_details": { "cached_tokens": 0, "cache_write_tokens": 0 },
            "output_tokens": 0, "output_tokens_details": { "reasoning_tokens": 0 }, "total_tokens": 0,
        });
        let (id, created) = (own_id("resp_"), now());
        let response = |status: &str| {
            json!({
                "id": id, "object": "response", "created_at": created, "model": model, "status": status,
                "output": [], "parallel_tool_calls": true, "tool_choice": "auto", "tools": [], "usage": usage,
            })
        };
        let events = [
            json!({ "type": "response.created", "response": response("in_progress") }),
            json!({ "type": "response.completed", "response": response("completed") }),
        ];
        (response("completed"), events.map(Frame::typed).into())
    }

    fn text_type(&self) -> &'static str {
        "input_text"
    }

    fn continue_from(&self, body: &mut Value, stored: &Stored) {
        match &stored.previous {
            Some(id) => set(body, "previous_response_id", id.as_str()),
            None => drop(remove(body, "previous_response_id")),
        }
        if !stored.items.is_empty() {
            set(body, "input", [stored.items.clone(), input_items(body)].concat());
        }
    }

    fn unsent(&self, body: &Value, notice: &str) -> Option<Stored> {
        let mut items = input_items(body);
        items.push(json!({ "type": "message", "role": "assistant", "content": notice }));
        let previous = body.get("previous_response_id").and_then(Value::as_str).map(str::to_owned);
        Some(Stored { previous, items }).filter(|_| body.get("store").is_none_or(|store| store != false))
    }

    fn stand_in(&self, call: &Value, notice: &str) -> Option<Value> {
        let (kind, call_id) = (word(call, "type"), call.get("call_id"));
        let output =
            |output: Value| json!({ "type": format!("{kind}_output"), "call_id": call_id, "output": output });
        Some(match kind {
            "function_call" | "custom_tool_call" => output(notice.into()),
            "shell_call" => output(
                json!([{ "stdout": "", "stderr": notice, "outcome": { "type": "exit", "exit_code": 1 } }]),
            ),
            "apply_patch_call" => {
                json!({ "type": "apply_patch_call_output", "call_id": call_id, "status": "failed", "output": notice })
            }
            "local_shell_call" => {
                json!({ "type": "local_shell_call_output", "id": call_id, "output": notice })
            }
            "mcp_approval_request" => json!({
                "type": "mcp_approval_response", "approval_request_id": call.get("id"), "approve": false, "reason": notice,
            }),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Item {
    Message,
    Call,
    Hosted,
    Other,
}

impl Item {
    /// An item of a new type is judged as a call if a client could answer it, and else as the provider's doing.
    fn of(item: &Value) -> Self {
        let is_at_provider = word(item, "execution") == "server"
            || item.pointer("/environment/type").is_some_and(|kind| kind == "container_reference");
        match word(item, "type") {
            "message" | "" if matches!(word(item, "role"), "assistant" | "") => Self::Message,
            "function_call" | "custom_tool_call" | "mcp_approval_request" => Self::Call,
            "message"
            | ""
            | "reasoning"
            | "reasoning_deadline"
            | "current_time_reminder"
            | "configuration_update"
            | "compaction_trigger"
            | "additional_tools"
            | "mcp_approval_response" => Self::Other,
            "program" | "clock_call" | "multi_agent_call" => Self::Hosted,
            kind if is_set(item, "call_id") && !kind.ends_with("_output") && !is_at_provider => Self::Call,
            _ => Self::Hosted,
        }
    }
}

/// The calls that a compacted history keeps beside their results. They are past, and not the model's proposals.
struct Retained(HashSet<String>);

impl Retained {
    fn of(whole: &Value) -> Self {
        let is_compacted = word(whole, "object") == "response.compaction";
        let items = whole.get("output").and_then(Value::as_array).filter(|_| is_compacted);
        let results = items.into_iter().flatten().filter(|item| is_clients_result(item));
        Self(results.map(|item| call_id(item).to_owned()).collect())
    }

    fn sort_of(&self, item: &Value) -> Item {
        match Item::of(item) {
            Item::Call if self.0.contains(call_id(item)) => Item::Other,
            Item::Hosted if is_clients_result(item) && self.0.contains(call_id(item)) => Item::Other,
            sort => sort,
        }
    }
}

fn call_id(item: &Value) -> &str {
    word(item, if is_set(item, "call_id") { "call_id" } else { "id" })
}

fn is_clients_result(item: &Value) -> bool {
    let tool = word(item, "type").strip_suffix("_call_output");
    tool.is_some_and(|tool| !matches!(tool, "clock" | "multi_agent")) && word(item, "execution") != "server"
}

fn add_tool<'a>(request: &mut Request<'a>, namespace: &str, tool: &'a mut Value) {
    let kind = unversioned(word(tool, "type")).to_owned();
    let name = qualified(namespace, word(tool, "name"));
    let is_local = tool.pointer("/environment/type").is_none_or(|place| place == "local");
    match &*kind {
        "function" => request.tool(name, tool, Some("parameters")),
        "custom" => request.tool(name, tool, None),
        "namespace" => each(tool.get_mut("tools")).for_each(|member| add_tool(request, &name, member)),
        "computer" | "computer_use" => request.tool("computer".into(), tool, None),
        "shell" if !is_local => request.hosted("hosted_shell", tool),
        "shell" | "local_shell" | "apply_patch" => request.tool(kind, tool, None),
        _ if word(tool, "execution") == "client" => request.tool(kind, tool, None),
        _ => request.hosted(&kind, tool),
    }
}

fn add_item<'a>(request: &mut Request<'a>, item: &'a mut Value) -> Result<(), String> {
    let (kind, is_message) = (word(item, "type"), is_set(item, "role") && !is_set(item, "tools"));
    if item.is_string() {
        request.user([item]);
    } else if is_message {
        if word(item, "id").strip_prefix(OWN_MESSAGE).is_some_and(|rest| rest.starts_with("toolbooth")) {
            // The provider would look for it among its own.
            request.is_changed |= remove(item, "id").is_some();
        }
        let [role, content] = members(item, ["role", "content"]);
        match role.and_then(|role| role.as_str()).unwrap_or_default() {
            "system" | "developer" => {}
            "user" => request.user(each(content)),
            "assistant" => request.said(|said| said.texts.extend(each(content).filter_map(text_of))),
            _ => return Err("a message has a `role` that is not known".into()),
        }
    } else if matches!(kind, "item_reference" | "") {
        return Err(
            "an `item_reference` keeps a turn at the provider, out of sight. Send the item itself, as \
                    clients do under `store: false`"
                .into(),
        );
    } else if matches!(kind, "additional_tools" | "tool_search_output") {
        each(item.get_mut("tools")).for_each(|tool| add_tool(request, "", tool));
    } else if is_clients_result(item) {
        let [id, call_id, content, status] = members(item, ["id", "call_id", "output", "status"]);
        let is_error = status.is_some_and(|status| *status == "failed");
        request.turns.push(Turn::Result { call_id: owned(call_id.or(id)), content, is_error });
    } else {
        match Item::of(item) {
            Item::Call => request.said(|said| said.calls.push(Responses.call(item))),
            Item::Hosted => request.said(|said| said.hosted.push(word(item, "id").to_owned())),
            Item::Message | Item::Other => {}
        }
    }
    Ok(())
}

/// A message's texts, each with the number of its block.
fn texts(message: &mut Value) -> impl Iterator<Item = (u64, &mut Value)> {
    let blocks = (0..).zip(each(message.get_mut("content"))).filter(|(_, block)| is_text(block));
    blocks.filter_map(|(index, block)| Some((index, text_of(block)?)))
}

fn hosted(item: &Value) -> Part {
    let tool = match word(item, "type") {
        "compaction" | "program" | "shell_call" | "tool_search_call" | "multi_agent_call" => None,
        "clock_call" | "clock_call_output" => None,
        "shell_call_output" => Some("hosted_shell"),
        "program_output" => Some("programmatic_tool_calling"),
        "mcp_list_tools" => Some("mcp"),
        kind => Some(kind.trim_end_matches("_output").trim_end_matches("_call")),
    };
    Part::Hosted { id: word(item, "id").to_owned(), result: tool.map(|tool| (tool.to_owned(), item.clone())) }
}

fn note_ending(response: &Value, answer: &mut Answer) {
    answer.ending = match word(response, "status") {
        "completed" => Ending::ForCalls,
        other => Ending::Other(other.to_owned()),
    };
    let is_stored = response.get("store").is_none_or(|store| store != false);
    answer.stored_as = response.get("id").and_then(Value::as_str).filter(|_| is_stored).map(str::to_owned);
}

fn own_message(text: &str) -> Value {
    json!({
        "id": own_id(OWN_MESSAGE), "type": "message", "role": "assistant", "status": "completed",
        "content": [{ "type": "output_text", "text": text, "annotations": [] }],
    })
}

fn input_items(body: &Value) -> Vec<Value> {
    match body.get("input") {
        Some(Value::Array(items)) => items.clone(),
        Some(text @ Value::String(_)) => vec![json!({ "role": "user", "content": text })],
        _ => Vec::new(),
    }
}
