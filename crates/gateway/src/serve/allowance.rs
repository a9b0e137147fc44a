//! How much one key or token may ask of a node, so that a client which runs wild leaves room for the others.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::response::Response;
use http_body_util::BodyExt;
use parking_lot::Mutex;

use super::ApiError;

const WINDOW: Duration = Duration::from_secs(1);

/// Requests are counted by what they present, before that is checked: only its holder can spend a key's share.
pub(super) struct Allowances {
    max_rate: usize,
    max_in_progress: usize,
    hasher: RandomState,
    window: Mutex<Window>,
}

/// A request in progress, until it is dropped.
pub(super) struct Turn(Arc<()>);

/// Who has asked in this second, or still has a request in progress.
struct Window {
    start: Instant,
    holders: HashMap<u64, Holder>,
}

#[derive(Default)]
struct Holder {
    requests: usize,
    /// Each [`Turn`] has a clone.
    turns: Arc<()>,
}

impl Allowances {
    pub(super) fn new(max_rate: usize, max_in_progress: usize) -> Self {
        let window = Window { start: Instant::now(), holders: HashMap::new() };
        Self { max_rate, max_in_progress, hasher: RandomState::new(), window: Mutex::new(window) }
    }

    pub(super) fn admit(&self, token: &str, now: Instant) -> Result<Turn, ApiError> {
        let name = self.hasher.hash_one(token);
        let mut window = self.window.lock();
        if now.saturating_duration_since(window.start) >= WINDOW {
            window.start = now;
            window.holders.retain(|_, holder| {
                holder.requests = 0;
                holder.in_progress() > 0
            });
        }
        let holder = window.holders.entry(name).or_default();
        if holder.requests >= self.max_rate {
            return Err(too_many(format!("a key may send {} requests a second", self.max_rate)));
        }
        if holder.in_progress() >= self.max_in_progress {
            return Err(too_many(format!("a key may have {} requests in progress", self.max_in_progress)));
        }
        holder.requests += 1;
        Ok(Turn(Arc::clone(&holder.turns)))
    }
}

impl Turn {
    /// A stream is in progress until its end.
    pub(super) fn last_through(self, response: Response) -> Response {
        if response.body().size_hint().exact().is_some() {
            return response;
        }
        let Self(turn) = self;
        let holding = move |frame| {
            let _held = &turn;
            frame
        };
        response.map(|body| Body::new(body.map_frame(holding)))
    }
}

impl Holder {
    fn in_progress(&self) -> usize {
        Arc::strong_count(&self.turns) - 1
    }
}

fn too_many(message: String) -> ApiError {
    ApiError::new(StatusCode::TOO_MANY_REQUESTS, "too_many_requests", message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_second_gives_each_key_its_rate_anew_and_forgets_the_idle() {
        let (allowances, now) = (Allowances::new(2, 9), Instant::now());
        let passes = |token, time| allowances.admit(token, time).is_ok();
        assert_eq!(["a", "a", "a", "b"].map(|token| passes(token, now + WINDOW)), [true, true, false, true]);
        assert!(passes("a", now + 2 * WINDOW));
        assert_eq!(allowances.window.lock().holders.len(), 1);
    }

    #[test]
    fn a_stream_keeps_its_turn_until_it_is_dropped() {
        let (allowances, now) = (Allowances::new(9, 1), Instant::now());
        let stream = Body::from_stream(futures_util::stream::pending::<std::io::Result<String>>());
        let response = allowances.admit("a", now).unwrap().last_through(Response::new(stream));
        assert!(allowances.admit("a", now + 2 * WINDOW).is_err());
        drop(response);
        assert!(allowances.admit("a", now + 2 * WINDOW).is_ok());
    }
}
