//! Invented values in place of personal ones, for events that are to be shared and judged again.

use std::collections::HashMap;

use serde_json::Value;

use super::{Concealer, Source};
use crate::content::walk::{self, Edit, LeafKind};
use crate::gates::mask;
use crate::gates::restricted::compact;
use crate::policy::Subject;
use crate::{Policy, json};

/// Each personal value has one stand-in wherever it occurs, so that what events say of one another still holds. Let
/// it [`learn`](Self::learn) all of them before replacing any.
pub struct StandIns {
    concealer: Concealer,
    /// By the letters and digits of the real value.
    given: HashMap<String, String>,
    counts: HashMap<String, usize>,
}

impl StandIns {
    /// The policy adds its own types, and the levels of its tools' fields.
    pub fn new(policy: &Policy) -> Self {
        Self {
            concealer: Concealer::new(policy, &[], [0; 32]),
            given: HashMap::new(),
            counts: HashMap::new(),
        }
    }

    /// Notes values that name a person, such as a principal's id.
    pub fn add(&mut self, label: &str, value: &Value) {
        for text in json::scalars(value) {
            self.concealer.known.add(text, if text.contains('@') { "email" } else { label }, 1);
        }
    }

    /// Notes the personal values in `value`, and whom a call names as its subject.
    pub fn learn(&mut self, source: Source<'_>, value: &Value) {
        self.concealer.learn(source, value);
        let Source::Arguments(tool) = source else { return };
        let plan = self.concealer.policy.plan(tool);
        if let Some(Subject::Argument(path)) = plan.as_ref().and_then(|plan| plan.tool.subject.as_ref()) {
            walk::read(value, |leaf| {
                if leaf.kind != LeafKind::Key && path.contains(leaf.path) {
                    self.add("subject", &leaf.text.into());
                }
            });
        }
    }

    /// `value`, with a stand-in for each personal value. A number stays a number.
    pub fn replace(&mut self, source: Source<'_>, value: &Value) -> Value {
        let Self { concealer, given, counts } = self;
        let written = &concealer.policy.written;
        let replaced = concealer.rewrite(source, value, &mut |leaf, mut masks| {
            // A key is a name in the tool's schema, unless the detector takes it for somebody's.
            if leaf.kind == LeafKind::Truth || leaf.kind == LeafKind::Key && masks.is_empty() {
                return Vec::new();
            }
            let known = concealer.known.find(leaf.text);
            // A field's value that rules speak of, such as a status, is nobody's own.
            if known.is_empty() && written.spells_out(leaf.text) {
                return Vec::new();
            }
            masks.splice(0..0, known);
            masks
                .iter_mut()
                .filter(|_| leaf.kind == LeafKind::Number)
                .for_each(|(range, _)| *range = 0..leaf.text.len());
            let mut edits: Vec<Edit> = mask::merged(masks);
            for (range, label) in &mut edits {
                let real = leaf.text.get(range.clone()).unwrap_or_default();
                let is_plain = label.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
                let kind =
                    if is_plain && concealer.known.find(label).is_empty() { &**label } else { "value" };
                let stand_in = given.entry(compact(real)).or_insert_with(|| {
                    let is_number =
                        real.parse::<serde_json::Number>().is_ok() && !matches!(kind, "card" | "phone");
                    let kind = if is_number { "number" } else { kind };
                    let count = counts.entry(kind.to_owned()).or_default();
                    *count += 1;
                    // An address keeps a domain that the policy speaks of.
                    match real.rsplit_once('@').filter(|(_, domain)| written.spells_out(domain)) {
                        Some((_, domain)) => format!("person{count}@{domain}"),
                        None => invented(kind, *count),
                    }
                });
                *label = match leaf.kind {
                    LeafKind::Number => stand_in
                        .chars()
                        .filter(char::is_ascii_digit)
                        .collect::<String>()
                        .parse::<u128>()
                        .unwrap_or(1)
                        .to_string(),
                    _ => stand_in.clone(),
                };
            }
            edits
        });
        replaced.unwrap_or_else(|| value.clone())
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
        "number" => (7000 + number).to_string(),
        _ => format!("{}-{number}", label.replace('_', "-")),
    }
}
