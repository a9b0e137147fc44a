//! `toolbooth mcp`, and the options of `serve` for its `/mcp` endpoint.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use toolbooth::{Booth, RiskLevel};
use toolbooth_gateway::mcp::{self, Endpoint, Server};
use toolbooth_gateway::serve::{Acting, Service};
use toolbooth_gateway::terms::{WAIT, wait};

use crate::caller::Caller;
use crate::options::Options;
use crate::output::{self, Exit, Usage};

#[derive(clap::Args)]
#[command(override_usage = "toolbooth mcp [OPTIONS] <--url <URL> | --config <FILE> | -- <COMMAND>...>")]
#[command(group = clap::ArgGroup::new("place").required(true), after_help = "Examples:
  toolbooth mcp --policy git.yaml --role developer -- mcp-server-git --repository .
  toolbooth mcp --url https://crm.example/mcp --header 'Authorization: Bearer ${CRM_TOKEN}'")]
pub(crate) struct Arguments {
    /// The principal's id [default: anonymous]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    #[command(flatten)]
    caller: Caller,
    /// The session [default: one for the principal, across servers and restarts]
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// The session's risk level
    #[arg(long, default_value = "low", value_name = "LEVEL")]
    risk_level: RiskLevel,
    /// How long a held call waits for a reviewer before the agent is told to retry
    #[arg(long, default_value = WAIT, env = "TOOLBOOTH_MCP_WAIT", value_name = "DURATION", value_parser = wait)]
    wait: Duration,
    /// The name under which the server's tools are pinned [default: made from its command or URL]
    #[arg(long, conflicts_with = "config")]
    name: Option<String>,
    /// A server on Streamable HTTP, in place of a command
    #[arg(long, group = "place")]
    url: Option<String>,
    /// A header for that server. ${NAME} in its value is read from the environment
    #[arg(long, value_name = "NAME: VALUE", conflicts_with_all = ["config", "server"])]
    header: Vec<String>,
    /// A file of `mcpServers`, all of which the client sees as one
    #[arg(long, value_name = "FILE", group = "place")]
    config: Option<PathBuf>,
    /// The server, with its arguments
    #[arg(last = true, value_name = "COMMAND", group = "place")]
    server: Vec<OsString>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "MCP")]
pub(crate) struct Served {
    /// A server to put behind /mcp, such as git='mcp-server-git -r /srv/app'. Repeatable
    #[arg(long, value_name = "NAME=URL|COMMAND")]
    mcp: Vec<String>,
    /// A file of `mcpServers` to put behind /mcp, with their headers and environments
    #[arg(long, env = "TOOLBOOTH_MCP_CONFIG", value_name = "FILE")]
    mcp_config: Option<PathBuf>,
    /// How long a held call waits for a reviewer before the agent is told to retry
    #[arg(long, default_value = WAIT, env = "TOOLBOOTH_MCP_WAIT", value_name = "DURATION", value_parser = wait)]
    mcp_wait: Duration,
    /// How many MCP sessions are kept [default: 64 if each starts a process, else 10000]
    #[arg(long, value_name = "N")]
    mcp_max_sessions: Option<std::num::NonZeroUsize>,
}

pub(crate) fn run(arguments: Arguments, options: &Options) -> anyhow::Result<Exit> {
    let servers = arguments.servers()?;
    let Arguments { user, caller, session, risk_level, wait, .. } = arguments;
    let booth = Booth::new(options.load_policy()?, options.open_store()?);
    if let Some(roles) = caller.lacks_role_of(booth.policy()) {
        output::warn(&format!("every call will be denied as unknown_role: give --role with one of {roles}"));
    }
    if let Err(cause) = booth.store().ensure() {
        output::warn(&format!("every call will be denied until the store answers: {cause}"));
    }

    let (principal, context) = (caller.principal(user.as_deref()), caller.context());
    let acting = Acting { principal, session, risk_level, context, trace_id: None };
    match mcp::proxy(booth, acting, servers, wait)?.filter(|status| !status.success()) {
        Some(status) => anyhow::bail!("the server stopped ({status})"),
        None => Ok(Exit::Success),
    }
}

impl Arguments {
    fn servers(&self) -> Result<Vec<Server>, Usage> {
        let mut server = match (&self.config, &self.url) {
            (Some(file), _) => return Server::all_in(file).map_err(usage),
            (None, Some(url)) => Server::url(url).map_err(usage)?,
            (None, None) => Server::command(self.server.clone()),
        };
        server = with_headers(server, &self.header)?;
        if let Some(name) = &self.name {
            server = server.named(name).map_err(usage)?;
        }
        Ok(vec![server])
    }
}

impl Served {
    /// The endpoint, if any server is named.
    pub(crate) fn endpoint(&self, service: &Service) -> Result<Option<Endpoint>, Usage> {
        let mut servers =
            self.mcp_config.as_deref().map(Server::all_in).transpose().map_err(usage)?.unwrap_or_default();
        for text in &self.mcp {
            servers.push(Server::parse(text).map_err(|cause| Usage(format!("--mcp: {cause}")))?);
        }
        let usual = if servers.iter().any(Server::is_command) { 64 } else { 10_000 };
        let max_sessions = self.mcp_max_sessions.map_or(usual, usize::from);
        let settings =
            (!servers.is_empty()).then_some(mcp::Settings { servers, wait: self.mcp_wait, max_sessions });
        settings.map(|settings| Endpoint::new(service, settings)).transpose().map_err(usage)
    }
}

fn usage(cause: mcp::Error) -> Usage {
    Usage(cause.to_string())
}

pub(crate) fn with_headers(server: Server, headers: &[String]) -> Result<Server, Usage> {
    headers.iter().try_fold(server, |server, header| {
        let (name, value) = header.split_once(':').ok_or(Usage("give --header as 'NAME: VALUE'".into()))?;
        server.with_header(name, value).map_err(usage)
    })
}
