//! What a word may turn into when the shell expands it.

use toolbooth_detect::words::is_one_of;

use super::super::word::{Part, Word};
use super::{Kind, SECRET, STAND_INS, Survey, UNKNOWN, names_secret};

/// How many things one word may stand for.
const MAX_ALTERNATIVES: usize = 256;
/// Marks where the shell parts a value that is not quoted.
const FIELD_BREAK: &str = "\u{e003}";

/// What each step of a script printed, until a later one takes it.
pub(super) type Outputs = Vec<Vec<String>>;

impl Survey {
    /// Every argument that the word may become, in a row.
    pub(super) fn fields(&mut self, word: &Word, outputs: &mut Outputs) -> Vec<String> {
        self.alternatives(word, outputs).iter().flat_map(|each| split(each)).collect()
    }

    /// Every value that the word may have, where the shell does not part it.
    pub(super) fn values(&mut self, word: &Word, outputs: &mut Outputs) -> Vec<String> {
        self.alternatives(word, outputs).iter().map(|each| each.replace(FIELD_BREAK, " ")).collect()
    }

    /// The same, with the places marked at which [`split`] parts each.
    pub(super) fn alternatives(&mut self, word: &Word, outputs: &mut Outputs) -> Vec<String> {
        let mut all = vec![String::new()];
        for part in &word.parts {
            let (values, is_quoted) = match part {
                Part::Text(text) => (vec![text.clone()], true),
                Part::Variable { name, modifier, is_quoted } => (self.variable(name, modifier), *is_quoted),
                Part::Output { steps, is_quoted } => (take(outputs, steps.clone()), *is_quoted),
            };
            let bytes = |texts: &[String]| texts.iter().map(String::len).sum::<usize>();
            if all.len() * values.len() > MAX_ALTERNATIVES {
                self.add(Kind::Opaque, &word.text);
                return vec![UNKNOWN.to_owned()];
            } else if !self.spend(bytes(&values) * all.len() + bytes(&all) * values.len().saturating_sub(1)) {
                return vec![UNKNOWN.to_owned()];
            }
            let mark = |value: String| {
                if is_quoted { value } else { value.replace(char::is_whitespace, FIELD_BREAK) }
            };
            let values: Vec<String> = values.into_iter().map(mark).collect();
            match values.as_slice() {
                [only] => all.iter_mut().for_each(|start| start.push_str(only)),
                _ => {
                    all = all
                        .iter()
                        .flat_map(|start| values.iter().map(move |end| format!("{start}{end}")))
                        .collect()
                }
            }
        }
        if word.has_braces { self.without_braces(all) } else { all }
    }

    /// Either branch of a condition may have run, so a variable keeps its earlier values too.
    pub(super) fn assign(&mut self, name: &str, values: Vec<String>) {
        let mut all = if name == "HOME" {
            self.variable(name, "")
        } else {
            self.variables.remove(name).unwrap_or_default()
        };
        for value in values {
            // An array's items.
            match value.strip_prefix('(').and_then(|items| items.strip_suffix(')')) {
                Some(items) => all.extend(items.split_whitespace().map(str::to_owned)),
                None => all.push(value),
            }
        }
        all.dedup();
        self.variables.insert(name.to_owned(), all);
    }

    pub(super) fn with_parameters<T>(
        &mut self,
        given: Vec<Vec<String>>,
        read: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.spend(given.iter().flatten().map(String::len).sum());
        let outer = std::mem::replace(&mut self.parameters, given);
        let outcome = read(self);
        self.parameters = outer;
        outcome
    }

    fn variable(&self, name: &str, modifier: &str) -> Vec<String> {
        let operation = modifier.strip_prefix(':').unwrap_or(modifier);
        let written = |text: &str| {
            if text.contains(['$', '`']) { UNKNOWN.to_owned() } else { text.replace(['"', '\''], "") }
        };
        if let Some(instead) = operation.strip_prefix('+') {
            return vec![written(instead)];
        }
        let unset = match (name, operation.strip_prefix(['-', '='])) {
            ("HOME" | "USERPROFILE", _) => self.places.home.clone(),
            ("PWD", _) => self.cwd.clone(),
            ("TMPDIR" | "TMP" | "TEMP", _) => "/tmp".to_owned(),
            ("XDG_CONFIG_HOME", _) => "~/.config".to_owned(),
            ("XDG_DATA_HOME", _) => "~/.local/share".to_owned(),
            ("TOOLBOOTH_STORE" | "TOOLBOOTH_POLICY" | "TOOLBOOTH_KEYS", _) => {
                "~/.config/toolbooth".to_owned()
            }
            ("SHELL" | "BASH" | "0", _) => "sh".to_owned(),
            _ if name.ends_with("_PROJECT_DIR") => self.places.workspace.first().cloned().unwrap_or_default(),
            _ if names_secret(name) => SECRET.to_owned(),
            (_, Some(default)) if !default.is_empty() => written(default),
            _ if is_one_of(name, "CC CXX MAKE PYTHON PYTHON3 PIP CARGO GO USER RANDOM PORT") => {
                name.to_lowercase()
            }
            _ => UNKNOWN.to_owned(),
        };
        let known = match name.parse::<usize>().ok().and_then(|number| number.checked_sub(1)) {
            Some(index) if self.shifts => self.parameters.get(index..).map(<[_]>::concat),
            Some(index) => self.parameters.get(index).cloned(),
            None if matches!(name, "@" | "*") && !self.parameters.is_empty() => {
                Some(vec![self.parameters.concat().join(FIELD_BREAK)])
            }
            None => self.variables.get(name).cloned(),
        };
        let values = known.filter(|values| !values.is_empty()).unwrap_or(vec![unset]);
        let modified = |value: String| match modifier.chars().next() {
            None | Some('[') => value,
            _ if operation.starts_with(['-', '=', '?']) || value.starts_with(STAND_INS) => value,
            Some('%') if modifier.contains('.') && !modifier.contains('/') => {
                value.rsplit_once('.').map_or(&*value, |(stem, _)| stem).to_owned()
            }
            // Some part of it, or a respelling: most likely in the same folder.
            _ => format!("{}/{UNKNOWN}", value.rsplit_once('/').map_or(".", |(folder, _)| folder)),
        };
        values.into_iter().map(modified).collect()
    }

    fn without_braces(&mut self, mut open: Vec<String>) -> Vec<String> {
        let mut done = Vec::new();
        open.reverse();
        while let Some(text) =
            open.pop().filter(|text| self.spend(text.len() * (1 + text.matches('}').count() / 16)))
        {
            let innermost = text.match_indices('}').find_map(|(end, _)| {
                let (before, inside) = text.get(..end)?.rsplit_once('{')?;
                (inside.contains(',') && !inside.contains('}')).then_some((
                    before,
                    inside,
                    text.get(end + 1..)?,
                ))
            });
            match innermost {
                Some((before, inside, after)) if self.spend(text.len() * inside.matches(',').count()) => {
                    open.extend(inside.rsplit(',').map(|item| format!("{before}{item}{after}")));
                }
                _ => done.push(text),
            }
        }
        done
    }
}

pub(super) fn split(alternative: &str) -> Vec<String> {
    let is_whole = !alternative.contains(FIELD_BREAK);
    alternative.split(FIELD_BREAK).filter(|field| is_whole || !field.is_empty()).map(str::to_owned).collect()
}

/// What these steps printed, which nobody else then gets.
pub(super) fn take(outputs: &mut Outputs, steps: std::ops::Range<usize>) -> Vec<String> {
    let printed: Vec<String> =
        outputs.get_mut(steps).into_iter().flatten().flat_map(std::mem::take).collect();
    if printed.is_empty() { vec![UNKNOWN.to_owned()] } else { printed }
}
