//! One request for structured output, in each API's own form.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use serde_json::{Value, json};
use toolbooth_engine::judge::{Api, Judge, Prompt};

use super::http::Http;

/// Why there is no answer to use.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Failure {
    /// Worth asking once more.
    #[error("{0}")]
    Invalid(String),
    /// The model would not answer. Asking again is not ours to do.
    #[error("{0}")]
    Declined(String),
    #[error("{0}")]
    Unavailable(String),
}

#[derive(Default)]
pub(super) struct Reply {
    pub(super) text: String,
    pub(super) failure: Option<Failure>,
    pub(super) model: Option<String>,
    pub(super) input_tokens: Option<u64>,
    pub(super) output_tokens: Option<u64>,
}

pub(super) struct Client {
    /// Made on first use, since many short-lived processes never ask the judge.
    http: LazyLock<Http>,
    refuses_temperature: AtomicBool,
}

impl Client {
    pub(super) fn new() -> Self {
        Self { http: LazyLock::new(Http::new), refuses_temperature: AtomicBool::new(false) }
    }

    /// The judge's time-out runs from `started`.
    pub(super) fn complete(&self, judge: &Judge, prompt: &Prompt, user: &str, started: Instant) -> Reply {
        let post = |temperature| {
            self.http.post(judge, &request(judge, prompt, user, temperature).to_string(), started)
        };
        let guess =
            (accepts_temperature(judge) && !self.refuses_temperature.load(Ordering::Relaxed)).then_some(0.0);
        let mut response = post(judge.temperature.or(guess));
        let blames_guess = |(status, body): &(u16, String)| *status == 400 && body.contains("temperature");
        if judge.temperature.is_none() && guess.is_some() && response.as_ref().is_ok_and(blames_guess) {
            self.refuses_temperature.store(true, Ordering::Relaxed);
            response = post(None);
        }
        let (cause, text) = match response {
            Ok((200, body)) => match serde_json::from_str(&body).ok().and_then(|body| read(judge.api, &body))
            {
                Some(reply) => return reply,
                None => (format!("its server's response is not in the form of `{}`", judge.api), body),
            },
            // The body can quote the request, so it goes to the record alone.
            Ok((status, body)) => (format!("its server answered with status {status}"), body),
            Err(cause) => (cause, String::new()),
        };
        Reply { text, failure: Some(Failure::Unavailable(cause)), ..Reply::default() }
    }
}

/// Anthropic's current models and OpenAI's reasoning models refuse a temperature. Local servers take one.
fn accepts_temperature(judge: &Judge) -> bool {
    let model = judge.model.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let reasons =
        matches!(model.as_bytes(), [b'o', b'1'..=b'9', ..] | [b'g', b'p', b't', b'-', b'5'..=b'9', ..]);
    judge.api == Api::OpenAi && !reasons && !model.contains("claude")
}

fn request(
    judge: &Judge,
    Prompt { system, schema, .. }: &Prompt,
    user: &str,
    temperature: Option<f64>,
) -> Value {
    let (model, user) = (&judge.model, json!({ "role": "user", "content": user }));
    let mut request = match judge.api {
        Api::OpenAi => json!({
            "model": model,
            "messages": [{ "role": "system", "content": system }, user],
            "response_format": { "type": "json_schema", "json_schema": { "name": "answer", "strict": true, "schema": schema } },
            "max_completion_tokens": judge.max_tokens,
        }),
        Api::OpenAiResponses => json!({
            "model": model,
            "instructions": system,
            "input": [user],
            "text": { "format": { "type": "json_schema", "name": "answer", "strict": true, "schema": schema } },
            "max_output_tokens": judge.max_tokens,
            "store": false,
        }),
        Api::Anthropic => json!({
            "model": model,
            "system": system,
            "messages": [user],
            "output_config": { "format": { "type": "json_schema", "schema": schema } },
            "max_tokens": judge.max_tokens,
        }),
    };
    request
        .as_object_mut()
        .into_iter()
        .for_each(|members| members.extend(temperature.map(|value| ("temperature".into(), value.into()))));
    request
}

/// Thinking and reasoning blocks are passed over.
fn read(api: Api, response: &Value) -> Option<Reply> {
    let text_at = |pointer| response.pointer(pointer).and_then(Value::as_str);
    let of_type = |block: &&Value, kind: &str| block.get("type").is_some_and(|found| found == kind);
    let joined = |blocks: &[&Value], kind| {
        blocks
            .iter()
            .filter(|block| of_type(block, kind))
            .filter_map(|block| block.get("text")?.as_str())
            .collect()
    };
    let (text, is_refusal, is_complete): (String, _, _) = match api {
        Api::OpenAi => {
            let (message, finish) =
                (response.pointer("/choices/0/message")?, text_at("/choices/0/finish_reason"));
            let is_refusal =
                message.get("refusal").and_then(Value::as_str).is_some_and(|refusal| !refusal.is_empty());
            (
                text_at("/choices/0/message/content").unwrap_or_default().to_owned(),
                is_refusal || finish == Some("content_filter"),
                finish != Some("length"),
            )
        }
        Api::OpenAiResponses => {
            let items = response
                .get("output")?
                .as_array()
                .filter(|_| matches!(text_at("/status"), None | Some("completed" | "incomplete")))?;
            let blocks: Vec<&Value> = items
                .iter()
                .filter(|item| {
                    of_type(item, "message") && item.get("phase").is_none_or(|phase| phase != "commentary")
                })
                .filter_map(|item| item.get("content")?.as_array())
                .flatten()
                .collect();
            let is_refusal = blocks.iter().any(|block| of_type(block, "refusal"))
                || text_at("/incomplete_details/reason") == Some("content_filter");
            (joined(&blocks, "output_text"), is_refusal, text_at("/status") != Some("incomplete"))
        }
        Api::Anthropic => {
            let (blocks, stop) =
                (response.get("content")?.as_array()?.iter().collect::<Vec<_>>(), text_at("/stop_reason"));
            (joined(&blocks, "text"), stop == Some("refusal"), matches!(stop, None | Some("end_turn")))
        }
    };
    let failure = match (is_refusal, is_complete) {
        (true, _) => Some(Failure::Declined("the model declined to answer".into())),
        (false, false) => Some(Failure::Invalid("it was cut off, or stopped short of the schema".into())),
        (false, true) => None,
    };
    let tokens = |keys: &[&str]| {
        keys.iter().filter_map(|key| response.get("usage")?.get(key)?.as_u64()).reduce(u64::saturating_add)
    };
    Some(Reply {
        text,
        failure,
        model: text_at("/model").map(str::to_owned),
        // Anthropic counts what its cache held apart.
        input_tokens: tokens(&[
            "input_tokens",
            "prompt_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
        ]),
        output_tokens: tokens(&["output_tokens", "completion_tokens"]),
    })
}
