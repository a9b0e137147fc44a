//! The model proxy: it stands between an agent and its model, and so sees every input, result, call and reply.
//!
//! `request` judges what goes up, and `answer` what comes down; `relay` lets a stream through on the way. All
//! three work on the parts that a `dialect` finds in one API's JSON, and know no transport.

mod anchors;
mod answer;
mod content;
mod deliver;
mod dialect;
mod history;
mod key;
mod memo;
mod quotes;
mod relay;
mod request;
mod routes;
mod tools;
mod upstream;

pub use routes::router;
pub use upstream::{Provider, Upstream};

/// Reads JSON strictly, but for the half of a surrogate pair that JavaScript leaves where it cuts a text.
fn parse(bytes: &[u8]) -> Result<serde_json::Value, serde_json::Error> {
    toolbooth::json::parse(bytes)
        .or_else(|_| toolbooth::json::parse(&crate::mcp::without_lone_surrogates(bytes)))
}

#[cfg(test)]
mod tests;
