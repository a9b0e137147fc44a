//! What a policy says, as plain data for the tools that reason about it. No decision reads this.

use std::collections::BTreeMap;

use foldhash::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use toolbooth_detect::action::{self, Action};

pub use super::file::{Effect, FlowMode, Per};
use super::file::{OnConflict, OnWarning};
use super::names::is_glob;
use super::scalars::Trusted;
use super::{JustificationNeed, Place, Policy, Role, Rule, Written};
pub use crate::business::Operator;
pub use crate::condition::logic::{Logic, Relation, Term};
use crate::explain::RuleKind;
use crate::{Level, RiskLevel, Severity};

/// A whole policy.
#[derive(Clone, Debug)]
pub struct Outline {
    /// Whether an allow rule turns a deny rule's denial into a hold.
    pub confirms_conflicts: bool,
    /// Whether a business rule's warning holds the call.
    pub confirms_warnings: bool,
    /// Its flow control.
    pub flow: FlowMode,
    /// The zone of its bare dates.
    pub timezone: TimeZone,
    /// Its roles, or the one that is implicit.
    pub roles: Vec<RoleOutline>,
    /// Its catalog, by name.
    pub tools: Vec<ToolOutline>,
    /// Its rules, business rules and limits, each in the file's order.
    pub rules: Vec<RuleOutline>,
}

/// A role, with what it inherits.
#[derive(Clone, Debug)]
pub struct RoleOutline {
    /// Absent for the implicit role.
    pub name: Option<String>,
    /// The levels that it may see, `public` among them.
    pub clearance: Vec<Level>,
}

/// An entry of the catalog.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the undocumented ones are the keys of the policy file")]
pub struct ToolOutline {
    /// Its name or glob.
    pub name: String,
    /// Where that is written.
    pub place: Option<Place>,
    pub description: String,
    pub effect: Effect,
    pub access_level: Level,
    pub risk: RiskLevel,
    pub justification: JustificationNeed,
    pub parameters: Option<Value>,
    pub subject: Option<String>,
    pub field_selector: Option<String>,
    pub fields: BTreeMap<String, Level>,
    pub purposes: BTreeMap<String, Vec<String>>,
    pub targets: Option<Vec<String>>,
    pub accepts_pii: Vec<String>,
    pub grounded_when: Option<String>,
    pub bulk: bool,
    /// Whether every field of its results is trusted.
    pub is_trusted: bool,
    /// Whether its name or description says that it sends or shares something.
    pub seems_to_send: bool,
    /// Whether its name says that it deletes.
    pub seems_to_delete: bool,
}

/// A rule, a business rule or a limit.
#[derive(Clone, Debug)]
pub struct RuleOutline {
    /// Its id.
    pub id: String,
    /// Where that is written.
    pub place: Option<Place>,
    /// What it is.
    pub kind: RuleKind,
    /// Names or globs.
    pub tools: Vec<String>,
    /// The indices, in [`Outline::roles`], of those that it applies to.
    pub roles: Vec<usize>,
    /// The levels of risk at which it applies.
    pub risk_levels: Vec<RiskLevel>,
    /// Its condition.
    pub when: Option<Logic>,
    /// Whether an allow rule holds at high risk.
    pub preauthorized: bool,
    /// Whether a confirm rule lets the agent's own user answer.
    pub by_user: bool,
    /// What a business rule tests, unless it is prose.
    pub test: Option<TestOutline>,
    /// What a limit counts.
    pub limit: Option<LimitOutline>,
}

/// The test of a business rule.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each is a key of the policy file")]
pub struct TestOutline {
    pub field_path: String,
    pub operator: Operator,
    pub value: Value,
    pub severity: Severity,
}

/// The terms of a limit.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is a key of the policy file")]
pub struct LimitOutline {
    pub per: Per,
    pub key: Option<String>,
    pub window: Option<SignedDuration>,
    pub sum: Option<String>,
    pub max: String,
}

/// Where ids and the catalog's keys are written.
pub(super) struct Places {
    pub(super) ids: HashMap<String, Place>,
    pub(super) tools: Vec<(String, Place)>,
}

impl Outline {
    /// The stretch of time that a business rule's bound, such as `today+30d`, stands for.
    pub fn stretch(&self, bound: &str, now: Timestamp) -> Option<RangeInclusive<Timestamp>> {
        crate::business::dates::bound(bound, now, &self.timezone).ok()
    }

    /// The catalog's entry for a tool: its own, else that of the longest glob.
    pub fn tool(&self, name: &str) -> Option<&ToolOutline> {
        let own = self.tools.binary_search_by(|tool| tool.name.as_str().cmp(name)).ok();
        own.and_then(|index| self.tools.get(index)).or_else(|| {
            self.tools.iter().filter(|tool| covers(&tool.name, name)).max_by_key(|tool| tool.name.len())
        })
    }
}

impl ToolOutline {
    /// Whether it stands for many tools.
    pub fn is_glob(&self) -> bool {
        is_glob(&self.name)
    }
}

impl RuleOutline {
    /// Whether it applies to this tool, or to every tool of this glob.
    pub fn names(&self, tool: &str) -> bool {
        self.tools.iter().any(|pattern| covers(pattern, tool))
    }

    /// Whether any of its tools is a glob.
    pub fn has_glob(&self) -> bool {
        self.tools.iter().any(|tool| is_glob(tool))
    }
}

impl Policy {
    /// What it says.
    pub fn outline(&self) -> Outline {
        use RiskLevel::{Critical, High, Low, Medium};
        let written = &*self.written;
        let named =
            written.roles.named().into_iter().flatten().map(|(name, role)| (Some(name.clone()), role));
        let roles: Vec<_> =
            written.roles.get(None).map(|role| (None, role)).into_iter().chain(named).collect();
        let bare = |id: &String, kind, tools, when: Option<&crate::condition::Condition>| RuleOutline {
            id: id.clone(),
            place: written.places.ids.get(id).cloned(),
            kind,
            tools,
            roles: (0..roles.len()).collect(),
            risk_levels: vec![Low, Medium, High, Critical],
            when: when.map(|when| Logic::of(when.source())),
            preauthorized: false,
            by_user: false,
            test: None,
            limit: None,
        };
        let rules = written.rules.all().iter().map(|rule| {
            let mut outline = bare(&rule.id, rule.action.into(), rule.tools.clone(), rule.when.as_ref());
            outline.roles.retain(|index| roles.get(*index).is_some_and(|(_, role)| rule.is_for(role)));
            outline.risk_levels.retain(|risk| rule.applies_at(*risk));
            RuleOutline { preauthorized: rule.preauthorized, by_user: rule.by_user, ..outline }
        });
        let business_rules = written.business_rules.with_tools().map(|(rule, tools)| {
            let test = rule.comparison.as_ref().map(|(path, test)| {
                let (operator, value) = test.as_written();
                TestOutline { field_path: path.to_string(), operator, value, severity: rule.severity }
            });
            RuleOutline { test, ..bare(&rule.id, RuleKind::BusinessRule, tools, rule.when.as_ref()) }
        });
        let limits = written.limits.with_tools().map(|(limit, tools)| RuleOutline {
            limit: Some(LimitOutline {
                per: limit.per,
                key: limit.key.as_ref().map(|key| key.source().trim().to_owned()),
                window: limit.window,
                sum: limit.sum.as_ref().map(ToString::to_string),
                max: limit.max.to_plain_string(),
            }),
            ..bare(&limit.id, RuleKind::Limit, tools, None)
        });
        let levels = [Level::Public, Level::Pii, Level::Phi, Level::Sensitive];
        let role = |(name, role): &(Option<String>, &Role)| RoleOutline {
            name: name.clone(),
            clearance: levels.into_iter().filter(|level| role.clearance.allows(*level)).collect(),
        };
        Outline {
            confirms_conflicts: written.on_conflict == OnConflict::Confirm,
            confirms_warnings: written.on_warning == OnWarning::Confirm,
            flow: written.flow,
            timezone: written.timezone.clone(),
            rules: rules.chain(business_rules).chain(limits).collect(),
            roles: roles.iter().map(role).collect(),
            tools: written
                .places
                .tools
                .iter()
                .filter_map(|(name, place)| tool(written, name, place))
                .collect(),
        }
    }
}

impl Written {
    /// Whether the file has this text as a whole word.
    pub(crate) fn spells_out(&self, text: &str) -> bool {
        let file = self.places.tools.first().map(|(_, place)| &place.source.text);
        !text.is_empty() && file.is_some_and(|file| toolbooth_detect::words::contains_whole(file, text, "_-"))
    }

    /// The rules that name this tool, whatever their roles, in the file's order.
    pub(crate) fn rules_of(&self, tool: &str) -> Vec<Arc<Rule>> {
        self.rules.of(tool)
    }
}

impl Rule {
    pub(crate) fn is_for(&self, role: &Role) -> bool {
        self.roles.as_ref().is_none_or(|roles| roles.iter().any(|name| role.lineage.contains(name)))
    }
}

fn tool(written: &Written, name: &str, place: &Place) -> Option<ToolOutline> {
    let tool = written.catalog.entry(name)?;
    let file = &tool.file;
    let description = file.description.clone().unwrap_or_default();
    let is_public_read = file.effect == Effect::Read && file.access_level == Level::Public;
    Some(ToolOutline {
        name: name.to_owned(),
        place: Some(place.clone()),
        effect: file.effect,
        access_level: file.access_level,
        risk: file.risk.unwrap_or(if is_public_read { RiskLevel::Low } else { RiskLevel::High }),
        justification: tool.justification,
        parameters: file.parameters.clone(),
        subject: file.subject.clone(),
        field_selector: file.field_selector.clone(),
        fields: file.fields.clone(),
        purposes: file.purposes.clone(),
        targets: file.targets.clone(),
        accepts_pii: file.accepts_pii.clone(),
        grounded_when: file.grounded_when.as_ref().map(|when| when.0.trim().to_owned()),
        bulk: file.bulk,
        is_trusted: matches!(file.trusted, Trusted::All(true)),
        seems_to_send: [Action::Message, Action::Share]
            .into_iter()
            .any(|kind| action::of_tool(name, &description).overlaps(kind.into())),
        seems_to_delete: action::of_tool(name, "").overlaps(Action::Delete.into()),
        description,
    })
}

fn covers(pattern: &str, tool: &str) -> bool {
    pattern == tool || is_glob(pattern) && wildmatch::WildMatch::new(pattern).matches(tool)
}
