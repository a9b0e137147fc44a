//! The form that edits a call's arguments, one field each, without showing what is masked.
//!
//! A field that comes back as it went out keeps its stored value, whatever the browser did to its text.

use maud::{Markup, html};
use serde_json::{Value, json};
use toolbooth::conceal::{CLOSE, OPEN, Source};
use toolbooth::json::{self, Object};
use toolbooth::review::Ticket;

use super::access::{Fields, Viewer};
use super::{answer, layout};
use crate::html::{Text, Tone, is_invisible};
use crate::masks::Masks;

/// What was sent before, and what was wrong with it.
#[derive(Default)]
pub(super) struct Attempt {
    pub(super) form: Fields,
    pub(super) problem: Option<String>,
}

/// One argument.
struct Field<'a> {
    name: &'a str,
    stored: &'a Value,
    label: String,
    /// Masked, and as JSON unless the argument is a text.
    shown: String,
    input: String,
    omission: String,
}

pub(super) fn form(viewer: &Viewer, ticket: &Ticket, masks: &Masks, attempt: &Attempt) -> Markup {
    let (fields, sent) = (fields(ticket, masks), &attempt.form);
    html! {
        form.card.editor method="post" action={ "/console/tickets/" (ticket.id) "/edit" } data-answers {
            (answer::hidden_fields(viewer, ticket))
            h2 { "Edit the arguments" }
            @if let Some(problem) = &attempt.problem { (layout::notice(Tone::Bad, Text::default().sentence(problem))) }
            @for field in &fields {
                div.field {
                    label {
                        span { (Text::default().of(&field.label)) @if !field.stored.is_string() { " " small.muted { "JSON" } } }
                        (layout::textarea(&field.input, sent.exact(&field.input).unwrap_or(&field.shown), 1))
                    }
                    label.check { input type="checkbox" name=(field.omission) checked[sent.exact(&field.omission).is_some()]; "Leave out" }
                }
            }
            details open[sent.given("more").is_some()] {
                summary { "Add arguments" }
                label { "More arguments, as a JSON object" (layout::textarea("more", sent.get("more"), 2)) }
            }
            p.muted {
                @if fields.iter().any(|field| field.shown.contains(OPEN)) {
                    "Each " code { (OPEN) "…" (CLOSE) } " stands for a masked value or an invisible character. "
                    "Keep it whole to keep the value, or replace it whole. "
                }
                "The edited call passes every gate again, and the agent is told what changed."
            }
            div.bar {
                div.buttons {
                    button.primary data-sends { "Approve as edited" }
                    a.button href={ "/console/tickets/" (ticket.id) } { "Cancel" }
                }
                (answer::note_field(sent.get("note")))
                (answer::stale_notice(ticket))
            }
        }
    }
}

/// The arguments that `form` asks for, or what is wrong with it.
pub(super) fn read(ticket: &Ticket, masks: &Masks, form: &Fields) -> Result<Value, String> {
    let tool = ticket.tool.as_deref().unwrap_or_default();
    let restore = |name, stored, edited: &Value| {
        masks.concealer().restore(tool, name, stored, edited).map_err(|broken| broken.to_string())
    };
    let mut arguments = Object::new();
    for field in fields(ticket, masks).iter().filter(|field| form.exact(&field.omission).is_none()) {
        let edited = form
            .exact(&field.input)
            .map(|text| text.replace("\r\n", "\n"))
            .filter(|text| *text != field.shown);
        let value = match edited.as_deref().map(with_invisibles) {
            None => Ok(field.stored.clone()),
            Some(text) if field.stored.is_string() => restore(field.name, field.stored, &text.into()),
            Some(text) => parse(&text).and_then(|edited| restore(field.name, field.stored, &edited)),
        };
        let value = value.map_err(|problem| format!("In `{}`, {problem}.", field.label))?;
        arguments.insert(field.name.to_owned(), value);
    }
    let Some(more) = form.given("more") else { return Ok(arguments.into()) };
    let more = parse(&more).and_then(|more| restore("", &Value::Null, &more));
    let Value::Object(more) = more.map_err(|problem| format!("In the added arguments, {problem}."))? else {
        return Err("The added arguments must be a JSON object.".to_owned());
    };
    for (name, value) in more {
        if arguments.insert(name.clone(), value).is_some() {
            return Err(format!("The argument `{name}` is there already."));
        }
    }
    Ok(arguments.into())
}

fn fields<'a>(ticket: &'a Ticket, masks: &Masks) -> Vec<Field<'a>> {
    let source = Source::Arguments(ticket.tool.as_deref().unwrap_or_default());
    let members = answer::arguments(ticket).and_then(Value::as_object).into_iter().flatten();
    let field = |(index, (name, stored)): (usize, (&'a String, &'a Value))| {
        let Value::Object(masked) = masks.concealer().value(source, &json!({ name: stored })) else {
            return None;
        };
        let (label, masked) = masked.into_iter().next()?;
        let text = masked
            .as_str()
            .filter(|_| stored.is_string())
            .map_or_else(|| format!("{masked:#}"), str::to_owned);
        let (input, omission) = (format!("argument-{index}"), format!("omit-{index}"));
        Some(Field { name, stored, label, shown: without_invisibles(&text), input, omission })
    };
    members.enumerate().filter_map(field).collect()
}

fn parse(text: &str) -> Result<Value, String> {
    json::parse(text.as_bytes()).map_err(|cause| format!("the JSON cannot be read: {cause}"))
}

fn without_invisibles(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) { shown += &format!("{OPEN}U+{:04X}{CLOSE}", u32::from(c)) } else { shown.push(c) }
    }
    shown
}

fn with_invisibles(text: &str) -> String {
    let mut pieces = text.split(OPEN);
    let mut real = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let written_out =
            piece.strip_prefix("U+").and_then(|rest| rest.split_once(CLOSE)).and_then(|(code, rest)| {
                Some((
                    char::from_u32(u32::from_str_radix(code, 16).ok()?).filter(|c| is_invisible(*c))?,
                    rest,
                ))
            });
        let (first, rest) = written_out.unwrap_or((OPEN, piece));
        real.push(first);
        real.push_str(rest);
    }
    real
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn invisible_characters_survive_a_field(text in "([a\r\n\u{0}\u{200b}\u{e0041}]|⟦U\\+27E6⟧|U\\+200B|⟦email 12ab⟧){0,20}") {
            let shown = without_invisibles(&text);
            prop_assert!(!shown.contains(is_invisible));
            prop_assert_eq!(with_invisibles(&shown), text);
        }
    }
}
