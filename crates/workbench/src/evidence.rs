//! A period of the log in figures, for an auditor. It names reviewers and tools, but no personal value of an event.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use toolbooth::store::{self, Filter, Kind, Record, Verified};
use toolbooth::{Decision, Level, ReasonCode, Store};

use crate::cause;
use crate::replay::Range;

/// How many overrides are listed one by one. All are counted.
const MAX_LISTED: usize = 500;

/// Counts by decision.
pub type Volume = BTreeMap<Decision, u64>;

/// What happened in a period.
#[derive(Debug, Default, Serialize)]
pub struct Evidence {
    /// The start of the period: as it was asked for, or else the first record's time.
    pub since: Option<Timestamp>,
    /// Its end.
    pub until: Timestamp,
    /// All verdicts.
    pub decisions: Volume,
    /// By the day in UTC.
    pub by_day: BTreeMap<jiff::civil::Date, Volume>,
    /// By the start of the hour, for charts of a short period.
    #[serde(skip)]
    pub by_hour: BTreeMap<Timestamp, Volume>,
    /// By the type of event.
    pub by_type: BTreeMap<String, Volume>,
    /// The denied and held, by their rule, or else their code.
    pub stopped_by: BTreeMap<String, Volume>,
    /// What people decided in the policy's place.
    pub overrides: Overrides,
    /// The calls for personal data.
    pub personal_data: Vec<Access>,
    /// How many records were erased, so that what they touched is not known.
    pub erased_records: u64,
    /// The policies that gave verdicts, in the order of their first.
    pub policy_versions: Vec<Version>,
    /// The other records, such as erasures, gaps and changes of keys, by kind or action.
    pub other_records: BTreeMap<String, u64>,
    /// The proof of the whole log.
    pub proof: Option<Verified>,
    /// Why there is none.
    pub tampering: Option<String>,
}

/// Reviews, and the lifting of marks.
#[derive(Debug, Default, Serialize)]
pub struct Overrides {
    /// How many held events passed on an approval.
    pub passed: u64,
    /// Each person's answers.
    pub by_reviewer: BTreeMap<String, Answers>,
    /// The first few hundred approvals and lifted marks.
    pub listed: Vec<Override>,
}

/// One person's answers.
#[derive(Debug, Default, Serialize)]
pub struct Answers {
    /// Approvals.
    pub approved: u64,
    /// Those of them with other arguments.
    pub edited: u64,
    /// Refusals.
    pub denied: u64,
    /// Sessions whose marks they lifted.
    pub sessions_cleared: u64,
    /// How long the tickets had waited, all together.
    pub seconds_waited: f64,
}

/// An approval, or a lifting of marks.
#[derive(Debug, Serialize)]
pub struct Override {
    /// The held record, or the lifting's own.
    pub id: String,
    /// When.
    pub time: Timestamp,
    /// Who.
    pub reviewer: String,
    /// The tool.
    pub tool: Option<String>,
    /// The rule or code that held it, or `session_cleared`.
    pub held_by: String,
}

/// The calls of one tool by one role for one purpose.
#[derive(Debug, Default, Serialize)]
pub struct Access {
    /// The purpose that they named.
    pub purpose: Option<String>,
    /// The tool.
    pub tool: String,
    /// The role.
    pub role: Option<String>,
    /// The levels of the data.
    pub levels: BTreeSet<Level>,
    /// The fields that the approved calls asked for.
    pub fields: BTreeSet<String>,
    /// How many different people those named.
    pub subjects: usize,
    /// How many calls there were.
    pub calls: Volume,
}

/// One policy's time in force.
#[derive(Debug, Serialize)]
pub struct Version {
    /// Its `version`.
    pub policy_version: String,
    /// Its digest.
    pub policy_digest: String,
    /// Its first verdict's time.
    pub first: Timestamp,
    /// Its last.
    pub last: Timestamp,
    /// How many it gave.
    pub decisions: u64,
}

type Accesses = BTreeMap<(Option<String>, String, Option<String>), (Access, HashSet<String>)>;

/// Reads the period, and verifies the whole log.
///
/// # Errors
/// If the store does not answer. A log that does not verify is reported as such.
pub fn gather(store: &Store, Range { since, until }: Range) -> Result<Evidence, store::Error> {
    let mut evidence = Evidence { since, until: until.unwrap_or_else(Timestamp::now), ..Evidence::default() };
    let (mut accesses, mut versions) = (Accesses::new(), BTreeMap::new());
    let filter = Filter { since, until: Some(evidence.until), with_detail: true, ..Filter::default() };
    let read = store.each_record(&filter, |record| {
        evidence.since.get_or_insert(record.header.time);
        match record.header.kind {
            Kind::Decision => {
                evidence.count(&record, &mut versions);
                access(record, &mut accesses);
            }
            Kind::Review | Kind::SessionCleared => evidence.overrides.count(record),
            kind => {
                let name = record.header.action.or(serde_json::json!(kind).as_str().map(str::to_owned));
                *evidence.other_records.entry(name.unwrap_or_default()).or_default() += 1;
            }
        }
        Ok(())
    });
    match read.and_then(|()| store.verify()) {
        Ok(verified) => evidence.proof = Some(verified),
        Err(cause) if cause.is_tampering() => evidence.tampering = Some(cause.to_string()),
        Err(cause) => return Err(cause),
    }
    for listed in evidence.overrides.listed.iter_mut().filter(|listed| listed.held_by.is_empty()) {
        listed.held_by = store.record(&listed.id).map(|(held, ..)| cause(&held.header)).unwrap_or_default();
    }
    evidence.policy_versions = versions.into_values().collect();
    evidence.policy_versions.sort_by_key(|version| version.first);
    let finish = |((purpose, tool, role), (access, subjects)): (_, (Access, HashSet<_>))| Access {
        purpose,
        tool,
        role,
        subjects: subjects.len(),
        ..access
    };
    evidence.personal_data = accesses.into_iter().map(finish).collect();
    Ok(evidence)
}

impl Evidence {
    fn count(&mut self, record: &Record, versions: &mut BTreeMap<String, Version>) {
        let header = &record.header;
        let decision = header.decision.unwrap_or(Decision::Denied);
        let day = header.time.to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
        let hour = Timestamp::from_second(header.time.as_second() / 3600 * 3600);
        let event_type = header.event_type.clone().unwrap_or_else(|| "unreadable".to_owned());
        let stopped =
            (decision != Decision::Approved).then(|| self.stopped_by.entry(cause(header)).or_default());
        let volumes = [
            &mut self.decisions,
            self.by_day.entry(day).or_default(),
            self.by_hour.entry(hour.unwrap_or(header.time)).or_default(),
            self.by_type.entry(event_type).or_default(),
        ];
        volumes.into_iter().chain(stopped).for_each(|volume| *volume.entry(decision).or_default() += 1);
        self.overrides.passed += u64::from(header.reason_code == Some(ReasonCode::HumanApproved));
        self.erased_records += u64::from(record.detail.is_none());
        let digest = header.policy_digest.clone().unwrap_or_default();
        let version = versions.entry(digest.clone()).or_insert_with(|| Version {
            policy_version: header.policy_version.clone().unwrap_or_default(),
            policy_digest: digest,
            first: header.time,
            last: header.time,
            decisions: 0,
        });
        (version.last, version.decisions) = (header.time, version.decisions + 1);
    }
}

impl Overrides {
    fn count(&mut self, Record { header, who, detail }: Record) {
        let who = who.unwrap_or_default();
        let is_own = detail.as_ref().and_then(|detail| detail.notes.get("review")?.get("by_user")?.as_bool());
        let reviewer =
            if is_own == Some(true) { Some("(the agent's own user)".to_owned()) } else { who.reviewer };
        let reviewer = reviewer.unwrap_or_else(|| "(erased)".to_owned());
        let answers = self.by_reviewer.entry(reviewer.clone()).or_default();
        answers.seconds_waited += header.milliseconds_to_review.unwrap_or_default() as f64 / 1000.0;
        let held_by = match header.decision {
            None => {
                answers.sessions_cleared += 1;
                "session_cleared"
            }
            Some(Decision::Approved) => {
                answers.approved += 1;
                answers.edited +=
                    u64::from(detail.is_some_and(|detail| detail.notes.contains_key("edited_arguments")));
                ""
            }
            Some(_) => return answers.denied += 1,
        };
        if self.listed.len() < MAX_LISTED {
            let id = header.link.unwrap_or(header.id);
            self.listed.push(Override {
                id,
                time: header.time,
                reviewer,
                tool: who.tool,
                held_by: held_by.to_owned(),
            });
        }
    }
}

fn access(Record { header, who, detail }: Record, accesses: &mut Accesses) {
    let (who, detail) = (who.unwrap_or_default(), detail.unwrap_or_default());
    let level = detail
        .verdict
        .as_ref()
        .and_then(|verdict| verdict.get("data_sensitivity")?.as_str()?.parse::<Level>().ok());
    let level = level.filter(|level| *level != Level::Public);
    let is_approved = header.decision == Some(Decision::Approved);
    // An erased call still shows by its purpose. That of a stopped call may be any text that an agent made up.
    let is_access = level.is_some() || is_approved && detail.verdict.is_none() && who.purpose.is_some();
    let Some(tool) = who.tool.filter(|_| is_access && header.event_type.as_deref() == Some("call")) else {
        return;
    };
    let is_declared = !header.risk_factors.contains(&ReasonCode::DataMinimization)
        && (detail.verdict.is_none() || detail.notes.contains_key("fields"));
    let role = who
        .principal
        .and_then(|principal| principal.role)
        .filter(|_| header.reason_code != Some(ReasonCode::UnknownRole));
    let (access, subjects) = accesses.entry((who.purpose.filter(|_| is_declared), tool, role)).or_default();
    *access.calls.entry(header.decision.unwrap_or(Decision::Denied)).or_default() += 1;
    access.levels.extend(level);
    if is_approved {
        subjects.extend(detail.subjects);
        let fields = detail.notes.get("fields").and_then(Value::as_array).into_iter().flatten();
        access.fields.extend(fields.filter_map(Value::as_str).map(str::to_owned));
    }
}
