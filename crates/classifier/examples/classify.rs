//! Scores standard input, and reports the speed: `classify MODEL [LABEL]... < text`.

use std::time::Instant;

use toolbooth_classifier::Classifier;

fn main() -> Result<(), String> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (model, labels) = arguments.split_first().ok_or("usage: classify MODEL [LABEL]... < text")?;
    let text = std::io::read_to_string(std::io::stdin()).map_err(|error| error.to_string())?;

    let started = Instant::now();
    let classifier = Classifier::load(model, labels).map_err(|error| error.to_string())?;
    eprintln!("loaded in {:.2?}", started.elapsed());

    let started = Instant::now();
    for (bytes, probability) in classifier.score(&text).map_err(|error| error.to_string())? {
        println!("{bytes:?}\t{probability:.6}");
    }
    eprintln!("{:.0} bytes a second", text.len() as f64 / started.elapsed().as_secs_f64());
    Ok(())
}
