//! JSON that every reader reads alike: no repeated keys, bounded depth, numbers as they were written.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, map::Entry};

use crate::decimal;

/// A JSON object.
pub type Object = Map<String, Value>;

/// How deep arrays and objects may nest.
pub const MAX_DEPTH: usize = 100;

/// How many values a document may hold. Each takes a hundred bytes or more, however briefly it is written.
const MAX_VALUES: usize = 4_000_000;

/// `serde_json` reads an object with such a key as something else, where a tool would see an object.
const RESERVED_PREFIX: &str = "$serde_json::private::";

/// Parses one JSON document.
///
/// # Errors
/// If it is not JSON, repeats a key in any object, nests deeper than [`MAX_DEPTH`], or has over 4 million values.
pub fn parse(bytes: &[u8]) -> Result<Value, serde_json::Error> {
    read(bytes, Strict { depth: 0 })
}

/// Parses one JSON document with `seed`. Its text is checked once, rather than string by string.
pub(crate) fn read<'a, S: DeserializeSeed<'a>>(
    bytes: &'a [u8],
    seed: S,
) -> Result<S::Value, serde_json::Error> {
    if bytes.len() > MAX_VALUES && count_values(bytes) > MAX_VALUES {
        return Err(de::Error::custom(format!(
            "it holds more than {} million values",
            MAX_VALUES / 1_000_000
        )));
    }
    let mut reader = serde_json::Deserializer::from_str(str::from_utf8(bytes).map_err(de::Error::custom)?);
    let value = seed.deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

/// Roughly, and without building any: the commas and opening brackets outside strings.
fn count_values(mut rest: &[u8]) -> usize {
    let (mut count, mut is_in_string) = (0, false);
    while let Some((byte, after)) = rest.split_first() {
        is_in_string ^= *byte == b'"';
        count += usize::from(!is_in_string && matches!(byte, b',' | b'[' | b'{'));
        rest = after.get(usize::from(*byte == b'\\')..).unwrap_or_default();
        if is_in_string {
            rest = memchr::memchr2(b'"', b'\\', rest).and_then(|next| rest.get(next..)).unwrap_or_default();
        }
    }
    count
}

/// Holds a value that was built in memory to the rules of [`parse`].
pub(crate) fn check(value: &Value, depth: usize) -> Result<(), String> {
    match value {
        Value::Array(items) => items.iter().try_for_each(|item| check(item, deeper(depth)?)),
        Value::Object(members) => check_object(members, depth),
        _ => Ok(()),
    }
}

pub(crate) fn check_object(members: &Object, depth: usize) -> Result<(), String> {
    members.iter().try_for_each(|(key, value)| {
        if key.starts_with(RESERVED_PREFIX) { Err(reserved(key)) } else { check(value, deeper(depth)?) }
    })
}

/// Spells `value` for a digest, so that neither the order of keys nor the spelling of a number matters.
pub fn spell(bytes: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null => spell_text(bytes, b'0', ""),
        Value::Bool(truth) => spell_text(bytes, if *truth { b't' } else { b'f' }, ""),
        Value::String(text) => spell_text(bytes, b's', text),
        Value::Number(number) => match decimal::scientific(number.as_str()) {
            Some(exact) => spell_text(bytes, b'n', &exact),
            None => spell_text(bytes, b'N', number.as_str()),
        },
        Value::Array(items) => {
            bytes.push(b'[');
            items.iter().for_each(|item| spell(bytes, item));
            bytes.push(b']');
        }
        Value::Object(members) => {
            let mut sorted: Vec<_> = members.iter().collect();
            sorted.sort_unstable_by_key(|(key, _)| *key);
            bytes.push(b'{');
            for (key, value) in sorted {
                spell_text(bytes, b'k', key);
                spell(bytes, value);
            }
            bytes.push(b'}');
        }
    }
}

pub(crate) fn spell_text(bytes: &mut Vec<u8>, tag: u8, text: &str) {
    bytes.push(tag);
    bytes.extend_from_slice(&(text.len() as u64).to_le_bytes());
    bytes.extend_from_slice(text.as_bytes());
}

/// The text of a string or number.
pub(crate) fn scalar_text(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.as_str()),
        _ => None,
    }
}

/// Every string and number in `value`, at any depth.
pub fn scalars(value: &Value) -> Vec<&str> {
    let mut found = Vec::new();
    visit_texts(value, false, &mut |text| found.push(text));
    found
}

/// Every string, number and key in `value`, at any depth.
pub(crate) fn texts(value: &Value) -> Vec<&str> {
    let mut found = Vec::new();
    visit_texts(value, true, &mut |text| found.push(text));
    found
}

/// Roughly how many bytes `value` takes as text.
pub(crate) fn size(value: &Value) -> usize {
    match value {
        Value::Array(items) => 2 + items.iter().map(size).sum::<usize>(),
        Value::Object(members) => {
            2 + members.iter().map(|(key, member)| key.len() + size(member)).sum::<usize>()
        }
        scalar => 4 + scalar_text(scalar).map_or(0, str::len),
    }
}

/// `text`, cut short for a message.
pub(crate) fn excerpt(text: &str) -> Cow<'_, str> {
    excerpt_of(text, 120)
}

pub(crate) fn excerpt_of(text: &str, characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", text.get(..end).unwrap_or_default()).into(),
        None => text.into(),
    }
}

pub(crate) fn repeated<E: de::Error>(key: &str) -> E {
    E::custom(format!("the key `{}` is repeated", excerpt(key)))
}

fn visit_texts<'a>(value: &'a Value, with_keys: bool, visit: &mut impl FnMut(&'a str)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| visit_texts(item, with_keys, visit)),
        Value::Object(members) => {
            for (key, member) in members {
                if with_keys {
                    visit(key);
                }
                visit_texts(member, with_keys, visit);
            }
        }
        scalar => scalar_text(scalar).into_iter().for_each(visit),
    }
}

fn deeper(depth: usize) -> Result<usize, String> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(format!("nested deeper than {MAX_DEPTH} levels")) }
}

fn reserved(key: &str) -> String {
    format!("the key `{}` is reserved", excerpt(key))
}

/// Reads a value that stands at this depth by the rules of [`parse`].
#[derive(Clone, Copy)]
pub(crate) struct Strict {
    pub(crate) depth: usize,
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = Self { depth: deeper(self.depth).map_err(de::Error::custom)? };
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        // Growing costs as much as parsing a member. Deeper objects may be many, and stay small.
        let mut members = Map::with_capacity(if self.depth == 1 { 7 } else { 0 });
        while let Some(key) = access.next_key::<String>()? {
            if key.starts_with(RESERVED_PREFIX) {
                return access.next_value_seed(Digits).map_err(|_| de::Error::custom(reserved(&key)));
            }
            let inner = Self { depth: deeper(self.depth).map_err(de::Error::custom)? };
            match members.entry(key) {
                Entry::Vacant(slot) => slot.insert(access.next_value_seed(inner)?),
                Entry::Occupied(first) => return Err(repeated(first.key())),
            };
        }
        Ok(Value::Object(members))
    }
}

/// The reader passes a number on as a map with a reserved key. Only then is the value an owned string: real
/// strings are lent.
struct Digits;

impl<'de> DeserializeSeed<'de> for Digits {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for Digits {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a number")
    }

    fn visit_str<E: de::Error>(self, _: &str) -> Result<Value, E> {
        Err(E::custom("a string"))
    }

    fn visit_string<E: de::Error>(self, digits: String) -> Result<Value, E> {
        digits.parse().map(Value::Number).map_err(E::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_stay_as_written() {
        let text = "[0.10,-7,100.000000000000000001,123456789012345678901234567890]";
        assert_eq!(parse(text.as_bytes()).unwrap().to_string(), text);
    }

    #[test]
    fn what_readers_disagree_on_is_refused() {
        let error = |text: &str| parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error(r#"[{"a":{"b":1,"\u0062":2}}]"#).contains("`b` is repeated"));
        assert!(error(r#"{"$serde_json::private::Number":"5"}"#).contains("reserved"));
        assert!(error(r#"{"a":1,"$serde_json::private::Number":5}"#).contains("reserved"));
        assert!(error(&"[".repeat(5000)).contains("deeper than 100"));
    }
}
