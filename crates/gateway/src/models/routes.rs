//! The proxy's routes. One that is not named here could carry a call past us, and is refused.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use toolbooth::{Event, Reply};

use super::deliver::{self, Delivery};
use super::dialect::{Chat, Dialect, Messages, Responses};
use super::request::{Asking, Exchange, Fault, Going, Guard};
use super::upstream::{self, Provider, Upstream};
use crate::serve::{ApiError, Identity, Service, ToolsRun};
use crate::terms;

const SESSION: &str = "toolbooth-session";
const CLAUDE_CODE_SESSION: &str = "x-claude-code-session-id";
const WAIT: &str = "toolbooth-wait";

/// The routes under `/openai` or `/anthropic`. An answer with a held call waits for a reviewer for `wait`.
pub fn router(service: &Service, upstream: Upstream, wait: Duration) -> Router<Service> {
    let path = format!("{}/{{*path}}", upstream.provider.prefix());
    let threads = Arc::new(Semaphore::new(deliver::MAX_THREADS));
    let proxy = Proxy { service: service.clone(), upstream, wait, guard: Guard::default(), threads };
    Router::new().route(&path, routing::any(serve)).with_state(Arc::new(proxy))
}

struct Proxy {
    service: Service,
    upstream: Upstream,
    wait: Duration,
    guard: Guard,
    threads: Arc<Semaphore>,
}

#[derive(Clone, Copy)]
enum Route {
    /// The model reads a conversation, and answers.
    Answer(&'static dyn Dialect),
    /// The provider reads a conversation, and counts its tokens.
    Count(&'static dyn Dialect),
    /// It has no conversation, and no call.
    Plain,
}

/// A request that has been judged.
enum Ready {
    Up(Box<Exchange>, Bytes),
    Answered(Response),
}

impl Route {
    fn of(provider: Provider, method: &Method, path: &str) -> Option<Self> {
        // The upstream must read the path as we do.
        let is_model = |name: &str| {
            let name = name.replace("%2F", "/").replace("%3A", ":");
            !name.contains("..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@".contains(c))
        };
        Some(match (provider, method.as_str(), path) {
            (Provider::OpenAi, "POST", "/chat/completions") => Self::Answer(&Chat),
            (Provider::OpenAi, "POST", "/responses" | "/responses/compact") => Self::Answer(&Responses),
            (Provider::OpenAi, "POST", "/responses/input_tokens") => Self::Count(&Responses),
            (
                Provider::OpenAi,
                "POST",
                "/embeddings"
                | "/moderations"
                | "/audio/speech"
                | "/audio/transcriptions"
                | "/images/generations",
            ) => Self::Plain,
            (Provider::Anthropic, "POST", "/messages") => Self::Answer(&Messages),
            (Provider::Anthropic, "POST", "/messages/count_tokens") => Self::Count(&Messages),
            (_, "GET", _) if path == "/models" || path.strip_prefix("/models/").is_some_and(is_model) => {
                Self::Plain
            }
            _ => return None,
        })
    }
}

async fn serve(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    let provider = proxy.upstream.provider;
    proxy.serve(request).await.unwrap_or_else(|error| worded(provider, error))
}

impl Proxy {
    async fn serve(self: Arc<Self>, request: Request) -> Result<Response, ApiError> {
        let (head, body) = request.into_parts();
        let identity = Identity::from_headers(&self.service, &head.headers).await?;
        let mut caller = identity
            .acting(&head.headers, ToolsRun::AtCaller)?
            .event(toolbooth::Body::Reply(Reply::default()));
        let text = |name| {
            head.headers.get(name).and_then(|value| value.to_str().ok()).filter(|text| !text.is_empty())
        };
        caller.session = caller.session.or(text(CLAUDE_CODE_SESSION).map(str::to_owned));
        let wait = text(WAIT).map_or(Ok(self.wait), terms::wait);
        let wait = wait.map_err(|cause| ApiError::bad_request(format!("the header `{WAIT}`: {cause}")))?;

        let prefix = self.upstream.provider.prefix();
        let path = head
            .uri
            .path()
            .strip_prefix(prefix)
            .and_then(|path| path.strip_prefix("/v1"))
            .unwrap_or_default();
        let route = Route::of(self.upstream.provider, &head.method, path).ok_or_else(|| unguarded(prefix))?;
        let path = head.uri.query().map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"));
        let bytes = self.service.read_body(body).await?;
        let send = |body| {
            self.upstream.request(self.service.http(), head.method.clone(), &path, &head.headers, body).send()
        };
        let (Route::Answer(dialect) | Route::Count(dialect)) = route else {
            return send(bytes).await.map_err(unreachable).and_then(as_it_came);
        };

        let (proxy, booth, is_answered) =
            (self.clone(), self.service.booth(), matches!(route, Route::Answer(_)));
        let delivery = Delivery {
            service: self.service.clone(),
            base: booth.clone(),
            wait,
            threads: self.threads.clone(),
        };
        let judge = move |_: &_| proxy.judge(Asking { dialect, booth: &booth, caller, is_answered }, bytes);
        let (exchange, bytes) = match delivery.blocking(judge).await?? {
            Ready::Up(exchange, bytes) => (*exchange, bytes),
            Ready::Answered(response) => return Ok(response),
        };
        let session = session_header(&exchange.caller);
        let mut response = match send(bytes).await.map_err(unreachable) {
            Ok(answer) if is_answered && answer.status().is_success() => {
                delivery.deliver(exchange, answer).await?
            }
            other => {
                delivery.leave_unanswered(exchange).await;
                as_it_came(other?)?
            }
        };
        response.headers_mut().extend(session);
        Ok(response)
    }

    fn judge(&self, asking: Asking<'_>, bytes: Bytes) -> Result<Ready, ApiError> {
        let unreadable = |cause| ApiError::bad_request(format!("the request is not readable JSON: {cause}"));
        let mut body = super::parse(&bytes).map_err(unreadable)?;
        let Asking { dialect, booth, is_answered, .. } = asking;
        let (exchange, notice) = match self.guard.request(asking, &mut body) {
            Ok((exchange, Going::Up { is_changed: false })) => {
                return Ok(Ready::Up(Box::new(exchange), bytes));
            }
            Ok((exchange, Going::Up { .. })) => {
                let mut rewritten = Vec::with_capacity(bytes.len() + bytes.len() / 8);
                serde_json::to_writer(&mut rewritten, &body).map_err(unreadable)?;
                return Ok(Ready::Up(Box::new(exchange), rewritten.into()));
            }
            Ok((exchange, Going::Nowhere(notice))) => (Some(exchange), notice),
            Err(Fault::Refused(why)) => {
                return Err(ApiError::new(StatusCode::BAD_REQUEST, "not_guardable", why));
            }
            Err(Fault::Store(error)) => {
                tracing::error!(cause = %error, "a model request could not be judged");
                (None, terms::notice(&booth.unanswered()))
            }
        };
        if !is_answered {
            return Err(ApiError::forbidden(notice));
        }
        let session = exchange.as_ref().map(|exchange| session_header(&exchange.caller)).unwrap_or_default();
        let (model, is_streamed) =
            (body.get("model").unwrap_or(&Value::Null), body.get("stream") == Some(&true.into()));
        Ok(Ready::Answered(
            (session, deliver::own_answer(dialect, exchange, notice, model, is_streamed)).into_response(),
        ))
    }
}

/// The provider's own error, or an answer that has nothing to judge.
fn as_it_came(answer: reqwest::Response) -> Result<Response, ApiError> {
    if answer.status().is_redirection() {
        return Err(deliver::bad_gateway(
            "the upstream answered with a redirect, which would lead past toolbooth",
        ));
    }
    let (status, headers) = (answer.status(), upstream::passed(answer.headers()));
    Ok((status, headers, Body::from_stream(answer.bytes_stream())).into_response())
}

fn session_header(caller: &Event) -> HeaderMap {
    let value = caller.session.as_deref().and_then(|session| HeaderValue::from_str(session).ok());
    value.map(|value| (header::HeaderName::from_static(SESSION), value)).into_iter().collect()
}

fn unguarded(prefix: &str) -> ApiError {
    let message = format!(
        "this route is not guarded, so it is refused: stored answers, batches and WebSockets could carry a call \
         past toolbooth. The guarded ones are POST {}",
        match prefix {
            "/openai" => "/openai/v1/chat/completions and /openai/v1/responses",
            _ => "/anthropic/v1/messages",
        }
    );
    ApiError::new(StatusCode::FORBIDDEN, "not_guardable", message)
}

fn unreachable(error: reqwest::Error) -> ApiError {
    let cause = crate::serve::describe(error);
    tracing::warn!(cause, "the model's upstream did not answer");
    deliver::bad_gateway("the upstream did not answer")
}

/// An error as the provider's SDK reads it.
fn worded(provider: Provider, error: ApiError) -> Response {
    let kind = match error.status {
        StatusCode::UNAUTHORIZED => "authentication_error",
        StatusCode::FORBIDDEN => "permission_error",
        StatusCode::PAYLOAD_TOO_LARGE => "request_too_large",
        status if status.is_client_error() => "invalid_request_error",
        _ => "api_error",
    };
    let message = format!("toolbooth: {}", error.message);
    let body = match provider {
        Provider::OpenAi => {
            json!({ "error": { "message": message, "type": kind, "param": null, "code": error.code } })
        }
        Provider::Anthropic => json!({ "type": "error", "error": { "type": kind, "message": message } }),
    };
    let (head, _) = error.into_response().into_parts();
    (head.status, upstream::passed(&head.headers), Json(body)).into_response()
}
