//! Serves the scripts in `training/injection`: JSON Lines in, JSON Lines out.
//!
//! | arguments | each line in | each line out |
//! | --- | --- | --- |
//! | `forms` | a word | its form in the lexicon, or null |
//! | `index FILE` | a form | for each row of the index written to `FILE`, the number of its line |
//! | `encode LEXICON` | a text | its sentences and their tokens |
//! | `screen [LEXICON NETWORK]` | `[text, channel]` | its screening, by these weights or the built-in ones |

use std::error::Error;
use std::io::{BufWriter, Write, stdin, stdout};
use std::{env, fs};

use serde::Serialize;
use serde::de::DeserializeOwned;
use toolbooth_detect::injection::workbench::{self, Lexicon, Model, Vocabulary};
use toolbooth_detect::injection::{Channel, screen};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["forms"] => answer(|word: String| workbench::lexicon_form(&word)),
        ["index", path] => {
            let (index, lines) = Lexicon::build(&read()?);
            fs::write(path, index)?;
            write(lines)
        }
        ["encode", path] => {
            let bytes = fs::read(path)?;
            let vocabulary = Vocabulary::read(&bytes).ok_or("not a lexicon")?;
            answer(|text: String| workbench::encode(&text, vocabulary))
        }
        ["screen"] => answer(|(text, channel): (String, Channel)| screen(&text, channel)),
        ["screen", lexicon, network] => {
            let (lexicon, network) = (fs::read(lexicon)?, fs::read(network)?);
            let model = Model::read(&lexicon, &network).ok_or("not a model")?;
            answer(|(text, channel): (String, Channel)| workbench::screen_with(&model, &text, channel))
        }
        _ => Err("usage: forms | index FILE | encode LEXICON | screen [LEXICON NETWORK]".into()),
    }
}

fn answer<In: DeserializeOwned, Out: Serialize>(each: impl Fn(In) -> Out) -> Outcome {
    write(read()?.into_iter().map(each))
}

fn read<T: DeserializeOwned>() -> Outcome<Vec<T>> {
    stdin().lines().map(|line| Ok(serde_json::from_str(&line?)?)).collect()
}

fn write(values: impl IntoIterator<Item = impl Serialize>) -> Outcome {
    let mut out = BufWriter::new(stdout().lock());
    for value in values {
        serde_json::to_writer(&mut out, &value)?;
        writeln!(out)?;
    }
    Ok(out.flush()?)
}
