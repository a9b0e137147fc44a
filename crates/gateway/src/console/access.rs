//! Who is looking: the sign-in behind a cookie, checked afresh for each request, and the token of its forms.

use std::collections::HashMap;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use jiff::SignedDuration;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use toolbooth::store::{self, Action, Edit, Keep};
use toolbooth::{Booth, Level};

use super::{Console, Problem};
use crate::from_now;
use crate::masks::Masks;
use crate::random;
use crate::serve::{Identity, Permission, Scope, Service};

const DOCUMENTS: &str = "console-sign-in";
const LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// A person who is signed in, and what they asked for.
#[derive(Clone)]
pub(super) struct Viewer {
    pub(super) identity: Identity,
    pub(super) service: Service,
    /// The path and query of the request.
    pub(super) address: String,
    pub(super) query: Fields,
    cookie: String,
    sign_in: SignIn,
}

/// A form that came from one of the viewer's own pages.
pub(super) struct Posted(pub(super) Viewer, pub(super) Fields);

/// The fields of a form or a query.
#[derive(Clone, Default)]
pub(super) struct Fields(HashMap<String, String>);

/// What a sign-in rests on. It ends when that does.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Credential {
    /// The id of a key.
    Key(String),
    /// An OIDC token.
    Token(String),
    /// A one-time link.
    Link,
}

/// It is kept in the store, so that every node knows it.
#[derive(Clone, Serialize, Deserialize)]
struct SignIn {
    credential: Credential,
    /// Never leaves the server. Form tokens and the tags of masks come from it.
    secret: String,
}

/// Starts a sign-in, on the record, and returns its `Set-Cookie` header.
pub(super) fn sign_in(
    edit: &mut Edit<'_>,
    public_url: &str,
    credential: Credential,
    name: &str,
) -> Result<String, store::Error> {
    let cookie = random::token()?;
    let sign_in = SignIn { credential, secret: random::token()? };
    edit.put(DOCUMENTS, &digest(&cookie), &sign_in, &Keep::until(from_now(LIFETIME)))?;
    edit.log(Action::new("signed_in").by(name))?;
    Ok(set_cookie(public_url, &cookie, LIFETIME.as_secs()))
}

/// Whom a one-time link signs in.
pub(super) fn first_admin() -> Identity {
    Identity::new("admin", Scope::Admin)
}

/// Agents and backends have no business here.
pub(super) fn is_for_people(scope: Scope) -> bool {
    matches!(scope, Scope::Reviewer | Scope::Auditor | Scope::Admin)
}

/// The store gets only this of a token, so that reading the store signs nobody in.
pub(super) fn digest(token: &str) -> String {
    blake3::hash(token.as_bytes()).to_string()
}

impl Viewer {
    pub(super) fn may(&self, permission: Permission) -> bool {
        self.identity.may(permission)
    }

    pub(super) fn require(&self, permission: Permission) -> Result<(), Problem> {
        let needed = if permission == Permission::Review { "reviewer" } else { "auditor" };
        let message = || format!("This needs a key with the scope {needed} or admin.");
        self.may(permission).then_some(()).ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, message()))
    }

    /// Runs what touches the store, or the detectors, off the threads that serve requests.
    pub(super) async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &Booth) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let viewer = self.clone();
        self.service.blocking(move |booth| work(&viewer, booth)).await?
    }

    pub(super) fn masks(&self, booth: &Booth, visible: &[Level]) -> Masks {
        Masks::new(booth.policy(), visible, *self.seal("masks").as_bytes())
    }

    /// A digest that only this sign-in gives, and that tells the viewer nothing of `text`.
    pub(super) fn seal(&self, text: &str) -> blake3::Hash {
        blake3::keyed_hash(blake3::hash(self.sign_in.secret.as_bytes()).as_bytes(), text.as_bytes())
    }

    /// The field that every form needs.
    pub(super) fn token(&self) -> Markup {
        html! { input type="hidden" name="token" value=(self.seal("forms")); }
    }

    /// Ends the sign-in, and returns the `Set-Cookie` header that removes its cookie.
    pub(super) fn sign_out(&self, booth: &Booth) -> Result<String, store::Error> {
        booth.store().delete_document(DOCUMENTS, &digest(&self.cookie))?;
        Ok(set_cookie(self.service.public_url(), "", 0))
    }

    /// Checks that the sign-in still stands, as after a long wait.
    pub(super) async fn confirm(&self) -> Result<(), Problem> {
        let found = find(&self.service, &self.cookie).await?;
        found.map(drop).ok_or_else(|| Problem::SignIn(String::new()))
    }
}

impl FromRequestParts<Console> for Viewer {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        Console { service, .. }: &Console,
    ) -> Result<Self, Problem> {
        let address = parts.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
        let cookie =
            cookie_in(&parts.headers, cookie_name(service.public_url())).unwrap_or_default().to_owned();
        let Some((sign_in, identity)) = find(service, &cookie).await? else {
            return Err(Problem::SignIn(if parts.method == Method::GET { address } else { String::new() }));
        };
        let query = Fields::parse(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(Self { identity, service: service.clone(), address, query, cookie, sign_in })
    }
}

impl FromRequest<Console> for Posted {
    type Rejection = Problem;

    async fn from_request(request: Request, console: &Console) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        let viewer = Viewer::from_request_parts(&mut parts, console).await?;
        let form = Fields::read(&console.service, body).await?;
        // Hashes compare in constant time.
        if blake3::Hash::from_hex(form.get("token")).is_ok_and(|token| token == viewer.seal("forms")) {
            return Ok(Self(viewer, form));
        }
        let message = "This form is not from your present sign-in, so nothing was done. Load the page again.";
        Err(Problem::new(StatusCode::FORBIDDEN, message))
    }
}

impl Fields {
    pub(super) fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub(super) async fn read(service: &Service, body: Body) -> Result<Self, Problem> {
        Ok(Self::parse(&service.read_body(body).await?))
    }

    /// A field exactly as it was sent.
    pub(super) fn exact(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// A field without outer spaces; empty if it is missing.
    pub(super) fn get(&self, name: &str) -> &str {
        self.exact(name).unwrap_or_default().trim()
    }

    /// A field, unless it is empty.
    pub(super) fn given(&self, name: &str) -> Option<String> {
        Some(self.get(name).to_owned()).filter(|text| !text.is_empty())
    }
}

async fn find(service: &Service, cookie: &str) -> Result<Option<(SignIn, Identity)>, Problem> {
    if cookie.is_empty() {
        return Ok(None);
    }
    let key = digest(cookie);
    let sign_in = service.blocking(move |booth| booth.store().document::<SignIn>(DOCUMENTS, &key)).await??;
    let Some(sign_in) = sign_in else { return Ok(None) };
    let identity = match &sign_in.credential {
        Credential::Key(id) => service.identity_of(id).await,
        Credential::Token(token) => service.authenticate(token).await,
        Credential::Link => Ok(first_admin()),
    };
    match identity {
        Ok(identity) => Ok(is_for_people(identity.scope).then_some((sign_in, identity))),
        Err(error) if error.status.is_client_error() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Over TLS, the prefix keeps a neighbouring host from planting a cookie.
fn cookie_name(public_url: &str) -> &'static str {
    if public_url.starts_with("https:") { "__Host-toolbooth" } else { "toolbooth" }
}

/// `Lax`, so that a link in a notification opens its ticket. No GET of a signed-in page changes anything.
fn set_cookie(public_url: &str, value: &str, seconds: i64) -> String {
    let name = cookie_name(public_url);
    let reach = if name.starts_with("__Host-") { "Path=/; Secure" } else { "Path=/console" };
    format!("{name}={value}; Max-Age={seconds}; {reach}; HttpOnly; SameSite=Lax")
}

fn cookie_in<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let cookies =
        headers.get_all(header::COOKIE).into_iter().filter_map(|value| str::from_utf8(value.as_bytes()).ok());
    cookies
        .flat_map(|line| line.split(';'))
        .find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}
