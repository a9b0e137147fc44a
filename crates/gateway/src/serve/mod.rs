//! `toolbooth serve`: the gate as a service that a team shares.
//!
//! A [`Server`] owns the listener and a [`Service`], the state that every router shares. Other fronts mount
//! their routers on it, and learn who is asking from an [`Identity`].

mod allowance;
mod api;
mod authenticate;
mod body;
mod error;
mod identity;
pub mod keys;
mod layer;
mod listener;
mod notify;
mod oidc;
mod reload;
mod server;
mod service;
mod spreadsheet;
pub mod sse;
mod telemetry;

pub use body::Payload;
pub use error::ApiError;
pub use identity::{Acting, Grant, Identity, Permission, Scope, ToolsRun};
pub use listener::Tls;
pub use notify::Destination;
pub use oidc::Oidc;
pub use reload::{PolicyFile, PolicyState};
pub use server::{Server, Settings, StartError, runtime};
pub(crate) use service::describe;
pub use service::{Service, http_client};
pub use spreadsheet::write_csv;
