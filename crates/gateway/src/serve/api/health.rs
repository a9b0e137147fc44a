//! What orchestrators and monitors ask.

use axum::extract::State;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Reply, reply};
use crate::serve::{ApiError, Identity, Permission, PolicyState, Service};

#[derive(Serialize, ToSchema)]
struct Alive {
    #[schema(example = "ok")]
    status: &'static str,
}

#[derive(Serialize, ToSchema)]
struct PolicyInForce<'a> {
    policy_version: &'a str,
    policy_digest: &'a str,
    #[serde(flatten)]
    state: PolicyState,
}

/// The OAuth metadata of RFC 9728.
#[derive(Serialize, ToSchema)]
struct ProtectedResource<'a> {
    resource: &'a str,
    authorization_servers: Vec<&'a str>,
    bearer_methods_supported: Vec<&'a str>,
    /// What an MCP client asks the provider for.
    #[serde(skip_serializing_if = "Option::is_none")]
    scopes_supported: Option<Vec<&'a str>>,
}

/// Whether the process answers
#[utoipa::path(get, path = "/health", tag = "operations", security(()),
    responses((status = 200, description = "It does", body = Alive)))]
pub(super) async fn health() -> Reply {
    reply(&Alive { status: "ok" })
}

/// Whether verdicts can be recorded
///
/// 503 while the store does not answer.
#[utoipa::path(get, path = "/ready", tag = "operations", security(()),
    responses((status = 200, description = "They can", body = Alive)))]
pub(super) async fn ready(State(service): State<Service>) -> Reply {
    service.store_health().await?;
    health().await
}

/// The policy in force
///
/// Scopes: monitor, auditor, admin.
#[utoipa::path(get, path = "/v1/policy", tag = "operations",
    responses((status = 200, description = "Its version, and whether its files load", body = PolicyInForce)))]
pub(super) async fn policy(State(service): State<Service>, identity: Identity) -> Reply {
    identity.require(Permission::ReadMetrics)?;
    let mut state = service.policy_state();
    if !identity.may(Permission::ReadAudit) {
        // Diagnostics quote the policy.
        state.error = state.error.map(|_| "the policy's files do not load".to_owned());
    }
    let booth = service.booth();
    reply(&PolicyInForce {
        policy_version: booth.policy().version(),
        policy_digest: booth.policy().digest(),
        state,
    })
}

/// Metrics for Prometheus
///
/// Scopes: monitor, auditor, admin.
#[utoipa::path(get, path = "/metrics", tag = "operations",
    responses((status = 200, description = "This node's", body = String, content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(State(service): State<Service>, identity: Identity) -> Reply {
    identity.require(Permission::ReadMetrics)?;
    let health = service.store_health().await.ok();
    let text = service.shared.telemetry.metrics.text(health.map(|health| health.pending_tickets));
    Ok(([("content-type", "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response())
}

/// Where to get a token
///
/// 404 unless an identity provider is set.
#[utoipa::path(get, path = "/.well-known/oauth-protected-resource", tag = "operations", security(()),
    responses((status = 200, description = "The identity provider", body = ProtectedResource)))]
pub(super) async fn protected_resource(State(service): State<Service>) -> Reply {
    let provider =
        service.shared.provider.as_ref().ok_or_else(|| ApiError::not_found("only keys are taken here"))?;
    reply(&ProtectedResource {
        resource: service.public_url(),
        authorization_servers: vec![&provider.settings.issuer],
        bearer_methods_supported: vec!["header"],
        scopes_supported: provider.settings.agent_scope().map(|scope| vec![scope]),
    })
}
