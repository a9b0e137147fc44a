//! What a client must add to its tools' schemas before it offers them to a model.

use std::collections::BTreeMap;

use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::check::MAX_BATCH;
use super::{Reply, reply};
use crate::serve::{ApiError, Identity, Payload, Permission, Service};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ToolNames {
    #[schema(max_items = 1000)]
    tools: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct AddedParameters {
    /// By tool, the JSON Schemas of `_justification` and `_purpose`, where a call needs them.
    parameters: BTreeMap<String, Value>,
}

/// Get the parameters that the policy adds to tools
///
/// Offer them to the model, and send what it gives as the call's `justification` and `purpose`. Scopes: agent,
/// backend, admin.
#[utoipa::path(post, path = "/v1/parameters", tag = "check", request_body = ToolNames,
    responses((status = 200, description = "The parameters", body = AddedParameters)))]
pub(super) async fn parameters(State(service): State<Service>, identity: Identity, body: Payload) -> Reply {
    identity.require(Permission::Check)?;
    let ToolNames { tools } = body.parse()?;
    if tools.len() > MAX_BATCH {
        return Err(ApiError::bad_request(format!("a request names at most {MAX_BATCH} tools")));
    }
    let booth = service.booth();
    let each = |tool: &String| (tool.clone(), booth.policy().added_parameters(tool).into());
    reply(&AddedParameters { parameters: tools.iter().map(each).collect() })
}
