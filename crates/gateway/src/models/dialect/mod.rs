//! What differs between the model APIs: where a request keeps its turns and tools, and how an answer is framed.
//! A dialect judges nothing.

mod chat;
mod fields;
mod messages;
mod responses;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbooth::json::{self, Object};

pub(super) use chat::Chat;
use fields::{each, is_set, is_text, members, owned, remove, set, take_text, text_of, word};
pub(super) use messages::Messages;
pub(super) use responses::Responses;

/// One model API.
pub(super) trait Dialect: Sync {
    /// Finds the parts of a request. The error says why it cannot be guarded.
    fn request<'a>(&self, body: &'a mut Value) -> Result<Request<'a>, String>;

    /// Reads a call, as [`Part::Call`] holds it.
    fn call<'a>(&self, call: &'a mut Value) -> Call<'a>;

    /// Takes the parts out of an unstreamed answer, if it is one.
    fn take(&self, whole: &mut Value) -> Option<Answer>;

    /// Puts them back once they are judged.
    fn put_back(&self, whole: &mut Value, answer: &Answer);

    /// A reader and writer for one streamed answer.
    fn framing(&self) -> Box<dyn Framing>;

    /// An answer that says nothing, whole and as a stream. Our own answers are a notice added to it.
    fn silence(&self, model: &Value) -> (Value, Vec<Frame>);

    /// The type of a block of text in a tool's result.
    fn text_type(&self) -> &'static str {
        "text"
    }

    /// Makes a request go on from a stored answer, as the provider knows that.
    fn continue_from(&self, _body: &mut Value, _stored: &Stored) {}

    /// What the provider lacks of an answer of our own to this request, if it stores answers at all.
    fn unsent(&self, _body: &Value, _notice: &str) -> Option<Stored> {
        None
    }

    /// What a provider that stores its answers must be told of a call that was not released.
    fn stand_in(&self, _call: &Value, _notice: &str) -> Option<Value> {
        None
    }
}

/// Reads the events of one stream, and writes those that the client gets.
pub(super) trait Framing: Send {
    /// Adds an event to the answer, and queues what is to be passed on.
    fn read(&mut self, frame: Frame, answer: &mut Answer, queue: &mut VecDeque<Queued>) -> Progress;

    /// Whether a stream that ends here, without its last event, is whole all the same.
    fn may_end(&self) -> bool {
        false
    }

    /// Puts `text` in the event of a [`Queued::Text`].
    fn set_text(&self, frame: &mut Frame, text: &str);

    /// Numbers an event as it leaves, and makes its copies of texts agree with those `sent`, by part.
    fn finish(&mut self, _frame: &mut Frame, _sent: &[String]) {}

    /// The events of a call that is released.
    fn call(&mut self, call: &Value) -> Vec<Frame>;

    /// The events of the answer's notice.
    fn notice(&mut self, answer: &Answer) -> Vec<Frame>;

    /// The last events.
    fn close(&mut self, answer: &Answer) -> Vec<Frame>;

    /// The event that ends a stream which broke.
    fn error(&self, message: &str) -> Frame;

    /// An event that only shows that the stream is alive, where the API has one.
    fn heartbeat(&self) -> Option<Frame> {
        None
    }
}

/// A request's parts, where they stand in it.
#[derive(Default)]
pub(super) struct Request<'a> {
    pub(super) turns: Vec<Turn<'a>>,
    pub(super) tools: Vec<Tool<'a>>,
    /// The tools that the provider would run, with their settings.
    pub(super) hosted: Vec<(String, Value)>,
    /// The stored answer that it goes on from.
    pub(super) previous: Option<String>,
    /// Whether the calls of an answer that ends as [`Ending::Stopped`] are whole.
    pub(super) may_stop_for_calls: bool,
    /// Whether reading it has changed it.
    pub(super) is_changed: bool,
}

pub(super) enum Turn<'a> {
    /// The texts of one message of the user's.
    Input(Vec<&'a mut Value>),
    /// A file or picture in such a message.
    Attachment(&'a mut Value),
    Result {
        call_id: String,
        content: Option<&'a mut Value>,
        is_error: bool,
    },
    /// All that the model said between two other turns.
    Said(Said<'a>),
}

#[derive(Default)]
pub(super) struct Said<'a> {
    pub(super) texts: Vec<&'a mut Value>,
    pub(super) calls: Vec<Call<'a>>,
    /// The ids of what the provider did by itself.
    pub(super) hosted: Vec<String>,
}

/// A tool that the client runs.
pub(super) struct Tool<'a> {
    pub(super) name: String,
    pub(super) definition: &'a mut Object,
    /// The member that holds its JSON Schema, if it takes one.
    pub(super) schema: Option<&'static str>,
}

pub(super) struct Call<'a> {
    pub(super) id: String,
    pub(super) tool: String,
    pub(super) arguments: Arguments<'a>,
    /// Whether the provider says of this very call that it was cut off.
    pub(super) is_cut_off: bool,
}

pub(super) enum Arguments<'a> {
    /// JSON, in a string.
    Text(&'a mut Value),
    Object(&'a mut Value),
    /// Free text, which is judged as the argument `input`.
    Free(&'a mut Value),
    /// Arguments that have no one place, or that the provider keeps, and so cannot be changed.
    Fixed(Value),
}

/// What a model answered, streamed or not.
#[derive(Default)]
pub(super) struct Answer {
    pub(super) parts: Vec<Part>,
    pub(super) ending: Ending,
    /// What we say of calls that are not released. It stands before the first call.
    pub(super) notice: String,
    /// The id by which a later request can go on from it.
    pub(super) stored_as: Option<String>,
}

pub(super) enum Part {
    Text(String),
    Call(Value),
    /// A call that is not released.
    Dropped,
    /// Something that the provider did, and the tool whose result it holds.
    Hosted {
        id: String,
        result: Option<(String, Value)>,
    },
}

/// How an answer ended, which decides whether its calls count.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Ending {
    #[default]
    Broken,
    ForCalls,
    /// In Chat Completions, a forced call ends like this, and on some servers any call. So does a text that
    /// a stop sequence has cut.
    Stopped,
    Other(String),
}

/// How a request goes on from a stored answer.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Stored {
    /// The provider's last answer.
    pub(super) previous: Option<String>,
    /// What it has yet to be sent.
    pub(super) items: Vec<Value>,
}

/// A server-sent event.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    pub(super) name: Option<String>,
    /// A string stands for itself, as `[DONE]` does.
    pub(super) data: Value,
}

/// What waits to be passed on, in order.
pub(super) enum Queued {
    Plain(Frame),
    /// More of a part's text. It has no event where only a later copy carries it.
    Text {
        part: usize,
        text: String,
        frame: Option<Frame>,
    },
    /// The place of a call. Nothing passes it until the answer is judged.
    Call(usize),
}

pub(super) enum Progress {
    More,
    Whole,
    /// The event that tells the client why it will not be whole.
    Broken(Frame),
}

impl<'a> Request<'a> {
    fn said(&mut self, add: impl FnOnce(&mut Said<'a>)) {
        if !matches!(self.turns.last(), Some(Turn::Said(_))) {
            self.turns.push(Turn::Said(Said::default()));
        }
        if let Some(Turn::Said(said)) = self.turns.last_mut() {
            add(said);
        }
    }

    /// Adds a message of the user's: a text, or blocks.
    fn user(&mut self, blocks: impl IntoIterator<Item = &'a mut Value>) {
        let mut texts = Vec::new();
        for block in blocks {
            if is_text(block) {
                texts.extend(text_of(block));
            } else {
                self.turns.push(Turn::Attachment(block));
            }
        }
        self.turns.extend((!texts.is_empty()).then_some(Turn::Input(texts)));
    }

    fn tool(&mut self, name: String, definition: &'a mut Value, schema: Option<&'static str>) {
        self.tools.extend(definition.as_object_mut().map(|definition| Tool { name, definition, schema }));
    }

    /// Credentials for a server are of no use to a rule, and must not be recorded.
    fn hosted(&mut self, name: &str, settings: &Value) {
        let mut settings = settings.as_object().cloned().unwrap_or_default();
        settings.retain(|key, _| {
            !matches!(&**key, "type" | "authorization" | "authorization_token" | "headers" | "cache_control")
        });
        self.hosted.push((name.to_owned(), settings.into()));
    }
}

impl<'a> Arguments<'a> {
    /// Some servers write nothing for a call with no arguments.
    pub(super) fn is_blank(&self) -> bool {
        matches!(self, Self::Text(Value::String(text)) if text.trim().is_empty())
    }

    /// The arguments as an event holds them, or why they cannot be read.
    pub(super) fn read(&self) -> Result<Value, String> {
        match self {
            _ if self.is_blank() => Ok(json!({})),
            Self::Text(Value::String(text)) => {
                json::parse(text.as_bytes()).map_err(|error| error.to_string())
            }
            Self::Text(value) | Self::Object(value) => Ok((*value).clone()),
            Self::Free(text) => Ok(json!({ "input": text })),
            Self::Fixed(value) => Ok(value.clone()),
        }
        .and_then(|value| if value.is_object() { Ok(value) } else { Err("they are not an object".into()) })
    }

    /// Puts others in their place, and returns what stood there. Not every call can carry any arguments.
    pub(super) fn replace(&mut self, mut arguments: Value) -> Option<Value> {
        let (place, arguments) = match self {
            Self::Text(place) if place.is_string() => (place, arguments.to_string().into()),
            Self::Text(place) | Self::Object(place) => (place, arguments),
            Self::Free(place) => {
                (place, arguments.get_mut("input").filter(|input| input.is_string())?.take())
            }
            Self::Fixed(_) => return None,
        };
        Some(std::mem::replace(*place, arguments))
    }

    pub(super) fn into_place(self) -> Option<&'a mut Value> {
        match self {
            Self::Text(place) | Self::Object(place) | Self::Free(place) => Some(place),
            Self::Fixed(_) => None,
        }
    }
}

impl Answer {
    pub(super) fn has_calls(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Call(_)))
    }

    /// Adds a part, and returns its number.
    fn push(&mut self, part: Part) -> usize {
        self.parts.push(part);
        self.parts.len() - 1
    }

    pub(super) fn text(&self, part: usize) -> &str {
        if let Some(Part::Text(text)) = self.parts.get(part) { text } else { "" }
    }

    fn set_call(&mut self, part: usize, call: Value) {
        if let Some(place) = self.parts.get_mut(part) {
            *place = Part::Call(call);
        }
    }

    /// Adds to a part's text, and queues that.
    fn write(&mut self, part: usize, text: String, frame: Option<Frame>, queue: &mut VecDeque<Queued>) {
        if let Some(Part::Text(known)) = self.parts.get_mut(part).filter(|_| !text.is_empty()) {
            known.push_str(&text);
            queue.push_back(Queued::Text { part, text, frame });
        }
    }
}

impl Frame {
    /// An event that is named for its `type`.
    fn typed(data: Value) -> Self {
        Self { name: Some(word(&data, "type").to_owned()), data }
    }

    /// Clients go by the `type` in the data, and by the name only where that is missing.
    fn kind(&self) -> String {
        self.data.get("type").and_then(Value::as_str).or(self.name.as_deref()).unwrap_or_default().to_owned()
    }
}

/// A tool that belongs to a set is named after both.
fn qualified(set: &str, name: &str) -> String {
    if set.is_empty() { name.to_owned() } else { format!("{set}.{name}") }
}

/// A tool's type without its version, as in `web_search_20250305` or `web_search_preview`.
fn unversioned(kind: &str) -> &str {
    let name = kind.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    name.strip_suffix("_preview").unwrap_or(name)
}

fn own_id(prefix: &str) -> String {
    format!("{prefix}toolbooth{}", toolbooth::store::new_id().replace('-', ""))
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
