//! The narrowest condition that some calls all meet, short of listing them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use toolbooth::Policy;
use toolbooth::scan::{Channel, Only, Scan};

use crate::logic::decimal;

/// More values than this are no longer a short list.
const MAX_LISTED: usize = 5;
const MAX_DEPTH: usize = 4;

/// The condition in CEL, and the arguments that it leaves free. It names no personal value.
pub(super) fn condition(policy: &Policy, calls: &[&Value]) -> (String, Vec<String>) {
    let mut writer = Writer { policy, unconstrained: Vec::new() };
    let condition = writer.of("arguments", "", calls, 0).unwrap_or_else(|| "true".to_owned());
    (condition, writer.unconstrained)
}

/// A text in CEL.
pub(super) fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '\'' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("'{}'", text.chars().map(escape).collect::<String>())
}

struct Writer<'a> {
    policy: &'a Policy,
    unconstrained: Vec<String>,
}

impl Writer<'_> {
    /// `place` is the CEL for the value, and `name` its path among the arguments.
    fn of(&mut self, place: &str, name: &str, values: &[&Value], depth: usize) -> Option<String> {
        let all = |test: fn(&Value) -> bool| values.iter().all(|value| test(value));
        let condition = if depth > MAX_DEPTH {
            None
        } else if all(Value::is_object) {
            return Some(self.of_objects(place, name, values, depth));
        } else if all(Value::is_array) {
            let items: Vec<&Value> = values.iter().filter_map(|list| list.as_array()).flatten().collect();
            let longest =
                values.iter().filter_map(|list| list.as_array()).map(Vec::len).max().unwrap_or_default();
            let item = format!("item{depth}");
            let each = (!items.is_empty()).then(|| self.of(&item, name, &items, depth + 1)).flatten();
            let each = each.map(|each| format!(" && {place}.all({item}, {each})")).unwrap_or_default();
            return Some(format!("size({place}) <= {longest}{each}"));
        } else if crate::is_identifier(name.rsplit('.').next().unwrap_or(name)) {
            None
        } else if all(Value::is_boolean) {
            values
                .first()
                .filter(|first| values.iter().all(|value| value == *first))
                .map(|only| format!("{place} == {only}"))
        } else if all(Value::is_number) {
            let exact = || values.iter().filter_map(|value| decimal(value));
            let bounds = exact().min().zip(exact().max());
            bounds.map(|(low, high)| {
                format!("{place} >= {} && {place} <= {}", low.to_plain_string(), high.to_plain_string())
            })
        } else {
            let texts = values.iter().map(|value| value.as_str()).collect::<Option<Vec<_>>>();
            texts.and_then(|texts| self.of_texts(place, &texts))
        };
        self.unconstrained.extend(condition.is_none().then(|| name.to_owned()));
        condition
    }

    /// An argument that no reviewer saw could mean anything, so none may be added.
    fn of_objects(&mut self, place: &str, name: &str, objects: &[&Value], depth: usize) -> String {
        let mut members = BTreeMap::<&str, Vec<&Value>>::new();
        for (key, value) in objects.iter().filter_map(|object| object.as_object()).flatten() {
            members.entry(key).or_default().push(value);
        }
        let mut parts = Vec::new();
        for (key, values) in &members {
            let is_plain = key.starts_with(|c: char| c.is_ascii_alphabetic())
                && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && !["in", "true", "false", "null"].contains(key);
            let inner = if is_plain { format!("{place}.{key}") } else { format!("{place}[{}]", quoted(key)) };
            let path = if name.is_empty() { (*key).to_owned() } else { format!("{name}.{key}") };
            let is_optional = values.len() < objects.len();
            parts.extend(self.of(&inner, &path, values, depth + 1).map(|test| {
                if is_optional { format!("(!({} in {place}) || {test})", quoted(key)) } else { test }
            }));
        }
        parts.push(format!("{place}.all(name, name in {})", list(members.keys().copied())));
        parts.join(" && ")
    }

    fn of_texts(&self, place: &str, texts: &[&str]) -> Option<String> {
        // A value that came only once says nothing of the next.
        let few = |part: &dyn Fn(&str) -> Option<String>| {
            let distinct = texts.iter().map(|text| part(text)).collect::<Option<BTreeSet<_>>>()?;
            (distinct.len() <= MAX_LISTED && distinct.len() * 2 <= texts.len()).then_some(distinct)
        };
        let is_host = |host: &&str| {
            host.contains('.') && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
        };
        let is_personal = |text: &str| {
            Scan::of(text, Channel::User, Some(Only::Pii), Some(self.policy))
                .map_or(true, |scan| !scan.pii.is_empty())
        };
        let as_written = |text: &str| (text.len() <= 80 && !is_personal(text)).then(|| text.to_owned());
        let domain = |text: &str| {
            let (mailbox, domain) = text.split_once('@')?;
            Some(domain)
                .filter(is_host)
                .filter(|_| !mailbox.contains([' ', ',', ';', '<']))
                .map(|domain| domain.replace('.', "[.]"))
        };
        let host = |text: &str| {
            text.split_once("://")?
                .1
                .split(['/', '?', '#', ':'])
                .next()
                .filter(is_host)
                .map(str::to_lowercase)
        };
        if let Some(domains) = few(&domain) {
            let pattern = format!("^[^@ ,;<]+@({})$", domains.into_iter().collect::<Vec<_>>().join("|"));
            Some(format!("{place}.matches({})", quoted(&pattern)))
        } else if let Some(listed) = few(&as_written) {
            Some(format!("{place} in {}", list(listed.iter().map(String::as_str))))
        } else if let Some(hosts) = few(&host) {
            Some(format!("url_host({place}) in {}", list(hosts.iter().map(String::as_str))))
        } else {
            folder(texts).map(|folder| format!("path_within({place}, {})", quoted(folder)))
        }
    }
}

fn list<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    format!("[{}]", texts.map(quoted).collect::<Vec<_>>().join(", "))
}

/// The deepest folder, short of the root, that holds all these absolute paths.
fn folder<'a>(paths: &[&'a str]) -> Option<&'a str> {
    let first = paths.first().filter(|first| first.starts_with('/'))?;
    let ancestors = first.rmatch_indices('/').filter(|(at, _)| *at > 0).filter_map(|(at, _)| first.get(..at));
    ancestors.into_iter().find(|folder| {
        paths.iter().all(|path| path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/')))
    })
}
