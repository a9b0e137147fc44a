//! From a request's bearer token to an [`Identity`].

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::extract::{FromRef, FromRequestParts};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, header};
use parking_lot::RwLock;
use tokio::sync::Semaphore;

use super::{ApiError, Identity, Service, keys};

/// The store tells of a revocation at once. This bounds the delay should that word be lost.
const FRESH_FOR: Duration = Duration::from_secs(5);
/// Made-up keys must not take the threads that real work needs.
const MAX_LOOKUPS: usize = 4;

/// The keys that were presented lately, by id.
pub(super) struct KeyCache {
    known: RwLock<HashMap<String, Known>>,
    /// Counts the store's changes. What was read before the last one is read again.
    changes: AtomicU64,
    lookups: Semaphore,
}

#[derive(Clone)]
struct Known {
    identity: Identity,
    hash: blake3::Hash,
    changes: u64,
    read_at: Instant,
}

impl Identity {
    /// The sender of a request, by `Authorization: Bearer` or else `x-api-key`.
    ///
    /// # Errors
    /// As [`Service::authenticate`].
    pub async fn from_headers(service: &Service, headers: &HeaderMap) -> Result<Self, ApiError> {
        match token_in(headers) {
            Some(token) => service.authenticate(token).await,
            None => Err(ApiError::unauthorized(
                "send `Authorization: Bearer KEY`, with a key from `toolbooth keys create`",
            )),
        }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Identity
where
    Service: FromRef<S>,
{
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        Self::from_headers(&Service::from_ref(state), &parts.headers).await
    }
}

impl Service {
    /// The holder of a key or an OIDC token.
    ///
    /// # Errors
    /// 401 if it is not valid now; 503 if that cannot be found out.
    pub async fn authenticate(&self, token: &str) -> Result<Identity, ApiError> {
        let token = token.trim();
        let Some(id) = keys::id_in(token) else {
            let provider = self.shared.provider.as_ref().filter(|_| !token.starts_with(keys::PREFIX));
            return Box::pin(provider.ok_or_else(invalid)?.authenticate(self, token)).await;
        };
        let known = self.known(id).await?;
        // Hashes compare in constant time.
        if known.hash == blake3::hash(token.as_bytes()) { unexpired(known.identity) } else { Err(invalid()) }
    }

    /// The holder of a key that was presented earlier, for as long as it stays valid.
    ///
    /// # Errors
    /// As [`Service::authenticate`].
    pub async fn identity_of(&self, key_id: &str) -> Result<Identity, ApiError> {
        unexpired(self.known(key_id).await?.identity)
    }

    async fn known(&self, id: &str) -> Result<Known, ApiError> {
        let cache = &*self.shared.keys;
        let is_fresh = |known: &Known| known.read_at.elapsed() < FRESH_FOR;
        if let Some(known) = cache.get(id).filter(is_fresh) {
            return Ok(known);
        }
        let _turn = cache.lookups.acquire().await;
        if let Some(known) = cache.get(id).filter(is_fresh) {
            return Ok(known);
        }
        let (changes, wanted) = (cache.changes.load(Ordering::Acquire), id.to_owned());
        let found = match self.blocking(move |booth| keys::holder(booth.store(), &wanted)).await? {
            Ok(found) => found,
            // In an outage a caller who is known gets the verdict `guard_unavailable`, as at any other front.
            Err(cause) => return cache.get(id).ok_or_else(|| cause.into()),
        };
        let mut all = cache.known.write();
        let Some((identity, hash)) = found else {
            all.remove(id);
            return Err(invalid());
        };
        let known = Known { identity, hash, changes, read_at: Instant::now() };
        all.insert(id.to_owned(), known.clone());
        Ok(known)
    }
}

impl KeyCache {
    pub(super) fn new() -> Self {
        Self { known: RwLock::default(), changes: AtomicU64::new(0), lookups: Semaphore::new(MAX_LOOKUPS) }
    }

    pub(super) fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::AcqRel);
    }

    fn get(&self, id: &str) -> Option<Known> {
        let all = self.known.read();
        all.get(id).filter(|known| known.changes == self.changes.load(Ordering::Acquire)).cloned()
    }
}

/// What a request presents, whether or not it is valid.
pub(super) fn token_in(headers: &HeaderMap) -> Option<&str> {
    let text = |name| headers.get(name).and_then(|value: &HeaderValue| value.to_str().ok());
    let bearer = text(header::AUTHORIZATION.as_str())
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    bearer.map(|(_, token)| token).or_else(|| text("x-api-key")).map(str::trim)
}

fn invalid() -> ApiError {
    ApiError::unauthorized("the key is not known here, or was revoked")
}

fn unexpired(identity: Identity) -> Result<Identity, ApiError> {
    if identity.has_expired() { Err(ApiError::unauthorized("the key has expired")) } else { Ok(identity) }
}
