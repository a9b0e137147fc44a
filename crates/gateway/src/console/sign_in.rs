//! Signing in, with a key or a one-time link, and out.

use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use http_body_util::Limited;
use jiff::SignedDuration;
use maud::html;
use toolbooth::Store;
use toolbooth::store::{self, Keep};

use super::access::{self, Credential, Fields, Posted};
use super::{Problem, address, back_to, layout};
use crate::html::Tone;
use crate::serve::{Service, keys};

const LINKS: &str = "console-link";
const LINK_LIFETIME: SignedDuration = SignedDuration::from_hours(1);

/// A link that signs in once as `admin`, within an hour.
///
/// # Errors
/// If the store does not answer.
pub fn new_link(store: &Store, public_url: &str) -> Result<String, store::Error> {
    let token = crate::random::token()?;
    store.put_document(
        LINKS,
        &access::digest(&token),
        &true,
        &Keep::until(crate::from_now(LINK_LIFETIME)),
    )?;
    Ok(address(&format!("{public_url}/console/sign-in"), &[("link", &token)]))
}

/// A [`new_link`] at the first start on a store, and afterwards as long as no person has another way in: a key, or
/// an identity provider. It blocks.
///
/// # Errors
/// If the store does not answer.
pub fn first_link(service: &Service) -> Result<Option<String>, store::Error> {
    let booth = service.booth();
    let store = booth.store();
    let is_first = store.edit(|edit| {
        let is_first = edit.get::<bool>("console", "started")?.is_none();
        edit.put("console", "started", &true, &Keep::default()).map(|()| is_first)
    })?;
    let has_people =
        service.takes_tokens() || keys::list(store)?.iter().any(|key| access::is_for_people(key.scope));
    (is_first || !has_people).then(|| new_link(store, service.public_url())).transpose()
}

pub(super) async fn page(
    State(service): State<Service>,
    method: Method,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let query = Fields::parse(query.unwrap_or_default().as_bytes());
    let Some(link) = query.given("link").filter(|_| method == Method::GET) else {
        return Ok(form(StatusCode::OK, query.get("next"), None));
    };
    let (link, url) = (access::digest(&link), service.public_url().to_owned());
    let take = move |store: &Store| {
        // Looking first keeps a wrong link from taking the lock that decisions need.
        let Some(true) = store.document(LINKS, &link)? else { return Ok(None) };
        store.edit(|edit| {
            let is_unused = edit.delete(LINKS, &link)?;
            is_unused
                .then(|| access::sign_in(edit, &url, Credential::Link, &access::first_admin().name))
                .transpose()
        })
    };
    Ok(match service.blocking(move |booth| take(booth.store())).await?? {
        Some(cookie) => ([(header::SET_COOKIE, cookie)], Redirect::to("/console")).into_response(),
        None => form(
            StatusCode::UNAUTHORIZED,
            "",
            Some("This link has been used, or has expired. Sign in with a key."),
        ),
    })
}

pub(super) async fn with_key(State(service): State<Service>, body: Body) -> Result<Response, Problem> {
    let fields = Fields::read(&service, Body::new(Limited::new(body, super::SMALL_FORM_BYTES))).await?;
    let (key, next) = (fields.get("key"), fields.get("next"));
    let identity = match service.authenticate(key).await {
        Ok(identity) if access::is_for_people(identity.scope) => identity,
        Ok(_) => {
            let problem =
                "That key is a program's. The console takes keys with the scope reviewer, auditor or admin.";
            return Ok(form(StatusCode::FORBIDDEN, next, Some(problem)));
        }
        Err(error) if error.status.is_client_error() => {
            return Ok(form(StatusCode::UNAUTHORIZED, next, Some(&layout::as_sentence(&error.message))));
        }
        Err(error) => return Err(error.into()),
    };
    let credential =
        identity.key_id.clone().map_or_else(|| Credential::Token(key.to_owned()), Credential::Key);
    let url = service.public_url().to_owned();
    let start =
        move |store: &Store| store.edit(|edit| access::sign_in(edit, &url, credential, &identity.name));
    let cookie = service.blocking(move |booth| start(booth.store())).await??;
    Ok(([(header::SET_COOKIE, cookie)], back_to(next)).into_response())
}

pub(super) async fn sign_out(Posted(viewer, _): Posted) -> Result<Response, Problem> {
    let cookie = viewer.work(|viewer, booth| Ok(viewer.sign_out(booth)?)).await?;
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to("/console/sign-in")).into_response())
}

fn form(status: StatusCode, next: &str, problem: Option<&str>) -> Response {
    let body = html! {
        @if let Some(problem) = problem { (layout::notice(Tone::Bad, html! { (problem) })) }
        form.stack method="post" action="/console/sign-in" {
            input type="hidden" name="next" value=(next);
            label { "Key" input type="password" name="key" autocomplete="current-password" required autofocus; }
            button.primary { "Sign in" }
        }
        p.muted { "No key yet? On the server, run:" }
        pre { "toolbooth keys create NAME --scope reviewer" }
    };
    (status, layout::alone("Sign in", body)).into_response()
}
