//! A proxy between an MCP client and a server.
//!
//! Messages are relayed as JSON, so members that we do not know pass intact. Each is parsed strictly and
//! written afresh, so the peer reads exactly what was judged.

mod content;
mod message;
mod relay;
mod stdio;
mod tools;

pub(crate) use message::without_lone_surrogates;
pub use relay::{Caller, Outgoing, Relay};
pub use stdio::proxy;
