//! The measurements that compare a request with each tool of a catalog.

use serde_json::Value;

use super::actions::{Action, actions};
use super::arguments::{Filled, fill};
use super::matching::{Leaders, Matches, amount, peak, related, same, share, unrelated};
use super::parameters::{Parameter, parameters, required};
use super::request::Request;
use super::terms::{terms, words};
use super::vectors::Vector;

pub const FEATURES: usize = 52;
pub type Features = [f32; FEATURES];

/// A tool, measured against one request.
pub struct Candidate {
    pub filled: Filled,
    /// The features that do not depend on the other tools.
    own: Vec<f32>,
    /// For each term of the request, its best match in the name, in the name or description, and anywhere.
    matches: [Vec<f32>; 3],
}

impl Candidate {
    pub fn new(request: &Request, name: &str, description: &str, schema: Option<&Value>) -> Self {
        let schema = schema.unwrap_or(&Value::Null);
        let parameters = parameters(schema);
        let filled = fill(&parameters, required(schema), &request.words, &request.literals);
        let parts = Parts::new(name, description, &parameters);
        let (wording, matches) = parts.wording(request);
        let (taken, untaken) = request.uptake(&parameters);
        let counts =
            [filled.arguments.len(), filled.missing.len(), request.shortfall(&parameters), taken, untaken];
        let own = [
            &parts.meaning(request)[..],
            &wording,
            &parts.action(request).map(f32::from),
            &counts.map(|count| (count.min(8) as f32).ln_1p()),
        ];
        Self { filled, own: own.concat(), matches }
    }
}

/// The features of each candidate: its own, then its margins over the rest of the catalog.
pub fn compare(request: &Request, candidates: &[Candidate]) -> Vec<Features> {
    let leaders = [0, 1, 2].map(|part| {
        let tools = candidates.iter().filter_map(|candidate| candidate.matches.get(part));
        Leaders::of(tools.map(Vec::as_slice), request.terms.len())
    });
    let length = request.intent().iter().map(|term| term.weight).sum::<f32>().ln_1p();
    let size = (candidates.len().min(LARGE_CATALOG) as f32).ln();
    let features = |candidate: &Candidate| {
        let margins =
            leaders.iter().zip(&candidate.matches).flat_map(|(all, own)| all.margins(&request.terms, own));
        // The trainer adds rules of its own on the last two features.
        let [.., anywhere] = &candidate.matches;
        let evidence = peak(&request.terms, anywhere, related);
        let mut all = candidate.own.iter().copied().chain(margins).chain([
            length,
            request.foreign_share,
            evidence,
            size,
        ]);
        let features = std::array::from_fn(|_| all.next().unwrap_or_default());
        debug_assert!(all.next().is_none(), "FEATURES is too small");
        features
    };
    candidates.iter().map(features).collect()
}

/// Beyond this many tools, more do not make it likelier that the best match is a true one.
const LARGE_CATALOG: usize = 5;

/// The terms of each part of a tool.
struct Parts {
    name: Vec<Vector>,
    description: Vec<Vector>,
    /// The names, descriptions and enum values of its arguments.
    labels: Vec<Vector>,
    notes: Vec<Vector>,
    choices: Vec<Vector>,
}

impl Parts {
    fn new(name: &str, description: &str, parameters: &[Parameter<'_>]) -> Self {
        let choices = parameters.iter().flat_map(Parameter::choices).filter_map(Value::as_str);
        Self {
            name: terms(words(name)),
            description: terms(words(description)),
            labels: terms(parameters.iter().flat_map(|p| p.name_words.iter().cloned())),
            notes: terms(parameters.iter().flat_map(|p| p.description_words.iter().cloned())),
            choices: terms(choices.flat_map(words)),
        }
    }

    /// Whole texts compared.
    fn meaning(&self, request: &Request) -> [f32; 8] {
        let purpose = || self.name.iter().chain(&self.description);
        let all = purpose().chain(&self.labels).chain(&self.notes).chain(&self.choices);
        let means = [
            Vector::mean(&self.name),
            Vector::mean(&self.description),
            Vector::mean(purpose()),
            Vector::mean(all),
        ];
        let pairs =
            means.map(|mean| [mean.similarity(&request.meaning), mean.similarity(&request.intent_meaning)]);
        pairs.as_flattened().try_into().unwrap_or_default()
    }

    /// Words compared one by one; also gives [`Candidate::matches`].
    fn wording(&self, request: &Request) -> ([f32; 20], [Vec<f32>; 3]) {
        let [name, description, labels, notes, choices] =
            [&self.name, &self.description, &self.labels, &self.notes, &self.choices]
                .map(|part| Matches::new(&request.terms, part));
        let purpose = Matches::best_of([&name, &description]);
        let anywhere = Matches::best_of([&name, &description, &labels, &notes, &choices]);
        let (terms, intent) = (request.terms.as_slice(), request.intent());
        let features = [
            share(terms, &purpose, related),
            share(terms, &anywhere, related),
            share(terms, &anywhere, same),
            share(intent, &purpose, related),
            share(intent, &purpose, same),
            share(intent, &anywhere, related),
            share(&self.name, &name.of_part, related),
            share(&self.name, &name.of_part, same),
            share(&self.description, &description.of_part, related),
            share(&self.labels, &labels.of_part, related),
            peak(terms, &name.of_request, related),
            peak(intent, &purpose, related),
            peak(terms, &choices.of_request, related),
            peak(intent, &anywhere, unrelated),
            peak(&self.name, &name.of_part, unrelated),
            amount(terms, &purpose, related),
            amount(terms, &anywhere, same),
            amount(intent, &labels.of_request, same),
            amount(intent, &anywhere, unrelated),
            amount(&self.name, &name.of_part, unrelated),
        ];
        (features, [name.of_request, purpose, anywhere])
    }

    /// Whether the tool does the sort of thing that is asked for.
    fn action(&self, request: &Request) -> [bool; 9] {
        // A description opens with its verb; a name may open with a noun, as in `order_status`.
        let opening = self.description.get(..2).unwrap_or(&self.description);
        let own = actions(opening).chain(actions(&self.name)).next();
        let (reads, acts) = (own == Some(Action::READ), own.is_some_and(|own| own != Action::READ));
        let is_named = own.is_some_and(|own| request.actions.contains(&own));
        let is_first = own.is_some() && request.actions.first() == own.as_ref();
        let asks_to_act = request.actions.iter().any(|&action| action != Action::READ);
        [
            reads,
            reads && is_named,
            reads && request.is_question,
            reads && asks_to_act && !is_named,
            acts,
            acts && is_named,
            acts && (request.is_question || request.actions.contains(&Action::READ)),
            acts && asks_to_act && !is_named,
            is_first,
        ]
    }
}
