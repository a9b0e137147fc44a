//! Personal data in text: identifiers by shape, checksum and label; names and addresses by a tagger.
//!
//! A finding never holds a quote or half an escape, so JSON strings stay valid when it is replaced.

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
mod phone;
mod private_keys;
mod run;
mod tables;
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
    find_under(None, text, wanted)
}

/// Like [`find`], for the value of a JSON member or a CSV cell, with its key as context.
pub fn find_in_field(key: &str, value: &str, wanted: Kinds) -> Vec<Finding> {
    if value.is_empty() || wanted.is_empty() {
        return Vec::new();
    }
    find_under(labels::of_key(key), value, wanted)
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

fn find_under(key: Option<Label>, text: &str, wanted: Kinds) -> Vec<Finding> {
    let fields = match key {
        Some(label) if !text.contains('\n') => vec![Field { label, range: chars::trim(text, 0..text.len()) }],
        _ => tables::labelled_cells(text),
    };
    let source = Source { text, fields };
    let mut found = Vec::new();
    if wanted.contains(Kind::PrivateKey) {
        private_keys::find(&source, &mut found);
    }
    if wanted.contains(Kind::Credential) {
        vendor_tokens::find(text, &mut found);
    }
    if wanted.contains(Kind::Credential) || wanted.contains(Kind::Card) {
        credentials::find(&source, &mut found);
    }
    if wanted.contains(Kind::Email) {
        email::find(text, &mut found);
    }
    if wanted.contains(Kind::IpAddress) {
        ip::find(&source, &mut found);
    }
    if wanted.contains(Kind::BirthDate) {
        dates::find(&source, &mut found);
    }
    if numbers::KINDS.iter().any(|&kind| wanted.contains(kind)) {
        numbers::find(&source, wanted, &mut found);
    }
    found.retain(|finding| wanted.contains(finding.kind));
    without_overlaps(found)
}

/// Joins findings that overlap under the kind of the first, so that no part of either is left bare.
fn without_overlaps(mut found: Vec<Finding>) -> Vec<Finding> {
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
