//! Finding what must be masked in a result: fields, and detected values, above the role's clearance.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;
use toolbooth_detect::pii::{self, Kind, Kinds};

use super::placeholder;
use crate::Level;
use crate::content::labelled;
use crate::content::table::Table;
use crate::content::walk::{self, Leaf, LeafKind};
use crate::policy::{Clearance, OwnType, Tool};

/// A range to mask, and what to call it.
pub(crate) type Mask = (Range<usize>, String);

/// The types of personal data to look for.
pub(crate) struct Detector<'a> {
    kinds: Kinds,
    own_types: Vec<&'a OwnType>,
}

impl<'a> Detector<'a> {
    pub(crate) fn new(own_types: &'a [OwnType], is_wanted: impl Fn(&str, Level) -> bool) -> Self {
        Self {
            kinds: Kind::ALL.into_iter().filter(|&kind| is_wanted(kind.name(), level_of(kind))).collect(),
            own_types: own_types.iter().filter(|own| is_wanted(&own.name, own.level)).collect(),
        }
    }

    /// `key` is the name of the field that holds the text, if any.
    pub(crate) fn find(&self, key: Option<&str>, text: &str) -> Vec<Mask> {
        let built_in = match key {
            _ if self.kinds.is_empty() => Vec::new(),
            Some(key) => pii::find_in_field(key, text, self.kinds),
            None => pii::find(text, self.kinds),
        };
        let own = self
            .own_types
            .iter()
            .flat_map(|own| own.regex.find_iter(text).map(|found| (found.range(), own.name.clone())));
        let built_in = built_in.into_iter().map(|finding| (finding.range, finding.kind.name().to_owned()));
        let mut found: Vec<Mask> = own.filter(|(range, _)| !range.is_empty()).chain(built_in).collect();
        if !found.is_empty() {
            let placeholders = placeholder::find(text);
            found.retain(|(range, _)| {
                let nearest = placeholders.get(placeholders.partition_point(|known| known.end < range.end));
                nearest.is_none_or(|known| known.start > range.start)
            });
        }
        merged(found)
    }
}

pub(crate) struct Masker<'a> {
    tool: &'a Tool,
    clearance: Clearance,
    detector: Detector<'a>,
    hides_fields: bool,
    /// In a table that comes as lists, the places at which a header names a hidden field.
    hidden_columns: HashMap<usize, String>,
}

impl<'a> Masker<'a> {
    pub(crate) fn new(
        tool: &'a Tool,
        clearance: Clearance,
        own_types: &'a [OwnType],
        parts: &[&Value],
    ) -> Self {
        let detector = Detector::new(own_types, |name, level| match &tool.file.mask {
            Some(names) => names.iter().any(|masked| masked.eq_ignore_ascii_case(name)),
            None => !clearance.allows(level),
        });
        let hides_fields = tool.file.fields.values().any(|level| !clearance.allows(*level));
        let masker = Self { tool, clearance, detector, hides_fields, hidden_columns: HashMap::new() };
        let mut hidden_columns = HashMap::new();
        for part in parts.iter().filter(|_| hides_fields) {
            walk::read(part, |leaf| {
                let column =
                    leaf.index.filter(|_| leaf.text.len() <= 64 && masker.is_hidden_field(leaf.text));
                hidden_columns.extend(column.map(|column| (column, leaf.text.to_owned())));
            });
        }
        Self { hidden_columns, ..masker }
    }

    /// In order, and without overlaps.
    pub(crate) fn masks(&self, leaf: Leaf<'_>) -> Vec<Mask> {
        let key = leaf.path.last().map(String::as_str);
        if leaf.kind == LeafKind::Key {
            return self.detector.find(None, leaf.text);
        } else if leaf.text.is_empty() {
            return Vec::new();
        } else if self.is_hidden(leaf.path.iter().map(String::as_str)) {
            return self.whole(key, 0..leaf.text.len(), leaf.text).into_iter().collect();
        }
        let column = leaf.index.filter(|_| leaf.is_in_row).and_then(|index| self.hidden_columns.get(&index));
        if let Some(name) = column.filter(|name| *name != leaf.text) {
            return self.whole(Some(name), 0..leaf.text.len(), leaf.text).into_iter().collect();
        }
        let mut masks = self.detector.find(key, leaf.text);
        if leaf.kind != LeafKind::Text {
            masks.truncate(1);
            masks.iter_mut().for_each(|(range, _)| *range = 0..leaf.text.len());
        } else {
            masks.extend(self.cells(leaf.text));
            masks.extend(self.labelled(leaf.text));
        }
        merged(masks)
    }

    fn is_hidden<'k>(&self, keys: impl Iterator<Item = &'k str>) -> bool {
        let mut levels = keys.filter_map(|key| self.tool.field_level(key)).peekable();
        match levels.peek() {
            None => !self.clearance.allows(self.tool.file.access_level),
            Some(_) => levels.any(|level| !self.clearance.allows(level)),
        }
    }

    fn whole(&self, key: Option<&str>, range: Range<usize>, text: &str) -> Option<Mask> {
        let is_masked = placeholder::find(text).first() == Some(&(0..text.len()));
        (!text.is_empty() && !is_masked).then(|| (range, key.unwrap_or("value").to_lowercase()))
    }

    fn cells(&self, text: &str) -> Vec<Mask> {
        let has_fields = !self.tool.file.fields.is_empty();
        let declared =
            has_fields.then(|| Table::find(text, &|name| self.tool.field_level(name).is_some())).flatten();
        let further_down =
            || self.hides_fields.then(|| Table::anywhere(text, &|name| self.is_hidden_field(name)))?;
        let Some(table) = declared.or_else(further_down).or_else(|| Table::regular(text)) else {
            return Vec::new();
        };
        let names = table.names();
        let hidden: Vec<bool> = names.iter().map(|&name| self.is_hidden([name].into_iter())).collect();
        let mut masks = Vec::new();
        for row in &table.rows {
            // In a ragged row a hidden value may have slid into any column.
            let hides_all = row.len() != names.len() && hidden.contains(&true);
            for (column, cell) in row.iter().enumerate() {
                let (range, content) = table.content(cell.clone());
                let name = names.get(column).copied();
                if !content.contains(char::is_alphanumeric) {
                    continue;
                } else if hides_all || hidden.get(column) == Some(&true) {
                    masks.extend(self.whole(name, range, content));
                } else {
                    let shift =
                        |(found, label): Mask| (range.start + found.start..range.start + found.end, label);
                    masks.extend(self.detector.find(name, content).into_iter().map(shift));
                }
            }
        }
        masks
    }

    fn labelled(&self, text: &str) -> Vec<Mask> {
        let values = if self.hides_fields {
            labelled::values(text, &|name| self.is_hidden_field(name))
        } else {
            Vec::new()
        };
        let mask =
            |(range, name): (Range<usize>, &str)| self.whole(Some(name), range.clone(), text.get(range)?);
        values.into_iter().filter_map(mask).collect()
    }

    fn is_hidden_field(&self, name: &str) -> bool {
        self.tool.field_level(name).is_some_and(|level| !self.clearance.allows(level))
    }
}

pub(crate) fn level_of(kind: Kind) -> Level {
    match kind {
        Kind::Card | Kind::NationalId | Kind::Credential | Kind::PrivateKey => Level::Sensitive,
        Kind::Email
        | Kind::Phone
        | Kind::Iban
        | Kind::BankAccount
        | Kind::IpAddress
        | Kind::BirthDate
        | Kind::Name
        | Kind::Address => Level::Pii,
    }
}

/// Sorts the ranges and joins those that overlap, under the first one's label.
pub(crate) fn merged<T>(mut ranges: Vec<(Range<usize>, T)>) -> Vec<(Range<usize>, T)> {
    ranges.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    ranges.dedup_by(|(next, _), (kept, _)| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    ranges
}
