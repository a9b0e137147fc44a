//! A request's turns on their way up: each that is new is judged, and each is rewritten as it was the first time.

use std::collections::HashMap;

use serde_json::Value;
use toolbooth::store::Error;
use toolbooth::{Body, Decision, Input, ReasonCode, Reply, Store, ToolResult, Verdict};

use super::anchors::{self, Step, Trail};
use super::content::{self, Slots};
use super::dialect::{Call, Said, Turn};
use super::key::Key;
use super::memo::{Author, Change, Memo, Page, Proposed, Seen};
use super::quotes;
use super::request::Exchange;
use crate::terms;

/// Content that is no tool's result is judged as the result of one of these, which a policy can name.
const HISTORY: &str = "conversation/history";
const ATTACHMENT: &str = "conversation/attachment";
const REMOVED: &str = "(text removed by toolbooth)";
const QUOTED: &str = "(words of a model, in a turn of the user)";
/// How much an application may put around a summary.
const MAX_HEADING_BYTES: usize = 300;
const UNREADABLE: &str = "(something that the provider keeps)";

/// One pass over the turns of a request.
pub(super) struct History<'a, 'm> {
    store: &'m Store,
    principal: &'m str,
    memo: &'m Memo,
    /// Whether `memo` is another session's, whose turns this one starts with.
    is_replay: bool,
    text_type: &'static str,
    events: Vec<Body>,
    waiting: Vec<Piece<'a>>,
    /// The tool of the latest call with each id, and what is known of that call.
    calls: HashMap<String, (String, Option<&'m Proposed>)>,
    outcome: Outcome,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub(super) page: Page,
    pub(super) last_input: Option<Key>,
    pub(super) is_changed: bool,
    /// What we answer in the model's place.
    pub(super) refusal: Option<String>,
    /// Whether something could not be judged, so that nothing may go up.
    pub(super) is_stuck: bool,
}

/// A turn, or a part of one, that has one fate.
struct Piece<'a> {
    key: Key,
    seen: Seen,
    place: Place<'a>,
    /// The number of its event.
    event: Option<usize>,
    /// For an input that the model is to answer now: the conversation up to it.
    asks: Option<Key>,
}

/// Where a turn of the user's stands in its request.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// Before an answer that was given here.
    Answered,
    /// Before an answer from elsewhere.
    Earlier,
    /// After the last answer, in a request that has been sent before.
    Resent {
        is_last: bool,
    },
    New,
}

enum Place<'a> {
    Parts(Slots<'a>),
    /// A result's content, and what to say beside it.
    Content(Option<&'a mut Value>, Option<String>),
}

impl<'a, 'm> History<'a, 'm> {
    pub(super) fn new(exchange: &'m Exchange, memo: &'m Memo, is_replay: bool) -> Self {
        let (store, principal) = (exchange.booth.store(), &exchange.owner.principal);
        let (events, waiting, calls, outcome) = Default::default();
        Self {
            store,
            principal,
            memo,
            is_replay,
            text_type: exchange.dialect.text_type(),
            events,
            waiting,
            calls,
            outcome,
        }
    }

    /// Rewrites the turns that are known, and returns the events of the others.
    pub(super) fn read(&mut self, turns: Vec<Turn<'a>>, trail: &Trail) -> Result<Vec<Body>, Error> {
        let steps = || turns.iter().zip(&trail.steps);
        let last_own =
            steps().rposition(|(turn, step)| matches!(turn, Turn::Said(said) if self.is_own(said, step)));
        let last_input = turns.iter().rposition(|turn| matches!(turn, Turn::Input(_)));
        let last_judged = trail.steps.iter().rposition(|step| Some(step.chain) == self.memo.head.last_input);
        let count = turns.len();
        for ((turn, step), number) in turns.into_iter().zip(&trail.steps).zip(0..) {
            let is_tail = number >= trail.tail;
            match turn {
                Turn::Input(texts) => {
                    let standing = match Some(number) {
                        at if !is_tail && at < last_own => Standing::Answered,
                        _ if !is_tail => Standing::Earlier,
                        at if at > last_judged || self.is_replay => Standing::New,
                        at => Standing::Resent { is_last: at == last_input },
                    };
                    self.user(
                        Piece::new(step.key, Place::Parts(texts.into_iter().collect())),
                        step,
                        standing,
                    )?;
                }
                Turn::Attachment(block) => {
                    self.outside(Piece::new(step.key, Place::Parts(Slots::of(block))), ATTACHMENT)
                }
                Turn::Result { call_id, content, is_error } => {
                    self.result(step, &call_id, content, is_error, is_tail)
                }
                Turn::Said(said) => self.said(said, step, number + 1 == count),
            }
        }
        Ok(std::mem::take(&mut self.events))
    }

    /// Rewrites the new turns by the verdicts on their events.
    pub(super) fn settle(mut self, verdicts: &[Verdict]) -> Outcome {
        for mut piece in std::mem::take(&mut self.waiting) {
            let verdict = piece.event.and_then(|event| verdicts.get(event));
            // Such content is judged when it next comes. An input stays withheld, unless it is asked again.
            if verdict.is_some_and(is_unjudged) && piece.seen.author != Author::User {
                continue;
            }
            piece.seen.change = verdict.and_then(|verdict| piece.change(verdict));
            self.outcome.last_input = piece.asks.or(self.outcome.last_input);
            if piece.seen.author == Author::User && piece.seen.change.is_none() {
                let typed = || Seen { author: Author::User, ..Seen::default() };
                self.outcome.page.turns.extend(quotes::line_keys(&piece.text()).map(|key| (key, typed())));
            }
            let seen = piece.seen.clone();
            self.outcome.page.turns.push((piece.key, seen.clone()));
            self.apply(piece, &seen);
        }
        if let Some(verdict) = verdicts.iter().find(|verdict| is_unjudged(verdict)) {
            (self.outcome.refusal, self.outcome.is_stuck) = (Some(terms::notice(verdict)), true);
        }
        self.outcome
    }

    fn is_own(&self, said: &Said<'_>, step: &Step) -> bool {
        self.memo.turns.get(&step.key).is_some_and(|seen| seen.author == Author::Model)
            || said.calls.iter().any(|call| self.memo.calls.contains_key(&call.id))
    }

    fn user(&mut self, mut piece: Piece<'a>, step: &Step, standing: Standing) -> Result<(), Error> {
        let is_asked = matches!(standing, Standing::New | Standing::Resent { is_last: true });
        piece.asks = is_asked.then_some(step.chain);
        let known = self.memo.turns.get(&step.key);
        let stands = |seen: &&Seen| match seen.change {
            _ if standing == Standing::New => false,
            Some(Change::Withheld { is_held, .. }) => !(is_held && is_asked),
            _ => !self.is_replay,
        };
        if let Some(seen) = known.filter(stands) {
            self.repeat(piece, seen);
            Ok(())
        } else if standing == Standing::Answered && known.is_none_or(|seen| seen.author != Author::User) {
            self.earlier_input(piece)
        } else {
            self.input(piece)
        }
    }

    fn input(&mut self, mut piece: Piece<'a>) -> Result<(), Error> {
        let mut text = Some(piece.text());
        let quote = quotes::find(self.store, self.principal, text.as_deref().unwrap_or_default())?;
        if let Some(quote) = quote.filter(|quote| quote.is_untrusted) {
            self.event(result(HISTORY, None, vec![QUOTED.into()], false));
            text = Some(quote.rest).filter(|rest| !rest.is_empty());
        }
        piece.event = text.map(|text| self.event(Body::Input(Input { text, ..Input::default() })));
        piece.seen.author = Author::User;
        self.waiting.push(piece);
        Ok(())
    }

    /// A new turn in the user's name, before an answer that is known. Nobody can type into the past, so it is a
    /// summary, unless it is what is left of an input to which the application had added context.
    fn earlier_input(&mut self, piece: Piece<'a>) -> Result<(), Error> {
        let text = piece.text();
        if self.memo.has_lines(&text) {
            return if self.is_replay { self.input(piece) } else { Ok(()) };
        }
        match quotes::find(self.store, self.principal, &text)? {
            // Summaries read like instructions, and this one's model saw only what had been screened.
            Some(quote) if quote.rest.len() <= MAX_HEADING_BYTES => {
                self.event(result(HISTORY, None, vec![QUOTED.into(), quote.rest.into()], false));
                self.waiting.push(piece);
            }
            _ => self.outside(piece, HISTORY),
        }
        Ok(())
    }

    fn result(
        &mut self,
        step: &Step,
        id: &str,
        content: Option<&'a mut Value>,
        is_error: bool,
        is_tail: bool,
    ) {
        let (tool, call) =
            self.calls.get(id).map(|(tool, call)| (tool.as_str(), *call)).unwrap_or_else(|| {
                let call = self.memo.calls.get(id).and_then(|calls| calls.last());
                (call.map_or(HISTORY, |call| &call.tool), call)
            });
        let call_id = call.map_or(id, |call| &call.call_id);
        let notice = call.and_then(|call| call.notice.clone());
        let mut piece = Piece::new(Key::of(tool).key(step.key).end(), Place::Content(content, notice));
        // Where a server uses one id for every call, the same result can answer a new one.
        let stands = |seen: &&Seen| !self.is_replay && (!is_tail || seen.call.as_deref() == Some(call_id));
        if let Some(seen) = self.memo.turns.get(&piece.key).filter(stands) {
            return self.repeat(piece, seen);
        }
        piece.seen.call = Some(call_id.to_owned());
        let event = result(tool, piece.seen.call.clone(), piece.parts(), is_error);
        piece.event = Some(self.event(event));
        self.waiting.push(piece);
    }

    /// The last turn, if it is the model's and new, is the start that the application wants its answer to have.
    fn said(&mut self, said: Said<'a>, step: &Step, is_last: bool) {
        let (is_blank, memo) = (anchors::is_blank(&said), self.memo);
        let piece = Piece::new(step.key, Place::Parts(said.texts.into_iter().collect()));
        match memo.turns.get(&step.key).filter(|seen| seen.author == Author::Model) {
            Some(seen) => {
                self.events.extend(self.is_replay.then(|| Body::Reply(Reply { text: piece.text() })));
                self.repeat(piece, seen);
            }
            None if is_blank || is_last => {}
            None => self.outside(piece, HISTORY),
        }
        for key in said.hosted.iter().map(|id| anchors::id_key(id)) {
            if self.is_replay || !memo.turns.contains_key(&key) {
                let event = self.event(result(HISTORY, None, vec![UNREADABLE.into()], false));
                self.waiting
                    .push(Piece { event: Some(event), ..Piece::new(key, Place::Parts(Slots::default())) });
            }
        }
        said.calls.into_iter().for_each(|call| self.call(call));
    }

    /// The client was given real values, or a reviewer's arguments. The model gets back what it wrote.
    fn call(&mut self, call: Call<'a>) {
        let known = self.memo.call(&call.id, &call.tool, || anchors::arguments_key(&call));
        match (known, call.arguments.into_place()) {
            (Some(Proposed { written: Some(written), .. }), Some(place)) => {
                place.clone_from(written);
                self.outcome.is_changed = true;
            }
            (None, Some(place)) => {
                let key = Key::of("unseen call").value(place).end();
                self.outside(Piece::new(key, Place::Parts([place].into_iter().collect())), HISTORY);
            }
            _ => {}
        }
        self.calls.insert(call.id, (call.tool, known));
    }

    /// Content that neither the user nor this session's model wrote.
    fn outside(&mut self, mut piece: Piece<'a>, tool: &str) {
        if let Some(seen) = self.memo.turns.get(&piece.key).filter(|_| !self.is_replay) {
            return self.repeat(piece, seen);
        }
        let event = result(tool, None, piece.parts(), false);
        piece.event = Some(self.event(event));
        self.waiting.push(piece);
    }

    fn repeat(&mut self, piece: Piece<'a>, seen: &Seen) {
        self.outcome.page.turns.extend(self.is_replay.then(|| (piece.key, seen.clone())));
        self.apply(piece, seen);
    }

    fn event(&mut self, body: Body) -> usize {
        self.events.push(body);
        self.events.len() - 1
    }

    fn apply(&mut self, piece: Piece<'a>, seen: &Seen) {
        self.outcome.is_changed |= seen.change.is_some();
        match (piece.place, &seen.change) {
            (Place::Parts(_), None) | (Place::Content(None, _), _) => {}
            (Place::Parts(slots), Some(Change::Parts(parts))) => slots.put(parts, REMOVED),
            (Place::Parts(slots), Some(Change::Withheld { message, .. })) => {
                slots.put(&[], REMOVED);
                if piece.asks.is_some() {
                    self.outcome.refusal = Some(message.clone());
                }
            }
            (Place::Parts(mut slots), Some(Change::Aside(words))) => {
                slots.places.pop().into_iter().for_each(|last| content::append(last, words, self.text_type));
            }
            (Place::Content(Some(content), notice), change) => {
                match change {
                    Some(Change::Parts(parts)) => Slots::of(content).put(parts, REMOVED),
                    Some(Change::Withheld { message, .. }) => content::withhold(content, message),
                    Some(Change::Aside(_)) | None => {}
                }
                self.outcome.is_changed |= notice.is_some();
                notice.into_iter().for_each(|notice| content::append(content, &notice, self.text_type));
            }
        }
    }
}

impl<'a> Piece<'a> {
    fn new(key: Key, place: Place<'a>) -> Self {
        Self { key, seen: Seen::default(), place, event: None, asks: None }
    }

    fn text(&self) -> String {
        let Place::Parts(slots) = &self.place else { return String::new() };
        slots.parts().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
    }

    fn parts(&mut self) -> Vec<Value> {
        match &mut self.place {
            Place::Parts(slots) => slots.parts().cloned().collect(),
            Place::Content(content, _) => {
                content.as_deref_mut().map(Slots::of).unwrap_or_default().parts().cloned().collect()
            }
        }
    }

    fn change(&mut self, verdict: &Verdict) -> Option<Change> {
        if !verdict.is_approved() {
            // A user is not told which gate stopped them.
            let message = if self.seen.author == Author::User {
                verdict.message.clone()
            } else {
                terms::notice(verdict)
            };
            return Some(Change::Withheld {
                message,
                is_held: verdict.decision == Decision::RequiresConfirmation || is_unjudged(verdict),
            });
        }
        (verdict.content.is_some() || verdict.attachments.is_some()).then(|| {
            let mut sent = self.parts().into_iter();
            let first = sent.next().map(|first| verdict.content.clone().unwrap_or(first));
            Change::Parts(
                first
                    .into_iter()
                    .chain(verdict.attachments.clone().unwrap_or_else(|| sent.collect()))
                    .collect(),
            )
        })
    }
}

/// Whether a verdict says nothing of its event.
fn is_unjudged(verdict: &Verdict) -> bool {
    matches!(verdict.reason_code, ReasonCode::GuardUnavailable | ReasonCode::UnknownRole)
}

/// The event of a result that has these parts.
pub(super) fn result(tool: &str, call_id: Option<String>, parts: Vec<Value>, is_error: bool) -> Body {
    let mut parts = parts.into_iter();
    let content = parts.next().unwrap_or_default();
    Body::Result(ToolResult {
        tool: tool.to_owned(),
        call_id,
        content,
        attachments: parts.collect(),
        is_error,
    })
}
