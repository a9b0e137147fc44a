//! Serves `training/pii` and `bench/pii`, so that features and findings come from the product's own code.
//!
//! Each command reads standard input and writes standard output.

use std::error::Error;
use std::io::{BufWriter, Write, read_to_string, stdin, stdout};
use std::time::Instant;

use serde::Deserialize;
use serde_json::json;
use toolbooth_detect::pii::tagger::{Lexicon, words};
use toolbooth_detect::pii::{self, Kind, Kinds};

const USAGE: &str = "usage: pii_tool pack | features LEXICON | find [KIND…] | time [KIND…]";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// A line of input; `key` makes it a field.
#[derive(Deserialize)]
struct Row {
    text: String,
    #[serde(default)]
    key: String,
}

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (command, rest) = arguments.split_first().ok_or(USAGE)?;
    let input = read_to_string(stdin())?;
    let mut out = BufWriter::new(stdout().lock());
    match (command.as_str(), rest) {
        ("pack", []) => pack(&input, &mut out)?,
        ("features", [lexicon]) => {
            features(&rows(&input)?, Lexicon::new(&std::fs::read(lexicon)?), &mut out)?
        }
        ("find", names) => find(&rows(&input)?, kinds(names)?, &mut out)?,
        ("time", names) => time(&rows(&input)?, kinds(names)?, &mut out)?,
        _ => return Err(USAGE.into()),
    }
    Ok(out.flush()?)
}

fn rows(input: &str) -> Outcome<Vec<Row>> {
    Ok(input.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

fn kinds(names: &[String]) -> Outcome<Kinds> {
    let named: Vec<Kind> = serde_json::from_value(json!(names))?;
    Ok(if named.is_empty() { Kinds::ALL } else { named.into_iter().collect() })
}

/// Lines of `word code` become a lexicon.
fn pack(input: &str, out: &mut impl Write) -> Outcome {
    let mut entries = Vec::new();
    for (word, code) in input.lines().filter_map(|line| line.split_once(' ')) {
        entries.push((word, code.parse()?));
    }
    Ok(out.write_all(&Lexicon::pack(&entries))?)
}

/// Each word becomes little-endian `u32`s: its row's number, its start in code points, then its features.
fn features(rows: &[Row], lexicon: Lexicon, out: &mut impl Write) -> Outcome {
    for (number, Row { text, .. }) in (0_u32..).zip(rows) {
        let mut offsets = CodePoints::new(text);
        for word in words(text, lexicon) {
            let place = [number, u32::try_from(offsets.at(word.range.start))?];
            for value in place.into_iter().chain(word.rows.map(u32::from)) {
                out.write_all(&value.to_le_bytes())?;
            }
        }
    }
    Ok(())
}

/// Each row becomes a list of `[start, end, kind]`, in code points.
fn find(rows: &[Row], wanted: Kinds, out: &mut impl Write) -> Outcome {
    for Row { text, key } in rows {
        let mut offsets = CodePoints::new(text);
        let found = pii::find_in_field(key, text, wanted).into_iter();
        let spans: Vec<_> =
            found.map(|one| (offsets.at(one.range.start), offsets.at(one.range.end), one.kind)).collect();
        writeln!(out, "{}", json!(spans))?;
    }
    Ok(())
}

/// The seconds that one pass over the rows takes. Each row counts with its best of several tries, which
/// leaves out the time that other processes take.
fn time(rows: &[Row], wanted: Kinds, out: &mut impl Write) -> Outcome {
    let mut best = vec![f64::INFINITY; rows.len()];
    for _ in 0..3 {
        for (Row { text, key }, best) in rows.iter().zip(&mut best) {
            let started = Instant::now();
            std::hint::black_box(pii::find_in_field(key, text, wanted));
            *best = best.min(started.elapsed().as_secs_f64());
        }
    }
    Ok(writeln!(out, "{}", best.iter().sum::<f64>())?)
}

/// Turns rising byte offsets into code points.
struct CodePoints<'a> {
    text: &'a str,
    bytes: usize,
    count: usize,
}

impl<'a> CodePoints<'a> {
    fn new(text: &'a str) -> Self {
        CodePoints { text, bytes: 0, count: 0 }
    }

    fn at(&mut self, offset: usize) -> usize {
        self.count += self.text.get(self.bytes..offset).map_or(0, |part| part.chars().count());
        self.bytes = offset;
        self.count
    }
}
