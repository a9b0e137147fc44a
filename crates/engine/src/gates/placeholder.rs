//! Placeholders: what the agent sees in place of a personal value, and putting the value back for a tool.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::business::FieldPath;
use crate::content::walk::{self, LeafKind};
use crate::decide::Case;
use crate::state::Row;

const NUMBER_PREFIX: &str = "-9090";

/// The arguments with their placeholders restored.
#[derive(Default)]
pub(crate) struct Restored {
    /// Absent where nothing changed.
    pub(crate) arguments: Option<Value>,
    /// Each real value, and the placeholder that stood for it.
    pub(crate) values: Vec<(String, String)>,
    /// The first argument in which a placeholder is left.
    pub(crate) left_in: Option<String>,
}

/// The placeholder of `value` in this session. A number stays a number and an e-mail address an address, so
/// that the result still fits its schema.
pub(crate) fn issue(case: &mut Case<'_>, label: &str, value: &str, kind: LeafKind) -> String {
    // Else a caller could send guesses until one got the placeholder of a value that was masked from it.
    let space = if case.event.principal.is_self_reported() { "own-placeholder" } else { "placeholder" };
    let code = case.state.pseudonym(&format!("{space}/{}/{value}", case.owner_key));
    let hex = format!("{:012x}", code & 0xffff_ffff_ffff);
    let placeholder = match kind {
        LeafKind::Truth => return "null".to_owned(),
        LeafKind::Number => format!("{NUMBER_PREFIX}{:011}", code % 100_000_000_000),
        _ if label.contains("mail") && value.contains('@') => format!("email-{hex}@masked.invalid"),
        _ => {
            let letters = label
                .chars()
                .take(32)
                .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' });
            let label: String = letters.collect();
            format!(
                "[{}_{hex}]",
                if label.bytes().any(|byte| byte.is_ascii_alphabetic()) { &label } else { "VALUE" }
            )
        }
    };
    case.state.put(row(&placeholder), value);
    placeholder
}

/// Notes that the sender of this event has the value behind a placeholder, and so may be given it again.
pub(crate) fn note_sender(case: &mut Case<'_>, placeholder: &str) {
    if case.event.principal.is_self_reported() {
        case.state.put(sender_row(placeholder), &());
    }
}

/// Where `text` holds something in the form of a placeholder.
pub(crate) fn find(text: &str) -> Vec<Range<usize>> {
    static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r"(?-u)\[[A-Z0-9_]{1,32}_[0-9a-f]{12}\]|email-[0-9a-f]{12}@masked\.invalid|-9090[0-9]{11}\b",
        )
        .ok()
    });
    let may_hold_one =
        text.len() >= 16 && (text.contains(']') || text.contains("@masked") || text.contains(NUMBER_PREFIX));
    let Some(form) = may_hold_one.then(|| FORM.as_ref()).flatten() else { return Vec::new() };
    // The number's form can also be the tail of an id.
    let is_own_word = |found: &Range<usize>| {
        text.as_bytes().get(found.start) != Some(&b'-')
            || !text.get(..found.start).is_some_and(|before| before.ends_with(char::is_alphanumeric))
    };
    form.find_iter(text).map(|found| found.range()).filter(is_own_word).collect()
}

pub(crate) fn restore(case: &mut Case<'_>, arguments: &Value, accepting: &[FieldPath]) -> Restored {
    let mut restored = Restored::default();
    restored.arguments = walk::rewrite(arguments, &mut |leaf| {
        let mut edits = Vec::new();
        for range in find(leaf.text) {
            let placeholder = leaf.text.get(range.clone()).unwrap_or_default();
            let is_accepted = accepting.iter().any(|path| path.contains(leaf.path))
                && (!case.event.principal.is_self_reported() || case.state.has(&sender_row(placeholder)));
            match case.state.get::<String>(&row(placeholder)).filter(|_| is_accepted) {
                Some(value) => {
                    restored.values.push((value.clone(), placeholder.to_owned()));
                    edits.push((range, value));
                }
                None => drop(restored.left_in.get_or_insert_with(|| leaf.path.join("."))),
            }
        }
        edits
    });
    restored
}

fn row(placeholder: &str) -> Row {
    Row::personal(format!("placeholder/{placeholder}"))
}

fn sender_row(placeholder: &str) -> Row {
    Row::session(format!("sent/{placeholder}"))
}
