//! The review console: pages that the server renders, with one style sheet and one script, all inside the binary.
//!
//! A handler takes a `Viewer` or a `Posted`, which prove the sign-in and the form's token. It passes tickets and
//! records through `Masks` before any of their text reaches a page.

mod access;
mod answer;
mod audit;
mod conversation;
mod edit;
mod insights;
mod layout;
mod playground;
mod queue;
mod reasons;
mod record;
mod reveal;
mod sample;
mod sign_in;
mod ticket;
mod verification;

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{FromRef, Path, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get, post};

pub use sign_in::{first_link, new_link};

use crate::serve::Service;
use layout::Problem;
use verification::Verification;

/// The most that is read from someone who is not signed in.
const SMALL_FORM_BYTES: usize = 64 << 10;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Each file's name, type and text.
const ASSETS: [(&str, &str, &str); 4] = [
    ("style.css", "text/css; charset=utf-8", crate::html::STYLE),
    (
        "console.css",
        "text/css; charset=utf-8",
        concat!(include_str!("assets/frame.css"), include_str!("assets/pages.css")),
    ),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

#[derive(Clone)]
struct Console {
    service: Service,
    verification: Arc<Verification>,
}

/// The console's routes under `/console`, and a redirect to it from `/`.
pub fn router(service: &Service) -> Router<Service> {
    let console = Console { service: service.clone(), verification: Arc::default() };
    let home = || async { Redirect::to("/console") };
    Router::new()
        .route("/", get(home))
        .route("/console/", get(home))
        .route("/console", get(queue::page))
        .route("/console/changes", get(queue::changes))
        .route("/console/tickets/{id}", get(ticket::page))
        .route("/console/tickets/{id}/answer", post(answer::answer))
        .route("/console/tickets/{id}/edit", get(ticket::edit_page).post(answer::edit))
        .route("/console/reveal", post(reveal::reveal))
        .route("/console/mask", post(reveal::mask))
        .route("/console/audit", get(audit::page))
        .route("/console/audit/{id}", get(record::page))
        .route("/console/audit/{id}/session", get(record::timeline))
        .route("/console/verification", get(verification::state).post(verification::start))
        .route("/console/insights", get(insights::page))
        .route("/console/sample", get(sample::page))
        .route("/console/sample/draw", get(sample::draw))
        .route("/console/sample/{id}", get(sample::decision).post(sample::mark))
        .route("/console/playground", get(playground::page).post(playground::run))
        .route("/console/sign-in", get(sign_in::page).post(sign_in::with_key))
        .route("/console/sign-out", post(sign_in::sign_out))
        .route("/console/assets/{version}/{name}", get(asset))
        .route("/console/{*rest}", any(async || Problem::no_page()))
        .route_layer(middleware::from_fn_with_state(service.clone(), guard))
        .with_state(console)
}

impl FromRef<Console> for Service {
    fn from_ref(console: &Console) -> Self {
        console.service.clone()
    }
}

/// Sets the headers of every answer.
async fn guard(State(service): State<Service>, request: Request, next: Next) -> Response {
    let mut response = match admit(&service, request).await {
        Ok(request) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Turns away the forms of other sites.
async fn admit(service: &Service, request: Request) -> Result<Request, Problem> {
    if request.method().is_safe() {
        return Ok(request);
    }
    let (parts, mut body) = request.into_parts();
    // A refusal that left the form unread would cut the connection.
    if body.size_hint().upper().is_some_and(|size| size <= SMALL_FORM_BYTES as u64) {
        body = service.read_body(body).await?.into();
    }
    if !is_from_here(&parts.headers, service.public_url()) {
        let message = "This form was sent from another site, so nothing was done.";
        return Err(Problem::new(StatusCode::FORBIDDEN, message));
    }
    Ok(Request::from_parts(parts, body))
}

/// Browsers send one of these headers with every form. Other clients cannot be made to send one by a page.
fn is_from_here(headers: &HeaderMap, public_url: &str) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin == public_url
                || origin.split_once("://").is_some_and(|(_, host)| Some(host) == text("host"))
        }
        (None, None) => true,
    }
}

/// The address of an asset changes with its text, so browsers may keep it for good.
fn asset_address(name: &str) -> String {
    format!("/console/assets/{}/{name}", *ASSET_VERSION)
}

static ASSET_VERSION: LazyLock<String> = LazyLock::new(|| {
    let digest = blake3::hash(ASSETS.map(|(_, _, text)| text).concat().as_bytes());
    digest.to_hex().chars().take(12).collect()
});

async fn asset(Path((version, name)): Path<(String, String)>) -> Result<Response, Problem> {
    let (_, kind, text) =
        ASSETS.into_iter().find(|(known, ..)| *known == name).ok_or_else(Problem::no_page)?;
    // During an upgrade, the page may have come from a node with other assets.
    let caching = if version == *ASSET_VERSION { "public, max-age=31536000, immutable" } else { "no-store" };
    Ok(([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, caching)], text).into_response())
}

/// `path` with a query of the pairs that have a value.
fn address(path: &str, pairs: &[(&str, &str)]) -> String {
    let given = pairs.iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

/// A redirect to an address that a form gave, if that is a page of the console.
fn back_to(address: &str) -> Redirect {
    let is_ours = address.strip_prefix("/console").is_some_and(|rest| rest.starts_with(['/', '?']))
        && address.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    Redirect::to(if is_ours { address } else { "/console" })
}
