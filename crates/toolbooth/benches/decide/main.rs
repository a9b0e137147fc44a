//! Our side of `bench/decide/run.py`: from an event's JSON text to its answer.

mod timing;

use jiff::Timestamp;
use toolbooth::{Booth, Decision, Event, Policy, Store};

use timing::{Outcome, report};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Outcome<()> {
    let folder = tempfile::tempdir()?;
    let store = match std::env::args().nth(1).as_deref() {
        Some("authorization") => {
            return report(
                |policy| Ok(policy.parse::<Policy>()?),
                |policy, call| {
                    let call = Event::parse(call.as_bytes())?;
                    Ok(policy.authorization(&call, Timestamp::now())? == Decision::Approved)
                },
            );
        }
        Some("disk") => Store::at(folder.path()),
        _ => Store::in_memory(),
    };
    report(
        |policy| Ok(Booth::new(policy.parse()?, store)),
        |booth, event| Ok(booth.check_json(event.as_bytes()).is_approved()),
    )
}
