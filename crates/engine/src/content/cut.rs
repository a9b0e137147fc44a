//! Cutting a result down to the fields that were asked for.

use std::ops::Range;

use serde_json::Value;
use toolbooth_detect::words;

use super::table::Table;
use crate::json::{self, Object};

/// The result has no fields to tell apart.
pub(crate) struct Uncuttable;

const ENVELOPE_WORDS: &str = "account accounts body content customer customers data entries items list matches \
    output patient patients payload people person profile record records response result results rows user users value";

pub(crate) struct Cutter<'a> {
    /// The words of the tool's name.
    pub(crate) tool: &'a [String],
    pub(crate) asked: &'a [String],
    pub(crate) is_declared: &'a dyn Fn(&str) -> bool,
    pub(crate) depth: usize,
}

impl Cutter<'_> {
    pub(crate) fn cut(&self, value: &Value) -> Result<Value, Uncuttable> {
        // JSON inside text can nest without end.
        let inner = Cutter { depth: self.depth + 1, ..*self };
        if self.depth > json::MAX_DEPTH { Err(Uncuttable) } else { inner.value(value) }
    }

    fn value(&self, value: &Value) -> Result<Value, Uncuttable> {
        match value {
            Value::Null => Ok(Value::Null),
            Value::Array(items) => items.iter().map(|item| self.cut(item)).collect(),
            Value::Object(members) => self.record(members).map(Value::Object),
            Value::String(text) if text.trim().is_empty() => Ok(value.clone()),
            Value::String(text) => {
                self.table(text).map_or_else(|| self.json_text(text), Ok).map(Value::String)
            }
            Value::Bool(_) | Value::Number(_) => Err(Uncuttable),
        }
    }

    fn record(&self, members: &Object) -> Result<Object, Uncuttable> {
        let is_envelope = !members.keys().any(|key| (self.is_declared)(key) || self.is_asked(key));
        let (mut kept, mut has_lost_records) = (Object::new(), false);
        for (key, member) in members {
            if self.is_asked(key) || is_envelope && key == "type" && member == "text" {
                kept.insert(key.clone(), member.clone());
            } else if is_envelope && key == "text" && member.is_string() {
                kept.insert(key.clone(), self.cut(member)?);
            } else if is_envelope && matches!(*super::parsed(member), Value::Array(_) | Value::Object(_)) {
                // `{"customers": [...]}` stays around what it holds. Any other key may itself be data.
                let is_label = |word: &String| {
                    words::is_one_of(word, ENVELOPE_WORDS)
                        || self.tool.iter().any(|own| own.trim_end_matches('s') == word.trim_end_matches('s'))
                };
                let words = words::of_identifier(key);
                let inner = self.cut(member).ok().filter(|_| !words.is_empty() && words.iter().all(is_label));
                has_lost_records |= inner.is_none() && !json::scalars(member).is_empty();
                kept.extend(inner.map(|inner| (key.clone(), inner)));
            }
        }
        // An empty object would tell the agent that there was nothing.
        if kept.keys().all(|key| key == "type") && has_lost_records { Err(Uncuttable) } else { Ok(kept) }
    }

    /// Words around the JSON are dropped, since nothing says which field they are.
    fn json_text(&self, text: &str) -> Result<String, Uncuttable> {
        let cut = |json: &str| {
            self.cut(&json::parse(json.as_bytes()).map_err(|_| Uncuttable)?).map(|cut| cut.to_string())
        };
        let body =
            text.find(['{', '[']).zip(text.rfind(['}', ']'])).and_then(|(start, end)| text.get(start..=end));
        let body = body.ok_or(Uncuttable)?;
        cut(body).or_else(|_| {
            let lines = body.lines().filter(|line| !line.trim().is_empty());
            Ok(lines.map(cut).collect::<Result<Vec<_>, _>>()?.join("\n"))
        })
    }

    fn table(&self, text: &str) -> Option<String> {
        let is_json = text.trim_start_matches('\u{feff}').trim_start().starts_with(['{', '[']);
        let table = Table::find(text, &|name| self.is_asked(name)).filter(|_| !is_json)?;
        let names = table.names();
        // One column whose cells name fields is a record written down the page.
        let names_field = |cell: &Range<usize>| {
            let label = table.content(cell.clone()).1.split([':', '=']).next().unwrap_or_default();
            (self.is_declared)(&label.trim().to_lowercase())
        };
        if names.len() == 1 && table.rows.iter().flatten().any(names_field) {
            return None;
        }
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let mut cut = String::new();
        for row in [&table.header].into_iter().chain(&table.rows) {
            // In a ragged row a value may have slid into a column that was asked for.
            let cells = Some(row).filter(|row| row.len() == names.len())?.iter().zip(&names);
            let kept =
                cells.filter(|(_, name)| self.is_asked(name)).filter_map(|(cell, _)| text.get(cell.clone()));
            cut += &kept.collect::<Vec<_>>().join(table.delimiter.encode_utf8(&mut [0; 4]));
            cut += line_end;
        }
        Some(cut)
    }

    fn is_asked(&self, name: &str) -> bool {
        let is_recased = |asked: &String| asked.eq_ignore_ascii_case(name) && !(self.is_declared)(name);
        self.asked.iter().any(|asked| asked == name || is_recased(asked))
    }
}
