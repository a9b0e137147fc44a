//! What a tool's JSON Schema says about each of its top-level arguments.

use serde_json::Value;

use super::terms::{has_any, words};
use crate::words::is_one_of;

/// The sort of value that an argument takes, from its type, format and name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wants {
    Choice,
    Boolean,
    Number,
    Email,
    Url,
    Date,
    Time,
    Id,
    Path,
    Place,
    Text,
    /// An object, or a list of them.
    Structure,
}

pub struct Parameter<'a> {
    pub name: &'a str,
    pub name_words: Vec<String>,
    pub description_words: Vec<String>,
    pub is_required: bool,
    pub is_list: bool,
    pub wants: Wants,
    /// The schema of the value, or of each item of a list.
    pub schema: &'a Value,
}

/// The names that the schema requires, whether or not it describes them.
pub fn required(schema: &Value) -> impl Iterator<Item = &str> {
    list(schema, "required").iter().filter_map(Value::as_str)
}

/// Required ones first, in the schema's order for them, then the rest by name.
pub fn parameters(schema: &Value) -> Vec<Parameter<'_>> {
    let required: Vec<&str> = required(schema).take(MOST_PARAMETERS).collect();
    let rank = |name: &str| required.iter().position(|&other| other == name).unwrap_or(usize::MAX);
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let mut ranked: Vec<_> = properties.map(|(name, schema)| (rank(name), name, schema)).collect();
    ranked.sort_by_key(|&(rank, name, _)| (rank, name));
    ranked.truncate(MOST_PARAMETERS);
    ranked.into_iter().map(|(rank, name, schema)| Parameter::new(name, schema, rank != usize::MAX)).collect()
}

impl<'a> Parameter<'a> {
    fn new(name: &'a str, declared: &'a Value, is_required: bool) -> Self {
        let description = declared.get("description").and_then(Value::as_str).unwrap_or_default();
        let declared = without_null(declared);
        let is_list = has_type(declared, "array");
        let mut parameter = Self {
            name,
            name_words: words(name).take(MOST_WORDS).collect(),
            description_words: words(description).take(MOST_WORDS).collect(),
            is_required,
            is_list,
            wants: Wants::Text,
            schema: declared.get("items").filter(|_| is_list).unwrap_or(declared),
        };
        parameter.wants = parameter.guess();
        parameter
    }

    pub fn choices(&self) -> &'a [Value] {
        let choices = list(self.schema, "enum");
        choices.get(..MOST_CHOICES).unwrap_or(choices)
    }

    pub fn has_type(&self, name: &str) -> bool {
        has_type(self.schema, name)
    }

    pub fn is_numeric(&self) -> bool {
        ["number", "integer", "float"].iter().any(|name| self.has_type(name))
    }

    /// False if the schema asks for another layout, or for a time of day that is not there.
    pub fn takes_iso_date(&self, has_time: bool) -> bool {
        let layout = self.description_words.iter().find(|word| is_one_of(word, "yyyy mm dd"));
        layout.is_none_or(|first| first == "yyyy")
            && self.format() != if has_time { "date" } else { "date-time" }
    }

    fn format(&self) -> &str {
        self.schema.get("format").and_then(Value::as_str).unwrap_or_default()
    }

    fn guess(&self) -> Wants {
        let format = self.format();
        let named = |list| has_any(&self.name_words, list);
        let ends_in = |list| self.name_words.last().is_some_and(|last| is_one_of(last, list));
        let opening = self.description_words.get(..OPENING).unwrap_or(&self.description_words);
        let described = |list| has_any(opening, list);
        [
            (Wants::Choice, !self.choices().is_empty()),
            (Wants::Boolean, self.has_type("boolean")),
            (
                Wants::Structure,
                ["object", "dict", "array"].iter().any(|name| has_type(self.schema, name))
                    && !self.is_untyped_list(),
            ),
            (Wants::Id, ends_in("id ids uuid sku")),
            (Wants::Number, self.is_numeric()),
            (
                Wants::Email,
                format == "email" || ends_in("email emails mail") || (named("email") && ends_in("address")),
            ),
            (Wants::Url, format.starts_with("ur") || ends_in("url urls uri link website endpoint")),
            (Wants::Date, format.starts_with("date") || named("date datetime dob birthday deadline")),
            (Wants::Time, format == "time" || ends_in("time")),
            (Wants::Id, ends_in("number no code key token reference ref zip ip version")),
            (
                Wants::Path,
                ends_in("path file filename directory dir folder") || (named("file") && ends_in("name")),
            ),
            (Wants::Place, named("city location origin destination country town place region")),
            (
                Wants::Email,
                named("to cc bcc recipient recipients") && has_any(&self.description_words, "email mail"),
            ),
            (Wants::Date, described("date yyyy")),
            (Wants::Url, described("url")),
            (Wants::Id, described("id identifier")),
            (Wants::Place, described("city")),
        ]
        .into_iter()
        .find_map(|(wants, holds)| holds.then_some(wants))
        .unwrap_or(Wants::Text)
    }

    fn is_untyped_list(&self) -> bool {
        self.is_list && self.has_type("array") && self.schema.get("items").is_none()
    }
}

const MOST_PARAMETERS: usize = 48;
const MOST_CHOICES: usize = 256;
const MOST_WORDS: usize = 32;
/// The words at the start of a description that say what the value is.
const OPENING: usize = 4;

/// Schema generators write an optional value as `anyOf: [T, null]`.
fn without_null(schema: &Value) -> &Value {
    list(schema, "anyOf").iter().find(|option| !has_type(option, "null")).unwrap_or(schema)
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema.get("type").is_some_and(|only| only == name) || list(schema, "type").iter().any(|one| one == name)
}

fn list<'a>(schema: &'a Value, key: &str) -> &'a [Value] {
    schema.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
