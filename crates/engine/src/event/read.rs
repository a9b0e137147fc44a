//! Reading an event from JSON, with an error that names the key at fault.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Body, Call, Event, Input, InvalidEvent, Principal, Reply, ToolResult};
use crate::json::{self, Object, Strict};

/// More keys than any event has. It keeps the search for a repeated one short.
const MAX_KEYS: usize = 64;

pub(super) fn from_json(bytes: &[u8]) -> Result<Event, InvalidEvent> {
    let unreadable = |error| InvalidEvent(format!("unreadable JSON: {error}"));
    if bytes.trim_ascii_start().starts_with(b"{") {
        json::read(bytes, PhantomData::<Keys<'_>>).map_err(unreadable)?.try_into()
    } else {
        json::parse(bytes).map_err(unreadable)?.try_into()
    }
}

words! {
    #[derive(Default)]
    Type { Input = "input", #[default] Call = "call", Result = "result", Reply = "reply" }
}

impl TryFrom<Value> for Event {
    type Error = InvalidEvent;

    fn try_from(value: Value) -> Result<Self, InvalidEvent> {
        let Value::Object(members) = value else {
            return Err(InvalidEvent("an event is a JSON object".into()));
        };
        Keys(members.into_iter().map(|(key, value)| (key.into(), value)).collect()).try_into()
    }
}

impl TryFrom<Keys<'_>> for Event {
    type Error = InvalidEvent;

    fn try_from(mut keys: Keys<'_>) -> Result<Self, InvalidEvent> {
        let kind: Type = keys.read("type")?.unwrap_or_default();
        let body = match kind {
            Type::Input => Body::Input(Input {
                text: keys.required("text")?,
                select: keys.read("select")?.unwrap_or_default(),
                tools: keys.read("tools")?,
            }),
            Type::Call => Body::Call(Call {
                tool: keys.required("tool")?,
                call_id: keys.id("call_id")?,
                arguments: keys.object("arguments")?.unwrap_or_default().into(),
                justification: keys.read("justification")?,
                purpose: keys.read("purpose")?,
                data_sensitivity: keys.read("data_sensitivity")?,
            }),
            Type::Result => Body::Result(ToolResult {
                tool: keys.required("tool")?,
                call_id: keys.id("call_id")?,
                content: keys.take("content").unwrap_or_default(),
                attachments: keys.read("attachments")?.unwrap_or_default(),
                is_error: keys.read("is_error")?.unwrap_or_default(),
            }),
            Type::Reply => Body::Reply(Reply { text: keys.required("text")? }),
        };
        let event = Self {
            body,
            session: keys.id("session")?,
            principal: keys.object("principal")?.map(Principal).unwrap_or_default(),
            risk_level: keys.read("risk_level")?.unwrap_or_default(),
            context: keys.object("context")?.unwrap_or_default(),
            trace_id: keys.id("trace_id")?,
            time: keys.read("time")?,
        };
        match keys.0.first() {
            Some((key, _)) => {
                Err(InvalidEvent(format!("unknown key `{}` for type `{kind}`", json::excerpt(key))))
            }
            None => Ok(event),
        }
    }
}

/// The keys of an event that have not been read yet. Null counts as absent.
struct Keys<'a>(Vec<(Cow<'a, str>, Value)>);

impl Keys<'_> {
    fn take(&mut self, key: &str) -> Option<Value> {
        let place = self.0.iter().position(|(known, _)| known == key)?;
        Some(self.0.swap_remove(place).1).filter(|value| !value.is_null())
    }

    fn read<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, InvalidEvent> {
        let read = self.take(key).map(serde_json::from_value).transpose();
        read.map_err(|error| InvalidEvent(format!("`{key}`: {}", json::excerpt(&error.to_string()))))
    }

    fn required(&mut self, key: &str) -> Result<String, InvalidEvent> {
        self.read(key)?.ok_or_else(|| InvalidEvent(format!("`{key}` is missing")))
    }

    fn id(&mut self, key: &str) -> Result<Option<String>, InvalidEvent> {
        let text = |value| match value {
            Value::String(text) => Some(text),
            other => json::scalar_text(&other).map(str::to_owned),
        };
        self.take(key)
            .map(|id| text(id).ok_or_else(|| InvalidEvent(format!("`{key}` must be text"))))
            .transpose()
    }

    fn object(&mut self, key: &str) -> Result<Option<Object>, InvalidEvent> {
        match self.take(key) {
            None => Ok(None),
            Some(Value::Object(members)) => Ok(Some(members)),
            Some(_) => Err(InvalidEvent(format!("`{key}` must be an object"))),
        }
    }
}

impl<'de> Deserialize<'de> for Keys<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(8)))
    }
}

impl<'de> Visitor<'de> for Keys<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an event")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<Self, A::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        while let Some(Key(key)) = access.next_key()? {
            if self.0.iter().any(|(known, _)| *known == key) {
                return Err(json::repeated(&key));
            } else if self.0.len() == MAX_KEYS {
                return Err(de::Error::custom("there are more keys than an event has"));
            }
            self.0.push((key, access.next_value_seed(Strict { depth: 1 })?));
        }
        Ok(self)
    }
}
