//! Values that came from restricted tools, and where they may not go: to public tools, or into a reply.
//!
//! A value is known by its letters and digits alone, so respacing or recasing it does not hide it. It is kept
//! only as the key of a row, which the store hashes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbooth_detect::words;

use super::mask::{Detector, Mask};
use super::placeholder;
use crate::content::walk::{self, LeafKind};
use crate::decide::{Attempt, Case};
use crate::policy::{Subject, Tool};
use crate::state::{Row, State, UserText};
use crate::{Level, ReasonCode, content, json};

/// A longer text is not one value. The personal data found in it is.
const MAX_VALUE_BYTES: usize = 256;
const PREFIX_BYTES: usize = 3;
/// A value that this many people share, such as a city, points at nobody.
const MAX_SUBJECTS: usize = 16;

const ADDRESS_KEYS: &str =
    "address address1 address2 street city town state province zip zipcode postal postcode country";
const NAME_KEYS: &str = "name firstname lastname surname";
/// Fields that describe a record rather than a person, unless the policy gives them a level.
pub(crate) const BOOKKEEPING_KEYS: &str =
    "status type kind source object currency language locale country count total page";

#[derive(Clone, Serialize, Deserialize)]
struct Note {
    tool: String,
    label: String,
    /// The parts of one address, or of one name, share this and count once.
    group: Option<String>,
    subjects: BTreeSet<String>,
}

/// Notes the restricted values of a result, and the subjects that it touches.
pub(crate) fn note(
    case: &mut Case<'_>,
    name: &str,
    tool: &Tool,
    result: &Value,
    subjects: &[String],
    arguments: Option<&Value>,
) {
    let is_restricted =
        tool.file.fields.values().chain([&tool.file.access_level]).any(|level| *level != Level::Public);
    if !is_restricted && !matches!(tool.subject, Some(Subject::ResultField(_))) {
        return;
    }
    let mut collector = Collector {
        detector: Detector::new(&case.policy.written.privacy.types, |_, _| true),
        given: arguments.map(json::scalars).unwrap_or_default().into_iter().map(compact).collect(),
        lengths: HashMap::new(),
        records: 0,
        case,
        name,
        tool,
    };
    let only_subject = subjects.first().filter(|_| subjects.len() == 1).cloned();
    collector.collect(
        result,
        &Place { subject: only_subject, splits: subjects.len() > 1, ..Place::default() },
        0,
    );
    for (prefix, lengths) in collector.lengths {
        let mut known: BTreeSet<usize> = case.state.get(&prefix_row(&prefix)).unwrap_or_default();
        known.extend(lengths);
        case.state.put(prefix_row(&prefix), &known);
        case.session.has_restricted_values = true;
    }
}

pub(crate) fn check_call(case: &mut Case<'_>, call: &Attempt<'_>) {
    if !case.session.has_restricted_values {
        return;
    }
    let tool = &call.plan.tool;
    let mut finder = Finder::default();
    let mut leak = None;
    walk::read(call.arguments, |leaf| {
        let decoded = percent_encoding::percent_decode_str(leaf.text).decode_utf8_lossy();
        let may_hold = tool.file.access_level != Level::Public
            || tool.accepts_pii.iter().any(|path| path.contains(leaf.path));
        let is_parameter_name = leaf.kind == LeafKind::Key && leaf.path.is_empty();
        if let Some((_, note)) = finder.find(case, &decoded).pop().filter(|_| !may_hold && !is_parameter_name)
        {
            leak.get_or_insert((leaf.path.join("."), note));
        }
    });
    if let Some((argument, Note { tool, label, .. })) = leak {
        let argument = json::excerpt(&argument);
        let reason = format!(
            "`{argument}` holds the {label} that `{tool}` returned, and `{}` does not accept personal data there",
            call.tool
        );
        case.object(ReasonCode::RestrictedEgress, reason);
    }
}

pub(crate) fn check_reply(case: &mut Case<'_>, text: &str) {
    if !case.session.has_restricted_values {
        return;
    }
    let found = Finder::default().find(case, text);
    let owners = found
        .iter()
        .map(|(_, note)| &note.subjects)
        .filter(|owners| (1..MAX_SUBJECTS).contains(&owners.len()));
    if owners.cloned().reduce(|shared, next| &shared & &next).is_some_and(|shared| shared.is_empty()) {
        case.object(
            ReasonCode::MultipleSubjects,
            "the reply joins restricted values of different people".to_owned(),
        );
    }
    let written = |range: &Range<usize>| text.get(range.clone()).unwrap_or_default();
    let distinct: HashSet<String> = found
        .iter()
        .map(|(range, note)| note.group.clone().unwrap_or_else(|| compact(written(range))))
        .collect();
    if distinct.len() > case.policy.written.privacy.reply_values {
        let mask = |(range, note): &(Range<usize>, Note)| {
            (range.clone(), placeholder::issue(case, &note.label, written(range), LeafKind::Text))
        };
        case.verdict.text = Some(walk::apply(text, &found.iter().map(mask).collect::<Vec<_>>()));
        case.verdict.minimization_applied = Some(true);
    }
}

/// Every noted value in `text`, with its label, whoever typed it.
pub(crate) fn find_all(case: &mut Case<'_>, text: &str) -> Vec<Mask> {
    let mut finder = Finder { typed_by_user: Some(String::new()), ..Finder::default() };
    let found = if case.session.has_restricted_values { finder.find(case, text) } else { Vec::new() };
    found.into_iter().map(|(range, note)| (range, note.label)).collect()
}

/// Where the first noted value in `text` starts, and the first word at which one may yet, if the text goes on.
pub(crate) fn first(state: &mut State<'_>, text: &str) -> (Option<usize>, Option<usize>) {
    let mut finder = Finder::default();
    let found = finder.find_in(state, &mut BTreeSet::new(), text);
    (found.first().map(|(range, _)| range.start), finder.open_from)
}

/// What is known of a value from where it stands.
#[derive(Clone, Default)]
struct Place<'a> {
    key: Option<&'a str>,
    /// The highest level that `fields` gives it or what holds it.
    level: Option<Level>,
    subject: Option<String>,
    /// Whether each record from here on is another of the call's several subjects.
    splits: bool,
    group: Option<String>,
}

struct Collector<'a, 'c> {
    case: &'a mut Case<'c>,
    name: &'a str,
    tool: &'a Tool,
    detector: Detector<'c>,
    /// What the agent passed in, and so did not learn here.
    given: HashSet<String>,
    lengths: HashMap<String, BTreeSet<usize>>,
    records: usize,
}

impl Collector<'_, '_> {
    fn collect(&mut self, value: &Value, place: &Place<'_>, depth: usize) {
        let tool = self.tool;
        let is_column = |name: &str| {
            tool.field_level(name).is_some()
                || matches!(&tool.subject, Some(Subject::ResultField(field)) if field == name)
        };
        let value = if depth < json::MAX_DEPTH {
            content::records(value, &is_column)
        } else {
            std::borrow::Cow::Borrowed(value)
        };
        match &*value {
            Value::Array(items) => items.iter().for_each(|item| self.collect(item, place, depth + 1)),
            Value::Object(members) => {
                self.records += 1;
                let record = format!("{}/{}", self.case.verdict.id, self.records);
                let mut place = place.clone();
                if let Some(Subject::ResultField(field)) = &tool.subject
                    && let Some(id) = field
                        .split('.')
                        .try_fold(&*value, |value, step| value.get(step))
                        .and_then(json::scalar_text)
                    && place.subject.is_none()
                {
                    place.subject = Some(self.case.touch(id));
                } else if place.splits && members.values().any(|member| json::scalar_text(member).is_some()) {
                    (place.subject, place.splits) = (Some(record.clone()), false);
                }
                for (key, member) in members {
                    let key_words = words::of_identifier(key);
                    let is_one_of = |keys: &str| key_words.iter().any(|word| words::is_one_of(word, keys));
                    let sort = [ADDRESS_KEYS, NAME_KEYS]
                        .into_iter()
                        .position(is_one_of)
                        .filter(|_| !is_one_of("email mail ip"));
                    let group =
                        sort.map(|sort| format!("{sort}/{}", place.subject.as_ref().unwrap_or(&record)));
                    let level = place.level.max(tool.field_level(key));
                    if level.is_some()
                        || !is_one_of(BOOKKEEPING_KEYS)
                        || member.is_object()
                        || member.is_array()
                    {
                        let inner = Place {
                            key: Some(key),
                            level,
                            group: place.group.clone().or(group),
                            ..place.clone()
                        };
                        self.collect(member, &inner, depth + 1);
                    }
                }
            }
            scalar => {
                let is_restricted = place.level.unwrap_or(tool.file.access_level) != Level::Public;
                if let Some(text) = json::scalar_text(scalar).filter(|_| is_restricted) {
                    self.text(text, place);
                }
            }
        }
    }

    fn text(&mut self, text: &str, place: &Place<'_>) {
        let label = place.key.unwrap_or("value").to_lowercase();
        self.value(text, &label, place);
        if place.group.is_some() || text.contains('\n') {
            let parts = text.split(if place.group.is_some() { &['\n', ','][..] } else { &['\n'][..] });
            parts.for_each(|part| self.value(part.rsplit(": ").next().unwrap_or(part), &label, place));
        }
        if place.group.is_none() && text.contains([' ', ',', '\n']) {
            for (range, kind) in self.detector.find(place.key, text) {
                self.value(text.get(range).unwrap_or_default(), &kind, place);
            }
        }
    }

    fn value(&mut self, text: &str, label: &str, place: &Place<'_>) {
        if text.len() > MAX_VALUE_BYTES {
            return;
        }
        let value = compact(text);
        // Short values turn up everywhere by chance, numbers most of all.
        let shortest = PREFIX_BYTES
            + usize::from(place.level.is_none())
            + usize::from(value.bytes().all(|b| b.is_ascii_digit()));
        if value.len() < shortest || self.given.contains(&value) {
            return;
        }
        let mut note = self.case.state.get(&value_row(&value)).unwrap_or_else(|| Note {
            tool: self.name.to_owned(),
            // A key can itself be personal data, and this row outlives an erasure.
            label: Some(label)
                .filter(|label| label.len() <= 32 && !label.contains(['@', ' ']))
                .unwrap_or("value")
                .to_owned(),
            group: place.group.clone(),
            subjects: BTreeSet::new(),
        });
        if note.subjects.len() < MAX_SUBJECTS {
            note.subjects.extend(place.subject.clone());
        }
        self.case.state.put(value_row(&value), &note);
        self.lengths.entry(prefix(&value).to_owned()).or_default().insert(value.len());
    }
}

#[derive(Default)]
struct Finder {
    /// The lengths of the noted values, by how they start.
    lengths: HashMap<String, Vec<usize>>,
    /// Read when a value is first found.
    typed_by_user: Option<String>,
    /// The first word from which the rest of the text may be the start of a value.
    open_from: Option<usize>,
}

impl Finder {
    /// The noted values in `text`, but for those that the user typed. Their subjects count as touched.
    fn find(&mut self, case: &mut Case<'_>, text: &str) -> Vec<(Range<usize>, Note)> {
        self.find_in(&mut case.state, &mut case.subjects, text)
    }

    fn find_in(
        &mut self,
        state: &mut State<'_>,
        touched: &mut BTreeSet<String>,
        text: &str,
    ) -> Vec<(Range<usize>, Note)> {
        let mut joined = String::new();
        let mut spans = Vec::new();
        for word in words::ranges(text) {
            let start = joined.len();
            joined.extend(text.get(word.clone()).unwrap_or_default().chars().flat_map(char::to_lowercase));
            spans.push((start..joined.len(), word));
        }
        let (mut found, mut covered) = (Vec::new(), 0);
        for (within, word) in &spans {
            let Some(rest) = joined.get(within.start..).filter(|_| within.start >= covered) else { continue };
            if !self.lengths.contains_key(prefix(rest)) {
                self.lengths.insert(
                    prefix(rest).to_owned(),
                    state.get(&prefix_row(prefix(rest))).unwrap_or_default(),
                );
            }
            let lengths = self.lengths.get(prefix(rest)).map_or(&[][..], Vec::as_slice);
            if rest.len() < PREFIX_BYTES || lengths.last().is_some_and(|longest| *longest >= rest.len()) {
                self.open_from.get_or_insert(word.start);
            }
            let longest = lengths.iter().rev().find_map(|&length| {
                let last =
                    spans.binary_search_by_key(&(within.start + length), |(within, _)| within.end).ok()?;
                let note: Note = state.get(&value_row(rest.get(..length)?))?;
                Some((length, word.start..spans.get(last)?.1.end, note))
            });
            if let Some((length, range, note)) = longest {
                covered = within.start + length;
                touched.extend(note.subjects.iter().filter(|subject| !subject.contains('/')).cloned());
                let typed =
                    self.typed_by_user.get_or_insert_with(|| words::spaced(UserText::default().whole(state)));
                if !typed.contains(&words::spaced(text.get(range.clone()).unwrap_or_default())) {
                    found.push((range, note));
                }
            }
        }
        found
    }
}

/// The letters and digits of a text, in lower case.
pub(crate) fn compact(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn prefix(value: &str) -> &str {
    value.get(..value.ceil_char_boundary(PREFIX_BYTES)).unwrap_or(value)
}

fn value_row(value: &str) -> Row {
    Row::session(format!("restricted/{value}"))
}

fn prefix_row(prefix: &str) -> Row {
    Row::session(format!("restricted-prefix/{prefix}"))
}
