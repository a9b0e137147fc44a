//! The OpenID AuthZEN Authorization API 1.0. An evaluation is a call like any other: recorded, and counted.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbooth::json::Object;
use toolbooth::{Booth, Event, Policy, Submitted, Verdict};
use utoipa::ToSchema;

use super::check::{MAX_BATCH, Sender};
use super::{Reply, reply, schemas};
use crate::serve::{ApiError, Payload, Service};

/// The members of `context` that are keys of the event, not attributes for rules.
const EVENT_KEYS: [&str; 7] =
    ["session", "call_id", "risk_level", "justification", "purpose", "data_sensitivity", "trace_id"];

/// May `subject` take `action` on `resource`? All three are needed, though in a batch each has a default.
#[derive(Clone, Default, Deserialize, ToSchema)]
struct Evaluation {
    subject: Option<Entity>,
    action: Option<Action>,
    resource: Option<Entity>,
    #[schema(value_type = Option<HashMap<String, Value>>)]
    context: Option<Object>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
struct Entity {
    r#type: String,
    id: String,
    #[schema(value_type = Option<HashMap<String, Value>>)]
    #[serde(skip_serializing_if = "Option::is_none")]
    properties: Option<Object>,
}

#[derive(Clone, Deserialize, ToSchema)]
struct Action {
    name: String,
    #[schema(value_type = Option<HashMap<String, Value>>)]
    properties: Option<Object>,
}

#[derive(Deserialize, ToSchema)]
struct Evaluations {
    subject: Option<Entity>,
    action: Option<Action>,
    resource: Option<Entity>,
    #[schema(value_type = Option<HashMap<String, Value>>)]
    context: Option<Object>,
    #[schema(max_items = 1000)]
    evaluations: Option<Vec<Evaluation>>,
    options: Option<BatchOptions>,
}

#[derive(Deserialize, ToSchema)]
struct BatchOptions {
    evaluations_semantic: Option<Semantic>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Semantic {
    ExecuteAll,
    DenyOnFirstDeny,
    PermitOnFirstPermit,
}

#[derive(Serialize, ToSchema)]
struct AccessDecision {
    /// True only if the call may run exactly as it was sent.
    decision: bool,
    #[schema(value_type = schemas::Verdict)]
    context: Verdict,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum AccessDecisions {
    Several { evaluations: Vec<AccessDecision> },
    One(Box<AccessDecision>),
}

/// Evaluate one request
///
/// Scopes: agent, backend, admin.
#[utoipa::path(post, path = "/access/v1/evaluation", tag = "authzen", request_body = Evaluation,
    responses((status = 200, description = "The decision, with the verdict as its context", body = AccessDecision)))]
pub(super) async fn evaluation(State(service): State<Service>, sender: Sender, body: Payload) -> Reply {
    let (booth, size) = (service.booth(), body.0.len());
    let event = body.parse::<Evaluation>()?.submit(&sender, booth.policy())?;
    reply(&decide(&service, &booth, &sender, vec![event], size).await.first())
}

/// Evaluate several requests
///
/// Scopes: agent, backend, admin.
#[utoipa::path(post, path = "/access/v1/evaluations", tag = "authzen", request_body = Evaluations,
    responses((status = 200, description = "The decisions, in order", body = AccessDecisions)))]
pub(super) async fn evaluations(State(service): State<Service>, sender: Sender, body: Payload) -> Reply {
    let (booth, sent_size) = (service.booth(), body.0.len());
    let Evaluations { subject, action, resource, context, evaluations, options } = body.parse()?;
    let is_single = evaluations.as_ref().is_none_or(Vec::is_empty);
    let items = evaluations.filter(|_| !is_single).unwrap_or_else(|| vec![Evaluation::default()]);
    // Each item gets a copy of the defaults.
    let defaults = json!([subject, resource, context, action.as_ref().map(|it| (&it.name, &it.properties))]);
    let size = defaults.to_string().len().saturating_mul(items.len() - 1).saturating_add(sent_size);
    if items.len() > MAX_BATCH || size > service.max_body_bytes() {
        let most = service.max_body_bytes();
        return Err(ApiError::bad_request(format!(
            "a batch has at most {MAX_BATCH} evaluations, and {most} bytes with their defaults filled in"
        )));
    }
    let complete = |item: Evaluation| Evaluation {
        subject: item.subject.or_else(|| subject.clone()),
        action: item.action.or_else(|| action.clone()),
        resource: item.resource.or_else(|| resource.clone()),
        context: item.context.or_else(|| context.clone()),
    };
    let events = items
        .into_iter()
        .map(|item| complete(item).submit(&sender, booth.policy()))
        .collect::<Result<Vec<_>, _>>()?;
    let mut decisions = match options.and_then(|options| options.evaluations_semantic) {
        None | Some(Semantic::ExecuteAll) => decide(&service, &booth, &sender, events, size).await,
        Some(semantic) => {
            let (last, mut decisions) = (matches!(semantic, Semantic::PermitOnFirstPermit), Vec::new());
            for event in events {
                decisions.extend(decide(&service, &booth, &sender, vec![event], size).await);
                if decisions.last().is_some_and(|decided| decided.decision == last) {
                    break;
                }
            }
            decisions
        }
    };
    reply(&match decisions.pop_if(|_| is_single) {
        Some(only) => AccessDecisions::One(Box::new(only)),
        None => AccessDecisions::Several { evaluations: decisions },
    })
}

/// Where the AuthZEN endpoints are
#[utoipa::path(get, path = "/.well-known/authzen-configuration", tag = "authzen", security(()),
    responses((status = 200, description = "Their URLs", body = HashMap<String, String>)))]
pub(super) async fn authzen_configuration(State(service): State<Service>) -> Reply {
    let url = service.public_url();
    reply(&json!({
        "policy_decision_point": url,
        "access_evaluation_endpoint": format!("{url}/access/v1/evaluation"),
        "access_evaluations_endpoint": format!("{url}/access/v1/evaluations"),
    }))
}

impl Evaluation {
    fn submit(self, sender: &Sender, policy: &Policy) -> Result<Submitted, ApiError> {
        let (Some(subject), Some(action), Some(resource)) = (self.subject, self.action, self.resource) else {
            return Err(ApiError::bad_request("an evaluation needs `subject`, `action` and `resource`"));
        };
        let mut context = self.context.unwrap_or_default();
        let mut event: Object =
            EVENT_KEYS.iter().filter_map(|key| context.shift_remove_entry(*key)).collect();
        let mut arguments = action.properties.unwrap_or_default();
        let tool = if resource.r#type == "tool" {
            for (name, value) in resource.properties.unwrap_or_default() {
                if arguments.insert(name, value).is_some() {
                    return Err(ApiError::bad_request(
                        "the action and the resource have a property in common",
                    ));
                }
            }
            resource.id
        } else {
            context.insert("resource".to_owned(), json!(resource));
            action.name
        };
        let wrapped =
            arguments.get("arguments").filter(|inner| inner.is_object() && arguments.len() == 1).cloned();
        let mut principal = subject.properties.unwrap_or_default();
        principal.insert("id".to_owned(), subject.id.into());
        event.insert("tool".to_owned(), tool.into());
        event.insert("arguments".to_owned(), wrapped.unwrap_or_else(|| arguments.into()));
        event.insert("principal".to_owned(), principal.into());
        event.insert("context".to_owned(), context.into());
        sender.submit(policy, Event::try_from(Value::Object(event)), b"")
    }
}

async fn decide(
    service: &Service,
    booth: &Booth,
    sender: &Sender,
    events: Vec<Submitted>,
    size: usize,
) -> Vec<AccessDecision> {
    let decision = |verdict: Verdict| AccessDecision {
        // A caller may ignore `context`, and would then run arguments that were not the ones approved.
        decision: verdict.is_approved() && verdict.arguments.is_none(),
        context: sender.identity.shown(verdict),
    };
    service.check_submitted(booth, events, size).await.into_iter().map(decision).collect()
}
