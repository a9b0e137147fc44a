//! The policy file as it is written. The published JSON Schema is generated from these types, so their
//! comments are what an editor shows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::judge::JudgeFile;
use super::scalars::{Age, Period, ReplyValues, Screening, Text, Trusted};
use crate::business::Operator;
use crate::{Level, RiskLevel, Severity};

/// A toolbooth policy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `tools` and `rules`")]
#[schemars(title = "toolbooth policy")]
pub(crate) struct PolicyFile {
    /// Where editors find this schema.
    #[serde(rename = "$schema")]
    pub(crate) _schema: Option<String>,
    /// Named in every verdict and record.
    pub(crate) version: Option<Text>,
    /// What becomes of a call that no rule covers. Default: `confirm`.
    #[serde(default)]
    pub(crate) default: Uncovered,
    /// What becomes of a call that an allow and a deny rule both match. Default: `deny`.
    #[serde(default)]
    pub(crate) on_conflict: OnConflict,
    /// What becomes of a call when a business rule warns. Default: `proceed`.
    #[serde(default)]
    pub(crate) on_warning: OnWarning,
    /// How readily text is flagged as an injection. Default: `medium`.
    pub(crate) screening: Option<Screening>,
    /// A Hugging Face text classifier, as a second opinion for screening.
    pub(crate) classifier: Option<ClassifierFile>,
    /// What is held once a session has read untrusted content. Default: `standard`.
    #[serde(default, deserialize_with = "flow_mode")]
    pub(crate) flow: FlowMode,
    /// The IANA time zone of bare dates. Default: `UTC`.
    pub(crate) timezone: Option<String>,
    /// The justification that tools need unless they say otherwise.
    pub(crate) justification: Option<JustificationNeed>,
    /// The roles. Absent: one implicit role, cleared for `pii`.
    pub(crate) roles: Option<BTreeMap<String, Option<RoleFile>>>,
    /// The catalog, by name or glob.
    pub(crate) tools: BTreeMap<String, Option<ToolFile>>,
    /// Who may call what. Their order does not matter.
    pub(crate) rules: Vec<RuleFile>,
    /// Checks of arguments, each reported in `rule_audit`.
    pub(crate) business_rules: Option<Vec<BusinessRuleFile>>,
    /// Caps on counts and sums.
    pub(crate) limits: Option<Vec<LimitFile>>,
    /// Personal data.
    pub(crate) privacy: Option<PrivacyFile>,
    /// The review queue.
    pub(crate) approvals: Option<ApprovalsFile>,
    /// A model that can tighten verdicts.
    pub(crate) judge: Option<JudgeFile>,
    /// The MCP proxy.
    pub(crate) mcp: Option<McpFile>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a role, such as `{ clearance: [pii] }`")]
pub(crate) struct RoleFile {
    /// The levels that this role may see. `public` is always among them.
    pub(crate) clearance: Vec<Level>,
    /// Roles whose clearance and rules this one has too.
    pub(crate) inherits: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a tool, such as `{ effect: read }`")]
pub(crate) struct ToolFile {
    /// What the tool does.
    pub(crate) description: Option<String>,
    /// Default: `write`.
    pub(crate) effect: Effect,
    /// The level of the data that it touches. Default: `public`.
    pub(crate) access_level: Level,
    /// The argument that says whose data this is, or `result.NAME`.
    pub(crate) subject: Option<String>,
    /// The argument that lists the fields wanted.
    pub(crate) field_selector: Option<String>,
    /// The level of each field of the result, by name or glob. Others have the tool's level.
    pub(crate) fields: BTreeMap<String, Level>,
    /// The fields that each purpose may ask for.
    pub(crate) purposes: BTreeMap<String, Vec<String>>,
    /// The fields of the result that outsiders cannot write, or `true` for all.
    pub(crate) trusted: Trusted,
    /// The JSON Schema of the arguments.
    pub(crate) parameters: Option<Value>,
    /// Default: `required` unless the tool is public.
    pub(crate) justification: Option<JustificationNeed>,
    /// Default: `low` for a public read, else `high`.
    pub(crate) risk: Option<RiskLevel>,
    /// The arguments that say where something goes, or what is acted on. `[]` exempts from flow control.
    pub(crate) targets: Option<Vec<String>>,
    /// The arguments that may receive personal data. Placeholders are restored there.
    pub(crate) accepts_pii: Vec<String>,
    /// Whether every call is a bulk export.
    pub(crate) bulk: bool,
    /// CEL: such calls are reads.
    pub(crate) read_when: Option<Text>,
    /// CEL: such calls' results are trusted.
    pub(crate) trusted_when: Option<Text>,
    /// CEL: such calls pass flow control.
    pub(crate) grounded_when: Option<Text>,
    /// CEL over `result`: the call failed.
    pub(crate) error_when: Option<Text>,
    /// This tool's own level of screening.
    pub(crate) screening: Option<Screening>,
    /// Whether its arguments are screened too. Default: `true`.
    pub(crate) screen_arguments: Option<bool>,
    /// What becomes of flagged text in a result. Default: `cut`.
    pub(crate) on_flag: OnFlag,
    /// The types masked in its results, in place of the role's.
    pub(crate) mask: Option<Vec<String>>,
    /// A result with more rows is held.
    pub(crate) max_rows: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a rule, such as `{ id: reads, action: allow, tools: [search] }`")]
pub(crate) struct RuleFile {
    /// Unique in the policy; verdicts cite it.
    pub(crate) id: Text,
    /// What a match does.
    pub(crate) action: RuleAction,
    /// Names or globs.
    pub(crate) tools: Vec<String>,
    /// Default: all.
    pub(crate) roles: Option<Vec<String>>,
    /// Default: all. Deny and confirm rules also match above these.
    pub(crate) risk_levels: Option<Vec<RiskLevel>>,
    /// A CEL condition.
    pub(crate) when: Option<Text>,
    /// Whether this allow rule holds without confirmation in a session of high risk.
    #[serde(default)]
    pub(crate) preauthorized: bool,
    /// What the agent is told.
    pub(crate) message: Option<String>,
    /// Who answers a confirm rule. Default: `reviewer`.
    pub(crate) by: Option<Confirmer>,
    /// For readers of the policy.
    pub(crate) description: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a business rule, or `{ include: FILE }`")]
pub(crate) struct BusinessRuleFile {
    /// A file that holds a list of business rules, relative to this one. Only `tools` may stand beside it.
    pub(crate) include: Option<String>,
    /// Unique in the policy.
    pub(crate) rule_id: Option<Text>,
    /// The rule in words.
    pub(crate) rule_description: Option<String>,
    /// Names or globs. Absent: every tool.
    pub(crate) tools: Option<Vec<String>>,
    /// A dotted path into the arguments, `$principal` or `$context`; `*` is each item.
    pub(crate) field_path: Option<String>,
    /// The test.
    pub(crate) operator: Option<Operator>,
    /// What to compare with: a value, or `{ from: PATH }`.
    pub(crate) value: Option<Value>,
    /// A CEL condition; if it is false the rule is skipped.
    pub(crate) when: Option<Text>,
    /// Default: `blocker`. `critical` is a blocker that needs two reviewers.
    pub(crate) severity: Option<Severity>,
    /// The clause of the written policy that this enforces.
    pub(crate) policy_reference: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a limit, such as `{ id: daily, tools: [refund], max: 10 }`")]
pub(crate) struct LimitFile {
    /// Unique in the policy; verdicts cite it.
    pub(crate) id: Text,
    /// Names or globs. Absent: every tool.
    pub(crate) tools: Option<Vec<String>>,
    /// Who shares the count. Default: `principal`.
    #[serde(default)]
    pub(crate) per: Per,
    /// CEL: splits the count further, as for once per order.
    pub(crate) key: Option<Text>,
    /// The length of the sliding window. Absent: the count never resets.
    pub(crate) window: Option<Period>,
    /// The path of the number to add up. Absent: calls are counted.
    pub(crate) sum: Option<String>,
    /// The most that is allowed.
    pub(crate) max: Text,
    /// What the agent is told.
    pub(crate) message: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a map")]
pub(crate) struct PrivacyFile {
    /// Whether inputs are read for data-subject requests. Default: `true`.
    pub(crate) data_subject_requests: Option<bool>,
    /// The answer to a data-subject request.
    pub(crate) dsr_message: Option<String>,
    /// How many raw restricted values one reply may hold. Default: 1.
    pub(crate) reply_values: Option<ReplyValues>,
    /// The organisation's own types of personal data.
    pub(crate) types: Vec<TypeFile>,
    /// How long the contents of records are kept. Absent: until they are erased.
    #[schemars(with = "Option<Period>")]
    pub(crate) retention: Option<Age>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a type, with `name`, `regex` and `level`")]
pub(crate) struct TypeFile {
    /// Used in placeholders and in a tool's `mask`.
    pub(crate) name: String,
    /// What a value looks like.
    pub(crate) regex: String,
    /// Default: `pii`.
    pub(crate) level: Option<Level>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map")]
pub(crate) struct ApprovalsFile {
    /// How long a ticket waits, and how long its answer holds. Default: `24h`.
    pub(crate) expire_after: Option<Period>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `model`")]
pub(crate) struct ClassifierFile {
    /// A folder, relative to this file, or else a name on the hub.
    pub(crate) model: String,
    /// The labels that mean an attack. Default: those with a usual name.
    #[serde(default)]
    pub(crate) labels: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a map")]
pub(crate) struct McpFile {
    /// Further methods to relay. What they return is judged as a result.
    pub(crate) methods: Vec<String>,
    /// Tools (names or globs) whose definitions may change without anyone's acceptance.
    pub(crate) unpinned: Vec<String>,
}

fn flow_mode<'de, D: serde::Deserializer<'de>>(written: D) -> Result<FlowMode, D::Error> {
    Text::deserialize(written)?.off_if_false().parse().map_err(serde::de::Error::custom)
}

words! { #[derive(Default)] pub(crate) Uncovered { #[default] Confirm = "confirm", Deny = "deny" } }
words! { #[derive(Default)] pub(crate) OnConflict { #[default] Deny = "deny", Confirm = "confirm" } }
words! { #[derive(Default)] pub(crate) OnWarning { #[default] Proceed = "proceed", Confirm = "confirm" } }
words! { #[derive(Default)] pub(crate) OnFlag { #[default] Cut = "cut", Annotate = "annotate" } }
words! { pub(crate) RuleAction { Allow = "allow", Deny = "deny", Confirm = "confirm" } }
words! { pub(crate) Confirmer { Reviewer = "reviewer", User = "user" } }
words! {
    /// How much a call must say for itself.
    pub JustificationNeed { Optional = "optional", Required = "required", Structured = "structured" }
}
words! {
    /// What is held once a session has read untrusted content.
    #[derive(Default)]
    pub FlowMode { Off = "off", #[default] Standard = "standard", Strict = "strict" }
}
words! {
    /// What a tool does to the world.
    #[derive(Default)]
    pub Effect { Read = "read", #[default] Write = "write", Destructive = "destructive" }
}
words! {
    /// Who shares a limit's count.
    #[derive(Default)]
    pub Per { #[default] Principal = "principal", Session = "session", Global = "global" }
}
