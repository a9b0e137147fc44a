//! Rules, business rules and limits, from the file's form to the one that gates use.

use bigdecimal::{BigDecimal, Signed};
use jiff::SignedDuration;

use super::diagnostic::Place;
use super::document::At;
use super::file::{BusinessRuleFile, Confirmer, LimitFile, Per, RuleAction, RuleFile};
use super::load::{Loader, Scope};
use crate::business::{BusinessRule, FieldPath, Test};
use crate::condition::{Condition, Use};
use crate::judge::Duty;
use crate::{RiskLevel, decimal};

pub(crate) struct Rule {
    pub(crate) id: String,
    pub(crate) action: RuleAction,
    pub(crate) when: Option<Condition>,
    pub(crate) preauthorized: bool,
    pub(crate) by_user: bool,
    pub(crate) message: Option<String>,
    pub(crate) description: Option<String>,
    pub(super) tools: Vec<String>,
    pub(super) roles: Option<Vec<String>>,
    pub(super) place: Place,
    risk_levels: Option<Vec<RiskLevel>>,
}

impl Rule {
    pub(super) fn load(loader: &mut Loader<'_>, file: RuleFile, at: At<'_>) -> Self {
        loader.id(&file.id.0, at.key("id"));
        loader.tools(&file.tools, at.key("tools"));
        for (index, role) in file.roles.iter().flatten().enumerate() {
            loader.role(role, at.key("roles").index(index).place());
        }
        for (key, is_empty) in [
            ("roles", file.roles.as_ref().is_some_and(Vec::is_empty)),
            ("risk_levels", file.risk_levels.as_ref().is_some_and(Vec::is_empty)),
        ] {
            if is_empty {
                let dead = at.key(key).name().error(format!("`{key}` is empty, so the rule never matches"));
                loader.problems.push(dead.help("leave it out to match all"));
            }
        }
        for (key, is_set, action) in [
            ("preauthorized", file.preauthorized, RuleAction::Allow),
            ("by", file.by.is_some(), RuleAction::Confirm),
        ] {
            if is_set && file.action != action {
                let idle = at.key(key).name().warning(format!("`{key}` means nothing in this rule"));
                loader.problems.push(idle.help(format!("it is for rules with `action: {action}`")));
            }
        }
        Self {
            when: loader.condition(file.when.as_ref(), at.key("when"), Scope::of(&file.tools), Use::Test),
            id: file.id.0,
            action: file.action,
            preauthorized: file.preauthorized,
            by_user: file.by == Some(Confirmer::User),
            message: file.message,
            description: file.description,
            tools: file.tools,
            roles: file.roles,
            place: at.key("id").place(),
            risk_levels: file.risk_levels,
        }
    }

    pub(crate) fn applies_at(&self, risk: RiskLevel) -> bool {
        let reaches = |&level: &RiskLevel| level == risk || self.action != RuleAction::Allow && level < risk;
        self.risk_levels.as_ref().is_none_or(|levels| levels.iter().any(reaches))
    }

    /// Whether it matches every call of its tools and roles.
    pub(crate) fn is_unconditional(&self) -> bool {
        use RiskLevel::{Critical, High, Low, Medium};
        self.when.is_none() && [Low, Medium, High, Critical].into_iter().all(|risk| self.applies_at(risk))
    }
}

pub(crate) struct Limit {
    pub(crate) id: String,
    pub(crate) per: Per,
    pub(crate) key: Option<Condition>,
    pub(crate) window: Option<SignedDuration>,
    pub(crate) sum: Option<FieldPath>,
    pub(crate) max: BigDecimal,
    pub(crate) message: Option<String>,
}

impl Limit {
    pub(super) fn load(loader: &mut Loader<'_>, file: LimitFile, tools: &[String], at: At<'_>) -> Self {
        loader.id(&file.id.0, at.key("id"));
        let max = decimal::parse(&file.max.0).filter(|max| !max.is_negative());
        if max.is_none() {
            let place = at.key("max").place();
            loader.problems.push(
                place.error("`max` must be a number, 0 or more").help("write it like `1000` or `99.50`"),
            );
        }
        Self {
            key: loader.condition(file.key.as_ref(), at.key("key"), Scope::of(tools), Use::Key),
            sum: file.sum.and_then(|sum| loader.path(&sum, at.key("sum"), Scope::of(tools))),
            id: file.id.0,
            per: file.per,
            window: file.window.map(|window| window.0),
            max: max.unwrap_or_default(),
            message: file.message,
        }
    }
}

pub(super) fn load_business_rule(
    loader: &mut Loader<'_>,
    file: BusinessRuleFile,
    tools: &[String],
    at: At<'_>,
) -> Option<BusinessRule> {
    let scope = Scope::of(tools);
    let missing =
        |key| at.place().error(format!("the key `{key}` is missing")).help(format!("add `{key}:` here"));
    let Some(id) = file.rule_id else {
        loader.problems.push(missing("rule_id"));
        return None;
    };
    loader.id(&id.0, at.key("rule_id"));
    let when = loader.condition(file.when.as_ref(), at.key("when"), scope, Use::Test);
    let comparison = match (file.field_path, file.operator) {
        (Some(path), Some(operator)) => {
            let path = loader.path(&path, at.key("field_path"), scope)?;
            let test = Test::new(operator, file.value, &mut |from| {
                loader.path(from, at.key("value").key("from"), scope)
            });
            let test = test.map_err(|(problem, help)| {
                loader.problems.push(at.key("value").place().error(problem).help(help))
            });
            Some((path, test.ok()?))
        }
        (None, None) if file.rule_description.is_some() && file.value.is_none() => {
            let is_read = |tool: &String| {
                loader.judge.as_ref().is_some_and(|judge| {
                    judge.is_on_duty(Duty::BusinessRules, Some(tool), RiskLevel::Critical)
                })
            };
            if !tools.iter().all(is_read) {
                let prose =
                    at.key("rule_id").place().error("this rule is prose, and there is no judge to read it");
                let help = "give it a `field_path` and an `operator`, or give a `judge` the duty `business_rules` for its tools";
                loader.problems.push(prose.help(help));
            }
            None
        }
        (path, _) => {
            loader.problems.push(missing(if path.is_none() { "field_path" } else { "operator" }));
            return None;
        }
    };
    Some(BusinessRule {
        id: id.0,
        description: file.rule_description.unwrap_or_default(),
        comparison,
        when,
        severity: file.severity.unwrap_or_default(),
        reference: file.policy_reference.map(|reference| reference.0),
    })
}
