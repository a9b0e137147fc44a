//! The catalog of tools, and the plan of what applies to each.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, RwLock};

use foldhash::{HashMap, HashMapExt};
use toolbooth_detect::action::{self, Actions};
use toolbooth_detect::injection::{self, Channel, KnownNames};
use wildmatch::WildMatch;

use super::file::{Effect, JustificationNeed, ToolFile};
use super::load::{Loader, Scope};
use super::names::{self, is_glob};
use super::parameters::Parameters;
use super::scalars::Screening;
use super::{Limit, Role, Rule, Written};
use super::{diagnostic::Diagnostic, document::At};
use crate::business::{BusinessRule, FieldPath};
use crate::condition::{Condition, Use};
use crate::{Level, RiskLevel, ToolDefinition, json};

/// One entry of the catalog.
pub(crate) struct Tool {
    pub(crate) file: ToolFile,
    pub(crate) justification: JustificationNeed,
    pub(crate) subject: Option<Subject>,
    pub(crate) field_selector: Option<FieldPath>,
    pub(crate) targets: Option<Vec<FieldPath>>,
    pub(crate) accepts_pii: Vec<FieldPath>,
    pub(crate) read_when: Option<Condition>,
    pub(crate) trusted_when: Option<Condition>,
    pub(crate) grounded_when: Option<Condition>,
    pub(crate) error_when: Option<Condition>,
    parameters: Option<Arc<Parameters>>,
    /// In lower case: a header `Email` must not slip past `email: pii`.
    field_globs: Vec<(WildMatch, Level)>,
}

/// Where a tool says whose data it touches.
pub(crate) enum Subject {
    Argument(FieldPath),
    ResultField(String),
}

impl Tool {
    fn bare(file: ToolFile, justification: Option<JustificationNeed>) -> Self {
        let by_level = match file.access_level {
            Level::Public => JustificationNeed::Optional,
            _ => JustificationNeed::Required,
        };
        Self {
            justification: file.justification.or(justification).unwrap_or(by_level),
            field_globs: file
                .fields
                .iter()
                .map(|(name, level)| (WildMatch::new(&name.to_lowercase()), *level))
                .collect(),
            file,
            subject: None,
            field_selector: None,
            targets: None,
            accepts_pii: Vec::new(),
            read_when: None,
            trusted_when: None,
            grounded_when: None,
            error_when: None,
            parameters: None,
        }
    }

    /// Whether calls must name their fields, and results are cut to them.
    pub(crate) fn is_minimized(&self) -> bool {
        self.field_selector.is_some() || !self.file.purposes.is_empty()
    }

    /// The level that `fields` gives this name: that of its own entry, else the highest of its globs.
    pub(crate) fn field_level(&self, name: &str) -> Option<Level> {
        if self.field_globs.is_empty() {
            return None;
        }
        self.file.fields.get(name).copied().or_else(|| {
            let name = name.trim().to_lowercase();
            self.field_globs.iter().filter(|(glob, _)| glob.matches(&name)).map(|(_, level)| *level).max()
        })
    }

    /// Whether a call may ask for a field of this name.
    pub(crate) fn declares(&self, name: &str) -> bool {
        let by_glob = |glob: &String| is_glob(glob) && WildMatch::new(glob).matches(name);
        let in_purpose = || self.file.purposes.values().flatten().any(|field| field == name);
        !is_glob(name)
            && (self.file.fields.contains_key(name) || self.file.fields.keys().any(by_glob) || in_purpose())
    }

    fn load(loader: &mut Loader<'_>, key: &str, file: ToolFile, at: At<'_>) -> Self {
        let scope = Scope { tools: &[key.to_owned()], is_own: true };
        let mut tool = Self::bare(file, loader.justification);
        let file = &tool.file;
        let mut paths = |key, paths: &[String]| -> Vec<FieldPath> {
            let each = paths.iter().enumerate();
            each.filter_map(|(index, path)| loader.path(path, at.key(key).index(index), scope)).collect()
        };
        tool.targets = file.targets.as_deref().map(|targets| paths("targets", targets));
        tool.accepts_pii = paths("accepts_pii", &file.accepts_pii);
        tool.field_selector = paths("field_selector", file.field_selector.as_slice()).pop();
        tool.subject = match file.subject.as_deref().and_then(|subject| subject.strip_prefix("result.")) {
            Some(field) => Some(Subject::ResultField(field.to_owned())),
            None => paths("subject", file.subject.as_slice()).pop().map(Subject::Argument),
        };
        let mut condition = |key, text, purpose| loader.condition(text, at.key(key), scope, purpose);
        tool.read_when = condition("read_when", file.read_when.as_ref(), Use::Test);
        tool.trusted_when = condition("trusted_when", file.trusted_when.as_ref(), Use::Test);
        tool.grounded_when = condition("grounded_when", file.grounded_when.as_ref(), Use::Test);
        tool.error_when = condition("error_when", file.error_when.as_ref(), Use::ResultTest);
        tool.parameters = loader.parameters.get(key).cloned().flatten();
        tool.check_privacy(loader, at);
        tool
    }

    fn check_privacy(&self, loader: &mut Loader<'_>, at: At<'_>) {
        let file = &self.file;
        if file.field_selector.is_some() && file.fields.is_empty() && file.purposes.is_empty() {
            let dead =
                at.key("field_selector").name().error("no field can be asked for, since none is declared");
            loader.problems.push(dead.help("add `fields`, with the level of each"));
        }
        for (purpose, fields) in &file.purposes {
            let at = at.key("purposes").key(purpose);
            if fields.is_empty() {
                loader.problems.push(at.name().error(format!("the purpose `{purpose}` lists no field")));
            }
            for (index, field) in fields.iter().enumerate() {
                if is_glob(field) || !file.fields.is_empty() && self.field_level(field).is_none() {
                    let unknown =
                        at.index(index).place().error(format!("`fields` does not declare `{field}`"));
                    loader.problems.push(unknown.suggest(field, file.fields.keys().map(String::as_str)));
                }
            }
        }
        for (index, name) in file.mask.iter().flatten().enumerate() {
            if !loader.type_names.iter().any(|known| known.eq_ignore_ascii_case(name)) {
                let unknown = at.key("mask").index(index).place().error(format!("unknown type `{name}`"));
                loader.problems.push(unknown.suggest(name, loader.type_names.iter().map(String::as_str)));
            }
        }
    }
}

/// Everything that applies to one tool, by its real name.
pub(crate) struct Plan {
    pub(crate) tool: Arc<Tool>,
    pub(crate) parameters: Option<Arc<Parameters>>,
    pub(crate) description: String,
    pub(crate) screening: Screening,
    pub(crate) business_rules: Vec<Arc<BusinessRule>>,
    pub(crate) limits: Vec<Arc<Limit>>,
    /// The tool of the policy whose name this one, which the policy does not name, is made to look like.
    pub(crate) imitates: Option<String>,
    name: String,
    rules_for_all: Vec<Arc<Rule>>,
    rules_by_role: HashMap<String, Vec<Arc<Rule>>>,
    /// The upstream's other words, as in the schema, which the agent reads like the description.
    remarks: Vec<String>,
    suspicion: OnceLock<f32>,
    actions: OnceLock<Actions>,
}

impl Plan {
    fn new(policy: &Written, name: &str, tool: Arc<Tool>) -> Self {
        let mut rules_for_all = Vec::new();
        let mut rules_by_role = HashMap::<_, Vec<_>>::new();
        for rule in policy.rules.of(name) {
            match &rule.roles {
                None => rules_for_all.push(rule),
                Some(roles) => roles
                    .iter()
                    .for_each(|role| rules_by_role.entry(role.clone()).or_default().push(rule.clone())),
            }
        }
        Self {
            name: name.to_owned(),
            imitates: (!policy.catalog.exact.contains_key(name))
                .then(|| policy.imitated(name))
                .flatten()
                .map(str::to_owned),
            parameters: tool.parameters.clone(),
            description: tool.file.description.clone().unwrap_or_default(),
            screening: tool.file.screening.unwrap_or(policy.screening),
            business_rules: policy.business_rules.of(name),
            limits: policy.limits.of(name),
            tool,
            rules_for_all,
            rules_by_role,
            remarks: Vec::new(),
            suspicion: OnceLock::new(),
            actions: OnceLock::new(),
        }
    }

    pub(super) fn unknown(policy: &Written, name: &str) -> Self {
        Self::new(policy, name, policy.catalog.fallback.clone())
    }

    pub(super) fn listed(policy: &Written, listed: &ToolDefinition) -> Self {
        let tool = policy.catalog.entry(&listed.name).unwrap_or(&policy.catalog.fallback);
        let mut plan = Self::new(policy, &listed.name, tool.clone());
        if !listed.description.is_empty() {
            plan.description.clone_from(&listed.description);
        }
        let in_schema = listed.parameters.iter().flat_map(json::texts).map(str::to_owned);
        plan.remarks = in_schema.chain(listed.remarks.iter().cloned()).collect();
        plan.remarks.sort_unstable();
        plan.remarks.dedup();
        if let Some(schema) = &listed.parameters {
            plan.parameters.get_or_insert_with(|| Arc::new(Parameters::new(schema.clone())));
        }
        plan
    }

    /// The rules that name this tool and this role. One that names two of its ancestors comes twice.
    pub(crate) fn rules<'a>(&'a self, role: &'a Role) -> impl Iterator<Item = &'a Rule> {
        let inherited = role.lineage.iter().filter_map(|name| self.rules_by_role.get(name)).flatten();
        self.rules_for_all.iter().chain(inherited).map(|rule| &**rule)
    }

    /// How likely it is that the description is poisoned. Each text is screened by itself, since a row of
    /// unrelated sentences looks planted.
    pub(crate) fn suspicion(&self) -> f32 {
        let screen = |text: &String| injection::screen(text, Channel::ToolDescription).confidence;
        *self
            .suspicion
            .get_or_init(|| self.remarks.iter().map(screen).fold(screen(&self.description), f32::max))
    }

    pub(crate) fn is_flagged(&self, risk: RiskLevel) -> bool {
        self.screening
            .threshold(risk)
            .is_some_and(|least| self.imitates.is_some() || self.suspicion() >= least)
    }

    pub(crate) fn actions(&self) -> Actions {
        *self.actions.get_or_init(|| match action::of_tool(&self.name, &self.description) {
            none if none == Actions::default() && self.tool.file.effect == Effect::Destructive => {
                action::Action::Delete.into()
            }
            actions => actions,
        })
    }
}

const MAX_GLOBBED_PLANS: usize = 10_000;

pub(super) struct Catalog {
    exact: HashMap<String, (Arc<Tool>, OnceLock<Arc<Plan>>)>,
    /// The longest first.
    globs: Vec<(WildMatch, Arc<Tool>)>,
    /// The plans of names that a glob has matched.
    globbed: RwLock<HashMap<String, Arc<Plan>>>,
    /// For a tool that only an upstream lists.
    fallback: Arc<Tool>,
    known_names: OnceLock<KnownNames>,
}

impl Catalog {
    pub(super) fn load(
        loader: &mut Loader<'_>,
        tools: BTreeMap<String, Option<ToolFile>>,
        at: At<'_>,
    ) -> Self {
        let mut exact = HashMap::new();
        let mut globs = Vec::new();
        for (key, file) in tools {
            let tool = Arc::new(Tool::load(loader, &key, file.unwrap_or_default(), at.key(&key)));
            if is_glob(&key) {
                globs.push((key, tool));
            } else {
                exact.insert(key, (tool, OnceLock::new()));
            }
        }
        globs.sort_by_key(|(key, _)| std::cmp::Reverse(key.chars().count()));
        let keys: Vec<&str> = globs.iter().map(|(key, _)| &**key).collect();
        loader.problems.extend(ties(&keys, at));
        Self {
            exact,
            globs: globs.into_iter().map(|(key, tool)| (WildMatch::new(&key), tool)).collect(),
            globbed: RwLock::default(),
            fallback: Arc::new(Tool::bare(ToolFile::default(), loader.justification)),
            known_names: OnceLock::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.exact.len() + self.globs.len()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.exact.keys().map(String::as_str)
    }

    pub(super) fn known_names(&self) -> &KnownNames {
        self.known_names.get_or_init(|| KnownNames::new(self.names()))
    }

    pub(super) fn plan(&self, policy: &Written, name: &str) -> Option<Arc<Plan>> {
        let plan = |tool: &Arc<Tool>| Arc::new(Plan::new(policy, name, tool.clone()));
        match self.exact.get(name) {
            Some((tool, cached)) => Some(cached.get_or_init(|| plan(tool)).clone()),
            None => {
                if let Some(known) = self.globbed.read().ok().and_then(|plans| plans.get(name).cloned()) {
                    return Some(known);
                }
                let made = plan(self.entry(name)?);
                if let Some(mut plans) =
                    self.globbed.write().ok().filter(|plans| plans.len() < MAX_GLOBBED_PLANS)
                {
                    plans.insert(name.to_owned(), made.clone());
                }
                Some(made)
            }
        }
    }

    pub(super) fn entry(&self, name: &str) -> Option<&Arc<Tool>> {
        let globbed = || self.globs.iter().find(|(glob, _)| glob.matches(name)).map(|(_, tool)| tool);
        self.exact.get(name).map(|(tool, _)| tool).or_else(globbed)
    }
}

fn ties(globs: &[&str], at: At<'_>) -> Vec<Diagnostic> {
    let mut ties = Vec::new();
    for equally_long in globs.chunk_by(|a, b| a.chars().count() == b.chars().count()) {
        for (index, glob) in equally_long.iter().enumerate() {
            if let Some(other) = equally_long.iter().take(index).find(|other| names::overlap(glob, other)) {
                let tie = at
                    .key(glob)
                    .name()
                    .error(format!("`{glob}` and `{other}` are equally long and can match one tool"));
                ties.push(tie.help("make one of them longer, so that it wins"));
            }
        }
    }
    ties
}
