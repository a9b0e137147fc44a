//! A word of a shell line: its text, and the parts that the shell would expand.

use std::ops::Range;

#[derive(Clone, Default)]
pub(super) struct Word {
    /// Without its quotes. Variables and substitutions stay as written.
    pub(super) text: String,
    /// Whether the shell would expand it into something else.
    pub(super) is_dynamic: bool,
    /// Whether it has a `{` outside quotes.
    pub(super) has_braces: bool,
    pub(super) parts: Vec<Part>,
}

#[derive(Clone)]
pub(super) enum Part {
    Text(String),
    Variable {
        name: String,
        /// What follows the name inside `${…}`, such as `:-default` or `%.txt`.
        modifier: String,
        is_quoted: bool,
    },
    /// What these steps print.
    Output {
        steps: Range<usize>,
        is_quoted: bool,
    },
}

impl Word {
    pub(super) fn plain(text: &str) -> Self {
        Self { text: text.to_owned(), parts: vec![Part::Text(text.to_owned())], ..Self::default() }
    }

    /// This word with a variable of the name `{}` for each `marker`, where `find` or `xargs` puts a file.
    pub(super) fn filled_in(self, marker: &str) -> Self {
        if !self.text.contains(marker) {
            return self;
        }
        let file = || Part::Variable { name: "{}".into(), modifier: String::new(), is_quoted: true };
        let parts = self.text.split(marker).flat_map(|text| [file(), Part::Text(text.to_owned())]);
        Self { parts: parts.skip(1).collect(), is_dynamic: true, ..self }
    }

    /// The value of a `NAME=value`.
    pub(super) fn assigned(mut self) -> Self {
        if let Some(Part::Text(text)) = self.parts.first_mut() {
            text.drain(..text.find('=').map_or(0, |at| at + 1));
        }
        self
    }

    pub(super) fn push_bare(&mut self, text: &str) {
        self.is_dynamic |= !matches!(text, "[" | "{}") && text.contains(['*', '?', '[', '{', '(']);
        self.has_braces |= text.contains('{');
        self.push_quoted(text);
    }

    pub(super) fn push_quoted(&mut self, text: &str) {
        self.text.push_str(text);
        match self.parts.last_mut() {
            Some(Part::Text(last)) => last.push_str(text),
            _ => self.parts.push(Part::Text(text.to_owned())),
        }
    }

    /// The inside of `$'…'`.
    pub(super) fn push_escaped(&mut self, text: &str) {
        if text.contains('\\') {
            self.push_dynamic(text, Part::Text(unescape(text)))
        } else {
            self.push_quoted(text)
        }
    }

    pub(super) fn push_dynamic(&mut self, source: &str, part: Part) {
        self.text.push_str(source);
        self.is_dynamic = true;
        self.parts.push(part);
    }
}

impl Part {
    /// `source` is `$NAME` or `${…}`.
    pub(super) fn of_parameter(source: &str, is_quoted: bool) -> Self {
        let inside = source.trim_start_matches(['$', '{']);
        let inside = inside.strip_suffix('}').unwrap_or(inside);
        // A length, a status or a process id.
        if inside.is_empty() || inside == "!" || inside.starts_with(['#', '?']) {
            return Self::Text("0".into());
        }
        let length = inside.find(|c: char| !c.is_ascii_alphanumeric() && !"_@*".contains(c));
        let (name, modifier) = inside.split_at(length.unwrap_or(inside.len()));
        Self::Variable { name: name.to_owned(), modifier: modifier.to_owned(), is_quoted }
    }
}

/// Reads backslashes as `$'…'` and `printf` do.
pub(super) fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let mut characters = after.chars();
        let first = characters.next().unwrap_or('\\');
        let (digits, radix, most) = match first {
            'x' => (characters.as_str(), 16, 2),
            'u' => (characters.as_str(), 16, 4),
            'U' => (characters.as_str(), 16, 8),
            _ => (after, 8, 3),
        };
        let (number, tail) =
            digits.split_at(digits.chars().take(most).take_while(|c| c.is_digit(radix)).count());
        let (character, tail) =
            match (u32::from_str_radix(number, radix).ok().and_then(char::from_u32), first) {
                (Some(coded), _) => (coded, tail),
                (None, 'n' | 'r') => ('\n', characters.as_str()),
                (None, 't') => ('\t', characters.as_str()),
                (None, other) => (other, characters.as_str()),
            };
        plain.push(character);
        rest = tail;
    }
    plain + rest
}
