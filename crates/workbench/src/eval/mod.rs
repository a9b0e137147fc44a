//! Running suites on the production engine, with the judge if the policy has one.

mod gate;
mod junit;
mod summary;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbooth::explain::RulePart;
use toolbooth::policy::outline::Outline;
use toolbooth::{Booth, Decision, Event, Policy, ReasonCode, RiskLevel, Store, Verdict};

pub use gate::{Baseline, Drift, Moved, Tolerance};
pub use junit::junit;
pub use summary::{Accuracy, Blocking, Coverage, Summary};

use crate::Error;
use crate::suite::{Mismatch, Scenario, Step, Suite};

/// How to run suites.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The policy, in place of the one that each suite names. A scenario that names its own keeps it.
    pub policy: Option<PathBuf>,
    /// How many times each scenario runs.
    pub repeat: NonZeroUsize,
    /// How many scenarios run at once.
    pub jobs: NonZeroUsize,
    /// An earlier run to compare with.
    pub baseline: Option<Baseline>,
    /// How many events may be wrong, or move without being expected to.
    pub tolerance: Tolerance,
    /// Whether a rule that no scenario reaches fails the run.
    pub needs_coverage: bool,
}

/// What came of running some suites.
#[derive(Clone, Debug)]
pub struct Run {
    /// Each scenario, in order.
    pub scenarios: Vec<Played>,
    /// The figures, and whether the run passes.
    pub summary: Summary,
}

/// What came of one scenario.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Played {
    /// Its suite's file.
    pub suite: String,
    /// Its name.
    pub scenario: String,
    /// Its policy's file.
    pub policy: String,
    /// Whether each event was as expected, each time.
    pub passed: bool,
    /// Its events.
    pub events: Vec<Checked>,
}

/// What came of one event. Of several tries, the verdict is the loosest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    /// Its line in the suite.
    pub line: Option<usize>,
    /// Its type, or `raw`.
    #[serde(rename = "type")]
    pub event_type: String,
    /// The tool of a call or result.
    pub tool: Option<String>,
    /// For a call: the higher of its tool's `risk` and its session's.
    pub risk: Option<RiskLevel>,
    /// The decision that was expected, if the step says.
    pub expected: Option<Decision>,
    /// As in the verdict.
    pub decision: Decision,
    /// As in the verdict.
    pub reason_code: ReasonCode,
    /// As in the verdict.
    pub policy_rule_cited: Option<String>,
    /// As in the verdict.
    pub reason: String,
    /// Whether anything was expected of it.
    pub is_checked: bool,
    /// What was not as expected, in any try.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mismatches: Vec<Mismatch>,
    /// How often each code came, where the tries disagree.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unstable: BTreeMap<ReasonCode, usize>,
    /// A digest of the conversation up to here, by which a later run finds the event under any name.
    pub digest: String,
    /// Each rule's part, and whether the step expects a business rule to be broken.
    #[serde(skip)]
    rules: Vec<(RulePart, Option<bool>)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policy: None,
            repeat: NonZeroUsize::MIN,
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            baseline: None,
            tolerance: Tolerance::default(),
            needs_coverage: false,
        }
    }
}

impl Settings {
    /// The policy file of a suite.
    pub fn policy_of<'a>(&'a self, suite: &'a Suite) -> &'a Path {
        self.policy.as_deref().or(suite.policy.as_deref()).unwrap_or(Path::new("toolbooth.yaml"))
    }
}

impl Checked {
    /// Its tool, or else its type.
    pub fn what(&self) -> String {
        match &self.tool {
            Some(tool) if self.event_type == "call" => tool.clone(),
            Some(tool) => format!("result of {tool}"),
            None => self.event_type.clone(),
        }
    }
}

/// Runs each scenario in a store of its own, in memory, and calls `progress` after each. No tool is called.
///
/// # Errors
/// If there is no scenario, or a policy does not load.
pub fn run(suites: &[Suite], settings: &Settings, progress: impl Fn() + Sync) -> Result<Run, Error> {
    let (mut policies, mut work) = (BTreeMap::new(), Vec::new());
    for suite in suites {
        for scenario in &suite.scenarios {
            let path = scenario.policy.as_deref().unwrap_or(settings.policy_of(suite));
            if !policies.contains_key(path) {
                let policy = toolbooth::load_policy(path)?.explaining();
                policies.insert(path, (policy.outline(), policy));
            }
            work.push((suite, scenario, path));
        }
    }
    if work.is_empty() {
        return Err(Error::BadRequest("there is no scenario to run".into()));
    }

    let next = AtomicUsize::new(0);
    let worker = || {
        let take =
            || Some(next.fetch_add(1, Ordering::Relaxed)).and_then(|index| Some((index, work.get(index)?)));
        let play = |(index, &(suite, scenario, path)): (usize, &(&Suite, &Scenario, &Path))| {
            let (outline, policy) = policies.get(path)?;
            let events = play(scenario, policy, outline, settings.repeat);
            progress();
            let played = Played {
                suite: suite.name.clone(),
                scenario: scenario.name.clone(),
                policy: path.display().to_string(),
                passed: events.iter().all(|event| event.mismatches.is_empty()),
                events,
            };
            Some((index, played))
        };
        std::iter::from_fn(take).filter_map(play).collect::<Vec<_>>()
    };
    let played: BTreeMap<usize, Played> = std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, worker).ok();
        let helpers: Vec<_> = (1..settings.jobs.get().min(work.len())).filter_map(spawn).collect();
        worker()
            .into_iter()
            .chain(helpers.into_iter().filter_map(|helper| helper.join().ok()).flatten())
            .collect()
    });
    if played.len() != work.len() {
        return Err(std::io::Error::other("a scenario did not finish").into());
    }
    let scenarios: Vec<Played> = played.into_values().collect();
    let outlines = policies.iter().map(|(path, (outline, _))| (path.display().to_string(), outline));
    Ok(Run { summary: Summary::of(&scenarios, outlines, settings), scenarios })
}

impl Run {
    /// As JSON Lines: each scenario, and then the summary. A later run can take them as its [`Baseline`].
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_json(&self, mut out: impl std::io::Write) -> std::io::Result<()> {
        for played in &self.scenarios {
            writeln!(out, "{}", serde_json::to_string(played)?)?;
        }
        writeln!(out, "{}", serde_json::to_string(&self.summary)?)?;
        out.flush()
    }
}

/// The verdicts of a scenario's events, in a fresh store.
pub(crate) fn verdicts(steps: &[Step], policy: &Policy) -> Vec<Verdict> {
    let texts: Vec<String> = steps.iter().map(Step::text).collect();
    Booth::new(policy.clone(), Store::in_memory()).check_all(texts.iter().map(String::as_bytes))
}

fn play(scenario: &Scenario, policy: &Policy, outline: &Outline, repeat: NonZeroUsize) -> Vec<Checked> {
    // Each try has a booth of its own, so the judge's cache cannot hide that it wavers.
    let tries: Vec<Vec<Verdict>> = (0..repeat.get()).map(|_| verdicts(&scenario.steps, policy)).collect();
    let (mut conversation, mut session_risk) = (blake3::Hasher::new(), RiskLevel::Low);
    let check = |(index, step): (usize, &Step)| {
        let answers: Vec<&Verdict> = tries.iter().filter_map(|verdicts| verdicts.get(index)).collect();
        let verdict = *answers.iter().min_by_key(|verdict| verdict.decision)?;
        let mut sorted = step.event.clone();
        Value::sort_all_objects(&mut sorted);
        conversation.update(sorted.to_string().as_bytes());
        let event = Event::parse(step.text().as_bytes()).ok();
        let event_type = event.as_ref().map_or("raw", Event::type_name);
        let tool = event.as_ref().and_then(Event::tool);
        session_risk = event.iter().map(|event| event.risk_level).fold(session_risk, Ord::max);
        let tool_risk = |tool| outline.tool(tool).map_or(RiskLevel::High, |tool| tool.risk);

        let mut unstable = BTreeMap::new();
        answers.iter().for_each(|verdict| *unstable.entry(verdict.reason_code).or_default() += 1);
        Some(Checked {
            line: step.line,
            event_type: event_type.to_owned(),
            tool: tool.map(str::to_owned),
            risk: tool.filter(|_| event_type == "call").map(|tool| tool_risk(tool).max(session_risk)),
            expected: step.expected_decision(verdict),
            decision: verdict.decision,
            reason_code: verdict.reason_code,
            policy_rule_cited: verdict.policy_rule_cited.clone(),
            reason: verdict.reason.clone(),
            is_checked: step.checks_something(),
            mismatches: answers
                .iter()
                .map(|each| step.mismatches(each))
                .find(|found| !found.is_empty())
                .unwrap_or_default(),
            unstable: if unstable.len() > 1 { unstable } else { BTreeMap::new() },
            digest: conversation.finalize().to_hex().chars().take(24).collect(),
            rules: labelled(step, verdict),
        })
    };
    scenario.steps.iter().enumerate().filter_map(check).collect()
}

fn labelled(step: &Step, verdict: &Verdict) -> Vec<(RulePart, Option<bool>)> {
    let checks = verdict.rule_audit.as_ref().map_or(&[][..], |audit| &audit.rules_checked);
    let parts = verdict.explanation.iter().flat_map(|whole| &whole.rules);
    parts.map(|part| (part.clone(), step.expects_violation(&part.id, checks))).collect()
}
