//! Policy, event and state to a verdict and its effects. No I/O, no clock, no randomness.
//!
//! A [`Policy`] is loaded once. Each event is first [`prepare`]d, which runs the detectors and needs no
//! lock. [`decide`] then reads a [`Snapshot`] of the state, lets every gate object, and returns the
//! [`Verdict`] with the [`Effects`] that the store must commit before anyone sees it.

#[macro_use]
mod words;

mod business;
pub mod conceal;
mod condition;
mod content;
mod decide;
mod decimal;
mod event;
pub mod explain;
mod gates;
pub mod json;
pub mod judge;
pub mod policy;
pub mod rehearse;
pub mod reply;
pub mod review;
pub mod scan;
pub mod shadow;
pub mod state;
mod verdict;

pub use business::{AuditResult, RuleAudit, RuleCheck};
pub use decide::{Decided, Effects, Moment, Prepared, Step, decide, prepare, subject_tag};
pub use event::{
    Body, Call, Event, Input, InvalidEvent, Justification, MAX_EVENT_BYTES, Principal, Reply, ToolDefinition,
    ToolResult,
};
pub use policy::Policy;
pub use verdict::{Decision, Flow, Injection, ReasonCode, Selection, Verdict};
pub use words::{Level, RiskLevel, Severity};
