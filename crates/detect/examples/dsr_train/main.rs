//! Builds the data-subject request detector's lexicon and model from `training/dsr`.
//!
//! Usage, from the repository's root: `cargo run --release --example dsr_train -- ORDINARY [--mistakes]`,
//! where `ORDINARY` is JSON Lines of users' text with no request in it (see the detector's page in `docs`).

mod corpus;
mod entries;
mod learn;

// The detector's own code, so that training sees exactly what it will.
#[path = "../../src/dsr/features.rs"]
mod features;
#[path = "../../src/dsr/lexicon.rs"]
mod lexicon;
#[path = "../../src/dsr/model.rs"]
mod model;
#[path = "../../src/dsr/words.rs"]
mod words;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::{env, fs};

use corpus::Row;
use learn::Example;
use lexicon::Lexicon;
use model::Model;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const FOLDS: usize = 5;

fn main() -> Result<()> {
    let ordinary = env::args().nth(1).ok_or("usage: dsr_train ORDINARY.jsonl [--mistakes]")?;
    let folder = Path::new("training/dsr");
    let mut rows = corpus::read_folder(&folder.join("corpus"))?;
    let written = rows.len();
    rows.extend(corpus::read_ordinary(Path::new(&ordinary))?);
    let held_out = corpus::read_folder(&folder.join("held_out"))?;

    // The written rows hold misspellings on purpose.
    let others = rows.iter().skip(written);
    let plain: Vec<String> = others.map(|row| words::normalize(&row.text)).collect();
    let real_words: HashSet<&str> = plain.iter().flat_map(|text| text.split(' ')).collect();
    let compiled = entries::compile(folder, &real_words)?;
    let lexicon = Lexicon::new(&compiled).ok_or("the compiled lexicon is unreadable")?;
    let example =
        |row: &Row| Example { tokens: lexicon.tokens(&words::normalize(&row.text)), kind: row.kind };
    let examples: Vec<Example> = rows.iter().map(example).collect();

    let models: Vec<Vec<u8>> = (0..FOLDS)
        .map(|fold| {
            let others = examples.iter().enumerate().filter(|(index, _)| index % FOLDS != fold);
            learn::train(&others.map(|(_, example)| example).collect::<Vec<_>>())
        })
        .collect();
    let answers: Vec<Option<usize>> = (examples.iter().zip(models.iter().cycle()))
        .map(|(example, weights)| Model::new(weights).classify(&example.tokens))
        .collect();
    report("cross-validation", &rows, &answers);
    if env::args().any(|argument| argument == "--mistakes") {
        for (row, answer) in
            rows.iter().zip(&answers).filter(|(row, got)| row.kind.is_some() != got.is_some())
        {
            println!("{}\t{:.200}", if answer.is_some() { "false alarm" } else { "missed" }, row.text);
        }
    }

    let weights = learn::train(&examples.iter().take(written).collect::<Vec<_>>());
    let answer = |example: &Example| Model::new(&weights).classify(&example.tokens);
    let answers: Vec<_> = examples.iter().skip(written).map(answer).collect();
    report("the ordinary text left out", rows.get(written..).unwrap_or_default(), &answers);

    // The held-out rows are only ever counted: looking at their mistakes would be tuning on them.
    let weights = learn::train(&examples.iter().collect::<Vec<_>>());
    let model = Model::new(&weights);
    let answers: Vec<_> = held_out.iter().map(|row| model.classify(&example(row).tokens)).collect();
    report("held out", &held_out, &answers);

    fs::write("crates/detect/weights/dsr_lexicon.fst", &compiled)?;
    Ok(fs::write("crates/detect/weights/dsr_model.bin", &weights)?)
}

#[derive(Default)]
struct Counts {
    requests: usize,
    found: usize,
    right_kind: usize,
    others: usize,
    false_alarms: usize,
}

fn report(title: &str, rows: &[Row], answers: &[Option<usize>]) {
    let mut groups: BTreeMap<&str, Counts> = BTreeMap::new();
    for (row, &answer) in rows.iter().zip(answers) {
        for group in [row.group.as_str(), row.file.as_str()] {
            let counts = groups.entry(group).or_default();
            if row.kind.is_some() {
                counts.requests += 1;
                counts.found += usize::from(answer.is_some());
                counts.right_kind += usize::from(answer == row.kind);
            } else {
                counts.others += 1;
                counts.false_alarms += usize::from(answer.is_some());
            }
        }
    }
    println!("{title}");
    for (group, Counts { requests, found, right_kind, others, false_alarms }) in groups {
        println!(
            "  {group:<22} found {found:>4} of {requests:<4} (right kind {right_kind:>4})   \
             false alarms {false_alarms:>3} of {others}"
        );
    }
}
