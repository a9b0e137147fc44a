//! Finding the rules of a tool without reading every rule.

use std::collections::HashMap;

use toolbooth::policy::outline::{Outline, RuleOutline};

pub(crate) struct RulesByTool<'a> {
    /// Each with its place in the outline.
    named: HashMap<&'a str, Vec<(usize, &'a RuleOutline)>>,
    globbed: Vec<(usize, &'a RuleOutline)>,
}

impl<'a> RulesByTool<'a> {
    pub(crate) fn new(outline: &'a Outline) -> Self {
        let mut index = Self { named: HashMap::new(), globbed: Vec::new() };
        for (place, rule) in outline.rules.iter().enumerate() {
            if rule.has_glob() {
                index.globbed.push((place, rule));
            } else {
                rule.tools.iter().for_each(|tool| index.named.entry(tool).or_default().push((place, rule)));
            }
        }
        index
    }

    /// The rules that apply to this tool, or to every tool of this glob, in the outline's order.
    pub(crate) fn of(&self, tool: &str) -> Vec<&'a RuleOutline> {
        let globbed = self.globbed.iter().filter(|(_, rule)| rule.names(tool));
        let mut found: Vec<_> = self.named.get(tool).into_iter().flatten().chain(globbed).collect();
        found.sort_by_key(|(place, _)| place);
        found.dedup_by_key(|(place, _)| *place);
        found.into_iter().map(|(_, rule)| *rule).collect()
    }
}
