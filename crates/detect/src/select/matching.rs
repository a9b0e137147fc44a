//! Soft word matching: how much of one text the words of another account for.

use super::vectors::Vector;

/// Turns the similarity of two words into credit from 0 to 1.
pub type Kernel = fn(f32) -> f32;

/// The best similarity of each term of the request to a part of a tool, and the other way round.
pub struct Matches {
    pub of_request: Vec<f32>,
    pub of_part: Vec<f32>,
}

/// For each term of the request, the two best matches that any tools have.
pub struct Leaders(Vec<(f32, f32)>);

impl Matches {
    pub fn new(request: &[Vector], part: &[Vector]) -> Self {
        let (mut of_request, mut of_part) = (vec![0.0f32; request.len()], vec![0.0f32; part.len()]);
        for (term, best) in request.iter().zip(&mut of_request) {
            for (other, other_best) in part.iter().zip(&mut of_part) {
                let similarity = term.similarity(other);
                (*best, *other_best) = (best.max(similarity), other_best.max(similarity));
            }
        }
        Self { of_request, of_part }
    }

    /// For each term of the request, its best match in any of the parts.
    pub fn best_of<const N: usize>(parts: [&Self; N]) -> Vec<f32> {
        let larger = |a: Vec<f32>, b: Vec<f32>| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect();
        parts.into_iter().map(|part| part.of_request.clone()).reduce(larger).unwrap_or_default()
    }
}

impl Leaders {
    pub fn of<'a>(tools: impl Iterator<Item = &'a [f32]>, length: usize) -> Self {
        let mut leaders = vec![(0.0f32, 0.0f32); length];
        for matches in tools {
            for ((first, second), &similarity) in leaders.iter_mut().zip(matches) {
                (*first, *second) = (first.max(similarity), second.max(first.min(similarity)));
            }
        }
        Self(leaders)
    }

    /// How much of the request only this tool accounts for, and how much only others do.
    pub fn margins(&self, terms: &[Vector], matches: &[f32]) -> [f32; 2] {
        let (mut lead, mut lag) = (0.0, 0.0);
        for ((term, &own), &(first, second)) in terms.iter().zip(matches).zip(&self.0) {
            lead += term.weight * (related(own) - related(second)).max(0.0);
            lag += term.weight * (related(first) - related(own));
        }
        [lead.ln_1p(), lag.ln_1p()]
    }
}

/// Credit for words of the same field.
pub fn related(similarity: f32) -> f32 {
    ((similarity - 0.2) / 0.6).clamp(0.0, 1.0)
}

/// Credit for forms of one word, and close synonyms.
pub fn same(similarity: f32) -> f32 {
    ((similarity - 0.6) / 0.25).clamp(0.0, 1.0)
}

pub fn unrelated(similarity: f32) -> f32 {
    1.0 - related(similarity)
}

/// The logarithm of the terms' weighted credit.
pub fn amount(terms: &[Vector], matches: &[f32], kernel: Kernel) -> f32 {
    credits(terms, matches, kernel).sum::<f32>().ln_1p()
}

/// The weighted mean of their credit.
pub fn share(terms: &[Vector], matches: &[f32], kernel: Kernel) -> f32 {
    credits(terms, matches, kernel).sum::<f32>() / terms.iter().map(|term| term.weight).sum::<f32>().max(0.1)
}

/// The largest weighted credit of any one term.
pub fn peak(terms: &[Vector], matches: &[f32], kernel: Kernel) -> f32 {
    credits(terms, matches, kernel).fold(0.0, f32::max)
}

fn credits(terms: &[Vector], matches: &[f32], kernel: Kernel) -> impl Iterator<Item = f32> {
    terms.iter().zip(matches).map(move |(term, &similarity)| term.weight * kernel(similarity))
}
