//! The front for clients on Streamable HTTP, at `/mcp` of the service.

mod pool;
mod reply;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::ORIGIN;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures_util::future::join_all;
use reqwest::Url;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::headers::{self, SESSION, VERSION};
use super::message::{
    self, CLIENT_CAPABILITIES, Fault, INVALID_PARAMS, METHOD_NOT_FOUND, Message, SESSION_VERSIONS,
};
use super::relay::{Arrival, Outlet, Proxy, Turn};
use super::servers::{self, Server};
use super::{Error, blocking};
use crate::random;
use crate::serve::{Acting, ApiError, Identity, Service, ToolsRun};
use pool::{Connection, Key, Pool};
use reply::Reply;

/// The methods that went with the sessions.
const OF_SESSIONS: [&str; 5] =
    ["initialize", "logging/setLevel", "ping", "resources/subscribe", "resources/unsubscribe"];

/// What stands behind the endpoint.
pub struct Settings {
    /// The servers. With several, each tool's name starts with its server's.
    pub servers: Vec<Server>,
    /// How long a held call waits for a reviewer.
    pub wait: Duration,
    /// How many sessions are kept. The stateless requests of one principal count as one.
    pub max_sessions: usize,
}

/// The `/mcp` endpoint.
#[derive(Clone)]
pub struct Endpoint {
    service: Service,
    pool: Arc<Pool>,
}

/// An HTTP request whose sender is known.
struct Visit<'a> {
    endpoint: &'a Endpoint,
    identity: Identity,
    acting: Acting,
    headers: HeaderMap,
}

impl Endpoint {
    /// No server is started or asked until a client needs it.
    ///
    /// # Errors
    /// If two servers have one name.
    pub fn new(service: &Service, Settings { servers, wait, max_sessions }: Settings) -> Result<Self, Error> {
        servers::check_names(&servers)?;
        let (current, stopping) = (service.clone(), service.stopping().clone());
        let tell = |news: &str| tracing::warn!("{news}");
        let proxy = Proxy {
            booth: Box::new(move || current.booth()),
            servers,
            wait,
            may_restart: true,
            stopping,
            tell,
        };
        let pool = Arc::new(Pool::new(proxy, max_sessions));
        let swept = pool.clone();
        tokio::spawn(service.stopping().clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(60)).await;
                swept.close_idle();
            }
        }));
        Ok(Self { service: service.clone(), pool })
    }

    /// The route to mount.
    pub fn router(&self) -> Router<Service> {
        Router::new().route("/mcp", any(handle)).with_state(self.clone())
    }

    /// Stops the servers' processes and ends their sessions, once the service has drained.
    pub async fn close(self) {
        self.pool.close_all().await;
    }

    /// A page of another site must not reach us through its visitor's browser.
    fn check_origin(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let Some(origin) = headers.get(ORIGIN) else { return Ok(()) };
        let is_ours = |url: Url| {
            matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
                || Url::parse(self.service.public_url()).is_ok_and(|own| own.origin() == url.origin())
        };
        let is_allowed = origin.to_str().ok().and_then(|origin| Url::parse(origin).ok()).is_some_and(is_ours);
        is_allowed
            .then_some(())
            .ok_or_else(|| ApiError::forbidden("the request comes from a page of another site"))
    }
}

async fn handle(State(endpoint): State<Endpoint>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let answer = async {
        endpoint.check_origin(&parts.headers)?;
        let identity = Identity::from_headers(&endpoint.service, &parts.headers).await?;
        let acting = identity.acting(&parts.headers, ToolsRun::Here)?;
        let visit = Visit { endpoint: &endpoint, identity, acting, headers: parts.headers };
        match parts.method {
            Method::POST => visit.post(&endpoint.service.read_body(body).await?).await,
            Method::GET if visit.headers.contains_key(SESSION) => visit.listen(),
            Method::DELETE if visit.headers.contains_key(SESSION) => {
                endpoint.pool.close(&visit.session()?.0);
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            _ => Ok((StatusCode::METHOD_NOT_ALLOWED, [("allow", "POST")]).into_response()),
        }
    };
    answer.await.unwrap_or_else(reply::turned_away)
}

impl Visit<'_> {
    async fn post(self, body: &[u8]) -> Result<Response, ApiError> {
        let parse = || Message::parse(body);
        let message = match if body.len() > 256 << 10 { blocking(parse).await } else { parse() } {
            Ok(message) => message,
            Err(unreadable) => {
                return Ok(reply::whole(
                    StatusCode::BAD_REQUEST,
                    &self.endpoint.pool.proxy.refuse(unreadable, body).await,
                ));
            }
        };
        let has_new_version = self
            .headers
            .get(VERSION)
            .is_some_and(|version| SESSION_VERSIONS.iter().all(|old| version != old));
        let is_stateless = has_new_version && !self.headers.contains_key(SESSION);
        match &message {
            Message::Request { body, .. } if message::stateless_version(body).is_some() => {
                self.stateless(message).await
            }
            Message::Request { method, .. } if method == "initialize" => self.begin_session(message).await,
            _ if is_stateless => self.stateless(message).await,
            _ if has_new_version => {
                Err(ApiError::bad_request("a session cannot have this `MCP-Protocol-Version`"))
            }
            Message::Request { .. } => Ok(self.ask(&self.session()?.1, message, false).respond().await),
            Message::Notification { .. } | Message::Response { .. } => {
                let accepted = self.session()?.1.relay.accept(message, self.arrival(Outlet::Nowhere, false));
                join_all(accepted.done).await;
                Ok(StatusCode::ACCEPTED.into_response())
            }
        }
    }

    async fn stateless(self, message: Message) -> Result<Response, ApiError> {
        let Message::Request { id, method, body } = &message else {
            return Ok(StatusCode::ACCEPTED.into_response());
        };
        if let Err(fault) = check_stateless(method, body, &self.headers) {
            return Ok(reply::stateless(&fault.answer(id)));
        }
        Ok(self.ask(&self.open(self.key(None))?, message, true).respond().await)
    }

    async fn begin_session(self, hello: Message) -> Result<Response, ApiError> {
        let name = random::token().map_err(|cause| ApiError::unavailable(cause.to_string()))?;
        let key = self.key(Some(name.clone()));
        let mut reply = self.ask(&self.open(key.clone())?, hello, false);
        if reply.first().await.is_some_and(|answer| answer.get("error").is_some()) {
            self.endpoint.pool.close(&key);
            return Ok(reply.respond().await);
        }
        Ok(([(SESSION, name)], reply.respond().await).into_response())
    }

    fn listen(self) -> Result<Response, ApiError> {
        let (_, connection) = self.session()?;
        let taken =
            || ApiError::new(StatusCode::CONFLICT, "conflict", "this session already has a stream open");
        let mailbox = connection.mailbox.clone().try_lock_owned().map_err(|_| taken())?;
        Ok(reply::listen(mailbox, connection.relay.closed.clone(), &self.endpoint.service, self.identity))
    }

    fn ask(&self, connection: &Arc<Connection>, request: Message, is_stateless: bool) -> Reply {
        let is_subscription =
            matches!(&request, Message::Request { method, .. } if method == "subscriptions/listen");
        let (sender, messages) = mpsc::channel(16);
        let accepted = connection.relay.accept(request, self.arrival(Outlet::Stream(sender), is_stateless));
        let subscriber = is_subscription.then(|| (self.endpoint.service.clone(), self.identity.clone()));
        Reply::new(messages, is_stateless.then_some(accepted.abort), subscriber)
    }

    fn arrival(&self, outlet: Outlet, is_stateless: bool) -> Arrival {
        Arrival {
            acting: self.acting.clone(),
            outlet,
            headers: is_stateless.then(|| self.headers.clone()),
            turn: Turn::default(),
        }
    }

    fn open(&self, key: Key) -> Result<Arc<Connection>, ApiError> {
        let full = || ApiError::unavailable("every MCP session is in use; see --mcp-max-sessions");
        self.endpoint.pool.open(key, &self.acting).ok_or_else(full)
    }

    /// Someone else's session looks like none.
    fn session(&self) -> Result<(Key, Arc<Connection>), ApiError> {
        let name = self.headers.get(SESSION).and_then(|name| name.to_str().ok());
        let name = name
            .ok_or_else(|| ApiError::bad_request("send `initialize` first, and then its `Mcp-Session-Id`"))?;
        let key = self.key(Some(name.to_owned()));
        let connection =
            self.endpoint.pool.get(&key).ok_or_else(|| ApiError::not_found("there is no such session"))?;
        Ok((key, connection))
    }

    fn key(&self, session: Option<String>) -> Key {
        let principal = &self.acting.principal;
        Key {
            owner: json!([self.identity.name, self.identity.scope, principal.id(), principal.role()])
                .to_string(),
            session,
        }
    }
}

fn check_stateless(method: &str, body: &Value, headers: &HeaderMap) -> Result<(), Fault> {
    let capabilities = body.pointer("/params/_meta").and_then(|meta| meta.get(CLIENT_CAPABILITIES));
    if message::stateless_version(body).is_none() || !capabilities.is_some_and(Value::is_object) {
        return Err(Fault::new(
            INVALID_PARAMS,
            "`_meta` must have the protocol's version and the client's capabilities",
        ));
    }
    headers::check_standard(body, headers)?;
    if OF_SESSIONS.contains(&method) {
        return Err(Fault::new(METHOD_NOT_FOUND, "this revision has no such method"));
    }
    Ok(())
}
