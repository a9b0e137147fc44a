//! Who is asking, and what each scope may do, say and see. Every front of the service asks here.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use axum::http::HeaderMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbooth::json::{self, Object};
use toolbooth::review::Ticket;
use toolbooth::{Body, Event, Principal, ReasonCode, RiskLevel, Verdict};

use super::ApiError;

/// What a key or token is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Has events judged as one principal.
    Agent,
    /// Has events judged for the principals that it states.
    Backend,
    /// Answers tickets.
    Reviewer,
    /// Reads the log.
    Auditor,
    /// Manages keys, and does all that the others do but state principals.
    Admin,
    /// Reads metrics.
    Monitor,
}

/// Something that only some scopes may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// Have events judged.
    Check,
    /// Read everyone's tickets.
    ReadTickets,
    /// Answer tickets, and list and clear sessions.
    Review,
    /// Search, export and verify the log.
    ReadAudit,
    /// Read metrics and the policy's state.
    ReadMetrics,
    /// Manage keys.
    Administer,
}

/// Where the tools of a front run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolsRun {
    /// Behind toolbooth, so that the caller sees neither restored arguments nor raw results.
    Here,
    /// At the caller, who is handed the arguments and reports the results.
    AtCaller,
}

/// The holder of a key or token.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The name that records give them.
    pub name: String,
    /// What they may do.
    pub scope: Scope,
    /// Their key, unless they came with a token.
    pub key_id: Option<String>,
    /// When the key or token lapses.
    pub expires_at: Option<Timestamp>,
    pub(super) grant: Arc<Grant>,
}

/// What an administrator or an identity provider has said of a holder.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Grant {
    /// A role of the policy. For a reviewer or an auditor, its clearance says what they may reveal.
    pub role: Option<String>,
    /// Further attributes of the principal.
    #[schema(value_type = std::collections::HashMap<String, Value>)]
    pub attributes: Object,
    /// What rules read as `context`.
    #[schema(value_type = std::collections::HashMap<String, Value>)]
    pub context: Object,
    /// The names in `context` that an agent may set for itself.
    pub own_context: Vec<String>,
}

/// What all the events of one request have in common.
#[derive(Clone, Debug)]
pub struct Acting {
    /// Whom the request acts for.
    pub principal: Principal,
    /// The conversation.
    pub session: Option<String>,
    /// Raises the session's level.
    pub risk_level: RiskLevel,
    /// Free attributes for rules.
    pub context: Object,
    /// The caller's trace.
    pub trace_id: Option<String>,
}

impl Scope {
    /// Every scope, the narrowest first.
    pub const ALL: [Self; 6] =
        [Self::Agent, Self::Monitor, Self::Auditor, Self::Reviewer, Self::Backend, Self::Admin];

    /// The word for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Backend => "backend",
            Self::Reviewer => "reviewer",
            Self::Auditor => "auditor",
            Self::Admin => "admin",
            Self::Monitor => "monitor",
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl FromStr for Scope {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|scope| scope.as_str().eq_ignore_ascii_case(word.trim()));
        found.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::as_str).join(", ")))
    }
}

impl Permission {
    fn scopes(self) -> &'static [Scope] {
        use Scope::{Admin, Agent, Auditor, Backend, Monitor, Reviewer};
        match self {
            Self::Check => &[Agent, Backend, Admin],
            Self::ReadTickets => &[Backend, Reviewer, Auditor, Admin],
            Self::Review => &[Reviewer, Admin],
            Self::ReadAudit => &[Auditor, Admin],
            Self::ReadMetrics => &[Monitor, Auditor, Admin],
            Self::Administer => &[Admin],
        }
    }
}

impl Identity {
    /// Someone with no key, role or attributes.
    pub fn new(name: impl Into<String>, scope: Scope) -> Self {
        Self { name: name.into(), scope, key_id: None, expires_at: None, grant: Arc::default() }
    }

    /// Their role in the policy.
    pub fn role(&self) -> Option<&str> {
        self.grant.role.as_deref()
    }

    /// Whether their scope allows this.
    pub fn may(&self, permission: Permission) -> bool {
        permission.scopes().contains(&self.scope)
    }

    /// Lets them go on only if their scope allows this.
    ///
    /// # Errors
    /// 403, naming the scopes that do.
    pub fn require(&self, permission: Permission) -> Result<(), ApiError> {
        if self.may(permission) {
            return Ok(());
        }
        let scopes: Vec<_> = permission.scopes().iter().map(|scope| scope.as_str()).collect();
        Err(ApiError::forbidden(format!("this needs the scope {}, not {}", scopes.join(" or "), self.scope)))
    }

    /// Whom a request acts for, by its `Toolbooth-…` headers.
    ///
    /// # Errors
    /// 400 for a header that cannot be read; 403 if they may not have events judged, or claim too much.
    pub fn acting(&self, headers: &HeaderMap, tools: ToolsRun) -> Result<Acting, ApiError> {
        let object = |name: &str, text: &str| match json::parse(text.as_bytes()) {
            Ok(Value::Object(members)) => Ok(members),
            _ => Err(ApiError::bad_request(format!("the header `{name}` is not a JSON object"))),
        };
        let mut stated = match header(headers, "toolbooth-principal")? {
            Some(text) if text.starts_with('{') => object("toolbooth-principal", text)?,
            id => id.map(|id| ("id".to_owned(), id.into())).into_iter().collect(),
        };
        stated.extend(header(headers, "toolbooth-role")?.map(|role| ("role".to_owned(), role.into())));
        let context = header(headers, "toolbooth-context")?.map(|text| object("toolbooth-context", text));
        let risk_level = header(headers, "toolbooth-risk-level")?.map(RiskLevel::from_str).transpose();
        let mut acting = Acting {
            principal: principal_with(Principal::default(), stated),
            session: header(headers, "toolbooth-session")?.map(str::to_owned),
            risk_level: risk_level
                .map_err(|cause| {
                    ApiError::bad_request(format!("the header `toolbooth-risk-level`: {cause}"))
                })?
                .unwrap_or_default(),
            context: context.transpose()?.unwrap_or_default(),
            trace_id: traceparent(headers).map(str::to_owned),
        };
        // A request of these fronts can outlast the policy, so any member may come to be read.
        self.vouch(&mut acting.principal, &mut acting.context, tools, |_| true)?;
        Ok(acting)
    }

    /// The verdict, less what an agent must not learn: the policy's terms, and how near screening came to
    /// flagging a text.
    pub fn shown(&self, mut verdict: Verdict) -> Verdict {
        if self.scope != Scope::Agent {
            return verdict;
        }
        if verdict.confirmation_prompt.is_some() {
            verdict.confirmation_prompt = Some(verdict.question().unwrap_or(&verdict.message).to_owned());
        }
        // That reason is only about what they sent.
        if verdict.reason_code != ReasonCode::InvalidEvent {
            verdict.reason.clone_from(&verdict.message);
        }
        (verdict.rule_audit, verdict.confidence) = (None, None);
        verdict.injections.clear();
        verdict.flows.clear();
        verdict
    }

    /// Holds the principal and context that they state to what they may state, and fills in the rest.
    /// `is_read` says whether rules can read a member of the context.
    pub(crate) fn vouch(
        &self,
        principal: &mut Principal,
        context: &mut Object,
        tools: ToolsRun,
        is_read: impl Fn(&str) -> bool,
    ) -> Result<(), ApiError> {
        self.require(Permission::Check)?;
        if self.scope != Scope::Backend {
            let own = self.principal();
            check_principal(&own, principal)?;
            self.check_context(context, is_read)?;
            let is_self_reported = self.scope == Scope::Agent && tools == ToolsRun::AtCaller;
            *principal = if is_self_reported { own.self_reported() } else { own };
        } else if self.grant.role.is_some() && *principal == Principal::default() {
            *principal = self.principal();
        }
        for (name, value) in &self.grant.context {
            context.entry(name).or_insert_with(|| value.clone());
        }
        Ok(())
    }

    /// Whether they may know that this ticket exists.
    pub(crate) fn may_see(&self, ticket: &Ticket) -> bool {
        self.may(Permission::ReadTickets) || self.scope == Scope::Agent && ticket.principal == self.name
    }

    pub(super) fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= Timestamp::now())
    }

    fn principal(&self) -> Principal {
        let principal = principal_with(Principal::new(&self.name), self.grant.attributes.clone());
        self.role().into_iter().fold(principal, Principal::with_role)
    }

    fn check_context(&self, context: &Object, is_read: impl Fn(&str) -> bool) -> Result<(), ApiError> {
        let is_granted = |(name, value): &(&String, &Value)| {
            self.grant.own_context.contains(name)
                || self.grant.context.get(*name).map_or_else(|| !is_read(name), |fixed| fixed == *value)
        };
        match context.iter().find(|claim| self.scope == Scope::Agent && !is_granted(claim)) {
            Some((name, _)) => Err(ApiError::forbidden(format!(
                "rules trust `context.{name:.64}`, so only a key made with `--own-context {name:.64}` can set it"
            ))),
            None => Ok(()),
        }
    }
}

impl Acting {
    /// An event of this request.
    pub fn event(&self, body: Body) -> Event {
        let Self { principal, session, risk_level, context, trace_id } = self.clone();
        Event { principal, session, risk_level, context, trace_id, ..Event::new(body) }
    }
}

/// The caller's place in its trace. A header that is not well formed is ignored, as W3C Trace Context asks.
pub(super) fn traceparent(headers: &HeaderMap) -> Option<&str> {
    headers.get("traceparent")?.to_str().ok().filter(|text| is_traceparent(text))
}

pub(super) fn is_traceparent(text: &str) -> bool {
    text.split('-').map(str::len).eq([2, 32, 16, 2])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

fn check_principal(own: &Principal, stated: &Principal) -> Result<(), ApiError> {
    let is_own = |(name, value): &(&String, &Value)| match name.as_str() {
        "id" => stated.id() == own.id() || stated.id() == Principal::default().id(),
        _ => value.is_null() || own.attributes().get(*name) == Some(value),
    };
    match stated.attributes().iter().find(|claim| !is_own(claim)) {
        Some((name, _)) => Err(ApiError::forbidden(format!(
            "this key is the principal `{}`, and cannot claim another `{name:.64}`; only a backend key states principals",
            own.id()
        ))),
        None => Ok(()),
    }
}

fn principal_with(principal: Principal, attributes: Object) -> Principal {
    attributes.into_iter().fold(principal, |principal, (name, value)| principal.with(&name, value))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, ApiError> {
    let mut values = headers.get_all(name).iter().map(|value| str::from_utf8(value.as_bytes()));
    match (values.next().transpose(), values.next()) {
        (Ok(value), None) => Ok(value.filter(|value| !value.is_empty())),
        _ => Err(ApiError::bad_request(format!("the header `{name}` must be given once, as UTF-8"))),
    }
}
