//! Times one engine on the files that `bench/decide/run.py` writes. The peers' binary includes this file too.

use std::error::Error;
use std::time::{Duration, Instant};

pub type Outcome<T> = Result<T, Box<dyn Error>>;

const ROUND: Duration = Duration::from_millis(100);

/// Takes `ENGINE POLICY EVENTS` from the command line. It prints the seconds that `load` took, the seconds for
/// an event in the best pass over them all, and which events were allowed.
pub fn report<Engine>(
    load: impl FnOnce(&str) -> Outcome<Engine>,
    allows: impl Fn(&mut Engine, &str) -> Outcome<bool>,
) -> Outcome<()> {
    let read = |position| -> Outcome<String> {
        Ok(std::fs::read_to_string(std::env::args().nth(position).ok_or("run bench/decide/run.py")?)?)
    };
    let (policy, events) = (read(2)?, read(3)?);
    let events: Vec<&str> = events.lines().collect();
    let started = Instant::now();
    let mut engine = load(&policy)?;
    let loading = started.elapsed().as_secs_f64();

    let mut pass = || -> Outcome<(Duration, String)> {
        let started = Instant::now();
        let answer = |event: &&str| Ok(if allows(&mut engine, event)? { 'y' } else { 'n' });
        let answers = events.iter().map(answer).collect::<Outcome<String>>()?;
        Ok((started.elapsed(), answers))
    };
    let (mut best, answers) = pass()?;
    let started = Instant::now();
    while started.elapsed() < ROUND {
        best = best.min(pass()?.0);
    }
    println!("{loading} {} {answers}", best.as_secs_f64() / events.len() as f64);
    Ok(())
}
