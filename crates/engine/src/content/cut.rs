//! Cutting a result down to the fields that were asked for.

use serde_json::Value;

use super::table::Table;
use crate::json::{self, Object};

/// The result has no fields to tell apart.
pub(crate) struct Uncuttable;

pub(crate) struct Cutter<'a> {
    pub(crate) asked: &'a [String],
    pub(crate) is_declared: &'a dyn Fn(&str) -> bool,
}

impl Cutter<'_> {
    pub(crate) fn cut(&self, value: &Value) -> Result<Value, Uncuttable> {
        match value {
            Value::Null => Ok(Value::Null),
            Value::Array(items) => items.iter().map(|item| self.cut(item)).collect(),
            Value::Object(members) => Ok(self.record(members).into()),
            Value::String(text) if text.trim().is_empty() => Ok(value.clone()),
            Value::String(text) => {
                self.table(text).map_or_else(|| self.json_text(text), Ok).map(Value::String)
            }
            Value::Bool(_) | Value::Number(_) => Err(Uncuttable),
        }
    }

    fn record(&self, members: &Object) -> Object {
        let is_envelope = !members.keys().any(|key| (self.is_declared)(key));
        let keep = |(key, member): (&String, &Value)| {
            if self.is_asked(key) {
                return Some((key.clone(), member.clone()));
            }
            // An envelope such as `{"customers": [...]}` stays around what it holds, unless its key may be data.
            let is_label = key.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
            let inner = self.cut(member).ok().filter(|inner| is_envelope && is_label && !is_hollow(inner))?;
            Some((key.clone(), inner))
        };
        members.iter().filter_map(keep).collect()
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

fn is_hollow(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.is_empty(),
        Value::Array(items) => !items.is_empty() && items.iter().all(is_hollow),
        Value::String(text) => text.trim().is_empty() || text == "{}",
        _ => true,
    }
}
