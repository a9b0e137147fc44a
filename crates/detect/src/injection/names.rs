//! Tells a tool name that imitates another from one that is merely similar.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::fold::{is_invisible, latin_twin};

/// True if `name` differs from `known` but is made to look like it: by look-alike or invisible
/// characters, accents, `rn` for `m`, `0` for `o` and the like. `get_orders` does not look like `get_order`,
/// and a name in another letter case or with other separators is only another convention.
pub fn looks_like(name: &str, known: &str) -> bool {
    !name.eq_ignore_ascii_case(known)
        && [false, true].into_iter().any(|cased| outline(name, cased) == outline(known, cased))
}

/// What the eye takes in of `name`. A capital `I` reads as `l` if `cased`, and as `i` otherwise.
fn outline(name: &str, cased: bool) -> String {
    let strokes: String = (name.nfkd())
        .filter(|&c| !is_invisible(c) && !is_combining_mark(c) && !c.is_whitespace())
        .map(|c| if c.is_ascii() { c } else { latin_twin(c).unwrap_or(c) })
        .map(|c| match c {
            '0' => 'o',
            '5' => 's',
            '‐'..='―' | '−' => '-',
            '1' | '|' | 'I' if cased => 'l',
            '1' => 'i',
            other => other.to_ascii_lowercase(),
        })
        .collect();
    strokes.replace('m', "rn").replace('w', "vv")
}
