//! Text as a row of words, for comparing values whatever their case, spacing and punctuation.

use std::ops::Range;

/// The byte range of each word. Scripts that are written without spaces give one word a character.
pub fn ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let mut first = None;
        while !first.is_some_and(is_alphanumeric) {
            at += first.map_or(0, char::len_utf8);
            at +=
                bytes.get(at..)?.iter().position(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())?;
            first = text.get(at..)?.chars().next();
        }
        let start = at;
        at += first?.len_utf8();
        if !is_unspaced(first?) {
            at += bytes.get(at..)?.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
            if bytes.get(at).is_some_and(|byte| !byte.is_ascii()) {
                let rest = text.get(at..)?;
                at += rest.find(|c| !is_alphanumeric(c) || is_unspaced(c)).unwrap_or(rest.len());
            }
        }
        Some(start..at)
    })
}

/// The same as [`char::is_alphanumeric`], which is slow outside ASCII.
#[inline]
pub fn is_alphanumeric(c: char) -> bool {
    c.is_ascii_alphanumeric() || !c.is_ascii() && (is_common_letter(c) || c.is_alphanumeric())
}

/// A shortcut past Unicode's tables: whether `c` is one of the usual letters of a large script other than ASCII.
#[inline]
pub(crate) fn is_common_letter(c: char) -> bool {
    matches!(c, 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='ɏ' | 'ά'..='ώ' | 'Ѐ'..='ҁ' | '\u{5d0}'..='\u{5ea}' | '\u{620}'..='\u{64a}'
        | '\u{900}'..='\u{93b}' | '\u{93d}'..='\u{94c}' | '\u{e01}'..='\u{e3a}' | '\u{e40}'..='\u{e46}' | 'Ḁ'..='ỿ'
        | 'ぁ'..='ゖ' | 'ァ'..='ヺ' | '\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}')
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
        if word.is_ascii() {
            joined.push_str(word);
        } else {
            joined.extend(word.chars().flat_map(char::to_lowercase));
        }
        joined.push(' ');
    }
    joined.make_ascii_lowercase();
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
        assert!(('\0'..='\u{ffff}').filter(|c| is_common_letter(*c)).all(char::is_alphabetic));
    }

    #[test]
    fn words_ignore_case_and_punctuation() {
        assert_eq!(spaced("Hi,  Zoë!\n4-5"), " hi zoë 4 5 ");
        assert_eq!(spaced("发给Bob。"), " 发 给 bob ");
        assert_eq!(of_identifier("mcp__mail__sendEmail"), ["mcp", "mail", "send", "email"]);
    }
}
