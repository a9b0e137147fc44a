//! The shapes that results come in: JSON values, JSON inside text, and CSV.

pub(crate) mod cut;
pub(crate) mod labelled;
pub(crate) mod table;
pub(crate) mod walk;

use std::borrow::Cow;

use serde_json::Value;

use crate::json;

/// The object or list that `text` spells, if it is one and nothing else.
pub(crate) fn json_in(text: &str) -> Option<Value> {
    json::parse(json_body(text)?.as_bytes()).ok()
}

/// `value`, or what it spells if it is JSON text.
pub(crate) fn parsed(value: &Value) -> Cow<'_, Value> {
    value.as_str().and_then(json_in).map_or(Cow::Borrowed(value), Cow::Owned)
}

/// Like [`parsed`], but CSV with a column that `is_known` also becomes a list of objects.
pub(crate) fn records<'a>(value: &'a Value, is_known: &dyn Fn(&str) -> bool) -> Cow<'a, Value> {
    let table = |text| Some(table::Table::find(text, is_known)?.to_json());
    value
        .as_str()
        .and_then(|text| json_in(text).or_else(|| table(text)))
        .map_or(Cow::Borrowed(value), Cow::Owned)
}

/// How many rows a result has: the items of its longest list, or the lines of its longest text.
pub(crate) fn row_count(value: &Value) -> usize {
    rows_within(value, 2 * json::MAX_DEPTH)
}

/// JSON inside text can nest without end. What lies deeper than `levels` counts as too many rows.
fn rows_within(value: &Value, levels: usize) -> usize {
    let Some(levels) = levels.checked_sub(1) else { return usize::MAX };
    let value = parsed(value);
    let row_count = |inner| rows_within(inner, levels);
    match &*value {
        Value::Array(items) => items.iter().map(row_count).fold(items.len(), usize::max),
        Value::Object(members) => {
            let records = members.values().filter(|member| member.is_object()).count();
            members
                .values()
                .map(row_count)
                .fold(if records == members.len() { records } else { 1 }, usize::max)
        }
        Value::String(text) => match table::Table::regular(text) {
            Some(table) => table.rows.len(),
            None => text.lines().filter(|line| !line.trim().is_empty()).count(),
        },
        _ => 0,
    }
}

/// `text` without what editors and servers put around JSON, if it looks like an object or list.
fn json_body(text: &str) -> Option<&str> {
    let body = text.trim_start_matches('\u{feff}').trim_ascii();
    matches!(body.as_bytes(), [b'{', .., b'}'] | [b'[', .., b']']).then_some(body)
}
