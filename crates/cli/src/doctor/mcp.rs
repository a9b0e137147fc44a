//! Finds the MCP servers in clients' settings, and sends a probe through those that stand behind toolbooth.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use toolbooth_gateway::hooks::settings;
use toolbooth_gateway::mcp::{self, Server};

use super::{PROBE_TOOL, Report, Status, is_toolbooth};
use crate::hook::install;

const PATIENCE: Duration = Duration::from_secs(60);

const PROJECT_FILES: [&str; 4] =
    [".mcp.json", ".cursor/mcp.json", ".gemini/settings.json", ".vscode/mcp.json"];
const HOME_FILES: [&str; 3] = [".claude.json", ".cursor/mcp.json", ".gemini/settings.json"];

pub(super) fn examine(report: &mut Report<'_>, named: &[PathBuf], project: &Path, home: Option<&Path>) {
    let desktop = dirs::config_dir().map(|folder| folder.join("Claude/claude_desktop_config.json"));
    let own = home.into_iter().flat_map(|home| HOME_FILES.map(|file| home.join(file))).chain(desktop);
    // A file that came with the project can name any program, so its servers start only when it is asked for.
    let in_project = PROJECT_FILES.into_iter().map(|file| (PathBuf::from(file), false));
    let mut seen = Vec::new();
    for (path, may_start) in named.iter().cloned().chain(own).map(|path| (path, true)).chain(in_project) {
        let real = path.canonicalize().ok();
        if real.is_none() && named.contains(&path) {
            report.note(Status::Failed, "mcp", &path.display().to_string(), "there is no such file");
        } else if real.is_some() && !seen.contains(&real) {
            seen.push(real);
            examine_file(report, &path, project, may_start);
        }
    }
}

fn examine_file(report: &mut Report<'_>, path: &Path, project: &Path, may_start: bool) {
    let file = path.display().to_string();
    let config = match install::read(path).and_then(|text| Ok(settings::read(&text.unwrap_or_default())?)) {
        Ok(config) => config,
        Err(cause) => {
            return report.note(Status::Warning, "mcp", &file, format!("it cannot be read: {cause}"));
        }
    };
    // `claude mcp add` keeps a project's servers in the user's own file, under the folder of its repository.
    let of_project = project.ancestors().find_map(|folder| config.get("projects")?.get(folder.to_str()?));
    let lists =
        [config.get("mcpServers"), config.get("servers"), of_project.and_then(|own| own.get("mcpServers"))];
    let servers = lists.into_iter().flatten().filter_map(Value::as_object).flatten();
    for (name, entry) in servers.filter(|(_, entry)| entry.get("disabled") != Some(&Value::Bool(true))) {
        let front = format!("mcp {name}");
        let words: Vec<&str> = ["command", "args"]
            .iter()
            .filter_map(|key| entry.get(key))
            .flat_map(toolbooth::json::scalars)
            .collect();
        let is_proxied = words.first().is_some_and(|program| is_toolbooth(program)) && words.contains(&"mcp");
        if !is_proxied {
            report.note(Status::Warning, &front, &file, "it is not started through `toolbooth mcp`");
        } else if !may_start {
            report.note(
                Status::Warning,
                &front,
                &file,
                format!("not started; to probe it, give --mcp-config {file}"),
            );
        } else if entry.to_string().contains("${input:") {
            report.note(
                Status::Warning,
                &front,
                &file,
                "not started, since it needs an input from its client",
            );
        } else if let Err(cause) = probe(report, &front, &with_folders(entry, project)) {
            report.note(Status::Failed, &front, &file, cause);
        }
    }
}

/// An entry with the folders filled in that VS Code and Cursor would fill in.
fn with_folders(value: &Value, project: &Path) -> Value {
    match value {
        Value::String(text) => text
            .replace("${workspaceFolder}", &project.to_string_lossy())
            .replace("${userHome}", &dirs::home_dir().unwrap_or_default().to_string_lossy())
            .into(),
        Value::Array(items) => items.iter().map(|item| with_folders(item, project)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key, with_folders(member, project))).collect()
        }
        other => other.clone(),
    }
}

fn probe(report: &mut Report<'_>, front: &str, entry: &Value) -> Result<(), mcp::Error> {
    let server = Server::of_entry("proxy", entry)?;
    let tools = mcp::list_tools(&server, PATIENCE)?.len();
    let result = mcp::call_tool(&server, PROBE_TOOL, json!({}), PATIENCE)?;
    let Some(verdict) = result.pointer("/_meta/toolbooth~1verdict") else {
        report.note(Status::Warning, front, PROBE_TOOL, "the policy lets a call of an unknown tool through");
        return Ok(());
    };
    report.verdict(
        Status::Ok,
        front,
        PROBE_TOOL,
        verdict,
        format!("it never reached the server; tools offered: {tools}"),
    );
    Ok(())
}
