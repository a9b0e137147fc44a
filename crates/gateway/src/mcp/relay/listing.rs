//! The server's list of tools: learning it whole, and showing the client its part.

use serde_json::{Value, json};
use toolbooth::json::Object;

use super::{Awaited, Listing, Relay};
use crate::mcp::{content, tools};

const MAX_TOOLS: usize = 10_000;

impl Relay {
    pub(super) fn list_tools(&mut self, body: &mut Value, is_first_page: bool) {
        let is_last_page = self.learn_tools(body, is_first_page).is_none();
        if is_first_page && body.get("result").is_some() && !matches!(self.listing, Listing::Asked(_)) {
            self.listing = if is_last_page { Listing::Known } else { Listing::Unknown };
        }
        body.get_mut("result").into_iter().for_each(content::keep_private);
        let Some(tools) = body.pointer_mut("/result/tools").and_then(Value::as_array_mut) else { return };
        tools.retain_mut(|tool| {
            let name = tool.get("name").and_then(Value::as_str).unwrap_or_default();
            let Some(terms) = self.booth.policy().terms(self.caller.principal.role(), name) else {
                return false;
            };
            if terms.is_flagged || self.listed.get(name) != tools::definition(tool).as_ref() {
                self.tell(format!(
                    "the tool {name:?} is flagged as poisoned, an imitation or a duplicate, and was left out; \
                     if it is honest, give it `screening: off` in the policy"
                ));
                return false;
            }
            tools::advertise(tool, &terms);
            true
        });
    }

    pub(super) fn own_tools(&mut self, body: &Value, meta: Value, pages: usize) {
        if let Some(cursor) = self.learn_tools(body, pages == 0).filter(|_| pages < MAX_TOOLS) {
            return self.ask_for_tools(meta, Some(cursor), pages + 1);
        }
        // After an error the calls are judged by the policy's own catalog, and the next one asks again.
        let next = if body.get("result").is_some() { Listing::Known } else { Listing::Unknown };
        if let Listing::Asked(waiting) = std::mem::replace(&mut self.listing, next) {
            waiting.into_iter().for_each(|(id, body)| self.call(id, body));
        }
    }

    /// Adds a page of tools to the catalog, and returns the cursor of the next.
    fn learn_tools(&mut self, body: &Value, is_first_page: bool) -> Option<Value> {
        let page = body.pointer("/result/tools")?.as_array()?;
        let cursor = body.pointer("/result/nextCursor").filter(|cursor| !cursor.is_null());
        if is_first_page && cursor.is_none() {
            self.listed.clear();
        }
        let room = MAX_TOOLS.saturating_sub(self.listed.len());
        self.listed.extend(
            page.iter().filter_map(tools::definition).take(room).map(|tool| (tool.name.clone(), tool)),
        );
        self.booth = self.booth.with_tools(&self.listed.values().cloned().collect::<Vec<_>>());
        cursor.cloned()
    }

    pub(super) fn ask_for_tools(&mut self, mut meta: Value, cursor: Option<Value>, pages: usize) {
        meta.as_object_mut().map(|meta| meta.shift_remove("progressToken"));
        self.own_requests += 1;
        let id = Value::from(format!("toolbooth/{}", self.own_requests));
        let params: Object = [("_meta", meta.clone()), ("cursor", cursor.unwrap_or_default())]
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.to_owned(), value))
            .collect();
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/list", "params": params });
        self.forward(id, Awaited::OwnTools { meta, pages }, request);
    }
}
