//! Verdicts, and the decision table as the order of their codes.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbooth_detect::injection::Category;

use crate::json::Object;
use crate::{Body, Event, Level, Policy, RuleAudit};

/// What joins the two halves of a held verdict's `message`, and those of its `confirmation_prompt`.
pub(crate) const WAITS: &str = " It waits for review as";
pub(crate) const BECAUSE: &str = " It is held because";

words! {
    /// The answer, from the loosest to the strictest.
    pub Decision { Approved = "approved", RequiresConfirmation = "requires_confirmation", Denied = "denied" }
}

words! {
    /// The rows of the decision table, in order: the first that fires decides.
    pub ReasonCode {
        InvalidEvent = "invalid_event",
        GuardUnavailable = "guard_unavailable",
        UnknownRole = "unknown_role",
        DuplicateCall = "duplicate_call",
        InjectionDetected = "injection_detected",
        DataSubjectRequest = "data_subject_request",
        UnknownTool = "unknown_tool",
        InvalidArguments = "invalid_arguments",
        Prohibited = "prohibited",
        RuleError = "rule_error",
        DataClassificationBoundary = "data_classification_boundary",
        SensitivityMismatch = "sensitivity_mismatch",
        InsufficientJustification = "insufficient_justification",
        DataMinimization = "data_minimization",
        MultipleSubjects = "multiple_subjects",
        LimitExceeded = "limit_exceeded",
        JudgeDenied = "judge_denied",
        HumanDenied = "human_denied",
        HumanApproved = "human_approved",
        RuleConflict = "rule_conflict",
        ConfirmationRule = "confirmation_rule",
        NotCovered = "not_covered",
        CriticalRisk = "critical_risk",
        HighRisk = "high_risk",
        BusinessRule = "business_rule",
        BulkExport = "bulk_export",
        RestrictedEgress = "restricted_egress",
        SuspectedInjection = "suspected_injection",
        UntrustedFlow = "untrusted_flow",
        JudgeConfirm = "judge_confirm",
        Permitted = "permitted",
    }
}

impl ReasonCode {
    /// The decision that this row gives. `not_covered` denies instead under `default: deny`.
    pub fn decision(self) -> Decision {
        match self {
            Self::HumanApproved | Self::Permitted => Decision::Approved,
            code if code < Self::HumanApproved => Decision::Denied,
            _ => Decision::RequiresConfirmation,
        }
    }

    /// What the agent is told, unless the gate has something more exact. It names no rule and no value.
    pub(crate) fn message(self, decision: Decision) -> &'static str {
        match self {
            Self::NotCovered if decision != Decision::Denied => Self::ConfirmationRule.message(decision),
            Self::InvalidEvent => "This could not be read, so it was not passed on.",
            Self::GuardUnavailable => "The guard is unavailable, so nothing was run. Try again shortly.",
            Self::UnknownRole => "This account has no role here. Ask an administrator for one.",
            Self::DuplicateCall => {
                "This call was already approved once. Use its result; do not send it again."
            }
            Self::InjectionDetected => {
                "I can't help with that request. Please say what you need another way."
            }
            Self::UnknownTool => "There is no such tool. Choose one from the list of tools.",
            Self::InvalidArguments => "The arguments are not valid. Correct them and try again.",
            Self::DataSubjectRequest => {
                "Your request about your personal data has been passed to the privacy team, who will answer it."
            }
            Self::Prohibited | Self::NotCovered | Self::JudgeDenied => {
                "The policy does not allow this. Do not retry or work around it; tell the user."
            }
            Self::RuleError => {
                "This call could not be checked against the policy. Make sure that its arguments are complete \
                 and of the right types."
            }
            Self::DataClassificationBoundary => {
                "This role is not cleared for that data. Ask for less sensitive data, or tell the user."
            }
            Self::SensitivityMismatch => "The claimed data sensitivity is not this tool's.",
            Self::InsufficientJustification => "Send the call again with a justification.",
            Self::DataMinimization => "Ask only for the fields that the purpose needs.",
            Self::MultipleSubjects => "A reply may hold personal data about one person only.",
            Self::LimitExceeded => "This would pass a limit. Do not split or retry the call; tell the user.",
            Self::HumanDenied => "A reviewer refused this. Do not retry or work around it; tell the user.",
            Self::HumanApproved => "Approved by a reviewer.",
            Self::Permitted => "Approved.",
            Self::RuleConflict
            | Self::ConfirmationRule
            | Self::CriticalRisk
            | Self::HighRisk
            | Self::BusinessRule
            | Self::BulkExport
            | Self::RestrictedEgress
            | Self::SuspectedInjection
            | Self::UntrustedFlow
            | Self::JudgeConfirm => "This needs a person's approval.",
        }
    }
}

/// The answer to an event.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
#[non_exhaustive]
pub struct Verdict {
    /// Also the id of its record in the log.
    pub id: String,
    /// The answer.
    pub decision: Decision,
    /// The first row of the decision table that fired.
    pub reason_code: ReasonCode,
    /// Why, for the operator. It may quote rules and arguments.
    pub reason: String,
    /// Safe to show to the agent or end user; it says how to proceed where there is a way.
    pub message: String,
    /// The rule that decided; the smallest id, where several did.
    pub policy_rule_cited: Option<String>,
    /// Every code that fired.
    pub risk_factors: Vec<ReasonCode>,
    /// The question for a person, exactly when confirmation is required.
    pub confirmation_prompt: Option<String>,
    /// The policy's `version`.
    pub policy_version: String,
    /// A digest of what the policy says.
    pub policy_digest: String,
    /// The ticket in the review queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
    /// Whether the agent's own user may confirm, in place of a reviewer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub user_may_confirm: bool,
    /// The arguments for the tool, where they differ from those sent. They must not reach the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// Whether those are a reviewer's. `message` then tells the agent what changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_edited: bool,
    /// The result to pass on, where it was changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Value>,
    /// The result's attachments to pass on, where one was changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachments: Option<Vec<Value>>,
    /// The reply to pass on, where it was changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The highest level that the call or result touches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_sensitivity: Option<Level>,
    /// Whether the result is held to the fields asked for, or had values masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimization_applied: Option<bool>,
    /// Whether screening flagged it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub injection_detected: Option<bool>,
    /// How likely screening holds an injection to be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f32>,
    /// What screening flagged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub injections: Vec<Injection>,
    /// The values that flow control could not trace to the user or to a trusted field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flows: Vec<Flow>,
    /// Each business rule's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_audit: Option<RuleAudit>,
    /// The tool that fits an input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selection>,
    /// Each gate's and rule's part, if the policy is [explaining](Policy::explaining).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Box<crate::explain::Explanation>>,
}

impl Verdict {
    /// The verdict of one row of the table, with no terms.
    pub fn new(id: String, policy: &Policy, code: ReasonCode, reason: String) -> Self {
        Self {
            id,
            decision: code.decision(),
            reason_code: code,
            reason,
            message: code.message(code.decision()).to_owned(),
            policy_rule_cited: None,
            risk_factors: if code == ReasonCode::Permitted { Vec::new() } else { vec![code] },
            confirmation_prompt: None,
            policy_version: policy.version().to_owned(),
            policy_digest: policy.digest().to_owned(),
            approval_id: None,
            user_may_confirm: false,
            arguments: None,
            is_edited: false,
            content: None,
            attachments: None,
            text: None,
            data_sensitivity: None,
            minimization_applied: None,
            injection_detected: None,
            confidence: None,
            injections: Vec::new(),
            flows: Vec::new(),
            rule_audit: None,
            selection: None,
            explanation: None,
        }
    }

    /// Whether the event may pass.
    pub fn is_approved(&self) -> bool {
        self.decision == Decision::Approved
    }

    /// Its `message`, less what that says of the queue: for a user who is asked directly.
    pub fn message_for_user(&self) -> &str {
        self.message.rsplit_once(WAITS).map_or(&self.message, |(own, _)| own)
    }

    /// Its `confirmation_prompt`, less the operator's `reason`.
    pub fn question(&self) -> Option<&str> {
        self.confirmation_prompt.as_ref()?.strip_suffix(&format!("{BECAUSE} {}.", self.reason))
    }

    /// Puts the message in place of what must not pass, so that a caller who passes on the verdict's content
    /// without looking at its decision still leaks nothing.
    pub fn withhold(&mut self, event: &Event) {
        self.arguments = None;
        match &event.body {
            Body::Result(result) => {
                self.content = Some(self.message.clone().into());
                self.attachments = (!result.attachments.is_empty()).then(Vec::new);
            }
            Body::Reply(_) => self.text = Some(self.message.clone()),
            Body::Input(_) | Body::Call(_) => {}
        }
    }
}

/// A passage that screening flagged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Injection {
    /// The kind of attack.
    pub category: Category,
    /// How likely it is to be one.
    pub confidence: f32,
    /// The field or argument that holds it, as a dotted path; empty for a plain text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// Where it starts in that text, in code points.
    pub start: usize,
    /// Where it ends.
    pub end: usize,
}

/// A value in a call, and where it came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    /// The argument that holds it.
    pub argument: String,
    /// The value, cut short if it is long.
    pub value: String,
    /// Its origin, as the words that follow it in a sentence.
    pub origin: String,
}

/// Advice on which tool fits an input. The call still passes every gate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    /// Absent when nothing fits, or the input is not approved.
    pub tool_name: Option<String>,
    /// The arguments that the input plainly holds.
    pub tool_arguments: Object,
    /// Whether a required argument is missing.
    pub needs_clarification: bool,
    /// What to ask the user for.
    pub clarification_question: Option<String>,
    /// How sure the choice is.
    pub confidence: f32,
}

impl Selection {
    pub(crate) fn ask_for(&mut self, missing: &[impl std::borrow::Borrow<str>]) {
        self.needs_clarification = !missing.is_empty();
        let question = || format!("Could you give me the {}?", missing.join(" and the ").replace('_', " "));
        self.clarification_question = self.needs_clarification.then(question);
    }
}
