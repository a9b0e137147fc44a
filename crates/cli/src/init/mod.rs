//! `toolbooth init`

mod draft;
mod guess;

use std::ffi::OsString;
use std::io::{ErrorKind, Read};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toolbooth::Policy;
use toolbooth::policy::MAX_POLICY_BYTES;
use toolbooth_gateway::mcp::{self, Server};

use crate::hook::install;
use crate::options::{self, Options};
use crate::output::{self, Exit, Usage};

/// A server that is started through `npx` or `uvx` may have to be downloaded first.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[command(after_help = "\
It writes to --policy. With no preset and no tools, it writes a small example to edit.

Examples:
  toolbooth init --preset coding-agent
  toolbooth init --tools openai-tools.json
  toolbooth init --preset strict -- mcp-server-git")]
pub(crate) struct Arguments {
    /// A ready policy. `strict` can also be given your own tools
    #[arg(long)]
    preset: Option<Preset>,
    /// A JSON list of tools, as OpenAI, Anthropic, Gemini or MCP write it; - for standard input
    #[arg(long, value_name = "FILE", group = "source")]
    tools: Option<PathBuf>,
    /// An MCP server on Streamable HTTP, whose tools to list
    #[arg(long, group = "source")]
    url: Option<String>,
    /// A header for that server. ${NAME} in its value is read from the environment
    #[arg(long, value_name = "NAME: VALUE", requires = "url")]
    header: Vec<String>,
    /// Replace the file if there is one. The old one is kept beside it
    #[arg(long)]
    force: bool,
    /// Print the policy, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// An MCP server to start, whose tools to list
    #[arg(last = true, value_name = "COMMAND", group = "source")]
    server: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Preset {
    /// Claude Code, Codex, Cursor or Gemini CLI, all day
    CodingAgent,
    /// Customer support: orders, refunds and mail
    Support,
    /// Patient records
    Healthcare,
    /// A person confirms whatever is in doubt, and every call says why it is needed
    Strict,
}

pub(crate) fn run(arguments: &Arguments, options: &Options) -> Result<Exit> {
    let path = options.policy_path();
    let exists =
        || Usage(format!("{} exists; give --force to replace it, or another --policy", path.display()));
    if !arguments.force && !arguments.dry_run && path.symlink_metadata().is_ok() {
        return Err(exists().into());
    }
    let has_tools = arguments.tools.is_some() || arguments.url.is_some() || !arguments.server.is_empty();
    let text = match (arguments.preset, has_tools) {
        (Some(Preset::CodingAgent), false) => include_str!("../../presets/coding-agent.yaml").to_owned(),
        (Some(Preset::Support), false) => include_str!("../../presets/support.yaml").to_owned(),
        (Some(Preset::Healthcare), false) => include_str!("../../presets/healthcare.yaml").to_owned(),
        (Some(Preset::Strict), false) => include_str!("../../presets/strict.yaml").to_owned(),
        (None | Some(Preset::Strict), _) => draft::write(&tools(arguments)?, arguments.preset.is_some()),
        (Some(_), true) => {
            return Err(Usage("that preset has its own tools; only `strict` takes yours".into()).into());
        }
    };
    let counts = text.parse::<Policy>().context("the policy that was drafted does not load")?.counts();
    if arguments.dry_run {
        return crate::print(text.as_bytes());
    }
    if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")) {
        return Err(Usage("the policy is YAML, for its comments; name a .yaml file".into()).into());
    }

    let unwritable = || format!("cannot write {}", path.display());
    path.parent().into_iter().try_for_each(std::fs::create_dir_all).with_context(unwritable)?;
    let kept = match std::fs::File::create_new(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && arguments.force => {
            let names = (1..).map(|number| path.with_added_extension(format!("{number}.bak")));
            let copy = names
                .into_iter()
                .find(|name| name.symlink_metadata().is_err())
                .context("there is no free name")?;
            Some(std::fs::copy(path, &copy).map(|_| copy).with_context(unwritable)?)
        }
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => return Err(exists().into()),
        created => created.map(|_| None).with_context(unwritable)?,
    };
    install::replace(path, &text).with_context(unwritable)?;

    let policy =
        options.policy.as_ref().map(|path| format!(" --policy {}", path.display())).unwrap_or_default();
    let next = match arguments.preset {
        Some(Preset::CodingAgent) => {
            format!("toolbooth hook install claude-code{policy} (or codex, cursor, gemini)")
        }
        _ => format!("read it, correct it, and run toolbooth lint{policy}"),
    };
    let old = kept.as_ref().map(|copy| format!(" The old one is {}.", copy.display())).unwrap_or_default();
    let report = json!({
        "policy": path.to_string_lossy(), "tools": counts.tools, "rules": counts.rules,
        "backup": kept.as_ref().map(|copy| copy.to_string_lossy()),
    });
    output::say(options.json, &report, format!("wrote {}.{old} Next: {next}", path.display()))
}

fn tools(arguments: &Arguments) -> Result<Vec<guess::Tool>> {
    let server = match (&arguments.tools, &arguments.url) {
        (Some(path), _) => {
            let mut bytes = Vec::new();
            options::open_input(Some(path))?.take(MAX_POLICY_BYTES as u64).read_to_end(&mut bytes)?;
            let list = toolbooth::json::parse(&bytes);
            return guess::all(
                &list.map_err(|cause| Usage(format!("{} is not JSON: {cause}", path.display())))?,
                true,
            );
        }
        (None, Some(url)) => crate::mcp::with_headers(
            Server::url(url).map_err(|cause| Usage(cause.to_string()))?,
            &arguments.header,
        )?,
        (None, None) if arguments.server.is_empty() => return guess::all(&example(), true),
        (None, None) => Server::command(arguments.server.clone()),
    };
    // The proxy takes each schema from the server, where a copy in the policy would go stale.
    guess::all(&mcp::list_tools(&server, PATIENCE).context("cannot list the server's tools")?.into(), false)
}

fn example() -> Value {
    let tool = |name, description, properties| json!({ "name": name, "description": description, "parameters": { "type": "object", "properties": properties } });
    json!([
        tool("search_docs", "Search the documentation", json!({ "query": { "type": "string" } })),
        tool(
            "send_email",
            "Send an e-mail",
            json!({ "to": { "type": "string" }, "body": { "type": "string" } })
        ),
        tool("delete_page", "Delete a page", json!({ "page_id": { "type": "string" } })),
    ])
}
