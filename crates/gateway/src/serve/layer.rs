//! What happens around every request, whichever front serves it.

use std::time::Instant;

use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{Service, authenticate};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// Holds a request to its key's allowance, counts it, and completes the head of its reply. It is one layer, since
/// each costs every request several allocations.
pub(super) async fn around(State(service): State<Service>, request: Request, next: Next) -> Response {
    let (start, route) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let (id, has_body) = (request.headers().get(REQUEST_ID).cloned(), !request.body().is_end_stream());
    let admit = |token| service.shared.allowances.admit(token, start);
    let mut response = match authenticate::token_in(request.headers()).map(admit) {
        None => next.run(request).await,
        Some(Ok(turn)) => turn.last_through(next.run(request).await),
        Some(Err(refusal)) => refusal.into_response(),
    };
    service.shared.telemetry.note_request(route.as_ref(), response.status(), start.elapsed());
    if let Some(id) = id {
        response.headers_mut().entry(REQUEST_ID).or_insert(id);
    }
    if has_body {
        close_after_refusal(&mut response);
    }
    name_the_provider(&service, &mut response);
    response
}

/// A refusal may come before the body is read. The connection then ends, and the client must not use it again.
fn close_after_refusal(response: &mut Response) {
    if response.status().is_client_error() || response.status().is_server_error() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
}

/// This is how an MCP client finds where to sign in.
fn name_the_provider(service: &Service, response: &mut Response) {
    if response.status() == StatusCode::UNAUTHORIZED && service.takes_tokens() {
        let about = format!("{}/.well-known/oauth-protected-resource", service.public_url());
        let challenge = HeaderValue::try_from(format!("Bearer resource_metadata=\"{about}\""));
        response.headers_mut().extend(challenge.ok().map(|challenge| (header::WWW_AUTHENTICATE, challenge)));
    }
}
