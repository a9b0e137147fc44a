//! The recorded log under another policy, and what a shadow policy said of it at the time.
//!
//! Each event is judged at its recorded time, on the state that the other policy would have built, with people
//! answering as they did. Nothing is written to the store, and no judge is asked.

mod changes;
mod read;
mod rows;
mod state;
#[cfg(test)]
mod tests;
mod vault;

use std::collections::HashMap;
use std::io;
use std::sync::mpsc;

use jiff::{SignedDuration, Timestamp};
use toolbooth::policy::outline::Outline;
use toolbooth::store::{Filter, Header, Kind};
use toolbooth::{Decision, Policy, ReasonCode, Store};
use toolbooth_engine::rehearse::{Given, Rehearsed, rehearse};
use toolbooth_engine::state::{Row, SESSION_IDLE_LIMIT, Scope, Session, Snapshot, Stored};
use toolbooth_engine::{Effects, Moment, shadow};

pub use changes::{Change, Changes, Doubt, Said, Totals};
pub use toolbooth_engine::rehearse::Direction;

use crate::Error;
use read::{Decided, Item};
use state::State;

/// How much of the replayed state is in memory.
const STATE_BYTES: usize = 8 << 20;
/// How many refusals that the policy would overrule are named.
const MAX_NAMED: usize = 100;

/// The records to report on. The earlier ones are replayed all the same, for their sessions and counters.
#[derive(Clone, Copy, Debug, Default)]
pub struct Range {
    /// The earliest time.
    pub since: Option<Timestamp>,
    /// The first time that is too late.
    pub until: Option<Timestamp>,
}

/// What would have been decided otherwise under `policy`. `progress` is told how many more records were read.
///
/// # Errors
/// If the store does not answer, or a temporary file cannot be written.
pub fn replay(
    store: &Store,
    policy: &Policy,
    range: Range,
    progress: impl Fn(u64),
) -> Result<Changes, Error> {
    let outline = policy.outline();
    let state = State::new(STATE_BYTES, Box::new(store.pseudonyms()?))?;
    let mut replayer = Replayer::new(policy, &outline, state, range.since)?;
    std::thread::scope(|scope| {
        let (sender, batches) = mpsc::sync_channel(2);
        let read = move || read::all(store, policy, &outline, range.until, &sender);
        let reader = std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, read)?;
        for batch in batches {
            progress(batch.len() as u64);
            batch.into_iter().try_for_each(|item| replayer.take(item))?;
        }
        Ok::<_, Error>(reader.join().map_err(|_| io::Error::other("reading the log failed"))??)
    })?;
    Ok(replayer.changes)
}

/// Where a shadow policy differed from the one in force.
///
/// # Errors
/// If the store does not answer, or a temporary file cannot be written.
pub fn shadowed(store: &Store, Range { since, until }: Range) -> Result<Changes, Error> {
    let mut changes = Changes::new()?;
    let filter = Filter { since, until, kind: Some(Kind::Decision), with_detail: true, ..Filter::default() };
    store.each_record(&filter, |record| {
        let Some(mut notes) = record.detail.map(|detail| detail.notes) else {
            changes.totals.erased += 1;
            return Ok(());
        };
        changes.totals.events += 1;
        changes.totals.not_judged += u64::from(notes.contains_key(shadow::FAILURE_NOTE));
        let Some(note) = notes.swap_remove(shadow::NOTE) else { return Ok(()) };
        let said: shadow::Difference = serde_json::from_value(note)?;
        let (header, who) = (record.header, record.who.unwrap_or_default());
        changes.push(&Change {
            direction: said.direction,
            principal: who.principal.map(|principal| principal.id).unwrap_or_default(),
            session: who.session,
            tool: who.tool,
            before: Said::of(&header),
            after: Said {
                decision: said.decision,
                reason_code: said.reason_code,
                policy_rule_cited: said.policy_rule_cited,
            },
            reason: said.reason,
            policy_version: said.policy_version,
            doubt: None,
            id: header.id,
            time: header.time,
            event_type: header.event_type.unwrap_or_default(),
        })
    })?;
    Ok(changes)
}

struct Replayer {
    state: State,
    changes: Changes,
    since: Timestamp,
    has_judge: bool,
    /// Each limit's.
    windows: HashMap<String, Option<SignedDuration>>,
    /// When the last approved call was made whose amount is no longer known.
    last_erased_call: Option<Timestamp>,
}

impl Replayer {
    fn new(policy: &Policy, outline: &Outline, state: State, since: Option<Timestamp>) -> io::Result<Self> {
        let windows =
            outline.rules.iter().filter_map(|rule| Some((rule.id.clone(), rule.limit.as_ref()?.window)));
        Ok(Self {
            state,
            changes: Changes::new()?,
            since: since.unwrap_or(Timestamp::MIN),
            has_judge: policy.judge().is_some(),
            windows: windows.collect(),
            last_erased_call: None,
        })
    }

    fn take(&mut self, (header, item): (Header, Item)) -> io::Result<()> {
        let (now, is_reported) = (header.time, u64::from(header.time >= self.since));
        match item {
            Item::Decided(decided) => return self.decide(header, *decided),
            Item::NotJudged => self.changes.totals.not_judged += is_reported,
            Item::Erased(owner) => {
                self.changes.totals.erased += is_reported;
                if header.event_type.as_deref() == Some("call") && header.decision == Some(Decision::Approved)
                {
                    self.last_erased_call = Some(now);
                }
                owner
                    .map(|owner| self.note(format!("doubt/{owner}"), &(now, Doubt::Erasure), now))
                    .transpose()?;
            }
            Item::Cleared(owner) => {
                let view = self.state.view(&owner, now)?;
                if let Some(mut session) = read_row::<Session>(&view, &Session::row())? {
                    session.clear();
                    let writes = vec![(Session::row(), Some(serde_json::to_vec(&session)?))];
                    self.state.commit(&owner, view.session, Effects { writes, ..Effects::default() }, now)?;
                }
            }
            Item::Refused(ticket) => {
                let record = read_row(&self.state.view("", now)?, &own_row(format!("passed/{ticket}")))?;
                let totals = &mut self.changes.totals;
                totals.overruled += u64::from(record.is_some());
                totals.overruled_ids.extend(record.filter(|_| totals.overruled_ids.len() < MAX_NAMED));
            }
        }
        Ok(())
    }

    fn decide(
        &mut self,
        header: Header,
        Decided { prepared, whole, is_upstreams }: Decided,
    ) -> io::Result<()> {
        let (now, owner, before) = (header.time, prepared.session_key(), Said::of(&header));
        let given = Given {
            decision: before.decision,
            reason_code: before.reason_code,
            rule: before.policy_rule_cited.as_deref(),
            approval_id: header.approval_id.as_deref(),
            whole: whole.as_deref(),
        };
        let view = self.state.view(owner, now)?;
        let Rehearsed { verdict, direction, effects } =
            rehearse(&prepared, &view, given, Moment { id: &header.id, now }).map_err(io::Error::other)?;
        self.state.commit(owner, view.session, effects, now)?;

        let is_reported = now >= self.since;
        self.changes.totals.events += u64::from(is_reported);
        self.changes.totals.moot += u64::from(is_reported && verdict.is_none());
        let Some((verdict, direction)) = verdict.zip(direction) else { return Ok(()) };
        let was_judged = header.model.is_some()
            || header
                .risk_factors
                .iter()
                .any(|code| matches!(code, ReasonCode::JudgeDenied | ReasonCode::JudgeConfirm));
        let doubt = if self.has_judge
            && was_judged
            && direction != Direction::Tightened
            && before.decision != Decision::Approved
        {
            self.note(format!("doubt/{owner}"), &(now, Doubt::Judge), now)?;
            Some(Doubt::Judge)
        } else if is_upstreams && !verdict.risk_factors.contains(&before.reason_code) {
            Some(Doubt::Upstream)
        } else {
            self.doubt(owner, &before, now)?
        };
        if !is_reported {
            return Ok(());
        } else if let Some(ticket) =
            header.approval_id.as_ref().filter(|_| verdict.is_approved() && doubt.is_none())
        {
            self.note(format!("passed/{ticket}"), &header.id, now)?;
        }
        let event = prepared.event();
        self.changes.push(&Change {
            id: header.id,
            time: now,
            direction,
            event_type: event.type_name().to_owned(),
            principal: event.principal.id().to_owned(),
            session: event.session.clone(),
            tool: event.tool().map(str::to_owned),
            before,
            after: Said {
                decision: verdict.decision,
                reason_code: verdict.reason_code,
                policy_rule_cited: verdict.policy_rule_cited,
            },
            reason: verdict.reason,
            policy_version: verdict.policy_version,
            doubt,
        })
    }

    /// What is missing from the past of this event's session, or from the counter that stopped it.
    fn doubt(&self, owner: &str, before: &Said, now: Timestamp) -> io::Result<Option<Doubt>> {
        let window = before.policy_rule_cited.as_ref().and_then(|id| self.windows.get(id));
        if let Some((window, erased)) = window.zip(self.last_erased_call)
            && window.is_none_or(|window| now.duration_since(erased) < window)
        {
            return Ok(Some(Doubt::Erasure));
        }
        let view = self.state.view(owner, now)?;
        let Some((time, doubt)) = read_row::<(Timestamp, Doubt)>(&view, &own_row(format!("doubt/{owner}")))?
        else {
            return Ok(None);
        };
        let started = read_row::<Session>(&view, &Session::row())?.map_or(now, |session| session.started);
        Ok((started.duration_since(time) < SESSION_IDLE_LIMIT).then_some(doubt))
    }

    fn note(&mut self, key: String, value: &impl serde::Serialize, now: Timestamp) -> io::Result<()> {
        let writes = vec![(own_row(key), Some(serde_json::to_vec(value)?))];
        self.state.commit("", None, Effects { writes, ..Effects::default() }, now)
    }
}

fn own_row(key: String) -> Row {
    Row { scope: Scope::Shared, key: format!("replay/{key}") }
}

fn read_row<T: serde::de::DeserializeOwned>(view: &impl Snapshot, row: &Row) -> io::Result<Option<T>> {
    match view.read(row).map_err(io::Error::other)? {
        Stored::Present(bytes) => Ok(Some(serde_json::from_slice(&bytes)?)),
        Stored::Absent | Stored::Erased => Ok(None),
    }
}
