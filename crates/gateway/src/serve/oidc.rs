//! Bearer tokens of an OpenID Connect provider, mapped by their claims to an [`Identity`].

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use parking_lot::RwLock;
use reqwest::Url;
use serde_json::Value;
use tokio::sync::Mutex;

use super::{ApiError, Grant, Identity, Scope};

/// How long the provider's keys are used before they are fetched again, and for how long while that fails.
const KEYS_FRESH_FOR: Duration = Duration::from_secs(5 * 60);
const KEYS_GOOD_FOR: Duration = Duration::from_secs(24 * 3600);
/// Tokens that name unknown keys must not flood the provider.
const BETWEEN_FETCHES: Duration = Duration::from_secs(5);
const FETCH_PATIENCE: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
/// A signature takes longer to check than an event to judge, so a good token is remembered.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);
const MAX_REMEMBERED: usize = 10_000;

/// Which tokens are taken, and what their claims mean. A claim is a name, or a dotted path.
#[derive(Clone, Debug)]
pub struct Oidc {
    /// The provider, exactly as `iss` has it.
    pub issuer: String,
    /// What `aud` must hold.
    pub audience: String,
    /// The provider's keys, if they are not to be discovered.
    pub jwks_url: Option<String>,
    /// The claim that names the holder.
    pub name_claim: String,
    /// The claim with their role, or a list of which the first that the policy has is taken.
    pub role_claim: String,
    /// The claim with their scopes or groups.
    pub scope_claim: String,
    /// Which value of that claim gives which scope; the first that a token has counts. If there are none,
    /// `toolbooth:SCOPE` does, the narrowest first.
    pub scopes: Vec<(String, Scope)>,
    /// The claims that become attributes of the principal, each under the last part of its path.
    pub attributes: Vec<String>,
}

pub(super) struct Provider {
    pub(super) settings: Oidc,
    keys: RwLock<Option<(Instant, Arc<[Key]>)>>,
    /// When the keys were last asked for.
    fetch: Mutex<Option<Instant>>,
    remembered: RwLock<HashMap<blake3::Hash, (Instant, Identity)>>,
}

struct Key {
    id: Option<String>,
    key: DecodingKey,
}

impl Provider {
    pub(super) fn new(mut settings: Oidc) -> Result<Self, String> {
        [&settings.issuer].into_iter().chain(&settings.jwks_url).try_for_each(|url| secure(url).map(drop))?;
        if settings.scopes.is_empty() {
            settings.scopes = Scope::ALL.map(|scope| (format!("toolbooth:{scope}"), scope)).into();
        }
        Ok(Self { settings, keys: RwLock::default(), fetch: Mutex::default(), remembered: RwLock::default() })
    }

    pub(super) async fn authenticate(
        &self,
        service: &super::Service,
        token: &str,
    ) -> Result<Identity, ApiError> {
        let hash = blake3::hash(token.as_bytes());
        let known = self.remembered.read().get(&hash).cloned();
        let identity = match known.filter(|(since, _)| since.elapsed() < REMEMBERED_FOR) {
            Some((_, identity)) => identity,
            None => {
                let claims = self.verify(service.http(), token).await?;
                let identity = self.settings.identity(&claims, service.booth().policy())?;
                let mut remembered = self.remembered.write();
                if remembered.len() >= MAX_REMEMBERED {
                    remembered.clear();
                }
                remembered.insert(hash, (Instant::now(), identity.clone()));
                identity
            }
        };
        if identity.has_expired() { Err(refusal("it has expired")) } else { Ok(identity) }
    }

    async fn verify(&self, http: &reqwest::Client, token: &str) -> Result<Value, ApiError> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refusal("it is not a signed JWT"))?;
        let family = header.alg.family();
        if family == AlgorithmFamily::Hmac {
            return Err(refusal("it is signed with a shared secret"));
        }
        let fits = |key: &Key| key.key.family() == family && (header.kid.is_none() || header.kid == key.id);
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.validate_nbf = true;
        let mut cause = "none of the provider's keys signed it";
        for Key { key, .. } in self.keys(http, fits).await?.iter().filter(|key| fits(key)) {
            cause = match jsonwebtoken::decode(token, key, &validation).map_err(|error| error.into_kind()) {
                Ok(data) => return Ok(data.claims),
                Err(ErrorKind::ExpiredSignature) => "it has expired",
                Err(ErrorKind::ImmatureSignature) => "it is not valid yet",
                Err(ErrorKind::InvalidIssuer) => "it is from another issuer",
                Err(ErrorKind::InvalidAudience) => "it is for another audience",
                Err(ErrorKind::MissingRequiredClaim(_)) => "it lacks `exp`, `iss` or `aud`",
                Err(_) => cause,
            };
        }
        Err(refusal(cause))
    }

    /// The provider's keys, fetched anew if they are old or none `fits`.
    async fn keys(
        &self,
        http: &reqwest::Client,
        fits: impl Fn(&Key) -> bool,
    ) -> Result<Arc<[Key]>, ApiError> {
        let younger_than = |age| {
            let held = self.keys.read().clone();
            held.filter(|(since, _)| since.elapsed() < age).map(|(_, keys)| keys)
        };
        if let Some(keys) = younger_than(KEYS_FRESH_FOR).filter(|keys| keys.iter().any(&fits)) {
            return Ok(keys);
        }
        // A provider that hangs holds up one request at a time, not all that the last keys can serve.
        let mut last = match (self.fetch.try_lock(), younger_than(KEYS_GOOD_FOR)) {
            (Ok(last), _) => last,
            (Err(_), Some(keys)) if keys.iter().any(&fits) => return Ok(keys),
            (Err(_), _) => self.fetch.lock().await,
        };
        if last.is_none_or(|time| time.elapsed() >= BETWEEN_FETCHES) {
            // Set before as well, for this future is dropped if its client hangs up.
            *last = Some(Instant::now());
            match self.settings.fetch_keys(http).await {
                Ok(keys) => *self.keys.write() = Some((Instant::now(), keys)),
                Err(cause) => tracing::error!(cause, "cannot fetch the identity provider's keys"),
            }
            *last = Some(Instant::now());
        }
        younger_than(KEYS_GOOD_FOR)
            .ok_or_else(|| ApiError::unavailable("the identity provider did not answer"))
    }
}

impl Oidc {
    /// The OAuth scope that a client must ask for to act as an agent, where scopes decide that.
    pub(super) fn agent_scope(&self) -> Option<&str> {
        let (value, _) = self.scopes.iter().find(|(_, scope)| *scope == Scope::Agent)?;
        matches!(&*self.scope_claim, "scope" | "scp").then_some(value)
    }

    fn identity(&self, claims: &Value, policy: &toolbooth::Policy) -> Result<Identity, ApiError> {
        let name =
            claim(claims, &self.name_claim).and_then(Value::as_str).filter(|name| !name.trim().is_empty());
        let name = name.ok_or_else(|| refusal(&format!("it lacks `{}`", self.name_claim)))?;
        // Some providers write this claim as text.
        let is_unverified =
            claim(claims, "email_verified").is_some_and(|flag| flag == false || flag == "false");
        if self.name_claim == "email" && is_unverified {
            return Err(refusal("its e-mail address is not verified"));
        }
        let held: Vec<&str> = match claim(claims, &self.scope_claim) {
            Some(Value::String(words)) => words.split(' ').chain([words.as_str()]).collect(),
            other => texts(other).collect(),
        };
        let scope =
            self.scopes.iter().find(|(value, _)| held.contains(&value.as_str())).ok_or_else(|| {
                ApiError::forbidden(format!("the token's `{}` gives it no scope here", self.scope_claim))
            })?;
        let roles = || texts(claim(claims, &self.role_claim));
        let attribute = |path: &String| {
            Some((path.rsplit(['.', '/']).next()?.to_owned(), claim(claims, path)?.clone()))
                .filter(|(name, _)| name != "id" && name != "role")
        };
        let grant = Grant {
            role: roles()
                .find(|role| policy.admits(Some(role)))
                .or_else(|| roles().next())
                .map(str::to_owned),
            attributes: self.attributes.iter().filter_map(attribute).collect(),
            ..Grant::default()
        };
        let expiry = claim(claims, "exp").and_then(Value::as_f64).ok_or_else(|| refusal("it lacks `exp`"))?;
        Ok(Identity {
            expires_at: Some(Timestamp::from_second(expiry as i64).unwrap_or(Timestamp::MAX)),
            grant: Arc::new(grant),
            ..Identity::new(name, scope.1)
        })
    }

    async fn fetch_keys(&self, http: &reqwest::Client) -> Result<Arc<[Key]>, String> {
        let url = match &self.jwks_url {
            Some(url) => url.clone(),
            None => {
                let url = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
                let about = fetch(http, &url).await?;
                let text = |name| about.get(name).and_then(Value::as_str);
                if text("issuer") != Some(&self.issuer) {
                    return Err(format!("{url} names the issuer {:?}", text("issuer").unwrap_or_default()));
                }
                text("jwks_uri").ok_or_else(|| format!("{url} has no `jwks_uri`"))?.to_owned()
            }
        };
        let set = fetch(http, &url).await?;
        // A set may hold keys of kinds that are of no use here.
        let usable = |jwk: &Value| {
            let jwk: Jwk = serde_json::from_value(jwk.clone()).ok()?;
            let signs = matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
            Some(Key { key: DecodingKey::from_jwk(&jwk).ok().filter(|_| signs)?, id: jwk.common.key_id })
        };
        let keys = set.get("keys").and_then(Value::as_array).ok_or_else(|| format!("{url} has no `keys`"))?;
        Ok(keys.iter().filter_map(usable).collect())
    }
}

/// Whoever can change the keys on their way can be anyone.
fn secure(url: &str) -> Result<Url, String> {
    let parsed = Url::parse(url).map_err(|cause| format!("`{url}` is not a URL: {cause}"))?;
    let host = parsed.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback());
    if parsed.scheme() == "https" || parsed.scheme() == "http" && is_local {
        Ok(parsed)
    } else {
        Err(format!("the identity provider's address `{url}` must be https"))
    }
}

async fn fetch(http: &reqwest::Client, url: &str) -> Result<Value, String> {
    let failed = |cause: reqwest::Error| format!("{url}: {}", super::service::describe(cause));
    let sent = http.get(secure(url)?).timeout(FETCH_PATIENCE).send().await;
    let (mut response, mut body) =
        (sent.and_then(reqwest::Response::error_for_status).map_err(failed)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_DOCUMENT_BYTES {
            return Err(format!("{url} is larger than {MAX_DOCUMENT_BYTES} bytes"));
        }
    }
    serde_json::from_slice(&body).map_err(|cause| format!("{url} is not JSON: {cause}"))
}

/// Some providers name their claims with URLs, which hold dots.
fn claim<'a>(claims: &'a Value, path: &str) -> Option<&'a Value> {
    claims.get(path).or_else(|| path.split('.').try_fold(claims, Value::get))
}

fn texts(claim: Option<&Value>) -> impl Iterator<Item = &str> {
    let items = claim.map(|claim| claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice));
    items.unwrap_or_default().iter().filter_map(Value::as_str)
}

fn refusal(cause: &str) -> ApiError {
    ApiError::unauthorized(format!("the token is not valid: {cause}"))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn the_last_keys_serve_while_a_fetch_hangs() {
        let settings = Oidc {
            issuer: "http://localhost".into(),
            audience: String::new(),
            jwks_url: None,
            name_claim: String::new(),
            role_claim: String::new(),
            scope_claim: String::new(),
            scopes: Vec::new(),
            attributes: Vec::new(),
        };
        let key = Key { id: None, key: DecodingKey::from_secret(b"k").unwrap() };
        let stale = Some((Instant::now() - 2 * KEYS_FRESH_FOR, [key].into()));
        let provider = Provider { keys: stale.into(), ..Provider::new(settings).unwrap() };
        let (_hanging, http) = (provider.fetch.try_lock(), crate::serve::http_client().unwrap());
        assert!(provider.keys(&http, |_| true).now_or_never().is_some_and(|keys| keys.is_ok()));
        assert!(provider.keys(&http, |_| false).now_or_never().is_none());
    }
}
