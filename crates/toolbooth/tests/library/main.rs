//! The library as its users meet it. One binary, since each takes long to link.

#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a test fails by panicking")]

mod classifier;
mod conditions;
mod diagnostics;
mod erasure;
mod flow;
mod invariants;
mod judge;
mod limits;
mod log;
mod masks;
mod model;
mod outage;
mod review;
mod scripted;
mod stores;

use serde_json::Value;
use toolbooth::{Booth, Store, Verdict};

fn dry(policy: &str) -> Booth {
    Booth::new(policy.parse().unwrap(), Store::in_memory())
}

fn durable(policy: &str) -> (Booth, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Booth::new(policy.parse().unwrap(), Store::at(folder.path())), folder)
}

fn check(booth: &Booth, event: Value) -> Verdict {
    booth.check_json(event.to_string().as_bytes())
}

fn code(booth: &Booth, event: Value) -> &'static str {
    check(booth, event).reason_code.as_str()
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2027);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
