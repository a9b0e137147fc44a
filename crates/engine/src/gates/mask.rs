//! Finding what must be masked in a result: fields, and detected values, above the role's clearance.

use std::ops::Range;

use toolbooth_detect::pii::{self, Kind, Kinds};

use super::placeholder;
use crate::Level;
use crate::content::table::Table;
use crate::content::walk::{Leaf, LeafKind};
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
}

impl<'a> Masker<'a> {
    pub(crate) fn new(tool: &'a Tool, clearance: Clearance, own_types: &'a [OwnType]) -> Self {
        let detector = Detector::new(own_types, |name, level| match &tool.file.mask {
            Some(names) => names.iter().any(|masked| masked.eq_ignore_ascii_case(name)),
            None => !clearance.allows(level),
        });
        Self { tool, clearance, detector }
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
        let mut masks = self.detector.find(key, leaf.text);
        if leaf.kind != LeafKind::Text {
            masks.truncate(1);
            masks.iter_mut().for_each(|(range, _)| *range = 0..leaf.text.len());
        } else {
            masks.extend(self.cells(leaf.text));
            masks.extend(self.labelled_lines(leaf.text));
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
        let Some(table) = declared.or_else(|| Table::regular(text)) else { return Vec::new() };
        let names = table.names();
        let hidden: Vec<bool> = names.iter().map(|&name| self.is_hidden([name].into_iter())).collect();
        let mut masks = Vec::new();
        for row in &table.rows {
            // In a ragged row a hidden value may have slid into any column.
            let hides_all = row.len() != names.len() && hidden.contains(&true);
            for (column, cell) in row.iter().enumerate() {
                let (range, content) = table.content(cell.clone());
                let name = names.get(column).copied();
                if hides_all || hidden.get(column) == Some(&true) {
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

    /// A hidden field in text that is not quite JSON or CSV: `salary: 90000`, `'salary': '90000',`.
    fn labelled_lines(&self, text: &str) -> Vec<Mask> {
        let mut masks = Vec::new();
        if self.tool.file.fields.values().all(|level| self.clearance.allows(*level)) {
            return masks;
        }
        let mut covered = 0;
        for colon in memchr::memchr2_iter(b':', b'=', text.as_bytes()) {
            let Some(before) =
                text.get(covered.max(text.floor_char_boundary(colon.saturating_sub(80)))..colon)
            else {
                continue;
            };
            let name = before
                .trim_end_matches(['"', '\'', ' ', '*'])
                .rsplit(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
                .next();
            if name
                .and_then(|name| self.tool.field_level(name))
                .is_none_or(|level| self.clearance.allows(level))
            {
                continue;
            }
            let rest = text.get(colon + 1..).unwrap_or_default().trim_start_matches([' ', '\t', '*']);
            let (rest, end) = match rest.chars().next() {
                Some(quote @ ('"' | '\'')) => (rest.get(1..).unwrap_or_default(), quote),
                _ => (rest, '\n'),
            };
            let value = rest.split([end, '\n', '\r']).next().unwrap_or_default();
            let start = text.len() - rest.len();
            covered = start + value.len();
            masks.extend(self.whole(name, start..covered, value));
        }
        masks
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
