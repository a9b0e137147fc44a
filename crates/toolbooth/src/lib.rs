//! A firewall between LLM agents and their tools.
//!
//! A [`Booth`] joins a [`Policy`] and a [`Store`]. It judges each input, call, result and reply, and records
//! the [`Verdict`] before it answers. A tool runs only with a [`Permit`], which owns the exact arguments that
//! were judged and can be used once.
//!
//! ```
//! use serde_json::json;
//! use toolbooth::{Answer, Booth, Principal, Ruling, Store};
//!
//! let policy = "
//! tools: { refund: {} }
//! rules: [{ id: small, action: allow, tools: [refund], when: arguments.amount <= 100 }]
//! ";
//! // `Store::at("toolbooth.db")` keeps a log.
//! let booth = Booth::new(policy.parse()?, Store::in_memory());
//! let chat = booth.session(Principal::new("agent-7"), "chat-1");
//! assert!(chat.input("Please refund 250 for order A1.").is_approved());
//!
//! // No rule covers so large a refund, so it waits for a person.
//! let refund = json!({ "order": "A1", "amount": 250 });
//! let Ruling::Held(verdict) = chat.call("refund", refund.clone()) else { unreachable!() };
//! booth.store().answer(&verdict.approval_id.unwrap(), Answer::approve("reviewer-1"))?;
//!
//! let for_the_agent = match chat.call("refund", refund) {
//!     Ruling::Approved(permit) => permit.run(|arguments| Ok(json!({ "refunded": arguments["amount"] }))).content,
//!     Ruling::Held(verdict) | Ruling::Denied(verdict) => verdict.message.into(),
//! };
//! assert_eq!(for_the_agent, json!({ "refunded": 250 }));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod booth;
#[cfg(feature = "classifier")]
mod classifier;
mod confirm;
mod files;
mod judge;
mod observe;
mod permit;
pub mod pins;
mod session;

pub use booth::{Booth, Submitted};
pub use files::{LoadError, load_policy, load_policy_noting, load_policy_text, text_reader};
pub use observe::Observed;
pub use permit::{Passed, Permit, Ruling, Running};
pub use session::Session;
pub use toolbooth_engine::conceal;
pub use toolbooth_engine::judge::{Duty, Prompt, assistant_prompt};
pub use toolbooth_engine::reply;
pub use toolbooth_engine::review::{self, Answer};
pub use toolbooth_engine::{
    AuditResult, Body, Call, Decision, Event, Flow, Injection, Input, InvalidEvent, Justification, Level,
    MAX_EVENT_BYTES, Policy, Principal, ReasonCode, Reply, RiskLevel, RuleAudit, RuleCheck, Selection,
    Severity, ToolDefinition, ToolResult, Verdict, explain, json, policy, scan,
};
pub use toolbooth_store::{self as store, Store};
