//! A whole answer on its way down, streamed or not: its text and calls are judged, and it is remembered as the
//! client gets it.

use serde_json::{Value, json};
use toolbooth::{Body, Decision, InvalidEvent, ReasonCode, Reply, Submitted, Verdict, reply, store};

use super::anchors::{self, Anchor};
use super::content::Slots;
use super::dialect::{Answer, Call, Ending, Part, Stored};
use super::key::Key;
use super::memo::{Author, Change, Page, Proposed, Seen};
use super::request::Exchange;
use super::{history, quotes};
use crate::terms;

/// Joins an answer's texts into one reply. It ends a word, and models do not write it.
pub(super) const JOINT: &str = "\u{2029}";

/// An answer whose calls have verdicts, some of which a reviewer may yet change.
pub(super) struct Judged {
    exchange: Exchange,
    answer: Answer,
    proposals: Vec<Proposal>,
}

struct Proposal {
    part: usize,
    /// The call as it is judged, unless it cannot be read.
    call: Option<toolbooth::Call>,
    /// Whether it had a justification or a purpose, or no arguments at all, which its tool must not get.
    is_trimmed: bool,
    verdict: Verdict,
}

/// What an answer leaves in the memo.
#[derive(Default)]
struct Trace {
    page: Page,
    notices: Vec<String>,
    /// What the model must know to send its held calls again.
    asides: Vec<String>,
    /// The calls that are released.
    calls: Vec<Key>,
    ids: Vec<String>,
    stand_ins: Vec<Value>,
    has_acted: bool,
}

impl Judged {
    /// Judges what the provider's tools returned, the text, and then the calls. It blocks.
    pub(super) fn new(exchange: Exchange, mut answer: Answer) -> Self {
        let mut events: Vec<Submitted> = Vec::new();
        for part in &mut answer.parts {
            if let Part::Hosted { result: Some((tool, content)), .. } = part {
                let parts = Slots::of(content).parts().cloned().chain([Value::from(tool.as_str())]).collect();
                events.push(exchange.event(history::result(tool, None, parts, false)).into());
            }
        }
        let text = texts(&answer).collect::<Vec<_>>().join(JOINT);
        let reply = (!text.trim().is_empty()).then_some(events.len());
        events.extend(reply.map(|_| exchange.event(Body::Reply(Reply { text: text.clone() })).into()));

        let problem = match &answer.ending {
            Ending::ForCalls => None,
            Ending::Stopped if exchange.may_stop_for_calls => None,
            Ending::Stopped => {
                Some("the answer ended with `stop`, so a stop sequence may have cut it".to_owned())
            }
            Ending::Other(reason) => {
                Some(format!("the answer did not end for a call, but with `{reason:.64}`"))
            }
            Ending::Broken => Some("the answer broke off".to_owned()),
        };
        // Providers' ids can repeat within a session, so each answer's are made its own.
        let suffix = Key::random().to_string();
        let (first_call, mut proposed) = (events.len(), Vec::new());
        for (number, part) in answer.parts.iter_mut().enumerate() {
            let Part::Call(item) = part else { continue };
            let call = exchange.dialect.call(item);
            let read = read(&call, problem.as_deref(), &suffix);
            let sent =
                || json!({ "tool": call.tool, "session": exchange.owner.session }).to_string().into_bytes();
            events.push(match &read {
                Ok((call, _)) => exchange.event(Body::Call(call.clone())).into(),
                Err(cause) => Submitted::Invalid(cause.clone(), sent()),
            });
            proposed.push((number, read.ok()));
        }

        let mut verdicts = exchange.check(events);
        let proposal = |((part, read), verdict): ((usize, Option<_>), Verdict)| {
            let (call, is_trimmed) = read.unzip();
            Proposal { part, call, is_trimmed: is_trimmed == Some(true), verdict }
        };
        let proposals = proposed.into_iter().zip(verdicts.split_off(first_call)).map(proposal).collect();
        if let Some(verdict) = reply.and_then(|number| verdicts.get(number)) {
            rewrite_text(&exchange, &mut answer, &text, verdict);
        }
        Self { exchange, answer, proposals }
    }

    /// The tickets of the calls that are held.
    pub(super) fn tickets(&self) -> Vec<String> {
        self.proposals.iter().filter_map(|proposal| proposal.ticket().cloned()).collect()
    }

    /// Judges again the calls whose tickets are `answered`. It blocks.
    pub(super) fn ask_again(&mut self, answered: &[String]) {
        let is_answered = |each: &&mut Proposal| each.ticket().is_some_and(|id| answered.contains(id));
        let (events, proposals): (Vec<_>, Vec<_>) = (self.proposals.iter_mut().filter(is_answered))
            .filter_map(|each| Some((self.exchange.event(Body::Call(each.call.clone()?)).into(), each)))
            .unzip();
        proposals
            .into_iter()
            .zip(self.exchange.check(events))
            .for_each(|(each, verdict)| each.verdict = verdict);
    }

    /// The answer as the client may have it, once it is in the memo. It blocks.
    pub(super) fn finish(self) -> Answer {
        let Self { exchange, mut answer, proposals } = self;
        // Only our own answers come with a notice.
        let is_open = !answer.notice.is_empty() || answer.ending == Ending::Broken;
        let mut trace = Trace::default();
        trace.notices.extend((!answer.notice.is_empty()).then(|| answer.notice.clone()));
        for proposal in proposals {
            answer
                .parts
                .get_mut(proposal.part)
                .into_iter()
                .for_each(|part| trace.settle(&exchange, part, &proposal));
        }
        answer.notice = trace.notices.join("\n");
        if let Err(error) = trace.remember(&exchange, &answer, is_open) {
            tracing::error!(cause = %error, "an answer could not be remembered");
            // Its calls would come back with their real values, and nothing to put in their place.
            if answer.has_calls() {
                let calls = answer.parts.iter_mut().filter(|part| matches!(part, Part::Call(_)));
                calls.for_each(|part| *part = Part::Dropped);
                answer.notice = terms::notice(&exchange.booth.unanswered());
            }
        }
        answer
    }
}

impl Proposal {
    fn ticket(&self) -> Option<&String> {
        self.verdict.approval_id.as_ref().filter(|_| self.verdict.decision == Decision::RequiresConfirmation)
    }
}

impl Trace {
    /// Releases a call with the arguments that were approved, or drops it.
    fn settle(&mut self, exchange: &Exchange, part: &mut Part, proposal: &Proposal) {
        let (Part::Call(item), Proposal { verdict, .. }) = (&mut *part, proposal) else { return };
        let mut call = exchange.dialect.call(item);
        let trimmed = proposal.call.as_ref().filter(|_| proposal.is_trimmed).map(|judged| &judged.arguments);
        let other = verdict.arguments.as_ref().or(trimmed).filter(|_| verdict.is_approved());
        let written = other.and_then(|arguments| call.arguments.replace(arguments.clone()));
        let is_released = verdict.is_approved() && other.is_some() == written.is_some();
        if let Some(judged) = &proposal.call {
            let proposed = Proposed {
                tool: call.tool.clone(),
                call_id: judged.call_id.clone().unwrap_or_default(),
                arguments: anchors::arguments_key(&call),
                written,
                notice: verdict.is_edited.then(|| format!("toolbooth: {}", verdict.message)),
            };
            // Of two calls with one id, the client has only the first.
            if verdict.reason_code != ReasonCode::DuplicateCall {
                self.page.calls.push((call.id.clone(), proposed));
            }
        }
        if is_released {
            self.calls.push(anchors::call_key(&call));
            self.ids.push(call.id);
            self.has_acted = true;
            return;
        }

        let why = match verdict.reason_code {
            _ if verdict.is_approved() => {
                "toolbooth: this kind of call cannot carry the approved arguments.".to_owned()
            }
            ReasonCode::InvalidEvent => format!("{} The cause: {}.", terms::notice(verdict), verdict.reason),
            _ => terms::notice(verdict),
        };
        let tool = format!("{:.64}", call.tool).escape_debug().to_string();
        self.notices.push(format!("`{tool}` was not run. {why}"));
        if let Some((id, arguments)) = proposal.ticket().zip(call.arguments.read().ok()) {
            self.asides
                .push(format!("(The call that waits as {id} is `{tool}` with the arguments {arguments})"));
        }
        self.stand_ins.extend(exchange.dialect.stand_in(item, &why));
        *part = Part::Dropped;
    }

    fn remember(mut self, exchange: &Exchange, answer: &Answer, is_open: bool) -> Result<(), store::Error> {
        let own = |change| Seen { author: Author::Model, change, call: None };
        let mut notice = Some(answer.notice.as_str());
        let mut said = Vec::new();
        for part in &answer.parts {
            match part {
                Part::Text(text) => said.push(text.as_str()),
                Part::Call(_) | Part::Dropped => said.extend(notice.take()),
                Part::Hosted { id, result } => {
                    self.page.turns.push((anchors::id_key(id), own(None)));
                    self.ids.push(id.clone());
                    self.has_acted |= result.is_some();
                }
            }
        }
        said.extend(notice);
        let text = anchors::text_key(exchange.end.text.clone(), said.iter().copied()).end();
        let is_open = is_open || !self.asides.is_empty();
        if said.iter().any(|text| !text.trim().is_empty()) || exchange.end.text.end() != Key::of("said").end()
        {
            let aside = (!self.asides.is_empty()).then(|| Change::Aside(self.asides.join("\n")));
            self.page.turns.push((text, own(aside)));
        }

        let mut keys = Vec::new();
        if let Some(id) = &answer.stored_as {
            let stored = Stored { previous: Some(id.clone()), items: self.stand_ins };
            self.page.stored.push((id.clone(), exchange.unsent.clone().unwrap_or(stored)));
            keys.push(anchors::id_key(id));
        }
        if !exchange.is_named {
            keys.extend(exchange.end.keys(text, self.calls.into_iter()));
            keys.extend(
                self.ids.iter().filter(|id| anchors::is_distinctive(id)).map(|id| anchors::id_key(id)),
            );
            keys.extend(is_open.then(|| exchange.end.resent()));
        }
        let (owner, open) = (&exchange.owner, Key::random());
        exchange.booth.store().edit(|edit| {
            let head = self.page.append(edit, owner, |head| {
                head.open = (!exchange.is_named).then_some(open);
                head.has_acted |= self.has_acted;
            })?;
            let session = owner.session.clone().unwrap_or_default();
            let anchor = Anchor { session, open, has_acted: head.has_acted };
            anchor.leave(edit, owner, &keys)?;
            let has_read =
                answer.parts.iter().any(|part| matches!(part, Part::Hosted { result: Some(_), .. }));
            quotes::note(
                edit,
                owner,
                &texts(answer).collect::<String>(),
                exchange.exposure.is_untrusted || has_read,
            )
        })
    }
}

/// The call as the engine takes it, and whether its tool must get other arguments than those written.
fn read(
    call: &Call<'_>,
    problem: Option<&str>,
    suffix: &str,
) -> Result<(toolbooth::Call, bool), InvalidEvent> {
    let problem = problem
        .or(call.is_cut_off.then_some("the call is not complete"))
        .or((call.id.is_empty() || call.tool.is_empty()).then_some("the call has no id or no name"));
    if let Some(problem) = problem {
        return Err(InvalidEvent(problem.to_owned()));
    }
    let written = call
        .arguments
        .read()
        .map_err(|cause| InvalidEvent(format!("its arguments cannot be read: {cause}")))?;
    let count = written.as_object().map(|members| members.len());
    match terms::call_event(call.tool.as_str().into(), written)?.body {
        Body::Call(judged) => {
            let is_trimmed = judged.arguments.as_object().map(|members| members.len()) != count
                || call.arguments.is_blank();
            Ok((toolbooth::Call { call_id: Some(format!("{}.{suffix:.8}", call.id)), ..judged }, is_trimmed))
        }
        _ => Err(InvalidEvent("it is not a call".into())),
    }
}

fn texts(answer: &Answer) -> impl Iterator<Item = &str> {
    answer
        .parts
        .iter()
        .filter_map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None })
}

/// Of a reply that is denied, the clear start stays, since a stream has sent it.
fn rewrite_text(exchange: &Exchange, answer: &mut Answer, text: &str, verdict: &Verdict) {
    let Some(mut passed) = verdict.text.clone() else { return };
    if verdict.reason_code == ReasonCode::MultipleSubjects {
        let clear =
            exchange.booth.store().peek(&exchange.owner.key(), |snapshot| reply::clear(snapshot, text, true));
        let start = clear.ok().filter(|clear| clear.is_final).and_then(|clear| text.get(..clear.length));
        passed = format!("{}…\n\n{passed}", start.unwrap_or_default());
    }
    let mut pieces = passed.split(JOINT);
    for part in &mut answer.parts {
        if let Part::Text(text) = part {
            let own: Vec<_> = pieces.by_ref().take(text.matches(JOINT).count() + 1).collect();
            // Providers refuse an empty block when it is sent back.
            *text = if own.is_empty() { "…".to_owned() } else { own.join(JOINT) };
        }
    }
}
