//! However a stream is cut into chunks, the client gets the text and the calls of the unstreamed answer.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use toolbooth::{Body, Booth, Event, Reply, Store, reply};

use super::answer::Judged;
use super::dialect::{Chat, Dialect, Messages, Part, Responses};
use super::relay::Relay;
use super::request::{Asking, Exchange, Guard};
use crate::serve::sse;

const POLICY: &str = "
tools:
  get_customer: { effect: read, access_level: pii, subject: result.id, trusted: true }
  refund: { targets: [] }
  wipe: {}
rules:
  - { id: small, action: allow, tools: [refund], when: arguments.amount <= 100 }
  - { id: never, action: deny, tools: [wipe] }
";
const WORDS: [&str; 14] = [
    "Certainly",
    " ",
    ", ",
    "\n",
    "Zoë Okafor",
    "ZOË  OKAFOR",
    "Zoë",
    "Okafors",
    "zoe@mail.example",
    "+44 20 7946 0958",
    "+44 20",
    "李小龙",
    "Ben Lindqvist",
    "🙂",
];
const CALLS: [(&str, &str); 6] = [
    ("refund", r#"{"amount": 20.50, "note": "naïve \"x\""}"#),
    ("refund", r#"{"amount": 500}"#),
    ("refund", r#"{"amount": 5, "_justification": "The user asked for it."}"#),
    ("refund", "[5]"),
    ("wipe", "{}"),
    ("made_up", "{}"),
];

#[derive(Clone, Copy, Debug)]
enum Api {
    Chat,
    Responses,
    Messages,
}

#[derive(Clone, Debug)]
struct Script {
    texts: Vec<String>,
    calls: Vec<(&'static str, &'static str)>,
    is_cut_off: bool,
    /// How many characters each delta has.
    step: usize,
}

/// What a client makes of an answer.
#[derive(Debug, Default, PartialEq)]
struct Got {
    text: String,
    calls: Vec<(String, Value)>,
}

impl Api {
    fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Chat => &Chat,
            Self::Responses => &Responses,
            Self::Messages => &Messages,
        }
    }

    /// The provider's answer, whole and as events.
    fn write(self, script: &Script) -> (Value, Vec<Value>) {
        let pieces = |text: &str| -> Vec<String> {
            text.chars().collect::<Vec<_>>().chunks(script.step).map(String::from_iter).collect()
        };
        let reason = |cut_off, for_calls, other| match () {
            () if script.is_cut_off => cut_off,
            () if script.calls.is_empty() => other,
            () => for_calls,
        };
        let calls =
            script.calls.iter().zip(0..).map(|((name, text), n)| (n, format!("call_{n}"), name, text));
        let (mut events, mut items) = (Vec::new(), Vec::new());
        match self {
            Self::Chat => {
                let chunk = |delta: Value| json!({ "id": "c", "choices": [{ "index": 0, "delta": delta }] });
                let (text, reason) = (script.texts.concat(), reason("length", "tool_calls", "stop"));
                events.extend(pieces(&text).iter().map(|piece| chunk(json!({ "content": piece }))));
                for (index, id, name, text) in calls {
                    let piece = |function: Value| {
                        chunk(json!({ "tool_calls": [{ "index": index, "id": id, "function": function }] }))
                    };
                    events.push(piece(json!({ "name": name })));
                    events.extend(pieces(text).iter().map(|text| piece(json!({ "arguments": text }))));
                    items.push(json!({ "id": id, "function": { "name": name, "arguments": text } }));
                }
                events.extend([
                    json!({ "choices": [{ "index": 0, "finish_reason": reason }] }),
                    "[DONE]".into(),
                ]);
                let message = json!({ "content": text, "tool_calls": items });
                (json!({ "choices": [{ "message": message, "finish_reason": reason }] }), events)
            }
            Self::Messages => {
                let reason = reason("max_tokens", "tool_use", "end_turn");
                events.push(json!({ "type": "message_start", "message": { "content": [] } }));
                let mut block = |begun: Value, whole: Value, key: &str, text: &str| {
                    let index = items.len();
                    events.push(
                        json!({ "type": "content_block_start", "index": index, "content_block": begun }),
                    );
                    let delta = |piece| json!({ "type": "content_block_delta", "index": index, "delta": { key: piece } });
                    events.extend(pieces(text).into_iter().map(delta));
                    events.push(json!({ "type": "content_block_stop", "index": index }));
                    items.push(whole);
                };
                for text in &script.texts {
                    block(
                        json!({ "type": "text", "text": "" }),
                        json!({ "type": "text", "text": text }),
                        "text",
                        text,
                    );
                }
                for (_, id, name, text) in calls {
                    let call =
                        |input: Value| json!({ "type": "tool_use", "id": id, "name": name, "input": input });
                    block(call(json!({})), call(text.parse().unwrap()), "partial_json", text);
                }
                events.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason } }));
                events.push(json!({ "type": "message_stop" }));
                (json!({ "content": items, "stop_reason": reason }), events)
            }
            Self::Responses => {
                let status = reason("incomplete", "completed", "completed");
                let mut item = |begun: Value, whole: Value, kind: &str, text: &str| {
                    let index = items.len();
                    events.push(
                        json!({ "type": "response.output_item.added", "output_index": index, "item": begun }),
                    );
                    let delta = |piece| json!({ "type": format!("response.{kind}.delta"), "output_index": index, "delta": piece });
                    events.extend(pieces(text).into_iter().map(delta));
                    events.push(json!({ "type": format!("response.{kind}.done"), "output_index": index, "text": text }));
                    events.push(
                        json!({ "type": "response.output_item.done", "output_index": index, "item": whole }),
                    );
                    items.push(whole);
                };
                for (text, n) in script.texts.iter().zip(0..) {
                    let message = |content: Value| json!({ "type": "message", "id": format!("m{n}"), "content": content });
                    item(message(json!([])), message(json!([{ "text": text }])), "output_text", text);
                }
                for (_, id, name, text) in calls {
                    let call = |text: &str| json!({ "type": "function_call", "call_id": id, "name": name, "arguments": text });
                    item(call(""), call(text), "function_call_arguments", text);
                }
                let whole = json!({ "status": status, "output": items });
                events.push(json!({ "type": format!("response.{status}"), "response": whole }));
                (whole, events)
            }
        }
    }

    fn read_whole(self, mut whole: Value) -> Got {
        let mut got = Got::default();
        for part in self.dialect().take(&mut whole).unwrap().parts {
            match part {
                Part::Text(text) => got.text += &text,
                Part::Call(mut call) => {
                    let call = self.dialect().call(&mut call);
                    got.calls.push((call.tool, call.arguments.read().unwrap()));
                }
                Part::Dropped | Part::Hosted { .. } => {}
            }
        }
        got
    }

    /// Goes by the deltas alone.
    fn read_events(self, events: &[Value]) -> Got {
        let (text, name, arguments) = match self {
            Self::Chat => (
                "/choices/0/delta/content",
                "/choices/0/delta/tool_calls/0/function/name",
                "/choices/0/delta/tool_calls/0/function/arguments",
            ),
            Self::Messages => ("/delta/text", "/content_block/name", "/delta/partial_json"),
            Self::Responses => ("/delta", "/item/name", "/delta"),
        };
        let (mut got, mut tool) = (Got::default(), None);
        for event in events.iter().filter(|event| event["type"] != "response.output_item.done") {
            let at = |pointer| event.pointer(pointer).and_then(Value::as_str);
            tool = tool.or(at(name));
            match (tool, at(arguments)) {
                (Some(_), Some(text)) => {
                    got.calls.push((tool.take().unwrap().to_owned(), text.parse().unwrap()))
                }
                _ => got.text += at(text).unwrap_or_default(),
            }
        }
        got
    }
}

fn booth(is_restricted: bool) -> Arc<Booth> {
    let booth = Booth::new(POLICY.parse().unwrap(), Store::in_memory());
    let customers = json!([
        { "id": "c7", "name": "Zoë Okafor", "alias": "李小龙", "email": "zoe@mail.example", "phone": "+44 20 7946 0958" },
        { "id": "c8", "name": "Ben Lindqvist" },
    ]);
    if is_restricted {
        let result =
            json!({ "type": "result", "session": "s", "tool": "get_customer", "content": customers });
        assert!(booth.check(result.try_into().unwrap()).is_approved());
    }
    Arc::new(booth)
}

fn exchange(api: Api, booth: &Arc<Booth>) -> Exchange {
    let caller = Event { session: Some("s".into()), ..Event::new(Body::Reply(Reply::default())) };
    let turns = json!([{ "role": "user", "content": "Please refund them." }]);
    let asking = Asking { dialect: api.dialect(), booth, caller, is_answered: true };
    Guard::default().request(asking, &mut json!({ "messages": turns, "input": turns })).unwrap().0
}

/// The events that the client gets of these chunks.
fn relayed(exchange: Exchange, chunks: Vec<Bytes>) -> Vec<Value> {
    let mut relay = Relay::new(exchange.dialect.framing(), exchange.exposure.is_restricted);
    let events = sse::read(stream::iter(chunks).map(Ok::<_, std::io::Error>), 1 << 20);
    let mut out = Vec::new();
    for event in events.collect::<Vec<_>>().now_or_never().unwrap() {
        relay.read(event.unwrap());
        let look = |text: String| {
            exchange
                .booth
                .store()
                .peek(&exchange.owner.key(), |snapshot| reply::clear(snapshot, &text, false))
        };
        out.extend(relay.release(relay.uncleared().map(|text| look(text).unwrap())));
    }
    relay.stop();
    let answer = Judged::new(exchange, relay.take_answer()).finish();
    out.extend(relay.finish(Some(&answer)));
    out.into_iter().filter_map(|event| event.data?.parse().ok()).collect()
}

fn wire(events: &[Value], line_end: &str) -> Bytes {
    let data = |event: &Value| event.as_str().map_or_else(|| event.to_string(), str::to_owned);
    events.iter().map(|event| format!("data: {}{line_end}{line_end}", data(event))).collect::<String>().into()
}

fn scripts() -> impl Strategy<Value = (Api, Script)> {
    let text = prop::collection::vec(select(&WORDS[..]), 1..9).prop_map(|words| words.concat());
    let calls = prop::collection::vec(select(&CALLS[..]), 0..4);
    let script = (prop::collection::vec(text, 0..3), calls, prop::bool::weighted(0.1), 1..12_usize)
        .prop_map(|(texts, calls, is_cut_off, step)| Script { texts, calls, is_cut_off, step });
    (select(vec![Api::Chat, Api::Responses, Api::Messages]), script)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_stream_cut_at_any_bytes_gives_what_the_whole_answer_gives(
        (api, script) in scripts(),
        is_restricted in prop::bool::weighted(0.8),
        line_end in select(vec!["\n", "\r\n"]),
        cuts in prop::collection::vec(any::<Index>(), 0..200),
    ) {
        let (booth, (mut whole, events)) = (booth(is_restricted), api.write(&script));
        let answer = Judged::new(exchange(api, &booth), api.dialect().take(&mut whole).unwrap()).finish();
        api.dialect().put_back(&mut whole, &answer);
        let expected = api.read_whole(whole);
        let passing = script.calls.iter().filter(|call| !script.is_cut_off && [CALLS[0], CALLS[2]].contains(call));
        prop_assert_eq!(expected.calls.len(), passing.count());

        let bytes = wire(&events, line_end);
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(bytes.len())).chain([0, bytes.len()]).collect();
        cuts.sort_unstable();
        let chunks = cuts.windows(2).map(|ends| bytes.slice(ends[0]..ends[1])).collect();
        let events = relayed(exchange(api, &booth), chunks);
        // The notice names the verdict on each call that is not released.
        prop_assert_eq!(&api.read_events(&events), &expected);
        if let Api::Responses = api {
            prop_assert_eq!(&api.read_whole(events.last().unwrap()["response"].clone()), &expected);
        }
        for value in ["20 7946", "zoe@", "Lindqvist"].into_iter().filter(|value| !expected.text.contains(value)) {
            prop_assert!(!events.iter().any(|event| event.to_string().contains(value)));
        }
    }

    #[test]
    fn a_stream_that_dies_at_any_byte_releases_no_call((api, script) in scripts(), end in any::<Index>()) {
        let bytes = wire(&api.write(&script).1, "\n");
        let events = relayed(exchange(api, &booth(true)), vec![bytes.slice(..end.index(bytes.len() - 2))]);
        prop_assert_eq!(api.read_events(&events).calls, []);
        prop_assert!(script.calls.is_empty() || events.last().unwrap().get("error").is_some());
    }
}
