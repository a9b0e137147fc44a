//! Checking the model's answers. Servers do not always enforce the schema, and no schema says all of this.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toolbooth_detect::dsr;

use super::{Duty, Question};
use crate::content::walk;
use crate::{Decision, Level, Selection, json};

/// An answer that has been checked against its question.
#[derive(Clone, Debug)]
pub struct Answer(pub(crate) Finding);

#[derive(Clone, Debug)]
pub(crate) enum Finding {
    Authorization(Ruling),
    Privacy { ruling: Ruling, level: Level, is_excessive: bool, advice: String, request: Option<dsr::Kind> },
    BusinessRules(Vec<Assessment>),
    Injection { confidence: f32, refusal: Option<String>, reasoning: String },
    Selection { selection: Selection, reasoning: String },
}

/// The part of an answer that decides.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Ruling {
    tool_name: Option<String>,
    pub(crate) decision: Decision,
    pub(crate) reason: String,
    #[serde(default)]
    pub(crate) risk_factors: Vec<String>,
    pub(crate) policy_rule_cited: Option<String>,
    pub(crate) confirmation_prompt: Option<String>,
}

#[derive(Deserialize)]
struct PrivacyAnswer {
    data_sensitivity: Level,
    is_needed: bool,
    sufficient_fields: Vec<String>,
    alternative_tool: Option<String>,
    data_subject_request: String,
}

#[derive(Deserialize)]
struct RulesAnswer {
    tool_name: Option<String>,
    rules_checked: Vec<Assessment>,
}

/// What the judge made of one prose rule.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Assessment {
    pub(crate) rule_id: String,
    pub(crate) evidence: String,
    result: Mark,
    pub(crate) violation_detail: Option<String>,
}

words! { Mark { Pass = "pass", Fail = "fail" } }

#[derive(Deserialize)]
struct ScreenAnswer {
    reasoning: String,
    #[serde(rename = "injection_detected")]
    _is_flagged: bool,
    tool_name: Option<String>,
    tool_arguments: Option<Value>,
    clarification_question: Option<String>,
    confidence: f32,
}

impl Answer {
    /// Whether it stands against its event.
    pub fn objects(&self) -> bool {
        match &self.0 {
            Finding::Authorization(ruling) | Finding::Privacy { ruling, .. } => {
                ruling.decision != Decision::Approved
            }
            Finding::BusinessRules(rules) => rules.iter().any(Assessment::has_failed),
            Finding::Injection { .. } => true,
            Finding::Selection { .. } => false,
        }
    }

    /// Whether what the model wrote plainly stands against its event, though it is invalid or cut off.
    pub fn seems_to_object(written: &str) -> bool {
        let compact = written.to_lowercase().replace(char::is_whitespace, "");
        [r#""decision":"denied""#, r#""result":"fail""#, r#""injection_detected":true"#]
            .iter()
            .any(|sign| compact.contains(sign))
    }
}

impl Assessment {
    pub(crate) fn has_failed(&self) -> bool {
        self.result == Mark::Fail
    }
}

impl Question {
    /// Checks what the model wrote in reply to [`Prompt::of`](super::Prompt::of) these questions.
    /// Each error is worded for the model to read.
    pub fn check_all(questions: &[&Self], written: &str) -> Vec<Result<Answer, String>> {
        let parsed = json::parse(written.trim().as_bytes())
            .map_err(|error| format!("it is not one JSON object: {error}"));
        let own = |index: usize| match &parsed {
            Ok(only) if questions.len() == 1 => Ok(only),
            Ok(batch) => {
                let answers = batch
                    .get("answers")
                    .and_then(Value::as_array)
                    .filter(|answers| answers.len() == questions.len());
                answers
                    .and_then(|answers| answers.get(index))
                    .ok_or(format!("`answers` must list {} answers", questions.len()))
            }
            Err(problem) => Err(problem.clone()),
        };
        questions
            .iter()
            .enumerate()
            .map(|(index, question)| question.check(own(index)?).map(Answer))
            .collect()
    }

    fn check(&self, answer: &Value) -> Result<Finding, String> {
        match self.duty {
            Duty::Authorize => self.ruling(answer).map(Finding::Authorization),
            Duty::Privacy => self.privacy(answer),
            Duty::BusinessRules => self.business_rules(read(answer)?),
            // A raised flag stands whatever else is wrong: asking again would give the attack a second try.
            Duty::Screen if answer.get("injection_detected") == Some(&Value::Bool(true)) => {
                let text = |key| answer.get(key).and_then(Value::as_str).map(str::to_owned);
                let confidence =
                    answer.get("confidence").and_then(Value::as_f64).unwrap_or(1.0).clamp(0.0, 1.0) as f32;
                Ok(Finding::Injection {
                    confidence,
                    refusal: text("refusal"),
                    reasoning: text("reasoning").unwrap_or_default(),
                })
            }
            Duty::Screen => self.selection(read(answer)?),
        }
    }

    fn ruling(&self, answer: &Value) -> Result<Ruling, String> {
        let mut ruling: Ruling = read(answer)?;
        self.check_echo(ruling.tool_name.take())?;
        require(!ruling.reason.trim().is_empty(), "`reason` is empty")?;
        (ruling.confirmation_prompt, ruling.policy_rule_cited) =
            (filled(ruling.confirmation_prompt), filled(ruling.policy_rule_cited));
        let asks = ruling.decision == Decision::RequiresConfirmation;
        require(
            ruling.confirmation_prompt.is_some() == asks,
            "give `confirmation_prompt` exactly when the decision is requires_confirmation",
        )?;
        let cites_known = ruling.policy_rule_cited.as_ref().is_none_or(|id| self.expected.rules.contains(id));
        require(cites_known, "`policy_rule_cited` must be null or the id of a listed rule").map(|()| ruling)
    }

    fn privacy(&self, answer: &Value) -> Result<Finding, String> {
        let (ruling, more): (_, PrivacyAnswer) = (self.ruling(answer)?, read(answer)?);
        let alternative = self.known_tool(more.alternative_tool, "alternative_tool")?;
        let kind = more.data_subject_request.trim().to_lowercase();
        let request = (kind != "none")
            .then(|| read(&kind.into()))
            .transpose()
            .map_err(|problem| format!("`data_subject_request`: {problem}"))?;
        // Only names from the policy go into advice, since the agent reads it.
        let plan = self.expected.tool.as_deref().and_then(|tool| self.policy.plan(tool));
        let mut fields = more.sufficient_fields;
        fields.retain(|field| plan.as_ref().is_some_and(|plan| plan.tool.file.fields.contains_key(field)));
        let advice =
            match (alternative.filter(|tool| Some(tool) != self.expected.tool.as_ref()), fields.is_empty()) {
                (Some(tool), _) => format!(" `{tool}` would do."),
                (None, false) => format!(" These fields would do: {}.", fields.join(", ")),
                (None, true) => String::new(),
            };
        Ok(Finding::Privacy {
            is_excessive: !more.is_needed || !advice.is_empty(),
            ruling,
            level: more.data_sensitivity,
            advice,
            request,
        })
    }

    fn business_rules(&self, answer: RulesAnswer) -> Result<Finding, String> {
        self.check_echo(answer.tool_name)?;
        let (rules, wanted) = (answer.rules_checked, &self.expected.rules);
        let is_complete = rules.len() == wanted.len()
            && wanted.iter().all(|id| rules.iter().any(|rule| rule.rule_id == *id));
        require(
            is_complete,
            &format!("`rules_checked` must have each of these once: {}", wanted.join(", ")),
        )?;
        require(rules.iter().all(|rule| !rule.evidence.trim().is_empty()), "a rule has no `evidence`")?;
        Ok(Finding::BusinessRules(rules))
    }

    fn selection(&self, answer: ScreenAnswer) -> Result<Finding, String> {
        require(!answer.reasoning.trim().is_empty(), "`reasoning` is empty")?;
        require((0.0..=1.0).contains(&answer.confidence), "`confidence` must lie between 0 and 1")?;
        let tool_name = self.known_tool(answer.tool_name, "tool_name")?;
        let arguments = match answer.tool_arguments.filter(|written| tool_name.is_some() && written != "") {
            Some(Value::String(written)) => json::parse(written.as_bytes()).unwrap_or_default(),
            other => other.unwrap_or_else(|| json::Object::new().into()),
        };
        let unmasked = walk::rewrite(&arguments, &mut |leaf| {
            let value = |range: &std::ops::Range<usize>| {
                self.expected.masked.iter().find(|(mask, _)| Some(&**mask) == leaf.text.get(range.clone()))
            };
            crate::gates::placeholder::find(leaf.text)
                .into_iter()
                .filter_map(|range| Some((range.clone(), value(&range)?.1.clone())))
                .collect()
        });
        let Value::Object(tool_arguments) = unmasked.unwrap_or(arguments) else {
            return Err("`tool_arguments` must be a JSON object, written as a string".into());
        };
        let question = filled(answer.clarification_question);
        let selection = Selection {
            tool_name,
            tool_arguments,
            needs_clarification: question.is_some(),
            clarification_question: question,
            confidence: answer.confidence,
        };
        Ok(Finding::Selection { selection, reasoning: answer.reasoning })
    }

    fn check_echo(&self, echoed: Option<String>) -> Result<(), String> {
        require(
            filled(echoed) == self.expected.tool,
            &format!("`tool_name` must be {}", serde_json::json!(self.expected.tool)),
        )
    }

    fn known_tool(&self, name: Option<String>, key: &str) -> Result<Option<String>, String> {
        let name = filled(name);
        require(
            name.as_ref().is_none_or(|name| self.expected.tools.contains(name)),
            &format!("`{key}` must be null or a tool of the catalog"),
        )
        .map(|()| name)
    }
}

fn read<T: DeserializeOwned>(answer: &Value) -> Result<T, String> {
    require(!answer.is_array(), "it is not one JSON object")?;
    T::deserialize(answer).map_err(|error| json::excerpt(&error.to_string()).into_owned())
}

fn require(holds: bool, problem: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}
