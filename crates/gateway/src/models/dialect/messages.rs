//! Anthropic's Messages.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};
use toolbooth::json;

use super::{
    Answer, Arguments, Call, Dialect, Ending, Frame, Framing, Part, Progress, Queued, Request, Turn, each,
    is_set, is_text, members, own_id, owned, qualified, set, take_text, text_of, unversioned, word,
};

/// The provider's own tools that the client runs. Any other type runs at the provider.
const CLIENT_TOOLS: [&str; 7] =
    ["bash", "browser_toolset", "computer", "computer_toolset", "memory", "text_editor", "wait"];

pub(in crate::models) struct Messages;

impl Dialect for Messages {
    fn request<'a>(&self, body: &'a mut Value) -> Result<Request<'a>, String> {
        let is_on =
            |key: &&str| is_set(body, key) && body.get(key).is_some_and(|it| word(it, "type") != "disabled");
        if let Some(key) = ["thread", "resumption"].into_iter().find(is_on) {
            return Err(format!("`{key}` keeps turns at the provider, out of sight. Send the whole history"));
        }
        let mut request = Request::default();
        let [messages, tools, servers] = members(body, ["messages", "tools", "mcp_servers"]);
        each(servers).for_each(|server| request.hosted("mcp", server));
        each(tools).for_each(|tool| add_tool(&mut request, tool));
        for message in messages.and_then(Value::as_array_mut).ok_or("`messages` must be a list")? {
            let [role, content] = members(message, ["role", "content"]);
            match role.and_then(|role| role.as_str()).unwrap_or_default() {
                "system" => each(content).for_each(|block| add_changed_tool(&mut request, block)),
                "user" => add_user(&mut request, content),
                "assistant" => each(content).for_each(|block| add_said(&mut request, block)),
                _ => return Err("a message has no `role`, or one that is not known".into()),
            }
        }
        Ok(request)
    }

    fn call<'a>(&self, call: &'a mut Value) -> Call<'a> {
        let [id, name, toolset, input] = members(call, ["id", "name", "toolset_name", "input"]);
        Call {
            id: owned(id),
            tool: qualified(&owned(toolset), &owned(name)),
            arguments: input.map_or(Arguments::Fixed(Value::Null), Arguments::Object),
            is_cut_off: false,
        }
    }

    fn take(&self, whole: &mut Value) -> Option<Answer> {
        let mut answer = Answer { ending: ending(word(whole, "stop_reason")), ..Answer::default() };
        for block in whole.get_mut("content")?.as_array_mut()? {
            answer.parts.extend(match Block::of(block) {
                Block::Text => Some(Part::Text(take_text(text_of(block)))),
                Block::Call => Some(Part::Call(block.clone())),
                Block::Hosted => Some(hosted(block)),
                Block::Other => None,
            });
        }
        Some(answer)
    }

    fn put_back(&self, whole: &mut Value, answer: &Answer) {
        set_stop_reason(whole, answer);
        let Some(blocks) = whole.get_mut("content").and_then(Value::as_array_mut) else { return };
        let mut notice =
            (!answer.notice.is_empty()).then(|| json!({ "type": "text", "text": answer.notice }));
        let mut parts = answer.parts.iter();
        for mut block in std::mem::take(blocks) {
            match (Block::of(&block) != Block::Other).then(|| parts.next()).flatten() {
                Some(Part::Call(call)) => blocks.extend(notice.take().into_iter().chain([call.clone()])),
                Some(Part::Dropped) => blocks.extend(notice.take()),
                Some(Part::Text(text)) => {
                    text_of(&mut block).into_iter().for_each(|place| *place = text.as_str().into());
                    blocks.push(block);
                }
                Some(Part::Hosted { .. }) | None => blocks.push(block),
            }
        }
        blocks.extend(notice);
    }

    fn framing(&self) -> Box<dyn Framing> {
        Box::<Blocks>::default()
    }

    fn silence(&self, model: &Value) -> (Value, Vec<Frame>) {
        let message = json!({
            "id": own_id("msg_"), "type": "message", "role": "assistant", "model": model, "content": [],
            "stop_reason": "end_turn", "stop_sequence": null, "usage": { "input_tokens": 0, "output_tokens": 0 },
        });
        let events =
            [json!({ "type": "message_start", "message": message }), json!({ "type": "message_stop" })];
        (message, events.map(Frame::typed).into())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Block {
    Text,
    Call,
    Hosted,
    Other,
}

impl Block {
    /// A block of a new type that has the shape of a call is judged as one.
    fn of(block: &Value) -> Self {
        match word(block, "type") {
            "server_tool_use" | "mcp_tool_use" | "mcp_tool_listing" | "compaction" => Self::Hosted,
            kind if kind.ends_with("_tool_result") => Self::Hosted,
            kind if kind.ends_with("tool_use") || block.get("input").is_some() => Self::Call,
            _ if is_text(block) => Self::Text,
            _ => Self::Other,
        }
    }
}

/// Clients look blocks up by their position, so those that follow a call are numbered anew.
#[derive(Default)]
struct Blocks {
    /// By the provider's `index`.
    open: HashMap<u64, Open>,
    /// The client's `index`, by the provider's.
    numbers: HashMap<u64, usize>,
    started: usize,
    /// The `message_delta` events, and `message_stop`.
    last: Vec<Frame>,
}

enum Open {
    Text(usize),
    Call { part: usize, block: Value, input: String },
    Other,
}

/// The `index` of the blocks that we write, until they are numbered.
const OURS: u64 = u64::MAX;

impl Framing for Blocks {
    fn read(&mut self, mut frame: Frame, answer: &mut Answer, queue: &mut VecDeque<Queued>) -> Progress {
        let index = frame.data.get("index").and_then(Value::as_u64).unwrap_or_default();
        match (&*frame.kind(), self.open.get_mut(&index)) {
            ("error", _) => return Progress::Broken(frame),
            ("message_start", _) => self.start(frame, answer, queue),
            ("content_block_start", _) => self.start_block(index, frame, answer, queue),
            ("content_block_delta" | "content_block_stop", None) => {
                return Progress::Broken(
                    self.error("the model's stream goes on with a block that is not open"),
                );
            }
            ("content_block_delta", Some(Open::Call { input, .. })) => {
                input.push_str(&take_text(frame.data.pointer_mut("/delta/partial_json")));
            }
            ("content_block_delta", Some(Open::Text(part)))
                if frame.data.pointer("/delta/text").is_some() =>
            {
                answer.write(*part, take_text(frame.data.pointer_mut("/delta/text")), Some(frame), queue);
            }
            ("content_block_stop", _) => match self.open.remove(&index) {
                Some(Open::Call { part, mut block, input }) => {
                    if !input.trim().is_empty() {
                        set(&mut block, "input", json::parse(input.as_bytes()).unwrap_or_default());
                    }
                    answer.set_call(part, block);
                }
                _ => queue.push_back(Queued::Plain(frame)),
            },
            ("message_delta", _) => {
                if let Some(reason) = frame.data.pointer("/delta/stop_reason").and_then(Value::as_str) {
                    answer.ending = ending(reason);
                }
                self.last.push(frame);
            }
            ("message_stop", _) => {
                self.last.push(frame);
                return Progress::Whole;
            }
            _ => queue.push_back(Queued::Plain(frame)),
        }
        Progress::More
    }

    fn set_text(&self, frame: &mut Frame, text: &str) {
        frame.data.get_mut("delta").into_iter().for_each(|delta| set(delta, "text", text));
    }

    fn finish(&mut self, frame: &mut Frame, _: &[String]) {
        let Some(index) = frame.data.get("index").and_then(Value::as_u64) else { return };
        if frame.kind() == "content_block_start" {
            self.numbers.insert(index, self.started);
            self.started += 1;
        }
        self.numbers.get(&index).into_iter().for_each(|number| set(&mut frame.data, "index", *number));
    }

    fn call(&mut self, call: &Value) -> Vec<Frame> {
        let mut block = call.clone();
        let input = block.get_mut("input").map(|input| std::mem::replace(input, json!({})));
        own_block(
            block,
            json!({ "type": "input_json_delta", "partial_json": input.unwrap_or_default().to_string() }),
        )
    }

    fn notice(&mut self, answer: &Answer) -> Vec<Frame> {
        own_block(
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": answer.notice }),
        )
    }

    fn close(&mut self, answer: &Answer) -> Vec<Frame> {
        let deltas = self.last.iter_mut().filter_map(|frame| frame.data.get_mut("delta"));
        deltas.for_each(|delta| set_stop_reason(delta, answer));
        std::mem::take(&mut self.last)
    }

    fn error(&self, message: &str) -> Frame {
        Frame::typed(json!({ "type": "error", "error": { "type": "api_error", "message": message } }))
    }

    fn heartbeat(&self) -> Option<Frame> {
        Some(Frame::typed(json!({ "type": "ping" })))
    }
}

impl Blocks {
    /// The first event can hold whole blocks and the stop reason. They are read as if they had come by themselves.
    fn start(&mut self, mut frame: Frame, answer: &mut Answer, queue: &mut VecDeque<Queued>) {
        let mut blocks =
            frame.data.pointer_mut("/message/content").map(|blocks| std::mem::replace(blocks, json!([])));
        let reason = frame.data.pointer_mut("/message/stop_reason").map(Value::take).filter(Value::is_string);
        let usage = frame.data.pointer("/message/usage").cloned();
        queue.push_back(Queued::Plain(frame));
        let blocks = each(blocks.as_mut()).filter(|block| block.is_object()).zip(0_u64..);
        let events = blocks.flat_map(|(block, index)| {
            [
                json!({ "type": "content_block_start", "index": index, "content_block": block }),
                json!({ "type": "content_block_stop", "index": index }),
            ]
        });
        let delta = reason.map(|reason| {
            json!({ "type": "message_delta", "delta": { "stop_reason": reason, "stop_sequence": null }, "usage": usage })
        });
        for event in events.chain(delta) {
            self.read(Frame::typed(event), answer, queue);
        }
    }

    fn start_block(
        &mut self,
        index: u64,
        mut frame: Frame,
        answer: &mut Answer,
        queue: &mut VecDeque<Queued>,
    ) {
        let Some(block) = frame.data.get_mut("content_block") else { return };
        let open = match Block::of(block) {
            Block::Call => {
                // Until its block stops, the call has no arguments, and so cannot be released.
                let mut unfinished = block.clone();
                set(&mut unfinished, "input", Value::Null);
                let part = answer.push(Part::Call(unfinished));
                queue.push_back(Queued::Call(part));
                Open::Call { part, block: block.take(), input: String::new() }
            }
            Block::Text => {
                let (part, text) = (answer.push(Part::Text(String::new())), take_text(text_of(block)));
                let delta = json!({ "type": "content_block_delta", "index": index, "delta": { "type": "text_delta" } });
                queue.push_back(Queued::Plain(frame));
                answer.write(part, text, Some(Frame::typed(delta)), queue);
                Open::Text(part)
            }
            kind @ (Block::Hosted | Block::Other) => {
                answer.parts.extend((kind == Block::Hosted).then(|| hosted(block)));
                queue.push_back(Queued::Plain(frame));
                Open::Other
            }
        };
        self.open.insert(index, open);
    }
}

fn own_block(block: Value, delta: Value) -> Vec<Frame> {
    let events = [
        json!({ "type": "content_block_start", "index": OURS, "content_block": block }),
        json!({ "type": "content_block_delta", "index": OURS, "delta": delta }),
        json!({ "type": "content_block_stop", "index": OURS }),
    ];
    events.map(Frame::typed).into()
}

fn add_tool<'a>(request: &mut Request<'a>, tool: &'a mut Value) {
    let kind = unversioned(word(tool, "type"));
    let name = Some(word(tool, "name")).filter(|name| !name.is_empty()).unwrap_or(kind).to_owned();
    match kind {
        "" | "custom" => request.tool(name, tool, Some("input_schema")),
        // It only selects from a server of `mcp_servers`, which is judged.
        "mcp_toolset" => {}
        _ if CLIENT_TOOLS.contains(&kind) => request.tool(name, tool, None),
        _ => request.hosted(&name, tool),
    }
}

fn add_changed_tool<'a>(request: &mut Request<'a>, block: &'a mut Value) {
    block.pointer_mut("/tool/definition").into_iter().for_each(|tool| add_tool(request, tool));
}

fn add_user<'a>(request: &mut Request<'a>, content: Option<&'a mut Value>) {
    let mut rest = Vec::new();
    for block in each(content) {
        match word(block, "type") {
            "tool_result" => {
                let [id, content, is_error, status] =
                    members(block, ["tool_use_id", "content", "is_error", "status"]);
                let is_error =
                    is_error.is_some_and(|flag| *flag == true) || status.is_some_and(|is| *is == "failed");
                request.turns.push(Turn::Result { call_id: owned(id), content, is_error });
            }
            "tool_addition" | "tool_removal" => add_changed_tool(request, block),
            _ => rest.push(block),
        }
    }
    request.user(rest);
}

fn add_said<'a>(request: &mut Request<'a>, block: &'a mut Value) {
    match Block::of(block) {
        Block::Text => request.said(|said| said.texts.extend(text_of(block))),
        Block::Call => request.said(|said| said.calls.push(Messages.call(block))),
        Block::Hosted => {
            request.said(|said| said.hosted.push(hosted_id(block)));
            each(block.get_mut("tool_changes")).for_each(|change| add_changed_tool(request, change));
        }
        Block::Other => {}
    }
}

fn hosted(block: &Value) -> Part {
    let kind = word(block, "type");
    let tool = kind.strip_suffix("_tool_result").or(kind.strip_suffix("_tool_listing"));
    let tool = tool.map(|tool| if tool.ends_with("code_execution") { "code_execution" } else { tool });
    Part::Hosted { id: hosted_id(block), result: tool.map(|tool| (tool.to_owned(), block.clone())) }
}

fn hosted_id(block: &Value) -> String {
    [word(block, "id"), word(block, "tool_use_id")].concat()
}

fn ending(stop_reason: &str) -> Ending {
    if stop_reason == "tool_use" { Ending::ForCalls } else { Ending::Other(stop_reason.to_owned()) }
}

fn set_stop_reason(holder: &mut Value, answer: &Answer) {
    if word(holder, "stop_reason") == "tool_use" && !answer.has_calls() {
        set(holder, "stop_reason", "end_turn");
    }
}
