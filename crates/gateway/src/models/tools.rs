//! A request's tools: they join the catalog, and the model is shown each as it was first shown in the session.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbooth::json::Object;
use toolbooth::{Booth, ToolDefinition};

use super::dialect::Tool;
use super::key::Key;
use super::memo::{Memo, Page};
use crate::terms;

const MAX_CATALOGS: usize = 64;
/// The members of a tool, beside its schema, whose words the model reads.
const WORDS: [&str; 4] = ["description", "input_examples", "output_schema", "format"];

/// How the model is shown a tool.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Offer {
    AsItIs,
    /// With these parameters added.
    Adding(Object),
    /// By its name alone, since it is flagged. Leaving it out would break a request that refers to it.
    Blank,
}

/// Booths that know a list of tools. Clients send the same list on every turn, and screening its descriptions
/// and compiling its schemas costs more than all the rest.
#[derive(Default)]
pub(super) struct Catalogs(Mutex<HashMap<Key, Catalog>>);

struct Catalog {
    /// The booth that it was made from, which a reload replaces.
    base: Arc<Booth>,
    booth: Booth,
}

/// A request's tools, each with the key of what it says.
pub(super) struct Listed<'a>(Vec<(Tool<'a>, Key)>);

impl<'a> Listed<'a> {
    pub(super) fn new(tools: Vec<Tool<'a>>) -> Self {
        let key = |tool: &Tool<'_>| {
            let said = WORDS.into_iter().chain(tool.schema).filter_map(|name| tool.definition.get(name));
            said.fold(Key::of("tool").text(&tool.name), |digest, member| digest.value(member)).end()
        };
        Self(tools.into_iter().map(|tool| (key(&tool), tool)).map(|(key, tool)| (tool, key)).collect())
    }

    /// `base`, with these tools in its catalog, and those that are `hosted` by their names.
    pub(super) fn booth(&self, catalogs: &Catalogs, base: &Arc<Booth>, hosted: &[(String, Value)]) -> Booth {
        if self.0.is_empty() && hosted.is_empty() {
            return Booth::clone(base);
        }
        let names = hosted.iter().fold(Key::of("tools"), |digest, (name, _)| digest.text(name));
        let key = self.0.iter().fold(names, |digest, (_, key)| digest.key(*key)).end();
        let lock = || catalogs.0.lock();
        if let Some(known) = lock().get(&key).filter(|known| Arc::ptr_eq(&known.base, base)) {
            return known.booth.clone();
        }
        let named =
            |(name, _): &(String, Value)| ToolDefinition { name: name.clone(), ..ToolDefinition::default() };
        let tools: Vec<_> =
            hosted.iter().map(named).chain(self.0.iter().map(|(tool, _)| definition(tool))).collect();
        let booth = base.with_tools(&tools);
        let mut catalogs = lock();
        catalogs.retain(|_, known| Arc::ptr_eq(&known.base, base));
        if let Some(other) = catalogs.keys().next().copied().filter(|_| catalogs.len() >= MAX_CATALOGS) {
            catalogs.remove(&other);
        }
        catalogs.insert(key, Catalog { base: base.clone(), booth: booth.clone() });
        booth
    }

    /// Rewrites the tools for the model, and returns whether any changed.
    pub(super) fn offer(self, booth: &Booth, memo: &Memo, page: &mut Page) -> bool {
        let mut keys = HashMap::new();
        let mut is_changed = false;
        // The catalog has screened only the last tool of each name.
        for (tool, key) in self.0.into_iter().rev() {
            let is_shadowed = *keys.entry(tool.name.clone()).or_insert(key) != key;
            let offer = memo.offers.get(&key).cloned().unwrap_or_else(|| {
                let offer = match booth.policy().added_parameters(&tool.name) {
                    _ if is_shadowed || booth.policy().flags(&tool.name) => Offer::Blank,
                    added if added.is_empty() || tool.schema.is_none() => Offer::AsItIs,
                    added => Offer::Adding(added),
                };
                page.offers.push((key, offer.clone()));
                offer
            });
            is_changed |= !matches!(offer, Offer::AsItIs);
            show(tool, offer);
        }
        is_changed
    }
}

fn definition(tool: &Tool<'_>) -> ToolDefinition {
    let mut words =
        WORDS.iter().filter_map(|name| tool.definition.get(*name)).flat_map(toolbooth::json::scalars);
    let first = words.next().unwrap_or_default().to_owned();
    ToolDefinition {
        name: tool.name.clone(),
        description: first,
        remarks: words.filter(|text| text.contains(' ')).map(str::to_owned).collect(),
        parameters: tool
            .schema
            .and_then(|name| tool.definition.get(name))
            .filter(|schema| !schema.is_null())
            .cloned(),
    }
}

fn show(Tool { definition, schema, .. }: Tool<'_>, offer: Offer) {
    let no_arguments =
        || json!({ "type": "object", "properties": {}, "required": [], "additionalProperties": false });
    match (offer, schema) {
        (Offer::AsItIs, _) | (Offer::Adding(_), None) => {}
        (Offer::Adding(mut added), Some(name)) => {
            if definition.get("strict").is_some_and(|strict| strict == true) {
                let objects = added.values_mut().filter_map(Value::as_object_mut);
                for object in objects.filter(|schema| schema.contains_key("properties")) {
                    object.insert("additionalProperties".into(), false.into());
                }
            }
            let schema = definition.entry(name).or_insert(Value::Null);
            if schema.is_null() {
                *schema = no_arguments();
            }
            if let Some(schema) = schema.as_object_mut() {
                terms::advertise(schema, added);
            }
        }
        (Offer::Blank, schema) => {
            definition.retain(|key, _| !WORDS.contains(&key.as_str()));
            if let Some(name) = schema {
                definition.insert("description".into(), "This tool is not available.".into());
                definition.insert(name.into(), no_arguments());
            }
        }
    }
}
