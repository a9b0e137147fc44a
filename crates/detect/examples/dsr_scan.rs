//! Runs the data-subject request detector over `{text}` JSON Lines on standard input.
//!
//! Prints each hit, then the count and the speed.

use std::time::Instant;

use toolbooth_detect::dsr::classify;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut texts = Vec::new();
    for line in std::io::stdin().lines() {
        let row: serde_json::Value = serde_json::from_str(&line?)?;
        texts.push(row.get("text").and_then(|text| text.as_str()).ok_or("a row has no text")?.to_owned());
    }
    let (mut kinds, mut seconds) = (Vec::new(), f64::MAX);
    // The fastest pass is the one that other programs disturbed least.
    for _ in 0..20 {
        let start = Instant::now();
        kinds = texts.iter().map(|text| classify(text)).collect();
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    for (text, kind) in texts.iter().zip(&kinds).filter_map(|(text, kind)| Some((text, (*kind)?))) {
        println!("{}\t{:.300}", kind.name(), text.replace('\n', " "));
    }
    let (rows, bytes) = (texts.len() as f64, texts.iter().map(String::len).sum::<usize>() as f64);
    println!(
        "{} of {rows} rows; {:.0} bytes and {:.1} µs a row; {:.0} MB/s",
        kinds.iter().flatten().count(),
        bytes / rows,
        seconds * 1e6 / rows,
        bytes / seconds / 1e6
    );
    Ok(())
}
