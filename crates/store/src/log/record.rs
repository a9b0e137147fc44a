//! A record of the log, in three parts.
//!
//! The header is the leaf of the tree and holds no personal value. The other two parts are encrypted, and the
//! header holds their salted digests, so either can be erased and the log still verifies.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use toolbooth_engine::json::Object;
use toolbooth_engine::{Decision, ReasonCode, RiskLevel};

/// The keys of the two encrypted parts, as they stand in an exported line.
pub(crate) const WHO_KEYS: [&str; 7] =
    ["who_salt", "principal", "session", "trace_id", "tool", "purpose", "reviewer"];
pub(crate) const DETAIL_KEYS: [&str; 5] = ["detail_salt", "event", "verdict", "subjects", "notes"];

const SEQ_BITS: u32 = 40;

/// What a record is of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// An event and its verdict.
    #[default]
    Decision,
    /// A reviewer's answer.
    Review,
    /// The lifting of a session's marks.
    SessionCleared,
    /// The erasure of other records' contents.
    Erasure,
    /// Verdicts that were given while the store was down.
    Gap,
    /// The acceptance of a store that is older than its signed head.
    Recovery,
    /// Something that an operator or a front did, which its `action` names.
    Admin,
}

/// A record, with whichever parts have not been erased.
#[derive(Clone, Debug, Serialize)]
pub struct Record {
    /// What was decided, and when.
    #[serde(flatten)]
    pub header: Header,
    /// Who acted, with which tool.
    #[serde(flatten)]
    pub who: Option<Who>,
    /// The event and the whole verdict.
    #[serde(flatten)]
    pub detail: Option<Detail>,
}

/// The part of a record that is kept in the clear, for good.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// Its place in its chain, from 1.
    pub seq: u64,
    /// Its chain. Only a log that several machines write has more than chain 0.
    #[serde(skip_serializing_if = "is_zero")]
    pub chain: u64,
    /// For a decision, its verdict's id.
    pub id: String,
    /// When it was written.
    pub time: Timestamp,
    /// What it is of.
    pub kind: Kind,
    /// For an administrative record: what was done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// The event's type.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub event_type: Option<String>,
    /// The verdict's decision, or the reviewer's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// As in the verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason_code: Option<ReasonCode>,
    /// As in the verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_rule_cited: Option<String>,
    /// As in the verdict.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub risk_factors: Vec<ReasonCode>,
    /// The session's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk_level: Option<RiskLevel>,
    /// As in the verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_version: Option<String>,
    /// As in the verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_digest: Option<String>,
    /// The judge's model, as its server named it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The ticket concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
    /// The id of the record that this is the review or the outcome of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// For a result: whether its call succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ok: Option<bool>,
    /// For a review: how long the ticket had waited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub milliseconds_to_review: Option<u64>,
    /// For an erasure: the first and last [`Header::place`] of each run of records whose detail went.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub erased: Vec<(u64, u64)>,
    /// For an erasure: the runs whose principal went too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub erased_who: Vec<(u64, u64)>,
    /// For a gap: the id and time of each denial that has no record of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missed: Vec<String>,
    /// For a recovery: the signed head that the store fell short of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub abandoned_head: Option<String>,
    /// SHA-256 of the [`Who`].
    pub who_digest: String,
    /// SHA-256 of the [`Detail`].
    pub detail_digest: String,
}

/// Who acted. It is erased only when the principal is the subject, or with age.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Who {
    /// Keeps the digest from confirming a guess.
    pub who_salt: String,
    /// The principal's id and role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub principal: Option<Actor>,
    /// The session's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The caller's trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
    /// The tool of a call or result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// A call's purpose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
    /// The person who reviewed, cleared, erased or recovered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<String>,
}

/// A principal, without its other attributes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    /// Its id.
    pub id: String,
    /// Its role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
}

/// What was said. It is erased with any subject that it touches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "E: Deserialize<'de> + Default, V: Deserialize<'de> + Default"))]
pub struct Detail<E = Value, V = Value> {
    /// Keeps the digest from confirming a guess.
    pub detail_salt: String,
    /// The event as it was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<E>,
    /// The verdict as it was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<V>,
    /// The tags of the people whose data it touches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<String>,
    /// Anything else.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub notes: Object,
}

/// A record that has no place in the log yet.
#[derive(Default)]
pub(crate) struct Draft<'a> {
    pub(crate) header: Header,
    pub(crate) who: Who,
    pub(crate) event: Option<&'a toolbooth_engine::Event>,
    pub(crate) verdict: Option<&'a toolbooth_engine::Verdict>,
    pub(crate) subjects: Vec<String>,
    pub(crate) notes: Object,
    /// The place of the first record of its session.
    pub(crate) session: Option<u64>,
    pub(crate) keep_until: Option<Timestamp>,
}

impl Header {
    /// A number that no other record has: its chain times 2^40, plus its `seq`.
    pub fn place(&self) -> u64 {
        place(self.chain, self.seq)
    }
}

impl Draft<'_> {
    /// The record of something that a person or the store itself did.
    pub(crate) fn new(kind: Kind, person: Option<&str>) -> Self {
        let header = Header { id: crate::new_id(), time: Timestamp::now(), kind, ..Header::default() };
        Self { header, who: Who { reviewer: person.map(str::to_owned), ..Who::default() }, ..Self::default() }
    }
}

pub(crate) fn digest(part: &[u8]) -> String {
    to_hex(&Sha256::digest(part))
}

/// Several times as fast as `hex::encode`, which pushes one character at a time.
pub(crate) fn to_hex(bytes: &[u8]) -> String {
    let mut digits = vec![0; bytes.len() * 2];
    hex::encode_to_slice(bytes, &mut digits)
        .ok()
        .and_then(|()| String::from_utf8(digits).ok())
        .unwrap_or_default()
}

pub(crate) fn place(chain: u64, seq: u64) -> u64 {
    chain << SEQ_BITS | seq
}

/// The chain and the `seq` of a place.
pub(crate) fn chain_and_seq(place: u64) -> (u64, u64) {
    (place >> SEQ_BITS, place & ((1 << SEQ_BITS) - 1))
}

/// A record's number, as messages give it.
pub(crate) fn describe(place: u64) -> String {
    match chain_and_seq(place) {
        (0, seq) => format!("record {seq}"),
        (chain, seq) => format!("record {seq} of chain {chain}"),
    }
}

pub(crate) fn edited(place: u64) -> crate::Error {
    crate::Error::Tampered(format!("{} was edited", describe(place)))
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}
