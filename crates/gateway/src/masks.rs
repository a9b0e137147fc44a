//! Tickets and records as a person may see them: masked, unless a cleared one reveals them on the record.

use jiff::SignedDuration;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolbooth::conceal::{self, Concealer, Source};
use toolbooth::review::Ticket;
use toolbooth::store::{self, Action, Filter, Record};
use toolbooth::{Flow, Level, Policy, RuleAudit, Store};

use crate::serve::{Identity, Scope};

/// How far back a session is read.
const MOST_PAGES: usize = 10;
const PAGE_LENGTH: usize = 100;
const MAX_READ_BYTES: usize = 32 << 20;
/// Past this much, only restricted results are searched for values: the detectors find the others again.
const MAX_LEARNT_BYTES: usize = 1 << 20;

/// Members that hold only fixed words, or what the policy's author wrote. All others are masked.
const FIXED_IN_EVENT: [&str; 6] = ["type", "risk_level", "select", "is_error", "data_sensitivity", "time"];
const FIXED_IN_VERDICT: [&str; 14] = [
    "id",
    "decision",
    "reason_code",
    "policy_rule_cited",
    "risk_factors",
    "policy_version",
    "policy_digest",
    "approval_id",
    "user_may_confirm",
    "is_edited",
    "data_sensitivity",
    "minimization_applied",
    "injection_detected",
    "confidence",
];

/// Masks whole tickets and records. Let it learn all that belongs together first.
pub(crate) struct Masks {
    concealer: Concealer,
    /// It learns nothing, so that no planted value can hide the name of a tool.
    for_tools: Concealer,
}

/// The levels that someone may reveal: those of their role, or all for an admin who has none.
pub(crate) fn clearance(policy: &Policy, identity: &Identity) -> Vec<Level> {
    match identity.role() {
        None if identity.scope == Scope::Admin => conceal::LEVELS.to_vec(),
        role => conceal::clearance(policy, role),
    }
}

/// The record of a reveal, about the record `about` if there is one.
pub(crate) fn reveal(identity: &Identity, levels: &[Level], about: Option<&str>) -> Action {
    let action = Action::new("revealed").by(&identity.name).note("levels", json!(levels));
    Action { link: about.map(str::to_owned), ..action }
}

/// The records of `record`'s session, oldest first: the newest, or with `up_to_it` those that end with it.
pub(crate) fn session_of(
    store: &Store,
    record: &Record,
    up_to_it: bool,
) -> Result<Vec<Record>, store::Error> {
    let Some((who, principal)) = record.who.as_ref().and_then(|who| Some((who, who.principal.as_ref()?)))
    else {
        return Ok(vec![record.clone()]);
    };
    let filter = Filter {
        session: who.session.clone(),
        principal: Some(principal.id.clone()),
        until: record.header.time.checked_add(SignedDuration::from_nanos(1)).ok().filter(|_| up_to_it),
        limit: Some(PAGE_LENGTH),
        with_detail: true,
        ..Filter::default()
    };
    // With no name to look for, the principal's named sessions are found too.
    let belongs = |other: &Record| other.who.as_ref().is_some_and(|other| other.session == who.session);
    let (mut records, mut cursor, mut bytes) = (Vec::new(), None, 0);
    for _ in 0..MOST_PAGES {
        let page = store.search(&filter, cursor.as_deref())?;
        let found = page.records.into_iter().map(|(record, _)| record).filter(belongs);
        records.extend(found.inspect(|record| bytes += size(record)));
        cursor = page.next.filter(|_| bytes < MAX_READ_BYTES);
        if cursor.is_none() {
            break;
        }
    }
    records.reverse();
    if up_to_it {
        records.retain(|other| other.header.id != record.header.id);
        records.push(record.clone());
    }
    Ok(records)
}

impl Masks {
    /// `key` must be kept from the reader.
    pub(crate) fn new(policy: &Policy, visible: &[Level], key: [u8; 32]) -> Self {
        Self {
            concealer: Concealer::new(policy, visible, key),
            for_tools: Concealer::new(policy, visible, key),
        }
    }

    pub(crate) fn concealer(&self) -> &Concealer {
        &self.concealer
    }

    /// Learns the values of a session's records, which are given oldest first.
    pub(crate) fn learn(&mut self, records: &[Record]) {
        let mut bytes = 0;
        for record in records.iter().rev() {
            let (tool, level) = terms(record);
            let is_result = record.header.event_type.as_deref() == Some("result");
            if bytes > MAX_LEARNT_BYTES && !(is_result && self.concealer.is_restricted(tool, level)) {
                continue;
            }
            bytes += size(record);
            let Some(detail) = &record.detail else { continue };
            let event = detail.event.iter().filter_map(Value::as_object).flatten();
            let event = event.filter(|(key, _)| *key != "tool" && !FIXED_IN_EVENT.contains(&key.as_str()));
            event.for_each(|(key, value)| self.concealer.learn(source(key, tool, level), value));
            let judged = detail.verdict.as_ref().and_then(|verdict| verdict.get("arguments"));
            for arguments in judged.into_iter().chain(detail.notes.get("edited_arguments")) {
                self.concealer.learn(Source::Arguments(tool), arguments);
            }
        }
    }

    pub(crate) fn learn_ticket(&mut self, ticket: &Ticket) {
        for arguments in ticket.arguments.iter().chain(&ticket.edited_arguments) {
            self.concealer.learn(Source::Arguments(ticket.tool.as_deref().unwrap_or_default()), arguments);
        }
        self.concealer.learn(Source::Other, &json!([ticket.text, ticket.principal]));
    }

    pub(crate) fn ticket(&self, mut ticket: Ticket) -> Ticket {
        let source = Source::Arguments(ticket.tool.as_deref().unwrap_or_default());
        for arguments in ticket.arguments.iter_mut().chain(&mut ticket.edited_arguments) {
            *arguments = self.concealer.value(source, arguments);
        }
        let notes = ticket.reviews.iter_mut().filter_map(|review| review.note.as_mut());
        let optional = ticket.session.iter_mut().chain(&mut ticket.text).chain(notes);
        self.texts([&mut ticket.principal, &mut ticket.reason].into_iter().chain(optional));
        self.flows(&mut ticket.flows);
        ticket.rule_audit.iter_mut().for_each(|audit| self.rule_audit(audit));
        ticket.tool = ticket.tool.map(|tool| self.for_tools.text(&tool));
        ticket
    }

    pub(crate) fn record(&self, mut record: Record) -> Record {
        let (tool, level) = terms(&record);
        let tool = tool.to_owned();
        if let Some(who) = &mut record.who {
            let principal =
                who.principal.iter_mut().flat_map(|actor| actor.role.iter_mut().chain([&mut actor.id]));
            self.texts(principal.chain(&mut who.session).chain(&mut who.trace_id).chain(&mut who.purpose));
            who.tool = who.tool.as_deref().map(|tool| self.for_tools.text(tool));
        }
        let Some(detail) = &mut record.detail else { return record };
        let parts = [
            (detail.event.as_mut().and_then(Value::as_object_mut), FIXED_IN_EVENT.as_slice()),
            (detail.verdict.as_mut().and_then(Value::as_object_mut), FIXED_IN_VERDICT.as_slice()),
            (Some(&mut detail.notes), [].as_slice()),
        ];
        for (members, fixed) in parts {
            for (key, value) in
                members.into_iter().flatten().filter(|(key, _)| !fixed.contains(&key.as_str()))
            {
                *value = match key.as_str() {
                    "tool" => self.for_tools.value(Source::Other, value),
                    "flows" => retyped(value, |flows: &mut Vec<Flow>| self.flows(flows)),
                    "rule_audit" => retyped(value, |audit| self.rule_audit(audit)),
                    _ => self.concealer.value(source(key, &tool, level), value),
                };
            }
        }
        // With the rest in view, the salt would let a guess at a masked value be tested against the digest.
        detail.detail_salt.clear();
        record.who.iter_mut().for_each(|who| who.who_salt.clear());
        record
    }

    fn flows(&self, flows: &mut [Flow]) {
        self.texts(flows.iter_mut().flat_map(|flow| [&mut flow.argument, &mut flow.value, &mut flow.origin]));
    }

    fn rule_audit(&self, audit: &mut RuleAudit) {
        for check in &mut audit.rules_checked {
            check.actual_value = self.concealer.value(Source::Other, &check.actual_value);
            self.texts(check.violation_detail.iter_mut().chain([&mut check.expected_constraint]));
        }
    }

    fn texts<'a>(&self, texts: impl Iterator<Item = &'a mut String>) {
        texts.for_each(|text| *text = self.concealer.text(text));
    }
}

/// A record's tool, and the level that its verdict gave that.
fn terms(record: &Record) -> (&str, Level) {
    let level = || record.detail.as_ref()?.verdict.as_ref()?.get("data_sensitivity")?.as_str()?.parse().ok();
    (record.who.as_ref().and_then(|who| who.tool.as_deref()).unwrap_or_default(), level().unwrap_or_default())
}

/// Roughly how many bytes of text its event has.
fn size(record: &Record) -> usize {
    let event = record.detail.iter().flat_map(|detail| &detail.event);
    event.flat_map(toolbooth::json::scalars).map(str::len).sum()
}

fn source<'a>(key: &str, tool: &'a str, level: Level) -> Source<'a> {
    match key {
        "arguments" | "edited_arguments" => Source::Arguments(tool),
        "content" | "attachments" => Source::Result(tool, level),
        _ => Source::Other,
    }
}

/// What is not of its type is left out.
fn retyped<T: Serialize + DeserializeOwned>(value: &Value, change: impl FnOnce(&mut T)) -> Value {
    serde_json::from_value(value.clone()).map_or(Value::Null, |mut typed| {
        change(&mut typed);
        json!(typed)
    })
}
