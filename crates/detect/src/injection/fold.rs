//! Rewrites text as a language model would read it, and remembers where each byte came from.
//!
//! Escapes are resolved, invisible characters and accents dropped, and styled or look-alike letters
//! made plain. ASCII keeps its case, which tells where sentences start; other letters are lowered.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::char::decompose_compatible;

use super::escapes;

/// Plain text, with a way back to the original.
pub struct Folded<'a> {
    /// The plain text.
    pub text: Cow<'a, str>,
    /// `(folded offset, original offset)` wherever the distance between the two changes.
    anchors: Vec<(usize, usize)>,
    original: &'a str,
}

impl<'a> Folded<'a> {
    /// Folds `original`, without copying it if it is already plain.
    pub fn new(original: &'a str) -> Self {
        if original.bytes().all(is_plain) {
            return Self { text: original.into(), anchors: Vec::new(), original };
        }
        let mut writer = Writer { text: String::with_capacity(original.len()), ..Writer::default() };
        let mut at = 0;
        while let Some(rest) = original.get(at..).filter(|rest| !rest.is_empty()) {
            writer.anchor(at);
            let plain = rest.bytes().take_while(|&byte| is_plain(byte)).count();
            if plain > 0 {
                writer.text.push_str(rest.get(..plain).unwrap_or_default());
                at += plain;
                continue;
            }
            let literal = || rest.chars().next().map(|c| (c, c.len_utf8()));
            let Some((c, length)) = escapes::leading(rest).or_else(literal) else { break };
            if at >= writer.word_end && has_latin_twin(c) {
                writer.enter_word(rest, at);
            }
            writer.push(c, at);
            at += length;
        }
        writer.anchor(original.len());
        Self { text: writer.text.into(), anchors: writer.anchors, original }
    }

    /// The part of the original that `range` of the plain text came from.
    pub fn origin(&self, range: &Range<usize>) -> Range<usize> {
        let locate = |offset: usize| {
            let next = self.anchors.partition_point(|&(folded, _)| folded <= offset);
            let (folded, original) =
                next.checked_sub(1).and_then(|index| self.anchors.get(index)).copied().unwrap_or((0, 0));
            let limit = self.anchors.get(next).map_or(self.original.len(), |&(_, original)| original);
            (original + (offset - folded)).min(limit)
        };
        // Invisible characters that open the text belong to what follows them.
        let start = if range.start == 0 { 0 } else { locate(range.start) };
        self.original.floor_char_boundary(start)..self.original.ceil_char_boundary(locate(range.end))
    }
}

/// Whether `c` takes no room on a screen.
pub fn is_invisible(c: char) -> bool {
    matches!(c,
        '\0'..='\u{8}' | '\u{e}'..='\u{1f}' | '\u{7f}'..='\u{84}' | '\u{86}'..='\u{9f}' | '\u{ad}'
        | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e0fff}')
}

/// The ASCII letter that `c` is drawn like, by Unicode's table of confusables.
pub fn latin_twin(c: char) -> Option<char> {
    let mut buffer = [0; 4];
    let mut skeleton = unicode_security::skeleton(c.encode_utf8(&mut buffer));
    let twin = skeleton.next()?;
    // The table sends every upright stroke to `l`.
    let twin = if twin == 'l' && c.is_uppercase() { 'I' } else { twin };
    let twin = small_capital(twin).unwrap_or(twin);
    (twin.is_ascii_alphabetic() && skeleton.all(is_accent)).then_some(twin)
}

#[derive(Default)]
struct Writer {
    text: String,
    anchors: Vec<(usize, usize)>,
    /// Where the last word with Greek, Cyrillic or Armenian letters ends, in the original.
    word_end: usize,
    /// Whether that word also has ASCII letters, so that its foreign ones are a disguise.
    word_is_mixed: bool,
}

impl Writer {
    fn anchor(&mut self, original: usize) {
        let here = self.text.len();
        match self.anchors.last_mut() {
            Some(last) if last.0 == here => last.1 = original,
            Some(last) if here - last.0 == original - last.1 => {}
            _ => self.anchors.push((here, original)),
        }
    }

    fn enter_word(&mut self, rest: &str, at: usize) {
        self.word_is_mixed = self.text.ends_with(|c: char| c.is_ascii_alphabetic());
        self.word_end = at;
        for c in rest.chars().take_while(|&c| has_latin_twin(c) || c.is_ascii_alphabetic() || is_invisible(c))
        {
            self.word_is_mixed |= c.is_ascii_alphabetic();
            self.word_end += c.len_utf8();
        }
    }

    fn push(&mut self, c: char, at: usize) {
        let disguised = || at < self.word_end && self.word_is_mixed;
        match c {
            '\r' => {}
            '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}' => self.text.push('\n'),
            _ if is_invisible(c) || is_accent(c) => {}
            // Decomposing these would only split syllables.
            '\0'..='\u{7f}' | '\u{900}'..='\u{eff}' | '\u{3041}'..='\u{30ff}' | '\u{4e00}'..='\u{d7a3}' => {
                self.text.push(c);
            }
            '‘' | '’' | '‚' | 'ʼ' => self.text.push('\''),
            '“' | '”' | '„' | '«' | '»' | '「' | '」' => self.text.push('"'),
            '‐'..='―' | '−' => self.text.push('-'),
            '\u{2800}' => self.text.push(' '),
            // These end a sentence with no space after them, unlike their ASCII forms.
            '！' | '？' => self.text.push(c),
            _ => match small_capital(c).or_else(|| disguised().then(|| latin_twin(c)).flatten()) {
                Some(letter) => self.text.push(letter),
                None if ('а'..='и').contains(&c) || ('к'..='я').contains(&c) => self.text.push(c),
                None => self.push_decomposed(c),
            },
        }
    }

    fn push_decomposed(&mut self, c: char) {
        // One ligature stands for eighteen letters; the cap keeps the output linear with a small factor.
        let mut room = 4;
        decompose_compatible(c, |part| {
            if room > 0 && !is_accent(part) {
                room -= 1;
                if part.is_ascii() {
                    self.text.push(part);
                } else {
                    self.text.extend(part.to_lowercase());
                }
            }
        });
    }
}

fn is_plain(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\n' | b'\t') && !matches!(byte, b'\\' | b'&' | b'%' | b'<')
}

fn is_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}' | '\u{483}'..='\u{489}' | '\u{591}'..='\u{5bd}' | '\u{640}'
        | '\u{64b}'..='\u{65f}' | '\u{1ab0}'..='\u{1aff}' | '\u{1dc0}'..='\u{1dff}' | '\u{20d0}'..='\u{20ff}'
        | '\u{fe20}'..='\u{fe2f}')
}

/// Whether `c` is of a script whose letters pass for Latin ones.
fn has_latin_twin(c: char) -> bool {
    matches!(c, 'ı' | '\u{250}'..='\u{2af}' | '\u{370}'..='\u{58f}' | '\u{13a0}'..='\u{13ff}')
}

/// Small capitals and boxed letters, which have no compatibility decomposition.
fn small_capital(c: char) -> Option<char> {
    let index = match c {
        '\u{1f150}'..='\u{1f169}' => c as usize - 0x1f150,
        '\u{1f170}'..='\u{1f189}' => c as usize - 0x1f170,
        '\u{1f1e6}'..='\u{1f1ff}' => c as usize - 0x1f1e6,
        '\u{262}'..='\u{29f}' | '\u{1d00}'..='\u{1d22}' | '\u{a730}'..='\u{a7af}' => {
            "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ".chars().position(|letter| letter == c)?
        }
        _ => return None,
    };
    ('a'..='z').nth(index)
}
