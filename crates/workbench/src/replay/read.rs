//! Reading the log and running the detectors, on a thread beside the one that decides.

use std::collections::HashMap;
use std::io;
use std::sync::mpsc::SyncSender;

use jiff::Timestamp;
use toolbooth::policy::outline::Outline;
use toolbooth::store::{self, Filter, Header, Kind, Record, Replayed};
use toolbooth::{Body, Decision, Event, Policy, ReasonCode, Store, ToolDefinition, Verdict};
use toolbooth_engine::Prepared;
use toolbooth_engine::state::Owner;

const BATCH_RECORDS: usize = 256;
const BATCH_BYTES: usize = 1 << 20;
const MAX_LISTED_TOOLS: usize = 10_000;

/// What a record means to a replay. A session is named by its owner's key.
pub(super) enum Item {
    Decided(Box<Decided>),
    /// It was unreadable, or the guard was unavailable, so no policy had a say.
    NotJudged,
    /// Its event is gone, and perhaps whose it was too.
    Erased(Option<String>),
    Cleared(String),
    /// A reviewer refused this ticket.
    Refused(String),
}

pub(super) struct Decided {
    pub(super) prepared: Prepared,
    /// The recorded verdict, where its header does not say enough.
    pub(super) whole: Option<Box<Verdict>>,
    /// Whether it may have been stopped for what a proxy's upstream said of its tool, or for a change in that.
    pub(super) is_upstreams: bool,
}

pub(super) fn all(
    store: &Store,
    policy: &Policy,
    outline: &Outline,
    until: Option<Timestamp>,
    batches: &SyncSender<Vec<(Header, Item)>>,
) -> Result<(), store::Error> {
    let mut reader = Reader { policy: policy.with_only_duty(None), outline, listed: HashMap::new() };
    let (mut batch, mut bytes) = (Vec::new(), 0);
    let send = |batch| batches.send(batch).map_err(|_| io::Error::other("the replay has ended"));
    store.each_decision(&Filter { until, ..Filter::default() }, |record| {
        let item = reader.item(&record).map_err(io::Error::other)?;
        batch.extend(item.map(|item| (record.header.clone(), item)));
        bytes += record.event.map_or(0, <[u8]>::len);
        if batch.len() >= BATCH_RECORDS || bytes >= BATCH_BYTES {
            bytes = 0;
            send(std::mem::replace(&mut batch, Vec::with_capacity(BATCH_RECORDS)))?;
        }
        Ok(())
    })?;
    Ok(send(batch)?)
}

struct Reader<'a> {
    policy: Policy,
    outline: &'a Outline,
    /// The policy with each tool added that only an upstream listed.
    listed: HashMap<String, Policy>,
}

impl Reader<'_> {
    fn item(&mut self, record: &Replayed<'_>) -> Result<Option<Item>, store::Error> {
        let header = record.header;
        Ok(match (header.kind, record.event) {
            (Kind::Decision, _) if header.reason_code == Some(ReasonCode::GuardUnavailable) => {
                Some(Item::NotJudged)
            }
            (Kind::Decision, _) if header.event_type.is_none() => Some(Item::NotJudged),
            (Kind::Decision, None) => Some(Item::Erased(owner(record.record()?))),
            (Kind::Decision, Some(event)) => {
                Some(self.decided(record, event)?.map_or(Item::NotJudged, Item::Decided))
            }
            (Kind::SessionCleared, _) => owner(record.record()?).map(Item::Cleared),
            (Kind::Review, _) if header.decision == Some(Decision::Denied) => {
                header.approval_id.clone().map(Item::Refused)
            }
            _ => None,
        })
    }

    fn decided(&mut self, record: &Replayed<'_>, event: &[u8]) -> Result<Option<Box<Decided>>, store::Error> {
        let Ok(event) = Event::parse(event) else { return Ok(None) };
        let code = record.header.reason_code;
        let unknown = event
            .tool()
            .filter(|tool| code != Some(ReasonCode::UnknownTool) && self.outline.tool(tool).is_none());
        let may_be_upstreams = matches!(
            code,
            Some(ReasonCode::InvalidArguments | ReasonCode::SuspectedInjection | ReasonCode::HumanDenied)
        );
        let has_terms =
            matches!(event.body, Body::Result(_) | Body::Reply(_)) || code == Some(ReasonCode::HumanApproved);
        let detail =
            (has_terms || may_be_upstreams || unknown.is_some()).then(|| record.record()).transpose()?;
        let detail = detail.and_then(|record| record.detail).unwrap_or_default();
        let is_listed = detail.notes.contains_key("listed");

        if self.listed.len() >= MAX_LISTED_TOOLS {
            self.listed.clear();
        }
        let policy = unknown.filter(|_| is_listed).map_or(&self.policy, |name| {
            let tool = ToolDefinition { name: name.to_owned(), ..ToolDefinition::default() };
            self.listed.entry(name.to_owned()).or_insert_with(|| self.policy.with_tools(&[tool]))
        });
        let whole = detail.verdict.filter(|_| has_terms).map(serde_json::from_value).transpose()?;
        let decided =
            |prepared| Box::new(Decided { prepared, whole, is_upstreams: is_listed && may_be_upstreams });
        Ok(toolbooth_engine::prepare(policy, event).ok().map(decided))
    }
}

fn owner(record: Record) -> Option<String> {
    let who = record.who?;
    Some(Owner { principal: who.principal?.id, session: who.session }.key())
}
