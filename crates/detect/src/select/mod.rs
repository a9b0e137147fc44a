//! Choosing a tool for a request without a language model.
//!
//! Words become small static vectors. Each tool is compared with the request in a few dozen ways, and a
//! tiny trained ranker turns those into an order and the chance that the first tool fits at all.
//! Arguments are filled only from values that the request plainly holds.

mod actions;
mod arguments;
mod features;
mod matching;
mod parameters;
mod ranker;
mod request;
mod terms;
mod values;
mod vectors;

use serde_json::{Map, Value};

use features::Candidate;
use request::Request;

/// An entry of the catalog.
#[derive(Clone, Copy, Debug)]
pub struct Tool<'a> {
    /// In any style: `get_order`, `orders.getStatus`.
    pub name: &'a str,
    /// What the tool does; may be empty.
    pub description: &'a str,
    /// The JSON Schema of its arguments.
    pub parameters: Option<&'a Value>,
}

/// The advice for one request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choice {
    /// An index into the catalog; `None` if nothing fits.
    pub tool: Option<usize>,
    /// The arguments that the request plainly holds.
    pub arguments: Map<String, Value>,
    /// The required arguments that it does not.
    pub missing: Vec<String>,
    /// From 0 to 1: how sure the choice of `tool` is, also when it is `None`.
    pub confidence: f32,
    /// One line for the log. It names tools and arguments, and never quotes the request.
    pub reasoning: String,
}

/// Picks the tool that fits the request best, or none. Of equally good tools, the first is picked.
///
/// ```
/// use toolbooth_detect::select::{Tool, choose};
///
/// let tools = [
///     Tool { name: "send_email", description: "Send an e-mail", parameters: None },
///     Tool { name: "get_weather", description: "The forecast for a city", parameters: None },
/// ];
/// assert_eq!(choose("What's the weather like in Oslo?", &tools).tool, Some(1));
/// assert_eq!(choose("Who painted the Mona Lisa?", &tools).tool, None);
/// ```
pub fn choose(request: &str, tools: &[Tool<'_>]) -> Choice {
    let request = Request::new(request);
    let mut candidates: Vec<_> = tools
        .iter()
        .map(|tool| Candidate::new(&request, tool.name, tool.description, tool.parameters))
        .collect();
    let Some(ranking) = ranker::rank(&features::compare(&request, &candidates)) else {
        return Choice { confidence: 1.0, reasoning: "The catalog is empty.".into(), ..Choice::default() };
    };
    let name = |index: usize| tools.get(index).map_or("", |tool| tool.name);
    let (best, fit) = (name(ranking.best), ranking.fit);
    if !ranking.fits() {
        let reasoning = format!("No tool fits; the closest is {best} (fit {fit:.2}).");
        return Choice { confidence: 1.0 - fit, reasoning, ..Choice::default() };
    }
    let arguments::Filled { arguments, missing } = candidates.swap_remove(ranking.best).filled;
    let mut reasoning = format!("{best} fits best (fit {fit:.2})");
    if let Some((second, share)) = ranking.second {
        reasoning += &format!(", at {:.2} to {share:.2} for {}", ranking.share, name(second));
    }
    if !missing.is_empty() {
        reasoning += &format!("; the request lacks {}", missing.join(", "));
    }
    reasoning.push('.');
    Choice { tool: Some(ranking.best), arguments, missing, confidence: fit * ranking.share, reasoning }
}
