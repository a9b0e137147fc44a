//! The relays behind the endpoint: one for each session, and one for each principal's stateless requests.
//!
//! No two principals share a server's process or session, since what it says by itself does not say whom it is for.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use crate::mcp::relay::{Outlet, Proxy, Relay};
use crate::serve::Acting;

const MAX_IDLE: Duration = Duration::from_secs(30 * 60);
/// How many messages wait for a client that has no stream open.
const MAILBOX: usize = 256;

/// Whose a connection is, and its session unless it is stateless.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) owner: String,
    pub(super) session: Option<String>,
}

pub(super) struct Connection {
    pub(super) relay: Arc<Relay>,
    /// The messages that belong to no request. It is locked while a stream carries them.
    pub(super) mailbox: Arc<tokio::sync::Mutex<mpsc::Receiver<Value>>>,
    last_used: Mutex<Instant>,
}

pub(super) struct Pool {
    pub(super) proxy: Arc<Proxy>,
    most: usize,
    connections: Mutex<HashMap<Key, Arc<Connection>>>,
    closing: TaskTracker,
}

impl Pool {
    pub(super) fn new(proxy: Proxy, most: usize) -> Self {
        Self { proxy: Arc::new(proxy), most, connections: Mutex::default(), closing: TaskTracker::new() }
    }

    pub(super) fn get(&self, key: &Key) -> Option<Arc<Connection>> {
        self.connections.lock().get(key).cloned().inspect(|connection| connection.touch())
    }

    /// Clients often leave without a word, so a full pool drops the connection that has been idle longest: the
    /// owner's own, if it has one, so that one who reconnects in a loop pushes nobody else out. Nothing if all are in use.
    pub(super) fn open(&self, key: Key, acting: &Acting) -> Option<Arc<Connection>> {
        let mut connections = self.connections.lock();
        if let Some(connection) = connections.get(&key) {
            connection.touch();
            return Some(connection.clone());
        } else if connections.len() >= self.most {
            let idle = connections.iter().filter(|(_, connection)| connection.is_idle());
            let oldest = idle
                .min_by_key(|(other, each)| (other.owner != key.owner, *each.last_used.lock()))?
                .0
                .clone();
            self.retire(connections.remove(&oldest));
        }
        let (sender, mailbox) = mpsc::channel(MAILBOX);
        let background = if key.session.is_some() { Outlet::Mailbox(sender) } else { Outlet::Nowhere };
        let relay = Relay::new(self.proxy.clone(), acting.clone(), background);
        let connection = Arc::new(Connection {
            relay,
            mailbox: Arc::new(mailbox.into()),
            last_used: Instant::now().into(),
        });
        connections.insert(key, connection.clone());
        Some(connection)
    }

    pub(super) fn close(&self, key: &Key) {
        self.retire(self.connections.lock().remove(key));
    }

    pub(super) fn close_idle(&self) {
        let has_lapsed = |_: &Key, connection: &mut Arc<Connection>| {
            if !connection.is_idle() {
                connection.touch();
            }
            connection.last_used.lock().elapsed() > MAX_IDLE
        };
        self.retire(self.connections.lock().extract_if(has_lapsed).map(|(_, connection)| connection));
    }

    pub(super) async fn close_all(&self) {
        self.retire(self.connections.lock().drain().map(|(_, connection)| connection));
        self.closing.close();
        self.closing.wait().await;
    }

    fn retire(&self, connections: impl IntoIterator<Item = Arc<Connection>>) {
        for connection in connections {
            self.closing.spawn(async move { connection.relay.close().await });
        }
    }
}

impl Connection {
    fn touch(&self) {
        *self.last_used.lock() = Instant::now();
    }

    /// A request that is being read holds the connection too.
    fn is_idle(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) == 1 && !self.relay.is_busy() && self.mailbox.try_lock().is_ok()
    }
}
