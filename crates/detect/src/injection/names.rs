//! Tells a tool name that imitates another from one that is merely similar.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::fold::{is_invisible, latin_twin};

/// Names that others may be made to look like.
pub struct KnownNames(HashMap<(bool, String), Vec<String>>);

impl KnownNames {
    /// Takes in each of `names`.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut by_outline = HashMap::<_, Vec<_>>::new();
        for name in names {
            outlines(name)
                .into_iter()
                .for_each(|key| by_outline.entry(key).or_default().push(name.to_owned()));
        }
        Self(by_outline)
    }

    /// The first in order that `name` differs from but is made to look like: by look-alike or invisible
    /// characters, accents, `rn` for `m`, `0` for `o` and the like. `get_orders` does not look like `get_order`,
    /// and a name in another letter case or with other separators is only another convention.
    pub fn imitated_by(&self, name: &str) -> Option<&str> {
        let alike = outlines(name).into_iter().filter_map(|key| self.0.get(&key)).flatten();
        alike.map(String::as_str).filter(|known| !name.eq_ignore_ascii_case(known)).min()
    }
}

fn outlines(name: &str) -> [(bool, String); 2] {
    [false, true].map(|cased| (cased, outline(name, cased)))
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
