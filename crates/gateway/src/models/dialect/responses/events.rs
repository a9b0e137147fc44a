//! The events of a streamed response. They repeat each text and call up to four times, and every copy that the
//! client gets is made from the one that was judged.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde_json::{Value, json};

use super::super::{
    Answer, Frame, Framing, Part, Progress, Queued, each, is_set, remove, set, take_text, text_of, word,
};
use super::{Item, hosted, note_ending, own_message, texts};

const ADDED: &str = "response.output_item.added";
const DONE: &str = "response.output_item.done";
/// The `output_index` of the items that we write, until they are numbered.
const OURS: usize = usize::MAX;

/// In a queued event, `output_index` is a position in `items`.
#[derive(Default)]
pub(super) struct Events {
    items: Vec<Tracked>,
    by_index: HashMap<u64, usize>,
    by_id: HashMap<String, usize>,
    /// The client's `output_index`, by the position.
    numbers: HashMap<u64, usize>,
    /// The items that the client has been given, in order: a position, or one of our own.
    output: Vec<Result<usize, Value>>,
    sequence: u64,
    last: Option<Frame>,
}

struct Tracked {
    kind: Item,
    /// Its latest copy.
    item: Value,
    is_done: bool,
    /// The parts of the answer: a message's by `content_index`, and else one.
    parts: BTreeMap<u64, usize>,
}

impl Framing for Events {
    fn read(&mut self, mut frame: Frame, answer: &mut Answer, queue: &mut VecDeque<Queued>) -> Progress {
        let kind = frame.kind();
        if kind == "error" || is_set(&frame.data, "error") && !is_set(&frame.data, "output_index") {
            return Progress::Broken(frame);
        }
        if let Some(response) = frame.data.get_mut("response") {
            remove(response, "output_text");
            let mut output = response.get_mut("output").map(Value::take).filter(Value::is_array);
            set(response, "output", json!([]));
            match &*kind {
                "response.failed" => return Progress::Broken(frame),
                "response.completed" | "response.incomplete" => {
                    note_ending(response, answer);
                    each(output.as_mut())
                        .zip(0..)
                        .for_each(|(item, at)| self.settle(item.take(), at, answer, queue));
                    self.last = Some(frame);
                    return Progress::Whole;
                }
                _ => queue.push_back(Queued::Plain(frame)),
            }
        } else if frame.data.get("item").is_some() {
            self.read_item(frame, kind == DONE, answer, queue);
        } else if let Some(position) = self.position(&frame.data, word(&frame.data, "item_id")) {
            self.read_piece(position, frame, answer, queue);
        } else if is_set(&frame.data, "output_index") || is_set(&frame.data, "item_id") {
            return Progress::Broken(
                self.error("the model's stream goes on with an item that it did not begin"),
            );
        } else if frame.data.is_object() {
            queue.push_back(Queued::Plain(frame));
        }
        Progress::More
    }

    fn set_text(&self, frame: &mut Frame, text: &str) {
        set(&mut frame.data, "delta", text);
    }

    fn finish(&mut self, frame: &mut Frame, sent: &[String]) {
        let is_added = frame.kind() == ADDED;
        let is_copy = frame.kind().ends_with(".done");
        let data = &mut frame.data;
        set(data, "sequence_number", self.sequence);
        self.sequence += 1;
        let Some(position) = data.get("output_index").and_then(Value::as_u64) else { return };
        let tracked = usize::try_from(position).ok().and_then(|at| Some((at, self.items.get(at)?)));
        if is_added || !self.numbers.contains_key(&position) {
            self.numbers.insert(position, self.output.len());
            self.output.push(tracked.map(|(at, _)| at).ok_or(Value::Null));
        }
        let number = self.numbers.get(&position).copied().unwrap_or_default();
        set(data, "output_index", number);
        let Some((_, tracked)) = tracked else {
            self.output
                .get_mut(number)
                .zip(data.get("item"))
                .into_iter()
                .for_each(|(own, item)| *own = Err(item.clone()));
            return;
        };
        if tracked.kind == Item::Message && is_copy {
            let text = |part: usize| sent.get(part).map_or("", String::as_str);
            let block = data.get("content_index").and_then(Value::as_u64).unwrap_or_default();
            if let Some(item) = data.get_mut("item") {
                tracked.fill(item, text);
            } else if let Some((place, part)) = copied_text(data).zip(tracked.parts.get(&block)) {
                *place = text(*part).into();
            }
        }
    }

    fn call(&mut self, call: &Value) -> Vec<Frame> {
        let (key, event) = match word(call, "type") {
            "function_call" => ("arguments", "response.function_call_arguments"),
            "custom_tool_call" => ("input", "response.custom_tool_call_input"),
            _ => return own_item(call.clone(), Vec::new(), call),
        };
        let mut begun = call.clone();
        set(&mut begun, key, "");
        let pieces = vec![
            json!({ "type": format!("{event}.delta"), "delta": call.get(key) }),
            json!({ "type": format!("{event}.done"), "name": call.get("name"), key: call.get(key) }),
        ];
        own_item(begun, pieces, call)
    }

    fn notice(&mut self, answer: &Answer) -> Vec<Frame> {
        let (message, text) = (own_message(&answer.notice), &answer.notice);
        let mut begun = message.clone();
        set(&mut begun, "content", json!([]));
        let block = |text: &str| json!({ "type": "output_text", "text": text, "annotations": [] });
        let pieces = vec![
            json!({ "type": "response.content_part.added", "content_index": 0, "part": block("") }),
            json!({ "type": "response.output_text.delta", "content_index": 0, "delta": text, "logprobs": [] }),
            json!({ "type": "response.output_text.done", "content_index": 0, "text": text, "logprobs": [] }),
            json!({ "type": "response.content_part.done", "content_index": 0, "part": block(text) }),
        ];
        own_item(begun, pieces, &message)
    }

    fn close(&mut self, answer: &Answer) -> Vec<Frame> {
        let judged = |given: Result<usize, Value>| match given {
            Ok(position) => self.items.get(position).map(|tracked| {
                let mut item = tracked.item.clone();
                tracked.fill(&mut item, |part| answer.text(part));
                item
            }),
            Err(own) => Some(own),
        };
        let output: Vec<Value> = std::mem::take(&mut self.output).into_iter().filter_map(judged).collect();
        if let Some(response) = self.last.as_mut().and_then(|frame| frame.data.get_mut("response")) {
            set(response, "output", output);
        }
        self.last.take().into_iter().collect()
    }

    fn error(&self, message: &str) -> Frame {
        // The API's event has these at its top; the SDKs raise only for the member `error`.
        let error = json!({ "type": "server_error", "code": "server_error", "message": message });
        Frame::typed(
            json!({ "type": "error", "code": "server_error", "message": message, "param": null, "error": error }),
        )
    }
}

impl Events {
    /// Some servers leave `output_index` out.
    fn position(&self, event: &Value, id: &str) -> Option<usize> {
        match event.get("output_index").and_then(Value::as_u64) {
            Some(index) => self.by_index.get(&index).copied(),
            None => self.by_id.get(id).copied(),
        }
    }

    fn read_item(
        &mut self,
        mut frame: Frame,
        is_done: bool,
        answer: &mut Answer,
        queue: &mut VecDeque<Queued>,
    ) {
        let Some(mut item) = frame.data.get("item").filter(|item| item.is_object()).cloned() else { return };
        let kind = Item::of(&item);
        let known =
            ids(&item).find_map(|id| self.position(&frame.data, id)).or(self.position(&frame.data, ""));
        // An item that changes its sort is a new one, so that a call cannot arrive as the end of a message.
        let known = known.filter(|at| self.items.get(*at).is_some_and(|tracked| tracked.kind == kind));
        let position = known.unwrap_or_else(|| {
            let part = matches!(kind, Item::Call | Item::Hosted).then(|| answer.push(Part::Dropped));
            queue.extend(part.filter(|_| kind == Item::Call).map(Queued::Call));
            let parts = part.into_iter().map(|part| (0, part)).collect();
            self.items.push(Tracked { kind, item: Value::Null, is_done, parts });
            self.items.len() - 1
        });
        self.by_index.extend(frame.data.get("output_index").and_then(Value::as_u64).map(|at| (at, position)));
        self.by_id.extend(ids(&item).map(|id| (id.to_owned(), position)));
        set(&mut frame.data, "output_index", position);
        let Some(tracked) = self.items.get_mut(position) else { return };
        if kind == Item::Message {
            frame.data.get_mut("item").into_iter().flat_map(texts).for_each(|(_, text)| *text = "".into());
        } else if kind == Item::Call && !is_done {
            set(&mut item, "status", "in_progress");
        }
        tracked.update(item, is_done, answer, queue);
        queue.extend((kind != Item::Call).then_some(Queued::Plain(frame)));
    }

    fn read_piece(
        &mut self,
        position: usize,
        mut frame: Frame,
        answer: &mut Answer,
        queue: &mut VecDeque<Queued>,
    ) {
        let Some(tracked) = self.items.get_mut(position).filter(|tracked| tracked.kind != Item::Call) else {
            return;
        };
        set(&mut frame.data, "output_index", position);
        let block = frame.data.get("content_index").and_then(Value::as_u64).unwrap_or_default();
        if tracked.kind == Item::Message {
            // Some servers leave this out too, and the SDKs then fail.
            set(&mut frame.data, "content_index", block);
        }
        if tracked.kind == Item::Message && frame.kind() == "response.output_text.delta" {
            let part = tracked.part(block, answer);
            return answer.write(part, take_text(frame.data.get_mut("delta")), Some(frame), queue);
        }
        if let Some(copy) = copied_text(&mut frame.data).filter(|_| tracked.kind == Item::Message) {
            tracked.catch_up(block, &take_text(Some(copy)), answer, queue);
        }
        queue.push_back(Queued::Plain(frame));
    }

    /// Takes the last event's copy of an item, which may be its only one.
    fn settle(&mut self, item: Value, index: u64, answer: &mut Answer, queue: &mut VecDeque<Queued>) {
        let known = match ids(&item).next() {
            Some(_) => ids(&item).find_map(|id| self.by_id.get(id)),
            None => self.by_index.get(&index),
        };
        let tracked =
            known.and_then(|at| self.items.get_mut(*at)).filter(|each| each.kind == Item::of(&item));
        match tracked {
            Some(tracked) if tracked.is_done => tracked.update(item, true, answer, queue),
            tracked => {
                let kinds = if tracked.is_some() { &[DONE][..] } else { &[ADDED, DONE] };
                // It is found by its id, or else gets an index that no other has.
                let index =
                    ids(&item).next().is_none().then_some(if tracked.is_some() { index } else { !index });
                for kind in kinds {
                    let frame = Frame::typed(json!({ "type": kind, "output_index": index, "item": item }));
                    self.read_item(frame, *kind == DONE, answer, queue);
                }
            }
        }
    }
}

impl Tracked {
    fn update(&mut self, mut item: Value, is_done: bool, answer: &mut Answer, queue: &mut VecDeque<Queued>) {
        let place = self.parts.get(&0).and_then(|part| answer.parts.get_mut(*part));
        match (self.kind, place) {
            (Item::Call, Some(place)) => *place = Part::Call(item.take()),
            (Item::Hosted, Some(place)) => *place = hosted(&item),
            (Item::Message, _) => {
                for (block, text) in texts(&mut item) {
                    self.catch_up(block, &take_text(Some(text)), answer, queue);
                }
            }
            _ => {}
        }
        (self.item, self.is_done) = (item, is_done);
    }

    fn part(&mut self, block: u64, answer: &mut Answer) -> usize {
        *self.parts.entry(block).or_insert_with(|| answer.push(Part::Text(String::new())))
    }

    /// Takes from a copy of a text what no delta has brought.
    fn catch_up(&mut self, block: u64, copy: &str, answer: &mut Answer, queue: &mut VecDeque<Queued>) {
        let part = self.part(block, answer);
        let more = copy.strip_prefix(answer.text(part)).unwrap_or_default().to_owned();
        answer.write(part, more, None, queue);
    }

    fn fill<'t>(&self, item: &mut Value, text: impl Fn(usize) -> &'t str) {
        for (block, place) in texts(item).filter(|_| self.kind == Item::Message) {
            *place = self.parts.get(&block).map_or("", |part| text(*part)).into();
        }
    }
}

fn ids(item: &Value) -> impl Iterator<Item = &str> {
    [word(item, "call_id"), word(item, "id")].into_iter().filter(|id| !id.is_empty())
}

/// Where an event about one block of a message repeats its text.
fn copied_text(event: &mut Value) -> Option<&mut Value> {
    if is_set(event, "part") { text_of(event.get_mut("part")?) } else { text_of(event) }
}

fn own_item(mut begun: Value, mut pieces: Vec<Value>, whole: &Value) -> Vec<Frame> {
    begun.get_mut("status").into_iter().for_each(|status| *status = "in_progress".into());
    pieces.iter_mut().for_each(|piece| set(piece, "item_id", ids(whole).last()));
    pieces.insert(0, json!({ "type": ADDED, "item": begun }));
    pieces.push(json!({ "type": DONE, "item": whole }));
    pieces.iter_mut().for_each(|event| set(event, "output_index", OURS));
    pieces.into_iter().map(Frame::typed).collect()
}
