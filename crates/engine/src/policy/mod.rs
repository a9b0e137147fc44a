//! A policy: loaded whole or not at all, and indexed so that a decision reads only its own tool's rules.

mod catalog;
mod diagnostic;
mod document;
pub(crate) mod file;
mod judge;
mod lint;
mod load;
mod names;
pub mod outline;
mod parameters;
mod pins;
mod resources;
mod roles;
mod rules;
pub(crate) mod scalars;
mod terms;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::SignedDuration;
use jiff::tz::TimeZone;
use regex::Regex;

pub(crate) use catalog::{Plan, Subject, Tool};
pub use diagnostic::{Diagnostic, InvalidPolicy, Place};
pub use document::{At, Document, MAX_POLICY_BYTES};
pub use file::JustificationNeed;
pub use pins::Doubt;
pub use resources::{Classifier, Resources};
pub(crate) use roles::{Clearance, Role};
pub(crate) use rules::{Limit, Rule};
pub use scalars::{Age, Period};

use crate::business::BusinessRule;
use crate::judge::settings::Assignment;
use crate::judge::{Api, Duty, Judge};
use crate::{Level, RiskLevel, ToolDefinition};
use catalog::Catalog;
use file::{FlowMode, OnConflict, OnWarning, PolicyFile, Uncovered};
use names::ByTool;
use roles::Roles;
use scalars::Screening;

/// A loaded policy. Clones are cheap and share it.
#[derive(Clone)]
pub struct Policy {
    pub(crate) written: Arc<Written>,
    /// The tools that a proxy's upstream lists.
    listed: Arc<HashMap<String, Arc<Plan>>>,
    /// Those of them that are not known to be as they were pinned.
    doubts: Arc<HashMap<String, Doubt>>,
    judge: Option<Arc<Judge>>,
    shadow: Option<Arc<Policy>>,
    pub(crate) explains: bool,
}

/// What the policy file says.
pub(crate) struct Written {
    version: String,
    digest: String,
    pub(crate) uncovered: Uncovered,
    pub(crate) on_conflict: OnConflict,
    pub(crate) on_warning: OnWarning,
    pub(crate) screening: Screening,
    pub(crate) classifier: Option<Arc<dyn Classifier>>,
    pub(crate) flow: FlowMode,
    pub(crate) timezone: TimeZone,
    pub(crate) roles: Roles,
    pub(crate) privacy: Privacy,
    pub(crate) approval_lifetime: SignedDuration,
    /// Whether any condition reads results, which are otherwise not kept in the session.
    pub(crate) reads_results: bool,
    mcp: file::McpFile,
    /// The members of `context` that a rule can read; `*` stands for all.
    context_read: BTreeSet<String>,
    catalog: Catalog,
    rules: ByTool<Rule>,
    business_rules: ByTool<BusinessRule>,
    limits: ByTool<Limit>,
    warnings: Vec<Diagnostic>,
    places: outline::Places,
}

impl Written {
    /// The tool of the file whose name this one is made to look like.
    pub(crate) fn imitated(&self, name: &str) -> Option<&str> {
        self.catalog.known_names().imitated_by(name)
    }
}

pub(crate) struct Privacy {
    pub(crate) takes_requests: bool,
    pub(crate) dsr_message: Option<String>,
    pub(crate) reply_values: usize,
    pub(crate) types: Vec<OwnType>,
    retention: Option<SignedDuration>,
}

/// One of the organisation's own types of personal data.
pub(crate) struct OwnType {
    pub(crate) name: String,
    pub(crate) regex: Regex,
    pub(crate) level: Level,
}

/// What a front must know of a tool to offer it to an agent.
#[derive(Clone, Debug)]
pub struct ToolTerms {
    /// The justification that a call needs.
    pub justification: JustificationNeed,
    /// The purposes of which a call must name one.
    pub purposes: Vec<String>,
    /// Whether results are cut to the fields asked for.
    pub is_minimized: bool,
    /// Whether its description is flagged, or its name imitates another's. The agent should not see it.
    pub is_flagged: bool,
}

/// How many things a policy defines.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each is a count of what it is named for")]
pub struct Counts {
    pub tools: usize,
    pub rules: usize,
    pub business_rules: usize,
    pub limits: usize,
}

impl Policy {
    /// Loads a policy from YAML or JSON text. `name` appears in diagnostics.
    ///
    /// # Errors
    /// With everything that is wrong, if any rule cannot work.
    pub fn load(name: &str, text: &str, resources: &dyn Resources) -> Result<Self, InvalidPolicy> {
        load::load(name, text, resources)
    }

    /// The JSON Schema of a policy file.
    pub fn json_schema() -> serde_json::Value {
        schemars::generate::SchemaSettings::draft07()
            .into_generator()
            .into_root_schema_for::<PolicyFile>()
            .into()
    }

    /// This policy, with the tools that an upstream lists added to its catalog. What the policy says of a
    /// tool wins; the upstream supplies only its description and, where the policy has none, its schema.
    #[must_use]
    pub fn with_tools(&self, tools: &[ToolDefinition]) -> Self {
        let shadow = self.shadow().map(|shadow| Arc::new(shadow.with_tools(tools)));
        Self { listed: Arc::new(self.offered(Some(tools)).into_iter().collect()), shadow, ..self.clone() }
    }

    /// This policy, with an `explanation` in each verdict.
    #[must_use]
    pub fn explaining(&self) -> Self {
        Self { explains: true, ..self.clone() }
    }

    /// This policy, with `shadow` judging each event beside it. Where the two differ, the record says so; no
    /// verdict changes. The shadow's judge is never asked.
    #[must_use]
    pub fn with_shadow(&self, shadow: &Self) -> Self {
        let shadow = Self { judge: None, shadow: None, explains: false, ..shadow.clone() };
        Self { shadow: Some(Arc::new(shadow)), ..self.clone() }
    }

    /// The policy that runs beside this one.
    pub fn shadow(&self) -> Option<&Self> {
        self.shadow.as_deref()
    }

    /// Whether an upstream lists this tool.
    pub(crate) fn is_listed(&self, tool: &str) -> bool {
        !self.listed.is_empty() && self.listed.contains_key(tool)
    }

    /// The model judge, if there is one.
    pub fn judge(&self) -> Option<&Judge> {
        self.judge.as_deref()
    }

    /// This policy with a judge who has just this duty, for every event, or with no judge. It serves to show
    /// what a judge would be asked.
    #[must_use]
    pub fn with_only_duty(&self, duty: Option<Duty>) -> Self {
        let judge =
            self.judge().cloned().unwrap_or_else(|| Judge::new(Api::OpenAi, String::new(), String::new()));
        Self {
            judge: duty.map(|duty| Arc::new(Judge { duties: vec![Assignment::everywhere(duty)], ..judge })),
            ..self.clone()
        }
    }

    /// The file's `version`, or `unversioned`.
    pub fn version(&self) -> &str {
        &self.written.version
    }

    /// A digest of what the file and its includes say. Comments and layout do not change it.
    pub fn digest(&self) -> &str {
        &self.written.digest
    }

    /// What loads but is probably a mistake.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.written.warnings
    }

    /// How long the contents of records are kept.
    pub fn retention(&self) -> Option<SignedDuration> {
        self.written.privacy.retention
    }

    /// Whether a verdict can depend on this member of an event's `context`.
    pub fn reads_context(&self, member: &str) -> bool {
        [member, "*"].iter().any(|read| self.written.context_read.contains(*read))
    }

    /// Whether screening asks a classifier, which takes far longer than the built-in detectors.
    pub fn has_classifier(&self) -> bool {
        self.written.classifier.is_some()
    }

    /// How many things it defines.
    pub fn counts(&self) -> Counts {
        let Written { catalog, rules, business_rules, limits, .. } = &*self.written;
        Counts {
            tools: catalog.len(),
            rules: rules.all().len(),
            business_rules: business_rules.all().len(),
            limits: limits.all().len(),
        }
    }

    /// The names of its roles; none where it has the one implicit role.
    pub fn roles(&self) -> impl Iterator<Item = &str> {
        self.written.roles.names()
    }

    /// Whether a principal with this role is let in at all.
    pub fn admits(&self, role: Option<&str>) -> bool {
        self.written.roles.get(role).is_some()
    }

    /// The `description` of the rule with this id.
    pub fn description_of(&self, rule: &str) -> Option<&str> {
        self.written.rules.all().iter().find(|each| each.id == rule)?.description.as_deref()
    }

    /// The terms on which `role` may use `tool`, or nothing if every such call would be denied.
    pub fn terms(&self, role: Option<&str>, tool: &str) -> Option<ToolTerms> {
        let plan = self.plan(tool).filter(|plan| {
            self.written
                .roles
                .get(role)
                .is_some_and(|role| crate::gates::authorize::is_open(self, plan, role))
        })?;
        Some(ToolTerms {
            justification: plan.tool.justification,
            purposes: plan.tool.file.purposes.keys().cloned().collect(),
            is_minimized: plan.tool.is_minimized(),
            is_flagged: plan.is_flagged(RiskLevel::Low),
        })
    }

    /// Whether `mcp.methods` names this method.
    pub fn relays(&self, method: &str) -> bool {
        self.written.mcp.methods.iter().any(|named| named == method)
    }

    /// Everything that applies to the tool of this name, if it is in the catalog.
    pub(crate) fn plan(&self, tool: &str) -> Option<Arc<Plan>> {
        self.listed.get(tool).cloned().or_else(|| self.written.catalog.plan(&self.written, tool))
    }

    /// The plan for the result of a tool that is not in the catalog: public, and not trusted.
    pub(crate) fn default_plan(&self, tool: &str) -> Arc<Plan> {
        Arc::new(Plan::unknown(&self.written, tool))
    }

    /// The tools that an input offers, or else those of the catalog.
    pub(crate) fn offered(&self, tools: Option<&[ToolDefinition]>) -> Vec<(String, Arc<Plan>)> {
        match tools {
            Some(tools) => tools
                .iter()
                .map(|tool| (tool.name.clone(), Arc::new(Plan::listed(&self.written, tool))))
                .collect(),
            None => self
                .tool_names()
                .into_iter()
                .filter_map(|name| Some((name.to_owned(), self.plan(name)?)))
                .collect(),
        }
    }

    /// The names of the tools, without globs, in order.
    pub fn tool_names(&self) -> Vec<&str> {
        let mut names: Vec<_> =
            self.written.catalog.names().chain(self.listed.keys().map(|name| &**name)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

impl std::str::FromStr for Policy {
    type Err = InvalidPolicy;

    /// Loads a policy that includes no file.
    fn from_str(text: &str) -> Result<Self, InvalidPolicy> {
        Self::load("policy", text, &())
    }
}

impl std::fmt::Debug for Policy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Policy({}, {})", self.version(), self.digest())
    }
}
