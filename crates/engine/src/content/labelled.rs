//! Named values in text that is neither JSON nor CSV: `salary: 90000`, `'salary': 90000,`, `<salary>90000</salary>`.

use std::ops::Range;

const MAX_NAME_BYTES: usize = 80;

/// Each value whose name `is_wanted`, in order. Where its end is unclear it runs to the end of the line.
pub(crate) fn values<'a>(text: &'a str, is_wanted: &dyn Fn(&str) -> bool) -> Vec<(Range<usize>, &'a str)> {
    let mut found: Vec<(Range<usize>, &str)> = Vec::new();
    for mark in memchr::memchr3_iter(b':', b'=', b'>', text.as_bytes()) {
        let from = text
            .floor_char_boundary(mark.saturating_sub(MAX_NAME_BYTES))
            .max(found.last().map_or(0, |last| last.0.end));
        let (Some(before), Some(after)) = (text.get(from..mark), text.get(mark + 1..)) else { continue };
        let label = before.trim_end_matches(['"', '\'', ' ', '*']);
        let name =
            label.rsplit(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next().unwrap_or_default();
        if name.is_empty() || !is_wanted(name) {
            continue;
        }
        let rest = after.trim_start_matches([' ', '\t', '*']);
        let (rest, length) = match rest.chars().next() {
            _ if text.as_bytes().get(mark) == Some(&b'>') => {
                match label.strip_suffix(name).filter(|start| start.ends_with('<')) {
                    Some(_) => (after, after.find(&format!("</{name}"))),
                    None => continue,
                }
            }
            Some(quote @ ('"' | '\'')) => {
                let inside = rest.get(1..).unwrap_or_default();
                (
                    inside,
                    inside
                        .match_indices(quote)
                        .map(|(at, _)| at)
                        .find(|&at| !inside.get(..at).is_some_and(|start| start.ends_with('\\'))),
                )
            }
            Some('{' | '[' | '(') => (rest, bracketed(rest)),
            _ if rest.lines().next().is_some_and(|line| matches!(line.trim(), "" | "|" | ">")) => {
                indented(rest, before)
            }
            _ if before.ends_with(['"', '\'']) => (rest, rest.find([',', '}', '\n'])),
            _ => (rest, rest.find(['\n', '\r'])),
        };
        let start = text.len() - rest.len();
        found.push((start..start + length.unwrap_or(rest.len()), name));
    }
    found
}

fn bracketed(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    let closes = |byte: u8| {
        depth =
            (depth + usize::from(b"{[(".contains(&byte))).saturating_sub(usize::from(b"}])".contains(&byte)));
        depth == 0
    };
    text.bytes().position(closes).map(|at| at + 1)
}

/// The block of YAML under a name that ends `before`.
fn indented<'a>(rest: &'a str, before: &str) -> (&'a str, Option<usize>) {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '-']).len();
    let own = indent(before.rsplit('\n').next().unwrap_or_default());
    let block = rest.split_once('\n').map_or("", |(_, block)| block);
    let length: usize = block.split_inclusive('\n').take_while(|line| indent(line) > own).map(str::len).sum();
    let inside = block.get(..length).unwrap_or_default();
    (block.get(length - inside.trim_start().len()..).unwrap_or_default(), Some(inside.trim().len()))
}
