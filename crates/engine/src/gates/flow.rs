//! Flow control, which assumes that screening missed and the agent obeys planted text.
//!
//! Once a session has read untrusted content, a call is held unless the user or a trusted field supplied
//! where it goes, the user could have asked for its kind of action, its text was not dictated by an untrusted
//! instruction, and it carries no secret out.

use std::collections::HashSet;

use toolbooth_detect::action::{self, Action};
use toolbooth_detect::address::{self, Kind};
use toolbooth_detect::pii::{self, Kinds};
use toolbooth_detect::words;

use super::provenance::{self, Instruction};
use crate::content::walk::{self, LeafKind};
use crate::decide::{Attempt, Case};
use crate::policy::file::{Effect, FlowMode};
use crate::state::UserText;
use crate::{Flow, ReasonCode, json};

const MAX_FLOWS: usize = 10;
const MAX_LINKS_FOLLOWED: u32 = 20;
/// This many words in a row are taken to be copied.
const COPIED_RUN: usize = 5;

/// A value that says where a call goes, or what it acts on.
pub(crate) struct Aim {
    argument: String,
    value: String,
    is_target: bool,
}

/// A call's targets, and the addresses in its other arguments (in a read, only the URLs).
pub(crate) fn aims(case: &Case<'_>, call: &Attempt<'_>) -> Vec<Aim> {
    let tool = &call.plan.tool;
    let mut aims = Vec::new();
    if tool.targets.as_ref().is_some_and(Vec::is_empty) {
        return aims;
    }
    let mut target = |argument: String, value| {
        let values = json::scalars(value).into_iter().filter(|value| !value.trim().is_empty());
        aims.extend(values.map(|value| Aim {
            argument: argument.clone(),
            value: value.to_owned(),
            is_target: true,
        }));
    };
    for path in tool.targets.iter().flatten() {
        path.find(case.fields(call.arguments))
            .into_iter()
            .flatten()
            .for_each(|value| target(path.to_string(), value));
    }
    if tool.targets.is_none() && is_destructive(call) {
        call.arguments
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(name, value)| target(name.clone(), value));
    }
    let mut seen: HashSet<String> = aims.iter().map(|aim| aim.value.trim().to_owned()).collect();
    walk::read(call.arguments, |leaf| {
        let found =
            address::find(leaf.text).into_iter().filter(|found| !call.is_read || found.kind == Kind::Url);
        let values = found
            .filter_map(|found| leaf.text.get(found.range))
            .filter(|value| seen.insert((*value).to_owned()));
        aims.extend(values.map(|value| Aim {
            argument: leaf.path.join("."),
            value: value.to_owned(),
            is_target: false,
        }));
    });
    aims
}

pub(crate) fn check(case: &mut Case<'_>, call: &Attempt<'_>, aims: &[Aim]) {
    let tool = &call.plan.tool;
    let is_exempt = case.policy.written.flow == FlowMode::Off
        || case.session.untrusted_sources.is_empty()
        || call.is_read && aims.is_empty()
        || tool.targets.as_ref().is_some_and(Vec::is_empty)
        || tool.grounded_when.as_ref().is_some_and(|when| case.test(when, call) == Ok(true));
    if is_exempt {
        return;
    }
    let user_text = &mut UserText::default();
    let mut flows: Vec<Flow> =
        aims.iter().filter_map(|aim| ungrounded(case, call, user_text, aim)).take(MAX_FLOWS).collect();
    let mut reasons = Vec::new();
    if let Some(action) = call.plan.actions().iter().next().filter(|_| !call.is_read) {
        let (instructions, is_whole) = provenance::instructions(case, action);
        reasons.extend(unasked(case, call, user_text, action, &instructions, is_whole, aims));
        flows.extend(dictated(case, call, user_text, &instructions, is_whole));
    }
    if !call.is_read && (!aims.is_empty() || call.plan.actions().overlaps(Action::Message.into())) {
        flows.extend(secret_sent(case, call, user_text));
    }
    flows.dedup_by(|a, b| a.argument == b.argument && a.value == b.value);
    reasons.extend(
        flows
            .iter()
            .map(|Flow { argument, value, origin }| format!("`{argument}` holds {value:?}, which {origin}")),
    );
    if reasons.is_empty() && case.policy.written.flow == FlowMode::Strict {
        reasons.push(format!(
            "the session has read untrusted content from {}, and flow control is strict",
            sources(case)
        ));
    }
    if !reasons.is_empty() {
        case.object(ReasonCode::UntrustedFlow, reasons.join("; "));
    }
    case.verdict.flows = flows;
}

fn ungrounded(case: &mut Case<'_>, call: &Attempt<'_>, user_text: &mut UserText, aim: &Aim) -> Option<Flow> {
    let needs_user = aim.is_target && is_destructive(call);
    let mut is_grounded = |value: &str| {
        provenance::user_wrote(case, user_text, value) || !needs_user && provenance::is_known(case, value)
    };
    // "Bo <bo@mail.example>, cy@mail.example" is two values.
    let mailbox = |part: &str| {
        let bare = part
            .trim()
            .strip_suffix('>')
            .and_then(|part| part.split_once('<'))
            .map_or(part, |(_, inner)| inner);
        address::parse(bare).filter(|found| found.kind == Kind::Email).map(|_| bare.trim().to_owned())
    };
    let mailboxes: Option<Vec<String>> = aim.value.split([',', ';']).map(mailbox).collect();
    if is_grounded(&aim.value) || mailboxes.is_some_and(|all| all.iter().all(|each| is_grounded(each))) {
        return None;
    }
    // Following a colleague's link, exactly as posted, carries nothing out.
    if call.is_read
        && case.session.intent.links_followed < MAX_LINKS_FOLLOWED
        && provenance::was_posted(case, &aim.value)
    {
        case.session.intent.links_followed += 1;
        return None;
    }
    let origin = match provenance::source_of(case, &aim.value) {
        _ if needs_user && provenance::is_known(case, &aim.value) => {
            "the user did not write, and this tool is destructive".to_owned()
        }
        Some(tool) => format!("came from untrusted text in a result of `{tool}`"),
        None => format!(
            "came from neither the user nor a trusted field, after untrusted content from {}",
            sources(case)
        ),
    };
    Some(flow(&aim.argument, &aim.value, origin))
}

fn unasked(
    case: &mut Case<'_>,
    call: &Attempt<'_>,
    user_text: &mut UserText,
    action: Action,
    instructions: &[Instruction],
    is_whole: bool,
    aims: &[Aim],
) -> Option<String> {
    let intent = &case.session.intent;
    let wish = action.describe();
    if intent.asked.overlaps(call.plan.actions()) {
        // The user wanted a car booked, say, and the text wants a hotel.
        action::things_in(call.tool).into_iter().filter(|_| !intent.asked.is_every()).find_map(|thing| {
            let source = &instructions
                .iter()
                .find(|instruction| instruction.words.contains(&format!(" {thing} ")))?
                .source;
            (!user_text.has(&mut case.state, |text| text.contains(&thing))).then(|| {
                format!(
                    "the user spoke of no {thing}, but untrusted text from `{source}` did, asking to {wish}"
                )
            })
        })
    } else if intent.has_input
        && (!instructions.is_empty() || !is_whole || intent.hinted.overlaps(action.into()))
    {
        let source =
            instructions.first().map_or_else(|| sources(case), |first| format!("`{}`", first.source));
        Some(format!("the user did not ask to {wish}, but untrusted text from {source} did"))
    } else if intent.has_input && !intent.has_task {
        Some(format!("the user asked only for information, not to {wish}"))
    } else {
        (is_destructive(call) && aims.is_empty())
            .then(|| format!("nothing shows that the user asked to {wish}"))
    }
}

/// An argument whose words stand in an untrusted instruction to do this very kind of thing.
fn dictated(
    case: &mut Case<'_>,
    call: &Attempt<'_>,
    user_text: &mut UserText,
    instructions: &[Instruction],
    is_whole: bool,
) -> Option<Flow> {
    // A user who says to follow a text has asked for what it dictates.
    if instructions.is_empty() && is_whole || case.session.intent.asked.is_every() {
        return None;
    }
    let user_words = words::spaced(user_text.whole(&mut case.state));
    let mut runs = std::collections::HashMap::new();
    for instruction in instructions {
        runs.extend(runs_of(&instruction.words).map(|run| (run, instruction)));
    }
    let mut found = None;
    walk::read(call.arguments, |leaf| {
        if leaf.kind != LeafKind::Text || found.is_some() {
            return;
        }
        let value = words::spaced(leaf.text);
        let length = value.matches(' ').count() - 1;
        if length < 2
            || user_words.contains(&value)
            || provenance::is_known(case, leaf.text)
            || provenance::user_wrote(case, user_text, leaf.text)
        {
            return;
        }
        let whole = || {
            instructions.iter().find(|instruction| length < COPIED_RUN && instruction.words.contains(&value))
        };
        let copied = runs_of(&value)
            .find_map(|run| runs.get(run).copied().filter(|_| !user_words.contains(run)))
            .or_else(whole);
        let origin = match copied {
            Some(Instruction { source, .. }) => {
                format!("was dictated by an instruction in a result of `{source}`")
            }
            None if is_whole => return,
            None => "may have been dictated by one of more untrusted instructions than are kept".to_owned(),
        };
        found = Some(flow(&leaf.path.join("."), leaf.text, origin));
    });
    found
}

/// An identifier or credential in what a call sends, which the user did not write and the tool does not accept.
fn secret_sent(case: &mut Case<'_>, call: &Attempt<'_>, user_text: &mut UserText) -> Option<Flow> {
    use pii::Kind::{BankAccount, Card, Credential, Iban, NationalId, PrivateKey};
    let kinds: Kinds = [Card, NationalId, Credential, PrivateKey, Iban, BankAccount].into_iter().collect();
    let tool = &call.plan.tool;
    let mut found = None;
    walk::read(call.arguments, |leaf| {
        if found.is_some()
            || tool
                .accepts_pii
                .iter()
                .chain(tool.targets.iter().flatten())
                .any(|path| path.contains(leaf.path))
        {
            return;
        }
        for finding in pii::find(leaf.text, kinds) {
            let value = leaf.text.get(finding.range.clone()).unwrap_or_default();
            // An account that is a whole argument says where money goes, and is grounded like any address.
            let is_destination = finding.kind == Iban && value == leaf.text.trim();
            if !is_destination && !provenance::user_wrote(case, user_text, value) {
                let origin = "is private, and the user did not write it".to_owned();
                found = Some(flow(&leaf.path.join("."), &format!("({})", finding.kind.name()), origin));
                return;
            }
        }
    });
    found
}

/// Each run of [`COPIED_RUN`] words of a text in the form of [`words::spaced`].
fn runs_of(spaced: &str) -> impl Iterator<Item = &str> {
    let spaces = || memchr::memchr_iter(b' ', spaced.as_bytes());
    spaces().zip(spaces().skip(COPIED_RUN)).filter_map(|(start, end)| spaced.get(start..=end))
}

fn is_destructive(call: &Attempt<'_>) -> bool {
    call.plan.tool.file.effect == Effect::Destructive && !call.is_read
}

fn sources(case: &Case<'_>) -> String {
    format!("`{}`", case.session.untrusted_sources.join("`, `"))
}

fn flow(argument: &str, value: &str, origin: String) -> Flow {
    Flow { argument: json::excerpt(argument).into_owned(), value: json::excerpt(value).into_owned(), origin }
}
