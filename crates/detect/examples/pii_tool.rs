//! Serves `training/pii`, so that its features come from the product's own code.
//!
//! Each command reads standard input and writes standard output.

use std::error::Error;
use std::io::{BufWriter, Write, read_to_string, stdin, stdout};

use serde::Deserialize;
use toolbooth_detect::pii::tagger::{Lexicon, words};

const USAGE: &str = "usage: pii_tool pack | features LEXICON";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// A line of input.
#[derive(Deserialize)]
struct Row {
    text: String,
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
        _ => return Err(USAGE.into()),
    }
    Ok(out.flush()?)
}

fn rows(input: &str) -> Outcome<Vec<Row>> {
    Ok(input.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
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
    for (number, Row { text }) in (0_u32..).zip(rows) {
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
