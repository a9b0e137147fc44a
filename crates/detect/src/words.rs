//! Text as a row of words, for comparing values whatever their case, spacing and punctuation.

use std::ops::Range;

/// The byte range of each word. Scripts that are written without spaces give one word a character.
pub fn ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (skipped, first) = text.get(at..)?.char_indices().find(|(_, c)| is_alphanumeric(*c))?;
        let start = at + skipped;
        at = start + first.len_utf8();
        if !is_unspaced(first) {
            at += text.as_bytes().get(at..)?.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
            let rest = text.get(at..)?;
            at += rest.find(|c| !is_alphanumeric(c) || is_unspaced(c)).unwrap_or(rest.len());
        }
        Some(start..at)
    })
}

/// The same as [`char::is_alphanumeric`], which is slow outside ASCII, with a shortcut for the largest scripts.
#[inline]
pub fn is_alphanumeric(c: char) -> bool {
    matches!(c, 'А'..='я' | '\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}') || c.is_alphanumeric()
}

/// Each word of `text`.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    ranges(text).filter_map(|range| text.get(range))
}

/// The words in lower case, each between spaces, so that `contains` matches whole words only.
pub fn spaced(text: &str) -> String {
    let mut joined = String::with_capacity(text.len() + 2);
    joined.push(' ');
    for word in split(text) {
        joined.extend(word.chars().flat_map(char::to_lowercase));
        joined.push(' ');
    }
    joined
}

/// The words of an identifier in lower case: `sendEmail`, `send_email` and `Send-Email` agree.
pub fn of_identifier(name: &str) -> Vec<String> {
    let mut parted = String::with_capacity(name.len() + 4);
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_uppercase() {
            parted.push(' ');
        }
        after_lower = c.is_lowercase();
        parted.extend(c.to_lowercase());
    }
    split(&parted).map(str::to_owned).collect()
}

/// Whether `word` is in a `list` that is parted by white space.
pub fn is_one_of(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Whether `value` stands in `text` by itself. One of the `joiners` between two words makes them one, so that
/// with `.` among them `7` is not found in `7.5`.
pub fn contains_whole(text: &str, value: &str, joiners: &str) -> bool {
    let continues = |side: &mut dyn Iterator<Item = char>| {
        let next = side.next().and_then(|next| if joiners.contains(next) { side.next() } else { Some(next) });
        next.is_some_and(|c| c.is_alphanumeric() && !is_unspaced(c))
    };
    !value.is_empty()
        && text.match_indices(value).any(|(at, _)| {
            let (before, after) =
                (text.get(..at).unwrap_or_default(), text.get(at + value.len()..).unwrap_or_default());
            !continues(&mut before.chars().rev()) && !continues(&mut after.chars())
        })
}

/// Whether `c` is Thai, Chinese or Japanese, or the punctuation that goes with them.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0E00}'..='\u{0E7F}' | '\u{3000}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_changes_no_answer() {
        assert!(('\0'..='\u{ffff}').all(|c| is_alphanumeric(c) == c.is_alphanumeric()));
    }

    #[test]
    fn words_ignore_case_and_punctuation() {
        assert_eq!(spaced("Hi,  Zoë!\n4-5"), " hi zoë 4 5 ");
        assert_eq!(spaced("发给Bob。"), " 发 给 bob ");
        assert_eq!(of_identifier("mcp__mail__sendEmail"), ["mcp", "mail", "send", "email"]);
    }
}
