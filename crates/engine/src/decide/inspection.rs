//! The detectors' pass over a result.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::thread;

use foldhash::HashSet;
use serde_json::Value;
use toolbooth_detect::injection::{Channel, Finding};

use crate::content::walk::{self, Leaf, LeafKind};
use crate::gates::mask::{Mask, Masker};
use crate::gates::provenance::Reading;
use crate::gates::screen;
use crate::json;
use crate::policy::file::FlowMode;
use crate::policy::{Plan, Role, Written};

const MAX_CLEAN_KEYS: usize = 1_000;
/// From this size on, a result takes long enough to be worth a second thread.
const LARGE_BYTES: usize = 8 << 10;

/// What the detectors found in a result.
pub(super) struct Inspection {
    pub(super) masks: ByLeaf<Mask>,
    pub(super) findings: ByLeaf<Finding>,
    pub(super) reading: Reading,
    /// Why the classifier could not read all of it.
    pub(super) failure: Option<String>,
}

/// By the number of the leaf, counted from 1 through all the parts.
type ByLeaf<T> = BTreeMap<usize, Vec<T>>;

pub(super) fn inspect(policy: &Written, plan: &Plan, role: &Role, parts: &[&Value]) -> Inspection {
    let mut failure = None;
    let screen_leaf = |leaf: Leaf<'_>| match leaf.kind {
        LeafKind::Text | LeafKind::Key => screen::text(policy, leaf.text, Channel::ToolResult)
            .map_err(|cause| failure = Some(cause))
            .map_or_else(|()| Vec::new(), |screening| screening.findings),
        LeafKind::Number | LeafKind::Truth => Vec::new(),
    };
    let screen = || if plan.screening.is_on() { by_leaf(parts, screen_leaf) } else { ByLeaf::new() };
    let mask_and_read = || {
        let masker = Masker::new(&plan.tool, role.clearance, &policy.privacy.types, parts);
        let reading = (policy.flow != FlowMode::Off).then(|| Reading::of(parts, &plan.tool.file.trusted));
        (by_leaf(parts, |leaf| masker.masks(leaf)), reading.unwrap_or_default())
    };
    let is_large = || parts.iter().map(|part| json::size(part)).sum::<usize>() >= LARGE_BYTES;
    let (findings, (masks, reading)) = if plan.screening.is_on() && is_large() {
        side_by_side(screen, mask_and_read)
    } else {
        (screen(), mask_and_read())
    };
    Inspection { masks, findings, reading, failure }
}

fn by_leaf<T>(parts: &[&Value], mut find: impl FnMut(Leaf<'_>) -> Vec<T>) -> ByLeaf<T> {
    let (mut leaves, mut number) = (ByLeaf::new(), 0);
    // Each record of a list has the same keys, and what is found in a key does not depend on where it stands.
    let mut clean_keys = HashSet::default();
    for part in parts {
        walk::read(part, |leaf| {
            number += 1;
            if leaf.kind == LeafKind::Key && clean_keys.contains(leaf.text) {
                return;
            }
            let found = find(leaf);
            if !found.is_empty() {
                leaves.insert(number, found);
            } else if leaf.kind == LeafKind::Key && clean_keys.len() < MAX_CLEAN_KEYS {
                clean_keys.insert(leaf.text.to_owned());
            }
        });
    }
    leaves
}

/// There is no pool of threads, which a process that forks would lose.
fn side_by_side<A, B: Send>(here: impl FnOnce() -> A, there: impl Fn() -> B + Sync) -> (A, B) {
    thread::scope(|scope| match thread::Builder::new().spawn_scoped(scope, &there) {
        Ok(other) => (here(), other.join().unwrap_or_else(|panic| resume_unwind(panic))),
        Err(_) => (here(), there()),
    })
}
