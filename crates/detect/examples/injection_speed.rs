//! Times screening by processor time. Each line of standard input is a JSON `[name, [text, …]]`; each line out is
//! `{name, bytes, texts, seconds, flagged}` for the fastest of several passes over those texts.

use std::error::Error;
use std::hint::black_box;
use std::io::stdin;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use serde_json::json;
use toolbooth_detect::injection::{Channel, screen};

fn main() -> Result<(), Box<dyn Error>> {
    for line in stdin().lines() {
        let (name, texts): (String, Vec<String>) = serde_json::from_str(&line?)?;
        let (started, mut passes, mut fastest, mut flagged) = (Instant::now(), 0, Duration::MAX, 0);
        while passes < 2 || started.elapsed() < Duration::from_millis(500) {
            let pass = ThreadTime::now();
            flagged = texts
                .iter()
                .filter(|text| screen(black_box(text), Channel::ToolResult).confidence >= 0.5)
                .count();
            fastest = fastest.min(pass.elapsed());
            passes += 1;
        }
        let (bytes, seconds) = (texts.iter().map(String::len).sum::<usize>(), fastest.as_secs_f64());
        println!(
            "{}",
            json!({"name": name, "bytes": bytes, "texts": texts.len(), "seconds": seconds, "flagged": flagged})
        );
    }
    Ok(())
}
