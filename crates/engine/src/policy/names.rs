//! Names and globs, and finding what applies to a name without reading everything.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use wildmatch::WildMatch;

pub(crate) fn is_glob(name: &str) -> bool {
    name.contains(['*', '?'])
}

/// Whether some name matches both patterns.
pub(super) fn overlap(first: &str, second: &str) -> bool {
    let (first, second): (Vec<char>, Vec<char>) = (first.chars().collect(), second.chars().collect());
    let mut seen = std::collections::HashSet::new();
    let mut pending = vec![(0, 0)];
    while let Some((i, j)) = pending.pop() {
        if !seen.insert((i, j)) {
            continue;
        }
        match (first.get(i), second.get(j)) {
            (None, None) => return true,
            (Some('*'), None) => pending.push((i + 1, j)),
            (None, Some('*')) => pending.push((i, j + 1)),
            (Some('*'), Some(_)) | (Some(_), Some('*')) => pending.extend([(i + 1, j), (i, j + 1)]),
            (Some(a), Some(b)) if a == b || *a == '?' || *b == '?' => pending.push((i + 1, j + 1)),
            _ => {}
        }
    }
    false
}

/// Rules of one sort, by the tools that they name.
pub(super) struct ByTool<T> {
    all: Vec<Arc<T>>,
    by_name: HashMap<String, Vec<usize>>,
    by_glob: HashMap<String, (WildMatch, Vec<usize>)>,
}

impl<T> Default for ByTool<T> {
    fn default() -> Self {
        Self { all: Vec::new(), by_name: HashMap::new(), by_glob: HashMap::new() }
    }
}

impl<T> ByTool<T> {
    pub(super) fn push(&mut self, tools: &[String], rule: T) {
        for tool in tools {
            let indices = if is_glob(tool) {
                &mut self.by_glob.entry(tool.clone()).or_insert_with(|| (WildMatch::new(tool), Vec::new())).1
            } else {
                self.by_name.entry(tool.clone()).or_default()
            };
            indices.push(self.all.len());
        }
        self.all.push(Arc::new(rule));
    }

    pub(super) fn all(&self) -> &[Arc<T>] {
        &self.all
    }

    /// Each, with the names and globs that it is for.
    pub(super) fn with_tools(&self) -> impl Iterator<Item = (&T, Vec<String>)> {
        let mut tools = vec![Vec::new(); self.all.len()];
        let globs = self.by_glob.iter().map(|(glob, (_, indices))| (glob, indices));
        for (tool, indices) in self.by_name.iter().chain(globs) {
            for index in indices {
                tools.get_mut(*index).into_iter().for_each(|tools| tools.push(tool.clone()));
            }
        }
        tools.iter_mut().for_each(|tools| tools.sort());
        self.all.iter().map(|rule| &**rule).zip(tools)
    }

    /// Those that name `tool`, in the file's order.
    pub(super) fn of(&self, tool: &str) -> Vec<Arc<T>> {
        let globbed =
            self.by_glob.values().filter(|(glob, _)| glob.matches(tool)).map(|(_, indices)| indices);
        let mut indices: Vec<usize> =
            self.by_name.get(tool).into_iter().chain(globbed).flatten().copied().collect();
        indices.sort_unstable();
        indices.dedup();
        indices.into_iter().filter_map(|index| self.all.get(index).cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn globs_overlap_when_a_name_fits_both() {
        for (first, second, expected) in
            [("get_*", "*_log", true), ("get_*", "put_*", false), ("a?c", "*b*", true), ("a*b", "a*c", false)]
        {
            assert_eq!(super::overlap(first, second), expected, "{first} {second}");
        }
    }
}
