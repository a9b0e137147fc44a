//! The client's end: where its messages go, and the order in which its own are passed on.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

/// How many messages are read ahead of the one whose turn it is.
const READ_AHEAD: usize = 256;

/// Where messages for the client go.
#[derive(Clone)]
pub(in crate::mcp) enum Outlet {
    /// The one stream that the client reads.
    Direct(fn(&Value)),
    /// The stream of one HTTP request.
    Stream(mpsc::Sender<Value>),
    /// A stream that the client may never open. What does not fit is lost.
    Mailbox(mpsc::Sender<Value>),
    /// There is none: the relay is shared by all the stateless clients of one principal.
    Nowhere,
}

/// Keeps the messages of one stream in order, though each has a task of its own.
pub(in crate::mcp) struct Turns {
    places: Arc<Semaphore>,
    last: Option<oneshot::Receiver<()>>,
}

/// A message's place in that order. The default waits for nothing, and nothing waits for it.
#[derive(Default)]
pub(in crate::mcp) struct Turn {
    earlier: Option<oneshot::Receiver<()>>,
    done: Option<oneshot::Sender<()>>,
    _place: Option<OwnedSemaphorePermit>,
}

impl Outlet {
    /// A client that has gone misses it.
    pub(super) async fn send(&self, message: Value) {
        match self {
            Self::Direct(write) => write(&message),
            Self::Stream(stream) => drop(stream.send(message).await),
            Self::Mailbox(mailbox) => drop(mailbox.try_send(message)),
            Self::Nowhere => {}
        }
    }
}

impl Turns {
    pub(in crate::mcp) fn new() -> Self {
        Self { places: Arc::new(Semaphore::new(READ_AHEAD)), last: None }
    }

    pub(in crate::mcp) async fn next(&mut self) -> Turn {
        let (done, next) = oneshot::channel();
        let place = self.places.clone().acquire_owned().await.ok();
        Turn { earlier: self.last.replace(next), done: Some(done), _place: place }
    }
}

impl Turn {
    /// Waits for the message before this one. The next goes ahead when what this returns is dropped.
    pub(super) async fn come(self) -> Option<oneshot::Sender<()>> {
        if let Some(earlier) = self.earlier {
            let _ = earlier.await;
        }
        self.done
    }
}
