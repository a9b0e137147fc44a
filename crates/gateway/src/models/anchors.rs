//! Which session a conversation belongs to, where no header says.
//!
//! Its opening cannot tell, since many conversations open alike. So each answer leaves anchors, and a request
//! belongs to the session that gave its latest known answer.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbooth::Store;
use toolbooth::store::{Edit, Error, Keep, Owner};

use super::content::Slots;
use super::dialect::{Call, Said, Turn};
use super::key::{Digest, Key};
use super::memo::{Author, Memo};

/// An id this long is taken to be random. Some servers number their calls from 0.
const DISTINCTIVE_ID_BYTES: usize = 12;
/// How many of a conversation's last answers are tried.
const MAX_ANSWERS_TRIED: usize = 8;
/// How many conversations that are alike word for word are told apart.
const MAX_TWINS: usize = 16;

/// The keys of a request's turns.
pub(super) struct Trail {
    pub(super) steps: Vec<Step>,
    /// Where the turns start that follow the model's last answer.
    pub(super) tail: usize,
    pub(super) end: End,
}

pub(super) struct Step {
    /// What the turn says. For the model's, that is its text alone.
    pub(super) key: Key,
    /// The conversation up to and with it.
    pub(super) chain: Key,

    /// For the model's: its text and calls.
    said: Key,
}

/// Where the answer to a request will stand.
#[derive(Clone)]
pub(super) struct End {
    /// The whole request.
    request: Key,
    chain: Key,
    /// The model's text that the answer goes on with, after a pause or a prefill.
    pub(super) text: Digest,
}

/// A session that gave an answer.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Anchor {
    pub(super) session: String,
    /// The session's `open` when it did.
    pub(super) open: Key,
    /// Whether a tool had run.
    pub(super) has_acted: bool,
}

/// What an anchor is found by.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Clue {
    /// This very request was not answered by the model, or is held, and may be sent again.
    Resent,
    /// The whole conversation up to an answer.
    Exact,
    /// An id that the provider gave. It outlasts any editing of the history.
    Id,
    /// An answer by itself, which another conversation may have too.
    Likely,
}

impl Trail {
    pub(super) fn of(turns: &mut [Turn<'_>], previous: Option<&str>) -> Self {
        let mut chain = Key::of("start").text(previous.unwrap_or_default()).end();
        let mut end = End { request: chain, chain, text: Key::of("said") };
        let (mut steps, mut tail, count) = (Vec::with_capacity(turns.len()), 0, turns.len());
        let mut times: HashMap<Key, u64> = HashMap::new();
        for (turn, number) in turns.iter_mut().zip(1..) {
            let (key, said) = match turn {
                Turn::Input(texts) => {
                    let words = parts_key("input", texts.iter().map(|text| &**text));
                    // The same words can be held once and pass the next time, and each must keep its own fate.
                    let time = times.entry(words).and_modify(|time| *time += 1).or_default();
                    (Key::of("nth").key(words).text(&time.to_string()).end(), words)
                }
                Turn::Attachment(block) => twice(parts_key("attachment", Slots::of(block).parts())),
                Turn::Result { call_id, content, .. } => twice(parts_key(
                    call_id,
                    content.as_deref_mut().map(Slots::of).unwrap_or_default().parts(),
                )),
                Turn::Said(said) => {
                    let text = text_key(Key::of("said"), said.texts.iter().filter_map(|text| text.as_str()));
                    let key = text.end();
                    match number == count {
                        true => end.text = text,
                        false => tail = number,
                    }
                    (key, said_key(key, said.calls.iter().map(call_key)))
                }
            };
            chain = chain.then(said);
            if number < count || !matches!(turn, Turn::Said(_)) {
                end.chain = chain;
            }
            steps.push(Step { key, chain, said });
        }
        end.request = chain;
        Self { steps, tail, end }
    }

    /// What to look for, the surest first.
    pub(super) fn clues(&self, turns: &[Turn<'_>], previous: Option<&str>) -> Vec<(Clue, Key)> {
        if let Some(id) = previous {
            return vec![(Clue::Id, id_key(id))];
        }
        // A client may add to a request that we answered ourselves, and leave our answer out.
        let inputs =
            turns.iter().zip(&self.steps).skip(self.tail).filter(|(turn, _)| matches!(turn, Turn::Input(_)));
        let shorter = inputs.map(|(_, step)| step.chain).filter(|chain| *chain != self.end.request);
        let requests = [self.end.request].into_iter().chain(shorter.rev().take(MAX_ANSWERS_TRIED));
        let mut clues: Vec<_> = requests.map(|request| (Clue::Resent, resent(request))).collect();
        for (said, step) in self.answers(turns).rev().take(MAX_ANSWERS_TRIED) {
            let ids = said.calls.iter().map(|call| &call.id).chain(&said.hosted);
            clues.push((Clue::Exact, step.chain));
            clues.extend(ids.filter(|id| is_distinctive(id)).take(2).map(|id| (Clue::Id, id_key(id))));
            clues.push((Clue::Likely, likely(step.said)));
        }
        clues
    }

    /// Whether a session has had this conversation: all its answers, and the inputs before them but for the
    /// first turn, which may be a summary.
    pub(super) fn is_known_to(&self, turns: &[Turn<'_>], memo: &Memo) -> bool {
        let author = |step: &Step| memo.turns.get(&step.key).map(|seen| seen.author);
        let mut has_input = false;
        let is_known = |((turn, step), number): ((&Turn<'_>, &Step), usize)| match turn {
            Turn::Said(said) => {
                (author(step) == Some(Author::Model) || is_blank(said))
                    && said.calls.iter().all(|call| memo.calls.contains_key(&call.id))
            }
            Turn::Input(texts) => {
                let is_known = author(step).is_some()
                    || texts.iter().filter_map(|text| text.as_str()).all(|text| memo.has_lines(text));
                has_input |= is_known;
                is_known || number == 0
            }
            Turn::Attachment(_) | Turn::Result { .. } => true,
        };
        turns.iter().zip(&self.steps).zip(0..self.tail).all(is_known) && has_input
    }

    fn answers<'t>(
        &'t self,
        turns: &'t [Turn<'_>],
    ) -> impl DoubleEndedIterator<Item = (&'t Said<'t>, &'t Step)> {
        turns.iter().zip(&self.steps).filter_map(|(turn, step)| match turn {
            Turn::Said(said) => Some((said, step)),
            _ => None,
        })
    }
}

impl End {
    pub(super) fn resent(&self) -> Key {
        resent(self.request)
    }

    /// The keys by which the next request will find an answer with this text and these calls.
    pub(super) fn keys(&self, text: Key, calls: impl Iterator<Item = Key>) -> [Key; 2] {
        let said = said_key(text, calls);
        [self.chain.then(said), likely(said)]
    }
}

impl Anchor {
    /// Those under `key`, the newest first.
    pub(super) fn find(store: &Store, principal: &str, key: Key) -> Result<Vec<Self>, Error> {
        Ok(store.document(&kind(principal, key), "")?.unwrap_or_default())
    }

    /// Puts it first among those under each of the `keys`.
    pub(super) fn leave(&self, edit: &mut Edit<'_>, owner: &Owner, keys: &[Key]) -> Result<(), Error> {
        // Each is locked as it is read, so twins must go in one order.
        for kind in keys.iter().map(|key| kind(&owner.principal, *key)).collect::<BTreeSet<_>>() {
            let mut anchors: Vec<Self> = edit.get(&kind, "")?.unwrap_or_default();
            anchors.retain(|other| other.session != self.session);
            anchors.insert(0, self.clone());
            anchors.truncate(MAX_TWINS);
            edit.put(&kind, "", &anchors, &Keep::with_session(owner.clone()))?;
        }
        Ok(())
    }
}

pub(super) fn is_distinctive(id: &str) -> bool {
    id.len() >= DISTINCTIVE_ID_BYTES && !id.starts_with("fn:")
}

pub(super) fn is_blank(said: &Said<'_>) -> bool {
    said.texts.iter().filter_map(|text| text.as_str()).all(|text| text.trim().is_empty())
}

pub(super) fn id_key(id: &str) -> Key {
    Key::of("id").text(id).end()
}

pub(super) fn text_key<'t>(start: Digest, texts: impl Iterator<Item = &'t str>) -> Digest {
    texts.fold(start, Digest::words)
}

/// A call's arguments are read only where its id does not tell it from others.
pub(super) fn call_key(call: &Call<'_>) -> Key {
    let digest = Key::of("call").text(&call.id).text(&call.tool);
    if is_distinctive(&call.id) { digest.end() } else { digest.key(arguments_key(call)).end() }
}

pub(super) fn arguments_key(call: &Call<'_>) -> Key {
    Key::of("arguments").value(&call.arguments.read().unwrap_or_default()).end()
}

pub(super) fn parts_key<'v>(kind: &str, parts: impl Iterator<Item = &'v Value>) -> Key {
    parts.fold(Key::of("parts").text(kind), Digest::value).end()
}

fn said_key(text: Key, calls: impl Iterator<Item = Key>) -> Key {
    calls.fold(text, Key::then)
}

fn resent(request: Key) -> Key {
    Key::of("resent").key(request).end()
}

fn likely(said: Key) -> Key {
    Key::of("likely").key(said).end()
}

fn twice(key: Key) -> (Key, Key) {
    (key, key)
}

/// Edits of one kind of document take turns, so each list of anchors is a kind of its own.
fn kind(principal: &str, key: Key) -> String {
    format!("model-anchor/{}", Key::of("anchor").text(principal).key(key).end())
}
