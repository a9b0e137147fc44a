//! A request on its way up: its session is found, its tools join the catalog, and its turns are judged.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use toolbooth::reply::{self, Exposure};
use toolbooth::store::{self, Owner};
use toolbooth::{Body, Booth, Call, Event, Submitted, Verdict};

use super::anchors::{Anchor, Clue, End, Trail};
use super::dialect::{Dialect, Request, Stored};
use super::history::History;
use super::key::Key;
use super::memo::{Memo, Memos, Page};
use super::tools::{Catalogs, Listed};
use crate::terms;

/// What a process keeps between requests. All of it can be rebuilt from the store.
#[derive(Default)]
pub(super) struct Guard {
    memos: Memos,
    catalogs: Catalogs,
}

/// A request, before it is read.
pub(super) struct Asking<'a> {
    pub(super) dialect: &'static dyn Dialect,
    pub(super) booth: &'a Arc<Booth>,
    /// What all its events have in common. It has a session if a header names one.
    pub(super) caller: Event,
    /// Whether the model will run, rather than only count the tokens.
    pub(super) is_answered: bool,
}

/// What judging the answer needs to know of its request.
pub(super) struct Exchange {
    pub(super) dialect: &'static dyn Dialect,
    pub(super) booth: Booth,
    pub(super) caller: Event,
    pub(super) owner: Owner,
    pub(super) is_named: bool,
    pub(super) end: End,
    pub(super) may_stop_for_calls: bool,
    pub(super) exposure: Exposure,
    /// For an answer of our own: what a request that goes on from it must carry.
    pub(super) unsent: Option<Stored>,
}

pub(super) enum Going {
    Up {
        is_changed: bool,
    },
    /// We answer in the model's place.
    Nowhere(String),
}

#[derive(Debug)]
pub(super) enum Fault {
    /// The request cannot be guarded, for this reason.
    Refused(String),
    Store(store::Error),
}

impl From<store::Error> for Fault {
    fn from(error: store::Error) -> Self {
        Self::Store(error)
    }
}

/// Where a request belongs.
struct Place<'m> {
    owner: Owner,
    memo: &'m Memo,
    /// Whether `memo` is that of another session, which has the same start.
    is_replay: bool,
}

impl Guard {
    /// Judges a request, and rewrites `body` into what the model may see. It blocks.
    pub(super) fn request(&self, asking: Asking<'_>, body: &mut Value) -> Result<(Exchange, Going), Fault> {
        let mut request = asking.dialect.request(body).map_err(Fault::Refused)?;
        let trail = Trail::of(&mut request.turns, request.previous.as_deref());
        let (mut exchange, mut going, stored) = self.in_session(&asking, request, &trail)?;
        if let Some(stored) = &stored {
            asking.dialect.continue_from(body, stored);
        }
        match &mut going {
            Going::Up { is_changed } => {
                *is_changed |= stored.is_some() | (exchange.exposure.is_restricted && forgo_logprobs(body));
            }
            Going::Nowhere(notice) => exchange.unsent = asking.dialect.unsent(body, notice),
        }
        Ok((exchange, going))
    }

    /// Finds the session, and judges the request while no other of that session is.
    fn in_session(&self, asking: &Asking<'_>, request: Request<'_>, trail: &Trail) -> Result<Placed, Fault> {
        let (store, principal) = (asking.booth.store(), asking.caller.principal.id());
        let owner =
            |session: &str| Owner { principal: principal.to_owned(), session: Some(session.to_owned()) };
        let fresh = || owner(&format!("chat-{}", store::new_id()));
        if let Some(owner) = asking.caller.session.as_deref().map(owner) {
            let kept = self.memos.of(&owner);
            let memo = kept.read(store, &owner)?;
            return self.judge(asking, request, trail, Place { owner, memo: &memo, is_replay: false });
        }
        for (clue, key) in trail.clues(&request.turns, request.previous.as_deref()) {
            let anchors = Anchor::find(store, principal, key)?;
            // First a session that still waits for this answer to be taken up, and else the newest.
            let others = anchors.iter().filter(|_| clue != Clue::Resent);
            for (anchor, must_wait) in
                anchors.iter().map(|each| (each, true)).chain(others.map(|each| (each, false)))
            {
                let owner = owner(&anchor.session);
                let kept = self.memos.of(&owner);
                let memo = kept.read(store, &owner)?;
                let waits = memo.head.open == Some(anchor.open);
                if must_wait && !waits || clue == Clue::Likely && !trail.is_known_to(&request.turns, &memo) {
                    continue;
                }
                // Before any tool has run, a branch or a twin can have a session of its own and lose nothing.
                let is_replay = !waits && !anchor.has_acted && clue != Clue::Id;
                let owner = if is_replay { fresh() } else { owner };
                return self.judge(asking, request, trail, Place { owner, memo: &memo, is_replay });
            }
        }
        self.judge(asking, request, trail, Place { owner: fresh(), memo: &Memo::default(), is_replay: false })
    }

    fn judge(
        &self,
        asking: &Asking<'_>,
        request: Request<'_>,
        trail: &Trail,
        place: Place<'_>,
    ) -> Result<Placed, Fault> {
        let Request { turns, tools, mut hosted, previous, may_stop_for_calls, is_changed } = request;
        let Place { owner, memo, is_replay } = place;
        let stored =
            previous.map(|id| memo.stored.get(&id).cloned().ok_or_else(unknown_response)).transpose()?;
        let tools = Listed::new(tools);
        let mut exchange = Exchange {
            dialect: asking.dialect,
            booth: tools.booth(&self.catalogs, asking.booth, &hosted),
            caller: Event { session: owner.session.clone(), ..asking.caller.clone() },
            owner,
            is_named: asking.caller.session.is_some(),
            end: trail.end.clone(),
            may_stop_for_calls,
            exposure: Exposure { is_restricted: true, is_untrusted: true },
            unsent: None,
        };
        let store = asking.booth.store();

        let mut history = History::new(&exchange, memo, is_replay);
        let mut events = history.read(turns, trail)?;
        let turn_count = events.len();
        hosted.retain(|_| asking.is_answered);
        events.extend(hosted.iter().map(|(name, settings)| Body::Call(Call::new(name, settings.clone()))));
        let mut verdicts =
            exchange.check(events.into_iter().map(|body| exchange.event(body).into()).collect());
        let on_hosted = verdicts.split_off(turn_count);
        let mut outcome = history.settle(&verdicts);

        outcome
            .page
            .offers
            .extend(memo.offers.iter().filter(|_| is_replay).map(|(key, offer)| (*key, offer.clone())));
        let is_changed =
            tools.offer(&exchange.booth, memo, &mut outcome.page) | outcome.is_changed | is_changed;
        if turn_count > 0 || !outcome.page.is_empty() || memo.head.open.is_some() {
            store.edit(|edit| {
                outcome.page.append(edit, &exchange.owner, |head| {
                    (head.open, head.last_input) = (None, outcome.last_input.or(head.last_input));
                    head.judged_at = (turn_count > 0).then(Timestamp::now).or(head.judged_at);
                })
            })?;
        }
        exchange.exposure = store.peek(&exchange.owner.key(), reply::exposure)?;

        let barred = hosted.iter().zip(&on_hosted).filter(|(_, verdict)| !verdict.is_approved());
        let barred: Vec<_> = barred
            .map(|((name, _), verdict)| {
                format!("The provider's tool `{name:.64}` may not run. {}", terms::notice(verdict))
            })
            .collect();
        let refusal = outcome.refusal.filter(|_| asking.is_answered || outcome.is_stuck);
        let refusal = refusal.or_else(|| (!barred.is_empty()).then(|| barred.join("\n")));
        Ok((exchange, refusal.map_or(Going::Up { is_changed }, Going::Nowhere), stored))
    }
}

type Placed = (Exchange, Going, Option<Stored>);

impl Exchange {
    pub(super) fn event(&self, body: Body) -> Event {
        Event { body, ..self.caller.clone() }
    }

    /// Judges events with one write to disk. There is a verdict for each.
    pub(super) fn check(&self, events: Vec<Submitted>) -> Vec<Verdict> {
        let (count, (sender, receiver)) = (events.len(), std::sync::mpsc::channel());
        if count == 0 {
            return Vec::new();
        }
        self.booth.check_later(events, move |verdicts| drop(sender.send(verdicts)));
        let mut verdicts: Vec<Verdict> = receiver.recv().unwrap_or_default();
        verdicts.resize_with(count, || self.booth.unanswered());
        verdicts
    }

    /// Keeps the session for this very request, which the model did not answer and the client may send again.
    pub(super) fn leave_unanswered(&self) -> Result<(), store::Error> {
        let Some(session) = self.owner.session.clone().filter(|_| !self.is_named) else { return Ok(()) };
        self.booth.store().edit(|edit| {
            let open = Key::random();
            let head = Page::default().append(edit, &self.owner, |head| head.open = Some(open))?;
            Anchor { session, open, has_acted: head.has_acted }.leave(edit, &self.owner, &[self.end.resent()])
        })
    }
}

fn unknown_response() -> Fault {
    Fault::Refused(
        "`previous_response_id` names no response that was given here, in a session of this principal's that \
         has not ended. Send the whole history"
            .into(),
    )
}

/// Tokens would spell out what is masked in the text. Returns whether any were asked for.
fn forgo_logprobs(body: &mut Value) -> bool {
    let Some(members) = body.as_object_mut() else { return false };
    let count = members.len();
    members.retain(|key, _| !key.ends_with("logprobs"));
    let is_changed = members.len() < count;
    let Some(included) = members.get_mut("include").and_then(Value::as_array_mut) else { return is_changed };
    let count = included.len();
    included.retain(|name| !name.as_str().is_some_and(|name| name.ends_with("logprobs")));
    is_changed || included.len() < count
}
