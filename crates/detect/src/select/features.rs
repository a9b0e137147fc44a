//! The measurements that compare a request with each tool of a catalog.

use serde_json::Value;

use super::arguments::{Filled, fill, suits};
use super::parameters::{Parameter, Wants, parameters, required};
use super::terms::{has_any, is_one_of, terms, words};
use super::values::{Literal, Shape, literals};
use super::vectors::Vector;

/// Those of the tool alone, then those that set it against the rest of the catalog.
pub const FEATURES: usize = OWN + 4;
pub type Features = [f32; FEATURES];

pub struct Request {
    words: Vec<String>,
    terms: Vec<Vector>,
    meaning: Vector,
    literals: Vec<Literal>,
    /// Whether it asks to be told something, and whether it asks for something to be done.
    asks: bool,
    orders: bool,
}

/// A tool, measured against one request.
pub struct Candidate {
    pub filled: Filled,
    own: [f32; OWN],
    /// For each term of the request, its best match in the name or description, and anywhere in the tool.
    in_purpose: Vec<f32>,
    in_tool: Vec<f32>,
}

impl Request {
    pub fn new(text: &str) -> Self {
        let text = both_ends(text);
        let words: Vec<String> = words(&text).collect();
        let terms = terms(words.iter().cloned(), MOST_TERMS);
        let asks = has_any(&words, READING) || has_any(&words, ASKING);
        let orders = has_any(&words, WRITING);
        Self { meaning: Vector::mean(&terms), literals: literals(&text), words, terms, asks, orders }
    }

    /// Whether it could hold a value for the argument, going by shapes alone.
    fn could_supply(&self, parameter: &Parameter<'_>) -> bool {
        let has = |shape| self.literals.iter().any(|literal| literal.shape == shape);
        self.literals.iter().any(|literal| suits(parameter.wants, literal.shape))
            || match parameter.wants {
                Wants::Number => has_any(&self.words, NUMBER_WORDS) || has(Shape::Id),
                Wants::Date => has_any(&self.words, DATE_WORDS),
                Wants::Id => has(Shape::Number) || has(Shape::Quoted),
                Wants::Email | Wants::Url | Wants::Time => false,
                _ => true,
            }
    }
}

impl Candidate {
    pub fn new(request: &Request, name: &str, description: &str, schema: Option<&Value>) -> Self {
        let schema = schema.unwrap_or(&Value::Null);
        let parameters = parameters(schema);
        let filled = fill(&parameters, required(schema), &request.words, &request.literals);
        let name_words: Vec<String> = words(name).take(MOST_NAME_TERMS).collect();
        let (reads, writes) = effect(name_words.iter().cloned().chain(words(description).take(3)));

        let name = terms(name_words, MOST_NAME_TERMS);
        let description = terms(words(description), MOST_TERMS);
        let labels = terms(parameters.iter().flat_map(|p| p.name_words.iter().cloned()), MOST_TERMS);
        let notes = terms(parameters.iter().flat_map(|p| p.description_words.iter().cloned()), MOST_TERMS);
        let choices = parameters.iter().flat_map(Parameter::choices).filter_map(Value::as_str);
        let choices = terms(choices.flat_map(words), MOST_TERMS);
        let [by_name, by_description, by_label, by_note, by_choice] =
            [&name, &description, &labels, &notes, &choices].map(|part| Matches::new(&request.terms, part));
        let in_purpose = best_of([&by_name, &by_description]);
        let in_tool = best_of([&by_name, &by_description, &by_label, &by_note, &by_choice]);

        let purpose = || name.iter().chain(&description);
        let meaning = |part: Vector| part.similarity(&request.meaning);
        let of_request = |matches: &[f32], kernel| share(&request.terms, matches, kernel);
        let needed = || parameters.iter().filter(|parameter| parameter.is_required);
        let lacking = needed().filter(|parameter| !request.could_supply(parameter)).count();
        let is_taken = |literal: &&Literal| parameters.iter().any(|p| suits(p.wants, literal.shape));
        let taken = request.literals.iter().filter(is_taken).count();
        let own = [
            meaning(Vector::mean(&name)),
            meaning(Vector::mean(&description)),
            meaning(Vector::mean(purpose())),
            meaning(Vector::mean(purpose().chain(&labels).chain(&notes).chain(&choices))),
            of_request(&in_purpose, related),
            of_request(&in_purpose, same),
            of_request(&in_tool, related),
            of_request(&in_tool, same),
            share(&name, &by_name.of_part, related),
            share(&name, &by_name.of_part, same),
            share(&description, &by_description.of_part, related),
            share(&labels, &by_label.of_part, related),
            strongest(&request.terms, &by_name.of_request),
            strongest(&request.terms, &in_purpose),
            strongest(&request.terms, &by_choice.of_request),
            total(&request.terms, &in_purpose, related).ln_1p(),
            total(&request.terms, &in_tool, same).ln_1p(),
            total(&request.terms, &in_tool, unrelated).ln_1p(),
            total(&name, &by_name.of_part, unrelated).ln_1p(),
            request.terms.iter().map(|term| term.weight).sum::<f32>().ln_1p(),
            count(filled.arguments.len()),
            count(filled.missing.len()),
            count(lacking),
            count(taken),
            count(request.literals.len() - taken),
            f32::from(reads && request.asks),
            f32::from(writes && request.orders),
            f32::from(reads && request.orders && !request.asks),
            f32::from(writes && !request.orders),
        ];
        Self { filled, own, in_purpose, in_tool }
    }
}

/// The features of each candidate.
pub fn compare(request: &Request, candidates: &[Candidate]) -> Vec<Features> {
    let length = request.terms.len();
    let in_purpose = Leaders::of(candidates.iter().map(|candidate| &candidate.in_purpose), length);
    let in_tool = Leaders::of(candidates.iter().map(|candidate| &candidate.in_tool), length);
    let features = |candidate: &Candidate| {
        let (purpose_lead, purpose_lag) = in_purpose.margins(&request.terms, &candidate.in_purpose);
        let (tool_lead, tool_lag) = in_tool.margins(&request.terms, &candidate.in_tool);
        let mut all = candidate.own.into_iter().chain([purpose_lead, purpose_lag, tool_lead, tool_lag]);
        std::array::from_fn(|_| all.next().unwrap_or_default())
    };
    candidates.iter().map(features).collect()
}

const OWN: usize = 29;
const MOST_TERMS: usize = 128;
const MOST_NAME_TERMS: usize = 16;
/// Of a long request only the two ends are read, in bytes: what lies between is usually pasted material.
const HEAD: usize = 3000;
const TAIL: usize = 1000;

const READING: &str = "get find search list show look lookup check fetch retrieve read view query browse see \
                       retrieves finds searches lists gets returns fetches checks discover looking";
const ASKING: &str = "what which when where who how tell any suggest recommend know";
const WRITING: &str = "book reserve buy purchase create add make set update change modify edit delete remove cancel \
                       send schedule transfer pay play start stop turn close open move put post write rent place \
                       books reserves creates adds sets updates changes deletes removes cancels sends";
const NUMBER_WORDS: &str =
    "one two three four five six seven eight nine ten twelve twenty fifty hundred half";
const DATE_WORDS: &str = "today tomorrow tonight yesterday week weekend month monday tuesday wednesday thursday \
                          friday saturday sunday";

/// The best similarity of each term of the request to a part of a tool, and the other way round.
struct Matches {
    of_request: Vec<f32>,
    of_part: Vec<f32>,
}

impl Matches {
    fn new(request: &[Vector], part: &[Vector]) -> Self {
        let (mut of_request, mut of_part) = (vec![0.0f32; request.len()], vec![0.0f32; part.len()]);
        for (term, best) in request.iter().zip(&mut of_request) {
            for (other, other_best) in part.iter().zip(&mut of_part) {
                let similarity = term.similarity(other);
                (*best, *other_best) = (best.max(similarity), other_best.max(similarity));
            }
        }
        Self { of_request, of_part }
    }
}

/// For each term of the request, the two best matches that any tools have.
struct Leaders(Vec<(f32, f32)>);

impl Leaders {
    fn of<'a>(tools: impl Iterator<Item = &'a Vec<f32>>, length: usize) -> Self {
        let mut leaders = vec![(0.0f32, 0.0f32); length];
        for matches in tools {
            for ((first, second), &similarity) in leaders.iter_mut().zip(matches) {
                (*first, *second) = (first.max(similarity), second.max(first.min(similarity)));
            }
        }
        Self(leaders)
    }

    /// How much of the request only this tool explains, and how much only others do.
    fn margins(&self, terms: &[Vector], matches: &[f32]) -> (f32, f32) {
        let (mut lead, mut lag) = (0.0, 0.0);
        for ((term, &own), &(first, second)) in terms.iter().zip(matches).zip(&self.0) {
            lead += term.weight * (related(own) - related(second)).max(0.0);
            lag += term.weight * (related(first) - related(own));
        }
        (lead.ln_1p(), lag.ln_1p())
    }
}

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

/// Whether a tool's first known verb reads, and whether it writes.
fn effect(mut words: impl Iterator<Item = String>) -> (bool, bool) {
    let verb = words.find(|word| is_one_of(word, READING) || is_one_of(word, WRITING));
    verb.map_or((false, false), |verb| (is_one_of(&verb, READING), is_one_of(&verb, WRITING)))
}

fn best_of<const N: usize>(parts: [&Matches; N]) -> Vec<f32> {
    let larger = |a: Vec<f32>, b: Vec<f32>| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect();
    parts.into_iter().map(|part| part.of_request.clone()).reduce(larger).unwrap_or_default()
}

/// Kernels over a similarity: words of the same field, forms of the same word, and neither.
fn related(similarity: f32) -> f32 {
    ((similarity - 0.2) / 0.6).clamp(0.0, 1.0)
}

fn same(similarity: f32) -> f32 {
    ((similarity - 0.6) / 0.25).clamp(0.0, 1.0)
}

fn unrelated(similarity: f32) -> f32 {
    1.0 - related(similarity)
}

fn total(terms: &[Vector], matches: &[f32], kernel: fn(f32) -> f32) -> f32 {
    terms.iter().zip(matches).map(|(term, &similarity)| term.weight * kernel(similarity)).sum()
}

fn share(terms: &[Vector], matches: &[f32], kernel: fn(f32) -> f32) -> f32 {
    total(terms, matches, kernel) / total(terms, matches, |_| 1.0).max(0.1)
}

fn strongest(terms: &[Vector], matches: &[f32]) -> f32 {
    terms.iter().zip(matches).map(|(term, &similarity)| term.weight * related(similarity)).fold(0.0, f32::max)
}

fn count(number: usize) -> f32 {
    (number.min(8) as f32).ln_1p()
}
