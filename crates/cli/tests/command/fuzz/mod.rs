//! Mutated input for each parser that is our own. None may panic, and each has a property to keep.
//!
//! The runs are short and seeded. For a long one:
//! `FUZZ_TIMES=100 FUZZ_SEED=7 cargo test -p toolbooth-cli --test command fuzz -- --nocapture`.
//! The input being tried is in `target/tmp/fuzz-NAME`, so that it outlives a crash or a hang.

mod engine;
mod mutate;
mod wire;

use std::collections::HashSet;
use std::io::{Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolbooth::{Booth, ReasonCode, Store, Verdict};

/// The stack of a thread that serves requests.
const STACK_BYTES: usize = 2 << 20;

/// Tries `rounds` mutations of `seeds`. `target` says what came of each, and one with a new outcome is kept.
fn fuzz(name: &str, rounds: u64, seeds: Vec<Vec<u8>>, mut target: impl FnMut(&[u8]) -> String + Send) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("FUZZ_SEED", 2027));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{name}"));
    let (mut last, rounds) = (std::fs::File::create(&path).unwrap(), rounds * setting("FUZZ_TIMES", 1));
    let (mut corpus, mut outcomes, mut slowest) = (seeds, HashSet::new(), Duration::ZERO);
    let run = || {
        for _ in 0..rounds {
            let input = mutate::mutate(&mut random, &corpus);
            last.rewind().and_then(|()| last.write_all(&input)).unwrap();
            last.set_len(input.len() as u64).unwrap();
            let started = Instant::now();
            let outcome = gist(&target(&input));
            if started.elapsed() > slowest {
                slowest = started.elapsed();
                std::fs::copy(&path, path.with_extension("slowest")).unwrap();
            }
            if outcomes.insert(outcome) && input.len() < 8 << 10 {
                corpus.push(input);
            }
        }
    };
    let ended = std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run).unwrap().join()
    });
    assert!(ended.is_ok(), "the input is in {}", path.display());
    println!("{name}: {rounds} inputs, {} outcomes, the slowest took {slowest:.0?}", outcomes.len());
    assert!(outcomes.len() > 1, "the mutations reach too little: {outcomes:?}");
}

/// The first words of an outcome, without what it quotes.
fn gist(outcome: &str) -> String {
    let unquoted = outcome.split(['`', '"']).step_by(2).flat_map(str::split_whitespace);
    unquoted.filter(|word| !word.contains(|c: char| c.is_ascii_digit())).take(12).collect()
}

fn seeds<T: AsRef<[u8]>>(texts: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    texts.into_iter().map(|text| text.as_ref().to_vec()).collect()
}

fn dry(policy: &str) -> Booth {
    Booth::new(policy.parse().unwrap(), Store::in_memory())
}

/// A booth turns a panic into this code, and in memory nothing else leads to it.
fn judged(booth: &Booth, event: &[u8]) -> Verdict {
    let verdict = booth.check_json(event);
    assert_ne!(verdict.reason_code, ReasonCode::GuardUnavailable, "{}", verdict.reason);
    verdict
}

fn call(booth: &Booth, tool: &str, arguments: &Value) -> Verdict {
    judged(booth, json!({ "tool": tool, "arguments": arguments }).to_string().as_bytes())
}
