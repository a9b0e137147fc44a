//! The features of one anchor: whose data it names, and the concepts around it.

use super::lexicon::{Role, Token};

/// The positions of the tokens that a request could be about.
pub fn anchors(tokens: &[Token]) -> impl Iterator<Item = usize> {
    let is_anchor = |&(at, token): &(usize, &Token)| match token.role {
        Role::Right | Role::Topic | Role::AboutMe | Role::PersonalNoun => true,
        // These words are everywhere, and a request is always about the one who makes it.
        Role::Noun | Role::Setting => Window::around(tokens, at).is_some_and(|window| window.has_speaker()),
        _ => false,
    };
    tokens.iter().enumerate().filter(is_anchor).map(|(at, _)| at)
}

/// Calls `emit` with each feature of the anchor at `at`. The work is bounded, whatever the text.
pub fn extract(tokens: &[Token], at: usize, mut emit: impl FnMut(u32)) {
    let Some(window) = Window::around(tokens, at) else { return };
    let anchor = window.anchor.concept;
    let claim = window.claim() as u8;
    // Anchors that behave alike share weights. Nouns are grouped by whose data they name.
    let group = match window.anchor.role {
        Role::Right => 0,
        Role::Topic | Role::Setting => anchor,
        _ => u8::MAX - claim,
    };
    let mut feature = |family: Family, a, b, c| emit(u32::from_le_bytes([family as u8, a, b, c]));

    feature(Family::Bias, 0, 0, 0);
    feature(Family::Group, group, 0, 0);
    feature(Family::Anchor, anchor, claim, 0);
    let neighbours =
        [window.before.iter().rev().find(outside_phrase), window.after.iter().find(outside_phrase)];
    for (side, neighbour) in (0..).zip(neighbours) {
        let concept = neighbour.map_or(u8::MAX, |token| token.concept);
        feature(Family::Neighbour, side, concept, 0);
        feature(Family::Neighbour, side, concept, group);
    }
    let unknown = window.sentence.iter().filter(|&&token| token == Token::UNKNOWN).count();
    feature(Family::Unknown, (unknown + 1).ilog2() as u8, 0, 0);
    feature(Family::Speaker, u8::from(window.has_speaker()), 0, 0);
    if let Some(first) = window.before.first() {
        feature(Family::Opening, first.concept, 0, 0);
    }

    // An action counts for more when the anchor is its object and nothing else is being talked about.
    let distraction = window.distraction();
    feature(Family::Distraction, group, distraction, 0);
    let actions = window.actions();
    if actions.iter().all(Option::is_none) {
        feature(Family::FrameOfAny, 0, group, 0);
    }
    for (action, link) in actions.into_iter().flatten() {
        let negated = u8::from(link.is_negated) << 4;
        feature(Family::Frame, action, group, negated | link.distance);
        feature(Family::FrameOfAnyAction, group, distraction, negated | link.distance);
        feature(Family::FrameOfAny, action, 0, negated | link.distance);
        feature(Family::FrameInContext, action, group, negated | distraction);
    }

    if let Some(action) = window.resumed() {
        feature(Family::Resumed, action, 0, 0);
        feature(Family::Resumed, action, group, 1);
    }

    let mut seen = Seen::default();
    for concept in seen.new_in(window.sentence) {
        feature(Family::Concept, concept, 0, 0);
        feature(Family::ConceptOfGroup, concept, group, 0);
        feature(Family::ConceptOfAnchor, concept, anchor, 0);
    }
    for concept in seen.new_in(window.wider) {
        feature(Family::Elsewhere, concept, 0, 0);
        feature(Family::Elsewhere, concept, group, 0);
    }
    for concept in Seen::default().new_in(window.within(NEAR)) {
        feature(Family::Near, concept, 0, 0);
        feature(Family::Near, concept, group, 0);
    }
    let mut rest = window.sentence;
    while let Some((first, later)) = rest.split_first() {
        for second in later.iter().take(PAIR_SPAN).filter(|second| first.concept != 0 && second.concept != 0)
        {
            feature(Family::Pair, first.concept, second.concept, 0);
        }
        rest = later;
    }
}

/// How many tokens on each side of an anchor are read.
const REACH: usize = 14;
const NEAR: usize = 4;
/// How far apart two concepts may be and still form a pair, such as "stop" and "sell".
const PAIR_SPAN: usize = 3;
const NEGATION_SPAN: usize = 4;
/// How far "about me" may be from its noun: "data that you have collected about me".
const ABOUT_ME_SPAN: usize = 6;

#[derive(Clone, Copy)]
enum Family {
    Bias,
    Group,
    Anchor,
    Neighbour,
    Unknown,
    Speaker,
    Opening,
    Distraction,
    Frame,
    FrameOfAny,
    FrameOfAnyAction,
    Resumed,
    FrameInContext,
    Concept,
    ConceptOfGroup,
    ConceptOfAnchor,
    Elsewhere,
    Near,
    Pair,
}

/// How plainly a noun is the speaker's personal data.
#[derive(Clone, Copy)]
enum Claim {
    Anyones,
    Personal,
    Mine,
    MyPersonal,
    AboutMe,
}

/// How an action stands to the anchor.
struct Link {
    /// 0: nothing but small words lies between them; 1: a preposition does; 2: another noun may.
    distance: u8,
    is_negated: bool,
}

struct Window<'a> {
    anchor: Token,
    /// The anchor's sentence, as far as it is in reach, and its parts on each side of the anchor.
    sentence: &'a [Token],
    before: &'a [Token],
    after: &'a [Token],
    /// What follows the anchor, and everything in reach, other sentences included.
    following: &'a [Token],
    wider: &'a [Token],
}

impl<'a> Window<'a> {
    fn around(tokens: &'a [Token], at: usize) -> Option<Self> {
        let is_end = |token: &Token| token.role == Role::End;
        let (start, end) = (at.saturating_sub(REACH), tokens.len().min(at + 1 + REACH));
        let before = tokens.get(start..at)?.rsplit(is_end).next()?;
        let following = tokens.get(at + 1..end)?;
        let after = following.split(is_end).next()?;
        let sentence = tokens.get(at - before.len()..=at + after.len())?;
        Some(Self {
            anchor: *tokens.get(at)?,
            sentence,
            before,
            after,
            following,
            wider: tokens.get(start..end)?,
        })
    }

    fn within(&self, distance: usize) -> &'a [Token] {
        let at = self.before.len();
        self.sentence
            .get(at.saturating_sub(distance)..=at + distance.min(self.after.len()))
            .unwrap_or_default()
    }

    /// 0: every word near the anchor is known and to the point; 1: some are unknown; 2: the sentence has a
    /// distractor; 3: it is near.
    fn distraction(&self) -> u8 {
        let distracts = |token: &Token| token.role == Role::Distractor;
        let near = self.within(NEAR);
        [near.contains(&Token::UNKNOWN), self.sentence.iter().any(distracts), near.iter().any(distracts)]
            .into_iter()
            .zip(1..)
            .filter_map(|(holds, level)| holds.then_some(level))
            .max()
            .unwrap_or(0)
    }

    /// The nearest action on each side of the anchor.
    fn actions(&self) -> [Option<(u8, Link)>; 2] {
        let is_action = |token: &Token| token.role == Role::Action;
        let at = self.before.len();
        let earlier = self.before.iter().rposition(is_action).map(|action| (action, action + 1..at));
        let later = self.after.iter().position(is_action).map(|gap| (at + 1 + gap, at + 1..at + 1 + gap));
        [earlier, later].map(|found| {
            let (action, between) = found?;
            let distance = |token: &Token| match token.role {
                Role::Distractor | Role::Noun | Role::PersonalNoun | Role::Topic | Role::Setting => 2,
                _ if *token == Token::UNKNOWN => 2,
                Role::Preposition => 1,
                _ => 0,
            };
            // German and the Nordic languages negate after the object.
            let scope =
                action.min(at).saturating_sub(NEGATION_SPAN)..self.sentence.len().min(action.max(at + 1) + 1);
            let is_negated = self.sentence.get(scope)?.iter().any(|token| token.role == Role::Negation);
            let distance = self.sentence.get(between)?.iter().map(distance).max().unwrap_or(0);
            Some((self.sentence.get(action)?.concept, Link { distance, is_negated }))
        })
    }

    /// A later action on "it" or "them", as in "You have my data. Delete it."
    fn resumed(&self) -> Option<u8> {
        self.following.array_windows().find_map(|[first, second]| match (first.role, second.role) {
            (Role::Action, Role::Pronoun) => Some(first.concept),
            (Role::Pronoun, Role::Action) => Some(second.concept),
            _ => None,
        })
    }

    fn has_speaker(&self) -> bool {
        self.sentence.iter().any(|token| matches!(token.role, Role::Speaker | Role::My | Role::AboutMe))
    }

    fn claim(&self) -> Claim {
        if self.within(ABOUT_ME_SPAN).iter().any(|token| token.role == Role::AboutMe) {
            return Claim::AboutMe;
        }
        // Romance and Slavic languages put the adjective, and at times the owner, after the noun.
        let in_phrase = |token: &&Token| !outside_phrase(token);
        let has = |role| {
            let before = self.before.iter().rev().take_while(in_phrase);
            before.chain(self.after.iter().take_while(in_phrase)).any(|token| token.role == role)
        };
        match (has(Role::My), self.anchor.role == Role::PersonalNoun || has(Role::Personal)) {
            (true, true) => Claim::MyPersonal,
            (true, false) => Claim::Mine,
            (false, true) => Claim::Personal,
            (false, false) => Claim::Anyones,
        }
    }
}

fn outside_phrase(token: &&Token) -> bool {
    !matches!(token.role, Role::My | Role::Personal | Role::Modifier)
}

/// The concepts met so far, so that repeating a word adds no weight.
struct Seen([bool; 256]);

impl Default for Seen {
    fn default() -> Self {
        Self([false; 256])
    }
}

impl Seen {
    fn new_in(&mut self, tokens: &[Token]) -> impl Iterator<Item = u8> {
        tokens.iter().map(|token| token.concept).filter(|&concept| {
            concept != 0
                && self.0.get_mut(usize::from(concept)).is_some_and(|seen| !std::mem::replace(seen, true))
        })
    }
}
