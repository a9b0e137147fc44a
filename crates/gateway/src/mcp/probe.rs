//! Asking a server one thing as its client, with nothing judged.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::message::{self, CLIENT_CAPABILITIES, Fault, Message, PROTOCOL_VERSION, SESSION_VERSIONS};
use super::upstream::{Inbox, Sending, Upstream};
use super::{Error, Server};

const STATELESS_VERSION: &str = "2026-07-28";
const MAX_PAGES: usize = 10_000;

/// The tools that a server lists, on all its pages, as it lists them.
///
/// # Errors
/// If it cannot be reached, refuses, or takes longer than `patience` in all.
pub fn list_tools(server: &Server, patience: Duration) -> Result<Vec<Value>, Error> {
    talk(server, patience, async |client| {
        let (mut tools, mut params) = (Vec::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let mut page = client.ask("tools/list", params).await?;
            tools.append(page.get_mut("tools").and_then(Value::as_array_mut).unwrap_or(&mut Vec::new()));
            let Some(cursor) = page.get("nextCursor").filter(|cursor| !cursor.is_null()) else { break };
            params = json!({ "cursor": cursor });
        }
        Ok(tools)
    })
}

/// The result of one call.
///
/// # Errors
/// If the server cannot be reached, answers with an error, or takes longer than `patience` in all.
pub fn call_tool(server: &Server, name: &str, arguments: Value, patience: Duration) -> Result<Value, Error> {
    talk(server, patience, async |client| {
        client.ask("tools/call", json!({ "name": name, "arguments": arguments })).await
    })
}

struct Client {
    upstream: Upstream,
    is_stateless: bool,
    requests: u64,
}

fn talk<T>(
    server: &Server,
    patience: Duration,
    work: impl AsyncFnOnce(&mut Client) -> Result<T, Error>,
) -> Result<T, Error> {
    let (messages, _) = mpsc::channel(1);
    let inbox = Inbox { index: 0, messages, changes: Arc::default(), is_shared: false, tell: |_| {} };
    let mut client =
        Client { upstream: Upstream::new(server.clone(), inbox, false), is_stateless: false, requests: 0 };
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?.block_on(async {
        let whole = async {
            client.greet().await?;
            work(&mut client).await
        };
        let outcome = timeout(patience, whole).await;
        client.upstream.close().await;
        outcome.map_err(|_| Error(format!("the server did not answer within {patience:?}")))?
    })
}

impl Client {
    /// A session is tried first, since a server that has none says so, while an old one may not answer at all.
    async fn greet(&mut self) -> Result<(), Error> {
        let us = json!({ "name": "toolbooth", "version": env!("CARGO_PKG_VERSION") });
        let params =
            json!({ "protocolVersion": SESSION_VERSIONS.last(), "capabilities": {}, "clientInfo": us });
        let mut hello = message::request(0, "initialize", params);
        let answer = self.exchange(&mut hello).await?;
        self.is_stateless = answer.get("result").is_none();
        if !self.is_stateless {
            self.upstream.greeted(hello, Some(&answer)).await;
            self.upstream.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await;
        }
        Ok(())
    }

    async fn ask(&mut self, method: &str, mut params: Value) -> Result<Value, Error> {
        if self.is_stateless {
            message::put(
                &mut params,
                "_meta",
                json!({ PROTOCOL_VERSION: STATELESS_VERSION, CLIENT_CAPABILITIES: {} }),
            );
        }
        self.requests += 1;
        let mut answer = self.exchange(&mut message::request(self.requests, method, params)).await?;
        let result = answer.get_mut("result").map(Value::take);
        result.ok_or_else(|| {
            Error(format!(
                "the server answered {method} with the error {:.300}",
                answer.get("error").unwrap_or(&answer).to_string()
            ))
        })
    }

    async fn exchange(&self, request: &mut Value) -> Result<Value, Fault> {
        let mut exchange = self.upstream.ask(request, Sending::default()).await?;
        loop {
            match exchange.next().await? {
                Message::Response { body, .. } => return Ok(body),
                Message::Request { id, method, .. } if method == "ping" => {
                    self.upstream.send(&message::answer(&id, json!({}))).await;
                }
                Message::Request { id, .. } => self.upstream.send(&Fault::unknown_method().answer(&id)).await,
                Message::Notification { .. } => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It has two pages of tools, and pings its client. With an argument it is stateless.
    const SERVER: &str = r#"
import json, sys
for request in map(json.loads, sys.stdin):
    params = request.get("params", {})
    if request["method"] == "tools/list" and not sys.argv[1:]:
        print(json.dumps({"jsonrpc": "2.0", "id": "p", "method": "ping"}), flush=True)
        assert json.loads(input())["result"] == {}
    if sys.argv[1:] and "_meta" not in params:
        answer = {"error": {"code": -32022, "message": "Unsupported version"}}
    elif "cursor" in params:
        answer = {"result": {"tools": [{"name": "b"}]}}
    else:
        answer = {"result": {"tools": [{"name": "a"}], "nextCursor": ""}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"#;

    #[test]
    fn every_page_is_listed_in_either_era() {
        for era in [None, Some("stateless")] {
            let words = ["python3", "-S", "-c", SERVER].into_iter().chain(era).map(Into::into).collect();
            let tools = list_tools(&Server::command(words), Duration::from_secs(120)).unwrap();
            assert_eq!(tools, [json!({ "name": "a" }), json!({ "name": "b" })]);
        }
    }
}
