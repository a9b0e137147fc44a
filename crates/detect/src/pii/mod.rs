//! Personal data in text: identifiers by shape, checksum and label; names and addresses by a tagger.
//!
//! A finding never holds a quote or half an escape, so JSON strings stay valid when it is replaced.

mod assignments;
mod chars;
mod checksums;
mod credentials;
mod dates;
mod email;
mod ip;
mod kind;
mod labels;
mod national;
mod numbers;
mod people;
mod phone;
mod private_keys;
mod run;
mod tables;
#[doc(hidden)] // Public for the trainer, which gets its features from here.
pub mod tagger;
mod vendor_tokens;

use std::ops::Range;

pub use kind::{Kind, Kinds};
use labels::Label;

/// One piece of personal data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// What it is.
    pub kind: Kind,
    /// Where it is, in bytes.
    pub range: Range<usize>,
}

/// Finds the `wanted` kinds in any text. The findings are sorted and do not overlap.
pub fn find(text: &str, wanted: Kinds) -> Vec<Finding> {
    find_in_field("", text, wanted)
}

/// Like [`find`], for the value of a JSON member or a CSV cell, with its key as context.
pub fn find_in_field(key: &str, value: &str, wanted: Kinds) -> Vec<Finding> {
    if value.is_empty() || wanted.is_empty() {
        return Vec::new();
    }
    let fields = match labels::of_key(key) {
        Some(label) if !value.contains('\n') || (label == Label::Address && value.len() < 200) => {
            vec![Field { label, range: chars::trim(value, 0..value.len()) }]
        }
        _ => tables::labelled_cells(value),
    };
    let source = Source { text: value, fields };
    let mut found = identifiers(&source, wanted);
    if wanted.contains(Kind::Name) || wanted.contains(Kind::Address) {
        people::find_labelled(&source, &mut found);
        found = without_overlaps(found, wanted);
        found.extend(people::tag_field(key, value, &found));
    }
    without_overlaps(found, wanted)
}

/// A text, with the labels that its key or its column headers give to parts of it.
struct Source<'a> {
    text: &'a str,
    /// Sorted and disjoint.
    fields: Vec<Field>,
}

/// A value whose meaning is given outside it.
struct Field {
    label: Label,
    range: Range<usize>,
}

impl Source<'_> {
    /// The label of the field whose value opens at `at`, give or take a prefix such as `#` or `+`.
    fn field_label(&self, at: usize) -> Option<Label> {
        let field = self.fields.get(self.fields.partition_point(|field| field.range.end <= at))?;
        (field.range.start..field.range.start + 5).contains(&at).then_some(field.label)
    }
}

fn identifiers(source: &Source, wanted: Kinds) -> Vec<Finding> {
    let text = source.text;
    let mut found = Vec::new();
    if wanted.contains(Kind::PrivateKey) {
        private_keys::find(source, &mut found);
    }
    if wanted.contains(Kind::Credential) {
        vendor_tokens::find(text, &mut found);
    }
    if wanted.contains(Kind::Credential) || wanted.contains(Kind::Card) {
        credentials::find(source, &mut found);
    }
    if wanted.contains(Kind::Email) {
        email::find(text, &mut found);
    }
    if wanted.contains(Kind::IpAddress) {
        ip::find(source, &mut found);
    }
    if wanted.contains(Kind::BirthDate) {
        dates::find(source, &mut found);
    }
    if numbers::KINDS.iter().any(|&kind| wanted.contains(kind)) {
        numbers::find(source, wanted, &mut found);
    }
    found
}

/// Sorts the wanted findings. Those that overlap join under the kind of the first, so that no part is left bare.
fn without_overlaps(mut found: Vec<Finding>, wanted: Kinds) -> Vec<Finding> {
    found.retain(|finding| wanted.contains(finding.kind));
    found.sort_by_key(|finding| finding.range.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    found
}
