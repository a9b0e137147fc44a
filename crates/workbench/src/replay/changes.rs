//! The verdicts that would change, kept so that any number of them can be listed with the loosened ones first.

use std::collections::BTreeMap;
use std::io;
use std::ops::{ControlFlow, Range};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use toolbooth::store::Header;
use toolbooth::{Decision, ReasonCode};

use super::Direction;
use super::vault::Vault;

const BLOCK_BYTES: usize = 256 << 10;

/// One verdict that would be another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    /// Its record's id.
    pub id: String,
    /// When it was given.
    pub time: Timestamp,
    /// How it would differ. A result or reply is also loosened if more of it would be passed on.
    pub direction: Direction,
    /// The event's type.
    #[serde(rename = "type")]
    pub event_type: String,
    /// The principal's id.
    pub principal: String,
    /// The session's name.
    pub session: Option<String>,
    /// The tool of a call or result.
    pub tool: Option<String>,
    /// What was said.
    pub before: Said,
    /// What would be.
    pub after: Said,
    /// Why.
    pub reason: String,
    /// The other policy's `version`.
    pub policy_version: String,
    /// Why the difference may not be the policy's doing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
}

/// The gist of a verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is as in a verdict")]
pub struct Said {
    pub decision: Decision,
    pub reason_code: ReasonCode,
    pub policy_rule_cited: Option<String>,
}

/// What the verdict may have rested on, that a replay does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// A record of its session, or a call that its limit counted, was erased.
    Erasure,
    /// The judge had a say in it, or earlier in its session.
    Judge,
    /// The schema or description that a proxy's upstream gave its tool, or its pin.
    Upstream,
}

/// A replay in figures.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Totals {
    /// How many events were compared.
    pub events: u64,
    /// How many would get a looser verdict.
    pub loosened: u64,
    /// How many would get a stricter one.
    pub tightened: u64,
    /// How many would get the same decision for another reason.
    pub recited: u64,
    /// How many differ with a [`Doubt`]. They are not among the others.
    pub uncertain: u64,
    /// How many would not have come: calls sent again after a hold that is gone, and results of calls that only one
    /// policy denies.
    pub moot: u64,
    /// How many records could not be compared, since they were erased.
    pub erased: u64,
    /// How many could not, since they were unreadable or the guard failed.
    pub not_judged: u64,
    /// How many of the loosened a reviewer refused.
    pub overruled: u64,
    /// The ids of the first hundred of those.
    pub overruled_ids: Vec<String>,
}

/// What a replay found.
pub struct Changes {
    /// The figures.
    pub totals: Totals,
    /// By their place in the listing: the blocks that are written, and the one being filled.
    kinds: BTreeMap<u8, (Vec<Range<u64>>, Vec<u8>)>,
    vault: Vault,
}

impl Changes {
    /// Visits the loosened, the tightened, the uncertain and then the recited, each oldest first.
    ///
    /// # Errors
    /// If `visit` fails, or the temporary file cannot be read.
    pub fn each(&self, mut visit: impl FnMut(Change) -> io::Result<ControlFlow<()>>) -> io::Result<()> {
        for (written, last) in self.kinds.values() {
            for block in written.iter().map(|place| self.vault.read(place.clone())).chain([Ok(last.clone())])
            {
                for change in serde_json::Deserializer::from_slice(&block?).into_iter() {
                    if visit(change?)?.is_break() {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { totals: Totals::default(), kinds: BTreeMap::new(), vault: Vault::new()? })
    }

    pub(super) fn push(&mut self, change: &Change) -> io::Result<()> {
        let (place, count) = match (change.direction, change.doubt) {
            (Direction::Recited, _) => (3, &mut self.totals.recited),
            (_, Some(_)) => (2, &mut self.totals.uncertain),
            (Direction::Tightened, None) => (1, &mut self.totals.tightened),
            (Direction::Loosened, None) => (0, &mut self.totals.loosened),
        };
        *count += 1;
        let (written, last) = self.kinds.entry(place).or_default();
        serde_json::to_writer(&mut *last, change)?;
        if last.len() >= BLOCK_BYTES {
            written.push(self.vault.append(last)?);
            last.clear();
        }
        Ok(())
    }
}

impl Said {
    pub(super) fn of(header: &Header) -> Self {
        Self {
            decision: header.decision.unwrap_or(Decision::Denied),
            reason_code: header.reason_code.unwrap_or(ReasonCode::InvalidEvent),
            policy_rule_cited: header.policy_rule_cited.clone(),
        }
    }
}
