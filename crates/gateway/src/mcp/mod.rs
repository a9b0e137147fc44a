//! A proxy between MCP clients and servers.
//!
//! Messages are relayed as JSON, so members that we do not know pass intact. Each is parsed strictly and
//! written afresh, so the peer reads exactly what was judged. There are three layers: a front ([`proxy`] or
//! [`Endpoint`]) carries a client's messages, `relay` has them judged, and `upstream` carries them to a server.

mod content;
mod endpoint;
mod headers;
mod message;
mod probe;
mod relay;
mod servers;
mod stdio;
mod tools;
mod upstream;

pub use endpoint::{Endpoint, Settings};
pub(crate) use message::without_lone_surrogates;
pub use probe::{call_tool, list_tools};
pub use servers::Server;
pub use stdio::proxy;
use tokio::sync::Semaphore;

/// Why a server cannot be named, started or asked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<message::Fault> for Error {
    fn from(fault: message::Fault) -> Self {
        Self(fault.message)
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self(cause.to_string())
    }
}

/// Runs work that may wait for the store or the judge. It stays on this thread, which spares each call two
/// wake-ups, while another takes over the runtime's tasks.
async fn blocking<T>(work: impl FnOnce() -> T) -> T {
    // Fewer than the runtime's spare threads, so that one is always left to take over.
    static THREADS: Semaphore = Semaphore::const_new(64);
    let _thread = THREADS.acquire().await;
    tokio::task::block_in_place(work)
}
