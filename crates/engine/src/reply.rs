//! How much of a reply can be shown while it is still being written. This only reads: the verdict on the whole
//! reply is what counts, and it never changes what is cleared here.

use crate::gates::restricted;
use crate::state::{Session, Snapshot, State, Unavailable};

/// What a session has read, as far as it bears on the agent's words.
#[derive(Clone, Copy, Debug)]
pub struct Exposure {
    /// Whether it has read restricted values. If not, no reply is changed.
    pub is_restricted: bool,
    /// Whether it has read untrusted content, which its replies may repeat.
    pub is_untrusted: bool,
}

/// The start of a text that is free of restricted values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clear {
    /// Its length in bytes.
    pub length: usize,
    /// Whether a value follows it. Its fate depends on the whole reply, so more text clears nothing.
    pub is_final: bool,
}

/// What the session has read.
///
/// # Errors
/// If the snapshot cannot be read.
pub fn exposure(snapshot: &dyn Snapshot) -> Result<Exposure, Unavailable> {
    let mut state = State::new(snapshot);
    let session: Session = state.get(&Session::row()).unwrap_or_default();
    let is_untrusted = !session.untrusted_sources.is_empty();
    state.into_writes().map(|_| Exposure { is_restricted: session.has_restricted_values, is_untrusted })
}

/// How much of `text` is clear, whatever follows it, or given that nothing does if it `is_whole`.
///
/// # Errors
/// If the snapshot cannot be read.
pub fn clear(snapshot: &dyn Snapshot, text: &str, is_whole: bool) -> Result<Clear, Unavailable> {
    let mut state = State::new(snapshot);
    let (value, open) = restricted::first(&mut state, text);
    let open = open.filter(|_| !is_whole).unwrap_or(text.len());
    let value = value.filter(|start| *start < open);
    state.into_writes().map(|_| Clear { length: value.unwrap_or(open), is_final: value.is_some() })
}
