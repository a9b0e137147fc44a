//! Request bodies, bounded in size, in time, and in the memory that all of them take together.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRef, FromRequest, Request};
use axum::http::StatusCode;
use bytes::Bytes;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;

use super::service::SMALL_BYTES;
use super::{ApiError, Service};

const PATIENCE: Duration = Duration::from_secs(120);
/// How many bodies of the largest size can be held at once.
const LARGEST_AT_ONCE: usize = 4;
const LEAST_BUDGET: usize = 64 << 20;
const SLOW_TO_PARSE_BYTES: usize = 256 << 10;

/// The body of a request. Name it after [`Identity`](super::Identity), so that no stranger's body is read.
pub struct Payload(pub Bytes);

impl<S: Send + Sync> FromRequest<S> for Payload
where
    Service: FromRef<S>,
{
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        Service::from_ref(state).read_body(request.into_body()).await.map(Self)
    }
}

impl Payload {
    /// It as UTF-8, where it is a file that was saved with a byte-order mark.
    pub(super) fn text(&self) -> Cow<'_, [u8]> {
        let mut text = Vec::new();
        let is_marked = matches!(self.0.first(), Some(0xef | 0xfe | 0xff));
        if is_marked && toolbooth::text_reader(&*self.0).read_to_end(&mut text).is_ok() {
            return text.into();
        }
        (*self.0).into()
    }

    /// It as a JSON object that repeats no key. An empty body is an empty object.
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        let parse = || {
            let text = self.text();
            match toolbooth::json::parse(if text.trim_ascii().is_empty() { b"{}" } else { &text }) {
                Ok(json) if !json.is_object() => Err(ApiError::bad_request("the body must be a JSON object")),
                json => json.and_then(serde_json::from_value).map_err(|cause| unreadable(&cause)),
            }
        };
        // The other connections of this thread move to another meanwhile.
        if self.0.len() > SLOW_TO_PARSE_BYTES { tokio::task::block_in_place(parse) } else { parse() }
    }
}

impl Service {
    /// Reads a body whole.
    ///
    /// # Errors
    /// 413 if it is too large, 408 if it is too slow, 503 while other bodies take all the room.
    pub async fn read_body(&self, mut body: Body) -> Result<Bytes, ApiError> {
        let most = self.max_body_bytes();
        let too_large = || {
            let message = format!("the body is larger than the limit of {most} bytes");
            ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
        };
        if body.size_hint().lower() > most as u64 {
            return Err(too_large());
        }
        let mut held = Held { bytes: Vec::new(), total: Arc::clone(&self.shared.body_bytes) };
        let reading = async {
            while let Some(frame) = body.frame().await {
                let Ok(data) = frame.map_err(|cause| unreadable(&cause))?.into_data() else { continue };
                if held.bytes.len() + data.len() > most {
                    return Err(too_large());
                }
                let is_full = held.push(&data) > most.saturating_mul(LARGEST_AT_ONCE).max(LEAST_BUDGET);
                // The limit on connections bounds small bodies, so large ones cannot shut them out.
                if is_full && held.bytes.len() > SMALL_BYTES {
                    return Err(ApiError::unavailable("too many large requests are in progress"));
                }
            }
            Ok(())
        };
        tokio::time::timeout(PATIENCE, reading).await.map_err(|_| {
            let message = format!("the body did not arrive in {} seconds", PATIENCE.as_secs());
            ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", message)
        })??;
        Ok(Bytes::from_owner(held))
    }
}

pub(super) fn unreadable(cause: &impl ToString) -> ApiError {
    ApiError::bad_request(format!("the body cannot be read: {:.300}", cause.to_string()))
}

/// Bytes that count towards the total until they are dropped.
struct Held {
    bytes: Vec<u8>,
    total: Arc<AtomicUsize>,
}

impl Held {
    /// Returns the new total.
    fn push(&mut self, data: &[u8]) -> usize {
        self.bytes.extend_from_slice(data);
        self.total.fetch_add(data.len(), Ordering::Relaxed) + data.len()
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes.len(), Ordering::Relaxed);
    }
}
