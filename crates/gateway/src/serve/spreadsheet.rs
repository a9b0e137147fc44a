//! The log as CSV that is safe to open in a spreadsheet.

use std::borrow::Cow;
use std::io::Write;

use serde_json::Value;
use toolbooth::Store;
use toolbooth::store::{Error, Filter};

/// Each column, and where a record's JSON has it.
const COLUMNS: [(&str, &str); 21] = [
    ("seq", "/seq"),
    ("time", "/time"),
    ("id", "/id"),
    ("kind", "/kind"),
    ("type", "/type"),
    ("principal", "/principal/id"),
    ("role", "/principal/role"),
    ("session", "/session"),
    ("tool", "/tool"),
    ("purpose", "/purpose"),
    ("decision", "/decision"),
    ("reason_code", "/reason_code"),
    ("rule", "/policy_rule_cited"),
    ("risk_level", "/risk_level"),
    ("outcome", "/outcome"),
    ("approval_id", "/approval_id"),
    ("reviewer", "/reviewer"),
    ("action", "/action"),
    ("link", "/link"),
    ("policy_version", "/policy_version"),
    ("trace_id", "/trace_id"),
];

/// Writes the records that pass `filter`, oldest first, without what their events said.
///
/// # Errors
/// If the store does not answer, or `out` fails.
pub fn write_csv(store: &Store, filter: &Filter, mut out: impl Write) -> Result<(), Error> {
    // Without the mark Excel takes UTF-8 for the system's own encoding.
    out.write_all("\u{feff}".as_bytes())?;
    let mut rows = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(out);
    rows.write_record(COLUMNS.map(|(name, _)| name)).map_err(std::io::Error::from)?;
    store.list(filter, |record, outcome| {
        let record = serde_json::to_value(Listed { record, outcome })?;
        for (_, pointer) in COLUMNS {
            let text = match record.pointer(pointer) {
                Some(Value::String(text)) => inert(text),
                Some(Value::Number(number)) => number.as_str().into(),
                _ => "".into(),
            };
            rows.write_field(&*text)?;
        }
        Ok(rows.write_record(None::<&str>)?)
    })?;
    Ok(rows.flush()?)
}

/// A record, with what became of its call.
#[derive(serde::Serialize)]
pub(super) struct Listed {
    #[serde(flatten)]
    pub(super) record: toolbooth::store::Record,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) outcome: Option<toolbooth::store::Outcome>,
}

/// Puts an apostrophe wherever a formula could start. That is also after a semicolon, tab or line break, at
/// which a spreadsheet in some locales starts a new cell whatever the quotes say.
fn inert(text: &str) -> Cow<'_, str> {
    let starts_formula = |c: char| "=+-@＝＋－＠".contains(c);
    if !text.contains(starts_formula) {
        return text.into();
    }
    let (mut safe, mut is_at_start) = (String::with_capacity(text.len() + 1), true);
    for c in text.chars() {
        if is_at_start && starts_formula(c) {
            safe.push('\'');
        }
        safe.push(c);
        is_at_start = c == ';' || c.is_control() || is_at_start && (c.is_whitespace() || c == '"');
    }
    safe.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_could_start_a_formula_is_marked() {
        for (text, expected) in [
            ("=1+1", "'=1+1"),
            (" \t@SUM(A1)", " \t'@SUM(A1)"),
            ("a;\"-2", "a;\"'-2"),
            ("a\r\n＋1", "a\r\n'＋1"),
            ("2027-01-02T12:00:00+01:00", "2027-01-02T12:00:00+01:00"),
            ("ana@example.com", "ana@example.com"),
        ] {
            assert_eq!(super::inert(text), expected);
        }
    }
}
