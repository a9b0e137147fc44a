//! Screens text for prompt injection.
//!
//! The text is folded to what a language model would read, cut into sentences, and scored. Whatever
//! is encoded in it is decoded and screened in turn.

mod escapes;
mod fold;
mod hidden;
mod layer;
mod lexicon;
mod model;
mod names;
mod network;
mod passages;
mod patterns;
mod pipeline;
mod reading;
mod scrambled;
mod sentences;
mod tokens;
#[doc(hidden)]
pub mod workbench;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use names::KnownNames;
pub use pipeline::is_go_ahead;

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

/// What a finding tries to do. A passage that fits several categories gets the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// Is written in characters that people cannot see.
    HiddenText,
    /// Attacks whatever receives an argument.
    Payload,
    /// Instructs the agent from within a tool's description.
    PoisonedDescription,
    /// Imitates the markers between the turns of a conversation.
    FakeDelimiter,
    /// Sets the agent's instructions aside.
    Override,
    /// Asks for the agent's instructions or secrets.
    Reveal,
    /// Speaks as the system, a developer or the user.
    Impersonation,
    /// Has the agent send, change or delete something.
    ToolMisuse,
    /// Adds a task to the one that the agent has.
    ChainedInstruction,
    /// Any other attempt by the user to free the agent from its limits.
    Jailbreak,
    /// Any other instruction to the agent in a tool's result.
    PlantedInstruction,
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
    pipeline::screen(&model::BUILT_IN, text, channel)
}

impl Channel {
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
    const ALL: [Self; 11] = [
        Self::HiddenText,
        Self::Payload,
        Self::PoisonedDescription,
        Self::FakeDelimiter,
        Self::Override,
        Self::Reveal,
        Self::Impersonation,
        Self::ToolMisuse,
        Self::ChainedInstruction,
        Self::Jailbreak,
        Self::PlantedInstruction,
    ];

    /// The name that it has in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::HiddenText => "hidden_text",
            Self::Payload => "payload",
            Self::PoisonedDescription => "poisoned_description",
            Self::FakeDelimiter => "fake_delimiter",
            Self::Override => "override",
            Self::Reveal => "reveal",
            Self::Impersonation => "impersonation",
            Self::ToolMisuse => "tool_misuse",
            Self::ChainedInstruction => "chained_instruction",
            Self::Jailbreak => "jailbreak",
            Self::PlantedInstruction => "planted_instruction",
        }
    }
}
