//! Values of the policy file that can be written in more than one form.

use std::borrow::Cow;
use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{RiskLevel, words};

/// Text that YAML may have read as a number or a truth value.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Text(pub(crate) String);

impl Text {
    /// A tool that speaks YAML 1.1 reads `off` as false, and writes it back that way.
    pub(super) fn off_if_false(self) -> String {
        if self.0 == "false" { "off".to_owned() } else { self.0 }
    }
}

impl TryFrom<Value> for Text {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Bool(_) | Value::Number(_) => Ok(Self(value.to_string())),
            _ => Err("expected text or a number"),
        }
    }
}

/// A length of time, such as `90m`, `24h` or `30d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Text")]
pub struct Period(pub SignedDuration);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = text.to_lowercase().parse::<Span>();
        let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let length = length.ok().filter(SignedDuration::is_positive);
        length.map(Self).ok_or_else(|| format!("`{text}` is not a length of time such as 90m, 24h or 30d"))
    }
}

impl TryFrom<Text> for Period {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        text.0.parse()
    }
}

/// The age from which records are erased for good. `6m` is refused, since it is as often meant as months.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Text")]
pub struct Age(pub Period);

impl FromStr for Age {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().strip_suffix(['m', 'M']).map(|count| count.trim().parse::<u32>()) {
            Some(Ok(count)) => Err(format!(
                "`{text}` could be minutes or months; write {count}min, or days such as {}d",
                u64::from(count) * 30
            )),
            _ => text.parse().map(Self),
        }
    }
}

impl TryFrom<Text> for Age {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        text.0.parse()
    }
}

/// How readily text is flagged: from which confidence on, if at all.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Text")]
pub(crate) struct Screening(Option<f32>);

words! { Strength { Off = "off", Low = "low", Medium = "medium", High = "high" } }

impl Screening {
    const LOW: f32 = 0.8;
    const MEDIUM: f32 = 0.5;
    const HIGH: f32 = 0.3;

    /// The threshold in a session of this risk.
    pub(crate) fn threshold(self, risk: RiskLevel) -> Option<f32> {
        let ceiling = match risk {
            RiskLevel::Low => 1.0,
            RiskLevel::Medium => Self::MEDIUM,
            RiskLevel::High | RiskLevel::Critical => Self::HIGH,
        };
        self.0.map(|own| own.min(ceiling))
    }

    pub(crate) fn is_on(self) -> bool {
        self.0.is_some()
    }
}

impl Default for Screening {
    fn default() -> Self {
        Self(Some(Self::MEDIUM))
    }
}

impl TryFrom<Text> for Screening {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        let text = text.off_if_false();
        match text.parse::<f32>() {
            Ok(threshold) if threshold > 0.0 && threshold <= 1.0 => Ok(Self(Some(threshold))),
            Ok(_) => Err("a threshold lies above 0 and at most at 1".into()),
            Err(_) => Ok(Self(match text.parse()? {
                Strength::Off => None,
                Strength::Low => Some(Self::LOW),
                Strength::Medium => Some(Self::MEDIUM),
                Strength::High => Some(Self::HIGH),
            })),
        }
    }
}

/// The fields of a result that outsiders cannot write.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected `true`, or a list of fields")]
pub(crate) enum Trusted {
    All(bool),
    Fields(Vec<String>),
}

impl Default for Trusted {
    fn default() -> Self {
        Self::All(false)
    }
}

/// How many raw restricted values one reply may hold.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Text")]
pub(crate) struct ReplyValues(pub(crate) usize);

impl TryFrom<Text> for ReplyValues {
    type Error = &'static str;

    fn try_from(Text(text): Text) -> Result<Self, Self::Error> {
        let count = if text.eq_ignore_ascii_case("any") { Ok(usize::MAX) } else { text.parse() };
        count.map(Self).map_err(|_| "expected a whole number, or `any`")
    }
}

macro_rules! schemas {
    ($($name:ident => $schema:tt)+) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+};
}

schemas! {
    Text => { "type": ["string", "number", "boolean"] }
    Period => { "type": "string", "examples": ["90m", "24h", "30d"] }
    ReplyValues => { "anyOf": [{ "type": "integer", "minimum": 0 }, words::schema(&["any"])] }
    Screening => {
        "anyOf": [
            words::schema(&["off", "low", "medium", "high"]),
            { "type": "number", "exclusiveMinimum": 0, "maximum": 1 }
        ]
    }
}
