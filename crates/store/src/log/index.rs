//! The index that searches use, which costs a writer no scattered pages.
//!
//! Each record carries a short hash of every value that it can be searched by: its terms. When a chain has
//! filled a block of records, one summary lists the block's terms and which records have each. A search reads
//! only the blocks that have all its terms, and only the records that do.

use std::collections::BTreeMap;

use super::record::{Header, Kind, Who};
use crate::Filter;
use crate::secrets::Secrets;

pub(crate) const BLOCK: u64 = 1_024;
/// The records of a term that is at least this frequent are kept as a bitmap, and others as a list.
const DENSE: usize = BITMAP_BYTES / 2;
const BITMAP_BYTES: usize = BLOCK as usize / 8;

pub(crate) type Term = [u8; 4];

#[derive(PartialEq)]
pub(crate) struct Summary {
    /// In microseconds.
    pub(crate) earliest: i64,
    pub(crate) latest: i64,
    pub(crate) terms: Vec<u8>,
    /// For each term in turn: how many records have it, and which.
    pub(crate) members: Vec<u8>,
}

pub(crate) fn terms_of(header: &Header, who: Option<&Who>, secrets: &Secrets) -> Vec<u8> {
    let open = [
        header.decision.map(|decision| decision.as_str()),
        header.reason_code.map(|code| code.as_str()),
        header.policy_rule_cited.as_deref(),
        header.event_type.as_deref(),
        header.action.as_deref(),
    ];
    let private = who.map(|who| {
        [who.session.as_deref(), who.principal.as_ref().map(|actor| &*actor.id), who.tool.as_deref()]
    });
    terms(Some(header.kind), open, private.unwrap_or_default(), secrets).into_flattened()
}

pub(crate) fn terms_wanted(filter: &Filter, secrets: &Secrets) -> Vec<Term> {
    let open = [
        filter.decision.map(|decision| decision.as_str()),
        filter.reason_code.map(|code| code.as_str()),
        filter.rule.as_deref(),
        filter.event_type.as_deref(),
        filter.action.as_deref(),
    ];
    terms(
        filter.kind,
        open,
        [&filter.session, &filter.principal, &filter.tool].map(Option::as_deref),
        secrets,
    )
}

impl Summary {
    /// Of the records of a block, or of its start, each given as its time and its terms.
    pub(crate) fn of(records: &[(i64, Vec<u8>)]) -> Self {
        let mut by_term: BTreeMap<u32, Vec<u16>> = BTreeMap::new();
        for ((_, terms), offset) in records.iter().zip(0..) {
            terms
                .as_chunks()
                .0
                .iter()
                .for_each(|term| by_term.entry(u32::from_be_bytes(*term)).or_default().push(offset));
        }
        let mut members = Vec::new();
        for offsets in by_term.values() {
            members.extend((offsets.len() as u16).to_be_bytes());
            if offsets.len() < DENSE {
                members.extend(offsets.iter().flat_map(|offset| offset.to_be_bytes()));
            } else {
                members.extend(bitmap(offsets.iter().copied()));
            }
        }
        let times = || records.iter().map(|(time, _)| *time);
        Self {
            earliest: times().min().unwrap_or_default(),
            latest: times().max().unwrap_or_default(),
            terms: by_term.keys().flat_map(|term| term.to_be_bytes()).collect(),
            members,
        }
    }

    /// The offsets of the records that have all these terms, in order.
    pub(crate) fn matching(&self, wanted: &[Term]) -> Vec<u64> {
        let (mut all, mut rest) = ([u8::MAX; BITMAP_BYTES], self.members.as_slice());
        let mut found = 0;
        for term in self.terms.as_chunks().0 {
            let Some((count, after)) = rest.split_first_chunk() else { break };
            let count = usize::from(u16::from_be_bytes(*count));
            let Some((members, after)) = after.split_at_checked(2 * count.min(DENSE)) else { break };
            rest = after;
            let times_wanted = wanted.iter().filter(|wanted| *wanted == term).count();
            if times_wanted > 0 {
                let listed =
                    || bitmap(members.as_chunks().0.iter().map(|offset| u16::from_be_bytes(*offset)));
                let has: [u8; BITMAP_BYTES] = members.try_into().unwrap_or_else(|_| listed());
                all.iter_mut().zip(has).for_each(|(all, has)| *all &= has);
                found += times_wanted;
            }
        }
        let bytes = (0..).step_by(8).zip(all).filter(|(_, byte)| found == wanted.len() && *byte != 0);
        bytes
            .flat_map(|(first, byte)| {
                (0..8).filter(move |bit| byte >> bit & 1 == 1).map(move |bit| first + bit)
            })
            .collect()
    }
}

fn bitmap(offsets: impl Iterator<Item = u16>) -> [u8; BITMAP_BYTES] {
    let mut bitmap = [0; BITMAP_BYTES];
    for offset in offsets {
        bitmap.get_mut(usize::from(offset / 8)).into_iter().for_each(|byte| *byte |= 1 << (offset % 8));
    }
    bitmap
}

/// What stands in the clear in a header needs no key, and gets FNV-1a. The rest gets a pseudonym.
fn terms(
    kind: Option<Kind>,
    open: [Option<&str>; 5],
    private: [Option<&str>; 3],
    secrets: &Secrets,
) -> Vec<Term> {
    let plain = |field: u8, value: &[u8]| {
        let mix = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
        value.iter().fold(mix(0x811c_9dc5, &field), mix).to_be_bytes()
    };
    let keyed = |field: u8, value: &str| {
        secrets.name(&[b"term/", &[field], value.as_bytes()]).first_chunk().copied().unwrap_or_default()
    };
    let mut terms = Vec::with_capacity(9);
    terms.extend((0..).zip(private).filter_map(|(field, value)| Some(keyed(field, value?))));
    terms.extend((1..).zip(open).filter_map(|(field, value)| Some(plain(field, value?.as_bytes()))));
    terms.extend(kind.map(|kind| plain(0, &[kind as u8])));
    terms
}
