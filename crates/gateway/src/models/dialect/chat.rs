//! OpenAI's Chat Completions.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use super::{
    Answer, Arguments, Call, Dialect, Ending, Frame, Framing, Part, Progress, Queued, Request, Turn, each,
    is_set, members, now, own_id, owned, remove, set, take_text, text_of, word,
};

const DONE: &str = "[DONE]";
/// An answer's first part is its text, even if that is empty.
const TEXT: usize = 0;

pub(in crate::models) struct Chat;

impl Dialect for Chat {
    fn request<'a>(&self, body: &'a mut Value) -> Result<Request<'a>, String> {
        if body.get("n").is_some_and(|choices| !choices.is_null() && choices != 1) {
            return Err(
                "`n` must be 1, since each call that is released counts as run. Send one request for \
                        each answer"
                    .into(),
            );
        }
        let is_forced = |choice: &Value| choice.is_object() || choice == "required";
        let is_forced =
            ["tool_choice", "function_call"].iter().filter_map(|key| body.get(key)).any(is_forced);
        let may_be_cut = each(body.get_mut("stop")).any(|sequence| sequence.is_string());
        let mut request = Request { may_stop_for_calls: is_forced || !may_be_cut, ..Request::default() };
        let [messages, tools, functions, search] =
            members(body, ["messages", "tools", "functions", "web_search_options"]);
        search.into_iter().for_each(|settings| request.hosted("web_search", settings));
        for tool in each(tools) {
            let (key, schema) = match word(tool, "type") {
                "function" | "" if is_set(tool, "function") => ("function", Some("parameters")),
                "custom" if is_set(tool, "custom") => ("custom", None),
                kind => {
                    request.hosted(kind, tool);
                    continue;
                }
            };
            if let Some(definition) = tool.get_mut(key) {
                request.tool(word(definition, "name").to_owned(), definition, schema);
            }
        }
        for function in each(functions) {
            request.tool(word(function, "name").to_owned(), function, Some("parameters"));
        }
        for message in messages.and_then(Value::as_array_mut).ok_or("`messages` must be a list")? {
            let [role, content, calls, old_call, call_id, name] =
                members(message, ["role", "content", "tool_calls", "function_call", "tool_call_id", "name"]);
            match role.and_then(|role| role.as_str()).unwrap_or_default() {
                "system" | "developer" => {}
                "user" => request.user(each(content)),
                "assistant" => request.said(|said| {
                    said.texts.extend(each(content).filter_map(text_of));
                    said.calls.extend(each(calls).chain(old_call).map(|call| self.call(call)));
                }),
                "tool" => {
                    request.turns.push(Turn::Result { call_id: owned(call_id), content, is_error: false })
                }
                "function" => {
                    request.turns.push(Turn::Result {
                        call_id: old_id(&owned(name)),
                        content,
                        is_error: false,
                    });
                }
                _ => return Err("a message has no `role`, or one that is not known".into()),
            }
        }
        Ok(request)
    }

    fn call<'a>(&self, call: &'a mut Value) -> Call<'a> {
        if is_old(call) {
            let [name, arguments] = members(call, ["name", "arguments"]);
            let tool = owned(name);
            let arguments = arguments.map_or(Arguments::Fixed(Value::Null), Arguments::Text);
            return Call { id: old_id(&tool), tool, arguments, is_cut_off: false };
        }
        let [id, function, custom] = members(call, ["id", "function", "custom"]);
        let (tool, arguments) = match (function, custom) {
            (Some(function), None) => {
                let [name, arguments] = members(function, ["name", "arguments"]);
                (owned(name), arguments.map(Arguments::Text))
            }
            (None, Some(custom)) => {
                let [name, input] = members(custom, ["name", "input"]);
                (owned(name), input.map(Arguments::Free))
            }
            _ => (String::new(), None),
        };
        Call {
            id: owned(id),
            tool,
            arguments: arguments.unwrap_or(Arguments::Fixed(Value::Null)),
            is_cut_off: false,
        }
    }

    fn take(&self, whole: &mut Value) -> Option<Answer> {
        let [choice] = whole.get_mut("choices")?.as_array_mut()?.as_mut_slice() else { return None };
        let mut answer = Answer { ending: ending(word(choice, "finish_reason")), ..Answer::default() };
        let message = choice.get_mut("message")?;
        let texts = each(message.get_mut("content")).map(|block| take_text(text_of(block)));
        answer.push(Part::Text(texts.collect()));
        answer.parts.extend(searched(message));
        let (mut calls, old_call) = (remove(message, "tool_calls"), remove(message, "function_call"));
        let calls = each(calls.as_mut()).map(|call| with_id(call.take())).chain(old_call);
        answer.parts.extend(calls.map(Part::Call));
        Some(answer)
    }

    fn put_back(&self, whole: &mut Value, answer: &Answer) {
        let Some(choice) = whole.pointer_mut("/choices/0") else { return };
        set_finish_reason(choice, answer);
        let Some(message) = choice.get_mut("message") else { return };
        let text = answer.text(TEXT).to_owned() + &appended_notice(answer);
        match message.get_mut("content") {
            Some(Value::Array(blocks)) => {
                blocks.retain(|block| block.get("text").is_none());
                blocks.push(json!({ "type": "text", "text": text }));
            }
            _ if text.is_empty() => {}
            _ => set(message, "content", text),
        }
        let mut calls = Vec::new();
        for part in &answer.parts {
            match part {
                Part::Call(call) if is_old(call) => set(message, "function_call", call.clone()),
                Part::Call(call) => calls.push(call.clone()),
                _ => {}
            }
        }
        if !calls.is_empty() {
            set(message, "tool_calls", calls);
        }
    }

    fn framing(&self) -> Box<dyn Framing> {
        Box::<Chunks>::default()
    }

    fn silence(&self, model: &Value) -> (Value, Vec<Frame>) {
        let (id, created) = (own_id("chatcmpl-"), now());
        let usage = json!({ "prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0 });
        let answer = |object: &str, key: &str| {
            let choice =
                json!({ "index": 0, key: { "role": "assistant", "content": "" }, "finish_reason": "stop" });
            json!({ "id": id, "object": object, "created": created, "model": model, "choices": [choice], "usage": usage })
        };
        let frames = [answer("chat.completion.chunk", "delta"), DONE.into()].map(unnamed);
        (answer("chat.completion", "message"), frames.into())
    }
}

/// A chunk can hold text, pieces of calls and the end at once, so each is split into those.
#[derive(Default)]
struct Chunks {
    /// The members that every chunk repeats.
    envelope: Value,
    calls: Vec<Value>,
    /// Which of those each `index` last stood for. The one old-style call has none.
    places: HashMap<Option<u64>, usize>,
    /// The chunk that has the `finish_reason`, and those after it.
    last: Vec<Value>,
    released: usize,
}

impl Framing for Chunks {
    fn read(&mut self, frame: Frame, answer: &mut Answer, queue: &mut VecDeque<Queued>) -> Progress {
        if answer.parts.is_empty() {
            answer.push(Part::Text(String::new()));
        }
        if frame.data == DONE {
            if self.last.is_empty() {
                answer.ending = ending("");
                self.last.push(self.chunk(json!({})));
            }
            for call in self.calls.drain(..) {
                let call = if is_old(&call) { call } else { with_id(call) };
                queue.push_back(Queued::Call(answer.push(Part::Call(call))));
            }
            return Progress::Whole;
        }
        let Frame { name, data: mut chunk } = frame;
        if is_set(&chunk, "error") {
            remove(&mut chunk, "choices");
            return Progress::Broken(Frame { name, data: chunk });
        }
        let mut choices = chunk.get_mut("choices").map(Value::take).filter(|choices| !choices.is_null());
        let is_first = |choice: &Value| choice.get("index").is_none_or(|index| index.is_null() || index == 0);
        let mut choices = each(choices.as_mut());
        let mut choice = match (choices.next(), choices.next()) {
            (None, _) if chunk.is_object() => {
                set(&mut chunk, "choices", json!([]));
                match self.last.is_empty() {
                    true => queue.push_back(Queued::Plain(Frame { name, data: chunk })),
                    false => self.last.push(chunk),
                }
                return Progress::More;
            }
            (Some(choice), None) if is_first(choice) => choice.take(),
            _ => return Progress::Broken(self.error("the model's stream is not that of one choice")),
        };
        if self.envelope.is_null() {
            self.envelope = chunk.clone();
            remove(&mut self.envelope, "usage");
        }

        // Some servers repeat the whole message beside the delta.
        remove(&mut choice, "message");
        let mut delta = choice.get_mut("delta").map(Value::take).unwrap_or_default();
        self.collect_calls(&mut delta);
        answer.parts.extend(searched(&delta));
        let text: String = each(delta.get_mut("content")).map(|block| take_text(text_of(block))).collect();
        let says_more = delta.as_object().into_iter().flatten().any(|(_, member)| {
            !member.is_null() && member != "" && member.as_array().is_none_or(|items| !items.is_empty())
        });
        let finish_reason = word(&choice, "finish_reason").to_owned();
        let mut whole = |delta: Value| {
            set(&mut choice, "delta", delta);
            set(&mut chunk, "choices", vec![choice.take()]);
            chunk.take()
        };
        if !finish_reason.is_empty() {
            answer.ending = ending(&finish_reason);
            self.last.push(whole(json!({})));
            queue.extend(says_more.then(|| Queued::Plain(unnamed(self.chunk(delta)))));
        } else if says_more {
            queue.push_back(Queued::Plain(Frame { name, data: whole(delta) }));
        } else {
            answer.write(TEXT, text, Some(Frame { name, data: whole(delta) }), queue);
            return Progress::More;
        }
        answer.write(TEXT, text, Some(unnamed(self.chunk(json!({})))), queue);
        Progress::More
    }

    fn may_end(&self) -> bool {
        !self.last.is_empty() && self.calls.is_empty()
    }

    fn set_text(&self, frame: &mut Frame, text: &str) {
        frame.data.pointer_mut("/choices/0/delta").into_iter().for_each(|delta| set(delta, "content", text));
    }

    fn call(&mut self, call: &Value) -> Vec<Frame> {
        let mut call = call.clone();
        let delta = if is_old(&call) {
            json!({ "function_call": call })
        } else {
            set(&mut call, "index", self.released);
            self.released += 1;
            json!({ "tool_calls": [call] })
        };
        vec![unnamed(self.chunk(delta))]
    }

    fn notice(&mut self, answer: &Answer) -> Vec<Frame> {
        vec![unnamed(self.chunk(json!({ "content": appended_notice(answer) })))]
    }

    fn close(&mut self, answer: &Answer) -> Vec<Frame> {
        let choices = self.last.iter_mut().filter_map(|chunk| chunk.pointer_mut("/choices/0"));
        choices.for_each(|choice| set_finish_reason(choice, answer));
        self.last.drain(..).chain([DONE.into()]).map(unnamed).collect()
    }

    fn error(&self, message: &str) -> Frame {
        unnamed(json!({ "error": { "message": message, "type": "server_error", "code": "upstream_error" } }))
    }
}

impl Chunks {
    fn chunk(&self, delta: Value) -> Value {
        let mut chunk = if self.envelope.is_object() { self.envelope.clone() } else { json!({}) };
        set(&mut chunk, "choices", json!([{ "index": 0, "delta": delta, "finish_reason": null }]));
        chunk
    }

    fn collect_calls(&mut self, delta: &mut Value) {
        let (mut pieces, old_piece) = (remove(delta, "tool_calls"), remove(delta, "function_call"));
        let numbered = each(pieces.as_mut()).map(|piece| {
            (Some(remove(piece, "index").and_then(|index| index.as_u64()).unwrap_or_default()), piece.take())
        });
        for (index, piece) in numbered.chain(old_piece.map(|piece| (None, piece))) {
            // Some servers give every call the same index, and tell them apart by their ids alone.
            let is_same = |call: &&mut Value| {
                let (known, new) = (word(call, "id"), word(&piece, "id"));
                known.is_empty() || new.is_empty() || known == new
            };
            match self.places.get(&index).and_then(|place| self.calls.get_mut(*place)).filter(is_same) {
                Some(call) => merge(call, piece),
                None => {
                    self.places.insert(index, self.calls.len());
                    self.calls.push(piece);
                }
            }
        }
    }
}

/// Adds a piece to a call. Arguments and names grow, though some servers repeat the name in each piece.
fn merge(call: &mut Value, piece: Value) {
    let (Value::Object(known), Value::Object(piece)) = (call, piece) else { return };
    for (key, new) in piece {
        let grows = matches!(&*key, "arguments" | "input");
        let is_name = key == "name";
        match (known.entry(key).or_insert(Value::Null), new) {
            (Value::String(old), Value::String(new)) if grows || is_name && *old != new => old.push_str(&new),
            (old @ Value::Object(_), new) => merge(old, new),
            (old, new) if old.is_null() || *old == "" => *old = new,
            _ => {}
        }
    }
}

/// Whether this is a `function_call`, from before calls had ids.
fn is_old(call: &Value) -> bool {
    call.get("name").is_some() && !["id", "function", "custom"].iter().any(|key| is_set(call, key))
}

fn old_id(name: &str) -> String {
    format!("fn:{name}")
}

/// Some servers give calls no id, and a result could then not be matched to its call.
fn with_id(mut call: Value) -> Value {
    if word(&call, "id").is_empty() {
        set(&mut call, "id", own_id("call_").get(..40).unwrap_or_default());
    }
    call
}

/// A search at the provider shows only in the citations.
fn searched(message: &Value) -> Option<Part> {
    let citations = message.get("annotations").filter(|citations| citations.get(0).is_some())?;
    Some(Part::Hosted { id: String::new(), result: Some(("web_search".into(), citations.clone())) })
}

fn ending(finish_reason: &str) -> Ending {
    match finish_reason {
        "tool_calls" | "function_call" => Ending::ForCalls,
        "stop" => Ending::Stopped,
        other => Ending::Other(other.to_owned()),
    }
}

fn set_finish_reason(choice: &mut Value, answer: &Answer) {
    if answer.ending == Ending::ForCalls && !answer.has_calls() {
        set(choice, "finish_reason", "stop");
    }
}

fn appended_notice(answer: &Answer) -> String {
    let is_apart = !answer.text(TEXT).is_empty() && !answer.notice.is_empty();
    format!("{}{}", if is_apart { "\n\n" } else { "" }, answer.notice)
}

fn unnamed(data: Value) -> Frame {
    Frame { name: None, data }
}
