//! Counting and logging each request by its route. Paths and queries can hold secrets, so neither is told.

use std::time::Instant;

use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use crate::serve::Service;

pub(in crate::serve) async fn measure(
    State(service): State<Service>,
    request: Request,
    next: Next,
) -> Response {
    let (start, route) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let request_id = request.headers().get("x-request-id").cloned();
    let has_body = !request.body().is_end_stream();
    let mut response = next.run(request).await;
    let (route, status) = (route.as_ref().map_or("other", MatchedPath::as_str), response.status());
    service.shared.telemetry.metrics.count_request(route, status.as_u16(), start.elapsed());
    if status == StatusCode::UNAUTHORIZED || status == StatusCode::FORBIDDEN {
        tracing::warn!(route, status = status.as_u16(), "refused a request");
    } else {
        tracing::debug!(route, status = status.as_u16(), seconds = start.elapsed().as_secs_f64(), "request");
    }
    if let Some(id) = request_id {
        response.headers_mut().entry("x-request-id").or_insert(id);
    }
    // A refusal may come before the body is read. The connection then ends, and the client must not use it again.
    if has_body && (status.is_client_error() || status.is_server_error()) {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    // This is how an MCP client finds where to sign in.
    if status == StatusCode::UNAUTHORIZED && service.shared.provider.is_some() {
        let about = format!("{}/.well-known/oauth-protected-resource", service.public_url());
        let challenge = HeaderValue::try_from(format!("Bearer resource_metadata=\"{about}\""));
        response.headers_mut().extend(challenge.ok().map(|challenge| (header::WWW_AUTHENTICATE, challenge)));
    }
    response
}
