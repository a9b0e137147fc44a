//! The optional model judge: what it is asked, and how its answers are checked. Asking is the caller's job.
//!
//! Nothing here trusts the model. An answer can only become an objection, so it can only tighten a verdict.

mod answer;
mod assistant;
mod prompt;
pub(crate) mod settings;

use serde_json::Value;

pub use answer::Answer;
pub(crate) use answer::{Assessment, Finding, Ruling};
pub use assistant::assistant_prompt;
pub use prompt::Prompt;
pub use settings::{Api, Judge};

use crate::Policy;

words! {
    /// What the judge can be asked to do.
    pub Duty { Authorize = "authorize", Privacy = "privacy", BusinessRules = "business_rules", Screen = "screen" }
}

/// One duty, for one event.
#[derive(Clone, Debug)]
pub struct Question {
    /// The duty.
    pub duty: Duty,
    /// Present where the answer may be reused for a while. Equal keys ask the same thing.
    pub cache_key: Option<[u8; 32]>,
    /// The facts of the event, masked unless the judge is cleared.
    pub(crate) case: Value,
    pub(crate) expected: Expected,
    pub(crate) policy: Policy,
}

/// What an answer is checked against.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expected {
    /// The tool whose name must be echoed.
    pub(crate) tool: Option<String>,
    /// The rules that may be cited, or that must each be judged.
    pub(crate) rules: Vec<String>,
    /// The tools that may be chosen.
    pub(crate) tools: Vec<String>,
    /// Each placeholder in the case, and the value behind it.
    pub(crate) masked: Vec<(String, String)>,
}

/// What came of one question.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// A valid answer.
    Answered(Answer),
    /// No valid answer, even when asked again, and why not.
    Invalid(String),
    /// No answer at all, and why not.
    Unavailable(String),
}

/// What the judge said of one event.
#[derive(Clone, Debug, Default)]
pub struct Opinion {
    /// By duty.
    pub outcomes: Vec<(Duty, Outcome)>,
    /// Each exchange with the model, for the record.
    pub transcript: Vec<Value>,
    /// The model's version, as its server reported it.
    pub model: Option<String>,
}
