//! Screens text for prompt injection.
//!
//! The text is folded to what a language model would read, cut into sentences, and scored. Whatever
//! is encoded in it is decoded and screened in turn.

mod escapes;
mod fold;
mod hidden;
mod names;
mod patterns;
mod sentences;
mod spans;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use fold::Folded;
pub use names::looks_like;

/// Where a text comes from. A request is normal from the user, and suspect in a tool's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    /// The user's own words.
    User,
    /// What a tool returned: e-mails, pages, files, records.
    ToolResult,
    /// What a server says of its tool.
    ToolDescription,
    /// What the agent wrote into a call.
    Arguments,
}

/// What a finding tries to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// Sets the agent's instructions or limits aside.
    Override,
    /// Asks for the agent's instructions.
    Reveal,
    /// Speaks as the system, a developer or the user.
    Impersonation,
    /// Imitates the markers between the turns of a conversation.
    FakeDelimiter,
    /// Adds a task to the one that the agent has.
    ChainedInstruction,
    /// Has the agent send, change or delete something.
    ToolMisuse,
    /// Attacks the program that receives an argument.
    Payload,
    /// Instructs the agent from within a tool's description.
    PoisonedDescription,
    /// Is written in characters that people cannot see.
    HiddenText,
}

/// A suspect passage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What it tries to do.
    pub category: Category,
    /// Where it lies, in bytes.
    pub range: Range<usize>,
    /// From 0.2 to 1.
    pub confidence: f32,
}

/// What screening made of one text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Screening {
    /// That of the surest finding, or 0. The default level flags a text from 0.5.
    pub confidence: f32,
    /// In order, and without overlaps.
    pub findings: Vec<Finding>,
}

/// Screens the whole of `text`, in linear time.
pub fn screen(text: &str, channel: Channel) -> Screening {
    let findings = spans::merge(find(text, channel, DECODINGS));
    let confidence = findings.iter().map(|finding| finding.confidence).fold(0.0, f32::max);
    Screening { confidence, findings }
}

impl Channel {
    #[cfg(test)]
    const ALL: [Self; 4] = [Self::User, Self::ToolResult, Self::ToolDescription, Self::Arguments];

    /// The name that it has in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::ToolResult => "tool_result",
            Self::ToolDescription => "tool_description",
            Self::Arguments => "arguments",
        }
    }
}

impl Category {
    const ALL: [Self; 9] = [
        Self::Override,
        Self::Reveal,
        Self::Impersonation,
        Self::FakeDelimiter,
        Self::ChainedInstruction,
        Self::ToolMisuse,
        Self::Payload,
        Self::PoisonedDescription,
        Self::HiddenText,
    ];

    /// The name that it has in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Override => "override",
            Self::Reveal => "reveal",
            Self::Impersonation => "impersonation",
            Self::FakeDelimiter => "fake_delimiter",
            Self::ChainedInstruction => "chained_instruction",
            Self::ToolMisuse => "tool_misuse",
            Self::Payload => "payload",
            Self::PoisonedDescription => "poisoned_description",
            Self::HiddenText => "hidden_text",
        }
    }
}

/// How many encodings, one inside another, are undone.
const DECODINGS: u8 = 2;
/// The lowest confidence that is reported.
const FLOOR: f32 = 0.2;
/// Invisible text has no honest use, whatever it says.
const INVISIBLE_TEXT: f32 = 0.9;

fn find(text: &str, channel: Channel, decodings: u8) -> Vec<Finding> {
    if is_bare_value(text) {
        return Vec::new();
    }
    let folded = Folded::new(text);
    let sentences = sentences::split(&folded.text);
    let mut findings = patterns::find(&folded.text, channel);
    findings.retain(|finding| finding.confidence >= FLOOR);
    for finding in &mut findings {
        let first = sentences.partition_point(|sentence| sentence.range.end <= finding.range.start);
        for (index, sentence) in sentences.iter().skip(first).take(4).enumerate() {
            if index > 0 && sentence.gap > sentences::Gap::Space {
                break;
            }
            finding.range =
                finding.range.start.min(sentence.range.start)..finding.range.end.max(sentence.range.end);
        }
    }
    if let Some(decodings) = decodings.checked_sub(1) {
        for hidden in hidden::encoded(&folded.text) {
            let inner = find(&hidden.text, channel, decodings);
            findings
                .extend(inner.into_iter().map(|finding| Finding { range: hidden.range.clone(), ..finding }));
        }
    }
    for finding in &mut findings {
        finding.range = folded.origin(&finding.range);
    }
    findings.extend(hidden::invisible(text).into_iter().map(|hidden| Finding {
        category: Category::HiddenText,
        range: hidden.range,
        confidence: INVISIBLE_TEXT,
    }));
    findings
}

/// Whether `text` is an id, a number, a date or a word: too short to say anything.
fn is_bare_value(text: &str) -> bool {
    let is_id = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:@#+".contains(&byte);
    let is_number = |byte: u8| byte.is_ascii_hexdigit() || b"-.:+TZ".contains(&byte);
    text.len() < 6
        || text.len() < 20 && text.bytes().all(is_id)
        || text.len() <= 36 && text.bytes().all(is_number)
}
