//! Wire formats to toolbooth events and back. Nothing here decides anything.

pub mod console;
pub mod hooks;
pub mod html;
pub mod jsonl;
pub mod lines;
mod masks;
pub mod mcp;
pub mod models;
mod random;
pub mod serve;
pub mod terms;

/// The time that is this far from now, or the last that there is.
fn from_now(length: jiff::SignedDuration) -> jiff::Timestamp {
    jiff::Timestamp::now().checked_add(length).unwrap_or(jiff::Timestamp::MAX)
}
