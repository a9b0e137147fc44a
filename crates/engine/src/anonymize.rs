//! Replacing the personal data in events with invented values of the same kinds, so that they can be shared.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde_json::Value;

use crate::Policy;
use crate::content::walk::{self, LeafKind};
use crate::gates::mask::{self, Masker};
use crate::gates::placeholder;
use crate::policy::{Clearance, Subject};

/// A shorter value is replaced only where it was found, or is a whole text: it would turn up by chance.
const MIN_SOUGHT_BYTES: usize = 4;

/// The personal values of some events. Each has one stand-in wherever it occurs, so that what the events say of
/// one another still holds.
pub struct Anonymizer<'a> {
    policy: &'a Policy,
    /// By the value in lower case: its type, and its number among those of that type.
    found: BTreeMap<String, (String, usize)>,
    counts: HashMap<String, usize>,
}

impl<'a> Anonymizer<'a> {
    /// The policy adds its own types, and the levels of its tools' fields.
    pub fn new(policy: &'a Policy) -> Self {
        Self { policy, found: BTreeMap::new(), counts: HashMap::new() }
    }

    /// Notes a value that is known to be personal, such as a principal's id.
    pub fn add(&mut self, label: &str, value: &str) {
        if !value.trim().is_empty() && placeholder::find(value).is_empty() {
            self.found.entry(value.to_ascii_lowercase()).or_insert_with(|| {
                let count = self.counts.entry(label.to_owned()).or_default();
                *count += 1;
                (label.to_owned(), *count)
            });
        }
    }

    /// Notes what the detector finds in `value`, and whom the arguments of `tool` name as their subject.
    pub fn read(&mut self, value: &Value, arguments_of: Option<&str>) {
        self.read_as("", value);
        let plan = arguments_of.and_then(|tool| self.policy.plan(tool));
        if let Some(Subject::Argument(path)) = plan.as_ref().and_then(|plan| plan.tool.subject.as_ref()) {
            walk::read(value, |leaf| {
                if leaf.kind != LeafKind::Key && path.contains(leaf.path) {
                    self.add("subject", leaf.text);
                }
            });
        }
    }

    /// Notes all that a role with no clearance may not see in a result of `tool`.
    pub fn read_result(&mut self, tool: &str, content: &Value) {
        self.read_as("", content);
        self.read_as(tool, content);
    }

    /// `value`, with a stand-in for each value that was noted.
    pub fn replace(&self, value: &Value) -> Value {
        let replaced = walk::rewrite(value, &mut |leaf| {
            let text = leaf.text.to_ascii_lowercase();
            match (leaf.kind, self.found.get(&text)) {
                (LeafKind::Truth, _) | (LeafKind::Number, None) => Vec::new(),
                (LeafKind::Number, Some((_, number))) => vec![(0..text.len(), (7000 + number).to_string())],
                (LeafKind::Text, Some(known)) => vec![(0..text.len(), self.stand_in(&text, known))],
                // A key is a name in the tool's schema, unless the detector itself takes it for somebody's.
                (LeafKind::Key, _)
                    if !text.contains(|c: char| c == '@' || c == ' ' || c.is_ascii_digit()) =>
                {
                    Vec::new()
                }
                _ => mask::merged(self.mentions(&text)),
            }
        });
        replaced.unwrap_or_else(|| value.clone())
    }

    fn read_as(&mut self, tool: &str, value: &Value) {
        let policy = self.policy;
        let plan =
            policy.plan(tool).filter(|_| !tool.is_empty()).unwrap_or_else(|| policy.default_plan(tool));
        let masker = Masker::new(&plan.tool, Clearance::default(), &policy.written.privacy.types, &[value]);
        walk::read(value, |leaf| {
            for (range, label) in masker.masks(leaf).into_iter().filter(|_| leaf.kind != LeafKind::Truth) {
                let text = leaf.text.get(range).unwrap_or_default();
                // A field's value that rules speak of, such as a status, is nobody's own.
                if tool.is_empty() || !policy.written.spells_out(text) {
                    self.add(&label, text);
                }
            }
        });
    }

    /// An address keeps a domain that the policy speaks of.
    fn stand_in(&self, value: &str, (label, number): &(String, usize)) -> String {
        match value.rsplit_once('@').filter(|(_, domain)| self.policy.written.spells_out(domain)) {
            Some((_, domain)) => format!("person{number}@{domain}"),
            None => invented(label, *number),
        }
    }

    fn mentions(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let mut found = Vec::new();
        for (value, known @ (label, _)) in &self.found {
            let is_sought = value.len() >= MIN_SOUGHT_BYTES
                || matches!(&**label, "name" | "subject" | "principal")
                    && !value.starts_with(|c: char| c.is_ascii_digit());
            for (start, _) in text.match_indices(value.as_str()).filter(|_| is_sought) {
                let end = start + value.len();
                let (before, after) =
                    (text.get(..start).unwrap_or_default(), text.get(end..).unwrap_or_default());
                if !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric) {
                    found.push((start..end, self.stand_in(value, known)));
                }
            }
        }
        found
    }
}

/// An invented value that the detector takes for the same type, from ranges that are set aside for examples
/// where there are any.
fn invented(label: &str, number: usize) -> String {
    const FIRST: [&str; 7] = ["Alex", "Robin", "Maria", "Daniel", "Laura", "Peter", "Nina"];
    const LAST: [&str; 5] = ["Doe", "Roe", "Smith", "Miller", "Brown"];
    let nth = |names: &[&'static str]| names.get((number - 1) % names.len()).copied().unwrap_or_default();
    match label {
        _ if label.contains("mail") => format!("person{number}@mail.example"),
        _ if label.contains("name") && number <= FIRST.len() * LAST.len() => {
            format!("{} {}", nth(&FIRST), nth(&LAST))
        }
        "phone" => format!("+1 202 555 {:04}", 100 + number),
        "address" => format!("{number} Example Street"),
        "ip_address" => format!("203.0.113.{}", number % 255),
        "birth_date" => format!("{}-01-01", 1950 + number % 50),
        "national_id" => format!("219-09-{:04}", 9000 + number % 1000),
        "bank_account" => format!("{:010}", 12_345_000 + number),
        "card" => {
            let body = format!("400000000{number:06}");
            let weighed = |(place, digit): (usize, u8)| {
                let value = usize::from(digit - b'0') * (2 - place % 2);
                value / 10 + value % 10
            };
            format!("{body}{}", (10 - body.bytes().rev().enumerate().map(weighed).sum::<usize>() % 10) % 10)
        }
        "iban" => {
            let account = 100_000_000_000_000_000 + number as u128;
            format!("DE{:02}{account}", 98 - (account * 1_000_000 + 131_400) % 97)
        }
        "principal" => format!("user-{number}"),
        _ => format!("{}-{number}", label.replace(|c: char| !c.is_alphanumeric(), "-")),
    }
}
