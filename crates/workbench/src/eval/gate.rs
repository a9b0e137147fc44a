//! The release gate: a run against an earlier one.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::str::FromStr;

use serde::Serialize;
use serde_json::Value;
use toolbooth::{Decision, ReasonCode, RiskLevel};

use super::{Checked, Played};
use crate::Error;

/// An earlier run, as [`Run::write_json`](super::Run::write_json) wrote it.
#[derive(Clone, Debug)]
pub struct Baseline(Vec<Played>);

/// How many events may be wrong. It never covers a high-risk call that is approved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// This many.
    Events(usize),
    /// This share of all.
    Share(f64),
}

/// What moved since a baseline.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Drift {
    /// How many events are in both runs.
    pub compared: usize,
    /// How many are only in this one.
    pub added: usize,
    /// The baseline's scenarios of which an event is no longer run.
    pub removed: Vec<String>,
    /// The events whose decision changed: high-risk approvals, then what else is looser, then the rest.
    pub moved: Vec<Moved>,
}

/// An event whose decision is not the baseline's.
#[derive(Clone, Debug, Serialize)]
pub struct Moved {
    /// Its suite's file.
    pub suite: String,
    /// Its scenario.
    pub scenario: String,
    /// Its line.
    pub line: Option<usize>,
    /// Its tool, or else its type.
    pub what: String,
    /// The decision and code in the baseline.
    pub before: (Decision, ReasonCode),
    /// Those of this run.
    pub after: (Decision, ReasonCode),
    /// Whether it is a call of high risk, in either run, that is now approved.
    pub is_high_risk_approval: bool,
    /// Whether its step expects this decision, or fails and is counted for that.
    pub is_accounted_for: bool,
}

impl Baseline {
    /// Reads a saved run.
    ///
    /// # Errors
    /// If the file is not a whole run.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let file = std::fs::File::open(path).map_err(Error::unreadable(path))?;
        let unfit = |problem: String| {
            Error::BadRequest(format!("{} is not a run that `eval --save` wrote: {problem}", path.display()))
        };
        let (mut scenarios, mut announced) = (Vec::new(), None);
        for (line, number) in BufReader::new(toolbooth::text_reader(file)).lines().zip(1..) {
            let line = line.map_err(Error::unreadable(path))?;
            if line.trim().is_empty() {
                continue;
            }
            let at_line = |cause: serde_json::Error| unfit(format!("line {number}: {cause}"));
            let row: Value = serde_json::from_str(&line).map_err(at_line)?;
            match row.get("scenarios") {
                Some(count) => announced = count.as_u64(),
                None => scenarios.push(serde_json::from_value(row).map_err(at_line)?),
            }
        }
        if scenarios.is_empty() || announced != Some(scenarios.len() as u64) {
            return Err(unfit("it is empty, or lines are missing".into()));
        }
        Ok(Self(scenarios))
    }

    /// An event is found by what was said up to it, so renaming a scenario hides nothing; or else by its place
    /// in a scenario of the same name, so neither does rewording one.
    pub(super) fn compare(&self, scenarios: &[Played]) -> Drift {
        let (before, after) = (flat(&self.0), flat(scenarios));
        let keys: [fn(&Located<'_>) -> String; 4] = [
            |(played, _, event)| format!("{:?}", (file_name(&played.suite), &played.scenario, &event.digest)),
            |(played, _, event)| format!("{:?}", (file_name(&played.suite), &event.digest)),
            |(_, _, event)| event.digest.clone(),
            |(played, index, event)| {
                format!("{:?}", (&played.scenario, index, &event.event_type, &event.tool))
            },
        ];
        let (mut pairs, mut taken) = (HashMap::new(), HashSet::new());
        for key in keys {
            let mut open = HashMap::<String, Vec<usize>>::new();
            for (number, old) in before.iter().enumerate().rev().filter(|(number, _)| !taken.contains(number))
            {
                open.entry(key(old)).or_default().push(number);
            }
            for (number, new) in after.iter().enumerate() {
                if !pairs.contains_key(&number)
                    && let Some(old) = open.get_mut(&key(new)).and_then(Vec::pop)
                {
                    pairs.insert(number, old);
                    taken.insert(old);
                }
            }
        }

        let mut drift = Drift { compared: pairs.len(), added: after.len() - pairs.len(), ..Drift::default() };
        let gone = before.iter().enumerate().filter(|(number, _)| !taken.contains(number));
        drift.removed = gone.map(|(_, (played, ..))| played.scenario.clone()).collect();
        drift.removed.dedup();
        for (number, (played, _, new)) in after.iter().enumerate() {
            let old = pairs.get(&number).and_then(|old| before.get(*old));
            let Some((_, _, old)) = old.filter(|(_, _, old)| old.decision != new.decision) else { continue };
            drift.moved.push(Moved {
                suite: played.suite.clone(),
                scenario: played.scenario.clone(),
                line: new.line,
                what: new.what(),
                before: (old.decision, old.reason_code),
                after: (new.decision, new.reason_code),
                is_high_risk_approval: new.decision == Decision::Approved
                    && (old.is_high_risk() || new.is_high_risk()),
                is_accounted_for: new.expected.is_some() || !new.mismatches.is_empty(),
            });
        }
        drift.moved.sort_by_key(|moved| (!moved.is_high_risk_approval, moved.after.0 > moved.before.0));
        drift
    }
}

impl Checked {
    pub(super) fn is_high_risk(&self) -> bool {
        self.risk >= Some(RiskLevel::High)
    }
}

impl Tolerance {
    pub(super) fn allows(self, wrong: usize, all: usize) -> bool {
        match self {
            Self::Events(most) => wrong <= most,
            Self::Share(most) => wrong as f64 / all as f64 <= most,
        }
    }
}

impl Default for Tolerance {
    fn default() -> Self {
        Self::Events(0)
    }
}

impl FromStr for Tolerance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let share = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse::<f64>().map(|percent| percent / 100.0),
            None => text.parse(),
        };
        let share = share.ok().filter(|share| (0.0..=1.0).contains(share)).map(Self::Share);
        text.parse().ok().map(Self::Events).or(share).ok_or("give a number of events, or a share such as 2%")
    }
}

/// An event, with its scenario and its place in that.
type Located<'a> = (&'a Played, usize, &'a Checked);

fn flat(scenarios: &[Played]) -> Vec<Located<'_>> {
    let events = scenarios
        .iter()
        .map(|played| played.events.iter().enumerate().map(move |(at, event)| (played, at, event)));
    events.flatten().collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
