//! A server's list of tools: learning it whole, checking it against its pins, and showing the client its part.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use toolbooth::Booth;
use toolbooth::pins::Listed;
use toolbooth::policy::Doubt;

use super::request::{Answer, MAX_LISTED, Request};
use super::{Peer, held};
use crate::mcp::headers::Marks;
use crate::mcp::message::{self, Fault, WITHHELD};
use crate::mcp::{blocking, content, tools};

/// A stateless server tells only its subscribers of a change, so a list is asked for again when it is this old,
const MAX_AGE: Duration = Duration::from_secs(300);
/// and when it is this old and lacks the tool that is called.
const MAX_AGE_IF_MISSING: Duration = Duration::from_secs(30);

/// Tools that a server has listed, under the names that the client knows.
pub(super) struct Catalog {
    /// The booth that knows them, and which of them have changed.
    pub(super) booth: Booth,
    /// The booth that it was made from.
    base: Arc<Booth>,
    list: Arc<List>,
}

struct List {
    tools: Vec<Listed>,
    places: HashMap<String, usize>,
    /// The server's count of changes when it was asked.
    changes: u64,
    time: Instant,
}

impl Catalog {
    pub(super) fn marks(&self, tool: &str) -> Option<Marks> {
        let schema = self.list.get(tool).and_then(|tool| tool.definition.parameters.as_ref());
        schema.map_or(Some(Marks::default()), Marks::of)
    }
}

impl List {
    /// Of two tools with one name, the later counts.
    fn new(listed: &[Value], changes: u64) -> Self {
        let (mut tools, mut places) = (Vec::new(), HashMap::new());
        for tool in listed.iter().take(MAX_LISTED).rev().filter_map(tools::listed) {
            places.entry(tool.definition.name.clone()).or_insert_with(|| {
                tools.push(tool);
                tools.len() - 1
            });
        }
        Self { tools, places, changes, time: Instant::now() }
    }

    fn get(&self, name: &str) -> Option<&Listed> {
        self.tools.get(*self.places.get(name)?)
    }
}

impl Request {
    /// A call is judged against the server's whole list of tools, whether or not the client has asked for it.
    pub(super) async fn catalog_for(&self, peer: &Peer, tool: &str) -> Result<Arc<Catalog>, Fault> {
        let (known, changes) = (peer.catalog.lock().clone(), peer.upstream.changes());
        let is_current = |list: &List| {
            list.changes == changes
                && list.time.elapsed() < if list.get(tool).is_some() { MAX_AGE } else { MAX_AGE_IF_MISSING }
        };
        let list = match known {
            Some(known) if is_current(&known.list) => {
                if Arc::ptr_eq(&known.base, &self.booth) && known.booth.policy().doubt(tool).is_none() {
                    return Ok(known);
                }
                known.list.clone()
            }
            known => match (self.tools_of(peer).await?, known) {
                (Some(tools), _) => Arc::new(List::new(&tools, changes)),
                // After an error the call is judged by what was known before, and the next one asks again.
                (None, Some(known)) => known.list.clone(),
                (None, None) => return Ok(self.catalog(peer, Arc::new(List::new(&[], changes))).await),
            },
        };
        let catalog = self.catalog(peer, list).await;
        *peer.catalog.lock() = Some(catalog.clone());
        Ok(catalog)
    }

    pub(super) async fn list_tools(&self, mut body: Value) -> Answer {
        let Some(peer) = self.only_peer() else { return self.list_tools_of_all().await };
        let is_first_page = body.pointer("/params/cursor").is_none_or(Value::is_null);
        let changes = peer.upstream.changes();
        let mut answer = self.forward(peer, &mut body, HeaderMap::new()).await?;
        let is_whole = is_first_page && answer.pointer("/result/nextCursor").is_none_or(Value::is_null);
        let page = answer.pointer_mut("/result/tools").map(Value::take);
        self.redact(message::outcome_of(&mut answer)).await;
        if let Some((result, Value::Array(page))) = answer.get_mut("result").zip(page) {
            let (shown, has_changes) = self.show(peer, page, changes, is_whole).await?;
            message::put(result, "tools", shown);
            content::keep_private(result);
            if has_changes {
                message::set(result, "/ttlMs", 0.into());
            }
        }
        Ok(answer)
    }

    async fn list_tools_of_all(&self) -> Answer {
        self.give_way();
        let lists = join_all(self.relay.peers.iter().map(|peer| async move {
            let changes = peer.upstream.changes();
            self.tools_of(peer).await.map(|tools| (changes, tools.unwrap_or_default()))
        }));
        let mut all = Vec::new();
        for (peer, (changes, tools)) in self.those_that_answered(lists.await)? {
            all.append(&mut self.show(peer, tools, changes, true).await?.0);
        }
        Ok(self.own_list("tools", all))
    }

    async fn tools_of(&self, peer: &Peer) -> Result<Option<Vec<Value>>, Fault> {
        let mut tools = Box::pin(self.whole_list(peer, "tools/list", "tools")).await?;
        tools.iter_mut().flatten().for_each(|tool| self.add_prefix(peer, tool));
        Ok(tools)
    }

    async fn catalog(&self, peer: &Peer, list: Arc<List>) -> Arc<Catalog> {
        let booth = blocking(|| self.booth.with_pinned_tools(&peer.upstream.server.name, &list.tools)).await;
        Arc::new(Catalog { booth, base: self.booth.clone(), list })
    }

    /// The tools of a page that the client may see, and whether any waits for a person. A page is judged by
    /// itself, so that a long list costs no more than its length.
    async fn show(
        &self,
        peer: &Peer,
        mut page: Vec<Value>,
        changes: u64,
        is_whole: bool,
    ) -> Result<(Vec<Value>, bool), Fault> {
        let catalog = self.catalog(peer, Arc::new(List::new(&page, changes))).await;
        *peer.catalog.lock() = is_whole.then(|| catalog.clone());
        let (policy, server) = (catalog.booth.policy(), &peer.upstream.server);
        let role = self.acting.principal.role();
        let (mut tickets, mut is_unchecked) = (Vec::new(), false);
        let is_shown = |tool: &mut Value| {
            let Some(Listed { definition, pinned }) = tools::listed(tool) else { return false };
            let name = &definition.name;
            let Some(terms) = policy.terms(role, name) else { return false };
            let problem = match policy.doubt(name) {
                _ if terms.is_flagged => {
                    "is flagged as poisoned or an imitation, and was left out; if it is honest, \
                                          give it `screening: off` in the policy"
                        .to_owned()
                }
                Some(Doubt::Changed(ticket)) => {
                    tickets.push(ticket.clone());
                    format!(
                        "has changed, and is left out until someone accepts that; see `toolbooth approvals show {ticket}`"
                    )
                }
                Some(doubt) => {
                    is_unchecked |= matches!(doubt, Doubt::Unchecked(_));
                    return false;
                }
                None if catalog.list.get(name).is_none_or(|known| known.pinned != pinned) => {
                    "is listed twice or past the limit, and was left out".to_owned()
                }
                None if !server.is_command() && self.is_stateless() && catalog.marks(name).is_none() => {
                    "has an `x-mcp-header` that is not valid, and was left out".to_owned()
                }
                None => {
                    tools::unscreened(tool).for_each(|part| content::redact(policy, role, part));
                    tools::advertise(tool, &terms);
                    return true;
                }
            };
            self.relay.tell(&format!("the tool {name:?} {problem}"));
            false
        };
        blocking(|| page.retain_mut(is_shown)).await;
        if is_unchecked {
            return Err(Fault::new(
                WITHHELD,
                "the store did not answer, so the tools could not be checked against their pins",
            ));
        }
        let has_changes = !tickets.is_empty();
        tickets.into_iter().for_each(|ticket| self.announce_once_answered(ticket));
        Ok((page, has_changes))
    }

    /// A client in a session asks for the list again only when it is told to.
    fn announce_once_answered(&self, ticket: String) {
        if self.is_stateless() || !self.relay.state.lock().awaited_changes.insert(ticket.clone()) {
            return;
        }
        let (booth, outlet) = (self.booth.clone(), self.relay.background.clone());
        tokio::spawn(self.relay.closed.clone().run_until_cancelled_owned(async move {
            held::answered(&booth, &ticket).await;
            outlet.send(json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed" })).await;
        }));
    }
}
