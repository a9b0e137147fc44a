//! Keys and sessions.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use toolbooth::json::Object;
use toolbooth::policy::Period;
use toolbooth::store::SessionSummary;
use utoipa::ToSchema;

use super::{Id, Reply, reply};
use crate::serve::keys::{self, Created, Key, NewKey};
use crate::serve::{ApiError, Grant, Identity, Payload, Permission, Scope, Service};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct KeyRequest {
    /// The principal that an agent key is; else the name that records give its holder.
    #[schema(min_length = 1)]
    name: String,
    scope: Scope,
    role: Option<String>,
    /// Further attributes of the principal.
    #[schema(value_type = Option<HashMap<String, Value>>)]
    attributes: Option<Object>,
    /// What rules read as `context`.
    #[schema(value_type = Option<HashMap<String, Value>>)]
    context: Option<Object>,
    /// The names in `context` that an agent may set for itself.
    own_context: Option<Vec<String>>,
    /// How long it lasts, such as `90d`.
    expires: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Keys {
    keys: Vec<Key>,
}

#[derive(Serialize, ToSchema)]
struct Sessions {
    /// Each as `sessions list` prints it.
    #[schema(value_type = Vec<HashMap<String, Value>>)]
    sessions: Vec<SessionSummary>,
}

/// Make a key
///
/// Its secret is in this reply only. Scope: admin.
#[utoipa::path(post, path = "/v1/keys", tag = "keys", request_body = KeyRequest,
    responses((status = 200, description = "The key", body = Created)))]
pub(super) async fn create_key(State(service): State<Service>, identity: Identity, body: Payload) -> Reply {
    identity.require(Permission::Administer)?;
    let KeyRequest { name, scope, role, attributes, context, own_context, expires } = body.parse()?;
    let grant = Grant {
        role,
        attributes: attributes.unwrap_or_default(),
        context: context.unwrap_or_default(),
        own_context: own_context.unwrap_or_default(),
    };
    let lifetime = expires.map(|text| text.parse::<Period>()).transpose().map_err(ApiError::bad_request)?;
    let new =
        NewKey { name, scope, grant, expires_at: lifetime.map(keys::expiry), maker: Some(identity.name) };
    let (about, key) = service.blocking(move |booth| keys::create(booth.store(), new)).await??;
    reply(&Created { key, about })
}

/// List keys
///
/// Scope: admin.
#[utoipa::path(get, path = "/v1/keys", tag = "keys",
    responses((status = 200, description = "Every key, without its secret", body = Keys)))]
pub(super) async fn list_keys(State(service): State<Service>, identity: Identity) -> Reply {
    identity.require(Permission::Administer)?;
    reply(&Keys { keys: service.blocking(|booth| keys::list(booth.store())).await?? })
}

/// Revoke a key, or every key of a name
///
/// Scope: admin.
#[utoipa::path(post, path = "/v1/keys/{id}/revoke", tag = "keys", params(("id" = String, Path)),
    responses((status = 200, description = "The keys that are revoked", body = Keys)))]
pub(super) async fn revoke_key(State(service): State<Service>, identity: Identity, Id(id): Id) -> Reply {
    identity.require(Permission::Administer)?;
    let keys =
        service.blocking(move |booth| keys::revoke(booth.store(), &id, Some(&identity.name))).await??;
    service.shared.keys.note_change();
    reply(&Keys { keys })
}

/// List the sessions that have marks
///
/// Scopes: reviewer, admin.
#[utoipa::path(get, path = "/v1/sessions", tag = "sessions",
    responses((status = 200, description = "The sessions whose calls are held back", body = Sessions)))]
pub(super) async fn list_sessions(State(service): State<Service>, identity: Identity) -> Reply {
    identity.require(Permission::Review)?;
    let mut sessions = service.blocking(|booth| booth.store().sessions()).await??;
    sessions.retain(|session| !session.marks.is_empty());
    reply(&Sessions { sessions })
}

/// Lift a session's marks
///
/// Scopes: reviewer, admin.
#[utoipa::path(post, path = "/v1/sessions/{id}/clear", tag = "sessions", params(("id" = String, Path)),
    responses((status = 200, description = "The session as it was", body = HashMap<String, Value>)))]
pub(super) async fn clear_session(State(service): State<Service>, identity: Identity, Id(id): Id) -> Reply {
    identity.require(Permission::Review)?;
    reply(&service.blocking(move |booth| booth.store().clear_session(&id, &identity.name)).await??)
}
