//! What a decision costs, from JSON text to verdict, through every default gate.
//!
//! Things that are compared take turns in short rounds, and the best round of each counts, so that a busy
//! machine bends no ratio.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use serde_json::{Value, json};
use toolbooth::{Booth, Policy, Store};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RULES_PER_TOOL: usize = 5;
const ROUNDS: usize = 30;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let (few, many) = (dry(10)?, dry(10_000)?);
    let [at_few, at_many] = best_of([(&few, calls(2, 1_000)), (&many, calls(2_000, 1_000))])?;
    println!("a call, 10 rules           {:>9.1} us", at_few * 1e6);
    println!("a call, 10,000 rules       {:>9.1} us   {:.2}x", at_many * 1e6, at_many / at_few);

    let (young, old) = (dry(10)?, dry(10)?);
    old.check_all(calls(2, 100_000).iter().map(String::as_bytes));
    let [at_start, later] = best_of([(&young, calls(2, 100)), (&old, calls(2, 100))])?;
    println!("a call, after 100,000      {:>9.1} us   {:.2}x a new session's", later * 1e6, later / at_start);

    let (text, started) = (policy(10_000), Instant::now());
    black_box(text.parse::<Policy>()?);
    println!("loading 10,000 rules       {:>9.1} ms", started.elapsed().as_secs_f64() * 1e3);

    for (name, content) in [
        ("prose, 100 KB", prose(100_000)),
        ("prose, 1 MB", prose(1_000_000)),
        ("JSON, 100 KB", records(100_000)),
    ] {
        let event = json!({ "type": "result", "tool": "tool_0", "content": content, "principal": { "role": "role_0" } }).to_string();
        let bytes = event.len() as f64;
        let [seconds] = best_of([(&few, vec![event])])?;
        println!("a result: {name:<16} {:>9.1} MB/s", bytes / seconds / 1e6);
    }

    let folder = tempfile::tempdir()?;
    let durable = Booth::new(policy(10).parse()?, Store::at(folder.path()));
    let [alone] = best_of([(&durable, calls(2, 20))])?;
    println!("a call, on disk            {:>9.1} us", alone * 1e6);
    let (batch, started) = (calls(2, 256), Instant::now());
    (0..ROUNDS).for_each(|_| drop(durable.check_all(batch.iter().map(String::as_bytes))));
    println!(
        "the same, 256 to a commit  {:>9.1} us",
        started.elapsed().as_secs_f64() * 1e6 / (ROUNDS * 256) as f64
    );
    Ok(())
}

/// Seconds for each event.
fn best_of<const N: usize>(work: [(&Booth, Vec<String>); N]) -> Outcome<[f64; N]> {
    let mut best = [f64::INFINITY; N];
    for _ in 0..ROUNDS {
        for ((booth, events), best) in work.iter().zip(&mut best) {
            let started = Instant::now();
            if let Some(verdict) = events
                .iter()
                .map(|event| booth.check_json(event.as_bytes()))
                .find(|verdict| !verdict.is_approved())
            {
                return Err(verdict.reason.into());
            }
            *best = best.min(started.elapsed().as_secs_f64() / events.len() as f64);
        }
    }
    Ok(best)
}

fn dry(rules: usize) -> Outcome<Booth> {
    Ok(Booth::new(policy(rules).parse()?, Store::in_memory()))
}

/// Five rules a tool, each with a role and one or two conditions.
fn policy(rules: usize) -> String {
    let mut text = "roles: { role_0: { clearance: [pii] }, role_1: {}, role_2: {} }\ntools:\n".to_owned();
    text.extend((0..rules / RULES_PER_TOOL).map(|tool| format!("  tool_{tool}: {{}}\n")));
    text += "rules:\n";
    for number in 0..rules {
        let (action, role, when) = match number % RULES_PER_TOOL {
            0 => ("allow", 0, format!("arguments.amount <= {} && arguments.currency == 'EUR'", 500 + number)),
            1 => ("deny", 0, format!("arguments.region in ['x{number}', 'y']")),
            2 => ("confirm", 0, format!("arguments.amount > {}", 900 + number)),
            3 => ("allow", 1, format!("arguments.amount <= {number}")),
            _ => ("deny", 2, format!("principal.team == 't{number}'")),
        };
        let tool = number / RULES_PER_TOOL;
        text += &format!(
            "  - {{ id: r{number}, action: {action}, tools: [tool_{tool}], roles: [role_{role}], when: \"{when}\" }}\n"
        );
    }
    text
}

/// Calls of about 200 bytes, spread over all the tools.
fn calls(tools: usize, count: usize) -> Vec<String> {
    let call = |number: usize| {
        let arguments = json!({ "order": format!("A{number}"), "amount": number % 400, "currency": "EUR", "region": "north", "note": "came late" });
        json!({ "tool": format!("tool_{}", number * 7 % tools), "session": "s", "principal": { "id": "agent-7", "role": "role_0", "team": "care" }, "arguments": arguments })
    };
    (0..count).map(|number| call(number).to_string()).collect()
}

fn prose(bytes: usize) -> Value {
    let sentence = |number| {
        format!(
            "Parcel {number} left the northern depot on Tuesday, and the carrier expects it within three days. "
        )
    };
    (0..bytes / 96)
        .map(|number| sentence(number) + if number % 5 == 4 { "\n\n" } else { "" })
        .collect::<String>()
        .into()
}

fn records(bytes: usize) -> Value {
    let record = |number| json!({ "id": format!("A{number}"), "status": "shipped", "total": 12.5, "note": "Left with a neighbour at noon." });
    (0..bytes / 84).map(record).collect()
}
