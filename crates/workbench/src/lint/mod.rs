//! What loads, but is probably a mistake. Loading a policy warns of what is cheap to see; this reasons about
//! conditions and about the catalog as a whole.

mod catalog;
mod rules;

use std::collections::HashSet;

use toolbooth::Policy;
use toolbooth::policy::Diagnostic;

use crate::index::RulesByTool;

/// Every warning about a policy, those of loading it included, in the order of its lines.
pub fn warnings(policy: &Policy) -> Vec<Diagnostic> {
    let outline = policy.outline();
    let index = RulesByTool::new(&outline);
    let place = |warning: &Diagnostic| (warning.place.file().to_owned(), warning.place.offset());
    let mut all = policy.warnings().to_vec();
    let known: HashSet<_> = all.iter().map(place).collect();
    all.extend(rules::check(&outline, &index).into_iter().filter(|warning| !known.contains(&place(warning))));
    all.extend(catalog::check(policy, &outline, &index));
    all.sort_by_cached_key(place);
    all
}
