//! The shapes of the library's types for OpenAPI, and what all operations have in common.
//!
//! The tests hold every event and verdict of the cases to these shapes, so they cannot drift.
#![expect(dead_code, reason = "these types only describe")]

use std::collections::HashMap;

use serde_json::Value;
use utoipa::ToSchema;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, ResponseBuilder, SecurityRequirement};

/// One thing to be judged. Each type takes only its own keys.
#[derive(ToSchema)]
#[schema(examples(json!({"session": "chat-1", "tool": "refund", "arguments": {"amount": 20}})))]
pub(super) struct Event {
    /// `call` if absent.
    r#type: Option<EventType>,
    /// The conversation. Absent: one for each principal.
    session: Option<String>,
    principal: Option<Principal>,
    risk_level: Option<RiskLevel>,
    /// Free attributes for rules. An agent key cannot set those that rules read, unless it was made for that.
    context: Option<HashMap<String, Value>>,
    /// The caller's trace. Absent: the `traceparent` header.
    trace_id: Option<String>,
    /// Ignored: the service goes by its own clock.
    time: Option<String>,
    /// Input and reply: the words.
    text: Option<String>,
    /// Input: also choose a tool.
    select: Option<bool>,
    /// Input: the tools to choose from, each `{name, description, parameters}`.
    tools: Option<Vec<HashMap<String, Value>>>,
    /// Call and result: the tool's name.
    tool: Option<String>,
    /// Call and result: ties one to the other, and stops a call from running twice.
    call_id: Option<String>,
    /// Call.
    arguments: Option<HashMap<String, Value>>,
    /// Call: text, or `{request, fields, why}`.
    justification: Option<Value>,
    /// Call: a key of the tool's `purposes`.
    purpose: Option<String>,
    data_sensitivity: Option<Level>,
    /// Result: any JSON.
    content: Option<Value>,
    /// Result: further parts.
    attachments: Option<Vec<Value>>,
    /// Result: whether the call failed.
    is_error: Option<bool>,
}

/// Whom the agent acts for. Further keys are attributes for rules. Only a backend key states one.
#[derive(ToSchema)]
pub(super) struct Principal {
    id: Option<String>,
    role: Option<String>,
}

/// The answer to an event.
#[derive(ToSchema)]
pub(super) struct Verdict {
    /// Also the id of its record in the log.
    id: String,
    decision: Decision,
    /// The first row of the decision table that fired.
    reason_code: String,
    /// Why, for the operator. An agent key gets `message` here.
    reason: String,
    /// Safe to show to the agent or the user.
    message: String,
    #[schema(required)]
    policy_rule_cited: Option<String>,
    /// Every code that fired.
    risk_factors: Vec<String>,
    /// The question for a person, exactly when confirmation is required.
    #[schema(required)]
    confirmation_prompt: Option<String>,
    policy_version: String,
    policy_digest: String,
    /// The ticket in the review queue.
    approval_id: Option<String>,
    /// Whether the agent's own user may answer the ticket.
    user_may_confirm: Option<bool>,
    /// Run the tool with these, in place of those sent. They must not reach the model.
    arguments: Option<HashMap<String, Value>>,
    /// Whether those are a reviewer's.
    is_edited: Option<bool>,
    /// Pass this on in place of the result.
    content: Option<Value>,
    attachments: Option<Vec<Value>>,
    /// Pass this on in place of the reply.
    text: Option<String>,
    data_sensitivity: Option<Level>,
    minimization_applied: Option<bool>,
    injection_detected: Option<bool>,
    /// How likely screening holds an injection to be. Not for agent keys.
    confidence: Option<f32>,
    /// What screening flagged. Not for agent keys.
    injections: Option<Vec<HashMap<String, Value>>>,
    /// The values that flow control could not trace. Not for agent keys.
    flows: Option<Vec<HashMap<String, Value>>>,
    /// Each business rule's result. Not for agent keys.
    rule_audit: Option<HashMap<String, Value>>,
    /// The tool that fits an input.
    selection: Option<HashMap<String, Value>>,
}

/// A record of the log. It has those further keys of `audit show` that apply to it.
#[derive(ToSchema)]
pub(super) struct Record {
    /// Its place in the log.
    seq: u64,
    /// For a decision, its verdict's id.
    id: String,
    #[schema(format = DateTime)]
    time: String,
    kind: String,
    r#type: Option<EventType>,
    decision: Option<Decision>,
    reason_code: Option<String>,
    principal: Option<Principal>,
    session: Option<String>,
    tool: Option<String>,
    /// For an approved call: `ok`, `failed` or `unknown`.
    outcome: Option<String>,
}

#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub(super) enum EventType {
    Input,
    Call,
    Result,
    Reply,
}

#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
pub(super) enum Decision {
    Approved,
    RequiresConfirmation,
    Denied,
}

#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
enum RiskLevel {
    Low,
    Medium,
    High,
    Critical,
}

#[derive(ToSchema)]
#[schema(rename_all = "snake_case")]
enum Level {
    Public,
    Pii,
    Phi,
    Sensitive,
}

/// A request that is at fault, or cannot be served.
#[derive(ToSchema)]
struct Failure {
    #[schema(inline)]
    error: Cause,
}

#[derive(ToSchema)]
struct Cause {
    /// `bad_request`, `unauthorized`, `forbidden`, `not_found`, `timeout`, `conflict`, `too_large`,
    /// `too_many_requests` or `unavailable`.
    code: String,
    message: String,
}

#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(Failure, Decision, EventType)))]
struct Common;

/// Adds the title, the bearer scheme, and the error replies of every operation.
pub(super) fn complete(mut description: OpenApi) -> OpenApi {
    description.merge(<Common as utoipa::OpenApi>::openapi());
    description.info = Info::new("toolbooth", env!("CARGO_PKG_VERSION"));
    description.security = Some(vec![SecurityRequirement::new("key", [""; 0])]);
    let components = description.components.get_or_insert_default();
    components.add_security_scheme("key", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let items = description.paths.paths.values_mut();
    for operation in items.flat_map(|item| [&mut item.get, &mut item.post, &mut item.delete]).flatten() {
        for (status, meaning) in [("4XX", "The request is at fault"), ("503", "Try again shortly")] {
            let body = Content::new(Some(Ref::from_schema_name("Failure")));
            let response = ResponseBuilder::new().description(meaning).content("application/json", body);
            operation.responses.responses.insert(status.to_owned(), response.build().into());
        }
    }
    description
}
