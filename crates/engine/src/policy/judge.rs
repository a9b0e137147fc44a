//! Loading the policy's `judge`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::document::At;
use super::load::Loader;
use super::scalars::{Period, Text};
use crate::RiskLevel;
use crate::judge::settings::Assignment;
use crate::judge::{Api, Duty, Judge};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `api`, `url` and `model`")]
pub(crate) struct JudgeFile {
    /// `openai` is Chat Completions, which llama.cpp, Ollama and vLLM speak too.
    api: Api,
    /// The server's base URL, such as `http://localhost:8080/v1`.
    url: String,
    /// The model's name.
    model: Text,
    /// The environment variable that holds the key.
    api_key_env: Option<String>,
    /// What it does: each a duty's name, or `{duty, tools, risk_levels}`. Default: all four.
    #[schemars(with = "Option<Vec<DutyForms>>")]
    duties: Option<Vec<Value>>,
    /// A file with the organisation's written policy and definitions.
    policy_text: Option<String>,
    /// Files that replace the duties' own prompts.
    #[serde(default)]
    prompts: BTreeMap<Duty, String>,
    /// An input that it is less sure of goes to review. Default: 0.7.
    min_confidence: Option<f32>,
    /// Whether it may see personal data. Default: false.
    #[serde(default)]
    cleared: bool,
    /// How long all the asking about one event may take. Default: `30s`.
    timeout: Option<Period>,
    /// How long an answer about a low-risk tool is reused. Default: `60s`.
    cache_for: Option<Period>,
    /// Default: 0 where the model is known to accept it.
    temperature: Option<f64>,
    /// The longest answer, thinking included. Default: 4096.
    max_tokens: Option<u32>,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it describes the two forms; reading them apart gives better errors")]
enum DutyForms {
    Name(Duty),
    Narrowed(DutyFile),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a duty's name, or `{duty, tools, risk_levels}`")]
struct DutyFile {
    duty: Duty,
    /// Names or globs. Default: every tool, and inputs.
    tools: Option<Vec<String>>,
    /// The duty applies at these levels of the session, and above. Default: all.
    risk_levels: Option<Vec<RiskLevel>>,
}

pub(super) fn load(loader: &mut Loader<'_>, file: JudgeFile, at: At<'_>) -> Judge {
    let mut judge = Judge::new(file.api, file.url.trim_end_matches('/').to_owned(), file.model.0);
    let is_web = |url: url::Url| matches!(url.scheme(), "http" | "https") && url.password().is_none();
    if !url::Url::parse(&judge.url).is_ok_and(is_web) {
        let bad = at.key("url").place().error("this is not an HTTP URL without a password");
        loader.problems.push(bad.help("write it like `http://localhost:8080/v1`"));
    }
    if file
        .api_key_env
        .as_ref()
        .is_some_and(|name| !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
    {
        let bad = at.key("api_key_env").name().error("this is not the name of an environment variable");
        loader.problems.push(bad.help("name the variable that holds the key, such as `OPENAI_API_KEY`"));
    }
    judge.min_confidence = file.min_confidence.unwrap_or(judge.min_confidence);
    if !(0.0..=1.0).contains(&judge.min_confidence) {
        loader.problems.push(at.key("min_confidence").place().error("a confidence lies between 0 and 1"));
    }
    judge.duties = match file.duties {
        None => [Duty::Authorize, Duty::Privacy, Duty::BusinessRules, Duty::Screen]
            .map(Assignment::everywhere)
            .into(),
        Some(duties) if duties.is_empty() => {
            loader
                .problems
                .push(at.key("duties").name().error("the judge has no duty").help("leave `judge` out"));
            Vec::new()
        }
        Some(duties) => duties
            .iter()
            .zip(0..)
            .filter_map(|(duty, index)| assignment(loader, duty, at.key("duties").index(index)))
            .collect(),
    };
    let mut read =
        |path: &str, at| loader.read(path, at).map_err(|problem| loader.problems.push(problem)).ok();
    judge.policy_text =
        file.policy_text.and_then(|path| read(&path, at.key("policy_text"))).map(|(_, text)| text);
    for (duty, path) in file.prompts {
        judge.prompts.extend(read(&path, at.key("prompts").key(duty.as_str())).map(|(_, text)| (duty, text)));
    }
    judge.timeout = file.timeout.map_or(judge.timeout, |period| period.0.unsigned_abs());
    judge.cache_for = file.cache_for.map_or(judge.cache_for, |period| period.0.unsigned_abs());
    judge.max_tokens = file.max_tokens.unwrap_or(judge.max_tokens);
    Judge { api_key_env: file.api_key_env, temperature: file.temperature, is_cleared: file.cleared, ..judge }
}

fn assignment(loader: &mut Loader<'_>, written: &Value, at: At<'_>) -> Option<Assignment> {
    let file = match written {
        Value::String(_) => at.read().map(|duty| DutyFile { duty, tools: None, risk_levels: None }),
        _ => at.read(),
    };
    let DutyFile { duty, tools, risk_levels } = file.map_err(|problem| loader.problems.push(problem)).ok()?;
    if let Some(tools) = &tools {
        loader.tools(tools, at.key("tools"));
        if duty == Duty::Screen {
            let dead = at.key("tools").name().error("`screen` reads inputs, which have no tool");
            loader.problems.push(dead.help("narrow it by `risk_levels` alone"));
        }
    }
    let least_risk = risk_levels.into_iter().flatten().min().unwrap_or_default();
    Some(Assignment {
        duty,
        tools: tools.map(|tools| tools.iter().map(|tool| WildMatch::new(tool)).collect()),
        least_risk,
    })
}
