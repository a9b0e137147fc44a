//! Gives the values of a request to a tool's arguments, where only one reading is plain.
//!
//! A wrong value is worse than a question to the user, so every doubt leaves the argument out.

use std::ops::Range;

use serde_json::{Map, Number, Value};

use super::parameters::{Parameter, Wants};
use super::terms::{has_any, words};
use super::values::{Literal, Shape};
use crate::words::is_one_of;

#[derive(Default)]
pub struct Filled {
    pub arguments: Map<String, Value>,
    pub missing: Vec<String>,
}

pub fn fill<'a>(
    parameters: &[Parameter<'_>],
    required: impl Iterator<Item = &'a str>,
    request: &[String],
    literals: &[Literal],
) -> Filled {
    let mut arguments = Map::new();
    for parameter in parameters {
        if let Some(value) = chosen(parameter, parameters, request).or_else(|| switched(parameter, request)) {
            arguments.insert(parameter.name.into(), value);
        }
    }
    for (parameter, values) in assign(parameters, literals) {
        arguments.extend(one_or_list(parameter, values).map(|value| (parameter.name.into(), value)));
    }
    let missing = required.filter(|name| !arguments.contains_key(*name)).map(Into::into).collect();
    Filled { arguments, missing }
}

/// Whether a value is of the sort that an argument takes, even if it is too vague to be written down.
pub fn suits(wants: Wants, shape: Shape) -> bool {
    matches!(
        (wants, shape),
        (Wants::Number, Shape::Number | Shape::VagueNumber)
            | (Wants::Email, Shape::Email)
            | (Wants::Url, Shape::Url)
            | (Wants::Date, Shape::Date | Shape::VagueDate)
            | (Wants::Time, Shape::Time)
            | (Wants::Id, Shape::Id)
            | (Wants::Path, Shape::Path)
            | (Wants::Place, Shape::Place)
            | (Wants::Text, Shape::Quoted)
    )
}

const NEGATIONS: &str = "not no non t without except than instead never";
/// Enum values that a request may hold by chance.
const EVERYDAY: &str = "in on to all any no yes true false none it is or us me";
/// Words of an argument's name that do not tell it from another.
const GENERIC: &str = "id ids number num no of the value name is to from in";
/// An argument whose name has a word on the left is introduced by one on the right.
const INTRODUCTIONS: [(&str, &str); 4] = [
    ("from origin source start departure begin pickup sender", "from since starting between"),
    ("to destination target end arrival return dropoff recipient recipients new", "to until till through"),
    ("min minimum", "least above over"),
    ("max maximum limit", "most under below top"),
];

/// Pairs values with arguments: first those that the request labels, then those with no rival.
fn assign<'p, 'a>(
    parameters: &'p [Parameter<'a>],
    literals: &[Literal],
) -> Vec<(&'p Parameter<'a>, Vec<Value>)> {
    let mut labelled: Vec<Vec<&Literal>> = vec![Vec::new(); parameters.len()];
    let mut loose: Vec<&Literal> = Vec::new();
    let mut last_owner = None;
    for literal in literals {
        // "Orders A1, A2 and A3": the label of the first holds for the rest.
        let continues = literal.before.iter().all(|word| is_one_of(word, "and or"));
        let inherited = last_owner.filter(|&(_, shape)| continues && shape == literal.shape);
        let owner = labelled_for(literal, parameters).or(inherited.map(|(owner, _)| owner));
        owner.and_then(|owner| labelled.get_mut(owner)).unwrap_or(&mut loose).push(literal);
        last_owner = owner.map(|owner| (owner, literal.shape));
    }
    let open: Vec<&Parameter> = parameters
        .iter()
        .zip(&labelled)
        .filter(|(_, own)| own.is_empty())
        .map(|(parameter, _)| parameter)
        .collect();
    let assigned = parameters.iter().zip(labelled).filter_map(|(parameter, own)| {
        let own = if own.is_empty() { unrivalled(parameter, &open, &loose) } else { own };
        Some((parameter, own.iter().map(|literal| convert(literal, parameter)).collect::<Option<_>>()?))
    });
    assigned.collect()
}

/// The one argument that the words around a value name best.
fn labelled_for(literal: &Literal, parameters: &[Parameter<'_>]) -> Option<usize> {
    let strengths: Vec<usize> =
        parameters.iter().map(|parameter| label_strength(literal, parameter)).collect();
    let (owner, &best) = strengths.iter().enumerate().max_by_key(|&(_, strength)| strength)?;
    (best > 0 && strengths.iter().filter(|&&strength| strength == best).count() == 1).then_some(owner)
}

fn label_strength(literal: &Literal, parameter: &Parameter<'_>) -> usize {
    let is_suited = suits(parameter.wants, literal.shape);
    // With a label, a looser match will do: "order 123", "the path 'a b'", "user ann_1".
    let reach = match (parameter.wants, literal.shape) {
        _ if is_suited => 4,
        (Wants::Id, Shape::Number | Shape::Quoted) | (Wants::Path | Wants::Place, Shape::Quoted) => 3,
        (Wants::Text, Shape::Email | Shape::Url | Shape::Id | Shape::Path) => 2,
        _ => return 0,
    };
    let is_named = |word: &String| parameter.name_words.iter().any(|own| same_word(own, word));
    let nearness = |(distance, word): (usize, &String)| match is_named(word) {
        true if !is_one_of(word, GENERIC) => 2 * (6 - distance),
        true if is_one_of(word, "id") => 1,
        _ => 0,
    };
    let before: usize = literal.before.iter().take(reach).enumerate().map(nearness).sum();
    // A unit follows a quantity: "3 nights".
    let units = literal.after.iter().filter(|_| parameter.wants == Wants::Number);
    let after: usize = units.enumerate().map(nearness).sum();
    let introduced = is_introduced(parameter, literal.before.first());
    before + after + if introduced && (is_suited || literal.shape == Shape::Email) { 5 } else { 0 }
}

fn is_introduced(parameter: &Parameter<'_>, previous: Option<&String>) -> bool {
    INTRODUCTIONS.iter().any(|(names, openers)| {
        has_any(&parameter.name_words, names) && previous.is_some_and(|word| is_one_of(word, openers))
    })
}

/// The unlabelled values of an argument's sort, if no other open argument could as well take them.
fn unrivalled<'l>(
    parameter: &Parameter<'_>,
    open: &[&Parameter<'_>],
    loose: &[&'l Literal],
) -> Vec<&'l Literal> {
    let is_rival = |other: &&Parameter| {
        other.name != parameter.name
            && other.wants == parameter.wants
            && (other.is_required || !parameter.is_required)
    };
    // A stray number or quotation is too weak a reason to set an optional argument.
    let is_weak =
        !parameter.is_required && matches!(parameter.wants, Wants::Number | Wants::Text | Wants::Id);
    let is_money = parameter.wants == Wants::Number && has_any(&parameter.name_words, "amount price");
    if open.iter().any(is_rival) {
        return Vec::new();
    }
    let takes_numbers = open.iter().any(|other| other.wants == Wants::Number);
    let fits = |literal: &&Literal| match (parameter.wants, literal.shape) {
        // "Cancel 55812".
        (Wants::Id, Shape::Number) => {
            !is_weak && !takes_numbers && !literal.is_money && literal.text.len() > 4
        }
        // "The job is 'engineer'" has a label, though not one of ours.
        (_, Shape::Quoted) if literal.before.first().is_some_and(|word| word == "is") => false,
        (wants, shape) => suits(wants, shape) && (!is_weak || (is_money && literal.is_money)),
    };
    loose.iter().copied().filter(fits).collect()
}

fn convert(literal: &Literal, parameter: &Parameter<'_>) -> Option<Value> {
    if matches!(literal.shape, Shape::VagueDate | Shape::VagueNumber) {
        return None;
    }
    if literal.shape == Shape::Date && !parameter.takes_iso_date(literal.text.contains('T')) {
        return None;
    }
    if !parameter.is_numeric() {
        return Some(literal.text.as_str().into());
    }
    let Ok(number) = literal.text.trim_start_matches('#').parse::<Number>() else {
        return parameter.has_type("string").then(|| literal.text.as_str().into());
    };
    let (value, bound) = (number.as_f64()?, |key| parameter.schema.get(key).and_then(Value::as_f64));
    let in_range = bound("minimum").is_none_or(|least| value >= least)
        && bound("maximum").is_none_or(|most| value <= most);
    let is_whole_enough = !parameter.has_type("integer") || !literal.text.contains('.');
    (in_range && is_whole_enough).then_some(Value::Number(number))
}

/// The values of an `enum` that the request names, unless another argument could mean the same.
fn chosen(parameter: &Parameter<'_>, all: &[Parameter<'_>], request: &[String]) -> Option<Value> {
    let mut named = Vec::new();
    for choice in parameter.choices() {
        let Some(phrase) = choice.as_str().filter(|text| !text.contains(|c: char| c.is_ascii_digit())) else {
            continue;
        };
        let phrase: Vec<String> = words(phrase).collect();
        if phrase.iter().all(|word| word.len() < 2 || is_one_of(word, EVERYDAY)) {
            continue;
        }
        let Some(at) = position(request, &phrase) else { continue };
        let before = request.get(at.saturating_sub(2)..at).unwrap_or_default();
        let is_shared =
            all.iter().any(|other| other.name != parameter.name && other.choices().contains(choice));
        if !has_any(before, NEGATIONS) && (!is_shared || is_introduced(parameter, before.last())) {
            named.push((choice, at..at + phrase.len()));
        }
    }
    // "Premium economy" also holds "economy".
    let is_inside = |span: &Range<usize>| {
        named.iter().any(|(_, other)| other != span && other.start <= span.start && span.end <= other.end)
    };
    one_or_list(
        parameter,
        named.iter().filter(|(_, span)| !is_inside(span)).map(|&(choice, _)| choice.clone()).collect(),
    )
}

/// A flag that the request sets by name: "dry_run=true", "set notify to false".
fn switched(parameter: &Parameter<'_>, request: &[String]) -> Option<Value> {
    let at = position(request, &parameter.name_words).filter(|_| parameter.wants == Wants::Boolean)?;
    let word =
        request.iter().skip(at + parameter.name_words.len()).find(|word| !is_one_of(word, "to is set"))?;
    one_or_list(parameter, vec![Value::Bool(word.parse().ok()?)])
}

fn one_or_list(parameter: &Parameter<'_>, mut values: Vec<Value>) -> Option<Value> {
    values.dedup();
    match values.len() {
        0 => None,
        _ if parameter.is_list => Some(Value::Array(values)),
        1 => values.pop(),
        _ => None,
    }
}

fn position(request: &[String], phrase: &[String]) -> Option<usize> {
    if phrase.is_empty() {
        return None;
    }
    request.windows(phrase.len()).position(|window| window.iter().zip(phrase).all(|(a, b)| same_word(a, b)))
}

/// Equal but for a plural.
fn same_word(a: &str, b: &str) -> bool {
    let is_plural = |long: &str, short: &str| short.len() > 2 && long.strip_suffix('s') == Some(short);
    a == b || is_plural(a, b) || is_plural(b, a)
}
