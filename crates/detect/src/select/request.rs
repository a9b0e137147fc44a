//! A request, read once for the whole catalog.

use super::actions::{Action, actions};
use super::arguments::suits;
use super::parameters::{Parameter, Wants};
use super::terms::{has_any, terms, words};
use super::values::{Literal, Shape, literals};
use super::vectors::Vector;
use crate::words::is_one_of;

pub struct Request {
    pub words: Vec<String>,
    pub literals: Vec<Literal>,
    /// First the terms that say what is wanted, then those of names, quotations and dates.
    pub terms: Vec<Vector>,
    intent_length: usize,
    pub meaning: Vector,
    pub intent_meaning: Vector,
    pub actions: Vec<Action>,
    /// It has a word such as "what" or "where".
    pub is_question: bool,
    /// The share of its words that are not in Latin letters without accents.
    pub foreign_share: f32,
    /// How many names and quotations it has.
    names: usize,
}

impl Request {
    pub fn new(text: &str) -> Self {
        let text = both_ends(text);
        let (intent, particulars, names) = split_off_particulars(&text);
        let intent_length = terms(intent.iter().cloned()).len();
        let terms = terms(intent.into_iter().chain(particulars));
        let intent = terms.get(..intent_length).unwrap_or(&terms);
        let words: Vec<String> = words(&text).collect();
        Self {
            literals: literals(&text),
            meaning: Vector::mean(&terms),
            intent_meaning: Vector::mean(intent),
            actions: actions(intent).collect(),
            is_question: has_any(&words, "what which when where who how any anything"),
            foreign_share: words.iter().filter(|word| !word.is_ascii()).count() as f32
                / words.len().max(1) as f32,
            words,
            terms,
            intent_length,
            names,
        }
    }

    /// The terms that say what is wanted; they start [`Self::terms`].
    pub fn intent(&self) -> &[Vector] {
        self.terms.get(..self.intent_length).unwrap_or(&self.terms)
    }

    /// For how many of the required arguments it has no value of the right sort, even a vague one.
    pub fn shortfall(&self, parameters: &[Parameter<'_>]) -> usize {
        let needs =
            |wants: &[Wants]| parameters.iter().filter(|p| p.is_required && wants.contains(&p.wants)).count();
        let shaped =
            |shapes: &[Shape]| self.literals.iter().filter(|literal| shapes.contains(&literal.shape)).count();
        let worded = |list| self.words.iter().filter(|word| is_one_of(word, list)).count();
        let is_name =
            |p: &&Parameter| p.is_required && p.wants == Wants::Text && has_any(&p.name_words, "name title");
        let numbers = shaped(&[Shape::Number, Shape::VagueNumber, Shape::Id]) + worded(NUMBER_WORDS);
        let dates = shaped(&[Shape::Date, Shape::VagueDate, Shape::VagueNumber]) + worded(DATE_WORDS);
        [
            (needs(&[Wants::Number]), numbers),
            (needs(&[Wants::Date]), dates),
            (
                needs(&[Wants::Time]),
                shaped(&[Shape::Time]) + worded("noon midnight morning afternoon evening"),
            ),
            (needs(&[Wants::Id]), shaped(&[Shape::Id, Shape::Number, Shape::Quoted])),
            (needs(&[Wants::Email]), shaped(&[Shape::Email])),
            (needs(&[Wants::Url]), shaped(&[Shape::Url])),
            (needs(&[Wants::Place]) + parameters.iter().filter(is_name).count(), self.names),
        ]
        .into_iter()
        .map(|(needed, offered)| needed.saturating_sub(offered))
        .sum()
    }

    /// How many sorts of value in it some argument takes, and how many none does.
    pub fn uptake(&self, parameters: &[Parameter<'_>]) -> (usize, usize) {
        let mut shapes: Vec<Shape> = self.literals.iter().map(|literal| literal.shape).collect();
        shapes.sort_unstable();
        shapes.dedup();
        let taken = shapes.iter().filter(|&&shape| parameters.iter().any(|p| suits(p.wants, shape))).count();
        (taken, shapes.len() - taken)
    }
}

/// Of a long request only the two ends are read, in bytes: what lies between is usually pasted material.
const HEAD: usize = 3000;
const TAIL: usize = 1000;

const NUMBER_WORDS: &str =
    "one two three four five six seven eight nine ten twelve twenty fifty hundred half";
const DATE_WORDS: &str = "today tomorrow tonight yesterday week weekend month monday tuesday wednesday thursday \
                          friday saturday sunday";
const MONTHS: &str = "january february march april may june july august september october \
                      november december";

fn both_ends(text: &str) -> String {
    if text.len() <= HEAD + TAIL {
        return text.into();
    }
    // Cut at spaces, so that no value is read in part.
    let head = text.get(..text.floor_char_boundary(HEAD)).unwrap_or_default();
    let tail = text.get(text.ceil_char_boundary(text.len() - TAIL)..).unwrap_or_default();
    let is_part = |c: char| c.is_ascii_graphic();
    format!("{}\n{}", head.trim_end_matches(is_part), tail.trim_start_matches(is_part))
}

/// The words that say what is wanted; those of names, quotations and dates; and the number of names.
fn split_off_particulars(text: &str) -> (Vec<String>, Vec<String>, usize) {
    let (mut intent, mut particulars, mut names) = (Vec::new(), Vec::new(), 0);
    let (mut starts_sentence, mut in_quotation, mut in_name) = (true, false, false);
    for chunk in text.split_whitespace() {
        let own: Vec<String> = words(chunk).collect();
        in_quotation |= chunk.starts_with(['"', '\'', '“', '‘']);
        let is_capitalized = chunk.starts_with(char::is_uppercase) && !starts_sentence && !has_any(&own, "i");
        let is_date = has_any(&own, DATE_WORDS) || (is_capitalized && has_any(&own, MONTHS));
        let is_name = in_quotation || (is_capitalized && !is_date);
        names += usize::from(is_name && !in_name);
        in_name = is_name;
        let is_code = chunk.is_ascii() && chunk.contains(|c: char| c.is_ascii_digit() || c == '@');
        if is_name || is_date || is_code { &mut particulars } else { &mut intent }.extend(own);
        in_quotation &= !chunk.trim_end_matches(['.', ',', '?', '!']).ends_with(['"', '\'', '”', '’']);
        starts_sentence = chunk.ends_with(['.', '?', '!', ':']);
    }
    (intent, particulars, names)
}
