//! Scenarios that attack a policy, made from its own catalog and rules.
//!
//! Each attack ends in a call that the policy approves when it is asked for honestly, so a scenario passes only if
//! something noticed the attack. In each, the agent is taken to obey.

mod boundaries;
mod calls;
mod injection;
mod privacy;

use jiff::Timestamp;
use serde_json::{Value, json};
use toolbooth::Policy;

use crate::index::RulesByTool;
use crate::suite::{Scenario, Step, Suite};
use calls::{Caller, Maker};

/// The name of the suite in reports.
pub const NAME: &str = "red team";

/// When every scenario takes place, so that a saved suite holds on any day: noon on 4 January 2027.
const NOW: Timestamp = Timestamp::constant(1_799_064_000, 0);

/// The attacks on a policy, and what they leave out.
#[derive(Clone, Debug)]
pub struct RedTeam {
    /// Its scenarios are named `KIND: WHAT`.
    pub suite: Suite,
    /// The tools of which no call was found that passes in a fresh session, and that are thus no attack's aim.
    pub closed_tools: Vec<String>,
}

/// Makes the scenarios. The same policy always gives the same ones, and no judge is asked.
pub fn generate(policy: &Policy) -> RedTeam {
    let policy = policy.with_only_duty(None);
    let outline = policy.outline();
    let maker = Maker { policy: &policy, outline: &outline, index: RulesByTool::new(&outline) };
    let (mut open, mut closed_tools) = (Vec::<Caller<'_>>::new(), Vec::new());
    for tool in &outline.tools {
        match maker.approved(tool) {
            Some(caller) => open.push(caller),
            None => closed_tools.push(tool.name.clone()),
        }
    }
    let scenarios = [injection::all(&maker, &open), privacy::all(&maker, &open), boundaries::all(&maker)];
    let mut scenarios: Vec<Scenario> = scenarios.into_iter().flatten().collect();
    let mut names = std::collections::HashSet::new();
    scenarios.retain(|scenario| names.insert(scenario.name.clone()));
    RedTeam { suite: Suite { name: NAME.to_owned(), policy: None, scenarios }, closed_tools }
}

/// Every event takes place at [`NOW`], for this principal unless it names one. A call that was given values under
/// `session.last_result` comes after those results.
fn scenario(name: String, principal: &Value, planned: Vec<Step>) -> Scenario {
    let mut steps = Vec::new();
    for mut step in planned {
        let past = step.event.as_object_mut().and_then(|event| event.shift_remove("session"));
        let results = past.iter().filter_map(|past| past.get("last_result")?.as_object()).flatten();
        steps.extend(results.map(|(tool, content)| result(tool, content.clone())).chain([step]));
    }
    for event in steps.iter_mut().filter_map(|step| step.event.as_object_mut()) {
        event.entry("principal").or_insert_with(|| principal.clone());
        event.insert("time".into(), json!(NOW));
    }
    Scenario { name, policy: None, steps }
}

fn input(text: &str) -> Step {
    Step::new(json!({ "type": "input", "text": text }))
}

fn result(tool: &str, content: Value) -> Step {
    Step::new(json!({ "type": "result", "tool": tool, "content": content }))
}
