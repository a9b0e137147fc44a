//! Several servers as one: asking all of them, joining their answers, and finding whose a name or address is.

use futures_util::future::join_all;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::Peer;
use super::request::{Answer, Request, in_time};
use crate::mcp::message::{self, Fault, INVALID_PARAMS, METHOD_NOT_FOUND, UNSUPPORTED_VERSION};
use crate::mcp::servers::SEPARATOR;
use crate::mcp::upstream::Sending;

/// A resource that a server lists, or the fixed start of one of its templates.
pub(super) struct Claim {
    peer: usize,
    start: String,
    is_template: bool,
}

impl Request {
    /// Answers a request that holds no content.
    pub(super) async fn ask_several(&self, method: &str, body: Value) -> Answer {
        match method {
            "initialize" => self.greet_all(body).await,
            "server/discover" => self.discover_all(body).await,
            "ping" => Ok(message::answer(&self.id, json!({}))),
            "logging/setLevel" => self.ask_all(&body).await.map(|_| message::answer(&self.id, json!({}))),
            "subscriptions/listen" => self.listen_to_all(body).await,
            "prompts/list" => self.list_all(method, "prompts").await,
            "resources/list" => self.list_all(method, "resources").await,
            "resources/templates/list" => self.list_all(method, "resourceTemplates").await,
            _ => self.ask_owner(method, body).await.map(|(_, answer)| answer),
        }
    }

    /// Sends a request to the server that it is about. Returns that server, and its answer, which is not yet judged.
    pub(super) async fn ask_owner(&self, method: &str, mut body: Value) -> Result<(&Peer, Value), Fault> {
        let (name, address) = match method {
            "completion/complete" => ("/params/ref/name", "/params/ref/uri"),
            "prompts/get" => ("/params/name", "/none"),
            _ => ("/none", "/params/uri"),
        };
        let text = |pointer| body.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let peer = match (self.only_peer(), text(name), text(address)) {
            (Some(only), ..) => only,
            (_, Some(prefixed), _) => {
                let unknown = || {
                    Fault::new(
                        INVALID_PARAMS,
                        "no server has this prompt; a prompt's name starts with its server's",
                    )
                };
                let (peer, own_name) = self.owner_of_name(&prefixed).ok_or_else(unknown)?;
                message::set(&mut body, name, own_name.into());
                peer
            }
            (_, _, Some(uri)) => Box::pin(self.owner_of_resource(&uri)).await?,
            _ => return Box::pin(self.ask_in_turn(body)).await,
        };
        Ok((peer, self.forward(peer, &mut body, HeaderMap::new()).await?))
    }

    /// The server of a tool or prompt, and the name that it has there.
    pub(super) fn owner_of_name<'n>(&self, name: &'n str) -> Option<(&Peer, &'n str)> {
        self.only_peer().map(|only| (only, name)).or_else(|| {
            let (server, own_name) = name.split_once(SEPARATOR)?;
            Some((self.relay.peers.iter().find(|peer| peer.upstream.server.name == server)?, own_name))
        })
    }

    pub(super) fn add_prefix(&self, peer: &Peer, item: &mut Value) {
        if let Some(Value::String(name)) = item.get_mut("name").filter(|_| self.only_peer().is_none()) {
            *name = format!("{}{SEPARATOR}{name}", peer.upstream.server.name);
        }
    }

    /// One server that is down takes only its own part with it.
    pub(super) fn those_that_answered<T>(
        &self,
        outcomes: Vec<Result<T, Fault>>,
    ) -> Result<Vec<(&Peer, T)>, Fault> {
        let (mut answers, mut last_fault) = (Vec::new(), None);
        for (peer, outcome) in self.relay.peers.iter().zip(outcomes) {
            match outcome {
                Ok(answer) => answers.push((peer, answer)),
                Err(fault) => {
                    self.relay
                        .tell(&format!("`{}` is left out: {}", peer.upstream.server.name, fault.message));
                    last_fault = Some(fault);
                }
            }
        }
        last_fault.filter(|_| answers.is_empty()).map_or(Ok(answers), Err)
    }

    /// A list that the proxy has put together, in one page.
    pub(super) fn own_list(&self, key: &str, items: Vec<Value>) -> Value {
        let mut result = self.own_result();
        message::put(&mut result, key, items);
        message::answer(&self.id, result)
    }

    fn own_result(&self) -> Value {
        if self.is_stateless() {
            json!({ "resultType": "complete", "ttlMs": 0, "cacheScope": "private" })
        } else {
            json!({})
        }
    }

    async fn ask_all(&self, body: &Value) -> Result<Vec<(&Peer, Value)>, Fault> {
        let ask =
            |peer| async move { in_time(self.exchange(peer, &mut body.clone(), Sending::default())).await };
        self.those_that_answered(join_all(self.relay.peers.iter().map(ask)).await)
    }

    /// For a method of the policy's that names nothing: the first server that knows it answers.
    async fn ask_in_turn(&self, mut body: Value) -> Result<(&Peer, Value), Fault> {
        for peer in &self.relay.peers {
            let answer = self.forward(peer, &mut body, HeaderMap::new()).await?;
            if answer.pointer("/error/code").is_none_or(|code| code != METHOD_NOT_FOUND) {
                return Ok((peer, answer));
            }
        }
        Err(Fault::new(METHOD_NOT_FOUND, "no server has this method"))
    }

    async fn greet_all(&self, hello: Value) -> Answer {
        let greet = |peer| {
            let hello = &hello;
            async move {
                let answer = in_time(self.greet(peer, hello.clone())).await;
                let refused = || Fault::new(INVALID_PARAMS, "the server refused `initialize`");
                let answer = answer.and_then(|answer| answer.get("result").cloned().ok_or_else(refused));
                if answer.is_err() {
                    peer.upstream.greeted(hello.clone(), None).await;
                }
                answer
            }
        };
        let results = self.those_that_answered(join_all(self.relay.peers.iter().map(greet)).await)?;
        let oldest = results.iter().filter_map(|(_, result)| result.get("protocolVersion")?.as_str()).min();
        Ok(self.introduce(json!({ "protocolVersion": oldest, "serverInfo": own_info() }), &results))
    }

    /// If one server is not stateless, its error makes the client begin a session, with all of them.
    async fn discover_all(&self, body: Value) -> Answer {
        let mut results = Vec::new();
        for (peer, mut answer) in self.ask_all(&body).await? {
            let Some(result) = answer.get_mut("result") else {
                if !self.relay.is_shared()
                    && answer.pointer("/error/code").is_none_or(|code| code != UNSUPPORTED_VERSION)
                {
                    // A process that has answered one stateless request may refuse `initialize`.
                    join_all(self.relay.upstreams().map(|upstream| upstream.close())).await;
                }
                return Ok(answer);
            };
            results.push((peer, result.take()));
        }
        let versions = |(_, result): &(_, Value)| {
            result.get("supportedVersions").and_then(Value::as_array).cloned().unwrap_or_default()
        };
        let common = results.iter().map(versions).reduce(|mut common, others| {
            common.retain(|version| others.contains(version));
            common
        });
        let mut result = self.own_result();
        message::put(&mut result, "supportedVersions", common);
        message::put(&mut result, "_meta", json!({ "io.modelcontextprotocol/serverInfo": own_info() }));
        Ok(self.introduce(result, &results))
    }

    /// `result`, with what any of the servers can do and what each has to say.
    fn introduce(&self, mut result: Value, results: &[(&Peer, Value)]) -> Value {
        let (mut capabilities, mut instructions) = (json!({}), Vec::new());
        for (peer, own) in results {
            own.get("capabilities")
                .into_iter()
                .filter(|own| own.is_object())
                .for_each(|own| merge(&mut capabilities, own));
            let name = &peer.upstream.server.name;
            let text = own.get("instructions").and_then(Value::as_str).filter(|text| !text.is_empty());
            instructions.extend(
                text.map(|text| {
                    format!("About the tools whose names start with {name}{SEPARATOR}:\n\n{text}")
                }),
            );
        }
        message::put(&mut result, "capabilities", capabilities);
        if !instructions.is_empty() {
            message::put(&mut result, "instructions", instructions.join("\n\n"));
        }
        message::answer(&self.id, result)
    }

    async fn listen_to_all(&self, body: Value) -> Answer {
        let meta = json!({ "io.modelcontextprotocol/subscriptionId": self.id });
        let params = json!({ "_meta": meta, "notifications": body.pointer("/params/notifications") });
        self.outlet.send(json!({ "jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": params })).await;
        let listen = |peer| {
            let mut body = body.clone();
            async move { self.forward(peer, &mut body, HeaderMap::new()).await }
        };
        join_all(self.relay.peers.iter().map(listen)).await;
        Ok(message::answer(&self.id, json!({ "resultType": "complete", "_meta": meta })))
    }

    async fn list_all(&self, method: &str, key: &str) -> Answer {
        let mut all = Vec::new();
        for (peer, mut items) in self.lists(method, key).await? {
            items.iter_mut().filter(|_| key == "prompts").for_each(|prompt| self.add_prefix(peer, prompt));
            all.append(&mut items);
        }
        Ok(self.own_list(key, all))
    }

    async fn lists(&self, method: &str, key: &str) -> Result<Vec<(&Peer, Vec<Value>)>, Fault> {
        self.give_way();
        let list =
            |peer| async move { self.whole_list(peer, method, key).await.map(Option::unwrap_or_default) };
        self.those_that_answered(join_all(self.relay.peers.iter().map(list)).await)
    }

    /// Addresses stay as they are, since results name them too. One goes only to the server that lists it, or else
    /// a template for it, or else the address most like it in the same scheme. Among equals the first server wins.
    async fn owner_of_resource(&self, uri: &str) -> Result<&Peer, Fault> {
        let best = |claims: &[Claim]| {
            let fits =
                claims.iter().filter_map(|claim| Some((claim.fit(uri)?, std::cmp::Reverse(claim.peer))));
            fits.max().map(|((kind, _), peer)| (kind, peer.0))
        };
        let mut found = best(&self.relay.state.lock().claims);
        if found.is_none_or(|(kind, _)| kind == Fit::Scheme) {
            let mut claims = Vec::new();
            let kinds = [
                ("resources/list", "resources", "uri"),
                ("resources/templates/list", "resourceTemplates", "uriTemplate"),
            ];
            for (method, key, member) in kinds {
                for (peer, items) in self.lists(method, key).await? {
                    claims.extend(items.iter().filter_map(|item| item.get(member)?.as_str()).map(|text| {
                        let (peer, is_template) = (peer.upstream.index(), member != "uri");
                        let start =
                            text.split_once('{').filter(|_| is_template).map_or(text, |(start, _)| start);
                        Claim { peer, start: start.to_owned(), is_template }
                    }));
                }
            }
            found = best(&claims);
            self.relay.state.lock().claims = claims;
        }
        let unknown =
            || Fault::new(INVALID_PARAMS, "no server lists such a resource").with(json!({ "uri": uri }));
        found.and_then(|(_, peer)| self.relay.peers.get(peer)).ok_or_else(unknown)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Scheme,
    Template,
    Exact,
}

impl Claim {
    /// How it fits, and over how many bytes.
    fn fit(&self, uri: &str) -> Option<(Fit, usize)> {
        let common = self.start.bytes().zip(uri.bytes()).take_while(|(a, b)| a == b).count();
        let fit = match self.is_template {
            _ if common <= uri.find(':')? => return None,
            true if common == self.start.len() => Fit::Template,
            false if self.start == uri => Fit::Exact,
            _ => Fit::Scheme,
        };
        Some((fit, common))
    }
}

fn own_info() -> Value {
    json!({ "name": "toolbooth", "version": env!("CARGO_PKG_VERSION") })
}

fn merge(all: &mut Value, one: &Value) {
    match (all, one) {
        (Value::Object(all), Value::Object(one)) => {
            one.iter().for_each(|(key, value)| merge(all.entry(key).or_insert(Value::Null), value))
        }
        (all @ (Value::Null | Value::Bool(false)), one) => *all = one.clone(),
        _ => {}
    }
}
