//! A process that is killed has recorded every verdict that it printed.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use serde_json::{Value, json};

use crate::Scratch;

const POLICY: &str = "
tools: { pay: {} }
rules: [{ id: small, action: allow, tools: [pay], when: arguments.n < 8 }]
limits: [{ id: total, per: global, max: 100 }]
";

#[test]
fn after_kills_at_random_moments_every_printed_verdict_is_in_a_log_that_verifies() {
    let scratch = Scratch::new(POLICY);
    let mut random = fastrand::Rng::with_seed(2027);
    let mut printed = Vec::new();
    for round in 0..40 {
        let mut child = scratch.command("check --json").spawn().unwrap();
        let (mut input, mut output) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        let feeder = std::thread::spawn(move || {
            (0..5_000).try_for_each(|n| {
                std::thread::sleep(Duration::from_micros(300));
                writeln!(
                    input,
                    "{}",
                    json!({ "tool": "pay", "session": n % 3, "arguments": { "n": n % 10 } })
                )
            })
        });
        // The first rounds land in the creation of the store, the others in the middle of its work.
        let awaited = if round < 12 { 0 } else { random.usize(1..20) };
        printed.extend(output.by_ref().take(awaited).map(Result::unwrap));
        std::thread::sleep(Duration::from_micros(
            random.u64(0..if round < 12 { 3_000 * (round + 1) } else { 20_000 }),
        ));
        child.kill().and_then(|()| child.wait()).unwrap();
        printed.extend(output.map_while(Result::ok));
        drop(feeder.join());
    }

    let verified = scratch.run("audit verify", "");
    assert_eq!(verified.status, 0, "{}", verified.err);
    let log = scratch.run("audit list --json", "");
    let recorded: HashSet<String> = log.column("id").into_iter().collect();
    // The kill can cut the last line short.
    let printed: Vec<Value> = printed.iter().filter_map(|line| line.parse().ok()).collect();
    assert!(printed.len() > 200);
    assert!(printed.iter().all(|verdict| recorded.contains(verdict["id"].as_str().unwrap())));
    assert_eq!(log.column("decision").iter().filter(|decision| *decision == "approved").count(), 100);
}
