//! toolbooth's entries in a host's settings. All other text of the file stays as it is, comments included.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::Host;

/// How long a host is told to wait. The hook gives up sooner, since a host that gives up runs the call.
pub const TIMEOUT_SECONDS: u64 = 60;

/// Settings that cannot be edited without losing something.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSettings(String);

/// A settings file.
pub struct Settings {
    host: Host,
    root: CstRootNode,
}

impl Host {
    /// The events that toolbooth is hooked to: the prompt, the call, then results.
    pub fn events(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &["UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"],
            Self::Codex => &["UserPromptSubmit", "PreToolUse", "PostToolUse"],
            Self::Cursor => &["beforeSubmitPrompt", "preToolUse", "postToolUse", "postToolUseFailure"],
            Self::Gemini => &["BeforeAgent", "BeforeTool", "AfterTool"],
        }
    }

    /// The files of a project from which it takes hooks. The first is the one to install in.
    pub fn project_settings(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &[".claude/settings.local.json", ".claude/settings.json"],
            Self::Codex => &[".codex/hooks.json"],
            Self::Cursor => &[".cursor/hooks.json"],
            Self::Gemini => &[".gemini/settings.json"],
        }
    }

    /// The file from which it takes the hooks of all the user's projects.
    pub fn user_settings(self, home: &Path) -> PathBuf {
        let folder = |variable, usual: &str| {
            std::env::var_os(variable)
                .filter(|set| !set.is_empty())
                .map_or_else(|| home.join(usual), PathBuf::from)
        };
        match self {
            Self::ClaudeCode => folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
            Self::Codex => folder("CODEX_HOME", ".codex").join("hooks.json"),
            Self::Cursor => home.join(".cursor/hooks.json"),
            Self::Gemini => folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json"),
        }
    }
}

impl Settings {
    /// Reads the text of a file. An empty one has no settings.
    ///
    /// # Errors
    /// If it is not a JSON object, comments aside.
    pub fn parse(host: Host, text: &str) -> Result<Self, InvalidSettings> {
        let root = parse(if text.trim().is_empty() { "{}\n" } else { text })?;
        let object = root.object_value().ok_or_else(|| InvalidSettings("it is not a JSON object".into()))?;
        // The host would read the last of them, and the edit go to the first.
        for object in [object.object_value("hooks"), Some(object)].into_iter().flatten() {
            let mut names: Vec<_> =
                object.properties().iter().filter_map(|member| member.decoded_name()).collect();
            names.sort_unstable();
            if let Some([name, _]) = names.windows(2).find(|pair| pair.first() == pair.last()) {
                return Err(InvalidSettings(format!("the key `{name}` is repeated")));
            }
        }
        Ok(Self { host, root })
    }

    /// Hooks `command` to each event, in place of any earlier one of toolbooth's.
    ///
    /// # Errors
    /// If `hooks` or one of its events holds something of another type.
    pub fn install(&self, command: &str) -> Result<(), InvalidSettings> {
        let unfit = |key: &str| {
            InvalidSettings(format!("`{key}` is not of the type that {} reads", self.host.name()))
        };
        let root = self.root.object_value_or_set();
        if self.host == Host::Cursor && root.get("version").is_none() {
            root.append("version", 1.into());
        }
        let hooks = root.object_value_or_create("hooks").ok_or_else(|| unfit("hooks"))?;
        for event in self.host.events() {
            let entry = self.entry(command);
            let list = hooks.array_value_or_create(event).ok_or_else(|| unfit(event))?;
            let is_current = |node: &CstNode| node.to_serde_value().as_ref() == Some(&entry);
            if self.handlers(event).len() != 1 || !list.elements().iter().any(is_current) {
                self.remove_from(event);
                list.append(input(entry));
            }
        }
        Ok(())
    }

    /// Takes out toolbooth's hooks, and whatever that leaves empty.
    pub fn uninstall(&self) {
        let Some(hooks) = self.hooks() else { return };
        let mut has_removed = false;
        for member in hooks.properties() {
            if member.decoded_name().is_some_and(|event| self.remove_from(&event)) {
                has_removed = true;
                if member.array_value().is_some_and(|list| list.elements().is_empty()) {
                    member.remove();
                }
            }
        }
        if has_removed && hooks.properties().is_empty() {
            self.root
                .object_value()
                .and_then(|root| root.get("hooks"))
                .into_iter()
                .for_each(|member| member.remove());
        }
    }

    /// toolbooth's commands at this event, each with the `matcher` that narrows it to some tools.
    pub fn commands(&self, event: &str) -> Vec<(String, Option<String>)> {
        let describe = |(entry, handler): (CstObject, CstObject)| {
            let matcher =
                member_text(&entry, "matcher").filter(|matcher| !["", "*", ".*"].contains(&&**matcher));
            Some((member_text(&handler, "command")?, matcher))
        };
        self.handlers(event).into_iter().filter_map(describe).collect()
    }

    /// The setting that switches toolbooth's hooks off, if there is one.
    pub fn switched_off_by(&self) -> Option<&'static str> {
        let value = self.root.to_serde_value()?;
        let is_listed =
            |names: &Value| toolbooth::json::scalars(names).iter().any(|name| name.contains("toolbooth"));
        [
            ("disableAllHooks", value.get("disableAllHooks") == Some(&Value::Bool(true))),
            ("hooksConfig.enabled", value.pointer("/hooksConfig/enabled") == Some(&Value::Bool(false))),
            ("hooksConfig.disabled", value.pointer("/hooksConfig/disabled").is_some_and(is_listed)),
        ]
        .into_iter()
        .find_map(|(key, is_off)| is_off.then_some(key))
    }

    /// Whether the file says nothing at all.
    pub fn is_empty(&self) -> bool {
        matches!(&*self.to_string().replace(char::is_whitespace, ""), "{}" | r#"{"version":1}"#)
    }

    fn entry(&self, command: &str) -> Value {
        match self.host {
            Host::ClaudeCode => {
                json!({ "hooks": [{ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS, "onFailure": "block" }] })
            }
            Host::Codex => {
                json!({ "hooks": [{ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS }] })
            }
            Host::Cursor => json!({ "command": command, "timeout": TIMEOUT_SECONDS, "failClosed": true }),
            Host::Gemini => {
                json!({ "hooks": [{ "name": "toolbooth", "type": "command", "command": command, "timeout": TIMEOUT_SECONDS * 1000 }] })
            }
        }
    }

    fn hooks(&self) -> Option<CstObject> {
        self.root.object_value()?.object_value("hooks")
    }

    /// toolbooth's handlers, each after the entry that holds it. In Cursor's file they are one.
    fn handlers(&self, event: &str) -> Vec<(CstObject, CstObject)> {
        let objects = |parent: &CstObject, key| {
            parent
                .array_value(key)
                .map(|list| list.elements().iter().filter_map(CstNode::as_object).collect::<Vec<_>>())
        };
        let is_ours = |handler: &CstObject| {
            member_text(handler, "command").is_some_and(|command| {
                command.contains("toolbooth") && command.contains(&format!(" hook {}", self.host.name()))
            })
        };
        let mut found = Vec::new();
        for entry in self.hooks().and_then(|hooks| objects(&hooks, event)).unwrap_or_default() {
            let handlers = objects(&entry, "hooks").unwrap_or(vec![entry.clone()]);
            found.extend(handlers.into_iter().filter(is_ours).map(|handler| (entry.clone(), handler)));
        }
        found
    }

    /// Returns whether there was anything to remove.
    fn remove_from(&self, event: &str) -> bool {
        let handlers = self.handlers(event);
        let has_any = !handlers.is_empty();
        for (entry, handler) in handlers {
            let is_shared = entry.array_value("hooks").is_some_and(|list| list.elements().len() > 1);
            if is_shared { handler.remove() } else { entry.remove() }
        }
        has_any
    }
}

impl std::fmt::Display for Settings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.root.fmt(formatter)
    }
}

/// Reads any settings file of a host: JSON that may have comments.
///
/// # Errors
/// If it is not that.
pub fn read(text: &str) -> Result<Value, InvalidSettings> {
    Ok(parse(text)?.to_serde_value().unwrap_or_default())
}

/// Like [`read`], for a file that toolbooth acts on itself: a repeated key would hide a value.
pub(crate) fn read_strictly(text: &str) -> Result<Value, InvalidSettings> {
    let root = parse(text)?;
    match root.children().iter().find_map(repeated_key) {
        Some(key) => Err(InvalidSettings(format!("the key `{key}` is repeated"))),
        None => Ok(root.to_serde_value().unwrap_or_default()),
    }
}

fn repeated_key(node: &CstNode) -> Option<String> {
    let members = node.as_object().into_iter().flat_map(|object| object.properties());
    let mut seen = HashSet::new();
    let mut keys = members.filter_map(|member| member.name()?.decoded_value().ok());
    keys.find(|key| !seen.insert(key.clone())).or_else(|| node.children().iter().find_map(repeated_key))
}

fn parse(text: &str) -> Result<CstRootNode, InvalidSettings> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(text, &options).map_err(|error| InvalidSettings(error.to_string()))
}

fn member_text(object: &CstObject, key: &str) -> Option<String> {
    object.get(key)?.value()?.as_string_lit()?.decoded_value().ok()
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.into_iter().map(|(key, member)| (key, input(member))).collect())
        }
    }
}
