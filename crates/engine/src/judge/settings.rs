//! The policy's `judge`.

use std::collections::BTreeMap;
use std::time::Duration;

use wildmatch::WildMatch;

use super::Duty;
use crate::RiskLevel;

words! {
    /// The wire format of a model's server.
    pub Api { OpenAi = "openai", OpenAiResponses = "openai-responses", Anthropic = "anthropic" }
}

/// Which model to ask, and what.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judge {
    /// The server's wire format.
    pub api: Api,
    /// Its base URL.
    pub url: String,
    /// The model's name.
    pub model: String,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
    /// How long all the asking about one event may take.
    pub timeout: Duration,
    /// How long an answer about a low-risk tool is reused.
    pub cache_for: Duration,
    /// The temperature, where the policy sets one.
    pub temperature: Option<f64>,
    /// The longest answer, in tokens, thinking included.
    pub max_tokens: u32,
    pub(crate) duties: Vec<Assignment>,
    pub(crate) prompts: BTreeMap<Duty, String>,
    pub(crate) policy_text: Option<String>,
    pub(crate) min_confidence: f32,
    pub(crate) is_cleared: bool,
}

/// A duty, and the events that it is narrowed to.
#[derive(Clone, Debug)]
pub(crate) struct Assignment {
    pub(crate) duty: Duty,
    pub(crate) tools: Option<Vec<WildMatch>>,
    /// It applies from this level up, so that a rising risk never takes the judge away.
    pub(crate) least_risk: RiskLevel,
}

impl Judge {
    pub(crate) fn new(api: Api, url: String, model: String) -> Self {
        Self {
            api,
            url,
            model,
            api_key_env: None,
            timeout: Duration::from_secs(30),
            cache_for: Duration::from_secs(60),
            temperature: None,
            max_tokens: 4096,
            duties: Vec::new(),
            prompts: BTreeMap::new(),
            policy_text: None,
            min_confidence: 0.7,
            is_cleared: false,
        }
    }

    /// `tool` is absent for an input, which a duty that is narrowed to tools does not see.
    pub(crate) fn is_on_duty(&self, duty: Duty, tool: Option<&str>, risk: RiskLevel) -> bool {
        let names =
            |globs: &Vec<WildMatch>| tool.is_some_and(|tool| globs.iter().any(|glob| glob.matches(tool)));
        self.duties
            .iter()
            .any(|each| each.duty == duty && risk >= each.least_risk && each.tools.as_ref().is_none_or(names))
    }

    pub(crate) fn has(&self, duty: Duty) -> bool {
        self.duties.iter().any(|each| each.duty == duty)
    }
}

impl Assignment {
    pub(crate) fn everywhere(duty: Duty) -> Self {
        Self { duty, tools: None, least_risk: RiskLevel::Low }
    }
}
