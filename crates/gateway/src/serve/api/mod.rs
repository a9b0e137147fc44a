//! The HTTP API. Its OpenAPI description is generated from the same table as its routes.

mod approvals;
mod audit;
mod authzen;
mod check;
mod health;
mod manage;
mod parameters;
mod schemas;
mod view;

use axum::Router;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{ApiError, Service};

const JSON: [(HeaderName, HeaderValue); 1] =
    [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))];

pub(super) fn router() -> Router<Service> {
    let (router, description) = OpenApiRouter::new()
        .routes(routes!(check::check))
        .routes(routes!(check::check_batch))
        .routes(routes!(parameters::parameters))
        .routes(routes!(approvals::list_approvals))
        .routes(routes!(approvals::get_approval))
        .routes(routes!(approvals::approve))
        .routes(routes!(approvals::deny))
        .routes(routes!(approvals::confirm))
        .routes(routes!(audit::search_audit))
        .routes(routes!(audit::get_record))
        .routes(routes!(audit::export_audit))
        .routes(routes!(audit::verify_audit))
        .routes(routes!(authzen::evaluation))
        .routes(routes!(authzen::evaluations))
        .routes(routes!(authzen::authzen_configuration))
        .routes(routes!(manage::list_keys, manage::create_key))
        .routes(routes!(manage::revoke_key))
        .routes(routes!(manage::list_sessions))
        .routes(routes!(manage::clear_session))
        .routes(routes!(health::policy))
        .routes(routes!(health::metrics))
        .routes(routes!(health::health))
        .routes(routes!(health::ready))
        .routes(routes!(health::protected_resource))
        .split_for_parts();
    let description = Bytes::from(schemas::complete(description).to_json().unwrap_or_default());
    router
        .route("/openapi.json", get(async move || (JSON, description)))
        .route("/healthz", get(health::health))
        .route("/readyz", get(health::ready))
}

/// Adds what applies to the routes of every front.
pub(super) fn finish(router: Router<Service>, service: &Service) -> Router {
    router
        .fallback(async || ApiError::not_found("there is no such route; /openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            ApiError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "method_not_allowed",
                "this route has no such method",
            )
        })
        .layer(axum::middleware::from_fn_with_state(service.clone(), super::layer::around))
        .with_state(service.clone())
}

type Reply = Result<Response, ApiError>;

fn reply(body: &impl Serialize) -> Reply {
    // Most verdicts fit.
    let mut bytes = Vec::with_capacity(768);
    serde_json::to_writer(&mut bytes, body)
        .map_err(|_| ApiError::unavailable("the reply cannot be written"))?;
    Ok((JSON, bytes).into_response())
}

/// The query string, refused in the API's own words.
struct Query<T>(T);

impl<T: DeserializeOwned> FromRequestParts<Service> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Service) -> Result<Self, ApiError> {
        query(&parts.uri).map(Self)
    }
}

/// A query string that holds the parameters of two types, and no others.
fn queries<A, B>(uri: &Uri) -> Result<(A, B), ApiError>
where
    A: DeserializeOwned + IntoParams,
    B: DeserializeOwned + IntoParams,
{
    let known = A::into_params(|| None).into_iter().chain(B::into_params(|| None));
    let known: Vec<String> = known.map(|parameter| parameter.name).collect();
    match query::<Vec<(String, String)>>(uri)?.iter().find(|(name, _)| !known.contains(name)) {
        Some((name, _)) => Err(ApiError::bad_request(format!(
            "unknown parameter `{name:.64}`, expected one of {}",
            known.join(", ")
        ))),
        None => Ok((query(uri)?, query(uri)?)),
    }
}

fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, ApiError> {
    let query = axum::extract::Query::try_from_uri(uri);
    query.map(|query| query.0).map_err(|cause| ApiError::bad_request(cause.body_text()))
}

/// The `{id}` of a path.
struct Id(String);

impl FromRequestParts<Service> for Id {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self, ApiError> {
        let path = axum::extract::Path::<String>::from_request_parts(parts, service).await;
        let id = path.ok().map(|path| path.0).filter(|id| !id.contains(char::is_control));
        id.map(Self).ok_or_else(|| ApiError::not_found("nothing has such an id"))
    }
}

/// How many items a page has.
fn page_size(asked: Option<usize>) -> Result<usize, ApiError> {
    Some(asked.unwrap_or(100))
        .filter(|size| (1..=1000).contains(size))
        .ok_or_else(|| ApiError::bad_request("`limit` is from 1 to 1000"))
}
