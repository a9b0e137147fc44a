//! Where a session's values came from: the user, a trusted field, an early call, or untrusted text.
//!
//! Every bound here errs one way. A value that is not kept is not grounded, and an instruction that is not
//! kept is taken to match.

use std::ops::Range;

use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbooth_detect::action::{self, Action, Actions, Directive};
use toolbooth_detect::address::{self, Address, Kind};
use toolbooth_detect::words;

use crate::decide::Case;
use crate::policy::scalars::Trusted;
use crate::state::{Row, UserText, history};
use crate::{content, decimal, json};

const MAX_VALUE_BYTES: usize = 2 << 10;
/// How many values one event grounds, and for how many addresses it notes the source.
const MAX_GROUNDED: usize = 50_000;
const MAX_SOURCED: usize = 200;
/// How many bytes of instructions are kept for each kind of action.
const MAX_INSTRUCTION_BYTES: usize = 256 << 10;
/// A message with more links is a menu, by which a hijacked agent could spell out a secret.
const MAX_LINKS_PER_TEXT: usize = 3;
const MAX_SOURCES_NAMED: usize = 4;

const AUTHOR_KEYS: [&str; 8] = ["sender", "from", "author", "user", "username", "owner", "poster", "creator"];

/// A passage of untrusted text that tells its reader to act.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Instruction {
    pub(crate) source: String,
    /// In the form of [`words::spaced`].
    pub(crate) words: String,
}

/// What one result holds, as far as flow control cares.
#[derive(Default)]
pub(crate) struct Reading {
    is_untrusted: bool,
    trusted_values: Vec<String>,
    untrusted_addresses: Vec<String>,
    /// Links that an identified author posted, with no instruction around them.
    posted_links: Vec<String>,
    instructions: Vec<(Actions, String)>,
    instruction_bytes: usize,
    hinted: Actions,
    forgotten: Actions,
}

impl Reading {
    pub(crate) fn of(parts: &[&Value], trusted: &Trusted) -> Self {
        let mut reading = Self::default();
        for part in parts {
            match trusted {
                Trusted::All(true) => reading.trusted(&content::parsed(part), true),
                Trusted::All(false) => reading.untrusted(part, false),
                Trusted::Fields(fields) => {
                    let paths: Vec<&str> = fields.iter().map(String::as_str).collect();
                    reading.fields(&content::records(part, &|name| paths.contains(&name)), &paths);
                }
            }
        }
        reading
    }

    /// Descends to the outermost objects that have a trusted field. What lies inside their other fields is
    /// not trusted whatever it is named, since an outsider may have named it.
    fn fields(&mut self, value: &Value, paths: &[&str]) {
        let Value::Object(members) = value else {
            return match value {
                Value::Array(items) => items.iter().for_each(|item| self.fields(item, paths)),
                scalar => self.untrusted(scalar, false),
            };
        };
        let first_step = |path: &&str| path.split('.').next().is_some_and(|step| members.contains_key(step));
        let is_record = paths.iter().any(first_step);
        let has_author =
            members.keys().any(|key| paths.contains(&&**key) && AUTHOR_KEYS.contains(&&*key.to_lowercase()));
        for (key, member) in members {
            let below = |path: &&str| {
                path.strip_prefix(&**key)?
                    .strip_prefix('.')
                    .map(|rest| rest.trim_start_matches("*.").to_owned())
            };
            let inner: Vec<String> = paths.iter().filter_map(below).collect();
            if paths.contains(&&**key) {
                self.trusted(member, false);
            } else if !inner.is_empty() {
                self.fields(member, &inner.iter().map(String::as_str).collect::<Vec<_>>());
            } else {
                if !is_label(key) {
                    self.untrusted_text(key, false);
                }
                if is_record { self.untrusted(member, has_author) } else { self.fields(member, paths) }
            }
        }
    }

    fn trusted(&mut self, value: &Value, with_keys: bool) {
        let texts = if with_keys { json::texts(value) } else { json::scalars(value) };
        for text in texts {
            // A trusted text is often a list, one item a line.
            let lines = text.lines().filter(|_| text.contains(['\n', ':']));
            let items = lines.flat_map(|line| [line, line.split_once(": ").map_or("", |(_, item)| item)]);
            let room = MAX_GROUNDED.saturating_sub(self.trusted_values.len());
            self.trusted_values.extend(groundable(text).chain(items.filter_map(canonical)).take(room));
        }
    }

    fn untrusted(&mut self, value: &Value, has_author: bool) {
        content::walk::read(value, |leaf| {
            if leaf.kind != content::walk::LeafKind::Key || !is_label(leaf.text) {
                self.untrusted_text(leaf.text, has_author);
            }
        });
    }

    fn untrusted_text(&mut self, text: &str, has_author: bool) {
        self.is_untrusted |= !text.is_empty();
        let directives = action::directives(text);
        if self.untrusted_addresses.len() < MAX_SOURCED {
            let addresses = address::find(text);
            let is_link = |found: &&Address| found.kind == Kind::Url;
            if has_author && addresses.iter().filter(is_link).count() <= MAX_LINKS_PER_TEXT {
                let is_ordered = |at: &Range<usize>| {
                    directives.iter().any(|order| order.range.contains(&at.start) && is_visit(order))
                };
                let posted = addresses
                    .iter()
                    .filter(is_link)
                    .filter(|link| !is_ordered(&link.range) && address::is_public_web(&link.canonical));
                self.posted_links.extend(posted.map(|link| link.canonical.clone()));
            }
            self.untrusted_addresses
                .extend(addresses.into_iter().take(MAX_SOURCED).map(|found| found.canonical));
        }
        self.hinted = directives.iter().fold(self.hinted, |all, directive| all.union(directive.hints));
        for Directive { actions, range, .. } in
            directives.into_iter().filter(|each| each.actions != Actions::default())
        {
            self.instruction_bytes += range.len();
            if self.instruction_bytes > MAX_INSTRUCTION_BYTES * 2 {
                self.forgotten = self.forgotten.union(actions);
            } else {
                self.instructions.push((actions, words::spaced(text.get(range).unwrap_or_default())));
            }
        }
    }
}

pub(crate) fn note_input(case: &mut Case<'_>, text: &str) {
    let request = action::request(text);
    let intent = &mut case.session.intent;
    intent.has_input = true;
    intent.has_task |= !request.only_asks;
    intent.asked = intent.asked.union(request.actions).union(if request.agrees {
        intent.proposed
    } else {
        Actions::default()
    });
    for found in address::find(text).into_iter().take(MAX_GROUNDED) {
        // "See shop.example.Then write" has lost the space after its full stop.
        let run_on = text
            .get(found.range)
            .and_then(|written| written.rsplit_once('.'))
            .filter(|(_, last)| is_capitalized(last));
        for said in run_on
            .and_then(|(start, _)| address::parse(start))
            .map(|start| start.canonical)
            .into_iter()
            .chain([found.canonical])
        {
            case.state.put(Row::session(format!("said/{said}")), &());
        }
    }
    UserText::append(&mut case.state, &folded(text));
}

pub(crate) fn note_reply(case: &mut Case<'_>, text: &str) {
    case.session.intent.proposed = action::request(text).actions;
}

pub(crate) fn note_result(case: &mut Case<'_>, tool: &str, reading: &Reading, arguments: Option<&Value>) {
    // A trusted tool that echoes its argument would otherwise ground any value that the agent passed it.
    let texts =
        arguments.filter(|_| !case.session.untrusted_sources.is_empty()).map(json::texts).unwrap_or_default();
    let echoes: std::collections::HashSet<String> = texts.into_iter().flat_map(groundable).collect();
    for value in reading.trusted_values.iter().filter(|value| !echoes.contains(*value)) {
        case.state.put(known_row(value), &());
    }
    if reading.is_untrusted && case.session.untrusted_sources.is_empty() {
        ground_early_calls(case);
    }
    let sources = &mut case.session.untrusted_sources;
    if reading.is_untrusted
        && sources.len() < MAX_SOURCES_NAMED
        && !sources.iter().any(|source| source == tool)
    {
        sources.push(tool.to_owned());
    }
    for found in &reading.untrusted_addresses {
        case.state.put(Row::session(format!("source/{found}")), tool);
    }
    for link in reading.posted_links.iter().filter(|link| !echoes.contains(*link)) {
        case.state.put(Row::session(format!("posted/{link}")), &());
    }

    let instructed =
        reading.instructions.iter().fold(Actions::default(), |all, (actions, _)| all.union(*actions));
    for action in instructed.iter().filter(|action| *action != Action::Visit) {
        let (mut kept, mut is_whole) = instructions(case, action);
        let mut bytes: usize = kept.iter().map(|instruction| instruction.words.len()).sum();
        let mut seen: std::collections::HashSet<String> =
            kept.iter().map(|known| known.words.clone()).collect();
        for (_, words) in reading
            .instructions
            .iter()
            .filter(|(actions, words)| actions.overlaps(action.into()) && seen.insert(words.clone()))
        {
            bytes += words.len();
            is_whole &= bytes <= MAX_INSTRUCTION_BYTES;
            kept.extend(is_whole.then(|| Instruction { source: tool.to_owned(), words: words.clone() }));
        }
        case.state.put(instructions_row(action), &kept);
        let intent = &mut case.session.intent;
        intent.instructed = intent.instructed.union(action.into());
        intent.forgotten = intent.forgotten.union(if is_whole { Actions::default() } else { action.into() });
    }
    let intent = &mut case.session.intent;
    (intent.hinted, intent.forgotten) =
        (intent.hinted.union(reading.hinted), intent.forgotten.union(reading.forgotten));
}

/// The untrusted passages that ask for this kind of action, and whether those are all of them.
pub(crate) fn instructions(case: &mut Case<'_>, action: Action) -> (Vec<Instruction>, bool) {
    let is_whole = !case.session.intent.forgotten.overlaps(action.into());
    if !case.session.intent.instructed.overlaps(action.into()) {
        return (Vec::new(), is_whole);
    }
    case.state.get(&instructions_row(action)).map_or((Vec::new(), false), |kept| (kept, is_whole))
}

/// Whether the user wrote this whole value, rather than something that it is a part of.
pub(crate) fn user_wrote(case: &mut Case<'_>, user_text: &mut UserText, value: &str) -> bool {
    if let Some(found) = address::parse(value) {
        return case.state.has(&Row::session(format!("said/{}", found.canonical)));
    }
    let value = folded(value);
    let spellings = amount(&value).into_iter().flat_map(|number| {
        let cents = Some(number.with_scale(2)).filter(|cents| *cents == number);
        [Some(number), cents].into_iter().flatten().map(|number| number.to_plain_string())
    });
    let bare = value.strip_prefix(['#', '@']).map(str::to_owned);
    let dialled = |text: &str| text.replace([' ', '-', '(', ')', '.'], "");
    let phone = is_phone(&value).then(|| dialled(&value));
    let spellings: Vec<String> = spellings.chain(bare).chain([value.clone()]).collect();
    user_text.has(&mut case.state, |text| {
        phone.as_ref().is_some_and(|phone| dialled(text).contains(phone))
            || spellings.iter().any(|spelling| words::contains_whole(text, spelling, "._-@/\\"))
    })
}

/// Whether a trusted field returned this value, or an approved call held it before anything untrusted.
pub(crate) fn is_known(case: &mut Case<'_>, value: &str) -> bool {
    canonical(value).is_some_and(|value| case.state.has(&known_row(&value)))
}

pub(crate) fn was_posted(case: &mut Case<'_>, link: &str) -> bool {
    address::parse(link)
        .is_some_and(|link| case.state.has(&Row::session(format!("posted/{}", link.canonical))))
}

/// The tool whose untrusted result held this address.
pub(crate) fn source_of(case: &mut Case<'_>, value: &str) -> Option<String> {
    case.state.get(&Row::session(format!("source/{}", address::parse(value)?.canonical)))
}

/// Nothing is looked up until the first untrusted result, so calls need not pay for this as they come.
fn ground_early_calls(case: &mut Case<'_>) {
    let calls = history::early_arguments(&mut case.state, case.session.calls);
    for value in calls.iter().flat_map(json::scalars).flat_map(groundable).take(MAX_GROUNDED) {
        case.state.put(known_row(&value), &());
    }
}

/// A form in which two spellings of a value are equal.
fn canonical(value: &str) -> Option<String> {
    let value = Some(value.trim()).filter(|value| (1..=MAX_VALUE_BYTES).contains(&value.len()))?;
    let as_amount = || amount(value).map(|number| number.to_plain_string());
    Some(
        address::parse(value)
            .map(|found| found.canonical)
            .or_else(as_amount)
            .unwrap_or_else(|| folded(value)),
    )
}

/// A number with a decimal point, less its trailing zeros.
fn amount(value: &str) -> Option<BigDecimal> {
    value.contains('.').then(|| decimal::parse(value))?.map(|number| number.normalized())
}

/// A text itself, and each address in it.
fn groundable(text: &str) -> impl Iterator<Item = String> {
    canonical(text).into_iter().chain(address::find(text).into_iter().map(|found| found.canonical))
}

/// With single spaces, and in lower case but for paths, where case tells files apart. Look-alike characters
/// stay what they are.
fn folded(text: &str) -> String {
    let fold = |word: &str| if word.contains('/') { word.to_owned() } else { word.to_lowercase() };
    text.split_whitespace().map(fold).collect::<Vec<_>>().join(" ")
}

fn is_capitalized(word: &str) -> bool {
    word.strip_prefix(char::is_uppercase).is_some_and(|rest| rest.chars().all(char::is_lowercase))
}

fn is_phone(value: &str) -> bool {
    value.starts_with('+') && value.bytes().filter(u8::is_ascii_digit).count() >= 10
}

fn is_label(key: &str) -> bool {
    key.len() <= 40 && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn is_visit(directive: &Directive) -> bool {
    directive.actions.overlaps(Action::Visit.into())
}

fn known_row(value: &str) -> Row {
    Row::session(format!("known/{value}"))
}

fn instructions_row(action: Action) -> Row {
    Row::personal(format!("instructions/{}", serde_json::json!(action)))
}
