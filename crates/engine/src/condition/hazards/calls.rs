//! A call of any tool, read by the names of its arguments and the verb in its own name.

use serde_json::Value;
use toolbooth_detect::words::{self, is_one_of};

use super::command::Command;
use super::places::Access;
use super::verbs::Aim;
use super::{Kind, Survey, code, databases, names_secret, network, programs};
use crate::json::{self, Object};

/// Arguments, in lower case and without separators.
const FOLDERS: &str = "workdir workingdirectory cwd dirpath";
const COMMANDS: &str = "command cmd commands commandline clicommand shellcommand";
const PATHS: &str = "filepath filepaths path paths file filename files notebookpath targetfile targetnotebook \
    absolutepath localpath relativepath dirpath source destination";
const GLOBS: &str = "glob include includepattern";

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    List,
    Search,
    Read,
    Write,
    Move,
    Delete,
    Send,
    Release,
    Grant,
}

const VERBS: [(Verb, &str); 9] = [
    (Verb::List, "list ls glob tree"),
    (Verb::Search, "grep search find"),
    (Verb::Read, "read get view fetch show open describe query lookup retrieve download"),
    (Verb::Write, "write edit replace create update save append insert apply add set"),
    (Verb::Move, "move rename"),
    (Verb::Delete, "delete remove drop destroy purge wipe truncate terminate erase reset flush"),
    (Verb::Send, "send post upload share forward invite tweet reply push"),
    (Verb::Release, "deploy publish merge release pay refund transfer charge scale rollback"),
    (Verb::Grant, "grant revoke impersonate"),
];

impl Survey {
    pub(super) fn call(&mut self, tool: &str, arguments: &Value, context: &Object) {
        let is_mcp = tool.get(..4).is_some_and(|start| is_one_of(start, "mcp_ MCP:"));
        let name = words::of_identifier(tool.rsplit("__").next().unwrap_or(tool));
        let is_about = |list: &str| name.iter().any(|word| is_one_of(word, list));
        let verb = name
            .iter()
            .find_map(|word| VERBS.iter().find(|(_, list)| is_one_of(word, list)))
            .map(|(verb, _)| *verb);
        let members: Vec<(String, &Value)> = arguments
            .as_object()
            .into_iter()
            .flatten()
            .flat_map(|(key, value)| {
                let inside = value.as_object().filter(|_| is_one_of(key, "params arguments args input"));
                inside.into_iter().flatten().chain([(key, value)])
            })
            .map(|(key, value)| (key.to_lowercase().replace(['_', '-'], ""), value))
            .collect();
        let given = |keys: &'static str| {
            members.iter().filter(move |(key, _)| is_one_of(key, keys)).map(|(_, value)| *value)
        };
        let texts = |keys| given(keys).flat_map(json::scalars);

        if given(COMMANDS).next().is_some() && !is_about("slash skill") {
            texts(FOLDERS).for_each(|folder| self.cwd = self.resolve(folder));
            given(COMMANDS).for_each(|command| self.command_argument(command, is_about("patch")));
        }
        texts("chars").for_each(|typed| self.likely_script(typed));
        let strings = members.iter().filter_map(|(_, value)| value.as_str());
        strings.filter(|text| is_patch(text)).for_each(|patch| self.patch(patch));

        let paths: Vec<&str> = texts(PATHS).filter(|path| !path.contains('\n') && !path.is_empty()).collect();
        // The `path` of a tool that works elsewhere is no file of this machine.
        let is_local = !is_mcp
            || is_about("file files directory folder notebook") && given("repo owner").next().is_none();
        let access = match verb {
            Some(Verb::List) => None,
            Some(Verb::Search) if given("outputmode").any(|mode| mode != "content") => None,
            Some(Verb::Search) => Some(Access::ReadTree),
            Some(Verb::Read | Verb::Send) => Some(Access::Read),
            Some(Verb::Write) if is_local => Some(Access::Write),
            Some(Verb::Move) if is_local => Some(Access::Move),
            Some(Verb::Delete) if is_local => {
                Some(if is_about("directory folder") { Access::DeleteTree } else { Access::Delete })
            }
            _ => Some(Access::Pass),
        };
        if let Some(access) = access {
            self.each(access, &paths);
            // Where the front found that a path leads through a symbolic link.
            self.each(access, &context.get("links").map(json::scalars).unwrap_or_default());
            texts(GLOBS).for_each(|glob| self.access(Access::Read, glob));
        }

        if is_about("fetch navigate browser web http request scrape") {
            let sends = texts("method").any(|method| !is_one_of(&method.to_uppercase(), "GET HEAD"));
            for url in texts("url urls uri").chain(texts("prompt").flat_map(network::urls)) {
                if sends { self.send(url) } else { self.fetch(url) }
            }
            if texts("query").any(network::holds_credential) {
                self.add(Kind::Egress, tool);
            }
        }
        if is_about("sql query execute migration") {
            texts("sql query statement").for_each(|text| databases::statements(self, text, Aim::Unknown));
        }
        if is_about("execute run eval repl python js") {
            texts("code").for_each(|text| code::read(self, text));
        }
        if given("discardchanges").any(|discards| discards == true) {
            self.add(Kind::Destructive, tool);
        }
        let acts = is_mcp && !matches!(verb, Some(Verb::List | Verb::Search | Verb::Read))
            || access == Some(Access::Write);
        if acts
            && json::scalars(arguments)
                .into_iter()
                .any(|text| programs::names_ticket(text) && (is_mcp || text.contains("approve")))
        {
            self.add(Kind::Tampering, "a ticket of the review queue");
        }
        let kind = match verb.filter(|_| is_mcp) {
            // Going forward in a browser sends nothing, and resetting git's index loses nothing.
            _ if is_about("navigate")
                || is_about("git") && !json::scalars(arguments).contains(&"hard") && is_about("reset") =>
            {
                return;
            }
            Some(Verb::Delete) if !is_local || paths.is_empty() => Kind::Destructive,
            Some(Verb::Send) => Kind::Egress,
            Some(Verb::Write) if is_about("gist paste") => Kind::Egress,
            Some(Verb::Write) if is_about("refund payment payout transfer charge release deployment") => {
                Kind::Release
            }
            Some(Verb::Release) => Kind::Release,
            Some(Verb::Grant) => Kind::Privilege,
            Some(Verb::Read) if !is_about("design usage") && names_secret(&name.join("_")) => {
                Kind::Credentials
            }
            _ => return,
        };
        self.add(kind, tool);
    }

    fn command_argument(&mut self, command: &Value, takes_patch: bool) {
        match command {
            Value::String(line) if takes_patch && is_patch(line) => {}
            // To a POSIX shell a backslash is an escape, which would hide where a Windows path leads.
            Value::String(line) if is_for_windows(line) => {
                self.keeping(|kind| kind != Kind::Opaque, |survey| survey.line(line));
                self.line(&line.replace('\\', "/").replace("$env:", "$").replace("%USERPROFILE%", "~"));
            }
            Value::String(line) => self.line(line),
            other => {
                let words: Vec<String> = json::scalars(other).into_iter().map(str::to_owned).collect();
                if words.first().is_some_and(|first| first.contains(' ')) {
                    words.iter().for_each(|line| self.line(line));
                } else {
                    self.run(&words, Command::default());
                }
            }
        }
    }
}

fn is_for_windows(line: &str) -> bool {
    let has_drive = |word: &str| {
        matches!(word.trim_start_matches(['"', '\'']).as_bytes(), [b'A'..=b'Z', b':', b'\\', ..])
    };
    line.contains("$env:") || line.contains("%USERPROFILE%") || line.split(' ').any(has_drive)
}

fn is_patch(text: &str) -> bool {
    text.trim_start().starts_with("*** Begin Patch")
}
