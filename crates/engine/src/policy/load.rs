//! From text to a policy, checking every name against what it must refer to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use jiff::SignedDuration;
use jiff::tz::TimeZone;
use serde_json::Value;
use sha2::{Digest, Sha256};
use toolbooth_detect::pii;
use wildmatch::WildMatch;

use super::catalog::Catalog;
use super::diagnostic::{Diagnostic, InvalidPolicy, Place, closest};
use super::document::{At, Document};
use super::file::{BusinessRuleFile, JustificationNeed, PolicyFile, PrivacyFile};
use super::names::{self, ByTool, is_glob};
use super::outline::Places;
use super::parameters::Parameters;
use super::roles::Roles;
use super::scalars::{Age, Text};
use super::{Limit, OwnType, Policy, Privacy, Resources, Rule, Written, lint, rules};
use crate::Level;
use crate::business::{BusinessRule, FieldPath};
use crate::condition::{self, Condition, Mention, Use};
use crate::judge::{Duty, Judge};

pub(super) fn load(name: &str, text: &str, resources: &dyn Resources) -> Result<Policy, InvalidPolicy> {
    let document = Document::parse(name, text)?;
    let root = document.root();
    if root.is_null() {
        return Err(root.place().error("the policy is empty").help("it needs `tools` and `rules`").into());
    }
    refuse_blanks(root, 0)?;
    let file: PolicyFile = root.read()?;

    let mut problems = Vec::new();
    let roles = Roles::load(file.roles.as_ref(), root.key("roles"), &mut problems);
    let privacy = load_privacy(file.privacy.unwrap_or_default(), root.key("privacy"), &mut problems);
    let timezone = load_timezone(file.timezone.as_deref(), root.key("timezone"), &mut problems);
    let classifier = file.classifier.and_then(|named| {
        let unfit = |cause| {
            root.key("classifier").key("model").place().error(format!("cannot load the classifier: {cause}"))
        };
        resources.classifier(&named.model, &named.labels).map_err(|cause| problems.push(unfit(cause))).ok()
    });
    let mut parameters = BTreeMap::new();
    for (key, tool) in &file.tools {
        let schema = tool.as_ref().and_then(|tool| tool.parameters.clone()).map(Parameters::new);
        schema
            .iter()
            .for_each(|schema| schema.check(root.key("tools").key(key).key("parameters"), &mut problems));
        parameters.insert(key.clone(), schema.map(Arc::new));
    }
    let built_in_types = pii::Kind::ALL.iter().map(|kind| kind.name().to_owned());
    let mut loader = Loader {
        problems,
        justification: file.justification,
        type_names: built_in_types.chain(privacy.types.iter().map(|own| own.name.clone())).collect(),
        catalog_globs: parameters.keys().filter(|key| is_glob(key)).cloned().collect(),
        parameters,
        roles: &roles,
        ids: HashMap::with_capacity(file.rules.len()),
        reads_results: false,
        context_read: BTreeSet::new(),
        judge: None,
        digest: Sha256::new_with_prefix(document.to_json()),
        resources,
    };

    loader.judge = file.judge.map(|file| super::judge::load(&mut loader, file, root.key("judge")));
    for text in loader.judge.iter().flat_map(|judge| judge.policy_text.iter().chain(judge.prompts.values())) {
        loader.digest.update(Value::from(text.trim()).to_string());
    }
    let tools = file.tools.keys().map(|key| (key.clone(), root.key("tools").key(key).name())).collect();
    let catalog = Catalog::load(&mut loader, file.tools, root.key("tools"));
    let mut rules = ByTool::default();
    for (index, file) in file.rules.into_iter().enumerate() {
        let rule = Rule::load(&mut loader, file, root.key("rules").index(index));
        rules.push(&rule.tools.clone(), rule);
    }
    let mut business_rules = ByTool::default();
    let listed = file.business_rules.unwrap_or_default();
    loader.business_rules(listed, None, root.key("business_rules"), &mut business_rules);
    let mut limits = ByTool::default();
    for (index, mut file) in file.limits.into_iter().flatten().enumerate() {
        let at = root.key("limits").index(index);
        let tools = loader.tools_or_all(file.tools.take(), at.key("tools"));
        limits.push(&tools, Limit::load(&mut loader, file, &tools, at));
    }

    let Loader { problems, reads_results, context_read, digest, judge, ids, .. } = loader;
    let reads_results = reads_results || judge.as_ref().is_some_and(|judge| judge.has(Duty::BusinessRules));
    let (errors, warnings): (Vec<_>, _) = problems.into_iter().partition(Diagnostic::is_error);
    if !errors.is_empty() {
        return Err(InvalidPolicy::of_the_first(errors));
    }
    let lifetime = file.approvals.and_then(|approvals| approvals.expire_after);
    let mut written = Written {
        version: file.version.map_or_else(|| "unversioned".to_owned(), |version| version.0),
        digest: hex::encode(digest.finalize()),
        uncovered: file.default,
        on_conflict: file.on_conflict,
        on_warning: file.on_warning,
        screening: file.screening.unwrap_or_default(),
        flow: file.flow,
        mcp: file.mcp.unwrap_or_default(),
        approval_lifetime: lifetime.map_or(SignedDuration::from_hours(24), |period| period.0),
        classifier,
        timezone,
        roles,
        privacy,
        reads_results,
        context_read,
        catalog,
        rules,
        business_rules,
        limits,
        warnings,
        places: Places { ids, tools },
    };
    written.warnings.extend(lint::rules_that_never_decide(&written));
    let (written, judge) = (Arc::new(written), judge.map(Arc::new));
    Ok(Policy {
        written,
        listed: Arc::default(),
        doubts: Arc::default(),
        judge,
        shadow: None,
        explains: false,
    })
}

/// The tools that a rule is about.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) tools: &'a [String],
    /// Whether this is a catalog entry speaking of itself.
    pub(super) is_own: bool,
}

impl<'a> Scope<'a> {
    pub(super) fn of(tools: &'a [String]) -> Self {
        Self { tools, is_own: false }
    }
}

/// What the parts of a policy are checked against, and the problems found so far.
pub(super) struct Loader<'a> {
    pub(super) problems: Vec<Diagnostic>,
    pub(super) justification: Option<JustificationNeed>,
    pub(super) type_names: Vec<String>,
    /// By catalog key.
    pub(super) parameters: BTreeMap<String, Option<Arc<Parameters>>>,
    pub(super) judge: Option<Judge>,
    catalog_globs: Vec<String>,
    roles: &'a Roles,
    ids: HashMap<String, Place>,
    reads_results: bool,
    context_read: BTreeSet<String>,
    digest: Sha256,
    resources: &'a dyn Resources,
}

impl Loader<'_> {
    pub(super) fn id(&mut self, id: &str, at: At<'_>) {
        if id.trim().is_empty() {
            self.problems.push(at.place().error("the id is empty").help("verdicts cite a rule by its id"));
        } else if let Some(first) = self.ids.insert(id.to_owned(), at.place()) {
            let repeated = at.place().error(format!("the id `{id}` is repeated"));
            self.problems.push(repeated.help(format!(
                "rename it: {}:{} has it too",
                first.file(),
                first.line()
            )));
        }
    }

    pub(super) fn tools(&mut self, tools: &[String], at: At<'_>) {
        if tools.is_empty() {
            let dead = at.name().error("`tools` is empty, so this never applies");
            self.problems.push(dead.help("write `[\"*\"]` for every tool"));
        }
        for (index, tool) in tools.iter().enumerate() {
            self.tool(tool, at.index(index).place());
        }
    }

    pub(super) fn role(&mut self, role: &str, place: Place) {
        if !self.roles.named().is_some_and(|roles| roles.contains_key(role)) {
            let unknown = place.error(format!("unknown role `{role}`")).help("declare it under `roles`");
            self.problems.push(unknown.suggest(role, self.roles.names()));
        }
    }

    pub(super) fn path(&mut self, text: &str, at: At<'_>, scope: Scope<'_>) -> Option<FieldPath> {
        let path = FieldPath::parse(text).map_err(|(problem, help)| at.place().error(problem).help(help));
        let path = path.map_err(|problem| self.problems.push(problem)).ok()?;
        if let Some(steps) = path.argument_steps() {
            self.argument(steps, at, scope);
        }
        self.context_read.extend(path.context_member().cloned());
        Some(path)
    }

    pub(super) fn condition(
        &mut self,
        text: Option<&Text>,
        at: At<'_>,
        scope: Scope<'_>,
        purpose: Use,
    ) -> Option<Condition> {
        let (condition, mentions) = condition::compile(&text?.0, purpose);
        for mention in mentions {
            match mention {
                Mention::Argument(steps) => self.argument(&steps, at, scope),
                Mention::EarlierArgument(tools, steps) => self.argument(&steps, at, Scope::of(&tools)),
                Mention::Tool(tool) => self.tool(&tool, at.word(&tool)),
                Mention::Role(role) if self.roles.named().is_some() => self.role(&role, at.word(&role)),
                Mention::Role(_) => {}
                Mention::Context(member) => drop(self.context_read.insert(member)),
                Mention::Unknown { what, name, known } => {
                    let unknown = at.word(&name).error(format!("unknown {what} `{name}`"));
                    self.problems.push(unknown.suggest(&name, known.split_whitespace()));
                }
                Mention::Fault { word, problem, help } => {
                    self.problems.push(at.word(&word).error(problem).help(help))
                }
            }
        }
        self.reads_results |= condition.as_ref().is_some_and(Condition::reads_results);
        condition
    }

    /// The name and text of a file that the policy names.
    pub(super) fn read(&self, path: &str, at: At<'_>) -> Result<(String, String), Diagnostic> {
        let (name, text) = self.resources.read(path).map_err(|cause| {
            at.place()
                .error(format!("cannot read `{path}`: {cause}"))
                .help("the path is relative to the policy file")
        })?;
        Ok((name, text.replace("\r\n", "\n")))
    }

    fn tools_or_all(&mut self, tools: Option<Vec<String>>, at: At<'_>) -> Vec<String> {
        tools.inspect(|tools| self.tools(tools, at)).unwrap_or_else(|| vec!["*".to_owned()])
    }

    fn tool(&mut self, tool: &str, place: Place) {
        let known = || self.parameters.keys().map(String::as_str);
        if self.parameters.contains_key(tool) || tool == "*" {
            return;
        }
        let problem = match (self.entries(tool).first(), is_glob(tool)) {
            (Some(_), true) => return,
            (None, true) => place
                .warning(format!("`{tool}` matches no tool of the catalog"))
                .help("it applies only to tools that a proxy's upstream lists"),
            (Some(glob), false) => place
                .warning(format!(
                    "the catalog knows `{tool}` only through `{glob}`, so a misspelling would go unseen"
                ))
                .help(closest(tool, known()).map_or("give it an entry under `tools`".into(), |name| {
                    format!("did you mean `{name}`?")
                })),
            (None, false) => place
                .error(format!("unknown tool `{tool}`"))
                .help("declare it under `tools`")
                .suggest(tool, known()),
        };
        self.problems.push(problem);
    }

    /// The catalog's keys that can stand for a tool of this name or glob.
    fn entries(&self, tool: &str) -> Vec<&str> {
        let globs = self.catalog_globs.iter().map(String::as_str).filter(|glob| names::overlap(glob, tool));
        if is_glob(tool) {
            let pattern = WildMatch::new(tool);
            let prefix = tool.split(['*', '?']).next().unwrap_or_default();
            let keys = self.parameters.range(prefix.to_owned()..).map(|(key, _)| key.as_str());
            let exact = keys
                .take_while(|key| key.starts_with(prefix))
                .filter(|key| !is_glob(key) && pattern.matches(key));
            exact.chain(globs).collect()
        } else {
            let own = self.parameters.get_key_value(tool).map(|(key, _)| key.as_str());
            own.or_else(|| globs.max_by_key(|glob| glob.chars().count())).into_iter().collect()
        }
    }

    /// An argument that no tool of the rule has is an error. One that only some lack is a warning.
    fn argument(&mut self, steps: &[String], at: At<'_>, scope: Scope<'_>) {
        let mut entries: Vec<&str> = scope.tools.iter().map(String::as_str).collect();
        if !scope.is_own {
            entries = entries.into_iter().flat_map(|tool| self.entries(tool)).collect();
        }
        let lacks = |&entry| Some((entry, self.parameters.get(entry)?.as_ref()?.lacks(steps)?));
        let lacking: Vec<(&str, _)> = entries.iter().filter_map(lacks).collect();
        let Some((tool, undeclared)) = lacking.first() else { return };
        let (place, name) = (at.word(undeclared.name), undeclared.name);
        let message = format!("the `parameters` of `{tool}` have no `{name}`");
        let is_named = scope.is_own || scope.tools.iter().any(|tool| !is_glob(tool));
        let problem = if lacking.len() == entries.len() && is_named {
            place.error(message)
        } else {
            place.warning(message)
        };
        let problem = problem.suggest(name, undeclared.declared.iter().copied());
        self.problems.push(problem);
    }

    fn business_rules(
        &mut self,
        files: Vec<BusinessRuleFile>,
        included_for: Option<&[String]>,
        at: At<'_>,
        loaded: &mut ByTool<BusinessRule>,
    ) {
        for (index, mut file) in files.into_iter().enumerate() {
            let at = at.index(index);
            let tools = match (file.tools.take(), included_for) {
                (None, Some(tools)) => tools.to_vec(),
                (own, _) => self.tools_or_all(own, at.key("tools")),
            };
            match file.include.take() {
                Some(_) if included_for.is_some() => {
                    let nested = at.key("include").name().error("an included file cannot include another");
                    self.problems.push(nested.help("include both from the policy"));
                }
                Some(path) => {
                    if let Err(problem) = self.include(&path, &tools, at, loaded) {
                        self.problems.push(problem);
                    }
                }
                None => {
                    if let Some(rule) = rules::load_business_rule(self, file, &tools, at) {
                        loaded.push(&tools, rule);
                    }
                }
            }
        }
    }

    fn include(
        &mut self,
        path: &str,
        tools: &[String],
        at: At<'_>,
        loaded: &mut ByTool<BusinessRule>,
    ) -> Result<(), Diagnostic> {
        if let Some((key, member)) = at.members().find(|(key, _)| !matches!(*key, "include" | "tools")) {
            return Err(member
                .name()
                .error(format!("`{key}` means nothing beside `include`"))
                .help("only `tools` does"));
        }
        let (name, text) = self.read(path, at.key("include"))?;
        let document = Document::parse(&name, &text)?;
        refuse_blanks(document.root(), 1)?;
        self.digest.update(document.to_json());
        self.business_rules(document.root().read()?, Some(tools), document.root(), loaded);
        Ok(())
    }
}

/// A key with nothing after it must not read as an absent one: a blank `when:` would make a rule match always.
fn refuse_blanks(at: At<'_>, depth: usize) -> Result<(), Diagnostic> {
    at.items().try_for_each(|item| refuse_blanks(item, depth + 1))?;
    for (key, member) in at.members() {
        let may_be_blank = match depth {
            0 => matches!(key, "business_rules" | "limits" | "privacy"),
            1 => true,
            _ => matches!(key, "value" | "policy_reference"),
        };
        if member.is_null() && !may_be_blank {
            return Err(member
                .name()
                .error(format!("`{key}` has no value"))
                .help("give it one, or leave the key out"));
        }
        if key != "parameters" || depth == 1 {
            refuse_blanks(member, depth + 1)?;
        }
    }
    Ok(())
}

fn load_timezone(name: Option<&str>, at: At<'_>, problems: &mut Vec<Diagnostic>) -> TimeZone {
    let Some(name) = name else { return TimeZone::UTC };
    TimeZone::get(name).unwrap_or_else(|_| {
        let known: Vec<String> = jiff::tz::db().available().map(|zone| zone.to_string()).collect();
        let help = match closest(name, known.iter().map(String::as_str)) {
            Some(zone) => format!("did you mean `{zone}`?"),
            None => "use an IANA name, such as `Europe/Paris`".to_owned(),
        };
        problems.push(at.place().error(format!("unknown time zone `{name}`")).help(help));
        TimeZone::UTC
    })
}

fn load_privacy(file: PrivacyFile, at: At<'_>, problems: &mut Vec<Diagnostic>) -> Privacy {
    let mut types = Vec::new();
    for (index, own) in file.types.into_iter().enumerate() {
        let at = at.key("types").index(index);
        if own.name.is_empty()
            || !own.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        {
            problems
                .push(at.key("name").place().error("a type's name holds only letters, digits, `_` and `-`"));
        }
        match condition::regex(&own.regex) {
            Ok(regex) => {
                types.push(OwnType { name: own.name, regex, level: own.level.unwrap_or(Level::Pii) })
            }
            Err((problem, help)) => problems.push(at.key("regex").place().error(problem).help(help)),
        }
    }
    Privacy {
        takes_requests: file.data_subject_requests.unwrap_or(true),
        dsr_message: file.dsr_message,
        reply_values: file.reply_values.map_or(1, |most| most.0),
        retention: file.retention.map(|Age(period)| period.0),
        types,
    }
}
