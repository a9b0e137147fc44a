//! Source code of any language, as its calls and its strings.

/// Stands in the code for a string.
pub(super) const STRING: char = '\u{e004}';

/// Code without its comments, and with its strings taken out.
pub(super) struct Code<'a> {
    pub(super) skeleton: String,
    pub(super) strings: Vec<&'a str>,
}

impl<'a> Code<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        let mut code = Self { skeleton: String::new(), strings: Vec::new() };
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            let quote = ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find(|quote| rest.starts_with(quote));
            if let Some(quote) = quote {
                let inside = rest.get(quote.len()..).unwrap_or_default();
                let mut is_escaped = false;
                let ends = |&(at, c): &(usize, char)| {
                    let is_end = inside.get(at..).is_some_and(|tail| tail.starts_with(quote))
                        || c == '\n' && matches!(quote, "\"" | "'");
                    let ends = is_end && !is_escaped;
                    is_escaped = c == '\\' && !is_escaped;
                    ends
                };
                let (string, tail) =
                    inside.split_at(inside.char_indices().find(ends).map_or(inside.len(), |(at, _)| at));
                code.strings.push(string);
                code.skeleton.push(STRING);
                rest = tail.strip_prefix(quote).unwrap_or(tail);
            } else if rest.starts_with("# ") || rest.starts_with("// ") {
                rest = rest.trim_start_matches(|c| c != '\n');
            } else {
                code.skeleton.extend((first != STRING).then_some(first));
                rest = rest.get(first.len_utf8()..).unwrap_or_default();
            }
        }
        code
    }

    /// Each call by its dotted name, with the first strings between its brackets.
    pub(super) fn calls(&self) -> Vec<(&str, Vec<&'a str>)> {
        const MOST_STRINGS: usize = 32;
        let (mut open, mut calls) = (Vec::new(), Vec::new());
        let mut seen = 0;
        for (at, c) in self.skeleton.char_indices() {
            match c {
                STRING => seen += 1,
                '(' => {
                    let before = self.skeleton.get(..at).unwrap_or_default();
                    let name = before.rsplit(|c: char| !c.is_alphanumeric() && !"_.:".contains(c)).next();
                    open.push((name.unwrap_or_default(), seen));
                }
                ')' => calls.extend(open.pop().map(|(name, from)| {
                    (name, self.strings.get(from..seen.min(from + MOST_STRINGS)).unwrap_or_default().to_vec())
                })),
                _ => {}
            }
        }
        calls
    }
}
