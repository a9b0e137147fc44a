//! Source code of any language, as its calls and its strings.

use std::collections::HashMap;

/// Stands in the code for a string.
pub(super) const STRING: char = '\u{e004}';

/// Code without its comments, and with its strings taken out.
pub(super) struct Code<'a> {
    pub(super) skeleton: String,
    pub(super) strings: Vec<&'a str>,
}

pub(super) struct Call<'a> {
    /// With its dots.
    pub(super) name: &'a str,
    /// The path that it is a method of.
    pub(super) receiver: Option<&'a str>,
    /// The first string in its first argument.
    pub(super) subject: Option<&'a str>,
    /// The first strings between its brackets.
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

    /// A variable that was last set to one string, or to a path made of one, counts as that string.
    pub(super) fn calls(&self) -> Vec<Call<'_>> {
        const MOST_STRINGS: usize = 32;
        const MAX_NESTING: usize = 4;
        // Each open call, with how many strings came before it and whether its first argument has ended.
        let mut open: Vec<(Call<'_>, usize, bool)> = Vec::new();
        let (mut calls, mut variables) = (Vec::new(), HashMap::new());
        let mut seen = 0_usize;
        for (at, c) in self.skeleton.char_indices() {
            let (before, after) = self.skeleton.split_at(at);
            let after = after.get(c.len_utf8()..).unwrap_or_default();
            match c {
                STRING => {
                    let at_first = open.iter_mut().rev().take(MAX_NESTING).filter(|(_, _, is_past)| !is_past);
                    at_first.for_each(|(call, ..)| {
                        call.subject = call.subject.or(self.strings.get(seen).copied())
                    });
                    seen += 1;
                }
                ',' => open.last_mut().into_iter().for_each(|(_, _, is_past_first)| *is_past_first = true),
                '=' => {
                    let is_whole = is_one_string(after) && !before.ends_with(['+', '/']);
                    let value = self.strings.get(seen).copied().filter(|_| is_whole);
                    variables.insert(last_name(before.trim_end_matches([' ', '+', '/'])), value);
                }
                // A loop's variable.
                ' ' if after.starts_with("in ") || after.starts_with("of ") => {
                    variables.remove(last_name(before));
                }
                '(' => {
                    let (name, value) = (last_name(before), |name| variables.get(name).copied().flatten());
                    let start = before.strip_suffix(name).unwrap_or_default();
                    let receiver = match name.rsplit_once('.') {
                        Some(("", _)) if start.ends_with(&format!("Path({STRING})")) => {
                            self.strings.get(seen.saturating_sub(1)).copied()
                        }
                        other => other.and_then(|(object, _)| value(object)),
                    };
                    let (first, rest) = after.split_at(after.find(|c| !is_in_name(c)).unwrap_or(0));
                    let first = value(first).filter(|_| rest.starts_with([',', ')']));
                    open.push((
                        Call { name, receiver, subject: first, strings: first.into_iter().collect() },
                        seen,
                        false,
                    ));
                }
                ')' => calls.extend(open.pop().map(|(mut call, from, _)| {
                    call.strings
                        .extend(self.strings.get(from..seen).into_iter().flatten().take(MOST_STRINGS));
                    call
                })),
                _ => {}
            }
        }
        calls
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "_.:".contains(c)
}

fn last_name(code: &str) -> &str {
    code.rsplit(|c| !is_in_name(c)).next().unwrap_or_default()
}

/// Whether the value that `code` starts with is a string, a `Path` of one or the like, and no more.
fn is_one_string(code: &str) -> bool {
    let wrappers = ["pathlib.Path(", "Path(", "os.path.expanduser("];
    let code = code.trim_start_matches(' ');
    let inside = wrappers.iter().find_map(|wrapper| code.strip_prefix(wrapper)).unwrap_or(code);
    let rest = inside.strip_prefix(STRING).map(|rest| rest.trim_start_matches([')', ' ']));
    rest.is_some_and(|rest| {
        rest.is_empty() || rest.starts_with([';', '\n']) || rest.starts_with(".expanduser()")
    })
}
