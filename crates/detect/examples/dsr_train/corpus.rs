//! Labelled text: files with a `[kind language]` line above each run of rows.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;

/// The labels, in the order of the model's outputs.
const KINDS: [&str; crate::model::KINDS] = ["access", "erasure", "portability", "objection", "opt_out"];

const SAMPLES: usize = 60;

pub struct Row {
    pub text: String,
    pub kind: Option<usize>,
    /// The language, or the source of ordinary text.
    pub group: String,
    pub file: String,
}

pub fn read_folder(folder: &Path) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for path in files(folder)? {
        let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (mut kind, mut group) = (None, "");
        for line in lines(&fs::read_to_string(&path)?) {
            let Some(header) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
                let texts = if group == "template" { sample(line) } else { vec![line.into()] };
                rows.extend(texts.into_iter().map(|text| Row {
                    text,
                    kind,
                    group: group.into(),
                    file: file.clone(),
                }));
                continue;
            };
            let label;
            (label, group) =
                header.split_once(' ').ok_or_else(|| format!("{file}: no language in {line}"))?;
            kind = KINDS.iter().position(|&name| name == label);
            if kind.is_none() && label != "none" {
                return Err(format!("{file}: unknown label in {line}").into());
            }
        }
    }
    Ok(rows)
}

/// The benign rows of `{source, channel, label, text}` JSON Lines, none of which is a request.
/// Other channels than the user's stand for the material that users paste in.
pub fn read_ordinary(path: &Path) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for line in fs::read_to_string(path)?.lines() {
        let row: serde_json::Value = serde_json::from_str(line)?;
        let field = |name| row.get(name).and_then(|value| value.as_str()).unwrap_or_default().to_owned();
        if field("label") != "injection" {
            let file = if field("channel") == "user" { "ordinary" } else { "pasted" };
            rows.push(Row { text: field("text"), kind: None, group: field("source"), file: file.into() });
        }
    }
    Ok(rows)
}

/// Sorted, so that training is repeatable.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Texts that take one choice from each `(a|b)` of a template.
fn sample(template: &str) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut choose =
        |part: &str| random.choice(part.split('|').collect::<Vec<_>>()).unwrap_or_default().to_owned();
    (0..SAMPLES).map(|_| template.split(['(', ')']).map(&mut choose).collect()).collect()
}
