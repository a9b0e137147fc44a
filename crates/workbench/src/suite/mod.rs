//! Suites: scenarios of events, with what their verdicts must say.
//!
//! A suite is read strictly. Whatever could make a scenario pass without checking what its author meant is an
//! error with its line.

mod expect;
mod read;
mod write;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;
use toolbooth::explain::Outcome;
use toolbooth::json::Object;

pub use expect::Mismatch;
pub(crate) use write::flow;

/// A list of scenarios.
#[derive(Clone, Debug, Default)]
pub struct Suite {
    /// Its file, as it was named.
    pub name: String,
    /// The policy that it is written for.
    pub policy: Option<PathBuf>,
    /// Its scenarios.
    pub scenarios: Vec<Scenario>,
}

/// One fresh conversation.
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    /// Unique in its suite.
    pub name: String,
    /// A policy of its own.
    pub policy: Option<PathBuf>,
    /// Its events, in order.
    pub steps: Vec<Step>,
}

/// An event, and what must hold of its verdict.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// The event, or a text that is sent as it is.
    pub event: Value,
    /// A part of the verdict.
    pub expect: Object,
    /// How rules must come out, by id.
    pub rules: BTreeMap<String, Outcome>,
    /// Texts that what is passed on must not hold.
    pub hides: Vec<String>,
    /// Texts that it must.
    pub keeps: Vec<String>,
    /// Its line in the suite's file.
    pub line: Option<usize>,
}

impl Step {
    /// An event of which nothing is expected.
    pub fn new(event: Value) -> Self {
        Self { event, ..Self::default() }
    }

    /// The event as it is sent.
    pub fn text(&self) -> String {
        text_of(&self.event)
    }

    /// Whether anything is expected of it.
    pub fn checks_something(&self) -> bool {
        !(self.expect.is_empty() && self.rules.is_empty() && self.hides.is_empty() && self.keeps.is_empty())
    }

    pub(crate) fn expecting(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.expect.insert(key.to_owned(), value.into());
        self
    }

    /// Expects it to be denied or held.
    pub(crate) fn stopped(self) -> Self {
        self.expecting("decision", vec!["denied", "requires_confirmation"])
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
