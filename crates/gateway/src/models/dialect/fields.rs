//! Reading and changing JSON of which only some members are known, without failing on any shape.

use serde_json::Value;

/// Several members of an object at once. Null counts as absent.
pub(super) fn members<'a, const N: usize>(
    value: &'a mut Value,
    names: [&str; N],
) -> [Option<&'a mut Value>; N] {
    let mut found = [const { None }; N];
    for (key, member) in value.as_object_mut().into_iter().flatten().filter(|(_, member)| !member.is_null()) {
        if let Some((_, place)) = names.iter().zip(&mut found).find(|(name, _)| *name == key) {
            *place = Some(member);
        }
    }
    found
}

/// The items of a list, or a lone value.
pub(super) fn each(value: Option<&mut Value>) -> std::slice::IterMut<'_, Value> {
    match value {
        Some(Value::Array(items)) => items.iter_mut(),
        Some(one) => std::slice::from_mut(one).iter_mut(),
        None => Default::default(),
    }
}

/// A member's text, or none.
pub(super) fn word<'a>(value: &'a Value, name: &str) -> &'a str {
    value.get(name).and_then(Value::as_str).unwrap_or_default()
}

pub(super) fn owned(value: Option<&mut Value>) -> String {
    match value {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => String::new(),
    }
}

pub(super) fn is_set(value: &Value, name: &str) -> bool {
    value.get(name).is_some_and(|member| !member.is_null() && member != false)
}

pub(super) fn set(object: &mut Value, name: &str, value: impl Into<Value>) {
    object.as_object_mut().map(|members| members.insert(name.to_owned(), value.into()));
}

pub(super) fn remove(object: &mut Value, name: &str) -> Option<Value> {
    object.as_object_mut()?.shift_remove(name).filter(|member| !member.is_null())
}

pub(super) fn take_text(value: Option<&mut Value>) -> String {
    if let Some(Value::String(text)) = value { std::mem::take(text) } else { String::new() }
}

pub(super) fn is_text(block: &Value) -> bool {
    block.is_string() || block.get("text").is_some_and(Value::is_string)
}

pub(super) fn text_of(block: &mut Value) -> Option<&mut Value> {
    if block.is_string() { Some(block) } else { block.get_mut("text").filter(|text| text.is_string()) }
}
