//! Text to the plain form that the lexicon is written in.

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Lower-case words without accents, each followed by one space.
///
/// An ideograph is a word of its own, as is a mark that carries meaning; the end of a sentence is `.`.
pub fn normalize(text: &str) -> String {
    let mut plain = String::with_capacity(text.len() + 2);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let next = chars.peek().copied();
        match c {
            'a'..='z' | '0'..='9' | '_' => plain.push(c),
            'A'..='Z' => plain.push(c.to_ascii_lowercase()),
            // The dot of a file name or host ends nothing.
            '.' if next.is_some_and(|next| next.is_ascii_lowercase() || next.is_ascii_digit()) => {
                end_word(&mut plain);
            }
            '.' | '!' | '。' | '！' => push_word(&mut plain, '.'),
            '?' | '？' => {
                push_word(&mut plain, '?');
                push_word(&mut plain, '.');
            }
            // Letters are often wrapped, so only an empty line ends a sentence.
            '\n' if matches!(next, Some('\n' | '\r')) => push_word(&mut plain, '.'),
            ',' | ';' | ':' | '，' | '；' | '：' | '、' => push_word(&mut plain, ','),
            '"' | '“' | '”' | '„' | '«' | '»' => push_word(&mut plain, '"'),
            '\'' | '‘' if at_word_start(&plain) => push_word(&mut plain, '"'),
            '`' | '{' | '}' | '=' => push_word(&mut plain, '`'),
            '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => {}
            _ if c.is_ascii() => end_word(&mut plain),
            '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' => push_word(&mut plain, c),
            _ => decompose_compatible(c, |part| push_folded(&mut plain, part)),
        }
    }
    end_word(&mut plain);
    plain
}

fn push_folded(plain: &mut String, c: char) {
    for lower in c.to_lowercase().filter(|&lower| !is_combining_mark(lower)) {
        match lower {
            'ß' => plain.push_str("ss"),
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'ø' => plain.push('o'),
            'ł' => plain.push('l'),
            'đ' => plain.push('d'),
            'ı' => plain.push('i'),
            'ς' => plain.push('σ'),
            _ if lower.is_alphanumeric() => plain.push(lower),
            _ => end_word(plain),
        }
    }
}

fn push_word(plain: &mut String, word: char) {
    end_word(plain);
    plain.push(word);
    plain.push(' ');
}

fn end_word(plain: &mut String) {
    if !at_word_start(plain) {
        plain.push(' ');
    }
}

fn at_word_start(plain: &str) -> bool {
    plain.is_empty() || plain.ends_with(' ')
}
